"""The range of time in which a reprocessed file replaces the raw readings, and its readings in that range."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import GetPydanticSchema

from aerosource.station.readings.reading import LONGEST_SAMPLE
from aerosource.times import SECONDS_PER_DAY, SECONDS_PER_HOUR, Seconds, iso
from aerosource_models.arrays import Indices

# Stored times are read back as integers: those of readings are hashed, and must not become floats.
WholeSeconds = Annotated[Seconds, GetPydanticSchema(lambda _, schema_of: schema_of(int))]
Span = tuple[WholeSeconds, WholeSeconds]  # from, and up to
LONG_GAP = SECONDS_PER_DAY  # without a row, from which the user is warned
STRAY = 60 * SECONDS_PER_DAY  # without a row, from which a gap is taken for a typing or clock error
MOST_STRAYS = 3  # samples at one end of a file that may be taken for mistyped
STRAY_STEPS = 10  # times the median spacing of rows, by which those lie apart from the rest


class ReadingInEffect(NamedTuple):
    """A reading that has been published. `members` is as in `FileState`, and empty unless it is a bundle."""

    end: WholeSeconds
    digest: str
    members: str = ""


@dataclass(frozen=True)
class Claim:
    """The times for which one reprocessed file is used. It is stored as JSON, so its fields keep their names.

    `spans` are the file's range, and `owned` the parts of it that no newer file covers. `readings` and
    `markers` are what has been published for those parts, by start. A marker is an empty, rejected reading
    that hides the raw ones where the file has no row; its end is kept here.
    An `open` claim must be worked out again. A `blind` one was worked out while its file could not be read.
    """

    spans: list[Span] = field(default_factory=list)
    owned: list[Span] = field(default_factory=list)
    readings: dict[WholeSeconds, ReadingInEffect] = field(default_factory=dict)
    markers: dict[WholeSeconds, WholeSeconds] = field(default_factory=dict)
    open: bool = False
    blind: bool = False

    def holes(self) -> dict[Seconds, Seconds]:
        """The markers that it needs: the times that it owns and has no reading for, day by day."""
        filled = [
            (key, key + SECONDS_PER_HOUR if each.members else each.end) for key, each in self.readings.items()
        ]
        markers = {}
        for start, end in less(self.owned, filled):
            day = start - start % LONGEST_SAMPLE
            while day < end:
                markers[max(start, day)] = min(end, day + LONGEST_SAMPLE)
                day += LONGEST_SAMPLE
        return markers


def less(spans: Sequence[Span], others: Iterable[Span]) -> list[Span]:
    """What is left of these spans, which are in order and apart, without the others."""
    left, cuts, i = [], sorted(others), 0
    reached = spans[0][0] if spans else Seconds(0)
    for start, end in spans:
        while i < len(cuts) and cuts[i][0] < end:
            left.append((max(start, reached), cuts[i][0]))
            reached, i = max(reached, cuts[i][1]), i + 1
        left.append((max(start, reached), end))
    return [(start, end) for start, end in left if start < end]


def holds(spans: Sequence[Span], moment: Seconds) -> bool:
    before = bisect_right(spans, moment, key=lambda span: span[0])
    return bool(before) and moment < spans[before - 1][1]


def near(spans: Sequence[Span], others: Sequence[Span]) -> bool:
    """Whether their readings can have a start in common, or overlap."""
    reach = LONGEST_SAMPLE // 2
    return (
        bool(spans and others) and spans[0][0] < others[-1][1] + reach and others[0][0] < spans[-1][1] + reach
    )


def range_of(samples: Mapping[Seconds, Seconds]) -> tuple[list[Span], list[str]]:
    """The range of a file, given the end of each sample by its start, and what to say of its gaps."""
    if not samples:
        return [], []
    starts = np.array(sorted(samples), np.int64)
    ends = np.maximum.accumulate(np.array([samples[start] for start in starts.tolist()], np.int64))
    kept = _without_strays(starts, ends)
    notes = [
        f"the row of {iso(Seconds(start))} lies far from the others and is not used; correct its time, "
        "or give it a file of its own"
        for start in np.delete(starts, kept).tolist()
    ]
    starts, ends = starts[kept], ends[kept]
    before_gap = np.flatnonzero(starts[1:] - ends[:-1] >= LONG_GAP)
    gaps: list[Span] = list(zip(ends[before_gap].tolist(), starts[before_gap + 1].tolist(), strict=True))
    unclaimed = [(start, end) for start, end in gaps if end - start > STRAY]
    notes += [
        f"it has no row from {iso(start)} to {iso(end)}. That is over {STRAY // LONG_GAP} days, so the raw "
        "readings there are kept; check its times, or invalidate them in the station log"
        for start, end in unclaimed
    ]
    if claimed := [gap for gap in gaps if gap not in unclaimed]:
        start, end = max(claimed, key=lambda gap: gap[1] - gap[0])
        more = f", nor in {len(claimed) - 1} more gaps of a day or longer" if len(claimed) > 1 else ""
        notes.append(f"it has no row from {iso(start)} to {iso(end)}{more}; raw readings there are withdrawn")
    return less([(Seconds(int(starts[0])), Seconds(int(ends[-1])))], unclaimed), notes


def _without_strays(starts: Indices, ends: Indices) -> slice:
    """A mistyped time at either end would claim all the days in between."""
    steps = np.diff(starts)
    spacing = Seconds(float(np.median(steps)) if len(steps) else 0)
    apart = starts[1:] - ends[:-1] >= max(LONG_GAP, STRAY_STEPS * spacing)
    breaks, count = (np.flatnonzero(apart) + 1).tolist(), len(starts)
    few = min(MOST_STRAYS, (count - 1) // 2)
    return slice(
        max((each for each in breaks if each <= few), default=0),
        min((each for each in breaks if count - each <= few), default=count),
    )
