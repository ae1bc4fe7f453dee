"""One chain of the native sampler."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.bayesian.native.gaussian import normal_equations
from aerosource_models.bayesian.native.profiles import update_profiles, update_slab
from aerosource_models.bayesian.native.rotations import Glide, rescale, rotate, rotations_among, spread_of
from aerosource_models.bayesian.native.series import set_stretch, update_series
from aerosource_models.bayesian.native.state import State, kernel
from aerosource_models.bayesian.problem import NOISE_SHAPE, Problem
from aerosource_models.bayesian.starts import Start

PROFILE_UPDATES = 2  # in a sweep; they share their normal equations, and so cost little
ACCEPTANCE = 0.6  # share of the proposed rotations, at which their steps are aimed
FIRST_STEP, LONGEST_STEP, STEPS, MOST_STOPS = 0.2, 1.0, 30, 800  # see `Glide`; chosen
SEEN_WEIGHT = 0.5
METRIC_DRAWS = 30  # the most from which a metric is learnt
ADAPT_EVERY, ADAPT_THINNING = 25, 5  # sweeps


class Trace(NamedTuple):
    """One row for each draw. `density` is the log likelihood and the contributions' log prior."""

    h: Matrix
    w: Matrix
    scale: Matrix
    precision: Vector
    density: Vector
    accepted: Vector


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
        self._learn(FIRST_STEP, start.h[None], start.w[None], start.scale[None])

    def _learn(self, step: float, h: Matrix, w: Matrix, scale: Matrix) -> None:
        spread = spread_of(self.problem, h, w, scale[:, None] * self.state.stretch.T)
        spread += SEEN_WEIGHT * rotations_among(h, w, scale)
        self.glide = Glide.of(spread, min(step, LONGEST_STEP), STEPS, MOST_STOPS)

    def run(self, draws: int, thinning: int) -> Trace:
        """Make so many `draws`, with `thinning` sweeps for each."""
        (samples, species), sources = self.problem.values.shape, len(self.state.w)
        shapes = (samples, sources), (sources, species), (sources,), (), (), ()
        trace = Trace(*(np.empty((draws, *shape)) for shape in shapes))
        _run(self.rng, self.problem, self.state, self.glide, thinning, trace)
        return trace

    def adapt(self, sweeps: int) -> Trace:
        """Run about so many `sweeps`, tuning the rotations. The draws are not from the posterior."""
        traces = []
        for done in range(max(sweeps // ADAPT_EVERY, 1)):
            traces.append(self.run(ADAPT_EVERY // ADAPT_THINNING, ADAPT_THINNING))
            later = Trace(*map(np.concatenate, zip(*traces[len(traces) // 2 :], strict=True)))
            change = 2.5 / np.sqrt(1 + done) * (traces[-1].accepted.mean() - ACCEPTANCE)
            some = slice(None, None, -math.ceil(len(later.h) / METRIC_DRAWS))
            self._learn(self.glide.step * np.exp(change), later.h[some], later.w[some], later.scale[some])
        return later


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
            trace.accepted[draw] += rotate(rng, problem, state, glide, terms) / thinning
            log_prior = rescale(rng, problem, state, terms)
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
