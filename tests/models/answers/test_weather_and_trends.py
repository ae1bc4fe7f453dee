from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import linregress

from aerosource.simulator.air import Turn, simulate_air
from aerosource_models.answers.normalisation import Normaliser
from aerosource_models.answers.trends import YEAR, change_at, trend_of
from support.two_stations import START, daily, weather_of


def normalised(air, name, weather=None):
    values = air.contributions[name].to_numpy()
    return values, Normaliser(weather or weather_of(air))(values, np.ones(len(values), bool))


def red(seed, days, keep=0.6):
    return lfilter([1], [1, -keep], np.random.default_rng(seed).normal(0, np.sqrt(1 - keep**2), days))


def test_a_cut_that_calmer_weather_hides_is_recovered():
    changes = []
    for seed in range(4):
        air = simulate_air(
            START, 112, seed, ("traffic",), turn=Turn(56, {"traffic": 0.7}, 0.65), weather=True
        )
        values, model = normalised(air, "traffic")
        days, means = daily(air, values * model.factor)
        changes.append([change_at(days, each, days[56]).change for each in (means, daily(air, values)[1])])
        assert means.mean() == pytest.approx(values.mean())
    without, measured = np.mean(changes, axis=0)
    assert without == pytest.approx(-0.3, abs=0.05)
    assert measured > -0.15


def test_it_declines_where_the_weather_has_no_skill_though_the_hour_has():
    air, elsewhere = (simulate_air(START, 56, seed, ("traffic", "sulfate")) for seed in (1, 2))
    assert normalised(air, "traffic")[1].skill > 0.4
    for model in (normalised(air, "sulfate")[1], normalised(air, "traffic", weather_of(elsewhere))[1]):
        assert not model.has_skill
        assert np.isnan(model.factor).all()


def test_it_uses_the_weather_that_is_there_and_leaves_hours_without_it_open():
    air = simulate_air(START, 42, 1, ("traffic",), weather=True)
    weather, rows = weather_of(air), np.arange(42 * 24)
    weather = replace(
        weather,
        humidity=np.where(rows < 200, weather.humidity, np.nan),
        wind_speed=np.where(rows < 30, np.nan, weather.wind_speed),
    )
    assert Normaliser(weather).variables == [
        "wind speed",
        "wind direction",
        "mixing height",
        "temperature",
        "rain",
    ]
    assert (np.isnan(normalised(air, "traffic", weather)[1].factor) == (rows < 30)).all()
    assert normalised(simulate_air(START, 20, 1, ("traffic",)), "traffic")[1] is None


def test_a_slope_is_that_of_least_squares_on_weeks_and_allows_for_autocorrelation():
    days, means = np.arange(112), 10 + red(0, 112)
    weeks = linregress(days.reshape(-1, 7).mean(axis=1) / YEAR, means.reshape(-1, 7).mean(axis=1))
    assert trend_of(days, means).slope == pytest.approx(weeks.slope)
    series = [np.exp(0.5 * red(seed, 112)) for seed in range(200)]
    assert np.mean([linregress(days, each).pvalue < 0.05 for each in series]) > 0.2
    assert np.mean([trend_of(days, each).is_found for each in series]) < 0.08
    assert np.mean([change_at(days, each, 40).is_found for each in series]) < 0.08


def test_with_two_years_the_season_is_no_trend_and_no_change():
    days = np.arange(20_000, 20_000 + 900)
    season = np.exp(0.8 * np.cos(2 * np.pi * (days - days[0]) / YEAR)) * np.exp(0.2 * red(1, 900))
    assert not trend_of(days, season).is_found
    assert trend_of(days[:150], season[:150]).is_found
    assert not trend_of(days[:150], season[:150]).seasonal
    falling = trend_of(days, season + 5 - 0.5 * (days - days[0]) / YEAR)
    assert falling.lower < -0.5 < falling.upper < 0
    cut = change_at(days, season * np.where(days < days[450], 1, 0.7), days[450])
    assert cut.seasonal
    assert cut.lower < -0.3 < cut.upper < -0.2


def test_a_shared_error_widens_a_slope_and_keeps_its_sign():
    days, means = np.arange(200), 10 - np.arange(200) / 50 + red(2, 200)
    plain, scaled = trend_of(days, means), trend_of(days, means, 0.8)
    assert scaled.lower < plain.lower < plain.upper < scaled.upper < 0
    assert trend_of(days[:50], means[:50]) is None
    assert change_at(days, means, 190) is None
