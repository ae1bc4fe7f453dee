"""The compiled step of the archetype fit: each hour's most probable contributions. It validates nothing."""

import numpy as np

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.compilation import compiled

MOST_STEPS = 40
TOLERANCE = 1e-4  # of an hour's Q


@compiled()
def most_probable_logs(gram: Matrix, linear: Matrix, precision: Matrix, mean: Vector, logs: Matrix) -> None:
    """Minimise gᵀ·gram·g − 2·gᵀ·linear + (x − mean)ᵀ·precision·(x − mean) over x = log g, for each hour.

    `gram` is hours × sources × sources. `logs` holds the start, and is given the result. The steps are
    Gauss-Newton's, of at most 1 in any logarithm, and are shortened until they lower the sum.
    """
    sources = len(mean)
    root = np.empty((sources, sources))
    slope, step, g, x = np.empty(sources), np.empty(sources), np.empty(sources), np.empty(sources)
    for t in range(len(logs)):
        best = np.inf
        x[:] = logs[t]
        for _ in range(MOST_STEPS):
            total = 0.0
            for k in range(sources):
                g[k] = np.exp(x[k])
            for k in range(sources):
                fitted, pull = 0.0, 0.0
                for i in range(sources):
                    fitted += gram[t, k, i] * g[i]
                    pull += precision[k, i] * (x[i] - mean[i])
                total += g[k] * (fitted - 2 * linear[t, k]) + (x[k] - mean[k]) * pull
                slope[k] = g[k] * (linear[t, k] - fitted) - pull
            if total > best:
                for k in range(sources):
                    x[k] = 0.7 * logs[t, k] + 0.3 * x[k]
                continue
            logs[t] = x
            if best - total < TOLERANCE:
                break
            best = total
            _solve(gram[t], g, precision, slope, root, step)
            longest = 1.0
            for k in range(sources):
                longest = max(longest, abs(step[k]))
            for k in range(sources):
                x[k] += step[k] / longest


@compiled()
def _solve(gram: Matrix, g: Vector, precision: Matrix, slope: Vector, root: Matrix, step: Vector) -> None:
    """Solve (g·gram·g + precision)·step = slope by Cholesky. LAPACK's call costs more than this work."""
    for k in range(len(g)):
        for i in range(k + 1):
            value = gram[k, i] * g[k] * g[i] + precision[k, i]
            for p in range(i):
                value -= root[k, p] * root[i, p]
            root[k, i] = np.sqrt(max(value, 1e-12)) if i == k else value / root[i, i]
        value = slope[k]
        for p in range(k):
            value -= root[k, p] * step[p]
        step[k] = value / root[k, k]
    for k in range(len(g) - 1, -1, -1):
        value = step[k]
        for p in range(k + 1, len(g)):
            value -= root[p, k] * step[p]
        step[k] = value / root[k, k]
