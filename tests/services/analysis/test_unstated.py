"""What a table does not state clearly is refused, and the setting that is named gives the clean table."""

import numpy as np
import pandas as pd
import pytest

from aerosource.analysis.inputs import read_files
from aerosource.analysis.recipe import load_recipe
from aerosource.api.setup.settings_file import init
from aerosource.errors import InputError
from aerosource_models.archetypes.matching import match_mixtures
from aerosource_models.chemistry import counted_once
from aerosource_models.workbench import OptionError
from aerosource_models.workbench.table import prepare

METALS = ["Fe", "Ca", "Zn"]


@pytest.fixture
def con(data):
    return pd.read_csv(data.parent / "cases" / "clean" / "con.csv", index_col=0)


def read(folder, table, above="", **keys):
    if table is not None:
        (folder / "con.csv").write_text(above + table.to_csv(), "utf-8")
    inputs = read_files(load_recipe(None, {"concentrations": folder / "con.csv", "sources": 3, **keys})[0])
    return prepare(inputs.dataset, inputs.recipe)


def in_nanograms(con, names, heading="{}"):
    table = con.assign(**{name: con[name] * 1000 for name in names})
    return table.rename(columns={name: heading.format(name) for name in names})


@pytest.mark.parametrize("in_row", [False, True])
@pytest.mark.parametrize("unit", ["纳克/立方米", "нг/м3", "ng", "nanograms"])
def test_a_unit_that_is_not_understood_is_refused_until_it_is_translated(tmp_path, con, unit, in_row):
    table = in_nanograms(con, ["OC"], "{}" if in_row else f"{{}} ({unit})")
    if in_row:
        units = pd.DataFrame("ug/m3", pd.Index([""], name="Date"), con.columns).assign(OC=unit)
        table = pd.concat([units, table])
    with pytest.raises(InputError, match=f'`rename`: "{unit}" = '):
        read(tmp_path, table, unit="ug/m3")
    np.testing.assert_allclose(read(tmp_path, table, rename={unit: "ng/m3"}).stated.values, con)


def test_a_method_or_a_state_in_brackets_is_no_unit(tmp_path, con):
    names = [
        "SO4(2-)",
        "NO3 (nylon)",
        "NH4",
        "OC (TOR)",
        "EC (thermal/optical)",
        "Fe (PM2.5)",
        "Cr(VI)",
        "BC (880 nm)",
    ]
    table = read(tmp_path, con.set_axis(names, axis=1), include=names)
    assert table.species == names
    np.testing.assert_allclose(table.stated.values, con)


def test_a_wind_speed_in_an_unknown_unit_is_refused_until_it_is_translated(tmp_path, con):
    table, keys = con.assign(wd=90, **{"ws (км/ч)": 36}), {"wind_direction": "wd", "wind_speed": "ws (км/ч)"}
    with pytest.raises(InputError, match="`rename`"):
        read(tmp_path, table, **keys)
    site = read(tmp_path, table, **keys, rename={"км/ч": "km/h"}, check_values=False).site
    assert site.moments("ws (км/ч)")[0] == pytest.approx(10)


def test_nanograms_that_no_column_states_are_not_taken_for_micrograms(tmp_path, con):
    with pytest.raises(OptionError, match="element_unit"):
        read(tmp_path, in_nanograms(con, METALS))
    np.testing.assert_allclose(read(tmp_path, None, element_unit="ng/m3").stated.values, con)
    with pytest.raises(OptionError, match="the title of"):
        read(tmp_path, con * 1000, "All concentrations in ng/m3\n")
    np.testing.assert_allclose(read(tmp_path, None, unit="ng/m3").stated.values, con)
    written = init(tmp_path / "con.csv", tmp_path / "n.toml")
    assert {each.value for each in written.assumed if each.key == "unit"} == {"ng/m3"}


def test_a_workbook_is_read_only_where_its_values_are_sure_to_be(tmp_path, con):
    def workbook(**sheets):
        with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
            for name, table in sheets.items():
                table.to_excel(book, sheet_name=name)
        return {"concentrations": tmp_path / "a.xlsx"}

    keys = workbook(Limits=con.min(), Unc=con / 10, Conc=con)
    np.testing.assert_allclose(read(tmp_path, None, **keys).stated.values, con)
    keys = workbook(A=con * 2, B=con)
    for reader in (
        lambda: read(tmp_path, None, **keys),
        lambda: init(tmp_path / "a.xlsx", tmp_path / "n.toml"),
    ):
        with pytest.raises(InputError, match=r"\('A', 'B'\).* `sheet`"):
            reader()
    np.testing.assert_allclose(read(tmp_path, None, **keys, sheet="B").stated.values, con)
    assert 'sheet = "B"' in init(tmp_path / "a.xlsx", tmp_path / "n.toml", sheet="B").path.read_text()


def test_the_weather_is_not_fitted_where_no_name_is_known(tmp_path, con):
    names = list("甲乙丙丁戊己庚辛")
    with pytest.raises(OptionError, match=r"温度.* `exclude`"):
        read(tmp_path, con.set_axis(names, axis=1).assign(温度=con.OC * 9))
    for keys in ({"exclude": ["温度"]}, {"include": names}, {"rename": dict(zip(names, con, strict=True))}):
        np.testing.assert_allclose(read(tmp_path, None, **keys).stated.values, con)


def test_times_that_may_be_ends_are_not_taken_for_starts(tmp_path, con):
    starts = pd.to_datetime(con.index)
    ends = (starts + pd.Timedelta(hours=1)).rename("Date de fin")
    pd.DataFrame({"PM": np.arange(60)}, ends).to_csv(tmp_path / "site.csv")
    keys = {"site": tmp_path / "site.csv", "mass": "PM"}
    with pytest.raises(OptionError, match="site_stamp"):
        read(tmp_path, con, **keys)
    assert read(tmp_path, None, **keys, site_stamp="end").mass.tolist() == list(range(60))

    table = con.set_axis(pd.MultiIndex.from_arrays([starts.date, starts.hour + 1], names=["Date", "Hour"]))
    with pytest.raises(OptionError, match="from 1 to 23"):
        read(tmp_path, table[starts.hour < 23])
    assert list(read(tmp_path, None, stamp="end").samples.times) == list(starts[starts.hour < 23])


def test_uncertainties_may_be_in_another_order_and_a_few_may_be_missing(tmp_path, con):
    unc = con / 10
    unc.iloc[5, 0] = -999
    unc[::-1].to_csv(tmp_path / "unc.csv")
    stated = read(tmp_path, con, uncertainties=tmp_path / "unc.csv").stated
    assert np.argwhere(stated.missing).tolist() == [[5, 0]]
    np.testing.assert_allclose(stated.uncertainty[:, 1:], unc.iloc[:, 1:])
    unc.iloc[:20, 0] = np.nan
    unc.to_csv(tmp_path / "unc.csv")
    with pytest.raises(ValueError, match="found no uncertainty"):
        read(tmp_path, None, uncertainties=tmp_path / "unc.csv")


def test_an_ions_part_that_is_not_from_sea_salt_counts_only_without_the_ion():
    assert counted_once(["SO42-", "nss-SO4", "SO4 (nss)", "nss-K+"], [None] * 4).tolist() == [1, 0, 0, 1]


def test_a_mixture_of_two_archetypes_looks_like_both(con):
    profiles = np.array(
        [
            [2.46, 1.2, 1.21, 0.49, 0.03, 0.015, 0.032, 0.0034],
            [0.006, 0.23, 0.001, 1.81, 0.99, 0.136, 0.029, 0.027],
            [0.097, 0.074, 0.002, 0.216, 0.048, 0.31, 0.519, 0.0057],
        ]
    )
    means, ones = profiles.sum(axis=0), np.ones(8)
    found = match_mixtures(list(con), profiles / means, means, ones, ones > 0)
    assert [sorted(each.name for each in own) for own in found] == [
        ["nitrate", "sulfate"],
        ["traffic"],
        ["dust"],
    ]
