"""Means over a period whose parts add up to its mass. Every published mean of a source comes from here.

The rule for gaps and the intervals are this project's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from aerosource_models.apportionment.gap_weights import gap_weights
from aerosource_models.apportionment.mass_limit import MASS_ERROR
from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.statistics import Z90, interval, variance_of

LEAST_CAPTURE = 0.75  # share of a period's hours that must have a value, as air-quality rules commonly ask
# Hours for which a measured hour's error lasts, as real profiles wander with the weather; chosen.
MEASURED_AUTOCORRELATION = 6
# Hours, likewise for an inferred hour, and for a source's level while it has no value; chosen.
INFERRED_AUTOCORRELATION = 24
BRIEF = 3  # h; the longest gap whose values come mainly from the hours around it; chosen
PRECISION = 1e-5  # share of the mass, below which a remainder comes from storing hours in single precision


@dataclass(frozen=True)
class Period:
    """The hours to average, in order, with a row for each, also if it is empty. NaN is no value.

    Attributes
    ----------
    contributions
        Hours × 3 × columns, in µg/m³: the value, lower end and upper end of each source, and last of the
        unexplained mass. A source that an hour's library lacks is zero.
    mass
        Of each hour, in µg/m³.
    inferred
        Hours × columns. True where the value is inferred.
    event_only
        For each column, whether it is a source that is present only in events.
    cycles
        As for `gap_weights`: the hour of the day, and the month.
    lasting
        Hours × columns, from `lasting_variance`. It widens the intervals.
    monitored
        Whether the mass is measured. If not, it is the sum of the species.
    due
        The hours in which a sample was due, against which capture is counted. By default, all.
    beyond
        The number of further hours that were due, but lie outside the record or are still to come.
    sample_hours
        How many hours one sample spans, as a filter does. They have one error, which does not average away.
    """

    contributions: Matrix
    mass: Vector
    inferred: Mask
    event_only: Mask
    cycles: Sequence[Indices]
    lasting: Matrix | float = 0.0
    monitored: bool = True
    due: Mask | None = None
    beyond: int = 0
    sample_hours: int = 1


@dataclass(frozen=True)
class MassBalance:
    """A period's mean mass and its parts, in µg/m³. Where there is a mass, the parts with a value sum to it.

    Attributes
    ----------
    bounds
        3 × columns: the mean, and the ends of its 90% interval. NaN for a column with too few values.
        If the other means exceed the mass, the unexplained mass is given all the same, as it holds that
        excess. It has no interval if no hour has a value.
    mass
        NaN if too few hours have one. A measured mass has its plain mean, by which limits are judged.
    not_apportioned
        What no column holds: the columns that have no mean, and the mass by which the hours without a
        value exceed the others. It is never negative.
    capture, mass_capture
        The share of the due hours in which each column, and the mass, has a value.
    counted
        The hours that the means are of.
    """

    bounds: Matrix
    mass: float
    not_apportioned: float
    capture: Vector
    mass_capture: float
    counted: Mask


def mass_balance(period: Period, least_capture: float = LEAST_CAPTURE) -> MassBalance:
    """Return the means of a period's sources, unexplained mass and mass, all over the same hours.

    Those are the hours that have a mass. Where a source has no value in some of them, it is taken to be as
    in like hours, or lower in proportion if the mass was lower. Any further mass is not apportioned. If the
    mass is missing in over a quarter of the hours with a result, the sources are averaged without it.

    Parameters
    ----------
    period
        Its hours.
    least_capture
        The share of the due hours that must have a value. It decides which means are given, and changes none.
    """
    value, has_mass = period.contributions[:, 0], ~np.isnan(period.mass)
    known = ~np.isnan(value)
    known[:, -1] &= has_mass
    with_result = has_mass | known.any(axis=1)
    balanced = has_enough_mass(period.mass[with_result])
    counted = has_mass if balanced else with_result
    hour_weights = counted.astype(float)
    if not (balanced and period.monitored):
        due = counted | (True if period.due is None else period.due)
        hour_weights[due] = gap_weights(counted[due, None], [each[due] for each in period.cycles])[:, 0]
    mass = float(np.average(period.mass[counted], weights=hour_weights[counted])) if balanced else np.nan
    hour_weights /= max(hour_weights.sum(), 1e-300)
    weights = _weights_of_columns(period, known, counted, hour_weights, balanced)
    mean, variance = _means_of_columns(period, weights)
    mean[~(known & counted[:, None]).any(axis=0)] = np.nan

    rest = mass - np.nansum(mean)
    if np.isnan(mean[-1]):
        variance[-1] = np.nan
    if not rest > PRECISION * abs(mass):  # sources in excess of the mass are negative unexplained mass
        mean[-1] = np.nan_to_num(mean[-1]) + rest
    unexplained = mean[-1]
    captured = capture_of(np.column_stack([known, has_mass]), period.due, period.beyond)
    mean[captured[:-1] < least_capture] = np.nan
    if captured[-1] < least_capture:
        mass = np.nan
    if mass - np.nansum(mean) < -PRECISION * abs(mass):
        mean[-1] = unexplained
    rest = mass - np.nansum(mean)
    bounds = interval(np.maximum(mean, 0), variance)
    error = Z90 * np.sqrt(variance[-1])
    bounds[:, -1] = mean[-1] + np.array([0, -error, error])
    left = 0.0 if abs(rest) <= PRECISION * abs(mass) else float(rest)
    return MassBalance(bounds, mass, left, captured[:-1], float(captured[-1]), counted)


def has_enough_mass(mass: Vector) -> bool:
    """Return whether enough of some hours or samples have a `mass` for their means to be of those alone."""
    return bool((~np.isnan(mass)).sum() >= max(LEAST_CAPTURE * len(mass), 1))


def not_apportioned(values: Matrix, mass: Vector) -> Vector:
    """Return the mass of each hour that is left open, because a source has no value. It is NaN in the others.

    Where the other sources exceed the mass, it is negative: see `hourly_parts`.

    Parameters
    ----------
    values
        Hours × columns, in µg/m³: the sources, and then the unexplained mass.
    mass
        Of each hour.
    """
    return np.where(np.isnan(values[:, -1]), mass - np.nansum(values, axis=1), np.nan)


def hourly_parts(values: Matrix, mass: Vector) -> Matrix:
    """Return the `values` and, in a further column, what is not apportioned. Each row sums to its `mass`.

    As in a mean, sources in excess of the mass are negative unexplained mass.
    """
    rest = not_apportioned(values, mass)
    unexplained = np.where(rest < 0, rest, values[:, -1])
    return np.column_stack([values[:, :-1], unexplained, np.where(rest < 0, np.nan, rest)])


def capture_of(known: Mask, due: Mask | None = None, beyond: int = 0) -> Vector:
    """Return each column's data capture: the share of the due hours in which it has a value.

    Parameters
    ----------
    known
        Hours × columns. True where there is a value.
    due, beyond
        As in `Period`.
    """
    when_due = known if due is None else known[due]
    return when_due.sum(axis=0) / max(len(when_due) + beyond, 1)


def rounded_shares(parts: Vector, whole: float, decimals: int = 1) -> Vector:
    """Return the parts in percent of the whole, rounded by the largest remainder so that they make 100.

    Parameters
    ----------
    parts
        They sum to the whole, and may be negative. NaN has no share.
    whole
        Unless it is positive, no part has a share.
    decimals
        Of the percentages.
    """
    if not whole > 0:
        return np.full(len(parts), np.nan)
    steps = 10**decimals
    exact = 100 * steps * parts / whole
    rounded = np.floor(exact)
    lacking = round(np.nansum(exact) - np.nansum(rounded))
    rounded[np.argsort(rounded - exact, kind="stable")[:lacking]] += 1
    return rounded / steps + 0.0  # never -0


def lasting_variance(values: Matrix, mixing: Matrix) -> Matrix:
    """Return the part of each hour's variance that comes from the profiles, and so does not average away.

    Rotations cancel in the unexplained mass. It keeps the error of the sources' scale and of the measured
    mass.

    Parameters
    ----------
    values
        Hours × columns, in µg/m³: the sources, and then the unexplained mass.
    mixing
        Sources × sources (see `Profiles`).

    Returns
    -------
    Matrix
        Hours × columns, in (µg/m³)².
    """
    sources = np.nan_to_num(values[:, :-1])
    own_scale = np.maximum(2 * np.diag(mixing) - mixing.sum(axis=1), 0)
    rest = sources**2 @ own_scale + (MASS_ERROR * np.nansum(values, axis=1)) ** 2
    return np.column_stack([sources**2 @ mixing, rest])


def species_mean(
    hourly: Matrix, filled: Mask, hours: int, weights: Matrix | None = None, sample_hours: int = 1
) -> Matrix:
    """Return 3 × species: each one's mean over a period, and the ends of its 90% interval.

    A measured value may be negative. The interval leaves out the error of calibration, which is not known.

    Parameters
    ----------
    hourly
        Hours × 3 × species, in µg/m³: the value, lower end and upper end. NaN is no value.
    filled
        Hours × species. True where the value is filled.
    hours
        The length of the whole period. Hours with no value widen the interval.
    weights
        Hours × species, such as from `gap_weights`. By default, all values count alike.
    sample_hours
        As in `Period`.
    """
    value, lower, upper = hourly.transpose(1, 0, 2)
    total = ((upper - lower) / (2 * Z90)) ** 2
    expected = value + _above_the_median(value, total, filled)
    share = ~np.isnan(value) * (1.0 if weights is None else weights)
    share = share / np.maximum(share.sum(axis=0), 1e-300)
    mean, variance = _moments(expected, total, np.zeros_like(total), filled, hours, share, sample_hours)
    return np.where(share.any(axis=0), mean + np.outer([0, -Z90, Z90], np.sqrt(variance)), np.nan)


def _weights_of_columns(
    period: Period, known: Mask, counted: Mask, hour_weights: Vector, balanced: bool
) -> Matrix:
    """Hours × columns: each value's weight for its own hour, and for the gaps in which it stands in."""
    known, hour, weights = known[counted], hour_weights[counted, None], np.zeros(known.shape)
    own = hour * known
    like = hour * gap_weights(known, [each[counted] for each in period.cycles])
    for_gaps = like / np.maximum(like.sum(axis=0), 1e-300) - own
    kept = 1.0 * ~period.event_only  # an event is not assumed where it was not seen
    if balanced:
        found, assumed = period.mass[counted] @ (hour - own), period.mass[counted] @ for_gaps
        kept *= np.clip(np.divide(found, assumed, out=np.ones(len(kept)), where=assumed > 0), 0, 1)
    weights[counted] = own + kept * for_gaps
    return weights


def _means_of_columns(period: Period, weights: Matrix) -> tuple[Vector, Vector]:
    hourly, inferred = period.contributions, period.inferred
    value = hourly[:, 0]
    total = variance_of(np.maximum(hourly, 0).transpose(1, 0, 2))
    total[:, -1] = ((hourly[:, 2, -1] - value[:, -1]) / Z90) ** 2
    lasting = np.minimum(period.lasting, total)
    lift = _above_the_median(value, total - lasting, inferred)
    lift[:, -1] = -lift[:, :-1].sum(axis=1)
    return _moments(
        value + lift, total, lasting, inferred, len(value) + period.beyond, weights, period.sample_hours
    )


def _above_the_median(value: Matrix, variance: Matrix, inferred: Mask) -> Matrix:
    """By how much the expected value exceeds an inferred one. A gap of every day would add that up to a bias.

    A brief gap is bridged in logarithms, which gives a median m. The mean is m·exp(σ²/2), about √(m² + s²)
    for an error of s = m·σ. In a long gap the baseline leads, which is a mean already.
    """
    if not inferred.any():
        return np.zeros(value.shape)
    gaps = np.pad(inferred | np.isnan(value), ((1, 1), (0, 0)))
    long = scipy.ndimage.binary_opening(gaps, np.ones((BRIEF + 1, 1), dtype=bool))[1:-1]
    return np.where(inferred & ~long & (value > 0), np.sqrt(value**2 + variance) - value, 0)


def _moments(
    value: Matrix,
    total: Matrix,
    lasting: Matrix,
    inferred: Mask,
    hours: int,
    share: Matrix,
    sample_hours: int,
) -> tuple[Vector, Vector]:
    """Each column's mean and its variance, if each value has this `share` in it.

    `lasting` is the part of each hour's `total` variance that all have in common.
    """
    mean, variance = np.nansum(share * value, axis=0), np.nansum(share * np.sqrt(lasting), axis=0) ** 2
    for kind, autocorrelation in (
        (~inferred, MEASURED_AUTOCORRELATION),
        (inferred, INFERRED_AUTOCORRELATION),
    ):
        correlated_hours = np.minimum(max(autocorrelation, sample_hours), kind.sum(axis=0))
        variance += np.nansum(share**2 * (total - lasting) * kind, axis=0) * correlated_hours
    count = (share > 0).sum(axis=0)
    absent, spread = hours - count, np.nansum(share * (value - mean) ** 2, axis=0)
    return mean, variance + spread * absent * np.minimum(INFERRED_AUTOCORRELATION, absent) / (
        hours * np.maximum(count, 1)
    )
