"""What an edit starts from, and how its new profiles become a whole library again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from aerosource_models.archetypes.catalogue import Archetype
from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.library.base_run import RegularFit, fit_fixed, species_scatter
from aerosource_models.library.commissioning import source_tracers
from aerosource_models.library.editing.comparison import hourly_contributions, ordinary_among
from aerosource_models.pmf.screening import Screened, SpeciesTable, grade_table
from aerosource_models.sources import Profiles, SourceModel, explained_shares
from aerosource_models.uncertainty import WEAK_FACTOR

LEAST_VALUES = 30  # of a species, from which its scatter is estimated again; chosen
TYPICAL_MOVES = 0.95  # quantile of a source's hourly changes, beyond which they count as that; chosen


class EditError(ValueError):
    """The edit cannot be made. The message says why."""


@dataclass(frozen=True, eq=False)
class Start:
    """A library, and the hours to which an edit of it is fitted.

    Attributes
    ----------
    model, covariance
        As in `Commissioned`.
    archetypes
        Each source's, or None.
    pulled
        Sources × species: the entries that an analyst has set. No edit moves them.
    weighted
        The species whose weight an analyst has set. No edit changes it.
    table
        Consecutive hours × the model's species.
    mass
        Of each hour, in µg/m³. None if the sources are sums of species.
    catalogue
        The archetypes that may be in the station's air.
    """

    model: SourceModel
    covariance: Matrix | None
    archetypes: Sequence[Archetype | None]
    pulled: Mask
    weighted: Mask
    table: SpeciesTable
    mass: Vector | None
    catalogue: Sequence[Archetype]

    @cached_property
    def contributions(self) -> Matrix:
        """Hours × sources, in µg/m³. NaN in an hour that does not determine them."""
        return hourly_contributions(self.model, self.table.measurements)

    @cached_property
    def rows(self) -> Indices:
        """The ordinary hours that determine the sources."""
        return ordinary_among(self.model, self.table.measurements, self.contributions)

    @cached_property
    def mean(self) -> Vector:
        """Of each source in those hours. It is above 0, and 0 for an event-only source."""
        mean = np.maximum(self.contributions[self.rows].mean(axis=0), 0.01 * self.model.mean)
        return mean * ~self.model.event_only

    @cached_property
    def held(self) -> Matrix:
        """Sources × species: the mean mass of each species in each source, in µg/m³."""
        return self.model.profiles.values * self.mean[:, None]

    @cached_property
    def shares(self) -> Matrix:
        """Sources × species: the share of each species that each source holds."""
        return explained_shares(self.model.profiles.values, self.mean)

    @cached_property
    def screened(self) -> Screened:
        """The hours as commissioning would take them. Its noise only says which species are weak."""
        model, measured = self.model, self.table.measurements
        grades = grade_table(replace(self.table, limits=model.noise.limit))
        noise = replace(model.noise, factor=np.nan_to_num(grades.factor, nan=WEAK_FACTOR))
        risen = model.levels.risen_together(noise.observe(measured).values, model.levels.fireworks_tracers())
        fireworks = np.flatnonzero(risen & ~np.isnan(self.contributions[:, 0]))
        columns = np.arange(len(noise.limit))
        return Screened(
            columns, list(self.table.instruments), measured, noise, model.levels, self.rows, fireworks, []
        )


@dataclass(frozen=True)
class Edited:
    """The outcome of an edit.

    Attributes
    ----------
    model, covariance
        As in `Commissioned`. The sources that stay come first, and then the new ones.
    kept
        The former position of each source that stays.
    archetypes
        Of each new source, or None.
    rows, contributions
        The ordinary hours, and those hours × sources, in µg/m³.
    evidence
        For a new source, by how much it lowers the cost of the fit, less what it would need to be chosen.
    """

    model: SourceModel
    covariance: Matrix | None
    kept: list[int]
    archetypes: list[Archetype | None]
    rows: Indices
    contributions: Matrix
    evidence: float = np.nan


def with_sources(start: Start, kept: Sequence[int], profiles: Profiles, factor: Vector) -> SourceModel:
    """Return a model of the sources that are `kept`, and of new regular ones, for `finished` to complete.

    `profiles` are of all those, and `factor` is on each species' uncertainty.
    """
    model, kept = start.model, list(kept)
    new = len(profiles.values) - len(kept)
    # Until they are fitted, the new sources share the size of those that have gone.
    size = max(np.delete(start.mean, kept).sum(), 0.01 * start.mean.sum()) / max(new, 1)
    return replace(
        model,
        profiles=profiles,
        mean=np.append(model.mean[kept], [size] * new),
        spread=np.append(model.spread[kept], [size] * new),
        tracers=np.pad(model.tracers[kept], ((0, new), (0, 0))),
        event_only=np.pad(model.event_only[kept], (0, new)),
        noise=replace(model.noise, factor=factor),
    )


def finished(start: Start, model: SourceModel, touched: Mask) -> tuple[SourceModel, Matrix]:
    """Return the `model` with the sizes, scatter and tracers that it has in the ordinary hours.

    Also returns those hours × sources. A source that has tracers keeps them, but in the `touched` species.
    """
    regular, measured = ~model.event_only, start.table.measurements.select(start.rows)
    observations, fit = fit_fixed(measured, model.noise, model.profiles.values[regular])
    g = np.zeros((len(start.rows), len(regular)))
    g[:, regular] = fit.contributions
    # A source that is hardly seen is taken to be as large as the least that could be seen.
    faint = 1 / np.linalg.norm(model.profiles.values / model.typical_uncertainty, axis=1)
    marking, tracers = (
        source_tracers(RegularFit(start.rows, model.noise, observations, fit)),
        model.tracers.copy(),
    )
    mixed = np.where(touched | ~tracers[regular].any(axis=1, keepdims=True), marking, tracers[regular])
    tracers[regular] = np.where(mixed.any(axis=1, keepdims=True), mixed, marking)
    informed = (~observations.missing).sum(axis=0) >= LEAST_VALUES
    model = replace(
        model,
        mean=np.where(regular, np.maximum(g.mean(axis=0), faint), model.mean),
        spread=np.where(regular, np.maximum(g.std(axis=0), faint), model.spread),
        tracers=tracers,
        scatter=np.where(informed, species_scatter(observations, fit), model.scatter),
    )
    return model, g


def with_moves_as_doubt(
    model: SourceModel, covariance: Matrix | None, after: Matrix, before: Matrix
) -> tuple[SourceModel, Matrix | None]:
    """Add to the sources' errors what a simpler library has moved, as the fuller one may have been right.

    `after` and `before` are hours × the `model`'s sources. `covariance` is as in `Commissioned`.
    """
    mixing, regular = model.profiles.mixing.copy(), np.flatnonzero(~model.event_only)
    for k in regular.tolist():
        level = (after[:, k] + model.mean[k]) ** 2
        moves = (after[:, k] - before[:, k]) ** 2 / level
        moves = np.minimum(moves, np.quantile(moves, TYPICAL_MOVES))
        mixing[regular, k] += scipy.optimize.nnls(
            after[:, regular] ** 2 / level[:, None], moves, maxiter=1000
        )[0]
    if covariance is not None:
        shift = (after - before).mean(axis=0) / model.mean
        covariance = covariance + np.outer(shift, shift)
    return replace(model, profiles=replace(model.profiles, mixing=mixing)), covariance


def rescaled(model: SourceModel, growth: Vector) -> SourceModel:
    """Return the `model` with each source larger by its `growth`, and so with a thinner profile."""
    values, deviation = (each / growth[:, None] for each in (model.profiles.values, model.profiles.deviation))
    profiles = Profiles(values, deviation, model.profiles.mixing)
    return replace(model, profiles=profiles, mean=model.mean * growth, spread=model.spread * growth)


def least_growth(model: SourceModel, of_mass: bool) -> Vector:
    """Return the growth by which no source weighs less than its species, nor more unless it is `of_mass`."""
    sums = model.profiles.values @ model.counted
    return np.maximum(sums, 1) if of_mass else np.where(sums > 0, sums, 1)
