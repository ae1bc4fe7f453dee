"""Run independent fits on all the cores that this process may use."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads the BLAS that numba calls, so that the controller sees it)
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def usable_cores() -> int:
    """Return the number of cores, within this process's affinity and its container's CPU limit."""
    from joblib import cpu_count  # only a fit needs it

    return cpu_count()


def single_threaded_blas() -> AbstractContextManager[object]:
    """Return a context that holds BLAS to one thread, so that no result depends on the number of cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


def on_all_cores(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
    """Yield ``work(task)`` for each task, in the order of the tasks.

    Parameters
    ----------
    work
        Called from several threads at once. Threads suffice, because the compiled kernels release the GIL.
    tasks
        The argument of each call.
    """
    with single_threaded_blas(), ThreadPoolExecutor(usable_cores()) as pool:
        yield from pool.map(work, tasks)
