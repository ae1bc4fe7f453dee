"""Which values of single samples have failed the quality check, and why."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from aerosource.config import REPROCESSED, StationSettings
from aerosource.station.library import Library
from aerosource.station.readings.reading import Reading
from aerosource.station.readings.samples import SampleArrays
from aerosource.station.state.timeline import Timeline
from aerosource.station.suspect_values import Faults, every_column, reference_for
from aerosource.times import Hour, hour_of
from aerosource_models.monitoring.findings import LOOKBACK
from aerosource_models.monitoring.sample_check import REASONS


class CheckedSamples:
    """The check of the samples that start in some `hours`, with hindsight, under the `library` in force."""

    def __init__(
        self, settings: StationSettings, timeline: Timeline, hours: range, library: Library | None
    ) -> None:
        self._settings, self._timeline, self._hours, self._library = settings, timeline, hours, library

    @cached_property
    def _of_hours(self) -> dict[tuple[str, Hour], dict[str, str]]:
        settings, timeline = self._settings, self._timeline
        start, end = self._hours.start - LOOKBACK, self._hours.stop + LOOKBACK
        table = timeline.hours(start, end, every_column(settings, timeline.species(start, end)))
        faults = Faults(settings, table, reference_for(settings, table, self._library))
        found: dict[tuple[str, Hour], dict[str, str]] = defaultdict(dict)
        for (hour, (instrument, name)), reason in faults.reasons(hindsight=True).items():
            found[instrument, hour][name] = reason
        return found

    def reasons(self, samples: Sequence[Reading], by_hour: Sequence[bool]) -> list[dict[str, str]]:
        """For each sample, the reason of each column that failed: by itself, or in its hour if `by_hour`."""
        found: list[dict[str, str]] = [{} for _ in samples]
        alike: dict[tuple[str, tuple[str, ...]], list[int]] = defaultdict(list)
        for i, sample in enumerate(samples):
            if sample.usable:
                instrument = sample.instrument.removesuffix(REPROCESSED)
                alike[instrument, sample.names].append(i)
                if by_hour[i]:
                    found[i] |= self._of_hours.get(
                        (instrument, hour_of((sample.start + sample.end) // 2)), {}
                    )
        for (instrument, names), rows in alike.items():
            failed = self._timeline.check(instrument, SampleArrays.of([samples[i] for i in rows]))
            for row, j in np.argwhere(failed).tolist():
                found[rows[row]][names[j]] = REASONS[failed[row, j] - 1]
        return found
