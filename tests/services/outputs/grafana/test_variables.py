"""The choices at the top of each dashboard, run on InfluxDB and compared with the exports or the store."""

import pytest

from support.grafana.expectations import checks, rows
from support.grafana.network import (
    END,
    KILN,
    NEW,
    QUAY,
    SILENT,
    START,
    UNPLACED,
    XACT,
)
from support.grafana.viewer import View


@checks("network", "model", "category")
@checks("station", "station", "model", "source", "mass_name")
@checks("profiles", "station", "model", "source")
@checks("quality", "station", "model", "instrument", "species")
@pytest.mark.parametrize("station", [QUAY, SILENT, NEW])
def test_the_choices_are_those_of_the_station(view, network, station):
    sources = set(rows(network.contributions, station=station)["source"])
    filled = rows(network.filled, station=station)
    shared = {"station": {QUAY, SILENT, UNPLACED, NEW}, "model": {"pmf", "bamf-hs"}}
    expected = {
        "network": {
            "model": shared["model"],
            "category": set(network.contributions.category) - {"unexplained"},
        },
        "station": shared | {"source": sources, "mass_name": {"PM2.5"} if sources else set()},
        "profiles": shared | {"source": sources - {"unexplained"}},
        "quality": shared
        | {"instrument": set(filled["instrument"]), "species": set(rows(filled, instrument=XACT)["species"])},
    }
    assert (KILN in sources) == (station == QUAY)
    for board, choices in expected.items():
        opened = view(board, station=station, instrument=XACT)
        assert {name: set(options) for name, options in opened.options.items()} == choices
        assert opened.values["model"] == "pmf"


@pytest.mark.parametrize("board", ["network", "station", "profiles", "quality"])
def test_a_dashboard_that_was_opened_too_early_recovers(library, influxdb, database, boards, network, board):
    def opened(database, **address):
        return View(library, influxdb, database, boards[board], START, END, **address)

    influxdb.query(None, f"CREATE DATABASE {database}_empty")
    early, expected = opened(f"{database}_empty"), opened(database).values
    assert all(expected.values()) and not all(early.values.values())
    assert opened(database, **early.address).values == expected  # reloaded
    assert opened(database, model="").values == expected  # from an address that says no model
    early.database = database
    early.refresh()
    assert early.values == expected  # left open


def test_a_new_station_has_its_species_once_it_has_a_library(view):
    early = view("quality", station=NEW)
    assert (early.values["instrument"], early.values["species"]) == ("", "")
    assert all(view("quality", **early.address | {"station": QUAY}).values.values())
