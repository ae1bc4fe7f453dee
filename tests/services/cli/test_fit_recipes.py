import json

import pandas as pd
import pytest

from support.commands import command
from support.workbench_cases import windy

HOSTILE = "=<img src=x onerror=alert(1)>"
EVERYTHING = f"""
concentrations = "con.csv"
uncertainties = "unc.csv"
site = "site.csv"
references = "known.csv"
sources = 3
scan = [2, 3]
starts = 2
names = ["{HOSTILE}"]
exclude_times = [[2025-01-02, 2025-01-02T06:00:00]]
mass = "PM"
tracers = ["PM"]
wind_direction = "wd"
wind_speed = "ws"
fpeak_sweep = [-0.5, 0.5]
bootstrap = {{runs = 10, a_value = 0.3}}
disp = {{species = ["s0"]}}
bs_disp = {{species = ["s0"], levels = [1]}}
expanded = {{}}
rolling = {{days = 3, shift = 2, runs = 10}}
anchors = [{{profiles = "known.csv", sources = ["a"], names = ["smelter"], a_value = 0.2}}]
constraints = [{{source = "source_3", samples = ["2025-01-01 05:00:00"], most = 0.9}}]
"""


@pytest.fixture
def folder(tmp_path):
    case = windy(0, hours=168)
    site = case.dataset.site.assign(PM=2 * case.contributions.sum(axis=1))
    tables = {"con": case.dataset.concentrations, "unc": case.dataset.uncertainties, "site": site}
    for name, table in (tables | {"known": case.profiles}).items():
        table.to_csv(tmp_path / f"{name}.csv")
    return tmp_path


def cook(folder, text, *flags):
    (folder / "r.toml").write_text(text)
    return command("fit", "--recipe", folder / "r.toml", "--out", folder / "out", *flags)


@pytest.mark.parametrize(("name", "pmf5"), [("StLouis", 24_620), ("BatonRouge", 86_896)])
def test_with_the_floor_q_true_is_epa_pmf_5s(data, tmp_path, name, pmf5):
    paths = [data / "epa" / f"Dataset-{name}-{kind}.csv" for kind in ("con", "unc")]
    assert command("fit", *paths, "--sources", 4, "--floor", -0.2, "--out", tmp_path).status == 0
    g = pd.read_csv(tmp_path / "contributions.csv", index_col=0)
    assert json.loads((tmp_path / "summary.json").read_text())["q_true"] == pytest.approx(pmf5, rel=0.005)
    assert (g.min(axis=None), *g.mean()) == pytest.approx((-0.2, 1, 1, 1, 1))


def test_the_saved_recipe_repeats_every_table_and_the_report_draws_them(folder, browser):
    done = cook(folder, EVERYTHING, "--seed", 5)
    assert done.status == 0, done.text
    again = command("fit", "--recipe", folder / "out" / "recipe.toml", "--out", folder / "again")
    assert "the data are not those" not in again.text
    tables = sorted((folder / "out").glob("*.csv"))
    assert len(tables) == 44
    for path in (*tables, folder / "out" / "recipe.toml"):
        assert path.read_text() == (folder / "again" / path.name).read_text()
    for path in tables:
        assert not any(f"{mark}=" in f"\n{path.read_text()}" for mark in ',\n"'), path

    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.goto((folder / "out" / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn=all]")
    titles = set(page.locator("h3").all_inner_texts())
    assert {"FPEAK", "G-space", "BS-DISP", "Wind", "Expanded model", "Rolling profiles", "Mass: PM"} <= titles
    assert (faults, page.locator("img").count()) == ([], 0)
    assert page.locator(".figure").count() == page.locator(".figure .plot-container").count()


def test_a_second_fit_removes_the_firsts_tables_keeps_the_users_and_sees_changed_data(folder):
    files = (folder / "con.csv", folder / "unc.csv", "--sources", 3, "--starts", 1, "--out", folder / "out")
    assert command("fit", *files, "--bootstrap", 10).status == 0
    assert (folder / "out" / "bootstrap_mapping.csv").exists()
    assert command("fit", *files).status == 0
    assert not (folder / "out" / "bootstrap_mapping.csv").exists()
    (2 * pd.read_csv(folder / "unc.csv", index_col=0)).to_csv(folder / "unc.csv")
    assert (
        "the data are not those"
        in command("fit", "--recipe", folder / "out" / "recipe.toml", *files[-2:]).text
    )
    for name in ("cbpf.csv", "recipe.toml"):
        (folder / "out" / name).write_text("mine")
        assert (command("fit", *files).status, (folder / "out" / name).read_text()) == (2, "mine")
        (folder / "out" / name).unlink()


def test_the_equation_file_stands_in_for_the_uncertainties(folder):
    values = pd.read_csv(folder / "con.csv", index_col=0)
    pd.DataFrame([[1e-9] * 15, [10] * 15], columns=values.columns).to_csv(folder / "eq.csv", index=False)
    assert (
        command(
            "fit",
            folder / "con.csv",
            folder / "eq.csv",
            "--sources",
            3,
            "--starts",
            1,
            "--out",
            folder / "out",
        ).status
        == 0
    )
    used = pd.read_csv(folder / "out" / "uncertainties_used.csv", index_col=0)
    assert (used / values)[values > 1e-6].stack().dropna().to_numpy() == pytest.approx(0.1, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sorces = 3", "r.toml: sorces: unknown key; the nearest is 'sources'"),
        ("sources = '3'", "r.toml: sources: Input should be a valid integer, not '3'"),
        ("sources = 15", "r.toml: sources: 168 samples of 15 species cannot hold 15 sources"),
        ("starts = 2", "--sources: give the number of sources"),
        ("sources = 3\nfloor = 0.2", "r.toml: floor: must be from -1 to 0, not 0.2"),
        ("sources = 3\nc3 = nan", "r.toml: c3: "),
        (
            "[bootstrap]\nsources = 3",
            "r.toml: bootstrap.sources: unknown key; it belongs above the first [table]",
        ),
        ("sources = 3\nbootstrap = {runs = 100000}", "r.toml: bootstrap.runs: must be from 10 to 10000"),
        ("sources = 3\nrolling = {}", "r.toml: rolling.days: the samples span only 7 days"),
        ("sources = 3\nmethod = 'bamf'\ndisp = {}", "r.toml: disp: it applies to PMF"),
        (
            "sources = 3\nconstraints = [{source = 'a', species = 's0', least = 2, most = 1}]",
            "constraints[1].least: 2 is above",
        ),
        (
            "sources = 3\nconstraints = [{source = 'source_1', species = 's0', value = 0},\n"
            "{source = 'source_1', species = 's1', over = 's0', value = 2}]",
            "r.toml: constraints[2]: 'source_1' cannot meet this; it contradicts constraints[1]",
        ),
        ("sources = = 3", "r.toml: Invalid value (at line 3"),
    ],
)
def test_a_faulty_recipe_is_refused_with_its_key(folder, text, message):
    done = cook(folder, f'concentrations = "con.csv"\nuncertainties = "unc.csv"\n{text}')
    assert (done.status, message in done.text, (folder / "out").exists()) == (2, True, False), done.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('names = ["unexplained"]', "names: the tables use 'unexplained'"),
        ('names = ["a"]\nmethod = "cmb"\ncontributions = "con.csv"', "names: the columns of"),
    ],
)
def test_names_that_would_mislead_or_be_ignored_are_refused(folder, text, message):
    done = cook(folder, f'concentrations = "con.csv"\nsources = 3\n{text}')
    assert (done.status, message in done.text) == (2, True), done.text


@pytest.mark.parametrize("changed", ["known.csv", "site.csv"])
def test_a_saved_recipe_sees_that_its_anchors_or_its_site_have_changed(folder, changed):
    flags = ("--anchors", folder / "known.csv", "--site", folder / "site.csv", "--mass", "PM")
    assert cook(folder, 'concentrations = "con.csv"\nsources = 3\nstarts = 1', *flags).status == 0
    (2 * pd.read_csv(folder / changed, index_col=0)).to_csv(folder / changed)
    again = command("fit", "--recipe", folder / "out" / "recipe.toml", "--out", folder / "again")
    assert "the data are not those" in again.text
