"""Signals of instrument faults: alarms and suspect values."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import get_args

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.readings.corrections import REJECTIONS
from aerosource.station.readings.reading import Reading
from aerosource.station.state.episode import SILENT, Detail, Episode, HourSignals, Signal, Strength, Topic
from aerosource.station.state.timeline import SILENT_AFTER
from aerosource.station.suspect_values import Faults
from aerosource.times import Hour, midnight_before, start_of
from aerosource_models.monitoring.findings import FalseValue, Finding

ALARM_HOURS = 3  # with an instrument's own alarm or a false value, before an alert is raised
MOST_NAMED = 2  # columns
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
        self._by_hour: dict[tuple[str, Hour], list[Reading]] = defaultdict(list)
        for reading in readings:
            for hour in reading.hours if not reading.usable or reading.columns else ():
                self._by_hour[reading.instrument, hour].append(reading)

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
        """An instrument's false values are one fault for as long as they last, whichever rule finds them."""
        row = hour - self._start
        false = {
            each.topic.instruments: each.topic.subject for each in ongoing if _is_false(each.topic.subject)
        }
        found: dict[Topic, list[Finding]] = defaultdict(list)
        for finding in (each for each in self._findings if each.since[row] >= 0):
            subject: str = finding.kind
            if _is_false(subject):
                subject = false.setdefault(finding.instruments, subject)
            elif subject == SILENT and row + 1 - finding.since[row] < SILENT_AFTER:
                hour_signals.unobserved.add(Topic("fault", SILENT, finding.instruments))
                continue
            found[Topic("fault", subject, finding.instruments)].append(finding)
        for topic, findings in found.items():
            first = next((each for each in findings if each.kind == topic.subject), findings[0])
            columns = np.any([each.columns for each in findings if each.kind == first.kind], axis=0)
            names = tuple(column.name for column in compress(self._faults.columns, columns))
            detail = Detail(
                evidence=names if len(names) <= MOST_NAMED else (),
                note=_describe(first, float(first.size[row]), names),
            )
            earlier = next((each for each in ongoing if each.topic == topic), None)
            if earlier and first.kind != topic.subject:  # its note stays that of its name
                detail = earlier.peak
            since = self._start + min(int(each.since[row]) for each in findings)
            # One bad value is told, but wakes nobody.
            brief = _is_false(topic.subject) and topic.subject not in ("unit jump", "stuck")
            hour_signals.signals[topic] = Signal(Strength.ALERT, detail, since, ALARM_HOURS if brief else 1)


def _is_false(subject: str) -> bool:
    return subject in get_args(FalseValue) and subject != SILENT


def _describe(finding: Finding, size: float, names: Sequence[str]) -> str:
    """A fault's note. It is exported and is part of the episode's digest, so its wording is fixed."""
    few = len(names) <= MOST_NAMED
    which = (
        " and ".join(names) if few else f"{', '.join(names[:MOST_NAMED])} and {len(names) - MOST_NAMED} more"
    )
    number = "" if np.isnan(size) else f" ({size:.6g})"
    match finding.kind:
        case "silent":
            return f"no readings of {which}"
        case "out of range":
            return f"{which}: a value that no air gives{number}"
        case "missing-value code":
            return f"{which}: a logger's code for no value{number}; 'missing' in the settings can declare it"
        case "repeated number":
            return f"{which} all hold the same number"
        case "raised limit":
            return f"{which}: non-detects, with a limit above the usual values{number}"
        case "lone spike":
            return f"{which} is {size:.4g} µg/m³, many times all other species together"
        case "mass and chemistry disagree":
            return f"{which}: {size:.4g} µg/m³, which the hour's other measurements rule out"
        case "unit jump":
            return f"values are about {float(f'{size:.1g}'):g} times what they should be"
        case "stuck":
            return f"{which if few else 'every value'} stays the same from sample to sample"
        case "drifting standard":
            return f"the internal standard is {size - 1:+.0%} from its usual level"
        case "sulfur parts from sulfate":
            return f"the ratio of sulfate to sulfur is {size:.2g} times the usual one"
        case "shifted clock":
            others = finding.instruments[1] if len(finding.instruments) > 1 else "the other instruments"
            side = "ahead of" if size > 0 else "behind"
            return f"the clock of {finding.instruments[0]} has moved {abs(size):g} h {side} {others}"
