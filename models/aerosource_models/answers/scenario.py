"""The mean and the days over a limit, had some sources been lower. The method is this project's own."""

from dataclasses import dataclass

import numpy as np

from aerosource_models.apportionment.daily_limit import DECIMALS, least_exceedance
from aerosource_models.arrays import Mask, Matrix, Vector
from aerosource_models.statistics import variance_of

DRAWS = 2000


@dataclass(frozen=True)
class DaysOver:
    """The days over a limit after some cuts.

    Attributes
    ----------
    count
        The number that stay over it, and the ends of its 90% interval. The `unjudged` days count as staying
        over, except at the lower end.
    remaining
        3 × days: each one's mass after the cuts, and its interval. NaN if a source that is cut has no mean.
    probability
        For each day, that it stays over. NaN if it cannot be judged.
    """

    count: tuple[int, int, int]
    remaining: Matrix
    probability: Vector

    @property
    def unjudged(self) -> Mask:
        """The days that are over the limit, and lack a source that would decide whether they stay so."""
        return np.isnan(self.probability)


def removed_mass(bounds: Matrix, lasting: Matrix, cuts: Vector) -> Matrix:
    """Return draws × periods of the mass that the cuts remove. A source with no mean gives nothing.

    Parameters
    ----------
    bounds
        Periods × (value, lower, upper) × sources: their means, in µg/m³. NaN is no mean.
    lasting
        Periods × sources: the standard deviation that comes from the profiles. All periods share that error.
    cuts
        The share of each source that is removed.
    """
    rng = np.random.default_rng(0)  # so that one record always gives one answer
    removed = np.zeros((DRAWS, len(bounds)))
    for k in np.flatnonzero(cuts):
        own = np.nan_to_num(bounds[:, :, k]).T
        error = np.sqrt(variance_of(own))
        shared = np.minimum(np.nan_to_num(lasting[:, k]) / np.maximum(error, 1e-300), 1)
        z = shared * rng.normal(size=(DRAWS, 1)) + np.sqrt(1 - shared**2) * rng.normal(size=removed.shape)
        # As in `statistics.interval`, the error is symmetric in the square root.
        skew = np.maximum(z, 0) ** 2 * error**2 / (4 * (own[0] + error) + 1e-300)
        removed += cuts[k] * np.maximum(own[0] + z * error + skew, 0)
    return removed


def days_over(
    mass: Vector, bounds: Matrix, lasting: Matrix, open_mass: Vector, cuts: Vector, limit: float
) -> DaysOver:
    """Return which of the days that are over a `limit`, with this `mass`, stay so.

    `open_mass` is the most that each day's sources with no mean can hold. See `removed_mass` for the rest.
    """

    def is_over(mean: Matrix) -> Mask:
        return np.round(mean, DECIMALS) >= least_exceedance(limit)

    unknown_cut = (np.isnan(bounds[:, 0]) * cuts).max(axis=1, initial=0)
    draws = np.maximum(mass - removed_mass(bounds, lasting, cuts), 0)
    best = np.maximum(mass - np.nan_to_num(bounds[:, 0]) @ cuts, 0)
    count, most_removed = int(is_over(best).sum()), unknown_cut * open_mass
    lower = int(np.quantile(is_over(draws - most_removed).sum(axis=1), 0.05, method="lower"))
    upper = int(np.quantile(is_over(draws).sum(axis=1), 0.95, method="higher"))
    remaining = np.vstack([best, np.quantile(draws, [0.05, 0.95], axis=0).reshape(2, -1)])
    return DaysOver(
        (count, min(lower, count), max(upper, count)),
        np.where(unknown_cut > 0, np.nan, remaining),
        np.where(is_over(best) & ~is_over(best - most_removed), np.nan, is_over(draws).mean(axis=0)),
    )
