"""The measures by which Via et al. (2026) judge a solution against the truth."""

from dataclasses import dataclass

import numpy as np

from aerosource_models.arrays import Indices, Matrix, Vector
from aerosource_models.bayesian.draws import match_sources
from aerosource_models.statistics import correlations, ranks_of


@dataclass(frozen=True)
class ReferenceComparison:
    """How a solution compares with a reference. Each attribute has one number for each reference source.

    Attributes
    ----------
    order
        The index of the matching source in the solution.
    gini_ratio
        The Gini coefficient of the profile, over that of the reference. Above 1, the profile is sparser.
    zero_truth_sum
        The share of the profile that lies in species for which the reference is zero.
    contribution_ratio
        The median of G/G₀, over the samples in which the reference source is present.
    r
        Pearson's correlation of the contributions.
    spearman
        Spearman's correlation of the profiles.
    """

    order: Indices
    gini_ratio: Vector
    zero_truth_sum: Vector
    contribution_ratio: Vector
    r: Vector
    spearman: Vector


def gini(profiles: Matrix) -> Vector:
    """Return each profile's Gini coefficient: 0 if it is flat, and (m − 1)/m if it holds one of m species.

    The formula as Via et al. (2026) print it has a stray 2, which is left out here.

    Parameters
    ----------
    profiles
        Sources × species, on any scale.
    """
    species = profiles.shape[1]
    ranks = 2 * np.arange(1, species + 1) - species - 1
    return np.sort(profiles, axis=1) @ ranks / (species * np.maximum(profiles.sum(axis=1), 1e-300))


def compare(
    contributions: Matrix, profiles: Matrix, reference_contributions: Matrix, reference_profiles: Matrix
) -> ReferenceComparison:
    """Match the sources of a solution to those of a reference, and measure how alike they are.

    Both are first scaled so that each profile sums to 1.

    Parameters
    ----------
    contributions, reference_contributions
        Samples × sources, for the same samples and as many sources.
    profiles, reference_profiles
        Sources × species. Both products G·F must be in the same units.
    """
    g, f = _normalised(contributions, profiles)
    g0, f0 = _normalised(reference_contributions, reference_profiles)
    units = np.maximum(g0.mean(axis=0) @ f0, g.mean(axis=0) @ f) + 1e-300
    order = match_sources(g0, f0 / units, g, f / units)
    g, f = g[:, order], f[order]
    ratios = [
        np.median(own[true > 0] / true[true > 0]) if true.any() else 0.0
        for own, true in zip(g.T, g0.T, strict=True)
    ]
    return ReferenceComparison(
        order,
        np.divide(gini(f), gini(f0), out=np.ones(len(f)), where=gini(f0) > 0),
        (f * (f0 == 0)).sum(axis=1),
        np.array(ratios),
        np.diag(correlations(g, g0)),
        np.diag(correlations(ranks_of(f.T), ranks_of(f0.T))),
    )


def _normalised(contributions: Matrix, profiles: Matrix) -> tuple[Matrix, Matrix]:
    sums = np.maximum(profiles.sum(axis=1), 1e-300)
    return contributions * sums, profiles / sums[:, None]
