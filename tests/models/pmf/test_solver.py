import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from aerosource_models.observations import Bounds, Observations
from aerosource_models.pmf import Solver, fit_pmf
from aerosource_models.statistics import correlations


def mixture(seed, hours=60, species=8, sources=3, noise=0.05):
    rng = np.random.default_rng(seed)
    g = rng.exponential(size=(hours, sources)) * (rng.random((hours, sources)) > 0.3)
    f = rng.exponential(size=(sources, species))
    f[:, :sources] = np.eye(sources)
    sigma = noise * (g @ f) + 0.02
    return g, f, Observations.of(rng.normal(g @ f, sigma), sigma)


def test_it_recovers_known_sources_with_q_near_its_expectation():
    g, _, observations = mixture(0, hours=400, species=12)
    fit = fit_pmf(observations, 3)
    assert correlations(g, fit.contributions).max(axis=1).min() > 0.995
    assert fit.q_true / fit.q_expected == pytest.approx(1, abs=0.1)
    assert fit.q_expected == 400 * 12 - 3 * (400 + 12)
    assert fit.contributions.mean(axis=0) == pytest.approx(1)
    assert fit.converged


@pytest.mark.parametrize("robust", [False, True])
def test_a_general_optimiser_finds_nothing_better_with_gaps_bounds_and_long_samples(robust):
    _, f, plain = mixture(1, hours=12, species=5, sources=2)
    x, sigma = plain.values.copy(), plain.uncertainty.copy()
    x[3, 2], x[5, 3] = np.nan, 30
    x[:, 4], sigma[:, 4] = np.repeat(x[:, 4].reshape(4, 3).mean(axis=1), 3), 0.1
    continues = np.zeros(x.shape, dtype=bool)
    continues[:, 4] = np.arange(12) % 3 > 0
    bounds = Bounds.around(f, 0.2)
    observations = Observations.of(x, sigma, continues=continues)
    fit = fit_pmf(observations, 2, robust=robust, profile_bounds=bounds, tolerance=1e-12)

    def loss(flat):
        fitted = flat[:24].reshape(12, 2) @ flat[24:].reshape(2, 5)
        long = (x[::3, 4] - fitted[:, 4].reshape(4, 3).mean(axis=1)) / 0.1
        r = np.abs(np.append(np.nan_to_num((x - fitted) / sigma)[:, :4], long))
        return np.where(robust & (r > 4), 8 * r - 16, r**2).sum()

    ours = np.append(fit.contributions, fit.profiles)
    limits = [(0, None)] * 24 + list(zip(bounds.lower.ravel(), bounds.upper.ravel(), strict=True))
    options = {"maxfun": 10**6, "maxiter": 10**5, "ftol": 1e-14}
    reference = minimize(loss, np.append(np.ones(24), f), bounds=limits, method="L-BFGS-B", options=options)
    assert loss(ours) == pytest.approx(reference.fun, rel=1e-3)
    assert fit.q_expected == 12 * 4 - 1 + 4 - 2 * (12 + 5)


def test_robust_mode_resists_outliers():
    g, f, clean = mixture(2, hours=200, species=20)
    x = clean.values.copy()
    x[np.arange(20) * 10, np.arange(20)] += 5
    spoilt = Observations.of(x, clean.uncertainty)
    error = {
        robust: np.abs(fit_pmf(spoilt, 3, robust=robust).fitted - g @ f).mean() for robust in (True, False)
    }
    assert error[True] < error[False] / 2


@given(st.integers(0, 1000), st.floats(0, 1))
def test_bounds_hold_on_every_cell(seed, a_value):
    _, f, observations = mixture(seed, hours=30)
    upper = np.where(np.random.default_rng(seed).random((30, 3)) < 0.2, 0, np.inf)
    profiles, contributions = Bounds.around(f, a_value), Bounds(np.zeros((30, 3)), upper)
    fit = fit_pmf(observations, 3, starts=1, profile_bounds=profiles, contribution_bounds=contributions)
    assert (np.abs(fit.profiles - f) <= a_value * f + 1e-12).all()
    assert ((fit.contributions >= 0) & (fit.contributions <= upper)).all()


@given(st.integers(0, 1000))
def test_the_unit_of_a_species_does_not_change_the_fit(seed):
    _, _, observations = mixture(seed)
    units = 10.0 ** np.random.default_rng(seed).integers(-6, 6, 8)
    rescaled = Observations.of(observations.values * units, observations.uncertainty * units)
    assert fit_pmf(rescaled, 3, starts=4).q_true == pytest.approx(
        fit_pmf(observations, 3, starts=4).q_true, rel=0.01
    )


def test_what_stands_in_a_masked_cell_does_not_matter():
    _, _, observations = mixture(3)
    missing = np.random.default_rng(3).random((60, 8)) < 0.1
    fits = [
        fit_pmf(
            Observations.of(np.where(missing, junk, observations.values), observations.uncertainty, missing),
            3,
        )
        for junk in (0, 1e9)
    ]
    np.testing.assert_array_equal(fits[0].profiles, fits[1].profiles)


def test_one_seed_gives_one_result_on_any_number_of_cores(monkeypatch):
    _, _, observations = mixture(4)
    fits = []
    for cores, seed in ((1, 5), (7, 5), (7, 6)):
        monkeypatch.setattr("aerosource_models.parallel.usable_cores", lambda cores=cores: cores)
        fits.append(fit_pmf(observations, 3, seed=seed))
    np.testing.assert_array_equal(fits[0].contributions, fits[1].contributions)
    assert fits[0].q_of_starts == fits[1].q_of_starts != fits[2].q_of_starts


def test_a_collapsed_source_is_revived():
    _, f, observations = mixture(5)
    fit = Solver(observations, 3).fit(f * [[1], [1], [0]], np.random.default_rng(0))
    assert fit.q_over_qexp < 1.5


@pytest.mark.parametrize("sigma", [0, -1, np.nan, np.inf])
def test_an_unusable_uncertainty_is_refused_with_its_cell(sigma):
    with pytest.raises(ValueError, match="row 1, column 0"):
        Observations.of([[1.0], [2.0]], [[1.0], [sigma]])


def test_more_sources_than_species_are_refused():
    with pytest.raises(ValueError, match="cannot hold 9 sources"):
        fit_pmf(mixture(0)[2], 9)


@pytest.mark.parametrize("seed", range(3))
def test_a_curvature_that_is_kept_for_many_sources_still_ends_at_a_minimum(seed):
    """There the exact slope is zero in each free cell, and points out of the bounds in the others."""
    _, f, observations = mixture(seed, hours=150, species=20, sources=9)
    bounds = Bounds.around(f, 0.1)
    fit = fit_pmf(observations, 9, starts=1, robust=False, profile_bounds=bounds, tolerance=1e-13)
    g, f, weights = fit.contributions, fit.profiles, observations.uncertainty**-2
    pull = weights * (observations.values - g @ f)
    assert np.abs(np.maximum(g + pull @ f.T / (weights @ f.T**2), 0) - g).max() < 1e-4
    assert np.abs(np.clip(f + g.T @ pull / (g.T**2 @ weights), bounds.lower, bounds.upper) - f).max() < 1e-4


@pytest.mark.parametrize("robust", [False, True])
def test_rows_that_are_drawn_twice_count_twice(robust):
    g, f, plain = mixture(4)
    plain.values[3, 2] = 40
    rows, bounds = np.append(np.random.default_rng(0).integers(60, size=57), [3, 3, 3]), Bounds.around(f, 0.3)
    quick = Solver(plain, 3, robust, bounds).descend_on(rows, g, f, 1e-12)
    slow = Solver(plain.rows(rows), 3, robust, bounds).descend(g[rows], f, 1e-12)
    assert quick.loss == pytest.approx(slow.loss, rel=1e-7)
    assert quick.contributions @ quick.profiles == pytest.approx(slow.contributions @ slow.profiles, abs=1e-3)
