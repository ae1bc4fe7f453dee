"""A reading: what one instrument stated for one sample."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Literal, Self

import numpy as np

from aerosource.station.fingerprint import fingerprint
from aerosource.times import SECONDS_PER_DAY, SECONDS_PER_HOUR, Seconds, hour_from, hour_of
from aerosource_models.arrays import Mask, Vector

LONGEST_SAMPLE = SECONDS_PER_DAY
FURTHEST_AHEAD = 3 * SECONDS_PER_HOUR  # a sample that ends further in the future has a wrong clock

Status = Literal["valid", "questionable", "rejected", "withdrawn"]
USABLE = ("valid", "questionable")
DIGEST_LENGTH = 16  # characters


@dataclass(frozen=True, eq=False)
class Reading:
    """One sample of one instrument. Concentrations are in µg/m³.

    A NaN value is missing, unless it is `below_limit`: that is a non-detect with no number. A NaN
    uncertainty was not stated. Of two readings with one key, the one `seen` later wins; `seen` is in
    nanoseconds since 1970. A reading with a `bundle` holds an hour of short samples: see `bundles.py`.
    """

    instrument: str
    start: Seconds
    end: Seconds
    names: tuple[str, ...]
    values: Vector
    uncertainty: Vector
    below_limit: Mask
    status: Status = "valid"
    reason: str = ""
    origin: str = ""
    seen: int = 0  # ns
    bundle: bytes = b""  # the digest of its samples, and then the samples

    def __post_init__(self) -> None:
        for key in ("reason", "origin"):  # they may quote a damaged file, and PostgreSQL holds no NUL
            text = getattr(self, key)
            if "\0" in text:
                object.__setattr__(self, key, text.replace("\0", "\N{SYMBOL FOR NULL}"))

    @classmethod
    def withdrawal(cls, instrument: str, start: Seconds, origin: str, seen: int = 0) -> Self:
        """A reading that takes back an earlier one with the same key."""
        nothing = np.empty(0)
        return cls(instrument, start, start, (), nothing, nothing, nothing > 0, "withdrawn", "", origin, seen)

    @property
    def key(self) -> tuple[str, Seconds]:
        return self.instrument, self.start

    @property
    def hours(self) -> range:
        """The hours that the sample touches."""
        if self.status == "withdrawn":
            return range(0)
        return range(hour_of(self.start), hour_from(self.end))

    @property
    def usable(self) -> bool:
        return self.status in USABLE

    @property
    def is_sign_of_life(self) -> bool:
        """A rejected reading is one. An empty row is none: a merged file has one for a stopped analyser."""
        return not self.usable or bool(self.columns)

    @property
    def stated(self) -> Mask:
        """The columns that hold a value or a non-detect."""
        return ~np.isnan(self.values) | self.below_limit

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that hold a value or a non-detect."""
        stated = self.stated
        return self.names if stated.all() else tuple(compress(self.names, stated.tolist()))

    @cached_property
    def digest(self) -> str:
        """A digest of the content. It ignores `origin` and `seen`."""
        if self.bundle:
            return self.bundle[:DIGEST_LENGTH].decode()
        cells = np.concatenate([self.values, self.uncertainty])
        numbers = np.where(np.isnan(cells), np.inf, cells).tobytes()
        flags = self.below_limit.tobytes()
        return fingerprint(self.key, self.end, self.names, numbers, flags, self.status, self.reason)
