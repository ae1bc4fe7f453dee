"""Read all of a station's files, and hold only the last year of their values in memory."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from aerosource.config import REPROCESSED, StationSettings
from aerosource.readers.ingest.file_state import FileState
from aerosource.readers.ingest.scan import scan_in_batches
from aerosource.station.readings.bundles import after_arrival
from aerosource.station.readings.reading import Reading
from aerosource.station.readings.strays import FAR, FEW_HOURS
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_HOUR, Seconds, start_of

HOURS_CHECKED = 366 * HOURS_PER_DAY  # of each instrument, up to its newest reading
Readings = dict[str, dict[Seconds, Reading]]  # by stream, then by start


class StationFiles:
    """What a station's files hold. A stream is an instrument's raw files, or its reprocessed ones.

    `readings` are each instrument's newest. For an instrument with reprocessed files, `earlier` has the
    other readings, without their values.
    """

    def __init__(self, folder: Path, settings: StationSettings, now: Seconds) -> None:
        self.readings: Readings = {stream: {} for stream in settings.streams}
        self.earlier: Readings = {stream: {} for stream in settings.streams}
        self.reprocessed_files: dict[str, dict[str, FileState]] = defaultdict(dict)
        self.last_year_only: set[str] = set()
        self.found: dict[str, int] = {}
        self.warnings: list[str] = []
        self.errors: list[str] = []
        for scan in scan_in_batches(folder, settings, {}, now, 0):
            self.found |= scan.files_found
            self.warnings += scan.warnings
            self.errors += scan.unmatched + scan.errors
            for stream in scan.files.keys() - settings.instruments.keys():
                self.reprocessed_files[stream] |= scan.files[stream]
            for reading in scan.readings:
                own = self.readings[reading.instrument]
                held = own.get(reading.start)
                own[reading.start] = (after_arrival(held, reading) or held) if held else reading
            for instrument in settings.instruments:
                self._keep_last_year(instrument)

    def _keep_last_year(self, instrument: str) -> None:
        """A record with few readings is kept whole, however long it is."""
        streams = [stream for stream in (instrument, instrument + REPROCESSED) if stream in self.readings]
        if sum(len(self.readings[stream]) for stream in streams) <= HOURS_CHECKED:
            return
        starts = sorted(start for stream in streams for start in self.readings[stream])
        newest = min(starts[-1], starts[-2 * FEW_HOURS] + start_of(FAR))  # a stray date may lie far ahead
        oldest_kept = newest - HOURS_CHECKED * SECONDS_PER_HOUR
        for stream in streams:
            own = self.readings[stream]
            for start in [start for start in own if start < oldest_kept]:
                reading = own.pop(start)
                self.last_year_only.add(instrument)
                if len(streams) > 1:
                    self.earlier[stream][start] = _without_values(reading)


def _without_values(reading: Reading) -> Reading:
    nothing = np.empty(0)
    return replace(
        reading, values=nothing, uncertainty=nothing, below_limit=nothing > 0, bundle=reading.bundle[:1]
    )
