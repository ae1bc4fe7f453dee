"""Chains that run side by side, and tune their rotations to what all of them have seen."""

import math

import numpy as np

from aerosource_models.bayesian.native.chain import Chain, Trace
from aerosource_models.bayesian.native.rotations import Glide, rotations_among, spread_of
from aerosource_models.bayesian.native.sizes import following
from aerosource_models.parallel import on_all_cores

ACCEPTANCE = 0.5  # share of the proposed rotations, at which their step is aimed
FIRST_STEP, LONGEST_STEP, PATH = 0.2, 1.0, 2.5  # in standard deviations of a velocity; chosen
MOST_STEPS, MOST_STOPS = 60, 1600  # see `Glide`
SEEN_WEIGHT = 0.15  # of the rotations among the draws, beside the room that each draw has; chosen
METRIC_DRAWS, SEEN_DRAWS = 32, 400  # the most from which that room is learnt, and those rotations
ADAPT_EVERY, ADAPT_THINNING = 25, 5  # sweeps


class Team:
    """Some `chains` on one problem, with their sources in the same order."""

    def __init__(self, chains: list[Chain], step: float = FIRST_STEP) -> None:
        self.chains, states = chains, [chain.state for chain in chains]
        self._anchored = chains[0].problem.anchor_weight.sum(axis=1) > 0
        h, w, scale = (np.array([getattr(each, name) for each in states]) for name in ("h", "w", "scale"))
        self.learn(Trace(h[:, :, 1:].mT, w, scale, *np.zeros((3, len(chains)))), step)

    def run(self, draws: int, thinning: int) -> list[Trace]:
        """Make so many `draws` of each chain, with `thinning` sweeps for each."""
        return list(on_all_cores(lambda chain: chain.run(self.glide, draws, thinning), self.chains))

    def warm_up(self, sweeps: int) -> list[Trace]:
        """Run about so many `sweeps`, and return their later half. These draws are not from the posterior."""
        rounds = []
        for done in range(max(sweeps // ADAPT_EVERY, 1)):
            rounds.append(self.run(ADAPT_EVERY // ADAPT_THINNING, ADAPT_THINNING))
            later = [Trace.joined(list(each)) for each in zip(*rounds[len(rounds) // 2 :], strict=True)]
            self.learn(Trace.joined(later), self.better_step(rounds[-1], 2.5 / np.sqrt(1 + done)))
        return later

    def better_step(self, traces: list[Trace], gain: float) -> float:
        """Return a step whose acceptance is nearer to the aim than that of the `traces`."""
        accepted = np.mean([trace.accepted for trace in traces])
        return float(min(self.glide.step * np.exp(gain * (accepted - ACCEPTANCE)), LONGEST_STEP))

    def learn(self, seen: Trace, step: float) -> None:
        """From now on, rotate with this `step`, and as suits the draws `seen`."""
        chain, few, many = self.chains[0], seen.thinned(METRIC_DRAWS), seen.thinned(SEEN_DRAWS)
        spread = spread_of(chain.problem, few.h, few.w, few.scale[:, None] * chain.state.stretch.T)
        # An anchored profile's draws differ by noise and not by a rotation, which its zeros would forbid.
        free = np.repeat(~self._anchored, len(self._anchored))
        spread += SEEN_WEIGHT * rotations_among(many.h, many.w, many.scale) * np.outer(free, free)
        self.glide = Glide.of(
            spread, step, min(math.ceil(PATH / step), MOST_STEPS), MOST_STOPS, following(chain.problem, few.h)
        )
