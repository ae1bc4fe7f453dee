"""A false value is kept and flagged, counts as missing, is one fault, and opens no episode."""

import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest

from aerosource.config import load_settings
from aerosource.simulator.air import Plume, simulate_air
from aerosource.station.state.timeline import Timeline
from aerosource.station.suspect_values import every_column, without_suspect_values
from support.accidents import ACCIDENTS, EARLY, write_station
from support.analyst import copy_of
from support.runs import remarks
from support.stations import SOURCES, START, ConfiguredStation, SimulatedStation, readings_in


def hours_of(config, name, days, columns=None):
    settings = load_settings(config).stations[name]
    timeline = Timeline(settings)
    timeline.add(readings_in(config, name))
    start = timeline.span.start
    end = start + days * 24
    return settings, timeline.hours(
        start, end, columns or every_column(settings, timeline.species(start, end))
    )


@pytest.mark.parametrize("name", [each for each in ACCIDENTS if each != "mass tenfold in commissioning"])
def test_an_accident_at_taichung_loses_its_own_cells_and_no_others(data, tmp_path, name):
    """With no library, and in most of the hours if it falls in commissioning. The benchmark runs them all."""
    accident = ACCIDENTS[name]
    days = 14 if accident.start == EARLY else 21
    spoilt, emptied = (write_station(data, "taichung", tmp_path / str(n), accident, n, days) for n in (0, 1))
    settings, expected = hours_of(emptied, "taichung", days)
    checked = without_suspect_values(*hours_of(spoilt, "taichung", days, expected.columns), None)
    np.testing.assert_array_equal(checked.values, without_suspect_values(settings, expected, None).values)


@pytest.mark.parametrize("name", ["twin", "taichung"])
def test_sound_stations_have_no_false_value(outside_run, name):
    faults = outside_run(name).export("faults")
    assert set(faults.fault) <= {"silent", "alarm", "shifted clock"}


def test_the_xact_of_a_merged_file_is_missing_while_it_is_out(data, tmp_path):
    config = tmp_path / "network.toml"
    config.write_text(
        (data.parent / "cases/winter/merged-file.toml").read_text().replace("../../data", str(data))
    )
    _, hours = hours_of(config, "taichung", 145)
    out = slice((pd.Timestamp("2021-01-12") - pd.Timestamp("2020-09-01")).days * 24, 141 * 24)
    values = pd.DataFrame(hours.values[out], columns=[each.name for each in hours.columns])
    assert values[["Si", "Fe", "Zn", "Pb"]].isna().all(axis=None)
    assert values["NH4+"].notna().mean() > 0.9


ROWS = slice(11 * 24 + 6, 12 * 24)


def writing(columns, rows, text):
    def change(table):
        table.loc[rows, columns] = text
        return table

    return change


@pytest.mark.parametrize(
    ("file", "columns", "rows", "text", "fault", "severity"),
    [
        ("site.csv", ["PM2.5"], ROWS, "40.0", "stuck", "alert"),
        ("site.csv", ["PM2.5"], slice(270, 272), "985", "missing-value code", "alert"),
        ("marga.csv", ["NO3-"], [270], "640", "mass and chemistry disagree", "notice"),
    ],
    ids=["stuck mass", "mass of 985", "one nitrate"],
)
def test_false_values_give_what_empty_cells_give(
    running, tmp_path_factory, file, columns, rows, text, fault, severity
):
    emptied = copy_of(running, tmp_path_factory.mktemp("emptied"))
    running.edit(file, writing(columns, rows, text))
    emptied.edit(file, writing(columns, rows, ""))
    assert "1 fault has left false values" in remarks(running.run())
    emptied.run()
    (found,) = running.export("faults").itertuples()
    assert (found.fault, found.severity) == (fault, severity)
    assert set(running.export("episodes").id) == set(emptied.export("episodes").id)
    ours, theirs = (
        each.export().pivot(index="time", columns="source", values="value") for each in (running, emptied)
    )
    moved = (ours - theirs).drop(columns="unexplained")[found.start : found.end].mean().abs()
    assert moved.max() <= 0.02 * running.air.site["PM2.5"].mean()
    flagged = running.export("readings").query("flag == 'rejected' and reason == @fault")
    assert (flagged.species == columns[0]).all() and (flagged.value == float(text)).all()
    assert flagged.time.tolist() == list(pd.date_range(found.start, found.end, freq="h", inclusive="left"))

    instrument = file.removesuffix(".csv")
    ours, theirs = (
        each.status().instruments.set_index("instrument").loc[instrument] for each in (running, emptied)
    )
    assert (ours.capture, ours.rejected - theirs.rejected) == (theirs.capture, len(flagged))
    assert f"{len(flagged)} × {fault} ({columns[0]})" in ours.reasons
    with running.open() as opened:
        said = repr(opened.explain(found.end - pd.Timedelta(hours=1)))
    assert f"valid, but {columns[0]} rejected ({fault})" in said
    assert (f"PM2.5 of {float(text):g} µg/m³ rejected ({fault})" in said) == (columns == ["PM2.5"])


def test_a_dust_storm_of_2000_passes_and_pages(running):
    storm = Plume("dust", 12 * 24 + 4, 12, 2000)
    running = SimulatedStation(running.folder, simulate_air("2025-10-18", 13, 7, SOURCES, plumes=[storm]))
    running.deliver()
    running.run()
    assert running.export("faults").empty
    alerts = running.export("episodes").query("severity == 'alert' and source == 'dust'").set_index("opened")
    found = alerts.loc[START + pd.Timedelta(hours=storm.start)]
    assert (found.looks_like, found.peak) == ("desert dust", pytest.approx(2000, rel=0.3))


def test_it_pages_by_its_calcium_and_its_mass_while_the_xact_is_out(running):
    storm = Plume("dust", 12 * 24 + 4, 12, 2000)
    running = SimulatedStation(running.folder, simulate_air("2025-10-18", 13, 7, SOURCES, plumes=[storm]))
    running.deliver()
    lines = running.path("xact.csv").read_text().splitlines(keepends=True)
    running.path("xact.csv").write_text("".join(lines[:-23] + lines[-1:]))
    running.run()
    assert set(running.export("faults").fault) == {"silent"}
    alerts = running.export("episodes").query("severity == 'alert' and peak > 1000")
    assert alerts.opened.min() <= START + pd.Timedelta(hours=storm.start + 1)
    assert "Ca2+" in alerts.evidence.iloc[0]


def test_an_analyser_that_is_out_when_the_record_begins_is_silent_from_then(tmp_path):
    times = pd.date_range("2025-03-01 10:00", periods=30, freq="h")
    values = np.random.default_rng(0).lognormal(0, 0.3, (30, 4))
    (tmp_path / "network.toml").write_text(
        '[stations.a]\ntimezone = "UTC"\n'
        '[stations.a.instruments.both]\nformat = "table"\nfiles = "a.csv"\nclock = "UTC"\nstamp = "start"\n'
        'unit = "ug/m3"\nblank = "below_limit"\n'
    )
    for hours, starts in ((2, []), (10, [times[0].tz_localize("UTC")])):
        values[:hours, :2] = np.nan
        pd.DataFrame(values, times.rename("time"), ["Fe", "Zn", "SO4", "NO3"]).to_csv(tmp_path / "a.csv")
        station, store = ConfiguredStation(tmp_path, tmp_path / "network.toml", "a"), tmp_path / f"{hours}.db"
        station.run(store)
        faults = station.export("faults", store=store).query("note.str.contains('Fe')")
        assert faults.start.tolist() == starts


@pytest.fixture
def case(data, tmp_path):
    @cache
    def copy(name):
        folder = shutil.copytree(data.parent / "cases" / name, tmp_path / name, copy_function=shutil.copyfile)
        folder.chmod(0o755)
        return ConfiguredStation(folder, folder / "network.toml", "s")

    return copy


def test_codes_in_the_mass_and_the_wind_reach_no_mean_and_no_episode(case):
    station = case("station-999")
    with station.open() as opened:
        assert "SO4 and PM2.5: a logger's code for no value" in "".join(opened.check().warnings)
    station.run()
    days = station.export(mean="day").query("source == 'unexplained'").set_index("time").value
    assert abs(days["2025-03-27"]) < 0.5
    assert "unexplained" not in set(station.export("episodes").source)
    rejected = station.export("readings").query("flag == 'rejected'")
    assert sorted(rejected.value) == [990, 990, 990, 999, 999]
