"""Tests of commissioning that need no truth: change a real record in a known way, and commission it again.

Each test compares means by category, on the same hours. The tests are this project's own. Those that need
no refit are in `plausibility.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from aerosource_models.archetypes.catalogue import OTHER, Archetype, catalogue
from aerosource_models.archetypes.prior import StationPrior
from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.library.base_run import fit_fixed
from aerosource_models.library.commissioning import Commissioned, commission
from aerosource_models.parallel import on_all_cores
from aerosource_models.pmf.screening import SpeciesTable, TooLittleDataError
from aerosource_models.statistics import correlations, interval
from aerosource_models.uncertainty import Measurements, NoiseModel

# These are chosen.
DAYS_DROPPED, DRAWS = 3, 4
ADDED_SHARE = 0.1  # of the mass, that an added source has
ADDED_SPREAD, ADDED_MEMORY = 0.9, 0.9  # of the logarithm of its contribution, and its r from hour to hour
ADDED_NOISE = 0.1  # of the logarithm of each value that is added
ADDED_DEPARTURE = 0.5  # standard deviations, by which it typically differs from its archetype
ODD_MARKERS, ODD_RISE = 3, 2.0  # species that mark a source unlike any, and what it adds, times their means


@dataclass(frozen=True)
class Record:
    """A station's record, and how it is commissioned. The attributes are the parameters of `commission`."""

    table: SpeciesTable
    mass: Vector | None = None
    sources: int | None = None
    archetypes: Sequence[Archetype] | None = None

    def without(self, hours: Mask | None = None, instrument: str | None = None) -> Self:
        """Return the record with no values in some `hours`, or with none of an `instrument`."""
        table, mass = self.table, self.mass
        lost = np.zeros(table.measurements.values.shape, dtype=bool)
        lost[:, [each == instrument for each in table.instruments]] = True
        if hours is not None:
            lost[hours] = True
            mass = None if mass is None else np.where(hours, np.nan, mass)
        measured = replace(
            table.measurements,
            values=np.where(lost, np.nan, table.measurements.values),
            censored=np.where(lost, 0, table.measurements.censored),
        )
        return replace(self, table=replace(table, measurements=measured), mass=mass)


@dataclass(frozen=True)
class Answer:
    """What one commissioning makes of some hours. Event-only sources are left out.

    Attributes
    ----------
    found
        The commissioning.
    rows
        The hours' positions in the record.
    names, categories
        Of each source.
    contributions
        Those hours × sources, in µg/m³.
    """

    found: Commissioned
    rows: Indices
    names: list[str]
    categories: list[str]
    contributions: Matrix

    def series(self, category: str) -> Vector:
        """Return the sum of a category's sources in each hour, in µg/m³. It is 0 if there are none."""
        return self.contributions @ (np.array(self.categories) == category)

    def bounds(self, category: str) -> Vector:
        """Return a category's mean, and the ends of the 90% interval that doubt about the profiles gives."""
        own = self.contributions.mean(axis=0) * (np.array(self.categories) == category)
        regular, covariance = ~self.found.model.event_only, self.found.covariance
        variance = 0.0 if covariance is None else own @ covariance[np.ix_(regular, regular)] @ own
        return interval(np.array([own.sum()]), np.array([max(variance, 0.0)]))[:, 0]

    @property
    def total(self) -> float:
        """The mean of the sum of the sources, in µg/m³."""
        return float(self.contributions.sum(axis=1).mean())


@dataclass(frozen=True)
class Change:
    """How a second answer differs from the full one. Shares are of the full answer's mass.

    Attributes
    ----------
    moved
        The share that moved between categories: half the sum of the absolute changes of their means.
    shifts
        The change of each category's mean, as a share.
    lost, gained
        The categories that only the full answer has, and those that only the second has.
    outside, apart
        The shares of the categories that both have, and whose full mean lies outside the second answer's
        interval, or whose two intervals do not even overlap.
    """

    moved: float
    shifts: dict[str, float]
    lost: list[str]
    gained: list[str]
    outside: dict[str, float]
    apart: dict[str, float]


@dataclass(frozen=True)
class Recovery:
    """What became of a source that was added to the record.

    Attributes
    ----------
    archetype
        The name of what was added, or None for a source unlike any.
    category
        Where it belongs: the archetype's, or "other".
    taken_by
        The category whose change follows the added source best.
    size
        Its mean, in µg/m³.
    found
        The rise of the mean of `category`, as a share of `size`.
    others_moved
        What the other categories gained, or lost if that is more, as a share of the mass.
    """

    archetype: str | None
    category: str
    taken_by: str
    size: float
    found: float
    others_moved: float


def contributions_of(measured: Measurements, noise: NoiseModel, profiles: Matrix) -> Matrix:
    """Return hours × sources, in µg/m³: the robust fit of fixed `profiles` to what was `measured`."""
    return fit_fixed(measured, noise, profiles)[1].contributions


def answer_of(record: Record, rows: Indices | None = None, applied_to: Record | None = None) -> Answer:
    """Commission a record, and apportion some hours with the profiles.

    Parameters
    ----------
    record
        What is commissioned.
    rows
        The hours to apportion. By default, the ordinary hours in which every instrument ran.
    applied_to
        The record whose values are apportioned, if it is another. It has the same hours and species.

    Raises
    ------
    TooLittleDataError
        If too few species or hours are usable.
    """
    found = commission(record.table, record.mass, record.sources, archetypes=record.archetypes)
    rows, regular = found.rows if rows is None else rows, np.flatnonzero(~found.model.event_only)
    measured = (applied_to or record).table.measurements.select(columns=found.columns)
    profiles = found.model.profiles.values[regular]
    contributions = contributions_of(measured.select(rows), found.model.noise, profiles)
    categories = [kind.category if (kind := found.archetypes[k]) else OTHER for k in regular]
    return Answer(found, rows, [found.names[k] for k in regular], categories, contributions)


def change_between(full: Answer, second: Answer) -> Change:
    """Compare two answers for the same hours, category by category."""
    shifts, outside, apart = {}, {}, {}
    for category in dict.fromkeys([*full.categories, *second.categories]):
        (mean, lower, upper), (then, low, high) = full.bounds(category), second.bounds(category)
        shifts[category] = float(then - mean) / full.total
        if category in full.categories and category in second.categories:
            if not low <= mean <= high:
                outside[category] = float(mean) / full.total
            if upper < low or high < lower:
                apart[category] = float(mean) / full.total
    lost = [each for each in shifts if each not in second.categories]
    gained = [each for each in shifts if each not in full.categories]
    return Change(sum(map(abs, shifts.values())) / 2, shifts, lost, gained, outside, apart)


def dropping_days(record: Record, full: Answer, draws: int = DRAWS, seed: int = 0) -> list[Change]:
    """Commission again without three random days, once for each draw. The worst `moved` is the figure.

    Parameters
    ----------
    record, full
        The record, and its `answer_of`.
    draws, seed
        How many sets of days are tried, and the seed that chooses them among the days with chemistry.

    Raises
    ------
    TooLittleDataError
        If too little is left.
    """
    values, random = record.table.measurements.values, np.random.default_rng(seed)
    day = np.arange(len(values)) // 24
    days = np.unique(day[~np.isnan(values).all(axis=1)])
    dropped = [np.isin(day, random.permutation(days)[:DAYS_DROPPED]) for _ in range(draws)]
    return _without_hours(record, full, dropped)


def alternate_weeks(record: Record, full: Answer) -> list[Change]:
    """Commission again on the odd weeks alone, and on the even ones. See `dropping_days`."""
    odd = np.arange(len(record.table.measurements.values)) // (7 * 24) % 2 == 1
    return _without_hours(record, full, [odd, ~odd])


def _without_hours(record: Record, full: Answer, dropped: Sequence[Mask]) -> list[Change]:
    answers = on_all_cores(lambda hours: answer_of(record.without(hours), full.rows, record), dropped)
    return [change_between(full, each) for each in answers]


def leaving_out_instruments(record: Record, full: Answer) -> dict[str, Change]:
    """Commission again without each instrument. One without which too little is left has no entry.

    A category that is lost, though one of its markers is still measured, counts as `apart`. Where the sources
    are only sums of species, the sums of the species that are left are compared.

    Parameters
    ----------
    record, full
        The record, and its `answer_of`.
    """
    model = full.found.model
    instruments = np.array(record.table.instruments)[full.found.columns]

    def change_without(instrument: str) -> Change | None:
        try:
            second = answer_of(replace(record, sources=None).without(instrument=instrument), full.rows)
        except TooLittleDataError:
            return None
        counted = np.zeros(len(record.table.names))
        counted[second.found.columns] = second.found.model.counted
        left = model.profiles.values[~model.event_only] @ counted[full.found.columns]
        comparable = (
            full if full.found.scaled_to_mass else replace(full, contributions=full.contributions * left)
        )
        change, species = change_between(comparable, second), second.found.model.levels.names
        shown = {each.category for each in full.found.archetypes if each and each.is_shown_by(species)}
        missed = {each: -change.shifts[each] for each in change.lost if each in shown}
        return replace(change, apart=change.apart | missed)

    names = list(dict.fromkeys(instruments.tolist()))
    changes = on_all_cores(change_without, names if len(names) > 1 else [])
    return {name: change for name, change in zip(names, changes, strict=False) if change}


def adding_sources(record: Record, full: Answer, seed: int = 0) -> list[Recovery]:
    """Add a source of a tenth of the mass to the record, and see what commissioning makes of it.

    First comes an archetype that the station could see but lacks, if there is one. Last comes a source
    unlike any. Each is added alone, and varies independently of the real sources.

    Parameters
    ----------
    record, full
        The record, and its `answer_of`.
    seed
        Of the profiles, and of their contributions.
    """
    model, random = full.found.model, np.random.default_rng(seed)
    species, instruments = model.levels.names, [record.table.instruments[j] for j in full.found.columns]
    mean = full.contributions.mean(axis=0) @ model.profiles.values[~model.event_only]
    shares = np.maximum(mean, model.noise.limit / 3) / full.total
    added: list[tuple[Archetype | None, Vector]] = []
    lacking = [
        each
        for each in (catalogue() if record.archetypes is None else record.archetypes)
        if each.is_shown_by(species) and each.category not in full.categories
    ]
    if lacking:
        archetype = lacking[random.integers(len(lacking))]
        prior = StationPrior(species, instruments, shares).of(archetype)
        departure = ADDED_DEPARTURE * prior.directions @ random.standard_normal(prior.directions.shape[1])
        added.append((archetype, np.exp(prior.mean + departure)))
    added.append((None, _unlike_any(shares, model.noise.factor, random)))

    def recovery(k: int) -> Recovery:
        archetype, profile = added[k]
        measured = float(profile @ model.counted)
        profile = profile / (max(measured, 1) if full.found.scaled_to_mass else measured)
        return _recovery(record, full, archetype, profile, np.random.default_rng([seed, k]))

    return list(on_all_cores(recovery, range(len(added))))


def _unlike_any(shares: Vector, factor: Vector, random: np.random.Generator) -> Vector:
    """A scrambled half of the station's composition, and much of three minor species that are well fitted."""
    profile = 0.5 * shares * random.lognormal(-0.5, 1, len(shares))
    minor = np.argsort(shares)[: max(2 * len(shares) // 3, ODD_MARKERS)]
    fitted = minor[np.argsort(factor[minor], kind="stable")[: 2 * ODD_MARKERS]]
    markers = random.permutation(fitted)[:ODD_MARKERS]
    profile[markers] = ODD_RISE * shares[markers] / ADDED_SHARE
    return profile


def _recovery(
    record: Record, full: Answer, archetype: Archetype | None, profile: Vector, random: np.random.Generator
) -> Recovery:
    measured, columns = record.table.measurements, full.found.columns
    shocks = random.standard_normal(len(measured.values)) * np.sqrt(1 - ADDED_MEMORY**2)
    series = np.exp(
        ADDED_SPREAD * np.array([*accumulate(shocks, lambda last, new: ADDED_MEMORY * last + new)])
    )
    size = ADDED_SHARE * full.total
    series *= size / series[full.rows].mean()
    extra, limit = np.zeros(measured.values.shape), np.full(measured.values.shape[1], np.inf)
    extra[:, columns] = np.outer(series, profile) * random.lognormal(0, ADDED_NOISE, extra[:, columns].shape)
    limit[columns] = full.found.model.noise.limit
    # A non-detect stays one unless what is added lifts it over the limit.
    lifted = extra > limit / 2
    values = measured.values + np.where(lifted, extra + measured.censored * np.nan_to_num(limit) / 2, 0)
    values += np.where(lifted, 0, extra * (1 - measured.censored))
    larger = replace(measured, values=values, censored=np.where(lifted, 0, measured.censored))
    changed = Record(
        replace(record.table, measurements=larger),
        None if record.mass is None else record.mass + series,
        record.sources and record.sources + 1,
        record.archetypes,
    )
    second = answer_of(changed, full.rows)
    shifts = change_between(full, second).shifts
    name, category = (archetype.name, archetype.category) if archetype else (None, OTHER)
    rises = np.column_stack([second.series(each) - full.series(each) for each in shifts])
    taken_by = list(shifts)[int(np.argmax(correlations(rises, series[full.rows, None])))]
    others = np.array([shift for each, shift in shifts.items() if each != category])
    moved = max(others[others > 0].sum(), -others[others < 0].sum())
    return Recovery(name, category, taken_by, size, shifts.get(category, 0.0) / ADDED_SHARE, float(moved))
