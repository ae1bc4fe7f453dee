"""Name sources for their archetypes. One that has none gets a name that says only what it holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from aerosource_models.archetypes.catalogue import OTHER, Archetype, category_of, substance_of
from aerosource_models.archetypes.matching import match_archetypes
from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.chemistry import identify
from aerosource_models.pmf.solver import PmfFit
from aerosource_models.sources import explained_shares
from aerosource_models.statistics import cosines

SAME_SOURCE = 0.75  # likeness, by the shares of the species held, at which a source is an earlier one; chosen
SECOND_SPECIES = 0.6  # of the first one's share, from which a second species is in a neutral name; chosen


@dataclass(frozen=True)
class Naming:
    """A source's automatic name, and its archetype, if it has one."""

    name: str
    archetype: Archetype | None


def name_sources(
    species: Sequence[str],
    profiles: Matrix,
    mean: Vector,
    counted: Vector,
    telling: Mask,
    archetypes: Sequence[Archetype] | None = None,
    only: slice = slice(None),
) -> list[Naming]:
    """Name each source for the archetype that it matches, or else neutrally. Two may get the same name.

    Parameters
    ----------
    species, counted, telling, archetypes
        As for `match_archetypes`.
    profiles, mean
        Sources × species, in one unit; and each source's mean contribution, on the scale of the profiles.
    only
        The sources to name, if not all.
    """
    shares = explained_shares(profiles, mean)[only]
    matches = match_archetypes(species, shares, mean @ profiles, counted, telling, archetypes)
    return [
        Naming(match.name if match else neutral_name(species, held * telling), match)
        for match, held in zip(matches, shares, strict=True)
    ]


def neutral_name(species: Sequence[str], shares: Vector) -> str:
    """Return a name such as "other_zn_pb", from the `shares` of the `species` that a source holds.

    The channels of a spectrum count together, as "organics".
    """
    substances = np.array(
        ["organics" if identify(name).kind == "fragment" else substance_of(name).lower() for name in species]
    )
    held = {str(each): float(shares[substances == each].mean()) for each in substances}
    leading = sorted(held, key=held.__getitem__, reverse=True)[:2]
    words = (
        re.sub(r"\W+", "", each)[:20] for each in leading if held[each] > SECOND_SPECIES * held[leading[0]]
    )
    return "_".join([OTHER, *filter(None, words)])


@dataclass(frozen=True)
class EarlierSources:
    """The regular sources of an earlier draft; NaN for a species that it lacked."""

    names: Sequence[str]
    profiles: Matrix
    mean: Vector

    def select(self, columns: Indices) -> Self:
        return replace(self, profiles=self.profiles[:, columns])

    def similarity(self, fit: PmfFit) -> Matrix:
        """Of each source of `fit` to each of these, by the shares of the species that they hold."""
        shared = ~np.isnan(self.profiles).any(axis=0)
        now = explained_shares(fit.profiles, fit.contributions.mean(axis=0))[:, shared]
        return cosines(now.T, explained_shares(self.profiles[:, shared], self.mean).T)


def draft_names(
    archetypes: Sequence[Archetype | None],
    species: Sequence[str],
    fit: PmfFit,
    earlier: EarlierSources | None,
) -> list[str]:
    """Name each source for its archetype. A free one is named for what it holds.

    A free source keeps the name of an earlier free one that it resembles, and never takes that of another.
    """
    names = {k: each.name for k, each in enumerate(archetypes) if each}
    if earlier:
        similarity = earlier.similarity(fit)
        for k, old in np.transpose(scipy.optimize.linear_sum_assignment(-similarity)).tolist():
            if (
                k not in names
                and similarity[k, old] >= SAME_SOURCE
                and category_of(earlier.names[old]) == OTHER
            ):
                names[k] = earlier.names[old]
    for k, held in enumerate(explained_shares(fit.profiles, fit.contributions.mean(axis=0))):
        taken = [*names.values(), *(earlier.names if earlier else ())]
        names[k] = names.get(k) or unique_name(neutral_name(species, held), taken)
    return [names[k] for k in range(len(archetypes))]


def unique_name(name: str, taken: Sequence[str]) -> str:
    """Return the `name`, with a number after it if it is `taken`."""
    return next(
        each for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if each not in taken
    )
