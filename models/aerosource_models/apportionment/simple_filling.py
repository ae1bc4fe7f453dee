"""Simple ways to fill a gap, which PMFr (Zhu et al., 2026) builds on and the scorecard compares with."""

import numpy as np

from aerosource_models.arrays import Matrix, Vector

NEIGHBOURS = 5  # the K of KNN; chosen
FEW = 100  # nearest hours, among which those are nearly always found


def geometric_means(table: Matrix) -> Vector:
    """Return the geometric mean of each species' positive values, or NaN if it has none.

    Parameters
    ----------
    table
        Hours × species. NaN is ignored.
    """
    positive = table > 0
    count = np.where(positive.any(axis=0), positive.sum(axis=0), np.nan)
    return np.exp(np.log(np.where(positive, table, 1)).sum(axis=0) / count)


def interpolated(table: Matrix) -> Matrix:
    """Return a copy with the gaps filled linearly in time. A gap at either end takes the nearest value.

    Parameters
    ----------
    table
        Consecutive hours × species. NaN is missing.
    """
    rows, filled = np.arange(len(table)), table.copy()
    for column in filled.T:
        known = ~np.isnan(column)
        if known.any():
            column[:] = np.interp(rows, rows[known], column[known])
    return filled


class Neighbours:
    """K-nearest-neighbour (KNN) imputation, by the standardised species that two hours both have.

    Parameters
    ----------
    training
        Hours × species, among which neighbours are sought. NaN is missing.
    """

    def __init__(self, training: Matrix) -> None:
        self._training = training
        count = np.maximum((~np.isnan(training)).sum(axis=0), 1)
        squares = np.nansum((training - np.nansum(training, axis=0) / count) ** 2, axis=0)
        self._spread = np.sqrt(squares / count) + 1e-100
        self._centre = np.nansum(training, axis=0) / count
        self._known, scores = (
            1.0 * ~np.isnan(training),
            np.nan_to_num((training - self._centre) / self._spread),
        )
        self._terms = np.hstack([scores**2, -2 * scores, self._known])

    def fill(self, hour: Vector) -> Vector:
        """Return an hour with each missing species set to its mean in the five nearest hours that have it.

        Parameters
        ----------
        hour
            A value or NaN for each species, in the training hours' units.
        """
        missing, own = np.isnan(hour), np.nan_to_num((hour - self._centre) / self._spread)
        squares, shared = self._terms @ np.concatenate([~missing, own, own**2]), self._known @ ~missing
        comparable = np.flatnonzero(shared)
        order = comparable[np.argsort(squares[comparable] / shared[comparable], kind="stable")]
        nearest = self._training[order[:FEW]][:, missing]
        if ((~np.isnan(nearest)).sum(axis=0) < NEIGHBOURS).any():
            nearest = self._training[order][:, missing]
        taken = ~np.isnan(nearest) & (np.cumsum(~np.isnan(nearest), axis=0) <= NEIGHBOURS)
        filled, count = hour.copy(), taken.sum(axis=0)
        filled[missing] = np.where(taken, nearest, 0).sum(axis=0) / np.where(count, count, np.nan)
        return filled
