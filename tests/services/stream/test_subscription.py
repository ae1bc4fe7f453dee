"""What a worker reads from a real broker, when the log is not as it left it."""

import os
import threading
import uuid
from collections import Counter
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from kafka import KafkaProducer, TopicPartition

from aerosource.config.servers import KafkaSettings
from aerosource.errors import ServerError
from aerosource.store.positions import Position, note_positions, positions
from aerosource.store.store import Store
from aerosource.stream.broker import Broker, Record
from aerosource.stream.membership import Assignment, Membership
from aerosource.stream.subscription import BATCH, Subscription
from aerosource.stream.topics import Topics
from support.processes import wait_for
from support.servers.link import Link


class Log:
    """A topic of one partition, and a store."""

    def __init__(self, broker, store):
        self.broker, self.database, self.topic = broker, store.database, broker.settings.topic
        self.counts = Counter()
        Topics(broker).ensure()
        self.restart_worker()

    def restart_worker(self):
        self.member = SimpleNamespace(
            assignment=Assignment(frozenset([0])), news=threading.Event(), stored={}
        )
        self.subscription = Subscription(self.broker, self.member, self.database, self.counts)

    def publish(self, numbers):
        self.broker.publish(self.topic, [Record(b"a", b"%d" % number) for number in numbers])

    def batch(self):
        self.member.news.set()
        return [int(record.value) for record in self.subscription.batch(0)]

    def take(self):
        batch = self.batch()
        self.subscription.done()
        return batch

    def make_anew(self):
        with self.broker.admin() as admin:
            admin.delete_topics([self.topic])
            wait_for(lambda: self.topic not in admin.list_topics(), "the topic is deleted")
        Topics(self.broker).ensure()


def log_on(kafka, folder):
    name = uuid.uuid4().hex
    settings = KafkaSettings(bootstrap=kafka.bootstrap, topic=name, group=name, partitions=1)
    with closing(Broker(settings, "test")) as broker, closing(Store(str(folder / "s.db"), True)) as store:
        yield Log(broker, store)


@pytest.fixture
def log(kafka, tmp_path):
    yield from log_on(kafka, tmp_path)


@pytest.fixture
def own_log(own_kafka, tmp_path):
    yield from log_on(own_kafka, tmp_path)


def test_a_backlog_is_read_over_a_slow_link(own_log, own_kafka):
    """At Kafka's default size, the first answer would take 16 s, and time out for ever."""
    own_log.broker.publish(own_log.topic, [Record(b"a", os.urandom(100)) for _ in range(12_000)])
    distant = own_log.broker.settings.model_copy(update={"bootstrap": (own_kafka.address("DISTANT"),)})
    with (
        closing(Link(own_kafka.link_port, own_kafka.ports["DISTANT"], bits=500_000)),
        closing(Broker(distant, "test")) as broker,
    ):
        assert len(list(broker.read(own_log.topic, 0, range(BATCH)))) == BATCH


def test_a_batch_comes_again_until_it_is_done(log):
    log.publish(range(10))
    assert log.batch() == log.batch() == list(range(10))
    assert (log.member.stored, log.subscription.lags()) == ({}, {0: 10})
    log.subscription.done()
    assert (log.batch(), log.member.stored, log.subscription.lags()) == ([], {0: 10}, {0: 0})
    log.restart_worker()
    log.publish([10])
    assert log.take() == [10]
    assert not any(log.counts.values())


def test_it_goes_on_from_the_store_in_batches_of_a_bounded_size(log, monkeypatch):
    monkeypatch.setattr("aerosource.stream.subscription.BATCH", 3)
    log.publish(range(10))
    note_positions(log.database, log.topic, {0: Position(1)})  # as version 0.1 left it
    assert list(iter(log.take, [])) == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert positions(log.database, log.topic)[0].stored_until == 10


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("length", [3, 15])
def test_another_log_is_read_from_its_start_whether_shorter_or_longer(log, caplog, length, restarted):
    log.publish(range(10))
    log.take()
    log.make_anew()
    log.publish(new := list(range(100, 100 + length)))
    if restarted:
        log.restart_worker()
    assert (log.take(), log.take()) == (new, [])
    assert (log.counts["lost_logs"], log.member.stored) == (1, {0: length})
    assert "Kafka has lost messages" in caplog.text


def test_a_partition_that_has_gone_is_told_once(log):
    note_positions(log.database, log.topic, {5: Position(10)})
    for _ in range(2):
        log.restart_worker()
        assert (log.take(), log.counts["lost_logs"], log.subscription.lags()) == ([], 1, {0: 0})


def test_a_broker_that_lost_the_end_of_its_log_loses_nothing_more(own_log, own_kafka):
    log, segment = own_log, own_kafka.data / f"{own_log.topic}-0" / f"{0:020}.log"
    log.publish(range(5))
    on_disk = segment.stat().st_size
    log.publish(range(5, 10))
    log.take()
    own_kafka.stop()
    segment.write_bytes(segment.read_bytes()[:on_disk])
    own_kafka.start()
    log.broker.close()

    def is_led():
        with suppress(ServerError):  # the broker answers before it leads its partitions again
            return log.broker.ends(log.topic) == {0: 5}

    wait_for(is_led, "the partition has its leader", 60)
    log.publish([100, 101])
    assert log.take() == [*range(5), 100, 101]
    assert log.counts["lost_logs"] == 1


@pytest.mark.parametrize(("deleted", "expired"), [(3, 0), (4, 0), (7, 3), (10, 6)])
def test_messages_that_expired_unread_are_counted_and_told(log, caplog, deleted, expired):
    log.publish(range(4))
    log.take()
    log.publish(range(4, 10))
    with log.broker.admin() as admin:
        admin.delete_records({TopicPartition(log.topic, 0): deleted})
    assert (log.take(), log.take()) == (list(range(4 + expired, 10)), [])
    assert log.counts == {"expired_messages": expired, "lost_logs": 0}
    errors = [each.cause for each in caplog.records if each.levelname == "ERROR"]
    assert ["run each feed once" in each for each in errors] == [True] * bool(expired)


def test_only_committed_transactions_are_read_and_an_open_one_counts_as_lag(log, kafka):
    def write(*numbers):
        logger.begin_transaction()
        for number in numbers:
            logger.send(log.topic, b"%d" % number).get(30)

    def take_all():
        taken = []
        wait_for(
            lambda: taken.extend(log.take()) or log.member.stored == log.broker.ends(log.topic), "the end"
        )
        return taken

    with closing(KafkaProducer(bootstrap_servers=kafka.bootstrap, transactional_id=log.topic)) as logger:
        logger.init_transactions()
        write(1, 2)
        log.publish([3])
        assert (log.take(), log.subscription.lags()) == ([], {0: 3})
        logger.abort_transaction()
        wait_for(lambda: log.broker.ends(log.topic) == {0: 4}, "the abort")
        assert take_all() == [3]
        write(4)
        logger.commit_transaction()
        write(5)
        logger.abort_transaction()
        wait_for(lambda: log.broker.ends(log.topic) == {0: 8}, "the abort")
    assert (take_all(), log.subscription.lags()) == ([4], {0: 0})
    log.publish([6])
    assert (log.take(), any(log.counts.values())) == ([6], False)


def test_faust_still_wakes_the_worker_and_commits_any_offset_that_it_is_given(log):
    """`commit_offsets` needs a private name of faust's."""

    def committed():
        with log.broker.admin() as admin:
            return [each.offset for each in admin.list_group_offsets(log.topic)[log.topic].values()]

    def wakes():
        member.news.clear()
        log.publish([0])
        return member.news.wait(1)

    with closing(Membership(log.broker)) as member:
        assert wait_for(lambda: member.assignment, "the group").partitions == {0}
        wait_for(wakes, "a message wakes it")
        assert committed() == []
        for offset in (1000, 1):
            member.stored = {0: offset}
            wait_for(lambda offset=offset: committed() == [offset], "the commit", 60)
