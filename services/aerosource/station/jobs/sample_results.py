"""The results of a station whose chemistry comes from scheduled samples, such as 24-hour filters.

A sample is fitted once, to the library's own profiles, and each of its hours carries that result. Its
neighbours are too few and too far away to refit a profile, or to impute a species.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aerosource.station.covariates import imputation_table
from aerosource.station.fingerprint import fingerprint
from aerosource.station.jobs.hourly_results import ApportionmentPlan, outcome_of, reasons_for
from aerosource.station.jobs.left_out import LeftOutSpecies, records_of
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.state.records import Outcome
from aerosource.station.state.station import StationState
from aerosource.station.suspect_values import rows_between
from aerosource.times import Hour, midnight_before
from aerosource_models.apportionment.apportion import Apportioner
from aerosource_models.apportionment.gap_filling import Filler
from aerosource_models.apportionment.means import LEAST_CAPTURE
from aerosource_models.parallel import single_threaded_blas


class SamplePlan(ApportionmentPlan):
    """How a day's scheduled samples are apportioned. The `training` hours serve only to check the values."""

    def revise(self, station: StationState, hours: Sequence[Hour], first_issue: bool) -> bool:
        """The empty hours between samples get no result."""
        index, latest = station.timeline.index, station.latest_revisions[self.model]
        hours = [hour for hour in hours if index.has_reading(hour) or latest.get(hour)]
        return bool(hours) and super().revise(station, hours, first_issue=False)

    def inputs(self, station: StationState, hours: Sequence[Hour]) -> list[str]:
        shared, index = self._fingerprint(station), station.timeline.index
        ends = (index.schedule().hours_with(hour).stop for hour in hours)
        day = midnight_before(hours[0])
        return [fingerprint(shared, "by sample", index.fingerprint(day, end)) for end in ends]

    def _outcomes(self, station: StationState, hours: Sequence[Hour], as_first_known: bool) -> list[Outcome]:
        samples = [station.timeline.index.schedule().hours_with(hour) for hour in hours]
        table = self._without_faults(station, samples[0].start, samples[-1].stop, None)
        found: dict[bytes, Outcome] = {}
        outcomes = []
        with single_threaded_blas():
            for hour, sample in zip(hours, samples, strict=True):
                mass = self._mass(station, table, hour, sample)
                key = np.append(table.values[hour - table.start], mass or 0).tobytes()
                if key not in found:
                    found[key] = self._outcome(station, rows_between(table, hour, hour + 1), mass)
                outcomes.append(found[key])
        return outcomes

    def _mass(self, station: StationState, table: Hours, hour: Hour, sample: range) -> float | None:
        """The mass that goes with a sample. That of an hourly monitor is averaged over the sample's hours."""
        if not (station.settings.mass and self.library.mass):
            return None
        column, row = table.columns.index(Column(*station.settings.mass)), hour - table.start
        if table.measurements.length[row, column] >= len(sample) - 1:
            return float(table.values[row, column])
        own = table.values[sample.start - table.start : sample.stop - table.start, column]
        return float(np.nanmean(own)) if np.mean(~np.isnan(own)) >= LEAST_CAPTURE else np.nan

    def _outcome(self, station: StationState, now: Hours, mass: float | None) -> Outcome:
        settings, library, model = station.settings, self.library, self._model
        measured, alone = now.of(library.columns), imputation_table(settings, library, now)
        apportioner = Apportioner(
            model, None, Filler(model, lambda: np.full_like(alone, np.nan)), by_sample=True
        )
        found, missing = apportioner.hour(measured, mass, lambda: (alone, 0)), np.isnan(measured.values[0])
        reasons = reasons_for(library, found, missing, lambda _: "from the sample")
        outcome = outcome_of(found, reasons, missing, now.below_limit[0, : len(missing)])
        [others] = LeftOutSpecies(settings, library, lambda: now).measured(now)
        return replace(outcome, left_out=records_of(others))
