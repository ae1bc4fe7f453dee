"""Score the filling of gaps, by hiding measured values in the patterns of Zhu et al. (2026)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from aerosource_models.apportionment.apportion import Apportioner
from aerosource_models.apportionment.gap_filling import Filler, Method
from aerosource_models.apportionment.simple_filling import Neighbours, geometric_means, interpolated
from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.sources import SourceModel
from aerosource_models.statistics import correlations
from aerosource_models.uncertainty import Measurements

METHODS = ("default", "PMFr", "KNN", "linear", "geometric mean")
RATES = (0.10, 0.15, 0.20)  # shares of the hours that are hidden, one for each trial (Zhu et al., 2026)
SHORT, MEDIUM, LONG = range(1, 7), range(7, 23), range(23, 116)  # lengths of gaps, in h
TRIED_HOURS = 50  # how many of each trial's hidden hours are filled; chosen
SHARING = 7 * 24  # h that share one training window; chosen
# A short gap hides one species in so many, or scoring them all would take thousands of hours; chosen.
ONE_IN = 8
LEAST_VALUES = 5  # of a species above its detection limit, for it to be scored; chosen


class Pattern(NamedTuple):
    """A way of hiding values.

    Attributes
    ----------
    name
        Its label in the scorecard.
    groups
        Masks of columns that are hidden together. Each group has gaps of its own. With no groups, each gap
        hides species drawn at random.
    lengths
        The lengths that a gap may have, in hours.
    """

    name: str
    groups: list[Mask]
    lengths: range


@dataclass(frozen=True)
class Skill:
    """How well one method filled one pattern. The first three scores are means over the species.

    Attributes
    ----------
    pattern, method
        Their labels.
    values
        The number of hidden values that were scored.
    r2
        The square of Pearson's r between the filled and the hidden values.
    ioa
        Willmott's index of agreement, from 0 to 1.
    mape
        The mean absolute percentage error of the values above the detection limit, in %.
    coverage
        The share of the hidden values within their 90% intervals. NaN for a method that has none.
    """

    pattern: str
    method: str
    values: int
    r2: float
    ioa: float
    mape: float
    coverage: float


def patterns(instruments: Sequence[str], of_conditions: Sequence[str] = ()) -> list[Pattern]:
    """Return the patterns of gaps to try at a station.

    An hour with no chemistry is never filled, so no pattern hides every instrument at once.

    Parameters
    ----------
    instruments
        The instrument of each species.
    of_conditions
        The instrument of each column of `imputation.conditions`. An outage hides those too.
    """
    own = {name: np.array([*instruments, *of_conditions]) == name for name in dict.fromkeys(instruments)}
    found = [Pattern("single species", [], SHORT)]
    if len(own) < 2:
        return found
    for name, species in own.items():
        found += [Pattern(name, [species], lengths) for lengths in (MEDIUM, LONG)]
    if len(own) > 2:
        for one, other in combinations(own, 2):
            found.append(Pattern(f"{one} with {other}", [own[one] | own[other]], LONG))
    return [*found, Pattern("all, each at its own times", list(own.values()), LONG)]


def filling_skill(
    model: SourceModel, measured: Measurements, table: Matrix, pattern: Pattern, window: int
) -> list[Skill]:
    """Hide values in one pattern, fill them by each of the `METHODS`, and return each method's scores.

    Parameters
    ----------
    model
        The library.
    measured
        Consecutive hours × the model's species.
    table
        The same hours as `Imputer` takes them: the species, and then the conditions.
    pattern
        One of `patterns`.
    window
        The hours that a training window reaches to each side.
    """
    rng = np.random.default_rng(0)
    trials = [
        _trial(
            model, measured, table, _hide(pattern, measured.continues, table.shape[1], rate, rng), window, rng
        )
        for rate in RATES
    ]
    true, filled = np.concatenate([each for each, _ in trials]), np.concatenate([each for _, each in trials])
    # Every method is judged on the same values.
    true = np.where(np.isnan(filled[:, :, 0]).any(axis=1), np.nan, true)
    label = f"{pattern.name}, {pattern.lengths[0]} to {pattern.lengths[-1]} h"
    return [_skill(label, name, true, filled[:, i], model.noise.limit) for i, name in enumerate(METHODS)]


def _hide(pattern: Pattern, continues: Mask, columns: int, rate: float, rng: np.random.Generator) -> Mask:
    (hours, species), hidden = continues.shape, np.zeros((len(continues), columns), bool)
    for group in pattern.groups:
        for gap in _gaps(hours, pattern.lengths, rate, rng):
            hidden[gap, group] = True
    for gap in () if pattern.groups else _gaps(hours, pattern.lengths, rate, rng):
        hidden[gap, rng.choice(species, max(species // ONE_IN, 1), replace=False)] = True
    # A long sample goes whole, or its other hours would give it away.
    for column, sample in zip(hidden.T, np.cumsum(~continues, axis=0).T, strict=False):
        column[:] = np.isin(sample, sample[column])
    return hidden


def _gaps(hours: int, lengths: range, rate: float, rng: np.random.Generator) -> Iterator[slice]:
    """At random places, apart from each other. The last is cut to the rate, but not below the shortest."""
    drawn: list[int] = []
    while (left := round(rate * hours) - sum(drawn)) > 0:
        drawn.append(min(int(rng.choice(lengths)), max(left, lengths[0])))
    before = np.sort(rng.choice(hours - sum(drawn), len(drawn), replace=False))
    for start, length in zip(before + np.cumsum(drawn) - drawn, drawn, strict=True):
        yield slice(start, start + length)


def _trial(
    model: SourceModel,
    measured: Measurements,
    table: Matrix,
    hidden: Mask,
    window: int,
    rng: np.random.Generator,
) -> tuple[Matrix, Matrix]:
    """Some hours' hidden values, and their fillings: hours × methods × (value, lower, upper) × species."""
    species = len(model.counted)
    true = np.where(hidden[:, :species] & (measured.censored == 0), table[:, :species], np.nan)
    table, hidden = np.where(hidden, np.nan, table), hidden[:, :species]
    left, measured = table[:, :species], replace(measured, values=np.where(hidden, np.nan, measured.values))
    rows: Indices = np.flatnonzero(~np.isnan(true).all(axis=1) & ~np.isnan(left).all(axis=1))
    rows = np.sort(rng.permutation(rows)[:TRIED_HOURS])

    @cache
    def apportioner(first: int, method: Method) -> Apportioner:
        middle = first + SHARING // 2
        return Apportioner(
            model,
            None,
            Filler(model, lambda: table[max(middle - window, 0) : middle + window], method, judged=False),
        )

    def surroundings(row: int) -> tuple[Matrix, int]:
        return table, row

    neighbours, lines, means = Neighbours(left), interpolated(left), geometric_means(left)
    filled = np.full((len(rows), len(METHODS), 3, species), np.nan)
    for place, row in zip(filled, rows.tolist(), strict=True):
        now, around = measured.select(slice(row, row + 1)), partial(surroundings, row)
        place[0] = apportioner(row - row % SHARING, "default").hour(now, None, around).species
        place[1] = apportioner(row - row % SHARING, "pmfr").hour(now, None, around).species
        place[2:, 0] = neighbours.fill(left[row]), lines[row], means
    return true[rows], filled


def _skill(pattern: str, method: str, true: Matrix, filled: Matrix, limit: Vector) -> Skill:
    value, lower, upper = filled.transpose(1, 0, 2)
    scores = []
    true = np.where((true > limit).sum(axis=0) >= LEAST_VALUES, true, np.nan)
    for j in np.flatnonzero(~np.isnan(true).all(axis=0)):
        known = ~np.isnan(true[:, j])
        x, y = true[known, j], value[known, j]
        potential = ((np.abs(y - x.mean()) + np.abs(x - x.mean())) ** 2).sum() + 1e-300
        r = correlations(x[:, None], y[:, None])[0, 0] if np.ptp(y) else 0.0
        scores.append(
            [
                r**2,
                1 - ((y - x) ** 2).sum() / potential,
                100 * np.abs(y[x > limit[j]] / x[x > limit[j]] - 1).mean(),
            ]
        )
    known = ~np.isnan(true)
    coverage = (
        ((lower <= true) & (true <= upper))[known].mean() if (~np.isnan(lower[known])).any() else np.nan
    )
    r2, ioa, mape = np.mean(scores, axis=0) if scores else [np.nan] * 3
    return Skill(pattern, method, int(known.sum()), r2, ioa, mape, coverage)
