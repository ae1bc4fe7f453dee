"""A station's corrected readings by hour, with an index that tells whether any of them changed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.fingerprint import fingerprint
from aerosource.station.readings.channels import SampleCheck
from aerosource.station.readings.corrections import Corrected, Corrections
from aerosource.station.readings.day_index import Day, DayIndex
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.readings.log import LogEntry
from aerosource.station.readings.reading import FURTHEST_AHEAD, LONGEST_SAMPLE, Reading
from aerosource.station.readings.schedule import Sample, Schedule
from aerosource.station.readings.strays import (
    AGES,
    FAR,
    Stray,
    Stretch,
    find_strays,
    is_stray,
    short_stretches,
)
from aerosource.station.state.archive import OpenArchive
from aerosource.station.state.hourly_means import HourlyMeans
from aerosource.station.state.stated_readings import StatedReadings, runs
from aerosource.times import (
    HOURS_PER_DAY,
    SECONDS_PER_HOUR,
    SECONDS_PER_MINUTE,
    Hour,
    Seconds,
    hour_from,
    hour_of,
    midnight_before,
    start_of,
)
from aerosource_models.arrays import Indices
from aerosource_models.uncertainty import FILTER_HOURS

TAPE_ADVANCE = 5 * SECONDS_PER_MINUTE  # a sample may end this long before its hour, and still complete it
DOWN_AFTER = 6 * SECONDS_PER_HOUR  # an instrument that lags this much more than `wait` is not waited for
SILENT_AFTER = DOWN_AFTER // SECONDS_PER_HOUR  # h; more for an instrument whose samples are longer
LONGEST_SILENCE = SILENT_AFTER + LONGEST_SAMPLE // SECONDS_PER_HOUR  # h


class Timeline:
    """A station's corrected readings. `reported` is when each instrument's last reading ended.

    `began` is the hour of each instrument's first sign of life.
    The readings of `strays` are left out of the index, and of all else but `traced` and `stated_around`.
    """

    def __init__(
        self,
        settings: StationSettings,
        archive: OpenArchive | None = None,
        days: Mapping[Hour, Day] | None = None,
        reported: Mapping[str, Seconds] | None = None,
        log: Sequence[LogEntry] = (),
        strays: tuple[Stray, ...] = (),
        began: Mapping[str, Hour] | None = None,
    ) -> None:
        self.index = DayIndex(days or {})
        self.reported = dict(reported or {})
        self.began = dict(began or {})
        self.corrections = Corrections(settings, log)
        self.strays = strays
        self.check = SampleCheck(settings)
        self.means = HourlyMeans(settings, self.index, self.between, self.check)
        self._settings = settings
        self._examined: dict[tuple[Hour, ...], Stretch] = {}
        self._is_settled = False  # whether the record was last found to have no short stretch
        self._stated = StatedReadings(settings.streams, archive)

    def add(self, readings: Iterable[Reading], results_until: Hour = 0) -> tuple[list[Reading], set[Hour]]:
        """Take in readings, in any order. Returns the new or changed ones, and the hours that they touch."""
        changed, touched = self._stated.add(readings, results_until)
        return changed, touched | self._reindex(self._around(touched))

    def rebuild_index(self) -> set[Hour]:
        """Index every stored reading under today's settings. Returns the hours that were looked at."""
        self.reported, self.began = {}, {}
        indexed = {day + i for day in self.days_with_readings for i in range(HOURS_PER_DAY)}
        hours = indexed | self._around(self._stated.every_hour())
        self._reindex(hours)
        return hours

    def reindex_for(self, changed: Iterable[LogEntry], log: Iterable[LogEntry]) -> set[Hour]:
        """Update the index after these entries came into force or left it. Returns the hours that changed."""
        self._is_settled = False
        reach = sum((abs(entry.shift) for entry in log), LONGEST_SAMPLE) // SECONDS_PER_HOUR + 1
        near = {day + i for day in self.days_with_readings for i in (0, HOURS_PER_DAY - 1)}
        days = {
            day for hour in near for day in range(midnight_before(hour - reach), hour + reach, HOURS_PER_DAY)
        }
        return self._reindex(
            {
                day + i
                for entry in changed
                for day in days
                if entry.meets(start_of(day - reach), start_of(day + HOURS_PER_DAY + reach))
                for i in range(HOURS_PER_DAY)
            }
        )

    def keep_only(self, start: Hour, end: Hour) -> None:
        """Let go of the readings that these hours do not need. They must all be in the archive."""
        reach = self.corrections.reach(start, end)
        self._stated.keep_only(start - reach, end + reach)

    def _around(self, hours: Iterable[Hour]) -> set[Hour]:
        """The hours that the readings stated for these hours can affect, once corrected."""
        reaches = ((run, self.corrections.reach_from(run.start, run.stop)) for run in runs(hours))
        return {hour for run, reach in reaches for hour in range(run.start - reach, run.stop + reach)}

    def _reindex(self, hours: Collection[Hour]) -> set[Hour]:
        """Index these hours again, and judge which readings are strays. Returns the hours that changed."""
        if not hours:
            return set()
        days, before = set(map(midnight_before, hours)), self.strays
        self._examined = {some: each for some, each in self._examined.items() if days.isdisjoint(some)}
        # A stray beside a changed hour is indexed like any reading, until it has been judged again.
        self.strays = kept = tuple(each for each in before if not any(day in each.hours for day in days))
        new_days = {day for day in days if not self.index[day].occupied}
        changed = self._index({*hours, *_hours_of({*before} - {*kept})})
        if self._is_settled and all(
            self.index.has_reading(hour) and midnight_before(hour) not in new_days for hour in changed
        ):
            return changed  # so that a live hour's cost does not grow with the record
        counts = self._hours_per_day()
        self._is_settled = not any(short_stretches(counts, gap) for gap in (FAR, AGES))
        self.strays = find_strays(counts, partial(self._examine, counts))
        if self.strays and self._only_strays_have_chemistry():
            self.strays = ()
        return changed | self._index(_hours_of({*self.strays} ^ {*kept}))

    def _only_strays_have_chemistry(self) -> bool:
        """If so, the rest is no record to judge them by."""
        days = {day for each in self.strays for day, _ in each.days}
        if any(self.index[day].chemistry and day not in days for day in self.index.occupied_days):
            return False
        readings = (each for day in days for each in self._with_strays(day, day + HOURS_PER_DAY))
        return any(each.usable and self.species_of(each) for each in readings)

    def _hours_per_day(self) -> dict[Hour, int]:
        """The hours with a reading, strays included. Those that the log has emptied do not count."""
        struck = [entry for entry in self.corrections.entries if entry.kind == "invalidate"]
        counts = {day: count for each in self.strays for day, count in each.days}
        for day in self.index.occupied_days:
            occupied, chemistry = self.index[day].occupied, self.index[day].chemistry
            counts[day] = occupied.bit_count()
            if struck and occupied != chemistry:
                empty = (day + i for i in range(HOURS_PER_DAY) if (occupied & ~chemistry) >> i & 1)
                counts[day] -= sum(
                    any(entry.meets(start_of(hour), start_of(hour + 1)) for entry in struck) for hour in empty
                )
        return counts

    def _examine(self, counts: Mapping[Hour, int], days: list[Hour]) -> Stretch:
        if tuple(days) not in self._examined:
            found = {r.key: r for day in days for r in self._with_strays(day, day + HOURS_PER_DAY)}
            reprocessed = any(each.reprocessed for each in self.traced(days[0], days[-1] + HOURS_PER_DAY))
            self._examined[tuple(days)] = Stretch.of(
                self._settings,
                {day: counts[day] for day in days},
                list(found.values()),
                may_stand_alone=reprocessed or any(map(self.is_sample, found.values())),
            )
        return self._examined[tuple(days)]

    def _index(self, hours: Collection[Hour]) -> set[Hour]:
        changed, ends, firsts = set(), dict[str, Seconds](), dict[str, Hour]()
        for run in runs(hours):
            by_hour = defaultdict(list)
            for reading in self.between(run.start, run.stop):
                ends[reading.instrument] = max(ends.get(reading.instrument, Seconds(0)), reading.end)
                if reading.is_sign_of_life:
                    firsts.setdefault(reading.instrument, reading.hours.start)
                for hour in reading.hours:
                    by_hour[hour].append(reading)
            changed |= {hour for hour in run if self._record(hour, by_hour[hour])}
        for instrument, end in list(self.reported.items()):
            if hour_from(end) - 1 in hours and ends.get(instrument, Seconds(0)) < end:
                self._find_last(instrument)
        self.reported |= {name: max(end, self.reported.get(name, Seconds(0))) for name, end in ends.items()}
        for instrument, first in list(self.began.items()):
            if first in hours and firsts.get(instrument, first + 1) > first:
                self._find_first(instrument)
        self.began |= {name: min(first, self.began.get(name, first)) for name, first in firsts.items()}
        return changed

    def _record(self, hour: Hour, readings: Sequence[Reading]) -> bool:
        named = self._as_first_named(readings) if self._settings.renames else readings
        digest = bytes.fromhex(fingerprint(*(reading.digest for reading in named))) if readings else b""
        samples = [sample for reading in readings if (sample := self.as_sample(reading))]
        hourly = any(self.species_of(each) for each in readings if each.usable and not self.is_sample(each))
        scheduled = not hourly and any(each.chemistry for each in samples)
        starting = {each for each in samples if each.start == hour}
        return self.index.record(hour, bool(readings), hourly or scheduled, digest, scheduled, starting)

    def _as_first_named(self, readings: Sequence[Reading]) -> list[Reading]:
        named = (replace(each, instrument=self._settings.first_name(each.instrument)) for each in readings)
        return sorted(named, key=lambda each: each.instrument)

    def is_sample(self, reading: Reading) -> bool:
        """Whether a reading is taken on a schedule, and not by an instrument that runs all the time."""
        is_long = reading.end - reading.start >= FILTER_HOURS * SECONDS_PER_HOUR
        return is_long or bool(self._settings.instruments[reading.instrument].schedule)

    def schedule_of(self, instrument: str) -> Schedule | None:
        """An instrument's schedule, if it has one. One long sample does not make one."""
        schedule = self.index.schedule(instrument)
        return (
            schedule if self._settings.instruments[instrument].schedule or len(schedule.samples) > 1 else None
        )

    def hours_due(self, instrument: str, hours: range, sampled: float) -> int:
        """In how many of these hours an instrument was to sample, given that it `sampled` for so many.

        It was all of them, unless most of that time is in scheduled samples.
        """
        schedule = self.schedule_of(instrument)
        own = schedule.samples if schedule else ()
        scheduled = sum(
            each.stop - each.start for each in own if each.stop > hours.start and each.start < hours.stop
        )
        if not (schedule and own) or scheduled < sampled / 2:
            return len(hours)
        return int(schedule.due(np.arange(hours.start, hours.stop)).sum())

    def as_sample(self, reading: Reading) -> Sample | None:
        """A row without any value is no sample, as a file may have a row for every day."""
        if not self.is_sample(reading) or (reading.usable and not reading.columns):
            return None
        hours, every = reading.hours, self._settings.instruments[reading.instrument].schedule or Seconds(0)
        chemistry = reading.usable and bool(self.species_of(reading))
        return Sample(reading.instrument, hours.start, hours.stop, chemistry, every // SECONDS_PER_HOUR)

    def _find_last(self, instrument: str) -> None:
        del self.reported[instrument]
        for day in reversed(self.index.occupied_days):
            if ends := [
                each.end for each in self.between(day, day + HOURS_PER_DAY) if each.instrument == instrument
            ]:
                self.reported[instrument] = max(ends)
                return

    def _find_first(self, instrument: str) -> None:
        del self.began[instrument]
        for day in self.index.occupied_days:
            for each in self.between(day, day + HOURS_PER_DAY):
                if each.instrument == instrument and each.is_sign_of_life:
                    self.began[instrument] = each.hours.start
                    return

    def expected_from(self) -> dict[str, Hour]:
        """The hour from which each instrument can be silent. One that has not started yet is left out.

        Maintenance in the log counts as a start, so its end says when a new instrument must begin to report.
        """
        found = dict(self.began)
        for entry in (each for each in self.corrections.entries if each.kind == "maintenance"):
            hour = hour_of(entry.start)
            found[entry.instrument] = min(hour, found.get(entry.instrument, hour))
        return found

    def between(self, start: Hour, end: Hour) -> list[Reading]:
        """The readings that touch these hours, by instrument and start."""
        readings = self._with_strays(start, end)
        near = [each for each in self.strays if each.start < end and start < each.end]
        return [each for each in readings if not is_stray(each, near)] if near else readings

    def _with_strays(self, start: Hour, end: Hour) -> list[Reading]:
        return self.corrections.between(self.stated_around(start, end), start, end)

    def stated_around(self, start: Hour, end: Hour) -> list[Reading]:
        """The uncorrected readings, raw and reprocessed, that can bear on these hours."""
        reach = self.corrections.reach(start, end)
        return self._stated.between(start - reach, end + reach)

    def traced(self, start: Hour, end: Hour) -> list[Corrected]:
        """The readings in effect that touch these hours, before or after their correction."""
        return [
            each
            for each in self.corrections.traced(self.stated_around(start, end))
            if any(r.start < start_of(end) and r.end > start_of(start) for r in (each.stated, *each.readings))
        ]

    def species_of(self, reading: Reading) -> list[str]:
        return list(filter(self._settings.instruments[reading.instrument].is_species, reading.columns))

    @property
    def readings(self) -> list[Reading]:
        """The whole record, which this brings into memory."""
        days = runs(self.index.occupied_days, HOURS_PER_DAY)
        return [reading for run in days for reading in self.between(run.start, run.stop)]

    @property
    def days_with_readings(self) -> list[Hour]:
        """The first hour of each UTC day that has a reading, strays included."""
        return sorted([*self.index.occupied_days, *(day for each in self.strays for day, _ in each.days)])

    @property
    def span(self) -> range:
        """The hours that exist: from the first reading up to the newest."""
        return self.index.span

    def watermark(self, now: Seconds) -> Hour:
        """The first hour that cannot be issued yet.

        An hour is issued once every instrument that is not down has reported, or `wait` after its end.
        """
        if not self.reported:
            return 0
        wait = self._settings.wait
        newest = min(max(self.reported.values()), now + FURTHEST_AHEAD)  # a shift may have moved it too far
        reported = [min(self._back_at(*each), newest) + TAPE_ADVANCE for each in self.reported.items()]
        slowest = min(end for end in reported if max(reported) - end <= wait + DOWN_AFTER)
        return min(hour_of(max(slowest, now - wait)), self.span.stop)

    def _back_at(self, instrument: str, end: Seconds) -> Seconds:
        """The end of an instrument's last reading, or of its maintenance, during which it is not awaited."""
        marks = self.corrections.maintenance(hour_of(end), hour_of(end) + 1)
        return max([end, *(entry.end for entry in marks if entry.instrument == instrument)])

    def has_unfinished_sample(self, hour: Hour) -> bool:
        """Whether a sample in this hour had not ended when the hour was due."""
        due = start_of(hour + 1) + self._settings.wait
        return any(reading.end > due for reading in self.between(hour, hour + 1))

    def species(self, start: Hour, end: Hour) -> list[Column]:
        return self.means.species(start, end)

    def hours(
        self, start: Hour, end: Hour, columns: Sequence[Column], known_by: Indices | Seconds | None = None
    ) -> Hours:
        return self.means.hours(start, end, columns, known_by)


def _hours_of(strays: Iterable[Stray]) -> set[Hour]:
    return {day + i for each in strays for day, _ in each.days for i in range(HOURS_PER_DAY)}
