"""The three services of a network that runs on Kafka: feed, worker and refitter.

`Network` documents them. The packages of the extra `stream` are imported only when a service starts.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from aerosource import clock
from aerosource.api.connection import Connection, PathLike
from aerosource.api.run import check_time_limit
from aerosource.api.running.live_settings import LiveSettings
from aerosource.api.running.news import Message
from aerosource.api.running.senders import SENDERS_SECTIONS, Senders, check_senders
from aerosource.errors import InputError
from aerosource.store.database import Database
from aerosource.store.location import store_location
from aerosource.store.name_check import check_names
from aerosource.store.store import Store
from aerosource.store.stored_station import StoredStation
from aerosource.times import start_of
from aerosource.version import __version__

if TYPE_CHECKING:
    from aerosource.stream.service import Service

_log = logging.getLogger(__name__)


def feed(
    connection: Connection,
    only: str | None,
    follow: bool,
    speed: float | None,
    again: bool,
    spool: PathLike | None,
    stop: threading.Event | None,
    port: int | None,
    host: str,
) -> None:
    from aerosource.stream.feed import Feed

    if speed is not None and not speed > 0:
        raise InputError("it must be above 0; without it, the feed publishes as fast as it can", "speed")
    location = store_location(spool or connection.default_spool, "spool")

    def check(edited: Connection) -> None:
        _check_broker(edited)
        with closing(Database(location, create=True)) as database:
            check_names(database, edited.settings, edited.settings.select(only), spool=True)

    def work(service: "Service") -> None:
        nonlocal again
        service.safe_point()
        check(in_force := live.begin(None))
        kafka = in_force.settings.needing_kafka()
        own = Feed(service, connection.folder, live.stations, kafka, location, speed)
        if again:
            own.queue_again()
            again = False
        if follow:
            own.follow()
        else:
            own.run_once()

    live = LiveSettings(connection, only, ("kafka",), check, _log_news)
    _serve("feed", live, work, stop, host, port)


def worker(connection: Connection, stop: threading.Event | None, port: int | None, host: str) -> None:
    from aerosource.stream.broker import Broker
    from aerosource.stream.worker import Worker

    def check(edited: Connection) -> None:
        _check_broker(edited)
        check_senders(edited)

    def work(service: "Service") -> None:
        broker = service.enter_context(closing(Broker(live.applied.needing_kafka(), service.name)))
        Worker(service, broker, *_open_store(service, connection, live)).run()

    live = LiveSettings(connection, None, ("kafka", *SENDERS_SECTIONS), check, _log_news)
    _serve("worker", live, work, stop, host, port)


def refitter(
    connection: Connection, time_limit: float, stop: threading.Event | None, port: int | None, host: str
) -> None:
    from aerosource.stream.refitter import Refitter

    def work(service: "Service") -> None:
        store, stations = _open_store(service, connection, live)
        Refitter(service, store, stations, time_limit).run()

    check_time_limit(time_limit)
    live = LiveSettings(connection, None, SENDERS_SECTIONS, check_senders, _log_news)
    _serve("refitter", live, work, stop, host, port)


def _serve(
    role: str,
    live: LiveSettings,
    work: Callable[["Service"], None],
    stop: threading.Event | None,
    host: str,
    port: int | None,
) -> None:
    """Do the work until it ends or is stopped. New settings begin it anew; the port and the counts stay."""
    from aerosource.stream.monitor import Monitor
    from aerosource.stream.service import Service, Stopped

    try:
        with closing(Monitor()) as monitor:
            if port is not None:
                monitor.serve(host, port)
            _log.info("starting", extra={"version": __version__, "stations": len(live.stations)})
            while True:
                monitor.gauges = [live.health]
                with (
                    live.until_changed(),
                    Service(role, stop or threading.Event(), monitor, live.look) as own,
                ):
                    return work(own)
    except Stopped:
        _log.info("stopped")


def _log_news(message: Message) -> None:
    _log.log(logging.INFO if message.level == "note" else logging.WARNING, "%s", message.text)


def _check_broker(connection: Connection) -> None:
    """Raise `InputError` if the password or a certificate cannot be used. Kafka is not asked."""
    from aerosource.stream.broker import Broker

    Broker(connection.settings.needing_kafka(), "aerosource").close()


def _open_store(
    service: "Service", connection: Connection, live: LiveSettings
) -> tuple[Store, dict[str, StoredStation]]:
    """Open the store and its stations, and start sending alerts, and results to InfluxDB."""
    monitor = service.monitor
    monitor.problem = lambda: service.outage or "starting"
    store = service.retry(lambda: connection.store(create=True))
    in_force = service.retry(lambda: live.begin(store))
    stations = live.stations
    monitor.hour_ages = lambda: {
        name: float(clock.now() - start_of(each.results_until))
        for name, each in store.overview().items()
        if each.results_until and name in stations
    }
    senders = Senders(service, in_force, stations)
    monitor.gauges += [lambda: {"due": store.count_due(stations)}, senders.waiting, senders.influxdb_health]
    senders.start(service.role, monitor.figures)
    service.announce_results = senders.wake
    return store, {
        name: StoredStation(store, name, each, live.inherited(name)) for name, each in stations.items()
    }
