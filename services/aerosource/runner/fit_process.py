"""Run fits in a child process, which can be stopped when one takes too long or goes wrong."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from types import ModuleType

from aerosource.station.jobs.bayesian import BayesianJob
from aerosource.station.state.records import Changes
from aerosource.station.work import Job

NICENESS = 5  # so that a worker on the same machine comes first
_starting = threading.Lock()


class FitFailedError(Exception):
    pass


class FitProcess:
    """One child serves fit after fit, as it takes longer to start than a refit. `time_limit` is in s."""

    def __init__(self, time_limit: float, while_waiting: Callable[[], None]) -> None:
        self._time_limit = time_limit
        self._while_waiting = while_waiting
        self._child: tuple[BaseProcess, Connection] | None = None

    def close(self) -> None:
        if self._child:
            (process, pipe), self._child = self._child, None
            _kill_with_children(process.pid)
            process.kill()  # it may not have its own group yet
            process.join()
            pipe.close()

    def fit(self, job: Job, on_failure: Callable[[FitFailedError], None]) -> Changes:
        """No hour waits for a Bayesian refit, so its failure is recorded. That of any other is raised."""
        try:
            return self._fit(job)
        except FitFailedError as error:
            on_failure(error)
            if not isinstance(job, BayesianJob):
                raise
            cause = str(error).strip()
            return job.failed(cause.rpartition("\n")[2])

    def _fit(self, job: Job) -> Changes:
        try:
            outcome = self._ask(job)
        except BaseException:
            self.close()
            raise
        if isinstance(outcome, str):
            raise FitFailedError(outcome)
        return outcome

    def _ask(self, job: Job) -> Changes | str:
        if self._child is None or not self._child[0].is_alive():
            self.close()
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            child = context.Process(target=_serve, args=(theirs,), daemon=True)
            with _main_script_hidden():
                child.start()
            theirs.close()
            self._child = child, ours
        process, pipe = self._child
        deadline = time.monotonic() + self._time_limit
        try:
            pipe.send(job)
            while not pipe.poll(0.1):
                self._while_waiting()
                if time.monotonic() > deadline:
                    raise FitFailedError(
                        f"it took over {self._time_limit:g} s; raise the time limit to let it finish"
                    )
            return pipe.recv()
        except (EOFError, OSError):
            process.join(1)
            raise FitFailedError(
                f"its process ended with status {process.exitcode}; status -9 often means too little memory"
            ) from None


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """A spawned child first runs its parent's script again. A user's script must run only once."""
    with _starting:
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = main


def _serve(pipe: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # the parent gets them too, and decides
        signal.signal(number, signal.SIG_IGN)
    if os.name == "posix":
        os.setpgid(0, 0)
        os.nice(NICENESS)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):  # the parent has gone, perhaps within a message
        while True:
            job = pipe.recv()
            try:
                outcome = job.run()
            except Exception:
                outcome = traceback.format_exc()
            pipe.send(outcome)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        _kill_with_children(os.getpid())
        os._exit(1)


def _kill_with_children(pid: int | None) -> None:
    """Stan's chains, and its compiler, are processes of their own."""
    if os.name == "posix" and pid:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
