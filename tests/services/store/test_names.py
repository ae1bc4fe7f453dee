"""Settings whose names do not fit the records, and renames, at stations too young for a library."""

import shlex
import threading
import time
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest

from aerosource import InputError, open_network
from aerosource.api import run
from aerosource.api.running import live_settings
from aerosource.config import load_settings
from aerosource.config.renames import Rename, first_name, name_today
from aerosource.readers.ingest.scan import scan_station
from aerosource.runner.embedded import StationRunner
from aerosource.station.state.records import Changes, Draft
from aerosource.store import renaming
from aerosource.store.database import Database
from aerosource.store.former_names import FormerNames
from aerosource.store.releases import Release, ReleasedPeriod, Releases, add_release
from aerosource.store.spool import Spool, Spooled
from aerosource.store.store import StaleStationError
from aerosource.stream.message import decode, encode
from support.commands import command
from support.influx_view import View
from support.servers.receivers import route
from support.stations import readings_in

INSTRUMENT = """[stations.{}.instruments.{}]
format = "table"
files = "{}*.csv"
clock = "UTC"
stamp = "start"
unit = "ug/m3"
"""
NORTH, SOUTH = {"xact": "a", "ions": "b"}, {"xact": "c"}


class Site:
    """Its stations' instruments read files by their first letter."""

    def __init__(self, folder, store=None):
        self.folder, self.config, self.store = folder, folder / "network.toml", store
        self.start = pd.Timestamp.now("UTC").floor("h") - pd.Timedelta(hours=13)
        self.write("a", "Fe", range(12))
        self.write("b", "SO4", range(4))  # it has been silent for long enough to page
        self.write("c", "Fe", range(12))
        self.configure(north=NORTH, south=SOUTH)

    def write(self, file, column, hours, value=1.5):
        rows = (f"{self.start + pd.Timedelta(hours=h):%Y-%m-%d %H:%M},{value + h}\n" for h in hours)
        (self.folder / f"{file}.csv").write_text(f"time,{column}\n" + "".join(rows))

    def configure(self, top="", keys="", **stations):
        parts = [top]
        for station, instruments in stations.items():
            parts.append(f'[stations.{station}]\ntimezone = "UTC"\n{keys}')
            parts += [INSTRUMENT.format(station, *each) for each in instruments.items()]
        self.config.write_text("\n".join(parts))

    def open(self):
        return open_network(self.config, self.store)

    def run(self):
        with self.open() as network:
            return network.run()

    def readings(self):
        with self.open() as network:
            return network.readings().groupby(["station", "instrument"]).value.sum().to_dict()

    def refusal(self):
        with pytest.raises(InputError, match="Nothing was changed") as refused:
            self.run()
        return str(refused.value)

    def follow(self, advice):
        """Run the commands that a message gives."""
        for line in (line for line in advice.splitlines() if "aerosource rename" in line):
            words = shlex.split(line.partition("aerosource ")[2])
            done = command(*words, *(["--store", self.store] if self.store else []))
            assert done.status == 0, done.text


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.run()
    return site


def test_new_names_are_refused_until_the_records_have_them_and_nothing_pages_again(
    tmp_path, location, webhook
):
    site, hook = Site(tmp_path, location), route("hook", webhook.url)
    site.configure(hook, north=NORTH, south=SOUTH)
    site.run()
    assert webhook.titles == ["ions at north: silent"]
    before = site.readings()
    (tmp_path / "b.csv").unlink()  # rotated away

    site.configure(hook, North={"xact": "a", "marga": "b"}, south=SOUTH)
    site.follow(site.refusal())
    site.follow(site.refusal())
    assert site.run()["North"].new_readings == 0
    assert sorted(site.readings().values()) == sorted(before.values())
    assert len(webhook.titles) == 1
    with site.open() as network:
        assert network.faults()[["station", "instrument"]].to_numpy().tolist() == [["North", "marga"]]


def test_influxdb_shows_the_new_names_only(site, influxdb, monkeypatch):
    view = View(site, influxdb, monkeypatch)
    site.run()
    before = {name: len(view[name]) for name in ("instrument", "fault")}
    site.config.write_text(site.config.read_text().replace("north", "east").replace(".ions", ".marga"))
    site.follow(site.refusal())
    site.follow(site.refusal())
    site.run()
    assert {name: len(view[name]) for name in before} == before
    shown = pd.concat(view[name] for name in before)
    assert (set(shown.station), set(shown.instrument)) == ({"east", "south"}, {"xact", "marga"})


def test_status_check_and_the_services_tell_of_it_too(site):
    site.configure('[kafka]\nbootstrap = "127.0.0.1:1"', north={"xact": "a", "marga": "b"})
    advice = f"aerosource rename instrument {site.config} north ions marga"
    with site.open() as network:
        assert advice in network["north"].status().warnings[0]
        assert advice in network["north"].check().warnings[0]
        for refuses in (network.refitter, network["north"].reprocess):
            with pytest.raises(InputError, match=advice):
                refuses()


def test_what_is_removed_on_purpose_is_left_out_and_keeps_its_record(site):
    before = site.readings()
    site.configure(north=NORTH)
    site.run()  # a station may simply go
    site.configure(north=NORTH, east=SOUTH)
    assert 'left_out = ["south"] on the first line' in site.refusal()
    site.configure('left_out = ["south"]', north={"xact": "a"}, east=SOUTH)
    assert 'give the station left_out = ["ions"]' in site.refusal()
    site.configure('left_out = ["south"]', 'left_out = ["ions"]', north={"xact": "a"}, east=SOUTH)
    site.run()
    site.configure(north=NORTH, south=SOUTH)
    site.run()
    assert site.readings() == before


@pytest.mark.parametrize(
    ("north", "south", "moved"),
    [(SOUTH, {"xact": "a"}, ("south", "xact")), ({"xact": "b", "ions": "a"}, SOUTH, ("north", "ions"))],
    ids=["stations", "instruments"],
)
def test_a_swap_of_names_is_refused_until_the_records_are_swapped(tmp_path, north, south, moved):
    site = Site(tmp_path)
    site.write("a", "Fe", range(12), 100)
    site.configure(north=NORTH if "ions" in north else {"xact": "a"}, south=SOUTH)
    site.run()
    ours = site.readings()["north", "xact"]
    site.configure(north=north, south=south)
    site.follow(site.refusal())
    assert site.run()["north"].new_readings == 0
    assert site.readings()[moved] == ours


def moved(site, **files):
    for old, new in files.items():
        (site.folder / f"{old}.csv").rename(site.folder / f"{new}.csv")


@pytest.mark.parametrize(
    ("stations", "crossed", "record"),
    [
        (
            {"north": {"metals": "x", "marga": "y"}, "south": SOUTH},
            ["instrument", "north", "ions", "metals"],
            ("north", "metals"),
        ),
        (
            {"mouth": {"xact": "x", "ions": "y"}, "forth": {"xact": "z"}},
            ["station", "north", "forth"],
            ("mouth", "xact"),
        ),
    ],
    ids=["instruments", "stations"],
)
def test_two_renames_are_paired_by_their_readings_and_a_crossed_one_is_refused(
    site, stations, crossed, record
):
    site.write("a", "Fe", range(12), 100)
    site.run()
    ours = site.readings()["north", "xact"]
    moved(site, a="x", b="y")
    if "south" not in stations:
        moved(site, c="z")
    site.configure(**stations)
    assert "does not seem to be" in command("rename", crossed[0], site.config, *crossed[1:]).text
    site.follow(site.refusal())
    site.run()
    assert site.readings()[record] == ours


def test_without_evidence_no_pairing_is_offered(site):
    site.configure(north={"metals": "x", "marga": "y"}, south=SOUTH)
    advice = site.refusal()
    assert "'marga' or 'metals'" in advice and advice.count(" NEW\n") == 2
    site.configure(forth={"xact": "x"}, mouth={"xact": "y"})
    advice = site.refusal()
    assert "'north' and 'south'" in advice and advice.count(" OLD ") == 2
    assert (
        "'aerosource rename station' comes first"
        in command("rename", "instrument", site.config, "forth", "xact", "b").text
    )


def test_a_crossed_rename_is_noticed_by_the_run_and_can_be_undone_after_one(site):
    def rename(*steps, force=False):
        with site.open() as network:
            for old, new in steps:
                network.rename_instrument("north", old, new, force=force)

    site.write("a", "Fe", range(12), 100)
    site.run()
    before = site.readings()
    rename(("ions", "metals"), ("xact", "marga"))  # before the edit, so nothing speaks against it
    moved(site, a="x", b="y")
    site.configure(north={"metals": "x", "marga": "y"}, south=SOUTH)
    assert "seem to have swapped" in site.refusal()
    rename(("metals", "spare"), ("spare", "metals"), force=True)
    site.run()
    rename(("metals", "spare"), ("marga", "metals"), ("spare", "marga"), force=True)
    site.write("y", "SO4", range(12))
    site.run()
    assert site.readings()["north", "metals"] == before["north", "xact"]
    assert site.readings()["north", "marga"] == before["south", "xact"]  # the same twelve values


def as_the_first_release_did(site, **instruments):
    """It ran without a word, as today's does with `left_out`."""
    site.configure(keys='left_out = ["xact"]', north=instruments)
    site.run()
    site.configure(north=instruments)


def test_a_record_that_an_earlier_rename_left_behind_is_joined(tmp_path, location):
    site = Site(tmp_path, location)
    site.run()
    before = site.readings()["north", "xact"]
    site.write("a", "Fe", range(6, 12))
    as_the_first_release_did(site, metals="a", ions="b")
    site.write("a", "Fe", [6, 7, 8, 9, 10, 11, 12])
    with site.open() as network, pytest.raises(InputError, match="do not seem to be one instrument"):
        network.rename_instrument("north", "xact", "ions")
    site.follow(site.refusal())
    site.run()
    assert site.readings()["north", "metals"] == before + 13.5


def test_a_record_that_was_left_behind_matters_only_if_readings_are_missing(site):
    as_the_first_release_did(site, metals="a", ions="b")
    site.run()
    site.configure(keys='left_out = ["xact", "metals"]', north={"ions": "b"})
    site.run()
    site.configure(north={"ions": "b"})
    assert 'removed on purpose, give the station left_out = ["metals", "xact"]' in site.refusal()


def test_a_copy_of_the_settings_begins_no_second_store_unless_that_is_named(site):
    copy = site.config.with_name("copy.toml")
    copy.write_text(site.config.read_text())
    done = command("run", copy, "--once")
    assert done.status == 2 and f"--store {site.config.with_suffix('.db')}" in done.text
    assert not copy.with_suffix(".db").exists()
    assert command("migrate", copy, "--store", copy.with_suffix(".db")).status == 0
    assert f"begins in the store {copy.with_suffix('.db')}" in command("run", copy, "--once").text


def test_an_emptied_store_is_not_made_anew_by_reading_it(site):
    site.config.with_suffix(".db").write_bytes(b"")
    done = command("status", site.config)
    assert done.status == 2 and "is empty" in done.text and "aerosource restore" in done.text


def test_a_run_follows_a_rename_of_a_station_that_was_taken_over_without_a_warning(site, monkeypatch):
    for name in ("SETTLE", "LOOK_EVERY", "ASK_STORE_EVERY"):
        monkeypatch.setattr(live_settings, name, 0)
    monkeypatch.setattr(run, "POLL_EVERY", 0.01)
    other = site.config.with_name("other.toml")
    other.write_text(site.config.read_text().replace("[stations.south]", "[stations.south]\nwindow_days = 9"))
    stop, told = threading.Event(), []

    def operator(news):
        told.append(text := getattr(news, "text", ""))
        if isinstance(news, run.Following):
            with open_network(other, site.config.with_suffix(".db")) as network:
                network["south"].run()
        elif "has taken over" in text:
            site.configure(north=NORTH, east=SOUTH)
        elif "stay in use" in text:
            site.follow(text)
        elif "are in use" in text or "left alone" in text:
            stop.set()

    with site.open() as network:
        network.run(follow=True, stop=stop, on_news=operator)
    assert not any("left alone" in text for text in told)


def test_a_rename_that_is_refused_or_fails_changes_nothing(site, monkeypatch):
    before = site.readings()
    with site.open() as network:
        for old, new, cause in (
            ("north", "south", "has a record of its own"),
            ("nort", "east", "the nearest is 'north'"),
            ("east", "north", "renamed already"),
            ("north", " ", "1 to 200 characters"),
        ):
            with pytest.raises(InputError, match=cause):
                network.rename_station(old, new)
        monkeypatch.setattr(renaming, "_conclude", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            network.rename_instrument("north", "xact", "metals")
    assert site.readings() == before


@pytest.mark.parametrize("what", ["station", "instrument"])
def test_a_running_process_stores_nothing_under_the_old_name(tmp_path, store, location, what):
    site = Site(tmp_path, location)
    runner = StationRunner(tmp_path, "south", load_settings(site.config).stations["south"], store)
    runner.catch_up()
    with runner.stored.editing() as station:
        began = replace(station.progress)
    names = ["south", "east"] if what == "station" else ["south", "xact", "metals"]
    assert command("rename", what, site.config, *names, "--store", location).status == 0
    with pytest.raises(StaleStationError):
        store.commit_fit("south", Changes(drafts=[Draft("inputs", 0, 1, None)]), began)
    with pytest.raises(InputError, match="was renamed"):
        runner.catch_up()
    assert list(store.overview()) == ["east" if what == "station" else "south"]


def test_a_run_waits_with_an_edited_name_and_goes_on_once_the_record_has_it(site, monkeypatch):
    for name in ("SETTLE", "LOOK_EVERY"):
        monkeypatch.setattr(live_settings, name, 0)
    monkeypatch.setattr(run, "POLL_EVERY", 0.01)
    stop, served = threading.Event(), []

    def operator(news):
        if isinstance(news, run.Following):
            site.configure(north=NORTH, east=SOUTH)
        elif isinstance(news, run.Message) and "stay in use" in news.text:
            site.follow(news.text)
        elif isinstance(news, run.CaughtUp):
            served.append((news.station, news.new_readings))
        if len(served) == 3:
            stop.set()

    with site.open() as network:
        network.run(follow=True, stop=stop, on_news=operator)
    assert served == [("north", 0), ("south", 0), ("east", 0)]


def test_a_release_keeps_the_order_of_its_stations_on_which_its_digests_rest(site):
    periods = [ReleasedPeriod(name, 0, 3600, "UTC", 0, {0: 1}) for name in ("north", "south")]
    with closing(Database(str(site.config.with_suffix(".db")), create=False)) as database:
        add_release(database, Release("first", "pmf", "me", "", [], "1", {}, time.time()), periods, [])
        with database.writing() as connection:
            renaming.rename_station(connection, "south", "east")
            assert [each.station for each in Releases(connection).periods("first")] == ["north", "east"]


def test_a_file_that_grows_after_a_rename_undoes_no_correction(site):
    site.write("a-fix", "Fe", [3], 50)
    site.run()
    before = site.readings()["north", "xact"]
    site.configure(north={"metals": "a", "ions": "b"})
    site.follow(site.refusal())
    site.write("a", "Fe", range(13))
    assert site.run()["north"].new_readings == 1
    assert site.readings()["north", "metals"] == before + 13.5


def test_a_feed_refuses_a_new_name_until_its_spool_has_it_and_then_sends_what_waited(tmp_path):
    site, kafka = Site(tmp_path), '[kafka]\nbootstrap = "127.0.0.1:1"'
    location = str(site.config.with_suffix(".feed.db"))
    scan = scan_station(tmp_path, load_settings(site.config).stations["south"], {}, 4e9, 0)
    waiting = [Spooled(r.end, "south", "xact", r.start, r.seen, encode("south", r)) for r in scan.readings]
    with closing(Spool(location, ["south"])) as running:
        running.add("south", scan.files, 1, scan.readings, waiting)
        site.configure(kafka, east={"metals": "c"})
        for _ in ("station", "instrument"):
            with site.open() as network, pytest.raises(InputError, match="the spool") as refused:
                network.feed()
            site.follow(str(refused.value))
        with pytest.raises(InputError, match="was renamed"):
            running.add("south", scan.files, 2, [], [])
    with closing(Spool(location, ["east"])) as spool:
        assert (spool.depth(), len(spool.readings("east", "metals"))) == (12, 12)
        files, seen = spool.files("east")
    assert not scan_station(tmp_path, load_settings(site.config).stations["east"], files, 4e9, seen).readings
    assert not site.config.with_suffix(".db").exists()


def test_a_message_with_former_names_reaches_the_renamed_record(site):
    reading = readings_in(site.config, "south")[0]
    with site.open() as network:
        network.rename_instrument("south", "xact", "metals")
        network.rename_station("south", "east")
    with closing(Database(str(site.config.with_suffix(".db")), create=False)) as database:
        former = FormerNames.read(database)
    site.configure(east={"metals": "c"})
    stations = load_settings(site.config).stations
    arrived = decode(encode("south", reading), stations, 10_000, 4e9, former)
    assert (arrived.station, arrived.reading.instrument) == ("east", "metals")
    assert former.today("east", "xact:reprocessed", 4e9, stations) == ("east", "metals:reprocessed")


def test_a_name_that_is_used_again_means_the_record_that_had_it_at_the_time():
    swap = [Rename("a", "t", 1), Rename("b", "a", 2), Rename("t", "b", 3)]
    asked = [("a", 0), ("b", 0), ("a", 9), ("b", 9), ("t", 9)]
    assert [name_today(swap, *each, "ab") for each in asked] == ["b", "a", "a", "b", "b"]
    assert [first_name(swap, name) for name in "ab"] == ["b", "a"]
    assert len({first_name(swap[:1], name) for name in "at"}) == 2
