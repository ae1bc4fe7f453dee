"""A station's sources as arrays: all that is needed to apportion an hour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.event_hours import Levels
from aerosource_models.statistics import Z90
from aerosource_models.uncertainty import NoiseModel

# Share of a source's standard deviation, up to which its error counts as measured; chosen.
MEASURED_WITHIN = 0.5
PRIOR_WIDTH = 1.5  # times its standard deviation, within which an unmeasured source is held; chosen
MOST_PATTERNS = 256  # of gaps, whose errors a model remembers


@dataclass(frozen=True)
class Profiles:
    """Source profiles with their errors.

    Attributes
    ----------
    values
        Sources × species, in µg of the species per µg of the source.
    deviation
        The standard deviation of each cell, in the same unit.
    mixing
        Sources × sources: how errors in the profiles move mass between sources. ``mixing[l, k]`` is the
        variance of the share of source l's mass that might belong to source k. The diagonal is the relative
        variance of each source's own scale.
    """

    values: Matrix
    deviation: Matrix
    mixing: Matrix

    @property
    def bounds(self) -> Matrix:
        """The values, and the lower and upper ends of their 90% intervals: 3 × sources × species."""
        reach = Z90 * self.deviation
        return np.array([self.values, np.maximum(self.values - reach, 0), self.values + reach])

    @classmethod
    def pooled(cls, windows: Sequence[Self]) -> Self:
        """Return the mean profiles of several rolling windows, with the variance within and between them.

        Parameters
        ----------
        windows
            Profiles of the same sources and species, on one scale.
        """
        values = np.array([window.values for window in windows])
        within = np.mean([window.deviation**2 for window in windows], axis=0)
        mixing = np.mean([window.mixing for window in windows], axis=0)
        return cls(values.mean(axis=0), np.sqrt(within + values.var(axis=0)), mixing)


@dataclass(frozen=True)
class SourceModel:
    """A library's sources and species, as arrays.

    Attributes
    ----------
    profiles
        Sources × species, with their errors.
    mean, spread
        The mean and the standard deviation of each source's contribution, in µg/m³.
    tracers
        Sources × species. True where the species marks the source.
    event_only
        For each source, whether it is zero unless its tracers have risen. The others are *regular*.
    noise
        Each species' detection limit and weight.
    scatter
        The typical size of each species' scaled residuals: 1 if its uncertainty explains them.
    levels
        Each species' baseline, and its threshold for events.
    counted
        The µg that a µg of each species adds to the measured mass. It is 1, or 0 if another species counts
        the same substance. After an instrument is swapped, it also undoes the calibration factor.
    """

    profiles: Profiles
    mean: Vector
    spread: Vector
    tracers: Mask
    event_only: Mask
    noise: NoiseModel
    scatter: Vector
    levels: Levels
    counted: Vector

    @cached_property
    def typical_uncertainty(self) -> Vector:
        """The uncertainty of each species at its baseline, in µg/m³."""
        return self.noise.at(self.levels.usual)

    def select(self, columns: Indices) -> Self:
        """Return the model with only the species at the positions `columns`."""
        profiles, levels = self.profiles, self.levels
        names = tuple(levels.names[j] for j in columns.tolist())
        return replace(
            self,
            profiles=Profiles(profiles.values[:, columns], profiles.deviation[:, columns], profiles.mixing),
            tracers=self.tracers[:, columns],
            noise=self.noise.select(columns),
            scatter=self.scatter[columns],
            levels=Levels(names, levels.usual[columns], levels.unusual[columns], levels.floor[columns]),
            counted=self.counted[columns],
        )

    def dominated_by(self, events: Mask) -> Mask:
        """Return the species to which some sources, at their mean, add more than the baseline.

        Parameters
        ----------
        events
            For each source, whether it is one of those.
        """
        return (events * self.mean) @ self.profiles.values > self.levels.usual + self.levels.floor

    def relative_error(self, measured: Mask) -> Vector:
        """Return each source's standard error in a typical hour, as a share of its own standard deviation.

        The other sources are taken to stay within their normal range.

        Parameters
        ----------
        measured
            For each species, whether the hour has a value.
        """
        if (errors := self._errors.get(measured.tobytes())) is None:
            errors = self._relative_error(measured)
            if len(self._errors) < MOST_PATTERNS:
                self._errors[measured.tobytes()] = errors
        return errors

    @cached_property
    def _errors(self) -> dict[bytes, Vector]:
        return {}

    def _relative_error(self, measured: Mask) -> Vector:
        design = (self.profiles.values / (self.typical_uncertainty * self.scatter))[:, measured]
        design = design * self.spread[:, None] * ~self.event_only[:, None]
        prior = 1 / PRIOR_WIDTH**2
        variance = np.diag(np.linalg.inv(design @ design.T + prior * np.eye(len(design))))
        return 1 / np.sqrt(np.maximum(1 / variance - prior, 1e-12))

    def measured_by(self, measured: Mask) -> Mask:
        """Return the regular sources that some species determine well, or nearly as well as all would.

        Parameters
        ----------
        measured
            For each species, whether the hour has a value.
        """
        limit = np.maximum(MEASURED_WITHIN, 1.2 * self.relative_error(np.ones_like(measured)))
        return (self.relative_error(measured) <= limit) & ~self.event_only


def explained_shares(profiles: Matrix, mean: Vector) -> Matrix:
    """Return the share of each species' fitted mass that each source holds, as sources × species.

    Parameters
    ----------
    profiles
        Sources × species.
    mean
        Each source's mean contribution, on the scale of the profiles.
    """
    held = profiles * mean[:, None]
    return held / np.maximum(held.sum(axis=0), np.finfo(float).tiny)
