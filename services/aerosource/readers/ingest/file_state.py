"""What is remembered of a file, and which of its samples a change withdraws.

These classes are stored as JSON, so their fields keep their names.
"""

import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, Self

import numpy as np

from aerosource.config import InstrumentSettings
from aerosource.readers.ingest.reprocessed_ranges import Claim, WholeSeconds
from aerosource.readers.source import Problem
from aerosource.station.readings.strays import FAR, VERY_FAR, far_starts
from aerosource.times import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, Seconds
from aerosource_models.arrays import Indices

WIDEST_SHIFT = 26 * SECONDS_PER_HOUR  # by which another time column or format can move a reading
CONVERTED = "converted"  # stands for the digest of a row that was last read with other settings
FULLER_KEPT = 3  # earlier states of one file
MOVED_ON = SECONDS_PER_DAY  # of rows after its earlier ones, from which a file is known to have rotated


@dataclass(frozen=True)
class AmbiguousRows:
    """Rows in the repeated autumn hour. They start from `first` to `last`, or else `shift` later."""

    first: WholeSeconds
    last: WholeSeconds
    shift: WholeSeconds
    content: str  # a digest, which a copy of the file shares


@dataclass(frozen=True)
class ReadAs:
    """The settings that gave a file's samples their times and unit. None is what the file stated itself."""

    clock: str | None
    stamp: Literal["start", "end"]
    own_stamp: bool
    interval: WholeSeconds | None
    unit: str | None

    def under(self, settings: InstrumentSettings) -> Self:
        return replace(
            self,
            clock=self.clock and settings.clock,
            stamp=self.stamp if self.own_stamp else settings.stamp,
            interval=settings.interval if self.interval else None,
            unit=self.unit and settings.unit,
        )

    def changes(self, later: Self) -> str:
        before, after = self._in_words(), later._in_words()
        return ", and ".join(
            f"'{key}' has changed from {before[key]} to {after[key]}"
            for key in before
            if getattr(self, key) != getattr(later, key)
        )

    def _in_words(self) -> dict[str, str | None]:
        interval = None if self.interval is None else f"{self.interval / SECONDS_PER_MINUTE:g}min"
        return {"clock": self.clock, "stamp": self.stamp, "interval": interval, "unit": self.unit}


@dataclass(frozen=True)
class FileState:
    """What a file held when it was last read.

    `rows` has the digest of each reading, by its start, and `joined` that of the uncertainties that
    went with it. `members` says which samples each bundle has. `settings` and `timing` are digests of the
    settings that it was read with. `doubt` are its rows in the repeated autumn hour that it cannot place
    itself, and `fold` is the pass of that hour, 0 or 1, which they were given. `first_end` is when its
    earliest reading ends. `read_as` holds for every stored sample that came from this path, even one that it
    no longer has. Only a reprocessed file has a `claim`.

    A file that has lost its last rows may have rotated, or may be half saved. `fuller` are its states from
    before such losses, oldest first. They are kept until it shows which it was.
    """

    signature: str = ""
    settings: str = ""
    timing: str = ""
    rows: dict[WholeSeconds, str] = field(default_factory=dict)
    joined: dict[WholeSeconds, str] = field(default_factory=dict)
    members: dict[WholeSeconds, str] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)  # the first of them
    more_problems: int = 0
    notes: list[str] = field(default_factory=list)
    error: str = ""
    failed_with: str = ""  # the attempt that the error is of, if the same attempt would fail again
    stale_after: Seconds | None = None  # when time alone changes what the file gives
    doubt: AmbiguousRows | None = None
    fold: int | None = None
    first_end: WholeSeconds | None = None
    read_as: ReadAs | None = None
    compared_with: str = ""  # the settings for which its samples were converted, as far as they can be
    claim: Claim | None = None
    fuller: list["FileState"] = field(default_factory=list)
    first_stream: str = ""  # if its instrument has been renamed, the name that is in the digests of its rows

    def recalled(self) -> "FileState":
        """With the rows of the `fuller` states too. A row that only comes back is then no change."""
        whole = self
        for earlier in reversed(self.fuller):
            whole = replace(
                whole,
                rows=earlier.rows | whole.rows,
                joined={key: each for key, each in earlier.joined.items() if key not in whole.rows}
                | whole.joined,
            )
        return whole

    def outdated_at(self, keys: Collection[Seconds]) -> "FileState":
        """The store no longer has these rows as this state knew them, so they count as changed."""
        return replace(
            self,
            rows=self.rows | {key: "" for key in keys if self.rows.get(key, CONVERTED) != CONVERTED},
            fuller=[each.outdated_at(keys) for each in self.fuller],
        )

    def samples(self, key: Seconds) -> Indices:
        """The starts of the samples that the reading with this start stands for."""
        return starts_of(key, self.members.get(key, "")) if key in self.rows else np.empty(0, np.int64)


UNREAD = FileState()


def starts_of(key: Seconds, members: str) -> Indices:
    """A reading with no `members` is its own only sample."""
    if not members:
        return np.array([key], np.int64)
    steps, counts = np.array([run.split("*") for run in members.split()], np.int64).T
    return np.cumsum(np.repeat(steps, counts)) + key


def members_text(key: Seconds, starts: Indices) -> str:
    """The steps from each start to the next, with how often each repeats. Most hours share one text."""
    runs = groupby(np.diff(starts, prepend=key).tolist())
    return sys.intern(" ".join(f"{step}*{len(list(run))}" for step, run in runs))


def _has_other_lengths(before: FileState, after: FileState) -> bool:
    """Where the spacing of rows gives their length, more rows can move the starts of those before them."""
    same_end = before.first_end is not None and before.first_end == after.first_end
    return same_end and min(before.rows) != min(after.rows)


def with_fuller_states(before: FileState, after: FileState, gone: Collection[Seconds]) -> FileState:
    """Let `after` remember the states that it may be a half-saved copy of. `gone` are the withdrawn rows."""
    newest = max(after.rows, default=None)
    kept = [
        each
        for each in before.fuller
        if _is_cut(each, after) and (newest is None or newest - max(each.rows) < MOVED_ON)
    ]
    if _is_cut(before, after) and before.signature != after.signature:
        kept.append(replace(before, fuller=[]))
    return replace(
        after,
        fuller=[
            each.outdated_at([*gone, *(key for key, _ in after.rows.items() - each.rows.items())])
            for each in kept[-FULLER_KEPT:]
        ],
    )


def _is_cut(before: FileState, after: FileState) -> bool:
    """Whether the file has lost its last sample. One that only drops its first rows is not being saved."""
    if not before.rows:
        return False
    last = next(reversed(before.rows))
    return before.samples(last)[-1] not in after.samples(last)


def dropped(before: FileState, after: FileState) -> dict[Seconds, tuple[Indices, bool]]:
    """The samples to withdraw, by reading, each with whether they are brief.

    They include those that a scan would have found which never saw the file half saved.
    """
    gone: dict[Seconds, tuple[Indices, bool]] = {}
    for earlier in (*before.fuller, before):
        for key, starts in _dropped(earlier, after).items():
            gone[key] = np.union1d(gone[key][0], starts) if key in gone else starts, key in earlier.members
    return gone


def _dropped(before: FileState, after: FileState) -> dict[Seconds, Indices]:
    """The samples removed from within the span that the file still covers, or moved in time, by reading.

    Stray dates are no part of that span, but are dropped when they go.
    """
    gone = {}
    for key in before.rows:
        if key not in after.rows or (key in after.members) != (key in before.members):
            gone[key] = before.samples(key)
        elif before.members.get(key) != after.members.get(key):
            gone[key] = np.setdiff1d(before.samples(key), after.samples(key))
    retimed = before.timing != after.timing or _has_other_lengths(before, after)
    rebundled = bool(after.rows) and bool(before.members) != bool(after.members)
    if not gone or before.signature == after.signature:  # then it cannot have rotated
        return gone
    bounds = list(after.rows.keys() - far_starts(after.rows, FAR))
    if len(before.rows.keys() - after.rows.keys()) > max(len(before.rows) / 2, 2) and not (
        retimed or rebundled
    ):
        # It has rotated, and one stray stamp in it must not claim the history in between.
        bounds = [start for start in bounds if before.rows.get(start) == after.rows[start]]
    if not bounds:
        return {}
    margin = WIDEST_SHIFT if retimed else Seconds(0)
    first, last = after.samples(min(bounds))[0] - margin, after.samples(max(bounds))[-1] + margin
    within = {key: starts[(first <= starts) & (starts <= last)] for key, starts in gone.items()}
    within |= {key: gone[key] for key in _stray_rows(before, after) if key in gone}
    return {key: starts for key, starts in within.items() if len(starts)}


def _stray_rows(before: FileState, after: FileState) -> set[Seconds]:
    """A file that loses its oldest rows as it grows may just have rolled past the start of an outage."""
    strays, very_far = far_starts(before.rows, FAR), far_starts(before.rows, VERY_FAR)
    rest, new = before.rows.keys() - strays, after.rows.keys() - before.rows.keys()
    if strays and new and min(new) > max(rest) and next(iter(before.rows)) in strays:
        first = min(rest)
        strays = {start for start in strays if start > first}
    return strays | very_far
