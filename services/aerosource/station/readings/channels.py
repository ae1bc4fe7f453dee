"""What each column is to the quality check, and that check for single samples."""

from collections.abc import Iterable
from typing import cast

import numpy as np

from aerosource.config import STANDARD, TO_MICROGRAMS, StationSettings
from aerosource.config.formats import WEATHER_KEYS
from aerosource.station.readings.hours import Column
from aerosource.station.readings.samples import SampleArrays
from aerosource_models.arrays import Indices
from aerosource_models.monitoring.findings import Channel, Role
from aerosource_models.monitoring.sample_check import failed_samples

WEATHER = cast("tuple[Role, ...]", tuple(key.replace("_", " ") for key in WEATHER_KEYS))


def role_of(settings: StationSettings, column: Column) -> Role | None:
    """None for a column that is not used."""
    if (instrument := settings.instruments.get(column.instrument)) is None:
        return None
    if instrument.is_species(column.name):
        return "species"
    roles: dict[str | None, Role] = {STANDARD: "standard", instrument.mass: "mass"}
    roles |= {getattr(instrument, key): role for key, role in zip(WEATHER_KEYS, WEATHER, strict=True)}
    return "gas" if column.name in instrument.tracers else roles.get(column.name)


def channels_of(settings: StationSettings, columns: Iterable[Column]) -> dict[Column, Channel]:
    """Those of the columns that are used."""
    channels = {}
    for column in columns:
        if role := role_of(settings, column):
            instrument = settings.instruments[column.instrument]
            unit = TO_MICROGRAMS[instrument.unit] if role in ("species", "mass") else 1.0
            channels[column] = Channel(column.name, column.instrument, role, instrument.inlet, unit)
    return channels


class SampleCheck:
    """Gives `failed_samples` for an instrument's samples. Columns that are not used pass."""

    def __init__(self, settings: StationSettings) -> None:
        self._settings = settings
        self._known: dict[tuple[str, tuple[str, ...]], tuple[list[int], tuple[Channel, ...]]] = {}

    def __call__(self, instrument: str, samples: SampleArrays) -> Indices:
        if (key := (instrument, samples.names)) not in self._known:
            found = channels_of(self._settings, (Column(instrument, name) for name in samples.names))
            self._known[key] = [samples.names.index(each.name) for each in found], tuple(found.values())
        at, channels = self._known[key]
        failed = np.zeros(samples.values.shape, dtype=np.int64)
        if at:
            failed[:, at] = failed_samples(samples.values[:, at], samples.below_limit[:, at], channels)
        return failed
