"""One station's part in a run."""

import traceback
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from aerosource import clock
from aerosource.api.running.news import CaughtUp, Level, LibraryInUse, Message, News, StationRun
from aerosource.backoff import Backoff
from aerosource.readers.ingest.scan import Complaints, StationScan
from aerosource.runner.embedded import StationRunner
from aerosource.station.episodes.fault_signals import false_value_news
from aerosource.station.readings.log import log_warnings
from aerosource.station.state.records import source_names
from aerosource.station.status import bayesian_news, inbox_news, library_status
from aerosource.station.work import days_due
from aerosource.times import datetime_of, start_of
from aerosource_models.progress import OnProgress


class StationTurns:
    """Runs one station time after time, tells only what is news, and keeps its outcome."""

    def __init__(self, runner: StationRunner, on_progress: OnProgress, tell: Callable[[News], None]) -> None:
        self.name = runner.name
        self.runner = runner
        self._on_progress = on_progress
        self._tell = tell
        self._backoff = Backoff(self._on_fault)
        self._complaints = Complaints()
        self._outcome = StationRun(runner.name)
        self._readings = 0
        self._texts: dict[tuple[Level, str], None] = {}  # a set that keeps its order
        self._libraries: set[str] = set()
        self._summarised = False
        self._phase: tuple[str, int] | None = None
        self._earlier_results = 0  # by the runners before this one
        self._told_readings = self._told_results = 0  # a turn may be cut short before it tells its counts

    @property
    def _results(self) -> int:
        return self._earlier_results + self.runner.stored.revisions_written

    def go_on_with(self, runner: StationRunner) -> None:
        """Take a runner with other settings. They may mend a fault, so the station's pause ends."""
        self._earlier_results += self.runner.stored.revisions_written
        self.runner = runner
        self._backoff = Backoff(self._on_fault)
        self._summarised = False

    def outcome(self) -> StationRun:
        def texts(wanted: Level) -> tuple[str, ...]:
            return tuple(text for level, text in self._texts if level == wanted)

        return replace(
            self._outcome,
            new_readings=self._readings,
            results_written=self._results,
            notes=(*self._outcome.notes, *texts("note")),
            warnings=texts("warning"),
            errors=texts("error"),
        )

    def read_files(self) -> int:
        """Store what is new in the files. Returns the days of work that are then due."""
        if not self._backoff.paused():
            with self._backoff.on_fault(self.name):
                self.runner.read_files(self._on_scan)
                with self.runner.stored.editing() as station:
                    days = days_due(station)
                self.runner.stored.drop()
                return days
        return 0

    def catch_up(self) -> None:
        if self._backoff.paused():
            return
        with self._backoff.on_fault(self.name):
            self.runner.catch_up(
                self._on_scan, lambda step: self.show_progress(step.phase, step.done, step.total)
            )
            self.finish_progress()
            readings, results = self._readings - self._told_readings, self._results - self._told_results
            if readings or results or not self._summarised:
                self._summarise(readings, results)
                self._told_readings, self._told_results = self._readings, self._results

    def _on_scan(self, scan: StationScan, has_readings: bool) -> None:
        self._readings += scan.rows_read
        for text, is_error in self._complaints.news(scan, has_readings):
            self._say("error" if is_error else "warning", text)
        # An unmatched pattern that was told as a warning may since have become an error.
        self._texts |= {("error", text): None for text in scan.all_errors(has_readings)}

    def show_progress(self, phase: str, done: int, total: int) -> None:
        self._phase = phase, total
        self._on_progress(f"{self.name}: {phase}", done, total)

    def warn(self, text: str) -> None:
        self._say("warning", text)

    def finish_progress(self) -> None:
        """A step is reported before it is done, so the last report is short of its total."""
        if self._phase:
            phase, total = self._phase
            self._on_progress(f"{self.name}: {phase}", total, total)
        self._phase = None

    def _on_fault(self, station: str) -> None:
        self._outcome = replace(self._outcome, internal_fault=True)
        self._say("error", traceback.format_exc())

    def _summarise(self, readings: int, results: int) -> None:
        stored, now = self.runner.stored, clock.now()
        with stored.current(), stored.editing() as station:
            status, bayesian = library_status(station, now), bayesian_news(station)
            offers = inbox_news(station, status.library) if status.library else ""
            faults = "" if self._summarised else false_value_news(station)
        self._outcome = StationRun(self.name, internal_fault=self._outcome.internal_fault)
        if library := status.library:
            newest = pd.Timestamp(datetime_of(start_of(station.watermark(now) - 1)))
            sources, notes = tuple(source_names(library, station.decisions)), tuple(library.notes)
            self._outcome = replace(
                self._outcome, newest_hour=newest, library=library.version, sources=sources, notes=notes
            )
            self._tell(CaughtUp(self.name, readings, results, newest))
            if library.version not in self._libraries:
                self._libraries.add(library.version)
                self._tell(LibraryInUse(self.name, library.version, sources, notes))
            self._say_once("note", bayesian, offers)
        elif status.failed:
            self._say("error", status.explanation)
        else:
            self._outcome = replace(self._outcome, notes=(status.explanation,))
            self._tell(CaughtUp(self.name, readings, results, None, status.explanation))
        self._say_once("warning", *status.warnings, faults, *log_warnings(station.log, station.settings))
        self._summarised = True

    def _say(self, level: Level, text: str) -> None:
        self._texts[level, text] = None
        self._tell(Message(self.name, level, text))

    def _say_once(self, level: Level, *texts: str) -> None:
        for text in texts:
            if text and (level, text) not in self._texts:
                self._say(level, text)
