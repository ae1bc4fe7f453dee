"""One day's measurements against their baseline: which species rose, and what event that suggests."""

from collections.abc import Sequence

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.covariates import condition_columns, hour_of_day
from aerosource.station.readings.channels import role_of
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.suspect_values import UNKNOWN, Reference
from aerosource_models.arrays import Indices, Mask, Vector
from aerosource_models.chemistry import identify
from aerosource_models.event_hours import Levels
from aerosource_models.monitoring.event_types import FIREWORKS, Signature, recognise
from aerosource_models.wind import wind_vectors

RAISED = 2.0  # times its baseline, from which a species counts as elevated
QUANTIFIED = 3.0  # times its detection limit, from which a value is more than a detection; chosen
TRACE = 0.01  # µg/m³; a species that is seldom quantified shows nothing below it; chosen
MOST_EVIDENCE = 4  # species that are named


class MeasuredAir:
    """`hours` hold no suspect value. A species with no baseline counts as missing."""

    def __init__(self, settings: StationSettings, hours: Hours, reference: Reference) -> None:
        self.hours, self.reference = hours, reference
        self.species = [column for column in hours.columns if role_of(settings, column) == "species"]
        usual, unusual, limit = (
            np.array([reference.get(each, UNKNOWN) for each in self.species]).reshape(-1, 3).T
        )
        self.levels = Levels(tuple(column.name for column in self.species), usual, unusual, limit)
        self.values = np.where(np.isnan(usual), np.nan, hours.of(self.species).values)
        # The baseline of a species that is seldom detected is zero, so any noise is many times that.
        least = np.maximum(QUANTIFIED * limit, np.where(unusual < QUANTIFIED * limit, TRACE, 0))
        self.rise = np.where(self.values >= least, self.levels.rise(self.values), 0)
        self.hour_of_day = hour_of_day(settings, hours)
        speed, direction = hours.of(condition_columns(settings)[-2:]).values.T
        self.wind = wind_vectors(direction, speed)
        self._signatures: dict[int, list[Signature]] = {}
        self._positions: dict[tuple[Column, ...], Indices] = {}
        self._fireworks_tracers_up = self.levels.risen_together(self.values, self.levels.fireworks_tracers())

    def signatures(self, row: int) -> list[Signature]:
        if row not in self._signatures:
            self._signatures[row] = recognise(self.levels, self.values[row])
        return self._signatures[row]

    def fireworks(self, row: int) -> Signature | None:
        found = self.signatures(row) if self._fireworks_tracers_up[row] else ()
        return next((each for each in found if each.name == FIREWORKS), None)

    def arranged(self, columns: Sequence[Column], values: Vector | Mask) -> Vector:
        """A value for each of these columns, in the order of the species here; 0 for the others."""
        if (key := tuple(columns)) not in self._positions:
            position = {column: j for j, column in enumerate(columns)}
            self._positions[key] = np.array([position.get(column, -1) for column in self.species], dtype=int)
        return np.append(values, 0.0)[self._positions[key]]

    def raised(self, row: int) -> Mask:
        return self.rise[row] >= RAISED

    def evidence(self, row: int, among: Mask | bool = True) -> tuple[str, ...]:
        """The species that rose most, with one name for each substance."""
        names: dict[str, str] = {}
        chosen = among & self.raised(row)
        for j in np.argsort(-self.rise[row], kind="stable").tolist():
            if chosen[j]:
                names.setdefault(identify(self.species[j].name).formula, self.species[j].name)
        return tuple(names.values())[:MOST_EVIDENCE]
