"""The 90% intervals that a result leads with. They hold noise, the choice of samples, and rotation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.bayesian.draws import Posterior
from aerosource_models.pmf.rotation import draw_rotations, ends_around, persistence
from aerosource_models.pmf.solver import scaled_residuals
from aerosource_models.workbench.mass import averaged_samples
from aerosource_models.workbench.solution import Commission, Solution
from aerosource_models.workbench.table import Table

LEAST_RUNS = 10  # of a bootstrap, for an interval; chosen
LASTING = 0.2  # mean persistence of the residuals, from which the analyst is cautioned; chosen
Draws = list[tuple[Matrix, Matrix]]  # of all samples' contributions, with their profiles


@dataclass(frozen=True, eq=False)
class Intervals:
    """The 90% intervals of a solution, with its rotational ambiguity.

    They take the number of sources, the anchors and the constraints to be right.

    Attributes
    ----------
    sources : pandas.DataFrame
        A row for each source: its ``mean``, with the ``lower`` and ``upper`` end of the interval. That is
        its mass, if there is a mass or a total variable, and otherwise the sum of its species. The method
        "archetypes" has further columns, and gives µg/m³.
    profiles_lower, profiles_upper : pandas.DataFrame
        Sources × species, on the scale of the result's profiles.
    contributions_lower, contributions_upper : pandas.DataFrame
        Samples × sources, on the scale of the result's contributions. They include the doubt about how much
        of its species the source holds, so multiply them by the sum of its profile to have concentrations.
    mass_contributions_lower, mass_contributions_upper : pandas.DataFrame or None
        The same in the unit of the mass, if there is one.
    notes : list of str
        Cautions for the analyst.
    """

    sources: pd.DataFrame
    profiles_lower: pd.DataFrame
    profiles_upper: pd.DataFrame
    contributions_lower: pd.DataFrame
    contributions_upper: pd.DataFrame
    mass_contributions_lower: pd.DataFrame | None
    mass_contributions_upper: pd.DataFrame | None
    notes: list[str]


def relative_sizes(table: Table, profiles: Matrix, original: Matrix) -> Vector:
    """Return how much each of the `profiles` holds of the `table`'s species, as a share of its `original`."""
    own, before = table.sizes(profiles), table.sizes(original)
    return np.divide(own, before, out=np.ones(own.shape), where=before > 0)


def of_bootstrap(solution: Solution, runs: Draws, mass: pd.DataFrame | None) -> Intervals | None:
    """Rotate a bootstrap's runs within the solution's constraints. None if there are under ten.

    Parameters
    ----------
    solution
        What was resampled. FPEAK only chooses a rotation, so its pull is no constraint here.
    runs
        Each run's contributions in all samples, and its profiles.
    mass
        The table `Interpretation.mass`, if there is one.
    """
    if len(runs) < LEAST_RUNS:
        return None
    table, fit, model = solution.table, solution.fit, (solution.before_fpeak or solution).model
    if table.options.bootstrap and table.options.bootstrap.a_value is not None:
        model = replace(model, a_value=np.maximum(model.a_value, table.options.bootstrap.a_value))
    bounds = model.profile_bounds
    rotations = draw_rotations(
        model.observations,
        fit.contributions,
        fit.profiles,
        table.options.seed,
        profile_bounds=bounds,
        contribution_bounds=model.contributions,
        free=model.free,
    )
    contributions, profiles = zip(*islice(cycle(runs), len(rotations)), strict=True)
    inverses, rotated = np.linalg.inv(rotations), np.clip(rotations @ profiles, bounds.lower, bounds.upper)

    def series(k: int) -> Matrix:
        own = [each @ inverse[:, k] for each, inverse in zip(contributions, inverses, strict=True)]
        return np.clip(own, 0, np.where(model.contributions.upper[:, k] > 0, np.inf, 0))

    return _summarised(
        solution, [_Drawn(series, rotated, relative_sizes(table, rotated, fit.profiles))], mass
    )


def of_posterior(solution: Solution, posterior: Posterior, mass: pd.DataFrame | None) -> Intervals:
    """Return the intervals of a `solution` that is the mean of a `posterior`. `mass` is `of_bootstrap`'s."""
    sets = [_Drawn(g.transpose(2, 0, 1).__getitem__, f, np.ones(f.shape[:2])) for g, f in posterior.plausible]
    return _summarised(solution, sets, mass)


def of_archetypes(found: Commission, mass: pd.DataFrame | None) -> Intervals:
    """Return the intervals that the method "archetypes" has `found`. `mass` is `of_bootstrap`'s."""
    lower, upper = found.contributions_lower, found.contributions_upper
    return Intervals(
        sources=found.sources,
        profiles_lower=found.profiles_lower,
        profiles_upper=found.profiles_upper,
        contributions_lower=lower,
        contributions_upper=upper,
        mass_contributions_lower=None if mass is None else lower * mass["coefficient"],
        mass_contributions_upper=None if mass is None else upper * mass["coefficient"],
        notes=[],
    )


class _Drawn(NamedTuple):
    """A set of draws.

    `series` gives one source's, as draws × samples, since all of a long table's would fill the memory.
    `scale`, draws × sources, puts them on the scale of the solution's contributions.
    """

    series: Callable[[int], Matrix]
    profiles: Matrix
    scale: Matrix


def _summarised(solution: Solution, sets: list[_Drawn], mass: pd.DataFrame | None) -> Intervals:
    """Take the outermost percentiles of some `sets` of draws."""
    table, names, fit = solution.table, solution.model.names, solution.fit
    size = table.sizes(fit.profiles) if mass is None else mass["coefficient"].to_numpy()
    sizes = [
        table.sizes(each.profiles) if mass is None else _coefficients(solution, mass, each.profiles)
        for each in sets
    ]
    plain, amounts = np.empty((2, 2, *fit.contributions.shape))
    averaged = slice(None) if mass is None else averaged_samples(table)
    mean, (lower, upper) = fit.contributions[averaged].mean(axis=0) * size, np.empty((2, len(size)))
    for k, value in enumerate(fit.contributions.T):
        drawn = [each.series(k) for each in sets]
        sized = [own * each[:, [k]] for own, each in zip(drawn, sizes, strict=True)]
        scaled = [own * each.scale[:, [k]] for own, each in zip(drawn, sets, strict=True)]
        plain[:, :, k], amounts[:, :, k] = ends_around(value, *scaled), ends_around(value * size[k], *sized)
        lower[k], upper[k] = ends_around(mean[k], *(each[:, averaged].mean(axis=1) for each in sized))
    of_profiles = ends_around(fit.profiles, *(each.profiles for each in sets))
    return Intervals(
        sources=pd.DataFrame({"mean": mean, "lower": lower, "upper": upper}, pd.Index(names, name="source")),
        profiles_lower=table.of_profiles(of_profiles[0], names),
        profiles_upper=table.of_profiles(of_profiles[1], names),
        contributions_lower=table.of_samples(plain[0], names),
        contributions_upper=table.of_samples(plain[1], names),
        mass_contributions_lower=None if mass is None else table.of_samples(amounts[0], names),
        mass_contributions_upper=None if mass is None else table.of_samples(amounts[1], names),
        notes=_cautions(solution),
    )


def _coefficients(solution: Solution, mass: pd.DataFrame, profiles: Matrix) -> Matrix:
    """The mass of a contribution of 1, as draws × sources.

    The coefficients are written as a weighted sum of each profile, so that mass goes where the species go.
    The regression's own error comes on top.
    """
    fit, coefficient = solution.fit, mass["coefficient"].to_numpy()
    total = np.maximum(fit.contributions.mean(axis=0) @ fit.profiles, 1e-100)
    weights = np.linalg.lstsq(fit.profiles / total, coefficient)[0] / total
    rng = np.random.default_rng([solution.table.options.seed, 2])
    error = np.nan_to_num(mass["standard_error"].to_numpy()) * rng.standard_normal(profiles.shape[:2])
    return np.maximum(coefficient + (profiles - fit.profiles) @ weights + error, 0)


def _cautions(solution: Solution) -> list[str]:
    lasting = persistence(scaled_residuals(solution.model.observations, solution.fit.fitted)).mean()
    if lasting < LASTING or not solution.model.free.any():
        return []
    return [
        f"the residuals last from sample to sample (autocorrelation {lasting:.2f}), so profiles vary, an "
        "analyser drifts, or a source is missing. The intervals are widened for that, but a factor may be no "
        "single source, and then they hold the truth less often than they state"
    ]
