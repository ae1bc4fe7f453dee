"""Whether two instruments that sample the same air agree in time and in level.

The tests are this project's own.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.chemistry import SULFATE_PER_SULFUR, identify
from aerosource_models.statistics import cosines, ranks_of

_LAGS = range(-14, 15)  # h; the clock offsets that are tried
LEAST_PAIRS = 20  # hours that both instruments have; chosen
LOOSE, CLOSE = 0.3, 0.55  # rank correlation of the hourly changes; chosen
SHARP = 1.5  # times the agreement at any other offset; chosen
SURE, CLEARLY_BETTER = 5.0, 2.5  # standard errors of Fisher's z; chosen
# Ratio from which a unit error (a factor of 1,000) is likelier than a change in the air; chosen.
UNIT_ERROR = 100.0


class CoMeasured(NamedTuple):
    """Two columns that measure one substance.

    Attributes
    ----------
    element, ion
        The columns' positions.
    ratio
        The µg of the ion for each µg of the element, if all of it is soluble.
    """

    element: int
    ion: int
    ratio: float


def co_measured_species(
    names: Sequence[str], instruments: Sequence[str], inlets: Sequence[str | None]
) -> list[CoMeasured]:
    """Return the co-measured species: sulfur and sulfate, K and K⁺ and the like, on different instruments.

    Parameters
    ----------
    names, instruments
        Each column's species and instrument.
    inlets
        Each column's size cut, or None if unknown. Columns whose inlets are known to differ are no pair.
    """
    found = []
    elements, ions = (
        [j for j, name in enumerate(names) if identify(name).kind == kind] for kind in ("element", "ion")
    )
    for i, j in product(elements, ions):
        element, ion = identify(names[i]), identify(names[j])
        comparable = inlets[i] is None or inlets[j] is None or inlets[i] == inlets[j]
        if comparable and instruments[i] != instruments[j]:
            if (element.formula, ion.formula) == ("S", "SO4"):
                found.append(CoMeasured(i, j, SULFATE_PER_SULFUR))
            elif element.formula == ion.formula:
                found.append(CoMeasured(i, j, 1.0))
    return found


def median_ratio(above: Vector, below: Vector, least: int = LEAST_PAIRS) -> float:
    """Return the median ratio of two series, over the hours in which both are positive.

    Parameters
    ----------
    above, below
        The numerator and the denominator, for the same hours.
    least
        With fewer such hours than this, the result is NaN.
    """
    both = (above > 0) & (below > 0)
    return float(np.median(above[both] / below[both])) if both.sum() >= least else np.nan


def clock_offset(ours: Matrix, theirs: Matrix) -> int | None:
    """Return the hours by which our time stamps are later than theirs, or None if the data cannot tell.

    The air changes in all instruments at once, so the hourly changes of some pair of species correlate best
    at the true offset. Ranks keep one plume from deciding.

    Parameters
    ----------
    ours, theirs
        The same consecutive hours × each instrument's species, in any units. NaN is missing.
    """
    found = _by_lag(ours, theirs)
    lag = _best(found)
    z, error, _, _ = found[lag]
    # Daily cycles that peak at different hours agree loosely, and at neighbouring offsets too.
    sharp = z >= SHARP * max(each.z for other, each in found.items() if other != lag)
    if z < SURE * error or not (z >= np.arctanh(CLOSE) or sharp):
        return None
    return lag if not lag or z - found[0].z >= CLEARLY_BETTER * np.hypot(error, found[0].error) else None


def strongest_cross_correlation(ours: Matrix, theirs: Matrix) -> tuple[int, int, int] | None:
    """Find the strongest lagged cross-correlation between two instruments' hourly changes.

    Parameters
    ----------
    ours, theirs
        The same consecutive hours × each instrument's species, in any units. NaN is missing.

    Returns
    -------
    tuple or None
        Our column, their column, and the hours by which ours is later. None if no pair correlates clearly.
    """
    found = _by_lag(ours, theirs)
    lag = _best(found)
    z, error, i, j = found[lag]
    return (i, j, lag) if z >= max(np.arctanh(LOOSE), 1.2 * SURE * error) else None


def clock_shift(ours: Vector, theirs: Vector, usual: int) -> int | None:
    """Return the hours by which the lag between two series has changed, or None if the data cannot tell.

    Parameters
    ----------
    ours, theirs
        The two columns that `strongest_cross_correlation` found, over the same consecutive hours.
    usual
        The lag that it found, in hours.
    """
    return _clock_shift(np.column_stack([ours, theirs]).tobytes(), usual)


@lru_cache(maxsize=2048)  # every window over a day asks about it again
def _clock_shift(series: bytes, usual: int) -> int | None:
    left, right = np.hsplit(_ranked_changes(np.frombuffer(series).reshape(-1, 2)), 2)
    kept = _agreement(left, right, usual)
    if kept.z >= np.arctanh(LOOSE):
        return 0
    found = {lag: _agreement(left, right, lag) for lag in _LAGS}
    lag = _best(found)
    z, error, _, _ = found[lag]
    moved = z >= max(np.arctanh(CLOSE), (SURE - 0.5) * error) and kept.error < 1 and kept.z < z / 5
    return lag - usual if moved else None


class _Agreement(NamedTuple):
    """Fisher's z of the best pair of columns, its standard error, and those columns."""

    z: float = 0
    error: float = 1
    ours: int = 0
    theirs: int = 0


def _by_lag(ours: Matrix, theirs: Matrix) -> dict[int, _Agreement]:
    left, right = _ranked_changes(ours), _ranked_changes(theirs)
    return {lag: _agreement(left, right, lag) for lag in _LAGS}


def _best(found: dict[int, _Agreement]) -> int:
    return max(found, key=lambda lag: found[lag].z / found[lag].error)


def _ranked_changes(values: Matrix) -> Matrix:
    """Rank each column's relative hourly changes, centred on 0, which also stands for a gap.

    A column of mostly ties or gaps is set to 0, because it would agree by chance.
    """
    size = np.abs(values[1:]) + np.abs(values[:-1])
    typical = np.nansum(size, axis=0) / np.maximum((~np.isnan(size)).sum(axis=0), 1)
    changes = np.diff(values, axis=0) / (size + typical / 2 + 1e-300)
    known, moved = ~np.isnan(changes), (np.abs(changes) > 0).sum(axis=0)
    ranks = ranks_of(np.where(known, changes, np.inf)) - (known.sum(axis=0) + 1) / 2
    return ranks * known * (moved >= max(LEAST_PAIRS, 0.6 * known.any(axis=1).sum()))


def _agreement(left: Matrix, right: Matrix, lag: int) -> _Agreement:
    hours = max(len(left) - abs(lag), 0)
    left, right = left[max(lag, 0) :][:hours], right[max(-lag, 0) :][:hours]
    both = left.any(axis=1) & right.any(axis=1)
    pairs = int(both.sum())
    if pairs < LEAST_PAIRS:
        return _Agreement()
    r = cosines(left[both], right[both])
    i, j = divmod(int(r.argmax()), r.shape[1])
    return _Agreement(math.atanh(np.clip(r[i, j], -0.999, 0.999)), (pairs - 3) ** -0.5, i, j)
