"""The directions from which a source comes, with intervals. The method is this project's own.

The logarithm of the concentration is freed of its slow level, its daily cycle and the wind's speed. Then one
or two von Mises peaks are fitted to it by direction. A peak counts only if it explains far more than peaks do
when the series is shifted against the wind by whole days, which keeps both autocorrelations and daily cycles.
"""

from dataclasses import dataclass

import numpy as np

from aerosource_models.answers.levels import harmonics, ridge, slow_level
from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.statistics import Z90
from aerosource_models.wind import CALM, angle_between

# These are chosen, and checked on simulations by benchmarks/answers.py.
LEAST_DAYS, LEAST_HOURS = 14, 200  # with a value and a wind
OFFSET = 0.2  # times the mean, added before the logarithm
LEVEL_STEP = 14  # days
STEP = 2  # degrees between the bearings that are tried
SHARPNESS = 1, 2, 4, 8, 16, 32, 64  # von Mises' κ; the peaks are 110° to 17° wide at half their height
LEAST_SHIFT, MOST_SHIFTS = 3, 120  # days, and their number
BEYOND_CHANCE = 4.5  # times what the best peak explains after a shift, on average
LEAST_RATIO = 1.3  # of the concentration in a peak's sector to that in other winds
NEAR, LEAST_NEAR_HOURS, LEAST_NEAR_DAYS = 20, 20, 5  # the wind must have come from within so many degrees
DIP = 0.8  # share of the lower of two peaks, below which the valley between them lies
BLOCK_DAYS, DRAWS = 2, 300  # of the bootstrap
VANE_ERROR = 4.0  # degrees; deviation of a vane's alignment, and of a plume's path from the station's wind
WIDEST = 45.0  # degrees on each side; a bearing with a wider interval is none

_ANGLES = np.arange(0.0, 360, STEP)
_CENTRES, _KAPPAS = (each.ravel() for each in np.meshgrid(_ANGLES, SHARPNESS))
_PEAKS = np.exp(_KAPPAS[:, None] * (np.cos(np.radians(_ANGLES - _CENTRES[:, None])) - 1))
_PEAKS = (_PEAKS - _PEAKS.min(axis=1, keepdims=True)) / np.ptp(_PEAKS, axis=1, keepdims=True)
_COARSE = np.flatnonzero(_CENTRES % 10 == 0)  # among which pairs are searched


@dataclass(frozen=True)
class Bearing:
    """A direction from which the wind brings a source, in degrees from north.

    Attributes
    ----------
    degrees
        The middle of the peak.
    reach
        Half the width of its 90% interval.
    width
        Of the peak, at half its height. A single stack gives a narrow one, and a town or a coast a wide one.
    ratio
        The concentration within that width over that in other winds, at like speeds and hours.
    hours
        In which the wind came from within it.
    """

    degrees: float
    reach: float
    width: float
    ratio: float
    hours: int

    @property
    def lower(self) -> float:
        """The interval runs clockwise from here, and may pass north."""
        return (self.degrees - self.reach) % 360

    @property
    def upper(self) -> float:
        return (self.degrees + self.reach) % 360


def bearings_of(values: Vector, direction: Vector, speed: Vector, hours: Indices) -> list[Bearing] | None:
    """Return a series' bearings: none, one or two, the strongest first. None if it has too few hours.

    Parameters
    ----------
    values
        Concentrations, in any unit. NaN is missing.
    direction, speed
        The wind, in degrees and m/s. Calm hours are left out.
    hours
        The number of each row's hour, ascending.
    """
    known = ~np.isnan(values) & ~np.isnan(direction) & ~(speed < CALM)
    if known.sum() < LEAST_HOURS or len(np.unique(hours[known] // 24)) < LEAST_DAYS:
        return None
    if not values[known].mean() > 0 or not np.ptp(values[known]):
        return []
    series = _Series(np.maximum(values[known], 0), direction[known], speed[known], hours[known])
    chance = series.by_chance()
    peaks = series.best_peaks(chance)
    found = [series.bearing(peak, [each for each in peaks if each != peak]) for peak in peaks]
    return sorted(filter(None, found), key=lambda each: -each.ratio)


class _Series:
    """The usable hours. `y` is what their level, hour and wind speed leave of the logarithm."""

    def __init__(self, values: Vector, direction: Vector, speed: Vector, hours: Indices) -> None:
        self.direction, self.hours = direction, hours - hours[0]
        self.bins = np.rint(direction / STEP).astype(int) % len(_ANGLES)
        self.counts = np.bincount(self.bins, minlength=len(_ANGLES)).astype(float)
        logs, fast = np.log(values + OFFSET * values.mean()), np.nan_to_num(np.log(speed))
        others = np.column_stack(
            [slow_level(hours / 24, LEVEL_STEP), harmonics(hours / 24, 3), fast, fast**2]
        )
        design = np.hstack([others, harmonics(direction / 360, 6)])
        explained = others @ ridge(design, logs - logs.mean(), 1.0)[: others.shape[1]]
        self.y, self.adjusted = logs - explained, values * np.exp(-explained)

    def by_chance(self) -> float:
        """What a peak must explain to be no accident."""
        days = self.hours[-1] // 24 + 1
        shifts = np.unique(np.linspace(LEAST_SHIFT, days - LEAST_SHIFT, MOST_SHIFTS).round().astype(int))
        every = np.full(24 * days, np.nan)
        every[self.hours] = self.y
        shifted = every[(self.hours + 24 * shifts[:, None]) % len(every)]
        pairs = ~np.isnan(shifted)
        sums, counts = self._by(np.arange(len(shifts))[:, None], np.nan_to_num(shifted), pairs)
        best = _explained(sums, counts).max(axis=1)[pairs.mean(axis=1) >= pairs.mean() / 2]
        return max(BEYOND_CHANCE * best.mean(), best.max())

    def best_peaks(self, chance: float) -> list[int]:
        """One peak, or two if they explain enough more and have a valley between them."""
        sums = np.bincount(self.bins, self.y, len(_ANGLES)).astype(float)
        alone = _explained(sums, self.counts)
        pair = _best_pair(sums, self.counts)
        for _ in range(3):
            for own in (0, 1):
                rest = sums - self.counts * self._heights(pair)[1 - own] * _PEAKS[pair[1 - own]]
                pair[own] = int(_explained(rest, self.counts).argmax())
        curve = self._heights(pair) @ _PEAKS[pair]
        if np.var(curve[self.bins]) * len(self.y) > alone.max() + chance and _has_valley(curve, pair):
            return pair
        return [int(alone.argmax())] if alone.max() > chance else []

    def bearing(self, peak: int, others: list[int]) -> Bearing | None:
        """None for a peak that is too weak, too uncertain, or where the wind seldom came from."""
        centre, inside = float(_CENTRES[peak]), _PEAKS[peak, self.bins] >= 0.5
        outside = (_PEAKS[[peak, *others]][:, self.bins] < 0.5).all(axis=0)
        near = angle_between(self.direction, centre) <= NEAR
        if near.sum() < LEAST_NEAR_HOURS or len(np.unique(self.hours[near] // 24)) < LEAST_NEAR_DAYS:
            return None
        if min(inside.sum(), outside.sum()) < LEAST_NEAR_HOURS:
            return None
        ratio = self.adjusted[inside].mean() / max(self.adjusted[outside].mean(), 1e-3 * self.adjusted.mean())

        y = self.y - self._heights([peak, *others])[1:] @ _PEAKS[others][:, self.bins]
        block = np.unique(self.hours // (24 * BLOCK_DAYS), return_inverse=True)[1]
        blocks = block.max() + 1
        # The seed is fixed, so that one record always gives one answer.
        drawn = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), DRAWS)
        sums, counts = (drawn @ each for each in self._by(block, y, np.ones(len(y), bool)))
        moved = angle_between(_CENTRES[_explained(sums, counts).argmax(axis=1)], centre)
        reach = float(np.hypot(np.quantile(moved, 0.9), Z90 * VANE_ERROR))
        if ratio < LEAST_RATIO or reach > WIDEST:
            return None
        return Bearing(
            centre, reach, STEP * float((_PEAKS[peak] >= 0.5).sum()), float(ratio), int(inside.sum())
        )

    def _heights(self, peaks: list[int]) -> Vector:
        shapes = _PEAKS[peaks][:, self.bins].T
        return ridge(shapes - shapes.mean(axis=0), self.y)

    def _by(self, group: Indices, y: Matrix, used: Mask) -> tuple[Matrix, Matrix]:
        """Groups × directions: the sums of `y`, and the counts of the hours that are `used`."""
        cells, size = (group * len(_ANGLES) + self.bins).ravel(), (group.max() + 1) * len(_ANGLES)
        sums, counts = (
            np.bincount(cells, each.ravel(), size).astype(float).reshape(-1, len(_ANGLES))
            for each in (y, used)
        )
        return sums, counts


def _explained(sums: Matrix, counts: Matrix) -> Matrix:
    """The sum of squares that each peak explains, if it is no dip. The last axis is by direction."""
    hours = np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    level = counts @ _PEAKS.T
    covariance = sums @ _PEAKS.T - level * sums.sum(axis=-1, keepdims=True) / hours
    # The one hour that is added keeps a peak where no wind blows from explaining anything.
    return np.maximum(covariance, 0) ** 2 / (counts @ (_PEAKS**2).T - level**2 / hours + 1)


def _best_pair(sums: Vector, counts: Vector) -> list[int]:
    shapes = _PEAKS[_COARSE] - (_PEAKS[_COARSE] @ counts / counts.sum())[:, None]
    cross, with_y = (shapes * counts) @ shapes.T, shapes @ sums
    own = np.diag(cross) + 1
    heights = (with_y[:, None] * own - cross * with_y) / (np.outer(own, own) - cross**2)
    gains = heights * with_y[:, None]
    both = np.where((heights > 0) & (heights.T > 0), gains + gains.T, 0)
    return [int(_COARSE[each]) for each in np.unravel_index(both.argmax(), both.shape)]


def _has_valley(curve: Vector, pair: list[int]) -> bool:
    first, second = sorted(int(_CENTRES[each]) // STEP for each in pair)
    arcs = curve[first : second + 1], np.roll(curve, -second)[: len(curve) - second + first + 1]
    return bool(max(each.min() for each in arcs) < DIP * min(curve[first], curve[second]))
