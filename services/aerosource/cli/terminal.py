"""Print to the terminal. Users' text is never read as markup or as control codes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from aerosource.cli.flags import with_flags
from aerosource.outputs.document import TextTable

LOG_EVERY = 5  # s between two lines of progress where there is no terminal to draw a bar on
NEXT_RUN = "The results are revised by the next 'aerosource run', or by a run or refitter that is running."
_out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
_err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def _plain(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def say(text: str, style: str | None = None) -> None:
    _out.print(_plain(text), style=style)


def warn(text: str, label: str = "warning") -> None:
    _err.print(_plain(f"{label}: {with_flags(text)}"), style="red" if label == "error" else "yellow")


def show(table: TextTable) -> None:
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in table.header:
        drawn.add_column(Text(_plain(heading)), overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text(_plain(cell)) for cell in row))
    (_out if _out.is_terminal else Console(width=200)).print(drawn)


class Meter:
    """A bar for each `subject`, such as the stations that run side by side."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._tasks: dict[str, TaskID] = {}
        self._logged = monotonic()

    def finish(self, subject: str) -> bool:
        """Remove its bar. Returns whether that was the last."""
        if subject in self._tasks:
            self._progress.remove_task(self._tasks.pop(subject))
        return not self._tasks

    def update(self, label: str, done: int, total: int, subject: str = "") -> None:
        if subject not in self._tasks:
            self._tasks[subject] = self._progress.add_task(_plain(label))
        if _err.is_terminal:
            self._progress.update(
                self._tasks[subject], description=_plain(label), completed=done, total=total
            )
            self._progress.start()
        elif monotonic() - self._logged >= LOG_EVERY:
            self._logged = monotonic()
            _err.print(_plain(f"{label}: {done} of {total}"))


@contextmanager
def meter() -> Iterator[Meter]:
    """A progress bar that appears with its first update, and leaves no trace."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    progress = Progress(*columns, console=_err, transient=True)
    try:
        yield Meter(progress)
    finally:
        if progress.live.is_started:
            progress.stop()
