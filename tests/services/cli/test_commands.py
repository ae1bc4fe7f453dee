import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from support.commands import command, says
from support.old_stores import copy_into_layout
from support.processes import influx_settings
from support.scorecards import try_only_short_gaps

ROOT = Path(__file__).parents[3]


def test_help_loads_none_of_the_heavy_libraries():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "aerosource", "--help"], capture_output=True, text=True
    )
    assert "demo" in done.stdout
    assert "typer" in done.stderr
    assert not re.search(r"\| +(numpy|pandas|numba|sqlalchemy|pydantic|plotly)$", done.stderr, re.MULTILINE)


def test_check_shows_what_it_understood_and_stores_nothing(station):
    station.deliver(2)
    station.configure('format = "xact"', 'format = "xact"\ninlet = "PM10"')
    station.configure('interval = "30min"', 'interval = "30min"\ninlet = "PM1"')
    done = station("check")
    assert done.status == 0
    for text in ("stamped at the end of 30 min", "2 × calibration", "3 more days", "the inlets differ"):
        assert text in done.text
    assert re.search(r"xact +Cd .* bad", done.text)
    assert not (station.folder / "network.db").exists()


@pytest.mark.parametrize("words", [["check"], ["run", "--once"]])
def test_patterns_that_match_nothing_are_an_error(station, words):
    done = station(*words)
    assert (done.status, "no file matches 'town/xact*.csv'" in done.text) == (2, True)


def test_status_shows_bad_rows_the_library_and_the_newest_hour(running):
    with running.path("site.csv").open("a") as file:
        file.write("yesterday,1,2,3,4\n")
    assert "site.csv, line 314: rejected" in says(running, "run", "--once")
    text = running("status").text
    for expected in ("site.csv, line 314: rejected", "library draft-10d", "newest hour 2025-10-30T23:00:00Z"):
        assert expected in text


@pytest.mark.parametrize(
    ("what", "columns"),
    [
        ("readings", "station time end instrument species value uncertainty flag reason"),
        ("filled", "station time instrument species value lower upper origin"),
        ("contributions", "station time source value lower upper state library"),
        ("profiles", "station library window_end source instrument species value lower upper"),
    ],
)
def test_exports_keep_their_contract(finished, what, columns):
    table = finished.export(what)
    assert list(table)[: len(columns.split())] == columns.split()
    if what == "readings":
        assert set(table.flag) == {"valid", "below_limit", "rejected"}
        assert table.value[table.flag != "rejected"].notna().all()
    else:
        assert table.value.between(table.lower, table.upper).all()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--station", "twon"], "the nearest is 'town'"),
        (["--as-of", "yesterday"], "is not a time"),
        (["--out", "network.db"], "the settings file or the store"),
        (["--out", "town/site.csv"], "would be taken for a file of 'site'"),
    ],
)
def test_a_bad_export_is_refused_and_overwrites_nothing(running, monkeypatch, words, message):
    monkeypatch.chdir(running.folder)
    Path("old.out").write_text("kept")
    done = running("export", "contributions", "--out", "old.out", *words)
    assert (done.status, message in done.text, Path("old.out").read_text()) == (2, True, "kept")


def test_the_demo_does_not_overwrite_a_users_settings(tmp_path):
    (tmp_path / "network.toml").write_text("mine")
    assert command("demo", "--out", tmp_path).status == 2
    assert (tmp_path / "network.toml").read_text() == "mine"


def test_the_settings_in_the_readme_work(station):
    station.deliver(1)
    (station.folder / "xact").mkdir()
    station.path("xact.csv").rename(station.folder / "xact" / "xact.csv")
    station.path("site.csv").rename(station.folder / "site.csv")
    station.config.write_text(re.search(r"```toml\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1])
    assert "49 new readings" in says(station, "run", "--once")


def test_status_prints_a_name_that_looks_like_markup_as_it_is(running):
    name = '=</script>[bold]<b>a,"b"'
    says(running, "library rename", "dust", name)
    assert name in says(running, "status")


def test_a_stale_export_and_a_short_period_are_pointed_out(running, tmp_path):
    words = (
        "export",
        "contributions",
        "--out",
        tmp_path / "o.out",
        "--mean",
        "day",
        "--from",
        "2025-10-20T03:00",
    )
    fresh = says(running, *words)
    assert "cover 87.5% of 2025-10-20" in fresh and "warning" not in fresh
    running.accept("draft-5d")
    assert says(running, *words).count("work is still due") == 1
    refused = running("export", "log", "--first", "--out", tmp_path / "o.out")
    assert (refused.status, "use --as-of" in refused.text) == (2, True)


def test_a_report_says_how_its_period_was_understood(finished, tmp_path):
    period = "--from", "2025-10-21", "--to", "2025-10-27"
    said = says(finished, "report", "--out", tmp_path / "r.html", "--no-scorecard", "--limit", 10, *period)
    assert "from 2025-10-21 00:00 up to 2025-10-28 00:00 (Europe/Amsterdam)" in said


def test_the_scorecard_is_printed_and_written(finished, tmp_path, monkeypatch):
    try_only_short_gaps(monkeypatch)
    said = " ".join(says(finished, "scorecard", "--no-refits", "--out", tmp_path / "scores.csv").split())
    assert re.search(r"dust \d+ .* that the sources explain \d+%", said)
    assert re.search(r"Gases held out: passed .* traffic r = 0.\d+ with NOx", said) and "Dropping" not in said
    assert "KNN" in said and "KNN" in (tmp_path / "scores.csv").read_text()


def test_a_station_with_no_results_has_no_scorecard(station):
    station.deliver(2)
    assert "3 more days" in says(station, "run", "--once")
    assert "no results yet" in says(station, "scorecard")


def test_migrate_names_the_layout_that_it_found(finished, tmp_path):
    copy_into_layout("0001", finished.folder / "network.db", str(tmp_path / "old.db"))
    assert "migrated from 0001" in says(finished, "migrate", "--store", tmp_path / "old.db")


def test_a_rebuild_of_influxdb_counts_its_stations(running, influxdb, monkeypatch):
    monkeypatch.setenv("AEROSOURCE_INFLUXDB_TOKEN", influxdb.token)
    running.config.write_text(running.config.read_text() + influx_settings(influxdb, uuid.uuid4().hex))
    assert "was rebuilt for 1 of 1 stations" in says(running, "influxdb rebuild")


@pytest.mark.parametrize(
    "words", [["status"], ["explain", "town", "2025-10-19T12:00"]], ids=lambda words: words[0]
)
def test_a_command_that_fits_nothing_imports_nothing_for_a_fit_or_a_migration(finished, words):
    command = [sys.executable, "-X", "importtime", "-m", "aerosource", words[0], finished.config, *words[1:]]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "sqlalchemy" in imported and not {"numba", "scipy.optimize", "scipy.stats", "alembic"} & {
        *imported
    }
