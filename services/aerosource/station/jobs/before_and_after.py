"""Two libraries, applied to the same hours."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aerosource.station.library import Library
from aerosource.station.namesakes import former, r_between
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.state.records import Decision, source_names
from aerosource_models.arrays import Indices, Matrix, Vector
from aerosource_models.library.editing.comparison import (
    hourly_contributions,
    ordinary_among,
    q_on_common_basis,
    stability,
)
from aerosource_models.parallel import single_threaded_blas
from aerosource_models.pmf.screening import TooLittleDataError

KEPT, NEW, GONE, MERGED, PART = "", "new", "gone", "merged", "part"
TRUSTED_AGAIN = 2.0  # times less uncertainty, from which a species counts as reweighted; chosen


@dataclass(frozen=True)
class Side:
    """One of the libraries. `contributions` is hours × sources, and NaN where either library has none."""

    library: Library
    names: list[str]
    contributions: Matrix
    stability: Vector
    q_over_qexp: float

    def series(self, sources: Sequence[int]) -> Vector:
        """The sum of some sources. It is NaN if there are none."""
        total = self.contributions[:, list(sources)].sum(axis=1)
        return total if sources else np.full(len(total), np.nan)

    def mean(self, sources: Sequence[int]) -> float:
        return float(np.nanmean(self.series(sources))) if sources else np.nan

    def profile(self, sources: Sequence[int]) -> Vector:
        """That of the sum of some sources."""
        weights = [max(self.mean([k]), 1e-12) for k in sources]
        return np.average(self.library.model.profiles.values[list(sources)], axis=0, weights=weights)


@dataclass(frozen=True)
class Pair:
    """A source, with its positions in the library `before` and in the one `after`.

    A merged one was several `before`. A part of a source was none, and has only its `origins`.
    """

    name: str
    change: str
    before: Sequence[int]
    after: Sequence[int]
    origins: Sequence[int]


@dataclass(frozen=True)
class BeforeAndAfter:
    """Q is of the `ordinary` hours, and of the species that both libraries have.

    Each side's Q gives a species the greater of its two weights. That favours the library `after` if it has
    `trusted` some species far more. So `q_by_former_weights` has both again, with the weights of `before`.
    """

    before: Side
    after: Side
    hours: Indices
    ordinary: int
    pairs: list[Pair]
    trusted: list[Column]
    q_by_former_weights: tuple[float, float]

    def r(self, pair: Pair) -> float:
        """How a source follows what it was, or what it came from."""
        return r_between(self.before.series(pair.origins), self.after.series(pair.after))

    @property
    def q_ratio(self) -> float:
        return self.after.q_over_qexp / max(self.before.q_over_qexp, 1e-12)

    @property
    def even_q_ratio(self) -> float:
        """The geometric mean of the two ratios, as each library fits best by its own weights."""
        was, now = self.q_by_former_weights
        return float(np.sqrt(self.q_ratio * now / max(was, 1e-12)))


def before_and_after(
    before: Library, after: Library, hours: Hours, decisions: Sequence[Decision]
) -> BeforeAndAfter:
    """Apply both libraries to the hours. Raises `TooLittleDataError` if too few of them serve both."""
    both = before, after
    shared = [column for column in before.columns if column in after.columns]
    if not shared or not {*before.columns, *after.columns} <= set(hours.columns):
        raise TooLittleDataError("they do not rest on the same measured species")
    measured = [hours.of(each.columns) for each in both]
    with single_threaded_blas():
        g = [hourly_contributions(each.model, own) for each, own in zip(both, measured, strict=True)]
        unknown = np.isnan(g[0][:, 0] + g[1][:, 0])
        g[0][unknown] = g[1][unknown] = np.nan
        # An hour in which either library sees an event is no ordinary one.
        of_before = ordinary_among(before.model, measured[0], g[0])
        only = np.where(np.isin(np.arange(len(unknown)), of_before)[:, None], g[1], np.nan)
        rows = ordinary_among(after.model, measured[1], only)
        models = [each.model.select(np.array([each.columns.index(c) for c in shared])) for each in both]
        ordinary, (was, now) = hours.of(shared).select(rows), (each.noise.factor for each in models)
        q = q_on_common_basis(models[0], models[1], ordinary, np.minimum(was, now))
        trusted = [shared[j] for j in np.flatnonzero(was >= TRUSTED_AGAIN * now)]
        by_former_weights = q_on_common_basis(models[0], models[1], ordinary, was) if trusted else q
        old, new = (
            Side(
                each,
                source_names(each, decisions),
                g[i],
                stability(each.model, measured[i], rows, g[i]),
                q[i],
            )
            for i, each in enumerate(both)
        )
    return BeforeAndAfter(old, new, hours.numbers, len(rows), _pairs(old, new), trusted, by_former_weights)


def _pairs(before: Side, after: Side) -> list[Pair]:
    """Sources are followed by their ids, or else their names. Those that come or go are first."""
    position = {source.id: k for k, source in enumerate(before.library.sources)}
    proposal, ids = after.library.proposal, [source.id for source in after.library.sources]
    made_of = proposal.made_of if proposal else {}
    by_name = {name: key for name, key in zip(before.names, position, strict=True) if key not in ids}
    origins = []
    for key, name in zip(ids, after.names, strict=True):
        keys = made_of.get(key) or [key if key in position else by_name.get(name, "")]
        origins.append([position[each] for each in keys if each in position])
    heirs = Counter(k for own in origins for k in own)
    pairs = []
    for k, (key, name, own) in enumerate(zip(ids, after.names, origins, strict=True)):
        if not own:
            pairs.append(Pair(name, NEW, [], [k], []))
        elif max(heirs[i] for i in own) == 1:
            pairs.append(Pair(name, MERGED if len(own) > 1 else KEPT, own, [k], own))
        else:
            same = [position[key]] if key in position else []
            pairs.append(Pair(name, PART, same, [k], same or own))
    shown = {k for pair in pairs for k in pair.before}
    for k, name in enumerate(before.names):
        if k not in shown:
            pairs.append(Pair(former(name) if name in after.names else name, GONE, [k], [], [k]))
    return pairs
