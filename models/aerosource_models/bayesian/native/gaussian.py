"""Draws from normal distributions that are truncated to an interval or a box."""

import math

import numpy as np
from numpy.random import Generator

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.bayesian.native.state import kernel
from aerosource_models.matmul import times

# The rows of the table that describes a box, and holds the work on it.
LINEAR, LOWER, UPPER, MOVE, CENTRE, AXIS = range(6)
SINGULAR = 1e-11  # share of a diagonal entry below which a pivot is rounding noise


@kernel
def truncated_normal(rng: Generator, lower: float, upper: float) -> float:
    """A standard normal between the bounds, by Robert's (1995) rejection samplers."""
    sign = 1.0
    if upper < -lower:
        lower, upper, sign = -upper, -lower, -1.0
    if not lower < upper:
        return sign * lower
    nearest = max(lower, 0.0)
    if (upper - lower) * (1 + nearest) < 2:
        while True:
            x = lower + (upper - lower) * rng.random()
            if (x - nearest) * (x + nearest) <= 2 * rng.standard_exponential():
                return sign * x
    if lower < 0.5:
        while True:
            x = abs(rng.standard_normal()) if lower > 0 else rng.standard_normal()
            if lower <= x <= upper:
                return sign * x
    rate = (lower + math.hypot(lower, 2)) / 2
    while True:
        x = lower + rng.standard_exponential() / rate
        if x <= upper and (x - rate) ** 2 <= 2 * rng.standard_exponential():
            return sign * x


@kernel
def move_in_box(rng: Generator, precision: Matrix, box: Matrix, root: Matrix) -> None:
    """Set `box[MOVE]` to a step from 0 that keeps exp(linear·x − x·precision·x/2) between the bounds.

    A free draw is taken if it falls inside. That does not depend on where we are, so Gibbs steps may
    follow if it does not: along whitened axes for the correlations, then along each coordinate for the
    bounds. `precision` is square, `root` is scratch space of its shape, and `box` has six rows as long.
    """
    size = len(precision)
    if factorise(precision, root):
        for a in range(size):
            total = box[LINEAR, a]
            for b in range(a):
                total -= root[a, b] * box[CENTRE, b]
            box[CENTRE, a] = total * root[a, a]
        inside = True
        for a in range(size - 1, -1, -1):
            total = box[CENTRE, a] + rng.standard_normal()
            for b in range(a + 1, size):
                total -= root[b, a] * box[MOVE, b]
            box[MOVE, a] = total * root[a, a]
            if not box[LOWER, a] < box[MOVE, a] < box[UPPER, a]:
                inside = False
                break
        if inside:
            return
        for a in range(size):
            box[MOVE, a] = 0
        for axis in range(size):
            lower, upper = -np.inf, np.inf
            for a in range(axis, -1, -1):
                total = 1.0 if a == axis else 0.0
                for b in range(a + 1, axis + 1):
                    total -= root[b, a] * box[AXIS, b]
                box[AXIS, a] = along = total * root[a, a]
                if along != 0:
                    one, other = (
                        (box[LOWER, a] - box[MOVE, a]) / along,
                        (box[UPPER, a] - box[MOVE, a]) / along,
                    )
                    lower, upper = max(lower, min(one, other)), min(upper, max(one, other))
            centre = box[CENTRE, axis]
            step = centre + truncated_normal(rng, lower - centre, upper - centre)
            for a in range(axis + 1):
                box[MOVE, a] += step * box[AXIS, a]
    else:
        for a in range(size):
            box[MOVE, a] = 0
    for a in range(size):
        total, box[MOVE, a] = box[LINEAR, a], 0
        for b in range(size):
            total -= precision[a, b] * box[MOVE, b]
        centre, sharpness = total / precision[a, a], math.sqrt(precision[a, a])
        lower, upper = (box[LOWER, a] - centre) * sharpness, (box[UPPER, a] - centre) * sharpness
        box[MOVE, a] = centre + truncated_normal(rng, lower, upper) / sharpness


@kernel
def factorise(matrix: Matrix, root: Matrix) -> bool:
    """Cholesky's lower factor, with the reciprocals on its diagonal. False if there is none."""
    for a in range(len(matrix)):
        for b in range(a + 1):
            total = matrix[a, b]
            for c in range(b):
                total -= root[a, c] * root[b, c]
            if a > b:
                root[a, b] = total * root[b, b]
            elif total > SINGULAR * matrix[a, a]:
                root[a, a] = 1 / math.sqrt(total)
            else:
                return False
    return True


@kernel
def normal_equations(weight: Matrix, weighted: Matrix, factor: Matrix) -> tuple[Matrix, Matrix]:
    """For each column of `weight`: the lower triangle of factor·diag(weight)·factorᵀ, and factor·weighted."""
    (size, length), count = factor.shape, weight.shape[1]
    pairs = np.empty((size * (size + 1) // 2, length))
    for a in range(size):
        for b in range(a + 1):
            for i in range(length):
                pairs[a * (a + 1) // 2 + b, i] = factor[a, i] * factor[b, i]
    gram, linear = np.empty((len(pairs), count)), np.empty((size, count))
    times(pairs, weight, gram)
    times(factor, weighted, linear)
    return gram, linear


@kernel
def accepts(rng: Generator, log_ratio: float) -> bool:
    """The Metropolis decision on the logarithm of an acceptance ratio. NaN and infinity are rejected."""
    return -rng.standard_exponential() < log_ratio < np.inf


@kernel
def sum_of_logs(terms: Vector, count: int) -> float:
    """Sum the logarithms of the first `count` terms, which are overwritten. One logarithm serves eight."""
    for _ in range(3):
        half = count // 2
        kept, folded = terms[:half], terms[count - half : count]
        for i in range(half):
            kept[i] *= folded[i]
        count -= half
    total = 0.0
    for i in range(count):
        total += math.log(terms[i])
    return total
