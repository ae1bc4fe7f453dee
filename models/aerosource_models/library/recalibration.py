"""Recalibrate a library: carry its sources over to new species, or to an instrument that was swapped.

The method is this project's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.chemistry import counted_once
from aerosource_models.event_hours import Levels
from aerosource_models.library.base_run import RegularFit, instrument_balance, species_scatter
from aerosource_models.library.commissioning import EVENT_ERROR, TRACER_SHARE, telling_species
from aerosource_models.observations import Bounds, Observations
from aerosource_models.pmf.bootstrap import BOOTSTRAP_RUNS, resample_blocks
from aerosource_models.pmf.rolling import LEAST_WINDOW_HOURS, fit_anchor, rows_of_period
from aerosource_models.pmf.screening import SpeciesTable, TooLittleDataError, grade_table
from aerosource_models.pmf.solver import OUTLIER_CUT, TOLERANCE, PmfFit, Solver, scaled_residuals
from aerosource_models.pmf.window import LEAST_PRESENCE
from aerosource_models.sources import Profiles, SourceModel, explained_shares
from aerosource_models.statistics import correlations
from aerosource_models.uncertainty import WEAK_FACTOR, Measurements, NoiseModel

NEW = -1  # in place of the species that a column takes over from
CALIBRATION_SPREAD = 0.2  # standard deviation of the log ratio between two instruments of a kind; chosen
# Relative error of a source that rests on an unchecked instrument. It is larger, as other sources take up
# part of the difference; chosen.
UNCHECKED_SPREAD = 0.3
SPECIES_SPREAD = 0.1  # standard deviation of one species' log ratio around its instrument's; chosen
RESIDUAL_AUTOCORRELATION = 8  # h that count as one independent residual; chosen
MOST_CALIBRATION_HOURS = 500  # a longer period is thinned to so many; chosen
# Stored failures are recognised by these words, so they must not change.
ONLY_NOISE = "the new species do not rise above their noise"
NO_STEP = 0.02  # share by which a source may change its size without a note; chosen
EXPLAINED = 0.5  # r with its fit, from which a new species counts as explained; chosen


@dataclass(frozen=True)
class Recalibrated:
    """A recalibrated library.

    Attributes
    ----------
    model
        The same sources, with the new set of species.
    columns
        The position in the table of each of the model's species.
    noisy
        For each column of the table, whether it is a new species that was left out as noise.
    notes
        What was found. They become the library's notes.
    """

    model: SourceModel
    columns: Indices
    noisy: Mask
    notes: list[str]


def recalibrate(
    model: SourceModel,
    table: SpeciesTable,
    origins: Indices,
    changed: Mask,
    scaled_to_mass: bool,
    seed: int,
    weighted: Mask | None = None,
) -> Recalibrated:
    """Keep the sources and their scale, and fit the profile entries of the changed species.

    A species that takes over from an old one gets a calibration factor. It counts as mass without that
    factor, or else an instrument that reads more would enlarge its sources. A new species is regressed on
    the contributions.

    Parameters
    ----------
    model
        The library before the change.
    table
        Consecutive hours after the change. The new species come last.
    origins
        For each column of the table, the position of the model's species that it continues, or `NEW`.
    changed
        For each column, whether it is new, or comes from another instrument than before.
    scaled_to_mass
        Whether the model's sources are scaled to a measured mass, and not to the sum of their species.
    seed
        Of the bootstrap that gives the new entries' errors.
    weighted
        For each column, whether an analyst has set its weight, which then stays.

    Raises
    ------
    TooLittleDataError
        If too few hours are usable, or the only change is new species that are noise.
    """
    grades, present = grade_table(table), ~np.isnan(table.measurements.values)
    old = np.flatnonzero(origins != NEW)
    before = model.profiles.values @ model.counted
    model = model.select(origins[old])
    model = replace(model, levels=replace(model.levels, names=tuple(table.names[j] for j in old.tolist())))
    weighted = np.zeros_like(changed) if weighted is None else weighted
    graded = (changed & ~np.isnan(grades.limits))[old]
    noise = NoiseModel(
        np.where(graded, grades.limits[old], model.noise.limit),
        np.where(
            graded & ~weighted[old], np.nan_to_num(grades.factor[old], nan=WEAK_FACTOR), model.noise.factor
        ),
    )
    model = replace(model, noise=noise, levels=replace(model.levels, floor=noise.limit))
    rows = rows_of_period(model, table.measurements.select(columns=old))
    informed = changed & (present[rows].sum(axis=0) >= max(LEAST_WINDOW_HOURS / 2, len(rows) / 4))
    if not informed.any():
        raise TooLittleDataError("too few hours outside events have values of the new or swapped species")
    new, noisy = (informed & (origins == NEW) & (np.isnan(grades.factor) == bad) for bad in (False, True))
    if not (new.any() or changed[old].any()):
        raise TooLittleDataError(ONLY_NOISE)

    columns, notes = np.append(old, np.flatnonzero(new)), list[str]()
    measured, instruments = table.measurements.select(rows), np.array(table.instruments)
    if changed[old].any():
        model, notes = _recalibrated(model, measured.select(columns=old), instruments[old], changed[old])
    names, inlets = [table.names[j] for j in columns.tolist()], [table.inlets[j] for j in columns.tolist()]
    if new.any():
        noise = NoiseModel(grades.limits, grades.factor).select(np.flatnonzero(new))
        model = with_species(model, measured.select(columns=columns), noise, names, seed)
    counted, too_heavy = _counted(model, inlets, len(old), scaled_to_mass)
    notes += too_heavy
    model, remarks = _reweighed(
        replace(model, counted=counted), measured.select(columns=columns), instruments[columns],
        informed[columns], new[columns], weighted[columns],
    )  # fmt: skip
    held = model.profiles.values @ counted
    growth = np.maximum(held, 1)
    if not scaled_to_mass:
        growth = np.divide(held, before, out=growth, where=held * before > 0)
    if np.abs(growth - 1).max() > NO_STEP:
        remarks.append(
            f"a source is at least the sum of its species, so sizes change by {growth.min() - 1:+.0%} to "
            f"{growth.max() - 1:+.0%}"
        )
    return Recalibrated(_grown(model, growth), columns, noisy, [*notes, *remarks])


def uncalibrated(
    model: SourceModel, columns: Mask, variance: Vector | float = UNCHECKED_SPREAD**2
) -> SourceModel:
    """Add the error of some instruments' calibration to each source's scale, as far as it rests on them.

    Parameters
    ----------
    model
        The library.
    columns
        Instruments × species. True where the species is that instrument's.
    variance
        The relative variance of the calibration, for each instrument or for all.
    """
    information = (model.profiles.values / model.typical_uncertainty) ** 2
    reliance = information @ columns.T / np.maximum(information.sum(axis=1), 1e-300)[:, None]
    mixing = model.profiles.mixing + np.diag((reliance**2 * variance).sum(axis=1))
    return replace(model, profiles=replace(model.profiles, mixing=mixing))


def _recalibrated(
    model: SourceModel, measured: Measurements, instruments: np.ndarray, changed: Mask
) -> tuple[SourceModel, list[str]]:
    """Find each changed species' factor, with every hour's contributions left free.

    The other instruments fix it where they see the same sources. Elsewhere a species follows the rest of
    its instrument, and what stays open of that is added to the error of the sources' scale.
    """
    thinned = measured.select(slice(None, None, -(-len(measured.values) // MOST_CALIBRATION_HOURS)))
    observations, anchor = model.noise.observe(thinned), model.profiles.values[~model.event_only]
    weight = np.nan_to_num(1 / (observations.uncertainty * model.scatter * np.sqrt(thinned.length)))
    target, own = np.nan_to_num(observations.values) * weight, np.unique(instruments[changed])
    members = (instruments[changed] == own[:, None]).astype(float)
    means = members / members.sum(axis=1, keepdims=True)

    def factors(logs: Vector) -> Vector:
        found = np.ones(len(changed))
        found[changed] = np.exp(logs)
        return found

    def residuals(logs: Vector) -> Vector:
        design = (anchor * factors(logs) * model.spread[~model.event_only, None])[None] * weight[:, None]
        normal = design @ design.mT + 1e-6 * np.eye(len(anchor))
        scaled = target - (np.linalg.solve(normal, design @ target[..., None]).mT @ design)[:, 0]
        softened = scaled / (1 + (scaled / OUTLIER_CUT) ** 2) ** 0.25 / np.sqrt(RESIDUAL_AUTOCORRELATION)
        common = means @ logs
        priors = (logs - common @ members) / SPECIES_SPREAD, common / CALIBRATION_SPREAD
        return np.concatenate([softened.ravel(), *priors])

    found = scipy.optimize.least_squares(residuals, np.zeros(int(changed.sum())), ftol=1e-5)
    jacobian, factor = np.asarray(found.jac), factors(found.x)
    variance = np.diag(means @ np.linalg.inv(jacobian.T @ jacobian) @ means.T)
    model = uncalibrated(model, (instruments == own[:, None]) & changed, variance)
    profiles = Profiles(
        model.profiles.values * factor,
        model.profiles.deviation * factor,
        model.profiles.mixing,
    )
    levels = replace(model.levels, usual=model.levels.usual * factor, unusual=model.levels.unusual * factor)
    notes = [
        f"'{name}' reads {ratio:.2f} ± {ratio * error:.2f} times what the library expected"
        for name, ratio, error in zip(own, np.exp(means @ found.x), np.sqrt(variance), strict=True)
    ]
    return replace(model, profiles=profiles, levels=levels, counted=model.counted / factor), notes


def with_species(
    model: SourceModel,
    measured: Measurements,
    noise: NoiseModel,
    names: Sequence[str],
    seed: int,
) -> SourceModel:
    """Return the model with more species, which are regressed on its sources' contributions.

    Parameters
    ----------
    model
        The library.
    measured, names
        Ordinary hours × the model's species, and then the new ones; and the names of all.
    noise
        Of the new ones.
    seed
        Of the bootstrap that gives their errors.
    """
    known, regular = len(model.scatter), ~model.event_only
    added = measured.select(columns=slice(known, None))
    _, anchored = fit_anchor(model, model.profiles.values[regular], measured.select(columns=slice(known)))
    g = anchored.contributions
    present = g.mean(axis=0) >= LEAST_PRESENCE * model.mean[regular]
    upper = np.where(present[:, None], np.full(len(noise.limit), np.inf), 0)
    observations = noise.observe(added, g @ _regressed(noise.observe(added), g, upper))
    values = _regressed(observations, g, upper)
    rng = np.random.default_rng(seed)
    draws = (resample_blocks(len(g), rng) for _ in range(BOOTSTRAP_RUNS))
    runs = [_regressed(observations.rows(drawn), g[drawn], upper) for drawn in draws]
    formal = 1 / ((g**2).T @ np.nan_to_num(observations.uncertainty**-2) + 1)
    levels = Levels.of(names[known:], observations.values, noise.limit)

    profiles = np.zeros((len(regular), len(noise.limit)))
    # What an event holds of them is unknown, so they say nothing while it lasts.
    deviation = profiles + EVENT_ERROR * model.profiles.values.max(axis=1, keepdims=True)
    unseen = (levels.usual + noise.limit) / model.mean[regular, None]
    profiles[regular] = values
    deviation[regular] = np.where(present[:, None], np.sqrt(np.var(runs, axis=0) + formal), unseen)
    return replace(
        model,
        profiles=Profiles(
            np.hstack([model.profiles.values, profiles]),
            np.hstack([model.profiles.deviation, deviation]),
            model.profiles.mixing,
        ),
        tracers=np.pad(model.tracers, ((0, 0), (0, len(noise.limit)))),
        noise=NoiseModel(
            np.append(model.noise.limit, noise.limit), np.append(model.noise.factor, noise.factor)
        ),
        scatter=np.append(model.scatter, np.ones(len(noise.limit))),
        levels=Levels(
            tuple(names),
            *(
                np.append(getattr(model.levels, key), getattr(levels, key))
                for key in ("usual", "unusual", "floor")
            ),
        ),
    )


def _counted(
    model: SourceModel, inlets: Sequence[str | None], known: int, scaled_to_mass: bool
) -> tuple[Vector, list[str]]:
    """Which species count as mass. One beyond the first `known` does not if that would enlarge a source."""
    names, values = model.levels.names, model.profiles.values
    weights = np.append(np.where(model.counted > 0, model.counted, 1), np.ones(len(names) - known))

    def among(columns: Sequence[int]) -> Vector:
        counted = np.zeros(len(names))
        counted[columns] = counted_once([names[j] for j in columns], [inlets[j] for j in columns])
        return counted * weights

    kept, heavy = list(range(known)), list[int]()
    most = np.maximum(values @ among(kept), 1) + NO_STEP
    if scaled_to_mass:
        for j in sorted(range(known, len(names)), key=lambda j: values[:, j].max()):
            if (values @ among([*kept, j]) <= most).all():
                kept.append(j)
            else:
                heavy.append(j)
    listed = ", ".join(names[j] for j in heavy)
    note = f"{listed} would outweigh a source, and so count as no mass: its size may be too small"
    return among(kept), [note] if heavy else []


def _regressed(observations: Observations, contributions: Matrix, upper: Matrix) -> Matrix:
    zero, fixed = np.zeros(upper.shape), Bounds(contributions, contributions)
    solver = Solver(observations, len(upper), profile_bounds=Bounds(zero, upper), contribution_bounds=fixed)
    return solver.descend(contributions, zero, TOLERANCE).profiles


def _reweighed(
    model: SourceModel,
    measured: Measurements,
    instruments: np.ndarray,
    informed: Mask,
    new: Mask,
    weighted: Mask,
) -> tuple[SourceModel, list[str]]:
    """Set the weights, the scatter and the tracers. A new species that fits badly must move no source."""
    regular = ~model.event_only

    def fitted(factor: Vector) -> tuple[Observations, PmfFit]:
        weighed = replace(model, noise=replace(model.noise, factor=factor))
        return fit_anchor(weighed, model.profiles.values[regular], measured)

    observations, fit = fitted(model.noise.factor * np.where(new, 1e3, 1))
    observations = model.noise.observe(measured, fit.fitted)
    residuals = scaled_residuals(observations, fit.fitted)
    seen, inflation = (~np.isnan(residuals)).any(axis=0), np.ones(len(new))
    inflation[seen & ~new] = instrument_balance(residuals[:, seen & ~new], instruments[seen & ~new].tolist())
    inflation[new] = np.maximum(np.nanmedian(np.abs(residuals[:, new]), axis=0) / 0.6745, 1)
    r = np.array(
        [correlations(observations.values[:, [j]], fit.fitted[:, [j]])[0, 0] for j in range(len(new))]
    )
    noise = replace(model.noise, factor=model.noise.factor * np.where(informed & ~weighted, inflation, 1))
    observations, fit = fitted(noise.factor)

    shares = explained_shares(model.profiles.values, model.mean * regular)
    telling = telling_species(RegularFit(np.arange(len(residuals)), noise, observations, fit))
    tracers = model.tracers | ((shares >= TRACER_SHARE) & new & telling & (r >= EXPLAINED))
    for k in np.flatnonzero(~tracers.any(axis=1)):  # its own are no longer measured
        tracers[k, (model.profiles.values[k] / (model.levels.usual + model.levels.floor)).argmax()] = True
    scatter = np.where(informed, species_scatter(observations, fit), model.scatter)
    poor = [model.levels.names[j] for j in np.flatnonzero(new & (r < EXPLAINED)).tolist()]
    notes = [f"the sources explain little of {', '.join(poor)}"] if poor else []
    return replace(model, noise=noise, scatter=scatter, tracers=tracers), notes


def _grown(model: SourceModel, growth: Vector) -> SourceModel:
    profiles = model.profiles
    shrunk = Profiles(
        profiles.values / growth[:, None], profiles.deviation / growth[:, None], profiles.mixing
    )
    return replace(model, profiles=shrunk, mean=model.mean * growth, spread=model.spread * growth)
