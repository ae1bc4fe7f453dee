"""Read the settings file."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from aerosource.config.alerts import AlertSettings
from aerosource.config.console import ConsoleSettings
from aerosource.config.facilities import FacilitySettings
from aerosource.config.misplaced_secrets import (
    SERVERS_SECTIONS,
    may_be_secret,
    misplaced_secret,
    without_secrets,
)
from aerosource.config.section import Section
from aerosource.config.servers import InfluxSettings, KafkaSettings
from aerosource.config.stations import StationSettings
from aerosource.config.values import Name
from aerosource.errors import InputError, NotFoundError, nearest
from aerosource.text import read_text


class _SettingsFile(Section):
    stations: Annotated[dict[Name, StationSettings], Field(min_length=1)]
    kafka: KafkaSettings | None = None
    influxdb: InfluxSettings | None = None
    alerts: AlertSettings = AlertSettings()
    console: ConsoleSettings = ConsoleSettings()
    facilities: dict[Name, FacilitySettings] = Field(default_factory=dict)
    left_out: list[Name] = Field(default_factory=list)

    @model_validator(mode="after")
    def _routes_name_stations(self) -> Self:
        for name, route in self.alerts.routes.items():
            for station in (each for each in route.stations or () if each not in self.stations):
                hint = nearest(station, self.stations)
                raise ValueError(f"alerts.routes.{name}: there is no station '{station}'; {hint}")
        return self

    @model_validator(mode="after")
    def _backgrounds_are_other_stations(self) -> Self:
        for name, station in self.stations.items():
            others = self.stations.keys() - {name}
            if station.background not in (None, *others):
                hint = nearest(str(station.background), others)
                raise ValueError(
                    f"stations.{name}.background: there is no other station '{station.background}'; {hint}"
                )
        return self


class NetworkSettings(BaseModel):
    """The stations of one settings file. Their file patterns are relative to its folder."""

    path: Path
    text: str = Field(repr=False, exclude=True)  # of the file; a comment may hold a secret
    stations: dict[str, StationSettings]
    kafka: KafkaSettings | None
    influxdb: InfluxSettings | None
    alerts: AlertSettings
    console: ConsoleSettings
    facilities: dict[str, FacilitySettings] = Field(default_factory=dict)
    left_out: list[str] = Field(default_factory=list)  # stations of the store that are not run from here

    def needing_kafka(self) -> KafkaSettings:
        """The [kafka] settings. Raises `InputError` if there are none."""
        if self.kafka is None:
            raise InputError(f'{self.path} names no broker; add [kafka] with bootstrap = "host:9092"')
        return self.kafka

    def needing_influxdb(self) -> InfluxSettings:
        """The [influxdb] settings. Raises `InputError` if there are none."""
        if self.influxdb is None:
            raise InputError(f"{self.path} names no InfluxDB; add [influxdb] with 'url' and 'database'")
        return self.influxdb

    def select(self, station: str | None) -> dict[str, StationSettings]:
        """The named station, or all of them."""
        if station is None:
            return self.stations
        if station not in self.stations:
            raise NotFoundError(f"{self.path} has no station '{station}'; {nearest(station, self.stations)}")
        return {station: self.stations[station]}


def load_settings(path: Path) -> NetworkSettings:
    """Read and check a settings file. Raises `InputError`, which names the keys at fault."""
    text = read_text(path)
    try:
        document = tomllib.loads(text)
        if mistake := misplaced_secret(document):
            raise InputError(f"{path}: {mistake}")
        settings = _SettingsFile.model_validate(document, context=path.parent)
    except tomllib.TOMLDecodeError as error:
        hint = ""
        if re.search("hex|escape", str(error)):
            hint = "; write a Windows path with / or in 'single quotes'"
        keys = re.findall(r"'([^']*)'", str(error))  # it quotes no values
        raise InputError(f"{path}: {without_secrets(str(error), keys)}{hint}") from None
    except ValidationError as error:
        raise InputError(explain_invalid(path, error)) from None
    return NetworkSettings(path=path, text=text, **dict(settings))


def explain_invalid(path: Path, error: ValidationError) -> str:
    """One line for each of the first mistakes in a file, with the key at fault."""
    return "\n".join(f"{path}: {explain_mistake(mistake)}" for mistake in error.errors()[:10])


def explain_mistake(mistake: ErrorDetails) -> str:
    """The key at fault, and the cause. What may be a secret is left out."""
    return without_secrets(_key_and_cause(mistake), [mistake["loc"], mistake["input"]])


def _key_and_cause(mistake: ErrorDetails) -> str:
    key = ".".join(str(part) for part in mistake["loc"] if part != "[key]")
    if mistake["type"] == "missing":
        return f"the key '{key}' is missing"
    if mistake["type"] == "extra_forbidden":
        return f"unknown key '{key}'"
    cause = mistake["msg"].removeprefix("Value error, ")
    given, of_a_server = mistake["input"], key.partition(".")[0] in SERVERS_SECTIONS
    is_quoted = mistake["type"] not in ("value_error", "model_type", "dict_type") and not of_a_server
    if is_quoted and isinstance(given, str | int | float) and not may_be_secret(str(given)):
        cause += f", not {given!r:.60}"
    return f"{key}: {cause}" if key else cause
