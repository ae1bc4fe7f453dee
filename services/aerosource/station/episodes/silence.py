"""The signal of an instrument, or a whole station, that has stopped reporting."""

from collections import defaultdict
from collections.abc import Sequence

from aerosource.config import StationSettings
from aerosource.station.readings.log import LogEntry
from aerosource.station.readings.reading import Reading
from aerosource.station.state.episode import SILENT, Detail, HourSignals, Signal, Strength, Topic
from aerosource.station.state.timeline import SILENT_AFTER
from aerosource.times import SECONDS_PER_HOUR, Hour, Seconds, start_of


class Silence:
    """Which instruments are silent in some `hours`. `first` is the station's first hour."""

    def __init__(
        self,
        settings: StationSettings,
        hours: range,
        readings: Sequence[Reading],
        first: Hour,
        maintenance: Sequence[LogEntry],
    ) -> None:
        self._instruments, self._first = sorted(settings.instruments), max(first, hours.start)
        self._by_hour: dict[tuple[str, Hour], list[Reading]] = defaultdict(list)
        for reading in readings:
            for hour in reading.hours if not reading.usable or reading.columns else ():
                self._by_hour[reading.instrument, hour].append(reading)
        self._heard = {hour for _, hour in self._by_hour}
        for entry in maintenance:  # maintenance does not count as silence
            for hour in (each for each in hours if entry.meets(start_of(each), start_of(each + 1))):
                self._by_hour.setdefault((entry.instrument, hour), [])
                if all((name, hour) in self._by_hour for name in self._instruments):
                    self._heard.add(hour)

    def add(self, hour_signals: HourSignals, hour: Hour) -> None:
        """Instruments that fall silent together are one fault, of the station's power or link."""
        past = range(self._first, hour + 1)
        if len(self._instruments) > 1 and hour not in self._heard:
            hour_signals.unobserved |= {Topic("fault", SILENT, (name,)) for name in self._instruments}
            since = next((each + 1 for each in reversed(past) if each in self._heard), past.start)
            if hour + 1 - since >= min(self._timeout(name, since - 1) for name in self._instruments):
                signal = Signal(Strength.ALERT, Detail(note="no instrument has reported"), since)
                hour_signals.signals[Topic("fault", SILENT)] = signal
            return
        for name in self._instruments:
            topic = Topic("fault", SILENT, (name,))
            since = next((each + 1 for each in reversed(past) if (name, each) in self._by_hour), past.start)
            missed = sum(
                each in self._heard or len(self._instruments) == 1 for each in range(since, hour + 1)
            )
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
