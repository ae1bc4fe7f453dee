"""The settings of an instrument."""

import re
from contextlib import suppress
from operator import attrgetter
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from aerosource.config.formats import BUILT_IN, FORMAT_KEYS, WEATHER_KEYS, added_formats, keys_of
from aerosource.config.section import Section
from aerosource.config.values import Duration, Name, Period, Zone, zone
from aerosource.errors import nearest
from aerosource.times import SECONDS_PER_HOUR
from aerosource_models.aethalometer import EXPONENTS
from aerosource_models.chemistry import total_rank

TO_MICROGRAMS = {"ng/m3": 1e-3, "ug/m3": 1.0, "mg/m3": 1e3}
STANDARD = "internal standard"  # a column of any instrument's readings, which is checked for drift
# After an instrument's name, this names the stream of its reprocessed readings.
REPROCESSED = ":reprocessed"
EXAMPLES = {"stamp": "'start' or 'end'", "unit": "'ug/m3' or 'ng/m3'", "interval": "such as '30min'"}
# Times that are one number, by their `time_format`: the time of 0, and the seconds in 1.
COUNTED_TIMES = {"spreadsheet": ("1899-12-30", 86_400), "unix": ("1970-01-01T00:00Z", 1)}
ERA_YEAR = re.compile(r"%\((-?\d{1,4})\)Y")  # in a `time_format`: a year to which this number is added


def plain_unit(text: str) -> str:
    """Spell µg/m³, ug m-3 and the like as the keys of `TO_MICROGRAMS`."""
    folded = text.lower().translate(str.maketrans("µμ³⁻", "uu3-", " ^"))
    return re.sub(r"(?<=g)c?(?:/[ns]|[·./_])?m-?3$", "/m3", folded)  # µg C/m³, and normal or standard m³


def _unit(text: str) -> str:
    if plain_unit(text) not in TO_MICROGRAMS:
        raise ValueError(f"'{text}' is no unit that can be used; {nearest(text, TO_MICROGRAMS)}")
    return plain_unit(text)


def _format(name: str) -> str:
    if keys_of(name) is None:
        raise ValueError(
            f"'{name}' is not a known format; use one of {', '.join([*BUILT_IN, *added_formats()])}"
        )
    return name


def _patterns(patterns: object) -> object:
    return [patterns] if isinstance(patterns, str) else patterns


def _limits(limits: Any) -> Any:
    for limit in limits.values() if isinstance(limits, dict) else [limits]:
        if isinstance(limit, dict):
            raise ValueError('a name with a dot needs quotes, as in "PM2.5" = 1')
        if isinstance(limit, bool) or not isinstance(limit, int | float) or not 0 < limit < float("inf"):
            raise ValueError(f"{limit!r} is no detection limit; give a number above 0, or a table of them")
    return limits


def _exponents(given: Any) -> tuple[float, ...]:
    numbers = isinstance(given, list | tuple) and all(type(each) in (int, float) for each in given)
    if not (numbers and len(given) == 2 and 0.5 <= given[0] <= given[1] - 0.2 and given[1] <= 4):
        raise ValueError(
            f"give the exponent of fossil fuel and then that of solid fuel, such as {list(EXPONENTS)}: "
            "both from 0.5 to 4, and the second at least 0.2 above the first"
        )
    return tuple(map(float, given))


def _time_format(text: str) -> str:
    directives = re.findall("%(.?)", ERA_YEAR.sub("%Y", text).replace("%%", ""))
    if text not in COUNTED_TIMES and (
        not {"Y", "y"} & set(directives)
        or not set(directives) <= set("YymbBdjaAHIpMSfz")
        or len(set(directives)) < len(directives)
    ):
        raise ValueError(
            f"'{text}' is no time format; write one with the year, such as '%d.%m.%Y %H:%M', "
            f"or one of {', '.join(COUNTED_TIMES)}"
        )
    if "I" in directives and "p" not in directives:
        raise ValueError("%I counts the hours of half a day, so it needs %p for AM and PM")
    return text


def _code(code: float | str) -> float | str:
    with suppress(ValueError):
        return float(code)
    return code


TimeFormat = Annotated[str, AfterValidator(_time_format)]
MissingCode = Annotated[float | str, AfterValidator(_code)]
Unit = Annotated[str, AfterValidator(_unit)]
Patterns = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_patterns)]
DateOrder = Literal["day_first", "month_first"]
Flag = Literal["valid", "below_limit", "questionable", "rejected", "routine"]

_weather_of = attrgetter(*WEATHER_KEYS)


class InstrumentSettings(Section):
    """One instrument: where its files are, how to read them, and what its columns mean.

    `detection_limit` is in the instrument's `unit`. docs/reference/instruments.md describes every key.
    """

    place: ClassVar[str] = "an instrument"

    format: Annotated[str, AfterValidator(_format)]
    files: Annotated[Patterns, Field(min_length=1)]
    clock: Zone
    species: list[str] | None = None
    detection_limit: Annotated[float | dict[str, float], BeforeValidator(_limits)] | None = None
    inlet: str | None = None
    encoding: str = "utf-8"
    date_order: DateOrder | None = None
    decimal: Literal["point", "comma"] | None = None
    missing_codes: list[MissingCode] = Field(default_factory=list)
    horseshoe: bool | None = None
    sheet: str | None = None
    schedule: Period | None = None
    turnaround_days: Annotated[int, Field(ge=0, le=365)] | None = None
    reprocessed: "InstrumentSettings | None" = None
    # The rest apply to some formats only, as `formats.py` lists.
    stamp: Literal["start", "end"] = "start"
    unit: Unit = "ng/m3"
    interval: Annotated[Duration, Field(gt=0)] = SECONDS_PER_HOUR
    time_column: str | list[str] | None = None
    time_format: TimeFormat | None = None
    rename: dict[Name, Name] = Field(default_factory=dict)
    species_column: str | None = None
    value_column: str | None = None
    where: dict[str, str] = Field(default_factory=dict)
    flags: dict[str, Flag] = Field(default_factory=dict)
    downweighted: bool = False
    angstrom_exponents: Annotated[tuple[float, float], BeforeValidator(_exponents)] = EXPONENTS
    uncertainty_files: Patterns = Field(default_factory=list)
    blank: Literal["missing", "below_limit"] = "missing"
    mass: str | None = None
    wind_speed: str | None = None
    wind_direction: str | None = None
    mixing_height: str | None = None
    temperature: str | None = None
    humidity: str | None = None
    rain: str | None = None
    tracers: list[str] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _with_format_defaults(cls, given: Any) -> Any:
        name = given.get("format") if isinstance(given, dict) else None
        keys = keys_of(name) if isinstance(name, str) else None
        return keys.defaults | given if keys else given

    @model_validator(mode="after")
    def _suits_its_format(self) -> Self:
        keys = keys_of(self.format)
        assert keys
        for key in keys.needs:
            if key not in self.model_fields_set:
                raise ValueError(
                    f"the key '{key}' is missing; the format '{self.format}' needs it ({EXAMPLES[key]})"
                )
        foreign = self.model_fields_set & (FORMAT_KEYS - keys.takes)
        for key, field in (each for each in type(self).model_fields.items() if each[0] in foreign):
            if getattr(self, key) != keys.defaults.get(key, field.get_default(call_default_factory=True)):
                raise ValueError(f"'{key}' does not apply to the format '{self.format}'")
        if "clock" in keys.defaults and zone(self.clock) != zone(keys.defaults["clock"]):
            raise ValueError(f"files of the format '{self.format}' are in UTC; leave 'clock' out")
        named = [*(self.species or []), *self.other_columns]
        for name in named:
            if named.count(name) > 1:
                raise ValueError(f"the column '{name}' is listed twice")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Settings that leave them alone keep their stored form, and so their digest."""
        keys: dict[str, Any] = serialize(self)
        if self.angstrom_exponents == EXPONENTS:
            keys.pop("angstrom_exponents", None)
        optional = "schedule", "turnaround_days", "time_format", "rename", "missing_codes", *WEATHER_KEYS[2:]
        unset = {key for key in optional if getattr(self, key) in (None, [], {})}
        return {key: value for key, value in keys.items() if key not in unset}

    @property
    def other_columns(self) -> list[str]:
        """The columns that are read, but are not species."""
        return [*filter(None, [self.mass]), *self.unconverted_columns]

    @property
    def unconverted_columns(self) -> list[str]:
        """The weather and the gases, to which `unit` does not apply."""
        return [*filter(None, _weather_of(self)), *self.tracers]

    @property
    def named_columns(self) -> list[str]:
        """Every column that the settings mention."""
        limited = self.detection_limit if isinstance(self.detection_limit, dict) else ()
        return [*(self.species or ()), *self.other_columns, *limited]

    def is_species(self, name: str) -> bool:
        if self.species is None:
            return name != STANDARD and name not in self.other_columns and total_rank(name) is None
        return name in self.species

    def reads(self, name: str) -> bool:
        return self.is_species(name) or name in self.other_columns or name == STANDARD

    def limit_of(self, species: str) -> float | None:
        """The configured detection limit, in µg/m³."""
        limits = self.detection_limit
        limit = limits.get(species) if isinstance(limits, dict) else limits
        return None if limit is None else limit * TO_MICROGRAMS[self.unit]
