"""Whether a species' empty cells are non-detects, or gaps."""

import numpy as np

from aerosource_models.arrays import Mask, Matrix, Vector
from aerosource_models.statistics import ranks_of

LEAST_BLANKS = 10  # empty cells of a species; chosen
SURE = 4.0  # standard errors; chosen


def blanks_are_low(values: Matrix) -> Mask:
    """Return, for each species, whether its empty cells seem to be non-detects.

    A gap comes at any level. A non-detect comes between low values, or when the other species are low; and
    the species then never shows a value at or under 0. The test is this project's own.

    Parameters
    ----------
    values
        Consecutive hours × one instrument's species, with NaN for an empty cell. An hour with no value at
        all is an outage, and not counted.
    """
    present = ~np.isnan(values)
    blank = ~present & present.any(axis=1, keepdims=True)
    ranks = ranks_of(values) / (present.sum(axis=0) + 1)
    found = np.zeros(values.shape[1], bool)
    for j in np.flatnonzero((blank.sum(axis=0) >= LEAST_BLANKS) & ~(values <= 0).any(axis=0)):
        beside = np.roll(blank[:, j], 1) | np.roll(blank[:, j], -1)
        others = np.delete(ranks, j, axis=1)
        level = np.nansum(others, axis=1) / np.where(
            np.isnan(others).all(axis=1), np.nan, (~np.isnan(others)).sum(axis=1)
        )
        # One long gap is one observation, so only the hours at which a run of blanks begins are compared.
        begins = blank[:, j] & ~np.roll(blank[:, j], 1)
        lows = _lowness(ranks[:, j], beside, ~beside), _lowness(level, begins, present[:, j])
        found[j] = max(lows) > SURE
    return found


def _lowness(series: Vector, these: Mask, those: Mask) -> float:
    """The z of Wilcoxon's rank-sum test that `these` hours are lower than `those`."""
    low, high = (series[each & ~np.isnan(series)] for each in (these, those))
    n, m = len(low), len(high)
    if min(n, m) < LEAST_BLANKS / 2:
        return 0.0
    total = ranks_of(np.concatenate([low, high]))[:n].sum()
    return float((n * (n + m + 1) / 2 - total) / np.sqrt(n * m * (n + m + 1) / 12))
