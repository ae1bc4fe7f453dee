"""How long work reports its progress."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
OnProgress = Callable[[str, int, int], None]  # what is being done, how much of it is done, and the total


def quiet(what: str, done: int, total: int) -> None:
    """Report no progress."""


def counted(what: str, items: Iterable[Item], total: int, on_progress: OnProgress) -> Iterator[Item]:
    """Yield the `items`, and report each to `on_progress` as one of `total`, under the label `what`."""
    for done, item in enumerate(items, start=1):
        on_progress(what, done, total)
        yield item
