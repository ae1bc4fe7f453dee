"""Rolling PMF, after SoFi's practice: short windows, each refitted many times around one solution."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aerosource_models.arrays import Indices, Matrix
from aerosource_models.observations import Bounds
from aerosource_models.pmf.bootstrap import RUN_TOLERANCE, Run, block_length
from aerosource_models.pmf.solver import Descent, Solver
from aerosource_models.pmf.window import Window
from aerosource_models.progress import OnProgress, counted
from aerosource_models.workbench.option_checks import OptionError
from aerosource_models.workbench.options import Rolling
from aerosource_models.workbench.resampler import Judge
from aerosource_models.workbench.solution import Solution

SAMPLES_PER_SOURCE = 5  # that a window needs


@dataclass(frozen=True, eq=False)
class Rolled:
    """The result of rolling PMF, which shows how the profiles change with time.

    Each profile is scaled to the sum of species that it has in the solution, so the contributions are on the
    solution's scale.

    Attributes
    ----------
    windows : pandas.DataFrame
        A row for each window, by its end: the number of ``samples`` and of ``accepted_runs``, and
        ``rejected_because``, which is empty for an accepted window.
    profiles : pandas.DataFrame
        By the end of an accepted window, source and species: the mean ``value`` of the accepted runs, and
        their 5th (``lower``) and 95th (``upper``) percentile.
    contributions : pandas.DataFrame
        Samples × sources: the mean over all accepted runs that drew the sample, or NaN if none did.
    deviation : pandas.DataFrame
        The standard deviation over the same runs.
    notes : list of str
        Cautions for the analyst.
    """

    windows: pd.DataFrame
    profiles: pd.DataFrame
    contributions: pd.DataFrame
    deviation: pd.DataFrame
    notes: list[str]


@dataclass(frozen=True)
class _Window:
    """`profiles` is the mean and the 90% interval. `moments` sums each sample's powers 0, 1 and 2."""

    accepted: int
    reason: str
    profiles: Matrix | None = None
    moments: Matrix | None = None


def plan_windows(times: pd.DatetimeIndex, asked: Rolling) -> dict[pd.Timestamp, Indices]:
    """Return the indices of each window's samples, by the midnight at which it ends.

    The last window ends with the table, and empty ones are left out.

    Parameters
    ----------
    times
        The samples' times, in order.
    asked
        The length of a window and the shift between two, in days.
    """
    local = times.tz_localize(None)
    first = local.min().normalize()
    day = np.asarray((local - first).days)
    if day.max() + 1 < asked.days:
        raise OptionError("rolling.days", f"the samples span only {day.max() + 1} days")
    ends = sorted({*range(asked.days, day.max() + 1, asked.shift), int(day.max()) + 1})
    spans = {end: np.arange(*np.searchsorted(day, [end - asked.days, end])) for end in ends}
    return {first + pd.Timedelta(days=end): rows for end, rows in spans.items() if len(rows)}


def roll(solution: Solution, asked: Rolling, on_progress: OnProgress) -> Rolled:
    """Refit each window many times, with resampled blocks and random a-values.

    Parameters
    ----------
    solution
        The solution of the whole table, whose profiles anchor every window.
    asked
        The windows, the number of runs, and the largest a-value.
    on_progress
        Called with what is being counted, how many are done, and of how many.
    """
    table, names = solution.table, solution.model.names
    plan, judge = plan_windows(table.samples.need_times("rolling", in_order=True), asked), Judge(table, names)
    fitted = (_fit_window(solution, asked, judge, *task) for task in enumerate(plan.values()))
    moments, summary, profiles = np.zeros((3, *solution.fit.contributions.shape)), [], {}
    index = pd.MultiIndex.from_product([names, table.species], names=["source", "species"])
    for (end, rows), window in zip(
        plan.items(), counted("windows", fitted, len(plan), on_progress), strict=True
    ):
        summary.append(
            {"samples": len(rows), "accepted_runs": window.accepted, "rejected_because": window.reason}
        )
        if window.profiles is not None and window.moments is not None:
            moments[:, rows] += window.moments
            profiles[end] = pd.DataFrame(window.profiles.reshape(3, -1).T, index, ["value", "lower", "upper"])
    reasons = Counter(str(each["rejected_because"]) for each in summary if each["rejected_because"])
    if not profiles:
        raise OptionError("rolling", f"no window was accepted: {reasons.most_common(1)[0][0]}")
    mean, square = moments[1:] / np.where(moments[0] > 0, moments[0], np.nan)
    return Rolled(
        pd.DataFrame(summary, pd.DatetimeIndex(list(plan), name="window_end")),
        pd.concat(profiles, names=["window_end"]),
        table.of_samples(mean, names),
        table.of_samples(np.sqrt(np.maximum(square - mean**2, 0)), names),
        [
            f"{count} of {len(plan)} windows were rejected: {reason}"
            for reason, count in reasons.most_common(3)
        ],
    )


def _fit_window(solution: Solution, asked: Rolling, judge: Judge, number: int, rows: Indices) -> _Window:
    table, whole, anchor = solution.table, (solution.before_fpeak or solution).model, solution.fit.profiles
    least = SAMPLES_PER_SOURCE * len(anchor)
    if len(rows) < least:
        return _Window(0, f"a window needs {least} samples")
    start, model = solution.fit.contributions[rows], whole.rows(rows)
    information = (start**2).T @ np.nan_to_num(model.observations.uncertainty**-2.0)
    deviation = np.minimum(np.where(information > 0, information, np.inf) ** -0.5, anchor.max(axis=0) / 2)
    window = Window(
        anchor, deviation, start, solution.fit.contributions.mean(axis=0),
        np.full(len(anchor), asked.a_value), ~model.observations.missing, least,
        table.sizes(np.eye(anchor.shape[1])),
    )  # fmt: skip
    limits = whole.profile_bounds  # the analyst's own anchors and constraints still hold

    def descend(drawn: Indices, bounds: Bounds) -> Descent:
        lower, upper = (np.clip(each, limits.lower, limits.upper) for each in (bounds.lower, bounds.upper))
        own = model.rows(drawn)
        return Solver(
            own.observations,
            len(anchor),
            own.robust,
            replace(limits, lower=lower, upper=upper),
            own.contributions,
        ).descend(start[drawn], anchor, RUN_TOLERANCE)

    def failed(run: Run) -> list[tuple[int, str]]:
        failure = judge.failure(run, rows[run.rows])
        return [(0, failure)] if failure else []  # its words name the source

    outcome = window.refit(descend, failed, asked.runs, (table.options.seed, number), block_length(start))
    if not outcome.is_enough:
        return _Window(len(outcome.accepted), outcome.failures.most_common(1)[0][0][1])
    moments, profiles = np.zeros((3, *start.shape)), [run.profiles for run in outcome.accepted]
    for run in outcome.accepted:
        moments[:, run.rows] += run.contributions ** np.arange(3)[:, None, None]
    pooled = np.array([np.mean(profiles, axis=0), *np.percentile(profiles, [5, 95], axis=0)])
    return _Window(len(profiles), "", pooled, moments)
