"""Fit the table by a Bayesian model, beside its PMF solution."""

from dataclasses import dataclass, replace

import numpy as np

from aerosource.analysis.inputs import read_series, read_solution
from aerosource.analysis.recipe import Recipe
from aerosource_models.arrays import Vector
from aerosource_models.bayesian import fitting
from aerosource_models.bayesian.diagnostics import LEAST_ESS
from aerosource_models.bayesian.draws import STEADY, Mode, Posterior
from aerosource_models.bayesian.measures import ReferenceComparison, compare
from aerosource_models.bayesian.problem import Anchors
from aerosource_models.progress import OnProgress
from aerosource_models.statistics import correlations
from aerosource_models.workbench.solution import Solution
from aerosource_models.workbench.table import Table


@dataclass(frozen=True)
class Bayesian:
    """What a Bayesian method adds to a fit.

    Attributes
    ----------
    posterior
        The draws, their convergence, and the means and 90% intervals of profiles and contributions.
    comparison
        How the posterior means compare with the reference: another fit, or else the best PMF start.
    counterparts
        The names of the reference's sources.
    """

    posterior: Posterior
    comparison: ReferenceComparison
    counterparts: list[str]


def sample(recipe: Recipe, pmf: Solution, on_progress: OnProgress) -> tuple[Solution, Bayesian]:
    """Sample the posterior. The solution that is returned holds its means."""
    table, model = pmf.table, pmf.model
    observations, labels, names, given = model.observations, list(table.samples.labels), model.names, None
    if recipe.contributions:
        names, given = read_series(recipe.contributions, recipe, labels)
    counterparts, *reference = (
        read_solution(recipe.reference, recipe, labels, table.species)
        if recipe.reference
        else ([f"PMF {k + 1}" for k in range(len(names))], pmf.fit.contributions, pmf.fit.profiles)
    )
    posterior = fitting.fit_bayesian(
        fitting.without_outliers(observations, pmf.fit.fitted) if recipe.robust else observations,
        len(names),
        recipe.method,
        engine=recipe.chosen_engine,
        times=_elapsed(table),
        given=given,
        summed=np.isin(np.arange(len(table.species)), table.parts),
        anchors=Anchors.within(model.anchor, model.a_value[:, None]) if recipe.anchors else None,
        starts=recipe.starts,
        seed=recipe.seed,
        budget=recipe.iterations,
        on_round=lambda so_far: on_progress(
            "effective draws", min(int(so_far.convergence.ess_min), LEAST_ESS), LEAST_ESS
        ),
    )
    contributions, profiles = posterior.contributions[0], posterior.profiles[0]
    fit = model.solver().judge(contributions, profiles, posterior.convergence.reached)
    solution = replace(
        pmf,
        model=replace(model, names=names),
        fit=replace(fit, q_of_starts=pmf.fit.q_of_starts),
        notes=_cautions(recipe, pmf, posterior, names),
    )
    return solution, Bayesian(posterior, compare(contributions, profiles, *reference), counterparts)


def _elapsed(table: Table) -> Vector:
    """The time from the first row, in seconds, or else the row numbers.

    The rows may run backwards. A time that repeats counts as the median step.
    """
    times = table.samples.times
    if times is None or times.nunique() == 1:
        return table.rows.astype(float)
    steps = np.abs((times[1:] - times[:-1]).total_seconds().to_numpy())
    return np.cumsum([0, *np.where(steps > 0, steps, np.median(steps[steps > 0]))])


def _of_mode(mode: Mode, posterior: Posterior, names: list[str]) -> str:
    ours, theirs = posterior.contributions[0], mode.draws.pooled()[0].mean(axis=0)
    r = np.diag(correlations(ours, theirs.astype(float)))
    differing = " and ".join(
        f"{names[k]} has a mean of {theirs[:, k].mean():.3g} and not {ours[:, k].mean():.3g} (r = {r[k]:.2f})"
        for k in np.sort(np.argsort(-np.abs(ours - theirs).mean(axis=0))[:2]).tolist()
    )
    weight = "under 1%" if mode.weight < 0.01 else f"roughly {mode.weight:.0%}"
    return (
        f"some chains found another solution (a mode), with {weight} of the weight. In it, {differing}. The "
        "means are the heaviest solution's, and the intervals include this one by its weight. Anchors would "
        "choose between them"
    )


def _cautions(recipe: Recipe, solution: Solution, posterior: Posterior, names: list[str]) -> list[str]:
    notes, times, anchored = [], solution.table.samples.times, solution.model.has_anchor
    if not posterior.convergence.reached:
        notes.append(
            f"NOT CONVERGED after {posterior.iterations:,} iterations: {posterior.convergence.shortfall}. "
            "Do not use these numbers. Allow more iterations; or, if R̂ is far above 1, ask for fewer sources "
            "or give anchors"
        )
    notes += [_of_mode(mode, posterior, names) for mode in posterior.other_modes]
    if recipe.method.startswith("bamf"):
        if times is None:
            notes.append(
                "the rows' labels are not all plain times, so the rows were taken as evenly spaced, in order"
            )
        elif not (times.is_monotonic_increasing or times.is_monotonic_decreasing):
            notes.append(
                "the rows are not in order of time, but each was taken to follow the row above; sort them"
            )
    sums = posterior.draws.profiles[..., solution.table.parts].sum(axis=3)
    if not anchored.any() and not recipe.contributions and (sums.std(axis=(0, 1)) > STEADY).any():
        notes.append(
            "a profile's sum depends on species that are poorly determined in it, so the size of that source "
            "means little, though its shape holds. Are the species in one unit?"
        )
    return notes
