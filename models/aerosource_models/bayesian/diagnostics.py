"""R̂ and the bulk effective sample size of Vehtari et al. (2021), for thousands of quantities at once."""

from typing import NamedTuple

import numpy as np
import scipy

from aerosource_models.arrays import Matrix, Vector

MOST_RHAT = 1.05
LEAST_ESS = 200  # effective draws, of all chains together
AT_ONCE = 256  # quantities in one batch


class Convergence(NamedTuple):
    """How well the chains agree, by the measures of Vehtari et al. (2021).

    Attributes
    ----------
    rhat_max : float
        The largest rank-normalised split R̂ of any quantity. It is 1 where the chains agree.
    ess_min : float
        The smallest bulk effective sample size of any quantity, in draws.

    References
    ----------
    Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. (2021). Rank-normalization,
    folding, and localization: an improved R̂ for assessing convergence of MCMC. Bayesian Analysis 16, 667–718.
    """

    rhat_max: float
    ess_min: float

    @property
    def reached(self) -> bool:
        """Whether R̂ is at most 1.05, and the effective sample size at least 200, for every quantity."""
        return self.rhat_max <= MOST_RHAT and self.ess_min >= LEAST_ESS

    @property
    def shortfall(self) -> str:
        """Both measures beside their limits, as text for a message."""
        return f"{self}, where {MOST_RHAT} and {LEAST_ESS} are needed"

    def __str__(self) -> str:
        return f"worst R̂ {self.rhat_max:.3f}, least effective sample {int(self.ess_min):,}"


def convergence(*tables: Matrix) -> Convergence:
    """Return the worst R̂ and effective sample size among all entries of some tables.

    Parameters
    ----------
    *tables
        Each is chains × draws × any further axes.
    """
    found = [diagnose(table.reshape(*table.shape[:2], -1)) for table in tables]
    return Convergence(max(float(rhat.max()) for rhat, _ in found), min(float(ess.min()) for _, ess in found))


def diagnose(draws: Matrix) -> tuple[Vector, Vector]:
    """Return R̂ and the bulk effective sample size of each quantity.

    Parameters
    ----------
    draws
        Chains × draws × quantities. A quantity that is the same in every draw counts as converged.
    """
    half, quantities = draws.shape[1] // 2, draws.shape[2]
    rhat, ess = np.ones(quantities), np.full(quantities, 2.0 * half * len(draws))
    varied = np.flatnonzero(np.ptp(draws, axis=(0, 1)) > 1e-6 * np.abs(draws[0, 0]))
    for first in range(0, len(varied), AT_ONCE):
        some = varied[first : first + AT_ONCE]
        split = (
            np.concatenate([draws[:, :half, some], draws[:, -half:, some]])
            .transpose(2, 0, 1)
            .astype(float, order="C")
        )
        bulk = _normal_scores(split)
        folded = _normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
        rhat[some], ess[some] = np.maximum(_rhat(bulk), _rhat(folded)), _ess(bulk)
    return rhat, ess


def _normal_scores(draws: Matrix) -> Matrix:
    flat = draws.reshape(len(draws), -1)
    scores, count = np.empty(flat.shape), flat.shape[1]
    np.put_along_axis(
        scores,
        flat.argsort(axis=1),
        scipy.special.ndtri((np.arange(count) + 5 / 8) / (count + 1 / 4)),
        axis=1,
    )
    return scores.reshape(draws.shape)


def _rhat(draws: Matrix) -> Vector:
    length = draws.shape[2]
    within, between = draws.var(axis=2, ddof=1).mean(axis=1), draws.mean(axis=2).var(axis=1, ddof=1)
    return np.sqrt((length - 1) / length + between / within)


def _ess(draws: Matrix) -> Vector:
    """The effective sample size, by Geyer's initial monotone sequence."""
    _, chains, length = draws.shape
    means, size = draws.mean(axis=2, keepdims=True), scipy.fft.next_fast_len(2 * length)
    power = (np.abs(scipy.fft.rfft(draws - means, size)) ** 2).mean(axis=1)
    covariance = scipy.fft.irfft(power, size)[:, :length] / length
    total = covariance[:, :1] + means.var(axis=1, ddof=1)
    correlation = 1 - (covariance[:, :1] * length / (length - 1) - covariance) / total
    correlation[:, 0] = 1
    even = correlation[:, : length - 2 : 2]
    pairs = even + correlation[:, 1 : length - 1 : 2]
    last = np.where((pairs <= 0).any(axis=1), (pairs <= 0).argmax(axis=1), pairs.shape[1] - 1)[:, None]
    summed = (np.minimum.accumulate(pairs, axis=1) * (np.arange(pairs.shape[1]) < last)).sum(axis=1)
    time = 2 * summed - 1 + np.maximum(np.take_along_axis(even, last, axis=1)[:, 0], 0)
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))
