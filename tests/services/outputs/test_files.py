"""A file holds what its name says, and is written whole or not at all."""

import gzip
import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from aerosource import InputError, fit, init, write_demo
from aerosource.outputs import file_formats as formats
from aerosource.outputs.grafana.dashboards import write_dashboards
from aerosource.outputs.tables import table_files
from aerosource.outputs.tables.table_files import write_rows
from support.commands import command

NIGHT = {"start": "2025-10-25T23:00Z", "end": "2025-10-26T03:00Z"}  # in which the clocks go back


@contextmanager
def disk_full_after(size):
    """No file may grow past `size` bytes. A write then fails as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "hours": formats.CSV,
        ".hours": formats.CSV,
        "HOURS.CSV": formats.CSV,
        "hours.txt": formats.CSV,
        "hours.2025-03": formats.CSV,
        "tmp.Xa81kQz0Lm": formats.CSV,
        "pm2.5.TSV.GZ": formats.GZIPPED_TSV,
        "hours.gz": formats.GZIPPED_CSV,
        "hours.xlsx.part": formats.WORKBOOK,
    }.items(),
)
def test_the_name_chooses_the_format(name, expected):
    assert formats.format_of(Path(name), formats.TABLE_FORMATS) is expected


@pytest.mark.parametrize(
    ("words", "name", "possible"),
    [
        ("report {}", "x.pdf", ".html for HTML"),
        ("export {} contributions", "x.parquet", ".xlsx for an Excel workbook or .nc for netCDF"),
        ("export {} contributions", "x.nc.gz", ".csv.gz for compressed CSV"),
        ("export {} episodes", "x.nc", "or .xlsx for an Excel workbook"),
        ("export {} log", "x.XLS", ".xlsx"),
        ("scorecard {}", "x.html", ".csv for CSV"),
        ("alerts backtest {}", "x.json", ".csv for CSV"),
        ("library export {}", "x.csv", ".json for JSON"),
        ("releases export {} q1", "x.xlsx", "end the name in .csv for CSV"),
        ("releases compare {} q1", "x.nc4", ".csv for CSV"),
        ("backup {}", "x.sql", ".db for an SQLite file"),
        ("init {}", "x.yaml", ".toml for TOML"),
        ("fit {} --sources 3", "x.xlsx", "name a folder"),
        ("grafana write", "x.json", "name a folder"),
        ("demo", "x.zip", "name a folder"),
        ("report {}", "network.toml/x.html", "is a file, and not a folder"),
        ("report {}", "town", "it is a folder"),
    ],
)
def test_a_name_that_cannot_be_honoured_is_refused_before_the_work(station, words, name, possible):
    """The station has no store and no readings, which any work would complain of."""
    before = contents(station.folder)
    done = command(*words.format(station.config).split(), "--out", station.folder / name)
    assert (done.status, possible in done.text) == (2, True), done.text
    assert contents(station.folder) == before


@pytest.mark.parametrize("what", ["contributions", "readings", "episodes", "log"])
def test_every_format_holds_the_same_table(finished, tmp_path, what):
    with finished.open() as station:
        for name in ("a.csv", "a.TSV", "a.csv.gz", "a.xlsx"):
            rows = station.export(what, tmp_path / name, **NIGHT).rows
    plain = pd.read_csv(tmp_path / "a.csv")
    assert len(plain) == rows
    assert gzip.decompress((tmp_path / "a.csv.gz").read_bytes()) == (tmp_path / "a.csv").read_bytes()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.TSV", sep="\t"), plain)
    sheet = pd.read_excel(tmp_path / "a.xlsx", what)
    for name in sheet.select_dtypes("datetime"):
        sheet[name] = sheet[name].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    pd.testing.assert_frame_equal(sheet, plain, check_dtype=False, check_exact=True)


def test_a_workbook_keeps_text_as_text_and_shows_that_its_times_are_utc(tmp_path):
    texts = ["=1+1", "-2", "#N/A", "007", "µ\x1b"]
    time = pd.Timestamp("2025-03-01 08:00", tz="Asia/Taipei")
    table = pd.DataFrame({"text": texts, "time": time, "value": [1 / 3, np.nan, np.inf, -1, 0]})
    write_rows(tmp_path / "a.xlsx", "a", list(table), [table], "%.3g")
    text, times, values = (column[1:] for column in load_workbook(tmp_path / "a.xlsx").active.columns)
    assert [(cell.value, cell.data_type) for cell in text] == [
        (each, "s") for each in [*texts[:4], "µ\ufffd"]
    ]
    assert (times[0].value, times[0].number_format.endswith('"UTC"')) == (datetime(2025, 3, 1), True)
    assert [cell.value for cell in values] == [0.333, None, "inf", -1, 0]


def test_a_table_that_excel_cannot_hold_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="1,048,576 rows that Excel holds"):
        write_rows(tmp_path / "a.xlsx", "a", ["x"], [pd.DataFrame({"x": np.zeros(2**19)})] * 2, "%g")
    assert not contents(tmp_path)
    monkeypatch.setattr(table_files, "EXCEL_ROWS", 4)
    assert write_rows(tmp_path / "a.xlsx", "a", ["x"], [pd.DataFrame({"x": [1, 2, 3]})], "%g") == 3


@pytest.mark.parametrize("out", ["-", "/dev/stdout"])
def test_standard_output_gets_the_file_and_nothing_else(finished, tmp_path, capfd, out):
    words = "library", "export", finished.config, "--out"
    command(*words, tmp_path / "a.json")
    os.write(1, b"before\n")
    assert command(*words, out).status == 0
    assert capfd.readouterr().out == "before\n" + (tmp_path / "a.json").read_text()


def test_what_a_command_says_goes_to_standard_error_when_its_file_is_standard_output(tmp_path):
    (tmp_path / "a.csv").write_text("time,Fe\n2025-01-13 10:00,1.5\n2025-01-13 11:00,2.5\n")
    words = [sys.executable, "-m", "aerosource", "init", "a.csv", "--out", "-"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.stdout == init(tmp_path / "a.csv", tmp_path / "n.toml").path.read_text()
    assert "assumed clock" in done.stderr


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", ["a.nc", "a.csv", "a.csv.gz", "a.xlsx"])
def test_a_full_disk_is_an_error_that_keeps_the_older_file(finished, tmp_path, name):
    (tmp_path / name).write_text("older")
    with finished.open() as station:
        station.status()  # opens the store
        with disk_full_after(200), pytest.raises(InputError, match=f"{name}: cannot be written: File too"):
            station.export("contributions", tmp_path / name, **NIGHT)
    assert contents(tmp_path) == {tmp_path / name: b"older"}


def test_a_folder_is_never_left_with_some_old_files_and_some_new(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((30, 5)) + 1, columns=["Fe", "Cu", "Zn", "K", "Ca"])
    table.to_csv(tmp_path / "con.csv", index=False)
    (table / 10).to_csv(tmp_path / "unc.csv", index=False)
    writers = {
        "summary.json": lambda out: fit(
            tmp_path / "con.csv", tmp_path / "unc.csv", sources=2, starts=1, out=out
        ),
        "network.json": lambda out: write_dashboards(out, "a"),
        "harbour/site.csv": write_demo,
    }
    for name, write in writers.items():
        out = tmp_path / Path(name).stem
        out.mkdir()
        if write is not write_demo:
            (out / name).write_text("older")
        before = contents(out)
        with disk_full_after(20_000), pytest.raises(InputError, match=f"{out}: cannot be written"):
            write(out)
        assert contents(out) == before


def test_a_file_that_is_replaced_keeps_its_permissions(tmp_path):
    (tmp_path / "a.csv").touch(0o600)
    write_rows(tmp_path / "a.csv", "a", ["x"], [], "%g")
    assert ((tmp_path / "a.csv").stat().st_mode & 0o777, (tmp_path / "a.csv").read_text()) == (0o600, "x\n")
