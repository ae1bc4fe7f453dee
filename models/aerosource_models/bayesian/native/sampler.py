"""Run the native chains until they agree, or their budget ends."""

import copy
from collections.abc import Iterator

import numpy as np

from aerosource_models.bayesian.draws import CHAINS, Draws, Posterior, Scale
from aerosource_models.bayesian.native.chain import Chain, Trace
from aerosource_models.bayesian.problem import Problem
from aerosource_models.bayesian.starts import Start
from aerosource_models.parallel import on_all_cores

BUDGET = 40_000  # sweeps of each chain
SCREENED = 8  # starts, of which the likeliest go on
SCREENING, LEARNING, TUNING = 300, 400, 100  # sweeps
THINNING = 4  # sweeps for each draw at first; it doubles to keep the draws under `MOST_DRAWS`
FIRST_DRAWS, MOST_DRAWS = 250, 600  # of each chain
APART = 4  # standard deviations between the means of two chains, from which they are in different modes
FAR_FROM_AGREEING = 1.15  # R̂ at which the draws so far are given up, each time that they have tripled


def sample(
    problem: Problem, scale: Scale, starts: list[Start], seed: int, budget: int
) -> Iterator[Posterior]:
    """Yield the posterior so far, at growing intervals, until the budget is spent.

    Parameters
    ----------
    problem, scale
        The scaled table with its priors, and the way back to the input's units.
    starts
        At least four starting points, the best first.
    seed
        From it, each chain gets a generator of its own.
    budget
        Iterations of each chain, with its warm-up.
    """
    chains = [
        Chain(problem, start, np.random.default_rng([seed, each, 1]))
        for each, start in enumerate(starts[:SCREENED])
    ]
    density = [trace.density.mean() for trace in on_all_cores(lambda chain: chain.adapt(SCREENING), chains)]
    chains = [chains[each] for each in np.argsort(density)[::-1][:CHAINS]]
    sweeps = SCREENING
    for _ in range(2):
        sweeps += _warm_up(chains, LEARNING)
    draws, thinning, restart_after, moved = None, THINNING, 2 * sweeps, 0
    while True:
        count = FIRST_DRAWS if draws is None else draws.inflation.shape[1] // 3
        count = max(min(count, (budget - sweeps) // thinning), 8)
        traces = _run(chains, count, thinning)
        latest = scale.draws(
            *(np.array([getattr(each, name) for each in traces]) for name in ("h", "w", "precision"))
        )
        draws, sweeps = draws.joined(latest) if draws else latest, sweeps + count * thinning
        aligned = scale.finished(draws)
        yield Posterior(aligned, sweeps, moved)
        if sweeps + thinning > budget:
            return
        if restart_after < sweeps < budget / 2 and aligned.convergence.rhat_max > FAR_FROM_AGREEING:
            moved = max(moved, _gather(chains, traces, aligned))
            sweeps += _warm_up(chains, sweeps // 4)
            draws, restart_after = None, 3 * sweeps
        elif draws.inflation.shape[1] * 4 // 3 > MOST_DRAWS:
            draws, thinning = draws.halved(), 2 * thinning


def _run(chains: list[Chain], draws: int, thinning: int) -> list[Trace]:
    return list(on_all_cores(lambda chain: chain.run(draws, thinning), chains))


def _warm_up(chains: list[Chain], sweeps: int) -> int:
    list(on_all_cores(lambda chain: chain.adapt(sweeps), chains))
    return sweeps


def _gather(chains: list[Chain], traces: list[Trace], draws: Draws) -> int:
    """Chains in other modes go on from where the likeliest one is. Returns how many did.

    With dense profiles there is a mode for each source that might hold what they all have in common.
    """
    best, apart = int(np.argmax([trace.density.mean() for trace in traces])), np.zeros(len(chains), bool)
    for table in (draws.profiles, draws.contributions):
        mean, variance = table.mean(axis=1), table.var(axis=1)
        apart |= ((mean - mean[best]) ** 2 > APART**2 * (variance + variance[best]) / 2).any(axis=(1, 2))
    for each in np.flatnonzero(apart):
        chains[each].state = copy.deepcopy(chains[best].state)
    return int(apart.sum())
