"""Judge whether an event-only source, such as fireworks, is in an hour. The rules are this project's own.

Its tracers decide. Without them, one risen species is only a hint, as any noisy analyser gives that.
The evidence is then the hour's mass, further species, and the neighbouring hours that have the tracers.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from aerosource_models.apportionment.gap_filling import Surroundings
from aerosource_models.apportionment.imputation import NEARBY
from aerosource_models.apportionment.mass_limit import MASS_FLOOR, masses_before, most_of
from aerosource_models.archetypes.catalogue import substance_of
from aerosource_models.arrays import Mask, Vector
from aerosource_models.event_hours import TRACER_RISE
from aerosource_models.sources import SourceModel

STAND_IN_RISE = 5.0  # times its baseline, at which the species that shows an event best hints at it; chosen
UNLIKE = 3.0  # factor by which a species' share may differ between two events; chosen
MASS_RISE = 1.3  # times the median of the day before, at which the mass is up; chosen


class Presence(Enum):
    """What is known of an event in one hour."""

    ABSENT = auto()
    PRESENT = auto()
    OPEN = auto()  # there is some evidence, but not enough; or no species could show it


@dataclass(frozen=True)
class EventEvidence:
    """The judgement of one event-only source in one hour.

    Attributes
    ----------
    presence
        Whether it is there.
    measured
        Whether its tracers decided that.
    hinted
        How large, in µg/m³, an event may be that is hinted at but not shown. It raises only upper ends.
    nearby
        Its size, in µg/m³, in the neighbouring hours that have its tracers, if only those show it.
    """

    presence: Presence
    measured: bool = False
    hinted: float = 0.0
    nearby: float = 0.0


def event_evidence(
    model: SourceModel, k: int, x: Vector, mass: float | None, surroundings: Surroundings
) -> EventEvidence:
    """Judge one event-only source in one hour.

    Parameters
    ----------
    model, k
        The library, and the source's position in it.
    x
        Each species' value, in µg/m³. NaN is missing.
    mass
        The measured mass in µg/m³: NaN if this hour lacks it, and None if the station measures none.
    surroundings
        Gives the hours around this one.
    """
    levels, tracers, profile, seen = model.levels, model.tracers[k], model.profiles.values[k], ~np.isnan(x)
    if (tracers & seen).sum() >= min(tracers.sum(), 2):
        risen = levels.risen_together(x[None], tracers)[0]
        return EventEvidence(Presence.PRESENT if risen else Presence.ABSENT, measured=True)
    baseline = levels.usual + levels.floor
    visibility = seen * profile / baseline
    stand_in = int(visibility.argmax())
    if visibility[stand_in] == 0:
        return EventEvidence(Presence.OPEN)

    rise = levels.rise(x[None])[0]
    size = max(float((rise[stand_in] - 1) / visibility[stand_in]), 0)
    expected = size * visibility  # the rise that an event of this size adds to each species
    unaffected = seen & (expected < 0.5 * rise)
    unaffected[stand_in] = False
    # A species counts only as far as it outruns stagnant air, and the stand-in's regular sources.
    outrun = rise / _background(model, stand_in, rise, unaffected)
    signs = (outrun >= TRACER_RISE) & (UNLIKE * expected >= rise - 1)
    substances = {substance_of(levels.names[j]) for j in np.flatnonzero(signs).tolist()}
    contradicted = bool((expected > UNLIKE * rise).any())

    hint = min(size * float(np.sqrt(UNLIKE)), most_of(mass) if mass and mass > 0 else np.inf)
    gained = _mass_gained(mass, len(x), surroundings)
    mass_is_up, several = UNLIKE * gained >= size, len(substances) > 1 and not contradicted
    # Mass that rose by far more than the event could bring is no proof of it.
    weighed = mass_is_up and gained <= UNLIKE * size
    if nearby := _size_in_neighbours(model, k, surroundings):
        if contradicted or not signs[stand_in]:
            return EventEvidence(Presence.OPEN, hinted=hint)
        # A stand-in has other sources too, so alone it cannot make the event much larger than it was seen.
        grown = several and (weighed or mass is None or np.isnan(mass))
        return EventEvidence(Presence.PRESENT, nearby=0.0 if grown else nearby)
    if not signs[stand_in]:
        return EventEvidence(Presence.ABSENT)
    if outrun[stand_in] < STAND_IN_RISE or (contradicted and not mass_is_up):
        return EventEvidence(Presence.ABSENT, hinted=hint if mass_is_up else 0.0)
    if several and weighed:
        return EventEvidence(Presence.PRESENT)
    return EventEvidence(Presence.OPEN if several or mass_is_up else Presence.ABSENT, hinted=hint)


def _background(model: SourceModel, stand_in: int, rise: Vector, unaffected: Mask) -> float:
    """The typical rise of all the `unaffected` species, or of the tracers of a source of the stand-in."""
    rivals = model.tracers[model.tracers[:, stand_in] & ~model.event_only]
    groups = [unaffected, *(rivals & unaffected)]
    return max([1.0, *(float(np.median(rise[group])) for group in groups if group.any())])


def _size_in_neighbours(model: SourceModel, k: int, surroundings: Surroundings) -> float:
    """The µg/m³ that the tracers showed in the last or the next hour that has them, if that is near; or 0."""
    around, row = surroundings()
    tracers, sizes = model.tracers[k], [0.0]
    species = around[:, : len(tracers)]
    for side in (species[max(row - NEARBY, 0) : row][::-1], species[row + 1 : row + NEARBY + 1]):
        nearest = side[(~np.isnan(side[:, tracers])).sum(axis=1) >= min(tracers.sum(), 2)][:1]
        if model.levels.risen_together(nearest, tracers).any():
            seen = tracers & ~np.isnan(nearest[0])
            excess = np.maximum(nearest[0] - model.levels.usual, 0)
            sizes.append(float(excess[seen].sum() / model.profiles.values[k, seen].sum()))
    return max(sizes)


def _mass_gained(mass: float | None, species: int, surroundings: Surroundings) -> float:
    """The µg/m³ by which the mass is above the day before, or 0 unless it is clearly up."""
    if mass is None:
        return 0.0
    before = masses_before(surroundings, species)
    usual = float(np.median(before[before > 0])) if (before > 0).any() else 0.0
    return mass - usual if mass >= MASS_RISE * usual + MASS_FLOOR else 0.0
