"""The stations' quality check, for a table of `fit`."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from aerosource.analysis.data_table import AnalysisTable, with_parameters
from aerosource.config import TO_MICROGRAMS
from aerosource.station.fault_notes import failure_notes
from aerosource_models.arrays import Matrix
from aerosource_models.chemistry import total_rank
from aerosource_models.monitoring.findings import Channel, MonitoredHours, Role
from aerosource_models.monitoring.mass_balance import ORDINARY
from aerosource_models.monitoring.quality import check_table, suspect_cells

_ROLES: dict[str, Role] = {
    "mass": "mass",
    "tracers": "gas",
    "wind_speed": "wind speed",
    "wind_direction": "wind direction",
}
MOST_OF_MASS = 1.5  # the typical sum of the species over the mass, if both are in one unit


def checked(table: AnalysisTable, roles: Mapping[str, str], units: Mapping[str, str]) -> AnalysisTable:
    """The table with its false values missing, and a note on each kind.

    Columns with none of the `roles` are species, or EPA's total variable. `units` are those that are stated.
    """
    channels = _channels(table.columns, roles, units)
    values = np.where(table.used[:, None], table.values, np.nan)
    unstated = [name for name in table.columns if name not in units]
    if _may_be_in_nanograms(values, channels, unstated):
        # Then nothing is known of the mass's unit either, and it is checked as a gas is.
        channels = [
            each._replace(role="gas")
            if each.role == "mass"
            else each._replace(unit=TO_MICROGRAMS["ng/m3"])
            if each.role == "species" and each.name in unstated
            else each
            for each in channels
        ]
        values = values * [each.unit if each.name in unstated else 1 for each in channels]
    unknown, separate = np.full(len(channels), np.nan), np.zeros(values.shape, dtype=bool)
    hours = MonitoredHours(values, separate, table.below_limit, tuple(channels), unknown, unknown)
    findings = check_table(hours)
    false = suspect_cells(hours, findings, hindsight=True) & (~np.isnan(values) | table.below_limit)
    notes = failure_notes(findings, table.columns, lambda rows: _lines(table, rows))
    return replace(
        table,
        values=np.where(false, np.nan, table.values),
        below_limit=table.below_limit & ~false,
        lost=table.lost | false,
        notes=[*table.notes, *(f"{table.path}: {with_parameters(note)}" for _, note in notes)],
    )


def _channels(names: list[str], roles: Mapping[str, str], units: Mapping[str, str]) -> list[Channel]:
    """One total is the mass. Any other is checked as a gas is."""
    totals = sorted((rank, name) for name in names if (rank := total_rank(name)) is not None)
    kinds: dict[str, Role] = {name: "gas" for _, name in totals}
    kinds |= {name: _ROLES[role] for name, role in roles.items()}
    if totals and "mass" not in kinds.values():
        kinds[totals[0][1]] = "mass"
    return [
        Channel(name, "", kinds.get(name, "species"), None, TO_MICROGRAMS.get(units.get(name, ""), 1))
        for name in names
    ]


def _may_be_in_nanograms(values: Matrix, channels: list[Channel], unstated: Collection[str]) -> bool:
    """Whether the species that state no unit typically weigh too much to be in µg/m³."""
    species = [each.role == "species" and each.name in unstated for each in channels]
    total = np.nansum(values[:, species], axis=1)
    mass = np.nansum(values[:, [each.role == "mass" for each in channels]], axis=1)
    most = np.where(mass > 0, MOST_OF_MASS * mass, ORDINARY)
    return bool((total > most).sum() > (total > 0).sum() / 2)


def _lines(table: AnalysisTable, rows: list[int]) -> str:
    shown = ", ".join(str(table.lines[row]) for row in rows[:6])
    return f"line{'s' if rows[1:] else ''} {shown}" + (f" and {len(rows) - 6:,} more" if rows[6:] else "")
