from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aerosource.api.setup.settings_file import InstrumentFound, init
from aerosource.config import load_settings
from aerosource.errors import InputError
from support import instrument_files


@pytest.fixture(autouse=True)
def _with_one_xact_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("x_20250113.csv").write_text(instrument_files.xact([pd.Timestamp("2025-01-13 10:00")], [1.5]))


def test_it_returns_what_it_found_assumed_and_left_out_and_prints_nothing(tmp_path, capsys):
    Path("notes.txt").write_text("Changed the tape.\n")
    written = init(".", station="harbour")
    assert written.instruments == (InstrumentFound("xact", "xact", ("x_*.csv",), ()),)
    assumed = [(each.instrument, each.key, each.value) for each in written.assumed]
    assert assumed == [(None, "timezone", "UTC"), ("xact", "clock", "UTC")]
    assert written.left_out == (tmp_path / "notes.txt",)
    assert written.warnings == (f"left out: {tmp_path / 'notes.txt'}: it holds no sample with a time",)
    assert list(load_settings(written.path).stations) == ["harbour"]
    assert capsys.readouterr() == ("", "")


def test_what_is_given_is_neither_assumed_nor_asked_for():
    written = init(
        ["x_20250113.csv"], "a/n.toml", clock="UTC+01:00", timezone="Europe/Zurich", ask=pytest.fail
    )
    station = load_settings(written.path).stations["station"]
    assert (station.timezone, station.instruments["xact"].clock) == ("Europe/Zurich", "UTC+01:00")
    assert written.assumed == ()


def test_an_invalid_answer_is_explained_and_no_answer_leaves_the_value_assumed():
    answers, questions = iter(["Europe/Zurik", "UTC+01:00", "Mars", None]), []

    def ask(assumption, mistake):
        questions.append((assumption.key, mistake))
        return next(answers)

    written = init("x_20250113.csv", ask=ask)
    keys, mistakes = zip(*questions, strict=True)
    assert keys == ("clock", "clock", "timezone", "timezone")
    assert (mistakes[0], mistakes[2]) == ("", "")
    assert "the nearest is 'Europe/Zurich'" in mistakes[1]
    assert "'Mars' is neither" in mistakes[3]
    assert [each.key for each in written.assumed] == ["timezone"]
    assert load_settings(written.path).stations["station"].instruments["xact"].clock == "UTC+01:00"


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("files", []),
        ("station", " "),
        ("clock", "CEST+2"),
        ("timezone", "Mars"),
        ("date_order", "dmy"),
        ("time_format", "%H"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(parameter, value):
    with pytest.raises(InputError) as raised:
        init(**{"files": "x_20250113.csv", parameter: value})
    assert (raised.value.parameter, Path("network.toml").exists()) == (parameter, False)


def test_a_settings_file_is_replaced_only_by_force():
    Path("network.toml").write_text("# mine\n")
    with pytest.raises(InputError, match="replace it with `force`"):
        init("x_20250113.csv")
    assert Path("network.toml").read_text() == "# mine\n"
    assert "xact" in init("x_20250113.csv", force=True).path.read_text()


def instruments_of(table, **given):
    Path("merged.csv").write_text(table if isinstance(table, str) else table.to_csv(index_label="time"))
    return load_settings(init("merged.csv", **given).path).stations["station"].instruments


def hourly(columns, hours=60):
    times = pd.date_range("2025-01-13", periods=hours, freq="h")
    return pd.DataFrame(np.random.default_rng(1).uniform(1, 2, (hours, len(columns))), times, columns)


@pytest.mark.parametrize(
    ("columns", "out", "expected"),
    [
        ("Fe Zn Pb SO4 NO3 NH4 OC EC PM2.5", "", ["Fe Zn Pb", "SO4 NO3 NH4", "OC EC", ""]),
        ("Org SO4 NO3 NH4 PM2.5", "", ["Org SO4 NO3 NH4"]),
        ("Org SO4 NO3 NH4 Fe Zn PM2.5", "Org SO4 NO3 NH4", ["Org SO4 NO3 NH4", "Fe Zn", ""]),
        ("Fe Zn SO4 NO3", "Fe Zn", ["Fe Zn", "SO4 NO3"]),
        ("Fe Zn Pb PM2.5", "Fe Zn Pb", ["Fe Zn Pb", ""]),
        ("Fe Zn Pb PM2.5", "Pb", ["Fe Zn Pb"]),
        ("Fe Zn SO4 NO3", "Fe Zn SO4 NO3", ["Fe Zn SO4 NO3"]),
    ],
)
def test_a_merged_table_is_split_by_kind_and_by_what_goes_out_together(columns, out, expected):
    table = hourly(columns.split())
    table.loc[table.index[20:30], out.split()] = np.nan
    found = [each.species for each in instruments_of(table).values()]
    assert [" ".join(columns.split() if each is None else each) for each in found] == expected


def test_taichungs_merged_file_gives_its_instruments(data):
    found = instruments_of((data / "taichung-winter" / "EPB.csv").read_text())
    assert len(found.pop("merged_elements").species) == 22
    assert {name: each.species for name, each in found.items()} == {
        "merged_cations": ["Na+", "NH4+", "K+", "Mg2+", "Ca2+"],
        "merged_anions": ["Cl-", "NO2-", "NO3-", "SO42-"],  # they alone are out for 239 h
        "merged_site": [],
    }
    assert (found["merged_site"].mass, found["merged_site"].wind_direction) == ("PM25", "WD")


@pytest.mark.parametrize(
    ("species", "others"),
    [
        ("Fe,Zn,SO4", "THC,CH4,NMHC,Benzene,RT,Tair,T_oC,Extinction,x1"),
        ("Fe,V,Zn,Sr,Pb", "Ta,RH,U,V10,SR,WS10m,Pa"),
        ("15,43,mz44,m/z 60,m57,C2H3O+", "f44,C6H6"),
        ("WSOC,Oxalate,Benzo(a)pyrene,Fe_XRF,nss-SO4", "NO2 conc,Toluene"),
    ],
)
def test_only_species_of_particles_are_taken_and_the_rest_are_listed(species, others):
    (found,) = instruments_of(hourly(f"{species},{others}".split(","), 5)).values()
    assert found.species == species.split(",")
    comments = " ".join(Path("network.toml").read_text().replace("#", "").split())
    assert f"'rename': {others.replace(',', ', ')}" in comments


@pytest.mark.parametrize("header", ["Local time,Time (UTC)", "Time (UTC+8),date_gmt"])
def test_a_column_of_utc_times_is_preferred(header):
    rows = "".join(f"2025-01-13 {h + 10}:00,2025-01-13 0{h + 2}:00,1.5\n" for h in range(5))
    (found,) = instruments_of(f"{header},Fe\n{rows}", clock="Asia/Taipei").values()
    assert (header.split(",")[1].startswith(found.time_column), found.clock) == (True, "UTC")


def test_a_code_that_is_given_is_no_value():
    (found,) = instruments_of(hourly(["Fe"], 5), missing_codes=["999", "NR"]).values()
    assert found.missing_codes == [999, "NR"]
