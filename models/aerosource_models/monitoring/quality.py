"""The quality check of hourly values, for stations and for tables alike. It needs nothing but readings.

`sample_check.py` comes first, on each sample. The searches here follow in turn, and each sees the table
without what the earlier ones found, so that one accident is one fault.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aerosource_models.arrays import Mask
from aerosource_models.monitoring import instrument_faults as against_past
from aerosource_models.monitoring import jumps, mass_balance
from aerosource_models.monitoring.findings import Finding, MonitoredHours, spanning
from aerosource_models.monitoring.sample_check import failed_samples, sample_findings
from aerosource_models.uncertainty import Measurements, estimate_limits

LEAST_FOR_BASELINE = 12  # values of a column; chosen
_FALSE_VALUES = (
    against_past.codes,
    against_past.raised_limits,
    against_past.stuck,
    jumps.unit_jumps,
    jumps.level_jumps,
    mass_balance.false_masses,
    mass_balance.lost_signals,
    mass_balance.false_species,
    jumps.lone_spikes,
)
_SLOW_FAULTS = (against_past.standard_drift, against_past.sulfur_ratio_drift, against_past.shifted_clocks)


def find_faults(table: MonitoredHours, slow: bool) -> list[Finding]:
    """Find the faults in a table. Each row is judged only by itself and by earlier rows.

    Parameters
    ----------
    table
        The readings. The first 48 rows have less history to be judged by.
    slow
        Whether to look for drifts and shifted clocks too, and not only for false values.
    """
    findings: list[Finding] = []
    for search in (*_FALSE_VALUES, *_SLOW_FAULTS) if slow else _FALSE_VALUES:
        found = [each for each in search(table) if (each.since >= 0).any()] if table.values.size else []
        findings += found
        if found and search in _FALSE_VALUES:
            table = table.without(suspect_cells(table, found, hindsight=False))
    return findings


def suspect_cells(table: MonitoredHours, findings: Sequence[Finding], hindsight: bool) -> Mask:
    """Return the cells, as hours × columns, that any of the findings makes suspect.

    Parameters
    ----------
    table
        The readings.
    findings
        From `find_faults` on that table.
    hindsight
        Whether to include each fault's hours from before it was detected.
    """
    cells = np.zeros(table.values.shape, dtype=bool)
    for finding in findings:
        cells |= np.outer(finding.rows(hindsight), finding.columns)
    return cells


def check_table(table: MonitoredHours) -> list[Finding]:
    """Find the false values of a table of single samples, which is its own baseline.

    Parameters
    ----------
    table
        A row for each sample, in order of time. Its `usual` and `limit` are not used.
    """
    failed = failed_samples(table.values, table.below_limit, table.channels)
    table = table.without(failed > 0)
    sound = np.where(unfit_for_baselines(table), np.nan, table.values)
    enough = (~np.isnan(sound)).sum(axis=0) >= LEAST_FOR_BASELINE
    usual, limit = np.full((2, len(enough)), np.nan)
    usual[enough] = np.nanmedian(sound[:, enough], axis=0)
    none = np.zeros(sound.shape)
    limit[enough] = estimate_limits(Measurements(sound, none + np.nan, none, none > 0, none > 0, none + 1))[
        enough
    ]
    findings = find_faults(replace(table, usual=usual, limit=limit), slow=False)
    # Analysts fill species' gaps and non-detects with constants, which are no stuck instrument.
    ordinary = table.having("species", "gas") & ~(table.values > against_past.FAR_ABOVE * usual)
    findings = [
        each._replace(since=np.where(ordinary[:, each.columns].all(axis=1), -1, each.since))
        if each.kind == "stuck" and each.columns.sum() == 1
        else each
        for each in findings
    ]
    # A table may lack an analyser's samples, and its silence begins with the first cell that said anything.
    return [
        each._replace(since=spanning(each.since >= 0)) for each in sample_findings(table, failed)
    ] + findings


def unfit_for_baselines(table: MonitoredHours) -> Mask:
    """Return the cells that a table's own baselines must not rest on, however many they are.

    These are the faults that need no baseline, and what may be a raised limit or a stuck value: non-detects
    and long runs that lie above the lower quartile of the column's other values.
    """
    unknown = np.full(len(table.channels), np.nan)
    unfit = suspect_cells(table, find_faults(replace(table, usual=unknown, limit=unknown), slow=False), True)
    values = np.where(unfit, np.nan, table.values)
    doubtful = table.below_limit & (values > 0)
    runs = np.cumsum(np.diff(values, axis=0, prepend=np.nan) != 0, axis=0)
    runs += np.arange(values.shape[1]) * (len(values) + 1)  # so that no two columns share a number
    doubtful |= np.bincount(runs.ravel(), ~table.continues.ravel())[runs] >= against_past.STUCK_SAMPLES
    for j in np.flatnonzero((doubtful & (values > 0)).any(axis=0)):
        sound = np.sort(values[~doubtful[:, j] & ~table.below_limit[:, j] & ~np.isnan(values[:, j]), j])
        if len(sound):
            unfit[:, j] |= doubtful[:, j] & (values[:, j] > sound[len(sound) // 4])
    return unfit
