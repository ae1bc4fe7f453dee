"""A series' slow level and its daily cycle, as columns of a regression."""

import numpy as np

from aerosource_models.arrays import Matrix, Vector


def slow_level(days: Vector, step: float) -> Matrix:
    """Return the columns of a broken line in time, with a knot about every `step` of the `days`."""
    knots = np.linspace(days.min(), days.max() + 1e-9, max(round(np.ptp(days) / step), 1) + 1)
    hats = np.maximum(1 - np.abs(days[:, None] - knots) / (knots[1] - knots[0]), 0)
    return hats[:, hats.any(axis=0)]


def harmonics(turns: Vector, count: int) -> Matrix:
    """Return `count` sines and cosines of a cycle. `turns` count the cycles up to each row."""
    angles = 2 * np.pi * turns[:, None] * np.arange(1, count + 1)
    return np.hstack([np.sin(angles), np.cos(angles)])


def ridge(design: Matrix, y: Vector, penalty: Vector | float = 1e-6) -> Vector:
    """Return the coefficients of least squares. The `penalty` on their squares keeps unknown ones at zero."""
    return np.linalg.solve(
        design.T @ design + np.diag(np.broadcast_to(penalty, design.shape[1])), design.T @ y
    )
