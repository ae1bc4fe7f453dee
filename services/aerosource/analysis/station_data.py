"""A station's stored hours as the input of an analysis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from aerosource.analysis.inputs import Inputs
from aerosource.analysis.recipe import Recipe
from aerosource.config import zone
from aerosource.errors import InputError
from aerosource.station.covariates import condition_columns, site_columns
from aerosource.station.jobs.pmf import species_table
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.readings.species_labels import species_labels
from aerosource.station.state.station import StationState
from aerosource.station.suspect_values import every_column, without_suspect_values
from aerosource.times import Hour, datetime_of, iso, start_of
from aerosource_models.arrays import Indices
from aerosource_models.pmf.screening import SpeciesTable, screen
from aerosource_models.uncertainty import NoiseModel
from aerosource_models.workbench import Dataset
from aerosource_models.workbench.dataset import Samples
from aerosource_models.workbench.options import ARCHETYPES

RUNNING = 0.5  # share of its species that an instrument must give in an hour, to count as running


def read_station(station: StationState, recipe: Recipe) -> Inputs:
    """Read a station's hours. Species are screened, and get their uncertainties, as in commissioning.

    Hours that lack an instrument leave its sources undetermined, and those of events distort every profile.
    So both are left out, unless the recipe has those events or asks for such hours. The archetypes take all
    hours, as commissioning does.
    """
    settings, span = station.settings, station.timeline.span
    if not span:
        raise InputError(f"the store has no readings of '{station.name}'; 'aerosource run' reads them")
    clock = pd.date_range(datetime_of(start_of(span.start)), periods=len(span), freq="h")
    clock = clock.tz_convert(zone(settings.timezone))
    periods = recipe.only_times or [(iso(start_of(span.start)), iso(start_of(span.stop)))]
    first, last = np.flatnonzero(Samples(clock, clock).during("only_times", periods))[[0, -1]].tolist()
    start, end, times = span.start + first, span.start + last + 1, clock[first : last + 1]
    columns = station.timeline.species(start, end)
    labels = dict(zip(columns, species_labels(columns), strict=True))
    wanted = [column for column in columns if labels[column] not in recipe.exclude]
    hours = trusted_hours(station, start, end)
    readings = species_of(station, hours, wanted)
    kept, takes_all = screen(readings), recipe.method == ARCHETYPES
    species = [labels[wanted[j]] for j in kept.columns.tolist()]

    seen = NoiseModel(kept.noise.limit, np.ones(len(species))).observe(kept.measurements)
    instruments = np.array(kept.instruments)
    shares = [(~seen.missing[:, instruments == name]).mean(axis=1) for name in set(kept.instruments)]
    complete = np.all(np.array(shares) >= RUNNING, axis=0)
    foreseen = Samples(times, times).during(
        "events", [period for each in recipe.events for period in each.during]
    )
    unusual = complete & kept.levels.event_hours(seen.values) & ~foreseen & (not recipe.event_hours)
    rows = np.flatnonzero(complete & ~unusual | takes_all)
    seen = seen.rows(rows)
    index = pd.Index([iso(start_of(start + row)) for row in rows.tolist()], name="time")

    site = _site(hours, condition_columns(settings), rows).set_axis(times[rows])
    speed, direction = (each.name if each.name in site else None for each in condition_columns(settings)[-2:])
    gases = [each.name for each in site_columns(settings) if each != settings.mass and each.name in site]
    weak = [
        name for name, factor in zip(species, kept.noise.factor, strict=True) if factor > 1 and not takes_all
    ]
    recipe = replace(
        recipe,
        station=station.name,
        only_times=periods,
        exclude=list(
            dict.fromkeys([*recipe.exclude, *(name for name in labels.values() if name not in species)])
        ),
        weak=list(dict.fromkeys([*recipe.weak, *(name for name in weak if name not in recipe.strong)])),
        mass=recipe.mass or (settings.mass_name if settings.mass_name in site else None),
        tracers=recipe.tracers or gases,
        wind_direction=recipe.wind_direction or direction,
        wind_speed=recipe.wind_speed or (speed if direction else None),
    )
    dataset = Dataset(
        pd.DataFrame(seen.values, index, species).reindex(columns=list(labels.values())),
        pd.DataFrame(seen.uncertainty, index, species),
        site=site if recipe.site_columns else None,
        times=times[rows],
        continues=pd.DataFrame(seen.continues, index, species),
        headings={label: (column.name, 1.0) for column, label in labels.items()},
        archetypes=settings.catalogue,
        readings=replace(readings, names=[labels[each] for each in wanted]) if takes_all else None,
    )
    if takes_all:
        recipe = replace(recipe, sources=recipe.sources or settings.sources)
        return Inputs(recipe, dataset, [note for note in kept.notes if note.startswith("left out")])
    fitted = f"{len(rows):,} of {len(times):,} hours are fitted: "
    fitted += f"{(~complete).sum():,} lack a working instrument"
    if unusual.any():
        fitted += f", and {unusual.sum():,} event hours were left out. "
        fitted += "'event_hours = true' in a recipe keeps the event hours"
    notes = [fitted, *(note for note in kept.notes if "event hours" not in note)]
    return Inputs(recipe, dataset, notes)


def trusted_hours(station: StationState, start: Hour, end: Hour) -> Hours:
    """Every column in these hours, without the values that faulty instruments gave."""
    columns = every_column(station.settings, station.timeline.species(start, end))
    return without_suspect_values(station.settings, station.timeline.hours(start, end, columns), None)


def species_of(station: StationState, hours: Hours, wanted: Sequence[Column]) -> SpeciesTable:
    """These columns of the hours, as the table that screening takes."""
    return species_table(station.settings, hours, wanted)


def _site(hours: Hours, columns: Sequence[Column], rows: Indices) -> pd.DataFrame:
    """The mass, gases and wind that were measured in these rows."""
    named = {
        each.name: values for each, values in zip(columns, hours.of(columns).values[rows].T, strict=True)
    }
    return pd.DataFrame(named).dropna(axis=1, how="all")
