"""The PMF jobs: commissioning and rolling refits. Each carries its data, so any process can run it.

Their hours are unchecked, so that the quality check too is done where the job runs.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aerosource.config import STANDARD, StationSettings
from aerosource.station.covariates import gases_in, hour_of_day
from aerosource.station.library import Library, LibrarySource, Species, category_by_name
from aerosource.station.namesakes import Holder, own_ids, with_ids
from aerosource.station.readings.channels import role_of
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.state.candidate import Candidate, find_candidates
from aerosource.station.state.records import ActiveConstraints, Changes, Draft, EntryAtBound, Refit
from aerosource.station.suspect_values import (
    couplings_in,
    reference_for,
    reference_in,
    without_suspect_values,
)
from aerosource.times import HOURS_PER_DAY, Hour, iso, start_of
from aerosource_models.arrays import Indices
from aerosource_models.library.commissioning import Commissioned, commission
from aerosource_models.library.naming import EarlierSources
from aerosource_models.parallel import single_threaded_blas
from aerosource_models.pmf import rolling
from aerosource_models.pmf.screening import SpeciesTable, grade_table, seldom_measured
from aerosource_models.sources import SourceModel

MOST_AT_BOUNDS = 4  # profile entries that are recorded for a window


def species_table(
    settings: StationSettings, hours: Hours, only: Sequence[Column] | None = None
) -> SpeciesTable:
    species = only or [column for column in hours.columns if role_of(settings, column) == "species"]
    instruments = [settings.instruments[column.instrument] for column in species]
    limits = [each.limit_of(column.name) or np.nan for each, column in zip(instruments, species, strict=True)]
    return SpeciesTable(
        hours.of(species),
        [column.name for column in species],
        [column.instrument for column in species],
        [each.inlet for each in instruments],
        np.array(limits),
    )


@dataclass(frozen=True)
class CommissioningJob:
    """Fit a draft library, which follows on from the `earlier` one.

    No id passes to another factor, from the `holders` or from among those that the analyst has `renamed`.
    """

    inputs: str
    settings: StationSettings
    hours: Hours
    earlier: Library | None
    seed: int
    holders: Sequence[Holder] = ()
    renamed: Collection[str] = ()

    def run(self) -> Changes:
        start, end = self.hours.start, self.hours.start + len(self.hours.values)
        try:
            with single_threaded_blas():
                library = replace(self, hours=without_suspect_values(self.settings, self.hours, None))._fit(
                    start, end
                )
        except ValueError as error:  # too little or degenerate data; an earlier draft stays in force
            return Changes(drafts=[Draft(self.inputs, start, end, None, str(error))])
        return Changes(libraries=[library], drafts=[Draft(self.inputs, start, end, library.version)])

    def _fit(self, start: Hour, end: Hour) -> Library:
        settings, hours = self.settings, self.hours
        table = species_table(settings, hours)
        columns = list(map(Column, table.instruments, table.names))
        mass = hours.of([Column(*settings.mass)]).values[:, 0] if settings.mass else None
        earlier = self._earlier_sources(columns)
        found = commission(table, mass, settings.sources, earlier, settings.catalogue, self.seed)
        notes = [f"fitted to {iso(start_of(start))} – {iso(start_of(end))}", *found.notes]
        if settings.mass and not found.scaled_to_mass:
            notes.append(f"too few hours have {settings.mass_name}, so sources are sums of measured species")
        origin = f"draft-{(end - start) // HOURS_PER_DAY}d"
        return self._with_own_ids(library_of(found, columns, settings, hours, origin, notes))

    def _with_own_ids(self, library: Library) -> Library:
        ids, names, notes = own_ids(library, self.holders, self.renamed, self.hours), [], []
        for source, key in zip(library.sources, ids, strict=True):
            # An earlier source that the analyst has renamed has left its automatic name free.
            names.append(source.name if source.id in self.renamed else key)
            if key != source.id:
                earlier = dict.fromkeys(each.library.origin for each in self.holders if source.id in each.ids)
                notes.append(
                    f"'{key}' is numbered because '{source.id}' was another factor in "
                    f"{' and '.join(earlier) or 'an earlier library'}, and an id is kept only by a source "
                    "that follows it in time"
                )
        return with_ids(library, ids, names).but(notes=[*library.notes, *notes])

    def _earlier_sources(self, columns: list[Column]) -> EarlierSources | None:
        if self.earlier is None:
            return None
        regular = [source for source in self.earlier.sources if not source.event_only]
        held = [dict(zip(self.earlier.columns, source.profile, strict=True)) for source in regular]
        profiles = np.array([[profile.get(column, np.nan) for column in columns] for profile in held])
        return EarlierSources(
            [source.archetype or source.id for source in regular],
            profiles,
            np.array([source.mean for source in regular]),
        )


def library_of(
    found: Commissioned,
    columns: Sequence[Column],
    settings: StationSettings,
    hours: Hours,
    origin: str,
    notes: list[str],
) -> Library:
    """The library for a finished fit. `columns` are those of the fitted table, which came from `hours`."""
    model, gases = found.model, {name: gas[found.rows] for name, gas in gases_in(settings, hours).items()}
    criteria = rolling.default_criteria(found.contributions, hour_of_day(settings, hours)[found.rows], gases)
    used = [columns[column] for column in found.columns]
    return Library(
        origin=origin,
        mass=settings.mass_name if found.scaled_to_mass else None,
        notes=notes,
        couplings=couplings_in(settings, hours),
        standards=standards_in(settings, hours),
        left_out=[each for each in _noise_in(settings, hours) if each not in used],
        species=species_in(model, used),
        sources=_sorted_sources(found, criteria),
    )


def standards_in(settings: StationSettings, hours: Hours) -> dict[str, float]:
    levels = reference_in(settings, hours, [each for each in hours.columns if each.name == STANDARD])
    return {column.instrument: level.usual for column, level in levels.items() if level.usual > 0}


def _noise_in(settings: StationSettings, hours: Hours) -> list[Column]:
    """The species that were measured often enough to tell that they are only noise."""
    table = species_table(settings, hours)
    present = ~np.isnan(table.measurements.values)
    noisy = np.isnan(grade_table(table).factor) & ~seldom_measured(present)
    return [Column(table.instruments[j], table.names[j]) for j in np.flatnonzero(noisy).tolist()]


def species_in(model: SourceModel, columns: Sequence[Column]) -> list[Species]:
    return [
        Species(
            instrument=column.instrument,
            name=column.name,
            limit=model.noise.limit[j],
            uncertainty_factor=model.noise.factor[j],
            scatter=model.scatter[j],
            usual=model.levels.usual[j],
            unusual=model.levels.unusual[j],
            counts_as_mass=bool(model.counted[j]),
        )
        for j, column in enumerate(columns)
    ]


def sources_in(model: SourceModel, like: Sequence[LibrarySource]) -> list[LibrarySource]:
    """These sources, with the model's numbers."""
    order = np.arange(len(like))
    return [
        LibrarySource(**each.model_dump() | source_numbers(model, k, order)) for k, each in enumerate(like)
    ]


def source_numbers(model: SourceModel, k: int, order: Indices) -> dict[str, Any]:
    return {
        "event_only": bool(model.event_only[k]),
        "mean": model.mean[k],
        "spread": model.spread[k],
        "profile": model.profiles.values[k].tolist(),
        "deviation": model.profiles.deviation[k].tolist(),
        "mixing": model.profiles.mixing[k, order].tolist(),
        "tracers": np.flatnonzero(model.tracers[k]).tolist(),
    }


def _sorted_sources(found: Commissioned, criteria: list[rolling.Criteria]) -> list[LibrarySource]:
    """The largest source first, and events last."""
    model = found.model
    order = np.lexsort((-model.mean, model.event_only))
    sources = []
    for k in order:
        name, archetype, covariance = found.names[k], found.archetypes[k], found.covariance
        source = LibrarySource(
            id=name,
            name=name,
            criteria=criteria[k],
            category=archetype.category if archetype else category_by_name(name),
            archetype=archetype.name if archetype else None,
            covariance=None if covariance is None else {found.names[i]: covariance[k, i] for i in order},
            **source_numbers(model, k, order),
        )
        sources.append(source)
    return sources


@dataclass(frozen=True)
class RefitJob:
    """Refit the library's profiles to one window, under a-value constraints, and look for new factors."""

    inputs: str
    settings: StationSettings
    hours: Hours
    library: Library
    seed: int

    def run(self) -> Changes:
        settings, library = self.settings, self.library
        with single_threaded_blas():
            reference = reference_for(settings, self.hours, library)
            hours = without_suspect_values(settings, self.hours, library, reference)
            window = rolling.refit_window(
                library.model,
                [source.criteria for source in library.sources],
                hours.of(library.columns),
                hour_of_day(settings, hours),
                gases_in(settings, hours),
                settings.window_runs,
                self.seed,
            )
            candidates = tuple(find_candidates(settings, hours, library, reference))
        reason = ""
        if window.profiles is None and window.failures:
            source, criterion, count = window.failures[0]
            name = library.sources[source].id
            reason = f"'{name}' failed its {criterion} in {count} of {settings.window_runs} runs"
        elif window.profiles is None:
            reason = rolling.too_few(window.hours)
        constraints = ActiveConstraints(
            self._entries_at_bounds(window, candidates), self._is_outage(window, hours)
        )
        refit = Refit(
            self.inputs, library.version, hours.start + len(hours.values), window.profiles,
            window.hours, window.accepted_runs, window.q_over_qexp, reason, candidates=candidates,
            constraints=constraints,
        )  # fmt: skip
        return Changes(refits=[refit])

    def _entries_at_bounds(
        self, window: rolling.WindowFit, candidates: Sequence[Candidate]
    ) -> tuple[EntryAtBound, ...]:
        """The active constraints, except those that a new source explains, which the inbox reports.

        A new source makes constraints active too, mostly those of a source that lacks its tracers.
        """
        library, cells = self.library, window.at_bounds
        offered = {column for candidate in candidates for column in candidate.tracers}
        if cells and cells[0].species not in library.sources[cells[0].source].tracers:
            cells = tuple(each for each in cells if library.columns[each.species] not in offered)
        return tuple(
            EntryAtBound(library.sources[each.source].id, library.columns[each.species], each.upward)
            for each in cells[:MOST_AT_BOUNDS]
        )

    def _is_outage(self, window: rolling.WindowFit, hours: Hours) -> bool:
        """Whether a rejected window would have had enough hours, had every instrument been working."""
        missing = np.isnan(hours.of(self.library.columns).values)
        instruments = np.array([column.instrument for column in self.library.columns])
        lost = np.any(
            [missing[:, instruments == name].all(axis=1) for name in set(instruments)], axis=0
        ).sum()
        needed = len(missing) / 2 if window.failures else rolling.LEAST_WINDOW_HOURS
        return window.profiles is None and bool(window.hours < needed <= window.hours + lost)
