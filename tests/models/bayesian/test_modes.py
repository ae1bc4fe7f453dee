"""Modes are weighed by their mass, and none is left out of the result."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from aerosource_models.bayesian.draws import Draws, Mode, Posterior, Scale
from aerosource_models.bayesian.fitting import fit_bayesian
from aerosource_models.bayesian.native import modes, sampler
from aerosource_models.bayesian.native.chain import Trace
from aerosource_models.bayesian.problem import Problem
from aerosource_models.observations import Observations

CENTRES, WIDTHS = np.array([0.0, 3.0]), np.array([0.3, 0.8])


class MixtureChain:
    """Gibbs samples a 1 × 4 W from two normal modes of known mass, times the problem's anchor."""

    def __init__(self, mode, log_odds):
        self.log_mass, self.rng = np.array([0, log_odds]), np.random.default_rng(mode)
        self.problem = Problem(*[None] * 12)._replace(anchor=np.zeros((1, 4)), anchor_weight=np.zeros((1, 4)))
        self.state = SimpleNamespace(w=np.full((1, 4), CENTRES[mode]))

    def run(self, glide, draws, thinning):
        w, weight = self.state.w, self.problem.anchor_weight
        for _ in range(thinning):
            each = -((w - CENTRES[:, None]) ** 2).sum(axis=1) / (2 * WIDTHS**2) - 4 * np.log(WIDTHS)
            mode = np.argmax(each + self.log_mass + self.rng.gumbel(size=2))
            precision = WIDTHS[mode] ** -2 + weight
            mean = (CENTRES[mode] / WIDTHS[mode] ** 2 + weight * self.problem.anchor) / precision
            w[:] = self.rng.normal(mean, precision**-0.5)


def trace_of(mode, density=0.0):
    w = np.random.default_rng(mode).normal(CENTRES[mode], WIDTHS[mode], (100, 1, 4))
    return Trace(np.ones((100, 5, 1)), w, *np.full((4, 100), density))


@pytest.mark.parametrize("truth", [-15, 0, 12])
def test_the_odds_are_those_of_the_masses_and_not_of_the_heights(truth, monkeypatch):
    """At even odds the first mode is e⁴ times as high."""
    monkeypatch.setattr(modes, "_tuned", lambda chain, step: None)
    found, error = modes.log_odds(
        (MixtureChain(0, truth), MixtureChain(1, truth)), (trace_of(0), trace_of(1)), 0.1
    )
    assert abs(found - truth) < 3 * error < 9


def test_modes_that_no_chain_can_cross_between_are_weighed_by_height_with_a_large_error(monkeypatch):
    monkeypatch.setattr(modes, "_tuned", lambda chain, step: None)
    monkeypatch.setattr(MixtureChain, "run", lambda *given: None)
    chains = MixtureChain(0, 0), MixtureChain(1, 0)
    assert modes.log_odds(chains, (trace_of(0), trace_of(1, -20)), 0.1) == (-20, 3)


def draws_about(*levels):
    """One chain for each level, which the first source's contributions have. The second's are 1."""
    rng, shape = np.random.default_rng(0), (len(levels), 200)
    g = np.array([[level, 1] for level in levels])[:, None, None] + rng.normal(0, 0.1, (*shape, 6, 2))
    return Draws(np.eye(2) + np.abs(rng.normal(0, 0.001, (*shape, 2, 2))), g, np.ones(shape))


def test_chains_are_grouped_by_mode():
    assert modes.modes_of(draws_about(5, 8, 5.1, 8)).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(("weight", "upper"), [(0.3, 8.1), (0.001, 5.16)])
def test_the_intervals_take_in_another_mode_by_its_weight_and_the_means_do_not(weight, upper):
    posterior = Posterior(draws_about(5, 5, 5, 5), 1000, other_modes=(Mode(weight, draws_about(8)),))
    assert posterior.contributions[:, 0, 0] == pytest.approx([5, 4.84, upper], abs=0.05)
    assert (posterior.moved_chains, posterior.weight) == (1, 1 - weight)


def test_a_mode_counts_once_and_not_at_all_if_the_chains_visit_it():
    scale = Scale(np.ones(2), np.ones((2, 2)), None, np.ones(2, bool))
    left = [(0.0, draws_about(8)), (0.0, draws_about(5.1)), (np.log(1 / 3), draws_about(8))]
    (mode,) = sampler._posterior(draws_about(5, 5, 5, 5), 1000, scale, left).other_modes
    assert mode.weight == pytest.approx(1 / 4)


def test_the_papers_set_for_milan_converges(data):
    values, sigma = (pd.read_csv(data / f"organics/milan/{name}.csv", index_col=0) for name in ("con", "unc"))
    posterior = fit_bayesian(Observations.of(values.to_numpy(), sigma.to_numpy()), 5, budget=8000)
    assert posterior.convergence.reached and posterior.inflation == pytest.approx(1, abs=0.02)
