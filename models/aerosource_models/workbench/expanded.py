"""The expanded multilinear model of Hopke's guide to PMF (its eqs. 17 to 19).

Beside X ≈ G·F, a second set of equations asks that X ≈ M·F, with much larger errors. A source's M is the
product of its effects of wind direction, wind speed, hour, weekend and season, averaged over the sample.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy

from aerosource_models.arrays import Indices, Matrix
from aerosource_models.observations import Bounds, Observations
from aerosource_models.pmf.solver import OUTLIER_CUT, TOLERANCE
from aerosource_models.progress import OnProgress
from aerosource_models.statistics import correlations
from aerosource_models.wind import CALM
from aerosource_models.workbench.option_checks import OptionError
from aerosource_models.workbench.options import Expanded
from aerosource_models.workbench.solution import Solution
from aerosource_models.workbench.table import Table

SPEED_EDGES = (1.5, 2.5, 3.5, 5.8)  # m/s, the guide's classes
SEASONS = ("Jan–Feb", "Mar–Apr", "May–Jun", "Jul–Aug", "Sep–Oct", "Nov–Dec")
LEAST_MOMENTS = 5  # values in a level, below which its effect is not reported
PRIOR = 0.5  # samples' worth of belief that an effect is 1, which keeps rare levels finite
MOST_ROUNDS = 200


@dataclass(frozen=True, eq=False)
class ExpandedFit:
    """The result of the expanded model, in which wind and time help to find the sources.

    Beside X ≈ G·F it fits X ≈ M·F, with larger errors, where a source's M is the product of its effects.
    Its profiles and contributions stand beside those of the main solution, and do not replace them.

    Attributes
    ----------
    effects : pandas.DataFrame
        By effect and level, with a column for each source: the factor on the source's contributions. Each
        effect has a mean of 1. A level with fewer than five values is NaN.
    profiles : pandas.DataFrame
        Sources × species.
    contributions : pandas.DataFrame
        Samples × sources.
    modelled : pandas.DataFrame
        Samples × sources: M, on the scale of `contributions`.
    explained : pandas.DataFrame
        For each source, the r² of M with its contributions, or 0 if r is negative.
    q_robust : float
        The robust Q of X ≈ G·F alone.
    notes : list of str
        Cautions for the analyst.

    References
    ----------
    Hopke, P. K. A Guide to Positive Matrix Factorization, eqs. 17 to 19.
    """

    effects: pd.DataFrame
    profiles: pd.DataFrame
    contributions: pd.DataFrame
    modelled: pd.DataFrame
    explained: pd.DataFrame
    q_robust: float
    notes: list[str]


def levels_of(table: Table, asked: Expanded) -> dict[str, "pd.Categorical[str]"]:
    """Return, for each effect `asked` for, its level at each moment of the table's `site`.

    Unknown wind, and calm, are levels of their own. An effect with one level only is left out, or is an
    `OptionError` if it was asked for by name.
    """
    options, site, found = table.options, table.site, {}

    def add(effect: str, codes: Matrix | Indices, names: list[str]) -> None:
        whole = np.nan_to_num(codes, nan=len(names)).astype(int)
        levels = pd.Categorical.from_codes(whole, pd.Index([*names, "unknown"])).remove_unused_categories()
        if len(levels.categories) > 1:
            found[effect] = levels

    direction, speed = site.moments(options.wind_direction), site.moments(options.wind_speed)
    sector = np.floor(direction / 360 * asked.sectors + 0.5) % asked.sectors
    centres = [f"{360 * n / asked.sectors:.4g}°" for n in range(asked.sectors)]
    add("wind_direction", np.where(speed < CALM, asked.sectors, sector), [*centres, "calm"])
    classes = [f"{low:g}–{high:g}" for low, high in pairwise((0, *SPEED_EDGES))] + [
        f"over {SPEED_EDGES[-1]:g}"
    ]
    add("wind_speed", np.where(np.isnan(speed), np.nan, np.digitize(speed, SPEED_EDGES)), classes)
    if table.samples.times is not None:
        times = table.samples.times[site.sample]
        if table.samples.has_hours:
            add("hour", np.asarray(times.hour), [f"{hour:02}" for hour in range(24)])
        add("weekend", np.asarray(times.day_of_week) // 5, ["weekday", "weekend"])
        add("season", (np.asarray(times.month) - 1) // 2, list(SEASONS))
    for effect in asked.effects:
        if effect not in found:
            raise OptionError(
                "expanded.effects", f"'{effect}' is unknown for these samples, or never changes"
            )
    if not found:
        raise OptionError("expanded", "it needs the samples' times, or a 'wind_direction'")
    return {effect: levels for effect, levels in found.items() if effect in (asked.effects or found)}


class _Effects:
    """The physical model: for each effect, a table of levels × sources."""

    def __init__(self, levels: dict[str, "pd.Categorical[str]"], sample: Indices, means: Matrix) -> None:
        self._sample, self._share = sample, 1 / np.bincount(sample)[sample, None]
        self._codes = [np.asarray(each.codes, dtype=np.int64) for each in levels.values()]
        self.tables = [np.ones((len(each.categories), len(means))) for each in levels.values()]
        self._size = np.maximum(means, 0)

    def _design(self, effect: int) -> Matrix:
        """What M gains from a unit of each of the effect's levels: samples × levels × sources."""
        others = self._share * self._size
        for other, (table, codes) in enumerate(zip(self.tables, self._codes, strict=True)):
            others = others * (1 if other == effect else table[codes])
        shape = (self._sample.max() + 1, len(self.tables[effect]))
        cell = np.ravel_multi_index((self._sample, self._codes[effect]), shape)
        sums = [np.bincount(cell, each, shape[0] * shape[1]) for each in others.T]
        return np.stack(sums, axis=-1, dtype=float).reshape(*shape, -1)

    @property
    def modelled(self) -> Matrix:
        return (self._design(0) * self.tables[0]).sum(axis=1)

    def improve(self, gram: Matrix, target: Matrix) -> None:
        """Solve for one effect after another, given each sample's normal equations for M."""
        for effect, codes in enumerate(self._codes):
            design = self._design(effect)
            samples, levels, sources = design.shape
            normal = np.concatenate(
                [
                    design[:, :, k].T @ (design * gram[:, k, None, :]).reshape(samples, -1)
                    for k in range(sources)
                ]
            )
            normal = normal.reshape(sources, levels, -1).swapaxes(0, 1).reshape(levels * sources, -1)
            prior = np.tile(PRIOR * np.diag(normal).reshape(levels, -1).sum(axis=0) / samples + 1e-30, levels)
            right = (design * target[:, None]).sum(axis=0).ravel() + prior
            unit = np.sqrt(np.diag(normal) + prior)
            root = scipy.linalg.cholesky((normal + np.diag(prior)) / np.outer(unit, unit))
            solved = (
                scipy.optimize.nnls(root, scipy.linalg.solve_triangular(root, right / unit, trans="T"))[0]
                / unit
            )
            mean = solved.reshape(levels, sources)[codes].mean(axis=0)
            self.tables[effect] = np.where(
                mean > 0, solved.reshape(levels, sources) / np.where(mean > 0, mean, 1), 1
            )
            self._size = self._size * mean


def fit_expanded(solution: Solution, asked: Expanded, on_progress: OnProgress) -> ExpandedFit:
    """Fit the expanded model of Hopke's guide to PMF.

    Parameters
    ----------
    solution
        The fit starts from it. Its table gives the times and the wind.
    asked
        The effects, and how much larger the errors of their equations are.
    on_progress
        Called with what is being counted, how many are done, and of how many.
    """
    table, model, own = solution.table, solution.model, solution.model.observations
    levels, count = levels_of(table, asked), len(own.values)
    g, f = solution.fit.contributions, solution.fit.profiles
    effects = _Effects(levels, table.site.sample, g.mean(axis=0))
    # An error that grew with the value would draw M to the low values, so it is the species' median one.
    wide = np.hypot(asked.widening * np.nanmedian(own.uncertainty, axis=0), own.uncertainty)
    twice = model.rows(np.tile(np.arange(count), 2))
    both = Observations.of(
        twice.observations.values, np.vstack([own.uncertainty, wide]), None, twice.observations.continues
    )
    values, precision, pulls = np.nan_to_num(own.values), np.nan_to_num(1 / wide), twice.contributions.pulls
    if pulls:
        pulls.weight[count:] = 0
    loss, converged, possible = np.inf, False, model.contributions.upper > 0
    for done in range(MOST_ROUNDS):
        on_progress("expanded model", done, MOST_ROUNDS)
        residuals = np.abs(values - (effects.modelled * possible) @ f) * precision
        weight = precision**2 * (OUTLIER_CUT / np.maximum(residuals, OUTLIER_CUT) if model.robust else 1)
        gram = (weight @ (f[:, None] * f).reshape(-1, f.shape[1]).T).reshape(count, len(f), len(f))
        effects.improve(gram * possible[:, None] * possible[:, :, None], (weight * values) @ f.T * possible)
        m = effects.modelled * possible
        start, limits = np.vstack([g, m]), model.contributions
        bounds = Bounds(np.vstack([limits.lower, m]), np.vstack([limits.upper, m]), pulls)
        found = (
            replace(twice, observations=both, contributions=bounds)
            .solver(start)
            .descend(start, f, 10 * TOLERANCE)
        )
        g, f = found.contributions[:count], found.profiles
        converged = loss - found.loss <= 10 * TOLERANCE * found.loss
        if converged:
            break
        loss = found.loss

    fit, names = model.scaled(model.solver().judge(g, f, converged)), model.names
    m = m * np.divide(
        fit.contributions.sum(axis=0), g.sum(axis=0), out=np.ones(len(f)), where=g.sum(axis=0) > 0
    )
    index = pd.MultiIndex.from_tuples(
        [(effect, level) for effect, each in levels.items() for level in each.categories],
        names=["effect", "level"],
    )
    counts = np.concatenate([np.bincount(each.codes) for each in levels.values()])
    known = np.where(counts[:, None] >= LEAST_MOMENTS, np.vstack(effects.tables), np.nan)
    explained = np.maximum(np.diag(correlations(fit.contributions, m)), 0) ** 2
    return ExpandedFit(
        pd.DataFrame(known, index, names),
        table.of_profiles(fit.profiles, names),
        table.of_samples(fit.contributions, names),
        table.of_samples(m, names),
        pd.DataFrame({"explained": explained}, pd.Index(names, name="source")),
        fit.q_robust,
        [] if converged else ["the expanded model had not converged when it was stopped"],
    )
