"""The worker: it stores readings and issues the hours of the present. It never waits for a fit."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import NoReturn

from aerosource import clock
from aerosource.backoff import Backoff, ignoring_faults
from aerosource.station.state.station import StationState
from aerosource.station.work import WITHIN_REACH, keep_up
from aerosource.store.former_names import FormerNames
from aerosource.store.store import Store
from aerosource.store.stored_station import StoredStation, change_together
from aerosource.stream.broker import CLOCKS_DIFFER, Broker, Record
from aerosource.stream.dead_letters import dead_letter, received
from aerosource.stream.membership import Membership
from aerosource.stream.message import BadMessageError, StationReading, decode
from aerosource.stream.service import Service
from aerosource.stream.subscription import Subscription
from aerosource.stream.topics import Topics
from aerosource.times import Seconds

TICK = 0.25  # s between two looks for overdue hours
TOGETHER = 20  # stations in one transaction
BURST = Seconds(0.5)  # within which the readings of one delivery follow each other
BACKFILL_PAUSE = Seconds(3)  # without old readings, after which their backlog counts as drained
_log = logging.getLogger(__name__)


class Worker:
    def __init__(
        self, service: Service, broker: Broker, store: Store, stations: Mapping[str, StoredStation]
    ) -> None:
        self._service = service
        self._broker = broker
        self._store = store
        self._stations = stations
        self._settings = {name: each.settings for name, each in stations.items()}
        self._former_names = service.retry(lambda: FormerNames.read(store.database))
        self._topics = Topics(broker)
        service.retry(self._topics.ensure)
        member = service.enter_context(closing(Membership(broker)))
        self._subscription = Subscription(broker, member, store.database, service.monitor.counts)
        self._layout = self._subscription.layout()
        self._backoff = Backoff()
        self._ticked = 0.0
        self._told_of_clock: set[str] = set()
        monitor = service.monitor
        monitor.counts.update(messages=0, dead_letters=0, faults=0)
        monitor.gauges.append(lambda: {"lag": sum(self._subscription.lags().values())})
        monitor.problem = lambda: service.outage or ("" if member.assignment else "not in its group of Kafka")

    def run(self) -> NoReturn:
        while True:
            self._service.retry(self._turn)

    def _turn(self) -> None:
        self._topics.ensure()
        if records := self._subscription.batch(TICK):
            self._handle(records)
            self._service.announce_results()
        self._subscription.done()
        if self._layout != self._subscription.layout():
            self._layout = self._subscription.layout()
            for name, stored in self._stations.items():
                if self._subscription.lag_of(name) is None:
                    stored.drop()
        if time.monotonic() - self._ticked >= TICK:
            self._issue_overdue_hours()
            self._ticked = time.monotonic()

    def _handle(self, records: Sequence[Record]) -> None:
        """This may be begun again after an outage: readings that are stored by then change nothing."""
        arrived: dict[str, list[tuple[Record, StationReading]]] = defaultdict(list)
        refused: list[tuple[Record, str]] = []
        for record in records:
            try:
                delivery = decode(
                    record.value,
                    self._settings,
                    self._broker.settings.largest_message,
                    clock.now(),
                    self._former_names,
                    received(record),
                )
                arrived[delivery.station].append((record, delivery))
            except BadMessageError as error:
                refused.append((record, str(error)))
            except Exception as error:  # no message may stop its partition
                _log.exception("a message could not be read")
                refused.append((record, f"an internal fault in reading it: {error!r:.300}"))
        if refused:  # the settings, or a rename that they wait for, may have made them good a moment ago
            self._service.safe_point(at_once=True)
        deliveries = {name: [delivery for _, delivery in pairs] for name, pairs in arrived.items()}
        for name, own in deliveries.items():
            self._tell_of_clock(name, max(delivery.set_back for delivery in own))
        for name in self._store_readings(deliveries):
            refused += [
                (record, "an internal fault in storing it; see the worker's log")
                for record, _ in arrived[name]
            ]
        dead_letter(self._broker, refused)
        for record, reason in refused:
            _log.warning(
                "dead letter", extra={"origin": f"{record.partition}:{record.offset}", "reason": reason}
            )
        self._service.monitor.counts.update(messages=len(records), dead_letters=len(refused))

    def _tell_of_clock(self, name: str, set_back: float) -> None:
        if set_back > CLOCKS_DIFFER and name not in self._told_of_clock:
            self._told_of_clock.add(name)
            _log.warning(
                "a publisher's clock is ahead, so its readings count as seen when Kafka received them",
                extra={"station": name, "minutes": round(set_back / 60)},
            )

    def _store_readings(self, deliveries: Mapping[str, Sequence[StationReading]]) -> list[str]:
        """If the engine fails, the readings are stored all the same, and a refitter has the next try.

        Returns the stations for which even that failed.
        """

        def receive(station: StationState) -> None:
            _receive(station, deliveries[station.name])

        def and_issue(station: StationState) -> None:
            receive(station)
            keep_up(station, clock.now())

        paused = self._backoff.paused()
        failed = self._change([name for name in deliveries if name not in paused], and_issue)
        return self._change([name for name in deliveries if name in paused or name in failed], receive)

    def _issue_overdue_hours(self) -> None:
        """An instrument is not late while its reading may be in the partition, unread."""
        looked = self._subscription.lags_as_of

        def issue(station: StationState) -> None:
            if station.overdue_at is not None and station.overdue_at <= looked:
                station.advance(looked)
            keep_up(station, clock.now())

        paused = self._backoff.paused()
        overdue = (
            name for name in self._store.overdue(looked) if name in self._stations and name not in paused
        )
        if names := [name for name in overdue if self._subscription.lag_of(name) == 0]:
            self._change(names, issue)
            self._service.announce_results()

    def _change(self, names: Sequence[str], change: Callable[[StationState], None]) -> list[str]:
        """Returns the stations that had an internal fault. It spoils a group, which then goes one by one."""
        failed: list[str] = []
        for first in range(0, len(names), TOGETHER):
            self._service.safe_point()
            group = names[first : first + TOGETHER]
            with self._backoff.on_fault(group[0]) if len(group) == 1 else ignoring_faults():
                change_together(self._store, {self._stations[name]: change for name in group})
                continue
            if len(group) == 1:
                self._service.monitor.counts["faults"] += 1
                failed += group
            else:
                failed += [name for name in group if self._change([name], change)]
        return failed


def _receive(station: StationState, deliveries: Sequence[StationReading]) -> None:
    """Until the messages pause, the time is that of the newest reading: a backlog plays as it happened."""
    now, progress = clock.now(), station.progress
    changed = station.receive(delivery.reading for delivery in deliveries)
    newest = max(station.timeline.reported.values(), default=Seconds(0))
    leading = [delivery.more for delivery in deliveries if delivery.reading.end >= newest]
    if not changed:
        if not all(leading):  # a backlog may end in a repeat
            progress.quiet_until = min(progress.quiet_until, now + BURST)
        return
    if leading:
        progress.quiet_until = now + (station.settings.wait if all(leading) else BURST)
    else:
        progress.quiet_until = max(progress.quiet_until, now + BURST)
    if min(station.touched, default=progress.watermark) < progress.watermark - WITHIN_REACH:
        progress.backfill_until = now + BACKFILL_PAUSE
    station.advance(min(now, newest))
