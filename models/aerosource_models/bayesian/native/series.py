"""Update the contributions, and the parameters of their prior."""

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
from aerosource_models.bayesian.problem import FIRST_WIDTH, SCALE_SPREAD, Problem

LONGEST_RUN = 5  # as a power of two, of the samples that are shifted together
# atan(y)/(π·y) in powers of y², highest first, to 1e-13 for |y| ≤ 1. Unlike `math.atan`, it vectorises.
_ATAN = (
    np.polynomial.Chebyshev.interpolate(lambda s: np.arctan(np.sqrt(s)) / np.sqrt(s) / np.pi, 15, [0, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .copy()
)


@kernel
def share_above_zero(centre: float, width: float) -> float:
    """Return the probability above zero of a Cauchy distribution whose `centre` is not negative."""
    y = (centre - width) / (centre + width)
    total = 0.0
    for power in range(len(_ATAN)):
        total = total * (y * y) + _ATAN[power]
    return 0.75 + y * total


@kernel
def series_density(
    walk: bool, centre: float, h: Vector, scale: float, stretch: Vector, terms: Vector
) -> float:
    """The log prior of one source's H and of the logarithm of its scale. `terms` is scratch space."""
    samples = len(stretch)
    density = -0.5 * ((math.log(scale) - centre) / SCALE_SPREAD) ** 2 - samples * math.log(scale)
    if not walk:
        squares = 0.0
        for i in range(samples):
            squares += h[i + 1] * h[i + 1]
        return density - 0.5 * squares / scale**2
    for i in range(samples):
        width = scale * stretch[i]
        z = (h[i + 1] - h[i]) / width
        terms[i] = stretch[i] * (1 + z * z) * share_above_zero(h[i], width)
    return density - sum_of_logs(terms, samples)


@kernel
def series_slope(walk: bool, h: Vector, scale: float, stretch: Vector, slope: Vector, terms: Vector) -> None:
    """Fill `slope` with the derivative of `series_density` in `h`. `terms` is scratch space."""
    samples = len(stretch)
    if not walk:
        for i in range(samples + 1):
            slope[i] = -h[i] / scale**2
        return
    for i in range(samples):
        width, step = scale * stretch[i], h[i + 1] - h[i]
        terms[i] = 2 * step / (width * width + step * step)
    slope[samples] = 0
    for i in range(samples):
        width = scale * stretch[i]
        slope[i] = terms[i] - width / (
            math.pi * (width * width + h[i] * h[i]) * share_above_zero(h[i], width)
        )
    following = slope[1:]
    for i in range(samples):
        following[i] -= terms[i]


@kernel
def set_stretch(steps: Vector, growth: float, stretch: Vector) -> None:
    """Fill `stretch` with the width of each of the walk's `steps`, in units of its scale."""
    for i in range(len(steps)):
        stretch[i] = 1 + growth * (steps[i] - 1)
    stretch[0] = FIRST_WIDTH


@kernel
def update_series(
    rng: Generator, problem: Problem, state: State, pairs: Matrix, linear: Matrix, terms: Vector
) -> None:
    """Draw H: each sample's sources as one block, then many samples at once, which a smooth walk ties.

    `pairs` and `linear` are the `normal_equations` of each sample, given W. `terms` is scratch space.
    """
    links, ceiling = _as_normal(rng, problem.series > 0, state)
    _shift_runs(rng, problem.series > 0, state, pairs, linear, links, ceiling, 1)
    length = 2 << int(rng.random() * LONGEST_RUN)
    if problem.series > 0:
        _shift_runs(rng, True, state, pairs, linear, links, ceiling, length)
    fit = np.empty((2, linear.shape[1]))
    for k in range(len(state.w)):
        _fit_of(state, k, pairs, linear, fit)
        if problem.series > 0:
            _redraw_stretches(rng, state.h[k], fit, links[:, k], ceiling[:, k], 4 * length)
    for k in range(len(state.w)):
        _fit_of(state, k, pairs, linear, fit)
        _update_scale(rng, problem, state, k, fit, terms)


@kernel
def _as_normal(rng: Generator, walk: bool, state: State) -> tuple[Matrix, Matrix]:
    """Draw the variables given which the prior is a normal one, cut to a box: its precisions and ceilings.

    A Cauchy step is a normal one of random precision. Its truncation constant falls as the step's start
    rises, so a slice under that is a ceiling on the start.
    """
    h, (sources, samples) = state.h, state.stretch.shape
    links, ceiling = np.zeros((samples + 1, sources)), np.full((samples + 1, sources), np.inf)
    for k in range(sources):
        for i in range(samples):
            width = state.scale[k] * state.stretch[k, i]
            if not walk:
                links[i, k] = state.scale[k] ** -2
                continue
            links[i, k] = 2 * rng.standard_exponential() / (width**2 + (h[k, i + 1] - h[k, i]) ** 2)
            level = rng.random()
            if (1 - level) * math.pi * h[k, i] < width:  # else the slice is surely below all of it
                share = share_above_zero(h[k, i], width) / level
                ceiling[i, k] = width * math.tan(math.pi * (share - 0.5)) if share < 1 else np.inf
    return links, ceiling


@kernel
def _shift_runs(
    rng: Generator,
    walk: bool,
    state: State,
    pairs: Matrix,
    linear: Matrix,
    links: Matrix,
    ceiling: Matrix,
    length: int,
) -> None:
    """Add one vector to all the samples of each run."""
    h, noise, (sources, samples) = state.h, state.precision[0], state.stretch.shape
    precision, root, box = np.empty((sources, sources)), np.empty((sources, sources)), np.empty((6, sources))
    for start in range(-int(rng.random() * length), samples, length):
        first, end = max(start, 0), min(start + length, samples)
        for a in range(sources):
            before, after = links[first, a], (links[end, a] if walk else 0.0)
            box[LINEAR, a] = after * (h[a, min(end + 1, samples)] - h[a, end])
            box[LINEAR, a] -= before * (h[a, first + 1] - (h[a, first] if walk else 0.0))
            box[LOWER, a], box[UPPER, a] = -np.inf, np.inf
            for b in range(a):
                precision[a, b] = 0
            precision[a, a] = before + after
        for i in range(first, end):
            pair = 0
            for a in range(sources):
                own, pull = h[a, i + 1], noise * linear[a, i]
                for b in range(a):
                    entry = noise * pairs[pair + b, i]
                    precision[a, b] += entry
                    pull -= entry * h[b, i + 1]
                    box[LINEAR, b] -= entry * own
                pair += a + 1
                precision[a, a] += noise * pairs[pair - 1, i]
                box[LINEAR, a] += pull - noise * pairs[pair - 1, i] * own
                box[LOWER, a] = max(box[LOWER, a], -own)
                box[UPPER, a] = min(box[UPPER, a], ceiling[i + 1, a] - own)
        for a in range(sources):
            for b in range(a):
                precision[b, a] = precision[a, b]
        move_in_box(rng, precision, box, root)
        for a in range(sources):
            for i in range(first + 1, end + 1):
                h[a, i] = max(h[a, i] + box[MOVE, a], TINY)


@kernel
def _fit_of(state: State, k: int, pairs: Matrix, linear: Matrix, fit: Matrix) -> None:
    """Each sample's log likelihood, as a function of this source's x alone, is fit[1]·x − fit[0]·x²/2."""
    for i in range(linear.shape[1]):
        fit[0, i], fit[1, i] = (
            state.precision[0] * pairs[k * (k + 3) // 2, i],
            state.precision[0] * linear[k, i],
        )
    for other in range(len(state.w)):
        if other == k:
            continue
        pair, h = max(k, other) * (max(k, other) + 1) // 2 + min(k, other), state.h[other]
        for i in range(linear.shape[1]):
            fit[1, i] -= state.precision[0] * pairs[pair, i] * h[i + 1]


@kernel
def _redraw_stretches(
    rng: Generator, h: Vector, fit: Matrix, links: Vector, ceiling: Vector, length: int
) -> None:
    """Draw stretches of one walk whole, filtering forwards and sampling back, if they stay in the box."""
    samples = fit.shape[1]
    sharpness, pull, drawn = np.empty(samples), np.empty(samples), np.empty(samples)
    for start in range(-int(rng.random() * length), samples, length):
        first, end = max(start, 0), min(start + length, samples)
        passed, carried = links[first], links[first] * h[first]
        for i in range(first, end):
            sharpness[i], pull[i] = fit[0, i] + passed + links[i + 1], fit[1, i] + carried
            share = links[i + 1] / sharpness[i]
            passed, carried = share * (fit[0, i] + passed), share * pull[i]
        following, i = h[min(end + 1, samples)], end - 1
        while i >= first:
            following = (
                pull[i] + links[i + 1] * following + math.sqrt(sharpness[i]) * rng.standard_normal()
            ) / sharpness[i]
            if not 0 < following < ceiling[i + 1]:
                break
            drawn[i], i = following, i - 1
        if i < first:
            for i in range(first, end):
                h[i + 1] = drawn[i]


@kernel
def _update_scale(rng: Generator, problem: Problem, state: State, k: int, fit: Matrix, terms: Vector) -> None:
    h, stretch, walk, centre = state.h[k], state.stretch[k], problem.series > 0, problem.log_scale
    samples = len(stretch)
    density = series_density(walk, centre, h, state.scale[k], stretch, terms)
    for _ in range(3):
        scale = state.scale[k] * math.exp(3.5 / math.sqrt(samples) * rng.standard_normal())
        proposed = series_density(walk, centre, h, scale, stretch, terms)
        if accepts(rng, proposed - density):
            state.scale[k], density = scale, proposed
    growth = abs(state.growth[k] + rng.standard_normal() * 0.3 ** (3 * rng.random()))
    if walk and growth < 1:
        set_stretch(problem.steps, growth, stretch)
        if accepts(rng, series_density(walk, centre, h, state.scale[k], stretch, terms) - density):
            state.growth[k] = growth
        set_stretch(problem.steps, state.growth[k], stretch)

    # The series and its scale grow together, at a cost in fit. Only so can a source that is absent move.
    curvature, slope = 0.0, 0.0
    for i in range(samples):
        curvature += fit[0, i] * h[i + 1] ** 2
        slope += (fit[1, i] - fit[0, i] * h[i + 1]) * h[i + 1]
    step = 2 * rng.standard_normal() * rng.random()
    gain, offset = math.expm1(step), math.log(state.scale[k]) - centre
    prior = -0.5 * step * (2 * offset + step) / SCALE_SPREAD**2
    if accepts(rng, prior + gain * (slope - 0.5 * gain * curvature)):
        state.scale[k] *= 1 + gain
        for i in range(samples):
            h[i + 1] *= 1 + gain
