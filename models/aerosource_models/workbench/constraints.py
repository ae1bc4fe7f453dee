"""Constraints on single entries and on ratios, which rotate a base solution.

They follow those of EPA PMF 5 (Norris et al., 2014).
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from aerosource_models.arrays import Mask, Matrix, Vector
from aerosource_models.observations import Bounds, Tie
from aerosource_models.pmf.solver import PmfFit
from aerosource_models.workbench.model import Model
from aerosource_models.workbench.option_checks import OptionError, position
from aerosource_models.workbench.options import Constraint
from aerosource_models.workbench.table import Table

NEAR = 1e-3  # share of the typical size, within which a pulled entry counts as being at its target


@dataclass(frozen=True)
class _Placed:
    """A constraint with its place: `cells` marks entries of the profiles or of the contributions.

    For a ratio, they are its numerator, and `over` is the index of its divisor.
    """

    key: str
    rule: Constraint
    source: int
    cells: Mask
    over: int | None

    def measure(self, fit: PmfFit) -> float:
        value = float((fit.profiles if self.rule.species else fit.contributions)[self.cells].mean())
        if self.over is None:
            return value
        divisor = float(fit.profiles[self.source, self.over])
        return value / divisor if divisor > 0 else np.inf if value > 0 else np.nan


def _placed(table: Table, names: list[str]) -> list[_Placed]:
    found = []
    for n, rule in enumerate(table.options.constraints, start=1):
        key = f"constraints[{n}]"
        k = position(f"{key}.source", rule.source, names, "source")
        if rule.species:
            cells = np.zeros((len(names), len(table.species)), dtype=bool)
            cells[k, table.column(f"{key}.species", rule.species)] = True
        else:
            cells = np.zeros((len(table.rows), len(names)), dtype=bool)
            cells[:, k] = table.samples.during(f"{key}.during", rule.during)
            cells[:, k] |= table.samples.labelled(f"{key}.samples", rule.samples)
        found.append(
            _Placed(key, rule, k, cells, table.column(f"{key}.over", rule.over) if rule.over else None)
        )
    return found


def constrained(table: Table, model: Model, base: PmfFit) -> Model:
    """Return the model with the options' constraints, or raise `OptionError` if they contradict each other.

    Parameters
    ----------
    table
        Its options hold the constraints.
    model, base
        The model without them, and its fit. The constraints' values are on the scale of that fit, in which
        a free source's contributions have a mean of 1.
    """
    sides = {True: model.profiles, False: model.contributions}
    wanted = {True: model.profile_bounds, False: model.contributions}  # as if each pull were exact
    placed, size = _placed(table, model.names), model.solver().scale
    for n, each in enumerate(placed):
        on_profile = bool(each.rule.species)
        narrowed = _narrowed(wanted[on_profile], each)
        if narrowed is None or not _possible(narrowed, each, size, bool(model.free[each.source])):
            earlier = [
                other.key
                for other in placed[:n]
                if other.source == each.source and bool(other.rule.species) == on_profile
            ]
            if not model.free[each.source]:
                earlier.append("its anchor")
            against = " or ".join(earlier) or "its mean of 1"
            raise OptionError(each.key, f"'{each.rule.source}' cannot meet this; it contradicts {against}")
        wanted[on_profile] = narrowed
        if each.rule.dq:
            now, target = base.profiles if on_profile else base.contributions, each.rule.span[0]
            typical = now.sum(axis=0) if on_profile else now.mean(axis=0)
            distance = np.maximum(np.abs(now - target), NEAR * typical + 1e-100)[each.cells]
            # The pull costs the base solution dq, so no solution can give up more of Q than that for it.
            weight = each.cells * each.rule.dq / (distance @ distance)
            sides[on_profile] = sides[on_profile].pulled(weight, np.where(each.cells, target, 0))
        else:
            sides[on_profile] = _narrowed(sides[on_profile], each) or sides[on_profile]
    return replace(model, profiles=sides[True], contributions=sides[False], held=model.free)


def _narrowed(bounds: Bounds, placed: _Placed) -> Bounds | None:
    least, most = placed.rule.span
    if placed.over is None:
        lower = np.where(placed.cells, np.maximum(bounds.lower, least), bounds.lower)
        upper = np.where(placed.cells, np.minimum(bounds.upper, most), bounds.upper)
        return replace(bounds, lower=lower, upper=upper) if (lower <= upper).all() else None
    numerator = placed.cells[placed.source].astype(float)
    divisor = np.eye(len(numerator))[placed.over]
    ends = [(least, 0.0, 0.0)] if least == most else [(least, 0.0, np.inf), (most, -np.inf, 0.0)]
    ties = [Tie(placed.source, numerator - r * divisor, low, high) for r, low, high in ends if np.isfinite(r)]
    return replace(bounds, ties=(*bounds.ties, *ties))


def _possible(bounds: Bounds, placed: _Placed, size: Vector, free: bool) -> bool:
    """Whether the source can exist within the bounds, with a divisor above zero in each of its ratios."""
    k = placed.source
    if not placed.rule.species:
        lower, upper = bounds.lower[:, k].mean(), bounds.upper[:, k].mean()
        return bool(lower <= 1 <= upper if free else upper > 0)
    divisors = {
        int(tie.coefficients.argmin())
        for tie in bounds.ties
        if tie.source == k and tie.coefficients.min() < 0
    }
    return bool(bounds.upper[k].any()) and all(
        reach(bounds, k, j, size)[1] > 1e-7 * size[j] for j in divisors
    )


def reach(bounds: Bounds, source: int, species: int, size: Vector) -> tuple[float, float]:
    """Return the least and the greatest value that a profile entry can take; NaN if there is none.

    Parameters
    ----------
    bounds
        The bounds and ratios of the profiles.
    source, species
        The entry's row and column.
    size
        Each species' typical size, in units of which the tolerances of the search apply.
    """
    ties = [tie for tie in bounds.ties if tie.source == source]
    if not any(tie.coefficients[species] for tie in ties):
        return float(bounds.lower[source, species]), float(bounds.upper[source, species])
    rows: Matrix = size * np.array(
        [
            sign * tie.coefficients
            for tie in ties
            for sign, end in ((-1, tie.least), (1, tie.most))
            if end == 0
        ]
    )
    rows /= np.abs(rows).max(axis=1, keepdims=True)
    box = np.column_stack([bounds.lower[source], bounds.upper[source]]) / size[:, None]
    ends = []
    for sign in (1, -1):
        found = scipy.optimize.linprog(
            sign * np.eye(len(size))[species], rows, np.zeros(len(rows)), bounds=box
        )
        unbounded = found.status == 3
        ends.append(sign * found.fun if found.fun is not None else np.inf if unbounded else np.nan)
    return ends[0] * size[species], ends[1] * size[species]


def outcomes(table: Table, names: list[str], base: PmfFit, fit: PmfFit) -> pd.DataFrame:
    """Return what each constraint asked for, with its value in the `base` fit and in the constrained `fit`.

    `names` are those of the sources. For a constraint on contributions, the value is their mean.
    """
    rows = []
    for each in _placed(table, names):
        rule, (least, most) = each.rule, each.rule.span
        on = "/".join(filter(None, (rule.species, rule.over))) or f"{each.cells.sum()} samples"
        rows.append((rule.source, on, max(least, 0), most, rule.dq, each.measure(base), each.measure(fit)))
    columns = ["source", "on", "least", "most", "dq", "before", "after"]
    return pd.DataFrame(rows, columns=columns).astype({"dq": float}).set_index(["source", "on"])
