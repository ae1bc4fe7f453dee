"""Doubt about the profiles, as the errors that each hour's intervals include."""

from collections.abc import Sequence

import numpy as np
import scipy

from aerosource_models.archetypes.fit import ArchetypeFit
from aerosource_models.arrays import Matrix, Vector
from aerosource_models.sources import Profiles
from aerosource_models.statistics import cosines

# The posterior knows only the errors that the priors foresee. These are added, and were tuned on the data of
# docs/validation.md.
TRADED = 0.125  # share of their geometric mean that two sources with the same profile might exchange
OWN_ERROR = 0.05  # share of each source
# More, for a source whose compounds are all of it. It cannot take up an instrument's high reading.
FULL_ERROR = 0.04
WIDEST_ERROR = 0.7  # share of its root mean square, by which a source errs if its species say nothing
WIDEST_CELL = 1.0  # relative deviation of a cell of a profile; chosen


def posterior_profiles(
    fit: ArchetypeFit, found: Sequence[int], scale: Vector, counted: Vector | None
) -> tuple[Profiles, Matrix]:
    """Return some of the fit's profiles with their errors, from Laplace's approximation.

    Parameters
    ----------
    fit
        The finished fit.
    found
        The positions of the sources that are wanted.
    scale
        The µg that each of them is to be, for each µg that it is in the fit.
    counted
        If the sources are sums of species, what each species adds to that sum; and otherwise None.

    Returns
    -------
    profiles
        On that scale.
    covariance
        Sources × sources: of the sources' means, as shares of those means.
    """
    count, species = fit.profiles.shape
    profiles, g = fit.profiles[found] / scale[:, None], fit.contributions[:, found] * scale
    of_logs = fit.log_profile_covariance().reshape(count, species, count, species)[found][:, :, found]
    if counted is not None:  # a sum of species does not depend on the mass that was guessed for the rest
        rescaling = np.eye(species) - (profiles * counted)[:, None]
        of_logs = np.einsum("kai,kilj,lbj->kalb", rescaling, of_logs, rescaling, optimize=True)
    deviation = profiles * np.minimum(np.sqrt(np.einsum("kjkj->kj", of_logs)), WIDEST_CELL)

    # A typical hour's least-squares fit passes the profiles' errors on.
    sigma = np.nanmedian(np.where(fit.seen[:, :-1], fit.uncertainties, np.nan), axis=0) * fit.factor[:-1]
    design, mean = profiles / sigma, g.mean(axis=0)
    gain = (
        np.linalg.solve(design @ design.T + np.diag(1 / (WIDEST_ERROR**2 * (g**2).mean(axis=0))), design)
        / sigma
    )
    moves = np.einsum("kj,lj->klj", gain, profiles * mean[:, None]).reshape(len(mean), -1)
    covariance = moves @ of_logs.reshape(profiles.size, -1) @ moves.T
    mixing = np.column_stack([_mixing(profiles * own, of_logs, g) for own in gain])

    traded = (TRADED * cosines(design.T, design.T)) ** 2 * np.outer(mean, mean) * (1 - np.eye(len(mean)))
    full = (fit.profiles[found] @ fit.sample.compounds >= 1) & fit.sample.has_mass
    own = (OWN_ERROR**2 + full * FULL_ERROR**2) * mean**2
    mixing += (traded + np.diag(traded.sum(axis=1) + 2 * own)) / 2 / mean[:, None] ** 2
    covariance += np.diag(traded.sum(axis=1) + own) - traded
    return Profiles(profiles, deviation, mixing), covariance / np.outer(mean, mean)


def _mixing(effect: Matrix, of_logs: Matrix, g: Matrix) -> Vector:
    """One source's column of `Profiles.mixing`. `effect` is that of each cell's logarithm on the source."""
    moved = np.einsum("lj,ljmi,mi->lm", effect, of_logs, effect, optimize=True)
    variance = np.maximum(((g @ moved) * g).sum(axis=1), 1e-300)
    # Errors of different sources' profiles partly cancel, so the diagonal alone would be too large.
    return scipy.optimize.nnls(g**2 / variance[:, None], np.ones(len(g)), maxiter=1000)[0]
