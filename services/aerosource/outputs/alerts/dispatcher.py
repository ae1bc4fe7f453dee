"""Deliver alerts, at least once. Each route has a thread of its own, so that none waits for another."""

import logging
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from aerosource import clock
from aerosource.config import StationSettings
from aerosource.config.alerts import AlertSettings
from aerosource.errors import InputError, ServerError
from aerosource.outputs.alerts.message import compose, why_over
from aerosource.outputs.alerts.policy import EXPIRES_AFTER, Policy, takes
from aerosource.outputs.tables.responses import inherited_responses
from aerosource.station.episodes.tracking import LIVE
from aerosource.station.state.episode import Alert, Episode
from aerosource.store.alert_outbox import AlertOutbox, Delivery
from aerosource.store.leases import Leases
from aerosource.store.store import Store
from aerosource.times import Seconds, start_of

POLL_EVERY = 0.25  # s
GATHER = 1.0  # s for which an alert waits for the same event at other stations
RECHECK_AFTER = 2.0  # s between two checks of the alerts that a silence or the rate limit holds back
RETRY_AFTER = 1, 30  # s, at first and at most
STOP_TIMEOUT = 5  # s for the messages that are being sent when the process stops
_log = logging.getLogger(__name__)


class Dispatcher:
    """Sends the outbox's alerts. Any number may run: a lease gives each route to one at a time.

    `console` is the address of the console, to which the messages then link.
    """

    def __init__(
        self,
        store: Store,
        stations: Mapping[str, StationSettings],
        settings: AlertSettings,
        console: str | None = None,
    ) -> None:
        self._store, self._stations, self._settings = store, stations, settings
        self._console = console
        self._alert_outbox = AlertOutbox(store.database)
        if settings.routes:  # Apprise is slow to load
            from aerosource.outputs.alerts.receiver import Receiver
        self._receivers = {name: Receiver(name, route) for name, route in settings.routes.items()}
        self._leases: dict[str, Leases] = {}
        self._stopping = threading.Event()
        self._threads: dict[str | None, threading.Thread] = {}

    def waiting(self) -> int:
        return sum(self._alert_outbox.unfinished(self._receivers).values())

    def deliver_once(self) -> list[ServerError]:
        """Send what is due, and return the errors of the routes that did not take it."""

        def tried(route: str) -> ServerError | None:
            try:
                self._deliver(route)
            except ServerError as error:
                return error
            return None

        routes = self._routes_with_work() if self._receivers else []
        with ThreadPoolExecutor(max(len(routes), 1)) as pool:
            return [error for error in pool.map(tried, routes) if error]

    def start(self) -> None:
        if self._receivers:
            self._threads[None] = threading.Thread(target=self._oversee, name="alerts", daemon=True)
            self._threads[None].start()

    def close(self) -> None:
        self._stopping.set()
        deadline = time.monotonic() + STOP_TIMEOUT
        for thread in list(self._threads.values()):
            thread.join(max(deadline - time.monotonic(), 0))
        for leases in self._leases.values():
            leases.close()

    def _routes_with_work(self) -> list[str]:
        def routes_of(new: Delivery) -> list[str]:
            """An old alert, as from before its route was added, is not sent."""
            recent = clock.now() - new.raised < LIVE
            return [
                name for name, route in self._settings.routes.items() if recent and takes(route, new.alert)
            ]

        self._alert_outbox.route(self._stations, routes_of)
        return list(self._alert_outbox.unfinished(self._receivers))

    def _oversee(self) -> None:
        while not self._stopping.wait(POLL_EVERY):
            try:
                for route in self._routes_with_work():
                    if route not in self._threads or not self._threads[route].is_alive():
                        thread = threading.Thread(
                            target=self._serve, args=[route], name="alerts", daemon=True
                        )
                        thread.start()
                        self._threads[route] = thread
            except Exception as error:  # the service itself reports a store that cannot be reached
                if not isinstance(error, InputError | ServerError):
                    _log.exception("alerts could not be routed")
                self._stopping.wait(RECHECK_AFTER)

    def _serve(self, route: str) -> None:
        pause, problem = GATHER, ""
        while not self._stopping.wait(pause):
            try:
                self._deliver(route)
                if problem:
                    _log.info("a route takes messages again", extra={"route": route})
                if not self._alert_outbox.unfinished([route]):
                    return
                pause, problem = RECHECK_AFTER, ""
            except Exception as error:
                if str(error) != problem:
                    expected = isinstance(error, InputError | ServerError)
                    _log.warning("alerts wait in the outbox: %s", error, exc_info=not expected)
                pause = min(2 * pause, RETRY_AFTER[1]) if problem else RETRY_AFTER[0]
                problem = str(error)

    def _deliver(self, route: str) -> None:
        policy, own = self._policy_and_deliveries(route)
        if not (policy.next_step(own, clock.now()) or any(each.state == "sending" for each in own)):
            return
        if route not in self._leases:
            self._leases[route] = Leases(self._store.database, "alerts")
        with self._store.database.writing() as connection:
            if not self._leases[route].claim(connection, [route]):
                return
        try:
            self._send_all(route)
        finally:
            self._leases[route].give_up()

    def _send_all(self, route: str) -> None:
        """A message that the receiver will not take holds up no later one."""
        failures: dict[str | None, ServerError] = {}
        while not self._stopping.is_set():
            policy, own = self._policy_and_deliveries(route)
            untried = [each for each in own if each.state == "sending" and each.message not in failures]
            if answered := policy.answered(own, clock.now()):
                self._alert_outbox.mark(route, answered)
            elif untried:
                together = [each for each in untried if each.message == untried[0].message]
                message = compose(
                    [each.alert for each in together],
                    policy.already_sent(own),
                    self._stations,
                    self._settings.grafana,
                    self._console,
                    self._why,
                )
                try:
                    for refusal in self._receivers[route].send(message):
                        _log.warning("%s", refusal)
                except ServerError as error:
                    failures[untried[0].message] = error
                    continue
                self._alert_outbox.mark(
                    route, [each._replace(state="sent", since=clock.now()) for each in together]
                )
                _log.info("sent", extra={"route": route, "id": message.id})
            elif changed := policy.next_step(own, clock.now()):
                self._alert_outbox.mark(route, changed)
            else:
                break
        for failure in failures.values():
            raise failure

    def _policy_and_deliveries(self, route: str) -> tuple[Policy, list[Delivery]]:
        since = clock.now() - EXPIRES_AFTER
        own = [
            each
            for each in self._alert_outbox.deliveries(route, since)
            if each.alert.station in self._stations
        ]
        silences = self._alert_outbox.silences(since - LIVE)
        last_responses = cache(self._alert_outbox.last_responses)

        def is_answered(alert: Alert) -> bool:
            """Hundreds may wait, so only a station at which someone has responded lately is read."""
            if last_responses().get(alert.station, Seconds(0)) < start_of(alert.episode.start) - LIVE:
                return False
            with self._store.snapshot(alert.station) as snapshot:
                return bool(inherited_responses(snapshot, [alert.episode]))

        settings = self._settings.routes[route]
        return Policy(settings, self._stations, silences, cache(self._latest), cache(is_answered)), own

    def _why(self, alert: Alert) -> str:
        """An alert goes out also if it cannot be explained."""
        try:
            with self._store.snapshot(alert.station) as snapshot:
                return why_over(snapshot, self._stations[alert.station], alert)
        except Exception:
            _log.exception("a day over the limit could not be explained")
            return ""

    def _latest(self, alert: Alert) -> Episode | None:
        episode = alert.episode
        with self._store.snapshot(alert.station) as snapshot:
            current = snapshot.episodes_touching(episode.start, episode.until)
        return next((each for each in current if each.topic == episode.topic and each.meets(episode)), None)
