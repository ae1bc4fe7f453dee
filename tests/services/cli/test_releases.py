import gzip
import hashlib
import shutil
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from aerosource.api.periods import span_of
from aerosource.outputs.audit.source_identity import names_in
from aerosource.outputs.tables import exports
from aerosource.outputs.tables.means import Averager
from aerosource.outputs.tables.published import Published
from aerosource.simulator.air import TIMEZONE
from aerosource.station.library import Library
from aerosource.store.store import Store
from support.analyst import copy_of, run_on
from support.audits import enter, now, set_cells
from support.commands import command
from support.old_stores import connected, copy_into_layout
from support.stations import SimulatedStation

PERIOD = "--from", "2025-10-20", "--to", "2025-10-26"
HOURS = 7 * 24 + 1  # the clocks go back
TABLES = ["contributions"], ["filled"], ["contributions", "--mean", "day"], ["filled", "--mean", "month"]


def written(station, verb, *words):
    done = station(verb, *words, "--out", out := station.folder / "written.out")
    assert done.status == 0, done.text
    return out.read_bytes()


def refused(station, *words, verb="release"):
    done = station(verb, *words)
    assert done.status == 2, done.text
    return done.text


@pytest.fixture(scope="module")
def corrected(finished, tmp_path_factory):
    """Released, and then corrected in every way."""
    station = SimulatedStation(
        shutil.copytree(finished.folder, tmp_path_factory.mktemp("corrected"), dirs_exist_ok=True)
    )
    station("library accept")
    for instrument in ("xact", "marga", "acsm"):
        enter(station, "invalidate", instrument, "2025-10-21 10:00", 2)
    station.run()
    done = station("release", "autumn", *PERIOD, "--author", "lab", "--note", "=for the ministry")
    assert done.status == 0, done.text
    station.published = [written(station, "export", *words, *PERIOD) for words in TABLES]
    station.then, station.moment = station.export(start=PERIOD[1], end=PERIOD[3]), now()

    for number, instrument in enumerate(("xact", "marga", "acsm"), 1):
        enter(station, "undo", instrument, "2025-10-21 10:00", 2, undoes=number)
        enter(station, "invalidate", instrument, "2025-10-23 10:00", 5)
    enter(station, "rescale", "acsm", "2025-10-22", 48, factor=1.25)
    set_cells(station, "marga.csv", ["2025-10-24 15:00"], **{"NO3-": "7.5"})
    for old, new in (("dust", "soil"), ("traffic", "dust")):
        assert station("library rename", old, new).status == 0
    station.configure("window_days = 4", "window_days = 3")
    station.run()
    return station


def test_a_release_exports_unchanged_after_corrections_and_as_of_gives_what_was_published(corrected):
    for words, then in zip(TABLES, corrected.published, strict=True):
        assert written(corrected, "export", *words, *PERIOD) != then
        assert written(corrected, "releases export", "autumn", *words) == then
        assert written(corrected, "export", *words, *PERIOD, "--as-of", corrected.moment) == then


def test_a_release_outlasts_its_station_and_the_format_of_exports(corrected, tmp_path, monkeypatch):
    monkeypatch.setitem(exports.COLUMNS, "contributions", ["time", "value"])
    (other := tmp_path / "other.toml").write_text(
        corrected.config.read_text().replace("stations.town", "stations.x")
    )
    store = "--store", corrected.folder / "network.db"
    assert command("releases", "export", other, "autumn", "--out", tmp_path / "a.csv", *store).status == 0
    assert (tmp_path / "a.csv").read_bytes() == corrected.published[0]
    assert "soil (was dust)" in command("releases", "compare", other, "autumn", *store).text


def test_the_list_gives_author_note_period_and_digest(corrected):
    text = corrected("releases list").text
    assert "autumn: by lab" in text and "=for the ministry" in text
    assert f"town: {HOURS} hours from 2025-10-20 00:00 up to 2025-10-27 00:00 (Europe/Amsterdam)" in text
    assert hashlib.sha256(corrected.published[0]).hexdigest() in text


def test_the_comparison_follows_renames_and_agrees_with_the_two_exports(corrected):
    then = corrected.then.replace({"source": {"dust": "soil", "traffic": "dust"}})
    then, today = (
        each.pivot(index="time", columns="source", values="value")
        for each in (then, corrected.export(start=PERIOD[1], end=PERIOD[3]))
    )
    written(corrected, "releases compare", "autumn")
    found = pd.read_csv(corrected.folder / "written.out", index_col="source")
    assert found.loc[["soil", "dust"], "released_as"].tolist() == ["dust", "traffic"]
    mass = corrected.export("readings", start=PERIOD[1], end=PERIOD[3]).query("species == 'PM2.5'").value
    for column, hourly in (("mean_then", then), ("mean_now", today)):
        assert found[column].sum() == pytest.approx(mass.mean(), rel=1e-4)
        assert found[column][hourly.columns].tolist() == pytest.approx(hourly.mean().tolist(), abs=0.05)
    with closing(Store(str(corrected.folder / "network.db"))) as store, store.snapshot("town") as snapshot:
        hours = span_of(PERIOD[1], PERIOD[3], TIMEZONE).hours
        reported = Averager(Published.read(snapshot), TIMEZONE).by_name(np.array(hours))
    assert found.mean_now[list(reported)].to_dict() == pytest.approx(reported, rel=1e-4)
    found = found.loc[today.columns]
    assert found[["changed", "added", "lost"]].drop_duplicates().to_numpy().tolist() == [[HOURS - 7, 2, 5]]

    written(corrected, "releases compare", "autumn", "--hourly")
    hours = pd.read_csv(corrected.folder / "written.out", parse_dates=["time"])
    for column, expected in (("value_then", then), ("value_now", today)):
        pd.testing.assert_frame_equal(hours.pivot(index="time", columns="source", values=column), expected)


def test_explain_says_which_revision_a_release_holds(corrected):
    text = corrected("explain", "town", "2025-10-24T14:00").text
    *_, held, newest = text.split("\nRevision ")
    assert "released in 'autumn'" in held and "released" not in newest


def test_a_name_is_never_used_twice(corrected):
    assert "lab made a release 'autumn'" in refused(corrected, "Autumn", *PERIOD, "--force")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda station: station.configure("window_runs = 10", "window_runs = 11"), "other settings"),
        (lambda station: enter(station, "invalidate", "xact", "2025-10-22", 1), "work is still due"),
        (lambda station: enter(station, "invalidate", "xact", "2025-10-22", 1, applied=False), "is pending"),
        (
            lambda station: set_cells(station, "site.csv", ["2025-10-22 10:00"], WS="9.9"),
            "not in the store yet",
        ),
    ],
)
def test_results_that_are_not_up_to_date_are_refused(running, change, cause):
    change(running)
    assert cause in refused(running, "r", *PERIOD)
    assert "no release yet" in running("releases list").text


def stop_at(station, is_there):
    """Catch up as far as a step, as a refitter that is then killed."""

    def look(step):
        if is_there(step):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        run_on(station, 99, look)


@pytest.mark.parametrize("is_there", [lambda step: step.job, lambda step: step.phase.startswith("consol")])
def test_later_days_bear_on_a_release_through_the_draft(running, is_there):
    early = "--from", "2025-10-18", "--to", "2025-10-19"
    enter(running, "rescale", "acsm", "2025-10-26", 24, factor=2)
    assert "work is still due" in refused(running, "r", *early)
    stop_at(running, is_there)
    assert "work is still due" in refused(running, "r", *early)


def test_a_swap_is_not_hidden_by_a_later_correction(running):
    running("library accept")
    running.run()
    assert running("log swap", "xact", "--from", "2025-10-19", "--reason", "new").status == 0
    enter(running, "rescale", "acsm", "2025-10-30", 12, factor=1.1)
    assert "work is still due" in refused(running, "r", "--from", "2025-10-19", "--to", "2025-10-20")


def test_bayesian_results_are_outdated_until_their_own_refit(bayesian, tmp_path):
    station, day = copy_of(bayesian, tmp_path), ("--from", "2025-10-26", "--to", "2025-10-26")
    station("library accept")
    station.run()
    enter(station, "rescale", "xact", "2025-10-26", 24, factor=1.3)
    stop_at(station, lambda step: step.phase.startswith("consol") and step.done == step.total - 1)
    assert "work is still due" in refused(station, "r", *day, "--model", "bamf-hs")
    stop_at(station, lambda step: step.phase.startswith("BAMF+HS"))
    assert "work is still due" in refused(station, "r", *day, "--model", "bamf-hs")
    assert station("release", "r", *day).status == 0


def test_provisional_hours_need_force_which_is_recorded(running):
    month = "--from", "2025-10", "--to", "2025-10"
    assert "72 of its 312 hours are still provisional" in refused(running, "r", *month)
    assert running("release", "r", *month, "--force", "--no-filled").status == 0
    assert "forced: town: 72 of its 312 hours" in running("releases list").text
    assert "No value has changed" in running("releases compare", "r").text
    assert "without the table" in refused(
        running, "r", "filled", "--out", running.folder / "a", verb="releases export"
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["r", "--from", "2024", "--to", "2024", "--force"], "nothing to release"),
        (["r", "--from", "2025"], "--to"),
        ([" r", *PERIOD], "1 to 64 printable"),
        (["r", *PERIOD, "--author", " "], "--author"),
    ],
)
def test_a_bad_release_is_refused(finished, words, message):
    assert message in refused(finished, *words)


@pytest.mark.parametrize(
    "content", [b"no gzip", gzip.compress(b"station,time\n")], ids=["no gzip", "another file"]
)
def test_a_damaged_release_is_not_exported(corrected, tmp_path, content):
    store = shutil.copy(corrected.folder / "network.db", tmp_path)
    with connected(store) as connection:
        connection.exec_driver_sql("UPDATE release_files SET content = ?", (content,))
    text = refused(corrected, "autumn", "--store", store, "--out", tmp_path / "a.csv", verb="releases export")
    assert "does not match its SHA-256" in text and not (tmp_path / "a.csv").exists()


def test_one_release_holds_a_network_on_postgresql(running, postgresql):
    with connected(path := running.folder / "network.db") as connection:  # a second station, just like it
        for table in ("stations", "settings", "libraries", "drafts", "results", "days"):
            connection.exec_driver_sql(f"CREATE TEMPORARY TABLE twin AS SELECT * FROM {table}")
            connection.exec_driver_sql("UPDATE twin SET station = 'bay'")
            connection.exec_driver_sql(f"INSERT INTO {table} SELECT * FROM twin")
            connection.exec_driver_sql("DROP TABLE twin")
    settings = running.config.read_text()
    running.config.write_text(settings.replace("stations.town", "stations.bay") + settings)
    copy_into_layout("head", path, url := postgresql.new_database())
    store = "--store", url

    assert running("release", "both", *PERIOD, "--force", *store).status == 0
    for only in ([], ["--station", "town"]):
        exported = written(running, "export", "contributions", *PERIOD, *only, *store)
        assert written(running, "releases export", "both", *only, *store) == exported
    assert running("releases compare", "both", *store).text.count("No value has changed") == 2
    text = running("explain", "town", "2025-10-24T14:00", *store).text
    assert "released in 'both'" in text and "warning" not in text


def test_a_source_whose_id_is_gone_goes_by_its_name_unless_another_has_taken_that(finished, tmp_path):
    finished("library export", "--out", tmp_path / "library.json")
    earlier = Library.model_validate_json((tmp_path / "library.json").read_text())
    changes = {"dust": {"id": "new"}, "traffic": {"id": "gone", "name": "x"}, "industry": {"name": "traffic"}}
    sources = [each.model_copy(update=changes.get(each.id, {})) for each in earlier.sources]
    names = names_in(earlier.model_copy(update={"sources": sources}), earlier, [])
    by_id = dict(zip((each.id for each in earlier.sources), names, strict=False))
    assert [by_id[each] for each in changes] == ["dust", "traffic (former)", "traffic"]
