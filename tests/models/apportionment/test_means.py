import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerosource_models.apportionment.gap_weights import gap_weights
from aerosource_models.apportionment.means import (
    Period,
    lasting_variance,
    mass_balance,
    rounded_shares,
    species_mean,
)
from aerosource_models.statistics import Z90, interval, variance_of


@given(st.floats(0, 1e3), st.floats(1e-4, 1e3))
def test_a_variance_can_be_read_back_from_its_interval(value, error):
    assert variance_of(interval(np.array([value]), np.array([error**2]))) == pytest.approx(
        [error**2], rel=1e-6
    )


def period_mean(hourly, lasting, inferred, hours):
    mass, cycles, regular = hourly[:, 0].sum(axis=1), [np.arange(len(hourly)) % 24], np.zeros(2, bool)
    period = Period(hourly, mass, inferred, regular, cycles, lasting, beyond=hours - len(hourly))
    return mass_balance(period).bounds


def relative_error(hours, noise, scale, missing=0):
    """Of the mean of a source of 10, in a period with some hours missing."""
    values = np.tile([10.0, 0.0], (hours, 1))
    lasting = lasting_variance(values, np.array([[scale**2]]))
    hourly = (
        interval(values.ravel(), (lasting + (10 * noise) ** 2).ravel())
        .reshape(3, hours, 2)
        .transpose(1, 0, 2)
    )
    bounds = period_mean(hourly, lasting, np.zeros((hours, 2), bool), hours + missing)
    return (bounds[2, 0] - bounds[1, 0]) / (2 * Z90 * bounds[0, 0])


def test_noise_averages_away_and_the_error_of_the_profiles_does_not():
    assert relative_error(720, 0.2, 0) == pytest.approx(0.2 * np.sqrt(6 / 720))
    assert relative_error(720, 0, 0.1) == pytest.approx(0.1)


def test_the_hours_of_one_filter_keep_its_error():
    hourly = np.tile(interval(np.array([10.0, 1.0]), np.array([4.0, 1.0])), (24, 1, 1))
    day = Period(hourly, np.full(24, 11.0), np.zeros((24, 2), bool), np.zeros(2, bool), [], sample_hours=24)
    assert mass_balance(day).bounds[:, 0] == pytest.approx(hourly[0, :, 0])


def test_a_mean_needs_three_quarters_of_its_hours():
    assert relative_error(18, 0.2, 0, missing=6) > 0
    assert np.isnan(relative_error(17, 0.2, 0, missing=7))


def test_missing_hours_widen_the_mean_of_a_source_that_varies():
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        whole = np.repeat(rng.normal(10, 2, 30), 24)
        hourly = np.tile(whole[144:, None, None], (1, 3, 2))
        _, lower, upper = period_mean(hourly, np.zeros((576, 2)), np.zeros((576, 2), bool), 720)[:, 0]
        held.append(lower <= whole.mean() <= upper)
    assert np.mean(held) == pytest.approx(0.9, abs=0.05)


HOUR_OF_DAY = np.arange(720) % 24
RUSH_HOURS = 0.25 + 1.5 * sum(np.exp(-(((HOUR_OF_DAY - peak) / 2.5) ** 2)) for peak in (7.5, 18))


def weighted_mean(values, known, *cycles):
    return np.average(values, weights=gap_weights(known[:, None], cycles)[:, 0])


@pytest.mark.parametrize("first", range(24))
def test_two_hours_with_no_value_on_any_day_do_not_bias_a_source_of_the_rush_hours(first):
    known = (HOUR_OF_DAY - first) % 24 >= 2
    assert weighted_mean(RUSH_HOURS, known, HOUR_OF_DAY) == pytest.approx(RUSH_HOURS.mean(), rel=0.02)
    if first == 7:
        assert RUSH_HOURS[known].mean() < 0.92 * RUSH_HOURS.mean()


def test_hours_and_months_that_are_often_absent_count_in_full():
    mornings = ~((HOUR_OF_DAY < 12) & (np.arange(720) < 240))
    assert weighted_mean(RUSH_HOURS, mornings, HOUR_OF_DAY) == pytest.approx(RUSH_HOURS.mean())
    month = np.repeat(np.arange(12), 60)
    heating, known = 1 + np.cos(month / 6 * np.pi), (month > 0) & ((month > 2) | (np.arange(720) % 3 > 0))
    assert heating[known].mean() < 0.9
    assert weighted_mean(heating, known, month) == pytest.approx(1, rel=0.005)


@given(st.lists(st.booleans(), min_size=24, max_size=24).filter(any))
def test_a_days_weights_are_not_negative_and_stand_for_all_its_hours(known):
    weights = gap_weights(np.array(known)[:, None], [np.arange(24)])[:, 0]
    assert (weights >= 0).all()
    assert not weights[~np.array(known)].any()
    assert weights.sum() == pytest.approx(24)


def test_brief_gaps_count_by_their_expected_value_and_long_ones_as_they_are():
    expected = np.random.default_rng(0).lognormal(0, 0.4, 10**5).mean()
    hourly = np.tile(np.array([1, 1 - 0.4 * Z90, 1 + 0.4 * Z90])[:, None], (24, 1, 2))
    filled = np.arange(24)[:, None] < [2, 6]
    brief, long = species_mean(hourly, filled, 24)[0]
    assert 12 * (brief - 1) == pytest.approx(expected - 1, rel=0.1)
    assert long == pytest.approx(1)


def test_what_a_source_gains_so_is_taken_from_the_unexplained_mass():
    hourly = np.tile(interval(np.array([2.0, 1.0]), np.array([1.0, 1.0])), (24, 1, 1))
    inferred = np.tile(np.arange(24)[:, None] < 2, 2)
    source, unexplained = period_mean(hourly, np.zeros((24, 2)), inferred, 24)[0]
    assert (source, source + unexplained) == pytest.approx((2 + (np.sqrt(5) - 2) / 12, 3))


def balance_of(sources, mass, least_capture=0.75, event_only=(), **more):
    """Of exact hourly values, hours × sources."""
    values = np.column_stack([sources, mass - np.sum(sources, axis=1)])
    events, hours = np.isin(np.arange(values.shape[1]), event_only), np.arange(len(mass))
    hourly, inferred = np.repeat(values[:, None], 3, axis=1), np.zeros(values.shape, bool)
    period = Period(hourly, mass, inferred, events, [hours % 24, hours // 720], **more)
    return mass_balance(period, least_capture)


def day_without_chemistry(mass_in_gap):
    """Two sources of 6 and 3 in a mass of 10, but for four hours that have only a mass."""
    sources, mass = np.tile([6.0, 3.0], (24, 1)), np.full(24, 10.0)
    sources[8:12], mass[8:12] = np.nan, mass_in_gap
    return sources, mass


@pytest.mark.parametrize(
    ("mass_in_gap", "parts"),
    [(10, [6, 3, 1, 0]), (130, [6, 3, 1, 20]), (4, [5.4, 2.7, 0.9, 0]), (-4, [5, 2.5, 1 / 6, 0])],
)
def test_a_gap_is_not_zero_and_its_mass_is_neither_exceeded_nor_blamed_on_the_sources(mass_in_gap, parts):
    found = balance_of(*day_without_chemistry(mass_in_gap))
    assert [*found.bounds[0], found.not_apportioned] == pytest.approx(parts)
    assert found.mass == (200 + 4 * mass_in_gap) / 24


@pytest.mark.parametrize(("hours_known", "parts"), [(12, [-4, 2]), (0, [-2, 0])])
def test_sources_in_excess_of_the_mass_are_unexplained_though_another_has_no_mean(hours_known, parts):
    sources, mass = np.tile([12.0, 2.0], (24, 1)), np.full(24, 10.0)
    sources[hours_known:, 1] = np.nan
    found = balance_of(sources, mass)
    assert [*found.bounds[0], found.not_apportioned] == pytest.approx([12, np.nan, *parts], nan_ok=True)
    assert np.isnan(found.bounds[1:, -1]).all() == (not hours_known)


def test_an_event_is_not_assumed_in_a_gap():
    found = balance_of(*day_without_chemistry(10), event_only=[1])
    assert [*found.bounds[0], found.not_apportioned] == pytest.approx([6, 2.5, 1, 0.5])


def test_the_sources_are_of_the_hours_with_a_mass_unless_those_are_too_few():
    sources, mass = np.where(np.arange(24) < 6, 30.0, 8.0)[:, None], np.full(24, 10.0)
    mass[:6] = np.nan
    found = balance_of(sources, mass)
    assert (*found.bounds[0], found.mass, found.mass_capture) == pytest.approx((8, 2, 10, 0.75))
    mass[6] = np.nan
    found = balance_of(sources, mass, least_capture=0)
    assert (*found.bounds[0], found.mass) == pytest.approx((13.5, np.nan, np.nan), nan_ok=True)


def test_capture_is_counted_against_the_hours_that_were_due():
    due = np.arange(720) // 24 % 3 == 0
    sources, mass = np.where(due, 8.0, np.nan)[:, None], np.where(due, 10.0, np.nan)
    assert np.isnan(balance_of(sources, mass).mass)
    found = balance_of(sources, mass, due=due, beyond=60)
    assert (*found.bounds[0], found.mass, *found.capture) == pytest.approx((8, 2, 10, 0.8, 0.8))


def test_a_sum_of_species_makes_up_for_its_gaps_and_a_measured_mass_does_not():
    sources = np.where((HOUR_OF_DAY - 7) % 24 >= 2, RUSH_HOURS, np.nan)[:, None]
    assert balance_of(sources, sources[:, 0]).mass == pytest.approx(np.nanmean(sources))
    summed = balance_of(sources, sources[:, 0], monitored=False)
    assert (summed.bounds[0, 0], summed.mass) == pytest.approx([RUSH_HOURS.mean()] * 2, rel=0.02)


def test_rounded_shares_make_a_hundred_and_stay_beside_their_values():
    assert rounded_shares(np.array([23.7, 17.5, np.nan]), 41.2) == pytest.approx(
        [57.5, 42.5, np.nan], nan_ok=True
    )
    assert np.isnan(rounded_shares(np.array([1.0, -2]), -1)).all()
    for parts in np.random.default_rng(0).normal(3, 3, (200, 12)):
        shares = rounded_shares(parts, parts.sum())
        assert shares.sum() == pytest.approx(100)
        assert shares == pytest.approx(100 * parts / parts.sum(), abs=0.1)
