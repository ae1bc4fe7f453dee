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
from aerosource_models.apportionment.left_out import LeftOutFiller, with_noise
from aerosource_models.arrays import Matrix, Vector

Found = dict[Column, tuple[Origin, Vector]]  # each with its value and the ends of its interval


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

    @property
    def learnt(self) -> list[Column]:
        """Those of the training window. No other can be filled."""
        return self._learning[0]

    def _limits(self, columns: list[Column]) -> Vector:
        instruments = self._settings.instruments
        return np.array([instruments[each].limit_of(name) or np.nan for each, name in columns])

    @cached_property
    def _learning(self) -> tuple[list[Column], LeftOutFiller]:
        hours = self._training()
        learnt, predictors = self.among(hours), imputation_table(self._settings, self._library, hours)
        return learnt, LeftOutFiller(hours.of(learnt), predictors, self._limits(learnt))

    @property
    def _filler(self) -> LeftOutFiller:
        return self._learning[1]

    def table(self, hours: Hours) -> Matrix:
        """These hours, as the surroundings of `filled`."""
        predictors = imputation_table(self._settings, self._library, hours)
        return self._filler.table(hours.of(self.learnt), predictors)

    def measured(self, hours: Hours) -> list[Found]:
        """Those of each hour, unless they were not detected and have no known limit."""
        found: list[Found] = [{} for _ in hours.values]
        if not (columns := self.among(hours)):
            return found
        learnt = dict(zip(self.learnt, self._filler.noise.limit, strict=True)) if self.learnt else {}
        limits = np.array([learnt.get(*each) for each in zip(columns, self._limits(columns), strict=True)])
        bounds, below = with_noise(limits, hours.of(columns)), hours.below_limit[:, hours.positions(columns)]
        for row, j in np.argwhere(~np.isnan(bounds[:, 0])).tolist():
            found[row][columns[j]] = (
                Origin.BELOW_LIMIT if below[row, j] else Origin.MEASURED,
                bounds[row, :, j],
            )
        return found

    def filled(self, surroundings: Callable[[], tuple[Matrix, int]]) -> Found:
        """Those that an hour lacks, as far as they can be filled."""
        filled = zip(self.learnt, self._filler.fill(surroundings).T, strict=True)
        return {column: (Origin.FILLED, each) for column, each in filled if np.isfinite(each).all()}


def records_of(found: Found) -> tuple[LeftOut, ...]:
    return tuple(
        LeftOut(*column, origin, *bounds.astype(np.float32).tolist())
        for column, (origin, bounds) in sorted(found.items())
    )
