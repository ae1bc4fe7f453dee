"""Edits to the settings of a process that is running, and processes whose settings differ."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import pytest

from aerosource import open_network
from aerosource.api import run
from aerosource.api.connection import Connection
from aerosource.api.run import Following, Message
from aerosource.api.running import live_settings
from aerosource.api.running.live_settings import LiveSettings
from aerosource.api.running.senders import SENDERS_SECTIONS, check_senders
from aerosource.config import load_settings
from aerosource.runner.embedded import StationRunner
from aerosource.store.store import Store
from aerosource.store.stored_station import digest_of, stored_settings
from support import processes
from support.commands import command
from support.runs import rows_in

STATION = """
[stations.{0}]
timezone = "UTC"
window_runs = 100
[stations.{0}.instruments.ions]
format = "table"
files = "{0}.csv"
clock = "UTC"
stamp = "start"
unit = "ug/m3"
detection_limit = 0.25
"""
A, B, C = (STATION.format(name) for name in "abc")
EDITED_B = B.replace("100", "20")
KAFKA = '[kafka]\nbootstrap = "127.0.0.1:1"\n'
wait_for = partial(processes.wait_for, timeout=30)


@pytest.fixture(autouse=True)
def hasty(monkeypatch):
    for name in ("LOOK_EVERY", "ASK_STORE_EVERY", "TRY_AGAIN_AFTER"):
        monkeypatch.setattr(live_settings, name, 0)
    monkeypatch.setattr(live_settings, "SETTLE", 0.05)
    monkeypatch.setattr(run, "POLL_EVERY", 0.05)


@pytest.fixture
def config(tmp_path):
    for name in "abc":
        deliver(tmp_path, name, 3)
    (tmp_path / "network.toml").write_text(A + B)
    return tmp_path / "network.toml"


def deliver(folder, name, hours):
    rows = [f"2025-01-01 {hour:02}:00,{1 + hour},2\n" for hour in range(hours)]
    (folder / f"{name}.csv").write_text("time,SO4,NO3\n" + "".join(rows))


def readings(config):
    return dict(rows_in(config.with_suffix(".db"), "SELECT station, count(*) FROM readings GROUP BY 1"))


def owner(config, name):
    return dict(rows_in(config.with_suffix(".db"), "SELECT station, runner_settings FROM stations")).get(name)


def in_file(config, name):
    return digest_of(load_settings(config).stations[name])


def run_b_once(config, text):
    """As `run --once --station b` does with an edited copy of the settings."""
    trial = config.with_name("trial.toml")
    trial.write_text(text)
    with open_network(trial, config.with_suffix(".db")) as network:
        network["b"].run()
    return in_file(trial, "b")


@contextmanager
def in_a_thread(serve, **options):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(serve, stop=stop, **options)
        try:
            yield serving
            assert not serving.done()
        finally:
            stop.set()
            serving.result()


@contextmanager
def following(config):
    news = []
    with open_network(config) as network, in_a_thread(network.run, follow=True, on_news=news.append):
        wait_for(lambda: Following() in news, "the first turns")
        assert "a new record begins" in news.pop(0).text
        yield network, lambda: [each.text for each in news if isinstance(each, Message) and not each.station]


class Watcher:
    """A process that does no work."""

    def __init__(self, connection, only=None, sections=SENDERS_SECTIONS):
        self.said, self.store = [], connection.store(create=True)
        self.live = LiveSettings(
            connection, only, sections, check_senders, lambda message: self.said.append(message.text)
        )
        self.live.begin(self.store)

    def begins_anew(self):
        with self.live.until_changed():
            self.live.look()
            return False
        self.live.begin(self.store)
        return True


@pytest.fixture
def watch(config, request):
    def watch(path=config, **options):
        connection = Connection(path, config.with_suffix(".db"))
        request.addfinalizer(connection.close)
        return Watcher(connection, **options)

    return watch


def test_a_run_applies_an_edit_and_takes_up_and_drops_stations(config):
    with following(config) as (network, said):
        config.write_text('left_out = ["a"]' + EDITED_B + C)
        wait_for(lambda: readings(config).get("c") == 3, "the new station")
        assert said() == [
            "the edited settings are in use: stations.a was removed; "
            "stations.b.window_runs went from 100 to 20; stations.c was added"
        ]
        for name in "abc":
            deliver(config.parent, name, 5)
        wait_for(lambda: readings(config) == {"a": 3, "b": 5, "c": 5}, "the new readings")
        assert owner(config, "b") == in_file(config, "b")
        assert list(network) == ["b", "c"]


def test_a_network_that_was_opened_before_an_edit_does_not_undo_it(config):
    with open_network(config) as network:
        config.write_text(A + EDITED_B)
        network.run()
    assert owner(config, "b") == in_file(config, "b")


def test_a_run_goes_on_with_every_station_when_another_takes_one_over(config):
    with following(config) as (_, said):
        theirs = run_b_once(config, A + EDITED_B)
        wait_for(said, "the warning")
        assert "taken over 'b'" in said()[0] and "window_runs went from 100 to 20" in said()[0]
        config.write_text(A.replace("100", "50") + B)  # an edit to another station does not take b back
        for name in "ab":
            deliver(config.parent, name, 5)
        wait_for(lambda: owner(config, "a") == in_file(config, "a"), "the edit")
        deliver(config.parent, "b", 6)
        wait_for(lambda: readings(config) == {"a": 5, "b": 6}, "the new readings")
        assert (owner(config, "b"), len(said())) == (theirs, 2)
        config.write_text(A + B.replace("100", "40"))
        wait_for(lambda: owner(config, "b") == in_file(config, "b"), "an edit to b takes it back")


def test_an_instrument_that_another_process_adds_stops_nothing_and_bars_no_edit(config, watch):
    run_b_once(config, A + B)
    process = watch()
    run_b_once(
        config, A + B + C[C.index("[stations.c.i") :].replace("c.instruments.ions", "b.instruments.new")
    )
    assert process.begins_anew() and list(process.live.stations["b"].instruments) == ["ions", "new"]
    config.write_text(A.replace("100", "50") + B)
    assert process.begins_anew() and process.live.stations["a"].window_runs == 50


def test_a_rename_in_only_the_file_or_only_the_store_stops_no_other_station(config):
    renamed = A + B.replace("stations.b", "stations.z")
    with following(config) as (_, said):
        config.write_text(renamed)
        wait_for(said, "the refusal")
        assert "the earlier ones stay in use" in said()[0] and "aerosource rename station" in said()[0]
        config.write_text(A + B)
        wait_for(lambda: len(said()) == 2, "the return")
        other = config.with_name("other.toml")
        other.write_text(renamed)
        assert command("rename", "station", other, "b", "z", "--store", config.with_suffix(".db")).status == 0
        wait_for(lambda: "'b' is left alone" in said()[-1], "the warning")
        for name in "ab":
            deliver(config.parent, name, 5)
        wait_for(lambda: readings(config) == {"a": 5, "z": 3}, "the other station's readings")
        config.write_text(renamed)
        wait_for(lambda: readings(config) == {"a": 5, "z": 5}, "the station under its new name")


def test_a_takeover_in_the_midst_of_a_run_stops_no_station(config):
    with open_network(config) as network:
        network.run()
        theirs = []
        result = network.run(on_news=lambda _: theirs or theirs.append(run_b_once(config, A + EDITED_B)))
    assert list(result.stations) == ["a", "b"] and "taken over 'b'" in result.warnings[-1]
    assert [owner(config, "b")] == theirs


def test_a_refitter_follows_a_takeover_and_applies_an_edit(config, caplog):
    caplog.set_level(logging.INFO, "aerosource")
    with open_network(config) as network:
        network.run()
        with in_a_thread(network.refitter):
            config.write_text(A.replace("100", "50") + B)
            wait_for(lambda: owner(config, "a") == in_file(config, "a"), "the edit")
            theirs = run_b_once(config, A + EDITED_B)
            wait_for(lambda: "taken over 'b'" in caplog.text, "the warning")
            config.write_text(A + B)
            wait_for(lambda: owner(config, "a") == in_file(config, "a"), "the second edit")
    assert owner(config, "b") == theirs and "a.window_runs went from 100 to 50" in caplog.text


def test_a_feed_takes_up_a_new_station_while_its_broker_is_away(config, caplog, monkeypatch):
    from aerosource.errors import ServerError
    from aerosource.stream.broker import Broker

    @contextmanager
    def away(self):
        raise ServerError("Kafka is away")
        yield

    monkeypatch.setattr(Broker, "_talking", away)
    caplog.set_level(logging.INFO, "aerosource")
    config.write_text(KAFKA + A)

    def read():
        return [each.station for each in caplog.records if each.message == "read"]

    with open_network(config) as network, in_a_thread(network.feed):
        wait_for(read, "the first station")
        config.write_text(KAFKA + A + B)
        wait_for(lambda: read() == ["a", "b"], "the second")


def test_a_process_that_sees_an_edit_late_has_followed_it_meanwhile(config, watch):
    run_b_once(config, A + B)
    late = watch()
    theirs = run_b_once(config, A + EDITED_B)
    assert late.begins_anew() and digest_of(late.live.stations["b"]) == theirs
    assert late.live.health() == {"unapplied_settings": 0, "taken_over": 1} and not late.begins_anew()
    config.write_text(A + EDITED_B)
    assert late.begins_anew() and late.live.health()["taken_over"] == 0


def test_a_station_whose_settings_cannot_be_read_is_left_alone(config, watch, monkeypatch):
    process = watch()
    monkeypatch.setattr("aerosource.store.stored_station.digest_of", lambda settings: "of a later version")
    with closing(Store(str(config.with_suffix(".db")))) as store:
        StationRunner(None, "b", load_settings(config).stations["b"], store).catch_up()
    monkeypatch.setattr("aerosource.store.stored_station.digest_of", digest_of)
    assert process.begins_anew() and list(process.live.stations) == ["a"]
    assert "leaves that station alone" in process.said[0]


def test_the_store_gives_back_every_kind_of_setting(config):
    config.write_text(
        B
        + 'reprocessed = { files = "r/*", unit = "ng/m3" }\ninterval = "1h"\nmissing_codes = [-999, "x"]\n'
        + '[stations.b.instruments.bc]\nformat = "ae33"\nfiles = "bc/*"\nclock = "UTC"\n'
        + "angstrom_exponents = [1.1, 2.2]\n"
        + '[stations.b.archetypes.industry_own]\nmarkers = "Zn"\nprofile = { Zn = [0.1, 0.3] }\n'
        + '[stations.b.limits]\nPb = "500 ng/m3"\n'
    )
    settings = load_settings(config).stations["b"]
    with closing(Store(str(config.with_suffix(".db")), create=True)) as store:
        StationRunner(None, "b", settings, store).catch_up()
        back = stored_settings(store, "b", digest_of(settings))
    assert back == settings
    for name, stream in settings.streams.items():  # readers ask whether these were stated
        assert ("interval" in back.streams[name].model_fields_set) == ("interval" in stream.model_fields_set)


BAD_EDITS = {
    "syntax": (A + B + "x =\n", "line 23"),
    "unknown key": (A + B + "clok = 1\n", "unknown key 'clok'"),
    "missing": (None, "No such file"),
    "empty": ("", "'stations' is missing"),
    "cut after a table": (A, "half saved"),
    "cut after a line, and edited": ((A + EDITED_B).rpartition("detection")[0], "half saved"),
    "cut within a number": ((A + B)[:-2], "half saved"),
    "secret": (A + B + '[alerts.routes.x]\nurl = "${UNSET_HOOK}"\n', "UNSET_HOOK. The environment is read"),
    "certificate": (
        A + B + '[influxdb]\nurl = "https://127.0.0.1:1"\ndatabase = "d"\nca_file = "none.pem"\n',
        "none.pem",
    ),
}


@pytest.mark.parametrize("slip", BAD_EDITS)
def test_a_bad_edit_changes_nothing_is_told_once_and_the_next_good_one_is_taken(config, watch, slip):
    (text, cause), process = BAD_EDITS[slip], watch()
    before = process.live.applied
    config.unlink() if text is None else config.write_text(text)
    assert not process.begins_anew() and not process.begins_anew()
    (said,) = process.said
    assert "the earlier ones stay in use" in said and cause in said
    assert process.live.applied is before and process.live.health()["unapplied_settings"] == 1
    config.write_text(A + EDITED_B)
    assert process.begins_anew() and process.live.stations["b"].window_runs == 20
    assert process.live.health()["unapplied_settings"] == 0


def test_a_file_that_is_still_being_written_is_not_read(config, watch, monkeypatch):
    process = watch()
    config.write_text(A + B + C.rpartition("detection")[0])
    monkeypatch.setattr(live_settings.time, "sleep", lambda _: config.write_text(A + B + C))
    assert not process.begins_anew() and not process.said
    assert process.begins_anew() and process.live.stations["c"].instruments["ions"].detection_limit == 0.25


def test_the_last_station_is_removed_by_a_file_that_marks_its_end(config, watch):
    process = watch()
    config.write_text(A + "# end\n")
    assert process.begins_anew() and list(process.live.stations) == ["a"]


def test_a_process_for_one_station_ignores_the_others_and_keeps_its_own(config, watch):
    process = watch(only="a")
    config.write_text(A + EDITED_B)
    assert not process.begins_anew() and "changes nothing for this process" in process.said[0]
    config.write_text(B)
    assert not process.begins_anew() and "no station 'a'" in process.said[1]


def test_another_broker_waits_for_a_restart_and_the_rest_of_the_edit_does_not(config, watch):
    config.write_text(KAFKA + A + B)
    process = watch(sections=["kafka"])
    config.write_text(KAFKA + 'topic = "other"\nlargest_message = 5000\n' + A + B)
    assert process.begins_anew() and process.live.health()["unapplied_settings"] == 1
    assert process.said == [
        "the edited settings are in use: kafka.largest_message changed",
        "this edit to the settings waits for a restart: kafka.topic changed",
    ]
    assert process.live.applied.kafka.topic == "aerosource.readings"


def test_a_config_map_and_a_certificate_are_followed_through_their_links(config, watch):
    """Kubernetes writes a new folder, and swaps the link `..data` to it."""
    folder, kafka = config.parent / "mount", KAFKA + 'tls = true\nca_file = "ca.pem"\n'

    def publish(version, text, certificate):
        (folder / version).mkdir(parents=True)
        (folder / version / "network.toml").write_text(kafka + text)
        (folder / version / "ca.pem").write_text(certificate)
        (folder / "..new").symlink_to(version)
        (folder / "..new").replace(folder / "..data")

    publish("..1", A + B, "old")
    for name in ("network.toml", "ca.pem"):
        (folder / name).symlink_to(f"..data/{name}")
    process = watch(folder / "network.toml", sections=["kafka"])
    publish("..2", A + EDITED_B, "old")
    assert process.begins_anew() and process.live.stations["b"].window_runs == 20
    publish("..3", A + EDITED_B, "new")
    assert process.begins_anew() and process.said[-1].endswith("ca.pem has new content")
    assert not process.begins_anew()
