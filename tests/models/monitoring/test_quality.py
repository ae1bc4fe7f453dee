"""The mass against the chemistry, and single samples. Real extremes pass with any set of instruments."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aerosource.simulator.air import Plume, simulate_air
from aerosource_models.monitoring.findings import LOOKBACK, Channel, MonitoredHours
from aerosource_models.monitoring.quality import find_faults, suspect_cells
from aerosource_models.monitoring.sample_check import REASONS, failed_samples

INSTRUMENTS = {
    "xact": {each: each for each in ("Si", "K", "Ca", "Ti", "Mn", "Fe", "Cu", "Zn", "Sr", "Ba", "Pb")},
    "ions": {"Na+": "Na", "NH4+": "NH4", "K+": "K", "Ca2+": "Ca", "Cl-": "Cl", "NO3-": "NO3", "SO42-": "SO4"},
    "acsm": {each: each for each in ("mz29", "mz41", "mz43", "mz44", "mz55", "mz57", "mz60")},
}


def table_of(air, instruments, mass=True):
    channels = [Channel(name, each, "species") for each in instruments for name in INSTRUMENTS[each]]
    values = air.components[[INSTRUMENTS[each.instrument][each.name] for each in channels]].to_numpy()
    if mass:
        channels.append(Channel("PM2.5", "site", "mass"))
        values = np.column_stack([values, air.site["PM2.5"]])
    usual, none = np.median(values, axis=0), np.zeros(values.shape, bool)
    return MonitoredHours(values.copy(), none, none, tuple(channels), usual, usual / 10)


@pytest.fixture(scope="module")
def extremes():
    plumes = [Plume("dust", 60, 14, 2000), Plume("biomass_burning", 130, 14, 1500)]
    return simulate_air("2025-06-02", 9, 3, plumes=plumes, fireworks_days=[7])


@pytest.mark.parametrize("instruments", ["xact", "ions", "acsm", "xact ions", "ions acsm", "xact ions acsm"])
def test_a_dust_storm_dense_smoke_and_fireworks_pass(extremes, instruments):
    assert extremes.site["PM2.5"].max() > 1900
    assert find_faults(table_of(extremes, instruments.split()), slow=False) == []


def test_they_pass_with_no_mass_monitor_too(extremes):
    assert find_faults(table_of(extremes, list(INSTRUMENTS), mass=False), slow=False) == []


def test_a_monitor_at_the_top_of_its_range_is_believed_in_smoke_alone(extremes):
    table = table_of(extremes, list(INSTRUMENTS))
    table.values[[20, 21, 136, 137], -1] = 985
    (found,) = find_faults(table, slow=False)
    assert (found.kind, np.flatnonzero(found.rows(True)).tolist()) == ("missing-value code", [20, 21])


def test_a_monitor_that_misses_what_two_instruments_see_is_the_one_at_fault(extremes):
    table = table_of(extremes, list(INSTRUMENTS))
    table.values[134:140, -1] = table.values[10:16, -1]
    assert {each.instruments for each in find_faults(table, slow=False)} == {("site",)}


@pytest.mark.parametrize("mishap", ["an hour late", "overloaded to 0"])
def test_a_storm_outlasts_a_mishap_of_the_monitor(extremes, mishap):
    table = table_of(extremes, list(INSTRUMENTS))
    table.values[60:75, -1] = table.values[59:74, -1] * (mishap == "an hour late")
    lost = suspect_cells(table, find_faults(table, slow=False), hindsight=True)
    assert not lost[61:74, :-1].any()


@pytest.mark.parametrize("out", ["acsm", "xact", "site"])
def test_they_pass_with_an_instrument_out_and_a_monitor_at_the_top_of_its_range(extremes, out):
    table = table_of(extremes, list(INSTRUMENTS))
    table.values[:, -1] = np.minimum(table.values[:, -1], 1000)
    table.values[:, table.of(out)] = np.nan
    assert find_faults(table, slow=False) == []


@pytest.mark.parametrize(
    ("instrument", "factor"), [("xact", 10), ("ions", 10), ("xact", 0.02), ("acsm", 0.02)]
)
@pytest.mark.parametrize("mass", [True, False])
def test_an_instrument_that_moves_alone_is_at_fault(extremes, instrument, factor, mass):
    table = table_of(extremes, list(INSTRUMENTS), mass)
    table.values[20:36, table.of(instrument)] *= factor
    lost = suspect_cells(table, find_faults(table, slow=False), hindsight=True)
    assert (lost == np.outer(np.isin(np.arange(len(lost)), range(20, 36)), table.of(instrument))).all()


def test_sea_air_with_next_to_no_ammonium_passes(extremes):
    table = table_of(extremes, ["ions"])
    table.values[20, [table.names.index(each) for each in ("NH4+", "K+", "Na+", "PM2.5")]] = (
        0.005,
        0.001,
        3,
        20,
    )
    assert find_faults(table, slow=False) == []


def test_with_an_xact_alone_a_mass_that_rises_by_itself_is_false(extremes):
    table = table_of(extremes, ["xact"])
    table.values[20:23, -1] += 400
    assert np.argwhere(suspect_cells(table, find_faults(table, slow=False), True))[:, 0].tolist() == [
        20,
        21,
        22,
    ]


def test_a_daily_filter_and_an_hourly_monitor_may_differ(extremes):
    table = table_of(extremes, ["xact", "ions"])
    days = table.values[:, :-1].reshape(9, 24, -1).mean(axis=1)
    table.values[:, :-1], filters = np.repeat(days, 24, axis=0), ~table.of("site")
    table = replace(table, continues=np.outer(np.arange(9 * 24) % 24 > 0, filters))
    table.values[24:48] *= 5
    table.values[30:33, -1] = 1, 2, 1.5
    assert suspect_cells(table, find_faults(table, slow=False), True)[30].any()
    marks = suspect_cells(
        table, find_faults(replace(table, length=np.where(filters, 24, 1)), slow=False), True
    )
    assert not marks.any()


def test_one_species_far_above_all_others_needs_no_mass_to_be_found(extremes):
    table = table_of(extremes, list(INSTRUMENTS), mass=False)
    table.values[20, table.names.index("NO3-")] = 640
    findings = find_faults(table, slow=False)
    assert [each.kind for each in findings] == ["lone spike"]
    assert suspect_cells(table, findings, True).sum() == 1


@settings(max_examples=40)
@given(st.integers(0, 45), st.integers(1, 30), st.sampled_from([0, 1e-3, 30, 1e3]), st.integers(LOOKBACK, 55))
def test_an_hours_verdict_needs_no_later_hour_and_only_a_day_before(extremes, start, length, factor, row):
    whole = table_of(extremes, list(INSTRUMENTS))
    whole.values[start : start + length, whole.of("site" if length % 2 else "ions")] *= factor
    rows = slice(row - LOOKBACK, row + 1)
    none = whole.continues[rows]
    part = MonitoredHours(whole.values[rows], none, none, whole.channels, whole.usual, whole.limit)
    marks = [suspect_cells(each, find_faults(each, slow=False), hindsight=False) for each in (whole, part)]
    assert (marks[0][row] == marks[1][-1]).all()


MERGED = (
    *(Channel(name, "all", "species") for name in ("Fe", "Zn", "Pb", "Cl-", "NO3-", "SO42-", "F-")),
    Channel("PM2.5", "all", "mass"),
    Channel("WD", "all", "wind direction"),
)
ND = None


@pytest.mark.parametrize(
    ("row", "reason", "columns"),
    [
        ([0.2, ND, ND, 0.3, 2, 3, ND, 0, 360], None, []),
        ([ND, ND, ND, 0.3, 2, 3, 0.1, 20, 90], "silent", [0, 1, 2]),
        ([0.2, 0.1, ND, 0, 0, 0, ND, 20, 90], "silent", [3, 4, 5, 6]),
        ([0.2, 0.1, ND, 7, 7, 7, 7, 20, 90], "repeated number", [3, 4, 5, 6]),
        ([5] * 9, "repeated number", list(range(9))),
        ([0.2, -1, ND, 0.3, 999.9, 3, ND, 985, 90], "missing-value code", [1, 4]),
        ([0.2, 0.1, ND, 0.3, 1e6, 3, ND, -15, 990], "out of range", [4, 7, 8]),
    ],
)
def test_a_sample_shows_its_own_false_values(row, reason, columns):
    values = np.array([row], float)
    (failed,) = failed_samples(values, np.isnan(values), MERGED)
    assert {j: REASONS[failed[j] - 1] for j in np.flatnonzero(failed)} == dict.fromkeys(columns, reason)


def test_a_few_trace_metals_may_all_be_non_detects():
    channels = tuple(Channel(name, "icp", "species") for name in ("As", "Cd", "Ni", "Pb"))
    assert not failed_samples(np.full((1, 4), np.nan), np.ones((1, 4), bool), channels).any()
