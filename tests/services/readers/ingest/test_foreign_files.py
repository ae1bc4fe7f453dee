"""Files that are another instrument's, and changes of layout that are not."""

import os

import pytest

from support.following import Folder

IONS, SITE = "Na+,Cl-,NO3-,SO42-", "PM25,WS,WD"


def table(columns, hours, value=1.5):
    cells = f",{value}" * len(columns.split(","))
    return f"time,{columns}\n" + "".join(f"2025-01-13 {hour:02}:00{cells}\n" for hour in hours)


@pytest.mark.parametrize(
    ("keys", "name", "hours"),
    [
        ({}, "b.csv", [1, 2]),
        ({}, "b.csv", [7, 8]),
        ({}, "a.csv", [1, 2]),
        ({"species": IONS.split(",")}, "b.csv", [1, 2]),
        ({"species": IONS.split(","), "mass": "PM25"}, "b.csv", [1, 2]),
        ({"mass": "PM25"}, "b.csv", [7, 8]),
    ],
)
def test_another_instruments_file_changes_nothing(tmp_path, keys, name, hours):
    folder = Folder(tmp_path, **keys).write(table(f"{IONS},PM25", [1, 2]))
    before = folder.digests
    assert folder.write(table(SITE, hours), name).digests == before
    assert f"{name}: it seems to be another instrument's" in folder.scan().last.errors[0]
    (tmp_path / name).unlink()
    assert folder.write(table(f"{IONS},PM25", [1, 2, 3])).column("Cl-") == [1.5] * 3
    assert not folder.last.errors


def test_a_site_logger_and_an_instrument_whose_files_have_gone_are_guarded_too(tmp_path):
    folder = Folder(tmp_path, species=[], mass="PM25").write(table(SITE, [1, 2]))
    (tmp_path / "a.csv").unlink()
    assert folder.write(table(IONS, [1, 2]), "b.csv").column("PM25") == [1.5, 1.5]
    assert "it has none of PM25" in folder.complaints


@pytest.mark.parametrize("stray", range(4))
def test_at_the_first_scan_most_files_decide(tmp_path, stray):
    for i in range(4):
        (tmp_path / f"{i}.csv").write_text(table(SITE, range(4)) if i == stray else table(IONS, [i]))
        os.utime(tmp_path / f"{i}.csv", (1e9 + i, 1e9 + i))
    folder = Folder(tmp_path).scan()
    assert folder.column("Cl-") == [1.5] * 3
    assert [f"{stray}.csv: it seems" in each for each in folder.last.errors] == [True]


def test_with_no_majority_nothing_is_used_until_one_kind_is_removed(tmp_path):
    (tmp_path / "b.csv").write_text(table(SITE, [1]))
    folder = Folder(tmp_path).write(table(IONS, [1]))
    assert (folder.readings, len(folder.last.errors)) == ([], 2)
    (tmp_path / "b.csv").unlink()
    assert (folder.scan().column("Cl-"), folder.complaints) == ([1.5], "")


@pytest.mark.parametrize(
    "columns", ["Cl-", f"{IONS},K+,Mg2+,Ca2+,F-,Br-,NO2-,Li+,NH4+,PO4", "Sulfate,Chloride,K+,Sodium"]
)
def test_an_instrument_may_lose_gain_and_respell_species(tmp_path, columns):
    folder = Folder(tmp_path).write(table(IONS, [1])).write(table(columns, [1, 2], 2.5), "b.csv")
    assert (folder.column("Cl-"), folder.last.errors) == ([2.5, 2.5], [])


@pytest.mark.parametrize("keys", [{"rename": {"c1": "Cl-"}}, {"species": ["Cl-", "c1"]}])
def test_the_settings_can_vouch_for_a_new_layout(tmp_path, keys):
    folder = Folder(tmp_path).write(table("Cl-", [1])).write(table("c1", [2]), "b.csv")
    assert len(folder.usable) == 1
    assert (len(folder.configure(**keys).scan().usable), folder.last.errors) == (2, [])


def test_a_corrected_pattern_begins_anew(tmp_path):
    folder = Folder(tmp_path, files="a*.csv").write(table(SITE, [1])).write(table(IONS, [1]), "b.csv")
    assert folder.configure(files="b*.csv").scan().column("Cl-") == [1.5]


def test_a_deleted_correction_stands_until_the_original_is_copied(tmp_path):
    folder = Folder(tmp_path).write(table(IONS, [1])).write(table(IONS, [1], 9.5), "fix.csv")
    (tmp_path / "fix.csv").unlink()
    assert folder.scan().column("Cl-") == [9.5]
    assert folder.write(table(IONS, [1]), "again.csv").column("Cl-") == [1.5]
