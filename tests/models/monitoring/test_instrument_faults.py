"""Air that looks like a fault is not one. The faults themselves are planted in whole stations' files."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerosource_models.monitoring.findings import LOOKBACK, Channel, MonitoredHours
from aerosource_models.monitoring.quality import find_faults, suspect_cells

NAMES = ["mz44", "mz57", "mz60", "K", "Fe", "Zn", "Ca"]


def watched(values, continues=None):
    count = values.shape[1]
    return MonitoredHours(
        values, np.zeros(values.shape, bool) if continues is None else continues, values < 0.02,
        tuple(Channel(name, "acsm" if "mz" in name else "xact", "species") for name in NAMES[:count]),
        np.ones(count), np.full(count, 0.02),
    )  # fmt: skip


def air(seed=0, hours=72):
    return np.random.default_rng(seed).lognormal(0, 0.5, (hours, len(NAMES)))


def kinds(values, continues=None):
    return [each.kind for each in find_faults(watched(values, continues), slow=True)]


def test_dense_smoke_is_air_if_another_instrument_sees_it():
    values = air()
    values[40:46, :3] *= 250
    assert kinds(values) == ["unit jump"]
    values[40:46, 3] *= 60
    assert kinds(values) == []


def test_a_lone_instruments_unit_jump_holds_through_clean_air():
    values = air()[:, :3]
    values[30:] *= 1000
    values[40:55] /= 12
    table = watched(values)
    assert np.flatnonzero(find_faults(table, slow=False)[0].rows(hindsight=False)).tolist() == list(
        range(30, 72)
    )


def test_hours_of_non_detects_are_not_stuck_and_are_air_if_the_other_instrument_is_low_too():
    values = air()
    values[40:52, 3:] = 0.01
    assert kinds(values) == ["level jump"]
    values[40:52, :3] /= 30
    assert kinds(values) == []


def test_very_clean_air_is_no_unit_jump():
    values = air()
    values[40:46] /= 300
    assert kinds(values) == []


def test_a_long_sample_is_not_stuck():
    values, later = np.repeat(air(hours=6), 12, axis=0), np.arange(72) % 12 > 0
    assert kinds(values, np.tile(later[:, None], len(NAMES))) == []
    assert set(kinds(values)) == {"stuck"}


@pytest.mark.parametrize(
    ("value", "hours", "stuck"),
    [(1.337, 6, True), (1.337, 5, False), (2, 5, False), (2, 6, True), (0.01, 40, False)],
)
def test_one_species_is_stuck_once_chance_and_a_non_detect_are_ruled_out(value, hours, stuck):
    values = air()
    values[20 : 20 + hours, 4] = value
    assert kinds(values) == ["stuck"] * stuck


@pytest.mark.parametrize(("hours", "stuck"), [(8, False), (18, True)])
def test_a_column_that_often_repeats_itself_needs_a_longer_run(hours, stuck):
    values = air()
    values[:, 4] = np.arange(72) // 2 % 3 + 3
    values[30 : 30 + hours, 4] = 2
    assert kinds(values) == ["stuck"] * stuck


@given(st.integers(0, 1000), st.integers(0, 60), st.integers(1, 40), st.integers(LOOKBACK, 71))
def test_an_hour_is_judged_alike_however_many_hours_are_looked_at(seed, start, length, row):
    values = air(seed)
    values[start : start + length, 3:] = values[start, 3:]
    values[seed % 60 :][:5, :3] *= 1000
    whole, part = watched(values), watched(values[row - LOOKBACK : row + 1])
    marks = [suspect_cells(each, find_faults(each, slow=False), hindsight=False) for each in (whole, part)]
    assert (marks[0][row] == marks[1][-1]).all()
