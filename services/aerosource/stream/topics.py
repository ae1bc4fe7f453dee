"""Make the topics so that they lose nothing, and say what those that exist could lose."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import TopicAlreadyExistsError, UnknownTopicOrPartitionError, for_code

from aerosource.errors import InputError
from aerosource.stream.broker import Broker

DAY = 86_400_000  # ms
KEEP_READINGS = 30 * DAY  # so that workers may be down for weeks
FOR_EVER = -1
REPLICAS = 3  # or one on each broker, if there are fewer
CHECK_EVERY = 10  # s
_JUDGED = "cleanup.policy", "message.timestamp.type", "min.insync.replicas", "retention.bytes", "retention.ms"
_log = logging.getLogger(__name__)


class Topics:
    """Topics that exist are left as they are, so no right to create or alter any is needed then."""

    def __init__(self, broker: Broker, with_dead_letters: bool = True) -> None:
        settings = broker.settings
        self.made = 0
        self._broker = broker
        self._wanted = {settings.topic: (settings.partitions, KEEP_READINGS)}
        if with_dead_letters:
            self._wanted[settings.dead_letters] = (1, FOR_EVER)
        self._checked = -math.inf
        self._told: set[tuple[str, str]] = set()

    def ensure(self, every: float = CHECK_EVERY) -> None:
        """Does nothing within `every` seconds of the last time. Each weakness is logged when it appears."""
        if time.monotonic() - self._checked < every:
            return
        existing = self.make()
        with self._broker.admin() as admin:
            found = {
                (each["name"], weakness) for each in existing for weakness in self._weaknesses(admin, each)
            }
        for topic, weakness in sorted(found - self._told):
            _log.warning("a topic can lose messages", extra={"topic": topic, "cause": weakness})
        self._checked, self._told = time.monotonic(), found

    def make(self) -> list[Mapping[str, Any]]:
        """Make those that are missing. Returns the descriptions of the others."""
        existing = []
        with self._broker.admin() as admin:
            for described in admin.describe_topics(list(self._wanted)):
                topic, error = described["name"], for_code(described["error_code"])
                if error is UnknownTopicOrPartitionError:
                    self._create(admin, topic)
                elif error.errno:
                    raise error(topic)
                else:
                    existing.append(described)
        return existing

    def _create(self, admin: KafkaAdminClient, topic: str) -> None:
        partitions, retention = self._wanted[topic]
        replicas = self._broker.settings.replication or min(
            REPLICAS, len(admin.describe_cluster()["brokers"])
        )
        configs = {
            "cleanup.policy": "delete",
            "message.timestamp.type": "LogAppendTime",  # so a publisher's clock decides nothing
            "min.insync.replicas": min(replicas // 2 + 1, max(replicas - 1, 1)),
            "retention.bytes": FOR_EVER,
            "retention.ms": retention,
        }
        if configs["min.insync.replicas"] == 1:
            configs["flush.messages"] = 1  # else a power cut takes what the broker has acknowledged
        layout = {"num_partitions": partitions, "replication_factor": replicas}
        with suppress(TopicAlreadyExistsError):
            admin.create_topics(
                {topic: layout | {"configs": {key: str(each) for key, each in configs.items()}}}
            )
            self.made += 1
            _log.info("made a topic", extra={"topic": topic, "partitions": partitions, "replicas": replicas})
        admin.wait_for_topics([topic])

    def _weaknesses(self, admin: KafkaAdminClient, described: Mapping[str, Any]) -> Iterator[str]:
        topic = described["name"]
        replicas = min(len(each["replica_nodes"]) for each in described["partitions"])
        if replicas == 1:
            yield "it has a single replica, so what no worker has read is lost with that broker's disk"
        asked = ConfigResource(ConfigResourceType.TOPIC, topic, dict.fromkeys(_JUDGED))
        answer = admin.describe_configs([asked], config_filter="all")["topic"][topic]
        if not (configs := {key: each["value"] for key, each in answer.items()}):
            yield "its retention cannot be checked, as this client lacks the right DescribeConfigs"
            return
        if "compact" in configs["cleanup.policy"]:
            raise InputError(
                f"the topic {topic} is compacted, so Kafka would keep only each station's last message; "
                "set its cleanup.policy to delete"
            )
        wanted, kept = self._wanted[topic][1], int(configs["retention.ms"])
        if kept != FOR_EVER and (wanted == FOR_EVER or kept < wanted):
            span = f"{kept / DAY:.3g} days" if kept >= DAY else f"{kept / 60_000:,.0f} min"
            yield f"it keeps messages for only {span}; set its retention.ms to {wanted}"
        if (room := int(configs["retention.bytes"])) != FOR_EVER:
            yield f"it keeps only {room:,} bytes a partition; set its retention.bytes to {FOR_EVER}"
        is_dated = kept != FOR_EVER or topic == self._broker.settings.topic
        if is_dated and configs["message.timestamp.type"] != "LogAppendTime":
            yield (
                "messages expire, and outrank their corrections, by their publishers' clocks; "
                "set message.timestamp.type to LogAppendTime"
            )
        if replicas >= REPLICAS and int(configs["min.insync.replicas"]) == 1:
            yield "one replica is enough for it to acknowledge a message; set its min.insync.replicas to 2"
