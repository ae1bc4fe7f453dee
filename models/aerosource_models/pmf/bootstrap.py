"""The block bootstrap (Paatero et al., 2014), and the errors of the profiles that it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.pmf.solver import Descent
from aerosource_models.sources import Profiles
from aerosource_models.statistics import correlations

BLOCK = 24  # h, because hours within a day are far from independent; chosen
RUN_TOLERANCE = 1e-4  # share of the loss that an iteration of a resampled run must gain; chosen
BOOTSTRAP_RUNS = 30  # that give the errors of a library's profiles; chosen
LEAST_MAPPED = 0.8  # share of the runs in which a stable source is found again (Norris et al., 2014)
MAPPING_R = 0.6  # the least r at which a resampled source maps to its original (Norris et al., 2014)
UNMAPPED = -1


@dataclass(frozen=True, eq=False)
class Run:
    """One refit of resampled samples.

    Attributes
    ----------
    rows
        The indices of the samples drawn.
    contributions
        Those samples × sources. Each free source has the solution's mean over them.
    profiles
        Sources × species.
    loss
        What the fit minimised.
    mapping
        For each source, the index of the original one that it follows best, or `UNMAPPED`.
    absent
        Which sources were constant in the samples drawn. They keep the solution's profile.
    q_over_qexp
        Of the fit, or NaN if that gave none.
    """

    rows: Indices
    contributions: Matrix
    profiles: Matrix
    loss: float
    mapping: Indices
    absent: Mask
    q_over_qexp: float

    @property
    def mapped(self) -> Mask:
        return self.mapping == np.arange(len(self.mapping))


def block_length(contributions: Matrix) -> int:
    """Return the bootstrap's block length in samples, for `contributions` of samples × sources.

    It is the optimum of Politis and White (2004) for an AR(1) series with the sources' median lag-1
    autocorrelation, and at most an eighth of the samples.
    """
    samples = len(contributions)
    autocorrelation = float(
        np.clip(np.median(np.diag(correlations(contributions[1:], contributions[:-1]))), 0, 0.99)
    )
    best = (2 * autocorrelation / (1 - autocorrelation**2)) ** (2 / 3) * (1.5 * samples) ** (1 / 3)
    return max(min(round(best), samples // 8), 1)


def resample_blocks(hours: int, rng: np.random.Generator, block: int | None = None) -> Indices:
    """Draw the rows of one bootstrap run, in blocks that wrap around so that each row is equally likely.

    Parameters
    ----------
    hours
        The number of rows in the table, and in the result.
    rng
        Draws the start of each block.
    block
        The rows in a block. By default it is 24, or an eighth of the table if that is less.
    """
    block = block or int(np.clip(hours // 8, 1, BLOCK))
    starts = rng.integers(0, hours, -(-hours // block))
    return ((starts[:, None] + np.arange(block)) % hours).ravel()[:hours]


def bootstrap_run(
    contributions: Matrix,
    profiles: Matrix,
    refit: Callable[[Indices], Descent],
    rng: np.random.Generator,
    block: int | None = None,
    free: Mask | bool = False,
    least_r: float = MAPPING_R,
) -> Run:
    """Draw blocks of samples, refit them, and map the sources that come out to those of the solution.

    Parameters
    ----------
    contributions, profiles
        The solution: samples × sources, in time order, and sources × species.
    refit
        Fits the samples with these indices, under whatever constraints the solution has.
    rng, block
        As in `resample_blocks`.
    free
        The sources that have no anchor to set their scale.
    least_r
        The correlation that a source needs with an original one to be mapped to it.
    """
    rows = resample_blocks(len(contributions), rng, block)
    start, fit = contributions[rows], refit(rows)
    r, absent = correlations(fit.contributions, start), np.ptp(start, axis=0) == 0
    mapping = np.where(r.max(axis=1) >= least_r, r.argmax(axis=1), UNMAPPED)
    mapping[absent] = np.flatnonzero(absent)
    # Which samples were drawn changes a source's mean, but says nothing about its profile.
    before, after = start.mean(axis=0), fit.contributions.mean(axis=0)
    scale = np.divide(after, before, out=np.ones(len(r)), where=free & (before * after > 0))
    found = np.where(absent[:, None], profiles, fit.profiles * scale[:, None])
    return Run(rows, fit.contributions / scale, found, fit.loss, mapping, absent, fit.q_over_qexp)


def pool_runs(runs: Sequence[Matrix], uncertainty: Vector) -> Profiles:
    """Return the mean profiles of several runs, their standard deviation, and the mixing that they imply.

    Parameters
    ----------
    runs
        Each run's profiles (sources × species), with the sources in one order and on one scale.
    uncertainty
        A typical uncertainty of each species, which weights it.
    """
    mean = np.mean(runs, axis=0)
    # An hour that holds contributions g of the mean profiles is fitted in a run by g @ transfer.
    transfers = (mean / uncertainty) @ np.linalg.pinv(np.array(runs) / uncertainty)
    return Profiles(mean, np.std(runs, axis=0), np.var(transfers, axis=0))


def on_scale_of(anchor: Matrix, profiles: Matrix, weights: Vector) -> Matrix:
    """Rescale each profile so that it holds the same measured mass as its anchor.

    Parameters
    ----------
    anchor, profiles
        Sources × species.
    weights
        The µg that a µg of each species adds to the mass, such as `SourceModel.counted`.
    """
    held = profiles @ weights
    return profiles * np.divide(anchor @ weights, held, out=np.ones(len(held)), where=held > 0)[:, None]
