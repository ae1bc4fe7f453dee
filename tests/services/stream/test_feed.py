import json
import time
import zlib
from collections import Counter
from contextlib import closing
from operator import itemgetter
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from kafka.admin import ConfigResource

from aerosource.errors import InputError, ServerError
from aerosource.times import iso
from support.processes import Network, make_topic
from support.servers.link import Link
from support.stations import FILES, readings_in


def feed_once(network):
    with network.open() as opened:
        opened.feed(follow=False)


def messages(network):
    return [json.loads(value) for _, value in network.published()]


def samples(network):
    return sorted((each["instrument"], pd.Timestamp(each["start"]).timestamp()) for each in messages(network))


def test_files_that_rotate_away_during_an_outage_and_a_restart_are_not_lost(station, own_kafka, influxdb):
    with Network(station.config, own_kafka, influxdb, station.folder / "s.db") as network:
        own_kafka.stop()
        station.deliver(2)
        expected = sorted(each.key for each in readings_in(station.config, "town"))
        feed = network.start("feed")
        feed.wait_for(lambda: feed.metric("aerosource_spool_messages") == len(expected), "all is spooled")
        feed.kill()
        for file in FILES:
            station.path(file).unlink()
        feed = network.start("feed")
        own_kafka.start()
        feed.wait_for(lambda: feed.metric("aerosource_messages_total") == len(expected), "all is published")
        assert samples(network) == expected
        assert feed.stop() == 0


def test_it_follows_growing_files_and_publishes_nothing_twice(network, station):
    feed = network.start("feed")
    for days in (1, 2):
        station.deliver(days)
        expected = sorted(each.key for each in readings_in(station.config, "town"))
        feed.wait_for(
            lambda expected=expected: feed.metric("aerosource_messages_total") == len(expected), "rows"
        )
    assert feed.stop() == 0
    feed_once(network)
    assert samples(network) == expected


def test_again_repeats_the_last_word_on_each_reading_as_it_was_though_the_files_have_gone(network, station):
    def last_words(found):
        ordered = sorted(found, key=lambda each: each["seen"])
        return {(each["instrument"], each["start"]): each | {"more": False} for each in ordered}

    station.deliver(1)
    feed_once(network)
    station.edit("marga.csv", lambda table: table.drop(5).replace(table["NO3-"][9], "9.000"))
    feed_once(network)
    before = messages(network)
    station.path("marga.csv").unlink()
    assert network.start("feed", "--once", "--again").finish() == 0
    again = messages(network)[len(before) :]
    assert last_words(again) == last_words(before)
    assert len(again) == len(last_words(before)) < len(before)
    assert [each["status"] for each in again].count("withdrawn") == 1


@pytest.mark.parametrize("hours", [8, 30])
def test_a_feeds_wrong_clock_outranks_no_correction(network, station, monkeypatch, hours):
    """Both versions of two readings wait in the spool, and the withdrawal goes out first."""

    def stored():
        found = network.export("readings").query("instrument == 'marga' and species == 'NO3-'")
        return found.value

    def spool():
        with network.open() as opened, monkeypatch.context() as down, pytest.raises(ServerError):
            down.setattr("aerosource.stream.uplink.Uplink.publish", Mock(side_effect=ServerError))
            opened.feed(follow=False)

    worker = network.start("worker")
    station.deliver(1)
    monkeypatch.setattr("aerosource.clock.now", lambda: time.time() + 3600 * hours)
    spool()
    station.edit("marga.csv", lambda table: table.drop(1).replace(table["NO3-"][2], "9.000"))
    feed_once(network)
    last = max((each for each in messages(network) if each["instrument"] == "marga"), key=itemgetter("end"))
    corrected = {"seen": iso(time.time() + 65), "values": last["values"] | {"NO3-": 77}}
    network.publish([(b"town", json.dumps(last | corrected).encode())])
    with network.open() as opened:
        opened.feed(follow=False, again=True)
    monkeypatch.undo()
    worker.wait_for(lambda: worker.metric("aerosource_messages_total") == len(messages(network)), "all")
    assert len(stored()) == 23 and stored().iloc[[1, -1]].tolist() == [9, 77]
    assert worker.metric("aerosource_dead_letters_total") == 0
    assert "a publisher's clock is ahead" in worker.log


def test_what_was_seen_by_a_clock_years_ahead_goes_again_once_that_is_set(network, station, monkeypatch):
    make_topic(network.kafka, network.name)  # it has its publishers' timestamps
    station.deliver(1)
    with monkeypatch.context() as wrong:
        wrong.setattr("aerosource.clock.now", lambda: time.time() + 10**8)
        feed_once(network)
    refused = samples(network)
    station.deliver(1.1)
    station.path("marga.csv").unlink()
    feed_once(network)
    sound = [each for each in messages(network) if pd.Timestamp(each["seen"]).timestamp() < time.time()]
    again = [(each["instrument"], pd.Timestamp(each["start"]).timestamp()) for each in sound]
    assert sorted(again) == sorted(set(samples(network))) and set(refused) < set(again)


def test_a_correction_wins_while_the_feeds_clock_is_days_behind(network, station, monkeypatch):
    station.deliver(1)
    feed_once(network)
    before = messages(network)
    monkeypatch.setattr("aerosource.clock.now", lambda: time.time() - 10**6)
    station.edit("marga.csv", lambda table: table.replace(table["NO3-"][9], "9.000"))
    feed_once(network)
    (correction,) = messages(network)[len(before) :]
    assert correction["seen"] > max(each["seen"] for each in before)


def test_a_weeks_backlog_drains_over_a_slow_link_that_drops(station, own_kafka, influxdb):
    station.deliver(7)
    link = Link(own_kafka.link_port, own_kafka.ports["DISTANT"], bits=100_000, lasts=(1, 4))
    with closing(link), Network(station.config, own_kafka, influxdb, station.folder / "s.db") as network:
        station.configure(own_kafka.bootstrap, own_kafka.address("DISTANT"))
        assert network.start("feed", "--once").finish() == 0
        times, values = Counter(samples(network)), dict.fromkeys(value for _, value in network.published())
    assert sorted(times) == sorted(each.key for each in readings_in(station.config, "town"))
    assert link.cuts >= 3
    assert max(times.values()) <= 3
    assert link.sent < 3 * len(zlib.compress(b"".join(values)))  # with what was cut off on its way


def test_a_message_that_the_link_never_gets_through_holds_no_other_up(station, own_kafka, influxdb):
    station.deliver(0.2)
    wide = pd.DataFrame(np.random.default_rng(0).random((1, 4900)), station.air.site.index[:1])
    wide.add_prefix("mz").to_csv(station.path("wide.csv"), index_label="time")
    keys = 'format = "table"\nfiles = "town/wide.csv"\nclock = "UTC"\nstamp = "start"\nunit = "ug/m3"\n'
    station.config.write_text(f"{station.config.read_text()}\n[stations.town.instruments.wide]\n{keys}")
    link = Link(own_kafka.link_port, own_kafka.ports["DISTANT"], bits=100_000, lasts=(1.5, 2.5))
    with closing(link), Network(station.config, own_kafka, influxdb, station.folder / "s.db") as network:
        station.configure(own_kafka.bootstrap, own_kafka.address("DISTANT"))
        with pytest.raises(InputError, match="wide: the link drops before a message is through"):
            feed_once(network)
        assert {each["instrument"] for each in messages(network)} == {"xact", "marga", "acsm", "site"}


def test_a_used_spool_that_finds_no_topic_says_so(network, station, caplog):
    station.deliver(1)
    feed_once(network)
    assert "was not there" not in caplog.text
    station.configure(f'topic = "{network.name}"', f'topic = "{network.name}-typo"')
    station.deliver(2)
    feed_once(network)
    assert caplog.text.count("the topic was not there") == 1


def test_an_instrument_whose_messages_the_topic_refuses_holds_no_other_up(network, station, kafka):
    make_topic(kafka, network.name, {"max.message.bytes": 400})
    station.deliver(1)
    with pytest.raises(InputError, match=r"town: acsm: Kafka at .* raise the topic's max.message.bytes"):
        feed_once(network)
    assert "marga" in (sent := {each["instrument"] for each in messages(network)}) and "acsm" not in sent
    with kafka.admin() as admin:
        admin.alter_configs([ConfigResource("TOPIC", network.name, {"max.message.bytes": "100000"})])
    feed_once(network)
    assert sorted(set(samples(network))) == sorted(each.key for each in readings_in(station.config, "town"))


def test_a_replay_merges_the_instruments_by_time_and_is_not_ahead_of_its_speed(network, station):
    station.deliver(1)
    began = time.monotonic()
    assert network.start("feed", "--once", "--speed", 4 * 3600).finish() == 0
    assert time.monotonic() - began > 23.5 / 4
    found = messages(network)
    assert [each["end"] for each in found] == sorted(each["end"] for each in found)
    assert {each["instrument"] for each in found[:6]} == {"xact", "marga", "acsm", "site"}
    assert [each.get("more", False) for each in found] == [each["end"] < found[-1]["end"] for each in found]
    assert {key for key, _ in network.published()} == {b"town"}


def test_a_bad_file_is_named_and_the_others_are_published(network, station):
    station.deliver(1)
    station.path("marga.csv").write_bytes(b"\xff\xfe\x00")
    feed = network.start("feed", "--once")
    assert feed.finish() == 2
    assert "marga.csv: this is not utf-8 text" in feed.log
    assert {each["instrument"] for each in messages(network)} == {"xact", "acsm", "site"}


def test_an_instrument_whose_messages_workers_would_refuse_is_held_back_until_that_is_mended(
    network, station
):
    station.deliver(1)
    station.configure("[kafka]\n", "[kafka]\nlargest_message = 1000\n")
    feed = network.start("feed", "--once")
    assert (feed.finish(), "over the limit of 1,000" in feed.log) == (2, True)
    assert "marga" in (sent := {each["instrument"] for each in messages(network)}) and "xact" not in sent
    station.configure("largest_message = 1000\n", "")
    feed_once(network)
    assert samples(network) == sorted(each.key for each in readings_in(station.config, "town"))
