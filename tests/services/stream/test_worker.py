"""Hours of the present, and the life of the process."""

import os
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import patch

import pandas as pd
import pytest

from aerosource import open_network
from aerosource.store.snapshot import Snapshot
from aerosource.store.store import Store
from aerosource.stream.broker import partition_of
from aerosource.stream.message import encode
from support.processes import Network, make_topic, wait_for
from support.stations import readings_in, shifted


def test_live_hours_need_no_refitter_and_an_overdue_one_is_issued_on_time_in_a_new_partition(
    network, station, finished, tmp_path
):
    readings = readings_in(finished.config, "town")
    end, this_hour = readings[-1].end // 3600, int(time.time() // 3600)
    readings = shifted([each for each in readings if each.start >= (end - 3) * 3600], this_hour - 1 - end)
    late = [each for each in readings if each.instrument == "xact" and each.start >= (this_hour - 2) * 3600]
    due = int(time.time()) + 20
    station.configure("window_days", f'wait = "{due - (this_hour - 1) * 3600}s"\nwindow_days')
    with finished.open() as town, network.open() as opened:
        town.libraries.export(tmp_path / "library.json")
        opened.station().libraries.import_file(tmp_path / "library.json")

    worker = network.start("worker").ready()
    with network.kafka.admin() as admin:  # the station moves to a partition that the worker never knew
        admin.create_partitions({network.name: next(n for n in range(5, 50) if partition_of("town", n) >= 4)})
    network.send("town", [each for each in readings if each not in late])
    worker.wait_for(lambda: len(network.shown("hour")) >= 2, "the complete hours")
    assert len(network.shown("hour")) == 2 or time.time() >= due
    worker.wait_for(lambda: len(network.shown("hour")) == 3, "the overdue hour")
    assert time.time() >= due

    def industry():
        return network.shown("contribution").query("source == 'industry'").basis.tolist()

    assert industry()[:2] == ["measured"] * 2
    assert industry()[2] != "measured"
    network.send("town", late)
    worker.wait_for(lambda: industry() == ["measured"] * 3, "the revision")
    assert 3600 <= worker.metric('aerosource_newest_hour_age_seconds{station="town"}') < 7500
    assert worker.metric("aerosource_lag_messages") == 0
    assert worker.stop() == 0
    assert network.unread() == 0


def test_it_waits_for_a_broker_that_is_not_up_yet_and_stops_when_told(station, own_kafka, influxdb):
    with Network(station.config, own_kafka, influxdb, station.folder / "s.db") as network:
        own_kafka.stop()
        workers = [network.start("worker") for _ in range(2)]
        for worker in workers:
            worker.wait_for(
                lambda worker=worker: "Kafka at" in worker.get("/ready")[1], "the broker is missed"
            )
        assert workers[0].stop() == 0
        own_kafka.start()
        workers[1].ready()


def secured(station, kafka, influxdb, mechanism):
    """Without a mechanism, it shows a certificate."""
    shutil.copy(kafka.ca_file, station.folder)
    login = f'sasl = "{mechanism}"\nusername = "{kafka.username}"\n'
    certificate = f'cert_file = "{kafka.cert_file}"\nkey_file = "{kafka.key_file}"\n'
    keys = 'tls = true\nca_file = "ca.pem"\n' + (login if mechanism else certificate)
    network = Network(station.config, kafka, influxdb, station.folder / "s.db", keys)
    station.configure(kafka.bootstrap, kafka.address("LOGIN" if mechanism else "CERTIFICATE"))
    network.environment["AEROSOURCE_KAFKA_PASSWORD"] = kafka.password if mechanism else ""
    return network


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-512", "PLAIN", None])
def test_feed_and_worker_sign_in_over_tls(station, own_kafka, influxdb, mechanism):
    station.deliver(1)
    with secured(station, own_kafka, influxdb, mechanism) as network:
        worker = network.start("worker")
        with network.open() as opened:
            opened.feed(follow=False)
        sent = len(readings_in(station.config, "town"))
        worker.wait_for(lambda: worker.metric("aerosource_messages_total") == sent, "the readings")
        worker.ready()


def test_wrong_secrets_are_pointed_out_and_never_logged(station, own_kafka, influxdb):
    with secured(station, own_kafka, influxdb, "PLAIN") as network:
        network.environment |= dict.fromkeys(
            ["AEROSOURCE_KAFKA_PASSWORD", "AEROSOURCE_INFLUXDB_TOKEN"], "hunter2"
        )
        worker = network.start("worker")
        hints = "check the TLS and SASL settings", "Check AEROSOURCE_INFLUXDB_TOKEN"
        worker.wait_for(lambda: all(hint in worker.log for hint in hints), "both hints")
        assert worker.get("/ready")[0] == 503
        assert "hunter2" not in worker.log + worker.get("/ready")[1] + worker.get("/metrics")[1]


def test_a_worker_follows_a_takeover_and_then_the_edit_of_its_own_file(settled, running, finished):
    worker = settled.start("worker").ready()
    trial = running.config.with_name("trial.toml")
    trial.write_text(running.config.read_text().replace("timezone", "daily_limit = 35\ntimezone", 1))
    with patch.dict(os.environ, settled.environment), open_network(trial) as network:
        network.run()
    settled.send("town", shifted(readings_in(finished.config, "town")[-1:], 1))
    worker.wait_for(lambda: "taken over 'town'" in worker.log and not settled.unread(), "it goes on")
    assert worker.metric("aerosource_taken_over_stations") == 1
    trial.replace(running.config)
    worker.wait_for(lambda: worker.metric("aerosource_taken_over_stations") == 0, "the edit")
    assert "stations.town.daily_limit was set to 35" in worker.log
    assert worker.metric("aerosource_dead_letters_total") == 0 and worker.stop() == 0


def test_readings_with_a_new_name_count_from_the_moment_of_the_rename(settled, running, finished):
    worker = settled.start("worker").ready()
    running.config.write_text(running.config.read_text().replace("stations.town", "stations.port"))
    worker.wait_for(lambda: worker.metric("aerosource_unapplied_settings") == 1, "the edit waits")
    assert settled("rename station", "town", "port").status == 0
    settled.send("port", shifted(readings_in(finished.config, "town")[-1:], 1))
    worker.wait_for(lambda: worker.metric("aerosource_messages_total") == 1, "it is taken")
    assert worker.metric("aerosource_dead_letters_total") == 0


def test_a_store_that_was_restored_gets_what_came_after_its_backup(network, station, finished, tmp_path):
    readings = readings_in(finished.config, "town")[:2000]

    def run_worker(news):
        worker = network.start("worker").ready()
        network.send("town", news)
        worker.wait_for(lambda: worker.metric("aerosource_messages_total") and not network.unread(), "news")
        return worker

    assert run_worker(readings[:100]).stop() == 0
    with closing(sqlite3.connect(network.store)) as store, closing(sqlite3.connect(":memory:")) as backup:
        store.backup(backup)
        assert run_worker(readings[100:]).stop() == 0
        whole = network.export("readings")
        backup.backup(store)
    worker = network.start("worker")
    worker.wait_for(lambda: worker.metric("aerosource_messages_total") == len(readings) - 100, "the rest")
    pd.testing.assert_frame_equal(network.export("readings"), whole)


def test_it_listens_on_loopback_alone_and_reads_every_compression(network, finished):
    worker, readings = network.start("worker").ready(), readings_in(finished.config, "town")
    assert worker.listeners() == {f"0100007F:{worker.port:04X}"}
    for reading, codec in zip(readings, ("gzip", "snappy", "lz4", "zstd"), strict=False):
        network.publish([(b"town", encode("town", reading) + b" " * 5000)], compression_type=codec)
    worker.wait_for(lambda: worker.metric("aerosource_messages_total") == 4, "all four")
    assert worker.metric("aerosource_dead_letters_total") == 0
    assert len(network.published()) == 4


def test_a_fault_at_one_station_of_a_group_spares_the_others_and_its_own_readings(
    network, finished, monkeypatch
):
    names, readings = ["a", "b", "c"], readings_in(finished.config, "town")[:6]
    town, servers = network.config.read_text().split("[kafka]")
    copies = "".join(town.replace("[stations.town", f"[stations.{name}") for name in names)
    network.config.write_text(f"{copies}[kafka]{servers}")
    make_topic(network.kafka, network.name)
    for name in names:
        network.send(name, readings)
    tried = []

    def keep_up(station, now):
        tried.append(station.name)
        assert station.name != "b"

    def stored():
        with closing(Store(network.store, create=True)) as store, store.database.reading() as connection:
            return [len(list(Snapshot(connection, name).readings())) for name in names]

    monkeypatch.setattr("aerosource.stream.worker.keep_up", keep_up)
    assert stored() == [0, 0, 0]
    with network.open() as opened, ThreadPoolExecutor() as pool:
        working = pool.submit(opened.worker, stop=(stop := threading.Event()))
        try:
            wait_for(lambda: working.done() or stored() == [6, 6, 6], "every reading")
        finally:
            stop.set()
        working.result()
    assert tried[:5] == ["a", "b", "a", "b", "c"]
