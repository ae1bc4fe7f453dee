"""Judge the mass and the chemistry of an hour against each other.

Real extremes pass, because both show them. No baseline is needed, so a fault is found even if it fills
most of a record. The rules are this project's own, and their bounds are chosen far beyond real air.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.chemistry import CRUST, compound_mass, counted_once
from aerosource_models.monitoring.findings import (
    Finding,
    Kind,
    Layout,
    MonitoredHours,
    by_column,
    row_quantile,
    run_start,
    second_highest,
)
from aerosource_models.monitoring.intercomparison import UNIT_ERROR
from aerosource_models.monitoring.sample_check import CODES, TOPS, is_one_of

APART = 3.0  # factor by which the mass and the sum of the species may differ
NOISE = 8.0  # µg/m³ by which the species may pass that: about three deviations of an hourly mass monitor
ONE_SPECIES = 1.5  # times the mass, which no single species passes but organics, whose vapours are lost
UNMEASURED = 50.0  # µg/m³ of mass that needs no chemistry
UNSEEN = 2000.0  # µg/m³ of smoke, and of dust, that is believed where nothing would show it
SMOKE_PER = {"K": 500.0, "EC": 100.0}  # the most smoke for each µg of these
COARSE = 10.0  # the most dust in the mass for each µg that the chemistry shows, whose inlet may be finer
NEXT_TO_NONE = 3.0  # µg/m³; a lower mass cannot show that a species is too high
ORDINARY = 300.0  # µg/m³ of species, which few hours exceed
UNLIKE = 6.0  # ratio of two samples' lengths, from which the air of the shorter may be `COARSE` times off
SOME_CHEMISTRY = 5.0  # µg/m³, beside which a mass of 0 or -1 is false
LEAST_OF_ANALYSER = 0.003  # share of the mass, from which an analyser has a signal in any case
HAZY = 30.0  # µg/m³; more mass need not bring more of every analyser's species
# Times the rise of the chemistry, by which the mass does not rise. Real stations reach 3.1.
RISES_ALONE = 5.0
STILL_ALONE = 4.0  # times the rise of the median species, down to which that goes on
SMOKY = 4.0  # times their baseline, from which K or EC show smoke of any density
MAJOR = ("K", "OC", "Org", "EC", "mz60", "Si", "Al", "Ca", "Ti", "Fe", "S", "SO4", "NO3", "Na")
DISAGREE: Kind = "mass and chemistry disagree"


class _Weights(NamedTuple):
    """For each column, the µg of mass that a µg of it adds, and the most smoke and dust that it can show."""

    once: Vector
    once_in_analyser: Vector
    compound: Vector
    smoke: Vector
    dust: Vector
    organic: Mask
    within_mass: Vector  # the least share of it that the mass monitor's inlet lets in
    kinds: Mask  # a row for each kind of species, of which organics are carbon


@lru_cache(maxsize=1024)
def _weights(layout: Layout) -> _Weights:
    def once(own: Mask) -> Vector:
        """What has no known name may be a sum of the others, or no mass at all."""
        counted, own = np.zeros(len(own)), own & (layout.kinds != "other")
        counted[own] = counted_once(list(compress(layout.names, own)), [None] * own.sum())
        return counted

    crust = {name: share for name, share in CRUST.items() if name in ("Si", "Al", "Fe", "Ca", "Ti")}
    cut = min((_size_cut(each.name) for each in layout.channels if each.role == "mass"), default=np.nan)
    organic = layout.where("formulas", "OC", "Org") | (layout.kinds == "fragment")
    kinds = np.where(organic, "carbon", layout.kinds)
    return _Weights(
        once(layout.roles == "species"),
        sum(map(once, layout.analysers.values()), np.zeros(len(layout.names))),
        compound_mass(layout.names),
        np.array([SMOKE_PER.get(each, np.nan) for each in layout.formulas]),
        np.array([COARSE * 100 / crust.get(each, np.nan) for each in layout.formulas]),
        organic,
        np.array([1 / COARSE if _size_cut(each.inlet or "") > cut else 1 for each in layout.channels]),
        np.unique(kinds)[:, None] == kinds,
    )


def _size_cut(name: str) -> float:
    """The µm of a name such as PM2.5, PM25 or TSP, or NaN."""
    if size := re.search(r"(?i)pm[ _]?(10|2[.,p_]?5|1)", name):
        return {"10": 10, "1": 1}.get(size[1], 2.5)
    return 100 if name.upper() == "TSP" else np.nan


def lost_signals(table: MonitoredHours) -> Iterator[Finding]:
    """Find an analyser that shows next to none of what all air with that much mass holds."""
    mass, layout = _mass_in(table), table.layout
    least = np.where(mass >= NOISE, np.minimum(mass, HAZY), np.nan)
    most = {}
    for key, own in layout.analysers.items():
        # The most mass that each value allows. A non-detect with no number says nothing.
        values = table.values[:, own & layout.everywhere]
        allowed = _most(
            np.where(values == 0, np.nan, np.abs(values)), 1 / layout.least_share[own & layout.everywhere]
        )
        # Sea air has little ammonium, but then plenty of the analyser's other species.
        most[key] = np.maximum(allowed, table.zeroed @ own / LEAST_OF_ANALYSER)
    if not any((each < least).any() for each in most.values()):
        return
    for (instrument, family), own in layout.analysers.items():
        # A blank filter is blank for all of its analysers.
        blank = np.any([each < least for (name, _), each in most.items() if name == instrument], axis=0)
        ours = most[instrument, family]
        if (sure := blank & (ours < COARSE * least)).any():
            since = run_start(sure, ours < APART * HAZY, np.isnan(ours))
            yield Finding(DISAGREE, (instrument,), own, since, table.zeroed @ own)


def _too_high(table: MonitoredHours, mass: Vector, code: Mask) -> Indices:
    """The runs of hours in which the mass is more than the chemistry allows, or has risen without it."""
    weights, values = _weights(table.layout), table.values * _slack(table)
    shown = np.fmax(values, 0) @ (weights.once * weights.compound)
    has_organics = (~np.isnan(values[:, weights.organic])).any(axis=1)
    smoke = np.where(has_organics, 0, _most(values, weights.smoke))
    hidden = np.array([smoke, _most(values, weights.dust)]).clip(0)
    proved = APART * shown + np.nansum(hidden, axis=0) + UNMEASURED
    sure = mass > proved + UNSEEN * np.isnan(hidden).sum(axis=0) * ~code
    j = int(table.having("mass").argmax())
    if not table.strong[j]:
        return run_start(sure, mass > proved - (1 - 2 / COARSE) * np.nansum(hidden, axis=0), np.isnan(mass))

    own = table.rise[:, j]
    risen = (own > RISES_ALONE) & (mass > table.usual[j] + UNMEASURED)
    if not (sure | risen).any():
        return np.full(len(mass), -1)
    rise = np.where(table.having("species"), table.rise * _slack(table), np.nan)
    seen = np.fmax(rise, table.rise_above_noise)
    major = np.fmax.reduce(seen[:, table.layout.where("formulas", *MAJOR)], axis=1, initial=np.nan)
    others = np.fmax(major, second_highest(seen))
    would_show_dust = ~np.isnan(seen * weights.dust).all(axis=1)
    sure |= risen & (own > RISES_ALONE * others) & would_show_dust
    typical = np.where(would_show_dust, row_quantile(rise, 0.5), np.fmax(row_quantile(rise, 0.5), 1))
    likely = (own > STILL_ALONE * typical) & ~(major >= own)
    clear = has_organics | ~(seen[:, ~np.isnan(weights.smoke)] >= SMOKY).any(axis=1) | (mass > 2 * UNSEEN)
    return run_start(sure & clear, likely & clear, np.isnan(mass))


def _most(values: Matrix, weights: Vector) -> Vector:
    """Each row's largest weighted value, among the columns that have a weight."""
    own = ~np.isnan(weights)
    return np.fmax.reduce(values[:, own] * weights[own], axis=1, initial=np.nan)


def false_masses(table: MonitoredHours) -> Iterator[Finding]:
    """Find a mass that is far above what the chemistry allows, or far below what it shows."""
    mass, weights = _mass_in(table), _weights(table.layout)
    if np.isnan(mass).all():
        return
    j = int(table.having("mass").argmax())
    code = is_one_of(mass / table.channels[j].unit, (*CODES, *TOPS))
    by_kind = (
        np.fmax(table.values, 0) / _slack(table) @ (weights.kinds * weights.once * weights.within_mass).T
    )
    total, largest = by_kind.sum(axis=1), by_kind.max(axis=1)
    # One analyser can be wrong, but hardly two, unless they share a file with a wrong unit.
    outvoted = (total - largest > ONE_SPECIES * mass + NEXT_TO_NONE) & (total < APART * UNIT_ERROR * mass)
    low = (total > APART * mass.clip(0) + NOISE) & (outvoted | (mass < NEXT_TO_NONE))
    low |= (code | (mass == 0)) & (mass <= 0) & (total > SOME_CHEMISTRY)

    too_low = run_start(low, mass < np.maximum(total / APART, 1), np.isnan(mass))
    since = np.maximum(_too_high(table, mass, code), too_low)
    if since.max() < 0:
        return
    factor = mass / table.usual[j] if table.usual[j] > 0 else np.full(len(mass), np.nan)
    in_other_unit = ~code & ((factor > UNIT_ERROR) | ((factor > 0) & (factor * UNIT_ERROR < 1)))
    instrument, column = (table.channels[j].instrument,), table.only(j)
    yield Finding("missing-value code", instrument, column, np.where(code, since, -1), mass)
    yield Finding("unit jump", instrument, column, np.where(in_other_unit, since, -1), factor)
    yield Finding(DISAGREE, instrument, column, np.where(code | in_other_unit, -1, since), mass)


def false_species(table: MonitoredHours) -> Iterator[Finding]:
    """Find the species, or the analysers, that weigh far more than the mass."""
    mass, weights = _mass_in(table), _weights(table.layout)
    mass[2:][(mass[2:] == mass[1:-1]) & (mass[2:] == mass[:-2]) & ~_continued(table)[2:]] = np.nan  # stuck?
    most = APART * mass.clip(0) + NOISE
    if not (np.fmax(table.values, 0).sum(axis=1) > ONE_SPECIES * mass.clip(0) + NOISE).any():
        return
    values = table.zeroed * weights.within_mass / _slack(table)
    named = table.layout.kinds != "other"
    over = named & (values > np.where(weights.organic, APART, ONE_SPECIES) * mass.clip(0)[:, None] + NOISE)
    too_much = ONE_SPECIES * mass.clip(0) + NEXT_TO_NONE
    for (instrument, _), own in table.layout.analysers.items():
        parts = (values * weights.once_in_analyser)[:, own]
        total = parts.sum(axis=1)
        # Unless one species explains it, all of the analyser's values are wrong.
        whole = (total > most) & (total - parts.max(axis=1) > too_much)
        if whole.any():
            since = run_start(whole, total > np.nan_to_num(too_much, nan=ORDINARY), ~(total > 0))
            yield Finding(DISAGREE, (instrument,), own, since, total)
            over[np.ix_(since >= 0, own)] = False
    yield from by_column(DISAGREE, table, over, table.values)


def _mass_in(table: MonitoredHours) -> Vector:
    return np.fmax.reduce(table.values[:, table.having("mass")], axis=1, initial=np.nan)


def _slack(table: MonitoredHours) -> Matrix | float:
    """For each cell, the factor by which its sample's air may differ from that of the mass's."""
    if np.max(table.length) < UNLIKE * min(float(np.min(table.length)), 1):
        return 1.0
    length = np.broadcast_to(table.length, table.values.shape)
    ratio = length / length[:, table.having("mass")].max(axis=1, keepdims=True, initial=1)
    return np.where((ratio >= UNLIKE) | (ratio * UNLIKE <= 1), COARSE, 1)


def _continued(table: MonitoredHours) -> Mask:
    return np.asarray(table.continues[:, table.having("mass")].any(axis=1))
