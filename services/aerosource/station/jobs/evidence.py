"""Gather the evidence for a library's sources from a station's readings, windows and drafts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from aerosource.config import StationSettings, zone
from aerosource.station.covariates import condition_columns, gases_in
from aerosource.station.jobs.windows import hours_for_fit
from aerosource.station.library import Library
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.readings.species_labels import species_labels
from aerosource.station.state.records import Decision, source_names
from aerosource.station.state.station import StationState
from aerosource.times import ALL_TIME, HOURS_PER_DAY, Hour, datetime_of, midnight_before, start_of
from aerosource_models.arrays import Indices, Matrix
from aerosource_models.library.evidence.behaviour import Conditions
from aerosource_models.library.evidence.sources import (
    LEAST_HOURS,
    Applied,
    Evidence,
    Sources,
    apply_profiles,
    ordinary_rows,
    weigh_evidence,
)
from aerosource_models.library.plausibility import held_out
from aerosource_models.parallel import single_threaded_blas
from aerosource_models.uncertainty import FILTER_HOURS

MOST_DAYS = 90  # chosen
MOST_SCHEDULED_DAYS = 365  # where the chemistry is of scheduled samples; chosen
MOST_WINDOWS = 10  # chosen


@dataclass(frozen=True)
class LibraryEvidence:
    """The `evidence` for a `library`, from its `applied` fit to some `hours` in these `conditions`.

    `applied` is None if there are too few hours.
    """

    library: Library
    evidence: Evidence
    hours: Indices
    applied: Applied | None
    conditions: Conditions


def library_evidence(station: StationState, library: Library, until: Hour = ALL_TIME.stop) -> LibraryEvidence:
    """Judge a library on the 90 days `until` an hour, or on the first 90. Filters get a year.

    If it is accepted, only its own days count.
    """
    sources = sources_of(library, station.settings, station.decisions)
    chemistry = _own_hours(station, library, until)
    start, end = (chemistry[0], chemistry[-1] + 1) if chemistry else (0, 1)
    hours = hours_for_fit(station, start, end, library)
    model, measured = library.model, hours.of(library.columns)
    rows = ordinary_rows(model, measured, sources.instruments)
    rows = rows[np.isin(hours.numbers[rows], chemistry)]
    applied, windows, earlier = None, np.empty((0, len(library.sources))), None
    if len(rows) >= LEAST_HOURS:
        with single_threaded_blas():
            measured = measured.select(rows)
            applied = apply_profiles(model, measured)
            means = [
                apply_profiles(model, measured, each).contributions.mean(axis=0)
                for each in _window_profiles(station, library, hours.numbers[rows])
            ]
            windows, earlier = np.vstack([windows, *means]), _earlier_means(station, library, hours, rows)
    conditions = _conditions(station.settings, hours, library.columns, rows)
    evidence = weigh_evidence(sources, applied, conditions, windows, earlier)
    return LibraryEvidence(library, evidence, hours.numbers[rows], applied, conditions)


def sources_of(library: Library, settings: StationSettings, decisions: Sequence[Decision]) -> Sources:
    """A source with no archetype of its own, as in an adopted library, gets those of its category."""
    catalogue = settings.catalogue
    archetypes = [
        [each for each in catalogue if each.name == source.archetype]
        or [each for each in catalogue if each.category == source.category]
        for source in library.sources
    ]
    return Sources(
        library.model,
        library.covariance,
        source_names(library, decisions),
        [source.category for source in library.sources],
        archetypes,
        species_labels(library.columns),
        [column.instrument for column in library.columns],
        library.mass is not None,
        [column.name for column in library.left_out],
    )


def _own_hours(station: StationState, library: Library, until: Hour) -> list[Hour]:
    times = [each.applies for each in station.acceptances if each.subject == library.version]
    every = list(station.timeline.index.hours_with_chemistry())
    days = {day for day in set(map(midnight_before, every)) if any(each.covers(day) for each in times)}
    hours = [hour for hour in every if midnight_before(hour) in days] or every
    scheduled = bool(hours) and station.timeline.index.is_scheduled(midnight_before(min(until, hours[-1])))
    span = (MOST_SCHEDULED_DAYS if scheduled else MOST_DAYS) * HOURS_PER_DAY
    hours = [hour for hour in hours if hour < max(until, hours[0] + span)]
    return [hour for hour in hours if hour > hours[-1] - span]


def _window_profiles(station: StationState, library: Library, hours: Indices) -> list[Matrix]:
    """Those of some accepted rolling windows, evenly spread over these hours."""
    ends = sorted({midnight_before(hour) + HOURS_PER_DAY for hour in hours.tolist()})
    profiles = [each.profiles.values for each in station.refits_of(library, ends) if each.profiles]
    return profiles[:: max(-(-len(profiles) // MOST_WINDOWS), 1)]


def _earlier_means(
    station: StationState, library: Library, hours: Hours, rows: Indices
) -> dict[int, float] | None:
    """What the draft before this one makes of the same hours. None if there is none to compare with."""
    watermark = station.progress.watermark
    due = station.drafts_until(watermark, station.draft_plan(watermark))
    version = next(
        (each.earlier for each in due if each.draft and each.draft.library == library.version), None
    )
    earlier = station.library(version) if version else None
    if earlier is None or earlier.mass != library.mass or not set(earlier.columns) <= set(hours.columns):
        return None
    means = apply_profiles(earlier.model, hours.of(earlier.columns).select(rows)).contributions.mean(axis=0)
    by_id = {source.id: float(mean) for source, mean in zip(earlier.sources, means, strict=True)}
    return {k: by_id[source.id] for k, source in enumerate(library.sources) if source.id in by_id}


def _conditions(
    settings: StationSettings, hours: Hours, species: Sequence[Column], rows: Indices
) -> Conditions:
    local = [datetime_of(start_of(hour), zone(settings.timezone)) for hour in hours.numbers[rows].tolist()]
    mass = hours.of([Column(*settings.mass)]).values[rows, 0] if settings.mass else None
    gases = {name: values[rows] for name, values in gases_in(settings, hours).items()}
    speed, direction = hours.of(condition_columns(settings)[-2:]).values[rows].T
    # A filter says nothing of the time of day.
    measured = hours.of(species).select(rows)
    timed = (~np.isnan(measured.values) & (measured.length < FILTER_HOURS)).any(axis=1)
    return Conditions(
        np.array([(each.date() - date(1970, 1, 1)).days for each in local], dtype=int),
        np.array([each.hour for each in local], dtype=int) * timed,
        held_out(gases, mass, settings.mass_name),
        direction,
        speed,
    )
