"""A station's baseline: its typical levels. It comes from readings, so no revised result can move it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.covariates import hour_of_day
from aerosource.station.fingerprint import seed_of
from aerosource.station.library import Coupling, Library
from aerosource.station.readings.day_index import DayIndex
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.suspect_values import Faults, Level, couplings_in, reference_in, reference_of
from aerosource.times import HOURS_PER_DAY, Hour
from aerosource_models.monitoring.baseline import SourceBaseline

BASELINE_HOURS = 28 * HOURS_PER_DAY
UPDATE_DAYS = 7  # between updates; daily until a station is two such periods old
SCHEDULED_SLOWER = 3  # times both, so that a baseline has 28 filters at one day in three; chosen


@dataclass(frozen=True)
class Baseline:
    """The typical levels of the hours before `end`.

    `levels` are the measured columns'. With a `library`, `median`, `peak` and `mass` are the fields of
    `SourceBaseline`. `couplings` is the stored key for the lagged cross-correlations between instruments.
    """

    end: Hour
    library: str | None
    levels: list[tuple[Column, Level]]
    couplings: list[Coupling]
    median: list[list[float]]
    peak: list[float]
    mass: float

    @cached_property
    def sources(self) -> SourceBaseline:
        return SourceBaseline(np.array(self.median), np.array(self.peak), self.mass)


def baseline_hours(name: str, index: DayIndex, day: Hour) -> range:
    """The hours that give a day's baseline.

    Each station updates its baseline on its own weekday, which spreads a network's work.
    """
    end, slower = day, SCHEDULED_SLOWER if index.is_scheduled(day) else 1
    if day - index.span.start > 2 * UPDATE_DAYS * HOURS_PER_DAY:
        days_since_update = (day // HOURS_PER_DAY + seed_of(name)) % (slower * UPDATE_DAYS)
        end -= days_since_update * HOURS_PER_DAY
    return range(end - slower * BASELINE_HOURS, end)


def learn_baseline(settings: StationSettings, hours: Hours, library: Library | None) -> Baseline:
    """The baseline of these hours, without their suspect values."""
    reference = reference_in(settings, hours)
    faults = Faults(settings, hours, reference | reference_of(settings, library))
    if faults.findings:
        hours = faults.removed(hindsight=True)
        reference = reference_in(settings, hours)
    couplings = (library and library.couplings) or couplings_in(settings, hours)
    end, levels = hours.start + len(hours.values), list(reference.items())
    if library is None:
        return Baseline(end, None, levels, couplings, [], [], 0)
    mass = hours.of([Column(*settings.mass)]).values[:, 0] if settings.mass and library.mass else None
    observations = library.model.noise.observe(hours.of(library.columns))
    found = SourceBaseline.of(library.model, observations, mass, hour_of_day(settings, hours))
    return Baseline(
        end, library.version, levels, couplings, found.median.tolist(), found.peak.tolist(), found.mass
    )


def carried_over(baseline: Baseline, old: Library, new: Library) -> Baseline | None:
    """Approximate the baseline for a `new` library, by scaling each source's levels with its mean.

    Returns None if the new library has a regular source that the old one lacks, or another kind of mass.
    """
    known = {source.id: (k, source.mean) for k, source in enumerate(old.sources) if not source.event_only}
    if old.mass != new.mass or any(not (each.event_only or each.id in known) for each in new.sources):
        return None
    pairs = [(0, np.inf) if each.event_only else known[each.id] for each in new.sources]
    columns = [*(k for k, _ in pairs), -1]
    scale = np.array([*(each.mean / mean for each, (_, mean) in zip(new.sources, pairs, strict=True)), 1])
    median, peak = baseline.sources.median[:, columns] * scale, baseline.sources.peak[columns] * scale
    return replace(baseline, library=new.version, median=median.tolist(), peak=peak.tolist())
