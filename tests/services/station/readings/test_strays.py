from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerosource.station.episodes.stray_faults import drop_explained_silence, holes
from aerosource.station.readings.reading import Reading
from aerosource.station.state.episode import SILENT, Detail, HourSignals, Signal, Strength, Topic
from aerosource.station.state.timeline import Timeline
from support.following import TABLE, Folder, settings_of
from support.runs import assert_same_results

DAY, YEAR = 24, 365 * 24
START = 50 * YEAR
LATER = 60 * YEAR  # when an archive is read
SETTINGS = settings_of(a=TABLE, b=TABLE | {"files": "b.csv"}, merged=TABLE)


def readings(hours, instrument="a", length=1, seen=LATER):
    """`seen` is an hour, or None for readings that are seen as they end."""
    cells = np.ones(1), np.full(1, np.nan), np.zeros(1, bool)
    return [
        Reading(
            instrument, 3600 * hour, 3600 * (hour + length), ("Fe",), *cells,
            seen=3600 * 10**9 * (hour + length if seen is None else seen),
        )
        for hour in hours
    ]  # fmt: skip


def run_of(first, count, **more):
    return readings(range(first, first + count), **more)


def filters(every, count=30):
    return readings(range(START + 5, START + count * every * DAY, every * DAY), length=DAY)


def timeline(*batches):
    found = Timeline(SETTINGS)
    for batch in batches:
        found.add(batch)
    return found


def record_of(found):
    """All that the engine knows of the record."""
    days = found.index.occupied_days
    return found.span, found.reported, [found.index[day] for day in days], [r.key for r in found.readings]


RECORD = run_of(START, 12 * DAY)
STRAYS = {
    "1970": (RECORD, run_of(0, 1, seen=None)),
    "before 1970 in UTC": (RECORD, run_of(-8, 10)),
    "a day, weeks early": (RECORD, run_of(START - 20 * DAY - 7, 24)),
    "a weekend, decades early": (run_of(START, 14 * DAY), run_of(START - 25 * YEAR, 60)),
    "weeks ahead": (RECORD, run_of(START + 40 * DAY, 5)),
    "years ahead": (RECORD, run_of(START + 3 * YEAR, 2)),
    "a merged file": (RECORD, run_of(START - 30 * DAY, 2) + run_of(START - 30 * DAY, 2, instrument="merged")),
    "a shared logger": (RECORD, run_of(START - 2 * YEAR, 2) + run_of(START - 2 * YEAR, 2, instrument="b")),
    "a young station": (RECORD[:12], run_of(START - 2 * YEAR, 2)),
    "a filter's year": (filters(12), readings([START - 10 * YEAR], length=DAY)),
}
REAL = {
    "a campaign": RECORD + run_of(START - 2 * YEAR, 3 * DAY),
    "one day in three": filters(3),
    "one day in six, with gaps": [each for i, each in enumerate(filters(6)) if i not in (1, 2, 4, 5, 27, 28)],
    "one day in twelve": filters(12),
    "filters before hours": readings([START - 60 * DAY, START - 30 * DAY], length=DAY) + RECORD,
    "a day a month": [each for month in range(6) for each in run_of(START + 30 * DAY * month, DAY)],
    "first hours, seen live": run_of(START - 20 * DAY, 5, seen=None) + RECORD,
    "first hours of two": run_of(START - 20 * DAY, 5) + run_of(START - 20 * DAY, 5, instrument="b") + RECORD,
    "first hours after a reset": run_of(START - 2 * YEAR, 24) + RECORD[:2],
    "all the chemistry": run_of(START - 2 * YEAR, 5) + [replace(each, status="rejected") for each in RECORD],
    "back after years": RECORD + run_of(START + 2 * YEAR, 1, seen=None),
}


@pytest.mark.parametrize("case", STRAYS)
def test_strays_leave_the_record_that_it_is_without_them_until_they_are_withdrawn(case):
    record, strays = STRAYS[case]
    for found in (timeline(strays, record), timeline(record, *([each] for each in strays))):
        assert [each.samples for each in found.strays] == [len(strays)]
        assert record_of(found) == record_of(timeline(record))
        found.add(Reading.withdrawal(*each.key, "", each.seen + 1) for each in strays)
        assert not found.strays
        assert record_of(found) == record_of(timeline(record))


@pytest.mark.parametrize("case", REAL)
def test_real_readings_are_no_strays(case):
    found = timeline(REAL[case])
    assert not found.strays
    assert len(found.readings) == len(REAL[case])


@given(st.permutations(range(8)))
def test_the_order_of_arrival_decides_nothing(order):
    campaign = run_of(START - YEAR // 2, 60)
    parts = [RECORD[:9], RECORD[9:99], RECORD[99:], campaign[:30], campaign[30:]]
    parts += [run_of(0, 1), run_of(1, 1), run_of(START + 2 * YEAR, 3)]
    found = timeline(*(parts[i] for i in order))
    assert [(each.start, each.samples) for each in found.strays] == [(0, 2), (START + 2 * YEAR, 3)]
    assert record_of(found) == record_of(timeline(campaign + RECORD))


def test_a_strays_hole_is_no_silence_unless_the_silence_outlasts_it():
    hole = range(START + 100, START + 112)
    lines = [replace(each, origin=f"a.csv:{line}") for line, each in enumerate(RECORD, 2)]
    moved = [replace(each, start=each.start - 3600 * START, end=each.end - 3600 * START) for each in lines]
    found = timeline(lines[:100], moved[100:112], lines[112:])

    def is_silent(instrument, since, hour):
        signal = Signal(Strength.ALERT, Detail(), since)
        signals = HourSignals({Topic("fault", SILENT, (instrument,)): signal})
        drop_explained_silence(signals, hour, holes(found, hour - 72, hour + 1))
        return bool(signals.signals)

    assert not is_silent("a", hole.start, hole[-1])
    assert is_silent("a", hole.start, hole[-1] + 6)
    assert is_silent("b", hole.start, hole[-1])
    assert is_silent("a", hole.start + 50, hole.start + 56)


def add_rows(station, *stamps):
    def with_rows(table):
        return pd.concat([table[:50], table[: len(stamps)].assign(time=list(stamps)), table[50:]])

    station.edit("site.csv", with_rows)


def test_a_reset_clock_is_one_fault_and_changes_no_result_until_the_log_removes_it(running, finished):
    add_rows(running, "2019-01-01 00:00", "2019-01-01 01:00")
    running.run()
    assert_same_results(running, finished)
    status, clean = running.status(), finished.status()
    pd.testing.assert_frame_equal(status.instruments, clean.instruments)
    assert sum("site.csv:52" in each for each in status.warnings) == 1
    faults = running.export("faults")
    assert faults[["instrument", "fault"]].to_numpy().tolist() == [["site", "stray date"]]
    kept = running.export("readings", end="2020-01-01")
    assert set(kept.flag + ": " + kept.reason) == {"rejected: stray date: far from the rest of the record"}
    with running.open() as station:
        station.log.invalidate("site", start="2018-12-31", end="2019-01-02", reason="reset clock", now=True)
    running.run()
    assert running.export("faults").empty
    assert running.status().warnings == clean.warnings
    assert running.status().hours == clean.hours


def test_hours_that_no_longer_exist_leave_the_results(running, finished):
    add_rows(running, "2025-10-31 02:00")  # too near to be a stray
    running.run()
    assert running.status().hours == finished.status().hours + 3
    with running.open() as station:
        station.log.shift(
            "site", "-3h", start="2025-10-31 01:00Z", end="2025-10-31 04:00Z", reason="-", now=True
        )
    running.run()
    assert running.export().time.unique().tolist() == finished.export().time.unique().tolist()
    assert running.export("faults").empty


def table_of(hours):
    return "time,Fe\n" + "".join(f"{pd.Timestamp(3600 * hour, unit='s')},1\n" for hour in hours)


@pytest.mark.parametrize("at", [0, 100, 300])
@pytest.mark.parametrize("off", [-2 * YEAR, -40 * DAY, 40 * DAY])
def test_strays_go_when_their_file_is_corrected(tmp_path, at, off):
    right = list(range(START, START + 302))
    wrong = [hour + off * (at <= i < at + 2) for i, hour in enumerate(right)]
    folder = Folder(tmp_path).write(table_of(wrong))
    assert [each.samples for each in folder.timeline.strays] == [2]
    folder.write(table_of([*right, START + 302]))
    assert (folder.timeline.strays, folder.timeline.span) == ((), range(START, START + 303))


def test_a_rolling_file_loses_nothing_to_a_stray_or_an_outage(tmp_path):
    earlier, later = list(range(START, START + 100)), list(range(START + 1000, START + 1300))
    folder = Folder(tmp_path).write(table_of(earlier))
    for rows in ([*earlier[9:], 0, 1], earlier[90:] + later[:200], later):
        folder.write(table_of(rows))
    assert [each.start // 3600 for each in folder.readings] == earlier + later


def test_a_live_station_pages_once_for_a_clock_that_runs_on(live):
    for stamp in ("1970-01-01 00:00", "1970-01-01 01:00"):
        add_rows(live, stamp)
        live.run()
    with live.network() as network, network._connection.snapshot(live.name) as snapshot:
        alerts = snapshot.alerts_since(0)
    assert [each.episode.topic for each in alerts] == [("fault", "stray date", ("site",))]
