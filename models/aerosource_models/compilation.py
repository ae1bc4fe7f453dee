"""Compile kernels with numba on first use, and keep them between runs where that is possible."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from numba import njit
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _ForgivingCache(FunctionCache):
    """A full disk costs the next run some time, and does not stop this one."""

    def save_overload(self, sig: object, data: object) -> None:
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
        except OSError:
            with suppress(OSError):
                self.flush()  # type: ignore[no-untyped-call]  # its index may now name an older kernel's file


def compiled(**options: Any) -> Callable[[Function], Function]:
    """Return a decorator that compiles a function, which then releases the GIL.

    numba keeps the result in ``NUMBA_CACHE_DIR``, beside the source, or in the user's cache: the first that
    can be written. If none can, each process compiles anew. The temporary folder is never used, as another
    user could put code there.

    Parameters
    ----------
    **options
        Those of `numba.njit`.
    """

    def decorate(function: Function) -> Function:
        kernel: Any = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # no folder can be written
            kernel._cache = _ForgivingCache(function)  # type: ignore[no-untyped-call]  # as `cache=True` does
        return kernel

    return decorate
