"""Run a network in this process: read its files, do the work that is due, and send results and alerts."""

import threading
import time
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import pandas as pd

from aerosource import clock
from aerosource.api.connection import Connection
from aerosource.api.display import Readable
from aerosource.api.upkeep import empty_outbox, influx_sender
from aerosource.backoff import Backoff
from aerosource.errors import InputError, ServerError
from aerosource.outputs.alerts.dispatcher import Dispatcher
from aerosource.outputs.alerts.policy import unrouted_warnings
from aerosource.readers.ingest.scan import Complaints, StationScan
from aerosource.runner.embedded import StationRunner
from aerosource.station.episodes.fault_signals import false_value_news
from aerosource.station.readings.log import log_warnings
from aerosource.station.state.records import source_names
from aerosource.station.status import bayesian_news, inbox_news, library_status
from aerosource.station.work import Step
from aerosource.times import datetime_of, start_of
from aerosource_models.progress import OnProgress

if TYPE_CHECKING:
    from aerosource.outputs.influx.background import BackgroundSender

POLL_EVERY = 2  # s between two looks at the files
STOP_WITHIN = 0.1  # s, while it waits for the next look

Level = Literal["note", "warning", "error"]


@dataclass(frozen=True, repr=False)
class StationRun(Readable):
    """What a run did at one station.

    Attributes
    ----------
    station
        Its name.
    new_readings
        The readings that were taken from its files.
    results_written
        The hourly results that were stored, both first issues and revisions.
    newest_hour
        The start of the newest hour that has been issued, in UTC. None without a library.
    library
        The version of the library in use. None if there is none yet; `notes` or `errors` then says why.
    sources
        The names of that library's sources.
    notes
        What is worth knowing: how the library was made, a Bayesian refit's outcome, new sources on offer.
    warnings
        What was left out, or needs a look.
    errors
        What needs a change to a file or to the settings. An internal fault is here too, as its traceback.
    internal_fault
        Whether one of the errors is a fault of aerosource, and not of the input.
    """

    station: str
    new_readings: int = 0
    results_written: int = 0
    newest_hour: pd.Timestamp | None = None
    library: str | None = None
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    internal_fault: bool = False


@dataclass(frozen=True, repr=False)
class RunResult(Readable):
    """What a run did. `result["harbour"]` is short for `result.stations["harbour"]`.

    Attributes
    ----------
    stations
        Each station's outcome, by its name.
    warnings
        Those about the whole network, such as a kind of alert that no route takes.
    errors
        Why alerts, or results for InfluxDB, could not be delivered.
    """

    stations: Mapping[str, StationRun]
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()

    def __getitem__(self, station: str) -> StationRun:
        return self.stations[station]


class RunError(Exception):
    """A station had an error, or something could not be delivered. All other work was done and stored.

    Attributes
    ----------
    result
        The outcome of the whole run, with every error.
    """

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        own = [f"{name}: {text}" for name, each in self.result.stations.items() for text in each.errors]
        return "\n".join([*own, *self.result.errors])

    @property
    def only_input(self) -> bool:
        """Whether every error is in the files or settings, and none in a server or in aerosource."""
        return not (self.result.errors or any(each.internal_fault for each in self.result.stations.values()))


@dataclass(frozen=True)
class CaughtUp:
    """News that a station has done all its work. The counts are those since it last did.

    Attributes
    ----------
    station, new_readings, results_written, newest_hour
        As in `StationRun`.
    why_no_library
        Empty if the station has a library.
    """

    station: str
    new_readings: int
    results_written: int
    newest_hour: pd.Timestamp | None
    why_no_library: str = ""


@dataclass(frozen=True)
class LibraryInUse:
    """News of a library that this run has not named before.

    Attributes
    ----------
    station, version, sources
        The station's name, the library's version, and the names of its sources.
    notes
        How the library was made.
    """

    station: str
    version: str
    sources: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Message:
    """News in words.

    Attributes
    ----------
    station
        None if it is about the whole network.
    level
        "note", "warning" or "error".
    text
        What was found, and what to do.
    """

    station: str | None
    level: Level
    text: str


@dataclass(frozen=True)
class Following:
    """News that every station has had its first turn, and that the run now waits for new readings."""


News = CaughtUp | LibraryInUse | Message | Following


def run(
    connection: Connection,
    stations: Collection[str],
    follow: bool,
    stop: threading.Event | None,
    time_limit: float,
    on_progress: OnProgress,
    on_news: Callable[[News], None] | None,
) -> RunResult:
    """See `StationGroup.run`. Each commit is whole, so a run may be interrupted at any moment."""
    check_time_limit(time_limit)
    if stop is not None and not follow:
        raise InputError("it has an effect only together with `follow`", "stop")
    settings = {name: connection.station(name) for name in stations}
    store, tell = connection.store(create=True), on_news or (lambda news: None)
    turns = [
        _StationTurns(StationRunner(connection.folder, name, each, store, time_limit), on_progress, tell)
        for name, each in settings.items()
    ]
    warnings, errors = unrouted_warnings(connection.settings), []
    with ExitStack() as stack:
        senders = Senders(stack, connection, settings)
        for text in warnings:
            tell(Message(None, "warning", text))
        if follow:
            senders.start("run", lambda: {"ready": 1, "due": store.count_due(settings), **senders.waiting()})
            _follow(turns, stop or threading.Event(), tell)
        else:
            for each in turns:
                each.catch_up()
            errors = senders.send_once(on_progress)
    for text in errors:
        tell(Message(None, "error", text))
    result = RunResult({each.name: each.outcome() for each in turns}, tuple(warnings), tuple(errors))
    if result.errors or any(each.errors for each in result.stations.values()):
        raise RunError(result)
    return result


def check_time_limit(time_limit: float) -> None:
    if not time_limit > 0:
        raise InputError(f"it must be above 0 seconds, and is {time_limit:g}", "time_limit")


def _follow(turns: Sequence["_StationTurns"], stop: threading.Event, tell: Callable[[News], None]) -> None:
    in_outage = following = False
    with suppress(KeyboardInterrupt):
        while not stop.is_set():
            try:
                for each in turns:
                    if stop.is_set():
                        return
                    each.catch_up()
                if not following:
                    tell(Following())
                in_outage, following = False, True
            except ServerError as error:
                if not in_outage:
                    tell(Message(None, "warning", f"waiting for {error}"))
                in_outage = True
            # Not `stop.wait`: a signal handler that sets the event while this holds its lock would hang.
            next_look = time.monotonic() + POLL_EVERY
            while time.monotonic() < next_look and not stop.is_set():
                time.sleep(STOP_WITHIN)


class Senders:
    """Empties the store's two outboxes, of alerts and of results for InfluxDB, until `stack` is closed."""

    def __init__(self, stack: ExitStack, connection: Connection, stations: Collection[str]) -> None:
        network = connection.settings
        self._stack = stack
        self._influx = None
        if network.influxdb:
            self._influx = stack.enter_context(closing(influx_sender(connection, stations)))
        dispatcher = Dispatcher(connection.store(), network.stations, network.alerts)
        self._alerts = stack.enter_context(closing(dispatcher))
        self._background: BackgroundSender | None = None

    def send_once(self, on_progress: OnProgress) -> list[str]:
        """Send all that waits, and return the errors."""
        errors = [
            f"{error}\nThe alert is in the store, and the next run sends it."
            for error in self._alerts.deliver_once()
        ]
        if self._influx:
            try:
                empty_outbox(self._influx, on_progress)
            except ServerError as error:
                errors.append(str(error))
        return errors

    def start(self, role: str, figures: Callable[[], Mapping[str, float]]) -> None:
        """Keep sending, from threads. `figures` gives the process's own health, for InfluxDB."""
        self._alerts.start()
        if self._influx:
            from aerosource.outputs.influx.background import BackgroundSender  # slow to load

            background = BackgroundSender(self._influx, role, figures)
            self._background = self._stack.enter_context(closing(background))

    def wake(self) -> None:
        """There are new results."""
        if self._background:
            self._background.wake()

    def waiting(self) -> dict[str, float]:
        """The alerts, and the days for InfluxDB, that have yet to be sent."""
        days = {"outbox": self._influx.outbox.depth()} if self._influx else {}
        return {**days, "alerts": self._alerts.waiting()}

    def influxdb_health(self) -> dict[str, float]:
        if not (self._influx and self._background):
            return {}
        refused = self._influx.influx.refused_writes
        return {"influxdb_up": not self._background.problem, "refused_writes": refused}


class _StationTurns:
    """Runs one station time after time, tells only what is news, and keeps its outcome."""

    def __init__(self, runner: StationRunner, on_progress: OnProgress, tell: Callable[[News], None]) -> None:
        self.name = runner.name
        self._runner = runner
        self._on_progress = on_progress
        self._tell = tell
        self._backoff = Backoff(self._on_fault)
        self._complaints = Complaints()
        self._outcome = StationRun(runner.name)
        self._readings = 0
        self._texts: dict[tuple[Level, str], None] = {}  # a set that keeps its order
        self._libraries: set[str] = set()
        self._summarised = False
        self._step: Step | None = None

    def outcome(self) -> StationRun:
        def texts(wanted: Level) -> tuple[str, ...]:
            return tuple(text for level, text in self._texts if level == wanted)

        return replace(
            self._outcome,
            new_readings=self._readings,
            results_written=self._runner.stored.revisions_written,
            notes=(*self._outcome.notes, *texts("note")),
            warnings=texts("warning"),
            errors=texts("error"),
        )

    def catch_up(self) -> None:
        if self._backoff.paused():
            return
        stored = self._runner.stored
        readings_before, results_before = self._readings, stored.revisions_written
        with self._backoff.on_fault(self.name):
            self._runner.catch_up(self._on_scan, self._on_step)
            self._finish_progress()
            readings, results = self._readings - readings_before, stored.revisions_written - results_before
            if readings or results or not self._summarised:
                self._summarise(readings, results)

    def _on_scan(self, scan: StationScan, has_readings: bool) -> None:
        self._readings += scan.rows_read
        for text, is_error in self._complaints.news(scan, has_readings):
            self._say("error" if is_error else "warning", text)
        # An unmatched pattern that was told as a warning may since have become an error.
        self._texts |= {("error", text): None for text in scan.all_errors(has_readings)}

    def _on_step(self, step: Step) -> None:
        self._step = step
        self._on_progress(f"{self.name}: {step.phase}", step.done, step.total)

    def _finish_progress(self) -> None:
        """A step is reported before it is done, so the last report is short of its total."""
        if self._step:
            self._on_progress(f"{self.name}: {self._step.phase}", self._step.total, self._step.total)
        self._step = None

    def _on_fault(self, station: str) -> None:
        self._outcome = replace(self._outcome, internal_fault=True)
        self._say("error", traceback.format_exc())

    def _summarise(self, readings: int, results: int) -> None:
        stored, now = self._runner.stored, clock.now()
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
