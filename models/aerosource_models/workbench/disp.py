"""DISP (Paatero et al., 2014): how far a profile entry can move before the loss has risen by dQ.

The entry is fixed, its source's mean contribution is held, and all the rest of F and G is fitted again.
"""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from aerosource_models.arrays import Indices, Mask, Matrix
from aerosource_models.parallel import on_all_cores
from aerosource_models.pmf.solver import Descent, Solver
from aerosource_models.progress import OnProgress, counted
from aerosource_models.workbench.constraints import reach
from aerosource_models.workbench.model import Model, swapped
from aerosource_models.workbench.solution import Solution

GAIN = 5e-5  # share of the least dQ that an iteration must gain; a fit that stops early narrows the interval
CLOSE = 0.08  # share of dQ within which a fit must come, before the end is interpolated
MOST_GROWTH = 3.0  # of the displacement from one fit to the next, so that a swap is not jumped over
MOST_FITS = 40  # for one end
LOWER_MINIMUM = 0.01  # share of the loss, by which a fall shows that the solution was not the best


@dataclass(frozen=True)
class Ends:
    """The ends of the displacement intervals of one solution.

    Attributes
    ----------
    values
        Levels of dQ × 2 (down, up) × sources × species. NaN where nothing was displaced.
    swaps
        The same, with a last axis that marks the sources that swapped.
    fall
        The most by which the loss fell.
    """

    values: Matrix
    swaps: Mask
    fall: float


@dataclass(frozen=True, eq=False)
class Displaced:
    """The result of DISP or BS-DISP (Paatero et al., 2014).

    The intervals scale with the uncertainties, so they mean little where Q/Qexp is far from 1.

    Attributes
    ----------
    intervals : pandas.DataFrame
        By dQ, source and species: the ``value`` before any FPEAK, and its ``lower`` and ``upper`` end, in
        the unit of the profiles. Anchored sources are not displaced, and have no rows.
    swaps : pandas.DataFrame
        Levels of dQ × sources: in how many interval ends (DISP) or runs (BS-DISP) the source swapped with
        another. A swap at the least dQ means that the data do not tell those sources apart.
    largest_fall : float
        The most by which a displacement lowered the loss. A large fall means that the solution was not the
        best one.
    notes : list of str
        Cautions for the analyst.

    References
    ----------
    Paatero, P., Eberly, S., Brown, S. G. and Norris, G. A. (2014). Methods for estimating uncertainty in
    factor analytic solutions. Atmos. Meas. Tech. 7, 781–797.
    """

    intervals: pd.DataFrame
    swaps: pd.DataFrame
    largest_fall: float
    notes: list[str]


@dataclass(frozen=True)
class _Point:
    distance: float
    rise: float
    fit: Descent


class Displacer:
    """Displaces the profile entries of one solution.

    Parameters
    ----------
    model
        The table and its constraints.
    contributions, profiles
        The solution: samples × sources, and sources × species.
    levels
        The rises dQ of the loss, the smallest first.
    """

    def __init__(
        self, model: Model, contributions: Matrix, profiles: Matrix, levels: Sequence[float]
    ) -> None:
        self._model, self._levels, self._given = model, levels, profiles
        solver = model.solver(contributions)
        rough = solver.descend(contributions, profiles, 1.0)
        self._tolerance = GAIN * levels[0] / max(rough.loss, 1.0)
        found = solver.descend(rough.contributions, rough.profiles, self._tolerance / 10)
        before, after = contributions.mean(axis=0), found.contributions.mean(axis=0)
        scale = np.divide(after, before, out=np.ones(len(after)), where=model.free & (after * before > 0))
        self._base = Descent(found.contributions / scale, found.profiles * scale[:, None], found.loss)
        weight = np.nan_to_num(model.observations.uncertainty**-2.0)
        self._error = 1 / np.sqrt((self._base.contributions**2).T @ weight + 1e-200)

    def tasks(self, species: Sequence[int]) -> list[tuple[int, int]]:
        """Return the (source, species) pairs to displace, for these indices of `species`.

        An anchored source moves as the others are displaced, but has no free scale to be displaced on.
        """
        return [(k, j) for k in np.flatnonzero(self._model.free).tolist() for j in species]

    def run(self, task: tuple[int, int]) -> tuple[Matrix, Mask, float]:
        """Displace one entry down and up. Return its part of `Ends`: the values, the swaps and the fall."""
        (k, j), model = task, self._model
        solver = replace(model, held=model.held | (np.arange(len(model.held)) == k)).solver(
            self._base.contributions
        )
        limits = reach(model.profile_bounds, k, j, solver.scale)
        ends, swaps, falls = zip(
            *(self._walk(solver, k, j, *way) for way in zip((-1, 1), limits, strict=True)), strict=True
        )
        # The closer fit may have moved along a flat valley, but the solution as given lies in that too.
        values = np.column_stack(
            [np.minimum(ends[0], self._given[k, j]), np.maximum(ends[1], self._given[k, j])]
        )
        return values, np.stack(swaps, axis=1), max(falls)

    def gather(self, tasks: list[tuple[int, int]], outcomes: Sequence[tuple[Matrix, Mask, float]]) -> Ends:
        """Put together the `outcomes` that `run` gave for the `tasks`."""
        shape = (len(self._levels), 2, *self._given.shape)
        values, swaps = np.full(shape, np.nan), np.zeros((*shape, len(self._given)), dtype=bool)
        for (k, j), (ends, moved, _) in zip(tasks, outcomes, strict=True):
            values[:, :, k, j], swaps[:, :, k, j] = ends, moved
        return Ends(values, swaps, max((fall for *_, fall in outcomes), default=0.0))

    @property
    def loss(self) -> float:
        """The loss of the solution, after it was fitted again to DISP's closer tolerance."""
        return self._base.loss

    def _walk(self, solver: Solver, k: int, j: int, sign: int, limit: float) -> tuple[Matrix, Mask, float]:
        """The rise grows about as the square of the distance, so the search is by secants of its root."""
        base, bounds = self._base, self._model.profile_bounds
        room, points = max(sign * (limit - base.profiles[k, j]), 0), [_Point(0.0, 0.0, base)]

        def visit(distance: float, near: _Point, far: _Point) -> None:
            lower, upper = bounds.lower.copy(), bounds.upper.copy()
            lower[k, j] = upper[k, j] = max(base.profiles[k, j] + sign * distance, 0)
            share = (distance - near.distance) / (far.distance - near.distance) if far is not near else 0.0
            fit = solver.within(replace(bounds, lower=lower, upper=upper)).descend(
                near.fit.contributions + share * (far.fit.contributions - near.fit.contributions),
                near.fit.profiles + share * (far.fit.profiles - near.fit.profiles),
                self._tolerance,
            )
            insort(points, _Point(distance, fit.loss - base.loss, fit), key=lambda point: point.distance)

        def find(level: float) -> tuple[float, _Point]:
            for _ in range(MOST_FITS):
                beyond = next((i for i, point in enumerate(points) if point.rise > level), None)
                near, far = points[max((beyond or len(points) - 1) - 1, 0)], points[beyond or -1]
                if beyond is None and far.distance >= room:
                    return room, far
                low, high = np.sqrt(np.maximum([near.rise, far.rise], 0))
                width = far.distance - near.distance
                guess = (
                    near.distance + width * (np.sqrt(level) - low) / (high - low) if high > low else np.inf
                )
                closest = min(near, far, key=lambda point: abs(point.rise - level))
                if abs(closest.rise - level) <= CLOSE * level and guess <= 1.1 * far.distance:
                    return min(guess, room), closest
                if beyond is None:
                    # With all else fixed the rise is known, and a refit can only go farther than that.
                    most = MOST_GROWTH * far.distance or 2 * np.sqrt(level) * self._error[k, j]
                    visit(min(max(guess, 1.02 * far.distance), most, room), near, far)
                elif width <= 1e-3 * far.distance:  # a jump to another minimum
                    return guess, far
                else:
                    visit(
                        float(np.clip(guess, near.distance + width / 10, far.distance - width / 10)),
                        near,
                        far,
                    )
            return (room if beyond is None else far.distance), far

        distances, reached = zip(*map(find, self._levels), strict=True)
        ends = np.maximum(base.profiles[k, j] + sign * np.maximum.accumulate(distances), 0)
        swaps = np.logical_or.accumulate(
            [swapped(each.fit.contributions, base.contributions) for each in reached]
        )
        return ends, swaps, -min(point.rise for point in points)


def displace(
    solution: Solution, species: Sequence[int], levels: Sequence[float], on_progress: OnProgress
) -> Displaced:
    """Find how far each profile entry of the free sources can move (DISP of Paatero et al., 2014).

    Parameters
    ----------
    solution
        The solution before any FPEAK.
    species
        The indices, among the fitted species, of those to displace.
    levels
        The rises dQ of the loss at which intervals end, the smallest first.
    on_progress
        Called with what is being counted, how many are done, and of how many.
    """
    model, fit = solution.model, solution.fit
    displacer = Displacer(model, fit.contributions, fit.profiles, levels)
    tasks = displacer.tasks(species)
    ends = displacer.gather(
        tasks, list(counted("DISP", on_all_cores(displacer.run, tasks), len(tasks), on_progress))
    )
    swaps = swap_table(model, levels, ends.swaps.sum(axis=(1, 2, 3)))
    fall, notes = max(ends.fall, 0) + max(fit.loss - displacer.loss, 0), []
    if fall > max(LOWER_MINIMUM * fit.loss, levels[0]):
        notes.append(
            f"DISP found a solution whose loss is {fall:,.0f} lower, so its intervals do not hold; "
            "fit again with more starts"
        )
    if ends.swaps[0].any():
        notes.append(
            f"in DISP, {' and '.join(swaps.columns[swaps.iloc[0] > 0])} change places within dQ = "
            f"{levels[0]:g}, so the data do not tell them apart; ask for fewer sources, or constrain them"
        )
    if not model.free.all():
        notes.append(f"DISP leaves out anchored sources: {', '.join(np.array(model.names)[~model.free])}")
    return Displaced(interval_table(solution, levels, ends.values), swaps, fall, notes)


def swap_table(model: Model, levels: Sequence[float], counts: Indices) -> pd.DataFrame:
    """Label the `counts` of swaps, which are levels × sources."""
    return pd.DataFrame(counts, pd.Index(levels, dtype=float, name="dq"), model.names)


def interval_table(solution: Solution, levels: Sequence[float], ends: Matrix) -> pd.DataFrame:
    """Label the `ends`, levels × 2 × sources × species, and leave out what was not displaced."""
    axes: list[list[Any]] = [list(map(float, levels)), solution.model.names, solution.table.species]
    value = np.broadcast_to(solution.fit.profiles, ends[:, 0].shape)
    columns = {"value": value.ravel(), "lower": ends[:, 0].ravel(), "upper": ends[:, 1].ravel()}
    return pd.DataFrame(columns, pd.MultiIndex.from_product(axes, names=["dq", "source", "species"])).dropna()
