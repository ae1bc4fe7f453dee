"""Match the sources of an earlier library to those of a later one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aerosource.station.library import UNEXPLAINED, Library
from aerosource.station.namesakes import following, former, is_another_factor, r_between
from aerosource.station.readings.hours import Hours
from aerosource.station.state.records import Decision, names_by_id, source_names
from aerosource_models.arrays import Mask, Vector


class Following(NamedTuple):
    """How a source's new results follow its old ones, and whether they are those of another factor."""

    r: float
    is_another: bool


def follows_in_results(old: Vector, new: Vector, other_library: Mask) -> Following:
    """Compare the hourly results under one name. `other_library` marks the hours whose library has changed.

    Those hours decide, if they are enough. Within one library a source is the same, however its values move.
    """
    r = r_between(old[other_library], new[other_library])
    return Following(r_between(old, new), False) if np.isnan(r) else Following(r, is_another_factor(r))


def names_in(later: Library, earlier: Library, decisions: Sequence[Decision]) -> list[str]:
    """What the earlier library's sources, and `unexplained`, are called beside the later one.

    A source is followed by its id. One whose id is gone goes by its name, as in exports, unless that name
    has passed to another of the earlier sources.
    """
    by_id = names_by_id(later, decisions)
    taken = {by_id[each.id] for each in earlier.sources if each.id in by_id}
    own = zip(earlier.sources, source_names(earlier, decisions), strict=True)
    names = [by_id.get(each.id, former(name) if name in taken else name) for each, name in own]
    return [*names, UNEXPLAINED]


def other_factors(
    earlier: Library, later: Library, decisions: Sequence[Decision], *hours: Hours
) -> dict[str, float]:
    """The names that stand for other factors in the later library, each with its r in these hours."""
    r, names = following(earlier, later, *hours), source_names(later, decisions)
    shared = {
        name: float(r[i, names.index(name)])
        for i, name in enumerate(names_in(later, earlier, decisions)[:-1])
        if name in names
    }
    return {name: own for name, own in shared.items() if is_another_factor(own)}
