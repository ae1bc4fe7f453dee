"""The rules of the engine, through the real runner, files and SQLite."""

import shutil
import signal
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from aerosource import RunError
from aerosource.config import load_settings
from aerosource.errors import InputError
from aerosource.runner.embedded import StationRunner
from aerosource.simulator.air import simulate_air
from aerosource.store.store import Store
from support.runs import assert_same_results, day, query, remarks, start_run, wait_until
from support.stations import DAYS, FILES, SOURCES, START, SimulatedStation


def test_sources_are_named_and_follow_the_truth(finished):
    results = finished.export()
    assert set(results.source) == {*SOURCES, "unexplained"}
    assert len(results) == DAYS * 24 * 6
    for source in SOURCES:
        found = (
            results[results.source == source]
            .set_index("time")
            .assign(truth=finished.air.contributions[source])
        )
        assert found.value.corr(found.truth) > 0.95
        assert found.truth.between(found.lower, found.upper).mean() > 0.8
        assert found.value.mean() == pytest.approx(found.truth.mean(), rel=0.3)


def test_sources_and_unexplained_add_up_to_the_measured_mass(finished):
    total = finished.export().groupby("time").value.sum()
    assert total.to_numpy() == pytest.approx(finished.air.site["PM2.5"].round(1).to_numpy(), abs=1e-3)


def test_an_hour_is_consolidated_once_its_last_window_is_settled(finished):
    results = finished.export()
    assert ((results.state == "consolidated") == (results.time < day(DAYS - 3))).all()
    assert results.library.str.startswith("draft-10d").all()


def test_first_issues_start_after_commissioning_and_use_the_library_of_their_time(finished):
    first = finished.export("contributions", first=True)
    assert first.time.min() == day(5)
    assert (first.library.str.startswith("draft-5d") == (first.time < day(10))).all()
    assert (first.state == "provisional").all()


def test_files_given_day_by_day_give_the_same_results_and_first_issues(station, finished):
    """So no first issue of a run that has all the files depends on a later reading."""
    whole = finished.export("contributions", first=True)
    for days in (1, 4, 5, 6, 7, 8, 9.5, 10, 11, DAYS):
        station.deliver(days)
        station.run()
        if days > 5:
            first = station.export("contributions", first=True)
            pd.testing.assert_frame_equal(first, whole[whole.time < day(days)], check_exact=True)
    assert_same_results(station, finished)


def test_a_late_instrument_gives_the_same_results(station, finished):
    station.deliver(files=[file for file in FILES if file != "xact.csv"])
    station.run()
    first = station.export("contributions", first=True)
    station.deliver(8, ["xact.csv"])
    station.run()
    station.deliver()
    station.run()
    assert_same_results(station, finished)
    pd.testing.assert_frame_equal(station.export("contributions", first=True), first)


def test_files_given_twice_add_no_revision(running, finished):
    for file in FILES:
        shutil.copy(running.path(file), running.path(file.replace(".csv", "_again.csv")))
    assert running.run().results_written == 0
    assert_same_results(running, finished)


def test_a_run_with_nothing_new_changes_nothing(running):
    running.run()  # notes that the copied files are the same
    before = (running.folder / "network.db").read_bytes()
    again = running.run()
    assert (again.new_readings, again.results_written) == (0, 0)
    assert (running.folder / "network.db").read_bytes() == before


def test_runs_that_are_killed_lose_and_double_nothing(station, finished):
    station.deliver()
    for sql in ("count(*) FROM readings", "count(*) FROM results", "count(*) > 1 FROM drafts"):
        with start_run(station, "--once") as process:
            wait_until(station, f"SELECT {sql}", process)
            process.kill()
    assert station.run().results_written > 0
    assert_same_results(station, finished)
    assert query(station, "SELECT count(*) FROM results") == query(finished, "SELECT count(*) FROM results")


def test_two_runs_on_one_new_store_agree_with_one(station, finished):
    station.deliver()
    with start_run(station, "--once") as one, start_run(station, "--once") as other:
        for process in (one, other):
            text = process.communicate(timeout=300)[0]
            assert process.returncode == 0, text
    assert_same_results(station, finished)
    for table in ("results", "readings", "refits"):
        assert query(station, f"SELECT count(*) FROM {table}") == query(
            finished, f"SELECT count(*) FROM {table}"
        )


def test_a_run_follows_growing_files_and_stops_cleanly(station):
    station.deliver(5.25)
    with start_run(station) as process:
        for days in (5.25, 5.5):
            station.deliver(days)
            wait_until(
                station, f"SELECT max(hour) + 1 = {day(days).timestamp() / 3600} FROM results", process
            )
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


def test_live_an_hour_waits_for_the_xact_and_is_revised_when_it_comes(station):
    station.deliver(6)
    settings = load_settings(station.config).stations["town"]
    with closing(Store(str(station.folder / "network.db"), create=True)) as store:
        runner = StationRunner(station.folder, "town", settings, store)

        def at(minutes):
            runner.catch_up(clock=lambda: day(6).timestamp() + 60 * minutes)
            results = station.export()
            return results[results.time == day(6)].set_index("source")

        station.deliver(6 + 1.01 / 24, [file for file in FILES if file != "xact.csv"])
        assert at(60 + 89).empty
        assert at(60 + 90).basis["industry"] != "measured"
        station.deliver(6 + 1.01 / 24)
        assert (at(60 + 100).basis == "measured").all()
    assert query(
        station, f"SELECT revision, first_issue FROM results WHERE hour = {day(6).timestamp() / 3600}"
    ) == [(1, 1), (2, 0)]


def test_a_correction_adds_revisions_and_the_past_can_still_be_read(running, finished):
    moment = pd.Timestamp.now("UTC").isoformat()
    original = running.path("marga.csv").read_text()
    running.edit(
        "marga.csv", lambda table: table.assign(**{"NO3-": table["NO3-"].mask(table.index == 300, "9.000")})
    )
    running.run()
    assert not running.export().equals(finished.export())
    pd.testing.assert_frame_equal(running.export("contributions", as_of=moment), finished.export())
    running.path("marga.csv").write_text(original)
    running.run()
    assert_same_results(running, finished)


def test_changed_settings_give_the_results_of_a_new_store(running, tmp_path_factory):
    fresh = SimulatedStation(tmp_path_factory.mktemp("fresh"))
    fresh.deliver()
    for each in (running, fresh):
        each.configure('clock = "UTC+01:00"', 'clock = "UTC+02:00"')
        each.configure("window_days = 4", "window_days = 3")
        each.run()
    assert_same_results(running, fresh)


def test_gaps_are_filled_and_marked_and_a_blackout_has_no_values(running):
    running.edit("marga.csv", lambda table: table.drop(range(260, 280)))
    running.edit("acsm_org.csv", lambda table: table.drop(range(540, 560)))
    lines = running.path("xact.csv").read_text().splitlines(keepends=True)
    running.path("xact.csv").write_text("".join(line for line in lines if not line.startswith("10/29/2025")))
    running.run()
    results, filled = running.export(), running.export("filled")
    dark = pd.date_range(START + pd.Timedelta(hours=270), periods=10, freq="h")
    assert results[results.time.isin(dark)].value.isna().all()
    assert (
        results[results.time.isin(dark)].reason.tolist()
        == ["none of the library's species was measured"] * 60
    )
    assert not filled.time.isin(dark).any()
    assert results[results.value.isna()].reason.notna().all()
    sulfate = filled[(filled.species == "SO42-") & (filled.origin == "filled")].set_index("time")
    assert len(sulfate) >= 10
    assert running.air.components["SO4"][sulfate.index].between(sulfate.lower, sulfate.upper).mean() > 0.7


def test_without_a_mass_column_sources_are_sums_of_species(station):
    station.configure('mass = "PM2.5"\n', "")
    station.deliver(6)
    station.run()
    filled = station.export("filled")
    counted = set(station.library().profiles) - {"S", "K+", "Ca2+", "Cl-"}
    species = filled[filled.species.isin(counted)].groupby("time").value.sum()
    assert station.export().groupby("time").value.sum().to_numpy() == pytest.approx(
        species.to_numpy(), rel=1e-4
    )
    assert station.library().mass == "sum of species"


def test_the_number_is_chosen_and_fireworks_get_a_source_of_their_own(tmp_path):
    station = SimulatedStation(tmp_path, simulate_air("2025-10-18", DAYS, 3, SOURCES, fireworks_days=[6]))
    station.configure("sources = 5\n", "")
    station.configure("commissioning_days = 5", "commissioning_days = 10")
    station.deliver()
    assert "5 sources, by the evidence" in remarks(station.run())
    value, truth = (
        station.export().pivot(index="time", columns="source", values="value"),
        station.air.contributions,
    )
    assert set(value) == {*SOURCES, "fireworks", "unexplained"}
    assert value.fireworks.corr(truth.fireworks) > 0.98
    assert (value.fireworks[truth.fireworks == 0] == 0).all()
    quiet = truth.fireworks == 0
    for name in SOURCES:  # what leaks in or out, beside the draft's own error of scale
        usual = np.polyval(np.polyfit(truth[name][quiet], value[name][quiet], 1), truth[name])
        assert (value[name] - usual)[truth.fireworks > 5].abs().max() < 4, name


def test_with_the_number_fixed_a_new_factor_takes_no_known_sources_place(tmp_path):
    air = simulate_air("2025-10-18", DAYS, 7, SOURCES)
    plume = np.random.default_rng(0).lognormal(0, 0.8, 24 * DAYS) * (air.site.index >= day(5))
    for element, level in {"As": 0.02, "Se": 0.01, "Cu": 0.03, "Cd": 0.05, "V": 0.02, "Ni": 0.02}.items():
        air.components[element] = air.components.get(element, 0) + level * plume
    station = SimulatedStation(tmp_path, air)
    station.deliver(10)
    assert "for which 'sources' leaves no room" in remarks(station.run())
    value = station.export().pivot(index="time", columns="source", values="value")
    assert value[list(SOURCES)].corrwith(air.contributions).min() > 0.9


def test_a_source_that_goes_out_of_season_keeps_its_name_and_comes_back(tmp_path):
    air, without = (
        simulate_air("2025-10-18", DAYS, 7, SOURCES),
        simulate_air("2025-10-18", DAYS, 7, SOURCES[:-1]),
    )
    away = (air.site.index >= day(5)) & (air.site.index < day(11))
    assert air.contributions[list(SOURCES[:-1])].equals(without.contributions)
    air.components.loc[away], air.site.loc[away] = (
        without.components.reindex(columns=air.components.columns, fill_value=0),
        without.site,
    )
    station = SimulatedStation(tmp_path, air)
    station.deliver()
    station.run()
    industry, truth = (
        station.export().query("source == 'industry'").set_index("time").value,
        air.contributions.industry,
    )
    assert industry[away].mean() < 0.1 * truth.mean()
    assert industry[day(11) :].corr(truth) > 0.97


def test_too_little_data_says_how_much_more_is_needed(station):
    station.deliver(3.5)
    assert "1.5 more days (36 hours) of data are needed" in remarks(station.run())
    assert station.export().empty
    assert not station.export("readings").empty


def test_one_stations_fault_stays_its_own(station):
    station.deliver(6)
    (station.folder / "bad.csv").write_bytes(b"\xff\xfe\x00")
    broken = '[stations.bad]\ntimezone = "UTC"\n[stations.bad.instruments.x]\nformat = "xact"\n'
    broken += 'files = "bad.csv"\nclock = "UTC"\n'
    station.config.write_text(broken + station.config.read_text())
    with pytest.raises(RunError, match=r"bad\.csv: this is not utf-8 text") as raised:
        station.run()
    assert raised.value.only_input
    assert station.export().value.notna().sum() > 800


def test_four_hour_samples_keep_the_mass_scale_and_stay_causal(tmp_path):
    def run(folder, days):
        station = SimulatedStation(folder)
        station.deliver(days, ["site.csv"])
        means = station.air.components.iloc[: 24 * days].resample("4h").mean()
        noisy = means * np.random.default_rng(0).normal(1, 0.03, means.shape)
        noisy.to_csv(station.path("all.csv"), date_format="%Y-%m-%d %H:%M", index_label="time")
        head, *_, site = station.config.read_text().split("[stations.town.instruments.")
        table = 'format = "table"\nfiles = "town/all.csv"\nclock = "UTC"\nstamp = "start"\nunit = "ug/m3"\n'
        sections = [head, f'all]\n{table}interval = "4h"\n', site]
        station.config.write_text("[stations.town.instruments.".join(sections))
        station.run()
        return station

    whole, cut = run(tmp_path / "whole", DAYS), run(tmp_path / "cut", 7)
    results = whole.export()
    assert abs(results[results.source == "unexplained"].value.mean()) < 0.5
    first = whole.export("contributions", first=True)
    pd.testing.assert_frame_equal(cut.export("contributions", first=True), first[first.time < day(7)])
    # A sample that began with the hour is not over when the hour is due; the revision has it.
    assert first[first.time.dt.hour % 4 == 0].value.isna().all()
    assert results.value.notna().all()


def test_a_run_gives_way_to_one_with_other_settings(running):
    with closing(Store(str(running.folder / "network.db"))) as store:
        old = StationRunner(running.folder, "town", load_settings(running.config).stations["town"], store)
        old.catch_up()
        running.configure("window_days = 4", "window_days = 3")
        running.run()
        with pytest.raises(InputError, match="other settings has taken over 'town'"):
            old.catch_up()


def test_a_station_stays_due_until_all_its_work_is_done(running):
    """Or a runner that is killed at the wrong step leaves work that no other takes up."""
    running.configure("bayesian_days = 0", "bayesian_days = 3")
    running.accept("draft-5d")
    due = {}

    def look(step):
        due.setdefault(step.phase, set()).add(store.count_due(["town"]))
        if step.phase.startswith("BAMF+HS"):
            raise InterruptedError

    with closing(Store(str(running.folder / "network.db"))) as store, pytest.raises(InterruptedError):
        settings = load_settings(running.config).stations["town"]
        StationRunner(running.folder, "town", settings, store).catch_up(on_step=look)
    assert {"consolidating, days", "episodes, days"} < due.keys()
    assert due == {phase: {1} for phase in due}


def test_an_instrument_that_the_library_lacks_is_pointed_out(station):
    station.deliver(6, [file for file in FILES if file != "marga.csv"])
    station.run()
    station.accept()
    station.deliver(6)
    assert "'marga' is measured, but is not in the library" in remarks(station.run())
