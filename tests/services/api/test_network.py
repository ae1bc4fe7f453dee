"""The API as a notebook uses it."""

import shutil
import subprocess
import sys
import warnings
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import aerosource
from aerosource import InputError, StaleResultsWarning

DAY = {"start": "2025-10-24", "end": "2025-10-24"}


@pytest.fixture
def town(finished):
    with aerosource.open_network(finished.config) as network:
        yield network["town"]


@pytest.fixture
def changing(running):
    with aerosource.open_network(running.config) as network:
        yield network["town"]


def test_importing_the_package_loads_nothing_else():
    script = "import sys; known = set(sys.modules); import aerosource; print(*set(sys.modules) - known)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) <= {"aerosource", "aerosource.version"}


def test_every_name_that_the_package_lists_exists():
    assert [getattr(aerosource, name).__name__ for name in aerosource.__all__] == aerosource.__all__


def test_opening_a_network_creates_no_store_and_reading_one_that_is_absent_says_so(station):
    with aerosource.open_network(station.config) as network:
        assert (list(network), len(network), "town" in network) == (["town"], 1, True)
        with pytest.raises(InputError, match="no station 'twon'; the nearest is 'town'"):
            network["twon"]
        with pytest.raises(InputError, match="aerosource run"):
            network.contributions()
    assert not list(station.folder.glob("*.db"))


@pytest.mark.parametrize(
    ("what", "options"),
    [
        *((what, {}) for what in ("contributions", "filled", "profiles", "readings", "episodes", "faults")),
        ("contributions", {"mean": "day"}),
        ("filled", {"mean": "month"}),
        ("contributions", {"first": True}),
    ],
)
def test_a_table_is_its_export_with_real_times(town, tmp_path, what, options):
    table = getattr(town, what)(**options)
    written = town.export(what, tmp_path / "out.csv", **options)
    cells = pd.read_csv(written.path, dtype=str, keep_default_na=False)
    assert (list(table), len(table)) == (list(cells), written.rows)
    for name, column in table.items():
        if name in ("time", "start", "end", "opened", "peak_time", "window_end"):
            assert str(column.dt.tz) == "UTC"
            assert column.dt.strftime("%Y-%m-%dT%H:%M:%SZ").fillna("").tolist() == cells[name].tolist()
        elif column.dtype == "float64":
            np.testing.assert_allclose(column, cells[name].replace("", "nan").astype(float), rtol=1e-5)
        else:
            assert column.tolist() == cells[name].tolist()
    empty = getattr(town, what)(start=2030, **options)
    assert empty.empty
    assert empty.dtypes.equals(table.dtypes)


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (date(2025, 10, 26), date(2025, 10, 26)),
        (pd.Period("2025-10-26"), "2025-10-26"),
        (datetime(2025, 10, 26), pd.Timestamp("2025-10-27")),
        (pd.Timestamp("2025-10-25 22:00", tz="UTC"), np.datetime64("2025-10-27T00:00")),
    ],
)
def test_periods_are_in_civil_time_however_they_are_given(town, start, end):
    hours = town.contributions(start=start, end=end)["time"].unique()
    assert (hours[0], len(hours)) == (pd.Timestamp("2025-10-25 22:00", tz="UTC"), 25)  # the clocks go back


@pytest.mark.parametrize(
    "wrong",
    [{"mean": "week"}, {"model": "bamf"}, {"start": "last week"}, {"end": "2025-13"}, {"as_of": "2025-10"}],
)
def test_an_error_names_the_parameter_and_no_flag(town, wrong):
    with pytest.raises(InputError) as raised:
        town.contributions(**wrong)
    assert [raised.value.parameter] == list(wrong)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize(
    "read",
    [
        lambda town: town.contributions(),
        lambda town: town.readings(corrected=True, **DAY),
        lambda town: town.figures(**DAY),
        lambda town: town.fit(sources=3, starts=1),
        lambda town: town.explain("2025-10-24T12:00"),
    ],
)
def test_stale_results_warn_the_callers_line_every_time(changing, read):
    changing.log.invalidate("xact", reason="tape", **DAY)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", StaleResultsWarning)
        read(changing), read(changing)
    stale = [each for each in caught if each.category is StaleResultsWarning]
    assert [each.filename for each in stale] == [__file__] * 2
    assert "log entry 1 (xact: invalidate) is pending" in str(stale[0].message)


def test_a_correction_is_previewed_applied_and_accounted_for_without_printing(changing, tmp_path, capfd):
    warnings.simplefilter("error", StaleResultsWarning)
    assert changing.libraries.accept().revises_results
    changing.run()
    release = changing.release("before", author="lab", force=True, **DAY)
    before = changing.contributions(**DAY)

    entry = changing.log.rescale("xact", 1.2, reason="flow", author="lab", **DAY)
    assert (entry.number, entry.applied) == (1, False)
    plan = changing.reprocess()
    assert changing.log.table()["state"].tolist() == ["pending"]
    assert plan.apply() > 0

    after = changing.contributions(**DAY)
    means = plan.means.set_index("source")
    for side, table in (("before", before), ("after", after)):
        np.testing.assert_allclose(
            means[side], table.groupby("source")["value"].mean()[means.index], atol=1e-6
        )
    assert means.loc["dust", "relative_change"] == pytest.approx(0.2, abs=0.05)
    pd.testing.assert_frame_equal(changing.contributions(as_of=release.made, **DAY), before)
    pd.testing.assert_frame_equal(changing.releases.table("before"), before, rtol=1e-5)
    moved = changing.releases.compare("before").sources.set_index("source")["change"]
    np.testing.assert_allclose(moved[means.index], means["change"], atol=1e-6)
    hour = changing.explain("2025-10-24T12:00")
    own = after[after["time"] == hour.time].set_index("source")["value"]
    assert hour.contributions.set_index("source")["value"].to_dict() == own.to_dict()
    assert changing.report(tmp_path / "report.html", scorecard=False).warnings == []
    assert capfd.readouterr() == ("", "")


def test_a_plan_is_refused_once_the_log_has_changed(changing):
    changing.libraries.accept()
    changing.log.shift("xact", timedelta(hours=-1), reason="clock", **DAY)
    plan = changing.reprocess()
    changing.log.undo(1, reason="it was right")
    with pytest.raises(InputError, match="the log has changed"):
        plan.apply()
    assert changing.log.table()["state"].tolist() == ["undone", "applied"]


def test_one_species_may_be_named_without_a_list(changing):
    changing.log.invalidate("xact", species="Fe", reason="tape", now=True, **DAY)
    readings = changing.readings(corrected=True, **DAY)
    assert set(readings.query("flag == 'rejected' and log == '1'")["species"]) == {"Fe"}


def test_a_released_name_that_looks_like_a_formula_is_read_back_as_it_was(changing):
    changing.libraries.rename("dust", "-dust")
    changing.release("r", author="lab", force=True, **DAY)
    assert "-dust" in set(changing.releases.table("r", mean="day")["source"])


def test_the_status_has_the_newest_hour_and_says_when_work_is_due(changing):
    status, hours = changing.status(), changing.contributions()
    assert (status.newest_hour, status.hours) == (hours["time"].max(), hours["time"].nunique())
    assert status.contributions["source"].tolist() == [
        *changing.libraries.show().sources["source"],
        "unexplained",
    ]
    assert (status.warnings, status.unread_readings) == ([], 0)
    changing.libraries.accept()
    assert any("work is still due" in each for each in changing.status().warnings)


def test_the_figures_draw_the_tables_numbers_in_civil_time(town):
    figures, table = town.figures(**DAY), town.contributions(**DAY)
    assert set(figures) == {
        "contributions",
        "intervals",
        "coverage",
        "means",
        "profiles",
        "diurnal_cycles",
        "weekly_cycles",
        "wind",
        "mass_closure",
    }
    (dust,) = figures["contributions"].select_traces({"name": "dust"})
    np.testing.assert_allclose(np.array(dust.y, float), table.query("source == 'dust'")["value"], rtol=1e-3)
    assert (dust.x[0], dust.x[-1]) == ("2025-10-24 00:30", "2025-10-24 23:30")
    with pytest.raises(InputError, match="no pmf results to draw"):
        town.figures(start=2030)


def test_a_change_of_directory_does_not_mix_two_projects(running, tmp_path_factory, monkeypatch):
    other = shutil.copytree(running.folder, tmp_path_factory.mktemp("other"), dirs_exist_ok=True)
    (other / "town" / "site.csv").write_text("time,PM2.5,NOx,WS,WD\n2025-10-24 12:00,999.5,1,1,1\n")
    (other / "network.db").unlink()
    monkeypatch.chdir(running.folder)
    with aerosource.open_network("network.toml", "network.db") as network:
        monkeypatch.chdir(other)
        outcome = network.run()["town"]
    assert (outcome.new_readings, outcome.results_written) == (0, 0)
    assert not (other / "network.db").exists()


@pytest.mark.parametrize("empty", [{"species": []}, {"start": None}, {"reason": None}])
def test_an_empty_argument_never_means_everything_in_the_log(changing, empty):
    with pytest.raises(InputError) as raised:
        changing.log.invalidate("xact", **{"reason": "tape", **DAY, **empty})
    assert [raised.value.parameter] == list(empty)
    assert changing.log.table().empty


def test_a_fit_takes_its_period_as_the_tables_do(town):
    analysis = town.fit(sources=3, starts=1, event_hours=True, start="2025-10-23", end="2025-10-24")
    hours = town.contributions(start="2025-10-23", end="2025-10-24")["time"]
    fitted = pd.to_datetime(analysis.result.contributions.index)
    assert (fitted[0], fitted[-1]) == (hours.min(), hours.max())
    assert len(repr(analysis)) < 2000
    assert len(town.fit(sources=3, starts=1, start="2025-10-28").result.contributions) <= 3 * 24 + 1


def test_a_result_shows_its_fields_and_keeps_names_as_text(changing):
    changing.libraries.rename("dust", "<b>dust")
    library = changing.libraries.show()
    assert f"version: {library.version}" in repr(library)
    assert "&lt;b&gt;dust" in library._repr_html_()
    assert "<b>" not in library._repr_html_()
