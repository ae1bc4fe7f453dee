"""Turn the hours of one day into revisions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cache, partial
from itertools import compress

import numpy as np

from aerosource.phrases import listed
from aerosource.station.covariates import condition_columns, imputation_table
from aerosource.station.fingerprint import fingerprint
from aerosource.station.jobs.left_out import LeftOutSpecies, records_of
from aerosource.station.library import Library
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.state.records import PMF, Origin, Outcome, Refit, Revision, RevisionId, State
from aerosource.station.state.station import StationState
from aerosource.station.suspect_values import Faults, reference_of, rows_between
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_HOUR, Hour, Seconds, civil, midnight_before, start_of
from aerosource_models.apportionment.apportion import Apportioned, Apportioner, Basis
from aerosource_models.apportionment.gap_filling import Filler, Surroundings
from aerosource_models.apportionment.imputation import REACH
from aerosource_models.arrays import Indices, Mask, Matrix
from aerosource_models.library.recalibration import uncalibrated
from aerosource_models.monitoring.findings import LOOKBACK
from aerosource_models.parallel import single_threaded_blas
from aerosource_models.sources import Profiles, SourceModel

LATELY = (
    3 * HOURS_PER_DAY
)  # h from which a live hour learns the left-out species, as a window is slow to read
_KnownBy = Callable[[Hour, Hour], Indices | Seconds]  # for some hours, by when their samples must have ended


def training_window(day: Hour, window: int, state: State) -> range:
    """The hours on which a day's imputation is trained.

    They are the `window` hours before the day and, once it is consolidated, as many from its start.
    """
    return range(day - window, day + window if state == "consolidated" else day)


@dataclass(frozen=True)
class ApportionmentPlan:
    """How a day's hours are apportioned: with which profiles, and which `training` hours for imputation.

    The library is calibrated for other units of the `swapped` instruments, which widens the intervals.
    """

    library: Library
    refits: tuple[Refit, ...]
    training: range
    state: State
    model: str = PMF
    swapped: tuple[str, ...] = ()

    def _fingerprint(self, station: StationState) -> str:
        training = station.timeline.index.fingerprint(self.training.start, self.training.stop)
        refits = [refit.inputs for refit in self.refits]
        swapped = sorted(map(station.settings.first_name, self.swapped))
        return fingerprint(
            station.settings_digest, self.library.version, refits, training, self.state, *swapped
        )

    def revise(self, station: StationState, hours: Sequence[Hour], first_issue: bool) -> bool:
        """Revise those of the hours whose inputs have changed. Returns whether there were any."""
        latest_revisions, due = station.latest_revisions[self.model], {}
        for hour, inputs in zip(hours, self.inputs(station, hours), strict=True):
            latest = latest_revisions.get(hour)
            if latest is None or latest.inputs != inputs:
                # A first issue that had to leave a long sample out is looked at once more.
                cut = first_issue and station.timeline.has_unfinished_sample(hour)
                due[hour] = f"{inputs}-first" if cut else inputs
        refits = tuple(refit.inputs for refit in self.refits)
        known = {} if station.known_outcomes is None else station.known_outcomes
        if new := [hour for hour, inputs in due.items() if (hour, inputs, first_issue) not in known]:
            for hour, outcome in zip(new, self._outcomes(station, new, first_issue), strict=True):
                known[hour, due[hour], first_issue] = outcome
        for hour, inputs in due.items():
            outcome = known[hour, inputs, first_issue]
            content = fingerprint(outcome.digest(station.settings), self.state, self.library.version)
            latest = latest_revisions.get(hour)
            if latest and latest.content == content:  # other inputs gave the result that the hour already has
                latest_revisions.set(hour, replace(latest, inputs=inputs))
                continue
            identity = RevisionId(latest.revision + 1 if latest else 1, inputs, content)
            station.revise(
                Revision(
                    hour, identity, first_issue, self.state,
                    self.library.version, refits, station.settings_digest, outcome, self.model,
                )
            )  # fmt: skip
        return bool(due)

    def inputs(self, station: StationState, hours: Sequence[Hour]) -> list[str]:
        """For each hour, a fingerprint of all that its outcome depends on."""
        shared, index = self._fingerprint(station), station.timeline.index
        return [fingerprint(shared, index.fingerprint(midnight_before(hour), hour + 1)) for hour in hours]

    def _outcomes(self, station: StationState, hours: Sequence[Hour], as_first_known: bool) -> list[Outcome]:
        """With `as_first_known`, samples that had not ended when an hour was due are not used for it."""
        library, settings = self.library, station.settings
        mass = [Column(*settings.mass)] if settings.mass and library.mass else []
        start, end = hours[0], hours[-1] + 1
        table = self._without_faults(
            station, start, end, partial(_when_due, station) if as_first_known else None
        )
        measured, species = table.of(library.columns), len(library.columns)
        outcomes = []
        with single_threaded_blas():
            apportioner, left_out = station.apportioner(
                self._fingerprint(station), lambda: self._models(station)
            )
            around = cache(lambda: self._around(station, start, end))
            of_fitted = cache(
                lambda: self._for_imputation(around(), partial(imputation_table, settings, library))
            )
            of_left_out = cache(
                lambda: self._for_imputation(around().with_columns(left_out.learnt), left_out.table)
            )

            def surroundings(columns: Callable[[], Matrix], row: int) -> tuple[Matrix, int]:
                return columns()[row : None if self._looks_ahead else row + REACH + 1], REACH

            expected = self._thorough or self._lately_left_out(station, midnight_before(start))
            totals, others, unused = table.of(mass).values, left_out.measured(table), left_out.among(table)
            present = ~np.isnan(table.of(unused).values)
            for hour in hours:
                row, near = hour - start, partial(surroundings, of_fitted, hour - start)
                total = float(totals[row, 0]) if mass else None
                found = apportioner.hour(
                    measured.select(slice(row, row + 1)), total, near, self._sampled(hour)
                )
                missing = np.isnan(measured.values[row])
                reasons = reasons_for(library, found, missing, partial(_since, hour, near))
                outcome = outcome_of(found, reasons, missing, table.below_limit[row, :species])
                own = {*compress(unused, present[row])}
                # An hour with no chemistry at all is not filled.
                if (own or (expected and not missing.all())) and not own.issuperset(left_out.learnt):
                    others[row] = left_out.filled(partial(surroundings, of_left_out, row)) | others[row]
                outcomes.append(replace(outcome, left_out=records_of(others[row])))
        return outcomes

    def _lately_left_out(self, station: StationState, day: Hour) -> bool:
        """Whether the day before had a left-out species. If not, no live hour reads a window to seek one."""
        lately = station.timeline.species(max(day - HOURS_PER_DAY, self.training.start), day)
        return not {*lately} <= {*self.library.columns}

    @property
    def _thorough(self) -> bool:
        """Live hours are not filled thoroughly: to read a whole window for a small gap would delay them."""
        return self._looks_ahead or any(refit.window_end > self.training.stop for refit in self.refits)

    @property
    def _looks_ahead(self) -> bool:
        """Whether later hours may be used. If so, the training window holds them too."""
        return self.state == "consolidated" or self.model != PMF

    def _around(self, station: StationState, start: Hour, end: Hour) -> Hours:
        """From `REACH` hours before these. Unless the plan looks ahead, each is as it was when it was due."""
        if not self._looks_ahead:
            return self._without_faults(station, start - REACH, end, partial(_when_due, station))
        stop = min(end + REACH, self.training.stop)
        return self._without_faults(station, start - REACH, stop, self._training_due(station))

    def _for_imputation(self, hours: Hours, as_table: Callable[[Hours], Matrix]) -> Matrix:
        table = as_table(hours)
        if self._looks_ahead:
            table[: max(self.training.start - hours.start, 0)] = np.nan
        return table

    def _training_due(self, station: StationState) -> _KnownBy:
        return lambda start, end: start_of(self.training.stop) + station.settings.wait

    def _without_faults(
        self, station: StationState, start: Hour, end: Hour, known_by: _KnownBy | None
    ) -> Hours:
        """These hours without plainly false values, judged only by hours that the result depends on.

        The columns are the library's, the conditions, and the other species of these hours.
        """
        settings, ahead = station.settings, self._looks_ahead
        first = min(start, max(start - LOOKBACK, self.training.start))
        stop = max(end, min(end + LOOKBACK, self.training.stop)) if ahead else end
        fitted = [*self.library.columns, *condition_columns(settings)]
        columns = list(dict.fromkeys([*fitted, *station.timeline.species(first, stop)]))
        hours = station.timeline.hours(first, stop, columns, known_by(first, stop) if known_by else None)
        # A species that is only noise must not vouch for an instrument whose fitted species are stuck.
        reference = reference_of(settings, self.library)
        faults = Faults(settings, hours, reference, only=fitted)
        hours = faults.removed(hindsight=ahead)
        if len(columns) > len(set(fitted)):
            hours = Faults(settings, hours, reference).removed(hindsight=ahead)
        return rows_between(hours, start, end)

    def _sampled(self, hour: Hour) -> Matrix | None:
        held = (
            each.contributions[hour - each.window_end]
            for each in self.refits
            if each.contributions is not None
        )
        return next(held, None)

    def _models(self, station: StationState) -> tuple[Apportioner, LeftOutSpecies]:
        settings, window = station.settings, self.training
        refitted = [refit.profiles for refit in self.refits if refit.profiles]
        training = cache(
            lambda: self._without_faults(station, window.start, window.stop, self._training_due(station))
        )
        filler = Filler(
            self.library.model,
            lambda: imputation_table(settings, self.library, training()),
            settings.filling,
            self._thorough,
        )
        apportioner = Apportioner(self._model, Profiles.pooled(refitted) if refitted else None, filler)
        lately = partial(
            self._without_faults, station, window.stop - LATELY, window.stop, self._training_due(station)
        )
        return apportioner, LeftOutSpecies(settings, self.library, training if self._thorough else lately)

    @property
    def _model(self) -> SourceModel:
        columns = [[each.instrument == name for each in self.library.species] for name in self.swapped]
        return uncalibrated(self.library.model, np.array(columns)) if columns else self.library.model


def _when_due(station: StationState, start: Hour, end: Hour) -> Indices:
    return np.arange(start + 1, end + 1) * SECONDS_PER_HOUR + station.settings.wait


def reasons_for(
    library: Library, found: Apportioned, missing: Mask, when: Callable[[list[int]], str]
) -> list[str]:
    """For each source and for `unexplained`, why it is not measured. `when` some species are missing."""
    if missing.all():
        return ["none of the library's species was measured"] * (len(library.sources) + 1)
    reasons = []
    for source, basis in zip(library.sources, found.basis, strict=True):
        lost = [j for j in source.tracers if missing[j]]
        if basis == Basis.MEASURED:
            reasons.append("")
        elif not lost and (not missing.any() or found.contributions[0, library.model.event_only].any()):
            reasons.append("its tracers are masked by an event")
        else:
            lost = lost or np.flatnonzero(missing).tolist()
            reasons.append(f"{_listed(library, lost)} missing {when(lost)}")
    if Basis.UNDETERMINED in found.basis:
        return [*reasons, "a source has no value"]
    if library.mass:
        return [*reasons, f"{library.mass} missing" if np.isnan(found.mass) else ""]
    return [*reasons, "filled species are part of the sum" if missing.any() else ""]


def _listed(library: Library, lost: list[int]) -> str:
    names = [library.species[j].name for j in lost[:4]]
    if len(lost) > 4:
        names.append(f"{len(lost) - 4} more")
    return listed(names)


def _since(hour: Hour, surroundings: Surroundings, lost: list[int]) -> str:
    around, row = surroundings()
    known = np.flatnonzero(~np.isnan(around[:row, lost]).all(axis=1))
    if not len(known):
        return f"for over {REACH} h"
    return f"since {civil(start_of(hour - row + int(known[-1]) + 1), UTC)} UTC"


def outcome_of(hour: Apportioned, reasons: list[str], missing: Mask, below_limit: Mask) -> Outcome:
    leftover = (
        Basis.UNDETERMINED if np.isnan(hour.unexplained[0]) else max(*hour.basis, Basis(bool(reasons[-1])))
    )
    origins = np.where(missing, Origin.FILLED, np.where(below_limit, Origin.BELOW_LIMIT, Origin.MEASURED))
    origins[np.isnan(hour.species[0])] = Origin.MISSING
    return Outcome(
        contributions=np.column_stack([hour.contributions, hour.unexplained]),
        basis=bytes([*hour.basis, leftover]),
        reasons=tuple(reasons),
        species=hour.species,
        origins=bytes(origins.tolist()),
        mass=hour.mass,
        q_over_qexp=hour.q_over_qexp,
    )
