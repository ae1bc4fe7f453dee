"""The settings file: parsed and checked once, here."""

from aerosource.config.archetypes import ArchetypeSettings
from aerosource.config.instruments import (
    REPROCESSED,
    STANDARD,
    TO_MICROGRAMS,
    DateOrder,
    Flag,
    InstrumentSettings,
    plain_unit,
)
from aerosource.config.network import NetworkSettings, explain_invalid, load_settings
from aerosource.config.stations import SUM_OF_SPECIES, StationSettings
from aerosource.config.values import NOT_APPORTIONED, UNEXPLAINED, Category, zone

__all__ = [
    "NOT_APPORTIONED",
    "REPROCESSED",
    "STANDARD",
    "SUM_OF_SPECIES",
    "TO_MICROGRAMS",
    "UNEXPLAINED",
    "ArchetypeSettings",
    "Category",
    "DateOrder",
    "Flag",
    "InstrumentSettings",
    "NetworkSettings",
    "StationSettings",
    "explain_invalid",
    "load_settings",
    "plain_unit",
    "zone",
]
