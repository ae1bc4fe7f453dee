"""The topics that we make, and those that somebody else has made."""

import time
import uuid
from contextlib import closing, suppress

import pytest
from kafka import OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import NoError

from aerosource.config.servers import KafkaSettings
from aerosource.errors import InputError, ServerError
from aerosource.stream.broker import Broker, Record
from aerosource.stream.dead_letters import Waiting, dead_letter, received
from aerosource.stream.topics import Topics
from support.processes import make_topic, wait_for


@pytest.fixture
def broker(kafka):
    name = uuid.uuid4().hex
    settings = KafkaSettings(bootstrap=kafka.bootstrap, topic=name, group=name, partitions=1)
    with closing(Broker(settings, "test")) as broker:
        yield broker


def weaknesses(broker, caplog, **options):
    caplog.clear()
    topics = Topics(broker, **options)
    topics.ensure()
    topics.ensure(every=0)
    return [each.cause for each in caplog.records if each.message == "a topic can lose messages"]


def refusals(*offsets, size=10):
    return [(Record(b"town", b"x" * size + b"%d" % each, (), 0, each), "bad") for each in offsets]


def waiting(broker):
    return [letter.origin for letter in Waiting(broker)]


def test_our_own_topics_on_one_broker_lack_only_a_second_replica_and_write_to_disk(broker, caplog):
    assert ["single replica" in each for each in weaknesses(broker, caplog)] == [True, True]
    with broker.admin() as admin:
        topic = broker.settings.topic
        configs = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])["topic"][topic]
    assert configs["flush.messages"]["value"] == "1"


def test_what_an_existing_topic_can_lose_is_told_once(broker, kafka, caplog):
    make_topic(kafka, broker.settings.topic, {"retention.bytes": 10**6})
    found = weaknesses(broker, caplog, with_dead_letters=False)
    expected = "single replica", "only 7 days", "only 1,000,000 bytes", "publishers' clocks"
    assert [words in each for words, each in zip(expected, found, strict=True)] == [True] * 4


def test_publishers_timestamps_are_a_weakness_though_nothing_expires(broker, kafka, caplog):
    make_topic(kafka, broker.settings.topic, {"retention.ms": -1})
    assert "outrank their corrections" in weaknesses(broker, caplog, with_dead_letters=False)[-1]


def test_a_compacted_topic_is_refused(broker, kafka):
    make_topic(kafka, broker.settings.topic, {"cleanup.policy": "compact,delete"})
    with pytest.raises(InputError, match="only each station's last message"):
        Topics(broker).ensure()


@pytest.mark.parametrize(("ours", "told"), [(True, "is 120 min ahead of Kafka's"), (False, "too far from")])
def test_a_clock_that_is_ahead_is_named_and_stops_nothing(broker, kafka, caplog, monkeypatch, ours, told):
    topic, now = broker.settings.topic, time.time
    Topics(broker).ensure() if ours else make_topic(kafka, topic)
    monkeypatch.setattr("aerosource.clock.now", lambda: now() + 7200)
    for value in (b"1", b"2"):
        broker.publish(topic, [Record(b"town", value)])
    assert [each.value for each in broker.read(topic, 0, range(2))] == [b"1", b"2"]
    assert caplog.text.count(told) == 1


def test_discarded_letters_stay_so_without_a_group_and_when_they_are_refused_again(broker):
    Topics(broker).ensure()
    dead_letter(broker, refusals(1, 2, 2))
    assert waiting(broker) == ["0:1", "0:2"]
    Waiting(broker).settle()
    with broker.admin() as admin:
        assert not [each for each in admin.list_groups() if broker.settings.group in each["group_id"]]
    dead_letter(broker, refusals(1, 2, 3))  # as after a restore
    assert waiting(broker) == ["0:3"]


def test_a_letter_keeps_the_time_of_its_message_which_tells_it_from_one_of_a_new_topic(broker):
    Topics(broker).ensure()
    first, anew = (Record(b"town", b"x", (), 0, 5, stamp, True) for stamp in (1000, 2000))
    dead_letter(broker, [(first, "bad")])
    (letter,) = Waiting(broker)
    broker.publish(broker.settings.topic, [letter.replayed()])
    (replay,) = broker.read(broker.settings.topic, 0, range(1))
    assert received(replay) == received(first) == 1_000_000_005
    Waiting(broker).settle()
    dead_letter(broker, [(first, "bad"), (anew, "bad")])
    assert waiting(broker) == ["0:5"]


def test_what_version_0_1_discarded_outlasts_its_group(broker):
    Topics(broker).ensure()
    dead_letter(broker, refusals(1, 2, 3))
    group, place = f"{broker.settings.group}.dead", TopicPartition(broker.settings.dead_letters, 0)

    def commit():
        with suppress(ServerError), broker.admin() as admin:  # a new broker first makes its topic of offsets
            return set(admin.alter_group_offsets(group, {place: OffsetAndMetadata(2)}).values()) == {NoError}

    wait_for(commit, "the group's offset", 30)
    assert waiting(broker) == ["0:3"]
    with broker.admin() as admin:
        admin.delete_groups([group])
        assert not admin.list_group_offsets(group)[group]
    assert waiting(broker) == ["0:3"]


def test_a_letter_that_is_too_large_for_its_topic_is_cut_and_stops_nothing(broker, kafka):
    make_topic(kafka, broker.settings.dead_letters, {"max.message.bytes": 3000})
    noise = Record(b"town", b"".join(uuid.uuid4().bytes for _ in range(500)), (), 0, 7)
    dead_letter(broker, [*refusals(6), (noise, "bad")])
    small, large = Waiting(broker)
    assert (small.reason, large.reason) == ("bad", "bad; only its first 1,000 bytes are kept here")
    assert large.record.value == noise.value[:1000]
