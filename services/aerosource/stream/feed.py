"""The feed: it follows instruments' files, and publishes their readings.

Readings go into the spool first, and leave it only when Kafka has them. So files may rotate while the
link is down, and the feed may be killed at any moment.
"""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NoReturn

from aerosource import clock
from aerosource.backoff import Backoff
from aerosource.config import StationSettings
from aerosource.config.servers import KafkaSettings
from aerosource.errors import InputError, ServerError
from aerosource.readers.ingest.scan import Complaints, StationScan, scan_in_batches
from aerosource.station.readings.bundles import seen_by
from aerosource.station.readings.reading import Reading
from aerosource.store.snapshot import FileStates
from aerosource.store.spool import Spool, Spooled
from aerosource.stream.broker import Broker
from aerosource.stream.message import SEEN_AHEAD, SEEN_MARGIN, messages_of, with_more
from aerosource.stream.service import Service
from aerosource.stream.uplink import Uplink
from aerosource.times import Seconds

SCAN_EVERY = 1  # s
GIVE_UP_AFTER = 120  # s without Kafka, for a feed that runs once
_log = logging.getLogger(__name__)


class _TooLargeError(Exception):
    """Its arguments are the instrument, and what to say."""


class Feed:
    def __init__(
        self,
        service: Service,
        folder: Path,
        stations: Mapping[str, StationSettings],
        kafka: KafkaSettings,
        location: str,
        speed: float | None,
    ) -> None:
        self._service = service
        self._folder = folder
        self._stations = stations
        self._broker = service.enter_context(closing(Broker(kafka, service.name)))
        self._spool = service.enter_context(closing(Spool(location, stations)))
        self._known = {name: self._spool.files(name) for name in stations}
        self._has_published = any(seen for _, seen in self._known.values())
        self._complaints: dict[str, Complaints] = defaultdict(Complaints)
        self._errors: dict[str, list[str]] = {}
        self._backoff = Backoff()
        self._uplink = Uplink(service, self._broker, self._spool, speed)
        service.monitor.gauges.append(
            lambda: {"spool": self._spool.depth(), "file_errors": len(self._all_errors())}
        )
        service.monitor.problem = lambda: service.outage

    def queue_again(self) -> None:
        """Each reading keeps the time when it was seen, so it outranks nothing that it did not before."""
        for name in self._stations:
            try:
                self._spool.add(name, {}, 0, (), self._messages(name, list(self._published(name))))
            except _TooLargeError as error:
                raise InputError(f"{name}: {error.args[1]}") from None

    def follow(self) -> NoReturn:
        while True:
            self._scan()
            next_scan = time.monotonic() + SCAN_EVERY
            while (pause := self._publish()) is not None and time.monotonic() + pause < next_scan:
                self._service.sleep(pause)
            self._service.sleep(next_scan - time.monotonic())

    def run_once(self) -> None:
        """Publish what the files hold. A station's fault or a bad file is raised after all the rest."""
        self._scan()
        answered = time.monotonic()
        while (pause := self._publish()) is not None:
            if not self._service.outage:
                answered = time.monotonic()
            elif time.monotonic() - answered > GIVE_UP_AFTER:
                waiting = f"{self._spool.depth():,} readings wait in the spool for the next run"
                raise ServerError(f"{self._service.outage}; {waiting}")
            self._service.sleep(pause)
        _log.info(
            "all that could be read is published",
            extra={"messages": self._service.monitor.counts["messages"]},
        )
        if faulty := self._backoff.paused():
            raise RuntimeError(
                f"an internal fault stopped the readings of {', '.join(sorted(faulty))}; see the log"
            )
        if errors := self._all_errors():
            raise InputError("\n".join(errors))

    def _all_errors(self) -> list[str]:
        of_files = [f"{station}: {text}" for station, texts in list(self._errors.items()) for text in texts]
        return of_files + [f"{station}: {text}" for (station, _), text in self._uplink.refused.items()]

    def _published(self, station: str) -> Iterator[Reading]:
        for stream in self._stations[station].streams:
            yield from self._spool.readings(station, stream)

    def _publish(self) -> float | None:
        counts = self._service.monitor.counts
        made, published = self._uplink.topics.made, counts["messages"]
        pause = self._uplink.publish()
        if self._uplink.topics.made > made and self._has_published:
            _log.warning(
                "the topic was not there, though this spool has been used before. If its name is wrong, mend "
                "that. Either way, run the feed once with its option 'again'",
                extra={"topic": self._broker.settings.topic},
            )
        if counts["messages"] > published:  # only now is it known whether our clock is behind instead
            for name in self._stations:
                self._set_back(name)
        return pause

    def _latest_seen(self) -> Seconds | None:
        """The latest that a message of now can count as seen, if Kafka's clock is known."""
        ahead = self._broker.ahead
        return None if ahead is None else clock.now() - Seconds(ahead) + SEEN_MARGIN

    def _set_back(self, station: str) -> None:
        """Publish again what was seen by a clock that was ahead, with a time that workers take as it is."""
        (files, seen), now, latest = self._known[station], clock.now(), self._latest_seen()
        if seen > float(latest + SEEN_MARGIN if latest else now + SEEN_AHEAD) * 1e9:  # ns
            seen = math.ceil(float(latest or now) * 1e6) * 1000
            readings = [seen_by(each, seen) for each in self._published(station) if each.seen > seen]
            self._spool.set_back(station, seen, readings, self._messages(station, readings))
            self._known[station] = files, seen

    def _scan(self) -> None:
        for name in self._stations.keys() - self._backoff.paused():
            self._service.safe_point()
            with self._backoff.on_fault(name):
                self._scan_station(name)

    def _scan_station(self, name: str) -> None:
        (files, seen), now = self._known[name], clock.now()
        unsendable: dict[str, str] = {}
        published, seen_at = partial(self._spool.readings, name), min(now, self._latest_seen() or now)
        for scan in scan_in_batches(
            self._folder, self._stations[name], files, now, seen, published, seen_at=seen_at
        ):
            latest = max([seen, *(each.seen for each in scan.readings)])
            read, messages = self._keep(name, scan, latest, unsendable)
            if read:
                seen = latest
                for instrument, changed in read.items():
                    files[instrument] |= changed
                self._known[name] = files, seen
            scan.errors.extend(unsendable.values() if scan.last else ())
            self._tell(name, scan, messages, has_readings=seen > 0)
            self._service.safe_point()

    def _keep(
        self, station: str, scan: StationScan, seen: int, unsendable: dict[str, str]
    ) -> tuple[FileStates, int]:
        """Spool a scan. Returns the files that now count as read, and the number of messages.

        An instrument with too large a message is added to `unsendable`. Nothing more of it counts as read,
        so it is published once the settings are mended.
        """
        while read := {name: each for name, each in scan.files.items() if name not in unsendable}:
            readings = [each for each in scan.readings if each.instrument in read]
            try:
                return read, self._spool.add(station, read, seen, readings, self._messages(station, readings))
            except _TooLargeError as error:
                unsendable.update([error.args])
        return {}, 0

    def _messages(self, station: str, readings: list[Reading]) -> Iterator[Spooled]:
        """One by one, as a correction may bring years of them."""
        largest = self._broker.settings.largest_message
        for reading in readings:
            for each, content in messages_of(station, reading):
                if (size := len(with_more(content))) > largest:
                    raise _TooLargeError(
                        each.instrument,
                        f"{each.origin} makes a message of {size:,} bytes, over the limit of {largest:,}; "
                        "list its 'species', or raise [kafka] largest_message",
                    )
                yield Spooled(each.end, station, each.instrument, each.start, each.seen, content)

    def _tell(self, station: str, scan: StationScan, readings: int, has_readings: bool) -> None:
        """Log what is news."""
        self._errors[station] = scan.all_errors(has_readings)
        for text, is_error in self._complaints[station].news(scan, has_readings):
            _log.log(logging.ERROR if is_error else logging.WARNING, text, extra={"station": station})
        if readings:
            _log.info("read", extra={"station": station, "readings": readings})
