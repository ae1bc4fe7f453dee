"""Fill the species that a library leaves out, such as those of an analyser that seldom ran.

No profile holds them, so they are imputed from all else that the station measures (see `imputation`).
"""

from functools import cached_property

import numpy as np

from aerosource_models.apportionment.gap_filling import Surroundings
from aerosource_models.apportionment.imputation import REACH, Imputer
from aerosource_models.arrays import Matrix, Vector
from aerosource_models.statistics import INTERVAL
from aerosource_models.uncertainty import Measurements, NoiseModel, estimate_limits

# Stronger than for a library's species, as a few days must do for training. Tuned on the Taichung winter.
RIDGES = (0.3, 3.0)


class LeftOutFiller:
    """Fills the left-out species in the hours that share one training window.

    Parameters
    ----------
    training
        The window's consecutive hours × the left-out species.
    predictors
        The same hours as `Imputer` takes them: the library's species, and then the conditions.
    limits
        Each left-out species' detection limit in µg/m³, or NaN if it is to be estimated from the window.
    """

    def __init__(self, training: Measurements, predictors: Matrix, limits: Vector) -> None:
        limits = np.where(np.isnan(limits), estimate_limits(training), limits)
        self.noise = NoiseModel(limits_or_guess(limits, training.values), np.ones(len(limits)))
        self._training = self.table(training, predictors)

    def table(self, measured: Measurements, predictors: Matrix) -> Matrix:
        """Return some hours as `fill` takes its surroundings. The parameters are like the class's."""
        return np.hstack([self.noise.observe(measured).values, predictors])

    @cached_property
    def _imputer(self) -> Imputer:
        return Imputer(self._training, self.noise.limit, RIDGES)

    def fill(self, surroundings: Surroundings) -> Matrix:
        """Return an hour's missing species, in µg/m³: 3 × species, the value and its 90% interval.

        A species is NaN if the hour has it, or if the window has it in fewer than 48 hours.

        Parameters
        ----------
        surroundings
            Gives the hours around this one, as `table` does.
        """
        around, row = surroundings()
        return self._imputer.impute(around[: row + REACH + 1], row).bounds


def limits_or_guess(limits: Vector, values: Matrix) -> Vector:
    """Return the detection limits, with a tenth of its largest value for a species that has none.

    A species that was never detected has no size either, and stays NaN.

    Parameters
    ----------
    limits
        In µg/m³, or NaN.
    values
        Hours × species, in µg/m³. A non-detect is 0.
    """
    size = np.fmax.reduce(np.abs(values), axis=0, initial=0)
    return np.where(np.isnan(limits) & (size > 0), 0.1 * size, limits)


def with_noise(limits: Vector, measured: Measurements) -> Matrix:
    """Return measured values with the 90% intervals of their noise: hours × 3 × species, in µg/m³.

    Parameters
    ----------
    limits
        In µg/m³. Where one is NaN, it is guessed in each hour, as by `limits_or_guess`.
    measured
        Hours × the species.
    """
    noise = NoiseModel(limits_or_guess(limits, measured.values[None]), np.ones(len(limits))).of(measured)
    return noise.values[:, None] + INTERVAL * noise.uncertainty()[:, None]
