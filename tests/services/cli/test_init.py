import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aerosource.times import iso
from support import instrument_files as files
from support.commands import command
from support.instrument_files import MADE
from support.stations import readings_in


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def instruments():
    return tomllib.loads(Path("network.toml").read_text("utf-8"))["stations"]["station"]["instruments"]


def exported(*paths):
    """Through the four commands, with the settings as `init` writes them."""
    for words in (
        ["init", *paths],
        ["check", "network.toml"],
        ["run", "network.toml", "--once"],
        ["export", "network.toml", "readings", "--out", "readings.out"],
    ):
        done = command(*words)
        assert done.status == 0, done.text
    return pd.read_csv("readings.out", keep_default_na=False, na_values={"value": [""], "uncertainty": [""]})


def kept(table):
    return table[table.flag != "rejected"]


def at(table, species, column="value"):
    return kept(table)[lambda rows: rows.species == species].set_index("time")[column]


def test_the_real_xact_files(data):
    table = exported(data / "instruments" / "xact")
    assert (table.time.nunique(), kept(table).time.nunique(), kept(table).species.nunique()) == (28, 26, 44)
    assert (len(kept(table)), (table.flag == "below_limit").sum()) == (1144, 447)
    night = "2025-01-01T00:30:00Z"
    assert (at(table, "K")[night], at(table, "K", "uncertainty")[night]) == (5.6804119, 0.3687688)


def test_the_real_xact_files_of_one_sample(data):
    table = exported(*(data / "instruments" / "xact-per-sample").iterdir())
    assert (table.time.nunique(), len(kept(table))) == (4, 0)


def test_the_real_tof_acsm_files(data):
    table = exported(data / "instruments" / "tof-acsm")
    org = table[table.species == "Org"]
    assert org.groupby([org.origin.str.extract(r"(\d+_\d+_\d+)")[0], "flag"]).size().tolist() == [31, 46, 45]
    assert (len(at(table, "Org")), round(at(table, "Org").mean(), 3), at(table, "SO4").iloc[0]) == (
        31,
        0.099,
        0.081,
    )
    assert org.iloc[[0, 31, 77]][["end", "value"]].to_numpy().tolist() == [
        ["2023-04-15T23:50:44Z", 0.05],
        ["2024-05-18T23:30:29Z", 0.009],
        ["2024-05-19T23:31:43Z", -0.125],
    ]


def test_the_real_ebas_file(data):
    table = exported(data / "instruments" / "ebas")
    first = table[table.time == "2017-12-19T10:00:32Z"].set_index("species")
    assert (kept(table).time.nunique(), table.time.min()) == (75, "2017-12-19T10:00:32Z")
    assert first[["value", "uncertainty"]].T.to_dict("list") == {"OC": [5.55, 0.319], "EC": [0.792, 0.081]}
    assert (pd.to_datetime(table.end) - pd.to_datetime(table.time)).dt.round("min").median() == pd.Timedelta(
        "220min"
    )
    assert table[table.value == -0.271].flag.tolist() == ["below_limit"]


def test_the_real_sunset_files(data):
    table = exported(data / "instruments" / "sunset")
    oc, ec = at(table, "OC"), at(table, "EC")
    assert (oc.index.str.startswith("2022").sum(), len(oc), (ec.iloc[:24] == 0).sum()) == (24, 47, 2)
    for time, both in (
        ("2022-12-27T00:00:01Z", (3.662025, 0.2840127)),
        ("2023-12-10T01:00:01Z", (4.889569, 1.07802)),
    ):
        assert (oc[time], ec[time]) == both
    assert at(table, "OC", "end").iloc[[0, 24]].str[11:16].tolist() == ["00:30", "01:40"]


def test_the_real_ae33_file(data):
    carbon = at(exported(data / "instruments" / "ae33"), "BC6")
    assert (len(carbon), (carbon < 0).sum(), carbon.iloc[0], carbon["2025-03-05T12:00:00Z"]) == (
        1440,
        118,
        -0.155,
        0.303,
    )
    assert carbon.iloc[:60].mean() == pytest.approx(0.08645)


def test_the_real_arm_file(data):
    table = exported(data / "instruments" / "arm-acsm")
    first = table[table.end == "2023-04-20T00:01:09Z"].set_index("species").value
    assert (kept(table).time.nunique(), table.time[0]) == (51, "2023-04-19T23:33:09Z")
    assert (first["total_organics"], first["sulfate"], len(first)) == (1.99752, 0.869609, 5)


@pytest.mark.parametrize("name", MADE)
def test_each_format_is_recognised_and_tomorrows_file_is_read_too(name):
    made = MADE[name]
    for day in (13, 14):
        times = pd.date_range(f"2025-01-{day} 10:00", periods=4, freq=f"{made.minutes}min")
        Path(f"site [1]_202501{day}.txt").write_text(made.write(times, [day + 0.5] * 4), "utf-8")
        if day == 13:
            assert at(exported("site [1]_20250113.txt"), made.species).tolist() == [13.5] * 4
    assert [each["format"] for each in instruments().values()] == [made.keys["format"]]
    assert "8 " in command("check", "network.toml").text.split("Coverage")[1].split("2025")[0]


def test_one_instrument_that_cannot_be_apportioned_is_no_failure():
    Path("a.csv").write_text(
        files.sunset(pd.date_range("2025-01-01", periods=400, freq="h"), np.arange(400) % 7 + 1)
    )
    assert len(at(exported("a.csv"), "OC")) == 400
    assert "3 are needed" in command("run", "network.toml", "--once").text


def test_a_table_gets_roles_and_units_from_its_names_and_says_what_it_assumed():
    header = "End time,Fe (ng/m3),SO4 (ug/m3),NH3,PM2.5 (ug/m3),WS,RH\n"
    Path("a.csv").write_text(header + "".join(f"2025-01-13 0{h}:00,100,2.5,7,20,3,60\n" for h in range(5)))
    table = exported("a.csv")
    assert dict(zip(table.species, table.value, strict=True)) == {
        "Fe": 0.1,
        "SO4": 2.5,
        "NH3": 7,
        "PM2.5": 20,
        "WS": 3,
        "RH": 60,
    }
    assert table.time[0] == "2025-01-12T23:00:00Z"
    assumed = [
        line.split()[0] for line in Path("network.toml").read_text().splitlines() if "# ASSUMED" in line
    ]
    assert assumed == ["timezone", "clock", "clock"]


@pytest.mark.parametrize(
    ("header", "species"), [("Fe,HF,T,P,RH", ["Fe"]), ("T,HF,Fe,P,Zn", ["Fe", "P", "Zn"])]
)
def test_pressure_and_a_gas_are_not_taken_for_elements(header, species):
    rows = "".join(f"2025-01-13 0{h}:00,0.2,1,12,15,6\n" for h in range(5))
    Path("a.csv").write_text(f"time,{header}\n{rows}")
    assert command("init", "a.csv").status == 0
    (table,) = instruments().values()
    assert (table["species"], table["tracers"]) == (species, ["HF"])


def test_files_of_one_sample_give_their_interval_and_errors_find_their_values():
    for i, time in enumerate(pd.date_range("2025-01-13", periods=20, freq="10min")):
        Path(f"s{i}.csv").write_text(files.table([time], [2.5]))
        Path(f"s{i}_unc.csv").write_text(files.table([time], [0.25]))
    assert at(exported("."), "SO4", "uncertainty").tolist() == [0.25] * 20
    assert [each["interval"] for each in instruments().values()] == ["10min"]


def test_other_files_decide_the_order_of_a_date_and_one_alone_is_marked():
    for day in (4, 5):
        Path(f"d_2025030{day}.csv").write_text(
            "time,Fe\n" + "".join(f"03/0{day}/2025 0{h}:00,1.5\n" for h in range(5))
        )
    assert "assumed date_order" in command("init", "d_20250304.csv", "--out", "one.toml").text
    assert "d_*.csv" in Path("one.toml").read_text()
    assert exported("d_20250304.csv", "d_20250305.csv").time[0] == "2025-03-04T00:00:00Z"


def test_on_a_terminal_it_asks_until_the_answer_will_do(monkeypatch):
    Path("a.csv").write_text(files.xact([pd.Timestamp("2025-01-13 10:00")], [1.5]))
    answers = iter(["Europe/Zurik", "UTC+01:00", ""])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda *words, **keys: next(answers))
    done = command("init", "a.csv")
    assert instruments()["xact"]["clock"] == "UTC+01:00"
    assert ("the nearest is 'Europe/Zurich'" in done.text, done.text.count("  assumed")) == (True, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nothing.csv"], "no such file"),
        (["notes.txt"], "notes.txt"),
        (["a.csv", "--out", "notes.txt"], "--force"),
        (["a.csv", "--clock", "CEST+2"], "--clock"),
        (["a.csv", "--encoding", "klingon"], "not a text encoding"),
        (["a.csv", "--out", "a.csv/n.toml"], "cannot be written"),
    ],
)
def test_bad_usage_is_named_and_nothing_is_written(words, message):
    Path("a.csv").write_text(files.table([pd.Timestamp("2025-01-13")], [1.5]))
    Path("notes.txt").write_text("Changed the tape.\n")
    done = command("init", *words)
    assert (done.status, message in done.text) == (2, True)
    assert (Path("network.toml").exists(), Path("notes.txt").read_text()) == (False, "Changed the tape.\n")


def test_names_stay_text_in_settings_exports_and_the_report(station):
    names = {"NH4+": "=cmd()", "NO3-": "</script><b>", "SO42-": 'a,"b"'}
    station.deliver(6)
    ions = pd.read_csv(station.path("marga.csv")).rename(columns=names)
    ions.to_csv(station.path("marga.csv"), index=False)
    assert (
        command("init", station.path("marga.csv"), "--station", '=x"]</script>', "--out", "own.toml").status
        == 0
    )
    assert list(tomllib.loads(Path("own.toml").read_text())["stations"]) == ['=x"]</script>']
    station.run()
    for what in ("readings", "filled", "profiles"):
        assert station("export", what, "--out", "out.csv").status == 0
        assert {"'=cmd()", "</script><b>", 'a,"b"'} <= set(pd.read_csv("out.csv").species)
    assert station("report", "--out", "r.html", "--no-scorecard").status == 0
    page = Path("r.html").read_text("utf-8")
    assert ("</script><b>" in page, "=cmd()" in page) == (False, True)


def test_a_stations_clock_does_not_move_igors_utc_times():
    Path("org.itx").write_text(
        files.acsm_itx(pd.date_range("2025-01-13 10:00", periods=4, freq="h"), [1] * 4)
    )
    assert exported("org.itx", "--clock", "UTC+08:00").end.min() == "2025-01-13T10:00:00Z"


def test_a_uk_air_file_is_known_without_its_titles():
    text = files.uk_air(pd.date_range("2025-01-13 10:00", periods=4, freq="h"), [1] * 4)
    Path("ions.csv").write_text(text[text.index("Date,Time") :])
    assert exported("ions.csv").time.min() == "2025-01-13T09:00:00Z"


def test_limits_and_spreads_beside_a_species_are_no_species():
    Path("lab.csv").write_text("time,Zn,Zn SD,Cu,Cu_MDL,Pb,Pb LOD,Valid\n2025-01-13 10:00,5,1,3,1,4,1,1\n")
    assert set(exported("lab.csv").species) == {"Zn", "Cu", "Pb"}


def test_a_long_table_with_a_unit_in_each_row_is_one_instrument():
    rows = "2025-01-13 10:00,Fe,200,ng/m3\n2025-01-13 10:00,SO4,2,ug/m3\n"
    Path("lab.csv").write_text(f"time,species,value,unit\n{rows}")
    assert exported("lab.csv").value.tolist() == [0.2, 2]
    assert list(instruments()) == ["lab"]


CHINESE = {
    "硫酸根": "SO4",
    "硝酸根": "NO3",
    "铵根": "NH4",
    "有机碳": "OC",
    "元素碳": "EC",
    "风速": "ws",
    "风向": "wd",
}
RENAMED = [word for pair in CHINESE.items() for word in ("--rename", "=".join(pair))]
JAPAN = ["--encoding", "cp932", "--clock", "UTC+09:00"]
FIVE, MIDNIGHT = "SO4 NO3 NH4 OC EC", "2025-03-13T00"


@pytest.mark.parametrize(
    ("case", "words", "told", "more", "first", "columns"),
    [
        ("ymd", [], "", [], MIDNIGHT, f"{FIVE} PM2.5"),
        ("zone-name", [], "", [], "2025-03-12T23", FIVE),
        ("calm-text", [], "", [], MIDNIGHT, f"{FIVE} ws wd"),
        ("eea-validity", [], "", [], MIDNIGHT, FIVE),
        ("chinese-names", [], "'rename': 硫酸根", RENAMED, MIDNIGHT, f"{FIVE} PM2.5 ws wd"),
        ("chinese-weather", [], "'rename': 风速", RENAMED, MIDNIGHT, f"{FIVE} PM2.5 ws wd"),
        ("cjk-date", [], "--time-format", ["--time-format", "%Y年%m月%d日 %H时"], MIDNIGHT, FIVE),
        (
            "japanese-hour",
            JAPAN,
            '--rename "時=hour"',
            ["--rename", "時=hour"],
            "2025-03-12T15",
            "PM2.5 SO2 NOx WS TEMP",
        ),
    ],
)
def test_a_case_gives_its_48_hours_at_once_or_after_the_option_that_is_named(
    data, case, words, told, more, first, columns
):
    words = ["init", data.parent / "cases" / f"station-{case}" / "site.csv", "--force", *words]
    if told:
        assert told in command(*words).text
    assert command(*words, *more).status == 0
    readings = readings_in(Path("network.toml").absolute(), "station")
    assert (len(readings), iso(readings[0].start)[:13]) == (48, first)
    assert all(each.usable for each in readings)
    assert set(readings[0].names) == set(columns.split())


def test_a_heading_in_full_width_brackets_gives_its_unit(data):
    assert command("init", data.parent / "cases" / "station-fullwidth-unit" / "site.csv").status == 0
    assert [each["species"] for each in instruments().values() if each["unit"] == "ng/m3"] == [["Zn"]]
