"""Reach Kafka with kafka-python: publish, and read a known range of what has been committed."""

import logging
import ssl
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import (
    AuthorizationError,
    InvalidTimestampError,
    KafkaError,
    MessageSizeTooLargeError,
    RecordListTooLargeError,
)
from kafka.partitioner import murmur2

from aerosource import clock
from aerosource.config.servers import KAFKA_PASSWORD, KafkaSettings, secret
from aerosource.errors import InputError, ServerError

TIMEOUT = 10  # s for one request
SLOWEST_LINK = 10_000  # bytes of JSON a second, which compress to some 25 kbit/s
LARGEST_RECORD = 1_040_000  # bytes of content that fit into a record under Kafka's default limit
IDLE_CONNECTION = 120  # s after which it is closed, before a router forgets it
FETCH = 2**16  # bytes in one answer, so that it comes within `TIMEOUT` on a slow link too
CLOCKS_DIFFER = 600  # s
NO_TIMESTAMP = -1
LOG_APPEND_TIME = 1  # the type of a timestamp
_log = logging.getLogger(__name__)


class Record(NamedTuple):
    key: bytes | None
    value: bytes
    headers: Sequence[tuple[str, bytes]] = ()
    partition: int | None = None
    offset: int = -1
    timestamp: int = NO_TIMESTAMP  # ms
    by_kafkas_clock: bool = False  # the timestamp is not the publisher's


class TooLargeError(ServerError):
    """The topic's own limit refuses a message."""


def partition_of(station: str, partitions: int) -> int:
    """As Kafka's Java client and kafka-python choose it."""
    return (murmur2(station.encode()) & 0x7FFFFFFF) % partitions


class Broker:
    """Clients are made when they are needed, and anew after any failure. One thread may use it.

    `ahead` is by how many seconds our clock led Kafka's, when that last stamped a message of ours.
    """

    def __init__(self, settings: KafkaSettings, client_id: str) -> None:
        self.settings = settings
        self.client_id = client_id
        self.password = secret(KAFKA_PASSWORD, needed_by="[kafka] sasl" if settings.sasl else None)
        self.tls = _tls_context(settings) if settings.tls else None
        self.ahead: float | None = None
        self._admin: KafkaAdminClient | None = None
        self._producer: KafkaProducer | None = None
        self._reader: KafkaConsumer | None = None
        self._patience = 0  # s that the producer waits for an answer
        self._stamping = True
        self._told_of_clock = False

    def close(self) -> None:
        admin, producer, reader = self._admin, self._producer, self._reader
        self._admin = self._producer = self._reader = None
        if admin:
            admin.close()
        if reader:
            reader.close(timeout_ms=1000)
        if producer:
            with suppress(KafkaError):  # it was interrupted with messages under way
                producer.close(timeout=1)

    def _options(self, timeout: int = TIMEOUT) -> dict[str, Any]:
        settings = self.settings
        transport = "SSL" if self.tls else "PLAINTEXT"
        options = {
            "bootstrap_servers": settings.bootstrap,
            "client_id": self.client_id,
            "security_protocol": f"SASL_{transport}" if settings.sasl else transport,
            "ssl_context": self.tls,
            "request_timeout_ms": 1000 * timeout,
            "bootstrap_timeout_ms": 1000 * TIMEOUT,
            "reconnect_backoff_max_ms": 1000,
            "connections_max_idle_ms": 1000 * IDLE_CONNECTION,
        }
        if settings.sasl:
            options |= {
                "sasl_mechanism": settings.sasl,
                "sasl_plain_username": settings.username,
                "sasl_plain_password": self.password,
            }
        return options

    @contextmanager
    def _talking(self) -> Iterator[None]:
        where = f"Kafka at {','.join(self.settings.bootstrap)}"
        try:
            yield
        except (MessageSizeTooLargeError, RecordListTooLargeError):
            raise TooLargeError(f"{where} refuses a message; raise the topic's max.message.bytes") from None
        except AuthorizationError as error:
            self.close()
            raise ServerError(f"{where} refuses this client; check its rights: {error}") from None
        except (KafkaError, OSError) as error:
            self.close()
            # The client reports a refused login or certificate as a broker that never answered.
            hint = "; if it is up, check the TLS and SASL settings" if self.tls or self.password else ""
            raise ServerError(f"{where}: {error}{hint}") from None

    @contextmanager
    def admin(self) -> Iterator[KafkaAdminClient]:
        with self._talking():
            self._admin = self._admin or KafkaAdminClient(**self._options())
            yield self._admin

    def connect(self, topic: str) -> None:
        """Get ready to publish, so that the time which that takes is the link's alone."""
        with self._talking():
            self._sender(TIMEOUT).partitions_for(topic)

    def publish(self, topic: str, records: Sequence[Record]) -> None:
        """Return once every in-sync replica has all of them. After a failure, some may be there."""
        with self._talking():
            try:
                self._send(topic, records)
            except InvalidTimestampError:
                self._tell_of_clock("is too far from Kafka's, so messages go without a timestamp")
                self._stamping = False
                self._send(topic, records)
        if (ahead := self.ahead) and abs(ahead) > CLOCKS_DIFFER:
            self._tell_of_clock(
                f"is {abs(ahead) / 60:,.0f} min {'ahead of' if ahead > 0 else 'behind'} Kafka's"
            )

    def _send(self, topic: str, records: Sequence[Record]) -> None:
        producer = self._sender(TIMEOUT + max(len(each.value) for each in records) // SLOWEST_LINK)
        stamp = int(1000 * float(clock.now())) if self._stamping else NO_TIMESTAMP
        sent = [
            producer.send(topic, each.value, each.key, list(each.headers), each.partition, stamp)
            for each in records
        ]
        # A client with anything under way cannot be closed, and `flush` fails when a batch is split.
        for wait in (producer.flush, *(receipt.get for receipt in sent)):
            with suppress(KafkaError):
                wait(2 * self._patience)
        if (stamped := max(receipt.get(0).timestamp for receipt in sent)) != stamp:
            self.ahead = float(clock.now()) - (stamped + 1) / 1000  # the end of that millisecond

    def _sender(self, patience: int) -> KafkaProducer:
        if self._producer and patience > self._patience:
            self.close()
        if self._producer is None:
            self._patience = patience
            self._producer = KafkaProducer(
                **self._options(patience),
                acks="all",
                allow_auto_create_topics=False,
                batch_size=2**17,
                compression_type="zstd",
                delivery_timeout_ms=1000 * (patience + 1),
                enable_idempotence=False,  # repeats do no harm, and it cannot recover from every error
                linger_ms=500,  # `flush` ends this wait
                max_block_ms=1000 * TIMEOUT,
                retries=0,  # on a slow link it would send again what is still on its way
            )
        return self._producer

    def _tell_of_clock(self, what: str) -> None:
        if not self._told_of_clock:
            _log.error(f"this machine's clock {what}; set it, and check the times in the instruments' files")
        self._told_of_clock = True

    def ends(self, topic: str) -> dict[int, int]:
        """The next offset of every partition. An open transaction keeps its `extents` from getting there."""
        with self.admin() as admin:
            (found,) = admin.describe_topics([topic])
            if not (partitions := [each["partition_index"] for each in found["partitions"]]):
                raise KafkaError(f"the topic {topic} is not there")
        return self._offsets(topic, partitions, OffsetSpec.LATEST, "read_uncommitted")

    def extents(self, topic: str, partitions: Collection[int]) -> dict[int, range]:
        """The offsets that can be read in each of these partitions."""
        first, end = (
            self._offsets(topic, partitions, which, "read_committed")
            for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
        return {each: range(first[each], end[each]) for each in partitions}

    def _offsets(self, topic: str, partitions: Collection[int], which: int, isolation: str) -> dict[int, int]:
        with self.admin() as admin:
            found = admin.list_partition_offsets(
                {TopicPartition(topic, each): which for each in partitions}, isolation
            )
        return {place.partition: each.offset for place, each in sorted(found.items())}

    def read(self, topic: str, partition: int, offsets: range) -> Iterator[Record]:
        """The records at these offsets. Some have none, such as those of an aborted transaction."""
        with self._talking():
            consumer, where = self._consumer(), TopicPartition(topic, partition)
            consumer.assign([where])
            consumer.seek(where, position := offsets.start)
            deadline = time.monotonic() + TIMEOUT
            while position < offsets.stop:
                if time.monotonic() > deadline:
                    raise KafkaError(f"offset {position} of {topic} did not come")
                for each in consumer.poll(timeout_ms=50).get(where, ()):
                    if each.offset < offsets.stop:
                        stamp = each.timestamp, each.timestamp_type == LOG_APPEND_TIME
                        yield Record(
                            each.key, each.value or b"", each.headers, partition, each.offset, *stamp
                        )
                if (reached := consumer.position(where, timeout_ms=1000 * TIMEOUT) or 0) > position:
                    position, deadline = reached, time.monotonic() + TIMEOUT

    def _consumer(self) -> KafkaConsumer:
        self._reader = self._reader or KafkaConsumer(
            **self._options(),
            allow_auto_create_topics=False,
            auto_offset_reset="none",  # an offset that has gone is an error, and is never skipped
            enable_auto_commit=False,
            enable_incremental_fetch_sessions=False,
            fetch_max_wait_ms=1,
            isolation_level="read_committed",
            max_partition_fetch_bytes=FETCH,
        )
        return self._reader


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        files = ", ".join(filter(None, (settings.ca_file, settings.cert_file, settings.key_file)))
        raise InputError(
            f"[kafka]: {files} must be PEM files, with a key that has no passphrase: {error}"
        ) from None
    return context
