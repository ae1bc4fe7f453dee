"""What the quality check is given, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.chemistry import Identity, identify

LOOKBACK = 24  # h on which a false value is judged; the slow faults need twice that; chosen
STRONG = 3.0  # times its detection limit, above which a species is well measured; chosen
# What the cleanest air still holds, and the least share of the mass that each makes up; chosen.
EVERYWHERE = {
    "S": 1e-3,
    "K": 1e-4,
    "Fe": 3e-5,
    "SO4": 2e-3,
    "NH4": 1e-3,
    "OC": 2e-3,
    "Org": 2e-3,
    "mz44": 2e-4,
}
ANIONS = ("F", "Cl", "NO2", "NO3", "PO4", "SO4")

# The faults' names in exports. The values of the first kinds are false, and those of the slow ones only off.
FalseValue = Literal[
    "silent", "out of range", "missing-value code", "repeated number", "raised limit", "unit jump", "stuck",
    "level jump", "mass and chemistry disagree", "lone spike",
]  # fmt: skip
SlowFault = Literal["drifting standard", "sulfur parts from sulfate", "shifted clock"]
Kind = Literal[FalseValue, SlowFault]
Role = Literal[
    "species", "mass", "gas", "wind speed", "wind direction", "mixing height", "temperature", "humidity",
    "rain", "standard",
]  # fmt: skip


class Channel(NamedTuple):
    """What the settings say of a column.

    Attributes
    ----------
    name, instrument, role
        The role "standard" is an instrument's internal standard.
    inlet
        The size cut, such as "PM2.5", if it is known.
    unit
        The µg/m³ for each 1 in the instrument's own files, in which loggers write their codes.
    """

    name: str
    instrument: str
    role: Role
    inlet: str | None = None
    unit: float = 1.0


class Layout:
    """What follows from some channels alone. Each array has an entry for each of them.

    `analysers` are the species that one analyser measures, by their instrument and what they are. A merged
    file is one instrument in the settings, but its elements, anions, cations and carbon fail apart.
    """

    def __init__(self, channels: tuple[Channel, ...]) -> None:
        self.channels = channels
        self.names, self.instruments = [c.name for c in channels], [c.instrument for c in channels]
        self.roles, self.units = (
            np.array([c.role for c in channels], str),
            np.array([c.unit for c in channels]),
        )
        identities = [identify(c.name if c.role == "species" else "") for c in channels]
        self.formulas = np.array([each.formula for each in identities], str)
        self.kinds = np.array([each.kind for each in identities], str)
        self.least_share = np.array([EVERYWHERE.get(each, np.nan) for each in self.formulas])
        self.everywhere = ~np.isnan(self.least_share)
        self.by_instrument = {name: np.array(self.instruments) == name for name in self.instruments}
        keys = [
            (c.instrument, _family(each)) if c.role == "species" else None
            for c, each in zip(channels, identities, strict=True)
        ]
        self.analysers = {key: np.array([each == key for each in keys]) for key in dict.fromkeys(keys) if key}
        self._masks: dict[tuple[str, ...], Mask] = {}

    def where(self, attribute: Literal["roles", "kinds", "formulas"], *wanted: str) -> Mask:
        """Return which channels have one of the `wanted` roles, kinds or formulas. Do not change it."""
        if (key := (attribute, *wanted)) not in self._masks:
            self._masks[key] = np.isin(getattr(self, attribute), wanted)
            self._masks[key].flags.writeable = False
        return self._masks[key]

    @cached_property
    def kinds_by_instrument(self) -> list[tuple[str, Mask]]:
        """Each instrument's elements, ions, carbon and fragments."""
        kinds = [self.kinds == kind for kind in ("element", "ion", "carbon", "fragment")]
        return [
            (name, own & kind)
            for name, own in self.by_instrument.items()
            for kind in kinds
            if any(own & kind)
        ]


layout_of = lru_cache(maxsize=1024)(Layout)


def _family(identity: Identity) -> str:
    if identity.kind == "ion":
        return "anions" if identity.formula in ANIONS else "cations"
    return {"carbon": "carbon", "other": "other species"}.get(identity.kind, f"{identity.kind}s")


@dataclass(frozen=True)
class MonitoredHours:
    """A station's readings, as consecutive hours × columns, and what is known of each column.

    Attributes
    ----------
    values
        Hours × columns, with concentrations in µg/m³. NaN is missing.
    continues, below_limit
        Hours × columns: the later hours of a long sample, and the non-detects.
    channels
        One for each column.
    usual, limit
        Each column's baseline (its median) and detection limit, in the column's unit. NaN if unknown.
    midnights
        The rows at which a day begins.
    couplings
        The lagged cross-correlations by which clocks are checked: two columns, and their normal lag in
        hours.
    length
        Hours × columns, or one number: the hours that each cell's sample spans.
    """

    values: Matrix
    continues: Mask
    below_limit: Mask
    channels: tuple[Channel, ...]
    usual: Vector
    limit: Vector
    midnights: Sequence[int] = ()
    couplings: Sequence[tuple[int, int, int]] = ()
    length: Matrix | float = 1.0

    @cached_property
    def layout(self) -> Layout:
        """What follows from the channels alone."""
        return layout_of(self.channels)

    @property
    def names(self) -> list[str]:
        """Each column's name."""
        return self.layout.names

    @property
    def instruments(self) -> list[str]:
        """Each column's instrument."""
        return self.layout.instruments

    def having(self, *roles: Role) -> Mask:
        """Return which columns have one of these roles."""
        return self.layout.where("roles", *roles)

    def of(self, instrument: str) -> Mask:
        """Return which columns are this instrument's."""
        return self.layout.by_instrument[instrument]

    def only(self, column: int) -> Mask:
        """Return a mask of the columns that marks this one."""
        return np.arange(len(self.channels)) == column

    @cached_property
    def strong(self) -> Mask:
        """The species and mass columns whose baseline is well above their detection limit."""
        return self.having("species", "mass") & (self.usual > STRONG * self.limit)

    @cached_property
    def zeroed(self) -> Matrix:
        """The values, with 0 for those that are missing."""
        return np.where(np.isnan(self.values), 0, self.values)

    @cached_property
    def rise(self) -> Matrix:
        """Hours × columns: the ratio to the baseline, of the species and the mass that are `strong`."""
        floor = self.limit / 10
        return np.where(self.strong, (self.values.clip(0) + floor) / (self.usual + floor), np.nan)

    @cached_property
    def rise_above_noise(self) -> Matrix:
        """Hours × columns: the ratio to the baseline of any species, with its limit added to both."""
        return np.where(
            self.having("species"), (self.values + self.limit) / (self.usual + self.limit), np.nan
        )

    def without(self, cells: Mask) -> Self:
        """Return the table with these cells missing."""
        return replace(
            self, values=np.where(cells, np.nan, self.values), below_limit=self.below_limit & ~cells
        )


class Finding(NamedTuple):
    """One kind of fault in some columns, hour by hour.

    Attributes
    ----------
    kind
        The fault's name.
    instruments
        The instrument at fault, or two if the data cannot tell which it is.
    columns
        For each column of the table, whether it is affected.
    since
        For each row, the first row of the fault as far as is known at that hour, or −1 if there is no
        fault.
    size
        For each row, how far off the values are: a factor, the false value itself, or for a clock the hours
        by which it is ahead.
    """

    kind: Kind
    instruments: tuple[str, ...]
    columns: Mask
    since: Indices
    size: Vector

    def rows(self, hindsight: bool) -> Mask:
        """Return which rows are suspect. With `hindsight`, that includes those before the detection."""
        suspect = self.since >= 0
        if hindsight:
            for row in np.flatnonzero(suspect):
                suspect[self.since[row] : row] = True
        return suspect


def by_column(kind: Kind, table: MonitoredHours, cells: Mask, size: Matrix) -> list[Finding]:
    """Return a finding for each column that has some of the failed `cells`. `size` is hours × columns."""
    return [
        Finding(kind, (table.channels[j].instrument,), table.only(j), spanning(cells[:, j]), size[:, j])
        for j in np.flatnonzero(cells.any(axis=0)).tolist()
    ]


def spanning(flagged: Mask, hours: int = 1) -> Indices:
    """Return `Finding.since` for rows that each show a fault of the last so many `hours`."""
    return np.where(flagged, np.maximum(np.arange(len(flagged)) - hours + 1, 0), -1)


def run_start(sure: Mask, likely: Mask, gap: Mask) -> Indices:
    """Return `Finding.since` for each run of `likely` rows, from a `sure` one in it on.

    A `gap` does not end a run. So a fault holds through the hours in which it could not be proved.
    """
    if not sure.any():
        return np.full(len(sure), -1)
    rows, likely = np.arange(len(sure)), likely | sure
    first = np.maximum.accumulate(np.where(likely | gap, 0, rows + 1))
    first = np.maximum(first, rows - LOOKBACK + 3)  # as it may take three rows to be sure
    first = np.minimum.accumulate(np.where(likely, rows, len(rows))[::-1])[::-1][np.minimum(first, rows)]
    return np.where(likely & (np.maximum.accumulate(np.where(sure, rows, -1)) >= first), first, -1)


def counts_in(cells: Mask, groups: Sequence[Mask]) -> Matrix:
    """Return, as groups × rows, how many of a row's `cells` are true in each of some groups of columns."""
    members = np.array(groups, np.float32).reshape(len(groups), cells.shape[1])
    return (members @ cells.T.astype(np.float32)).astype(float)


def row_quantile(values: Matrix, share: float) -> Vector:
    """Return each row's quantile, without interpolation, or NaN for a row with no value."""
    if not values.shape[1]:
        return np.full(len(values), np.nan)
    last = np.maximum(values.shape[1] - 1 - np.isnan(values).sum(axis=1), 0)
    return np.sort(values, axis=1)[np.arange(len(values)), np.rint(share * last).astype(int)]


def second_highest(values: Matrix) -> Vector:
    """Return what two values of each row reach, or NaN for a row with fewer."""
    return -np.sort(-np.column_stack([values, np.full((len(values), 2), np.nan)]), axis=1)[:, 1]


def trailing(series: Vector, hours: int) -> Matrix:
    """Return, for each row of a series, its last so many `hours`. Those before its start are NaN."""
    return sliding_window_view(np.append(np.full(hours - 1, np.nan), series), hours)
