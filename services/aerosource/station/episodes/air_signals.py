"""Signals of sources and species that are far above their baseline, or above a limit.

Only measured values count, never filled ones.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.episodes.measured_air import TRACE, MeasuredAir
from aerosource.station.library import UNEXPLAINED, Library
from aerosource.station.state.episode import Amount, Detail, HourSignals, Signal, Strength, Topic, rounded
from aerosource.station.state.records import Decision, Outcome, source_names
from aerosource.station.suspect_values import UNKNOWN
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.arrays import Mask, Vector
from aerosource_models.chemistry import identify
from aerosource_models.monitoring.baseline import ALERT, LINGERING, NOTICE, SourceBaseline
from aerosource_models.monitoring.event_types import FIREWORKS, Signature
from aerosource_models.monitoring.instrument_faults import has_not_moved
from aerosource_models.statistics import interval, variance_of

THRESHOLDS = {Strength.ALERT: ALERT, Strength.NOTICE: NOTICE, Strength.LINGERING: LINGERING}
LINGERS_AT = 0.8  # share of a limit above which an episode stays open
EVIDENCE_SHARE = 0.4  # of a species' excess, which the source must bring
MAIN_PART = 1 / 3  # share of a mass, from which something counts as a main part of it
BEYOND_LOCAL = 10.0  # times the baseline; local soil and wood stoves have the same chemistry
PLUME_RISE, SEVERE_RISE = 10.0, 30.0  # times a species' baseline
FEW_SPECIES = 4  # so many species of one analyser may be a plume, however few it reports
SEVERE_MASS = 0.05  # share of the baseline mass


def source_limits(
    settings: StationSettings, library: Library, decisions: Sequence[Decision]
) -> dict[str, str]:
    """For each limit that names a source, its id. A renamed source keeps a limit set under its first name."""
    ids = [source.id for source in library.sources]
    known = {UNEXPLAINED: UNEXPLAINED} | dict(zip(ids, ids, strict=True))
    known |= dict(zip(source_names(library, decisions), ids, strict=True))
    return {name: known[name] for name in settings.limits if name in known}


def add_limits(
    hour_signals: HourSignals,
    air: MeasuredAir,
    row: int,
    limits: Mapping[str, float],
    unfinished: Collection[str],
) -> None:
    """Add the signals of limits on measured columns.

    A long sample raises an alert only in its last hour, not while its instrument is `unfinished`.
    """
    measured = air.hours.measurements
    for name, limit in limits.items():
        own = [j for j, column in enumerate(air.hours.columns) if column.name == name]
        own = [j for j in own if not np.isnan(measured.values[row, j])]
        if not own:
            hour_signals.unobserved.add(Topic("species", name))
            continue
        j = max(own, key=lambda j: measured.values[row, j])
        value, column = float(measured.values[row, j]), air.hours.columns[j]
        if strength := _against(value, limit):
            event_types = (
                each.name
                for each in air.signatures(row)
                if column not in air.species or each.species[air.species.index(column)]
            )
            usual = air.reference.get(column, UNKNOWN).usual
            detail = Detail(
                _amount([value, np.nan, np.nan]),
                None if np.isnan(usual) else rounded(usual),
                limit if value > limit else None,
                air.evidence(row),
                next(event_types, "") if not value < BEYOND_LOCAL * usual else "",
            )
            topic = Topic("species", name)
            if measured.questionable[row, j] or column.instrument in unfinished:
                strength = min(strength, Strength.NOTICE)
            if topic not in hour_signals.signals or hour_signals.signals[topic].strength <= strength:
                hour_signals.signals[topic] = Signal(strength, detail)


@dataclass(frozen=True)
class SourceHour:
    """The signals in one hour's result. `limits` are by source id; `unexplained` follows the sources."""

    air: MeasuredAir
    row: int
    outcome: Outcome
    library: Library
    baseline: SourceBaseline
    limits: Mapping[str, float]
    before: Outcome | None  # of the hour before

    def add_to(self, hour_signals: HourSignals) -> None:
        model, outcome, fireworks = self.library.model, self.outcome, self.air.fireworks(self.row)
        ids = [*(source.id for source in self.library.sources), UNEXPLAINED]
        event_only = np.append(model.event_only, False)
        hour_of_day = int(self.air.hour_of_day[self.row])
        value = outcome.contributions[0]
        levels = {
            strength: np.where(
                event_only, self.baseline.event_level(threshold), self.baseline.level(threshold, hour_of_day)
            )
            for strength, threshold in THRESHOLDS.items()
        }
        medians = self.baseline.median[hour_of_day] * ~event_only
        plume, holder = self._plume()
        for k, subject in enumerate(ids):
            if outcome.basis[k] != Basis.MEASURED or (
                fireworks and not event_only[k] and self._mimicked(k, fireworks)
            ):
                if (
                    subject != UNEXPLAINED
                    or fireworks
                    or not self._add_unseen(hour_signals, float(medians[k]))
                ):
                    hour_signals.unobserved.add(Topic("source", subject))
                continue
            own = {strength: level[k] for strength, level in levels.items()}
            unusual = (
                _strength(value[k], self._lower_bounds[k], own) if value[k] > min(own.values()) else None
            )
            if k == holder:  # its species leave no doubt, however wide the interval is
                unusual = max(_strength(value[k], value[k], own) or Strength.NOTICE, Strength.NOTICE)
            if unusual == Strength.ALERT and value[k] - self._surplus <= own[Strength.NOTICE]:
                unusual = Strength.NOTICE  # the measured mass has no room for it
            if subject == UNEXPLAINED and unusual:
                if not value[k] > MAIN_PART * outcome.mass:
                    unusual = None  # the errors of large sources add up to that much
                elif not self._is_in_the_air():
                    unusual = Strength.LINGERING
            limit = self.limits.get(subject, np.inf)
            if strength := max(filter(None, [unusual, _against(value[k], limit)]), default=None):
                detail = self._detail(
                    k, float(medians[k]), limit, unusual == Strength.ALERT, plume & (k == holder)
                )
                hour_signals.signals[Topic("source", subject)] = Signal(strength, detail)
        if plume.any() and holder is None and not fireworks:
            self._add_plume(hour_signals, plume)
        if fireworks and not (FIREWORKS in ids and value[ids.index(FIREWORKS)] > 0):
            self._add_fireworks(hour_signals, fireworks)

    @property
    def _surplus(self) -> float:
        """The µg/m³ by which the sources exceed the measured mass; 0 if they do not, or there is none."""
        surplus = np.nansum(self.outcome.contributions[0, :-1]) - self.outcome.mass
        return float(surplus) if self.library.mass and surplus > 0 else 0.0

    def _add_unseen(self, hour_signals: HourSignals, median: float) -> bool:
        """Smoke or dust whose own instrument is out: a vast mass that the remaining species confirm."""
        air, row, outcome = self.air, self.row, self.outcome
        left = outcome.mass - np.nansum(outcome.contributions[0, :-1])
        confirming = air.rise[row] >= PLUME_RISE / 2
        if not (self.library.mass and left > BEYOND_LOCAL * self.baseline.mass and confirming.any()):
            return False
        detail = Detail(_amount([left, np.nan, np.nan]), rounded(median), None, air.evidence(row, confirming))
        hour_signals.signals[Topic("source", UNEXPLAINED)] = Signal(Strength.ALERT, detail)
        return True

    def _is_in_the_air(self) -> bool:
        """Whether the unexplained mass is in the air, and no glitch of the monitor or first hour of a fault.

        Either the chemistry shows an event, or the monitor showed it an hour ago too, and has moved since.
        """
        air, row, now, before = self.air, self.row, self.outcome, self.before
        left = now.contributions[0, -1]
        if (
            before
            and has_not_moved(before.mass, now.mass)
            and not air.hours.measurements.continues[row].any()
        ):
            return False
        lasting = before is not None and before.contributions[0, -1] > MAIN_PART * before.mass
        return bool(lasting or any(each.mass >= MAIN_PART * left for each in air.signatures(row)))

    @cached_property
    def _lower_bounds(self) -> Vector:
        """The intervals' lower ends, without the error of a source's scale, which its baseline shares."""
        sources = self.outcome.contributions[:, :-1]
        shared = sources[0] ** 2 * np.diag(self.library.model.profiles.mixing)
        lower = interval(sources[0], np.maximum(variance_of(sources) - shared, 0))[1]
        return np.append(lower, self.outcome.contributions[1, -1])

    def _mimicked(self, k: int, fireworks: Signature) -> bool:
        """Whether fireworks could be mistaken for this source."""
        library = self.library
        if k == len(library.sources) or library.sources[k].id == FIREWORKS:
            return k == len(library.sources)
        return bool(self.air.arranged(library.columns, library.model.tracers[k])[fireworks.species].any())

    def _detail(self, k: int, median: float, limit: float, far_above: bool, plume: Mask) -> Detail:
        air, row, bounds = self.air, self.row, self.outcome.contributions[:, k]
        brought = air.raised(row)
        if k < len(self.library.sources):
            added = air.arranged(self.library.columns, self.library.model.profiles.values[k]) * (
                bounds[0] - median
            )
            brought &= plume | (added >= EVIDENCE_SHARE * (air.values[row] - air.levels.usual))
        event_types = (
            each.name
            for each in (air.signatures(row) if far_above or air.fireworks(row) else ())
            if (each.markers & brought).any()
            and each.mass >= MAIN_PART * (bounds[0] - median)
            and (each.name == FIREWORKS or (far_above and bounds[0] >= BEYOND_LOCAL * median))
        )
        passed = limit if bounds[0] > limit else None
        return Detail(
            _amount(bounds),
            rounded(median),
            passed,
            air.evidence(row, brought),
            next(event_types, ""),
            "",
            self.library.version,
        )

    def _add_fireworks(self, hour_signals: HourSignals, fireworks: Signature) -> None:
        """Fireworks that have no source: the unexplained mass, or at least that of their species."""
        left = self.outcome.contributions[:, -1]
        bounds = left if left[0] >= fireworks.mass else np.array([fireworks.mass, np.nan, np.nan])
        levels = {
            strength: self.baseline.event_level(threshold) for strength, threshold in THRESHOLDS.items()
        }
        if strength := _strength(bounds[0], np.fmax(bounds[1], fireworks.mass), levels):
            detail = Detail(
                _amount(bounds), 0, None, self.air.evidence(self.row, fireworks.species), FIREWORKS
            )
            hour_signals.signals[Topic("source", FIREWORKS)] = Signal(strength, detail)

    def _plume(self) -> tuple[Mask, int | None]:
        """The species of a plume, and the source that holds most of the one that rose most, if any does.

        Metals can rise fiftyfold and add little mass, so the sources' thresholds would miss them.
        """
        air, row, library = self.air, self.row, self.library
        high = (air.rise[row] >= PLUME_RISE) & (air.values[row] > air.levels.unusual)
        if high.sum() < 2:
            return np.zeros_like(high), None
        high &= ~air.hours.of(air.species).questionable[row]
        if len(air.evidence(row, high)) < 2:
            return np.zeros_like(high), None
        top = int((air.rise[row] * high).argmax())
        parts = [air.arranged(library.columns, each)[top] for each in library.model.profiles.values]
        held = np.nan_to_num(self.outcome.contributions[0, :-1]) * parts
        return high, int(held.argmax()) if held.max() >= MAIN_PART * air.values[row, top] else None

    def _is_of_metals(self, plume: Mask) -> bool:
        """Whether a plume has more than a trace of two elements, and not most of their analyser's species.

        Ions and carbon matter by their mass, for which their sources alert. And it is a glitch, not one
        plume, that raises most of an analyser's species at once.
        """
        air = self.air
        elements = plume & np.array([identify(each.name).kind == "element" for each in air.species])
        elements &= air.values[self.row] >= TRACE
        if len(air.evidence(self.row, elements)) < 2:
            return False
        analyser = air.species[int(elements.argmax())].instrument
        own = np.array([each.instrument == analyser for each in air.species])
        return bool((plume & own).sum() <= max(own.sum() / 2, FEW_SPECIES))

    def _add_plume(self, hour_signals: HourSignals, species: Mask) -> None:
        """A plume that no source holds is named after its species with the most excess mass."""
        air, row = self.air, self.row
        excess = np.where(species, air.values[row] - air.levels.usual, 0)
        j = int(excess.argmax())
        severe = air.rise[row, j] >= SEVERE_RISE and excess.sum() >= SEVERE_MASS * self.baseline.mass
        severe &= self._is_of_metals(species) and not excess.sum() > self.outcome.mass
        severe &= not any(self.outcome.basis[:-1])  # else it may belong to a source that is not measured
        amount, usual = _amount([air.values[row, j], np.nan, np.nan]), rounded(air.levels.usual[j])
        hour_signals.signals[Topic("species", air.species[j].name)] = Signal(
            Strength.ALERT if severe else Strength.NOTICE,
            Detail(amount, usual, None, air.evidence(row, species)),
        )


def _strength(value: float, lower: float, levels: Mapping[Strength, float]) -> Strength | None:
    """It takes the lower end of the interval to open an episode, and the value to keep it open."""
    return next(
        (s for s, level in levels.items() if (value if s == Strength.LINGERING else lower) > level), None
    )


def _against(value: float, limit: float) -> Strength | None:
    """The strength of a value's signal against a limit."""
    return Strength.ALERT if value > limit else Strength.LINGERING if value > LINGERS_AT * limit else None


def _amount(bounds: Sequence[float] | Vector) -> Amount:
    lower, upper = (None if np.isnan(each) else rounded(each) for each in bounds[1:])
    return rounded(bounds[0]), lower, upper
