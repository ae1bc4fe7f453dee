"""Messages that could not be used: kept as they came on a topic of their own, the reason in a header.

That letters have been dealt with is written on the same topic, so it lasts as long as they do.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from aerosource.stream.broker import LARGEST_RECORD, Broker, Record, TooLargeError
from aerosource.stream.topics import Topics

SETTLED = "settled"  # the header of a mark: the offset before which its partition's letters are dealt with
RECEIVED = "received"  # the header of a letter and of its replay: when Kafka first had the message, in ns
_ROOM = LARGEST_RECORD - 10_000  # bytes for the value, beside key and reason
_LITTLE_ROOM = 1000  # bytes, if the topic has a lower limit than Kafka's default


@dataclass(frozen=True)
class DeadLetter:
    """`origin` is the partition and offset that it had among the readings."""

    record: Record
    reason: str
    origin: str

    def replayed(self) -> Record:
        """It must outrank no correction that has come since."""
        first = _headers(self.record).get(RECEIVED, str(self.record.timestamp * 10**6))
        return Record(self.record.key, self.record.value, [(RECEIVED, first.encode())])


def received(record: Record) -> int | None:
    """When Kafka first had a reading's message, in ns. Those of one millisecond keep the log's order."""
    if re.fullmatch(r"\d{1,19}", first := _headers(record).get(RECEIVED, "")):
        return int(first)
    return record.timestamp * 10**6 + record.offset % 10**6 if record.by_kafkas_clock else None


def dead_letter(broker: Broker, refused: Sequence[tuple[Record, str]]) -> None:
    if not refused:
        return
    try:
        broker.publish(broker.settings.dead_letters, [_letter(*each, _ROOM) for each in refused])
    except TooLargeError:
        if len(refused) == 1:
            broker.publish(broker.settings.dead_letters, [_letter(*refused[0], _LITTLE_ROOM)])
        else:
            for each in refused:
                dead_letter(broker, [each])


def _letter(record: Record, reason: str, room: int) -> Record:
    if len(record.value) > room:
        reason += f"; only its first {room:,} bytes are kept here"
    headers = [
        ("reason", reason.encode(errors="replace")),
        ("origin", f"{record.partition}:{record.offset}".encode()),
    ]
    if first := received(record):
        headers.append((RECEIVED, b"%d" % first))
    return Record(record.key and record.key[:1000], record.value[:room], headers)


class Waiting:
    """The dead letters that nobody has replayed or discarded, as of now.

    A worker that reads a message again, after a crash or a restore, refuses it again. Only the first counts.
    """

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._topic = broker.settings.dead_letters
        Topics(broker).make()
        self._held = broker.extents(self._topic, broker.ends(self._topic))
        self._settled = {partition: held.start for partition, held in self._held.items()}
        first: dict[bytes, tuple[int | None, int]] = {}
        for partition, held in self._held.items():
            for record in broker.read(self._topic, partition, held):
                headers = _headers(record)
                if headers.get(SETTLED, "").isdecimal():
                    self._settled[partition] = max(self._settled[partition], int(headers[SETTLED]))
                else:
                    place = f"{headers.get('origin')} {headers.get(RECEIVED)} "  # a new topic repeats offsets
                    identity = hashlib.sha256(place.encode() + record.value).digest()
                    first.setdefault(identity, (partition, record.offset))
        self._letters = set(first.values())
        self._adopt_group_offsets()

    def __iter__(self) -> Iterator[DeadLetter]:
        for partition, held in self._held.items():
            for record in self._broker.read(
                self._topic, partition, range(self._settled[partition], held.stop)
            ):
                if (partition, record.offset) in self._letters:
                    headers = _headers(record)
                    yield DeadLetter(record, headers.get("reason", ""), headers.get("origin", ""))

    def settle(self) -> None:
        """Mark them as dealt with. They stay on the topic, and are not shown again."""
        self._mark({partition: held.stop for partition, held in self._held.items()})

    def _adopt_group_offsets(self) -> None:
        """Version 0.1 kept its place as a group's offsets, which Kafka forgets after a week."""
        group = f"{self._broker.settings.group}.dead"
        with self._broker.admin() as admin:
            exists = any(each["group_id"] == group for each in admin.list_groups())
            offsets = admin.list_group_offsets(group)[group] if exists else {}
        self._mark(
            {place.partition: each.offset for place, each in offsets.items() if place.topic == self._topic}
        )

    def _mark(self, until: Mapping[int, int]) -> None:
        further = {
            each: until[each]
            for each, held in self._held.items()
            if self._settled[each] < until.get(each, 0) <= held.stop
        }
        marks = [Record(None, b"", [(SETTLED, b"%d" % offset)], each) for each, offset in further.items()]
        if marks:
            self._broker.publish(self._topic, marks)
        self._settled |= further


def _headers(record: Record) -> dict[str, str]:
    return {key: (value or b"").decode(errors="replace") for key, value in record.headers}
