"""The console, as a process on loopback or in this one, and a browser's visit to it."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2
from fastapi.testclient import TestClient

from aerosource import clock
from aerosource.console.app import create_app
from aerosource.console.guards import Addresses
from aerosource.console.logins import Logins
from aerosource.console.state import Console, CurrentNetwork
from support.accessibility import serious_findings
from support.processes import wait_for

DESKTOP = {"viewport": {"width": 1280, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
# As a sitecustomize.py, it also reaches the process in which `--run` follows the files.
CLOCK_BEHIND = """\
import time, types, aerosource.clock
aerosource.clock.time = types.SimpleNamespace(time=lambda: time.time() - {seconds})
"""
JOBS_HELD = """\
import os, time
from aerosource.console.jobs import Jobs

def start(self, job, work, start=Jobs.start):
    def held(on_progress):
        result = work(on_progress)
        while os.path.exists({flag!r}):
            on_progress("held", 1, 2)
            time.sleep(0.05)
        return result
    return start(self, job, held)

Jobs.start = start
"""


def hold_jobs(config):
    """In a console that is served after this, no job ends until the returned file is deleted."""
    (flag := config.with_name("jobs.held")).touch()
    return flag


def _environment(folder):
    """If a test has set this process's clock, a new process gets the same."""
    changes = "" if clock.time is time else CLOCK_BEHIND.format(seconds=time.time() - float(clock.now()))
    if (flag := folder / "jobs.held").exists():
        changes += JOBS_HELD.format(flag=str(flag))
    if not changes:
        return None
    (folder / "sitecustomize.py").write_text(changes)
    paths = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


class Served:
    """`aerosource serve`, with the `link` that it printed and an `api` client that has its token."""

    def __init__(self, config, *options):
        self._log = config.with_name("serve.log")
        words = [sys.executable, "-m", "aerosource", "serve", config, "--port", "0", *options]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                list(map(str, words)), stdout=log, stderr=log, env=_environment(config.parent)
            )

    def __enter__(self):
        def printed():
            assert self.process.poll() is None, self.log
            return re.search(r"(https?://\S+?)/(?:\?token=(\S+))?\n", self.log)

        found = wait_for(printed, "the link")
        self.link, self.url, self.token = found[0].strip(), found[1], found[2]
        bearer = {"Authorization": f"Bearer {self.token}"}
        self.api = httpx2.Client(base_url=f"{self.url}/api", headers=bearer, trust_env=False, timeout=120)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.api.close()

    @property
    def log(self):
        return self._log.read_text()


@contextmanager
def client_of(config, local=True):
    """A client of a console in this process, with no login. Its `token` is the console's."""
    network = CurrentNetwork(config, None)
    logins = Logins(config.with_suffix(".accounts.toml"), with_token=local)
    console = Console(network, Addresses(local, [], 8050, lambda: network().console_url), logins)
    client = TestClient(create_app(console), base_url="http://127.0.0.1:8050")
    client.token = logins.token
    with network():
        yield client


@contextmanager
def client_with_token(config):
    with client_of(config) as client:
        client.headers["Authorization"] = f"Bearer {client.token}"
        yield client


def finished_job(client, response, api="/api"):
    """Wait for the job that a request began, which must succeed."""
    assert response.status_code == 202, response.text
    while (job := client.get(f"{api}/jobs/{response.json()['id']}?wait=20").json())["state"] == "running":
        pass
    assert job["state"] == "done", job
    return job


class Visit:
    """A person's browser. `faults` are its console's errors, and its requests to anywhere else."""

    def __init__(self, browser, url, device):
        self.url, self.faults = url, []
        self.page = page = browser.new_context(**device).new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.context.route(lambda target: not target.startswith((url, "blob:", "data:")), self._block)

    def _block(self, route):
        self.faults.append(route.request.url)
        route.abort()

    def close(self):
        self.page.context.close()

    def open(self, path):
        self.page.goto(path if "://" in path else self.url + path)
        return self.drawn()

    def drawn(self):
        if self.page.locator("script[src$='figures.js']").count():
            self.page.wait_for_selector("body[data-drawn=all]")
        return self.page

    def follow(self, control):
        """Use a link or a button that loads a page."""
        with self.page.expect_navigation():
            control.click()
        return self.drawn()

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def decide(self, opener, action, **fields):
        """Open a dialog, fill it in, and send it."""
        opener.click()
        dialog = self.page.locator("dialog[open]")
        fill(dialog, **fields)
        return self.follow(self.button(action, dialog))

    def blemishes(self):
        """What is wrong with the page as it stands."""
        overhang = (
            self.page.evaluate("document.documentElement.scrollWidth") - self.page.viewport_size["width"]
        )
        wide = [f"the page is {overhang} px too wide"] if overhang > 0 else []
        return [*self.faults, *wide, *serious_findings(self.page)]


def fill(form, **fields):
    for name, value in fields.items():
        field = form.locator(f"[name={name.rstrip('_')}]")
        if isinstance(value, list):
            for each in value:
                form.get_by_label(each, exact=True).check()
        elif field.evaluate("(field) => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(value)
