"""Tell which chains are in different modes, and weigh those modes against each other.

The height of a mode does not tell its mass. So a spring on W drags a chain from one mode to the other, and
the work done gives the ratio of their masses, by annealed importance sampling (Neal, 2001). On average each
direction errs to its own side, so the two bracket the answer (Grosse et al., 2015).
"""

import copy
import math

import numpy as np
from scipy.sparse.csgraph import connected_components

from aerosource_models.arrays import Indices, Matrix
from aerosource_models.bayesian.draws import Draws
from aerosource_models.bayesian.native.chain import Chain, Trace
from aerosource_models.bayesian.native.rotations import Glide
from aerosource_models.bayesian.native.team import Team
from aerosource_models.bayesian.problem import Problem
from aerosource_models.parallel import on_all_cores

APART = 4  # standard deviations between the means of two chains, from which they are in different modes
STIFFNESS = 50  # of the spring on a whole profile, over the precision that the draws give it; chosen
TIGHTENING, DRAGGING, SWEEPS = 50, 300, 2  # stages of a journey, and the sweeps in each


def is_apart(one: Draws, other: Draws) -> bool:
    """Whether two sets of draws, with their sources in one order, are in different modes."""
    return any(
        ((a.mean(axis=0) - b.mean(axis=0)) ** 2 > APART**2 * (a.var(axis=0) + b.var(axis=0)) / 2).any()
        for a, b in zip(one.pooled(), other.pooled(), strict=True)
    )


def modes_of(draws: Draws) -> Indices:
    """Return the number of each chain's mode."""
    chains = [draws.of_chains(alone) for alone in np.eye(len(draws.profiles), dtype=bool)]
    apart = np.array([[is_apart(one, other) for one in chains] for other in chains])
    return connected_components(~apart)[1].astype(int)


def log_odds(chains: tuple[Chain, Chain], traces: tuple[Trace, Trace], step: float) -> tuple[float, float]:
    """Return the logarithm of the second mode's mass over the first's, and its standard error.

    Parameters
    ----------
    chains, traces
        A chain in each mode and its latest draws, with the sources in one order. The chains do not move.
    step
        That of their rotations.
    """
    ends = np.array([trace.w.mean(axis=0) for trace in traces])
    variance = np.mean([trace.w.var(axis=0) for trace in traces], axis=0)
    stiffness = STIFFNESS / (ends.shape[2] * variance)
    # A glide that changed on the way would bias the work, so it is tuned before, with the spring on.
    held = [_copy(chain) for chain in chains]
    for chain, end in zip(held, ends, strict=True):
        chain.problem = _with_spring(chain.problem, end, stiffness)
    glides = list(on_all_cores(lambda chain: _tuned(chain, step), held))
    there, back = on_all_cores(
        lambda way: _journey(_copy(chains[way]), glides, ends[way], ends[1 - way], stiffness), (0, 1)
    )
    lower, upper = -there, back
    if math.isfinite(lower + upper):
        return (lower + upper) / 2, math.sqrt(max(upper - lower, 2) / 2)
    # A chain could not be dragged across, as where the fits differ. That leaves the heights.
    heights = float(np.clip(traces[1].density.mean() - traces[0].density.mean(), lower, upper))
    return heights, math.sqrt(traces[0].h[0].size + traces[0].w[0].size)


def _copy(chain: Chain) -> Chain:
    twin = copy.copy(chain)
    twin.state, twin.rng = copy.deepcopy(chain.state), chain.rng.spawn(1)[0]
    return twin


def _tuned(chain: Chain, step: float) -> Glide:
    team = Team([chain], step)
    team.warm_up(100)
    return team.glide


def _with_spring(problem: Problem, centre: Matrix, stiffness: Matrix) -> Problem:
    weight = problem.anchor_weight + stiffness
    anchor = (problem.anchor_weight * problem.anchor + stiffness * centre) / np.where(weight > 0, weight, 1)
    return problem._replace(anchor=anchor, anchor_weight=weight)


def _journey(chain: Chain, glides: list[Glide], start: Matrix, end: Matrix, stiffness: Matrix) -> float:
    """The work to tighten the spring, move it and let it go. Infinite if the chain does not arrive."""
    problem, w, ramp = chain.problem, chain.state.w, np.linspace(0, 1, TIGHTENING) ** 3
    stages = zip(
        np.concatenate([np.zeros(TIGHTENING), np.linspace(0, 1, DRAGGING), np.ones(TIGHTENING)]),
        np.concatenate([ramp, np.ones(DRAGGING), ramp[::-1]]),
        strict=True,
    )
    work = 0.0
    for way, tight in stages:
        centre = start + way * (end - start)
        chain.problem = _with_spring(problem, centre, tight * stiffness)
        work += tight * np.sum(stiffness * (w - centre) ** 2) / 2
        chain.run(glides[chain.rng.integers(len(glides))], 1, SWEEPS)
        work -= tight * np.sum(stiffness * (w - centre) ** 2) / 2
    return work if np.sum(stiffness * ((w - end) ** 2 - (w - start) ** 2)) < 0 else math.inf
