"""Moves that leave the fit H·W as it is. Gibbs updates alone creep along them.

A rotation is W ← exp(tA)·W and H ← H·exp(−tA). A's diagonal is zero, so the Jacobian is 1, and only the
priors and the bounds hold it. Dense profiles are pressed against a few bounds, between which a random step of
any direction goes nowhere. So all rotations are made at once, by Hamiltonian Monte Carlo that bounces off the
bounds (Neal, 2011). A velocity is A, row by row, with the rates of the walks' log scales on its diagonal.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.bayesian.native.gaussian import accepts
from aerosource_models.bayesian.native.profiles import carry_local_scales, profile_density, profile_slope
from aerosource_models.bayesian.native.series import series_density, series_slope
from aerosource_models.bayesian.native.state import State, kernel
from aerosource_models.bayesian.problem import SCALE_SPREAD, Problem
from aerosource_models.matmul import copy_into, times, times_transposed

AT_BOUND = 1e-5  # share of a step, within which a bound counts as reached
MOST_TERMS = 30  # of the series of exp(tA); a rotation that needs more is far too long
BOUNDS_WEIGHT = 0.5  # of the distances from the bounds in the metric, beside the priors' information; chosen


class Glide(NamedTuple):
    """How a chain rotates.

    Attributes
    ----------
    metric, spread, root
        The precision of a velocity, its inverse, and that one's Cholesky factor.
    step, steps
        The length of a leapfrog step, and about how many make a path.
    most_stops
        A path that stops more often to look for a bound is given up.
    follows
        See `sizes.rescale`.
    """

    metric: Matrix
    spread: Matrix
    root: Matrix
    step: float
    steps: int
    most_stops: int
    follows: Matrix

    @classmethod
    def of(cls, spread: Matrix, step: float, steps: int, most_stops: int, follows: Matrix) -> Self:
        """Return the glide with this `spread`."""
        root = np.linalg.cholesky(spread).astype(float)
        inverse = solve_triangular(root, np.eye(len(root)), lower=True)
        return cls(inverse.T @ inverse, spread, root, step, steps, most_stops, follows)


def spread_of(problem: Problem, h: Matrix, w: Matrix, widths: Matrix) -> Matrix:
    """Return how far the priors and the bounds let some draws rotate, as the covariance of a velocity.

    For each draw it is the inverse of the priors' information and the bounds' Dikin ellipsoid.

    Parameters
    ----------
    problem
        The table and its priors.
    h, w, widths
        The draws of H, of W, and of the width of each step of H.
    """
    (draws, sources, _), walk = w.shape, problem.series > 0
    places = np.arange(sources * sources)
    metric, steps = np.zeros((draws, len(places), len(places))), np.diff(h, axis=1, prepend=0) if walk else h
    for k in range(sources):
        row, column, others = (
            places[k * sources : (k + 1) * sources],
            places[k::sources],
            np.arange(sources) != k,
        )
        near, moved = BOUNDS_WEIGHT / w[:, k, None] ** 2 + problem.anchor_weight[k], w * others[:, None]
        metric[:, row[:, None], row] += (moved * near) @ moved.mT
        z, shares = steps / widths[:, :, k, None], h * others / h[:, :, k, None]
        metric[:, column[:, None], column] += z.mT @ (z / (1 + walk * z[:, :, k, None] ** 2))
        metric[:, column[:, None], column] += BOUNDS_WEIGHT * shares.mT @ shares
        metric[:, row[k], row[k]] += SCALE_SPREAD**-2
    size = np.sqrt(np.einsum("daa->da", metric))
    sizes = size[:, :, None] * size[:, None]
    return (np.linalg.inv(metric / sizes + 1e-9 * np.eye(len(places))) / sizes).mean(axis=0)


def rotations_among(h: Matrix, w: Matrix, scale: Matrix) -> Matrix:
    """Return the covariance of the rotations by which some draws differ. It shows the longest ridges."""
    mean, diagonal = h.mean(axis=0), np.arange(w.shape[1])
    sizes = w.sum(axis=2) / w.sum(axis=2).mean(axis=0)
    rotations = -np.linalg.pinv(mean) @ (h * sizes[:, None])
    own = -rotations[:, diagonal, diagonal]
    rotations /= np.maximum(own, 0.1)[:, None]
    rotations[:, diagonal, diagonal] = np.log(scale * sizes / np.maximum(own, 0.1))
    flat = rotations.reshape(len(h), -1)
    flat -= flat.mean(axis=0)
    return flat.T @ flat / len(h)


class _Path(NamedTuple):
    """Where a glide is, and its scratch space."""

    h: Matrix
    w: Matrix
    scale: Vector
    velocity: Vector
    rate_h: Matrix
    rate_w: Matrix
    squares: Matrix  # 5 × sources × sources; the last is A
    normal: Vector  # of the bound last met, or the slope of the log density
    push: Vector


@kernel
def rotate(rng: Generator, problem: Problem, state: State, glide: Glide, terms: Vector) -> bool:
    """Try one path, and return whether it was accepted. `terms` is scratch space."""
    sources, size = len(state.w), len(glide.metric)
    path = _Path(
        state.h.copy(),
        state.w.copy(),
        state.scale.copy(),
        np.empty(size),
        np.empty_like(state.h),
        np.empty_like(state.w),
        np.empty((5, sources, sources)),
        np.empty(size),
        np.empty(size),
    )
    for a in range(size):
        path.push[a] = rng.standard_normal()
    _apply(glide.root, path.push, path.velocity)
    log_ratio, stops = _kinetic_energy(glide, path), 0
    step, steps = glide.step * (0.5 + rng.random()), glide.steps
    _kick(problem, state, glide, path, step / 2, terms)
    for done in range(steps):
        left = step
        while left > 0 or not _is_inside(path.h, path.w):
            stops += 1
            time = _until_bound(path, left)
            if time < left and abs(time) < AT_BOUND * step:
                _bounce(glide, path)
            elif _advance(path, time):
                left -= time
            else:
                return False
            if stops > glide.most_stops:
                return False
        _kick(problem, state, glide, path, step if done < steps - 1 else step / 2, terms)

    local, walk = path.rate_w, problem.series > 0
    log_ratio += carry_local_scales(problem, state, path.w, local) - _kinetic_energy(glide, path)
    for k in range(sources):
        log_ratio += profile_density(problem, state, k, path.w[k], local[k], terms)
        log_ratio -= profile_density(problem, state, k, state.w[k], state.local[k], terms)
        stretch = state.stretch[k]
        log_ratio += series_density(walk, problem.log_scale, path.h[k], path.scale[k], stretch, terms)
        log_ratio -= series_density(walk, problem.log_scale, state.h[k], state.scale[k], stretch, terms)
    if not accepts(rng, log_ratio):
        return False
    copy_into(path.h, state.h)
    copy_into(path.w, state.w)
    copy_into(local, state.local)
    for k in range(sources):
        state.scale[k] = path.scale[k]
    return True


@kernel
def _apply(matrix: Matrix, vector: Vector, out: Vector) -> None:
    times_transposed(matrix, vector.reshape(1, -1), out.reshape(-1, 1))


@kernel
def _inner(one: Vector, other: Vector) -> float:
    total = 0.0
    for a in range(len(one)):
        total += one[a] * other[a]
    return total


@kernel
def _kinetic_energy(glide: Glide, path: _Path) -> float:
    _apply(glide.metric, path.velocity, path.push)
    return _inner(path.velocity, path.push) / 2


@kernel
def _kick(problem: Problem, state: State, glide: Glide, path: _Path, time: float, terms: Vector) -> None:
    """Change the velocity by the slope of the log density."""
    (sources, columns), slope, of_w, of_h = path.h.shape, path.normal, path.squares[0], path.squares[1]
    for k in range(sources):
        profile_slope(problem, state, k, path.w[k], path.rate_w[k])
        series_slope(problem.series > 0, path.h[k], path.scale[k], state.stretch[k], path.rate_h[k], terms)
    times_transposed(path.rate_w, path.w, of_w)
    times_transposed(path.h, path.rate_h, of_h)
    for a in range(sources):
        for b in range(sources):
            slope[a * sources + b] = of_w[a, b] - of_h[a, b]
        # To stretch a series with its scale only divides its density, which gives the slope in the scale.
        offset = math.log(path.scale[a]) - problem.log_scale
        slope[a * sources + a] = 1 - columns - of_h[a, a] - offset / SCALE_SPREAD**2
    _apply(glide.spread, slope, path.push)
    for a in range(len(slope)):
        path.velocity[a] += time * path.push[a]


@kernel
def _until_bound(path: _Path, most: float) -> float:
    """The time until an entry is zero at its present rate, if that is under `most`; `normal` is then set.

    It is negative if an entry is past zero. So to advance by it again and again is Newton's method.
    """
    sources, generator = len(path.w), path.squares[-1]
    for a in range(sources):
        for b in range(sources):
            generator[a, b] = path.velocity[a * sources + b] * (a != b)
    times(generator, path.w, path.rate_w)
    times(generator.T, path.h, path.rate_h)
    time, k, j = _first_zero(path.w, path.rate_w, 1.0, most)
    time, column, i = _first_zero(path.h, path.rate_h, -1.0, time)
    for a in range(len(path.normal)):
        path.normal[a] = 0
    for a in range(sources):
        if column >= 0:
            path.normal[a * sources + column] = path.h[a, i] * (a != column)
        elif k >= 0:
            path.normal[k * sources + a] = path.w[a, j] * (a != k)
    return time


@kernel
def _is_inside(h: Matrix, w: Matrix) -> bool:
    inside = len(h)  # as the first column is 0
    for table in (h, w):
        for k in range(len(table)):
            for i in range(table.shape[1]):
                inside += table[k, i] > 0
    return inside == h.size + w.size


@kernel
def _first_zero(values: Matrix, rates: Matrix, sign: float, time: float) -> tuple[float, int, int]:
    row = column = -1
    for k in range(len(values)):
        own, rate, crossing = values[k], rates[k], 0
        for i in range(len(own)):  # this one vectorises, and most rows have none
            crossing += (own[i] + sign * time * rate[i] < 0) & (sign * rate[i] < 0)
        for i in range(len(own) if crossing else 0):
            if own[i] + sign * time * rate[i] < 0 and sign * rate[i] < 0:
                time, row, column = -sign * own[i] / rate[i], k, i
    return time, row, column


@kernel
def _bounce(glide: Glide, path: _Path) -> None:
    _apply(glide.spread, path.normal, path.push)
    share = 2 * _inner(path.normal, path.velocity) / _inner(path.normal, path.push)
    for a in range(len(path.push)):
        path.velocity[a] -= share * path.push[a]


@kernel
def _advance(path: _Path, time: float) -> bool:
    """Rotate for so long, unless that is far too long."""
    sources, generator = len(path.w), path.squares[-1]
    forward, back, term, next_term = path.squares[0], path.squares[1], path.squares[2], path.squares[3]
    for a in range(sources):
        for b in range(sources):
            forward[a, b] = back[a, b] = term[a, b] = a == b
        path.scale[a] *= math.exp(time * path.velocity[a * sources + a])
    for order in range(1, MOST_TERMS):
        size, factor, sign = 0.0, time / order, 1 - 2 * (order % 2)
        for a in range(sources):
            for b in range(sources):
                total = 0.0
                for c in range(sources):
                    total += term[a, c] * generator[c, b]
                next_term[a, b] = total = total * factor
                forward[a, b] += total
                back[b, a] += sign * total
                size += abs(total)
        term, next_term = next_term, term
        if size < 1e-12:
            times(forward, path.w, path.rate_w)
            times(back, path.h, path.rate_h)
            copy_into(path.rate_w, path.w)
            copy_into(path.rate_h, path.h)
            return True
    return False
