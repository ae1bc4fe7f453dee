"""The hourly values of the species that a station measures, and its library leaves out."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.covariates import imputation_table
from aerosource.station.library import Library
from aerosource.station.readings.channels import role_of
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.state.records import LeftOut, Origin
from aerosource.station.suspect_values import rows_between
from aerosource.times import Hour
from aerosource_models.apportionment.left_out import LeftOutFiller, limits_or_guess, with_noise
from aerosource_models.arrays import Matrix, Vector
from aerosource_models.uncertainty import NoiseModel


class LeftOutSpecies:
    """Gives them for the hours that share one `training` window, which is read when it is first needed."""

    def __init__(self, settings: StationSettings, library: Library, training: Callable[[], Hours]) -> None:
        self._settings, self._library, self._training = settings, library, training

    def among(self, hours: Hours) -> list[Column]:
        """Those that have a value in some of these hours."""
        fitted, known = set(self._library.columns), np.asarray(~np.isnan(hours.values).all(axis=0))
        return [
            column
            for column, has_value in zip(hours.columns, known, strict=True)
            if has_value and column not in fitted and role_of(self._settings, column) == "species"
        ]

    @cached_property
    def learnt(self) -> list[Column]:
        """Those of the training window. No other can be filled."""
        return self.among(self._training())

    def _limits(self, columns: list[Column]) -> Vector:
        instruments = self._settings.instruments
        return np.array([instruments[each].limit_of(name) or np.nan for each, name in columns])

    @cached_property
    def _filler(self) -> LeftOutFiller:
        hours = self._training()
        predictors = imputation_table(self._settings, self._library, hours)
        return LeftOutFiller(hours.of(self.learnt), predictors, self._limits(self.learnt))

    def table(self, hours: Hours) -> Matrix:
        """These hours, as the surroundings of `of_hour`."""
        predictors = imputation_table(self._settings, self._library, hours)
        return self._filler.table(hours.of(self.learnt), predictors)

    def of_hour(
        self, hours: Hours, hour: Hour, surroundings: Callable[[], tuple[Matrix, int]]
    ) -> tuple[LeftOut, ...]:
        """The measured and the filled ones. An hour with no chemistry at all is not filled."""
        now = rows_between(hours, hour, hour + 1)
        measured, found = self.among(now), {}
        if not measured and np.isnan(now.of(self._library.columns).values).all():
            return ()
        if not {*self.learnt} <= {*measured}:
            filled = zip(self.learnt, self._filler.fill(surroundings).T, strict=True)
            found = {column: (Origin.FILLED, each) for column, each in filled if np.isfinite(each).all()}
        return _records(found | (self._measured(now, measured) if measured else {}))

    def unfilled(self, now: Hours) -> tuple[LeftOut, ...]:
        """The measured ones of a single hour."""
        measured = self.among(now)
        return _records(self._measured(now, measured)) if measured else ()

    def _measured(self, now: Hours, columns: list[Column]) -> dict[Column, tuple[Origin, Vector]]:
        """Without those that were not detected and have no known limit, as nothing is known of them."""
        learnt = dict(zip(self.learnt, self._filler.noise.limit, strict=True)) if self.learnt else {}
        limits = np.array([learnt.get(*each) for each in zip(columns, self._limits(columns), strict=True)])
        measured = now.of(columns)
        limits = limits_or_guess(limits, measured.values)
        known = np.flatnonzero(~np.isnan(limits))
        columns = [columns[j] for j in known]
        bounds = with_noise(NoiseModel(limits[known], np.ones(len(columns))), measured.select(columns=known))
        below = dict(zip(now.columns, now.below_limit[0], strict=True))
        return {
            column: (Origin.BELOW_LIMIT if below[column] else Origin.MEASURED, each)
            for column, each in zip(columns, bounds.T, strict=True)
        }


def _records(found: dict[Column, tuple[Origin, Vector]]) -> tuple[LeftOut, ...]:
    return tuple(
        LeftOut(*column, origin, *bounds.astype(np.float32).tolist())
        for column, (origin, bounds) in sorted(found.items())
    )
