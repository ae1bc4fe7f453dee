"""`fit` reads a table as a station does. Nothing is fitted here: equal tables give equal fits."""

import numpy as np
import pandas as pd
import pytest

from aerosource.analysis.data_table import read_result_table
from aerosource.analysis.inputs import read_files
from aerosource.analysis.recipe import load_recipe
from aerosource.errors import InputError
from aerosource_models.workbench import OptionError
from aerosource_models.workbench.table import prepare

SPECIES = ["SO4", "NO3", "NH4", "OC", "EC", "Fe", "Ca", "Zn"]
HOURS = pd.date_range("2025-03-13", periods=60, freq="h")
MASS = np.linspace(10, 20, 60)


def read(folder, con="con.csv", unc="unc.csv", site=None, **keys):
    paths = {"concentrations": con, "uncertainties": unc, "site": site}
    paths = {key: folder / name for key, name in paths.items() if name and (folder / name).exists()}
    inputs = read_files(load_recipe(None, {**paths, "sources": 3, **keys})[0])
    return prepare(inputs.dataset, inputs.recipe), "\n".join(inputs.notes)


@pytest.fixture
def cases(data):
    return data.parent / "cases"


@pytest.fixture
def clean(cases):
    return [pd.read_csv(cases / "clean" / name, index_col=0) for name in ("con.csv", "unc.csv")]


def write(folder, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv")
    return folder


@pytest.mark.parametrize(
    ("case", "keys", "times", "told"),
    [
        ("mixed-units", {}, HOURS, ""),
        ("unit-in-name", {"strong": ["SO4 (ug/m3)"]}, HOURS, ""),
        ("inline-unc", {}, HOURS, ""),
        ("one-workbook", {"con": "pmf.xlsx", "unc": "pmf.xlsx"}, HOURS, ""),
        ("respelt-dates", {}, HOURS, ""),
        ("zone-name", {}, HOURS.tz_localize("UTC+01:00"), ""),
        ("japanese-hour", {"rename": {"時": "hour"}}, HOURS, ""),
        ("ymd", {"exclude": ["Year"]}, pd.date_range(HOURS[0], periods=60, freq="25h"), ""),
        ("site-id", {}, HOURS, "left out: SiteID;"),
        ("wind-as-species", {}, HOURS, "left out: ws, wd, nox (ppb);"),
        ("duplicate-date", {}, HOURS.delete(10).insert(10, HOURS[9]), "lines 11 and 12 have the same time"),
    ],
)  # fmt: skip
def test_each_case_gives_the_clean_table(cases, clean, case, keys, times, told):
    table, notes = read(cases / f"fit-{case}", **keys)
    assert (table.species, list(table.samples.times)) == (SPECIES, list(times))
    np.testing.assert_allclose(table.stated.values, clean[0])
    if case not in ("japanese-hour", "ymd", "wind-as-species"):  # which have no uncertainties
        np.testing.assert_allclose(table.stated.uncertainty, clean[1])
    assert told in notes if told else not notes


@pytest.mark.parametrize(
    ("case", "keys", "message"),
    [
        ("japanese-hour", {}, '`rename`: "時" = "hour"'),
        ("thousands", {}, "line 2: SO4: '3.660' .* set `decimal`"),
        (
            "one-workbook",
            {"con": "pmf.xlsx", "unc": "pmf.xlsx", "sheet": "Uncertainty"},
            "`uncertainty_sheet`",
        ),
        ("wind-kmh", {"site": "site.csv", "wind_direction": "wd", "tracers": ["w"]}, "no column 'w'"),
    ],
)
def test_a_refusal_names_what_to_set(cases, case, keys, message):
    with pytest.raises((InputError, OptionError), match=message):
        read(cases / f"fit-{case}", **keys)


def test_the_decimal_mark_the_unit_and_missing_codes_can_be_declared(cases, clean):
    table, _ = read(cases / "fit-thousands", decimal="comma", unit="ng/m3")
    np.testing.assert_allclose([table.stated.values, table.stated.uncertainty], clean, atol=5.1e-4)
    assert read(cases / "fit-999", missing_codes=["999"])[0].stated.missing.sum(axis=0).tolist() == [
        2,
        *[0] * 7,
    ]


def test_a_bad_date_loses_its_row_and_no_other_time(cases):
    table, notes = read(cases / "fit-bad-date")
    assert list(table.samples.times) == list(HOURS.delete(10))
    assert "con.csv, line 12: rejected: '2025-02-30 10:00'" in notes


def test_wind_comes_to_degrees_and_metres_a_second(cases):
    site = read(cases / "fit-wind-kmh", site="site.csv", wind_direction="wd", wind_speed="ws (km/h)")[0].site
    assert site.moments("ws (km/h)")[:2] == pytest.approx([1.3, 2.5])
    site = read(cases / "fit-compass", site="site.csv", wind_direction="wd", wind_speed="ws")[0].site
    assert site.moments("wd")[:2].tolist() == [0, 22.5]


def test_a_mass_that_is_stamped_at_the_end_joins_its_own_hour(cases):
    table, _ = read(cases / "fit-site-end-time", site="site.csv", mass="PM2.5")
    assert table.mass.tolist() == pd.read_csv(cases / "fit-site-end-time" / "site.csv")["PM2.5"].tolist()


@pytest.mark.parametrize(
    ("samples", "site", "shift", "keys"),
    [
        ("Time (UTC)", "Time (UTC+8)", 8, {}),
        ("Time", "Time", 9, {"clock": "UTC", "site_clock": "Asia/Taipei", "site_stamp": "end"}),
        ("End time", "Start", -1, {}),
        ("Date", "Date", 0, {"stamp": "end"}),
    ],
)
def test_a_sites_rows_join_by_their_true_period(tmp_path, clean, samples, site, shift, keys):
    times = (HOURS + pd.Timedelta(hours=shift)).rename(site)
    write(tmp_path, con=clean[0].rename_axis(samples), site=pd.DataFrame({"PM": np.arange(60)}, times))
    assert read(tmp_path, site="site.csv", mass="PM", **keys)[0].mass.tolist() == list(range(60))


@pytest.mark.parametrize(("heading", "key"), [("End time", "site_stamp"), ("Time (UTC)", "site_clock")])
def test_a_sites_times_are_not_guessed_from_the_samples_heading(tmp_path, clean, heading, key):
    write(tmp_path, con=clean[0].rename_axis(heading), site=clean[0][[]].assign(PM=MASS))
    with pytest.raises(OptionError, match=key):
        read(tmp_path, site="site.csv", mass="PM")


def test_the_labels_of_a_result_are_only_texts(tmp_path):
    (tmp_path / "g.csv").write_text("Date,other_degreasing\n3/13/2025,1.5\n3/14/2025,2.5\n")
    table = read_result_table(tmp_path / "g.csv", "utf-8")
    assert (table.labels, table.columns) == (["3/13/2025", "3/14/2025"], ["other_degreasing"])


def test_a_sample_takes_only_the_hours_from_its_start_to_its_end(tmp_path, clean):
    starts = pd.date_range("2025-03-13 06:00", periods=60, freq="D", name="Start")
    con = clean[0].set_axis(starts).assign(End=starts + pd.Timedelta(hours=3))
    hours = pd.date_range("2025-03-13", periods=60 * 24, freq="h", name="End")
    write(tmp_path, con=con, site=pd.DataFrame({"PM": hours.hour}, hours))
    assert set(read(tmp_path, site="site.csv", mass="PM")[0].mass) == {8}  # the hours that end at 7, 8 and 9
    write(tmp_path, con=clean[0], site=pd.DataFrame({"PM": MASS}, starts))
    with pytest.raises(OptionError, match="24 h apart, so they are not the mass of samples of 1 h"):
        read(tmp_path, site="site.csv", mass="PM")


@pytest.mark.parametrize(
    ("labels", "time_format"),
    [(HOURS.strftime("114/%m/%d %H"), "%(1911)Y/%m/%d %H"), (45729 + np.arange(60) / 24, "spreadsheet")],
    ids=["era", "serial"],
)
def test_labels_that_look_like_times_are_never_dropped(tmp_path, clean, labels, time_format):
    write(tmp_path, con=clean[0].set_axis(pd.MultiIndex.from_product([["A"], labels], names=["站", "日期"])))
    with pytest.raises(InputError, match=r"line 2: .* `time_format`"):
        read(tmp_path)
    assert list(read(tmp_path, time_format=time_format)[0].samples.times) == list(HOURS)


@pytest.mark.parametrize("labels", [None, range(1, 61), [f"S-{i}" for i in range(60)]], ids=["no", "1", "S"])
def test_rows_need_no_times_but_that_is_said(tmp_path, clean, labels):
    clean[0].set_axis(labels or range(60)).to_csv(tmp_path / "con.csv", index=labels is not None)
    table, notes = read(tmp_path)
    assert (table.species, list(table.samples.labels)) == (SPECIES, list(map(str, labels or range(1, 61))))
    assert "its rows have no times" in notes


@pytest.mark.parametrize("heading", ["Fe", "Fe (ng/m3)", "Iron (µg/m³)", "Fe (%)", "Fe unc"])
def test_an_uncertainty_has_its_own_unit_or_else_that_of_its_values(tmp_path, clean, heading):
    con, unc = clean
    factor = {"Iron (µg/m³)": 1, "Fe (%)": 100 / con.Fe}.get(heading, 1000)
    write(tmp_path, unc=unc.assign(Fe=unc.Fe * factor).rename(columns={"Fe": heading}))
    header, rows = con.assign(Fe=con.Fe * 1000).to_csv().split("\n", 1)
    (tmp_path / "con.csv").write_text(f"{header}\n,{'ug/m3,' * 5}ng/m3,ug/m3,ug/m3\n{rows}")
    table, _ = read(tmp_path)
    np.testing.assert_allclose([table.stated.values, table.stated.uncertainty], clean)


def test_columns_of_other_roles_are_fitted_only_if_asked_for(tmp_path, clean):
    mass = 1.5 * clean[0].sum(axis=1)
    others = {"NOx": mass / 9, "Temp": 9.0, "Hopane": mass / 999, "PM2.5": mass, "站": 7}
    con = clean[0].assign(**others)
    write(tmp_path, con=con.drop(columns=["Hopane", "站"]))
    table, _ = read(tmp_path)
    assert (table.species, list(table.mass)) == (SPECIES, pytest.approx(list(mass)))
    write(tmp_path, con=con, unc=clean[1].assign(**dict.fromkeys(others, 0.5) | {"站": 7}))
    assert read(tmp_path)[0].species == [*SPECIES, "Hopane", "PM2.5"]
    assert read(tmp_path, include=["nox"])[0].species == [*SPECIES, "NOx", "Hopane", "PM2.5"]


def test_hydrocarbons_are_species_where_a_table_holds_nothing_else(data):
    table, _ = read(data / "epa", con="Dataset-BatonRouge-con.csv")
    assert len(table.species) == 41


def test_flags_and_uncertainties_beside_the_values_count(tmp_path, clean):
    con, unc = clean
    flags = ["invalid", "suspect", *["ok"] * 58]
    table, notes = read(write(tmp_path, con=con.assign(**{"Fe unc": unc.Fe, "Fe flag": flags})))
    assert (table.species, np.argwhere(table.stated.missing).tolist()) == (SPECIES, [[0, 5]])
    assert table.stated.uncertainty[1:3, 5] == pytest.approx([3 * unc.Fe.iloc[1], unc.Fe.iloc[2]])
    assert all(part in notes for part in ("line 2: rejected: in part: Fe flag invalid", "it was estimated"))


def test_a_long_table_gives_the_wide_one(tmp_path, clean):
    con, unc = (each.melt(ignore_index=False, var_name="species") for each in clean)
    table, _ = read(write(tmp_path, con=con.assign(value=con.value * 1e3, unc=unc.value * 1e3, unit="ng/m3")))
    assert (table.species, list(table.samples.times)) == (SPECIES, list(HOURS))
    np.testing.assert_allclose([table.stated.values, table.stated.uncertainty], clean)
