"""The trend of daily means, and their change at a date, with 95% intervals.

Days are averaged into blocks of one to four weeks, as air is alike from day to day. What autocorrelation the
blocks keep reduces their effective number, as for an AR(1) series. The method is this project's own.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from aerosource_models.answers.levels import harmonics
from aerosource_models.arrays import Indices, Matrix, Vector

YEAR = 365.25  # days
# These are chosen, and checked on simulations by benchmarks/answers.py.
CONFIDENCE = 0.95  # a station has some ten sources, so 90% would give each station one false trend
LEAST_DAYS, LEAST_ON_EACH_SIDE = 56, 21  # from the first day with a value to the last
LEAST_BLOCKS, USUAL_BLOCKS, MOST_WEEKS = 6, 16, 4
SEASONAL_FROM = 700  # days; about two years
MOST_AUTOCORRELATION = 0.8
_POINTS = (np.arange(400) + 0.5) / 400  # quantiles that stand for a distribution


@dataclass(frozen=True)
class Trend:
    """A straight line through daily means.

    Attributes
    ----------
    slope, lower, upper
        In the unit of the means, a year.
    mean
        The line's value in the middle of the record.
    days
        From the first day with a value to the last.
    seasonal
        Whether the seasons are allowed for. In a shorter record, a trend may be only the season.
    """

    slope: float
    lower: float
    upper: float
    mean: float
    days: int
    seasonal: bool

    @property
    def is_found(self) -> bool:
        return self.lower > 0 or self.upper < 0


@dataclass(frozen=True)
class Change:
    """The mean after a date, against that before it.

    Attributes
    ----------
    change, lower, upper
        As shares of the level before: −0.3 is a fall of 30%.
    before, after
        The plain means of the two sides.
    seasonal
        As in `Trend`. If so, `change` is that between like seasons.
    """

    change: float
    lower: float
    upper: float
    before: float
    after: float
    seasonal: bool

    @property
    def is_found(self) -> bool:
        return self.lower > 0 or self.upper < 0


def trend_of(days: Indices, means: Vector, scale_error: float = 0.0) -> Trend | None:
    """Return the trend, or None if the record is too short.

    Parameters
    ----------
    days, means
        Ascending day numbers from 1970, and their means. NaN is missing.
    scale_error
        The relative standard deviation that all the means share. It widens the interval, but never so that a
        rise might be a fall.
    """
    days, means = days[~np.isnan(means)], means[~np.isnan(means)]
    if not len(days) or np.ptp(days) + 1 < LEAST_DAYS:
        return None
    middle = (days[0] + days[-1]) / 2
    if not (fit := _Blocks(days, days[0], (days - middle) / YEAR).fit(means, logarithmic=False)):
        return None
    slopes = np.outer(
        fit.effect + fit.error * scipy.special.stdtrit(fit.freedom, _POINTS),
        np.exp(scale_error * scipy.special.ndtri(_POINTS[2::5])),
    )
    lower, upper = np.quantile(slopes, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return Trend(fit.effect, lower, upper, fit.level, int(np.ptp(days)) + 1, fit.seasonal)


def change_at(days: Indices, means: Vector, first_after: int) -> Change | None:
    """Return the change from the day `first_after` on, or None if a side is too short. See `trend_of`."""
    days, means = days[~np.isnan(means)], means[~np.isnan(means)]
    after = days >= first_after
    sides = days[~after], days[after]
    if any(not len(side) or np.ptp(side) + 1 < LEAST_ON_EACH_SIDE for side in sides):
        return None
    before, since = float(means[~after].mean()), float(means[after].mean())
    if not before > 0 or not (
        fit := _Blocks(days, first_after, after.astype(float)).fit(means, logarithmic=True)
    ):
        return None
    reach = fit.error * scipy.special.stdtrit(fit.freedom, (1 + CONFIDENCE) / 2)
    change, lower, upper = np.expm1(fit.effect + np.array([0, -reach, reach])).tolist()
    return Change(change, lower, upper, before, since, fit.seasonal)


@dataclass(frozen=True)
class _Fit:
    level: float
    effect: float
    error: float
    freedom: float
    seasonal: bool


class _Blocks:
    """Whole weeks of days, of which one begins on the day `edge`, and a `regressor` for each day."""

    def __init__(self, days: Indices, edge: int, regressor: Vector) -> None:
        length = np.ptp(days) + 1
        weeks = int(np.clip(length // (7 * USUAL_BLOCKS), 1, MOST_WEEKS))
        self.numbers, self._block, self.counts = np.unique(
            (days - edge) // (7 * weeks), return_inverse=True, return_counts=True
        )
        self.seasonal = bool(length >= SEASONAL_FROM)
        columns = [np.ones(len(days)), regressor, *harmonics(days / YEAR, 2 * self.seasonal).T]
        self.design: Matrix = np.column_stack([self._mean(each) for each in columns])

    def _mean(self, daily: Vector) -> Vector:
        return np.bincount(self._block, daily) / self.counts

    def fit(self, means: Vector, logarithmic: bool) -> _Fit | None:
        """A `logarithmic` fit is quasi-Poisson, so its effect is a ratio of means, and not of medians."""
        (blocks, terms), x, y = self.design.shape, self.design, self._mean(means)
        if blocks < max(LEAST_BLOCKS, 2 * terms) or np.linalg.matrix_rank(x) < terms:
            return None
        fitted, slope, working = np.full(blocks, y.mean()), np.ones(blocks), y
        for _ in range(30 if logarithmic else 1):
            if logarithmic:
                slope, working = fitted, np.log(fitted) + y / fitted - 1
            weights = self.counts * slope
            solver = np.linalg.solve((x.T * weights) @ x, x.T * weights)
            coefficients = solver @ working
            fitted = (
                np.maximum(np.exp(x @ coefficients), 1e-6 * y.mean()) if logarithmic else x @ coefficients
            )

        # Concentrations scatter in proportion to their level.
        size = np.maximum(fitted, 0.25 * abs(y.mean()) + 1e-300) / np.sqrt(self.counts)
        scaled = (y - fitted) / size
        follows = np.diff(self.numbers) == 1
        r = (scaled[1:] * scaled[:-1])[follows].sum() / max((scaled**2).sum(), 1e-300)
        r = float(np.clip(r + (terms + 2 * r) / blocks, 0, MOST_AUTOCORRELATION))  # less its bias
        correlation = r ** np.abs(self.numbers[:, None] - self.numbers)
        influence = solver[1] * size / slope
        left = blocks - np.trace(x @ solver @ correlation)  # the fit absorbs more of noise that is alike
        variance = (scaled**2).sum() / left * influence @ correlation @ influence
        freedom = max(blocks * (1 - r**2) / (1 + r**2) - terms, 2)
        return _Fit(
            float(coefficients[0]), float(coefficients[1]), float(np.sqrt(variance)), freedom, self.seasonal
        )
