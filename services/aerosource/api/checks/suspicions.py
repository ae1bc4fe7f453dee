"""Signs in a station's hourly means that a clock, a unit or the meaning of empty cells is set wrongly."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC
from itertools import combinations

import numpy as np

from aerosource.config import REPROCESSED, StationSettings
from aerosource.station.covariates import site_columns
from aerosource.station.fault_notes import failure_notes
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.readings.reading import Reading
from aerosource.station.state.station import StationState
from aerosource.station.state.timeline import Timeline
from aerosource.station.suspect_values import Faults, every_column, reference_in
from aerosource.times import Seconds, civil, start_of
from aerosource_models.chemistry import identify
from aerosource_models.monitoring.blanks import blanks_are_low
from aerosource_models.monitoring.intercomparison import (
    UNIT_ERROR,
    CoMeasured,
    clock_offset,
    co_measured_species,
    median_ratio,
)

MOST_OF_MASS = 3.0  # times the measured mass, which no species reaches by error of measurement
LEAST_OF_MASS = 2e-4  # share of the mass that even a few trace metals exceed
MOST_SPECIES = 500  # µg/m³; a species with a higher median is probably in ng/m³


def suspicions(settings: StationSettings, hours: Hours) -> Iterator[str]:
    """`hours` has the species, and then the site's columns."""
    species = [column for column in hours.columns if column not in site_columns(settings)]
    yield from _blanks(settings, hours, species)
    yield from _clocks(settings, hours)
    yield from _units_between_instruments(hours, species)
    yield from _units_against_mass(settings, hours, species)


def false_values(station: StationState, within: Hours) -> Iterator[str]:
    """What the quality check finds in the same hours. It has no library, so they are their own baseline."""
    settings, start = station.settings, within.start
    hours = station.timeline.hours(start, start + len(within.values), every_column(settings, within.columns))
    faults = Faults(settings, hours, reference_in(settings, hours))
    for instrument, note in failure_notes(
        [*faults.failed_samples, *faults.false_values],
        [column.name for column in faults.columns],
        lambda rows: f"{len(rows):,} h, the first from {civil(start_of(start + rows[0]), UTC)} UTC",
    ):
        yield f"{instrument}: {note}"


def reprocessing_suspicions(
    settings: StationSettings, readings: Mapping[str, Mapping[Seconds, Reading]]
) -> Iterator[str]:
    """Reprocessed files inherit `clock`, `stamp` and `unit`, though their software may use others."""
    for name in settings.instruments:
        if not readings.get(name + REPROCESSED):
            continue
        raw, later = Timeline(settings), Timeline(settings)
        raw.add(readings[name].values())
        later.add(readings[name + REPROCESSED].values())
        start, end = max(raw.span.start, later.span.start), min(raw.span.stop, later.span.stop)
        columns = later.species(start, end) if start < end else []
        if not columns:
            continue
        ours, theirs = (each.hours(start, end, columns).values for each in (later, raw))
        if offset := clock_offset(ours, theirs):
            yield (
                f"the reprocessed times of '{name}' seem to be {abs(offset)} h "
                f"{'later' if offset > 0 else 'earlier'} than the raw ones, which suggests a clock offset; "
                "unless that is the correction, give the reprocessed files their own 'clock' or 'stamp'"
            )
        ratio = median_ratio(ours.ravel(), theirs.ravel())
        if ratio > UNIT_ERROR or ratio < 1 / UNIT_ERROR:
            yield (
                f"the reprocessed values of '{name}' are {ratio:.3g} times the raw ones, which suggests a "
                "unit error; unless that is the correction, give the reprocessed files their own 'unit'"
            )


def _blanks(settings: StationSettings, hours: Hours, species: list[Column]) -> Iterator[str]:
    for name, instrument in settings.instruments.items():
        own = [column for column in species if column.instrument == name]
        if own and instrument.format == "table" and instrument.blank == "missing":
            low = blanks_are_low(hours.of(own).values)
            if names := [column.name for column, is_low in zip(own, low, strict=True) if is_low]:
                yield (
                    f"{name}: the empty cells of {', '.join(names)} come at low levels, as non-detects do; "
                    'if that is what they are, set blank = "below_limit"'
                )


def _clocks(settings: StationSettings, hours: Hours) -> Iterator[str]:
    tables = {
        name: hours.of(own).values
        for name in settings.instruments
        if (own := [column for column in hours.columns if column.instrument == name])
    }
    offsets: dict[tuple[str, str], int] = {}
    for theirs, ours in combinations(tables, 2):
        if offset := clock_offset(tables[ours], tables[theirs]):
            offsets |= {(ours, theirs): offset, (theirs, ours): -offset}
    while offsets:  # the instrument that is out of step with most others is the likely one
        ours, offset = Counter((name, each) for (name, _), each in offsets.items()).most_common(1)[0][0]
        others = [name for name in tables if offsets.get((ours, name)) == offset]
        for theirs in others:
            del offsets[ours, theirs], offsets[theirs, ours]
        yield (
            f"the times of '{ours}' seem to be {abs(offset)} h {'later' if offset > 0 else 'earlier'} "
            f"than those of {', '.join(map(repr, others))}, which suggests a clock offset; "
            f"check 'clock' and 'stamp' of {repr(ours) if len(others) > 1 else 'both'}"
        )


def _units_between_instruments(hours: Hours, species: list[Column]) -> Iterator[str]:
    """Compare co-measured species. Inlets are ignored, as no difference of them makes a factor of 1000."""
    names, instruments = [column.name for column in species], [column.instrument for column in species]
    pairs = co_measured_species(names, instruments, [None] * len(names)) + [
        CoMeasured(i, j, 1.0)
        for i, j in combinations(range(len(names)), 2)
        if instruments[i] != instruments[j] and identify(names[i]) == identify(names[j])
    ]
    values, told = hours.of(species).values, set()
    for i, j, expected in pairs:
        below, above = species[i], species[j]
        ratio = median_ratio(values[:, j], values[:, i]) / expected
        both = frozenset([below.instrument, above.instrument])
        if (ratio > UNIT_ERROR or ratio < 1 / UNIT_ERROR) and both not in told:
            told.add(both)
            yield (
                f"{above.name} of '{above.instrument}' is {ratio:.3g} times what {below.name} of "
                f"'{below.instrument}' implies, which suggests a unit error; check 'unit' of both"
            )


def _units_against_mass(settings: StationSettings, hours: Hours, species: list[Column]) -> Iterator[str]:
    mass = (
        hours.of([Column(*settings.mass)]).values[:, 0]
        if settings.mass
        else np.full(len(hours.values), np.nan)
    )
    for name in settings.instruments:
        own = [column for column in species if column.instrument == name]
        values = hours.of(own).values
        shares = [median_ratio(column, mass) for column in values.T]
        medians = [
            np.median(column[~np.isnan(column)]) if (~np.isnan(column)).any() else 0 for column in values.T
        ]
        total = median_ratio(np.nansum(values, axis=1), mass)
        over = [
            (share, column.name) for share, column in zip(shares, own, strict=True) if share > MOST_OF_MASS
        ]
        if over:
            finding = f"{max(over)[1]} is {max(over)[0]:.3g} times {settings.mass_name}"
        elif max(medians, default=0) > MOST_SPECIES:
            finding = f"{own[int(np.argmax(medians))].name} has a median of {max(medians):.0f} µg/m³"
        elif total < LEAST_OF_MASS and len(own) > 3:
            finding = f"all its species are {total:.2g} of {settings.mass_name}"
        else:
            continue
        yield f"{name}: {finding}, which suggests a unit error; check 'unit'"
