"""One chain of the native sampler."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from aerosource_models.arrays import Indices, Matrix, Vector
from aerosource_models.bayesian.native.gaussian import normal_equations
from aerosource_models.bayesian.native.profiles import update_profiles, update_slab
from aerosource_models.bayesian.native.rotations import Glide, rotate
from aerosource_models.bayesian.native.series import set_stretch, update_series
from aerosource_models.bayesian.native.sizes import rescale
from aerosource_models.bayesian.native.state import State, kernel
from aerosource_models.bayesian.problem import NOISE_SHAPE, Problem
from aerosource_models.bayesian.starts import Start

PROFILE_UPDATES = 2  # in a sweep; they share their normal equations, and so cost little


class Trace(NamedTuple):
    """One row for each draw.

    `density` is the log likelihood and the contributions' log prior. `accepted` is a share of the rotations.
    """

    h: Matrix
    w: Matrix
    scale: Matrix
    precision: Vector
    density: Vector
    accepted: Vector

    @classmethod
    def joined(cls, traces: list[Self]) -> Self:
        """Return the draws of all the `traces`, one after another."""
        return cls(*map(np.concatenate, zip(*traces, strict=True)))

    def reordered(self, order: Indices) -> Self:
        """Return the draws with their sources in this `order`."""
        return self._replace(h=self.h[:, :, order], w=self.w[:, order], scale=self.scale[:, order])

    def thinned(self, most: int) -> Self:
        """Return at `most` so many draws, evenly spaced and ending with the last."""
        return type(self)(*(table[:: -math.ceil(len(table) / most)][::-1].copy() for table in self))


class Chain:
    """A chain on a `problem`, from a `start`. One sweep makes each kind of move once."""

    def __init__(self, problem: Problem, start: Start, rng: Generator) -> None:
        self.problem, self.rng = problem, rng
        samples, sources = start.h.shape
        self.state = State(
            np.ascontiguousarray(np.vstack([np.zeros(sources), start.h]).T),
            np.array(start.w, order="C"),
            start.scale.copy(),
            start.growth.copy(),
            np.empty((sources, samples)),
            np.array(start.local, order="C"),
            start.shrinkage.copy(),
            np.array([start.slab]),
            np.array([start.precision]),
        )
        for k in range(sources):
            set_stretch(problem.steps, start.growth[k], self.state.stretch[k])

    def reorder(self, order: Indices) -> None:
        """Put the sources in this `order`. Only those without an anchor may change places."""
        for table in self.state[: State._fields.index("shrinkage")]:
            table[:] = table[order]

    def run(self, glide: Glide, draws: int, thinning: int) -> Trace:
        """Make so many `draws`, with `thinning` sweeps for each."""
        (samples, species), sources = self.problem.values.shape, len(self.state.w)
        shapes = (samples, sources), (sources, species), (sources,), (), (), ()
        trace = Trace(*(np.empty((draws, *shape)) for shape in shapes))
        _run(self.rng, self.problem, self.state, glide, thinning, trace)
        return trace


@kernel
def _run(
    rng: Generator,
    problem: Problem,
    state: State,
    glide: Glide,
    thinning: int,
    trace: Trace,
) -> None:
    (samples, species), sources = problem.values.shape, len(state.w)
    terms, squares, cells = np.empty(max(samples, species)), 0.0, 0
    weight, weighted = np.zeros((samples + 1, species)), np.zeros((samples + 1, species))
    weight_t, weighted_t = np.empty((species, samples)), np.empty((species, samples))
    for i in range(samples):
        for j in range(species):
            weight[i + 1, j] = weight_t[j, i] = problem.weight[i, j]
            weighted[i + 1, j] = weighted_t[j, i] = problem.weight[i, j] * problem.values[i, j]
            squares += weighted_t[j, i] * problem.values[i, j]
            cells += problem.weight[i, j] > 0
    q_true, log_prior = 0.0, 0.0
    for draw in range(len(trace.h)):
        trace.accepted[draw] = 0
        for _ in range(thinning):
            pairs, linear = normal_equations(weight_t, weighted_t, state.w)
            update_series(rng, problem, state, pairs, linear, terms)
            pairs, linear = normal_equations(weight, weighted, state.h)
            for _ in range(PROFILE_UPDATES):
                q_true = max(squares + update_profiles(rng, problem, state, pairs, linear), 0.0)
            update_slab(rng, problem, state, terms)
            state.precision[0] = rng.standard_gamma(NOISE_SHAPE + cells / 2) / (NOISE_SHAPE + q_true / 2)
            log_prior = rescale(rng, problem, state, glide.follows, pairs, linear, terms)
            trace.accepted[draw] += rotate(rng, problem, state, glide, terms) / thinning
        trace.precision[draw] = state.precision[0]
        trace.density[draw] = (
            log_prior + (cells * np.log(state.precision[0]) - state.precision[0] * q_true) / 2
        )
        for k in range(sources):
            trace.scale[draw, k] = state.scale[k]
            for i in range(samples):
                trace.h[draw, i, k] = state.h[k, i + 1]
            for j in range(species):
                trace.w[draw, k, j] = state.w[k, j]
