"""Kinds of value that several sections of the settings share."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema

from aerosource.errors import nearest
from aerosource.times import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, Seconds

LONGEST_NAME = 200  # characters
LONGEST_PERIOD = 31 * SECONDS_PER_DAY  # of a sampling schedule
UNEXPLAINED = "unexplained"  # the mass that fits no source
NOT_APPORTIONED = "not_apportioned"  # the mass that is left open, because sources have no value
_UNITS = {"s": Seconds(1), "min": SECONDS_PER_MINUTE, "h": SECONDS_PER_HOUR, "d": SECONDS_PER_DAY}


def zone(name: str) -> tzinfo:
    """Return the fixed offset (`UTC+01:00`) or IANA zone (`Europe/Zurich`) of this name."""
    if name == "UTC":
        return UTC
    if offset := re.fullmatch(r"(?:UTC|GMT)? ?([+-])(0?\d|1[0-4])(?::([0-5]\d))?", name):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(shift if offset[1] == "+" else -shift)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f"'{name}' is neither an offset such as 'UTC+01:00' nor a time zone; "
            + nearest(
                name, sorted(each for each in available_timezones() if "/" in each and "GMT" not in each)
            )
        ) from None


def _zone_name(name: str) -> str:
    zone(name)
    return name


def seconds_in(text: object) -> Seconds | None:
    """Parse a duration such as 30min, 2h or 3d. Returns None for anything else."""
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|min|h|d)", text) if isinstance(text, str) else None
    return Seconds(round(float(parts[1]) * int(_UNITS[parts[2]]))) if parts else None


def _seconds(text: object) -> Seconds:
    if (seconds := seconds_in(text)) is None:
        raise ValueError(f"{text!r} is no duration; write it like '30min' or '2h'")
    if seconds > SECONDS_PER_DAY:
        raise ValueError(f"{text!r} is longer than the limit of a day")
    return seconds


def _period(text: object) -> Seconds:
    seconds = seconds_in(text)
    if seconds is None or seconds % SECONDS_PER_HOUR or not SECONDS_PER_HOUR < seconds <= LONGEST_PERIOD:
        raise ValueError(
            f"{text!r} is no schedule; give the time from one sample's start to the next, in whole hours "
            "from '2h' to '31d', such as '3d' for one day in three"
        )
    return seconds


def check_name(name: str) -> str:
    if not name.strip() or len(name) > LONGEST_NAME or re.search(r"[\x00-\x1f\x7f]", name):
        raise ValueError(f"a name has 1 to {LONGEST_NAME} characters, and no line break or tab")
    return name


def check_category(name: str) -> str:
    """Check the name of a category or an archetype."""
    if name in (UNEXPLAINED, NOT_APPORTIONED):
        raise ValueError(f"'{name}' is kept for the mass that fits no source")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,55}", name):
        raise ValueError(f"write {name!r} in up to 56 small letters, digits and underscores, like 'sea_salt'")
    return name


Name = Annotated[str, AfterValidator(check_name)]
Category = Annotated[str, AfterValidator(check_category)]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Zone = Annotated[str, AfterValidator(_zone_name)]
# Validated as an int, so that a duration is always whole seconds.
Duration = Annotated[
    Seconds, GetPydanticSchema(lambda _, schema_of: schema_of(int)), BeforeValidator(_seconds)
]
Period = Annotated[Seconds, GetPydanticSchema(lambda _, schema_of: schema_of(int)), BeforeValidator(_period)]
