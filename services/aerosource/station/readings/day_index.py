"""An index of past days. It tells whether their readings have changed, without holding the readings."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from aerosource.station.fingerprint import fingerprint
from aerosource.station.readings.schedule import Sample, Schedule
from aerosource.times import HOURS_PER_DAY, Hour, midnight_before
from aerosource_models.arrays import Indices, Mask

LONGEST_GAP = 92 * HOURS_PER_DAY  # h without any reading that still count as empty hours
SCHEDULED_AFTER = 14 * HOURS_PER_DAY  # h without hourly chemistry, after which filters stand alone
DIGEST = 8  # bytes


class Day(NamedTuple):
    """A bit for each hour that has a reading, one for each that has chemistry, and each hour's digest.

    `samples` are the scheduled ones that start in the day. `scheduled` has a bit for each hour whose
    chemistry comes from such samples alone.
    """

    occupied: int = 0
    chemistry: int = 0
    digests: bytes = bytes(HOURS_PER_DAY * DIGEST)
    scheduled: int = 0
    samples: tuple[Sample, ...] = ()


_EMPTY = Day()


class DayIndex:
    """A `Day` for each UTC day, keyed by the day's first hour."""

    def __init__(self, days: Mapping[Hour, Day]) -> None:
        self._days = dict(days)
        self._occupied = sorted(day for day, entry in days.items() if entry.occupied)
        self._day_digests: dict[Hour, bytes] = {}
        self._former: dict[Hour, Day] = {}
        self._samples = {day: entry.samples for day, entry in days.items() if entry.samples}
        self._schedules: dict[str | None, Schedule] = {}

    def __getitem__(self, day: Hour) -> Day:
        return self._days.get(day, _EMPTY)

    def record(
        self,
        hour: Hour,
        occupied: bool,
        chemistry: bool,
        digest: bytes,
        scheduled: bool,
        samples: Iterable[Sample],
    ) -> bool:
        """Index one hour, with the `samples` that start in it, and return whether that changed anything."""
        day, i = midnight_before(hour), hour % HOURS_PER_DAY
        old, others = self[day], ~(1 << i)
        new = Day(
            old.occupied & others | occupied << i,
            old.chemistry & others | chemistry << i,
            old.digests[: i * DIGEST] + digest.ljust(DIGEST, b"\0") + old.digests[(i + 1) * DIGEST :],
            old.scheduled & others | scheduled << i,
            tuple(sorted([*(each for each in old.samples if each.start != hour), *samples])),
        )
        if new == old:
            return False
        if new.occupied and not old.occupied:
            insort(self._occupied, day)
        elif old.occupied and not new.occupied:
            self._occupied.remove(day)
        if new.samples != old.samples:
            self._samples[day], self._schedules = new.samples, {}
        self._days[day] = new
        self._day_digests.pop(day, None)
        self._former.setdefault(day, old)
        return True

    def former(self) -> dict[Hour, Day]:
        """The earlier entries of the days that have changed since the last call."""
        former, self._former = self._former, {}
        return former

    @property
    def occupied_days(self) -> list[Hour]:
        return list(self._occupied)

    def occupied_before(self, day: Hour) -> Hour | None:
        position = bisect_left(self._occupied, day)
        return self._occupied[position - 1] if position else None

    @property
    def span(self) -> range:
        """From the first hour with a reading up to the newest."""
        if not self._occupied:
            return range(0)
        first, last = self._occupied[0], self._occupied[-1]
        lowest_bit = self[first].occupied & -self[first].occupied
        return range(first + lowest_bit.bit_length() - 1, last + self[last].occupied.bit_length())

    def hours_by_day(self, start: Hour, end: Hour) -> Iterator[range]:
        """These hours as a range for each day, within `span` and without very long gaps."""
        span, occupied = self.span, self._occupied
        start, end = max(start, span.start), min(end, span.stop)
        for position in range(max(bisect_right(occupied, start) - 1, 0), bisect_left(occupied, end)):
            first, following = occupied[position], occupied[min(position + 1, len(occupied) - 1)]
            for day in range(
                first, following if 0 < following - first <= LONGEST_GAP else first + 1, HOURS_PER_DAY
            ):
                if hours := range(max(day, start), min(day + HOURS_PER_DAY, end)):
                    yield hours

    def differences(self, other: "DayIndex") -> list[Hour]:
        """The hours, up to the newest here, whose readings are not the same there."""
        days = sorted(day for day in {*self._days, *other._days} if self[day] != other[day])
        hours = (hour for day in days for hour in range(day, min(day + HOURS_PER_DAY, self.span.stop)))
        return [
            hour for hour in hours if self.fingerprint(hour, hour + 1) != other.fingerprint(hour, hour + 1)
        ]

    def has_reading(self, hour: Hour) -> bool:
        return bool(self[midnight_before(hour)].occupied >> hour % HOURS_PER_DAY & 1)

    def has_chemistry(self, hour: Hour) -> bool:
        return bool(self[midnight_before(hour)].chemistry >> hour % HOURS_PER_DAY & 1)

    def hours_with_chemistry(self, scheduled: bool = True) -> Iterator[Hour]:
        """Those whose chemistry is only of `scheduled` samples can be left out."""
        for day in self._occupied:
            if bits := self[day].chemistry & ~(0 if scheduled else self[day].scheduled):
                yield from (day + i for i in range(HOURS_PER_DAY) if bits >> i & 1)

    def schedule(self, instrument: str | None = None) -> Schedule:
        """The schedule of an instrument or, by default, that of the station's chemistry."""
        if instrument not in self._schedules:
            every = (each for day in self._samples.values() for each in day)
            self._schedules[instrument] = Schedule(
                each for each in every if (each.instrument == instrument if instrument else each.chemistry)
            )
        return self._schedules[instrument]

    def is_scheduled(self, day: Hour) -> bool:
        """Whether the station's chemistry comes from scheduled samples alone, by this day's end.

        That is so if there was no other from two weeks before its newest such sample on.
        """
        starts = self.schedule().starts
        if not (position := bisect_left(starts, day + HOURS_PER_DAY)):
            return False
        since = midnight_before(starts[position - 1]) - SCHEDULED_AFTER
        days = range(bisect_left(self._occupied, since), bisect_right(self._occupied, day))
        return all(each.chemistry == each.scheduled for each in (self[self._occupied[i]] for i in days))

    @property
    def known_until(self) -> Hour:
        """The end of the record or, if the chemistry is scheduled, of its newest sample."""
        stop = self.span.stop
        return self.schedule().samples[-1].stop if self.is_scheduled(midnight_before(stop - 1)) else stop

    def due(self, hours: Indices) -> Mask:
        """In which of these hours chemistry was due: in all, except between scheduled samples."""
        if not self.schedule().samples:
            return np.ones(len(hours), bool)
        # The schedule also holds before the first sample, unless other chemistry came before that.
        since = np.maximum(hours, next(self.hours_with_chemistry()))
        days, which = np.unique(since - since % HOURS_PER_DAY, return_inverse=True)
        scheduled = np.array([self.is_scheduled(day) for day in days.tolist()], bool)
        return self.schedule().due(hours) | ~scheduled[which]

    def fingerprint(self, start: Hour, end: Hour) -> str:
        """A digest of the readings of these hours."""
        parts = []
        for day in range(midnight_before(start), end, HOURS_PER_DAY):
            if start <= day and day + HOURS_PER_DAY <= end:
                if day not in self._day_digests:
                    self._day_digests[day] = bytes.fromhex(fingerprint(self[day].digests))
                parts.append(self._day_digests[day])
            else:
                parts.append(self[day].digests[max(start - day, 0) * DIGEST : (end - day) * DIGEST])
        return fingerprint(start, end, b"".join(parts))
