"""Run independent fits on all the cores that this process may use."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
_most_cores = ContextVar("most_cores", default=2**20)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads the BLAS that numba calls, so that the controller sees it)

    return ThreadpoolController()


@cache
def usable_cores() -> int:
    """Return the number of cores, within this process's affinity and its container's CPU limit."""
    from joblib import cpu_count  # only a fit needs it

    return cpu_count()


def single_threaded_blas() -> AbstractContextManager[object]:
    """Return a context that holds BLAS to one thread, so that no result depends on the number of cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


@contextmanager
def with_cores(count: int) -> Iterator[None]:
    """Hold `on_all_cores` to so many cores in this thread, as other work has the rest."""
    token = _most_cores.set(count)
    try:
        yield
    finally:
        _most_cores.reset(token)


def on_all_cores(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
    """Yield ``work(task)`` for each task, in the order of the tasks.

    Parameters
    ----------
    work
        Called from several threads at once. Threads suffice, because the compiled kernels release the GIL.
    tasks
        The argument of each call.
    """
    with single_threaded_blas():
        if (cores := min(usable_cores(), _most_cores.get())) == 1:
            yield from map(work, tasks)
            return
        with ThreadPoolExecutor(cores) as pool:
            yield from pool.map(work, tasks)
