"""Values that leave their baseline while the rest of the station stays at its own.

The rules are this project's own.
"""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from aerosource_models.arrays import Vector
from aerosource_models.monitoring.findings import (
    Finding,
    MonitoredHours,
    by_column,
    counts_in,
    row_quantile,
    run_start,
    second_highest,
    trailing,
)
from aerosource_models.monitoring.intercomparison import UNIT_ERROR

ALONE = 3.0  # factor on `UNIT_ERROR` where no other instrument shows what the air did; chosen
STILL_OFF = 20.0  # factor down to which a unit jump goes on, through hours of clean air; chosen
DIVERSE = 5  # species, which are too many for the air to move them all at once; chosen
# Factors against the rest of the station. Real and half-real stations reach 2.9 upwards, and 2 downwards.
ALL_UP, ALL_DOWN = 4.5, 8.0
STILL_UP = 3.0  # factor down to which such a rise goes on; chosen
TOGETHER = 4  # species of one kind, from which they are judged; chosen
ORDINARY_SPREAD = 5.0  # of their upper over their lower quartile of rise. An event gives more; chosen
NO_DUST = ("S", "SO4", "NO3", "NH4", "V", "Ni", "Cu", "Zn", "As", "Se", "Br", "Pb")
SPIKE = 30.0  # times its baseline; and for organics, times the rise of any other species; chosen
MASS_LASTS = 6  # h for which a high mass still confirms a species, if the monitor stops; chosen
LEAST_SPIKE = 20.0  # µg/m³; a lower one may be a plume of one metal; chosen


def unit_jumps(table: MonitoredHours) -> Iterator[Finding]:
    """Find unit errors: an instrument's median species is a hundredfold off its baseline.

    Smoke can raise all that one instrument sees a hundredfold, but then the others see it too.
    """
    strong = table.strong
    rise = np.abs(table.values[:, strong]) / table.usual[strong]
    inorganic = table.layout.where("kinds", "element", "ion")[strong]
    extreme = (rise >= UNIT_ERROR) | ((rise > 0) & (rise * 2 * UNIT_ERROR <= 1))
    groups = [own[strong] for own in table.layout.by_instrument.values()]
    far, above_zero, known = (counts_in(cells, groups) for cells in (extreme, rise > 0, rise >= 0))
    suspect = ((far > 0) & (2 * (above_zero - far) <= known)).any(axis=1)  # no other can pass the tests below
    for instrument, own in compress(zip(table.layout.by_instrument, groups, strict=True), suspect.flat):
        ours, upper = (row_quantile(rise[:, own], share) for share in (0.5, 0.75))
        # No air raises nearly every element and ion at once.
        diverse = (own & inorganic).sum() >= DIVERSE and row_quantile(
            rise[:, own & inorganic], 0.1
        ) >= UNIT_ERROR / ALONE
        elsewhere = table.rise_above_noise[:, ~table.of(instrument)]
        seen = np.fmax(row_quantile(rise[:, ~own], 0.9), second_highest(elsewhere))
        up = ours >= UNIT_ERROR * np.where(diverse, 1, np.maximum(np.nan_to_num(seen, nan=ALONE), 1))
        up &= (table.having("species")[strong] & own).any()  # a high mass is judged by the chemistry
        typical = np.nan_to_num(row_quantile(rise[:, ~own], 0.5), nan=1 / ALONE)
        down = (upper > 0) & (upper * 2 * UNIT_ERROR <= np.minimum(typical, 1))
        # One value near zero is clean air, or noise. Three are not.
        few = (~np.isnan(rise[:, own])).sum(axis=1) < 3
        down &= ~few | (trailing(down.astype(float), 3).sum(axis=1) == 3)
        gap = np.isnan(ours)
        since = np.maximum(
            run_start(up, ours >= STILL_OFF, gap), run_start(down, upper * STILL_OFF <= 1, gap)
        )
        columns = table.of(instrument) & table.having("species", "mass")
        yield Finding("unit jump", (instrument,), columns, since, ours)


def level_jumps(table: MonitoredHours) -> Iterator[Finding]:
    """Find a wrong flow or a closed inlet: all of an instrument's elements, ions or spectrum move alone."""
    layout, rise = table.layout, table.rise
    groups = [(name, own) for name, own in layout.kinds_by_instrument if (own & table.strong).any()]
    known, high, not_low = (
        counts_in(cells, [own for _, own in groups])
        for cells in (rise >= 0, rise >= ALL_UP, rise * ALL_DOWN > 1)
    )
    # No other group can pass the tests below, which ask this of its lower quartile or of its highest.
    suspect = ((known >= TOGETHER) & ((4 * high + 1 >= 3 * known) | (not_low == 0))).any(axis=1)
    if not suspect.any():
        return
    mass = np.fmax.reduce(rise[:, table.having("mass")], axis=1, initial=np.nan)
    levels = np.column_stack([*(row_quantile(rise[:, own], 0.5) for _, own in groups), mass])
    for i, (instrument, own) in compress(enumerate(groups), suspect.flat):
        others, ours = np.delete(levels, i, axis=1), rise[:, own]
        judged = ((~np.isnan(ours)).sum(axis=1) >= TOGETHER) & ~np.isnan(others).all(axis=1)
        top, bottom = np.fmax.reduce(others, axis=1), np.fmin.reduce(others, axis=1)
        highest = np.fmax.reduce(ours, axis=1)
        down = judged & (highest * ALL_DOWN <= np.minimum(bottom, 1))
        against = levels[:, i] / np.nan_to_num(row_quantile(others, 0.5), nan=1)
        since = run_start(down, against * ALL_DOWN / 2 <= 1, np.isnan(highest))
        # Organics all come from one smoke, and a few crustal elements from one dust.
        unrelated = own & table.strong & layout.where("formulas", *NO_DUST)
        if unrelated.sum() > 1 and (levels[:, i] >= ALL_UP).any():
            lower = np.minimum(row_quantile(ours, 0.25), row_quantile(rise[:, unrelated], 0.5))
            ordinary = row_quantile(ours, 0.75) < ORDINARY_SPREAD * lower
            up = judged & ordinary & (lower >= ALL_UP * np.maximum(top, 1))
            likely = (against >= STILL_UP) & ~(mass >= levels[:, i] / 2)
            since = np.maximum(since, run_start(up, likely, np.isnan(highest)))
        yield Finding("level jump", (instrument,), own, since, levels[:, i])


def lone_spikes(table: MonitoredHours) -> Iterator[Finding]:
    """Find a large value of one species that neither another species nor the mass confirms."""
    species = table.having("species")
    large = species & (table.values > np.maximum(LEAST_SPIKE, SPIKE * (table.usual + table.limit)))
    if not large.any():
        return
    rise, organic = table.rise_above_noise, table.layout.where("formulas", "OC", "Org")
    alone = rise > np.where(organic, SPIKE, SPIKE / ALONE) * np.maximum(second_highest(rise), 1)[:, None]
    excess = np.fmax.reduce((table.values - table.usual)[:, table.having("mass")], axis=1, initial=np.nan)
    lately: Vector = np.fmax.reduce(trailing(excess, MASS_LASTS), axis=1)
    lately = np.where(np.isnan(excess), lately, excess)
    unconfirmed = ~(lately[:, None] >= table.values / 2) & ((~np.isnan(rise)).sum(axis=1) > 3)[:, None]
    yield from by_column("lone spike", table, large & alone & unconfirmed, table.values)
