"""The table of the sources' masses, and the test of a solution by its regression on the mass."""

import numpy as np
import pandas as pd

from aerosource_models.apportionment.means import has_enough_mass
from aerosource_models.arrays import Mask, Matrix, Vector
from aerosource_models.library.mass_closure import source_masses
from aerosource_models.statistics import correlations
from aerosource_models.workbench.option_checks import OptionError
from aerosource_models.workbench.solution import Solution
from aerosource_models.workbench.table import Table

LEAST_MASS_R2 = 0.5  # chosen


def mass_of_sources(solution: Solution) -> tuple[pd.DataFrame | None, float | None, list[str]]:
    """Return the table `Interpretation.mass` of a `solution`, its r², and cautions. Both may be None."""
    table, names, archetypes = solution.table, solution.model.names, solution.archetypes
    options, mass, g, f = table.options, table.mass, solution.fit.contributions, solution.fit.profiles
    if mass is None or (archetypes and not archetypes.scaled_to_mass):
        return None, None, []
    known = ~np.isnan(mass)
    if known.sum() <= len(names) or not (mass > 0).any():
        raise OptionError(
            "mass" if options.mass else "total", f"only {(mass > 0).sum()} samples have a measured value"
        )
    unit = table.mass_unit
    profiles = (f * table.units / unit)[:, table.parts]
    counted = table.counted
    totals = f[:, table.species.index(options.total)] if options.total in table.species else None
    plain, plain_error = _least_squares(g[known], mass[known])
    held, mean = profiles @ counted, g[averaged_samples(table)].mean(axis=0)
    if archetypes:  # the mass was a column of that fit
        factor, error, notes = np.full(len(names), 1 / unit), np.full(len(names), np.nan), []
    else:
        found = source_masses(
            g, profiles, table.substances, counted, names, mass, None if options.mass else totals,
            np.asarray(table.stated.continues.any(axis=1)),
        )  # fmt: skip
        factor, error = found.factor, found.factor * found.relative_error
        notes = _test_of(names, plain, plain_error, held) + found.notes
    columns = {
        "coefficient": factor,
        "standard_error": error,
        "mean_mass": factor * mean,
        "share": factor * mean / (factor @ mean),
        "species_over_mass": held / factor,
    }
    if totals is not None:
        columns["mean_of_total_variable"] = totals * mean
    r2 = max(float(correlations((g @ factor)[:, None], mass[:, None])[0, 0]), 0) ** 2
    if r2 < LEAST_MASS_R2:
        notes.append(f"the sources follow the mass poorly (r² = {r2:.2f}), so their shares of it mean little")
    return pd.DataFrame(columns | {"plain_coefficient": plain}, pd.Index(names, name="source")), r2, notes


def averaged_samples(table: Table) -> Mask:
    """Return the samples that the sources' mean masses are of: those with a mass, unless they are too few."""
    if table.mass is None or not has_enough_mass(table.mass):
        return np.ones(len(table.rows), bool)
    return ~np.isnan(table.mass)


def balance_of(table: Table, masses: pd.DataFrame | None) -> pd.DataFrame | None:
    """Return `Interpretation.mass_balance`, given the `masses` that `mass_of_sources` found for a `table`."""
    if masses is None or table.mass is None or not has_enough_mass(table.mass):
        return None
    measured, means = float(np.nanmean(table.mass)), masses["mean_mass"]
    parts = pd.concat([means, pd.Series({"unexplained": measured - means.sum()})]).rename_axis("source")
    return pd.DataFrame({"mean_mass": parts, "share": parts / measured})


def _least_squares(contributions: Matrix, mass: Vector) -> tuple[Vector, Vector]:
    """The coefficients with no constant and no limit, and their standard errors."""
    inverse = np.linalg.pinv(contributions)
    misses = mass - contributions @ inverse @ mass
    variance = misses @ misses / (len(mass) - len(inverse))
    return inverse @ mass, np.sqrt(variance * (inverse**2).sum(axis=1))


def _test_of(names: list[str], plain: Vector, error: Vector, held: Vector) -> list[str]:
    """What the plain coefficients say of the number of sources, as in Hopke's guide to PMF."""
    negative, heavy = (
        ", ".join(np.array(names)[each])
        for each in (plain < -error, (plain > 0) & (held > plain + 2 * error))
    )
    notes = []
    if negative:
        notes.append(
            f"the plain regression of the mass is negative for {negative}: there may be too many sources"
        )
    if heavy:
        notes.append(
            f"the species of {heavy} outweigh the mass: there may be too few sources, "
            "or the species and the mass may be in different units"
        )
    return notes
