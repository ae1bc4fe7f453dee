"""Run tasks in a child process, which can be stopped when one takes too long or goes wrong."""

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
from typing import Any, TypeVar, cast

from aerosource.process import collect_seldom, give_way

_starting = threading.Lock()

Outcome = TypeVar("Outcome")
Report = Callable[[Any], None]  # sends a task's news to the parent


class TaskFailedError(Exception):
    pass


class Child:
    """One process serves task after task, as it takes longer to start than a refit. `time_limit` is in s."""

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

    def do(self, task: Callable[[Report], Outcome], on_news: Report = lambda news: None) -> Outcome:
        """Run a task that can be pickled."""
        try:
            kind, outcome = self._ask(task, on_news)
        except BaseException:
            self.close()
            raise
        if kind == "failed":
            raise TaskFailedError(outcome)
        return cast(Outcome, outcome)

    def _ask(self, task: Callable[[Report], object], on_news: Report) -> tuple[str, object]:
        if self._child is None or not self._child[0].is_alive():
            self.close()
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            child = context.Process(target=_serve, args=(theirs,), daemon=True)
            try:
                with _main_script_hidden():
                    child.start()
            except (OSError, AssertionError) as error:  # the second is from a worker of a user's own pool
                raise TaskFailedError(f"its process could not be started: {error}") from None
            theirs.close()
            self._child = child, ours
        process, pipe = self._child
        deadline = time.monotonic() + self._time_limit
        try:
            pipe.send(task)
            while True:
                if pipe.poll(0.1):
                    kind, content = pipe.recv()
                    if kind != "news":
                        return kind, content
                    on_news(content)
                self._while_waiting()
                if time.monotonic() > deadline:
                    raise TaskFailedError(
                        f"it took over {self._time_limit:g} s; raise the time limit to let it finish"
                    )
        except (EOFError, OSError):
            process.join(1)
            raise TaskFailedError(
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
    give_way()
    collect_seldom()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):  # the parent has gone, perhaps within a message
        while True:
            task = pipe.recv()
            try:
                outcome = "done", task(lambda news: pipe.send(("news", news)))
            except Exception:
                outcome = "failed", traceback.format_exc()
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
