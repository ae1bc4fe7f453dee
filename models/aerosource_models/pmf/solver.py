"""Positive matrix factorisation (Paatero and Tapper, 1994): robust, bounded, from many starts."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Self

import numpy as np

from aerosource_models.arrays import Indices, Mask, Matrix
from aerosource_models.observations import Bounds, Observations
from aerosource_models.pmf.rules import PADDING, Rules

OUTLIER_CUT = 4.0  # scaled residual beyond which robust mode downweights a cell (Norris et al., 2014)
TOLERANCE = 1e-6  # share of the loss that an iteration must gain; chosen
MAX_ITERATIONS = 5000  # chosen
RESEEDS = 3  # tries to revive a source that has collapsed to zero; chosen


@dataclass(frozen=True)
class PmfFit:
    """A PMF solution, and how well it fits.

    Below, r is a scaled residual: the value less its fit, divided by its uncertainty.

    Attributes
    ----------
    contributions
        G, samples × sources. From `fit_pmf`, an unconstrained source has a mean of 1.
    profiles
        F, sources × species. Where a source's contributions have a mean of 1, its profile is the mean
        concentration of each species that it explains, in the values' unit.
    q_true
        Q(true): the sum of ``r**2`` over the measured cells.
    q_robust
        Q(robust): the sum of ``min(r**2, 4 * abs(r))``, in which outliers count less.
    q_expected
        Qexp: the number of measured cells, less the number of cells in G and F. A long sample counts once,
        and so do rows that hold nothing else.
    converged
        False if the solver stopped at its limit of 5,000 iterations.
    q_of_starts
        The Q that each start of `fit_pmf` reached, the random ones first: Q(robust) in robust mode, and
        otherwise Q(true). Values that differ much show local minima.
    loss
        What was minimised: the sum of ``r**2``, plus any pulls. In robust mode, a cell with ``abs(r) > 4``
        adds ``8 * abs(r) - 16`` instead (Huber's loss).
    """

    contributions: Matrix
    profiles: Matrix
    q_true: float
    q_robust: float
    q_expected: int
    converged: bool
    q_of_starts: tuple[float, ...] = ()
    loss: float = np.nan

    @property
    def fitted(self) -> Matrix:
        """The fitted table, ``contributions @ profiles``: samples × species, in the values' unit."""
        return self.contributions @ self.profiles

    @property
    def q_over_qexp(self) -> float:
        """Q(robust)/Qexp, which is near 1 where the uncertainties explain the residuals."""
        return self.q_robust / max(self.q_expected, 1)


@dataclass(frozen=True)
class Descent:
    """A local minimum: contributions (samples × sources), profiles (sources × species) and their loss.

    Only that of resampled rows has a `q_over_qexp`.
    """

    contributions: Matrix
    profiles: Matrix
    loss: float
    q_over_qexp: float = np.nan


def scaled_residuals(observations: Observations, fitted: Matrix) -> Matrix:
    """Return the scaled residuals (x − fitted)/σ.

    Parameters
    ----------
    observations
        Samples × species.
    fitted
        The fitted table, in the same shape and unit.

    Returns
    -------
    Matrix
        Samples × species, with NaN in missing cells. A long sample is compared with the mean fit of its
        rows; the result is in its first row, and the others are NaN.
    """
    modelled = fitted.copy()
    for species, first, hours in _long_samples(observations):
        modelled[first, species] = fitted[first : first + hours, species].mean()
    modelled[observations.continues] = np.nan
    return (observations.values - modelled) / observations.uncertainty


def _long_samples(observations: Observations) -> Indices:
    """One row (species, first hour, hours) for each sample that spans several hours."""
    if not observations.continues.any():
        return np.empty((0, 3), dtype=np.int64)
    edges = np.diff(observations.continues.T.astype(np.int8), axis=1, append=0)
    species, first = np.nonzero(edges == 1)
    last = np.nonzero(edges == -1)[1]
    return np.column_stack([species, first, last - first + 1]).astype(np.int64)


def _cells(observations: Observations) -> Indices:
    """The number of values in each row. A long sample counts in its first."""
    return (~observations.missing & ~observations.continues).sum(axis=1)


def _expected(cells: Indices, profiles: Matrix) -> int:
    return int(cells.sum() - len(profiles) * np.count_nonzero(cells) - profiles.size)


def _by_hour(table: Matrix) -> Matrix:
    """Transpose a table, and pad it with empty hours to a whole number of the processor's vectors."""
    hours, columns = table.shape
    padded = np.zeros((columns, hours + -hours % PADDING))
    padded[:, :hours] = table.T
    return padded


def _by_species(table: Matrix) -> Matrix:
    return np.array(table, dtype=float, order="C")


def _rules(bounds: Bounds, laid_out: Callable[[Matrix], Matrix]) -> Rules:
    lower, pulls, ties = laid_out(bounds.lower), bounds.pulls, bounds.ties
    coefficients = np.zeros((len(ties), lower.shape[1]))
    for row, tie in zip(coefficients, ties, strict=True):
        row[: len(tie.coefficients)] = tie.coefficients
    return Rules(
        lower,
        laid_out(bounds.upper),
        laid_out(pulls.weight) if pulls else np.empty((0, 0)),
        laid_out(pulls.target) if pulls else np.empty((0, 0)),
        np.array([tie.source for tie in ties], dtype=np.int64),
        coefficients,
        np.array([(tie.least, tie.most) for tie in ties], dtype=float).reshape(len(ties), 2),
    )


@cache
def _kernel() -> Callable[..., tuple[int, float, float]]:
    from aerosource_models.pmf.kernel import solve  # only a fit needs numba

    return solve


@lru_cache(maxsize=32)
def _non_negative(sources: int, hours: int) -> Rules:
    return _rules(Bounds.non_negative(hours, sources), _by_hour)


class Solver:
    """One PMF problem, laid out for the compiled kernel. Any number of threads may fit it at once.

    Parameters
    ----------
    observations, sources, robust, profile_bounds, contribution_bounds
        As for `fit_pmf`.

    Attributes
    ----------
    scale
        Each species' mean absolute value, or 1 if that is zero.
    """

    def __init__(
        self,
        observations: Observations,
        sources: int,
        robust: bool = True,
        profile_bounds: Bounds | None = None,
        contribution_bounds: Bounds | None = None,
    ) -> None:
        hours, species = observations.values.shape
        f = profile_bounds or Bounds.non_negative(sources, species)
        g = contribution_bounds or Bounds.non_negative(hours, sources)
        if f.lower.shape != (sources, species) or g.lower.shape != (hours, sources):
            raise ValueError(
                f"bounds must be {sources} × {species} on profiles, {hours} × {sources} on contributions"
            )
        self._observations = observations
        self._x = _by_hour(np.where(observations.missing, 0, observations.values))
        self._precision = _by_hour(np.where(observations.missing, 0, 1 / observations.uncertainty))
        self._long_samples = _long_samples(observations)
        self._cells = _cells(observations)
        self._cuts = np.full(self._x.shape[1], OUTLIER_CUT if robust else 1e30)
        self._f_rules, self._g_rules = _rules(f, _by_species), _rules(g, _by_hour)
        scale = np.abs(self._x).sum(axis=1) / np.maximum((~observations.missing).sum(axis=0), 1)
        self.scale = np.where(scale > 0, scale, 1.0)

    def within(self, profile_bounds: Bounds) -> Self:
        """Return the same problem under other `profile_bounds` (sources × species)."""
        other = copy(self)
        other._f_rules = _rules(profile_bounds, _by_species)
        return other

    def fit(
        self,
        profiles: Matrix | None,
        rng: np.random.Generator,
        tolerance: float = TOLERANCE,
        contributions: Matrix | None = None,
    ) -> PmfFit:
        """Fit from one start. A source that collapses to zero is started again, from a badly fitted sample.

        Parameters
        ----------
        profiles
            The starting profiles, sources × species, or None for random ones.
        rng
            Draws whatever is not given.
        tolerance
            The share of the loss that an iteration must gain.
        contributions
            The starting contributions, samples × sources, or None for random ones.

        Returns
        -------
        PmfFit
            With the sources neither rescaled nor sorted.
        """
        (g_lower, g_upper), (f_lower, f_upper) = self._g_rules[:2], self._f_rules[:2]
        (sources, species), hours = f_lower.shape, len(self._observations.values)
        if profiles is None:
            profiles = rng.exponential(size=(sources, species)) * self.scale / sources
        f = np.clip(_by_species(profiles), f_lower, f_upper)
        if contributions is None:
            level = species / sources / np.maximum((f / self.scale).sum(axis=1), 1e-12)
            contributions = rng.uniform(0.5, 1.5, (hours, sources)) * level
        g = np.clip(_by_hour(contributions), g_lower, g_upper)
        for tries_left in range(RESEEDS, -1, -1):
            iterations, loss, _ = self._solve(g, f, tolerance)
            # A source with an anchor may rightly be absent.
            collapsed = ~(g.any(axis=1) & f.any(axis=1)) & ~f_lower.any(axis=1)
            if not (collapsed.any() and tries_left):
                break
            shortfall = np.maximum(self._x - f.T @ g, 0)
            worst = np.argsort(-(shortfall * self._precision).sum(axis=0)[:hours])[
                : max(sources, hours // 10)
            ]
            f[collapsed] = shortfall.T[rng.choice(worst, collapsed.sum())]
            np.clip(f, f_lower, f_upper, out=f)
        return replace(self.judge(g.T[:hours], f, converged=iterations < MAX_ITERATIONS), loss=loss)

    def descend(self, contributions: Matrix, profiles: Matrix, tolerance: float) -> Descent:
        """Go to the nearest minimum. Unlike `fit`, this revives no source and computes no Q.

        Parameters
        ----------
        contributions, profiles
            The start: samples × sources, and sources × species. They are not changed.
        tolerance
            The share of the loss that an iteration must gain.
        """
        g = np.clip(_by_hour(contributions), self._g_rules.lower, self._g_rules.upper)
        f = np.clip(_by_species(profiles), self._f_rules.lower, self._f_rules.upper)
        return Descent(g.T[: len(contributions)], f, self._solve(g, f, tolerance)[1])

    def descend_on(self, rows: Indices, contributions: Matrix, profiles: Matrix, tolerance: float) -> Descent:
        """Like `descend`, for resampled `rows`. The `contributions` are those of all the samples.

        They are only held non-negative. A row that is drawn n times is fitted once, with n times the loss.
        """
        if len(self._long_samples):  # their rows' neighbours matter
            drawn = self._observations.rows(rows)
            own, places, counts = rows, np.arange(len(rows)), np.ones(len(rows), int)
            long_samples, cells = _long_samples(drawn), _cells(drawn)
        else:
            own, places, counts = np.unique(rows, return_inverse=True, return_counts=True)
            long_samples, cells = self._long_samples, self._cells[rows]
        roots = _by_hour(np.sqrt(counts)[:, None])[0]
        own, rules = np.resize(own, len(roots)), _non_negative(len(profiles), len(roots))
        g = np.ascontiguousarray(np.maximum(contributions[own].T, 0))
        f = np.clip(_by_species(profiles), self._f_rules.lower, self._f_rules.upper)
        _, loss, q = _kernel()(
            self._x.take(own, axis=1), self._precision.take(own, axis=1) * roots, long_samples,
            self._cuts[own] * np.maximum(roots, 1), g, rules, f, self._f_rules, tolerance, MAX_ITERATIONS,
        )  # fmt: skip
        return Descent(g.T[places], f, loss, q / max(_expected(cells, profiles), 1))

    def _solve(self, g: Matrix, f: Matrix, tolerance: float) -> tuple[int, float, float]:
        return _kernel()(
            self._x, self._precision, self._long_samples, self._cuts,
            g, self._g_rules, f, self._f_rules, tolerance, MAX_ITERATIONS,
        )  # fmt: skip

    def in_order(self, fit: PmfFit, free: Mask) -> PmfFit:
        """Scale some sources to a mean contribution of 1, and sort them by the signal that they explain.

        Parameters
        ----------
        fit
            A solution of this problem.
        free
            For each source, whether it may be rescaled and moved.
        """
        mean = fit.contributions.mean(axis=0)
        scale = np.where(free & (mean > 0), mean, 1)
        profiles, order = fit.profiles * scale[:, None], np.arange(len(free))
        order[free] = order[free][np.argsort(-(profiles / self.scale).sum(axis=1)[free], kind="stable")]
        return replace(fit, contributions=(fit.contributions / scale)[:, order], profiles=profiles[order])

    def judge(self, contributions: Matrix, profiles: Matrix, converged: bool) -> PmfFit:
        """Return any solution of this problem as a `PmfFit`, with its Q values.

        Parameters
        ----------
        contributions, profiles
            Samples × sources, and sources × species.
        converged
            Passed on to the result.
        """
        r = np.abs(scaled_residuals(self._observations, contributions @ profiles))
        r = r[~np.isnan(r)]
        return PmfFit(
            contributions=contributions,
            profiles=profiles,
            q_true=float(r @ r),
            q_robust=float(r @ np.minimum(r, OUTLIER_CUT)),
            q_expected=_expected(self._cells, profiles),
            converged=converged,
        )
