"""Means of the published hours, by the station's civil calendar."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from aerosource.config import NOT_APPORTIONED, zone
from aerosource.outputs.tables.published import NOT_IN_LIBRARY, Published
from aerosource.station.state.records import Origin, source_names
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_HOUR
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.apportionment.gap_weights import gap_weights
from aerosource_models.apportionment.means import (
    LEAST_CAPTURE,
    Period,
    capture_of,
    lasting_variance,
    mass_balance,
    species_mean,
)
from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.statistics import Z90, variance_of

Averaging = Literal["day", "month", "quarter", "year"]
LONGEST_PERIOD, LONGEST_DAY = 367 * HOURS_PER_DAY, HOURS_PER_DAY + 1  # h


@dataclass(frozen=True)
class Mean:
    """The means of one period. The arrays have an entry for each published source, or each species.

    Attributes
    ----------
    numbers
        The period's UTC hours.
    covered
        How many of them lie between the first and the last published hour. With scheduled samples, it is
        in proportion to the due hours that do.
    rows
        The positions of the period's published hours in `Published`.
    bounds
        (value, lower, upper) × sources or species, in µg/m³.
    capture, inferred
        The shares of the due hours with a value, and with an inferred one (for a species, a filled one).
    in_library
        Whether the library of any of the hours has the source.
    own
        Of the hours with a value, the share whose library has the source.
    categories
        Each source's, in the last of the hours whose library has it, or else "". Species have none.
    mass, not_apportioned, mass_capture
        As in `MassBalance`. Species have none.
    lasting
        The part of each source's standard deviation that comes from the profiles, and so other periods share.
    """

    label: str
    numbers: Indices
    covered: int
    rows: Indices
    bounds: Matrix
    capture: Vector
    inferred: Vector
    in_library: Mask
    own: Vector
    consolidated: bool
    libraries: list[str]
    categories: list[str] = field(default_factory=list)
    mass: float = np.nan
    not_apportioned: float = np.nan
    mass_capture: float = np.nan
    lasting: Vector = field(default_factory=lambda: np.empty(0))

    @property
    def variance(self) -> Vector:
        """Of each source's mean, and last of the unexplained mass, whose interval is symmetric."""
        value, _, upper = self.bounds[:, -1]
        return np.append(variance_of(self.bounds[:, :-1]), ((upper - value) / Z90) ** 2)

    @property
    def hours(self) -> range:
        """From its first hour up to its last."""
        return range(self.numbers[0], self.numbers[-1] + 1)

    @property
    def length(self) -> int:
        return len(self.numbers)

    @property
    def partial(self) -> bool:
        """Whether the record, or the part of it that was asked for, cuts the period short."""
        return self.covered < self.length

    @property
    def state(self) -> str:
        if self.partial:
            return "partial"
        return "consolidated" if self.consolidated else "provisional"

    @property
    def parts(self) -> Vector:
        """The means, and last what is not apportioned, if any. Those with a value sum to `mass`."""
        return np.append(self.bounds[0], self.not_apportioned or np.nan)

    @property
    def shares(self) -> Vector:
        """Of the mass, for each of `parts`."""
        return self.parts / self.mass if self.mass > 0 else np.full(len(self.parts), np.nan)


class Choice(NamedTuple):
    """The hours to average, in order: a calendar period, or any other choice."""

    label: str
    numbers: Indices


@dataclass(frozen=True)
class _Grid:
    """Those hours of a choice that lie in the record. The hours of a very long gap are not published.

    `exists` marks the published ones, and `rows` are their positions. The rest is as in `Period`.
    """

    rows: Indices
    exists: Mask
    due: Mask
    beyond: int
    cycles: list[Indices]

    def spread(self, published: np.ndarray) -> np.ndarray:
        """From a row for each published hour to a row for each hour."""
        empty = False if published.dtype == bool else np.nan
        every = np.full((len(self.exists), *published.shape[1:]), empty)
        every[self.exists] = published
        return every

    def capture(self, known: Mask) -> Vector:
        return capture_of(self.spread(known), self.due, self.beyond)


def _among(hours: Indices, others: Indices) -> Mask:
    """As `np.isin`, for `others` that are in order. It is quicker on the few hours of a day."""
    return np.searchsorted(others, hours, "right") > np.searchsorted(others, hours)


def period_means(published: Published, timezone: str, period: Averaging) -> list[Mean]:
    return Averager(published, timezone).by(period)


def civil_times(hours: Indices, timezone: str) -> pd.DatetimeIndex:
    """When these hours start, in the station's civil time."""
    return (
        pd.to_datetime(hours * SECONDS_PER_HOUR, unit="s", utc=True)
        .tz_convert(zone(timezone))
        .tz_localize(None)
    )


def minutes_text(times: pd.DatetimeIndex) -> list[str]:
    """Such as '2025-03-01 14:30'. It is many times quicker than `strftime`."""
    return [each.replace("T", " ") for each in np.datetime_as_string(times.to_numpy(), "m").tolist()]


def civil_dates(hours: range, timezone: str) -> str:
    first, last = civil_times(np.array([hours[0], hours[-1]]), timezone)
    return f"{first:%d %b %Y} to {last:%d %b %Y}"


class Averager:
    """Averages a station's published hours. An hour belongs to the period in which it starts."""

    def __init__(self, published: Published, timezone: str) -> None:
        self.published, self.timezone, span = published, timezone, published.span
        self._calendar = np.arange(span.start - LONGEST_PERIOD, span.stop + LONGEST_PERIOD)
        civil = civil_times(self._calendar, timezone)
        self._day, self._month = (civil.to_numpy().astype(unit) for unit in ("M8[D]", "M8[M]"))
        self._hour_of_day = civil.hour.to_numpy()

    def periods(self, period: Averaging) -> Iterator[Choice]:
        """Each period that has a published hour, with all of its hours."""
        months = {"day": 0, "month": 1, "quarter": 3, "year": 12}[period]
        begun = self._month - self._month.astype(int) % months if months else self._day
        edges = np.array([0, *np.flatnonzero(begun[1:] != begun[:-1]) + 1, len(begun)])
        counts = np.diff(np.searchsorted(self.published.hours, self._calendar[0] + edges))
        for (start, stop), count in zip(pairwise(edges.tolist()), counts.tolist(), strict=True):
            # In summer time, the last hour of a day's filter falls in the next day.
            if count > (self.published.sample_hours >= HOURS_PER_DAY):
                first = str(begun[start])
                year, quarter = first[:4], f"Q{(int(first[5:7]) + 2) // 3}"
                label = {"quarter": f"{year}-{quarter}", "year": year}.get(period, first)
                yield Choice(label, self._calendar[start:stop])

    @cached_property
    def days(self) -> list[Mean]:
        return [self.sources(each) for each in self.periods("day")]

    def by(self, period: Averaging) -> list[Mean]:
        """The sources' means."""
        return self.days if period == "day" else [self.sources(each) for each in self.periods(period)]

    @property
    def whole(self) -> Choice:
        return Choice("", self._calendar[LONGEST_PERIOD:-LONGEST_PERIOD])

    def over(self, hours: Indices) -> Mean:
        """The sources' means over any hours, however few of them have a value."""
        return self.sources(Choice("", hours), least_capture=0)

    def by_name(self, hours: Indices) -> dict[str, float]:
        """The values of `over` that there are, and any mass that is not apportioned."""
        if not np.isin(hours, self.published.hours).any():
            return {}
        parts = zip([*self.published.sources, NOT_APPORTIONED], self.over(hours).parts.tolist(), strict=True)
        return {name: value for name, value in parts if not np.isnan(value)}

    def sources(self, hours: Choice, least_capture: float = LEAST_CAPTURE) -> Mean:
        """The sources' means over these hours.

        A source counts as zero in an hour whose library lacks it, as the other sources then hold its mass.
        It may have been present all the same, so its upper bound is that of the hours whose library has it.
        """
        published, grid = self.published, self._grid(hours)
        hourly, listed = published.contributions[grid.rows], published.reasons[grid.rows] != NOT_IN_LIBRARY
        own = ~np.isnan(hourly[:, 0])
        hourly = np.where((~listed & own.any(axis=1, keepdims=True))[:, None], 0, hourly)
        inferred = published.basis[grid.rows] == Basis.INFERRED
        period = Period(
            grid.spread(hourly), grid.spread(published.named_mass[grid.rows]), grid.spread(inferred),
            published.event_only, grid.cycles, grid.spread(self._lasting[grid.rows]),
            bool(published.measured_mass), grid.due, grid.beyond, published.sample_hours,
        )  # fmt: skip
        balance = mass_balance(period, least_capture)
        counted = balance.counted[grid.exists]
        share = own[counted].sum(axis=0) / np.maximum((~np.isnan(hourly[counted, 0])).sum(axis=0), 1)
        share[-1] = 1  # every library has `unexplained`
        bounds = np.where(share > 0, balance.bounds, np.nan)
        bounds[2] /= np.maximum(share, 1e-300)
        return replace(
            self._mean(hours, grid, bounds, balance.capture, inferred, listed.any(axis=0), share),
            categories=[next(filter(None, each[::-1]), "") for each in published.categories[grid.rows].T],
            mass=balance.mass, not_apportioned=balance.not_apportioned, mass_capture=balance.mass_capture,
            lasting=(np.sqrt(self._lasting[grid.rows]) * own).sum(axis=0) / np.maximum(own.sum(axis=0), 1),
        )  # fmt: skip

    def species(self, hours: Choice, least_capture: float = LEAST_CAPTURE) -> Mean:
        published, grid = self.published, self._grid(hours)
        origins = published.origins[grid.rows]
        known, filled = origins != Origin.MISSING, origins == Origin.FILLED
        everywhere, capture = grid.spread(known), grid.capture(known)
        wanted, weights = grid.due | everywhere.any(axis=1), np.zeros(everywhere.shape)
        weights[wanted] = gap_weights(everywhere[wanted], [each[wanted] for each in grid.cycles])
        bounds = species_mean(
            published.filled[grid.rows],
            filled,
            len(hours.numbers),
            weights[grid.exists],
            published.sample_hours,
        )
        bounds[:, capture < least_capture] = np.nan
        return self._mean(hours, grid, bounds, capture, filled, known.any(axis=0), np.ones(known.shape[1]))

    def share_of_hours(self, mean: Mean, which: Mask) -> Vector:
        """For each column of `which`, whose rows are `mean.rows`: the share of due hours that it marks."""
        return self._grid(Choice(mean.label, mean.numbers)).capture(which)

    def capture(self, mean: Mean) -> float:
        """The share of the period's due hours that have chemistry."""
        grid = self._grid(Choice(mean.label, mean.numbers))
        any_species = (self.published.origins[grid.rows] != Origin.MISSING).any(axis=1, keepdims=True)
        return float(grid.capture(any_species)[0])

    def share_filled(self, mean: Mean) -> float:
        """The share of the values of the libraries' species in the period that were filled."""
        stored = b"".join(self.published.revisions[row].outcome.origins for row in mean.rows.tolist())
        origins = np.frombuffer(stored, np.uint8)
        return float((origins == Origin.FILLED).sum() / max((origins != Origin.MISSING).sum(), 1))

    def _rows(self, hours: Indices) -> Indices:
        published = self.published.hours
        near = np.arange(*np.searchsorted(published, [hours[0], hours[-1] + 1]))
        return near[_among(published[near], hours)]

    def _grid(self, hours: Choice) -> _Grid:
        numbers, span, rows = hours.numbers, self.published.span, self._rows(hours.numbers)
        due = self.published.due(numbers)
        # The last hour of a sample must not pass for the whole of the next day.
        if len(numbers) <= LONGEST_DAY or not due.any():
            due = np.ones(len(numbers), bool)
        covered = (numbers >= span.start) & (numbers < span.stop)
        at = numbers[covered] - self._calendar[0]
        return _Grid(
            rows, _among(numbers[covered], self.published.hours[rows]), due[covered],
            int(due[~covered].sum()), [self._hour_of_day[at], self._month[at].astype(int)],
        )  # fmt: skip

    def _mean(
        self,
        hours: Choice,
        grid: _Grid,
        bounds: Matrix,
        capture: Vector,
        inferred: Mask,
        listed: Mask,
        own: Vector,
    ) -> Mean:
        revisions, due = [self.published.revisions[i] for i in grid.rows], int(grid.due.sum())
        covered = round(len(hours.numbers) * due / (due + grid.beyond))
        return Mean(
            hours.label, hours.numbers, covered, grid.rows, bounds, capture, grid.capture(inferred), listed,
            own, covered == len(hours.numbers) and all(each.state == "consolidated" for each in revisions),
            list(dict.fromkeys(each.library for each in revisions)),
        )  # fmt: skip

    @cached_property
    def _lasting(self) -> Matrix:
        """Hours × sources: the variance from the profiles' error, which averaging does not reduce."""
        published = self.published
        lasting = np.zeros(published.basis.shape)
        versions = np.array([each.library for each in published.revisions])
        for version, library in published.libraries.items():
            columns = [published.sources.index(name) for name in source_names(library, published.decisions)]
            cells = np.ix_(versions == version, np.array([*columns, -1]))
            lasting[cells] = lasting_variance(
                published.contributions[:, 0][cells], library.model.profiles.mixing
            )
        return lasting
