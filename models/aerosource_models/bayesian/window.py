"""One window of a station, refitted with BAMF+HS and anchored to its library."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from aerosource_models.arrays import Mask, Matrix
from aerosource_models.bayesian.diagnostics import Convergence
from aerosource_models.bayesian.fitting import Engine, fit_bayesian
from aerosource_models.bayesian.problem import Anchors
from aerosource_models.observations import Bounds, Observations
from aerosource_models.pmf.bootstrap import RUN_TOLERANCE
from aerosource_models.pmf.rolling import (
    LEAST_WINDOW_HOURS,
    Criteria,
    fit_anchor,
    too_few,
    usable_rows,
)
from aerosource_models.pmf.solver import OUTLIER_CUT, Solver
from aerosource_models.pmf.window import LEAST_PRESENCE, SLACK
from aerosource_models.sources import Profiles, SourceModel
from aerosource_models.statistics import cosines
from aerosource_models.uncertainty import Measurements

STARTS = 8  # of PMF, from which the chains start
# The farthest that a rolling run may move a profile entry, in standard deviations of its anchor. No model
# fits a real station exactly, so hundreds of hours pull an entry several standard deviations away. With a
# looser anchor, the profile becomes that of another source.
FIRMNESS = 6
# The cosine of two weighted profiles, from which their sources are sampled as one. Chains take many
# times longer to trade mass between them, and only their walks' smoothness would decide it; chosen.
ALIKE = 0.88


@dataclass(frozen=True)
class SampledWindow:
    """The result of a Bayesian refit of one window.

    Attributes
    ----------
    profiles
        The posterior means, on the library's scale. Event sources, and species with too few values, keep
        the library's values.
    contributions
        Hours × (mean, standard deviation) × sources. NaN in hours that were left out.
    hours
        How many hours were fitted.
    convergence
        The worst R̂ and effective sample size.
    iterations
        Those of each chain, with its warm-up.
    weight
        The share of the posterior that this solution has, among those on which chains settled.
    q_over_qexp
        An estimate of Q/Qexp, from the fitted size of the noise.
    strayed
        The indices of the sources whose cosine similarity to the library is below their criterion.
    """

    profiles: Profiles
    contributions: Matrix
    hours: int
    convergence: Convergence
    iterations: int
    weight: float
    q_over_qexp: float
    strayed: list[int]


def sample_window(
    model: SourceModel,
    criteria: Sequence[Criteria],
    measured: Measurements,
    sparse: Mask,
    engine: Engine,
    budget: int | None,
    seed: int,
) -> SampledWindow:
    """Refit a window with BAMF+HS (Via et al., 2026), on the hours that a rolling refit would use.

    A source that is faint in those hours is held to its profile in the library.

    Parameters
    ----------
    model
        The library's sources.
    criteria
        For each source, its a-value and the least cosine similarity that it must keep.
    measured
        The window's hours × the library's species.
    sparse
        For each species, whether the horseshoe prior applies to it.
    engine, budget, seed
        As in `fitting.fit_bayesian`.

    Raises
    ------
    ValueError
        If the window has too few usable hours, or cannot be fitted.
    """
    rows = usable_rows(model, model.noise.observe(measured))
    if len(rows) < LEAST_WINDOW_HOURS:
        raise ValueError(too_few(len(rows)))
    regular = np.flatnonzero(~model.event_only)
    anchor, error = model.profiles.values[regular], model.profiles.deviation[regular]
    stated, anchored = fit_anchor(model, anchor, measured.select(rows))
    present = anchored.contributions.mean(axis=0) >= LEAST_PRESENCE * model.mean[regular]
    columns = np.flatnonzero((~stated.missing).sum(axis=0) >= LEAST_WINDOW_HOURS / 2)
    a_value = (np.array([criteria[k].a_value for k in regular.tolist()]) * present)[:, None]

    # As in an hour's own fit, a species that the others contradict is downweighted.
    bounds = Bounds.around(anchor, a_value, a_value * SLACK * error)
    robust = Solver(stated, len(anchor), profile_bounds=bounds).fit(
        anchor, np.random.default_rng(seed), RUN_TOLERANCE, anchored.contributions
    )
    sigma = stated.uncertainty * model.scatter * np.sqrt(measured.length[rows])
    sigma *= np.fmax(np.abs(stated.values - robust.fitted) / sigma / OUTLIER_CUT, 1)
    reach = (bounds.upper - anchor) / FIRMNESS
    members = _alike(anchor / (model.typical_uncertainty * model.scatter))
    blend = members * model.mean[regular] / (members @ model.mean[regular])[:, None]
    alone = members.sum(axis=1) @ members == 1
    posterior = fit_bayesian(
        Observations.of(stated.values[:, columns], sigma[:, columns]),
        len(members),
        "bamf-hs",
        engine=engine,
        times=rows.astype(float),
        anchors=Anchors(blend @ anchor[:, columns], blend @ reach[:, columns], model.counted[columns]),
        sparse=sparse[columns],
        starts=STARTS,
        seed=seed,
        budget=budget,
    )

    values, deviation, cells = (
        model.profiles.values.copy(),
        model.profiles.deviation.copy(),
        np.ix_(regular[alone], columns),
    )
    values[cells] = (members.T @ posterior.profiles[0])[alone]
    # Draws that are held near the anchor agree with each other however wrong it is, so its error stays.
    deviation[cells] = np.maximum(
        deviation[cells], (members.T @ posterior.draws.profiles.std(axis=(0, 1)))[alone]
    )
    contributions = np.full((len(measured.values), 2, len(values)), np.nan)
    drawn = np.zeros((len(rows), 2, len(values)))
    # Sources that were sampled as one divide it as their own fit does, with the error of that fit.
    own = anchored.contributions + 1e-6 * model.mean[regular]
    shares = own / (own @ members.T @ members)
    of_division = (model.relative_error(np.ones(len(model.counted), bool)) * model.spread)[regular] * ~alone
    drawn[:, 0, regular] = posterior.contributions[0] @ members * shares
    drawn[:, 1, regular] = np.hypot(
        posterior.draws.contributions.std(axis=(0, 1)) @ members * shares, of_division
    )
    contributions[rows] = drawn
    similarity = np.diag(
        cosines(*((each / model.typical_uncertainty).T for each in (values, model.profiles.values)))
    )
    return SampledWindow(
        Profiles(values, deviation, np.zeros_like(model.profiles.mixing)),
        contributions,
        len(rows),
        posterior.convergence,
        posterior.iterations,
        posterior.weight,
        float(posterior.inflation**2 * np.mean(model.scatter[columns] ** 2)),
        [k for k in regular.tolist() if similarity[k] < criteria[k].least_likeness],
    )


def _alike(weighted: Matrix) -> Matrix:
    """Groups × sources: 1 for each member of a group of sources whose `weighted` profiles are alike."""
    count, groups = scipy.sparse.csgraph.connected_components(cosines(weighted.T, weighted.T) >= ALIKE)
    return (groups == np.arange(count)[:, None]).astype(float)
