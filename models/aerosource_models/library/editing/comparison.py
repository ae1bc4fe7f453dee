"""Apply a library to many hours at once, and measure its fit and its stability."""

import numpy as np

from aerosource_models.arrays import Indices, Matrix, Vector
from aerosource_models.library.base_run import fit_fixed
from aerosource_models.observations import Bounds
from aerosource_models.parallel import on_all_cores
from aerosource_models.pmf.bootstrap import BLOCK, bootstrap_run
from aerosource_models.pmf.screening import LEAST_COMMISSIONING_HOURS, TooLittleDataError
from aerosource_models.pmf.solver import Descent, Solver
from aerosource_models.sources import SourceModel
from aerosource_models.statistics import rows_by_pattern
from aerosource_models.uncertainty import Measurements, NoiseModel

# These are chosen.
STABILITY_RUNS = 20
STABILITY_A_VALUE = 1.0  # free runs would lose even sulfate, to the weather that all sources share
STABILITY_HOURS = 500  # that are resampled, in whole days that are evenly spread
STABILITY_TOLERANCE = 1e-3  # share of the loss that an iteration must gain


def hourly_contributions(model: SourceModel, measured: Measurements) -> Matrix:
    """Return hours × sources, in µg/m³, from the species alone. An hour that lacks too many is NaN.

    Parameters
    ----------
    model
        The library. Its event-only sources are 0 unless their tracers have risen.
    measured
        Hours × the model's species.
    """
    values = model.noise.observe(measured).values
    determined = np.zeros(len(values), dtype=bool)
    for seen, rows in rows_by_pattern(~np.isnan(values)):
        determined[rows] = seen.any() and (model.measured_by(seen) | model.event_only).all()
    present = np.ones((len(values), len(model.mean)), dtype=bool)
    for k in np.flatnonzero(model.event_only):
        present[:, k] = model.levels.risen_together(values, model.tracers[k])
    contributions = np.where(determined[:, None], np.zeros(present.shape), np.nan)
    for sources, rows in rows_by_pattern(present & determined[:, None]):
        if sources.any():
            fit = fit_fixed(measured.select(rows), model.noise, model.profiles.values[sources])[1]
            contributions[np.ix_(rows, sources)] = fit.contributions
    return contributions


def ordinary_among(model: SourceModel, measured: Measurements, contributions: Matrix) -> Indices:
    """Return the consecutive `measured` hours that have `contributions` of a `model`, and no event.

    Raises
    ------
    TooLittleDataError
        If there are fewer than 36.
    """
    usable = ~np.isnan(contributions[:, 0]) & ~contributions[:, model.event_only].any(axis=1)
    rows = np.flatnonzero(usable & ~model.levels.event_hours(model.noise.observe(measured).values))
    if len(rows) < LEAST_COMMISSIONING_HOURS:
        raise TooLittleDataError(
            f"only {len(rows)} ordinary hours determine every source; {LEAST_COMMISSIONING_HOURS} are needed"
        )
    return rows


def q_on_common_basis(
    first: SourceModel, second: SourceModel, measured: Measurements, factor: Vector
) -> tuple[float, float]:
    """Return each model's Q(robust)/Qexp, with the same uncertainties, so that only their profiles differ.

    Parameters
    ----------
    first, second
        Two libraries, with the same species in the same order.
    measured
        Ordinary hours × those species.
    factor
        On each species' uncertainty.
    """
    noise = NoiseModel(first.noise.limit, factor)
    observations = noise.observe(measured)

    def q_over_qexp(model: SourceModel) -> float:
        profiles = model.profiles.values[~model.event_only]
        profiles = profiles[profiles.any(axis=1)]
        solver = Solver(observations, len(profiles), profile_bounds=Bounds(profiles, profiles))
        return solver.fit(profiles, np.random.default_rng(0)).q_over_qexp

    return q_over_qexp(first), q_over_qexp(second)


def stability(model: SourceModel, measured: Measurements, rows: Indices, contributions: Matrix) -> Vector:
    """Return the share of bootstrap runs in which each source is found again, as in EPA PMF 5.

    The runs start from the library's profiles, and each entry may vanish or double. A source is found again
    at r ≥ 0.6 (Norris et al., 2014). It is NaN for an event-only source.

    Parameters
    ----------
    model
        The library.
    measured, contributions
        Consecutive hours × its species, and × its sources.
    rows
        The ordinary hours.
    """
    # Filters fill a day of rows each, and count once.
    length = np.median(measured.length[rows].min(axis=1, initial=BLOCK, where=measured.length[rows] > 0))
    every = -(-len(rows) // int(STABILITY_HOURS * np.sqrt(max(length, 1))))
    rows, regular = rows[np.arange(len(rows)) // BLOCK % every == 0], ~model.event_only
    g, profiles = contributions[np.ix_(rows, regular)], model.profiles.values[regular]
    observations = model.noise.observe(measured.select(rows), g @ profiles)
    bounds = Bounds.around(profiles, STABILITY_A_VALUE)

    def refit(drawn: Indices) -> Descent:
        return Solver(observations.rows(drawn), len(profiles), profile_bounds=bounds).descend(
            g[drawn], profiles, STABILITY_TOLERANCE
        )

    def mapped(number: int) -> np.ndarray:
        run = bootstrap_run(g, profiles, refit, np.random.default_rng(number))
        return run.mapped & ~run.absent

    shares = np.full(len(regular), np.nan)
    shares[regular] = np.mean(list(on_all_cores(mapped, range(STABILITY_RUNS))), axis=0)
    return shares
