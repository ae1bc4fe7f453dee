"""Run the native chains until they agree, or their budget ends."""

import copy
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from aerosource_models.bayesian.diagnostics import LEAST_ESS
from aerosource_models.bayesian.draws import CHAINS, Draws, Mode, Posterior, Scale
from aerosource_models.bayesian.native.chain import Chain, Trace
from aerosource_models.bayesian.native.modes import is_apart, log_odds, modes_of
from aerosource_models.bayesian.native.team import SEEN_DRAWS, Team
from aerosource_models.bayesian.problem import Problem
from aerosource_models.bayesian.starts import Start
from aerosource_models.parallel import on_all_cores

SCREENED = 8  # starts, of which the likeliest of each mode go on
SCREENING, LEARNING, SETTLING = 200, 300, 300  # sweeps
THINNING = 2  # sweeps for each draw at first; it doubles to keep the draws under `MOST_DRAWS`
LEAST_DRAWS, FIRST_DRAWS, MOST_DRAWS = 8, 300, 600  # of each chain
FAR_FROM_AGREEING = 1.3  # R̂ at which the draws so far are given up, each time that they have tripled
Left = list[tuple[float, Draws]]  # modes that chains were moved from, each after its log odds against theirs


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
    rngs = (np.random.default_rng([seed, each, 1]) for each in range(SCREENED))
    chains = _screened([Chain(problem, start, rng) for start, rng in zip(starts, rngs, strict=False)], scale)
    team, left = _gathered(chains, scale, [])
    seen, sweeps = Trace.joined(team.warm_up(SETTLING)), SCREENING + LEARNING + SETTLING
    draws, count, thinning, restart_after = None, FIRST_DRAWS, THINNING, 2 * sweeps
    while True:
        count = max(min(count, (budget - sweeps) // thinning), LEAST_DRAWS)
        traces = team.run(count, thinning)
        latest = _draws(traces, scale)
        draws, sweeps = draws.joined(latest) if draws else latest, sweeps + count * thinning
        aligned = scale.finished(draws)
        yield _posterior(aligned, sweeps, scale, left)
        if sweeps + 2 * LEAST_DRAWS * thinning > budget:
            return
        if (
            restart_after < sweeps < budget / 2 - LEARNING - SETTLING
            and aligned.convergence.rhat_max > FAR_FROM_AGREEING
        ):
            team, left = _gathered(chains, scale, left)
            seen = Trace.joined(team.warm_up(SETTLING))
            draws, count, sweeps, restart_after = None, FIRST_DRAWS, sweeps + LEARNING + SETTLING, 4 * sweeps
            continue
        # Rounds grow longer, so this tuning dies away, and the draws still tend to the posterior.
        seen = Trace.joined([seen.thinned(SEEN_DRAWS), Trace.joined(traces).thinned(SEEN_DRAWS // 2)])
        team.learn(seen, team.better_step(traces, 1.5))
        if draws.inflation.shape[1] * 4 // 3 > MOST_DRAWS:
            draws, thinning = draws.halved(), 2 * thinning
        wanting = LEAST_ESS / aligned.convergence.ess_min - 1
        count = round(draws.inflation.shape[1] * np.clip(wanting, 1 / 8, 1 / 3))


def _draws(traces: list[Trace], scale: Scale) -> Draws:
    return scale.draws(
        *(np.array([getattr(each, name) for each in traces]) for name in ("h", "w", "precision"))
    )


def _screened(chains: list[Chain], scale: Scale) -> list[Chain]:
    """After a short run: the likeliest chain of each mode, and then the likeliest of the rest."""
    _, traces, draws = _each_alone(chains, SCREENING, scale)
    ranked = np.argsort([-trace.density.mean() for trace in traces])
    modes = modes_of(draws)[ranked]
    repeats = [mode in modes[:place] for place, mode in enumerate(modes)]
    return [chains[each] for each in ranked[np.argsort(repeats, kind="stable")][:CHAINS]]


def _each_alone(chains: list[Chain], sweeps: int, scale: Scale) -> tuple[float, list[Trace], Draws]:
    """Warm each chain up alone, and give their sources one order. Returns their usual step and draws."""
    teams = [Team([chain]) for chain in chains]
    traces = list(on_all_cores(lambda team: team.warm_up(sweeps)[0], teams))
    draws = _draws(traces, scale)
    orders = draws.orders(scale.free, like=draws)  # not by mass, which depends on the species' units
    for chain, order in zip(chains, orders, strict=True):
        chain.reorder(order)
    traces = [trace.reordered(order) for trace, order in zip(traces, orders, strict=True)]
    return (
        float(np.median([team.glide.step for team in teams])),
        traces,
        scale.finished(_draws(traces, scale)),
    )


def _gathered(chains: list[Chain], scale: Scale, left: Left) -> tuple[Team, Left]:
    """Move the chains to the heaviest of their modes. Returns their team, and all the modes left so far.

    With dense profiles there is a mode for each source that might hold what they all have in common.
    """
    step, traces, draws = _each_alone(chains, LEARNING, scale)
    modes = modes_of(draws)
    first = np.unique(modes, return_index=True)[1]
    usual, odds = first[np.bincount(modes).argmax()], np.zeros(len(first))
    for mode, each in enumerate(first):
        if each != usual:
            found, error = log_odds((chains[usual], chains[each]), (traces[usual], traces[each]), step)
            odds[mode] = found / math.sqrt(1 + math.pi * error**2 / 8)  # to be expected (MacKay, 1992)
    heaviest = odds.argmax()
    for each in np.flatnonzero(modes != heaviest):
        chains[each].state = copy.deepcopy(chains[first[heaviest]].state)
    lighter = [(odds[mode], draws.of_chains(modes == mode)) for mode in range(len(odds)) if mode != heaviest]
    return Team(chains, step), [(own - odds[heaviest], its_draws) for own, its_draws in left + lighter]


def _posterior(draws: Draws, sweeps: int, scale: Scale, left: Left) -> Posterior:
    """A mode that the chains have gone on to visit is in their draws, and a mode left twice counts once."""
    kept: Left = []
    for odds, unaligned in left[::-1]:
        own = scale.finished(unaligned, draws)
        if all(is_apart(own, other) for other in (draws, *(each for _, each in kept))):
            kept.append((odds, own))
    weights = softmax([0, *(odds for odds, _ in kept)])[1:].tolist()
    modes = [Mode(weight, own) for weight, (_, own) in zip(weights, kept, strict=True)]
    return Posterior(draws, sweeps, other_modes=tuple(sorted(modes, key=lambda mode: -mode.weight)))
