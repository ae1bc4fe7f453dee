"""When a station counts as stale, if a given hour is still its newest. That depends on how it samples."""

from collections.abc import Sequence

from aerosource.config import StationSettings
from aerosource.config.values import LONGEST_PERIOD
from aerosource.station.readings.reading import Reading
from aerosource.station.readings.schedule import Sample, Schedule
from aerosource.station.state.missed_samples import hours_until_alert
from aerosource.station.state.timeline import Timeline
from aerosource.times import SECONDS_PER_HOUR, SECONDS_PER_MINUTE, Hour, Seconds, start_of

GRACE = 30 * SECONDS_PER_MINUTE  # chosen, so that the default `wait` gives 3 h
LOOK_BACK = 3 * LONGEST_PERIOD // SECONDS_PER_HOUR  # h in which a sampler's period is found


class Freshness:
    """`readings` are those of the hours that will be asked about. `timeline` gives earlier samples."""

    def __init__(self, settings: StationSettings, timeline: Timeline, readings: Sequence[Reading]) -> None:
        self._settings, self._timeline = settings, timeline
        self._chemistry = list(filter(self._is_chemistry, readings))
        self._silent_at: dict[Sample, Hour] = {}

    def stale_at(self, hour: Hour) -> Seconds:
        """The fastest of the instruments that gave the hour its chemistry decides."""
        own = [self._after(each, hour) for each in self._chemistry if hour in each.hours]
        return min(own, default=self._overdue(hour, SECONDS_PER_HOUR))

    def _is_chemistry(self, reading: Reading) -> bool:
        """A filter that was spoilt, or only weighed, also shows that its sampler runs."""
        if self._timeline.as_sample(reading):
            return any(map(self._settings.instruments[reading.instrument].is_species, reading.names))
        return reading.usable and bool(self._timeline.species_of(reading))

    def _after(self, reading: Reading, hour: Hour) -> Seconds:
        if (sample := self._timeline.as_sample(reading)) is None:
            return self._overdue(hour, max(reading.end - reading.start, SECONDS_PER_HOUR))
        if sample not in self._silent_at:
            self._silent_at[sample] = self._sampler_silent_at(sample)
        return start_of(self._silent_at[sample])

    def _overdue(self, hour: Hour, sample_length: Seconds) -> Seconds:
        """The next sample has ended by then, and has been waited for."""
        return start_of(hour + 1) + sample_length + self._settings.wait + GRACE

    def _sampler_silent_at(self, last: Sample) -> Hour:
        """A filter station is stale from the hour in which its silence would raise an alert."""
        earlier = map(self._timeline.as_sample, self._timeline.between(last.start - LOOK_BACK, last.start))
        own = [each for each in earlier if each and each.instrument == last.instrument]
        period = Schedule([*own, last]).periods[-1]
        return last.start + period + hours_until_alert(self._settings, last, period)
