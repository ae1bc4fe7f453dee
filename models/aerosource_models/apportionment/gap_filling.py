"""Fill an hour's gaps: the values that stand in for its missing species, in the fit and in the results.

The method "pmfr" is PMF reconstruction as published (Zhu et al., 2026). The default is this project's own:
it imputes the lost tracers (see `imputation`), and combines the fit with the imputation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from aerosource_models.apportionment.imputation import REACH, Imputation, Imputer
from aerosource_models.apportionment.simple_filling import Neighbours, geometric_means
from aerosource_models.arrays import Mask, Matrix, Vector
from aerosource_models.sources import SourceModel
from aerosource_models.statistics import Z90

Method = Literal["default", "pmfr"]
# Gives consecutive hours, with the columns of the training window, and the row of the hour to be filled.
Surroundings = Callable[[], tuple[Matrix, int]]
LEAST_ERROR = 0.1  # share of an imputed tracer; PMFr gives each exactly this (Zhu et al., 2026)
# Share of its due weight that the fit gets, as real profiles vary more than its interval says; chosen.
FIT_WEIGHT = 0.5
MEAN_ERROR = 4.0  # times a geometric mean that stands in for a value, as in EPA PMF 5 (Norris et al., 2014)


@dataclass(frozen=True)
class StandIns:
    """What the fit of an hour uses in place of its missing species.

    Attributes
    ----------
    value, uncertainty
        For each species, in µg/m³. NaN for a species that has no stand-in.
    informed
        For each species, whether its imputation is clearly narrower than its normal range.
    imputation
        Of all the missing species, for `combined`. None with PMFr, or if nothing was imputed.
    """

    value: Vector
    uncertainty: Vector
    informed: Mask
    imputation: Imputation | None = None


class Filler:
    """Supplies stand-ins for the hours that share one training window.

    Parameters
    ----------
    model
        The library.
    training
        Gives the training window, as `Imputer` takes it. It is called at most once, when first needed.
    method
        "default" or "pmfr".
    thorough
        If false, the default method imputes nothing for an hour in which every source is measured. The fit
        alone then fills its gaps, which is quicker.
    judged
        If false, PMFr takes no species for informed. That fills the species alike, and is quicker.
    """

    def __init__(
        self,
        model: SourceModel,
        training: Callable[[], Matrix],
        method: Method = "default",
        thorough: bool = True,
        judged: bool = True,
    ) -> None:
        self.method = method
        self._model = model
        self._fetch = training
        self._thorough, self._judged = thorough, judged

    @cached_property
    def _training(self) -> Matrix:
        return self._fetch()

    @cached_property
    def _imputer(self) -> Imputer:
        return Imputer(self._without_events(self._training), self._model.levels.floor)

    def _without_events(self, table: Matrix) -> Matrix:
        """Blank the conditions and the dominated species of event hours: only regular sources are imputed."""
        model, table, species = self._model, table.copy(), len(self._model.counted)
        for k in np.flatnonzero(model.event_only):
            rows = model.levels.risen_together(table[:, :species], model.tracers[k])
            table[rows, species:] = np.nan
            table[np.ix_(rows, np.flatnonzero(model.dominated_by(np.arange(len(model.mean)) == k)))] = np.nan
        return table

    @cached_property
    def _plain(self) -> tuple[Neighbours, Vector]:
        species = self._training[:, : len(self._model.counted)]
        return Neighbours(species), geometric_means(species)

    def stand_ins(self, x: Vector, lacking: Mask, surroundings: Surroundings, in_event: bool) -> StandIns:
        """Return the stand-ins for one hour.

        Parameters
        ----------
        x
            Each species' value, in µg/m³. NaN if it is missing, or dominated by an event.
        lacking
            For each source, whether the hour's species fail to determine it.
        surroundings
            Gives the hours around this one.
        in_event
            Whether an event-only source is present. The hour's conditions are then ignored.
        """
        missing, nothing = np.isnan(x), np.full(len(x), np.nan)
        if not (
            lacking.any() or (missing.any() and not in_event and (self._thorough or self.method == "pmfr"))
        ):
            return StandIns(nothing, nothing, nothing > 0)
        tracers = self._model.tracers
        if self.method == "pmfr":
            neighbours, means = self._plain
            lost = tracers[~self._model.event_only & ~(tracers & ~missing).any(axis=1)].any(axis=0)
            value = np.where(lost, np.maximum(neighbours.fill(x), 0), np.where(missing, means, np.nan))
            error = np.where(lost, LEAST_ERROR, MEAN_ERROR) * np.maximum(value, self._model.levels.floor)
            judged = self._judged and lacking.any()
            return StandIns(
                value, error, self._impute(x, surroundings, in_event).informed if judged else nothing > 0
            )
        imputation = self._impute(x, surroundings, in_event)
        # The imputed tracers of one source count as one piece of evidence.
        wanted = tracers & lacking[:, None] & ~np.isnan(imputation.value)
        together = (wanted * wanted.sum(axis=1, keepdims=True)).max(axis=0)
        error = np.maximum(
            imputation.uncertainty, LEAST_ERROR * (imputation.value + imputation.floor)
        ) * np.sqrt(together)
        return StandIns(
            np.where(together > 0, imputation.value, np.nan), error, imputation.informed, imputation
        )

    def _impute(self, x: Vector, surroundings: Surroundings, in_event: bool) -> Imputation:
        around, row = surroundings()
        first = max(row - REACH, 0)
        around, row = self._without_events(around[first : row + REACH + 1]), row - first
        around[row, : len(x)] = x
        if in_event:
            around[row, len(x) :] = np.nan
        return self._imputer.impute(around, row)


def combined(fit: Matrix, imputation: Imputation | None) -> Matrix:
    """Return the filled values: the mean of the fit and the imputation in logarithms, weighted by precision.

    Both rest on the same hour, so the result keeps the imputation's error, which is cross-validated.

    Parameters
    ----------
    fit
        3 × species, in µg/m³: the value of G·F, and the lower and upper ends of its 90% interval.
    imputation
        If it is None or `unusual`, or has no value for a species, the fit stands alone.

    Returns
    -------
    Matrix
        Like `fit`.
    """
    if imputation is None or imputation.unusual:
        return fit
    value, _, upper = np.log(fit + imputation.floor)
    share = imputation.error**2 / (imputation.error**2 + ((upper - value) / Z90) ** 2) * FIT_WEIGHT
    centre = share * value + (1 - share) * np.log(imputation.value + imputation.floor)
    both = Imputation(
        np.exp(centre) - imputation.floor, imputation.error, imputation.floor, imputation.informed
    )
    return np.where(np.isnan(imputation.value), fit, both.bounds)
