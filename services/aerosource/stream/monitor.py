"""How a service is doing, for Prometheus and for probes: `/metrics`, `/live` and `/ready`."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from aerosource.errors import InputError, ServerError

STUCK_AFTER = 300  # s without a turn of the main loop
# By the figure's name, which InfluxDB's `service` also uses: the metric, and its help.
GAUGES = {
    "ready": ("ready", "1 while the servers that this process needs are answering"),
    "lag": ("lag_messages", "Messages in this worker's partitions that it has yet to take"),
    "outbox": ("outbox_days", "Days of stations that wait for InfluxDB, in the whole store"),
    "alerts": ("waiting_alerts", "Alerts that a route has yet to take, in the whole store"),
    "due": ("due_stations", "Stations that wait for a refitter, in the whole store"),
    "spool": ("spool_messages", "Readings that this feed has yet to publish"),
    "file_errors": ("file_errors", "Files or patterns that this feed cannot read"),
    "unapplied_settings": ("unapplied_settings", "1 while an edit to the settings is refused, or waits"),
    "taken_over": (
        "taken_over_stations",
        "Stations that have another process's settings, and not the file's",
    ),
    "influxdb_up": ("influxdb_up", "1 while InfluxDB takes what is sent"),
}
COUNTERS = {
    "messages": "Messages taken by this worker, or published by this feed",
    "dead_letters": "Messages that this worker sent to the dead-letter topic",
    "expired_messages": "Messages that Kafka deleted before this worker could store them",
    "lost_logs": "Times that a partition no longer held what had been read from it",
    "faults": "Internal faults, each of which paused one station",
    "refused_writes": "Writes of which InfluxDB refused some points",
}
FIT_OUTCOMES = ("accepted", "rejected", "failed")


class Monitor(Collector):
    """`gauges` and `hour_ages` are asked at each scrape; they may raise ServerError."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.gauges: list[Callable[[], dict[str, float]]] = []
        self.hour_ages: Callable[[], dict[str, float]] = dict
        self.problem: Callable[[], str] = lambda: "starting"
        self._beat = time.monotonic()
        self._server: ThreadingHTTPServer | None = None

    def beat(self) -> None:
        self._beat = time.monotonic()

    def figures(self) -> dict[str, float]:
        figures = {**self.counts, "ready": float(not self.problem())}
        for gauge in self.gauges:
            with suppress(ServerError):
                figures |= gauge()
        return figures

    def collect(self) -> Iterator[Metric]:
        figures = self.figures()
        for key in GAUGES.keys() & figures.keys():
            yield GaugeMetricFamily(f"aerosource_{GAUGES[key][0]}", GAUGES[key][1], figures[key])
        for key in COUNTERS.keys() & figures.keys():
            yield CounterMetricFamily(f"aerosource_{key}", COUNTERS[key], figures[key])
        fits = CounterMetricFamily("aerosource_fits", "Fits by this refitter", labels=["outcome"])
        for outcome in FIT_OUTCOMES:
            if f"fits_{outcome}" in figures:
                fits.add_metric([outcome], figures[f"fits_{outcome}"])
        ages = GaugeMetricFamily(
            "aerosource_newest_hour_age_seconds",
            "Time since a station's newest result ended",
            labels=["station"],
        )
        with suppress(ServerError):
            for station, age in self.hour_ages().items():
                ages.add_metric([station], age)
        yield from (family for family in (fits, ages) if family.samples)

    def serve(self, host: str, port: int) -> None:
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        answers: dict[str, Callable[[], tuple[int, bytes]]] = {
            "/metrics": lambda: (200, generate_latest(registry)),
            "/live": lambda: _verdict(
                "the main loop is stuck" if time.monotonic() - self._beat > STUCK_AFTER else ""
            ),
            "/ready": lambda: _verdict(self.problem()),
        }

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                status, body = answers.get(self.path.partition("?")[0], lambda: (404, b"not found\n"))()
                self.send_response(status)
                self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, format: str, *args: object) -> None:
                """Probes would fill the log."""

        try:
            self._server = ThreadingHTTPServer((host, port), Handler)
        except OSError as error:
            raise InputError(f"cannot listen on {host}:{port}: {error.strerror}", "port") from None
        threading.Thread(target=self._server.serve_forever, name="monitor", daemon=True).start()

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()


def _verdict(problem: str) -> tuple[int, bytes]:
    return 503 if problem else 200, f"{problem or 'ok'}\n".encode()
