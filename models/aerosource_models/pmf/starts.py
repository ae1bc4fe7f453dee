"""PMF in one call: the best of several random starts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aerosource_models.arrays import Matrix
from aerosource_models.observations import Bounds, Observations
from aerosource_models.parallel import on_all_cores
from aerosource_models.pmf.solver import TOLERANCE, PmfFit, Solver


def fit_pmf(
    observations: Observations,
    sources: int,
    *,
    starts: int = 20,
    seed: int = 0,
    robust: bool = True,
    profile_bounds: Bounds | None = None,
    contribution_bounds: Bounds | None = None,
    guesses: Sequence[Matrix] = (),
    tolerance: float = TOLERANCE,
) -> PmfFit:
    """Fit a positive matrix factorisation from many starts, and return the best solution.

    PMF finds contributions G and profiles F, neither of them negative, such that the table X is close to
    G·F. It minimises Q, the sum of the squared residuals, each divided by its uncertainty (Paatero and
    Tapper, 1994).

    Parameters
    ----------
    observations
        The concentrations and their uncertainties, samples × species. Missing cells have no weight.
    sources
        The number of sources (factors): from 1 up to the number of samples or of species, whichever is
        smaller.
    starts
        The number of random starts. It may be 0 if there are `guesses`.
    seed
        Of the random starts. One seed gives one result, on any number of cores.
    robust
        Whether to downweight cells whose scaled residual is beyond ±4 (Paatero, 1997), as EPA PMF 5 does.
    profile_bounds
        Constraints on F, sources × species, such as an a-value from `Bounds.around`. By default, F is only
        held non-negative.
    contribution_bounds
        Constraints on G, samples × sources, with the same default.
    guesses
        Profiles from which to start as well, each sources × species.
    tolerance
        A start has converged when an iteration lowers the loss by less than this share of it.

    Returns
    -------
    PmfFit
        The start with the lowest Q(robust), or Q(true) if `robust` is false. Unconstrained sources have
        contributions of mean 1, as in EPA PMF 5, and are sorted by the signal that they explain, largest
        first. A source with bounds on its profile keeps its place and scale. With `contribution_bounds`,
        all sources do.

    Raises
    ------
    ValueError
        If the number of sources is out of range, there is no start, the bounds have the wrong shape, or no
        start reaches a finite Q.

    Notes
    -----
    The solver is this project's own, and not ME-2: weighted coordinate descent, with the extrapolation of
    Ang and Gillis (2019). The first call compiles it, which takes some seconds.

    References
    ----------
    Paatero, P. and Tapper, U. (1994). Positive matrix factorization: a non-negative factor model with
    optimal utilization of error estimates of data values. *Environmetrics* 5, 111–126.

    Paatero, P. (1997). Least squares formulation of robust, non-negative factor analysis. *Chemometrics and
    Intelligent Laboratory Systems* 37, 23–35.

    Ang, A. and Gillis, N. (2019). Accelerating nonnegative matrix factorization algorithms using
    extrapolation. *Neural Computation* 31, 417–439.

    Examples
    --------
    >>> import numpy as np
    >>> from aerosource_models.observations import Observations
    >>> from aerosource_models.pmf import fit_pmf
    >>> rng = np.random.default_rng(0)
    >>> exact = rng.exponential(size=(200, 2)) @ np.array([[5, 2, 1, 0, 0], [0, 0, 2, 1, 3]])
    >>> sigma = 0.05 * exact + 0.02
    >>> fit = fit_pmf(Observations.of(rng.normal(exact, sigma), sigma), sources=2)
    >>> fit.contributions.shape, fit.profiles.shape, fit.converged
    ((200, 2), (2, 5), True)
    """
    hours, species = observations.values.shape
    if not 1 <= sources <= min(hours, species):
        raise ValueError(f"{hours} samples of {species} species cannot hold {sources} sources")
    if starts + len(guesses) < 1:
        raise ValueError("at least one start is needed: a random one, or profiles to start from")
    solver = Solver(observations, sources, robust, profile_bounds, contribution_bounds)

    def run(start: int) -> PmfFit:
        rng = np.random.default_rng([seed, start])
        return solver.fit(guesses[start - starts] if start >= starts else None, rng, tolerance)

    best, qs = None, []
    for fit in on_all_cores(run, range(starts + len(guesses))):
        qs.append(fit.q_robust if robust else fit.q_true)
        if qs[-1] < min(qs[:-1], default=np.inf):
            best = fit
    if best is None:
        raise ValueError("the fit overflowed: check that the uncertainties are in the values' unit")
    unbounded = np.full(sources, contribution_bounds is None)
    if profile_bounds:
        unbounded &= ~profile_bounds.lower.any(axis=1) & np.isinf(profile_bounds.upper).all(axis=1)
    return replace(solver.in_order(best, unbounded), q_of_starts=tuple(qs))
