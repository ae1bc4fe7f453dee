"""Hourly means of readings."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.readings.bundles import samples_in
from aerosource.station.readings.reading import Reading
from aerosource.station.readings.samples import SampleArrays
from aerosource.times import SECONDS_PER_HOUR, Hour, Seconds, start_of
from aerosource_models.arrays import Indices, Mask, Matrix
from aerosource_models.uncertainty import Measurements

LEAST_COVERAGE = 0.2  # share of an hour that must have been sampled
LONG_SAMPLE = 1.5 * SECONDS_PER_HOUR  # a sample of this length or more stands for several hours
BUNDLES_AT_ONCE = 500
_STARTS = 2**40  # s; more than any sample's start
NO_VALUE = np.array([np.nan, np.nan, 0, 0, 0, 1, 0, 0])[:, None, None]  # as a cell of `average`


class Column(NamedTuple):
    """A species, or a site variable such as the mass."""

    instrument: str
    name: str

    def as_first_named(self, settings: StationSettings) -> "Column":
        return Column(settings.first_name(self.instrument), self.name)


@dataclass(frozen=True)
class Hours:
    """Hourly means, as hours × columns, for consecutive UTC hours from `start`.

    Where a sample failed its check, and so is no part of the mean, `failed` has the reason's number.
    """

    start: Hour
    columns: tuple[Column, ...]
    measurements: Measurements
    below_limit: Mask
    failed: Indices

    @property
    def values(self) -> Matrix:
        return self.measurements.values

    @property
    def numbers(self) -> Indices:
        """The hour of each row."""
        return self.start + np.arange(len(self.values))

    def of(self, columns: Sequence[Column]) -> Measurements:
        return self.measurements.select(columns=self.positions(columns))

    def positions(self, columns: Sequence[Column]) -> Indices:
        position = dict(zip(self.columns, range(len(self.columns)), strict=True))
        return np.array([position[each] for each in columns], dtype=int)

    def with_columns(self, columns: Iterable[Column]) -> "Hours":
        """The hours with an empty column for each of these that they lack."""
        if not (new := tuple(each for each in columns if each not in self.columns)):
            return self
        empty = as_hours(
            self.start, new, np.broadcast_to(NO_VALUE, (len(NO_VALUE), len(self.values), len(new)))
        )
        pairs = zip(vars(self.measurements).values(), vars(empty.measurements).values(), strict=True)
        below, failed = (
            np.hstack([self.below_limit, empty.below_limit]),
            np.hstack([self.failed, empty.failed]),
        )
        return Hours(self.start, self.columns + new, Measurements(*map(np.hstack, pairs)), below, failed)

    def without(self, cells: Mask) -> Self:
        """The hours with these cells set to missing."""
        measurements = replace(self.measurements, values=np.where(cells, np.nan, self.values))
        return replace(self, measurements=measurements, below_limit=self.below_limit & ~cells)


def average(
    readings: Iterable[Reading],
    start: Hour,
    end: Hour,
    columns: Sequence[Column],
    known_by: Indices | Seconds | None,
    angles: Collection[Column] = (),
    check: Callable[[str, SampleArrays], Indices] | None = None,
) -> Matrix:
    """Return the overlap-weighted means of usable `readings` for the hours from `start` up to `end`.

    They are layers × hours × columns, which can be cut and joined by the hour before `as_hours` reads them.

    Samples that end after `known_by`, which is one time or one for each hour, are left out. `angles` are
    in degrees, and are averaged as directions. Hours that one long sample dominates are joined, so that a
    fit counts the sample once, as their mean. Values that fail the `check` are left out.
    """
    shape = (end - start, len(columns))
    weight, total, variance, censored, above, questionable, length, east, north = np.zeros((9, *shape))
    leader, failed = np.zeros((2, *shape), np.int64)
    deadline = np.broadcast_to(np.inf if known_by is None else known_by, end - start)
    position = {column: i for i, column in enumerate(columns)}

    for instrument, samples in _tables(readings, {column.instrument for column in columns}):
        picked = [i for i, name in enumerate(samples.names) if (instrument, name) in position]
        begins, ends = samples.start, samples.end
        # One entry for each hour that each sample touches.
        first = begins // SECONDS_PER_HOUR
        count = (ends - 1) // SECONDS_PER_HOUR - first + 1
        which = np.repeat(np.arange(len(samples)), count)
        hour = first[which] + np.arange(len(which)) - np.repeat(np.cumsum(count) - count, count)
        which, hour = (each[(hour >= start) & (hour < end)] for each in (which, hour))
        which, hour = (each[ends[which] <= deadline[hour - start]] for each in (which, hour))
        overlap = np.minimum(ends[which], start_of(hour + 1)) - np.maximum(
            begins[which], hour * SECONDS_PER_HOUR
        )

        values, stated, below = (
            each[:, picked][which] for each in (samples.values, samples.uncertainty, samples.below_limit)
        )
        long = (ends - begins >= LONG_SAMPLE)[which]
        at = np.array([position[Column(instrument, samples.names[i])] for i in picked], dtype=int)
        cells = ((hour - start)[:, None] * len(columns) + at).ravel()
        if check and (reasons := check(instrument, samples)[:, picked][which]).any():
            np.maximum.at(failed.ravel(), cells, reasons.ravel())
            values, below = np.where(reasons, np.nan, values), below & (reasons == 0)
        share = overlap[:, None] / SECONDS_PER_HOUR * (~np.isnan(values) | below)
        terms = [
            (weight, share),
            (total, share * np.where(np.isnan(values), 0, values)),
            (variance, np.where(np.isnan(values), 0, (share * stated) ** 2)),
            (censored, share * np.isnan(values)),
            (above, share * ~below),
            (questionable, share * (samples.status == "questionable")[which, None]),
            (length, share * np.where(long, (ends - begins)[which] / SECONDS_PER_HOUR, 1)[:, None]),
        ]
        if any(angle.instrument == instrument for angle in angles):
            radians = np.radians(np.nan_to_num(values))
            terms += [(east, share * np.sin(radians)), (north, share * np.cos(radians))]
        for sums, term in terms:
            np.add.at(sums.ravel(), cells, term.ravel())
        # The sample that covers most of an hour dominates it. The low bits identify a long sample.
        claim = overlap * _STARTS + long * (begins[which] + 1)
        np.maximum.at(leader.ravel(), cells, (claim[:, None] * (share > 0)).ravel())

    weight[weight < LEAST_COVERAGE] = np.nan
    for j in (position[angle] for angle in angles):
        total[:, j] = np.degrees(np.arctan2(east[:, j], north[:, j])) % 360 * weight[:, j]
    leader = np.where(np.isnan(weight), 0, leader % _STARTS)
    return np.array(
        [
            total / weight,
            np.where(variance > 0, np.sqrt(variance), np.nan) / weight,
            np.where(np.isnan(weight), 0, censored / weight),
            questionable > 0,
            leader,
            np.where(np.isnan(weight), 1, length / weight),
            (above == 0) & ~np.isnan(weight),
            failed,
        ]
    )


def as_hours(start: Hour, columns: Sequence[Column], layers: Matrix) -> Hours:
    """The hours of some `layers` from `average`."""
    values, stated, censored, questionable, leader, length, below_limit, failed = layers
    continues = leader > 0
    continues[1:] &= leader[1:] == leader[:-1]
    continues[:1] = False
    measurements = Measurements(values, stated, censored, questionable > 0, continues, length)
    return Hours(start, tuple(columns), measurements, below_limit > 0, failed.astype(np.int64))


def _tables(readings: Iterable[Reading], instruments: Collection[str]) -> Iterator[tuple[str, SampleArrays]]:
    """The usable samples of these instruments, in tables of a bounded size."""
    alike: dict[tuple[str, tuple[str, ...], bool], list[Reading]] = defaultdict(list)
    for reading in readings:
        if reading.instrument in instruments:
            alike[reading.instrument, reading.names, bool(reading.bundle)].append(reading)
    for (instrument, _, are_bundles), group in alike.items():
        if not are_bundles:
            yield instrument, SampleArrays.of(group)
            continue
        for first in range(0, len(group), BUNDLES_AT_ONCE):
            samples = SampleArrays.joined(
                [samples_in(each) for each in group[first : first + BUNDLES_AT_ONCE]]
            )
            yield instrument, samples.take(samples.usable)
