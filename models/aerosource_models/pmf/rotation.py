"""Rotational ambiguity: other solutions that fit the data just as well, which a bootstrap does not show.

For any invertible R, the profiles R·F and the contributions G·R⁻¹ give the same fit (Paatero et al., 2002).
Only the constraints limit R, and those are known only as well as the entries that meet them. DISP finds the
limits for one entry of F at a time. Here whole solutions are drawn from within them, so that contributions
and sums get intervals too. The way of drawing is the project's own.
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import scipy

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.observations import Bounds, Observations
from aerosource_models.pmf.solver import OUTLIER_CUT, scaled_residuals

ROTATIONS = 200  # that are drawn; chosen
EDGE_SAMPLES = 30  # nearest to each bound of each source; the others seldom limit a rotation; chosen
LONGEST_STEP = (-0.9, 3.0)  # of one elementary rotation, as a share of the mean that it changes; chosen
PULL_REACH = 2.0  # standard deviations of a pull, which count as its bounds; chosen

# The rest were tuned together, on the coverage of intervals in the simulations that docs/validation.md names.
SWEEPS = 6  # over all pairs of sources
PROFILE_MARGIN, CONTRIBUTION_MARGIN = 2.5, 0.5  # standard errors by which an entry may pass its bound
LASTING_IN_PROFILES = 0.05  # share of a lasting residual's variance that no number of samples averages away
LASTING_IN_CONTRIBUTIONS = 10.0  # growth of a contribution's error with the residuals' mean autocorrelation
# Probits of a step's place in its range: shared by all steps of a draw, by those of one source, and by none.
SHARED_LEAN, SOURCE_LEAN, PAIR_LEAN = 1.0, 1.0, 0.7


@dataclass(frozen=True)
class _Side:
    """The profiles or the contributions of every draw, with their limits."""

    values: Matrix  # draws × sources × entries
    lower: Matrix  # sources × entries
    upper: Matrix

    def steps(self, source: int, direction: Matrix, growth: Matrix | float = 0.0) -> tuple[Vector, Vector]:
        """The least and greatest t at which (values + t·direction)/(1 + t·growth) keeps the limits."""
        least, most = np.zeros((2, len(self.values)))
        for sign, limit in ((1, self.lower[source]), (-1, self.upper[source])):
            finite = np.isfinite(limit)
            room = np.maximum(sign * (self.values[:, source, finite] - limit[finite]), 1e-100)
            speed = sign * (direction[:, finite] - growth * limit[finite]) / room
            most = np.maximum(most, speed.max(axis=1, initial=1e-9))
            least = np.minimum(least, speed.min(axis=1, initial=-1e-9))
        return -1 / most, -1 / least


def draw_rotations(
    observations: Observations,
    contributions: Matrix,
    profiles: Matrix,
    seed: int,
    *,
    profile_bounds: Bounds | None = None,
    contribution_bounds: Bounds | None = None,
    free: Mask | None = None,
    margin: float = 1.0,
) -> Matrix:
    """Draw rotations R under which a solution still keeps its constraints, as far as noise lets one tell.

    Each is a chain of elementary rotations, F_k − t·F_l with G_l + t·G_k. True sources often lie in a corner
    of the feasible set, where all profiles are as pure as they can be, and even draws would never come near
    it. So the steps of one draw lean the same way: all of them, and those that concern one source.

    Parameters
    ----------
    observations
        Samples × species, in time order.
    contributions, profiles
        Their solution: samples × sources, and sources × species.
    seed
        Of the draws.
    profile_bounds, contribution_bounds
        The constraints. By default, nothing may be negative.
    free
        The sources that have no scale of their own, and so keep their mean contribution. By default all.
    margin
        The share of the usual margins by which entries may pass their bounds.

    Returns
    -------
    Matrix
        200 × sources × sources.
    """
    sources, mean = len(profiles), contributions.mean(axis=0)
    mean = np.where(mean > 0, mean, 1)
    free = np.ones(sources, dtype=bool) if free is None else free
    of_g, of_f = _standard_errors(observations, contributions / mean, profiles * mean[:, None])
    f = _profile_side(
        profiles,
        profile_bounds or Bounds.non_negative(*profiles.shape),
        margin * PROFILE_MARGIN * of_f / mean[:, None],
        mean,
    )
    g = _contribution_side(
        contributions,
        contribution_bounds or Bounds.non_negative(*contributions.shape),
        margin * CONTRIBUTION_MARGIN * of_g * mean,
        mean,
    )

    rng, pairs = np.random.default_rng(seed), np.array(list(permutations(range(sources), 2)), dtype=int)
    place = scipy.special.ndtr(
        rng.normal(0, SHARED_LEAN, (ROTATIONS, 1, 1))
        + rng.normal(0, SOURCE_LEAN, (ROTATIONS, sources, 1))
        + rng.normal(0, SOURCE_LEAN, (ROTATIONS, 1, sources))
        + rng.normal(0, PAIR_LEAN, (ROTATIONS, sources, sources))
    )
    rotations, level = np.tile(np.eye(sources), (ROTATIONS, 1, 1)), np.ones((ROTATIONS, sources))
    for sweeps_left in range(SWEEPS, 0, -1):
        for k, other in rng.permutation(pairs).tolist():
            # A free source keeps its mean, so what its contributions gain goes into its profile.
            growth = level[:, [k]] * free[other]
            least, most = zip(
                f.steps(k, -f.values[:, other]),
                f.steps(other, growth * f.values[:, other]),
                g.steps(other, g.values[:, k], growth),
                np.outer(LONGEST_STEP, level[:, other] / level[:, k]),
                strict=True,
            )
            low, high = np.max(least, axis=0), np.min(most, axis=0)
            # Short steps at first, so that the first pair does not use up the room of all others.
            t = (low + (high - low) * place[:, k, other])[:, None] / sweeps_left
            for rows in (f.values, rotations):
                rows[:, k] -= t * rows[:, other]
                rows[:, other] *= 1 + t * growth
            for series in (g.values, level[:, :, None]):
                series[:, other] = (series[:, other] + t * series[:, k]) / (1 + t * growth)
    return rotations * mean / mean[:, None]


def persistence(residuals: Matrix) -> Vector:
    """Return each species' lag-1 autocorrelation of the residuals, less what chance would give.

    Noise does not last from one sample to the next. A changing profile, a missing source or a drifting
    analyser does.

    Parameters
    ----------
    residuals
        Scaled residuals, samples × species, in time order. NaN is skipped.
    """
    found = np.zeros(residuals.shape[1])
    for j, column in enumerate(np.clip(residuals, -OUTLIER_CUT, OUTLIER_CUT).T):
        own = column[~np.isnan(column)]
        if own.any():
            found[j] = own[1:] @ own[:-1] / (own @ own) - 2 / np.sqrt(len(own))
    return np.maximum(found, 0)


def _standard_errors(observations: Observations, g: Matrix, f: Matrix) -> tuple[Matrix, Matrix]:
    """Those of G given F, and of F given G, where each source's contributions have a mean of 1."""
    residuals = scaled_residuals(observations, g @ f)
    seen, lasting = ~np.isnan(residuals), persistence(residuals)
    count = np.maximum(seen.sum(axis=0), 1)
    misfit = np.maximum(np.nansum(np.minimum(residuals**2, OUTLIER_CUT**2), axis=0) / count, 1)
    weight = np.where(observations.missing, 0, observations.uncertainty**-2.0) / misfit

    def errors(design: Matrix, weights: Matrix) -> Matrix:
        """Of each column of `weights`. No entry errs by much more than 1, however little is measured."""
        sources = design.shape[1]
        products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
        gram = (weights.T @ products).reshape(-1, sources, sources)
        gram = gram * (1 + 1e-9 * np.eye(sources)) + np.eye(sources)
        return np.sqrt(np.diagonal(np.linalg.inv(gram), axis1=1, axis2=2))

    total = np.maximum(f.sum(axis=0), 1e-100)
    of_f = errors(g, weight * total**2).T * total * np.sqrt(1 + LASTING_IN_PROFILES * count * lasting)
    return errors(f.T, weight.T) * (1 + LASTING_IN_CONTRIBUTIONS * lasting.mean()), of_f


def _limits(values: Matrix, bounds: Bounds, margin: Matrix) -> tuple[Matrix, Matrix]:
    """The bounds and pulls, widened by the `margin`. An entry that is fixed stays so."""
    lower, upper = bounds.lower, bounds.upper
    if bounds.pulls:
        with np.errstate(divide="ignore"):
            reach = PULL_REACH / np.sqrt(bounds.pulls.weight)
        lower = np.maximum(lower, bounds.pulls.target - reach)
        upper = np.minimum(upper, bounds.pulls.target + reach)
    lower, upper = np.minimum(lower, values), np.maximum(upper, values)
    margin = np.minimum(margin, (upper - lower) / 2)
    return lower - margin, upper + margin


def _profile_side(profiles: Matrix, bounds: Bounds, margin: Matrix, mean: Vector) -> _Side:
    """A tie is one more entry, which is limited in its own source alone."""
    tables = np.array([profiles, *_limits(profiles, bounds, margin)])
    for tie in bounds.ties:
        sums, k = profiles @ tie.coefficients, tie.source
        entry, reach = sums + np.array([[0], [-np.inf], [np.inf]]), margin[k] @ np.abs(tie.coefficients)
        entry[1:, k] = min(tie.least, sums[k]) - reach, max(tie.most, sums[k]) + reach
        tables = np.dstack([tables, entry])
    values, lower, upper = tables * mean[:, None]
    return _Side(np.tile(values, (ROTATIONS, 1, 1)), lower, upper)


def _contribution_side(contributions: Matrix, bounds: Bounds, margin: Matrix, mean: Vector) -> _Side:
    values, lower, upper = np.array([contributions, *_limits(contributions, bounds, margin)]) / mean
    total = np.abs(values).sum(axis=1, keepdims=True) + 1e-100
    rows: Indices = np.union1d(
        *(np.argsort(room / total, axis=0)[:EDGE_SAMPLES] for room in (values - lower, upper - values))
    )
    return _Side(np.tile(values[rows].T, (ROTATIONS, 1, 1)), lower[rows].T, upper[rows].T)


def on_same_sums(rotations: Matrix, profiles: Matrix, weights: Vector) -> Matrix:
    """Rescale rotations so that each profile keeps its sum, and G·R⁻¹ shows how much of each source there is.

    Parameters
    ----------
    rotations
        Draws × sources × sources.
    profiles
        Sources × species, or one such table for each draw.
    weights
        What each species adds to a profile's sum.
    """
    before, after = profiles @ weights, np.maximum(rotations @ profiles, 0) @ weights
    return rotations * np.divide(before, after, out=np.ones(after.shape), where=before * after > 0)[..., None]


def ends_around(value: Matrix, *draws: Matrix) -> tuple[Matrix, Matrix]:
    """Return the 5th and 95th percentile of the `draws` along their first axis, widened to hold the `value`.

    A solution at the edge of the feasible set has nearly all rotations on one side, but fits as well.
    Of several sets of draws, the outermost ends count.
    """
    ends = np.array([np.percentile(each, [5, 95], axis=0) for each in draws])
    lower, upper = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    return np.minimum(lower, value), np.maximum(upper, value)


def rotation_variance(rotations: Matrix, profiles: Matrix, weights: Vector) -> Matrix:
    """Return the mixing variance (see `Profiles`) of rotations. The parameters are `on_same_sums`'s."""
    transfers = np.linalg.inv(on_same_sums(rotations, profiles, weights))
    return np.mean((transfers - np.eye(len(profiles))) ** 2, axis=0)
