"""What a station measures besides its species: mass, gases, wind and the time of day."""

from datetime import tzinfo
from functools import lru_cache

import numpy as np

from aerosource.config import StationSettings, zone
from aerosource.config.formats import WEATHER_KEYS
from aerosource.station.library import Library
from aerosource.station.readings.hours import Column, Hours
from aerosource.times import Hour, datetime_of, start_of
from aerosource_models.apportionment.imputation import conditions
from aerosource_models.arrays import Indices, Matrix, Vector


def site_columns(settings: StationSettings) -> list[Column]:
    """The mass and the gases."""
    gases = [
        Column(name, gas)
        for name in settings.instruments_in_order
        for gas in settings.instruments[name].tracers
    ]
    return [Column(*settings.mass), *gases] if settings.mass else gases


def gases_in(settings: StationSettings, hours: Hours) -> dict[str, Vector]:
    return {gas.name: hours.of([gas]).values[:, 0] for gas in site_columns(settings) if gas != settings.mass}


def hour_of_day(settings: StationSettings, hours: Hours) -> Indices:
    """The local hour of the day, 0 to 23, of each row."""
    local = zone(settings.timezone)
    return np.array([_local_hour(hour, local) for hour in hours.numbers.tolist()])


@lru_cache(maxsize=4096)
def _local_hour(hour: Hour, local: tzinfo) -> int:
    return datetime_of(start_of(hour), local).hour


def condition_columns(settings: StationSettings) -> list[Column]:
    """The mass and gases, then wind speed and direction. Wind that is not measured is an empty column."""
    return [*site_columns(settings), *weather_columns(settings)[:2]]


def weather_columns(settings: StationSettings) -> list[Column]:
    """One for each of `WEATHER_KEYS`. What is not measured is an empty column."""
    return [Column(*settings.column_for(key) or ("", key)) for key in WEATHER_KEYS]


def imputation_table(settings: StationSettings, library: Library, hours: Hours) -> Matrix:
    """The library's species and the conditions, as `Imputer` takes them."""
    species = library.model.noise.observe(hours.of(library.columns)).values
    site = hours.of(condition_columns(settings)).values
    return np.hstack([species, conditions(site[:, :-1], site[:, -1], hour_of_day(settings, hours))])


def condition_instruments(settings: StationSettings) -> list[str]:
    """The instrument behind each of the conditions in that table. The time of day has none."""
    *levels, vane = (column.instrument for column in condition_columns(settings))
    return [*levels, *["", "", vane] * 2]
