"""Update the profiles, and the scales of their regularised horseshoe (Piironen and Vehtari, 2017)."""

import math

import numpy as np
from numpy.random import Generator

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.bayesian.native.gaussian import (
    LINEAR,
    LOWER,
    MOVE,
    UPPER,
    accepts,
    move_in_box,
    sum_of_logs,
)
from aerosource_models.bayesian.native.state import TINY, State, kernel
from aerosource_models.bayesian.problem import LOCAL_SCALE, SLAB_SHAPE, Problem

CELL_STEP = 2.0  # standard deviation of a proposal, in the logarithm of a horseshoe's scale
BLUNTING = 1e-4  # of the horseshoe's pole at zero, in `profile_slope`; chosen


@kernel
def _sharpness(shrinkage: float, local: float, slab: float) -> float:
    """1/(τ·λ̃)², for the regularised λ̃."""
    return 1 / (shrinkage * local) ** 2 + 1 / slab


@kernel
def _inverse_density(w: float, shrinkage: float, local: float, slab: float) -> float:
    """The reciprocal of a horseshoe entry's prior density, in W and log λ."""
    sharpness = _sharpness(shrinkage, local, slab)
    return (1 + w * w * sharpness) * (1 + (local / LOCAL_SCALE) ** 2) / (local * math.sqrt(sharpness))


@kernel
def profile_density(problem: Problem, state: State, k: int, w: Vector, local: Vector, terms: Vector) -> float:
    """The log prior of one row of W and its log λ, with its anchor. `terms` is scratch space."""
    density, slab, cells, shrinkage = 0.0, state.slab[0], problem.cells, state.shrinkage
    anchor, weight = problem.anchor[k], problem.anchor_weight[k]
    for j in range(len(w)):
        terms[j] = _inverse_density(w[j], shrinkage[j], local[j], slab) if cells[j] else 1.0
        density -= 0.5 * weight[j] * (w[j] - anchor[j]) ** 2 + (0.0 if cells[j] else w[j] / problem.level)
    return density - sum_of_logs(terms, len(w))


@kernel
def _pole(state: State, j: int, w: float) -> float:
    """Given an entry, u = (λ/LOCAL_SCALE)² has about the density 1/((u + s)(u + 1)). Return that s."""
    return 1 / ((state.shrinkage[j] * LOCAL_SCALE) ** 2 * (1 / w**2 + 1 / state.slab[0]))


@kernel
def profile_slope(problem: Problem, state: State, k: int, w: Vector, slope: Vector) -> None:
    """Fill `slope` with about the derivative of a row's log prior, if its λ follow `carry_local_scales`.

    With λ integrated out, an entry's density is near log(s)/(s − 1)·√(1 + √s·(τ·LOCAL_SCALE/c)²)/(1 + W²/c²).
    """
    slab = state.slab[0]
    for j in range(len(w)):
        slope[j] = problem.anchor_weight[k, j] * (problem.anchor[k, j] - w[j])
        if problem.cells[j]:
            square, cut = (state.shrinkage[j] * LOCAL_SCALE) ** 2, slab / (slab + w[j] ** 2)
            s = _pole(state, j, w[j]) + BLUNTING
            in_s = 1 / (s * math.log(s)) - 1 / (s - 1) + square / (4 * (slab * math.sqrt(s) + square * s))
            slope[j] += 2 * w[j] * cut * (in_s * cut / square - 1 / slab)
        else:
            slope[j] -= 1 / problem.level


@kernel
def carry_local_scales(problem: Problem, state: State, w: Matrix, local: Matrix) -> float:
    """Fill `local` with the λ that have, given `w`, the quantiles that the state's have given its own W.

    The quantiles are those of the density in `_pole`. Returns the log Jacobian, in log λ.
    """
    log_jacobian = 0.0
    for k in range(w.shape[0]):
        for j in range(w.shape[1]):
            local[k, j] = state.local[k, j]
            if problem.cells[j]:
                u = (state.local[k, j] / LOCAL_SCALE) ** 2
                s, new_s = _pole(state, j, state.w[k, j]), _pole(state, j, w[k, j])
                log_s, new_log_s = math.log(s), math.log(new_s)
                above = math.log((u + s) / (u + 1)) / log_s
                new_u = -new_s * math.expm1((above - 1) * new_log_s) / math.expm1(above * new_log_s)
                local[k, j] = LOCAL_SCALE * math.sqrt(new_u)
                density = u * (s - 1) / ((u + s) * (u + 1) * log_s)
                new_density = new_u * (new_s - 1) / ((new_u + new_s) * (new_u + 1) * new_log_s)
                log_jacobian += math.log(density / new_density)
    return log_jacobian


@kernel
def update_profiles(rng: Generator, problem: Problem, state: State, pairs: Matrix, linear: Matrix) -> float:
    """Draw W, with each species' sources as one block. Return Q, less the weighted sum of squares of X.

    `pairs` and `linear` are the `normal_equations` of each species, given H.
    """
    w, noise, (sources, species) = state.w, state.precision[0], state.w.shape
    precision, root, box = np.empty((sources, sources)), np.empty((sources, sources)), np.empty((6, sources))
    squares = 0.0
    for j in range(species):
        for a in range(sources):
            for b in range(a + 1):
                precision[a, b] = precision[b, a] = noise * pairs[a * (a + 1) // 2 + b, j]
            precision[a, a] += problem.anchor_weight[a, j]
        for a in range(sources):
            box[LINEAR, a] = noise * linear[a, j] + problem.anchor_weight[a, j] * problem.anchor[a, j]
            for b in range(sources):
                box[LINEAR, a] -= precision[a, b] * w[b, j]
        if problem.cells[j]:
            _update_horseshoe(rng, problem.global_scale, state, j, precision, box)
        # Both priors are scale mixtures of normals, so draw the precision.
        for a in range(sources):
            if problem.cells[j]:
                spread = 1 / _sharpness(state.shrinkage[j], state.local[a, j], state.slab[0])
                prior = 2 * rng.standard_exponential() / (spread + w[a, j] ** 2)
            else:
                prior = _laplace_precision(rng, w[a, j] / problem.level) / problem.level**2
            precision[a, a] += prior
            box[LINEAR, a] -= prior * w[a, j]
            box[LOWER, a], box[UPPER, a] = -w[a, j], np.inf
        move_in_box(rng, precision, box, root)
        for a in range(sources):
            w[a, j] = max(w[a, j] + box[MOVE, a], TINY)
            squares -= 2 * linear[a, j] * w[a, j]
            for b in range(a + 1):
                squares += (2 if a > b else 1) * pairs[a * (a + 1) // 2 + b, j] * w[a, j] * w[b, j]
    return squares


@kernel
def _laplace_precision(rng: Generator, x: float) -> float:
    """Inverse Gaussian with mean 1/x and shape 1, in a form that keeps its digits for a small x."""
    square = rng.standard_normal() ** 2
    variance = x + square / 2 + math.sqrt(square * (x + square / 4))
    return 1 / variance if rng.random() * (variance + x) <= variance else variance / x**2


@kernel
def _update_horseshoe(
    rng: Generator, global_scale: float, state: State, j: int, precision: Matrix, box: Matrix
) -> None:
    """Update one species' λ and τ. `box[LINEAR]` is the slope of the log likelihood, and is kept so."""
    w, local, slab, shrinkage = state.w, state.local, state.slab[0], state.shrinkage[j]
    for a in range(len(w)):
        current = _inverse_density(w[a, j], shrinkage, local[a, j], slab)
        factor = math.exp(CELL_STEP * rng.standard_normal())
        proposed = _inverse_density(w[a, j], shrinkage, factor * local[a, j], slab)
        if rng.random() * proposed < current:
            local[a, j], current = factor * local[a, j], proposed
        # Near zero an entry is held by its own λ, so both move.
        factor = math.exp(CELL_STEP * rng.standard_normal())
        step = (factor - 1) * w[a, j]
        prior = factor * current / _inverse_density(factor * w[a, j], shrinkage, factor * local[a, j], slab)
        if rng.random() < prior * math.exp(step * (box[LINEAR, a] - 0.5 * step * precision[a, a])):
            w[a, j] *= factor
            local[a, j] *= factor
            for b in range(len(w)):
                box[LINEAR, b] -= precision[a, b] * step
    # τ against the λ, so that their products stay.
    factor = math.exp(CELL_STEP / 2 * rng.standard_normal())
    ratio = factor * (global_scale**2 + shrinkage**2) / (global_scale**2 + (factor * shrinkage) ** 2)
    for a in range(len(w)):
        ratio *= (LOCAL_SCALE**2 + local[a, j] ** 2) / (LOCAL_SCALE**2 + (local[a, j] / factor) ** 2) / factor
    if rng.random() < ratio:
        state.shrinkage[j] *= factor
        for a in range(len(w)):
            local[a, j] /= factor


@kernel
def update_slab(rng: Generator, problem: Problem, state: State, terms: Vector) -> None:
    """Make one Metropolis step in the logarithm of the slab's c². `terms` is scratch space."""
    before, log_ratio = state.slab[0], 0.0
    for sign, slab in ((-1, before), (1, before * math.exp(0.7 * rng.standard_normal()))):
        state.slab[0] = slab
        log_ratio -= sign * SLAB_SHAPE * (math.log(slab) + 1 / slab)
        for k in range(len(state.w)):
            log_ratio += sign * profile_density(problem, state, k, state.w[k], state.local[k], terms)
    if not accepts(rng, log_ratio):
        state.slab[0] = before
