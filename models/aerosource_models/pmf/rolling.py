"""A station's rolling constrained PMF: a window's hours, the criteria for its runs, and their pooling."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aerosource_models.arrays import Indices, Matrix, Vector
from aerosource_models.event_hours import Levels
from aerosource_models.observations import Bounds, Observations
from aerosource_models.pmf.bootstrap import RUN_TOLERANCE, Run, pool_runs
from aerosource_models.pmf.screening import TooLittleDataError
from aerosource_models.pmf.solver import OUTLIER_CUT, Descent, PmfFit, Solver, scaled_residuals
from aerosource_models.pmf.window import Window
from aerosource_models.sources import Profiles, SourceModel
from aerosource_models.statistics import correlations, cosines, daily_cycles, rows_by_pattern
from aerosource_models.uncertainty import Measurements

LEAST_WINDOW_HOURS = 60  # usable hours; chosen
# Stored refits are recognised by these words, so they must not change.
TOO_FEW_HOURS = f"ordinary hours determine every source; {LEAST_WINDOW_HOURS} are needed"
LEAST_BOUND_COST = 0.75  # the `AtBounds.cost` from which an entry is reported; chosen


@dataclass(frozen=True)
class Criteria:
    """How far a source may move in a window, and what a run must keep of it to be accepted.

    The *anchor* is the library's profile. The defaults are chosen. The fields are keys of the library file.

    Attributes
    ----------
    a_value
        The largest a-value. Each run draws its own, from 0 up to this.
    least_likeness
        The least cosine similarity (uncentred r) with the anchor, with each species divided by its
        uncertainty.
    least_tracking
        The least Pearson r with the contributions that the anchor gives.
    least_daily_cycle
        The same for the mean daily cycle, or None for no such test.
    gas
        The name of a gas that the source follows, if any.
    most_gas_loss
        By how much r with that gas may fall short of the anchor's.
    """

    a_value: float = 0.3
    least_likeness: float = 0.9
    least_tracking: float = 0.8
    least_daily_cycle: float | None = None
    gas: str | None = None
    most_gas_loss: float = 0.1


class AtBounds(NamedTuple):
    """An active a-value constraint: a profile entry that the data would move beyond its bound.

    Attributes
    ----------
    source, species
        The entry's position in the model's profiles.
    upward
        True at the upper bound, and False at the lower.
    cost
        By how much the bound raises the species' mean square scaled residual, as a share of its normal
        value.
    """

    source: int
    species: int
    upward: bool
    cost: float


@dataclass(frozen=True)
class WindowFit:
    """The result of one rolling window.

    Attributes
    ----------
    profiles
        The pooled profiles of the accepted runs, or None if the window is rejected.
    hours
        The number of usable hours.
    accepted_runs
        The number of runs that met every criterion.
    q_over_qexp
        The median Q/Qexp of those runs. NaN if the window is rejected.
    failures
        Source, criterion, and the number of runs that failed it; the most frequent first.
    at_bounds
        The active a-value constraints; the costliest first.
    """

    profiles: Profiles | None
    hours: int
    accepted_runs: int = 0
    q_over_qexp: float = np.nan
    failures: tuple[tuple[int, str, int], ...] = ()
    at_bounds: tuple[AtBounds, ...] = ()


def refit_window(
    model: SourceModel,
    criteria: Sequence[Criteria],
    measured: Measurements,
    hour_of_day: Indices,
    gases: Mapping[str, Vector],
    runs: int,
    seed: int,
) -> WindowFit:
    """Fit resampled hours many times, with random a-values around the model's profiles, and pool the runs.

    Only measured values are used, from ordinary hours that determine every source. Event-only and faint
    sources keep their profiles. The window is rejected if it has under 60 such hours, or if under a third
    of the runs meet the criteria.

    Parameters
    ----------
    model
        The library, whose profiles are the anchors.
    criteria
        One for each of the model's sources.
    measured
        The window's consecutive hours × the model's species.
    hour_of_day
        For each hour, from 0 to 23.
    gases
        Each gas's value in each hour, by name, in any unit. NaN is missing.
    runs
        The number of bootstrap runs.
    seed
        Of the resampling and the a-values.
    """
    rows = usable_rows(model, model.noise.observe(measured))
    if len(rows) < LEAST_WINDOW_HOURS:
        return WindowFit(None, len(rows))
    regular = np.flatnonzero(~model.event_only).tolist()
    anchor, typical = model.profiles.values[regular], model.typical_uncertainty
    observations, anchored = fit_anchor(model, anchor, measured.select(rows))
    a_values = np.array([criteria[k].a_value for k in regular])
    window = Window(
        anchor, model.profiles.deviation[regular], anchored.contributions, model.mean[regular], a_values,
        ~observations.missing, LEAST_WINDOW_HOURS, model.counted,
    )  # fmt: skip

    solver, own = Solver(observations, len(anchor)), [criteria[k] for k in regular]

    def descend(drawn: Indices, bounds: Bounds) -> Descent:
        return solver.within(bounds).descend_on(drawn, anchored.contributions, anchor, RUN_TOLERANCE)

    def failed(run: Run) -> Iterator[tuple[int, str]]:
        similarity = np.diag(cosines((run.profiles / typical).T, (anchor / typical).T))
        series, hours = np.hstack([run.contributions, anchored.contributions[run.rows]]), rows[run.rows]
        found = _failures(
            own, similarity, series, hour_of_day[hours], {name: gas[hours] for name, gas in gases.items()}
        )
        judged = a_values * ~run.absent
        return ((k, each) for k, each, counts in zip(regular, found, judged, strict=True) if each and counts)

    outcome = window.refit(descend, failed, runs, (seed,))
    accepted = outcome.accepted
    failures = tuple((k, criterion, count) for (k, criterion), count in outcome.failures.most_common())
    at_bounds = _entries_at_bounds(model, observations, anchored, window.bounds(a_values / 2))
    if not outcome.is_enough:
        return WindowFit(None, len(rows), len(accepted), failures=failures, at_bounds=at_bounds)
    pooled = pool_runs([run.profiles for run in accepted], typical)
    values, deviation = model.profiles.values.copy(), model.profiles.deviation.copy()
    mixing = np.zeros_like(model.profiles.mixing)
    values[regular], mixing[np.ix_(regular, regular)] = pooled.values, pooled.mixing
    # Runs that are held near the anchor agree with each other however wrong it is, so its error stays.
    deviation[regular] = np.hypot(deviation[regular], pooled.deviation)
    q_over_qexp = float(np.median([run.q_over_qexp for run in accepted]))
    return WindowFit(
        Profiles(values, deviation, mixing), len(rows), len(accepted), q_over_qexp, failures, at_bounds
    )


def _entries_at_bounds(
    model: SourceModel, observations: Observations, anchored: PmfFit, bounds: Bounds
) -> tuple[AtBounds, ...]:
    """For each species, the entry that an average run's bounds hold back most; the costliest first.

    Some entries end on a bound in any window, because rotations are free. Those cost nothing.
    """
    fit = Solver(observations, len(anchored.profiles), profile_bounds=bounds).fit(
        anchored.profiles, np.random.default_rng(0), RUN_TOLERANCE, anchored.contributions
    )
    residuals = scaled_residuals(observations, fit.fitted)
    seen, g = ~np.isnan(residuals), fit.contributions
    precision = np.where(seen, 1 / observations.uncertainty, 0)
    pull = g.T @ (np.clip(np.nan_to_num(residuals), -OUTLIER_CUT, OUTLIER_CUT) * precision)
    held = np.where(
        pull > 0, fit.profiles >= bounds.upper, (fit.profiles <= bounds.lower) & (bounds.lower > 0)
    )
    cost = pull**2 / np.maximum((g**2).T @ precision**2, 1e-300) * (held & (bounds.lower < bounds.upper))
    cost /= np.maximum(seen.sum(axis=0), 1) * np.maximum(model.scatter, 1) ** 2
    regular = np.flatnonzero(~model.event_only).tolist()
    found = [
        AtBounds(regular[k], j, bool(pull[k, j] > 0), float(cost[k, j]))
        for j, k in enumerate(cost.argmax(axis=0).tolist())
        if cost[k, j] >= LEAST_BOUND_COST
    ]
    return tuple(sorted(found, key=lambda each: -each.cost))


def determined_rows(model: SourceModel, observations: Observations) -> Indices:
    """Return the rows that determine every regular source, and hold no event-only one.

    Parameters
    ----------
    model
        The library.
    observations
        Hours × the model's species.
    """
    usable = np.zeros(len(observations.values), dtype=bool)
    for seen, rows in rows_by_pattern(~observations.missing):
        usable[rows] = (model.measured_by(seen) | model.event_only).all() and seen.any()
    for tracers in model.tracers[model.event_only]:
        usable &= ~model.levels.risen_together(observations.values, tracers)
    return np.flatnonzero(usable)


def usable_rows(model: SourceModel, observations: Observations) -> Indices:
    """Return the `determined_rows` that are not event hours.

    Parameters
    ----------
    model
        The library.
    observations
        Consecutive hours × the model's species.
    """
    rows = determined_rows(model, observations)
    return rows[~model.levels.event_hours(observations.values)[rows]]


def too_few(hours: int) -> str:
    """Return the reason for rejecting a window that has only so many usable `hours`."""
    return f"{hours} {TOO_FEW_HOURS}"


def levels_in(model: SourceModel, measured: Measurements) -> Levels:
    """Return each species' baseline and event threshold in a period.

    Parameters
    ----------
    model
        The library. A species with under 30 values in the period keeps its levels from here.
    measured
        The period's hours × the model's species.
    """
    values, levels = model.noise.observe(measured).values, model.levels
    known = (~np.isnan(values)).sum(axis=0) >= LEAST_WINDOW_HOURS / 2
    usual, unusual = levels.usual.copy(), levels.unusual.copy()
    if known.any():
        found = Levels.of((), values[:, known], levels.floor[known])
        usual[known], unusual[known] = found.usual, found.unusual
    return replace(levels, usual=usual, unusual=unusual)


def rows_of_period(model: SourceModel, measured: Measurements) -> Indices:
    """Return the `usable_rows` of a period, with events judged against the period's own baseline.

    Parameters
    ----------
    model
        The library.
    measured
        The period's consecutive hours × the model's species.

    Raises
    ------
    TooLittleDataError
        If there are fewer than 60.
    """
    rows = usable_rows(replace(model, levels=levels_in(model, measured)), model.noise.observe(measured))
    if len(rows) < LEAST_WINDOW_HOURS:
        raise TooLittleDataError(too_few(len(rows)))
    return rows


def fit_anchor(model: SourceModel, anchor: Matrix, measured: Measurements) -> tuple[Observations, PmfFit]:
    """Fit the contributions with the profiles fixed, and fit again with uncertainties set by the first fit.

    Parameters
    ----------
    model
        Gives the uncertainties, and the starting contributions.
    anchor
        The profiles, as the model's regular sources × species.
    measured
        Hours × the model's species.

    Returns
    -------
    observations
        The values and uncertainties of the second fit.
    fit
        That fit.
    """
    start, fitted = np.tile(model.mean[~model.event_only], (len(measured.values), 1)), None
    for _ in range(2):
        observations = model.noise.observe(measured, fitted)
        solver = Solver(observations, len(anchor), profile_bounds=Bounds.around(anchor, 0.0))
        fit = solver.fit(anchor, np.random.default_rng(0), RUN_TOLERANCE, start)
        start, fitted = fit.contributions, fit.fitted
    return observations, fit


def _failures(
    criteria: Sequence[Criteria],
    similarity: Vector,
    series: Matrix,
    hour_of_day: Indices,
    gases: Mapping[str, Vector],
) -> Iterator[str]:
    """Yield for each source the first criterion that it fails, in the words that the store keeps, or "".

    `series` is hours × twice the sources: their contributions in the run, and those that the anchor gives.
    """
    count, cycles = len(criteria), daily_cycles(series, hour_of_day)
    tracking, cycle = (np.diag(correlations(each[:, :count], each[:, count:])) for each in (series, cycles))
    followed = {each.gas for each in criteria}
    with_gas = {
        name: correlations(series, gas[:, None])[:, 0] for name, gas in gases.items() if name in followed
    }
    for k, each in enumerate(criteria):
        r = with_gas.get(each.gas or "")
        if similarity[k] < each.least_likeness:
            yield "likeness to the library"
        elif tracking[k] < each.least_tracking:
            yield "tracking of the library's series"
        elif each.least_daily_cycle is not None and cycle[k] < each.least_daily_cycle:
            yield "daily cycle"
        elif r is not None and r[k] < r[count + k] - each.most_gas_loss:
            yield f"correlation with {each.gas}"
        else:
            yield ""


def default_criteria(
    contributions: Matrix, hour_of_day: Indices, gases: Mapping[str, Vector]
) -> list[Criteria]:
    """Return criteria that ask each source to keep its marked daily cycle and its gas, if it has them.

    A cycle is marked if its standard deviation is 0.4 of the source's. The gas is the one that the source
    follows best, at r ≥ 0.5. Both limits are chosen.

    Parameters
    ----------
    contributions
        Hours × sources.
    hour_of_day
        For each hour, from 0 to 23.
    gases
        Each gas's value in each hour, by name, in any unit. NaN is missing.
    """
    swing = daily_cycles(contributions, hour_of_day).std(axis=0) / np.maximum(
        contributions.std(axis=0), 1e-300
    )
    follows = {name: correlations(contributions, gas[:, None])[:, 0] for name, gas in gases.items()}
    found = []
    for k in range(contributions.shape[1]):
        close = {name: r[k] for name, r in follows.items() if r[k] >= 0.5}
        gas = max(close, key=close.__getitem__, default=None)
        found.append(Criteria(least_daily_cycle=0.9 if swing[k] >= 0.4 else None, gas=gas))
    return found
