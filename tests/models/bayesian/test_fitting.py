from dataclasses import replace

import numpy as np
import pytest

from aerosource_models.bayesian.fitting import fit_bayesian
from aerosource_models.bayesian.measures import compare
from aerosource_models.bayesian.problem import Anchors
from aerosource_models.observations import Observations
from aerosource_models.pmf.starts import fit_pmf
from support.factorisations import elemental, held_and_score, measured, spectra


def compared(g, f, truth):
    return compare(g, f, truth.contributions, truth.profiles)


def test_the_horseshoe_halves_what_lies_in_true_zeros_and_tracks_as_well_as_pmf():
    truth = elemental(1, 200, 40, 4)
    plain, sparse = (fit_bayesian(truth.observations, 4, method) for method in ("bamf", "bamf-hs"))
    assert plain.convergence.reached
    assert sparse.convergence.reached
    plain, sparse = (compared(each.contributions[0], each.profiles[0], truth) for each in (plain, sparse))
    best = fit_pmf(truth.observations, 4)
    assert sparse.zero_truth_sum.sum() < plain.zero_truth_sum.sum() / 2
    assert sparse.r.mean() >= compared(best.contributions, best.profiles, truth).r.mean()


def test_a_species_unit_changes_nothing_but_that_species():
    table, unit = elemental(2, 60, 10, 2).observations, np.array([2.0**20, 1, 2.0**-20, *[1] * 7])
    plain = fit_bayesian(table, 2)
    mixed = fit_bayesian(Observations.of(table.values * unit, table.uncertainty * unit), 2)
    fits = [each.contributions[0] @ each.profiles[0] for each in (plain, mixed)]
    assert np.abs((fits[1] / unit - fits[0]) / table.uncertainty).mean() < 0.05
    assert np.array_equal(plain.draws.inflation[:, 0], mixed.draws.inflation[:, 0])
    assert mixed.profiles[0].sum(axis=1) == pytest.approx([1, 1])


def test_the_intervals_of_spectra_hold_the_truth_that_the_draws_miss():
    truth = spectra(3, 100, 20, 3)
    posterior, true = fit_bayesian(truth.observations, 3, starts=4, budget=600), truth.contributions
    order = compared(posterior.contributions[0], posterior.profiles[0], truth).order
    (plain, plain_score), (held, score) = (
        held_and_score(true, *each.contributions[1:, :, order])
        for each in (replace(posterior, rotations=None), posterior)
    )
    assert plain < 0.75 and held > 0.85 and score < 0.8 * plain_score


def test_one_seed_gives_one_result():
    table = elemental(2, 60, 10, 2).observations
    first, again, other = (fit_bayesian(table, 2, seed=seed, budget=100).profiles for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_understated_uncertainties_are_found_out():
    table = elemental(3, 100, 15, 3).observations
    assert fit_bayesian(replace(table, uncertainty=table.uncertainty / 3), 3).inflation == pytest.approx(
        3, rel=0.07
    )


def test_a_cell_that_claims_no_error_does_not_upset_the_noise():
    table = elemental(2, 60, 10, 2).observations
    table.uncertainty[5, np.argmax(table.values[5])] = 1e-12
    assert fit_bayesian(table, 2, budget=2000).inflation == pytest.approx(1, abs=0.15)


def test_an_empty_day_gets_wide_intervals():
    truth = elemental(4, 96, 12, 2)
    missing = np.zeros((96, 12), bool)
    missing[40:64] = True
    table = Observations.of(truth.observations.values, truth.observations.uncertainty, missing)
    _, lower, upper = fit_bayesian(table, 2, budget=4000).contributions
    assert np.isfinite(upper).all()
    assert ((upper - lower)[52] > 3 * np.median(upper - lower, axis=0)).all()


def test_an_anchored_source_that_is_absent_comes_out_near_zero():
    truth = elemental(5, 100, 15, 3)
    table = measured(
        np.random.default_rng(0), truth.contributions * [1, 1, 0], truth.profiles + 1e-3, 0.1, 0.1
    )
    posterior = fit_bayesian(table.observations, 3, anchors=Anchors.within(table.profiles, 0.1))
    assert posterior.convergence.reached
    assert posterior.contributions[0].mean(axis=0) == pytest.approx(
        table.contributions.mean(axis=0), rel=0.05, abs=0.01
    )


def test_sources_too_many_are_not_passed_off_as_real_ones():
    table = elemental(6, 60, 10, 2)
    posterior = fit_bayesian(table.observations, 5, budget=2000)
    means, lower, _ = posterior.contributions.mean(axis=1)
    assert posterior.iterations <= 2000
    assert np.sort(means)[3:] == pytest.approx(np.sort(table.contributions.mean(axis=0)), rel=0.15)
    assert np.sort(means)[:3].sum() < 0.1 * means.sum() and np.sort(lower)[:3].max() < 0.01


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (5, 1)])
def test_the_smallest_tables_give_numbers(shape):
    posterior = fit_bayesian(Observations.of(np.full(shape, 2.0), np.full(shape, 0.1)), 1, budget=2000)
    assert posterior.contributions[0] @ posterior.profiles[0] == pytest.approx(np.full(shape, 2), rel=0.05)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([[1, np.nan], [2, np.nan]], {}, "column 1 has no values"),
        ([[1, 1], [2, 1]], {"times": np.zeros(2)}, "later than the one before"),
        ([[1, 1], [2, 1]], {"method": "bamf-gs"}, "only the engine 'stan'"),
        ([[1, 1], [2, 1]], {"anchors": Anchors.within(np.zeros((1, 2)), 0.1)}, "above zero"),
        (np.ones((50_000, 2)), {}, "over the limit of 50,000"),
    ],
)
def test_what_cannot_be_fitted_is_refused(values, options, message):
    with pytest.raises(ValueError, match=message):
        fit_bayesian(Observations.of(values, np.ones(np.shape(values))), 1, **options)
