"""Two workers and two refitters, while every process and server in turn gets `kill -9`."""

import random
import shutil
import time
from collections import Counter
from contextlib import closing

import pandas as pd
import psycopg

from aerosource.outputs.influx.points import OF_A_STATION
from aerosource.store.store import Store
from aerosource.stream.broker import partition_of
from support.processes import Network, wait_for
from support.servers import KafkaCluster
from support.simulated_network import simulate_network

NAMES = ("town", "road")
PARTITIONS = 4
REPLAY = "--once", "--speed", 2000


def disturb_and_compare(folder, kafka, influxdb, postgresql):
    """Fails unless the end state is the embedded runner's. Returns the seconds of each recovery."""
    assert len({partition_of(name, PARTITIONS) % 2 for name in NAMES}) == 2, "both workers must have stations"
    simulated = simulate_network(folder / "disturbed", NAMES)
    town, heading, road = simulated.config.read_text().partition("[stations.road]")
    road = road.replace("commissioning_days = 5", "commissioning_days = 7")  # its draft comes amid faults
    simulated.config.write_text(town + heading + road)
    keys = f"partitions = {PARTITIONS}\n"
    with Network(simulated.config, kafka, influxdb, postgresql.new_database(), keys) as network:
        recoveries = _disturb(simulated, network, postgresql)
        _assert_is_the_calm_state(network, folder / "calm")
        _assert_no_hour_was_issued_twice(network)
    return recoveries


def _stored(network):
    with psycopg.connect(network.store) as connection:
        return Counter(
            dict(connection.execute("SELECT station, count(*) FROM readings GROUP BY 1").fetchall())
        )


def _disturb(simulated, network, postgresql):
    kafka, influxdb, recoveries = network.kafka, network.influxdb, {}

    def flows(after):
        """Wait until more readings of each station have reached the store, but not the last."""
        began, before = time.monotonic(), _stored(network)
        wait_for(lambda: all(_stored(network)[name] > before[name] + 5 for name in NAMES), network.logs)
        assert feed.popen.poll() is None, "the replay was over before the faults were"
        recoveries[after] = time.monotonic() - began

    simulated.deliver(6)
    workers = [network.start("worker") for _ in range(2)]
    refitters = [network.start("refitter") for _ in range(2)]
    for process in workers + refitters:
        process.ready()
    assert network.start("feed", "--once").finish() == 0
    network.settle()
    simulated.deliver()

    feed = network.start("feed", *REPLAY)
    flows("the feed's start")
    feed.kill()
    feed = network.start("feed", *REPLAY)
    flows("the feed")
    for worker in workers:
        worker.kill()
    workers = [network.start("worker") for _ in range(2)]
    flows("both workers")
    for worker in workers:
        worker.wait_for(lambda worker=worker: _has_half(worker), "the workers share the partitions")

    if isinstance(kafka, KafkaCluster):
        workers.pop().kill()
        flows("one worker, which stays away")
        workers.append(network.start("worker").ready())
        assert [len(each["isr_nodes"]) for each in kafka.partitions(network.name)] == [3] * PARTITIONS
        leader = kafka.leader(network.name, partition_of(NAMES[0], PARTITIONS))
        leader.stop()
        flows("a partition's leader, which stays away")
        leader.start()
        flows("the leader's return")
    kafka.stop()
    feed.wait_for(lambda: feed.get("/ready")[0] == 503, "the feed misses the brokers")
    kafka.start()
    flows("all brokers, from when they answer again")

    influxdb.stop()
    workers[0].wait_for(lambda: workers[0].metric("aerosource_influxdb_up") == 0, "InfluxDB is missed")
    assert workers[0].metric("aerosource_outbox_days") > 0
    influxdb.start()

    postgresql.stop()
    for process in (workers[0], refitters[0]):
        process.wait_for(
            lambda process=process: "the store" in process.get("/ready")[1], "the store is missed"
        )
        assert process.get("/live")[0] == 200
    postgresql.start()
    flows("PostgreSQL, from when it answers again")

    def fits():
        return sum(len(each.entries("fit")) for each in refitters)

    feed.kill()
    before, feed = fits(), network.start("feed", "--once")
    wait_for(lambda: fits() > before, "a fit")
    for refitter in refitters:
        refitter.kill()
    refitters = [network.start("refitter") for _ in range(2)]
    assert feed.finish() == 0

    # A correction, and a row that is taken back. Then all of it again, twice and shuffled: the old
    # versions of those two arrive after the new.
    simulated.stations["town"].edit(
        "marga.csv",
        lambda table: table.drop(150).assign(**{"NO3-": table["NO3-"].mask(table.index == 100, "9.000")}),
    )
    assert network.start("feed", "--once").finish() == 0
    wait_for(lambda: not network.unread(), network.logs)
    without_repeats = _stored(network)
    repeats = network.published() * 2
    random.Random(0).shuffle(repeats)
    network.publish(repeats)
    network.settle()
    assert _stored(network) == without_repeats, "the repeats made up for something that was lost"
    assert [process.stop() for process in workers + refitters] == [0] * 4
    for process in network.processes:
        for trouble in ("dead letter", "a fault at one station", "Kafka has lost messages"):
            assert not process.entries(trouble)
    return recoveries


def _has_half(worker):
    return [len(each["partitions"]) for each in worker.entries("partitions assigned")[-1:]] == [
        PARTITIONS // 2
    ]


def _assert_is_the_calm_state(network, folder):
    shutil.copytree(network.folder, folder, ignore=shutil.ignore_patterns("*.db*", "*.log"))
    config = folder / "network.toml"
    config.write_text(config.read_text().partition("\n[kafka]")[0])
    with Network(config, network.kafka, network.influxdb, folder / "calm.db") as calm:
        assert calm("run", "--once").status == 0
        for what in ("contributions", "filled", "profiles"):
            pd.testing.assert_frame_equal(network.export(what), calm.export(what), check_exact=True)
        pd.testing.assert_frame_equal(
            *(each.export("readings").drop(columns="origin") for each in (network, calm)), check_exact=True
        )
        for measurement in OF_A_STATION:
            pd.testing.assert_frame_equal(
                network.shown(measurement), calm.shown(measurement), check_exact=True
            )
        assert len(calm.shown("contribution")) == len(calm.export()) > 0


def _assert_no_hour_was_issued_twice(network):
    with closing(Store(network.store)) as store:
        for name in NAMES:
            with store.snapshot(name) as snapshot:
                rows = [
                    (each.hour, each.identity.content, each.first_issue)
                    for each in snapshot.history(0, 2**30)
                ]
            history = pd.DataFrame(rows, columns=["hour", "content", "first"])
            assert history.groupby("hour")["first"].sum().max() == 1
            assert (history.content != history.groupby("hour").content.shift()).all()
