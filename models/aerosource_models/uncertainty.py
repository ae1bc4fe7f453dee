"""The uncertainty model: from hourly means to the values and uncertainties that a fit uses."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.observations import Observations
from aerosource_models.statistics import medians, quantiles

MODEL_ERROR = 0.1  # share of a value, added because a stated uncertainty covers counting noise only; chosen
LEAST_LEVEL = 0.8  # share of the fit, so that a value that drops out gains no weight by it; chosen
WEAK_FACTOR = 3.0  # on the uncertainty of a weak species, as in EPA PMF 5 (Norris et al., 2014)
WEAK_BELOW = 1.0  # S/N (Norris et al., 2014)
BAD_BELOW = 0.5  # S/N (Norris et al., 2014)
PEAK = 10.0  # times the detection limit, which the highest hours of an event tracer exceed; chosen
PEAK_HOURS = 3  # h above that; chosen
FILTER_HOURS = 6  # the shortest sample that is taken for a filter; chosen
SHARED_BY, LEAST_SHARING = 0.1, 4  # share and number of the filters with one value that is a limit; chosen
MOST_BELOW = 0.2  # share of the filters that may have been measured below such a value; chosen


@dataclass(frozen=True)
class Measurements:
    """Hourly means as the instruments gave them. Each attribute is hours × species.

    Attributes
    ----------
    values
        In µg/m³. NaN is missing.
    stated
        The uncertainty that the instrument stated, in µg/m³, or NaN.
    censored
        The share of the hour that was a non-detect with no number. That share counts as 0 in `values`.
    questionable
        True where the value is flagged as doubtful. Its uncertainty is then tripled.
    continues
        True in the later hours of a long sample (see `Observations`).
    length
        The number of hours that the cell's sample spans.
    """

    values: Matrix
    stated: Matrix
    censored: Matrix
    questionable: Mask
    continues: Mask
    length: Matrix

    def select(self, rows: Indices | slice = slice(None), columns: Indices | slice = slice(None)) -> Self:
        """Return these `rows` (hours) and `columns` (species), each given as positions or a slice.

        A long sample stays joined where its rows stay neighbours.
        """
        parts = {name: table[rows][:, columns] for name, table in vars(self).items()}
        joined = np.zeros(parts["continues"].shape, dtype=bool)
        if len(joined) > 1:
            at = np.arange(len(self.values))[rows]
            joined[1:] = parts["continues"][1:] & (at[1:] == at[:-1] + 1)[:, None]
        return type(self)(**parts | {"continues": joined})


class CellNoise(NamedTuple):
    """Some values, each with its `noise`, the `limit` up to which that is all, and a `factor` on both."""

    values: Matrix
    noise: Matrix
    limit: Matrix
    factor: Matrix

    def uncertainty(self, fitted: Matrix | None = None) -> Matrix:
        """Return it by the rules of `NoiseModel.observe`. That of a missing value means nothing."""
        level = (
            self.values if fitted is None else np.maximum((self.values + fitted) / 2, LEAST_LEVEL * fitted)
        )
        above = np.sqrt((MODEL_ERROR * level) ** 2 + self.noise**2)
        return np.where(level > self.limit, above, 5 / 6 * self.noise) * self.factor


@dataclass(frozen=True)
class NoiseModel:
    """The rules that give each value its uncertainty.

    Attributes
    ----------
    limit
        Each species' detection limit, in µg/m³.
    factor
        The factor on each species' uncertainty: 1 if strong, and more if it is downweighted.
    """

    limit: Vector
    factor: Vector

    def observe(self, measured: Measurements, fitted: Matrix | None = None) -> Observations:
        """Return the values and uncertainties for a fit.

        Above the detection limit, σ = √((0.1x)² + limit²). At or below it, σ is 5/6 of the limit, and a
        non-detect with no number is half of the limit. A stated uncertainty replaces the limit. Negative
        values are kept. The rules follow Polissar et al. (1998), as given in Hopke's guide to PMF.

        Parameters
        ----------
        measured
            Hours × species.
        fitted
            A fit of the same table, in µg/m³. If given, x in the rules is midway between the value and the
            fit. Otherwise a value that is low by chance weighs more than one that is high, and pulls the
            fit down. This step is the project's own.
        """
        noise = self.of(measured)
        return Observations.of(noise.values, noise.uncertainty(fitted), continues=measured.continues)

    def of(self, measured: Measurements) -> CellNoise:
        """Return the part of `observe` that does not depend on the fit."""
        unstated, hidden = np.isnan(measured.stated), measured.censored * self.limit
        return CellNoise(
            measured.values + hidden / 2,
            np.where(unstated, self.limit, np.sqrt(measured.stated**2 + hidden**2)),
            np.where(unstated, self.limit, -np.inf),
            np.where(measured.questionable, WEAK_FACTOR * self.factor, self.factor),
        )

    def at(self, level: Matrix) -> Matrix:
        """Return the uncertainty, in µg/m³, of values for which the instrument states none.

        Parameters
        ----------
        level
            Concentrations in µg/m³, with the species along the last axis.
        """
        return CellNoise(level, self.limit, self.limit, self.factor).uncertainty()

    def select(self, columns: Indices) -> Self:
        """Return the model of the species at the positions `columns`."""
        return type(self)(self.limit[columns], self.factor[columns])


def estimate_limits(measured: Measurements) -> Vector:
    """Estimate each species' detection limit from its values. The method is this project's own.

    If uncertainties are stated, the limit is that of the lowest values. Otherwise it is the largest of: the
    level at which values are censored, the noise among the lowest hours, a tenth of the median, and a
    hundredth of the mean. For filters it is also twice any value that many of them share: laboratories
    report a non-detect as half of its limit.

    Parameters
    ----------
    measured
        Consecutive hours × species.

    Returns
    -------
    Vector
        In the values' unit. NaN for a species with fewer than three different values.
    """
    numbers = np.where(measured.censored == 1, np.nan, measured.values)
    quartile, size = quantiles(numbers, 0.25), np.abs(numbers)
    of_stated = quantiles(np.where(numbers <= quartile, measured.stated, np.nan), 0.25)
    often_censored = (measured.censored == 1).sum(axis=0) / max(len(numbers), 1) > 0.01
    censored_at = np.where(often_censored, quantiles(numbers, 0.02), 0)
    # Second differences hold the noise, at √6 of its size, and little of a smooth signal.
    is_low = (numbers[:-2] + numbers[2:]) / 2 <= quartile
    noise = 1.4826 * medians(np.where(is_low, np.abs(np.diff(numbers, 2, axis=0)), np.nan)) / np.sqrt(6)
    limits = np.fmax.reduce([censored_at, noise, 0.1 * medians(size)])
    varied = (np.diff(np.sort(numbers, axis=0), axis=0) > 0).sum(axis=0) + 1 >= PEAK_HOURS
    of_filters = measured.length.max(axis=0, initial=0) >= FILTER_HOURS
    for j in np.flatnonzero(varied & np.isnan(of_stated)):
        substitute = _substitute(numbers[:, j], measured.length[:, j]) if of_filters[j] else 0.0
        limits[j] = max(limits[j], 2 * substitute, 0.01 * size[~np.isnan(size[:, j]), j].mean())
    return np.where(varied, np.where(np.isnan(of_stated), limits, of_stated), np.nan)


def _substitute(numbers: Vector, length: Vector) -> float:
    """The highest value that many filters have in common, or 0. Each filter fills several rows.

    Few measured values may lie below it. Otherwise it is a median that stands in for lost samples.
    """
    filters = ~np.isnan(numbers) & (length >= FILTER_HOURS)
    values, which = np.unique(numbers[filters], return_inverse=True)
    samples = np.bincount(which, 1 / length[filters]).round()
    shared = samples >= max(SHARED_BY * samples.sum(), LEAST_SHARING)
    is_low = np.cumsum(samples * ~shared) <= MOST_BELOW * samples.sum()
    return float(values[shared & is_low].max(initial=0))


def signal_to_noise(observations: Observations) -> Vector:
    """Return each species' signal-to-noise ratio, as EPA PMF 5 defines it (Norris et al., 2014).

    S/N is the mean of max(x/σ − 1, 0) over the samples.

    Parameters
    ----------
    observations
        Samples × species. Missing values are ignored, and a species with no value gets 0.
    """
    excess = np.maximum(observations.values / observations.uncertainty - 1, 0)
    return np.nansum(excess, axis=0) / np.maximum((~observations.missing).sum(axis=0), 1)


def grade_species(observations: Observations, limits: Vector) -> Vector:
    """Grade each species as strong, weak or bad by its S/N (Paatero and Hopke, 2003; Norris et al., 2014).

    This project adds one rule: a bad species is kept as weak if it has clear peaks, because those mark
    events.

    Parameters
    ----------
    observations
        Samples × species.
    limits
        Each species' detection limit, in the values' unit.

    Returns
    -------
    Vector
        The factor on each species' uncertainty: 1 if strong, 3 if weak, and NaN if bad.
    """
    ratio = signal_to_noise(observations)
    has_peaks = (observations.values > PEAK * limits).sum(axis=0) >= PEAK_HOURS
    return np.select([ratio >= WEAK_BELOW, (ratio >= BAD_BELOW) | has_peaks], [1.0, WEAK_FACTOR], np.nan)
