import zipfile

import pytest

from aerosource.analysis.data_table import TableFile
from aerosource.errors import InputError
from aerosource.text import LARGEST_FILE, LONGEST_LINE, MOST_COLUMNS, MOST_LINES
from support.following import Folder
from support.instrument_files import MADE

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
