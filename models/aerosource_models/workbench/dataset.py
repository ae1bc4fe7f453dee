"""The labelled tables that an analysis is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aerosource_models.archetypes.catalogue import Archetype
from aerosource_models.arrays import Mask
from aerosource_models.pmf.screening import SpeciesTable
from aerosource_models.workbench.option_checks import OptionError, check_range, position
from aerosource_models.workbench.options import Period


@dataclass(frozen=True, eq=False)
class Anchor:
    """A known source, whose profile or contributions are constrained by an a-value.

    Each given value x may move within x·(1 ± a), as in ME-2 and SoFi; see Rai et al. (2020). Give `profile`,
    `series`, or both. An anchored source keeps the scale of its anchor, where a free source's contributions
    are scaled to a mean of 1.

    Parameters
    ----------
    name
        The source's name in the result.
    profile
        The amount of each species for a contribution of 1, indexed by species. A species that is NaN or
        absent is free.
    a_value
        The share, from 0 to 1, by which each value of `profile` may move. 0 fixes it.
    series
        The contributions, indexed by the samples' labels. A sample that is NaN or absent is free, and a
        negative value counts as 0.
    series_a_value
        The share, from 0 to 1, by which each value of `series` may move.
    during
        The periods in which `series` holds; by default, always. Each is a pair of ISO times, of which the
        second is not included.

    Raises
    ------
    OptionError
        If neither `profile` nor `series` is given, or an a-value is out of range.
    """

    name: str
    profile: "pd.Series[Any] | None" = None
    a_value: float = 0.0
    series: "pd.Series[Any] | None" = None
    series_a_value: float = 0.0
    during: Sequence[Period] = ()

    def __post_init__(self) -> None:
        check_range("a_value", self.a_value, 0, 1)
        check_range("series_a_value", self.series_a_value, 0, 1)
        if self.profile is None and self.series is None:
            raise OptionError("anchors", f"'{self.name}' needs a profile or a series")


class Origin(NamedTuple):
    """A table's `file`, the line of each row, and the factors by which columns were multiplied."""

    file: str
    lines: Sequence[int]
    factors: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Dataset:
    """The labelled tables that an analysis is given.

    Parameters
    ----------
    concentrations
        A row for each sample, and a column for each species. NaN is missing. Each species may have its own
        unit. A ``DatetimeIndex`` gives the time at which each sample starts.
    uncertainties
        The standard uncertainty of each concentration, in its unit, with the same rows and a column for each
        species. Without this or `equation`, the uncertainties are estimated from the data.
    equation
        In place of `uncertainties`, the equation-based file of EPA PMF 5 (Norris et al., 2014). It has a
        column for each species, and the rows ``limit`` (the detection limit, in the species' unit) and
        ``percent`` (the error, in percent of the value).
    site
        The columns that the options name as `mass`, `tracers`, `wind_direction` (degrees, 0 to 360) and
        `wind_speed` (m/s), for the same samples or at shorter steps.
    anchors
        Known sources. They come first in the result, and count among the number of sources.
    references
        Known profiles to compare the result with: a row for each, and a column for each species. They do
        not affect the fit.
    times
        The time at which each sample starts, if the index of `concentrations` holds other labels.
    not_detected
        Booleans, laid out as `concentrations`: true for a non-detect that has no number.
    continues
        Booleans, laid out as `concentrations`: true where a value belongs to the same long sample as the
        value above it.
    headings
        For a column whose heading is more than a species' name: that name, and the µg/m³ in one of its
        units, as ``{"Fe (ng/m3)": ("Fe", 0.001)}``. Names, masses and the archetypes depend on both.
    archetypes
        The kinds of source that names are taken from, and that the method "archetypes" tries. By default the
        whole catalogue.
    readings
        If the samples are a station's hours: the same species as its instruments gave them, row for row. The
        method "archetypes" then fits these.
    origin
        Where `concentrations` were read, so that a caution can name a cell by its file and line.

    Raises
    ------
    OptionError
        If the tables' rows differ, a column's name is repeated or is not text, or both `uncertainties` and
        `equation` are given.
    """

    concentrations: pd.DataFrame
    uncertainties: pd.DataFrame | None = None
    equation: pd.DataFrame | None = None
    site: pd.DataFrame | None = None
    anchors: Sequence[Anchor] = ()
    references: pd.DataFrame | None = None
    times: pd.DatetimeIndex | None = None
    not_detected: pd.DataFrame | None = None
    continues: pd.DataFrame | None = None
    headings: Mapping[str, tuple[str, float]] = field(default_factory=dict)
    archetypes: Sequence[Archetype] | None = None
    readings: SpeciesTable | None = None
    origin: Origin | None = None

    def __post_init__(self) -> None:
        labels = self.concentrations.index
        if self.uncertainties is not None and self.equation is not None:
            raise OptionError("equation", "give it or 'uncertainties', not both")
        for key in ("concentrations", "uncertainties", "not_detected", "continues", "site", "references"):
            table = getattr(self, key)
            if table is None:
                continue
            for name in table.columns:
                if not isinstance(name, str) or list(table.columns).count(name) > 1:
                    raise OptionError(key, f"each column needs a name of its own, as text; found {name!r}")
            if key in ("site", "references"):
                continue
            if len(table) != len(labels):
                raise OptionError(key, f"it has {len(table)} samples, and the concentrations {len(labels)}")
            for row in np.flatnonzero(table.index != labels)[:1]:
                raise OptionError(
                    key,
                    f"'{table.index[row]}' stands where the concentrations have '{labels[row]}'; "
                    "both need the same samples, in the same order",
                )
        if self.times is not None and len(self.times) != len(labels):
            raise OptionError("times", f"{len(self.times)} times were given for {len(labels)} samples")

    @property
    def samples(self) -> "Samples":
        """The labels and times of the rows."""
        labels = self.concentrations.index
        own = labels if isinstance(labels, pd.DatetimeIndex) else None
        return Samples(labels, own if self.times is None else self.times)


@dataclass(frozen=True, eq=False)
class Samples:
    """The rows of a table: their labels, and their times if they have any.

    In the methods, `key` is the option that an `OptionError` names.
    """

    labels: "pd.Index[Any]"
    times: pd.DatetimeIndex | None

    def only(self, kept: Mask) -> "Samples":
        return Samples(self.labels[kept], None if self.times is None else self.times[kept])

    def need_times(self, key: str, in_order: bool = False) -> pd.DatetimeIndex:
        """Return the times. Raise `OptionError` if there are none or, with `in_order`, they are unsorted."""
        if self.times is None:
            raise OptionError(
                key, "it needs a time for each sample; if dates are ambiguous, set 'date_order'"
            )
        if in_order and not self.times.is_monotonic_increasing:
            raise OptionError(key, "it needs the samples in order of time; sort them")
        return self.times

    @property
    def step(self) -> pd.Timedelta:
        """How long a sample is taken to last: the median step between two, and at most a day."""
        day = pd.Timedelta(days=1)
        if self.times is None or self.times.nunique() < 2:
            return day
        times = self.times.unique().sort_values()
        return min((times[1:] - times[:-1]).sort_values()[(len(times) - 2) // 2], day)

    @property
    def has_hours(self) -> bool:
        """Whether the samples are shorter than a day, so that they have a diurnal cycle."""
        return self.step < pd.Timedelta(days=1)

    def labelled(self, key: str, labels: Sequence[str]) -> Mask:
        """Mark the samples that have one of these `labels`. An unknown label is an error."""
        own = self.labels.astype(str)
        for label in set(labels).difference(own):
            position(key, label, list(own), "sample")
        return np.asarray(own.isin(labels))

    def during(self, key: str, periods: Sequence[Period]) -> Mask:
        """Mark the samples that start in any of the `periods`. A period that holds no sample is an error.

        A period is a pair of ISO times, without its end. A time with no offset is by the samples' own clock.
        """
        found = np.zeros(len(self.labels), dtype=bool)
        for period in periods:
            times = self.need_times(key)
            inside = _reached(key, times, period[0]) & ~_reached(key, times, period[1])
            if not inside.any():
                raise OptionError(
                    key,
                    f"no sample lies from {period[0]} up to {period[1]}, which is not included; "
                    f"they run from {times.min()} to {times.max()}",
                )
            found |= inside
        return found


def _reached(key: str, times: pd.DatetimeIndex, text: str) -> Mask:
    try:
        moment = datetime.fromisoformat(str(text))
    except ValueError:
        raise OptionError(key, f"'{text}' is not a time such as 2025-01-31 or 2025-01-31 13:00") from None
    if moment.tzinfo and times.tz is None:
        raise OptionError(key, f"'{text}' has an offset, but the samples' times have none; leave it out")
    return np.asarray((times if moment.tzinfo else times.tz_localize(None)) >= pd.Timestamp(moment))
