"""A table's sources by the method that commissions a station: a fit that starts from the archetypes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from aerosource_models.apportionment.apportion import Apportioner
from aerosource_models.apportionment.gap_filling import Filler
from aerosource_models.apportionment.imputation import conditions
from aerosource_models.archetypes.catalogue import category_of
from aerosource_models.arrays import Indices, Matrix, Vector
from aerosource_models.chemistry import counted_once, total_rank
from aerosource_models.library.commissioning import Commissioned, commission
from aerosource_models.library.mass_closure import CLOSURE
from aerosource_models.observations import Bounds
from aerosource_models.pmf.screening import SpeciesTable, TooLittleDataError, grade_table
from aerosource_models.progress import OnProgress, counted
from aerosource_models.sources import SourceModel
from aerosource_models.statistics import interval
from aerosource_models.uncertainty import Measurements
from aerosource_models.workbench.mass import averaged_samples
from aerosource_models.workbench.model import Model
from aerosource_models.workbench.option_checks import OptionError
from aerosource_models.workbench.solution import Commission, Solution
from aerosource_models.workbench.table import Table

REMARKED_GAP = 0.05  # share of the mass by which the sources' sum may miss it without a note; chosen


def solve_from_archetypes(table: Table, on_progress: OnProgress) -> Solution:
    """Commission the `table` as if it were a station, and apportion each sample as the station would an hour.

    Parameters
    ----------
    table
        Its options may give the number of sources, and the mass or the total variable.
    on_progress
        Called with what is being counted, how many are done, and of how many.
    """
    table = _with_total(table)
    options, species, mass = table.options, _species_table(table), None
    if table.mass is not None:
        mass = _in_all_rows(table, table.mass * table.mass_unit, np.nan)
    _check_units(species, mass)
    on_progress("archetypes", 0, 1)
    try:
        found = commission(species, mass, options.sources, None, table.dataset.archetypes, options.seed)
    except TooLittleDataError as error:
        raise OptionError("method", _of_samples(str(error), table)) from None
    measured = species.measurements.select(columns=found.columns)
    mass = mass if found.scaled_to_mass else None
    bounds = _apportioned(table, found.model, measured, mass, on_progress)[:, table.rows]

    columns = np.array(table.parts)[found.columns]
    profiles = found.model.profiles.bounds / table.units[columns]
    if options.total and found.scaled_to_mass and not options.mass:
        total = table.species.index(options.total)
        own = np.full((3, len(found.names), 1), 1 / table.units[total])
        columns, profiles = np.append(columns, total), np.concatenate([profiles, own], axis=2)
    profiles, columns = profiles[:, :, np.argsort(columns)], np.sort(columns)
    rows = np.flatnonzero(~np.isnan(bounds[0]).any(axis=1))
    order = np.lexsort((-bounds[0, rows].mean(axis=0), found.model.event_only))
    notes = _cautions(table, found, rows)
    factor = np.ones(len(table.species))
    factor[table.parts] = grade_table(species).factor
    table, names = table.weakened(factor).only(rows, columns), [found.names[k] for k in order.tolist()]
    bounds, profiles = bounds[:, rows][:, :, order], profiles[:, order]

    _check_closure(table, bounds[0], profiles[0])
    notes += _beside_mass(table, bounds[0]) if found.scaled_to_mass else []
    never = np.zeros(len(names), dtype=bool)
    upper = np.where(found.model.event_only[order] & (bounds[0] == 0), 0, np.inf)
    model = Model(
        table.observations, options.robust, names, profiles[0], np.zeros(len(names)),
        Bounds.non_negative(*profiles[0].shape), Bounds(np.zeros(upper.shape), upper), never, never,
    )  # fmt: skip
    part = Commission(
        _means(
            found, order, bounds[0, averaged_samples(table)] if found.scaled_to_mass else bounds[0]
        ).assign(holds_most_of=table.markers(profiles[0], bounds[0].mean(axis=0))),
        table.of_profiles(profiles[1], names),
        table.of_profiles(profiles[2], names),
        table.of_samples(bounds[1], names),
        table.of_samples(bounds[2], names),
        found.scaled_to_mass,
        [_of_samples(note, table) for note in found.notes],
    )
    fit = model.solver().judge(bounds[0], profiles[0], converged=True)
    return Solution(table, model, fit, agreement=1.0, notes=notes, archetypes=part)


def _with_total(table: Table) -> Table:
    """A column such as PM2.5 is no species here. It is the total variable, unless a mass is named."""
    totals = {name: rank for name in table.species if (rank := total_rank(name)) is not None}
    if table.options.mass or table.options.total or not totals:
        return table
    total = min(totals, key=totals.__getitem__)
    note = f"'{total}' is a total by its name, so the sources are parts of it"
    return replace(table, options=replace(table.options, total=total), notes=[*table.notes, note])


def _species_table(table: Table) -> SpeciesTable:
    """The species in µg/m³, in all the data set's rows, so that samples keep their distance in time."""
    parts, seen, readings = table.parts, table.observations, table.dataset.readings
    if readings:
        at = [readings.names.index(table.species[j]) for j in parts]
        own = readings.measurements.select(table.rows, np.array(at))
        own = replace(own, questionable=own.questionable | (table.factor[parts] > 1))
        instruments, inlets = [readings.instruments[j] for j in at], [readings.inlets[j] for j in at]
        limits = readings.limits[at]
    else:  # the analyst's uncertainties count as those that an instrument states
        values, sigma = ((each * table.units)[:, parts] for each in (seen.values, seen.uncertainty))
        joined = seen.continues[:, parts]
        length = np.column_stack([np.bincount(each)[each] for each in np.cumsum(~joined, axis=0).T])
        own = Measurements(
            values, sigma, np.zeros(values.shape), joined & False, joined, length.astype(float)
        )
        instruments, inlets, limits = ["table"] * len(parts), [None] * len(parts), np.full(len(parts), np.nan)
    absent = {
        "values": np.nan,
        "stated": np.nan,
        "censored": 0,
        "questionable": False,
        "continues": False,
        "length": 1,
    }
    whole = Measurements(
        **{key: _in_all_rows(table, getattr(own, key), each) for key, each in absent.items()}
    )
    return SpeciesTable(whole, table.substances, instruments, inlets, limits)


def _in_all_rows(table: Table, values: NDArray[Any], absent: float) -> NDArray[Any]:
    whole = np.full((len(table.dataset.concentrations), *values.shape[1:]), absent, values.dtype)
    whole[table.rows] = values
    return whole


def _check_units(species: SpeciesTable, mass: Vector | None) -> None:
    """The archetypes are ratios of masses, so a species in another unit would be given to a wrong source."""
    if mass is None or not (mass > 0).any():
        return
    means = np.nanmean(species.measurements.values, axis=0) * counted_once(species.names, species.inlets)
    closure = means.sum() / np.nanmean(mass)
    if closure > CLOSURE[1]:
        raise OptionError(
            "method",
            f"the species weigh {closure:.1f} times the mass, and '{species.names[means.argmax()]}' weighs "
            "most. The archetypes need every column in µg/m³, or its unit in its heading, as 'Fe (ng/m3)'",
        )


def _check_closure(table: Table, contributions: Matrix, profiles: Matrix) -> None:
    """Columns that hold mostly one stand-in look precise, and can make a source of any size."""
    seen, parts, weights = table.stated, table.parts, table.units * ~table.stated.missing
    own, measured = (
        np.nansum(each * weights, axis=0)[parts] for each in (contributions @ profiles, seen.values)
    )
    excess = own.sum() / measured.sum()
    if table.mass is not None and (known := ~np.isnan(table.mass)).any():
        excess = max(excess, contributions[known].sum() / (table.mass[known].sum() * table.mass_unit))
    if excess > CLOSURE[1]:
        raise OptionError(
            "method",
            f"the fit from the archetypes failed: its sources hold {excess:.1f} times what was measured, and "
            f"most of the excess is '{table.species[parts[(own - measured).argmax()]]}'. Give uncertainties, "
            "and leave out the species that are mostly below their detection limit",
        )


def _beside_mass(table: Table, contributions: Matrix) -> list[str]:
    if table.mass is None or not (table.mass > 0).any():
        return []
    known = ~np.isnan(table.mass)
    own, measured = contributions[known].sum(axis=1).mean(), table.mass[known].mean() * table.mass_unit
    if abs(gap := own / measured - 1) < REMARKED_GAP:
        return []
    return [
        f"the sources add up to {own:.3g} µg/m³, {abs(gap):.0%} {'more' if gap > 0 else 'less'} than the "
        f"measured {measured:.3g}. They follow the species, and are not forced to add up to the mass"
    ]


def _apportioned(
    table: Table, model: SourceModel, measured: Measurements, mass: Vector | None, on_progress: OnProgress
) -> Matrix:
    """3 × samples × sources: the value, and the ends of its 90% interval. NaN if it is undetermined."""
    values = np.hstack([model.noise.observe(measured).values, _conditions(table, mass)])
    apportioner, count = Apportioner(model, None, Filler(model, lambda: values, thorough=False)), len(values)

    def sample(row: int) -> Matrix:
        own = None if mass is None else float(mass[row])
        return apportioner.hour(
            measured.select(slice(row, row + 1)), own, lambda: (values, row)
        ).contributions

    return np.stack(list(counted("samples", map(sample, range(count)), count, on_progress)), axis=1)


def _conditions(table: Table, mass: Vector | None) -> Matrix:
    """What a missing species is imputed from, besides the others: the mass, tracers and hour of the day."""
    times, unknown = table.dataset.samples.times, np.full(len(table.dataset.concentrations), np.nan)
    tracers = [_in_all_rows(table, table.site.mean(name), np.nan) for name in table.options.tracers]
    hours = np.zeros(len(unknown), int) if times is None else np.asarray(times.hour)
    return conditions(np.column_stack([unknown if mass is None else mass, *tracers]), unknown, hours)


def _means(found: Commissioned, order: Indices, contributions: Matrix) -> pd.DataFrame:
    """Each source's mean. Its interval is the doubt about the profiles, which does not average away."""
    mean, names = contributions.mean(axis=0), [found.names[k] for k in order.tolist()]
    kinds = [found.archetypes[k] for k in order.tolist()]
    variance = np.sqrt(contributions**2 @ found.model.profiles.mixing[np.ix_(order, order)]).mean(axis=0) ** 2
    _, lower, upper = interval(mean, variance)
    columns = {
        "category": [
            kind.category if kind else category_of(name) for name, kind in zip(names, kinds, strict=True)
        ],
        "mean": mean,
        "lower": lower,
        "upper": upper,
    }
    columns |= {"share": mean / mean.sum(), "event_only": found.model.event_only[order]}
    return pd.DataFrame(columns, pd.Index(names, name="source"))


def _cautions(table: Table, found: Commissioned, rows: Indices) -> list[str]:
    notes, lost = [], np.setdiff1d(np.arange(len(table.rows)), rows)
    if not len(rows):
        raise OptionError("method", "no sample has the species that determine every source")
    if len(lost):
        notes.append(
            f"{len(lost)} samples, first '{table.samples.labels[lost[0]]}', lack the species that determine "
            "a source, and were left out"
        )
    if not any(found.archetypes):
        notes.append(
            "no archetype fits these species, so all sources are free ones; PMF may suit them better"
        )
    elif table.mass is None:
        notes.append(
            "no mass or total variable was named, so each source is the sum of its species, and nothing "
            "checks that all of them are in µg/m³"
        )
    elif not found.scaled_to_mass:
        notes.append("too few samples have a mass, so each source is the sum of its species")
    return notes


def _of_samples(text: str, table: Table) -> str:
    """Commissioning speaks of hours, which a table's samples need not be."""
    return text if table.samples.step == pd.Timedelta(hours=1) else text.replace("hours", "samples")
