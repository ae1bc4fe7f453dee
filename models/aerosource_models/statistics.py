"""Quantiles, correlations, mean daily cycles and 90% intervals."""

from collections import defaultdict
from typing import TypeVar

import numpy as np
import pandas as pd

from aerosource_models.arrays import Indices, Mask, Matrix, Vector

Cells = TypeVar("Cells", Mask, Matrix)
Z90 = 1.6449  # half the width of a normal 90% interval, in standard deviations
INTERVAL = np.array([[0], [-Z90], [Z90]])  # a value and that interval's ends, in standard deviations from it


def quantiles(table: Matrix, share: float) -> Vector:
    """Return each column's quantile, as `numpy.nanquantile` does, but without its slow loop over columns.

    Parameters
    ----------
    table
        Rows × columns. NaN is ignored, and a column with no number gets NaN.
    share
        From 0 to 1.
    """
    low, high, between = _around_quantile(table, share)
    return np.where(between < 0.5, low + (high - low) * between, high - (high - low) * (1 - between))


def medians(table: Matrix) -> Vector:
    """Return each column's median, as `numpy.nanmedian` does. The `table` is like that of `quantiles`."""
    low, high, between = _around_quantile(table, 0.5)
    return np.where(between > 0, (low + high) / 2, low)


def in_order(table: Matrix) -> tuple[Matrix, Indices]:
    """Return each column's numbers as a sorted row, which NaN follows, and how many there are."""
    rows = np.full((table.shape[1], len(table) + 1), np.inf)  # with NaN, sorting is several times slower
    np.fmin(table.T, np.inf, out=rows[:, :-1])
    rows.sort()
    count = np.count_nonzero(~np.isnan(table), axis=0)
    rows[np.arange(len(rows)), count] = np.nan
    return rows, count


def _around_quantile(table: Matrix, share: float) -> tuple[Vector, Vector, Vector]:
    """The numbers on each side of each column's quantile, and how far it lies from the lower."""
    (ordered, count), columns = in_order(table), np.arange(table.shape[1])
    last = np.maximum(count - 1, 0)
    below = (last * share).astype(int)
    return ordered[columns, below], ordered[columns, np.minimum(below + 1, last)], last * share - below


def ranks_of(table: Matrix) -> Matrix:
    """Return the ranks in each column, from 1. Ties share their mean rank, and NaN stays NaN."""
    return pd.DataFrame(table).rank().to_numpy()  # as scipy.stats takes 0.3 s to import


def rows_by_pattern(cells: Cells) -> list[tuple[Cells, Indices]]:
    """Return each different row of the `cells`, such as a pattern of gaps, and the rows that have it."""
    found = defaultdict(list)
    for row, pattern in enumerate(cells):
        found[pattern.tobytes()].append(row)
    return [(cells[rows[0]], np.array(rows)) for rows in found.values()]


def correlations(left: Matrix, right: Matrix) -> Matrix:
    """Return Pearson's r of each left column with each right column.

    Parameters
    ----------
    left, right
        Samples × m and samples × n. A row with a NaN in either table is left out.

    Returns
    -------
    Matrix
        m × n. It is 0 for a constant column, and everywhere if fewer than three rows are complete.
    """
    if np.isnan(left.sum() + right.sum()):
        complete = ~np.isnan(left).any(axis=1) & ~np.isnan(right).any(axis=1)
        left, right = left[complete], right[complete]
    if len(left) < 3:
        return np.zeros((left.shape[1], right.shape[1]))
    return cosines(*(table - table.mean(axis=0) for table in (left, right)))


def cosines(left: Matrix, right: Matrix) -> Matrix:
    """Return the cosine similarity (uncentred r) of each left column with each right column.

    Parameters
    ----------
    left, right
        Rows × m and rows × n, with no NaN.

    Returns
    -------
    Matrix
        m × n. It is 0 for a column of zeros.
    """
    lengths = np.outer(*(np.sqrt(np.einsum("ij,ij->j", table, table)) for table in (left, right)))
    return left.T @ right / np.where(lengths > 0, lengths, np.inf)


def daily_cycles(series: Matrix, hour_of_day: Indices) -> Matrix:
    """Return each column's mean daily cycle, with a row for each hour of the day that occurs, in order.

    Parameters
    ----------
    series
        Hours × columns, with no NaN.
    hour_of_day
        For each row, from 0 to 23.
    """
    members = (hour_of_day == np.unique(hour_of_day)[:, None]).astype(float)
    return members @ series / members.sum(axis=1, keepdims=True)


def interval(value: Vector, variance: Vector) -> Matrix:
    """Return 90% intervals that are symmetric in the square root, as errors of concentrations roughly are.

    The form is this project's own. The lower end is never negative.

    Parameters
    ----------
    value
        Concentrations, none of them negative.
    variance
        Of each value, in the square of its unit.

    Returns
    -------
    Matrix
        Three rows: the value, the lower end and the upper end.
    """
    error = np.sqrt(variance)
    skew = Z90**2 * variance / (4 * (value + error) + 1e-300)
    return np.array([value, np.maximum(value - Z90 * error + skew, 0), value + Z90 * error + skew])


def variance_of(bounds: Matrix) -> Vector:
    """Return the variance from which `interval` made these intervals.

    Parameters
    ----------
    bounds
        The value, the lower end and the upper end, along the first axis. The lower end is not used.
    """
    value, _, upper = bounds
    error = (upper - value) / Z90
    for _ in range(6):  # Newton's method, from above the root
        share = error / (value + error + 1e-300)
        error = error - (Z90 * error * (1 + Z90 * share / 4) - (upper - value)) / (
            Z90 + Z90**2 * share * (2 - share) / 4
        )
    return error**2
