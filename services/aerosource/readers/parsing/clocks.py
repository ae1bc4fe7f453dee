"""From an instrument's clock to UTC."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from itertools import pairwise

import numpy as np

from aerosource.times import SECONDS_PER_MINUTE, Seconds
from aerosource_models.arrays import Indices, Mask

_EPOCH, _SECOND = datetime(1970, 1, 1), timedelta(seconds=1)
Passes = tuple[Seconds, Seconds]  # the two moments at which a clock shows a time of the repeated autumn hour


@dataclass(frozen=True)
class UtcTimes:
    """Each row's time in UTC seconds, or why it has none.

    `twice` gives both times of the rows in the repeated autumn hour that their own file cannot place.
    """

    seconds: list[Seconds | str] = field(default_factory=list)
    twice: dict[int, Passes] = field(default_factory=dict)


def to_utc(stamps: Sequence[datetime | str], clock: tzinfo, fold: int | None = None) -> UtcTimes:
    """Convert the stamps of one file, in its order. A stamp that states its offset needs no clock.

    `fold` is the pass of the autumn hour, 0 or 1, for the rows that the file itself cannot place.
    """
    times = UtcTimes()
    repeated: dict[date, dict[int, Passes]] = defaultdict(dict)
    fixed = clock.utcoffset(None)
    for row, stamp in enumerate(stamps):
        if isinstance(stamp, str):
            times.seconds.append(stamp)
        elif stamp.tzinfo:
            times.seconds.append(Seconds(round(stamp.timestamp())))
        elif fixed is not None:
            times.seconds.append(Seconds((stamp - fixed - _EPOCH) // _SECOND))
        else:
            first, second = _both_passes(stamp, clock)
            if first < second:
                repeated[stamp.date()][row] = first, second
            if first > second:
                times.seconds.append(
                    f"{stamp} does not exist in {clock}, whose clocks skip it; check 'clock'"
                )
            else:
                times.seconds.append(first)
    for passes in repeated.values():
        if not _place_repeated_hour(passes, times.seconds):
            times.twice.update(passes)
            for row, both in passes.items():
                doubt = f"{stamps[row]} occurs twice in {clock} and no other row shows which this is"
                times.seconds[row] = doubt if fold is None else both[fold]
    return times


def as_array(seconds: Sequence[Seconds | str]) -> tuple[Indices, Mask]:
    """The times, with 0 for a row that has none, and which rows have one."""
    timed = np.array([not isinstance(time, str) for time in seconds], bool)
    return np.array([0 if isinstance(time, str) else time for time in seconds], np.int64), timed


def need_a_clock(stamps: Sequence[datetime | str]) -> bool:
    return any(isinstance(stamp, datetime) and not stamp.tzinfo for stamp in stamps)


def _both_passes(stamp: datetime, clock: tzinfo) -> Passes:
    first, second = clock.utcoffset(stamp), clock.utcoffset(stamp.replace(fold=1))
    assert first is not None and second is not None
    local = stamp - _EPOCH
    return Seconds((local - first) // _SECOND), Seconds((local - second) // _SECOND)


def _place_repeated_hour(passes: dict[int, Passes], seconds: list[Seconds | str]) -> bool:
    """The autumn hour occurs twice. Its second pass begins where the stamps step back."""
    known = [(row, time) for row, time in enumerate(seconds) if not isinstance(time, str)]
    rows = list(passes)
    if sum(b[1] < a[1] for a, b in pairwise(known)) > len(known) / 2:  # the newest row is first
        rows.reverse()
    turn = next((i for i in range(1, len(rows)) if passes[rows[i]] <= passes[rows[i - 1]]), None)
    if turn is None:
        sides = {time > passes[rows[0]][0] for row, time in known if row not in passes}
        if len(sides) != 1:
            return False
        turn = 0 if sides.pop() else len(rows)
    for row in rows[turn:]:
        seconds[row] = passes[row][1]
    return True


def steps_between(times: Sequence[datetime | str]) -> Indices:
    """The seconds from each stamp to the next later one. From 2 minutes up, they are rounded to minutes."""
    seconds = [
        (time.replace(tzinfo=None) - _EPOCH) // _SECOND for time in times if isinstance(time, datetime)
    ]
    steps, minute = np.diff(np.unique(np.array(seconds, np.int64))), int(SECONDS_PER_MINUTE)
    return np.where(steps >= 2 * minute, (steps + minute // 2) // minute * minute, steps)


def are_too_close(steps: Indices, interval: Seconds) -> bool:
    """Whether most rows follow each other sooner than samples that last `interval` could."""
    return bool((steps < 0.9 * interval).sum() > max(len(steps) / 2, 1))


def commonest_step(steps: Indices) -> tuple[Seconds, int]:
    """The commonest of some steps, and how often it occurs. Of equally common ones, the shortest."""
    if not len(steps):
        return Seconds(0), 0
    values, counts = np.unique(steps, return_counts=True)
    return Seconds(int(values[counts.argmax()])), int(counts.max())
