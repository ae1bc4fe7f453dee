"""Find event hours, such as fireworks or plumes, from the readings alone.

Profiles are fitted without them. The rules are this project's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from aerosource_models.arrays import Mask, Matrix, Vector
from aerosource_models.chemistry import identify
from aerosource_models.statistics import quantiles

# Robust standard deviations of the logarithm above its median, at which a species is unusual; chosen.
EVENT_SPREADS = 4.0
LEAST_SPREAD = 0.25  # the least such deviation; chosen
TRACER_RISE = 2.2  # times the baseline; chosen
LONGEST_GAP = 24  # h between two hours of fireworks, in which their smoke is taken to linger; chosen
FIREWORKS_TRACERS = ("Sr", "Ba", "Bi")  # colourants and crackle; K alone may be wood smoke
# What pyrotechnics leave in the air: the oxidiser, the fuel and the colourants.
FIREWORKS_SPECIES = (*FIREWORKS_TRACERS, "K", "S", "SO4", "Cl", "Mg", "Al", "Ti", "Cu", "Sb", "Pb")
_DUST_AND_WEAR = ("Fe", "Ca")  # brakes and soil bring Ba and Sr along with these


@dataclass(frozen=True)
class Levels:
    """Each species' baseline, and its threshold for events, in µg/m³.

    Attributes
    ----------
    names
        The species.
    usual
        The baseline: the median concentration.
    unusual
        The threshold above which a value may belong to an event.
    floor
        Added to values before a ratio or a logarithm is taken, to keep noise out. It is the detection
        limit.
    """

    names: tuple[str, ...]
    usual: Vector
    unusual: Vector
    floor: Vector

    @classmethod
    def of(cls, names: Sequence[str], values: Matrix, floor: Vector) -> Self:
        """Estimate the levels from the median and the upper quartile of each species' logarithm.

        Parameters
        ----------
        names
            The species.
        values
            Hours × species, in µg/m³. NaN is ignored.
        floor
            Each species' detection limit, in µg/m³.
        """
        logs = np.log(np.maximum(values, 0) + floor)
        median, quartile = quantiles(logs, 0.5), quantiles(logs, 0.75)
        spread = np.maximum((quartile - median) / 0.6745, LEAST_SPREAD)
        usual = np.maximum(np.exp(median) - floor, 0)
        return cls(tuple(names), usual, np.exp(median + EVENT_SPREADS * spread) - floor, floor)

    def having(self, formulas: Sequence[str]) -> Mask:
        """Return which species have one of these `formulas`, as `chemistry.identify` writes them."""
        return np.array([identify(name).formula in formulas for name in self.names], dtype=bool)

    def rise(self, values: Matrix) -> Matrix:
        """Return the ratio of `values` (hours × species, in µg/m³) to the baseline.

        The floor is added to both.
        """
        return (np.maximum(values, 0) + self.floor) / (self.usual + self.floor)

    def fireworks_tracers(self) -> Mask:
        """Return which species are tracers of fireworks.

        Two are needed, so potassium stands in where the station has only one colourant. With fewer than
        two, none is marked.
        """
        tracers = self.having(FIREWORKS_TRACERS)
        if tracers.sum() == 1:
            tracers |= self.having(["K"]) & (np.cumsum(self.having(["K"])) == 1)
        return tracers & (tracers.sum() > 1)

    def risen_together(self, values: Matrix, tracers: Mask) -> Mask:
        """Return the hours in which two of the tracers (or the only one) rose, and by more than dust did.

        Parameters
        ----------
        values
            Hours × species, in µg/m³.
        tracers
            For each species, whether it is a tracer of the event.
        """
        rise = self.rise(values)
        background = np.fmax.reduce(rise[:, self.having(_DUST_AND_WEAR) & ~tracers], axis=1, initial=1)
        risen = (rise[:, tracers] >= TRACER_RISE * np.sqrt(background)[:, None]) & (
            rise[:, tracers] >= TRACER_RISE / 1.5 * background[:, None]
        )
        return risen.sum(axis=1) >= np.clip(tracers.sum(), 1, 2)

    def event_hours(self, values: Matrix) -> Mask:
        """Return the event hours.

        These are the hours with two unusual species or with fireworks, the gaps of up to a day between
        fireworks, and one hour on each side.

        Parameters
        ----------
        values
            Consecutive hours × species, in µg/m³.
        """
        return self.fireworks_hours(values) | _widened((values > self.unusual).sum(axis=1) >= 2)

    def fireworks_hours(self, values: Matrix) -> Mask:
        """Return those of the `event_hours` that fireworks cause."""
        hours = self.risen_together(values, self.fireworks_tracers())
        for last, following in pairwise(np.flatnonzero(hours)):
            hours[last:following] |= following - last <= LONGEST_GAP
        return _widened(hours)


def _widened(hours: Mask) -> Mask:
    return hours | np.append(hours[1:], False) | np.append(False, hours[:-1])
