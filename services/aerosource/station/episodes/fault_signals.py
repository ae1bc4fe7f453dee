"""Signals of instrument faults: alarms and suspect values."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from aerosource.config import StationSettings
from aerosource.station.readings.corrections import REJECTIONS
from aerosource.station.readings.reading import Reading
from aerosource.station.state.episode import Detail, Episode, HourSignals, Signal, Strength, Topic
from aerosource.station.suspect_values import Faults
from aerosource.times import Hour, midnight_before, start_of
from aerosource_models.monitoring.instrument_faults import Finding

ALARM_HOURS = 3  # with an instrument's own alarm, before an alert is raised
# Prefixes of the reasons for rejection that are not faults.
ROUTINE = ("calibration", "routine", *REJECTIONS.values())


class InstrumentHealth:
    """The fault signals of some `hours`, from their `readings` and `faults`."""

    def __init__(
        self, settings: StationSettings, hours: range, readings: Sequence[Reading], faults: Faults
    ) -> None:
        start = hours.start
        self._instruments, self._start, self._faults = sorted(settings.instruments), start, faults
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
        row = hour - self._start
        for finding in (each for each in self._faults.findings if each.since[row] >= 0):
            topic, names = Topic("fault", finding.kind, finding.instruments), self._names(finding)
            if earlier := hour_signals.signals.get(topic):  # another species of the instrument is stuck too
                names = (*earlier.detail.evidence, *names)
            detail = Detail(evidence=names, note=_describe(finding, float(finding.size[row]), names))
            hour_signals.signals[topic] = Signal(
                Strength.ALERT, detail, self._start + int(finding.since[row])
            )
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

    def _names(self, finding: Finding) -> tuple[str, ...]:
        """The names of the suspect columns, if there are only one or two."""
        names = tuple(
            column.name for column, own in zip(self._faults.columns, finding.columns, strict=True) if own
        )
        return names if len(names) <= 2 else ()


def _describe(finding: Finding, size: float, names: Sequence[str]) -> str:
    """A fault's note. It is exported and is part of the episode's digest, so its wording is fixed."""
    match finding.kind:
        case "unit jump":
            return f"values are {float(f'{size:.1g}'):g} times their usual level"
        case "stuck":
            return f"{' and '.join(names) or 'every value'} stays the same from sample to sample"
        case "drifting standard":
            return f"the internal standard is {size - 1:+.0%} from its usual level"
        case "sulfur parts from sulfate":
            return f"the ratio of sulfate to sulfur is {size:.2g} times the usual one"
        case "shifted clock":
            others = finding.instruments[1] if len(finding.instruments) > 1 else "the other instruments"
            side = "ahead of" if size > 0 else "behind"
            return f"the clock of {finding.instruments[0]} has moved {abs(size):g} h {side} {others}"
