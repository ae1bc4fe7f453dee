"""Weights that keep gaps from biasing a mean. They are this project's own."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from aerosource_models.arrays import Indices, Mask, Matrix, Vector

THIN = 0.5  # share of a stratum's hours with a value, below which they do not represent the others; chosen
CURVED = 2  # thin strata in a row that a cubic may bridge; over more, it would give hours a negative weight


def gap_weights(known: Mask, cycles: Sequence[Indices]) -> Matrix:
    """Return the weight of each hour in each column's mean, such that gaps do not bias the mean.

    An absent hour is taken to be like the others of its stratum, which therefore count for more.

    Parameters
    ----------
    known
        A period's hours × columns. True where there is a value.
    cycles
        Each gives every hour's stratum. Strata follow each other in a circle, as the hours of the day do.

    Returns
    -------
    Matrix
        Hours × columns. It is 0 in a gap, and 1 everywhere if there are no gaps.
    """
    weights = known.astype(float)
    for cycle in cycles if not known.all() else ():
        _, stratum, size = np.unique(cycle, return_inverse=True, return_counts=True)
        counts = (stratum == np.arange(len(size))[:, None]) @ known.astype(float)
        factors = [_stands_for(tuple(size.tolist()), tuple(count)) for count in counts.T.tolist()]
        weights *= np.column_stack(factors)[stratum]
    return weights


@lru_cache(maxsize=1024)
def _stands_for(size: tuple[int, ...], count: tuple[float, ...]) -> Vector:
    """For how many hours a value stands in each stratum. A thin stratum is interpolated from those around."""
    known, strata = np.array(count), len(size)
    sound = known >= THIN * np.array(size)
    if not sound.any():
        return np.ones(strata)
    hours, circle = np.where(sound, size, known), np.flatnonzero(np.tile(sound, 3)) - strata
    for thin in np.flatnonzero(~sound):
        after = circle[circle > thin][0]
        before = circle[circle < thin][-1]
        anchors = [before, after]
        # A straight line would cut the top off a rush hour.
        if after - before <= CURVED + 1 and sound[(before - 1) % strata] and sound[(after + 1) % strata]:
            anchors += [before - 1, after + 1]
        for at in anchors:
            lagrange = np.prod([(thin - other) / (at - other) for other in anchors if other != at])
            hours[at % strata] += lagrange * (size[thin] - known[thin])
    return np.maximum(hours, 0) / np.maximum(known, 1)
