"""The source of an event, after the treatment of fireworks by Rai et al. (2020).

An event's signal is so strong that a free fit spends other sources on its varying composition. So its profile
is fitted to its own samples alone, with the known profiles fixed. Meanwhile each known source is *bridged*:
pulled to a straight line across the samples in which the event masks it, as firmly as such a line holds at
other times. What the event shares with a source, such as sulfur, could otherwise go to either.
"""

from dataclasses import dataclass, replace

import numpy as np

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.observations import Bounds, Observations
from aerosource_models.pmf.solver import PmfFit, Solver, scaled_residuals
from aerosource_models.statistics import medians

# These are chosen.
LEAST_BRIDGE_ERROR = 0.02  # share of a source's mean
MOST_VARIABILITY = 1.0  # relative standard deviation of a species in an event's profile
MASKING = 0.5  # share of a source's mean that an event must add to its species to mask it
ROUNDS = 5  # in which the variability and the fit are brought to agree


@dataclass(frozen=True)
class EventFit:
    """An event's sources, beside the known ones.

    Attributes
    ----------
    fit
        Of the event's samples. Its own sources are last.
    variability
        The relative standard deviation of each species in their profiles, from sample to sample.
    """

    fit: PmfFit
    variability: Vector


def fit_event(
    observations: Observations,
    known: Matrix,
    series: Matrix,
    rows: Indices,
    allowed: Mask,
    limits: Bounds | None = None,
    robust: bool = True,
    starts: int = 3,
    seed: int = 0,
) -> EventFit:
    """Fit an event's sources. A first pass bridges every known source, and a second only where it was masked.

    Parameters
    ----------
    observations
        The event's samples × species.
    known
        The known profiles, sources × species.
    series
        Their contributions to all samples, in order of time. NaN in the event, and wherever else unknown.
    rows
        The positions of the event's samples in `series`.
    allowed
        The event's sources × species. False where a source holds none.
    limits
        Bounds on the contributions in the event's samples, of the known sources and then its own.
    robust, starts, seed
        Whether to down-weight outliers; and the number and seed of the random starts.
    """
    count, own = len(known), ((0, 0), (0, len(allowed)))
    limits = limits or Bounds.non_negative(len(rows), count + len(allowed))
    profiles = Bounds.around(np.vstack([known, np.where(allowed, np.nan, 0)]), 0.0)
    mean, series = np.nanmean(series, axis=0), series.copy()
    masked = np.isnan(series[rows])
    for done in range(2):
        line, weight = bridged(series, rows)
        pulled = limits.pulled(np.pad(weight, own), np.pad(line, own))
        fit, variability = _fit_alone(observations, count, profiles, pulled, robust, starts, seed)
        if not done:
            event = fit.contributions[:, count:] @ fit.profiles[count:]
            masked &= masked_by(event, known, medians(observations.uncertainty), mean)
            series[rows] = np.where(masked, np.nan, fit.contributions[:, :count])
    return EventFit(fit, variability)


def masked_by(event: Matrix, known: Matrix, uncertainty: Vector, mean: Vector) -> Mask:
    """Return samples × sources: where an event adds over half of a known source's mean to its species.

    Parameters
    ----------
    event
        Samples × species: what the event adds.
    known, mean
        The known profiles, and their mean contributions.
    uncertainty
        A typical one of each species. NaN if it was not measured.
    """
    design = np.nan_to_num(known / uncertainty**2)
    return np.asarray(event @ design.T / ((design * known).sum(axis=1) + 1e-300) > MASKING * mean)


def bridged(series: Matrix, rows: Indices) -> tuple[Matrix, Matrix]:
    """Return some `rows` of the `series` (samples × sources) with their NaNs interpolated, and their weights.

    A weight is 1/variance of the same interpolation, wherever else it can be checked. Known values weigh 0.
    """
    line, weight = series[rows].copy(), np.zeros((len(rows), series.shape[1]))
    for k, own in enumerate(series.T):
        known = np.flatnonzero(~np.isnan(own))
        least = (LEAST_BRIDGE_ERROR * own[known].mean()) ** 2 + 1e-30
        for i in np.flatnonzero(np.isnan(own[rows])).tolist():
            gap = rows[i]
            first, last = known[np.clip(np.searchsorted(known, gap) - np.array([1, 0]), 0, len(known) - 1)]
            share = (gap - first) / (last - first) if last > first else 0.0
            at = np.arange(max(gap - first, 0), len(own) - max(last - gap, 0))
            misses = (1 - share) * own[at + first - gap] + share * own[at + last - gap] - own[at]
            misses = misses[~np.isnan(misses)]
            variance = (misses**2).mean() if len(misses) >= len(known) / 4 else 2 * own[known].var()
            line[i, k], weight[i, k] = (1 - share) * own[first] + share * own[last], 1 / max(variance, least)
    return line, weight


def _fit_alone(
    seen: Observations, known: int, profiles: Bounds, series: Bounds, robust: bool, starts: int, seed: int
) -> tuple[PmfFit, Vector]:
    """Also return the relative variability of each species in the event's profiles.

    That exceeds the measurements' error. Unless it is added to that error, the species that vary most
    decide the event's size, and other sources take up their residuals.
    """
    sources = len(profiles.lower)
    solver = Solver(seen, sources, robust, profiles, series)
    fits = (solver.fit(None, np.random.default_rng([seed, start])) for start in range(starts))
    fit, square = min(fits, key=lambda each: each.loss), np.zeros(seen.values.shape[1])
    for _ in range(ROUNDS):
        own = (fit.contributions[:, known:] @ fit.profiles[known:]) ** 2
        excess = (scaled_residuals(seen, fit.fitted) ** 2 - 1) * seen.uncertainty**2
        for _ in range(ROUNDS):  # Fisher's scoring of a variance
            weight = own / (seen.uncertainty**2 + square * own) ** 2
            square = np.nansum(weight * excess, axis=0) / (np.nansum(weight * own, axis=0) + 1e-300)
            square = np.clip(square, 0, MOST_VARIABILITY**2)
        widened = replace(seen, uncertainty=np.sqrt(seen.uncertainty**2 + square * own))
        solver = Solver(widened, sources, robust, profiles, series)
        fit = solver.fit(fit.profiles, np.random.default_rng(seed), contributions=fit.contributions)
    return fit, np.sqrt(square)
