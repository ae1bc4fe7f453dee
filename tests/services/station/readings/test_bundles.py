import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerosource.runner.embedded import StationRunner
from aerosource.station.readings.bundles import bundled, unbundled
from aerosource.station.readings.hours import Column, as_hours, average
from aerosource.station.readings.reading import Reading
from aerosource.station.readings.samples import SampleArrays
from aerosource.station.state.timeline import Timeline
from aerosource.store.store import Store
from support.following import TABLE, Folder, settings_of

FE = [Column("i", "Fe")]
STATUSES = st.sampled_from(["valid", "valid", "questionable", "rejected"])


def sample(start, seconds, value, status="valid", seen=1):
    cells = np.array([value]), np.array([0.25]), np.isnan([value])
    return Reading("i", start, start + seconds, ("Fe",), *cells, status, "", "", seen)


@given(
    st.lists(
        st.tuples(st.integers(0, 200), st.sampled_from([1.5, -2.0, 7.0, np.nan]), STATUSES),
        min_size=20,
        max_size=60,
    )
)
def test_bundles_give_the_hours_that_their_samples_would(rows):
    starts = np.cumsum([240 + pause for pause, *_ in rows]).tolist()
    samples = [
        sample(start, 240, value, status) for start, (_, value, status) in zip(starts, rows, strict=True)
    ]
    found, expected = (
        as_hours(
            0, FE, average([each for each in readings if each.usable], 0, 9, FE, known_by=4 * 3600)
        ).measurements
        for readings in (bundled("i", SampleArrays.of(samples)), samples)
    )
    for key, numbers in vars(expected).items():
        np.testing.assert_allclose(getattr(found, key), numbers, atol=1e-12)


@given(st.lists(st.sets(st.integers(0, 8), min_size=1), min_size=1, max_size=5), st.randoms())
def test_each_sample_that_was_seen_last_stands_whichever_bundle_arrives_last(deliveries, random):
    parts, expected = [], {}
    for seen, minutes in enumerate(deliveries, 1):
        status = random.choice(["valid", "withdrawn"])
        parts += bundled(
            "i", SampleArrays.of([sample(60 * m, 60, float(seen), status, seen) for m in minutes])
        )
        expected |= dict.fromkeys(minutes, (status, seen))
    timeline = Timeline(settings_of(i=TABLE))
    for part in random.sample(parts * 2, 2 * len(parts)):
        timeline.add([part])
    found = [
        (each.start // 60, each.values[0])
        for held in timeline.readings
        for each in unbundled(held)
        if each.usable
    ]
    assert found == [(m, seen) for m, (status, seen) in sorted(expected.items()) if status == "valid"]


def minutes_table(values):
    return "time,Fe\n" + "".join(f"2025-01-13 10:{m:02},{x}\n" for m, x in values.items())


def test_minutes_are_corrected_and_withdrawn_one_by_one_and_outlast_their_file(tmp_path):
    folder = Folder(tmp_path, interval="1min").write(minutes_table({0: 0.5, 1: 1.5, 2: 2.5, 3: 3.5}))
    folder.write(minutes_table({2: 9.5}), "fix.csv")
    assert folder.write(minutes_table({0: 0.5, 1: 1.5, 2: 2.5, 3: 3.5, 4: 4.5})).column("Fe") == [
        0.5,
        1.5,
        9.5,
        3.5,
        4.5,
    ]
    assert folder.write(minutes_table({1: 1.5, 4: 4.5})).column("Fe") == [0.5, 1.5, 9.5, 4.5]
    assert folder.write(minutes_table({5: 5.5})).column("Fe") == [0.5, 1.5, 9.5, 4.5, 5.5]
    assert len(folder.timeline.readings) == 1


def test_a_corrected_clock_moves_every_minute_and_uncertainties_join_them(tmp_path):
    keys = {"interval": "1min", "files": "a.csv", "uncertainty_files": "err.csv"}
    folder = Folder(tmp_path, **keys).write(minutes_table({0: 0.5, 1: 1.5}))
    folder.write(minutes_table({1: 0.125}), "err.csv").configure(**keys, clock="UTC+00:30")
    assert [each.start % 86400 // 60 for each in folder.scan().readings] == [570, 571]
    np.testing.assert_array_equal([each.uncertainty[0] for each in folder.readings], [np.nan, 0.125])


def test_an_hour_that_grows_is_stored_once_and_a_correction_anew(tmp_path):
    store, settings = Store(str(tmp_path / "s.db"), create=True), settings_of(i=TABLE | {"interval": "1min"})
    values, moments = {}, []
    for change in ({0: 0.5}, {1: 1.5}, {2: 2.5}, {1: 9.5}):
        (tmp_path / "a.csv").write_text(minutes_table(values := values | change))
        StationRunner(tmp_path, "s", settings, store).catch_up()
        moments.append(time.time())
    for as_of, expected in ((moments[2], [0.5, 1.5, 2.5]), (None, [0.5, 9.5, 2.5])):
        with store.snapshot("s", as_of) as snapshot:
            assert [each.values[0] for held in snapshot.readings() for each in unbundled(held)] == expected
    with store.database.reading() as connection:
        assert connection.exec_driver_sql("select count(*) from readings").scalar() == 2
    store.close()


@given(st.integers(0, 59), st.sampled_from([120, 220, 240]), st.sampled_from([0, 20]))
def test_a_long_sample_counts_once_wherever_in_the_hour_it_starts(minute, length, pause):
    samples = [sample(60 * (minute + i * (length + pause)), 60 * length, float(i)) for i in range(4)]
    measured = as_hours(0, FE, average(samples, 0, 20, FE, None)).measurements
    known, goes_on = ~np.isnan(measured.values[:, 0]), measured.continues[:, 0]
    firsts = np.flatnonzero(known & ~goes_on)
    assert len(firsts) == 4
    for i, hours in enumerate(np.split(measured.values[:, 0], firsts)[1:]):
        assert np.nanmean(hours) == pytest.approx(i, abs=0.25)


@given(
    st.sampled_from(["2025-03-30", "2025-10-26"]),
    st.sampled_from([1, 10, 30]),
    st.sampled_from(["start", "end"]),
)
def test_hourly_means_are_those_of_pandas_through_both_clock_changes(tmp_path_factory, day, minutes, stamp):
    starts = pd.date_range(
        pd.Timestamp(day, tz="UTC") - pd.Timedelta("1h"), periods=300 // minutes, freq=f"{minutes}min"
    )
    series = pd.Series(np.random.default_rng(minutes).integers(-8, 400, len(starts)) / 8, starts)
    stamps = (starts + pd.Timedelta(minutes=minutes * (stamp == "end"))).tz_convert("Europe/Zurich")
    folder = Folder(
        tmp_path_factory.mktemp("means"), clock="Europe/Zurich", stamp=stamp, interval=f"{minutes}min"
    )
    folder.write(
        "time,Fe\n" + "".join(f"{t:%d.%m.%Y %H:%M},{x}\n" for t, x in zip(stamps, series, strict=True))
    )
    span = folder.timeline.span
    assert span.start * 3600 == starts[0].timestamp()
    np.testing.assert_allclose(
        folder.timeline.hours(span.start, span.stop, FE).values[:, 0], series.resample("h").mean()
    )
