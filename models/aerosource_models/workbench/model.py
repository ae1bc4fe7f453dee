"""A table with all the constraints on its sources, and its best solution from many starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.observations import Bounds, Observations, Pulls, Tie
from aerosource_models.parallel import on_all_cores
from aerosource_models.pmf.solver import PmfFit, Solver
from aerosource_models.progress import OnProgress, counted, quiet
from aerosource_models.statistics import correlations, cosines

SUBSAMPLE_ROWS = 1500  # a table of three times as many rows is first fitted on this many
PEAK_ROWS = 3  # of each species, which a subsample always holds, so that it misses no rare source
SAME_PROFILE = 0.95  # cosine similarity, with each species in units of its mean


@dataclass(frozen=True, eq=False)
class Model:
    """A PMF problem: the table, and the constraints on its profiles and contributions.

    Attributes
    ----------
    observations
        Samples × species, with the uncertainties that the fit uses.
    robust
        Whether outliers are downweighted.
    names
        The sources' names.
    anchor
        Sources × species: the known profiles. NaN is free.
    a_value
        For each source, the share by which its profile may differ from the anchor.
    profiles
        Further bounds, ratios and pulls on F.
    contributions
        Bounds and pulls on G.
    free
        Which sources have no anchor to set their scale, and so are scaled to a mean contribution of 1.
    held
        Which sources keep their mean during the fit as well. That is needed where a rule is stated on that
        scale, as the floor is.
    """

    observations: Observations
    robust: bool
    names: list[str]
    anchor: Matrix
    a_value: Vector
    profiles: Bounds
    contributions: Bounds
    free: Mask
    held: Mask

    @cached_property
    def profile_bounds(self) -> Bounds:
        """The bounds of the a-values, within those of `profiles`."""
        reach, own = self.a_value[:, None], self.profiles
        near = Bounds.around(self.anchor, reach)
        lower, upper = (np.clip(each, own.lower, own.upper) for each in (near.lower, near.upper))
        return replace(own, lower=lower, upper=upper)

    @property
    def has_anchor(self) -> Mask:
        return np.asarray((self.anchor > 0).any(axis=1))

    def rows(self, rows: Indices) -> Self:
        """Return the model of these samples, whose indices may repeat."""
        own = self.contributions
        pulls = own.pulls and Pulls(own.pulls.weight[rows], own.pulls.target[rows])
        bounds = Bounds(own.lower[rows], own.upper[rows], pulls)
        return replace(self, observations=self.observations.rows(rows), contributions=bounds)

    def solver(self, start: Matrix | None = None) -> Solver:
        """Return a solver that keeps the `held` means at those of the contributions `start`, or else at 1."""
        samples = len(self.observations.values)
        means = np.ones(len(self.names)) if start is None else start.mean(axis=0)
        each = np.full(samples, 1 / samples)
        ties = tuple(Tie(k, each, means[k], means[k]) for k in np.flatnonzero(self.held).tolist())
        bounds = replace(self.contributions, ties=ties)
        return Solver(self.observations, len(self.names), self.robust, self.profile_bounds, bounds)

    def random_start(self, solver: Solver, rng: np.random.Generator) -> PmfFit:
        """Fit from a random start with this model's `solver`. A long table is first fitted on a subsample."""
        if len(self.observations.values) < 3 * SUBSAMPLE_ROWS:
            return solver.fit(None, rng)
        values, peaks, typical = self._outline
        rows = np.union1d(rng.choice(len(values), SUBSAMPLE_ROWS, replace=False), peaks)
        rough = self.rows(rows).solver().fit(None, rng).profiles
        return solver.fit(rough, rng, contributions=values @ np.linalg.pinv(rough / typical))

    @cached_property
    def _outline(self) -> tuple[Matrix, Indices, Vector]:
        """The values in units of their species' mean uncertainty; the rows of their peaks; those units."""
        seen = self.observations
        typical = np.nansum(seen.uncertainty, axis=0) / np.maximum((~seen.missing).sum(axis=0), 1)
        typical[typical == 0] = 1
        values = np.where(seen.missing, 0, seen.values) / typical
        return values, np.argpartition(-values, PEAK_ROWS, axis=0)[:PEAK_ROWS].ravel(), typical

    def refit(self, contributions: Matrix, profiles: Matrix) -> PmfFit:
        """Fit from these `contributions` (samples × sources) and `profiles` (sources × species)."""
        fit = self.solver().fit(profiles, np.random.default_rng(0), contributions=contributions)
        return self.scaled(fit)

    def scaled(self, fit: PmfFit) -> PmfFit:
        """Return the `fit` with each free source's contributions at a mean of 1, unless its mean is held."""
        mean = fit.contributions.mean(axis=0)
        scale = np.where(self.free & ~self.held & (mean > 0), mean, 1)
        return replace(fit, contributions=fit.contributions / scale, profiles=fit.profiles * scale[:, None])

    def q(self, fit: PmfFit) -> float:
        """The Q by which starts are ranked, as in EPA PMF 5, with what the pulls add."""
        pulled = ((self.profiles.pulls, fit.profiles), (self.contributions.pulls, fit.contributions))
        penalty = sum(float((p.weight * (cells - p.target) ** 2).sum()) for p, cells in pulled if p)
        return (fit.q_robust if self.robust else fit.q_true) + penalty


def best_of_starts(
    model: Model, starts: int, seed: int, on_progress: OnProgress = quiet, guesses: Sequence[PmfFit] = ()
) -> tuple[PmfFit, float]:
    """Return the fit with the lowest Q, and the share of the starts that found the same sources.

    Parameters
    ----------
    model
        What to fit.
    starts, seed
        The number of random starts, and their seed.
    on_progress
        Called with what is being counted, how many are done, and of how many.
    guesses
        Earlier fits of the model, which compete with the starts.
    """
    solver = model.solver()

    def run(start: int) -> PmfFit:
        return model.random_start(solver, np.random.default_rng([seed, start]))

    best, qs, found = min(guesses, key=model.q, default=None), [], []
    for fit in counted("starts", on_all_cores(run, range(starts)), starts, on_progress):
        qs.append(model.q(fit))
        found.append(fit.profiles / solver.scale)
        if qs[-1] < (np.inf if best is None else model.q(best)):
            best = fit
    if best is None:
        raise ValueError("the fit overflowed: check that the uncertainties are in the values' unit")
    similarities = [cosines(each.T, (best.profiles / solver.scale).T) for each in found]
    same = [
        (each[scipy.optimize.linear_sum_assignment(-each)] >= SAME_PROFILE).all() for each in similarities
    ]
    return replace(model.scaled(best), q_of_starts=tuple(qs)), float(np.mean(same))


def pairing(contributions: Matrix, original: Matrix) -> Indices:
    """Return, for each `original` source, the column of `contributions` that pairs best with it.

    Both are samples × sources. The pairs have the highest sum of correlations (the Hungarian method).
    """
    r = correlations(original, contributions) + 1e-9 * np.eye(original.shape[1])
    return scipy.optimize.linear_sum_assignment(-r)[1]


def swapped(contributions: Matrix, original: Matrix) -> Mask:
    """Mark the sources whose `contributions` pair best with another source of the `original`."""
    return pairing(contributions, original) != np.arange(original.shape[1])
