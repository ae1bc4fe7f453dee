import numpy as np
import pytest

from aerosource.station.episodes.silence import Silence
from aerosource.station.readings.hours import Column
from aerosource.station.readings.reading import Reading
from aerosource.station.readings.schedule import Sample, Schedule
from aerosource.station.state.episode import HourSignals, follow
from aerosource.station.state.station import StationState
from aerosource_models.uncertainty import estimate_limits
from support.following import TABLE, settings_of

FIRST = 20_000 * 24 + 5  # midnight in Baltimore
DAY = 24 * 3600


def reading(instrument, hour, hours, **values):
    cells = np.array(list((values := values or {"Fe": 1.0}).values()))
    start = 3600 * (FIRST + hour)
    return Reading(instrument, start, start + 3600 * hours, tuple(values), cells, cells * np.nan, cells < 0)


def filters(days, **values):
    return [reading("a", 24 * day, 24, **values) for day in days]


def hourly(hours):
    return [reading("b", hour, 1) for hour in hours]


def station_with(readings, **keys):
    instruments = {each.instrument: TABLE for each in readings} | {"a": TABLE | keys}
    station = StationState("town", settings_of(**instruments))
    station.receive(readings)
    return station


def days_due(station, days):
    due = station.timeline.index.due(FIRST + 24 * np.array(days) + 12)
    return np.array(days)[due].tolist()


def without(days, *missed):
    return [day for day in days if day not in missed]


THIRD, SIXTH = list(range(0, 90, 3)), list(range(0, 180, 6))
CHANGING = [*range(0, 78, 6), *range(78, 120, 3), *range(120, 150), *range(150, 210, 3)]
MADE_UP = sorted([*without(THIRD, 30, 60), 32, 61])
TWICE_A_WEEK = [day for day in range(90) if day % 7 in (0, 3)]


@pytest.mark.parametrize(
    ("sampled", "due"),
    [
        pytest.param(without(range(60), 5, 6, 30), list(range(60)), id="daily"),
        pytest.param(without(THIRD, 9, 30, 33, 36, 60), THIRD, id="one in three"),
        pytest.param(without(SIXTH, 12, 90), SIXTH, id="one in six"),
        pytest.param(without(MADE_UP, 45), MADE_UP, id="make-up samples"),
        pytest.param(without(CHANGING, 90, 130, 180), CHANGING, id="changing"),
        pytest.param(TWICE_A_WEEK, TWICE_A_WEEK, id="twice a week"),
    ],
)
def test_the_days_due_are_those_of_the_schedule_that_was_followed(sampled, due):
    assert days_due(station_with(filters(sampled)), range(due[-1] + 1)) == due


@pytest.mark.parametrize("period", [1, 3, 6])
@pytest.mark.parametrize("capture", [0.4, 0.7, 0.9])
def test_samples_lost_at_random_do_not_pass_for_a_slower_schedule(period, capture):
    for seed in range(10):
        days = period * np.flatnonzero(np.random.default_rng(seed).random(120) < capture)
        schedule = Schedule(Sample("a", 24 * day, 24 * day + 24, True) for day in days.tolist())
        due = schedule.due(24 * np.arange(days[0], days[-1] + 1)).sum()
        assert due == pytest.approx((days[-1] - days[0]) / period + 1, rel=0.02)


def test_the_schedule_goes_on_past_both_ends_and_through_a_change_of_the_clocks():
    station = station_with([reading("a", 24 * day - (day > 40), 24) for day in THIRD])
    assert days_due(station, range(-7, 97)) == list(range(-6, 97, 3))
    assert str(station.timeline.schedule_of("a")) == "24 h every 3 days"


def test_a_set_schedule_shows_that_every_second_filter_is_lost():
    assert days_due(station_with(filters(SIXTH), schedule="3d"), range(90)) == THIRD


def test_short_samples_have_a_schedule_only_if_it_is_set():
    readings, hours = [reading("a", hour, 1) for hour in range(0, 240, 4)], FIRST + np.arange(240)
    assert station_with(readings).timeline.index.due(hours).all()
    assert station_with(readings, schedule="4h").timeline.index.due(hours).sum() == 60


@pytest.mark.parametrize("given", ["3", "1h", "90min", "40d", "1-in-3", 3])
def test_a_schedule_that_is_no_period_is_refused(given):
    with pytest.raises(ValueError, match="such as '3d' for one day in three"):
        settings_of(a=TABLE | {"schedule": given})


def test_a_daily_mass_in_the_same_file_does_not_make_chemistry_due_every_day():
    readings = [*filters(THIRD, Fe=1.0, PM=9.0), *filters(without(range(90), *THIRD), Fe=np.nan, PM=9.0)]
    assert days_due(station_with(readings, mass="PM"), range(90)) == THIRD


@pytest.mark.parametrize(
    "others",
    [pytest.param([], id="alone"), pytest.param(filters([1]), id="a stalled sample")],
)
def test_an_hourly_station_that_runs_one_day_in_three_has_no_schedule(others):
    station = station_with([*hourly(hour for hour in range(720) if hour % 72 < 24), *others])
    assert station.timeline.index.due(FIRST + np.arange(720)).all()
    assert not station.draft_plan(FIRST + 720).samples


def test_filters_beside_hourly_chemistry_leave_the_station_hourly():
    station = station_with([*filters(range(0, 30, 3)), *hourly(range(720))])
    assert station.timeline.index.due(FIRST + np.arange(720)).all()
    assert station.draft_plan(FIRST + 720).ends[0] == FIRST + 14 * 24
    assert station.timeline.hours_due("a", range(FIRST, FIRST + 720), 240) == 240


def test_drafts_are_counted_in_samples_and_none_is_due_before_its_last_has_come():
    station = station_with(filters(range(0, 360, 6)))
    plan = station.draft_plan(FIRST + 900 * 24)
    assert (plan.start, plan.ends[0]) == (FIRST, FIRST + (44 * 6 + 1) * 24)
    assert plan.ends[1] > FIRST + 900 * 24


def silences(station, days):
    """Each fault's instruments, first day and severity."""
    hours, timeline, ongoing = range(FIRST, FIRST + 24 * days), station.timeline, {}
    silence = Silence(station.settings, timeline, hours, timeline.between(hours.start, hours.stop))
    found = []
    for hour in hours:
        silence.add(signals := HourSignals(), hour)
        found += follow(ongoing, hour, signals)
    every = [*found, *ongoing.values()]
    return [(*each.topic.instruments, (each.start - FIRST) / 24, each.severity) for each in every]


@pytest.mark.parametrize(
    ("sampled", "keys", "days", "expected"),
    [
        pytest.param(without(THIRD, 9, 30, 33), {}, 90, [], id="two missed"),
        pytest.param(without(THIRD, 30, 33, 36), {}, 90, [("a", 30, "notice")], id="three missed"),
        pytest.param(without(range(30), 9, 10, 11), {}, 30, [("a", 9, "notice")], id="three days missed"),
        pytest.param([*THIRD, 180, 183], {}, 185, [("a", 90, "alert")], id="three months missed"),
        pytest.param(THIRD, {}, 150, [], id="at the laboratory"),
        pytest.param(THIRD, {}, 152, [("a", 90, "alert")], id="overdue"),
        pytest.param(THIRD, {"turnaround_days": 90}, 152, [], id="a slow laboratory"),
    ],
)
def test_a_sampler_is_silent_only_against_its_schedule(sampled, keys, days, expected):
    assert silences(station_with(filters(sampled), **keys), days) == expected


def test_beside_a_sampler_only_the_hourly_instruments_outage_is_a_fault():
    station = station_with([*filters([4, 7, 10]), *hourly([*range(300), *range(310, 720)])])
    assert silences(station, 30) == [("b", 12.5, "alert")]


def test_a_filter_station_is_watched_until_its_results_are_overdue():
    station = station_with(filters(THIRD))
    station.advance(3600 * FIRST + 153 * DAY)
    assert station.progress.episodes_until > FIRST + 151 * 24


def test_a_laboratorys_half_limit_gives_the_limit_and_a_median_for_lost_filters_does_not():
    true = np.random.default_rng(0).lognormal(size=60)
    halved, patched = np.where(true < 1, 0.5, true), np.where(np.arange(60) % 5, true, np.median(true))
    readings = [reading("a", 72 * i, 24, Pb=halved[i], SO4=patched[i]) for i in range(60)]
    hours = station_with(readings).timeline.hours(
        FIRST, FIRST + 72 * 60, [Column("a", "Pb"), Column("a", "SO4")]
    )
    assert estimate_limits(hours.measurements) == pytest.approx([1, 0.1 * np.median(patched)])
