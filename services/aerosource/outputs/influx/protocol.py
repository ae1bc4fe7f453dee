"""Line protocol and InfluxQL. Users' names stay text in both."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from aerosource.times import Seconds

EMPTY_DELETION = 'DELETE FROM "aerosource_never_written" WHERE time < 0'
_CONTROLS = dict.fromkeys([*range(32), 127], " ")
# Line protocol cannot hold a line break in a tag, nor every backslash, so look-alikes stand in.
_HELD_IN_TAG = str.maketrans(_CONTROLS | {ord("\\"): "\N{REVERSE SOLIDUS OPERATOR}"})
_TAG = str.maketrans({character: "\\" + character for character in ", ="})
_STRING = str.maketrans(_CONTROLS | {ord("\\"): "\\\\", ord('"'): '\\"'})


class Point(NamedTuple):
    """`series` is the measurement with its tags, as `series()` writes it. A field that is NaN is left out."""

    series: str
    time: Seconds
    fields: Mapping[str, float | str]

    @property
    def measurement(self) -> str:
        return self.series.partition(",")[0]

    @property
    def stated(self) -> list[str]:
        return [key for key, value in self.fields.items() if isinstance(value, str) or math.isfinite(value)]

    @property
    def line(self) -> str:
        """Every number is written as a float, as a field cannot change its type later."""
        fields = ",".join(
            f"{key}={_quoted(value) if isinstance(value, str) else float(value)}"
            for key, value in self.fields.items()
            if isinstance(value, str) or math.isfinite(value)
        )
        return f"{self.series} {fields} {self.time}"


@lru_cache(maxsize=4096)
def _quoted(text: str) -> str:
    return f'"{text.translate(_STRING)}"'


@lru_cache(maxsize=4096)
def series(measurement: str, **tags: str) -> str:
    pairs = (f"{key}={tags[key].translate(_HELD_IN_TAG).translate(_TAG)}" for key in sorted(tags))
    return ",".join([measurement, *pairs])


def deletion(measurement: str, station: str, start: Seconds | None = None, end: Seconds | None = None) -> str:
    """Delete a station's points from `start` up to `end`, or all of them."""
    name = station.translate(_HELD_IN_TAG).replace("'", "\\'")
    during = f" AND time >= {start}s AND time < {end}s" if start is not None else ""
    return f'DELETE FROM "{measurement}" WHERE "station" = \'{name}\'{during}'


def creation(database: str) -> str:
    return f"CREATE DATABASE {_quoted(database)}"
