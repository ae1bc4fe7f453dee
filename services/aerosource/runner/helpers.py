"""Child processes that put the other cores to work while a station catches up, or is scored.

Nothing depends on them. What one fails to do is done again in this process, which then reports why.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

from aerosource.config import StationSettings
from aerosource.runner.child import Child, Report, TaskFailedError
from aerosource.station.planning import Job, Step, Upcoming
from aerosource.station.state.records import Changes
from aerosource.station.work import catch_up
from aerosource.store.store import Store
from aerosource.store.stored_station import StoredStation, digest_of
from aerosource.times import Seconds
from aerosource_models.parallel import single_threaded_blas, usable_cores, with_cores

LEAST_BACKLOG = 21  # days of a station's work, from which a process is worth its start
LEAST_TASKS = 3  # of about half a second, for each process that shares them
MOST_HELPERS = 8  # each takes some 300 MB
QUEUED = 4  # fits for each helper, so that it does not wait while this process revises hours

Outcome = TypeVar("Outcome")


class Helpers:
    """Up to `count` processes. Closing them ends their tasks at once."""

    def __init__(self, count: int) -> None:
        self.count = min(count, MOST_HELPERS)
        self._closed = threading.Event()
        self._children = [Child(math.inf, self._stop_if_closed) for _ in range(self.count)]
        self._idle = SimpleQueue[Child]()
        for child in self._children:
            self._idle.put(child)
        self._threads = ThreadPoolExecutor(self.count)

    def submit(
        self, task: Callable[[Report], Outcome], on_news: Report = lambda news: None
    ) -> Future[Outcome]:
        """`on_news` is called in another thread."""

        def do() -> Outcome:
            child = self._idle.get()
            try:
                return child.do(task, on_news)
            finally:
                self._idle.put(child)

        return self._threads.submit(do)

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)
        for child in self._children:
            child.close()

    def _stop_if_closed(self) -> None:
        if self._closed.is_set():
            raise CancelledError


@contextmanager
def shared_out(tasks: Sequence[Callable[[], Outcome]]) -> Iterator[Iterator[Outcome]]:
    """Helpers begin at once, with the last tasks. To read the outcomes, in order, does the rest."""
    if min(usable_cores(), len(tasks) // LEAST_TASKS) < 2:
        yield (task() for task in tasks)
        return
    with closing(Helpers(min(usable_cores(), len(tasks) // LEAST_TASKS) - 1)) as helpers:
        begun = [helpers.submit(partial(_on_one_core, task)) for task in reversed(tasks)]
        yield map(_outcome, tasks, reversed(begun))


class FitsAhead:
    """Runs one station's fits. Once its backlog is long, helpers do those that will follow."""

    def __init__(self) -> None:
        self._helpers: Helpers | None = None
        self._ahead: Iterable[Upcoming] = ()
        self._begun: dict[str, Future[Changes]] = {}

    def close(self) -> None:
        if self._helpers:
            self._helpers.close()
        self._helpers, self._begun = None, {}

    def expect(self, step: Step, known: Callable[[str], bool]) -> None:
        """Take note of the step whose job comes next. Fits whose inputs are `known` are not needed."""
        if not step.job or known(step.job.inputs):
            return
        self._ahead = (each for each in step.ahead if not (each.inputs in self._begun or known(each.inputs)))
        if not self._helpers and step.total - step.done >= LEAST_BACKLOG and usable_cores() > 1:
            self._helpers = Helpers(usable_cores() - 1)
            for _ in range(self._helpers.count):
                self._helpers.submit(_get_ready)

    def fit(self, job: Job) -> Changes:
        if not self._helpers:
            return job.run()
        ahead, begun = iter(self._ahead), self._begun.pop(job.inputs, None)
        self._hand_out(self._helpers, ahead)
        while begun and begun.running() and (other := next(ahead, None)):  # rather than wait
            self._begun[other.inputs] = done = Future[Changes]()
            done.set_result(_on_one_core(other.make().run))
            self._hand_out(self._helpers, ahead)
        return _outcome(job.run, begun)

    def _hand_out(self, helpers: Helpers, ahead: Iterator[Upcoming]) -> None:
        for _ in range(QUEUED * helpers.count - sum(not each.done() for each in self._begun.values())):
            if upcoming := next(ahead, None):
                self._begun[upcoming.inputs] = helpers.submit(partial(_on_one_core, upcoming.make().run))


def _get_ready(report: Report) -> None:
    """To receive this task, a helper imports all that a fit needs."""


def _on_one_core(task: Callable[[], Outcome], report: Report | None = None) -> Outcome:
    with with_cores(1), single_threaded_blas():
        return task()


def _outcome(task: Callable[[], Outcome], begun: Future[Outcome] | None) -> Outcome:
    if begun and not begun.cancel():
        with suppress(TaskFailedError):
            return begun.result()
    return _on_one_core(task)


def work_off(
    location: str, name: str, settings: StationSettings, clock_ahead: float, cores: int, report: Report
) -> int:
    """A helper's task: do a station's due work but its Bayesian refits, and return the revisions written.

    It reports each step's phase, with how much of it is done and of how much; and the revisions so far.
    """
    with closing(Store(location)) as store, with_cores(cores):
        stored = StoredStation(store, name, settings, digest_of(settings))
        stored.catch_up(
            lambda job: job.run(),
            lambda step: report(((step.phase, step.done, step.total), stored.revisions_written)),
            lambda: Seconds(time.time() + clock_ahead),
            partial(catch_up, bayesian=False),
        )
        return stored.revisions_written
