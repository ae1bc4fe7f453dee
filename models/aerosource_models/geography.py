"""Places on the Earth, and the distances and directions between them."""

import math
from typing import NamedTuple, Self

EARTH_RADIUS = 6371.0  # km


class Place(NamedTuple):
    """In degrees north and east."""

    latitude: float
    longitude: float

    def distance_to(self, other: Self) -> float:
        """Along the great circle, in km."""
        north, east, other_north, other_east = map(math.radians, (*self, *other))
        across = math.cos(north) * math.cos(other_north) * math.sin((east - other_east) / 2) ** 2
        return (
            2 * EARTH_RADIUS * math.asin(min(math.sqrt(math.sin((north - other_north) / 2) ** 2 + across), 1))
        )

    def bearing_to(self, other: Self) -> float:
        """In degrees from north."""
        north, other_north, east = map(math.radians, (self[0], other[0], other[1] - self[1]))
        ahead = math.cos(north) * math.sin(other_north) - math.sin(north) * math.cos(other_north) * math.cos(
            east
        )
        return (360 + math.degrees(math.atan2(math.sin(east) * math.cos(other_north), ahead))) % 360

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
