"""Judge a day's mass against a daily limit. The report and the alerts both follow this.

A day needs 75% of its hours, as in Directive 2008/50/EC, annex XI. Its mean is rounded half up before it is
compared, as in 40 CFR part 50, appendix K, but to the limit's last digit. docs/methods/episodes.md says how
this differs from each law. The rule for a day that is on course is this project's own.
"""

from enum import StrEnum

import numpy as np

from aerosource_models.apportionment.means import LEAST_CAPTURE
from aerosource_models.arrays import Vector

# A day is on course once this share of its hours is measured, if it would pass the limit even though its
# remaining hours had only the second share of its mean so far; chosen.
SEEN_SHARE, REST_SHARE = 0.5, 0.5
DECIMALS = 4  # of µg/m³ that are kept of a mean, so that floating-point error decides nothing


class Verdict(StrEnum):
    """How a day stands against its limit."""

    OVER = "over"
    WITHIN = "within"
    ON_COURSE = "on course"
    OPEN = "open"  # it is not over yet, and not on course
    TOO_FEW_HOURS = "too few hours"


def least_exceedance(limit: float) -> float:
    """Return the lowest mean that is over a `limit` once it is rounded: 35.5 for 35, and 37.55 for 37.5."""
    decimals = len(np.format_float_positional(limit, trim="-").partition(".")[2])
    return round(limit + 0.5 / 10**decimals, decimals + 1)


def judge_day(mass: Vector, length: int, limit: float, to_come: int = 0) -> Verdict:
    """Return how a day stands against a limit on its mean.

    A day is over the limit, however few of its hours are measured, if it would be so with zero in the others.

    Parameters
    ----------
    mass
        The day's hourly values so far, in µg/m³. NaN is missing, and such hours may also be left out.
    length
        The day's number of hours: 23 or 25 when the clocks change.
    limit
        In µg/m³.
    to_come
        How many of its hours have not yet ended.
    """
    measured, total = int((~np.isnan(mass)).sum()), float(np.nansum(mass))

    def exceeds(mean: float) -> bool:
        return round(mean, DECIMALS) >= least_exceedance(limit)

    if exceeds(total / length):
        return Verdict.OVER
    if measured + to_come < LEAST_CAPTURE * length:
        return Verdict.TOO_FEW_HOURS
    if not to_come:
        return Verdict.OVER if exceeds(total / measured) else Verdict.WITHIN
    if measured < SEEN_SHARE * length:
        return Verdict.OPEN
    expected = (total + to_come * REST_SHARE * total / measured) / (measured + to_come)
    return Verdict.ON_COURSE if exceeds(expected) else Verdict.OPEN
