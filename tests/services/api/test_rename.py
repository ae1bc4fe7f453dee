"""A station with a library, a log and a release is renamed, and so are its instruments."""

import re
import sqlite3
from contextlib import closing

import pandas as pd

from support.analyst import copy_of
from support.stations import START, ConfiguredStation

# Both change their places in the order of the names.
INSTRUMENTS = {"xact": "elements", "acsm": "spectrometer"}


def renamed(station):
    with station.network() as network:
        for old, new in INSTRUMENTS.items():
            network.rename_instrument("town", old, new)
            station.configure(f".instruments.{old}]", f".instruments.{new}]")
        network.rename_station("town", "city")
    station.configure("[stations.town", "[stations.city")
    return ConfiguredStation(station.folder, station.config, "city")


def assert_same(ours, theirs, **options):
    for what in ("contributions", "filled", "profiles", "episodes", "faults"):
        found, expected = (
            table.drop(columns=["id", "committed"], errors="ignore")
            for table in (ours.export(what, **options), theirs.export(what, **options))
        )
        expected = expected.replace({"station": {"town": "city"}, "instrument": INSTRUMENTS})
        found, expected = (each.sort_values(list(each), ignore_index=True) for each in (found, expected))
        pd.testing.assert_frame_equal(found, expected, check_exact=True, obj=what)


def tables_that_name(station, name):
    with closing(sqlite3.connect(station.folder / "network.db")) as store:
        return {
            line.split()[2].strip('"') for line in store.iterdump() if re.search(f"[\"']{name}[\"']", line)
        }


def test_a_renamed_station_goes_on_as_if_nothing_had_happened(running, tmp_path_factory):
    last_day = START + pd.Timedelta(days=12)
    running.accept()
    with running.open() as town:
        town.log.maintenance("xact", start=last_day, end=last_day + pd.Timedelta(hours=2), reason="tape")
        town.run()
        town.release("autumn", start="2025-10-20", end="2025-10-21", force=True)
        released = town.releases.table("autumn")
    twin = copy_of(running, tmp_path_factory.mktemp("twin"))

    city = renamed(running)
    assert city.run().results_written == 0
    assert_same(city, twin)
    assert tables_that_name(city, "acsm") == {"stations", "settings"}  # the rename, and a former runner's
    with city.open() as station:
        assert station.releases.table("autumn").equals(released)
        assert station.releases.compare("autumn").hours.empty
        assert station.log.table().instrument.tolist() == ["elements"]
        explained = station.explain(START + pd.Timedelta(days=9))
    assert "elements" in str(explained) and not explained.warnings

    for each in (running, twin):  # so that the last window is fitted again
        each.edit("marga.csv", lambda table: table.drop(index=len(table) - 5))
    assert city.run().results_written == twin.run().results_written > 0
    assert_same(city, twin)
