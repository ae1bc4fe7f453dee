"""Keep an hour's sources from far exceeding its measured mass. The rule is this project's own.

A source's mass is mostly scaled up from a few species, so a plume or a faulty species can make it larger
than all that is in the air. But the mass monitor may be the one at fault, and then it must not decide.
"""

import numpy as np
import scipy

from aerosource_models.apportionment.gap_filling import Surroundings
from aerosource_models.arrays import Vector

MASS_ERROR, MASS_FLOOR = 0.05, 1.0  # of an hourly mass monitor: a share of its value, and µg/m³; chosen
# The sources may add up to this multiple of the mass, plus these µg/m³. It allows for the volatile mass that
# a monitor loses, and for its noise in clean air; chosen.
MOST_OF_MASS, MASS_ALLOWANCE = 1.3, 3.0
RECENT = 24  # h that give the level of the mass before an hour; chosen


def most_of(mass: float) -> float:
    """Return the most that the sources can be, in µg/m³, if a sound monitor measured this `mass`."""
    return MOST_OF_MASS * mass + MASS_ALLOWANCE


def masses_before(surroundings: Surroundings, species: int) -> Vector:
    """Return the measured mass in the 24 hours before one, in µg/m³.

    Parameters
    ----------
    surroundings
        Gives the hours around it. At a station with a mass monitor, the mass is the first of the conditions.
    species
        The number of columns before the conditions.
    """
    around, row = surroundings()
    return around[max(row - RECENT, 0) : row, species]


def mass_limit(mass: float, species: Vector, sources: Vector) -> float:
    """Return the most that an hour's sources may add up to, in µg/m³: infinity if the mass is in doubt.

    The mass is in doubt if it is missing or not positive, or if the chemistry exceeds the limit even
    without its largest part: one species or source can be wrong, but hardly all of them.

    Parameters
    ----------
    mass
        As measured.
    species
        What each species adds to the mass. NaN is missing.
    sources
        The contributions of the sources that are measured.
    """
    limit = most_of(mass)
    shown = max(np.sort(np.nan_to_num(parts))[:-1].sum() for parts in (species, sources))
    return limit if mass > 0 and shown <= limit else np.inf


def shares_within(limit: float, contributions: Vector, variance: Vector) -> Vector:
    """Return the share of each source that is kept, so that together they do not exceed a limit.

    A small excess is taken from each in proportion to its variance, as in least squares. The form is
    exponential, so that a large excess makes none negative.

    Parameters
    ----------
    limit, contributions
        In µg/m³.
    variance
        Of each contribution.
    """
    if contributions.sum() <= limit:
        return np.ones(len(contributions))
    softness = variance / np.maximum(contributions, 1e-300) * (contributions > 0)
    softness = np.maximum(softness / softness.max(), 1e-9)
    pull = scipy.optimize.brentq(lambda log: contributions @ np.exp(-np.exp(log) * softness) - limit, -50, 50)
    return np.exp(-np.exp(pull) * softness)
