"""Times, names and codes as other countries' networks write them."""

import numpy as np
import pandas as pd
import pytest

from aerosource.times import iso
from support.following import TABLE, Folder, settings_of

STARTS = pd.date_range("2025-12-30", periods=48, freq="h")  # the last hour 24 lies in another year
TO_24 = {"stamp": "end"}
HALVES = {"上午": "AM", "下午": "PM"}


@pytest.mark.parametrize(
    ("header", "written", "keys", "refusal"),
    [
        ("Year,Month,Day,Hour", "{t.year},{t.month},{t.day},{t.hour}", {}, None),
        ("hr,Min,dd,mm,yyyy", "{t.hour}.0,0,{t.day},{t.month},{t.year}", {}, None),
        ("Year,Month,Day,Hour", "{t.year},{t.month},{t.day},{next}", TO_24, None),
        ("Date,Time", "{t:%F},{hhmm}", {}, None),
        ("Ｄａｔｅ,Ｈｏｕｒ", "{t:%F},{t.hour}", {}, None),  # noqa: RUF001
        ("time", "{t:%F %R} WET", {}, None),
        ("time", "{t:%F %R} WAT", {"rename": {"WAT": "+00:00"}}, "rename"),
        ("日付,時", "{t:%Y/%m/%d},{next:02}", {"rename": {"時": "hour"}, **TO_24}, "rename"),
        ("年,月,日,时", "{t:%Y,%m,%d,%H}", {"time_format": "%Y %m %d %H"}, "time_format"),
        ("年,月,日,时", "{t:%Y,%m,%d,%H}",
         {"rename": {"年": "year", "月": "month", "日": "day", "时": "hour"}}, "rename"),
        ("h,y,doy", "{t:%H,%Y,%j}",
         {"time_format": "%Y %j %H", "time_column": ["y", "doy", "h"]}, "time_format"),
        ("时间", "{t.year}年{t.month}月{t.day}日 {t:%H}时",
         {"time_format": "%Y年%m月%d日 %H时"}, "time_format"),
        ("time", "114/{t:%m/%d %R}", {"time_format": "%(1911)Y/%m/%d %H:%M"}, "time_format"),
        ("time", "114{t:%m%d}{next:02}", {"time_format": "%(1911)Y%m%d%H", **TO_24}, "time_format"),
        ("time", "R7.{t.month}.{t.day} {t:%R}", {"time_format": "R%(2018)Y.%m.%d %H:%M"}, "time_format"),
        ("time", "{t:%d/%m}/2568 {t:%R}", {"time_format": "%d/%m/%(-543)Y %H:%M"}, "time_format"),
        ("time", "{t:%Y/%m/%d} {half} {t:%I}:00:00",
         {"time_format": "%Y/%m/%d %p %I:%M:%S", "rename": HALVES}, "time_format"),
        ("time", "{t:%Y%m%d}{next:02}", {"time_format": "%Y%m%d%H", **TO_24}, "time_format"),
        ("time", "{serial:.4f}", {"time_format": "spreadsheet"}, "time_format"),
        ("日付,時刻", "{t:%F},{next}時", {"time_format": "%Y-%m-%d %H時", **TO_24}, "time_format"),
        ("time", "{t:%y/%m/%d %R}", {"time_format": "%y/%m/%d %H:%M"}, None),
        ("Year,Month,Day,Hour", "114,{t:%m,%d,%H}", {"time_format": "%(1911)Y %m %d %H"}, "time_format"),
        ("time", "{unix}", {"time_format": "unix"}, "time_format"),
    ],
)  # fmt: skip
def test_times_are_read_or_else_refused_with_the_key_that_reads_them(
    tmp_path, header, written, keys, refusal
):
    rows = [
        written.format(
            t=t, next=t.hour + 1, hhmm=100 * t.hour, half=list(HALVES)[t.hour // 12], serial=46021 + i / 24,
            unix=int(t.timestamp()),
        ) + f",{i}.5\n"
        for i, t in enumerate(STARTS)
    ]  # fmt: skip
    text = f"{header},Fe\n{''.join(rows)}"
    if refusal:
        folder = Folder(tmp_path).write(text)
        assert (folder.readings, f"'{refusal}'" in folder.complaints) == ([], True)
    folder = Folder(tmp_path, **keys).write(text)
    assert [(each.start, each.names) for each in folder.readings] == [
        (t.timestamp(), ("Fe",)) for t in STARTS
    ]
    assert (folder.column("Fe"), folder.complaints) == ([i + 0.5 for i in range(48)], "")


@pytest.mark.parametrize("time_format", ["%H:%M", "%Y %Q", "%Y %Y", "%Y %I", "yyyy-mm-dd"])
def test_a_format_that_cannot_give_a_time_is_refused(time_format):
    with pytest.raises(ValueError, match=r"no time format|needs %p"):
        settings_of(i=TABLE | {"time_format": time_format})


@pytest.fixture
def case(data):
    return lambda name, **keys: Folder(data.parent / "cases" / f"station-{name}", **keys).scan()


@pytest.mark.parametrize(
    ("name", "keys", "first"),
    [
        ("ymd", {}, "2025-03-13T00"),
        ("zone-name", {}, "2025-03-12T23"),
        ("cjk-date", {"time_format": "%Y年%m月%d日 %H时"}, "2025-03-13T00"),
        ("calm-text", {"wind_speed": "ws", "wind_direction": "wd"}, "2025-03-13T00"),
        ("chinese-names", {"rename": {"硫酸根": "SO4"}}, "2025-03-13T00"),
    ],
)
def test_each_case_gives_its_48_hours_of_sulfate(case, name, keys, first):
    folder = case(name, **keys)
    assert (iso(folder.readings[0].start)[:13], folder.column("SO4")[0]) == (first, 3.3996)
    assert np.isfinite(folder.column("SO4")).sum() == 48


def test_a_japanese_stations_hours_and_winds_are_read(case):
    keys = {"encoding": "cp932", "clock": "UTC+09:00", "species": [], "mass": "PM2.5", "wind_direction": "WD"}
    keys["rename"] = {"時": "hour", "北": "N", "東": "E", "南": "S", "西": "W"}
    assert "'hours from 1 to 24' suggests stamp = \"end\"" in case("japanese-hour", **keys).complaints
    folder = case("japanese-hour", stamp="end", **keys)
    assert (len(folder.usable), iso(folder.readings[0].start)) == (48, "2025-03-12T15:00:00Z")
    assert (folder.column("WD")[:4], folder.complaints) == ([315, 90, 45, 112.5], "")


def test_what_the_eea_calls_invalid_is_left_out(case):
    folder = case("eea-validity")
    assert np.flatnonzero(np.isnan(folder.column("SO4"))).tolist() == [5, 6]
    assert ({each.status for each in folder.readings}, "Validity -1" in folder.readings[5].reason) == (
        {"valid"},
        True,
    )


def test_full_width_brackets_hide_no_unit(case):
    assert "'Zn' is in ng/m3, but 'unit' is ug/m3" in case("fullwidth-unit").complaints
    assert case("fullwidth-unit", unit="ng/m3", species=["Zn"]).column("Zn")[0] == pytest.approx(0.0134)


def test_declared_codes_are_missing_before_any_unit_is_converted(tmp_path):
    folder = Folder(tmp_path, unit="ng/m3", missing_codes=[999, -1, "NR"])
    folder.write("time;a;b;c;d;e\n2025-01-13 01:00;999;-1,0;NR;999000;0,999\n")
    np.testing.assert_allclose(folder.readings[0].values, [np.nan, np.nan, np.nan, 999, 0.000999])
    assert not folder.complaints
