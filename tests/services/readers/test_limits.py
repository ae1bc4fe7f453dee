import gzip
import resource
import subprocess
import sys
import zipfile

import h5py
import pytest

from aerosource import fit, init
from aerosource.analysis.data_table import TableFile
from aerosource.errors import InputError
from aerosource.text import LARGEST_FILE, LONGEST_LINE, MOST_COLUMNS, MOST_LINES
from support.following import Folder
from support.instrument_files import MADE
from support.oversized import (
    MAIN,
    STRINGS,
    STYLES,
    hourly_rows,
    write_far_formatting,
    write_netcdf,
    write_workbook,
)

ROW = "2025-01-13 10:00,1.5\n"


@pytest.mark.parametrize("keys", [made.settings() for made in MADE.values()], ids=MADE)
def test_each_reader_refuses_a_file_or_line_past_the_limit(tmp_path, keys):
    folder, first = Folder(tmp_path, keys), "200 1001\n" if keys["format"] == "ebas" else "\n"
    assert (
        "line 2: longer than the limit of 1,000,000"
        in folder.write(first + "x" * (LONGEST_LINE + 1)).complaints
    )
    assert "limit of 2,000,000 lines" in folder.write(first + "\n" * MOST_LINES).complaints
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    assert "limit of 256 MB" in folder.scan().complaints


def test_a_table_at_the_limit_of_columns_is_read_and_one_past_it_is_refused(tmp_path):
    def table(columns):
        return (
            "time,"
            + ",".join(f"s{j}" for j in range(columns - 1))
            + "\n"
            + ROW[:16]
            + ",1.5" * (columns - 1)
            + "\n"
        )

    folder = Folder(tmp_path).write(table(MOST_COLUMNS))
    assert len(folder.readings[0].names) == MOST_COLUMNS - 1
    assert "5,001 columns are more than the limit" in folder.write(table(MOST_COLUMNS + 1)).complaints
    with pytest.raises(InputError, match="more than the limit"):
        TableFile(tmp_path / "a.csv")


def test_a_line_at_the_limit_is_only_a_bad_row(tmp_path):
    folder = Folder(tmp_path).write("time,Fe\n" + "\0" * LONGEST_LINE + "\n" + ROW)
    assert (folder.column("Fe"), folder.last.errors) == ([1.5], [])


def test_a_workbook_counts_with_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr("aerosource.text.LARGEST_FILE", 2**20)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", " " * 2**21)
    assert "larger than the limit" in Folder(tmp_path, files="*.xlsx").scan().complaints


ARM = {"format": "arm", "files": "*.nc"}


def test_the_command_refuses_small_files_that_stand_for_huge_ones_within_1_gb(tmp_path):
    write_netcdf(tmp_path / "a.nc")
    write_far_formatting(tmp_path / "a.xlsx")
    (tmp_path / "n.toml").write_text(
        '[stations.s]\ntimezone = "UTC"\n[stations.s.instruments]\na = {format = "arm", files = "a.nc"}\n'
        'b = {format = "table", files = "a.xlsx", clock = "UTC", stamp = "start", unit = "ug/m3"}\n'
    )
    done = subprocess.run(
        [sys.executable, "-m", "aerosource", "check", tmp_path / "n.toml"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )
    assert done.returncode == 2
    assert "a.nc: more than the limit of 2,000,000 entries along" in done.stderr
    assert "a.xlsx: its rows span more than the limit of 500,000,000 cells" in done.stderr


@pytest.mark.parametrize(
    ("declared", "limit"),
    [
        ({"times": 10**6}, "1,000,000 entries"),
        ({"times": 10, "other": (10**4, 10**4)}, "limit of 10,000,000"),
        ({"times": 10, "chunk": 10**8}, "limit of 256 MB"),
        ({"times": 10, "other": (1000, 1000), "chunk": 1}, "1,000,000 chunks"),
    ],
    ids=["times that are not there", "another dimension", "a huge chunk", "tiny chunks"],
)
def test_a_netcdf_file_counts_with_all_that_it_declares(tmp_path, declared, limit):
    write_netcdf(tmp_path / "a.nc", **declared)
    assert limit in Folder(tmp_path, ARM).scan().complaints
    with pytest.raises(InputError, match=limit):
        init(tmp_path / "a.nc", tmp_path / "n.toml")


def test_a_netcdf_file_cannot_take_its_values_from_another_file(tmp_path):
    (tmp_path / "other").write_bytes(bytes(80))
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file.create_dataset("sulfate", (10,), "f8", external=str(tmp_path / "other"))
    assert "are in other files" in Folder(tmp_path, ARM).scan().complaints


WORKBOOKS = {
    "a far-off row": ({"rows": ['<row r="2000000000"/>']}, "limit of 2,000,000 lines"),
    "values in far corners": (
        {"rows": ['<row r="1000000"><c r="ALL1000000"><v>1</v></c></row>']},
        "rows span more than",
    ),
    "cells with no place": ({"rows": ["<row>", "<c/>" * 20_000, "</row>"]}, "limit of 5,000"),
    "a value far to the right": ({"rows": hourly_rows(3, '<c r="XFD{}"><v>1</v></c>')}, "limit of 5,000"),
    "short rows under a wide one": (
        {"rows": ['<row><c r="GJH2"><v>1</v></c></row>', "<row><c><v>1</v></c></row>" * 2100]},
        "limit of 10,000,000",
    ),
    "shared texts": ({"parts": {STRINGS: f"<sst {MAIN}>{'<si/>' * 4 * 10**6}</sst>"}}, "100 times its size"),
    "styles": ({"parts": {STYLES: f"<styleSheet>{'<xf/>' * 500_001}</styleSheet>"}}, "its styles take more"),
    "entities": ({"parts": {STRINGS: '<!DOCTYPE sst [<!ENTITY a "b">]><sst/>'}}, "declares XML entities"),
}


@pytest.mark.parametrize(("content", "limit"), WORKBOOKS.values(), ids=WORKBOOKS)
def test_a_workbook_counts_with_all_that_it_stands_for(tmp_path, content, limit):
    write_workbook(tmp_path / "a.xlsx", **content)
    assert limit in Folder(tmp_path, files="*.xlsx").scan().complaints


def test_fit_and_init_have_the_same_limits(tmp_path):
    write_workbook(path := tmp_path / "a.xlsx", ['<row r="2000000000"/>'])
    for use in (lambda: fit(path, path, sources=2), lambda: init(path, tmp_path / "n.toml")):
        with pytest.raises(InputError, match="limit of 2,000,000 lines"):
            use()


@pytest.mark.parametrize("dimension", ["", "A1", "A1:XFD1048576"])
def test_stray_formatting_and_false_dimensions_change_nothing(tmp_path, dimension):
    last = '<row r="1048576"><c r="XFD1048576" s="0"/></row>'
    rows = [*hourly_rows(700, '<c r="XFD{}" s="0"/>'), last]
    write_workbook(tmp_path / "a.xlsx", rows, dimension, {"xl/media/logo.png": b"\x89PNG"})
    folder = Folder(tmp_path, files="*.xlsx").scan()
    assert (folder.column("Fe"), folder.complaints) == ([row % 7 + 0.5 for row in range(2, 702)], "")


def test_the_csv_of_a_sheet_with_stray_formatting_is_read(tmp_path):
    lines = "time,Fe,Cu", "2025-01-13 10:00,1.5,2", "2025-01-13 11:00,2.5,"
    folder = Folder(tmp_path).write("".join(line + "," * 16_381 + "\r\n" for line in lines))
    assert (folder.column("Fe"), folder.complaints) == ([1.5, 2.5], "")


def test_text_that_would_be_a_huge_table_of_empty_cells_is_refused(tmp_path):
    names = [f"s{each}" for each in range(4000)]
    wide = f"time,{','.join(names)}\n{ROW[:16]}{',1' * 4000}\n" + ROW * 3000
    long = "time,species,value\n" + "".join(
        f"{2000 + i // 24}-01-13 {i % 24:02}:00,{name},1\n" for i, name in enumerate(names)
    )
    for text in (wide, long):
        assert "limit of 10,000,000" in Folder(tmp_path).write(text).complaints


def test_a_long_text_counts_once_for_each_cell_that_shares_it(tmp_path, monkeypatch):
    monkeypatch.setattr("aerosource.text.LARGEST_FILE", 2**20)
    strings = {STRINGS: f"<sst {MAIN}><si><t>{'a' * 30_000}</t></si></sst>"}
    write_workbook(tmp_path / "a.xlsx", ['<row><c t="s"><v>0</v></c></row>'] * 40, parts=strings)
    assert "larger than the limit" in Folder(tmp_path, files="*.xlsx").scan().complaints


def test_a_compressed_file_is_not_unpacked(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(ROW.encode()))
    assert "unpack it first" in Folder(tmp_path, files="*.gz").scan().complaints
