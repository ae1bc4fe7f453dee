"""Why Q is far above its expected value: the cells, samples or species that cause it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aerosource_models.arrays import Mask, Matrix
from aerosource_models.observations import Observations
from aerosource_models.workbench.model import best_of_starts
from aerosource_models.workbench.solution import Solution

HIGH_Q = 2.0  # Q/Qexp from which a cause is sought; chosen, as are the limits below
UNDERSTATED = 4.0  # Q/Qexp beyond which the uncertainties are too small for a rise of Q to mean much
CAUSE = 0.2  # share of Q's excess that makes a cause
MOSTLY_OFF = 1 / 3  # share of a species' or a sample's values beyond 3σ, from which all of it is at fault
FAR_OFF = 8  # σ
SPIKE = 4  # times a species' 90th percentile
FEW_SAMPLES = 0.05  # share of the samples
LEFT_OF_EXCESS = 0.3  # share of Q's excess that may remain without the spikes, if they are its cause
MOST_REFITS, STARTS = 3, 3  # each refit leaves out the spikes of one more species, the highest first
MOST_NAMED = 10  # cells


def misfit_notes(solution: Solution, residuals: Matrix) -> list[str]:
    """Return cautions that name what makes Q true far exceed Q expected, if it does.

    Parameters
    ----------
    solution
        The fit.
    residuals
        Its scaled residuals, samples × species. NaN where a value is missing.
    """
    fit = solution.fit
    if not 0 < HIGH_Q * fit.q_expected < fit.q_true or solution.table.options.error_model == "lognormal":
        return []
    ratio = fit.q_true / fit.q_expected
    # What is left may only be the misfit of the real source that a spike has pushed out.
    causes = list(_spikes_with_a_source(solution)) or list(_causes(solution, residuals))
    if not causes and ratio > UNDERSTATED:
        causes = ["no few cells cause it, so the uncertainties are too small, or more sources are needed"]
    return [f"Q true is {ratio:.1f} times Q expected: {cause}" for cause in causes]


def _spikes_with_a_source(solution: Solution) -> Iterator[str]:
    """A spike can be so costly that a source is spent on it. It has no residual, so a refit must show it."""
    fit, seen = solution.fit, solution.model.observations
    usual = np.fmax(np.nanpercentile(seen.values, 90, axis=0), np.nanmedian(seen.uncertainty, axis=0))
    spikes = (seen.values > SPIKE * usual) & (fit.fitted > seen.values / 2)
    if solution.archetypes:
        return
    heights, suspects = np.where(spikes, seen.values / usual, 0), np.zeros_like(spikes)
    for j in np.argsort(-heights.max(axis=0))[: min(spikes.any(axis=0).sum(), MOST_REFITS)].tolist():
        suspects[spikes[:, j]] = spikes[spikes[:, j]]
        if suspects.any(axis=1).sum() > max(FEW_SAMPLES * len(spikes), 3):
            return
        rest = Observations.of(
            np.where(suspects, np.nan, seen.values), seen.uncertainty, None, seen.continues & ~suspects
        )
        model = replace(solution.model, observations=rest)
        q = best_of_starts(model, STARTS, solution.table.options.seed)[0].q_true
        if q - fit.q_expected < LEFT_OF_EXCESS * (fit.q_true - fit.q_expected):
            yield (
                f"it falls to {q:,.0f} without these values, which are far above the others of their "
                "species, and take a source; empty them if they are wrong, or name their time in `events`"
                + _cells(solution, suspects, heights, None)
            )
            return


def _causes(solution: Solution, residuals: Matrix) -> Iterator[str]:
    table, fit = solution.table, solution.fit
    shares = np.nan_to_num(residuals) ** 2
    shares /= shares.sum()
    least = CAUSE * (1 - fit.q_expected / fit.q_true)
    is_off = np.ma.masked_array(np.abs(residuals) > 3, np.isnan(residuals))
    far = np.abs(residuals) > FAR_OFF
    for j in np.flatnonzero((shares.sum(axis=0) > least) & (is_off.mean(axis=0) > MOSTLY_OFF)).tolist():
        if shares[:, j].sum() > 2 / len(table.species):
            far[:, j] = False
            yield (
                f"'{table.species[j]}' makes {shares[:, j].sum():.0%} of it, and {is_off[:, j].mean():.0%} "
                "of its values are beyond 3σ; check its uncertainties, or name it in `weak` or `exclude`"
            )
    for i in np.flatnonzero((shares.sum(axis=1) > least) & (is_off.mean(axis=1) > MOSTLY_OFF)).tolist():
        if is_off[i].sum() > 2:
            yield (
                f"the sample of {_place(solution, i)} makes {shares[i].sum():.0%} of it, with "
                f"{is_off[i].sum()} species beyond 3σ; empty its row if it is wrong"
                + _cells(solution, far & (np.arange(len(far)) == i)[:, None], shares, residuals)
            )
            far[i] = False
    if shares[far].sum() > least and far.mean() < FEW_SAMPLES:
        yield (
            f"{shares[far].sum():.0%} of it is from {far.sum()} of the values; empty them if they are wrong, "
            "or declare a code in `missing_codes`" + _cells(solution, far, shares, residuals)
        )


def _cells(solution: Solution, cells: Mask, weight: Matrix, residuals: Matrix | None) -> str:
    """A line for each of the weightiest of these cells, with its value as it was written."""
    table, lines = solution.table, []
    origin = table.dataset.origin
    for i, j in np.argwhere(cells)[np.argsort(-weight[cells], kind="stable")[:MOST_NAMED]].tolist():
        name = table.species[j]
        value = table.stated.values[i, j] / (origin.factors.get(name, 1) if origin else 1)
        off = "" if residuals is None else f" ({residuals[i, j]:+,.0f}σ)"
        lines.append(f"\n  {_place(solution, i)}, column '{name}': {value:.6g}{off}")
    if cells.sum() > MOST_NAMED:
        lines.append(f"\n  and {cells.sum() - MOST_NAMED} more")
    return f":{''.join(lines)}" if lines else ""


def _place(solution: Solution, row: int) -> str:
    table = solution.table
    origin = table.dataset.origin
    return (
        f"{origin.file}, line {origin.lines[table.rows[row]]}" if origin else str(table.samples.labels[row])
    )
