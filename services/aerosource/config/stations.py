"""The settings of a station."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    WrapValidator,
    model_serializer,
    model_validator,
)

from aerosource.config.archetypes import ArchetypeSettings, Names, station_catalogue
from aerosource.config.formats import WEATHER_KEYS
from aerosource.config.instruments import REPROCESSED, TO_MICROGRAMS, InstrumentSettings, plain_unit
from aerosource.config.renames import Rename, first_name
from aerosource.config.reprocessed import with_inheritance
from aerosource.config.section import Section
from aerosource.config.values import Category, Duration, Latitude, Longitude, Name, Zone
from aerosource.times import SECONDS_PER_MINUTE, Seconds
from aerosource_models.archetypes.catalogue import Archetype

MOST_SOURCES = 20
DEFAULT_WAIT = 90 * SECONDS_PER_MINUTE
SUM_OF_SPECIES = "sum of measured species"  # what mass is called where none is measured
_Instrument = Annotated[InstrumentSettings, WrapValidator(with_inheritance)]


def _limits(given: object) -> object:
    """Convert each concentration limit to µg/m³."""
    return {name: _limit(name, limit) for name, limit in given.items()} if isinstance(given, dict) else given


def _limit(name: str, given: object) -> float:
    if isinstance(given, dict):
        raise ValueError('a name with a dot needs quotes, as in "PM2.5" = 50')
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) ?(\D.*)", given) if isinstance(given, str) else None
    limit = float(parts[1]) * TO_MICROGRAMS.get(plain_unit(parts[2]), 0) if parts else given
    if isinstance(limit, bool) or not isinstance(limit, int | float) or not 0 < limit < float("inf"):
        raise ValueError(
            f"{given!r} is no limit for '{name}'; give µg/m³ above 0, or a text such as '500 ng/m3'"
        )
    return float(limit)


class StationSettings(Section):
    """One station: its instruments, and how it is apportioned.

    `limits` and `daily_limit` are in µg/m³. docs/reference/settings.md describes every key.
    """

    place: ClassVar[str] = "a station"

    timezone: Zone
    instruments: Annotated[dict[Name, _Instrument], Field(min_length=1)]
    sources: Annotated[int, Field(ge=1, le=MOST_SOURCES)] | None = None
    archetypes: dict[Category, ArchetypeSettings] = Field(default_factory=dict)
    rule_out: Names = Field(default_factory=list)
    commissioning_days: Annotated[int, Field(ge=3, le=365)] = 14
    window_days: Annotated[int, Field(ge=3, le=60)] = 14
    window_runs: Annotated[int, Field(ge=10, le=1000)] = 30
    wait: Duration = DEFAULT_WAIT
    filling: Literal["default", "pmfr"] = "default"
    bayesian_days: Annotated[int, Field(ge=0, le=365)] = 7
    bayesian_engine: Literal["native", "stan"] = "native"
    bayesian_iterations: Annotated[int, Field(ge=100, le=10_000_000)] | None = None
    bayesian_catch_up: Literal["newest", "all"] = "newest"
    limits: Annotated[dict[Name, float], BeforeValidator(_limits)] = Field(default_factory=dict)
    daily_limit: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    background: Name | None = None
    weights: Annotated[str, Field(min_length=1)] | None = None
    left_out: list[Name] = Field(default_factory=list)
    _renames: tuple[Rename, ...] = PrivateAttr(())

    @model_validator(mode="after")
    def _has_both_coordinates_or_none(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both 'latitude' and 'longitude', or neither")
        return self

    @model_validator(mode="after")
    def _has_one_column_for_each_role(self) -> Self:
        for role in ("mass", *WEATHER_KEYS):
            holders = [name for name, instrument in self.instruments.items() if getattr(instrument, role)]
            if len(holders) > 1:
                raise ValueError(f"'{role}' is set for both '{holders[0]}' and '{holders[1]}'; keep one")
        return self

    @model_validator(mode="after")
    def _leaves_the_names_of_reprocessed_readings_free(self) -> Self:
        for name in (name for name in self.instruments if name.endswith(REPROCESSED)):
            raise ValueError(
                f"an instrument's name cannot end in '{REPROCESSED}'; for reprocessed files, "
                f"give '{name.removesuffix(REPROCESSED)}' the table 'reprocessed'"
            )
        return self

    @model_validator(mode="after")
    def _has_a_catalogue(self) -> Self:
        if self.archetypes or self.rule_out:
            station_catalogue(self.archetypes, self.rule_out)
        return self

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Settings that leave these alone keep their stored form, and so their digest."""
        keys = serialize(self)
        optional = "archetypes", "rule_out", "left_out", "background", "weights"
        return {key: value for key, value in keys.items() if value or key not in optional}

    def after(self, renames: tuple[Rename, ...]) -> Self:
        """These settings, for a record whose instruments have been renamed so."""
        if renames == self._renames:
            return self
        settings = self.model_copy()
        settings._renames = renames
        return settings

    @property
    def renames(self) -> tuple[Rename, ...]:
        return self._renames

    def first_name(self, instrument: str) -> str:
        """The name that stands for this one in fingerprints and sort orders, which no rename may change."""
        return first_name(self._renames, instrument)

    @property
    def instruments_in_order(self) -> list[str]:
        return sorted(self.instruments, key=self.first_name)

    @property
    def extra_wait(self) -> Seconds:
        """By how much `wait` exceeds the default. Every alert may be that much later, and still be news."""
        return max(self.wait - DEFAULT_WAIT, Seconds(0))

    @property
    def catalogue(self) -> tuple[Archetype, ...]:
        """The archetypes that may be in this station's air."""
        return station_catalogue(self.archetypes, self.rule_out)

    @property
    def streams(self) -> dict[str, InstrumentSettings]:
        """Where readings come from: each instrument, and its reprocessed files if it has any."""
        own = self.instruments
        return own | {name + REPROCESSED: each.reprocessed for name, each in own.items() if each.reprocessed}

    @property
    def mass(self) -> tuple[str, str] | None:
        """The instrument and column that give the measured mass."""
        return self.column_for("mass")

    def column_for(self, key: str) -> tuple[str, str] | None:
        """The instrument and column that one of the instruments' keys names, such as "wind_speed"."""
        named = ((name, getattr(each, key)) for name, each in self.instruments.items())
        return next((each for each in named if each[1]), None)

    @property
    def coordinates(self) -> tuple[float, float] | None:
        """Its latitude and longitude."""
        return None if self.latitude is None or self.longitude is None else (self.latitude, self.longitude)

    @property
    def mass_name(self) -> str:
        return self.mass[1] if self.mass else SUM_OF_SPECIES
