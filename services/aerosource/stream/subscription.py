"""A worker's messages, with none left out, and how far it has got with them.

The store alone says where to go on. Each read begins at the last message that was stored: if that is no
longer what it was, Kafka has lost the end of its log or the topic is another, and all of it is read again.
"""

import logging
import math
import time
from collections import Counter
from collections.abc import Mapping

from aerosource import clock
from aerosource.station.fingerprint import fingerprint
from aerosource.store.database import Database
from aerosource.store.positions import Position, note_positions, positions
from aerosource.stream.broker import Broker, Record, partition_of
from aerosource.stream.membership import Assignment, Membership
from aerosource.times import Seconds

BATCH = 1000  # offsets
LOOK_EVERY = 1  # s, when nothing has woken the worker
_REMEDY = "run each feed once with its option 'again', and have loggers publish again"
_log = logging.getLogger(__name__)


class Subscription:
    """Losses are logged, and added to `counts`."""

    def __init__(self, broker: Broker, member: Membership, database: Database, counts: Counter[str]) -> None:
        self._broker = broker
        self._topic = broker.settings.topic
        self._member = member
        self._database = database
        self._counts = counts
        self._assignment: Assignment | None = None
        self._stored: dict[int, Position] = {}  # of our partitions, in the order of their turns
        self._reached: dict[int, Position] = {}  # by the batch
        self._losses: list[tuple[str, int, int, str]] = []  # the count to raise, by how much, where and why
        self._ends: Mapping[int, int] = {}
        self._held: Mapping[int, range] = {}
        self._unverified: set[int] = set()
        self._looked = -math.inf
        self.lags_as_of = Seconds(0)
        counts.update(expired_messages=0, lost_logs=0)

    def lags(self) -> dict[int, int]:
        """The offsets yet to come, for those of our partitions whose end is known."""
        ends, held = self._ends, self._held
        return {
            each: max(ends[each], held[each].stop, position.stored_until) - position.stored_until
            for each, position in dict(self._stored).items()
            if each in ends and each in held
        }

    def lag_of(self, station: str) -> int | None:
        """That of the station's partition, or None if it is not ours."""
        return self.lags().get(partition_of(station, len(self._ends))) if self._ends else None

    def layout(self) -> tuple[frozenset[int], int]:
        """Our partitions, and how many there are. While these stay, so do our stations."""
        return frozenset(self._stored), len(self._ends)

    def batch(self, timeout: float) -> list[Record]:
        """The next messages. They come again until `done` is called."""
        self._reached, self._losses = {}, []
        woken = self._member.news.wait(0 if self._unread() else timeout)
        self._member.news.clear()
        self._follow_assignment()
        if time.monotonic() - self._looked >= LOOK_EVERY:
            self._ends = self._broker.ends(self._topic)
            self._looked, woken = time.monotonic(), True
        if woken or self._unread():
            now = clock.now()
            held = self._broker.extents(self._topic, self._stored.keys() & self._ends.keys())
            self._held, self.lags_as_of = dict.fromkeys(self._stored, range(0)) | held, now
        batch: list[Record] = []
        for partition in self._unread():
            if len(batch) < BATCH:
                batch += self._read(partition)
        return batch

    def done(self) -> None:
        """The batch is safely stored."""
        if moved := {each: new for each, new in self._reached.items() if new != self._stored[each]}:
            note_positions(self._database, self._topic, moved)
        for count, amount, partition, text in self._losses:
            self._counts[count] += amount
            _log.error(
                "Kafka has lost messages", extra={"partition": partition, "cause": f"{text}; {_REMEDY}"}
            )
        others = {each: position for each, position in self._stored.items() if each not in self._reached}
        self._stored = others | self._reached
        self._unverified -= self._reached.keys()
        self._reached, self._losses = {}, []
        self._member.stored = {each: position.stored_until for each, position in self._stored.items()}

    def _follow_assignment(self) -> None:
        """Whoever has the first partition also answers for those that the topic no longer has."""
        if (assignment := self._member.assignment) is self._assignment:
            return
        ours = set(assignment.partitions if assignment else ())
        stored, self._ends = positions(self._database, self._topic), self._broker.ends(self._topic)
        gone = stored.keys() - self._ends.keys() if 0 in ours else set()
        self._stored = {each: stored.get(each, Position()) for each in ours | gone}
        self._assignment, self._unverified = assignment, set(self._stored)
        self._held = dict.fromkeys(self._stored, range(0))
        _log.info("partitions assigned", extra={"partitions": sorted(ours)})

    def _unread(self) -> list[int]:
        return [
            each
            for each, position in self._stored.items()
            if each in self._held
            and (self._held[each].stop != position.stored_until or each in self._unverified)
        ]

    def _read(self, partition: int) -> list[Record]:
        position = self._stored[partition]
        if (records := self._read_from(partition, position)) is not None:
            if (expired := self._held[partition].start - position.stored_until) > 0:
                text = f"up to {expired:,} expired before they were stored"
                self._losses.append(("expired_messages", expired, partition, text))
            return records
        text = (
            f"the message before offset {position.stored_until:,} is gone or is another, so the log is read "
            "again from its start. It may have lost messages that were never stored"
        )
        self._losses.append(("lost_logs", 1, partition, text))
        return self._read_from(partition, Position()) or []

    def _read_from(self, partition: int, position: Position) -> list[Record] | None:
        """Returns None if the log is not the one that the position was in."""
        held, (stored_until, last, digest) = self._held[partition], position
        if held.stop < stored_until:
            return None
        start = max(stored_until, held.start)
        first = last if last is not None and last >= held.start else start
        stop = min(start + BATCH, held.stop)
        records = list(self._broker.read(self._topic, partition, range(first, stop)))
        if first < start and (not records or _identity(records[0]) != (last, digest)):
            return None
        self._reached[partition] = Position(stop, *_identity(records[-1])) if records else Position(stop)
        return [each for each in records if each.offset >= start]


def _identity(record: Record) -> tuple[int, str]:
    return record.offset, fingerprint(record.timestamp, record.value)
