"""Empty the outbox into InfluxDB."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from aerosource.backoff import Backoff
from aerosource.config import StationSettings
from aerosource.config.servers import InfluxSettings
from aerosource.errors import InputError, ServerError
from aerosource.outputs.influx.client import Influx, NoDatabaseError, UnsupportedError
from aerosource.outputs.influx.protocol import Point
from aerosource.outputs.influx.updates import Updates
from aerosource.store.influx_outbox import HOURS_AT_ONCE, InfluxOutbox
from aerosource.store.snapshot import Snapshot
from aerosource.store.store import Store

AFTER_A_DELETION = 10  # s for which a station is paused after a deletion has failed
AT_THE_START = 2  # s for which a process that starts waits to learn what kind of server it has
_log = logging.getLogger(__name__)


class Sender:
    """Any number may run. Each station is sent by one at a time, so an old value cannot land last."""

    def __init__(
        self, store: Store, stations: Mapping[str, StationSettings], settings: InfluxSettings
    ) -> None:
        self.influx = Influx(settings)
        self.outbox = InfluxOutbox(store.database, stations)
        self.had_room = True  # in the last batch
        self._store = store
        self._updates = Updates(stations)
        self._backoff = Backoff()
        self._checked = False  # since the last failure
        self._all_queued = False  # since InfluxDB last took a point

    def close(self) -> None:
        self.outbox.close()
        self.influx.close()

    def refuse_unsupported(self) -> None:
        """Raise `InputError` if the server can never hold the view. Any other trouble may pass."""
        with suppress(ServerError):
            try:
                self.influx.check(AT_THE_START)
            except UnsupportedError as error:
                raise InputError(str(error)) from None
            self._checked = True

    def send_some(self, whole_days: bool = True) -> bool:
        """Send one batch. Returns whether there was one."""
        return self._attempt(lambda: self._send(whole_days))

    def send_point(self, point: Point) -> None:
        """Write a point that is not from the store."""
        self._attempt(lambda: self._write([point]))

    def _attempt(self, send: Callable[[], bool]) -> bool:
        """After a failure the store is left alone until InfluxDB passes its check, so waiting is cheap."""
        try:
            self._check()
            return send()
        except BaseException as error:
            if self._checked:
                self._checked = False
                self.outbox.give_up()
            if self._all_queued or not isinstance(error, NoDatabaseError):
                raise
        # A new database holds nothing of what was sent before. This is stored before anybody makes it.
        self.outbox.queue_whole_store()
        self._all_queued = True
        return self._attempt(send)

    def _check(self) -> None:
        if self._checked:
            return
        try:
            self.influx.check()
        except NoDatabaseError:
            if not (self._all_queued and self.influx.create_database()):
                raise
            _log.info("created the InfluxDB database")
        self._checked = True

    def _write(self, points: Sequence[Point]) -> bool:
        """Returns whether there were any."""
        self.influx.write(points)
        if points:
            self._all_queued = False
        return bool(points)

    def _send(self, whole_days: bool) -> bool:
        entries = self.outbox.take(self._backoff.paused(), whole_days)
        self.had_room = sum(entry.hours for entry in entries) < HOURS_AT_ONCE / 2
        if not entries:
            return False
        updates = {}
        with self._store.database.reading() as connection:
            snapshots = Snapshot.of_each(connection, {entry.station for entry in entries})
            for entry in entries:
                with self._backoff.on_fault(entry.station):
                    updates[entry] = self._updates.of(entry, snapshots[entry.station])
        plain = [entry for entry, update in updates.items() if not update.deletions]
        self._write([point for entry in plain for point in updates[entry].points])
        done, failure = plain, None
        for entry in (entry for entry in updates if entry not in plain):
            try:
                self.influx.run(updates[entry].deletions)
                self._write(updates[entry].points)
            except ServerError as error:  # deleting can be slow, and must not hold up other stations
                self._backoff.pause(
                    entry.station, 0 if isinstance(error, NoDatabaseError) else AFTER_A_DELETION
                )
                failure = error
                break
            done = [*done, entry]
        self.outbox.finish(done)
        if failure:
            raise failure
        return True

    def send_all(self, on_progress: Callable[[int], None]) -> None:
        """Return once the outbox is empty, waiting for other senders if they hold some of it."""
        while depth := self.outbox.depth():
            on_progress(depth)
            if not self.send_some():
                if faulty := self._backoff.paused():
                    raise RuntimeError(
                        f"the results of {', '.join(faulty)} could not be converted for InfluxDB; see the log"
                    )
                time.sleep(0.2)
