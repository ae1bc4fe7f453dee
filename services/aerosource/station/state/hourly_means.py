"""A station's hourly means. Windows overlap, so those of whole days are kept until they change."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.readings.channels import SampleCheck
from aerosource.station.readings.day_index import Day, DayIndex
from aerosource.station.readings.hours import NO_VALUE, Column, Hours, as_hours, average
from aerosource.station.readings.reading import Reading
from aerosource.station.state.stated_readings import runs
from aerosource.times import HOURS_PER_DAY, Hour, Seconds, midnight_before
from aerosource_models.arrays import Indices, Matrix
from aerosource_models.chemistry import identify

MOST_KEPT = 130  # days, which hold the windows around a day at any setting
_NO_COLUMN = Column("", "")


class _DayMeans(NamedTuple):
    """`entry` is the day's in the index. `last_end` is when the last sample of each hour ended."""

    entry: Day
    columns: tuple[Column, ...]
    layers: list[Matrix]
    last_end: Indices
    species: frozenset[Column]


class HourlyMeans:
    """`between` gives the corrected readings that touch some hours. The `index` tells when they change."""

    def __init__(
        self,
        settings: StationSettings,
        index: DayIndex,
        between: Callable[[Hour, Hour], list[Reading]],
        check: SampleCheck,
    ) -> None:
        self._settings, self._index, self._between, self._check = settings, index, between, check
        self._days: dict[Hour, _DayMeans] = {}  # the least recently used first
        self._species_among = lru_cache(maxsize=256)(self._find_species)

    def keep_only(self, start: Hour, end: Hour) -> None:
        self._days = {day: each for day, each in self._days.items() if start <= day < end}

    def species(self, start: Hour, end: Hour) -> list[Column]:
        """The species measured in these hours, by instrument and then as a chemist would list them."""
        whole = range(-midnight_before(-start), midnight_before(end), HOURS_PER_DAY)
        if whole and self._keeps(start, end):
            edges = [*self._usable(start, whole.start), *self._usable(whole.stop, end)]
            found = self._species_in(edges).union(*(each.species for each in self._kept(whole)))
        else:
            found = self._species_in(self._usable(start, end))
        first_name = cache(self._settings.first_name)
        return sorted(
            found, key=lambda each: (first_name(each.instrument), identify(each.name).order, each.name)
        )

    def hours(
        self, start: Hour, end: Hour, columns: Sequence[Column], known_by: Indices | Seconds | None = None
    ) -> Hours:
        """Hourly means. A column that the settings no longer list is empty, whatever older readings hold."""
        if not self._keeps(start, end):
            return as_hours(start, columns, self._average(start, end, columns, known_by))
        days = range(midnight_before(start), end, HOURS_PER_DAY)
        kept, rows = self._kept(days), slice(start - days.start, end - days.start)
        places = cache(lambda own: _places(own, columns))
        layers = np.empty((len(NO_VALUE), len(days) * HOURS_PER_DAY, len(columns)))
        for day, each in zip(days, kept, strict=True):
            at = day - days.start
            for layer, own in zip(layers, each.layers, strict=True):
                layer[at : at + HOURS_PER_DAY] = own.take(places(each.columns), axis=1)
        layers = layers[:, rows]
        if known_by is not None:
            deadline = np.broadcast_to(known_by, end - start)
            late = np.flatnonzero(np.concatenate([each.last_end for each in kept])[rows] > deadline)
            if len(late):
                first, stop = int(late[0]), int(late[-1]) + 1
                layers[:, first:stop] = self._average(
                    start + first, start + stop, columns, deadline[first:stop]
                )
        return as_hours(start, columns, layers)

    def _keeps(self, start: Hour, end: Hour) -> bool:
        return HOURS_PER_DAY <= end - start <= (MOST_KEPT - 2) * HOURS_PER_DAY

    def _kept(self, days: range) -> list[_DayMeans]:
        held = {day: self._days.pop(day) for day in days if day in self._days}
        self._days |= {day: each for day, each in held.items() if each.entry == self._index[day]}
        for run in runs((day for day in days if day not in self._days), HOURS_PER_DAY):
            self._keep(run)
        for day in list(self._days)[:-MOST_KEPT]:
            del self._days[day]
        return [self._days[day] for day in days]

    def _keep(self, days: range) -> None:
        by_day, last_end = {day: list[Reading]() for day in days}, np.zeros(days.stop - days.start, np.int64)
        readings = self._usable(days.start, days.stop)
        for reading in readings:
            hours = range(max(reading.hours.start, days.start), min(reading.hours.stop, days.stop))
            for hour in hours:
                last_end[hour - days.start] = max(last_end[hour - days.start], reading.end)
            for day in range(midnight_before(hours.start), hours.stop, HOURS_PER_DAY):
                by_day[day].append(reading)
        unlike = dict.fromkeys((each.instrument, each.names) for each in readings)
        columns = (*dict.fromkeys(Column(own, name) for own, names in unlike for name in names), _NO_COLUMN)
        layers = self._average(days.start, days.stop, columns, None, readings)
        for day, own in by_day.items():
            rows = slice(day - days.start, day - days.start + HOURS_PER_DAY)
            means = _compact(layers[:, rows]), last_end[rows], self._species_in(own)
            self._days[day] = _DayMeans(self._index[day], columns, *means)

    def _average(
        self,
        start: Hour,
        end: Hour,
        columns: Sequence[Column],
        known_by: Indices | Seconds | None,
        readings: Sequence[Reading] | None = None,
    ) -> Matrix:
        instruments = self._settings.instruments
        listed = [
            c if c.instrument in instruments and instruments[c.instrument].reads(c.name) else _NO_COLUMN
            for c in columns
        ]
        vanes = [c for c in listed if c.instrument and c.name == instruments[c.instrument].wind_direction]
        readings = self._usable(start, end) if readings is None else readings
        return average(readings, start, end, listed, known_by, vanes, self._check)

    def _usable(self, start: Hour, end: Hour) -> list[Reading]:
        return [reading for reading in self._between(start, end) if reading.usable] if start < end else []

    def _species_in(self, readings: Iterable[Reading]) -> frozenset[Column]:
        unlike = {(each.instrument, each.columns) for each in readings}
        return frozenset[Column]().union(*(self._species_among(*each) for each in unlike))

    def _find_species(self, instrument: str, names: tuple[str, ...]) -> frozenset[Column]:
        is_species = self._settings.instruments[instrument].is_species
        return frozenset(Column(instrument, name) for name in names if is_species(name))


def _compact(layers: Matrix) -> list[Matrix]:
    """Most layers are flags and small counts, and a worker holds some days of every station."""
    with np.errstate(invalid="ignore"):
        small = layers.astype(np.uint8)
    return [(own if (own == layer).all() else layer).copy() for own, layer in zip(small, layers, strict=True)]


def _places(held: Sequence[Column], wanted: Sequence[Column]) -> Indices:
    """The last of the `held` columns is empty."""
    position = {column: j for j, column in enumerate(held)}
    return np.array([position.get(column, len(held) - 1) for column in wanted], dtype=int)
