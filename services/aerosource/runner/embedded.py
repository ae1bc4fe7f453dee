"""The embedded runner: files in, the store out, and no server."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from aerosource import clock
from aerosource.config import StationSettings
from aerosource.readers.ingest.scan import StationScan, scan_in_batches
from aerosource.runner.fit_process import FitProcess
from aerosource.runner.helpers import FitsAhead
from aerosource.station.jobs.bayesian import BayesianJob
from aerosource.station.planning import Job, Step
from aerosource.station.readings.reading import Reading
from aerosource.station.state.records import Changes
from aerosource.station.state.station import KnownOutcomes, StationState
from aerosource.station.work import Work, catch_up
from aerosource.store.snapshot import FileStates
from aerosource.store.store import StaleStationError, Store
from aerosource.store.stored_station import StoredStation
from aerosource.times import ALL_TIME, Seconds


@dataclass
class Computed:
    """Fits and hours' outcomes, each by its inputs."""

    fits: dict[str, Changes] = field(default_factory=dict)
    outcomes: KnownOutcomes = field(default_factory=dict)


class StationRunner:
    """Keeps one station in memory between passes. A Bayesian refit may take `time_limit` seconds.

    Without a `folder`, it reads no files. Runners that share what they have `computed` do none of it twice.
    """

    def __init__(
        self,
        folder: Path | None,
        name: str,
        settings: StationSettings,
        store: Store,
        time_limit: float = math.inf,
        computed: Computed | None = None,
    ) -> None:
        with store.snapshot(name) as snapshot:
            self.stored = StoredStation(store, name, settings, snapshot.runner_settings())
        self.name = name
        self._store = store
        self._folder = folder
        self._time_limit = time_limit
        self._computed = computed
        self._fits = FitsAhead()
        self._repeat_step: Callable[[], None] = lambda: None  # during a Bayesian refit, which is long
        self._files: FileStates = {}
        self._files_at = -1  # the sequence at which `_files` was current

    def catch_up(
        self,
        on_scan: Callable[[StationScan, bool], None] = lambda scan, has_readings: None,
        on_step: Callable[[Step], None] = lambda step: None,
        clock: Callable[[], Seconds] = clock.now,
        work: Work = catch_up,
    ) -> None:
        """Read what is new, and do all the work that is due."""

        def steps(station: StationState, clock: Callable[[], Seconds]) -> Iterator[Step]:
            station.known_outcomes = self._computed.outcomes if self._computed else None
            for step in work(station, clock):
                self._fits.expect(step, (self._computed.fits if self._computed else {}).__contains__)
                self._repeat_step = partial(on_step, step)
                yield step

        while True:
            try:
                self._read_files(on_scan, clock())
                with closing(self._fits):
                    self.stored.catch_up(self._fit, on_step, clock, steps)
                self._files_at = self.stored.sequence
                return
            except StaleStationError:
                continue

    def read_files(
        self,
        on_scan: Callable[[StationScan, bool], None] = lambda scan, has_readings: None,
        clock: Callable[[], Seconds] = clock.now,
    ) -> None:
        """Store what is new in the files, and leave the work that this makes due."""
        while True:
            with suppress(StaleStationError):
                self._read_files(on_scan, clock())
                self.stored.save()
                return

    def _fit(self, job: Job) -> Changes:
        if not isinstance(job, BayesianJob):
            fits = self._computed.fits if self._computed else {}
            if job.inputs not in fits:
                fits[job.inputs] = self._fits.fit(job)
            return fits[job.inputs]
        with closing(FitProcess(self._time_limit, self._repeat_step)) as child:
            return child.fit(job, lambda error: None)

    def _stored_readings(self, stream: str) -> list[Reading]:
        """The stream's stored readings. If another writer has changed them, the next commit is refused."""
        with self._store.snapshot(self.name) as snapshot:
            return list(snapshot.readings_between([stream], ALL_TIME.start, ALL_TIME.stop))

    def _read_files(self, on_scan: Callable[[StationScan, bool], None], now: Seconds) -> None:
        if self._folder is None:
            return
        stored = self.stored
        with stored.current() as snapshot:
            if self._files_at != snapshot.sequence():
                self._files = snapshot.files()
        self._files_at = -1
        with stored.editing() as station:
            seen = station.progress.last_seen
            for scan in scan_in_batches(
                self._folder, stored.settings, self._files, now, seen, self._stored_readings
            ):
                on_scan(scan, bool(station.timeline.span))
                station.receive(scan.readings)
                if scan.last:
                    station.advance(now)
                if scan.files:
                    stored.save(scan.files)
                if not scan.last:
                    station.forget_before(ALL_TIME.stop)
                for instrument, changed in scan.files.items():
                    self._files[instrument] |= changed
