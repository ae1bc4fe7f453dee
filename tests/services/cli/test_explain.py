import re
import shutil

import numpy as np
import pandas as pd
import pytest

from aerosource.station.state import station as engine
from aerosource.store import rows
from support.audits import REPROCESSED_SITE, enter, now, set_cells
from support.commands import command
from support.old_stores import connected
from support.stations import SimulatedStation

HOUR, IN_UTC = "2025-10-24T14:00", "2025-10-24 12:00"
MARGA_STAMP = "2025-10-24 15:00"


def explain(station, *options, time=HOUR):
    done = station("explain", "town", time, *options)
    assert done.status == 0, done.text
    return done.text


def cells(text, section, first):
    """The first row of that section's table that starts so."""
    lines = text.partition(f"\n{section}\n")[2].splitlines()
    return next(row for line in lines if (row := re.split(r"\s{2,}", line.strip()))[0] == first)


def causes(text, revision):
    own = text.partition(f"\nRevision {revision}:")[2].partition("\nRevision")[0]
    return re.findall(r"· (.*)", own)


def at_the_hour(table):
    return table[table["time"] == pd.Timestamp(IN_UTC, tz="UTC")]


@pytest.fixture(scope="module")
def story(finished, tmp_path_factory):
    """The hour gets its revisions 3, 4 and 5 from these three runs."""
    station = SimulatedStation(
        shutil.copytree(finished.folder, tmp_path_factory.mktemp("story"), dirs_exist_ok=True)
    )
    station("library accept")

    set_cells(station, "marga.csv", [MARGA_STAMP], **{"NO3-": "1.234", "SO42-": ""})
    enter(station, "rescale", "acsm", IN_UTC, 1, factor=1.25)
    station.run()
    station.after_the_third = now()

    set_cells(station, "marga.csv", ["2025-10-23 09:00", "2025-10-23 10:00"], **{"NO3-": "7.5"})
    enter(station, "undo", "acsm", IN_UTC, 1, undoes=1)
    enter(station, "invalidate", "xact", "2025-10-18", 1)  # which the hour does not rest on
    station.run()

    station.configure("detection_limit = 0.045", "detection_limit = 0.045\ninlet = 'PM1'")
    station.configure("window_runs = 10", "window_runs = 11")
    station.run()
    station("library rename", "dust", "soil")
    station.text = explain(station)
    return station


def test_the_numbers_are_those_of_the_export(story):
    assert "revision 5 of 5: consolidated" in story.text and "warning" not in story.text
    for row in at_the_hour(story.export()).itertuples():
        _, value, interval, basis, *_ = cells(story.text, "Result", row.source)
        shown = [float(each) for each in (value, *interval.split(" to "))]
        assert shown == pytest.approx([row.value, row.lower, row.upper], rel=1e-3)
        assert basis == row.basis
    filled = at_the_hour(story.export("filled")).set_index("species").loc["SO42-"]
    _, value, _, origin = cells(story.text, "Species", "SO42-")
    assert (float(value), origin) == (pytest.approx(filled["value"], rel=1e-3), "filled")
    assert re.search(r"SO42- \d+%\*", cells(story.text, "Result", "sulfate")[-1])
    assert "soil was named 'dust' at the time" in story.text


def test_a_reading_is_traced_to_its_line(story):
    file, line = cells(story.text, "Readings", "marga")[-1].split(":")
    assert (story.folder / file).read_text().splitlines()[int(line) - 1].startswith(MARGA_STAMP)


def test_each_step_names_its_own_causes_and_no_other(story):
    refits = "refits: 4 of 4 repeated because their inputs changed"
    entry = "log entry 1, acsm: rescale by 1.25 (lab: why 1)"
    library, state, profiles = causes(story.text, 2)
    assert re.match(r"library draft-5d-\w+ → draft-10d-\w+: the draft was fitted to 10 days", library)
    assert state.startswith("provisional → consolidated") and "the mean of 4 refits" in profiles
    assert causes(story.text, 3) == [
        "readings of marga in this hour: 1 changed (town/marga.csv:158)",
        f"{entry} was applied to this hour",
        refits,
    ]
    assert causes(story.text, 4) == [
        "readings of marga in other hours that it depends on: 2 changed (2025-10-23 08:00 to 10:00)",
        f"{entry} was undone in this hour by entry 2 (lab: why 2)",
        refits,
    ]
    assert causes(story.text, 5) == [
        "settings: marga.inlet not set → PM1",
        "settings: window_runs 10 → 11",
        refits,
    ]


def test_an_earlier_revision_shows_the_readings_log_and_settings_of_its_time(story, finished):
    stated = at_the_hour(finished.export("filled")).set_index("species")["value"]
    second, third = (explain(story, "--revision", n, "--all").partition("\nRevision 1")[0] for n in (2, 3))
    assert float(cells(second, "Species", "NO3-")[1]) == pytest.approx(stated["NO3-"], rel=1e-3)
    assert "log entry" not in second and "window_runs = 10" in second and "window_runs = 11" in story.text
    assert cells(third, "Species", "NO3-")[1] == "1.234"
    _, used, _, _, before = cells(third, "Species", "mz44")
    assert [float(used), float(before)] == pytest.approx(stated["mz44"] * np.array([1.25, 1]), rel=1e-3)
    assert "rescale by 1.25 (lab: why 1), applied" in third


def test_as_of_hides_what_came_later_and_a_printed_commit_time_finds_its_revision(story):
    then = explain(story, "--as-of", story.after_the_third)
    assert "revision 3 of 3" in then and "soil" not in then and "was undone" not in then
    printed = re.search(r"Revision 4: .* committed (\S+)", story.text)[1]
    assert "revision 4 of 4" in explain(story, "--as-of", printed)


def test_a_source_shows_the_mean_of_the_profiles_that_were_used(finished):
    profiles = finished.export("profiles").query("source == 'dust' and species == 'Si'")
    windows = profiles[profiles["window_end"].between("2025-10-25", "2025-10-28T01")]
    *_, used, own, _ = cells(text := explain(finished, "--source", "dust"), "Species", "Si")
    assert len(windows) == 4 and float(used) == pytest.approx(windows["value"].mean(), rel=1e-3)
    assert float(own) == pytest.approx(profiles[profiles["window_end"].isna()]["value"].item(), rel=1e-3)
    assert "sulfate" not in text


def test_a_bayesian_hour_names_its_refit(bayesian):
    text = explain(bayesian, "--model", "bamf-hs", time="2025-10-28T14:00")
    assert "those of the refit ending 2025-10-30 01:00" in text and "warning" not in text


def test_suspect_outranked_and_invalidated_readings_are_told_apart(running, monkeypatch):
    running("library accept")
    stuck = [f"2025-10-24 {hour:02}:00" for hour in range(8, 18)]
    set_cells(running, "marga.csv", stuck, **{"SO42-": "2.345"})
    site = pd.read_csv(running.path("site.csv"), dtype=str)
    site[site["time"] == IN_UTC].assign(**{"PM2.5": "9.5"}).to_csv(running.path("final.csv"), index=False)
    running.config.write_text(running.config.read_text() + REPROCESSED_SITE)
    enter(running, "invalidate", "xact", IN_UTC, 1)
    monkeypatch.setattr(rows, "__version__", "9.9")
    running.run()

    text = explain(running)
    assert "warning" not in text
    assert "left out as suspect (stuck), from marga: SO42- 2.345" in text
    assert cells(text, "Readings", "site")[2] == "superseded by reprocessed files"
    assert cells(text, "Readings", "site:reprocessed")[2:] == ["valid", "town/final.csv:2"]
    assert cells(text, "Readings", "xact")[2] == "rejected (invalidated: log entry 1)"
    assert "PM2.5 9.5 µg/m³" in text
    assert {
        "readings of site in this hour: 1 superseded by reprocessed files (town/site.csv:158)",
        "readings of site:reprocessed in this hour: 1 new (town/final.csv:2)",
        "log entry 1, xact: invalidate (lab: why 1) was applied to this hour",
    } < set(causes(text, 3))
    assert causes(text, 3)[-1].endswith("→ 9.9")


def test_a_late_instrument_is_absent_from_the_first_issue_and_is_its_cause(live):
    live.deliver_all_but(0, files=["xact.csv", "site.csv", "acsm_org.csv", "acsm_err.csv"])
    live.run()
    live.deliver_all_but(0)
    live.run()
    hour = f"{live.air.site.index[-3]:%Y-%m-%dT%H:%M}Z"
    first, newest = explain(live, "--revision", 1, time=hour), explain(live, time=hour)
    assert cells(first, "Readings", "marga")[2] == "no reading"
    assert cells(newest, "Readings", "marga")[2] == "valid"
    assert "warning" not in newest
    last = newest.count("\nRevision ")  # soon after midnight, a refit comes between
    assert any(each.startswith("readings of marga in this hour: 1 new") for each in causes(newest, last))


def test_a_draft_that_is_fitted_anew_is_traced_to_its_readings_and_a_new_method_is_named(
    running, monkeypatch
):
    set_cells(running, "marga.csv", ["2025-10-18 09:00"], **{"NO3-": "7.5"})  # in no window of the hour
    monkeypatch.setattr(engine, "METHOD", engine.METHOD + 1)
    running.run()
    readings, method, library, _ = causes(explain(running), 3)
    assert readings.endswith("1 changed (2025-10-18 08:00 to 09:00)")
    assert "new version of the method" in method and "the draft was refitted to 10 days" in library


def test_readings_that_do_not_match_the_revision_are_not_passed_off_as_its_own(running):
    with connected(running.folder / "network.db") as connection:
        connection.exec_driver_sql("DELETE FROM readings WHERE origin = 'town/marga.csv:158'")
    text = explain(running)
    assert "do not give this revision's fingerprint" in text and "not established" in causes(text, 2)[0]


def test_a_station_that_has_left_the_settings_is_explained_alike(finished, tmp_path):
    (other := tmp_path / "other.toml").write_text(
        finished.config.read_text().replace("stations.town", "stations.x")
    )
    done = command("explain", other, "town", HOUR, "--store", finished.folder / "network.db")
    assert done.text == explain(finished)


@pytest.mark.parametrize(
    ("time", "options", "why"),
    [
        ("2025-11-24T14:00", [], "readings run from 2025-10-18 02:00 up to 2025-10-31 01:00"),
        (HOUR, ["--as-of", "2025-12-01"], "its first revision was committed later"),
        (HOUR, ["--model", "bamf-hs"], "'bayesian_days' is 0"),
    ],
)
def test_an_hour_with_no_result_says_why(finished, time, options, why):
    assert why in explain(finished, *options, time=time)


def test_an_hour_before_any_library_says_so(station):
    station.deliver(2)
    station.run()
    assert "too little data to commission" in explain(station, time="2025-10-18T14:00")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["twon", HOUR], "the nearest is 'town'"),
        (["town", "2025-10"], "more than a day"),
        (["town", "2025-10-26T02:30"], "the clocks change"),
        (["town", HOUR, "--revision", 3], "its newest is 2"),
        (["town", HOUR, "--source", "dusk"], "the nearest is 'dust'"),
    ],
)
def test_a_bad_question_is_refused(finished, words, message):
    done = finished("explain", *words)
    assert done.status == 2 and message in done.text


def test_minutes_that_follow_a_result_do_not_hide_those_that_it_used(live):
    hour = live.air.site.index[-3]
    live.add('[stations.town.instruments.gas]\nformat = "table"\nfiles = "town/gas.csv"\nclock = "UTC"\n')
    live.add('stamp = "start"\ninterval = "1min"\nunit = "ug/m3"\nspecies = []\ntracers = ["CO"]\n')
    live.deliver_all_but(2)
    for minutes in (57, 60):
        lines = (f"{hour:%Y-%m-%d %H}:{minute:02},{200 + minute}\n" for minute in range(minutes))
        live.path("gas.csv").write_text("time,CO\n" + "".join(lines))
        live.run()
    text = explain(live, "--revision", 1, time=f"{hour:%Y-%m-%dT%H:%M}Z")
    assert cells(text, "Readings", "gas")[2] == "57 valid" and "warning" not in text
