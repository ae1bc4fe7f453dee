"""A scan over the number of sources, and the number that it recommends."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aerosource_models.arrays import Vector
from aerosource_models.observations import Observations
from aerosource_models.parallel import on_all_cores
from aerosource_models.pmf.bootstrap import LEAST_MAPPED
from aerosource_models.pmf.solver import OUTLIER_CUT, TOLERANCE, scaled_residuals
from aerosource_models.progress import OnProgress, counted
from aerosource_models.workbench.anchors import first_model
from aerosource_models.workbench.bootstrap import resampler_of
from aerosource_models.workbench.option_checks import OptionError
from aerosource_models.workbench.options import Bootstrap
from aerosource_models.workbench.solution import Solution, base_solution
from aerosource_models.workbench.table import Table

STABILITY_RUNS = 20  # of the bootstrap, for each number of sources
FOLDS = 10  # of the cross-validation
MODEST_GAIN, CLEAR_GAIN = 0.05, 0.15  # falls of Q/Qexp, of which only a real source brings the second; chosen
SIGNIFICANT = 2.0  # standard errors


@dataclass(frozen=True, eq=False)
class Scan:
    """The result of a scan over the number of sources.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each number of sources, with these columns:

        - ``q_true``, ``q_robust`` and ``q_over_expected``, and ``gain``: the relative fall of Q/Qexp from one
          source fewer.
        - ``beyond_3``: the share of scaled residuals beyond ±3, and ``worst_species``: the species with the
          largest ones.
        - ``starts_agreeing``: the share of the starts that found the same profiles as the best one.
        - ``least_mapped``: the share of 20 bootstrap runs in which the least stable source is mapped.
        - ``cross_validation``: the mean squared scaled residual of hidden values, each counted as at most 16,
          and ``cross_validation_gain_z``: its fall from one source fewer, in standard errors.
    recommended : int
        The largest number whose sources are all stable, and whose last source improves the fit enough.
    reasons : list of str
        Why that number is recommended, and no larger one.
    """

    table: pd.DataFrame
    recommended: int
    reasons: list[str]


def scan(table: Table, least: int, most: int, on_progress: OnProgress) -> Scan:
    """Fit a base run for each number of sources, and recommend one.

    Parameters
    ----------
    table
        The table to fit. Its options' names and constraints are not used.
    least, most
        The first and the last number of sources.
    on_progress
        Called with what is being counted, how many are done, and of how many.
    """
    table = replace(table, options=replace(table.options, names=(), constraints=(), sources=least))
    for count in (least, most):
        first_model(table, count, "scan")
    samples, species = table.stated.values.shape
    if most * (samples + species) >= (~table.stated.missing).sum():
        raise OptionError(
            "scan", f"{most} sources have more unknowns than there are measured values; scan fewer"
        )
    rows, held_out = [], []
    for count in counted("scan", range(least, most + 1), most - least + 1, on_progress):
        solution = base_solution(table, count)
        fit = solution.fit
        residuals = np.abs(scaled_residuals(solution.model.observations, fit.fitted))
        held_out.append(cross_validate(solution))
        gain = held_out[max(len(held_out) - 2, 0)] - held_out[-1]
        rows.append(
            {
                "q_true": fit.q_true,
                "q_robust": fit.q_robust,
                "q_over_expected": (fit.q_robust if table.options.robust else fit.q_true) / fit.q_expected,
                "beyond_3": (residuals > 3).sum() / (residuals >= 0).sum(),
                "worst_species": table.species[int(np.nanmean(residuals**2, axis=0).argmax())],
                "starts_agreeing": solution.agreement,
                "least_mapped": _least_mapped(solution),
                "cross_validation": held_out[-1].mean(),
                "cross_validation_gain_z": gain.mean() / (gain.std(ddof=1) / np.sqrt(FOLDS) + 1e-300),
            }
        )
    found = pd.DataFrame(rows, pd.RangeIndex(least, most + 1, name="sources"))
    found.insert(3, "gain", -found["q_over_expected"].pct_change())
    found.loc[least, "cross_validation_gain_z"] = np.nan
    return Scan(found, *recommend(found))


def _least_mapped(solution: Solution) -> float:
    resampler, seed = resampler_of(solution, Bootstrap()), solution.table.options.seed
    mapped = on_all_cores(lambda number: resampler.run(seed, number).mapped, range(STABILITY_RUNS))
    return float(np.mean(list(mapped), axis=0).min())


def cross_validate(solution: Solution) -> Vector:
    """For each fold, the mean square of the scaled residuals of cells that its fit did not see.

    A residual counts as at most 4: a source with one marker cannot predict it, and would decide the score.
    """
    model, seen, seed = solution.model, solution.model.observations, solution.table.options.seed
    samples, species = seen.values.shape
    rng = np.random.default_rng([seed, FOLDS])
    # A fold takes as few cells of each sample as can be.
    folds = (
        rng.permuted(np.tile(np.arange(species), (samples, 1)), axis=1)
        + rng.integers(FOLDS, size=(samples, 1))
    ) % FOLDS

    def score(fold: int) -> float:
        hidden = (folds == fold) & ~seen.missing & ~seen.continues
        rest = replace(
            model, observations=Observations.of(seen.values, seen.uncertainty, hidden, seen.continues)
        )
        # The solution's contributions have seen the hidden cells, so these start afresh.
        fit = rest.solver().fit(solution.fit.profiles, np.random.default_rng([seed, fold]), 10 * TOLERANCE)
        squares = np.minimum(scaled_residuals(seen, fit.fitted)[hidden] ** 2, OUTLIER_CUT**2)
        return float(squares.sum() / max(len(squares), 1))

    return np.array(list(on_all_cores(score, range(FOLDS))))


def recommend(found: pd.DataFrame) -> tuple[int, list[str]]:
    """Return the largest stable number of sources whose last source is justified, and the reasons.

    A source is justified if hidden values are predicted better with it. Or else if Q/Qexp was above 1 and it
    lowers that: modestly where the prediction is no worse, and clearly where it is, as with a lone marker.

    Parameters
    ----------
    found
        The table of a `Scan`.
    """
    rows = {int(count): row for count, row in zip(found.index, found.to_dict("records"), strict=True)}
    least, most = min(rows), max(rows)

    def objection(count: int) -> str:
        row, z = rows[count], rows[count]["cross_validation_gain_z"]
        if row["least_mapped"] < LEAST_MAPPED:
            return f"one of them is found again in only {row['least_mapped']:.0%} of resampled fits"
        if count == least or z >= SIGNIFICANT:
            return ""
        if rows[count - 1]["q_over_expected"] <= 1:
            return (
                f"{count - 1} already fit within the uncertainties, and hidden values are predicted no better"
            )
        if row["gain"] >= (CLEAR_GAIN if z <= -SIGNIFICANT else MODEST_GAIN):
            return ""
        predicts = "worse" if z <= -SIGNIFICANT else "no better"
        return (
            f"the last lowers Q/Qexp by {max(row['gain'], 0):.0%}, and hidden values are predicted {predicts}"
        )

    chosen = max((count for count in rows if not objection(count)), default=least)
    row, reasons = rows[chosen], []
    if chosen > least:
        z = row["cross_validation_gain_z"]
        predicts = "better" if z >= SIGNIFICANT else "worse" if z <= -SIGNIFICANT else "as well"
        reasons.append(
            f"The last source lowers Q/Qexp by {row['gain']:.0%}, and hidden values are predicted {predicts}."
        )
    reasons += [
        f"Q/Qexp is {row['q_over_expected']:.2f}, and {row['beyond_3']:.1%} of residuals lie beyond ±3.",
        f"The least stable source is found again in {row['least_mapped']:.0%} of resampled fits.",
        f"{row['starts_agreeing']:.0%} of the starts find the same sources.",
        *(f"Not {count}: {objection(count)}." for count in range(chosen + 1, most + 1)),
    ]
    if objection(chosen):
        reasons.append("No solution of the scan is stable, so scan fewer sources before relying on this one.")
    elif chosen == most or chosen == least > 1:
        reasons.append("This is an end of the scan, so a wider one may recommend another number.")
    if row["q_over_expected"] > 2:
        reasons.append(
            "The residuals exceed the uncertainties, so further sources may only absorb single species."
        )
    return chosen, reasons
