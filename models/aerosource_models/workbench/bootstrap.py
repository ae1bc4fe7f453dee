"""The block bootstrap of a solution, and BS-DISP, which displaces each of its runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.observations import Bounds
from aerosource_models.parallel import on_all_cores
from aerosource_models.pmf.bootstrap import LEAST_MAPPED, Run, block_length
from aerosource_models.pmf.solver import OUTLIER_CUT, TOLERANCE, scaled_residuals
from aerosource_models.progress import OnProgress, counted
from aerosource_models.workbench.disp import (
    LOWER_MINIMUM,
    Displaced,
    Displacer,
    Ends,
    interval_table,
    swap_table,
)
from aerosource_models.workbench.fpeak import with_fpeak
from aerosource_models.workbench.intervals import LEAST_RUNS, Draws, relative_sizes
from aerosource_models.workbench.option_checks import OptionError
from aerosource_models.workbench.options import Bootstrap
from aerosource_models.workbench.resampler import Judge, ModelRun, Resampler
from aerosource_models.workbench.solution import Solution

RESTARTS = 2  # random starts of each run, beside the one from the solution
MOST_KEPT = 50_000_000  # contributions held for their intervals; further runs inform the profiles alone
PERCENTILES = {"lower": 5, "p25": 25, "median": 50, "p75": 75, "upper": 95}


@dataclass(frozen=True, eq=False)
class Bootstrapped:
    """The result of the block bootstrap (BS of Paatero et al., 2014).

    Its percentiles are those of the accepted runs, as in EPA PMF 5. They show how the solution depends on
    the samples, and leave out rotational ambiguity: for errors, use ``Result.intervals``. With fewer than
    ten accepted runs there are none.

    Attributes
    ----------
    block : int
        The length of a block, in samples.
    mapping : pandas.DataFrame
        The number of runs in which each source (row) was mapped to each original source (column), or was
        ``unmapped``.
    runs : pandas.DataFrame
        A row for each run: whether it was ``accepted``, the ``reason`` if not, its ``loss``, and the a-value
        of each anchored source.
    profiles : pandas.DataFrame or None
        By source and species: the solution's ``value``, and the percentiles ``lower`` (5th), ``p25``,
        ``median``, ``p75`` and ``upper`` (95th), in the unit of the solution's profiles.
    contributions_lower : pandas.DataFrame or None
        Samples × sources: the 5th percentile, on the scale of the solution's contributions.
    contributions_upper : pandas.DataFrame or None
        The 95th percentile, likewise.
    notes : list of str
        Cautions for the analyst.
    draws : list
        The contributions and profiles of each run that meets the criteria, as arrays, from which
        ``Result.intervals`` follow. A run in which a source was not found again is kept: it is doubt too.

    References
    ----------
    Paatero, P., Eberly, S., Brown, S. G. and Norris, G. A. (2014). Methods for estimating uncertainty in
    factor analytic solutions. Atmos. Meas. Tech. 7, 781–797.
    """

    block: int
    mapping: pd.DataFrame
    runs: pd.DataFrame
    profiles: pd.DataFrame | None
    contributions_lower: pd.DataFrame | None
    contributions_upper: pd.DataFrame | None
    notes: list[str]
    draws: Draws = field(repr=False)


@dataclass(frozen=True)
class _Outcome:
    failure: str
    absent: Mask
    loss: float
    a_values: Vector
    mapping: Indices
    profiles: Matrix
    contributions: Matrix | None


def resampler_of(solution: Solution, asked: Bootstrap) -> Resampler:
    """Return what makes the bootstrap runs of a `solution`, with the settings `asked` for."""
    model, fit = solution.model, solution.fit
    if asked.a_value is not None and not model.has_anchor.any():
        raise OptionError("bootstrap.a_value", "it needs an anchored profile, or an event")
    if (asked.block or 0) > len(fit.contributions) / 3:
        raise OptionError(
            "bootstrap.block",
            f"{len(fit.contributions)} samples need at least three blocks; choose a shorter block",
        )
    a_values = None if asked.a_value is None else np.where(model.has_anchor, asked.a_value, 0)
    block = asked.block or block_length(fit.contributions)
    return Resampler(
        model, fit.contributions, fit.profiles, block, asked.least_r, TOLERANCE, a_values, RESTARTS
    )


def bootstrap(solution: Solution, asked: Bootstrap, on_progress: OnProgress) -> Bootstrapped:
    """Refit blocks of samples that are drawn with replacement (BS of Paatero et al., 2014).

    Parameters
    ----------
    solution
        The solution whose errors are estimated. If FPEAK rotated it, each run is rotated too.
    asked
        The bootstrap's settings.
    on_progress
        Called with what is being counted, how many are done, and of how many.
    """
    table, model, fit = solution.table, solution.model, solution.fit
    base, judge, names = solution.before_fpeak or solution, Judge(table, model.names), model.names
    resampler = resampler_of(base, asked)
    squares = np.minimum(scaled_residuals(model.observations, fit.fitted) ** 2, OUTLIER_CUT**2)
    noise = model.observations.uncertainty * np.sqrt(np.maximum(np.nanmean(squares, axis=0), 1))
    kept = max(MOST_KEPT // fit.contributions.size, 5 * LEAST_RUNS)

    def attempt(number: int) -> _Outcome:
        run = _rotated_by_fpeak(resampler.run(table.options.seed, number), table.options.fpeak)
        failure = judge.failure(run, run.rows)
        unfit = judge.failure(replace(run, mapping=np.arange(len(names))), run.rows)
        series = None if unfit or number >= kept else _all_samples(solution, run, noise, number)
        return _Outcome(failure, run.absent, run.loss, run.model.a_value, run.mapping, run.profiles, series)

    outcomes = list(counted("bootstrap", on_all_cores(attempt, range(asked.runs)), asked.runs, on_progress))
    counts = np.eye(len(names) + 1, dtype=int)[[each.mapping for each in outcomes]].sum(axis=0)
    mapping = pd.DataFrame(counts, pd.Index(names, name="source"), [*names, "unmapped"])
    runs = pd.DataFrame(
        {"accepted": not each.failure, "reason": each.failure, "loss": each.loss}
        | {f"a_value of {names[k]}": each.a_values[k] for k in np.flatnonzero(model.has_anchor).tolist()}
        for each in outcomes
    ).set_axis(pd.RangeIndex(1, asked.runs + 1, name="run"))
    accepted = [each for each in outcomes if not each.failure]
    notes = _cautions("bootstrap", [each.failure for each in outcomes])
    draws = [(each.contributions, each.profiles) for each in outcomes if each.contributions is not None]
    # Each is scaled as if its profile held as much as the solution's, so that it shows the source's amount.
    series = [
        each.contributions * relative_sizes(table, each.profiles, fit.profiles)
        for each in accepted
        if each.contributions is not None
    ]
    if len(series) < LEAST_RUNS:
        return Bootstrapped(resampler.block, mapping, runs, None, None, None, notes, draws)
    index = pd.MultiIndex.from_product([names, table.species], names=["source", "species"])
    drawn = pd.DataFrame(
        [np.where(each.absent[:, None], np.nan, each.profiles).ravel() for each in accepted], columns=index
    )
    profiles = pd.DataFrame(
        {"value": fit.profiles.ravel()} | {key: drawn.quantile(at / 100) for key, at in PERCENTILES.items()},
        index,
    )
    lower, upper = (table.of_samples(each, names) for each in np.percentile(series, [5, 95], axis=0))
    return Bootstrapped(resampler.block, mapping, runs, profiles, lower, upper, notes, draws)


def _rotated_by_fpeak(run: ModelRun, fpeak: float) -> ModelRun:
    """Rotate a run by the solution's FPEAK, but from the run's own contributions."""
    if not fpeak:
        return run
    solver = with_fpeak(run.model, run.contributions, fpeak).solver(run.contributions)
    found = solver.descend(run.contributions, run.profiles, TOLERANCE)
    return replace(run, contributions=found.contributions, profiles=found.profiles, loss=found.loss)


def _all_samples(solution: Solution, run: Run, noise: Matrix, number: int) -> Matrix:
    """Every sample's contributions under the run's profiles, with its measurements' noise drawn anew."""
    model, fit, table = solution.model, solution.fit, solution.table
    drawn = np.random.default_rng([table.options.seed, number, 1]).normal(
        model.observations.values, np.nan_to_num(noise)
    )
    fixed = replace(
        model,
        observations=replace(model.observations, values=drawn),
        anchor=run.profiles,
        a_value=0 * model.a_value,
        profiles=Bounds.non_negative(*run.profiles.shape),
        contributions=(solution.before_fpeak or solution).model.contributions,
        held=model.held & False,
    )
    return fixed.solver().descend(fit.contributions, run.profiles, 100 * TOLERANCE).contributions


def _cautions(method: str, failures: list[str]) -> list[str]:
    accepted = failures.count("")
    if accepted >= max(LEAST_MAPPED * len(failures), LEAST_RUNS):
        return []
    reason, count = Counter(filter(None, failures)).most_common(1)[0]
    if accepted < LEAST_RUNS:
        effect = f"the {method} has no intervals"
    else:
        effect = f"the {method}'s own intervals cover only those"
    return [
        f"{accepted} of {len(failures)} {method} runs were accepted, so {effect}; "
        f"{count} were rejected because {reason}"
    ]


def displace_runs(
    solution: Solution,
    asked: Bootstrap,
    species: Sequence[int],
    levels: Sequence[float],
    on_progress: OnProgress,
) -> Displaced:
    """Displace each bootstrap run (BS-DISP of Paatero et al., 2014).

    An interval is from the 5th percentile of the runs' lower ends to the 95th of their upper ones. A run is
    dropped if the bootstrap rejects it, if sources swap at the least dQ, or if its loss falls.

    Parameters
    ----------
    solution
        The solution before any FPEAK.
    asked
        The bootstrap's settings.
    species, levels, on_progress
        As in `disp.displace`.
    """
    table, model = solution.table, solution.model
    resampler, judge = resampler_of(solution, asked), Judge(table, model.names)

    def attempt(number: int) -> tuple[str, Ends | None]:
        run = resampler.run(table.options.seed, number)
        if failure := judge.failure(run, run.rows):
            return failure, None
        displacer = Displacer(run.model, run.contributions, run.profiles, levels)
        tasks = [task for task in displacer.tasks(species) if not run.absent[task[0]]]
        ends = displacer.gather(tasks, list(map(displacer.run, tasks)))
        if ends.fall > max(LOWER_MINIMUM * run.loss, levels[-1]):
            return "displacing finds a lower loss", ends
        if ends.swaps[0].any():
            return "sources change places", ends
        return "", ends

    outcomes = list(counted("BS-DISP", on_all_cores(attempt, range(asked.runs)), asked.runs, on_progress))
    displaced = [ends for _, ends in outcomes if ends]
    accepted = np.array([ends.values for failure, ends in outcomes if ends and not failure])
    values = np.full((len(levels), 2, *solution.fit.profiles.shape), np.nan)
    if len(accepted) >= LEAST_RUNS:
        known = ~np.isnan(accepted[:, 0, 0]).all(axis=0)
        for end, at in enumerate((5, 95)):
            values[:, end, known] = np.nanquantile(
                accepted[:, :, end, known], at / 100, axis=0, method="nearest"
            )
    swaps = sum(
        (ends.swaps.any(axis=(1, 2, 3)) for ends in displaced), np.zeros((len(levels), len(model.names)), int)
    )
    return Displaced(
        interval_table(solution, levels, values),
        swap_table(model, levels, np.asarray(swaps)),
        max((ends.fall for ends in displaced), default=0.0),
        _cautions("BS-DISP", [failure for failure, _ in outcomes]),
    )
