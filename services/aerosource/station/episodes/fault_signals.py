"""Signals of instrument faults: alarms and suspect values."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC
from itertools import compress
from typing import get_args

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.fault_notes import describe
from aerosource.station.readings.channels import WEATHER, role_of
from aerosource.station.readings.corrections import REJECTIONS
from aerosource.station.readings.reading import Reading
from aerosource.station.state.episode import SILENT, Detail, Episode, HourSignals, Signal, Strength, Topic
from aerosource.station.state.station import StationState
from aerosource.station.state.timeline import SILENT_AFTER
from aerosource.station.suspect_values import Faults
from aerosource.times import Hour, civil, midnight_before, start_of
from aerosource_models.monitoring.findings import FalseValue, Finding

ALARM_HOURS = 3  # with an instrument's own alarm or a false value, before an alert is raised
MOST_NAMED = 2  # columns, in a fault's evidence
# Prefixes of the reasons for rejection that are not faults.
ROUTINE = ("calibration", "routine", *REJECTIONS.values())


class InstrumentHealth:
    """The fault signals of some `hours`, from their `readings` and `faults`."""

    def __init__(
        self, settings: StationSettings, hours: range, readings: Sequence[Reading], faults: Faults
    ) -> None:
        start = hours.start
        self._instruments, self._start, self._faults = sorted(settings.instruments), start, faults
        self._findings = [*faults.failed_samples, *faults.findings]
        self._results_rest_on = np.array(
            [role_of(settings, each) not in WEATHER for each in faults.columns], bool
        )
        self._by_hour: dict[tuple[str, Hour], list[Reading]] = defaultdict(list)
        for reading in readings:
            for hour in reading.hours if not reading.usable or reading.columns else ():
                self._by_hour[reading.instrument, hour].append(reading)
        self._findings = [self._from_first_reading(each) for each in self._findings]

    def _from_first_reading(self, finding: Finding) -> Finding:
        """An analyser's silence begins no earlier than its instrument's readings do."""
        if finding.kind != SILENT:
            return finding
        own = (hour for instrument, hour in self._by_hour if instrument in finding.instruments)
        first = min(own, default=self._start) - self._start
        return finding._replace(since=np.where(finding.since < 0, -1, np.maximum(finding.since, first)))

    def add(self, hour_signals: HourSignals, hour: Hour, ongoing: Iterable[Episode]) -> None:
        for instrument in self._instruments:
            topic = Topic("fault", "alarm", (instrument,))
            own = [
                each
                for each in self._by_hour.get((instrument, hour), ())
                if not each.reason.startswith(ROUTINE)
            ]
            flagged = [each for each in own if each.status != "valid"]
            if flagged and 2 * len(flagged) >= len(own):
                hour_signals.signals[topic] = Signal(
                    Strength.ALERT, Detail(note=flagged[-1].reason), strikes=ALARM_HOURS
                )
        ongoing = list(ongoing)
        self._add_findings(hour_signals, hour, ongoing)
        for each in (each for each in ongoing if each.topic[:2] == ("fault", "shifted clock")):
            if self._faults.unconfirmed_clocks(midnight_before(hour)).issuperset(each.topic.instruments):
                hour_signals.signals.setdefault(each.topic, Signal(Strength.LINGERING, each.peak))

    def unfinished(self, hour: Hour) -> set[str]:
        """The instruments whose sample of this hour goes on for at least another."""
        return {
            name
            for name in self._instruments
            if any(each.end >= start_of(hour + 2) for each in self._by_hour.get((name, hour), ()))
        }

    def _add_findings(self, hour_signals: HourSignals, hour: Hour, ongoing: Sequence[Episode]) -> None:
        """False values of some columns are one fault for as long as they last, whichever rule finds them."""
        row, earlier = hour - self._start, {each.topic: each.peak for each in ongoing}
        # A fault with no evidence is of many columns.
        false = {topic: set(peak.evidence) for topic, peak in earlier.items() if _is_false(topic)}
        found: dict[Topic, list[Finding]] = defaultdict(list)
        for finding in (each for each in self._findings if each.since[row] >= 0):
            topic, names = Topic("fault", finding.kind, finding.instruments), {*self._names([finding])}
            if _is_false(topic):
                same = (each for each in false if each.instruments == topic.instruments)
                topic = next((each for each in same if not false[each] or false[each] & names), topic)
                false.setdefault(topic, names)
            elif topic.subject == SILENT and row + 1 - finding.since[row] < SILENT_AFTER:
                hour_signals.unobserved.add(topic)
                continue
            found[topic].append(finding)
        # An outage does not show that the values are sound again.
        hour_signals.unobserved |= {each for each in false if self._has_no_values(each, false[each], row)}
        for topic, findings in found.items():
            if own := [each for each in findings if each.kind == topic.subject]:
                named = self._names(own)
                note = describe(own[0], float(own[0].size[row]), named)
                detail = Detail(evidence=named if len(named) <= MOST_NAMED else (), note=note)
            else:  # its note stays that of its name
                detail = earlier[topic]
            # One bad value is told, but wakes nobody. Nor does the code for a variable wind.
            brief = _is_false(topic) and topic.subject not in ("unit jump", "stuck")
            serious = any((each.columns & self._results_rest_on).any() for each in findings)
            hour_signals.signals[topic] = Signal(
                Strength.ALERT if serious else Strength.NOTICE,
                detail,
                self._start + min(int(each.since[row]) for each in findings),
                ALARM_HOURS if brief else 1,
            )

    def _has_no_values(self, topic: Topic, names: Collection[str], row: int) -> bool:
        """Whether these columns of a fault, or else all of its instrument's, are empty."""
        return not any(
            column.instrument in topic.instruments and (not names or column.name in names)
            for column in self._faults.columns_with_values(row)
        )

    def _names(self, findings: Sequence[Finding]) -> tuple[str, ...]:
        columns = np.any([each.columns for each in findings], axis=0)
        return tuple(column.name for column in compress(self._faults.columns, columns))


def false_value_news(station: StationState) -> str:
    """A line on the false values in a station's record, if it has any."""
    found = [each for each in station.episode_cache.faults() if _is_false(each.topic)]
    if not found:
        return ""
    newest = found[-1]
    since = civil(start_of(newest.start), UTC)
    count = "1 fault has" if len(found) == 1 else f"{len(found):,} faults have"
    return (
        f"{count} left false values, which count as missing; the export 'faults' lists them. "
        f"The newest is of {newest.topic.instruments[0]}, from {since} UTC: {newest.peak.note}"
    )


def _is_false(topic: Topic) -> bool:
    return topic.kind == "fault" and topic.subject in get_args(FalseValue) and topic.subject != SILENT
