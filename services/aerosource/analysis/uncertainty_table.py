"""The uncertainties of a table's values: from a second table, or from the columns beside them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from aerosource.analysis.data_table import AnalysisTable, TableFile
from aerosource.analysis.fitted_columns import factor_of
from aerosource.analysis.recipe import Recipe
from aerosource.config import TO_MICROGRAMS
from aerosource.errors import InputError
from aerosource.readers.formats.long_table import UNCERTAINTY
from aerosource.readers.parsing.sheet import data_sheets, only_sheet
from aerosource.readers.parsing.workbook import is_workbook, sheet_names
from aerosource_models.workbench import Dataset, Options
from aerosource_models.workbench.table import prepare

MOST_LACKING = 0.1  # share of a species' uncertainties that may be missing; more are refused; chosen


def uncertainty_sheet(path: Path, recipe: Recipe) -> str | None:
    """The sheet that the recipe names, or else the only one with a name such as Uncertainty."""
    if recipe.uncertainty_sheet or not is_workbook(path):
        return recipe.uncertainty_sheet
    named = [name for name in sheet_names(path) if re.search(rf"(?i)(?<![a-z])({UNCERTAINTY})", name)]
    return only_sheet(path, named or data_sheets(path), "`uncertainty_sheet`")


def column_of(name: str, errors: TableFile, values: TableFile) -> str | None:
    """The column with a species' uncertainties. A similar name is no match if it is itself a species."""
    found = errors.name_of(name) or errors.name_of(f"{name} unc")
    return found if found in errors.offered and (found == name or found not in values.offered) else None


def read_uncertainties(
    errors: TableFile, values: TableFile, table: AnalysisTable, species: list[str], recipe: Recipe
) -> AnalysisTable:
    """Return the uncertainties of the `species`, with which `table` begins, in µg/m³.

    A column that states no unit has that of its values. One in percent is a share of them.
    """
    names = []
    for name in species:
        if (found := column_of(name, errors, values)) is None:
            raise InputError(errors.lacks(name))
        names.append(found)
    stated = _in_order_of(table, errors.read(names))
    _check_same_samples(table, stated)
    sigma = stated.values.copy()
    for j, (name, own) in enumerate(zip(species, names, strict=True)):
        unit, of_values = errors.units.get(own), values.units.get(name)
        if unit is None and not errors.is_long:
            sigma[:, j] *= factor_of(name, values, recipe) / factor_of(own, errors, recipe)
        elif unit == "%" != of_values:
            sigma[:, j] *= np.abs(table.values[:, j]) / 100
        elif unit and unit != of_values and not {unit, of_values or "ug/m3"} <= TO_MICROGRAMS.keys():
            raise InputError(f"{errors.path}: '{own}' is in {unit}, unlike its values")
    return replace(stated, columns=species, values=sigma)


def with_uncertainties(table: AnalysisTable, errors: AnalysisTable) -> AnalysisTable:
    """A value is lost with its uncertainty, if that is no number, is one of a few missing or was rejected."""
    values, sigma, count = table.values.copy(), table.uncertainty.copy(), len(errors.columns)
    rejected, notes = table.rejected | errors.rejected, table.notes + errors.notes
    lacking = np.isnan(errors.values) & ~np.isnan(values[:, :count]) & ~errors.lost
    lacking[list(rejected)] = False
    lacking &= lacking.mean(axis=0) <= MOST_LACKING
    if lacking.any():
        first = errors.where(*np.argwhere(lacking)[0])
        notes.append(f"values with no uncertainty were left out: {lacking.sum():,}, first at {first}")
    values[:, :count][errors.lost | lacking], sigma[:, :count] = np.nan, errors.values
    return replace(table, values=values, uncertainty=sigma, rejected=rejected, notes=notes)


def copied_columns(table: AnalysisTable, errors: AnalysisTable) -> list[str]:
    """The columns that are the same in both tables. They say which sample a row is, and measure nothing."""
    own = table.values[:, : len(errors.columns)]
    same = np.isclose(own, errors.values, 1e-12, 0, equal_nan=True).all(axis=0) & ~np.isnan(own).all(axis=0)
    if same.all():
        raise InputError(
            f"the uncertainties in {errors.path} are the concentrations themselves; if a workbook holds "
            "both, name their sheets with `sheet` and `uncertainty_sheet`"
        )
    return [errors.columns[j] for j in np.flatnonzero(same)]


def _in_order_of(table: AnalysisTable, errors: AnalysisTable) -> AnalysisTable:
    """The rows of `errors` in the table's order, if both have the same times or labels, each once."""
    ours, theirs = (
        (table.stamps, errors.stamps) if table.stamps and errors.stamps else (table.labels, errors.labels)
    )
    at = {key: row for row, key in enumerate(theirs)}
    if ours == theirs or not len(ours) == len(theirs) == len(at) or at.keys() != set(ours):
        return errors
    rows = [at[key] for key in ours]
    return replace(
        errors,
        labels=[errors.labels[row] for row in rows],
        lines=[errors.lines[row] for row in rows],
        stamps=table.stamps,
        values=errors.values[rows],
        lost=errors.lost[rows],
        rejected={new: errors.rejected[row] for new, row in enumerate(rows) if row in errors.rejected},
    )


def _check_same_samples(table: AnalysisTable, errors: AnalysisTable) -> None:
    """Times may be spelt differently."""
    for row, (label, other) in enumerate(zip(table.labels, errors.labels, strict=False)):
        same = label == other or (table.stamps and errors.stamps and table.stamps[row] == errors.stamps[row])
        if not same and row not in table.rejected and row not in errors.rejected:
            raise InputError(
                f"{errors.path}, line {errors.lines[row]}: '{other}' stands where {table.path}, "
                f"line {table.lines[row]} has '{label}'; both files need the same samples"
            )
    if len(table.labels) != len(errors.labels):
        raise InputError(
            f"{table.path} has {len(table.labels)} samples, but {errors.path} has {len(errors.labels)}"
        )


def completed(
    stated: pd.DataFrame, values: pd.DataFrame, not_detected: pd.DataFrame, recipe: Recipe
) -> tuple[pd.DataFrame, list[str]]:
    """Estimate the uncertainties that a table does not state beside its values, as a station does."""
    lacking = ~(stated.to_numpy() > 0) & (values.notna() | not_detected)[stated.columns].to_numpy()
    at = np.flatnonzero(lacking.any(axis=0))
    if not len(at):
        return stated, []
    names = list(stated.columns[at])
    limits = {name: limit for name, limit in recipe.detection_limits.items() if name in names}
    part = Dataset(values[names], not_detected=not_detected[names])
    found, estimated = (
        prepare(part, Options(sources=1, detection_limits=limits)),
        np.full(stated.shape, np.nan),
    )
    estimated[np.ix_(found.rows, at)] = found.stated.uncertainty
    note = f"{lacking.sum():,} values of {', '.join(names)} have no uncertainty, so it was estimated"
    return pd.DataFrame(np.where(lacking, estimated, stated), stated.index, stated.columns), [note]
