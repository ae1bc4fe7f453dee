"""Empty a feed's spool into Kafka, over a link that may be slow and may drop."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence

from aerosource.errors import ServerError
from aerosource.store.spool import Spool, Spooled
from aerosource.stream.broker import Broker, Record, TooLargeError
from aerosource.stream.message import with_more
from aerosource.stream.service import RETRY_AFTER, Service
from aerosource.stream.topics import CHECK_EVERY, Topics
from aerosource.times import Seconds

# A batch that fails is sent again, so it is kept to what the link takes in a short time.
FIRST_BATCH, LARGEST_BATCH = 2**15, 2**20  # bytes
BATCH_TIME = 2  # s
MOST_MESSAGES = 1000  # in a batch
RECHECK_TOPIC = 86_400  # s, as a station's link may be metered
RETRY_REFUSED = 300  # s
MOST_CUTS = 3  # of one large message, after which the other instruments go first
_log = logging.getLogger(__name__)


class Uplink:
    """With a `speed`, readings go out that many times faster than their samples ended."""

    def __init__(self, service: Service, broker: Broker, spool: Spool, speed: float | None) -> None:
        self._service = service
        self._broker = broker
        self.topics = Topics(broker, with_dead_letters=False)
        self._spool = spool
        self._speed = speed
        self._room = FIRST_BATCH
        self._cuts = 0
        self._retry_at: dict[tuple[str, str], float] = defaultdict(float)
        self._replay_origin: tuple[float, Seconds] | None = None
        self.refused: dict[tuple[str, str], str] = {}  # why, by station and instrument
        service.monitor.counts.update(messages=0)

    def publish(self) -> float | None:
        """Publish one batch. Returns the seconds until there is more to do, or None if nothing can go."""
        self._service.safe_point()
        held_back = [each for each in self.refused if self._retry_at[each] > time.monotonic()]
        if not (waiting := self._spool.oldest(MOST_MESSAGES, self._room, held_back)):
            return None
        if not (batch := [each for each in waiting if self._due_in(each.end) <= 0]):
            return max(self._due_in(waiting[0].end), 0)
        size = sum(len(each.message) for each in batch)
        try:
            self.topics.ensure(CHECK_EVERY if self._service.outage else RECHECK_TOPIC)
            self._broker.connect(self._broker.settings.topic)
        except ServerError as error:
            self._service.note_outage(error)
            return RETRY_AFTER
        try:
            took = self._send(batch, held_back)
        except ServerError as error:
            return self._after_failure(batch, size, error)
        self._cuts = 0
        self._room = min(
            max(int(size * BATCH_TIME / took), FIRST_BATCH), 2 * max(self._room, size), LARGEST_BATCH
        )
        self._service.note_outage(None)
        self._spool.remove(batch)
        self._service.monitor.counts["messages"] += len(batch)
        sent = {(each.station, each.instrument) for each in batch}
        self.refused = {key: why for key, why in self.refused.items() if key not in sent}
        return 0

    def _send(self, batch: Sequence[Spooled], held_back: Sequence[tuple[str, str]]) -> float:
        """Returns the seconds that it took."""
        topic, stations = self._broker.settings.topic, {each.station for each in batch}
        last_end = {station: self._spool.last_end(station, held_back) for station in stations}
        records = [
            Record(
                each.station.encode(),
                with_more(each.message) if each.end < last_end[each.station] else each.message,
            )
            for each in batch
        ]
        began = time.monotonic()
        self._broker.publish(topic, records)
        return time.monotonic() - began

    def _after_failure(self, batch: Sequence[Spooled], size: int, error: ServerError) -> float:
        """Kafka had answered just before. Returns the seconds until the next try."""
        self._room = size // 4
        if isinstance(error, TooLargeError):
            if len(batch) == 1:
                self._hold_back(batch[0], str(error))
            return 0
        self._cuts = self._cuts + 1 if len(batch) == 1 and size > FIRST_BATCH else 0
        if self._cuts == MOST_CUTS:
            self._cuts = 0
            self._hold_back(batch[0], "the link drops before a message is through; list fewer 'species'")
        self._service.note_outage(error)
        return RETRY_AFTER

    def _hold_back(self, message: Spooled, cause: str) -> None:
        """Its instrument's readings stay in the spool, and the others go on."""
        key = message.station, message.instrument
        why = f"{message.instrument}: {cause} (this one has {len(message.message):,} bytes)"
        if key not in self.refused:
            _log.error(why, extra={"station": message.station})
        self.refused = self.refused | {key: why}
        self._retry_at[key] = time.monotonic() + RETRY_REFUSED

    def _due_in(self, end: Seconds) -> float:
        if self._speed is None:
            return 0
        began, first_end = self._replay_origin = self._replay_origin or (time.monotonic(), end)
        return began + float(end - first_end) / self._speed - time.monotonic()
