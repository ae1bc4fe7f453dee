"""Detect episodes and faults in some hours of one day, against that day's baseline."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from aerosource.station.episodes.air_signals import SourceHour, add_limits, source_limits
from aerosource.station.episodes.fault_signals import InstrumentHealth
from aerosource.station.episodes.limit_days import DailyLimit
from aerosource.station.episodes.measured_air import MeasuredAir
from aerosource.station.episodes.silence import Silence
from aerosource.station.episodes.stray_faults import drop_explained_silence, holes
from aerosource.station.fingerprint import fingerprint
from aerosource.station.library import Library
from aerosource.station.state.baseline import (
    UPDATE_DAYS,
    Baseline,
    baseline_hours,
    carried_over,
    learn_baseline,
)
from aerosource.station.state.episode import Episode, HourSignals, Topic, follow
from aerosource.station.state.episode_cache import LOOKBACK
from aerosource.station.state.records import Revision
from aerosource.station.state.station import EPISODE_METHOD, StationState
from aerosource.station.state.swaps import with_comparable_standards
from aerosource.station.suspect_values import Faults, every_column, reference_of, rows_between
from aerosource.times import HOURS_PER_DAY, Hour, midnight_before


class DayBaseline:
    """A day's baseline for each library. `inputs` is a fingerprint of what it depends on.

    A baseline is slow to compute, so if `quick` is set, the last one may be used instead. `approximate` says
    whether that has happened.
    """

    def __init__(self, station: StationState, day: Hour, quick: bool = False) -> None:
        self._station, self.quick, self.approximate = station, quick, False
        self._span = span = baseline_hours(station.first_name, station.timeline.index, day)
        readings = station.timeline.index.fingerprint(span.start, span.stop)
        self.inputs = fingerprint(station.settings_digest, EPISODE_METHOD, readings)
        self._found: dict[str | None, Baseline] = {}

    def of(self, library: Library | None) -> Baseline:
        version = library.version if library else None
        if version not in self._found:
            self._found[version] = self._find(fingerprint(self.inputs, version), library)
        return self._found[version]

    def _find(self, key: str, library: Library | None) -> Baseline:
        station, span = self._station, self._span
        found = station.episode_cache.baseline(key)
        if found is None:
            if substitute := self._substitute(library):
                self.approximate = True
                return substitute
            settings, timeline, own = station.settings, station.timeline, library.columns if library else ()
            columns = every_column(settings, timeline.species(span.start, span.stop), own)
            found = learn_baseline(settings, timeline.hours(span.start, span.stop, columns), library)
            station.episode_cache.keep_baseline(key, found)
        if found.library == station.progress.library:
            station.progress.baseline = key
        return found

    def _substitute(self, library: Library | None) -> Baseline | None:
        station = self._station
        last = station.episode_cache.baseline(station.progress.baseline) if self.quick else None
        if last is None or abs(self._span.stop - last.end) > UPDATE_DAYS * HOURS_PER_DAY:
            return None
        if library is None or library.version == last.library:
            return last
        return carried_over(last, station.library(last.library), library) if last.library else None


@dataclass
class Detected:
    """`raised` has each episode that became an alert, as it stood in that hour."""

    episodes: list[Episode] = field(default_factory=list)
    raised: list[Episode] = field(default_factory=list)


def detect_episodes(
    station: StationState,
    hours: range,
    ongoing: Mapping[Topic, Episode],
    results: Mapping[Hour, Revision],
    baseline: DayBaseline,
) -> Detected:
    """Carry the `ongoing` episodes through these hours, and open new ones.

    `results` include the hour before these, and the day before them if there is a daily limit.
    No hour's signals depend on a later hour's readings.
    """
    settings, timeline, day = station.settings, station.timeline, midnight_before(hours.start)
    newest = next(
        (station.library(results[hour].library) for hour in reversed(hours) if hour in results), None
    )
    start = day - LOOKBACK
    table = timeline.hours(start, hours.stop, every_column(settings, timeline.species(start, hours.stop)))
    typical = baseline.of(newest)
    levels = dict(typical.levels)
    table = with_comparable_standards(station, newest, table, day)
    faults = Faults(settings, table, levels | reference_of(settings, newest), typical.couplings)
    checked = faults.removed(hindsight=False, findings=faults.false_values)
    air = MeasuredAir(
        settings, rows_between(checked, hours.start, hours.stop), reference_of(settings, newest) | levels
    )
    read, readings = range(start, hours.stop), timeline.between(start, hours.stop)
    health = InstrumentHealth(settings, read, readings, faults)
    silence = Silence(settings, timeline, read, readings)
    daily_limit = (
        DailyLimit(station, hours, checked, faults, results)
        if settings.daily_limit and settings.mass
        else None
    )
    misdated = holes(timeline, start, hours.stop)
    detected, episodes = Detected(), dict(ongoing)
    for hour in hours:
        row = hour - hours.start
        hour_signals, taken = HourSignals(wind=complex(air.wind[row])), {}
        if result := results.get(hour):
            library = station.library(result.library)
            taken = source_limits(settings, library, station.decisions)
            limits = {subject: settings.limits[name] for name, subject in taken.items()}
            sources = (typical if library is newest else baseline.of(library)).sources
            before = results[hour - 1].outcome if hour - 1 in results else None
            SourceHour(air, row, result.outcome, library, sources, limits, before).add_to(hour_signals)
            hour_signals.abrupt = hour - 1 not in results and timeline.index.has_chemistry(hour - 1)
        else:
            hour_signals.unobserved |= {topic for topic in episodes if topic.kind == "source"}
        others = {name: limit for name, limit in settings.limits.items() if name not in taken}
        add_limits(hour_signals, air, row, others, health.unfinished(hour))
        silence.add(hour_signals, hour)
        drop_explained_silence(hour_signals, hour, misdated)
        if daily_limit:
            daily_limit.add(hour_signals, hour, episodes, health.unfinished(hour))
        health.add(hour_signals, hour, episodes.values())
        closed = follow(episodes, hour, hour_signals)
        detected.episodes += closed
        detected.raised += [
            each for each in (*episodes.values(), *closed) if each.severity == "alert" and each.opened == hour
        ]
    detected.episodes += episodes.values()
    return detected
