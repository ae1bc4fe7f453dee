"""Find the values that a faulty instrument made, and keep them out of results and fits."""

from collections.abc import Mapping, Sequence
from itertools import combinations, compress
from typing import NamedTuple, get_args

import numpy as np

from aerosource.config import STANDARD, StationSettings
from aerosource.station.covariates import condition_columns
from aerosource.station.library import Coupling, Library
from aerosource.station.readings.channels import WEATHER, channels_of, role_of
from aerosource.station.readings.hours import Column, Hours
from aerosource.times import HOURS_PER_DAY, Hour
from aerosource_models.arrays import Mask, Vector
from aerosource_models.event_hours import Levels
from aerosource_models.monitoring.findings import Channel, FalseValue, Finding, MonitoredHours
from aerosource_models.monitoring.instrument_faults import unconfirmed_clocks
from aerosource_models.monitoring.intercomparison import strongest_cross_correlation
from aerosource_models.monitoring.quality import (
    LEAST_FOR_BASELINE,
    find_faults,
    suspect_cells,
    unfit_for_baselines,
)
from aerosource_models.monitoring.sample_check import sample_findings
from aerosource_models.uncertainty import estimate_limits


class Level(NamedTuple):
    """A column's baseline (`usual`, its median), its threshold (`unusual`), and its detection limit."""

    usual: float
    unusual: float
    limit: float


UNKNOWN = Level(np.nan, np.nan, np.nan)
Reference = Mapping[Column, Level]


def every_column(settings: StationSettings, *species: Sequence[Column]) -> list[Column]:
    """These species, the site's conditions, and each instrument's internal standard."""
    standards = [Column(name, STANDARD) for name in settings.instruments_in_order]
    return list(
        dict.fromkeys(
            [*(each for some in species for each in some), *condition_columns(settings), *standards]
        )
    )


def reference_in(
    settings: StationSettings, hours: Hours, only: Sequence[Column] | None = None
) -> dict[Column, Level]:
    """The level of each column that has enough sound values in these hours, or of `only` some."""
    columns = [each for each in hours.columns if role_of(settings, each) not in (None, *WEATHER)]
    wanted = [each for each in columns if only is None or each in only]
    if not (~np.isnan(hours.of(wanted).values)).any():
        return {}
    table = _monitored(hours, channels_of(settings, columns), {})
    hours = hours.without(_among(hours, columns, unfit_for_baselines(table)))
    enough = (~np.isnan(hours.of(wanted).values)).sum(axis=0) >= LEAST_FOR_BASELINE
    columns = list(compress(wanted, enough))
    if not columns:
        return {}
    measured = hours.of(columns)
    stated = [settings.instruments[instrument].limit_of(name) for instrument, name in columns]
    estimated = np.nan_to_num(estimate_limits(measured), nan=1e-9)
    limits = np.array(
        [
            own if own and role_of(settings, c) == "species" else estimate
            for c, own, estimate in zip(columns, stated, estimated, strict=True)
        ]
    )
    levels = Levels.of([column.name for column in columns], measured.values, limits)
    return dict(
        zip(
            columns,
            map(Level._make, np.transpose([levels.usual, levels.unusual, limits]).tolist()),
            strict=True,
        )
    )


def reference_of(settings: StationSettings, library: Library | None) -> dict[Column, Level]:
    """The levels when the library was fitted. Unlike a running median, they never adapt to a fault."""
    if library is None:
        return {}
    found = {
        Column(each.instrument, each.name): Level(each.usual, each.unusual, each.limit)
        for each in library.species
    }
    found |= {
        Column(name, STANDARD): Level(level, np.nan, np.nan) for name, level in library.standards.items()
    }
    if library.mass and settings.mass:
        mass = float(library.model.mean @ ~library.model.event_only)
        found[Column(*settings.mass)] = Level(mass, np.nan, 0.1 * mass)
    return found


def reference_for(settings: StationSettings, hours: Hours, library: Library | None) -> dict[Column, Level]:
    """The library's levels, and for the other columns those of the hours themselves."""
    reference = reference_of(settings, library)
    return reference | reference_in(
        settings, hours, [each for each in hours.columns if each not in reference]
    )


def couplings_in(settings: StationSettings, hours: Hours) -> list[Coupling]:
    """For each pair of instruments, the columns with a clear lagged cross-correlation, if any."""
    own: dict[str, list[Column]] = {}
    for column in sorted(hours.columns, key=lambda each: each.as_first_named(settings)):
        if role_of(settings, column) not in (None, "standard", *WEATHER):
            own.setdefault(column.instrument, []).append(column)
    pairs = (
        (ours, theirs, strongest_cross_correlation(hours.of(ours).values, hours.of(theirs).values))
        for ours, theirs in combinations(own.values(), 2)
    )
    return [Coupling(ours[found[0]], theirs[found[1]], found[2]) for ours, theirs, found in pairs if found]


def _monitored(
    hours: Hours, channels: Mapping[Column, Channel], reference: Reference, couplings: Sequence[Coupling] = ()
) -> MonitoredHours:
    columns = list(channels)
    at = hours.positions(columns)
    usual, _, limit = np.array([reference.get(column, UNKNOWN) for column in columns]).reshape(-1, 3).T
    return MonitoredHours(
        hours.values.take(at, axis=1),
        hours.measurements.continues.take(at, axis=1),
        hours.below_limit.take(at, axis=1),
        tuple(channels.values()),
        usual,
        limit,
        range(-hours.start % HOURS_PER_DAY, len(hours.values) + 1, HOURS_PER_DAY),
        [
            (columns.index(ours), columns.index(theirs), lag)
            for ours, theirs, lag in couplings
            if ours in columns and theirs in columns
        ],
        hours.measurements.length.take(at, axis=1),
    )


def _among(hours: Hours, columns: Sequence[Column], cells: Mask) -> Mask:
    """Some columns' cells, as cells of all the hours' columns."""
    every = np.zeros(hours.values.shape, dtype=bool)
    every[:, hours.positions(columns)] = cells
    return every


class Faults:
    """The instrument faults (`findings`) among the `columns` of some hours.

    With `couplings`, faults that take days to show, such as a shifted clock, are searched for too. With
    `only`, the hours' other columns are not looked at.
    """

    def __init__(
        self,
        settings: StationSettings,
        hours: Hours,
        reference: Reference,
        couplings: Sequence[Coupling] | None = None,
        only: Sequence[Column] | None = None,
    ) -> None:
        channels = channels_of(settings, only or hours.columns)
        self.columns, self._hours = list(channels), hours
        self._table = _monitored(hours, channels, reference, couplings or ())
        self.findings = find_faults(self._table, slow=couplings is not None)

    @property
    def false_values(self) -> list[Finding]:
        """The findings whose values stay out of everything, and not only out of fits."""
        return [each for each in self.findings if each.kind in get_args(FalseValue)]

    @property
    def failed_samples(self) -> list[Finding]:
        """The findings of the samples' own check. The hours are without those values already."""
        return sample_findings(self._table, self._hours.failed[:, self._hours.positions(self.columns)])

    def columns_with_values(self, row: int) -> list[Column]:
        return list(compress(self.columns, ~np.isnan(self._table.values[row])))

    def known_false_from(self, column: Column) -> Vector:
        """For each row, the first hour in which this column's value is known to be false, or infinity."""
        known = np.full(len(self._hours.values), np.inf)
        for finding in (each for each in self.false_values if each.columns[self.columns.index(column)]):
            for row in np.flatnonzero(finding.since >= 0).tolist():
                rows = slice(finding.since[row], row + 1)
                known[rows] = np.minimum(known[rows], self._hours.start + row)
        return known

    def reasons(self, hindsight: bool) -> dict[tuple[Hour, Column], str]:
        """Why each of the hourly means that are false is so."""
        return {
            (self._hours.start + row, self.columns[j]): finding.kind
            for finding in reversed(self.false_values)
            for row in np.flatnonzero(finding.rows(hindsight)).tolist()
            for j in np.flatnonzero(finding.columns)
        }

    def unconfirmed_clocks(self, midnight: Hour) -> set[str]:
        return unconfirmed_clocks(self._table, midnight - self._hours.start)

    def removed(self, hindsight: bool, findings: Sequence[Finding] | None = None) -> Hours:
        """The hours without their suspect values.

        With `hindsight`, a fault is removed from its start, and not only from when it was detected.
        """
        hours, findings = self._hours, self.findings if findings is None else findings
        if not findings:
            return hours
        return hours.without(_among(hours, self.columns, suspect_cells(self._table, findings, hindsight)))


def without_suspect_values(
    settings: StationSettings, hours: Hours, library: Library | None, reference: Reference | None = None
) -> Hours:
    """A window without its suspect values. With no library, it is for a draft.

    Its `reference_for` may be given, if it is known.
    """
    reference = reference or reference_for(settings, hours, library)
    couplings = (library and library.couplings) or couplings_in(settings, hours)
    faults = Faults(settings, hours, reference, couplings)
    # A refit with too few hours is only skipped, but a draft would lose sources. So a draft keeps the
    # values of a clock that is only an hour out.
    serious = [
        each._replace(since=np.where(np.abs(each.size) > 1, each.since, -1))
        if each.kind == "shifted clock"
        else each
        for each in faults.findings
    ]
    return faults.removed(True, faults.findings if library else serious)


def rows_between(hours: Hours, start: Hour, end: Hour) -> Hours:
    rows = slice(start - hours.start, end - hours.start)
    measurements = hours.measurements.select(rows)
    return Hours(start, hours.columns, measurements, hours.below_limit[rows], hours.failed[rows])
