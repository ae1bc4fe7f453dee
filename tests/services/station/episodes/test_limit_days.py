"""Days over the daily limit."""

import re
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from aerosource.config import load_settings
from aerosource.outputs.episode_wording import day_particulars, sentence
from aerosource.station.episodes.tracking import replay
from aerosource.station.state.episode import DaySoFar, Detail
from aerosource.station.work import keep_up
from aerosource.store.store import Store
from aerosource.store.stored_station import StoredStation
from aerosource_models.apportionment.daily_limit import Verdict
from support.stations import ConfiguredStation, readings_in

ZONE = "Europe/Zurich"
# From 24 October. The third day has 25 hours.
DAYS = [[35.4] * 24, [60] * 24, [35.5] * 25, [50] * 12 + [10] * 12, [20] * 24]


def monitor(folder, times, mass, extra=""):
    """A station that measures only the mass, and so has no library."""
    pd.DataFrame({"time": times.tz_convert(None), "PM2.5": mass}).to_csv(folder / "pm.csv", index=False)
    (folder / "network.toml").write_text(
        f'[stations.a]\ntimezone = "{ZONE}"\ndaily_limit = 35\n[stations.a.instruments.pm]\n'
        'format = "table"\nfiles = "pm.csv"\nclock = "UTC"\nstamp = "start"\nunit = "ug/m3"\n'
        f'species = []\nmass = "PM2.5"\n{extra}'
    )
    return ConfiguredStation(folder, folder / "network.toml", "a")


def hourly_monitor(folder):
    # The values vary within each day, as a monitor's do, and keep its mean.
    mass = np.concatenate(
        [day + np.resize([1.0, -3, 2], len(day)) * (np.arange(len(day)) < 24) for day in DAYS]
    )
    return monitor(folder, pd.date_range("2025-10-24", periods=len(mass), freq="h", tz=ZONE), mass)


def pages_of(station):
    with station.open() as opened:
        return [text for text in opened.alerts.backtest().messages.text if text.startswith("daily")]


def test_a_monitor_that_sticks_high_pages_no_day(tmp_path):
    mass = 20 + np.random.default_rng(0).normal(0, 3, 72).round(1)
    mass[34:60] = 120
    station = monitor(tmp_path, pd.date_range("2025-10-20", periods=72, freq="h", tz=ZONE), mass)
    station.run()
    assert station.export("faults").fault.tolist() == ["stuck"]
    assert pages_of(station) == []


def test_each_day_in_a_row_pages_once_and_one_that_fell_short_says_so(tmp_path):
    station = hourly_monitor(tmp_path)
    station.run()
    days = station.export("episodes").query("kind == 'day'")
    assert days.start.dt.tz_convert(ZONE).dt.strftime("%d %H").tolist() == ["25 00", "26 00", "27 00"]
    assert ((days.end - days.start) / pd.Timedelta(hours=1)).tolist() == [24, 25, 24]
    assert days.verdict.tolist() == ["over", "over", "within"]
    assert days.peak.tolist() == [60, 35.5, 30]
    assert "was on course to pass the limit of 35, but did not" in days.note.iloc[-1]
    first, second, _ = pages_of(station)
    assert first == (
        "daily PM2.5 at a on 25 Oct: mean 60.0 µg/m³ in 12 of its 24 hours, "
        "on course to pass the limit of 35; its sources are unknown"
    )
    assert second.startswith("daily PM2.5 at a on 26 Oct: mean 35.5 µg/m³, over the limit of 35")


@pytest.mark.parametrize(("every", "expected"), [(2, [25, 26, 27]), (10, [25, 26]), (200, [])])
def test_a_worker_pages_each_day_once_unless_it_is_long_over(tmp_path, every, expected):
    """Readings come `every` so many hours. A day that has already fallen short by then pages nobody."""
    station = hourly_monitor(tmp_path)
    readings, settings = readings_in(station.config, "a"), load_settings(station.config).stations["a"]
    with closing(Store(str(tmp_path / "network.db"), create=True)) as store:
        stored = StoredStation(store, "a", settings, None)
        for first in range(0, len(readings), every):
            batch = readings[first : first + every]
            with stored.editing() as engine:
                engine.receive(batch)
                engine.advance(batch[-1].end)
                keep_up(engine, batch[-1].end)
            stored.save()
        stored.catch_up(lambda job: job.run(), lambda step: None, lambda: readings[-1].end)
        with store.snapshot("a") as snapshot:
            told = [sentence(each, settings) for each in snapshot.alerts_since(0)]
            whole = replay(snapshot.station(settings), {}).episodes
            assert snapshot.episodes() == whole
    assert sorted(int(re.search(r"on (\d+) Oct", each)[1]) for each in told) == expected


def test_a_filter_is_judged_when_its_sample_ends(tmp_path):
    """Its midnight is that of standard time, so in summer it reaches an hour into the next day."""
    times = pd.date_range("2025-06-01 23:00", periods=5, freq="3D", tz="UTC")
    station = monitor(tmp_path, times, [20, 36, 35.2, 80, 12], 'interval = "24h"\n')
    station.run()
    days = station.export("episodes").query("kind == 'day'")
    assert days.peak.tolist() == [36, 80]
    assert days.opened.dt.tz_convert(ZONE).dt.strftime("%d %H").tolist() == ["05 23", "11 23"]
    assert len(pages_of(station)) == 2


def test_a_filter_pages_when_the_laboratory_reports_it_unless_it_is_months_old(tmp_path):
    last = pd.Timestamp.now(ZONE).normalize().tz_localize(None) - pd.Timedelta(days=20)
    times, mass = pd.date_range(end=last, periods=10, freq="6D", tz=ZONE), 10.0 + np.arange(10)
    mass[[0, -2]] = 50, 44
    monitor(tmp_path, times, mass, 'interval = "24h"\n').run()
    with closing(Store(str(tmp_path / "network.db"))) as store, store.snapshot("a") as snapshot:
        assert [each.episode.peak.amount[0] for each in snapshot.alerts_since(0) if each.episode.of_air] == [
            44
        ]


def test_a_samplers_long_silence_pages_after_the_turnaround_and_not_when_it_returns(tmp_path):
    times = pd.date_range("2024-01-01", periods=80, freq="3D", tz="UTC").delete(slice(10, 70))
    station = monitor(tmp_path, times, 10.0 + np.arange(20), 'interval = "24h"\n')
    station.run()
    with station.open() as opened:
        backtest = opened.alerts.backtest()
    missed_ended = times[9] + pd.Timedelta(days=3 + 1)
    assert backtest.messages.time.tolist() == [missed_ended + pd.Timedelta(days=60, hours=1)]
    assert backtest.days == 238


def test_a_days_message_leads_with_what_is_not_apportioned_if_that_is_its_largest_part():
    def said(mean):
        day = DaySoFar(Verdict.OVER, 24, 24, (("nitrate", 20.0), ("sulfate", 10.0), ("dust", None)))
        return day_particulars(Detail((mean, None, None), limit=35, day=day)).split("; ")[1:]

    gap, named = "too few hours of dust", "nitrate 20.0 and sulfate 10.0"
    assert said(130) == ["100.0 not apportioned", gap, f"largest known sources: {named}"]
    assert said(45) == [f"largest sources: {named}", "15.0 not apportioned", gap]


def test_a_days_sources_are_its_published_means(running):
    limit = round(running.air.site["PM2.5"].mean())
    running.configure("window_days", f"daily_limit = {limit}\nwindow_days")
    running.run()
    means = running.export(mean="day").query("state != 'partial'").set_index(["time", "source"]).value
    mass = means.groupby("time").sum()
    days = running.export("episodes").query("verdict == 'over' and start in @mass.index")
    assert days.start.tolist() == mass.index[mass >= limit + 0.5].tolist()
    assert len(days) >= 3
    with closing(Store(str(running.folder / "network.db"))) as store, store.snapshot("town") as snapshot:
        episodes = snapshot.episodes()
    for day in days.itertuples():
        largest = [f"{name} {value:.1f}" for name, value in means[day.start].nlargest(3).items()]
        assert day.note.endswith("largest sources: {}, {} and {}".format(*largest))
        stored = next(
            each
            for each in episodes
            if each.topic.kind == "day" and each.start * 3600 == day.start.timestamp()
        )
        assert dict(stored.peak.day.sources) == pytest.approx(means[day.start].to_dict(), abs=1e-4)
        assert day.peak == pytest.approx(mass[day.start], abs=0.01)
