"""Where two stations' bearings cross. Places are on a flat map: km east + 1j × km north."""

import numpy as np

from aerosource_models.answers.bearings import Bearing
from aerosource_models.arrays import Matrix
from aerosource_models.geography import towards

FURTHEST = 50.0  # km for which the wind at a station says where its air came from; chosen


def wedge(apex: complex, bearing: Bearing, length: float = FURTHEST) -> list[complex]:
    """Return the corners, clockwise, of a bearing's interval from a station at `apex`, out to `length` km."""
    angles = bearing.degrees + bearing.reach * np.linspace(-1, 1, 5)
    return [apex, *(apex + length * towards(each) for each in angles.tolist())]


def crossing(one: list[complex], other: list[complex]) -> list[complex]:
    """Return the corners of what two wedges share, or none. Each edge of the `other` cuts `one` down."""
    corners = one
    for start, end in zip(other, other[1:] + other[:1], strict=True):
        inside = [-((corner - start) / (end - start)).imag for corner in corners]
        kept = []
        for i, corner in enumerate(corners):
            if inside[i - 1] * inside[i] < 0:
                kept.append(corner + (corners[i - 1] - corner) * inside[i] / (inside[i] - inside[i - 1]))
            if inside[i] >= 0:
                kept.append(corner)
        corners = kept
    return corners if len(corners) > 2 else []


def holds(corners: list[complex], point: complex) -> bool:
    """Return whether a point lies in a wedge or a crossing."""
    edges = zip(corners, corners[1:] + corners[:1], strict=True)
    return bool(corners) and all(
        ((point - start) * (end - start).conjugate()).imag <= 0 for start, end in edges
    )


def meeting(one: complex, first: Bearing, other: complex, second: Bearing) -> complex | None:
    """Return where the middles of two stations' bearings meet, if they do so within reach of both."""
    steps: Matrix = np.array(
        [[each.real, each.imag] for each in map(towards, (first.degrees, second.degrees))]
    )
    if abs(np.linalg.det(steps)) < 1e-9:
        return None
    ours, theirs = np.linalg.solve(steps.T, [(other - one).real, (other - one).imag]) * [1, -1]
    return (
        one + ours * towards(first.degrees)
        if 0 < min(ours, theirs) <= max(ours, theirs) <= FURTHEST
        else None
    )
