"""Fit one table with a Bayesian model, on either engine."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from aerosource_models.arrays import Mask, Matrix, Vector
from aerosource_models.bayesian import stan_engine
from aerosource_models.bayesian.draws import CHAINS, Posterior, Scale
from aerosource_models.bayesian.family import METHODS
from aerosource_models.bayesian.problem import Anchors, Problem
from aerosource_models.bayesian.starts import pmf_starts
from aerosource_models.observations import Bounds, Observations
from aerosource_models.parallel import single_threaded_blas
from aerosource_models.pmf.rotation import draw_rotations
from aerosource_models.pmf.solver import OUTLIER_CUT, scaled_residuals

Engine = Literal["native", "stan"]
BUDGETS = {"native": 40_000, "stan": stan_engine.BUDGET}  # iterations of each chain
MOST_UNKNOWNS = 50_000  # entries of F and G, whose draws then take about 2 GB
# Share of PMF's margins by which a rotation may pass zero, as the draws scatter already; tuned with those.
ROTATION_MARGIN = 0.4


def fit_bayesian(
    observations: Observations,
    sources: int,
    method: str = "bamf-hs",
    *,
    engine: Engine = "native",
    times: Vector | None = None,
    anchors: Anchors | None = None,
    sparse: Mask | None = None,
    given: Matrix | None = None,
    summed: Mask | None = None,
    starts: int = 20,
    seed: int = 0,
    budget: int | None = None,
    on_round: Callable[[Posterior], None] = lambda posterior: None,
) -> Posterior:
    """Fit a table of concentrations with a Bayesian receptor model, by Markov chain Monte Carlo.

    The default is BAMF+HS (Via et al., 2026). Each source's contributions follow a random walk in time
    (Rusanen et al., 2024), and a regularised horseshoe prior (Piironen and Vehtari, 2017) makes the profiles
    sparse. Four chains start from PMF solutions, and run until they converge or their budget is spent.

    Parameters
    ----------
    observations
        Values and uncertainties, samples × species, with one row for each sample. Each species may have its
        own unit. Missing values are left out of the likelihood.
    sources
        The number of sources. Sources × (samples + species) may be 50,000 at most.
    method
        ``"bamf-hs"``, ``"bamf"``, ``"bmf-hs"`` or ``"bmf"``. Stan also has ``"bamf-ar1"``, ``"bamf-gs"``,
        ``"bamf-lasso"``, ``"bamf-spike-slab"``, and the chemical mass balances ``"cmb"`` and ``"cmb-hs"``.
    engine
        ``"native"``, or ``"stan"``, which needs CmdStan.
    times
        The time of each sample, as increasing numbers in any unit. By default they are evenly spaced.
    anchors
        Known profiles. By default all sources are free.
    sparse
        For each species, whether the method's sparsity prior applies to it. By default it applies to all.
    given
        The known contributions, samples × sources. Only ``"cmb"`` and ``"cmb-hs"`` take them, and need them.
    summed
        For each species, whether it counts in a free profile's sum of 1. By default all do; a total must not.
    starts
        The number of random PMF starts, of which the best start the chains. At least four are made.
    seed
        One seed gives one result, on any number of cores.
    budget
        The limit on each chain's iterations, with its warm-up: by default 40,000, or 4,000 in Stan.
        However small it is, a chain warms up and makes a few draws.
    on_round
        Called with the posterior so far, each time that convergence is checked.

    Returns
    -------
    Posterior
        The draws, with their means and 90% intervals. It is returned even if the chains have not converged,
        so check ``convergence.reached``.

    Raises
    ------
    ValueError
        If the table is too large, the arguments do not suit it or each other, or the fit overflows.
    aerosource_models.bayesian.stan_engine.StanError
        If Stan is asked for, and is not installed or fails.

    Notes
    -----
    Without anchors, the priors choose among rotations that fit equally well, and the draws stay close to
    that choice. So the intervals also take in the other rotations, and are wider than the draws' percentiles.

    References
    ----------
    Via, M., et al. (2026). Chemical sparsity in Bayesian receptor models for aerosol source apportionment.
    Atmos. Meas. Tech. 19. https://doi.org/10.5194/amt-19-2175-2026

    Rusanen, A., et al. (2024). A novel probabilistic source apportionment approach: Bayesian auto-correlated
    matrix factorization. Atmos. Meas. Tech. 17, 1251–1277. https://doi.org/10.5194/amt-17-1251-2024

    Piironen, J. and Vehtari, A. (2017). Sparsity information and regularization in the horseshoe and other
    shrinkage priors. Electronic Journal of Statistics 11, 5018–5051.
    """
    if method not in METHODS or engine not in BUDGETS:
        raise ValueError(f"the methods are {', '.join(METHODS)}, and the engines {' and '.join(BUDGETS)}")
    if engine == "native" and not METHODS[method].is_native:
        raise ValueError(f"only the engine 'stan' has {method}")
    from aerosource_models.bayesian.native import sampler  # only a fit needs numba

    check_size(observations, sources)
    problem = Problem.of(observations, sources, METHODS[method], times, anchors, sparse, given)
    scale = Scale.of(problem, anchors, given, summed)
    rounds = (sampler if engine == "native" else stan_engine).sample(
        problem, scale, pmf_starts(problem, max(starts, CHAINS), seed), seed, budget or BUDGETS[engine]
    )
    with single_threaded_blas():
        for posterior in rounds:
            draws = posterior.draws
            if not all(
                np.isfinite(each).all() for each in (draws.profiles, draws.contributions, draws.inflation)
            ):
                raise ValueError("the fit overflowed: check that the uncertainties are in the values' unit")
            on_round(posterior)
            if posterior.convergence.reached:
                break
        if sources == 1 or not scale.free.any():
            return posterior
        # The chains have explored what an anchor allows, so only the other profiles rotate.
        g, f = (each.mean(axis=(0, 1), dtype=float) for each in (draws.contributions, draws.profiles))
        held = Bounds.around(np.where(scale.free[:, None], np.nan, f), 0.0)
        rotations = draw_rotations(
            observations, g, f, seed, profile_bounds=held, free=scale.free, margin=ROTATION_MARGIN
        )
    return replace(posterior, rotations=rotations, summed=summed)


def check_size(observations: Observations, sources: int) -> None:
    """Raise `ValueError` if the draws of so many `sources` for these `observations` need too much memory."""
    unknowns = sources * sum(observations.values.shape)
    if unknowns > MOST_UNKNOWNS:
        raise ValueError(
            f"sources × (samples + species) is {unknowns:,}, over the limit of {MOST_UNKNOWNS:,} for a "
            "Bayesian fit; split the table, or average it"
        )


def prepare(engine: Engine) -> None:
    """Compile what the `engine` needs, unless that has been done."""
    if engine == "stan":
        stan_engine.compiled_program()
    else:
        fit_bayesian(Observations.of(np.eye(2), np.ones((2, 2))), 1, budget=1)


def without_outliers(observations: Observations, fitted: Matrix) -> Observations:
    """Return the observations with a larger uncertainty for outliers, so that they weigh as in robust PMF.

    Where a scaled residual r lies beyond ±4, σ is multiplied by the square root of a quarter of its size.

    Parameters
    ----------
    observations
        Samples × species.
    fitted
        Their fit by robust PMF, of the same shape and units.
    """
    excess = np.fmax(np.abs(scaled_residuals(observations, fitted)) / OUTLIER_CUT, 1)
    return replace(observations, uncertainty=observations.uncertainty * np.sqrt(excess))
