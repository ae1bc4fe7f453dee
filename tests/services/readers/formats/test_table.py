from datetime import datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerosource.times import iso
from support.following import Folder

CLEAN = "time,Fe,SO4\n2025-01-13 23:00,0.25,1.5\n2025-01-14 00:00,0.125,2.5\n2025-01-14 01:00,-0.5,3.5\n"


def dated(*stamps):
    text = CLEAN
    for old, new in zip(("2025-01-13 23:00", "2025-01-14 00:00", "2025-01-14 01:00"), stamps, strict=True):
        text = text.replace(old, new)
    return text


AS_SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "titles": "Ions at the harbour\nExported,2025-02-01 10:00\n\n" + CLEAN,
    "date and HHMM": dated("2025-01-13,2300", "2025-01-13,2400", "2025-01-14,0100").replace(
        "time", "date,time"
    ),
    "units row": CLEAN.replace("SO4\n", "SO4\nUTC,µg/m³,µg/m³\n"),
    "units in names": CLEAN.replace("Fe,SO4", "Fe (ug/m3),SO4 [µg m-3]"),
    "spaces and case": CLEAN.replace("time,Fe,SO4", " Time , FE , so4 ").replace(",", ", "),
    "a wide title": "TOA5,site,CR1000,1,2,3,4\n" + CLEAN,
    "descriptions": CLEAN.replace("SO4\n", "SO4\nstart of sample,total iron,soluble sulfate\n"),
    "columns swapped midway": CLEAN.replace(
        "2025-01-14 01:00,-0.5,3.5", "time,SO4,Fe\n2025-01-14 01:00,3.5,-0.5"
    ),
    "quotes": "".join(
        ",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()
    ),
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,\n"),
    "pasted twice": CLEAN + CLEAN,
    "newest first": "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]) + "\n",
    "two time columns": CLEAN.replace("time", "date,time").replace(" ", ","),
    "24:00": dated("2025-01-13 23:00", "2025-01-13 24:00", "2025-01-14 01:00"),
    "american": dated("1/13/2025 11:00 PM", "1/14/2025 12:00 AM", "1/14/2025 1:00 AM"),
    "german": dated("13.01.2025 23:00", "14.01.2025", "14.01.25 01:00:00"),
    "named months": dated("13 Jan 2025 23:00", "14-Jan-2025 00:00", '"Jan 14, 2025 01:00"'),
    "compact": dated("202501132300", "20250114T000000", "20250114 0100"),
    "spoken": dated('"Monday, 13th January 2025 11 p.m."', "14JAN2025:00:00:00", "2025年1月14日 01h00"),
    "an hour column": CLEAN.replace("time", "date,hour").replace(" ", ",").replace(":00", ""),
    "a date with midnight": CLEAN.replace("time", "date,time").replace(" ", " 00:00:00,"),
    "a name over its unit": CLEAN.replace("Fe,", '"Fe\n(µg/m³)",'),
    "SO42-": CLEAN.replace("SO4", "SO42-"),
    "SO₄²⁻": CLEAN.replace("SO4", "SO₄²⁻"),
    "words": CLEAN.replace("Fe,SO4", "Iron,Sulphate"),
    "long form": "time,species,value\n"
    + "".join(
        f"{t},Fe,{fe}\n{t},SO4,{so4}\n" for t, fe, so4 in (row.split(",") for row in CLEAN.splitlines()[1:])
    ),
    "offsets": dated("2025-01-13T23:00:00Z", "2025-01-14T01:00+01:00", "2025-01-13 20:00:00-0500"),
}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, text):
    folder = Folder(tmp_path, species=["Fe", "SO4"]).write(text)
    assert [iso(r.start) for r in folder.readings] == [
        f"2025-01-{t}:00:00Z" for t in ("13T23", "14T00", "14T01")
    ]
    assert (folder.column("Fe"), folder.column("SO4")) == ([0.25, 0.125, -0.5], [1.5, 2.5, 3.5])
    assert folder.last.errors == folder.last.warnings == []


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (
            dated(*(f"03/04/2025 0{hour}:00" for hour in range(3))),
            {},
            "'03/04/2025 0.:00' may have .* set 'date_order'",
        ),
        (CLEAN.replace("Fe", "Fe (ng/m3)"), {}, "'Fe' is in ng/m3, but 'unit' is ug/m3"),
        (dated("2025-01-13 23:00", "2025-01-13 23:30", "2025-01-14 00:00"), {}, 'set interval = "30min"'),
        (CLEAN.replace("SO4", "Fe"), {}, "line 1: two columns are named 'Fe'"),
        (CLEAN, {"mass": "S04"}, "no column 'S04' .* the nearest is 'SO4'"),
        (CLEAN, {"species": [], "mass": "S04"}, "no column 'S04'"),
        (CLEAN + "time,Fe (ng/m3),SO4\n2025-01-14 02:00,250,1.5\n", {}, "line 5: 'Fe' is in ng/m3"),
        (CLEAN + "UTC,ng/m3,ng/m3\n2025-01-14 02:00,250,1500\n", {}, "line 5: the unit changes"),
        (dated("25-01-13 23:00", "25-01-14 00:00", "25-01-14 01:00"), {}, "the year first or last"),
        ("time,Fe\n" + "".join(f"2025-01-1{day},1\n" for day in range(9)), {}, "rows are 24 h apart"),
        (CLEAN.split("\n", 1)[1], {}, "a row of column names must come first"),
        (dated("45670.95", "45671", "45671.04"), {}, "line 2: no row holds a time"),
        (dated(*(f"2025-01-13 0{h}:00-0{h + 1}:00" for h in range(3))), {}, "seems to be a span"),
        (CLEAN.replace("Fe", "Fe (ppb)"), {"species": ["Fe"]}, "'Fe' is in ppb"),
        (CLEAN.replace("Fe", "WS (Bft)"), {"wind_speed": "WS"}, "'WS' is a Beaufort force"),
        (CLEAN.replace("Fe", "Fé"), {"encoding": "ascii"}, "not ascii text.*'encoding'"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, text, keys, message):
    folder = Folder(tmp_path, **keys).write(text)
    assert pd.Series(folder.last.errors).str.contains(message).all()
    assert folder.last.errors
    assert not folder.readings


def test_the_settings_decide_dates_and_encoding(tmp_path):
    text = dated(*(f"03/04/2025 0{hour}:00" for hour in range(3)))
    folder = Folder(tmp_path, date_order="day_first", encoding="utf-16").write(text, encoding="utf-16")
    assert iso(folder.readings[0].start) == "2025-04-03T00:00:00Z"


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("2025-01-14 00:00,2.5", "2 fields under a header of 3"),
        ("2025-01-14 00:00,0,125,2.5", "4 fields under a header of 3"),
        ('2025-01-14 00:00,"0.125,2.5', "2 fields under a header of 3"),
        pytest.param("\0" * 200_000, "is not a time", id="power cut"),
        ("2025-02-30 00:00,0.125,2.5", "is not a real date"),
    ],
)
def test_a_bad_row_is_rejected_with_its_line_and_the_rest_is_used(tmp_path, row, reason):
    folder = Folder(tmp_path).write(CLEAN.replace("2025-01-14 00:00,0.125,2.5", row))
    assert folder.column("Fe") == [0.25, -0.5]
    (warning,) = folder.last.warnings
    assert warning.startswith("a.csv, line 3: rejected:")
    assert reason in warning


@pytest.mark.parametrize("cell", ["Calm", "VRB", "2.1#", "0.9x", "NR", "9.9E37", '"1,250"'])
@pytest.mark.parametrize("keys", [{}, {"wind_direction": "Fe"}], ids=["species", "wind"])
def test_a_bad_cell_loses_only_itself_and_keeps_its_reason(tmp_path, cell, keys):
    folder = Folder(tmp_path, **keys).write(CLEAN.replace("0.125", cell))
    np.testing.assert_array_equal(folder.column("Fe"), [0.25, np.nan, -0.5])
    assert folder.column("SO4") == [1.5, 2.5, 3.5]
    (warning,) = folder.last.warnings
    reason = "Fe: '" + cell.strip('"')
    assert (folder.readings[1].status, reason in folder.readings[1].reason) == ("valid", True)
    assert warning.startswith(f"a.csv, line 3: rejected: in part: {reason}")


def test_missing_values_and_non_detects_are_told_apart(tmp_path):
    text = "time,a,b,c,d,e,f,g\n2025-01-13 23:00,,NaN,-999,<20,n.d.,5,50\n2025-01-14 00:00,,,,,,-,\n"
    folder = Folder(tmp_path, unit="ng/m3", blank="below_limit", detection_limit={"f": 6}).write(text)
    first, empty = folder.readings
    np.testing.assert_array_equal(first.values, [np.nan, np.nan, np.nan, 0.01, np.nan, 0.005, 0.05])
    assert first.below_limit.tolist() == [True, False, False, True, True, True, False]
    assert not empty.stated.any()
    folder.configure()
    assert not folder.scan().readings[0].below_limit[0]


def test_only_species_and_mass_are_converted(tmp_path):
    folder = Folder(tmp_path, unit="ng/m3", mass="PM", tracers=["NOx"])
    folder.write("time,Fe,PM,NOx\n2025-01-13 23:00,100,20000,30\n")
    assert [folder.column(name) for name in ("Fe", "PM", "NOx")] == [[0.1], [20], [30]]


def test_a_day_on_which_the_instrument_was_off_is_no_error(tmp_path):
    folder = Folder(tmp_path).write("time,Fe\n2025-01-13 22:00,\n2025-01-13 23:00,NaN\n")
    assert (len(folder.readings), folder.last.errors) == (2, [])


@given(
    st.sampled_from(["2025-03-30", "2025-10-26", "2025-11-02", "2025-04-05"]),
    st.sampled_from(["Europe/Zurich", "America/New_York", "Australia/Sydney", "Asia/Kolkata"]),
    st.sampled_from([10, 30, 60]),
    st.sampled_from(["start", "end"]),
    st.booleans(),
)
def test_civil_stamps_come_back_as_utc_through_both_clock_changes(
    tmp_path_factory, day, clock, minutes, stamp, flip
):
    starts = pd.date_range(
        pd.Timestamp(day, tz="UTC") - pd.Timedelta("6h"), periods=30 * 60 // minutes, freq=f"{minutes}min"
    )
    stamps = (starts + pd.Timedelta(minutes=minutes * (stamp == "end"))).tz_convert(clock)
    rows = [f"{time:%Y-%m-%d %H:%M},{i}.5\n" for i, time in enumerate(stamps)]
    folder = Folder(tmp_path_factory.mktemp("clock"), clock=clock, stamp=stamp, interval=f"{minutes}min")
    folder.write("time,Fe\n" + "".join(rows[:: -1 if flip else 1]))
    assert [reading.start for reading in folder.readings] == [time.timestamp() for time in starts]
    assert folder.column("Fe") == [i + 0.5 for i in range(len(starts))]


@pytest.mark.parametrize(
    ("day", "reason"), [("2025-10-26", "occurs twice"), ("2025-03-30", "does not exist")]
)
def test_an_hour_that_cannot_be_placed_is_rejected(tmp_path, day, reason):
    folder = Folder(tmp_path, clock="Europe/Zurich").write(
        "time,Fe\n" + "".join(f"{day} 0{h}:00,{h}\n" for h in (1, 2, 3))
    )
    assert folder.column("Fe") == [1, 3]
    assert reason in folder.last.warnings[0]


def test_a_lone_row_in_the_autumn_hour_is_not_guessed(tmp_path):
    folder = Folder(tmp_path, clock="Europe/Zurich").write("time,Fe\n2025-10-26 02:00,1.5\n")
    assert (folder.readings, "occurs twice" in folder.last.warnings[0]) == ([], True)


def test_thousands_among_whole_numbers_are_not_read_as_decimals(tmp_path):
    folder = Folder(tmp_path).write('time,Fe\n2025-01-13 22:00,950\n2025-01-13 23:00,"1,250"\n')
    assert (folder.column("Fe"), "decimals or thousands" in folder.last.warnings[0]) == ([950], True)


def of_sulfur(delimiter, *cells):
    rows = [("time", "S"), *((f"2025-01-13 {hour:02}:00", cell) for hour, cell in enumerate(cells))]
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("delimiter", "cells", "read"),
    [
        (";", ["950", "1.010", "1.030"], [950]),
        ("\t", ["950", "1.010", "1.030"], [950]),
        (";", ["20,5", "1.010", "1.030"], [20.5]),
        (";", ["1.010", "1.030"], []),
        (",", ['"1,010"', '"1,030"'], []),
    ],
)
def test_a_mark_that_may_group_thousands_is_not_guessed(tmp_path, delimiter, cells, read):
    folder = Folder(tmp_path).write(of_sulfur(delimiter, *cells))
    assert [each.values[0] for each in folder.readings if each.status == "valid"] == read
    assert "set the instrument's 'decimal'" in folder.last.warnings[0]


@pytest.mark.parametrize(
    ("keys", "cells", "read"),
    [
        ({"decimal": "comma"}, ["950", "1.010", "1,030"], [950, 1010, 1.03]),
        ({"decimal": "point"}, ["950", "1.010", "1,030"], [950, 1.01, 1030]),
        ({}, ["0.950", "1.010", "1.030"], [0.95, 1.01, 1.03]),
        ({}, ["950", "1,010", "1.030,5"], [950, 1.01, 1030.5]),
    ],
)
def test_the_setting_or_another_cell_decides_the_decimal_mark(tmp_path, keys, cells, read):
    assert Folder(tmp_path, **keys).write(of_sulfur(";", *cells)).column("S") == read


def test_setting_the_decimal_mark_reads_the_file_again(tmp_path):
    folder = Folder(tmp_path).write(of_sulfur(";", "950", "1.010"))
    assert folder.configure(decimal="comma").scan().column("S") == [950, 1010]


def test_a_workbooks_numbers_are_never_ambiguous(tmp_path):
    book = openpyxl.Workbook()
    for row in (["time", "S"], [datetime(2025, 1, 13, 1), 950], [datetime(2025, 1, 13, 2), 1.015]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert Folder(tmp_path, files="*.xlsx", decimal="comma").scan().column("S") == [950, 1.015]


def test_loggers_codes_with_decimals_are_missing(tmp_path):
    folder = Folder(tmp_path).write(of_sulfur(",", "999.99", "-9.99", "999.5", "-9.9"))
    assert folder.column("S") == pytest.approx([np.nan, np.nan, 999.5, -9.9], nan_ok=True)


@pytest.mark.parametrize(
    ("unit", "speed"), [("km h-1", 10), ("km/h", 10), ("mph", 16.093), ("knots", 18.52), ("m/s", 36)]
)
@pytest.mark.parametrize(
    "text",
    [
        "time,Fe,WS ({})\n2025-01-13 01:00,0.5,36\n",
        "time,species,value,unit\n2025-01-13 01:00,Fe,0.5,ug/m3\n2025-01-13 01:00,WS,36,{}\n",
    ],
)
def test_a_wind_speed_comes_to_metres_a_second(tmp_path, text, unit, speed):
    folder = Folder(tmp_path, wind_speed="WS").write(text.format(unit))
    assert (folder.column("Fe"), folder.column("WS")) == ([0.5], [pytest.approx(speed, abs=1e-3)])


def test_a_total_is_no_species_unless_it_is_listed(tmp_path):
    folder = Folder(tmp_path).write("time,Fe,PM2.5\n2025-01-13 01:00,0.5,20\n")
    assert (folder.readings[0].names, "'mass' may name it" in folder.last.warnings[0]) == (("Fe",), True)
    assert not folder.settings.instruments["i"].is_species("PM2.5"), "nor in a logger's message"
    assert folder.configure(mass="PM2.5").scan().column("PM2.5") == [20]
    assert folder.configure(species=["Fe", "PM2.5"]).settings.instruments["i"].is_species("PM2.5")


def test_two_sites_in_one_table_are_not_mixed(tmp_path):
    rows = [f"2025-01-13 {hour:02}:00,{site},{value}\n" for hour in range(6) for site, value in ("A1", "B2")]
    folder = Folder(tmp_path).write("time,site,Fe\n" + "".join(rows))
    assert (folder.readings, "where = {" in folder.last.errors[0]) == ([], True)
    assert folder.configure(where={"site": "A"}).scan().column("Fe") == [1] * 6


def test_a_row_of_zeros_is_an_instrument_that_is_off(tmp_path):
    folder = Folder(tmp_path).write("time,a,b,c,d\n2025-01-13 22:00,0,0,0,0\n2025-01-13 23:00,0,0,0,1\n")
    span = folder.timeline.span
    hours = folder.timeline.hours(span.start, span.stop, folder.timeline.species(span.start, span.stop))
    np.testing.assert_array_equal(hours.values, [[np.nan] * 4, [0, 0, 0, 1]])


def test_columns_of_uncertainty_and_status_belong_to_their_species(tmp_path):
    folder = Folder(tmp_path, unit="ng/m3", flags={"7": "routine"}).write(
        "time,Fe,Fe unc,Fe flag,Cu,T (°C),Status\n"
        "2025-01-13 01:00,100,5,V,20,3,0\n2025-01-13 02:00,200,6,invalid,30,3,0\n"
        "2025-01-13 03:00,300,7,bdl,40,3,4\n2025-01-13 04:00,400,8,V,50,3,7\n"
    )
    assert {reading.names for reading in folder.readings} == {("Fe", "Cu")}
    assert [(each.status, each.reason) for each in folder.readings] == [
        ("valid", ""),
        ("valid", "Fe flag invalid (Fe left out)"),
        ("questionable", "Status 4"),
        ("rejected", "routine: Status 7"),
    ]
    np.testing.assert_array_equal(folder.column("Fe"), [0.1, np.nan, 0.3])
    assert (folder.readings[0].uncertainty[0], folder.readings[2].below_limit[0]) == (0.005, True)
    assert "line 3: rejected: in part: Fe flag invalid" in folder.complaints
    assert "count as questionable until 'flags' lists them: '4'" in folder.complaints


def test_a_column_of_codes_that_are_all_unknown_changes_nothing(tmp_path):
    folder = Folder(tmp_path).write("time,NH4,NH4_status\n2025-01-13 01:00,1.5,Enough\n")
    assert (folder.readings[0].status, "are ignored" in folder.complaints) == ("valid", True)


def test_a_column_of_ends_gives_each_sample_its_length_across_the_clock_change(tmp_path):
    folder = Folder(tmp_path, clock="Europe/Zurich").write(
        "start,end,Fe\n2025-03-30 00:00,2025-03-30 04:00,1.5\n2025-03-30 04:00,2025-03-30 06:00,2.5\n"
        "2025-03-30 06:00,2025-03-30 05:00,3.5\n"
    )
    assert [(each.end - each.start) / 3600 for each in folder.usable] == [3, 2]
    assert "line 4: rejected: it lasts -1 h" in folder.complaints


@given(st.sampled_from(["2025-03-30", "2025-10-26"]), st.booleans(), st.randoms())
def test_a_long_table_gives_what_the_wide_one_does(tmp_path_factory, day, by_species, random):
    times = pd.date_range(f"{day} 00:00", periods=6, freq="h", tz="Europe/Zurich")
    wide = pd.DataFrame({name: [random.randint(1, 500) / 8 for _ in times] for name in ("Fe", "Cu", "SO4")})
    wide.insert(0, "time", times.strftime("%Y-%m-%d %H:%M"))
    long = wide.melt("time", var_name="Parameter", ignore_index=False).assign(unit="µg/m³", site="A")
    long.loc[long.Parameter == "Cu", ["value", "unit"]] = [[x * 1000, "ng m-3"] for x in wide.Cu]
    long = pd.concat([long if by_species else long.sort_index(kind="stable"), long.assign(site="B", value=1)])
    found, expected = (
        Folder(tmp_path_factory.mktemp("long"), clock="Europe/Zurich", **keys).write(
            table.to_csv(index=False)
        )
        for table, keys in ((long, {"where": {"site": "A"}}), (wide, {}))
    )
    assert [each.start for each in found.readings] == [time.timestamp() for time in times]
    np.testing.assert_allclose(
        [each.values for each in found.readings], [each.values for each in expected.readings]
    )
    found.configure(clock="Europe/Zurich")
    assert "where = " in found.scan().last.errors[0]


def test_a_workbook_gives_what_its_csv_does(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the campaign"])
    sheet = book.create_sheet("data")
    for row in (
        ["Ions"],
        [],
        ["Date", "Time", "Fe", "SO₄²⁻", "Remark"],
        [datetime(2025, 1, 13), time(22, 59, 59, 999000), 0.25, 1.5],
        [datetime(2025, 1, 13), timedelta(hours=24), 0.125, "2.5", "rain"],
        [datetime(2025, 1, 14), time(1), -0.5, 3.5],
    ):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    found = Folder(tmp_path, files="*.xlsx", species=["Fe", "SO4"]).scan()
    expected = Folder(tmp_path).write(CLEAN)
    assert [each.digest for each in found.readings] == [each.digest for each in expected.readings]
    found.configure(files="*.xlsx", sheet="Data 1")
    assert "no sheet 'Data 1'; the nearest is 'data'" in found.scan().complaints
    assert "not a complete Excel workbook" in found.write("PK", "a.xlsx").complaints


@pytest.mark.parametrize(
    ("unit", "cell", "expected"),
    [("%", 5, 0.01), ("ug/m3", 0.01, 0.01), ("ng/m3", 10, 0.01), ("ppb", 5, np.nan)],
)
@pytest.mark.parametrize("layout", ["Fe,Fe unc ({})\n{},", "species,value,uncertainty ({})\n{},Fe,"])
def test_an_uncertainty_is_read_in_the_unit_that_its_column_states(tmp_path, layout, unit, cell, expected):
    text = f"time,{layout.format(unit, '2025-01-13 10:00')}200,{cell}\n"
    folder = Folder(tmp_path, unit="ng/m3").write(text)
    assert folder.usable[0].uncertainty == pytest.approx([expected], nan_ok=True)
    assert ("is not used" in folder.complaints) == (unit == "ppb")


@pytest.mark.parametrize("unit", ["ng/Nm3", "ng/Sm³", "ug N/m3", "ugS/m3", "mg/L"])
def test_a_unit_under_a_name_is_never_passed_over(tmp_path, unit):
    folder = Folder(tmp_path, species=["Fe", "SO4"]).write(CLEAN.replace("SO4\n", f"SO4\n,µg/Nm³,{unit}\n"))
    assert not folder.readings
    assert f"'SO4' is in {'ng/m3' if unit.startswith('ng') else unit}, but 'unit'" in folder.complaints


@pytest.mark.parametrize(
    ("heading", "keys", "hint"),
    [
        ("Time (UTC)", {"clock": "Europe/Zurich"}, 'suggests clock = "UTC"'),
        ("Time (UTC+8)", {}, 'suggests clock = "UTC+8"'),
        ("End time", {}, 'suggests stamp = "end"'),
        ("End time (GMT)", {"clock": "UTC+00:00", "stamp": "end"}, ""),
    ],
)
def test_a_heading_that_belies_the_settings_is_named(tmp_path, heading, keys, hint):
    folder = Folder(tmp_path, **keys).write(CLEAN.replace("time", heading))
    assert len(folder.usable) == 3
    assert hint in folder.complaints if hint else not folder.complaints


@pytest.mark.parametrize(
    ("above", "rows", "complaint"),
    [
        (",ng/m3,ng/m3", 0, "'Fe' is in ng/m3, but 'unit' is ug/m3"),
        ("Metals (ng m-3) at the harbour", 3, "its title names ng/m3, but 'unit' is ug/m3"),
    ],
)
def test_another_unit_above_the_names_is_not_passed_over(tmp_path, above, rows, complaint):
    folder = Folder(tmp_path).write(f"{above}\n{CLEAN}")
    assert len(folder.usable) == rows
    assert complaint in folder.complaints
