"""Run a network in this process: read its files, do the work that is due, and send results and alerts."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from aerosource.api.connection import Connection
from aerosource.api.running.backlogs import work_off_backlogs
from aerosource.api.running.live_settings import LiveSettings
from aerosource.api.running.news import (
    CaughtUp,
    Following,
    LibraryInUse,
    Message,
    News,
    RunError,
    RunResult,
    StationRun,
)
from aerosource.api.running.senders import SENDERS_SECTIONS, Senders, check_senders
from aerosource.api.running.station_turns import StationTurns
from aerosource.errors import InputError, ServerError
from aerosource.outputs.alerts.policy import unrouted_warnings
from aerosource.runner.embedded import StationRunner
from aerosource.store.stored_station import as_stated
from aerosource_models.progress import OnProgress

__all__ = ["CaughtUp", "Following", "LibraryInUse", "Message", "News", "RunError", "RunResult", "StationRun"]

POLL_EVERY = 2  # s between two looks at the files
STOP_WITHIN = 0.1  # s, while it waits for the next look


def run(
    connection: Connection,
    only: str | None,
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
    own = _Run(connection, only, time_limit, on_progress, on_news or (lambda news: None))
    if follow:
        with suppress(KeyboardInterrupt):
            own.follow(stop or threading.Event())
    else:
        own.once()
    result = own.result()
    if result.errors or any(each.errors for each in result.stations.values()):
        raise RunError(result)
    return result


def check_time_limit(time_limit: float) -> None:
    if not time_limit > 0:
        raise InputError(f"it must be above 0 seconds, and is {time_limit:g}", "time_limit")


class _Run:
    """The stations' turns. They outlast a change of the settings, after which the rest begins anew."""

    def __init__(
        self,
        connection: Connection,
        only: str | None,
        time_limit: float,
        on_progress: OnProgress,
        tell: Callable[[News], None],
    ) -> None:
        self._time_limit = time_limit
        self._on_progress = on_progress
        self._tell = tell
        self._live = LiveSettings(connection, only, SENDERS_SECTIONS, check_senders, self._say)
        self._store = connection.store(create=True)
        self._turns: dict[str, StationTurns] = {}
        self._warnings: list[str] = []
        self._errors: list[str] = []
        self._following = self._in_outage = False

    def result(self) -> RunResult:
        stations = {name: each.outcome() for name, each in self._turns.items()}
        return RunResult(stations, tuple(self._warnings), tuple(self._errors))

    def once(self) -> None:
        while True:
            with self._live.until_changed(), ExitStack() as stack:
                senders = self._begin(stack)
                work_off_backlogs(
                    self._store.database.location, [self._turns[name] for name in self._live.stations]
                )
                for name in self._live.stations:
                    self._turns[name].catch_up()
                for text in senders.send_once(self._on_progress):
                    self._say(Message(None, "error", text))
                return

    def follow(self, stop: threading.Event) -> None:
        while not stop.is_set():
            with self._live.until_changed(), ExitStack() as stack:
                try:
                    self._follow_with(self._begin(stack), stop)
                except ServerError as error:  # it came while the work began
                    if not self._turns:
                        raise
                    self._note_outage(error)
                    self._wait(stop)

    def _follow_with(self, senders: Senders, stop: threading.Event) -> None:
        live, stations = self._live, self._live.stations
        senders.start(
            "run",
            lambda: {
                "ready": 1,
                "due": self._store.count_due(stations),
                **senders.waiting(),
                **live.health(),
            },
        )
        while not stop.is_set():
            try:
                for name in stations:
                    if stop.is_set():
                        return
                    live.look()
                    self._turns[name].catch_up()
                if not self._following:
                    self._tell(Following())
                self._in_outage, self._following = False, True
            except ServerError as error:
                self._note_outage(error)
            self._wait(stop)

    def _begin(self, stack: ExitStack) -> Senders:
        """Give each station a runner with its settings in force."""
        self._live.look()
        connection = self._live.begin(self._store)
        for name, settings in self._live.stations.items():
            turns = self._turns.get(name)
            if turns and as_stated(turns.runner.stored.settings) == as_stated(settings):
                continue
            runner = StationRunner(connection.folder, name, settings, self._store, self._time_limit)
            if turns:
                turns.go_on_with(runner)
            else:
                self._turns[name] = StationTurns(runner, self._between_steps, self._tell)
        senders = Senders(stack, connection, self._live.stations)
        for text in unrouted_warnings(connection.settings):
            if text not in self._warnings:
                self._say(Message(None, "warning", text))
        return senders

    def _between_steps(self, what: str, done: int, total: int) -> None:
        """Catching up may take hours, and an edit does not wait for that."""
        self._on_progress(what, done, total)
        self._live.look()

    def _wait(self, stop: threading.Event) -> None:
        # Not `stop.wait`: a signal handler that sets the event while this holds its lock would hang.
        next_look = time.monotonic() + POLL_EVERY
        while time.monotonic() < next_look and not stop.is_set():
            time.sleep(STOP_WITHIN)
            self._live.look()

    def _note_outage(self, error: ServerError) -> None:
        if not self._in_outage:
            self._tell(Message(None, "warning", f"waiting for {error}"))
        self._in_outage = True

    def _say(self, message: Message) -> None:
        if message.level != "note":
            (self._errors if message.level == "error" else self._warnings).append(message.text)
        self._tell(message)
