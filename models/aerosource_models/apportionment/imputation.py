"""Impute missing species from all else that a station measures, with a cross-validated error.

In logarithms, a species is ridge-regressed on what was measured in the hour: other species, mass, gases,
wind and the time of day. The residual is autocorrelated, so it is kriged into the gap from the gap's edges.
The method is this project's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.statistics import INTERVAL, Z90, in_order, rows_by_pattern

REACH = 48  # h around a gap from which its edges count; chosen
LEAST_TRAINING_HOURS = 48  # hours with a value, for a column to be used; chosen
# Standard deviations beyond the middle 96% of the training window, up to which a regression holds; chosen.
MARGIN = 1.5
LEAST_ERROR = 0.05  # of a natural logarithm; chosen
# Ridge penalties, as shares of a predictor's variance; chosen. Each species gets the one that does best.
RIDGES = (0.03, 0.3)
HELD_OUT = 48  # h that are left out together in the cross-validation; chosen
EDGE_HOURS = 5  # measured hours on each side from which a residual is kriged; chosen
# In h, one for each part into which a residual is split; chosen.
AUTOCORRELATION_TIMES = np.array([1e-9, 1.5, 5, 20, 80])
ANGLES = 6  # the last columns of `conditions`
# Error, as a share of the species' own spread, below which an imputation is informative; chosen.
INFORMED = 0.65
# Within `NEARBY` h of a measured value, `STILL_CURRENT` replaces that: an autocorrelation of 1/3; chosen.
NEARBY, STILL_CURRENT = 3, 0.95


@dataclass(frozen=True)
class Imputation:
    """The imputed species of one hour. ``log(value + floor)`` is taken to be normal.

    Attributes
    ----------
    value
        Each species' median, in µg/m³. NaN if it was measured, or cannot be imputed.
    error
        The standard deviation of that logarithm.
    floor
        Each species' offset, in µg/m³.
    informed
        For each species, whether the error is clearly smaller than its normal range.
    unusual
        Whether the hour has species far outside the training window's range, which had to be ignored.
    """

    value: Vector
    error: Vector
    floor: Vector
    informed: Mask
    unusual: bool = False

    @property
    def uncertainty(self) -> Vector:
        """The error as a standard uncertainty, in µg/m³."""
        return (self.value + self.floor) * np.sinh(self.error)

    @property
    def bounds(self) -> Matrix:
        """The value, and the lower and upper ends of its 90% interval: 3 × species, in µg/m³."""
        return np.maximum((self.value + self.floor) * np.exp(INTERVAL * self.error) - self.floor, 0)


@dataclass(frozen=True)
class _Regression:
    """On one set of predictors. `parts` splits each species' residual variance by autocorrelation time."""

    slopes: Matrix
    parts: Matrix


class Imputer:
    """Imputes missing species, by regressions that are fitted to a training window.

    Parameters
    ----------
    training
        Consecutive hours × columns: the species in µg/m³, and then those of `conditions`. NaN is missing.
    floor
        For each species, the µg/m³ added before its logarithm is taken, such as its detection limit.
    ridges
        The penalties to choose from, as shares of a predictor's variance.
    """

    def __init__(self, training: Matrix, floor: Vector, ridges: Sequence[float] = RIDGES) -> None:
        self._ridges = ridges
        levels = np.abs(training[:, len(floor) : -ANGLES])
        typical = np.nansum(levels, axis=0) / np.maximum((~np.isnan(levels)).sum(axis=0), 1)
        self._floor, self._floors = floor, np.append(floor, 0.1 * typical + 1e-300)
        logs = self._log(training)
        known = ~np.isnan(logs)
        count = np.maximum(known.sum(axis=0), 1)
        self._centre = np.nansum(logs, axis=0) / count
        self._spread = np.maximum(np.sqrt(np.nansum((logs - self._centre) ** 2, axis=0) / count), 0.05)
        self._usable = count >= LEAST_TRAINING_HOURS
        self._training = self._scores_of(logs)
        low, high = _quantile(self._training, np.array([[0.02], [0.98]]))
        self._range = low - MARGIN, high + MARGIN
        self._regressions: dict[bytes, _Regression] = {}
        self._completions: dict[bytes, Matrix] = {}

    def _log(self, table: Matrix) -> Matrix:
        return np.hstack([np.log(np.maximum(table[:, :-ANGLES], 0) + self._floors), table[:, -ANGLES:]])

    def _scores_of(self, logs: Matrix) -> Matrix:
        return np.where(self._usable, (logs - self._centre) / self._spread, np.nan)

    @cached_property
    def _precision(self) -> Matrix:
        """Of one hour's scores, from the pairs that are known."""
        known, scores = 1.0 * ~np.isnan(self._training), np.nan_to_num(self._training)
        sizes, axes = np.linalg.eigh(scores.T @ scores / np.maximum(known.T @ known, LEAST_TRAINING_HOURS))
        return axes / (np.maximum(sizes, 0) + 2 * RIDGES[0]) @ axes.T

    def _completed(self, scores: Matrix) -> Matrix:
        """With each gap at its mean, given the rest of its hour."""
        gaps = np.isnan(scores)
        whole = np.where(gaps, 0, scores)
        for lacking, rows in rows_by_pattern(gaps):
            if lacking.any():
                if (key := lacking.tobytes()) not in self._completions:
                    pull = self._precision[lacking]
                    self._completions[key] = -np.linalg.solve(pull[:, lacking], pull).T.astype(float)
                whole[rows[:, None], np.flatnonzero(lacking)] = whole[rows] @ self._completions[key]
        return whole

    @cached_property
    def _whole_training(self) -> Matrix:
        return self._completed(self._training)

    @cached_property
    def _predictors(self) -> Matrix:
        return np.column_stack([np.ones(len(self._training)), np.clip(self._whole_training, *self._range)])

    def impute(self, around: Matrix, row: int) -> Imputation:
        """Impute the species that one hour lacks.

        Parameters
        ----------
        around
            Consecutive hours, with the columns of the training window. Those within 48 h of the hour are
            used.
        row
            The hour's row in `around`.
        """
        species, first = len(self._floor), max(row - REACH, 0)
        scores, row = self._scores_of(self._log(around[first : row + REACH + 1])), row - first
        within = np.clip(scores, *self._range)
        seen, missing = within[row] == scores[row], np.isnan(scores[row])
        wanted = np.flatnonzero((missing & self._usable)[:species])
        centre, error = np.full((2, species), np.nan)
        if len(wanted):
            regression, whole = self._regression(seen, wanted), self._completed(within)
            predictors = np.column_stack([np.ones(len(whole)), whole[:, seen]])
            expected = predictors @ regression.slopes
            shift, variance = _from_the_edges(scores[:, wanted] - expected, row, regression.parts)
            centre[wanted], error[wanted] = expected[row] + shift, np.sqrt(variance)
        level = np.exp(self._centre[:species] + self._spread[:species] * centre)
        error = np.maximum(error * self._spread[:species], LEAST_ERROR)
        lately = ~np.isnan(scores[max(row - NEARBY, 0) : row + NEARBY + 1, :species]).all(axis=0)
        informed = (
            error
            <= np.where(lately, STILL_CURRENT, INFORMED) * (self._robust_deviations * self._spread)[:species]
        )
        unusual = bool((~seen & ~missing)[:species].any())
        return Imputation(np.maximum(level - self._floor, 0), error, self._floor, informed, unusual)

    @cached_property
    def _robust_deviations(self) -> Vector:
        return _robust_deviation(self._training)

    def _regression(self, seen: Mask, wanted: Indices) -> _Regression:
        key = seen.tobytes() + wanted.tobytes()
        if key not in self._regressions:
            known = ~np.isnan(self._training[:, wanted])
            weight = known.mean(axis=1)[:, None] ** 0.5
            x = self._predictors[:, np.append(True, seen)] * weight
            y = self._whole_training[:, wanted] * weight
            slopes, held_out = _ridges(x, y, np.multiply(self._ridges, (weight**2).sum()))
            best, columns = (np.abs(held_out) * known).sum(axis=1).argmin(axis=0), np.arange(len(wanted))
            residuals = np.where(known, held_out[best, :, columns].T / np.maximum(weight, 1e-9), np.nan)
            self._regressions[key] = _Regression(slopes[best, :, columns].T, _variance_parts(residuals))
        return self._regressions[key]


def _ridges(x: Matrix, y: Matrix, penalties: Vector) -> tuple[Matrix, Matrix]:
    """For each penalty: the slopes, and the residuals that each block of hours would have if left out."""
    gram, penalised = x.T @ x, np.diag(np.arange(x.shape[1]) > 0)
    roots = np.array(
        [
            scipy.linalg.lapack.dtrtri(np.linalg.cholesky(gram + each * penalised), lower=1)[0]
            for each in penalties
        ]
    )
    x, rest = (np.pad(each, ((0, -len(y) % HELD_OUT), (0, 0))) for each in (x, y))
    whitened = x @ roots.mT
    slopes = roots.mT @ (whitened.mT @ rest)
    blocks = whitened.reshape(len(roots), -1, HELD_OUT, x.shape[1])
    residuals = (rest - x @ slopes).reshape(len(roots), -1, HELD_OUT, y.shape[1])
    # A little over 1, as a block that holds all of a species' hours would leave nothing to fit.
    held_out = np.linalg.solve((1 + 1e-9) * np.eye(HELD_OUT) - blocks @ blocks.mT, residuals)
    return slopes, held_out.reshape(len(roots), -1, y.shape[1])[:, : len(y)]


def _variance_parts(residuals: Matrix) -> Matrix:
    """Fit each column's variogram to its 90% quantiles, as errors have heavier tails than a normal."""
    lags = np.array([1, 2, 3, 5, 8, 13, 24, np.inf])
    changes = np.full((len(lags), *residuals.T.shape), np.nan)
    changes[-1] = residuals.T
    for change, lag in zip(changes, lags[:-1].astype(int), strict=False):
        np.subtract(changes[-1, :, lag:], changes[-1, :, :-lag], out=change[:, lag:])
    halves = _robust_deviation(changes.reshape(-1, len(residuals)).T).reshape(len(lags), -1) ** 2
    halves[:-1] /= 2
    halves = np.where(np.isnan(halves), halves[-1], halves) + 1e-4
    shapes = 1 - np.exp(-lags[:, None] / AUTOCORRELATION_TIMES)
    return np.array(
        [scipy.optimize.nnls(shapes / column[:, None], np.ones(len(lags)))[0] for column in halves.T]
    )


def _robust_deviation(table: Matrix) -> Vector:
    """The standard deviation of a normal whose absolute values have each column's 90th percentile."""
    return _quantile(np.abs(table), 0.9) / Z90


def _quantile(table: Matrix, share: Matrix | float) -> Vector:
    """One of each column's numbers, or NaN."""
    ordered, count = in_order(table)
    return ordered[np.arange(len(count)), (share * count).astype(int)]


def _from_the_edges(residuals: Matrix, row: int, parts: Matrix) -> Matrix:
    """Krige each column's residual in a row from the nearest that are known. Returns means and variances."""
    found = np.empty((2, len(parts)))
    for pattern, columns in rows_by_pattern(~np.isnan(residuals.T)):
        known = np.flatnonzero(pattern)
        place = int(np.searchsorted(known, row))
        near = np.append(known[max(place - EDGE_HOURS, 0) : place + EDGE_HOURS], row)
        shapes = np.exp(-np.abs(near[:, None] - near)[:, :, None] / AUTOCORRELATION_TIMES)
        covariance = (shapes @ parts[columns].T).transpose(2, 0, 1)
        weights = np.linalg.solve(covariance[:, :-1, :-1], covariance[:, :-1, -1:])[:, :, 0]
        found[0, columns] = (weights * residuals[near[:-1]].T[columns]).sum(axis=1)
        found[1, columns] = covariance[:, -1, -1] - (weights * covariance[:, -1, :-1]).sum(axis=1)
    return found


def conditions(levels: Matrix, direction: Vector, hour_of_day: Indices) -> Matrix:
    """Return the predictors that follow the species in an `Imputer`'s table.

    Parameters
    ----------
    levels
        Hours × columns: the mass, gases and wind speed, in any units. NaN is missing.
    direction
        Each hour's wind direction, in degrees.
    hour_of_day
        For each hour, from 0 to 23.

    Returns
    -------
    Matrix
        The levels, and then the sines and cosines of the 24 h cycle, the 12 h cycle and the direction.
    """
    angles = np.column_stack([hour_of_day * np.pi / 12, hour_of_day * np.pi / 6, np.radians(direction)])
    return np.hstack([levels, np.sin(angles), np.cos(angles)])
