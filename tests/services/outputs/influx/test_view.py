"""The embedded runner and a real InfluxDB: it must always show what a fresh copy of the store would."""

import json
import shutil
import uuid

import pandas as pd
import pytest

from aerosource import RunError
from support.influx_view import PATIENCE, View, following
from support.processes import assert_shows, wait_for
from support.stations import START, SimulatedStation


@pytest.fixture
def view(running, influxdb, monkeypatch):
    view = View(running, influxdb, monkeypatch)
    running.run()
    return view


@pytest.fixture(scope="module")
def sent(finished, influxdb, tmp_path_factory):
    """The finished station and its view, which tests must not change."""
    station = SimulatedStation(shutil.copytree(finished.folder, tmp_path_factory.mktemp("sent") / "copy"))
    with pytest.MonkeyPatch.context() as monkeypatch:
        view = View(station, influxdb, monkeypatch)
        station.run()
    return view, station


def test_results_stored_before_there_was_an_influxdb_are_all_sent(sent):
    view, running = sent
    assert_shows(view["contribution"], running.export())
    assert_shows(view["species"], running.export("filled"))
    windows = running.export("profiles").dropna(subset="window_end")
    windows = windows[windows.library == running.export().library[0]]
    assert_shows(
        view["profile"].dropna(subset="value", ignore_index=True),
        windows.assign(time=pd.to_datetime(windows.window_end)),
    )
    assert set(view["contribution"].model) == {"pmf"}


def test_a_species_that_the_library_leaves_out_is_shown_as_measured(sent):
    view, running = sent
    assert "Cd" not in running.library().profiles  # no simulated source emits it
    shown = view["species"].query("species == 'Cd' and origin == 'measured'")
    read = running.export("readings").query("species == 'Cd' and flag == 'valid'")
    assert len(shown) > 100 and shown.time.tolist() == read.time.dt.floor("h").tolist()
    assert shown.value.tolist() == pytest.approx(read.value.tolist(), rel=1e-5)


def test_values_that_are_withdrawn_leave_and_come_back(view, running, finished):
    running.edit("marga.csv", lambda table: table.drop(range(260, 280)))
    running.edit("acsm_org.csv", lambda table: table.drop(range(540, 560)))
    lines = running.path("xact.csv").read_text().splitlines(keepends=True)
    running.path("xact.csv").write_text("".join(line for line in lines if not line.startswith("10/29/2025")))
    running.run()
    shown = view["contribution"]
    assert shown[shown.time == START + pd.Timedelta(hours=275)].value.isna().tolist() == [True] * 6
    assert_shows(shown, running.export())
    assert_shows(view["species"], running.export("filled"))
    view.assert_a_rebuild_changes_nothing(running)
    running.deliver()
    running.run()
    assert_shows(view["contribution"], finished.export())


def test_a_correction_reaches_influxdb_and_so_does_its_undoing(view, running):
    running.accept()
    before = view["instrument"]
    with running.open() as town:
        town.log.invalidate("marga", start="2025-10-29T00:00Z", end="2025-10-29T06:00Z", reason="a leak")
        town.reprocess().apply()
    assert_shows(view["contribution"], running.export())
    assert_shows(view["species"], running.export("filled"))
    rejected = view["instrument"].query("reason == 'invalidated: log entry 1'")
    assert (len(rejected), set(rejected.instrument), set(rejected.coverage)) == (6, {"marga"}, {0})
    with running.open() as town:
        town.log.undo(1, reason="no leak")
        town.reprocess().apply()
    pd.testing.assert_frame_equal(view["instrument"], before)


def test_a_renamed_source_leaves_no_trace(view, running):
    with running.open() as town:
        town.libraries.rename("dust", "road dust")
    running.run()
    assert_shows(view["contribution"], running.export())
    for measurement in ("profile", "drift"):
        assert set(view[measurement].source) == {"traffic", "road dust", "sulfate", "nitrate", "industry"}
    assert "dust" not in set(view["hour"].dominant)


def test_the_sources_of_a_former_library_leave(station, influxdb, monkeypatch):
    view = View(station, influxdb, monkeypatch)
    station.deliver(6.5)
    station.run()
    assert view["profile"].source.nunique() == 5
    station.configure("sources = 5", "sources = 4")
    station.run()
    assert view["contribution"].source.nunique() == 5  # with the unexplained mass
    assert_shows(view["contribution"], station.export())
    view.assert_a_rebuild_changes_nothing(station)


def test_a_database_that_was_lost_is_rebuilt(sent, running, influxdb, monkeypatch):
    shutil.copy(sent[1].folder / "network.db", running.folder)  # whose outbox is empty
    view = View(running, influxdb, monkeypatch)
    with running.network() as network:
        assert network.rebuild_influxdb() == ("town",)
    assert_shows(view["contribution"], running.export())


def test_results_outlast_an_outage(running, own_servers, monkeypatch, caplog):
    view = View(running, own_servers.influxdb, monkeypatch)
    own_servers.influxdb.stop()
    with pytest.raises(RunError, match="the next run sends them") as raised:
        running.run()
    assert not raised.value.only_input
    expected = running.export()
    with following(running):
        wait_for(lambda: "wait in the outbox: InfluxDB at" in caplog.text, "the warning", PATIENCE)
        own_servers.influxdb.start()
        wait_for(lambda: view.count("contribution") == len(expected), "the results", PATIENCE)
    assert_shows(view["contribution"], expected)


def test_names_with_quotes_commas_and_spaces_stay_text(tmp_path, influxdb, monkeypatch):
    name, source = "x' OR 'a'='a, b=\"c\"; --", 'say "hi", value=9 1'
    odd, plain = SimulatedStation(tmp_path), SimulatedStation(tmp_path)
    odd.deliver(6)
    odd.edit("marga.csv", lambda table: table.rename(columns={"NH4+": 'Mg, "soluble" x=1'}))
    settings = plain.config.read_text()
    renamed = settings.replace("stations.town", f"stations.{json.dumps(name)}").replace(
        ".marga]", '."ions, a=b"]'
    )
    odd.config.write_text(renamed + settings)
    view = View(odd, influxdb, monkeypatch, f'{uuid.uuid4().hex} "a", b')
    odd.run()
    with odd.network() as network:
        network[name].libraries.rename("dust", source)
        network[name].run()  # it erases that station, and not the other
    assert set(view["contribution"].station) == {name, "town"}
    assert source in set(view["contribution"].source)
    assert {"ions, a=b", 'Mg, "soluble" x=1'} <= {*view["species"].instrument, *view["species"].species}
    assert_shows(view["contribution"], odd.export())
    assert_shows(view["species"], odd.export("filled"))
