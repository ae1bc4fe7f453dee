import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tomlkit

from aerosource import open_network
from aerosource.errors import InputError
from aerosource.text import LONGEST_LINE
from support.commands import command
from support.following import TABLE

START = pd.Timestamp("2025-01-13", tz="UTC")


def settings_in(folder, **instruments):
    path = folder / "network.toml"
    path.write_text(tomlkit.dumps({"stations": {"s": {"timezone": "UTC", "instruments": instruments}}}))
    return path


def checked(folder, **keys):
    return open_network(settings_in(folder, i=TABLE | keys))["s"].check()


def write_hours(path, hours, **columns):
    times = pd.Index(START + pd.to_timedelta(hours, "h"), name="time")
    pd.DataFrame(columns, index=times).to_csv(path)


def test_the_tables_hold_numbers_and_times_and_no_store_is_made(tmp_path, capsys):
    iron, status = ["1", "3", "<1", "", "7", "5"], ["ok"] * 4 + ["cal", "ok"]
    write_hours(tmp_path / "a.csv", [0, 1, 2, 3, 4, 7], Fe=iron, Status=status)
    check = checked(tmp_path)
    assert (check.errors, check.files_found) == ((), {"i": 1})
    assert check.instruments.to_numpy().tolist() == [
        ["i", 6, 4, 1, 1, 0.5, START, START + pd.Timedelta(hours=8), ""]
    ]
    assert str(check.instruments["start"].dt.tz) == "UTC"
    assert check.reasons.to_numpy().tolist() == [["i", "rejected", "routine: Status cal", 1]]
    species = check.species[["species", "coverage", "below_limit", "median"]]
    assert species.to_numpy().tolist() == [["Fe", 0.5, 0.25, 2]]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.csv", "network.toml"]
    assert capsys.readouterr() == ("", "")


def test_an_instrument_with_no_sample_has_a_row_and_empty_tables_keep_their_columns(tmp_path):
    (tmp_path / "a.csv").write_text("time,Fe\n")
    check = checked(tmp_path)
    assert check.instruments["samples"].tolist() == [0]
    assert check.instruments[["coverage", "start", "end"]].isna().all(axis=None)
    assert (len(check.species), check.species["median"].dtype) == (0, float)
    assert (len(check.reprocessed), str(check.reprocessed["start"].dt.tz)) == (0, "UTC")
    assert "–" in command("check", tmp_path / "network.toml").text


def test_each_reprocessed_file_has_a_row_and_the_command_shows_the_last_twelve(tmp_path):
    write_hours(tmp_path / "a.csv", range(80), Fe=np.arange(80) % 7 + 1.5)
    for day in range(14):
        write_hours(tmp_path / f"final_{day:02}.csv", 4 * day + np.array([0, 1, 3]), Fe=[2.5, 3.5, 1.5])
    table = checked(tmp_path, reprocessed={"files": "final_*.csv"}).reprocessed
    counts = table[["readings", "not_used", "raw_replaced", "raw_dropped"]].to_numpy().tolist()
    assert counts == [[3, 0, 3, 1]] * 14 + [[42, 0, 42, 14]]
    assert table["file"].isna().tolist() == [False] * 14 + [True]
    assert table["end"].iloc[-1] == START + pd.Timedelta(hours=56)
    text = command("check", tmp_path / "network.toml").text
    assert [each in text for each in ("final_01.csv", "final_02.csv", "all 14 ")] == [False, True, True]


def test_only_the_last_year_of_a_long_record_is_described(tmp_path):
    write_hours(tmp_path / "a.csv", np.arange(-9000, 0), Fe=np.arange(9000) % 7 + 1.5)
    check = checked(tmp_path)
    assert (check.last_year_only, check.instruments["samples"].tolist()) == (("i",), [366 * 24 + 1])


def test_a_file_that_is_refused_is_an_error_in_the_result(tmp_path):
    (tmp_path / "a.csv").write_text("time,Fe\n" + "x" * (LONGEST_LINE + 1))
    check = checked(tmp_path)
    assert "line 2: longer than the limit" in check.errors[0]
    assert check.instruments is None


def test_the_command_refuses_a_file_without_loading_the_slow_libraries(tmp_path):
    (tmp_path / "a.csv").write_text("time,Fe\n" + "x" * (LONGEST_LINE + 1))
    words = [sys.executable, "-X", "importtime", "-m", "aerosource", "check", settings_in(tmp_path, i=TABLE)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "longer than the limit" in done.stderr, "numpy" in loaded) == (2, True, True)
    assert not loaded & {"pandas", "scipy", "numba", "sqlalchemy"}


def test_an_unknown_station_is_refused(tmp_path):
    with pytest.raises(InputError, match="the nearest is 's'"):
        open_network(settings_in(tmp_path, i=TABLE))["t"].check()


def test_it_says_that_the_readings_suffice_and_nothing_of_work_that_is_due(tmp_path):
    write_hours(tmp_path / "a.csv", range(400), Fe=np.arange(400) + 1.5)
    assert checked(tmp_path).library == "there are enough readings to fit a library"
