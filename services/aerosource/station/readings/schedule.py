"""Sampling schedules: when the samples of a filter sampler were due, such as for 24 hours every third day.

A schedule is found from the gaps between the samples, unless the settings give it, and may change over the
years. The method is this project's own.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aerosource.config.values import LONGEST_PERIOD
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_HOUR, Hour
from aerosource_models.arrays import Indices, Mask

JITTER = 3  # h by which a gap may differ from whole days, as when the clocks change
# What speaks against a period, as minus the logarithm of a probability. Tuned on simulated schedules, so
# that samples which are lost at random, even most of them, do not pass for a slower schedule.
MISSED_COST, OFF_SCHEDULE_COST, CHANGE_COST = 1.0, 3.2, 10.0
OUTAGE = 3  # missed samples in a row, beyond which more are no surprise


class Sample(NamedTuple):
    """A filter, or another sample taken on a schedule, which touches the hours from `start` up to `stop`.

    It has `chemistry` if it gave any species. `every` is the period in hours that the settings give, or 0.
    """

    instrument: str
    start: Hour
    stop: Hour
    chemistry: bool
    every: int = 0


class Schedule:
    """The schedule of some samples. Those that start in one hour count as one."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self.samples = sorted({each.start: each for each in samples}.values(), key=lambda each: each.start)
        self.starts = [each.start for each in self.samples]

    @cached_property
    def periods(self) -> list[int]:
        """For each sample, the hours after which the next was due. A lone sample is followed at once."""
        found = _likeliest_periods(tuple(_gap(*pair) for pair in pairwise(self.starts)))
        return [
            each.every or (found[min(i, len(found) - 1)] if found else each.stop - each.start)
            for i, each in enumerate(self.samples)
        ]

    def hours_with(self, hour: Hour) -> range:
        """The hours of the sample that covers this hour, or else the hour alone."""
        position = bisect_right(self.starts, hour)
        if position and hour < self.samples[position - 1].stop:
            return range(self.starts[position - 1], self.samples[position - 1].stop)
        return range(hour, hour + 1)

    def _missed_after(self, position: int) -> int:
        """How many samples were missed between this one and the next. A make-up sample replaces one."""
        return max(_gap(*self.starts[position : position + 2]) // self.periods[position] - 1, 0)

    def due(self, hours: Indices) -> Mask:
        """Which of these hours were sampled or should have been. The schedule goes on past either end."""
        starts, stops = np.array([(each.start, each.stop) for each in self.samples]).T
        last = np.maximum(np.searchsorted(starts, hours, side="right") - 1, 0)
        periods = np.array(self.periods)
        missed = np.array([*map(self._missed_after, range(len(starts) - 1)), np.inf])
        turn, into = np.divmod(hours - starts[last], periods[last])
        length = (stops - starts)[last]
        return np.asarray((into < length) & (turn <= missed[last]) | (turn > 0) & (hours < stops[last]))

    def __str__(self) -> str:
        """The newest schedule, such as "24 h every 3 days". It is empty if there is no sample."""
        if not self.samples:
            return ""
        days, hours = divmod(self.periods[-1], HOURS_PER_DAY)
        every = f"{self.periods[-1]} h" if hours else "day" if days == 1 else f"{days} days"
        return f"{min(self.samples[-1].stop - self.samples[-1].start, HOURS_PER_DAY)} h every {every}"


def _gap(earlier: Hour, later: Hour) -> int:
    days = round((later - earlier) / HOURS_PER_DAY) * HOURS_PER_DAY
    return days if days and abs(later - earlier - days) <= JITTER else later - earlier


@lru_cache(maxsize=256)
def _likeliest_periods(gaps: Sequence[int]) -> list[int]:
    """The period in force in each gap between two samples: the likeliest path, by Viterbi's algorithm."""
    periods = np.unique([gap for gap in gaps if gap * SECONDS_PER_HOUR <= LONGEST_PERIOD])
    if not len(periods):
        return []
    steps, off = np.divmod(np.array(gaps)[:, None], periods)
    costs = MISSED_COST * np.clip(steps - 1, 0, OUTAGE) + OFF_SCHEDULE_COST * (off > 0)
    for i in range(1, len(gaps)):
        costs[i] += np.minimum(costs[i - 1], costs[i - 1].min() + CHANGE_COST)
    path = [int(costs[-1].argmin())]
    for row in costs[-2::-1]:
        path.append(path[-1] if row[path[-1]] <= row.min() + CHANGE_COST else int(row.argmin()))
    return [int(periods[each]) for each in reversed(path)]
