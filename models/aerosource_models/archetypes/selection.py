"""Let the data decide which sources are there: drop archetypes that lack evidence, and add free sources."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from aerosource_models.archetypes.candidates import from_companions, from_residuals
from aerosource_models.archetypes.catalogue import Archetype, substance_of
from aerosource_models.archetypes.fit import ArchetypeFit
from aerosource_models.archetypes.prior import SourcePrior, StationPrior
from aerosource_models.archetypes.sample import Sample
from aerosource_models.chemistry import identify
from aerosource_models.sources import explained_shares

# Evidence is a fall of the fit's `cost`. These were tuned on the data of docs/validation.md.
EVIDENCE_BY_RARITY = -6.0, 2.0, 10.0  # that an archetype needs
FREE_EVIDENCE = 25.0  # that a free source needs
# Whether a large source comes or goes moves much mass, so the usual answer is favoured by its share of it.
FREE_BY_SHARE = 200.0  # more that a free source needs
KEPT_BY_SHARE = 240.0, 120.0, 0.0  # less that the only source of a category needs, by its rarity
MARKER_SHARE = 0.25  # of one of its markers, that a rare source must hold
UNMARKED = 20.0  # more that it needs instead, if only fragments mark it
LEADING_SHARE = 0.45  # of a species that leads a free source
FAMILIAR = 4.0  # less, for a source that the earlier draft had, so that names do not come and go
# These are chosen.
FIRST_ROUNDS, TRIAL_ROUNDS, LAST_ROUNDS = 6, 2, 4
HOPELESS = 150.0  # rise of the cost without a source, before any refit, at which it is plainly needed
PLAIN_EVIDENCE = 20.0  # from which a source is plainly there
MOST_ADDED = 3  # sources, unless more are asked for
LEAST_LEADING = 2  # species, so that no source is spent on one channel of an analyser
MAJOR_SHARE = 0.1  # typical share from which an archetype that cannot be seen leaves unseen mass


@dataclass(frozen=True)
class Selection:
    """The chosen sources.

    Attributes
    ----------
    fit
        Their fit. It may have one more source, which is the mass that no instrument sees.
    found
        The positions of the real ones among its sources.
    dropped
        The archetypes that were tried, and for which the data give too little evidence.
    hidden
        The major archetypes of which no marker is measured.
    crowded_out
        Those that are plainly there, but for which the number of sources left no room.
    """

    fit: ArchetypeFit
    found: list[int]
    dropped: list[Archetype]
    hidden: list[Archetype]
    crowded_out: list[Archetype]


def select_sources(
    sample: Sample,
    station: StationPrior,
    archetypes: Sequence[Archetype],
    count: int | None = None,
    familiar: Collection[str] = (),
) -> Selection:
    """Fit all archetypes whose markers are measured, keep those that the data need, and add what is left.

    Parameters
    ----------
    sample, station
        The hours, and the priors of their table.
    archetypes
        Those that may be there.
    count
        How many sources there must be. By default the evidence decides.
    familiar
        The names of an earlier draft's sources.
    """
    shown = [each for each in archetypes if each.is_shown_by(station.species)]
    hidden = hidden_archetypes(archetypes, station)
    offered = [station.of(each) for each in shown]
    unseen = [station.unseen(sum(each.share for each in hidden))] if hidden and sample.has_mass else []
    # For species of which the catalogue knows nothing, the first source is the mean composition.
    first = offered or [station.free(sample.levels / sample.total, 1.0)]
    search = _Search(ArchetypeFit(sample, station, first + unseen).improve(FIRST_ROUNDS), unseen, familiar)
    most = count or len(station.species) - 1
    plain = search.drop_weak(count or 1, most)
    plain = plain if count and len(plain) > count else []
    search.rename(offered)
    most = count or min(len(search.sources) + MOST_ADDED, most)
    while len(search.sources) < most and search.add_source(offered, forced=count is not None):
        pass
    fit = search.fit.improve(LAST_ROUNDS)
    absent = [
        (each, prior in plain) for each, prior in zip(shown, offered, strict=True) if prior not in fit.sources
    ]
    dropped, crowded_out = (
        [each for each, is_plain in absent if is_plain == wanted] for wanted in (False, True)
    )
    return Selection(fit, [fit.sources.index(each) for each in search.sources], dropped, hidden, crowded_out)


def hidden_archetypes(archetypes: Sequence[Archetype], station: StationPrior) -> list[Archetype]:
    """Return the major `archetypes` of which a `station` measures no marker."""
    return [
        each for each in archetypes if each.share >= MAJOR_SHARE and not each.is_shown_by(station.species)
    ]


@dataclass
class _Search:
    """A fit whose sources change one at a time. The `unseen` mass is never dropped."""

    fit: ArchetypeFit
    unseen: Collection[SourcePrior]
    familiar: Collection[str]

    @property
    def sources(self) -> list[SourcePrior]:
        return [each for each in self.fit.sources if each not in self.unseen]

    def drop_weak(self, least: int, most: int) -> list[SourcePrior]:
        """Judge each source once, the weakest first. If too many remain, the weakest of those go too.

        Returns the sources that are plainly there, kept or not.
        """
        if len(self.sources) <= least:
            return self.sources
        cost = self.fit.cost
        evidence = {each: self.fit.without(each).cost - cost for each in self.sources}
        for source in sorted(evidence, key=lambda each: evidence[each] - self._needed(each)):
            if len(self.sources) <= least or evidence[source] > HOPELESS:
                continue
            smaller, needed = self.fit.without(source), self._needed_in(self.fit, source)
            if smaller.cost - self.fit.cost >= needed:
                smaller.improve(TRIAL_ROUNDS, 2, settle=False)
            evidence[source] = smaller.cost - self.fit.cost
            if evidence[source] < needed:
                self.fit = smaller.improve(1, 2, settle=False)
        while len(self.sources) > most:
            # Of sources that are plainly there, a newcomer goes first, and then the smallest.
            doubtful = [each for each in self.sources if evidence[each] < PLAIN_EVIDENCE]
            weakest = (
                min(doubtful, key=evidence.__getitem__)
                if doubtful
                else min(self.sources, key=lambda each: (self._is_familiar(each), self.fit.share_of(each)))
            )
            self.fit = self.fit.without(weakest).improve(TRIAL_ROUNDS, 2, settle=False)
        return [each for each, own in evidence.items() if own >= PLAIN_EVIDENCE]

    def rename(self, offered: Sequence[SourcePrior]) -> None:
        """Give the fitted profiles the archetypes that suit them best, among all that were `offered`.

        Of two archetypes that could both be one source, chance decides which takes it in the first fit.
        """
        fit = self.fit
        at = [k for k, each in enumerate(fit.sources) if each.archetype]
        costs = [[fit.surprise(each, k) + self._needed(each) for each in offered] for k in at]
        priors = list(fit.sources)
        _, assigned = scipy.optimize.linear_sum_assignment(np.reshape(costs, (len(at), len(offered))))
        for k, best in zip(at, assigned.tolist(), strict=True):
            priors[k] = offered[best]
        if priors != fit.sources:
            self.fit = fit.with_priors(priors).improve(2 * TRIAL_ROUNDS, settle=False)

    def add_source(self, offered: Sequence[SourcePrior], forced: bool) -> bool:
        """Add a source for the strongest pattern of residuals, and return whether the evidence was enough.

        It is an archetype that the pattern marks, if that fits nearly as well as a free source.
        """
        fit, tried = self.fit, {}
        for candidate in filter(None, (from_companions(fit), from_residuals(fit))):
            leading = np.array(fit.station.species)[candidate.leading].tolist()
            if len(leading) < LEAST_LEADING and not forced:
                continue
            size = candidate.contributions.mean()
            starts = {fit.station.free(candidate.profile, size / fit.sample.total): candidate.contributions}
            for source in offered:
                if source not in fit.sources and source.archetype and source.archetype.is_shown_by(leading):
                    starts[source] = (
                        (candidate.contributions / size + 1) * source.share * fit.sample.total / 4
                    )
            for source, start in starts.items():
                larger = fit.with_source(source, start).improve(2 * TRIAL_ROUNDS, 2, settle=False)
                tried[larger] = fit.cost - larger.cost - self._needed_in(larger, source)
            if max(tried.values()) >= 0:
                break
        if not tried or (max(tried.values()) < 0 and not forced):
            return False
        self.fit = max(tried, key=tried.__getitem__)
        return True

    def _needed_in(self, fit: ArchetypeFit, source: SourcePrior) -> float:
        """The evidence that one of a fit's sources needs. A rare or a free one should also stand out."""
        archetype, needed = source.archetype, self._needed(source, fit.share_of(source))
        shares = explained_shares(fit.profiles, fit.contributions.mean(axis=0))[fit.sources.index(source)]
        held = np.array(fit.station.species)[
            shares >= (MARKER_SHARE if archetype else LEADING_SHARE)
        ].tolist()
        if archetype is None:
            return needed if len(set(map(substance_of, held))) >= LEAST_LEADING else np.inf
        if archetype.rarity <= 1 or archetype.is_shown_by(held):
            return needed
        # All organics give all fragments, so a source can be real and yet hold little of each.
        others = [name for name in fit.station.species if identify(name).kind != "fragment"]
        return np.inf if archetype.is_shown_by(others) else needed + UNMARKED

    def _needed(self, source: SourcePrior, share: float = 0.0) -> float:
        """The evidence that a source needs, if it has this share of the mass."""
        archetype = source.archetype
        if archetype is None:
            return FREE_EVIDENCE + FREE_BY_SHARE * share
        evidence, kept = (
            np.interp(archetype.rarity, [0, 1, 2], by) for by in (EVIDENCE_BY_RARITY, KEPT_BY_SHARE)
        )
        kinds = [each.archetype for each in self.sources if each.archetype]
        if [each for each in kinds if each.category == archetype.category] == [archetype]:
            evidence -= kept * share
        return float(evidence - FAMILIAR if self._is_familiar(source) else evidence)

    def _is_familiar(self, source: SourcePrior) -> bool:
        return source.archetype is not None and source.archetype.name in self.familiar
