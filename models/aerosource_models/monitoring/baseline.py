"""The baseline of a station's sources, and the thresholds above it at which episodes begin.

The rules are this project's own.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy

from aerosource_models.arrays import Indices, Matrix, Vector
from aerosource_models.observations import Observations
from aerosource_models.sources import SourceModel
from aerosource_models.statistics import medians, quantiles, rows_by_pattern

LEAST_BASELINE_HOURS = 72  # hours with a value; chosen
NEIGHBOURS = 1  # h on each side that count as the same time of day; chosen
OFF_PEAK = 0.5  # the least share of the daily peak that counts, at the quiet time of day; chosen
PEAK_DAYS = 0.8  # quantile of the days' highest hours that is taken as the daily peak; chosen


class Threshold(NamedTuple):
    """A threshold for episodes: the highest of three levels.

    Attributes
    ----------
    of_median
        A multiple of the source's median for that hour of the day.
    of_peak
        A multiple of its daily peak.
    of_mass
        A share of the station's median mass, added to the source's median.
    """

    of_median: float
    of_peak: float
    of_mass: float


# An episode opens as an alert or a notice, and stays open while it is above the third; chosen.
ALERT, NOTICE, LINGERING = Threshold(5, 1.75, 0.6), Threshold(3, 1.25, 0.15), Threshold(2, 0.5, 0.08)
# An event-only source has no baseline, and needs only this share of a threshold's `of_mass`; chosen.
EVENT_SHARE = 1 / 3


@dataclass(frozen=True)
class SourceBaseline:
    """The baseline of each source and, in a last column, of the unexplained mass. All are in µg/m³.

    Attributes
    ----------
    median
        24 hours of the day × columns.
    peak
        For each column, the level under which the highest hour stays on four days in five.
    mass
        The median of the total mass.
    """

    median: Matrix
    peak: Vector
    mass: float

    @classmethod
    def of(
        cls, model: SourceModel, observations: Observations, mass: Vector | None, hour_of_day: Indices
    ) -> Self:
        """Estimate the baseline from recent hours.

        Parameters
        ----------
        model
            The library. Its mean and spread stand in for a source that is measured in under 72 hours.
        observations
            Consecutive hours × the model's species.
        mass
            Each hour's measured mass in µg/m³, or None to use the sum of the species.
        hour_of_day
            For each hour, from 0 to 23.
        """
        regular, series = ~model.event_only, _contributions(model, observations)
        if mass is None:
            mass = observations.values @ model.counted
            rest = mass - series @ model.profiles.values @ model.counted
        else:
            rest = mass - series.sum(axis=1)
        total = float(
            np.nanmedian(mass) if (~np.isnan(mass)).sum() >= LEAST_BASELINE_HOURS else model.mean @ regular
        )
        median = np.tile(np.append(model.mean * regular, 0), (24, 1))
        peak = np.append((model.mean + 4 * model.spread) * regular, total)
        values = np.column_stack([series, rest])
        enough = (~np.isnan(values)).sum(axis=0) >= LEAST_BASELINE_HOURS
        if enough.any():
            values = values[:, enough]
            apart = np.abs((hour_of_day - np.arange(24)[:, None] + 12) % 24 - 12)
            by_hour = np.array([medians(values[near]) for near in apart <= NEIGHBOURS])
            median[:, enough] = np.where(np.isnan(by_hour), medians(values), by_hour)
            peak[enough] = quantiles(np.fmax.reduceat(values, np.arange(0, len(values), 24)), PEAK_DAYS)
        return cls(median, peak, max(total, 0))

    def level(self, threshold: Threshold, hour_of_day: int) -> Vector:
        """Return a `threshold` in µg/m³, for each column, at an `hour_of_day` from 0 to 23."""
        if threshold not in self._levels:
            self._levels[threshold] = self._by_hour(threshold)
        return self._levels[threshold][hour_of_day]

    @cached_property
    def _levels(self) -> dict[Threshold, Matrix]:
        return {}

    def _by_hour(self, threshold: Threshold) -> Matrix:
        median, highest = self.median, self.median.max(axis=0)
        # Evening stoves must not hide a wildfire at noon.
        share = np.clip(median / np.maximum(highest, 1e-12), OFF_PEAK, 1)
        share[:, -1] = 1
        return np.max(
            [
                threshold.of_median * median,
                threshold.of_peak * share * self.peak,
                median + threshold.of_mass * self.mass,
            ],
            axis=0,
        )

    def event_level(self, threshold: Threshold) -> float:
        """Return a `threshold` in µg/m³ for an event-only source."""
        return EVENT_SHARE * threshold.of_mass * self.mass


def _contributions(model: SourceModel, observations: Observations) -> Matrix:
    """A plain weighted fit is enough for medians. NaN where a source is not measured."""
    regular = ~model.event_only
    series = np.full((len(observations.values), len(regular)), np.nan)
    for seen, rows in rows_by_pattern(~observations.missing):
        if seen.any():
            design, cells = model.profiles.values[regular].T[seen], np.ix_(rows, np.flatnonzero(seen))
            x, sigma = observations.values[cells], observations.uncertainty[cells]
            for _, alike in rows_by_pattern(np.hstack([x, sigma])):  # as the hours of one sample are
                row = alike[0]
                fit = scipy.optimize.nnls(design / sigma[row, :, None], x[row] / sigma[row], maxiter=1000)
                series[rows[alike, None], regular] = fit[0]
            series[rows[:, None], ~model.measured_by(seen)] = np.nan
    series[:, ~regular] = 0
    return series
