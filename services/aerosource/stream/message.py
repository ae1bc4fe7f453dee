"""The Kafka message: one reading as JSON. docs/reference/message.schema.json is made from `Message`."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, model_validator

from aerosource.config import REPROCESSED, TO_MICROGRAMS, InstrumentSettings, StationSettings
from aerosource.config.instruments import Unit
from aerosource.config.network import explain_mistake
from aerosource.errors import nearest
from aerosource.readers.ingest.stated_errors import flag_limits
from aerosource.readers.parsing.numbers import LARGEST_VALUE, without_codes
from aerosource.station.readings.bundles import bundled, unbundled
from aerosource.station.readings.reading import FURTHEST_AHEAD, LONGEST_SAMPLE, Reading, Status
from aerosource.station.readings.samples import SampleArrays
from aerosource.store.former_names import FormerNames
from aerosource.times import SECONDS_PER_DAY, Seconds, iso
from aerosource_models.arrays import Vector

FORMAT = 1
# A reading that was seen in the future would outrank its corrections. So it counts as seen no later than
# `SEEN_MARGIN` after Kafka received it. Where that time is not known, it may be `SEEN_AHEAD` at most.
SEEN_MARGIN = Seconds(60)
SEEN_AHEAD = SECONDS_PER_DAY
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_Numbers = dict[Annotated[str, Field(min_length=1, max_length=500)], float | None]


class BadMessageError(Exception):
    """Why a message cannot be used."""


class Message(BaseModel):
    """What one instrument stated for one sample. Its Kafka key is the station's name, in UTF-8."""

    model_config = ConfigDict(
        title="aerosource reading", strict=True, extra="forbid", use_attribute_docstrings=True
    )

    format: Literal[1]
    """The version of this format."""
    station: str
    """As in the settings."""
    instrument: str
    """As in the station's settings. With ':reprocessed' after it, the reading outranks the raw ones."""
    start: AwareDatetime
    """When the sample began. With station and instrument, this identifies the reading."""
    end: AwareDatetime
    """When it ended: at most a day later."""
    seen: AwareDatetime
    """When the publisher learnt these values. Of two versions of a reading, the one seen later wins."""
    unit: Unit
    """'ug/m3', 'ng/m3' or 'mg/m3', for species, mass and uncertainties. Wind and gases keep their own."""
    values: _Numbers
    """By column name. null is a missing value, or with 'below_limit' a non-detect that has no number."""
    uncertainty: _Numbers = {}
    """One standard deviation, for the columns that have one."""
    below_limit: list[str] = []
    """The columns that were not detected."""
    status: Status = "valid"
    """A rejected reading is kept and not used. 'withdrawn' takes an earlier version back."""
    reason: str = ""
    """Why the reading is questionable or rejected."""
    origin: str = ""
    """Where it came from, such as a file and line."""
    brief: bool = False
    """True for every sample of an instrument that reports each few minutes. They are stored by the hour."""
    more: bool = False
    """True in a backlog or replay, while the publisher holds readings of this station that end later."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        seconds = (self.end - self.start).total_seconds()
        if self.status != "withdrawn" and not 1 <= seconds <= float(LONGEST_SAMPLE):
            raise ValueError(f"'end' is {seconds:g} s after 'start'; a sample lasts from a second to a day")
        for key in ("uncertainty", "below_limit"):
            if strays := [name for name in getattr(self, key) if name not in self.values]:
                raise ValueError(f"'{key}' names '{strays[0]:.60}', which 'values' does not")
        return self


@dataclass(frozen=True)
class StationReading:
    station: str
    reading: Reading
    more: bool
    set_back: float  # s, by which it counts as seen earlier than it says


def messages_of(station: str, reading: Reading) -> list[tuple[Reading, bytes]]:
    """Each of the reading's samples, with its message."""
    return [(sample, encode(station, sample, bool(reading.bundle))) for sample in unbundled(reading)]


def encode(station: str, reading: Reading, brief: bool = False) -> bytes:
    values = zip(reading.names, reading.values.tolist(), strict=True)
    errors = zip(reading.names, reading.uncertainty.tolist(), strict=True)
    content = {
        "format": FORMAT,
        "station": station,
        "instrument": reading.instrument,
        "start": iso(reading.start),
        "end": iso(reading.end),
        "seen": f"{_EPOCH + reading.seen // 1000 * _MICROSECOND:%Y-%m-%dT%H:%M:%S.%fZ}",
        "unit": "ug/m3",
        "values": {name: None if math.isnan(value) else value for name, value in values},
        "uncertainty": {name: error for name, error in errors if not math.isnan(error)},
        "below_limit": [
            name for name, below in zip(reading.names, reading.below_limit, strict=True) if below
        ],
        "status": reading.status,
        "reason": reading.reason,
        "origin": reading.origin,
    }
    return json.dumps(content | {"brief": True} if brief else content, separators=(",", ":")).encode()


def with_more(encoded: bytes) -> bytes:
    return encoded.removesuffix(b"}") + b',"more":true}'


def decode(
    content: bytes,
    stations: Mapping[str, StationSettings],
    largest: int,
    now: Seconds,
    former: FormerNames | None = None,
    received: int | None = None,
) -> StationReading:
    """`received` is when Kafka first had the message, in ns."""
    if len(content) > largest:
        raise BadMessageError(
            f"{len(content):,} bytes is over the limit of {largest:,} ([kafka] largest_message)"
        )
    try:
        message = Message.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise BadMessageError(_explain(error)) from None
    stated = (message.seen - _EPOCH) // _MICROSECOND * 1000  # ns
    seen = stated if received is None else min(stated, received + int(SEEN_MARGIN) * 10**9)
    if former:
        names = former.today(message.station, message.instrument, Seconds(seen / 1e9), stations)
        message.station, message.instrument = names
    if (station := stations.get(message.station)) is None:
        raise BadMessageError(f"the settings have no station '{message.station:.200}'")
    instrument = station.instruments.get(message.instrument.removesuffix(REPROCESSED))
    if instrument is None or message.instrument not in station.streams:
        hint = nearest(message.instrument[:200], station.streams)
        hint = "its settings need the table 'reprocessed'" if instrument else hint
        raise BadMessageError(f"'{message.station}' has no instrument '{message.instrument:.200}'; {hint}")
    for key, moment, ahead in (
        ("start", message.start.timestamp(), FURTHEST_AHEAD),
        ("end", message.end.timestamp(), FURTHEST_AHEAD),
        ("seen", seen / 1e9, SEEN_AHEAD),
    ):
        if not 0 <= moment <= float(now + ahead):
            when, day = "before 1970" if moment < 0 else "in the future", getattr(message, key).date()
            raise BadMessageError(f"'{key}' is {when}, on {day}; check the publisher's clock")
    reading = _reading(message, instrument, seen)
    if message.brief:
        (reading,) = bundled(message.instrument, SampleArrays.of([reading]))
    return StationReading(message.station, reading, message.more, (stated - seen) / 1e9)


def _explain(error: ValidationError) -> str:
    mistakes = error.errors(include_url=False)
    if mistakes[0]["type"] in ("json_invalid", "model_type"):
        return f"not a JSON object: {mistakes[0]['msg']}"
    if newer := [each for each in mistakes if each["loc"] == ("format",) and each["type"] != "missing"]:
        return f"format {newer[0]['input']!r:.20} is not known here; this release reads format {FORMAT}"
    return "; ".join(f"{explain_mistake(mistake):.300}" for mistake in mistakes[:3])


def _reading(message: Message, settings: InstrumentSettings, seen: int) -> Reading:
    start, end = Seconds(round(message.start.timestamp())), Seconds(round(message.end.timestamp()))
    if message.status == "withdrawn":
        return Reading.withdrawal(message.instrument, start, message.origin, seen)
    names, below = tuple(message.values), set(message.below_limit)
    if names and message.status != "rejected" and not any(map(settings.reads, names)):
        hint = nearest(names[0], settings.named_columns)
        raise BadMessageError(
            f"the settings of '{message.instrument}' list none of its columns, such as '{names[0]}'; {hint}"
        )
    own_unit = set(settings.unconverted_columns)
    scale = np.array([1 if name in own_unit else TO_MICROGRAMS[message.unit] for name in names])
    values, errors = (
        _numbers(names, each, settings) * scale for each in (message.values, message.uncertainty)
    )
    reading = Reading(
        message.instrument, start, max(end, start + Seconds(1)), names, values,
        np.where(errors > 0, errors, np.nan), np.array([name in below for name in names], dtype=bool),
        message.status, message.reason, message.origin, seen,
    )  # fmt: skip
    return flag_limits(reading, settings)


def _numbers(
    names: tuple[str, ...], given: Mapping[str, float | None], settings: InstrumentSettings
) -> Vector:
    numbers = without_codes(
        np.array([given.get(name) for name in names], dtype=float), settings.missing_codes
    )
    for j in np.flatnonzero(np.abs(numbers) > LARGEST_VALUE)[:1]:
        raise BadMessageError(
            f"{numbers[j]:g} is not a usable number for '{names[j]}'; send null for no value"
        )
    return numbers
