"""Programs that tests need, fetched on first use into `.servers/` at the repository's root.

Each goes into the folder `name` there, or elsewhere if `name` is an absolute path.
"""

import fcntl
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3] / ".servers"
COMMAND_TIMEOUT_S = 900


class Unavailable(Exception):
    """A program cannot be had on this machine."""


def conda(name, *specs):
    """Return the bin folder of an environment made from conda-forge."""

    def install(folder, run):
        channel = ["--override-channels", "-c", "conda-forge"]
        run("micromamba", "create", "--yes", "--quiet", "--prefix", folder, *channel, *specs)

    return _once(name, specs, install) / "bin"


def debian(name, *packages):
    """Return the root under which these packages, without their dependencies, are unpacked."""

    def install(folder, run):
        with tempfile.TemporaryDirectory() as scratch:
            # Private lists need no root, and leave the machine's own as they are.
            lists = Path(scratch, "lists")
            (lists / "partial").mkdir(parents=True)
            apt = ["apt-get", "-q", "-o", f"Dir::State::Lists={lists}", "-o", f"Dir::Cache={scratch}"]
            run(*apt, "update")
            run(*apt, "download", *packages, cwd=scratch)
            for archive in Path(scratch).glob("*.deb"):
                run("dpkg-deb", "-x", archive, folder)

    return _once(name, packages, install)


def pypi(name, *requirements):
    """Return a folder that pip installed these into."""

    def install(folder, run):
        run(sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, *requirements)

    return _once(name, requirements, install)


def maven(name, *artifacts):
    """Return a folder with the jars of these, each as group:artifact:version, and of all that they need."""

    def install(folder, run):
        needs = "".join(
            "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>".format(
                *each.split(":")
            )
            for each in artifacts
        )
        folder.mkdir()
        (folder / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>tests</groupId><artifactId>tests</artifactId>"
            f"<version>1</version><dependencies>{needs}</dependencies></project>"
        )
        copy = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        run("mvn", "--quiet", "--batch-mode", copy, "-DoutputDirectory=jars", cwd=folder)

    return _once(name, artifacts, install) / "jars"


def npm(name, *packages):
    """Return a folder whose node_modules holds these packages."""

    def install(folder, run):
        folder.mkdir()
        patience = "--fetch-timeout=30000"  # ms, after which it asks again; by default five minutes
        run("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", patience, *packages)

    return _once(name, packages, install)


def _once(name, wanted, install):
    # A conda environment cannot be renamed into place, so a receipt marks a finished fetch.
    folder, receipt = ROOT / name, ROOT / name / ".fetched"
    contents = "\n".join(wanted)
    ROOT.mkdir(exist_ok=True)
    with (ROOT / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if receipt.exists() and receipt.read_text() == contents:
            return folder

        def run(*command, cwd=None):
            _run(command, cwd, lock, f"cannot fetch {', '.join(wanted)}")

        receipt.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        install(folder, run)
        receipt.write_text(contents)
    return folder


def _run(command, cwd, lock, failure):
    program = command[0]
    if not shutil.which(program):
        raise Unavailable(f"{failure}: {program} is not on the path")
    try:
        subprocess.run(
            command,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=True,
            timeout=COMMAND_TIMEOUT_S,
            pass_fds=[lock.fileno()],  # An installer that outlives a killed test run keeps the lock.
        )
    except subprocess.TimeoutExpired as error:
        raise Unavailable(f"{failure}: {program} did not finish in {COMMAND_TIMEOUT_S} s") from error
    except subprocess.CalledProcessError as error:
        raise Unavailable(f"{failure}: {program} said\n{error.output[-1000:].strip()}") from error
