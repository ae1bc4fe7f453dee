"""A source that a window's residuals suggest, and the library that would hold it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.covariates import condition_columns
from aerosource.station.library import Library, LibrarySource, Species
from aerosource.station.readings.channels import role_of
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.suspect_values import Reference
from aerosource.times import Hour
from aerosource_models.chemistry import counted_once, identify
from aerosource_models.event_hours import FIREWORKS_TRACERS, Levels
from aerosource_models.library.commissioning import EVENT_ERROR
from aerosource_models.library.naming import name_sources, unique_name
from aerosource_models.library.new_sources import NewFactor, find_new_factors
from aerosource_models.monitoring.event_types import FIREWORKS
from aerosource_models.uncertainty import NoiseModel
from aerosource_models.wind import prevailing

EXTENDED = "extended"  # the origin of a library to which a candidate was added
LEAST_PRESENCE = 0.5  # share of the window in which a further species must have been measured
SCALE_ERROR = 0.35  # relative error of its mass, which is estimated from its species
EVENT_TRACERS = 3  # the most that an event-only source keeps
CROSS_TALK = 0.15  # share of its mass that may belong to each known source


@dataclass(frozen=True)
class Candidate:
    """A new factor in a window's residuals.

    `hours` are those in which its pattern shows, and `raised` is its mean contribution in them. `mean` and
    `spread` are for the whole window. All three are in µg/m³.

    `further` are the species that it needs and the library lacks, with each known source's part by id.
    `nearest` is the id of the known source with the most similar profile, and `likeness` is the stored key
    for their cosine similarity.
    """

    name: str
    profile: list[tuple[Column, float]]
    shares: list[float]  # of those species, in its own hours
    tracers: list[Column]
    further: list[tuple[Species, dict[str, float]]]
    hours: list[Hour]
    mean: float
    spread: float
    raised: float
    wind: float | None
    nearest: str
    likeness: float

    @property
    def tracer_formulas(self) -> frozenset[str]:
        return frozenset(identify(column.name).formula for column in self.tracers)


def same_source(tracer_formulas: Collection[str], others: Collection[str]) -> bool:
    """Whether two sets of tracers belong to one source."""
    return 2 * len(set(tracer_formulas) & set(others)) > min(len(tracer_formulas), len(others))


def find_candidates(
    settings: StationSettings, hours: Hours, library: Library, levels_of: Reference
) -> list[Candidate]:
    """The new factors in these hours' residuals. A species outside the library needs a level to count."""
    model, present = library.model, (~np.isnan(hours.values)).mean(axis=0) >= LEAST_PRESENCE
    unused = [
        column
        for column, often in zip(hours.columns, present, strict=True)
        if often
        and role_of(settings, column) == "species"
        and column not in library.columns
        and library.weight_set(column) != "off"
    ]
    reference = {column: levels_of[column] for column in unused if column in levels_of}
    columns = [*library.columns, *reference]
    names = [column.name for column in columns]
    counted = counted_once(names, [settings.instruments[column.instrument].inlet for column in columns])
    further = [
        Species(
            instrument=column.instrument, name=column.name, limit=level.limit, uncertainty_factor=1,
            scatter=1, usual=level.usual, unusual=level.unusual, counts_as_mass=bool(counts),
        )
        for (column, level), counts in zip(reference.items(), counted[len(model.counted) :], strict=True)
    ]  # fmt: skip
    species = [*library.species, *further]
    usual, unusual, limit, factor, counts = np.transpose(
        [
            (each.usual, each.unusual, each.limit, each.uncertainty_factor, each.counts_as_mass)
            for each in species
        ]
    )
    levels = Levels(tuple(names), usual, unusual, limit)
    found = find_new_factors(
        model, hours.of(columns), NoiseModel(limit, factor), levels, counts, bool(library.mass)
    )
    return [_described(settings, hours, library, species, each) for each in found]


def _described(
    settings: StationSettings, hours: Hours, library: Library, species: Sequence[Species], found: NewFactor
) -> Candidate:
    regular = [source for source in library.sources if not source.event_only]
    columns = [Column(each.instrument, each.name) for each in species]
    series, own = found.contributions, len(library.species)
    kept = [j for j in range(len(species)) if j < own or j in found.tracers]
    raised = float(series[found.rows].mean())
    (named,) = name_sources(
        [each.name for each in species],
        np.vstack([found.known, found.profile]),
        np.array([*(source.mean for source in regular), raised]),
        np.array([each.counts_as_mass for each in species], dtype=float),
        np.isin(np.arange(len(species)), kept),
        settings.catalogue,
        only=slice(-1, None),
    )
    speed, direction = hours.of(condition_columns(settings)[-2:]).values[found.rows].T
    wind = prevailing(direction, speed, series[found.rows])
    return Candidate(
        name=FIREWORKS if found.is_fireworks else named.name,
        profile=[(columns[j], float(found.profile[j])) for j in kept if found.profile[j]],
        shares=[float(found.shares[j]) for j in kept if found.profile[j]],
        tracers=[columns[j] for j in found.tracers.tolist()],
        further=[
            (species[j], {source.id: float(found.known[k, j]) for k, source in enumerate(regular)})
            for j in kept[own:]
        ],
        hours=(hours.start + found.rows).tolist(),
        mean=float(np.nanmean(series)),
        spread=float(np.nanstd(series)),
        raised=raised,
        wind=None if np.isnan(wind) else wind,
        nearest=regular[int(found.similarity.argmax())].id,
        likeness=float(found.similarity.max()),
    )


def with_candidate(library: Library, candidate: Candidate, name: str, event_only: bool, note: str) -> Library:
    """The library with the candidate as a further source, whose profile is as uncertain as an event's.

    The candidate may have been found with an earlier library.
    """
    further = [
        (each, parts)
        for each, parts in candidate.further
        if (each.instrument, each.name) not in library.columns
        and library.weight_set(Column(each.instrument, each.name)) != "off"
    ]
    columns = [*library.columns, *(Column(each.instrument, each.name) for each, _ in further)]
    sources = []
    for source in library.sources:
        added = [parts.get(source.id, 0.0) for _, parts in further]
        extended = {
            "profile": [*source.profile, *added],
            "deviation": [*source.deviation, *(EVENT_ERROR * each for each in added)],
            "mixing": [*source.mixing, 0.0],
        }
        sources.append(source.model_copy(update=extended))
    profile = [dict(candidate.profile).get(column, 0.0) for column in columns]
    mean, spread = (candidate.raised, candidate.raised) if event_only else (candidate.mean, candidate.spread)
    # An event-only source is present when any two of its tracers rise, so it keeps only the strongest.
    colourants = [each for each in candidate.tracers if identify(each.name).formula in FIREWORKS_TRACERS]
    strongest = (
        colourants
        if candidate.name == FIREWORKS and len(colourants) > 1
        else candidate.tracers[:EVENT_TRACERS]
    )
    new_source = LibrarySource(
        id=unique_name(candidate.name, [source.id for source in library.sources]),
        name=name,
        event_only=event_only,
        mean=mean,
        spread=spread,
        profile=profile,
        deviation=[EVENT_ERROR * each for each in profile],
        mixing=[*(CROSS_TALK**2 * (not source.event_only) for source in library.sources), SCALE_ERROR**2],
        tracers=[
            columns.index(column)
            for column in (strongest if event_only else candidate.tracers)
            if column in columns
        ],
    )
    return library.but(
        origin=EXTENDED,
        notes=[note, *library.notes],
        left_out=[each for each in library.left_out if each not in columns],
        proposal=None,
        species=[*library.species, *(each for each, _ in further)],
        sources=[*sources, new_source],
    )
