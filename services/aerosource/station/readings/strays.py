"""Stray dates: a few readings that lie far from the rest of the record, as a reset clock stamps them.

They are kept, but are no part of the record: no hour exists because of them.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from aerosource.config import StationSettings
from aerosource.station.readings.bundles import unbundled
from aerosource.station.readings.corrections import REJECTIONS
from aerosource.station.readings.reading import Reading
from aerosource.times import (
    HOURS_PER_DAY,
    SECONDS_PER_DAY,
    Hour,
    Seconds,
    hour_of,
    iso,
    midnight_before,
    start_of,
)

STRAY_DATE = "stray date"  # the fault, and how the reason for the rejection begins
REASON = f"{STRAY_DATE}: far from the rest of the record"
FEW_HOURS = 48  # with readings; a longer stretch is a campaign
AGES, FEW_IF_AGES = 5 * 365 * HOURS_PER_DAY, 7 * HOURS_PER_DAY  # h from the rest, and the same for that
FEW_OF_ALL = 0.2  # share of the record from which short stretches are the way in which the station samples
FAR = 7 * HOURS_PER_DAY  # h from the nearest other day with a reading
VERY_FAR = 365 * HOURS_PER_DAY  # h; from here on, only a station that is coming back is believed
TOP_LINES = 10  # of a file, among which its first row is
PROMPT = SECONDS_PER_DAY  # a reading that was seen this close to its end was stamped by a right clock


@dataclass(frozen=True)
class Stray:
    """The readings of the hours from `start` up to `end`. It is stored, so its fields keep their names.

    `days` gives each UTC day with its number of hours. `instruments` and `samples` leave out what the log
    has rejected. `origin` and `seen` (ns) are those of the first sample.
    """

    start: Hour
    end: Hour
    days: tuple[tuple[Hour, int], ...]
    instruments: tuple[str, ...]
    samples: int
    origin: str
    seen: int

    @property
    def hours(self) -> range:
        """Every hour from its first day to its last."""
        return range(self.days[0][0], self.days[-1][0] + HOURS_PER_DAY)

    @property
    def note(self) -> str:
        """It is exported, and is part of the fault's digest, so its wording is fixed."""
        count = "1 sample is" if self.samples == 1 else f"{self.samples:,} samples are"
        return f"{count} dated far from the rest of the record, and not used"


class Stretch(NamedTuple):
    """What the readings of some days say for their own dates."""

    stray: Stray
    is_prompt: bool
    is_plausible: bool

    @classmethod
    def of(
        cls,
        settings: StationSettings,
        days: Mapping[Hour, int],
        readings: Sequence[Reading],
        may_stand_alone: bool,
    ) -> Self:
        """Filters and reprocessed readings `may_stand_alone`. Two files that agree are believed too."""
        samples = sorted((each for r in readings for each in unbundled(r)), key=lambda each: each.start)
        own = [each for each in samples if each.hours and not each.reason.startswith(_LOGGED)]
        instruments = tuple(sorted({each.instrument for each in own}))
        first = (own or samples)[0]
        stray = Stray(
            start=min(each.hours.start for each in readings),
            end=max(each.hours.stop for each in readings),
            days=tuple(days.items()),
            instruments=instruments,
            samples=len(own),
            origin=first.origin,
            seen=first.seen,
        )
        is_prompt = any(abs(_moment(each.seen) - each.end) < PROMPT for each in own)
        clocks = {str(settings.instruments[name].files or name) for name in instruments}
        return cls(stray, is_prompt, is_prompt or len(clocks) > 1 or (may_stand_alone and bool(own)))


_LOGGED = tuple(REJECTIONS.values())


def _moment(seen: int) -> Seconds:
    return Seconds(seen // 10**9)


def short_stretches(days: Mapping[Hour, int], gap: int) -> list[list[Hour]]:
    """The stretches of few hours that lie more than `gap` hours from the others.

    `days` has the number of hours with a reading in each UTC day.
    """
    stretches: list[list[Hour]] = []
    for day in sorted(days):
        if not stretches or day - stretches[-1][-1] > gap:
            stretches.append([])
        stretches[-1].append(day)
    most = FEW_IF_AGES if gap >= AGES else FEW_HOURS
    return [each for each in stretches if sum(map(days.__getitem__, each)) <= most]


def far_stretches(days: Mapping[Hour, int], gap: int) -> list[list[Hour]]:
    """The `short_stretches`, if they are a small part of the record."""
    short = short_stretches(days, gap)
    if sum(map(len, short)) == len(days):  # a young record, whose newest readings may be its first
        short = short[:-1]
    in_short = sum(days[day] for some in short for day in some)
    return short if in_short < FEW_OF_ALL * sum(days.values()) else []


def far_starts(starts: Collection[Seconds], gap: int) -> set[Seconds]:
    """Those of some samples' starts that lie in `far_stretches`."""
    days = Counter(map(midnight_before, set(map(hour_of, starts))))
    far = {day for some in far_stretches(days, gap) for day in some}
    return {start for start in starts if midnight_before(hour_of(start)) in far} if far else set()


def find_strays(days: Mapping[Hour, int], examine: Callable[[list[Hour]], Stretch]) -> tuple[Stray, ...]:
    """The strays of a record, in order of time. `days` is as for `short_stretches`."""
    found, rest = [], dict(days)
    for gap in (AGES, VERY_FAR, FAR):
        for some in far_stretches(rest, gap):
            stretch = examine(some)
            is_back = stretch.is_prompt and some[-1] == max(days)
            if not (stretch.is_plausible if gap == FAR else is_back):
                found.append(stretch.stray)
                rest = {day: count for day, count in rest.items() if day not in some}
    return tuple(sorted(found, key=lambda each: each.start))


def is_stray(reading: Reading, strays: Iterable[Stray]) -> bool:
    return any(each.start <= hour_of(reading.start) < each.end for each in strays)


def flagged(sample: Reading, strays: Iterable[Stray]) -> Reading:
    """A sample as it is exported. One that is rejected anyway keeps its reason."""
    if sample.usable and is_stray(sample, strays):
        return replace(sample, status="rejected", reason=REASON)
    return sample


def stray_warnings(strays: Iterable[Stray]) -> list[str]:
    return [
        f"{', '.join(each.instruments)}: {each.note}: {iso(start_of(each.start))} to "
        f"{iso(start_of(each.end))}{f', from {each.origin}' if each.origin else ''}. Correct the "
        "times, or invalidate those samples in the station log"
        for each in strays
        if each.samples
    ]


def true_starts(stray: Stray, readings: Iterable[Reading], first: Hour) -> Iterator[Hour]:
    """The hours in which a stray's first sample may really have begun, given some other `readings`.

    They are: when it was seen, after the line before it in its file, or, at the top of one, the station's
    `first` hour.
    """
    path, _, line = stray.origin.rpartition(":")
    if line.isdecimal():
        before = f"{path}:{int(line) - 1}"
        last_samples = (unbundled(each)[-1] for each in readings if each.instrument in stray.instruments)
        yield from (hour_of(each.end) for each in last_samples if each.origin == before)
        if int(line) <= TOP_LINES:
            yield first
    yield hour_of(_moment(stray.seen))
