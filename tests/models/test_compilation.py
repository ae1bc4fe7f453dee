"""Caches that cannot be written. A file in a folder's place stops root too."""

import errno
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cmdstanpy
import numba
import pytest

import aerosource_models
from aerosource_models.bayesian import stan_engine

KERNEL = "from aerosource_models.compilation import compiled\n@compiled()\ndef twice(x):\n    return 2 * x\n"
COMMANDS = """
import sys
from numba.core import event
from aerosource.cli.main import app
with event.install_recorder("numba:compile") as compiled:
    statuses = [app([name, sys.argv[1]], standalone_mode=False) or 0 for name in ("check", "status")]
print(statuses, len(compiled.buffer), sys.modules["aerosource_models.pmf.solver"].__file__)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads the kernel, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "kernel.py" / "cache"))
    (tmp_path / "kernel.py").write_text(KERNEL)
    return lambda: runpy.run_path(tmp_path / "kernel.py", run_name=__name__)["twice"]


def test_a_kernel_is_kept_for_the_next_process(load):
    first, second = load(), load()
    assert (first(2), second(2)) == (4, 4)
    assert [sum(each.stats.cache_hits.values()) for each in (first, second)] == [0, 1]


def test_a_kernel_works_with_nowhere_to_keep_it(load, tmp_path):
    (tmp_path / "__pycache__").touch()
    kernel = load()
    assert (kernel(2), kernel.stats.cache_path) == (4, None)


def test_a_kernel_works_when_the_disk_of_its_cache_is_full(load, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert load()(2) == 4
    assert not list(tmp_path.rglob("*.nb?"))


def test_check_and_status_compile_nothing_in_a_read_only_installation_and_home(running, tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    package = shutil.copytree(
        Path(aerosource_models.__file__).parent,
        root / "aerosource_models",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(package / "__pycache__" / "a"))
    words = [sys.executable, "-c", COMMANDS, running.config]
    done = subprocess.run(words, cwd=root, env=os.environ | nowhere, capture_output=True, text=True)
    assert done.stdout.endswith(f"[0, 0] 0 {package}/pmf/solver.py\n"), done.stderr


def test_without_a_cache_the_stan_program_is_compiled_once_in_a_private_folder(tmp_path, monkeypatch):
    compiled = []

    def compile_stan_file(program):
        compiled.append(program)
        return shutil.copy(program, program.with_suffix(""))

    (tmp_path / "home").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home" / "cache"))
    monkeypatch.setattr(cmdstanpy, "cmdstan_path", lambda: "cmdstan")
    monkeypatch.setattr(cmdstanpy, "compile_stan_file", compile_stan_file)
    monkeypatch.setattr(cmdstanpy, "CmdStanModel", SimpleNamespace)
    first, second = (stan_engine.compiled_program().exe_file for _ in range(2))
    assert (first, first.is_file(), len(compiled)) == (second, True, 1)
    assert first.parent.stat().st_mode & 0o777 == 0o700
