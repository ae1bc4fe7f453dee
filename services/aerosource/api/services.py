"""The three services of a network that runs on Kafka: feed, worker and refitter.

`Network` documents them. The packages of the extra `stream` are imported only when a service starts.
"""

import logging
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from aerosource import clock
from aerosource.api.connection import Connection, PathLike
from aerosource.api.run import Senders, check_time_limit
from aerosource.errors import InputError
from aerosource.store.location import store_location
from aerosource.store.store import Store
from aerosource.store.stored_station import StoredStation
from aerosource.times import start_of
from aerosource.version import __version__

if TYPE_CHECKING:
    from aerosource.stream.service import Service

_log = logging.getLogger(__name__)


def feed(
    connection: Connection,
    stations: Collection[str],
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
    with _serving("feed", connection, stop, host, port) as service:
        settings = {name: connection.station(name) for name in stations}
        own = Feed(service, connection.folder, settings, connection.settings.needing_kafka(), location, speed)
        if again:
            own.queue_again()
        if follow:
            own.follow()
        else:
            own.run_once()


def worker(connection: Connection, stop: threading.Event | None, port: int | None, host: str) -> None:
    from aerosource.stream.broker import Broker
    from aerosource.stream.worker import Worker

    with _serving("worker", connection, stop, host, port) as service:
        broker = service.enter_context(closing(Broker(connection.settings.needing_kafka(), service.name)))
        Worker(service, broker, *_open_store(service, connection)).run()


def refitter(
    connection: Connection, time_limit: float, stop: threading.Event | None, port: int | None, host: str
) -> None:
    from aerosource.stream.refitter import Refitter

    check_time_limit(time_limit)
    with _serving("refitter", connection, stop, host, port) as service:
        Refitter(service, *_open_store(service, connection), time_limit).run()


@contextmanager
def _serving(
    role: str, connection: Connection, stop: threading.Event | None, host: str, port: int | None
) -> Iterator["Service"]:
    from aerosource.stream.service import Service, Stopped

    try:
        with Service(role, stop or threading.Event()) as service:
            if port is not None:
                service.monitor.serve(host, port)
            _log.info(
                "starting", extra={"version": __version__, "stations": len(connection.settings.stations)}
            )
            yield service
    except Stopped:
        _log.info("stopped")


def _open_store(service: "Service", connection: Connection) -> tuple[Store, dict[str, StoredStation]]:
    """Open the store and its stations, and start sending alerts, and results to InfluxDB."""
    stations, monitor = connection.settings.stations, service.monitor
    monitor.problem = lambda: service.outage or "starting"
    store = service.retry(lambda: connection.store(create=True))
    inherited = {name: each.runner_settings for name, each in service.retry(store.overview).items()}
    monitor.hour_ages = lambda: {
        name: float(clock.now() - start_of(each.results_until))
        for name, each in store.overview().items()
        if each.results_until and name in stations
    }
    senders = Senders(service, connection, stations)
    monitor.gauges += [lambda: {"due": store.count_due(stations)}, senders.waiting, senders.influxdb_health]
    senders.start(service.role, monitor.figures)
    service.announce_results = senders.wake
    return store, {
        name: StoredStation(store, name, each, inherited.get(name)) for name, each in stations.items()
    }
