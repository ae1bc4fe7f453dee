"""Whether a source of one library is the same factor as its namesake in another.

An id stands for one factor: a rename, a limit and an episode all go with it. So a source gets the id of an
earlier one only if it follows that one in time.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
import scipy

from aerosource.station.library import Library, LibrarySource
from aerosource.station.readings.hours import Hours
from aerosource_models.arrays import Matrix, Vector

SAME_FACTOR = 0.6  # the least r at which EPA PMF 5 maps one factor to another (Norris et al., 2014)
LEAST_HOURS = 48  # that tell whether two series follow each other; chosen
LEAST_VALUES = 8  # that differ among them, as all the hours of a filter have one; chosen
MOST_HOURS = 2000  # that are compared, evenly spread; chosen
LEAST_SPECIES = 0.8  # share of the best hour's species that an hour needs to be compared; chosen


def r_between(old: Vector, new: Vector) -> float:
    """Pearson's r over the hours that both have. It is NaN if they are too few, or one is constant."""
    both = ~np.isnan(old + new)
    fewer, more = sorted(len(np.unique(each[both])) for each in (old, new))
    if both.sum() < LEAST_HOURS or fewer < 2 or more < LEAST_VALUES:
        return np.nan
    return float(np.corrcoef(old[both], new[both])[0, 1])


def is_another_factor(r: float) -> bool:
    """Whether a source that follows its namesake at `r` is shown to be another. NaN shows nothing."""
    return r < SAME_FACTOR


def former(name: str) -> str:
    """What a source is called beside the other factor that now has its name."""
    return f"{name} (former)"


def following(earlier: Library, later: Library, *hours: Hours) -> Matrix:
    """Earlier sources × later sources: the r of their contributions, when both are fitted to these hours."""
    old, new = (np.vstack([_contributions(library, each) for each in hours]) for library in (earlier, later))
    return np.array([[r_between(was, now) for now in new.T] for was in old.T])


def _contributions(library: Library, hours: Hours) -> Matrix:
    """Hours × sources, by weighted non-negative least squares. NaN in an hour that lacks many species.

    The profiles' errors count, and each source is drawn to its usual range. Otherwise the series of a source
    with no tracer of its own is mostly noise, and would not even follow a refit of itself.
    """
    model, rows = library.model, np.arange(0, len(hours.values), len(hours.values) // MOST_HOURS + 1)
    contributions = np.full((len(rows), len(library.sources)), np.nan)
    at = np.array([hours.columns.index(each) if each in hours.columns else -1 for each in library.columns])
    if not len(rows) or (at < 0).all():
        return contributions
    measured, usual = hours.measurements.select(rows, at), model.mean * ~model.event_only
    observed, known = model.noise.observe(measured), ~np.isnan(measured.values) & (at >= 0)
    sigma = np.sqrt((observed.uncertainty * model.scatter) ** 2 + usual**2 @ model.profiles.deviation**2)
    enough = max(LEAST_SPECIES * known.sum(axis=1).max(), len(library.sources))
    for i in np.flatnonzero(known.sum(axis=1) >= enough):
        design = np.vstack([(model.profiles.values / sigma[i]).T[known[i]], np.diag(1 / model.spread)])
        target = np.append((observed.values[i] / sigma[i])[known[i]], usual / model.spread)
        contributions[i] = scipy.optimize.nnls(design, target, maxiter=1000)[0]
    # An event source is zero in most hours, where this fit would let it take up noise.
    return np.where(model.event_only, np.nan, contributions)


@dataclass(frozen=True)
class Holder:
    """An earlier library, and the ids of those of its sources that a new library must respect."""

    library: Library
    ids: frozenset[str]

    @classmethod
    def of(cls, library: Library, only: Collection[str] | None = None) -> Self:
        return cls(library, frozenset(each.id for each in library.sources if only is None or each.id in only))


def own_ids(library: Library, holders: Sequence[Holder], renamed: Collection[str], hours: Hours) -> list[str]:
    """Return an id for each of the library's sources that no other factor has had.

    A source keeps its id, such as `dust`, if it follows every earlier source with that id. Otherwise it is
    the first of `dust_2`, `dust_3` and so on that it follows, or that is free.

    Parameters
    ----------
    library
        The new library.
    holders
        The earlier ones.
    renamed
        The ids that the analyst has named. One that no holder has cannot be checked, so it is not given out.
    hours
        Those in which to compare them.
    """
    worst: dict[str, Vector] = {}  # by id: the least r of any holder's source with each new source
    for holder in (each for each in holders if each.ids):
        for source, r in zip(holder.library.sources, following(holder.library, library, hours), strict=True):
            if source.id in holder.ids:
                worst[source.id] = np.fmin(worst.get(source.id, r), r)
    ids = [source.id for source in library.sources]
    for k, source in enumerate(library.sources):
        for key in (source.id if n == 1 else f"{source.id}_{n}" for n in count(1)):
            taken = is_another_factor(worst[key][k]) if key in worst else key in renamed
            if source.event_only or not (taken or key in ids[:k] + ids[k + 1 :]):
                ids[k] = key
                break
    return ids


def with_ids(library: Library, ids: Sequence[str], names: Sequence[str]) -> Library:
    """The library with these ids and names for its sources. A source keeps its category."""
    new_id = {source.id: key for source, key in zip(library.sources, ids, strict=True)}
    sources = []
    for source, key, name in zip(library.sources, ids, names, strict=True):
        keys = source.model_dump() | {"id": key, "name": name}
        if key != source.id:
            keys["category"] = source.category
        if source.covariance:
            keys["covariance"] = {
                new_id[old]: each for old, each in source.covariance.items() if old in new_id
            }
        sources.append(LibrarySource(**keys))
    return library.but(sources=sources)
