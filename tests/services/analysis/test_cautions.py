"""What `fit` says of a table with bad values or dates, and what its sums hold."""

import pandas as pd
import pytest

from aerosource import fit


@pytest.fixture
def tables(data):
    return [
        pd.read_csv(data.parent / "cases" / "clean" / name, index_col=0) for name in ("con.csv", "unc.csv")
    ]


def fitted(folder, con, unc, **keys):
    con.to_csv(folder / "con.csv")
    unc.to_csv(folder / "unc.csv")
    return fit(folder / "con.csv", folder / "unc.csv", sources=3, starts=3, **keys)


def causes(analysis, folder):
    return [note.replace(f"{folder}/", "") for note in analysis.notes if note.startswith("Q true is")]


def test_a_table_that_fits_has_no_caution(tmp_path, tables):
    assert fitted(tmp_path, *tables).notes == []


def test_cells_far_off_are_named_as_they_were_written_and_the_report_has_them(tmp_path, tables):
    for table in tables:
        table["Fe (ng/m3)"] = table.pop("Fe") * 1000
    tables[0].iloc[[7, 30], -1] = -250, -240
    (note,) = causes(fitted(tmp_path, *tables, out=tmp_path / "out"), tmp_path)
    cells = sorted(line.split(" (")[0].strip() for line in note.splitlines()[1:])
    assert cells == ["con.csv, line 32, column 'Fe': -240", "con.csv, line 9, column 'Fe': -250"]
    assert "con.csv, line 32, column" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_spikes_that_take_a_source_are_named_though_they_have_no_residual(tmp_path, tables):
    tables[0].iloc[[7, 30], 0] = 80, 70
    (note,) = causes(fitted(tmp_path, *tables), tmp_path)
    assert note.splitlines()[1:] == [
        "  con.csv, line 9, column 'SO4': 80",
        "  con.csv, line 32, column 'SO4': 70",
    ]


def test_a_whole_sample_is_named(tmp_path, tables):
    tables[0].iloc[20] *= [2, 0.1, 0.2, 2, 0.1, 0.2, 2, 0.1]
    (note,) = causes(fitted(tmp_path, *tables), tmp_path)
    assert "the sample of con.csv, line 22 makes" in note


def test_a_whole_species_is_named(tmp_path, tables):
    tables[0]["Zn"] = tables[0]["Zn"].to_numpy()[::-1]
    (note,) = causes(fitted(tmp_path, *tables), tmp_path)
    assert "'Zn' makes" in note


def test_no_cell_is_blamed_for_uncertainties_that_are_all_too_small(tmp_path, tables):
    (note,) = causes(fitted(tmp_path, tables[0], tables[1] / 3), tmp_path)
    assert "no few cells cause it" in note


def test_the_sum_of_species_counts_each_substance_once(tmp_path, tables):
    once = tables[0].assign(OC=1.6 * tables[0].OC).sum(axis=1).mean()
    doubled = [each.assign(OM=1.6 * each.OC, S=each.SO4 / 3, TC=each.OC + each.EC) for each in tables]
    result = fitted(tmp_path, *doubled).result
    assert {"OC", "OM", "S", "TC"} <= set(result.profiles)
    assert result.interpretation.sources.mean_sum_of_species.sum() == pytest.approx(once, rel=0.02)


def test_stray_dates_are_named(tmp_path, tables):
    stray = dict(zip(tables[0].index[10:12], ["2019-01-01 00:00", "2019-01-01 01:00"], strict=True))
    (note,) = fitted(tmp_path, *(each.rename(index=stray) for each in tables)).notes
    assert "con.csv, lines 12, 13: dated far from the rest" in note
