"""Places on the Earth, the directions between them, and where two bearings cross."""

import math
from typing import NamedTuple, Self

import numpy as np

from aerosource_models.answers.bearings import Bearing
from aerosource_models.arrays import Matrix

EARTH_RADIUS = 6371.0  # km
FURTHEST = 50.0  # km for which the wind at a station says where its air came from; chosen


class Place(NamedTuple):
    """In degrees north and east."""

    latitude: float
    longitude: float

    def distance_to(self, other: Self) -> float:
        """Along the great circle, in km."""
        north, east, other_north, other_east = map(math.radians, (*self, *other))
        across = math.cos(north) * math.cos(other_north) * math.sin((east - other_east) / 2) ** 2
        return 2 * EARTH_RADIUS * math.asin(min(math.sqrt(math.sin((north - other_north) / 2) ** 2 + across), 1))

    def bearing_to(self, other: Self) -> float:
        """In degrees from north."""
        north, other_north, east = map(math.radians, (self[0], other[0], other[1] - self[1]))
        ahead = math.cos(north) * math.sin(other_north) - math.sin(north) * math.cos(other_north) * math.cos(east)
        return math.degrees(math.atan2(math.sin(east) * math.cos(other_north), ahead)) % 360

    def offset_of(self, other: Self) -> complex:
        """Where the other lies on a flat map around this place: km east + 1j × km north."""
        return self.distance_to(other) * towards(self.bearing_to(other))

    def moved(self, offset: complex) -> "Place":
        """The reverse of `offset_of`."""
        arc, heading = abs(offset) / EARTH_RADIUS, math.atan2(offset.real, offset.imag)
        north = math.radians(self.latitude)
        sine = math.sin(north) * math.cos(arc) + math.cos(north) * math.sin(arc) * math.cos(heading)
        east = math.atan2(
            math.sin(heading) * math.sin(arc) * math.cos(north), math.cos(arc) - math.sin(north) * sine
        )
        return Place(math.degrees(math.asin(sine)), (self.longitude + math.degrees(east) + 180) % 360 - 180)


def towards(degrees: float) -> complex:
    """Return the step of 1 km in this direction, on a map."""
    return complex(math.sin(math.radians(degrees)), math.cos(math.radians(degrees)))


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
    return bool(corners) and all(((point - start) * (end - start).conjugate()).imag <= 0 for start, end in edges)


def meeting(one: complex, first: Bearing, other: complex, second: Bearing) -> complex | None:
    """Return where the middles of two stations' bearings meet, if they do so within reach of both."""
    steps: Matrix = np.array([[each.real, each.imag] for each in map(towards, (first.degrees, second.degrees))])
    if abs(np.linalg.det(steps)) < 1e-9:
        return None
    ours, theirs = np.linalg.solve(steps.T, [(other - one).real, (other - one).imag]) * [1, -1]
    return one + ours * towards(first.degrees) if 0 < min(ours, theirs) <= max(ours, theirs) <= FURTHEST else None
