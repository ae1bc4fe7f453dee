"""Values that no air gives, which show in their own sample. They never enter an hour's mean.

The rules are this project's own.
"""

from functools import lru_cache

import numpy as np

from aerosource_models.arrays import Indices, Mask, Matrix
from aerosource_models.monitoring.findings import (
    Channel,
    FalseValue,
    Finding,
    MonitoredHours,
    layout_of,
    spanning,
)

REASONS: tuple[FalseValue, ...] = ("silent", "repeated number", "missing-value code", "out of range")
HIGHEST_WIND = 75.0  # m/s, above any hourly mean at the ground; chosen
# Chosen. Heights are in m, so that a column in km is refused. Temperatures may be in °C, °F or K.
WEATHER_RANGES = {
    "mixing height": (10, 6000),
    "temperature": (-90, 335),
    "humidity": (0, 110),
    "rain": (0, 400),
}
HIGHEST = 20_000.0  # µg/m³, above the worst dust storms and smoke; chosen
LOWEST = -10.0  # µg/m³; US EPA's AQS takes no hourly PM2.5 below this
# What loggers write for a missing value, besides those that the readers know.
CODES = (999.0, 999.9, 999.99, 985.0, 9999.0, -1.0)
TOPS = (985.0, 1000.0, 1985.0, 2000.0, 4985.0, 5000.0, 9985.0, 10000.0)  # µg/m³; of mass monitors' ranges
LEAST_ALIKE = 4  # columns, which are too many to be equal by chance; chosen
MANY = 6  # species, which are too many to be all below their limits; chosen


def is_one_of(values: Matrix, codes: tuple[float, ...]) -> Mask:
    """Return which `values` equal one of the `codes`, but for the rounding of a change of unit."""
    rounded = np.round(values, 6)
    found = rounded == codes[0]
    for code in codes[1:]:
        found |= rounded == code
    return found


def failed_samples(values: Matrix, below_limit: Mask, channels: tuple[Channel, ...]) -> Indices:
    """Return, for each value, 0 if it passes, or else its place in `REASONS`, counted from 1.

    Parameters
    ----------
    values
        Samples × one instrument's columns, with concentrations in µg/m³. NaN is missing, or a non-detect
        with no number.
    below_limit
        The non-detects.
    channels
        One for each column.
    """
    lowest, highest, species, groups = _rules(channels)
    failed = np.zeros(values.shape, dtype=np.int64)

    def fail(cells: Mask, reason: FalseValue) -> None:
        failed[cells] = REASONS.index(reason) + 1

    fail((values < lowest) | (values > highest), "out of range")
    # A mass or a gas may truly have such a value, so the rest of its hour decides.
    fail(is_one_of(values, CODES) & (species | (failed > 0)), "missing-value code")
    stated = ~np.isnan(values) | below_limit
    numbers = np.where(below_limit, np.nan, values)
    for columns, never_absent in groups:
        own, here = numbers[:, columns], stated & columns
        alike = np.fmax.reduce(own, axis=1) == np.fmin.reduce(own, axis=1)
        alike &= (~np.isnan(own)).sum(axis=1) == np.maximum(here.sum(axis=1), LEAST_ALIKE)
        nothing = ~(np.nan_to_num(values[:, columns]) != 0).any(axis=1)
        fail(here & (alike & ~nothing)[:, None], "repeated number")
        if never_absent is not None:
            out = nothing & (alike | (here & never_absent).any(axis=1) | (here.sum(axis=1) >= MANY))
            # One zero may be rounding, and a lone species' non-detect may be true.
            fail(here & (out & (here.sum(axis=1) > 1))[:, None], "silent")
    return failed


def sample_findings(table: MonitoredHours, failed: Indices) -> list[Finding]:
    """Return the faults of the hours that had `failed` samples, which is as `failed_samples` gives it.

    An analyser is silent from the start of its run of hours with no value.
    """
    findings, rows = [], np.arange(len(failed))
    for j in np.flatnonzero(failed.any(axis=0)).tolist():
        for number in np.unique(failed[:, j][failed[:, j] > 0]).tolist():
            kind, flagged = REASONS[number - 1], failed[:, j] == number
            since = spanning(flagged)
            if kind == "silent":
                empty = np.isnan(table.values[:, j])
                since = np.where(flagged & empty, np.maximum.accumulate(np.where(empty, 0, rows + 1)), -1)
            instrument = (table.channels[j].instrument,)
            findings.append(Finding(kind, instrument, table.only(j), since, np.full(len(rows), np.nan)))
    return findings


@lru_cache(maxsize=1024)
def _rules(channels: tuple[Channel, ...]) -> tuple[Matrix, Matrix, Mask, list[tuple[Mask, Mask | None]]]:
    """Each column's range, the species, and the groups of columns with those that they never lack."""
    ranges = {
        "species": (LOWEST, HIGHEST),
        "mass": (LOWEST, HIGHEST),
        "wind speed": (0, HIGHEST_WIND),
        "wind direction": (0, 360),
        **WEATHER_RANGES,
    }
    lowest, highest = np.array([ranges.get(each.role, (-np.inf, np.inf)) for each in channels]).T
    layout = layout_of(channels)
    groups: list[tuple[Mask, Mask | None]] = [(own, layout.everywhere) for own in layout.analysers.values()]
    whole = np.array([each.role != "standard" for each in channels])
    if whole.any() and not any((own == whole).all() for own, _ in groups):
        groups.insert(0, (whole, None))
    return lowest, highest, np.array([each.role == "species" for each in channels]), groups
