"""The signal of an instrument, or a whole station, that has stopped reporting."""

from collections import defaultdict
from collections.abc import Sequence

from aerosource.config import StationSettings
from aerosource.station.readings.reading import Reading
from aerosource.station.state.episode import SILENT, Detail, HourSignals, Signal, Strength, Topic
from aerosource.station.state.missed_samples import missed_samples, samplers
from aerosource.station.state.timeline import SILENT_AFTER, Timeline
from aerosource.times import ALL_TIME, SECONDS_PER_HOUR, Hour, Seconds, start_of


class Silence:
    """Which instruments are silent in some `hours`, which have these `readings`."""

    def __init__(
        self, settings: StationSettings, timeline: Timeline, hours: range, readings: Sequence[Reading]
    ) -> None:
        self._expected_from, self._first = timeline.expected_from(), max(timeline.span.start, hours.start)
        self._missed = list(missed_samples(settings, timeline, hours))
        # A sampler is judged by its schedule, until an hourly instrument takes over its name.
        self._samplers_until = dict.fromkeys(samplers(settings, timeline), ALL_TIME.stop)
        for each in readings:
            if each.instrument in self._samplers_until and not timeline.is_sample(each):
                self._samplers_until[each.instrument] = min(
                    self._samplers_until[each.instrument], each.hours.start
                )
        self._by_hour: dict[tuple[str, Hour], list[Reading]] = defaultdict(list)
        for reading in readings:
            for hour in reading.hours if reading.is_sign_of_life else ():
                self._by_hour[reading.instrument, hour].append(reading)
        self._heard = {hour for _, hour in self._by_hour}
        for entry in timeline.corrections.maintenance(hours.start, hours.stop):  # it is no silence
            for hour in (each for each in hours if entry.meets(start_of(each), start_of(each + 1))):
                self._by_hour.setdefault((entry.instrument, hour), [])
                if all((name, hour) in self._by_hour for name in self._started_by(hour)):
                    self._heard.add(hour)

    def _started_by(self, hour: Hour) -> list[str]:
        return sorted(name for name, first in self._expected_from.items() if first <= hour)

    def add(self, hour_signals: HourSignals, hour: Hour) -> None:
        hourly = [name for name in self._started_by(hour) if self._samplers_until.get(name, hour) <= hour]
        self._add_hourly(hour_signals, hour, hourly)
        for each in self._missed:
            # The next sample's first hour counts, as the hours of a very long gap do not exist.
            if each.instrument not in hourly and each.notice <= hour <= each.until:
                strength = Strength.ALERT if hour >= each.alert else Strength.NOTICE
                signal = Signal(strength, Detail(note="no samples"), each.since)
                hour_signals.signals[Topic("fault", SILENT, (each.instrument,))] = signal

    def _add_hourly(self, hour_signals: HourSignals, hour: Hour, instruments: Sequence[str]) -> None:
        """Instruments that fall silent together are one fault, of the station's power or link."""
        past = range(self._first, hour + 1)
        if len(instruments) > 1 and hour not in self._heard:
            hour_signals.unobserved |= {Topic("fault", SILENT, (name,)) for name in instruments}
            since = next((each + 1 for each in reversed(past) if each in self._heard), past.start)
            if hour + 1 - since >= min(self._timeout(name, since - 1) for name in instruments):
                signal = Signal(Strength.ALERT, Detail(note="no instrument has reported"), since)
                hour_signals.signals[Topic("fault", SILENT)] = signal
            return
        for name in instruments:
            topic = Topic("fault", SILENT, (name,))
            since = next((each + 1 for each in reversed(past) if (name, each) in self._by_hour), past.start)
            missed = sum(each in self._heard or len(instruments) == 1 for each in range(since, hour + 1))
            if missed >= self._timeout(name, since - 1):
                hour_signals.signals[topic] = Signal(Strength.ALERT, Detail(note="no readings"), since)
            elif since <= hour:
                hour_signals.unobserved.add(topic)

    def _timeout(self, name: str, last: Hour) -> int:
        """The hours of silence that make a fault. The next sample may be as long as that of hour `last`."""
        length = max(
            (each.end - each.start for each in self._by_hour.get((name, last), ())), default=Seconds(0)
        )
        return SILENT_AFTER + max(length // SECONDS_PER_HOUR - 1, 0)
