import json

import numpy as np
import pandas as pd
import pytest

from support.commands import command


@pytest.fixture
def files(tmp_path):
    rng = np.random.default_rng(0)
    clean = rng.exponential(size=(40, 2)) @ [[1, 0.5, 0, 0.1], [0, 0.2, 1, 2]]
    days = pd.Index(pd.date_range("2025-01-01", periods=40).strftime("%Y-%m-%d"), name="Date")
    for name, table in (("con", rng.normal(clean, 0.02 * clean)), ("unc", 0.02 * clean)):
        pd.DataFrame(table, days, ["Fe", "Cu", "=cmd()", "SO4"]).to_csv(tmp_path / f"{name}.csv")
    return tmp_path


def fit(folder, *options, sources=2):
    return command(
        "fit", folder / "con.csv", folder / "unc.csv", "--sources", sources, "--out", folder / "out", *options
    )


def results(folder):
    tables = [pd.read_csv(folder / name, index_col=0) for name in ("contributions.csv", "profiles.csv")]
    return *tables, json.loads((folder / "summary.json").read_text())


def replace_cell(path, line, column, text):
    rows = [row.split(",") for row in path.read_text().splitlines()]
    rows[line - 1][column] = text
    path.write_text("".join(",".join(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("name", "sources", "best_peer"),
    [("StLouis-{}.csv", 4, 13_580), ("BatonRouge-{}.csv", 6, 52_710), ("Baltimore_{}.txt", 7, 12_936)],
)
def test_the_epa_sets_are_fitted_as_well_as_by_the_best_peer(data, tmp_path, name, sources, best_peer):
    paths = [data / "epa" / f"Dataset-{name.format(kind)}" for kind in ("con", "unc")]
    assert command("fit", *paths, "--sources", sources, "--starts", 20, "--out", tmp_path).status == 0
    g, f, summary = results(tmp_path)
    x, sigma = (pd.read_csv(path, sep=None, engine="python", index_col=0).dropna(how="all") for path in paths)
    r = np.abs((x.to_numpy() - (g @ f)[x.columns].to_numpy()) / sigma.to_numpy())
    assert (summary["q_true"], summary["q_robust"]) == pytest.approx(
        ((r**2).sum(), np.minimum(r**2, 4 * r).sum())
    )
    assert summary["q_expected"] == x.size - sources * sum(x.shape)
    assert summary["q_robust"] <= 1.01 * best_peer


def test_one_seed_gives_the_same_files_and_names_stay_text(files):
    written = []
    for _ in range(2):
        assert fit(files, "--seed", 3).status == 0
        written.append((files / "out" / "profiles.csv").read_text())
    assert written[0] == written[1]
    assert written[0].startswith("source,Fe,Cu,'=cmd(),SO4\n")


def test_anchors_hold_their_sources(files):
    (files / "anchors.csv").write_text("source,Fe,Cu,SO4\nbrakes,1,0.3,\n")
    assert fit(files, "--anchors", files / "anchors.csv", "--a-value", 0.1).status == 0
    _, f, _ = results(files / "out")
    assert list(f.index) == ["brakes", "source_2"]
    assert (f.Fe["brakes"], f.Cu["brakes"]) == pytest.approx((0.9, 0.33))


def test_gaps_bad_cells_and_excluded_species_are_left_out(files):
    replace_cell(files / "con.csv", 3, 1, "")
    replace_cell(files / "con.csv", 5, 2, "oops")
    done = fit(files, "--exclude", "SO4")
    assert "con.csv, line 5: rejected: in part: Cu: 'oops'" in done.text
    g, f, summary = results(files / "out")
    assert (len(g), f.shape, summary["q_expected"]) == (40, (2, 3), 40 * 3 - 2 - 2 * (40 + 3))


def test_uncertainties_can_be_estimated(files):
    assert (
        command(
            "fit", files / "con.csv", "--sources", 2, "--include", "=cmd()", "--out", files / "out"
        ).status
        == 0
    )
    g, f, _ = results(files / "out")
    assert (g @ f).to_numpy() == pytest.approx(
        pd.read_csv(files / "con.csv", index_col=0).to_numpy(), rel=0.1, abs=0.02
    )


@pytest.mark.parametrize(
    ("line", "column", "text", "message"),
    [
        (4, 2, "0", "unc.csv, line 4, column 'Cu': found 0"),
        (4, 0, "2024-01-03", "unc.csv, line 4: '2024-01-03' stands where"),
        (1, 2, "Cux", "unc.csv has no column 'Cu'; the nearest is 'Cux'"),
    ],
)
def test_files_that_do_not_match_are_refused_with_the_cell(files, line, column, text, message):
    replace_cell(files / "unc.csv", line, column, text)
    done = fit(files)
    assert (done.status, message in done.text, (files / "out").exists()) == (2, True, False), done.text


def test_too_many_sources_are_refused(files):
    done = fit(files, sources=5)
    assert (done.status, "cannot hold 5" in done.text) == (2, True)


def test_dates_label_the_rows_wherever_they_stand_and_other_rows_are_reported(files):
    for name in ("con.csv", "unc.csv"):
        table = pd.read_csv(files / name)
        table.insert(0, "Site", "harbour")
        (files / name).write_text(table.to_csv(index=False) + "harbour,Total,9,9,9,9\nharbour,2025-03-01,1.5")
    text = fit(files).text
    assert all(part in text for part in ("'Site' holds text", "line 42: rejected", "line 43: rejected"))
    g, _, _ = results(files / "out")
    assert (g.index.name, len(g)) == ("Date", 40)
