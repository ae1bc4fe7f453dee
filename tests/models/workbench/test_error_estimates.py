from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aerosource_models.workbench import (
    Anchor,
    Bootstrap,
    BsDisp,
    Constraint,
    Criterion,
    Dataset,
    Disp,
    Options,
    Rolling,
    analyse,
)
from support.factorisations import elemental, held_and_score, measured, spectra, wobbling
from support.workbench_cases import displaced_slowly, labelled, town


@pytest.mark.parametrize(("floor", "robust", "level"), [(0, False, 25), (-0.2, True, 4)])
def test_disp_matches_a_general_optimiser(floor, robust, level):
    dataset = town(3, hours=14, species=5, sources=2).dataset
    dataset.concentrations.iloc[3, 1] += 9 * dataset.uncertainties.iloc[3, 1]
    result = analyse(dataset, Options(sources=2, floor=floor, robust=robust, disp=Disp(levels=[level])))
    for (rise, source, species), row in result.disp.intervals.iterrows():
        slow = displaced_slowly(result, result.names.index(source), int(species[1:]), rise)
        assert [row.lower, row.upper] == pytest.approx(slow, abs=0.02 * (slow[1] - slow[0]))
    assert (len(result.disp.intervals), result.disp.swaps.to_numpy().sum()) == (10, 0)


def test_a_source_too_many_shows_as_swaps_and_unmapped_runs():
    dataset = town(1, hours=60, species=8, sources=2).dataset
    right, wrong = (
        analyse(dataset, Options(sources=n, starts=5, disp=Disp(), bootstrap=Bootstrap(runs=20)))
        for n in (2, 4)
    )
    assert (right.disp.swaps.to_numpy().sum(), np.diag(right.bootstrap.mapping).min(), right.notes) == (
        0,
        20,
        [],
    )
    assert wrong.disp.swaps.iloc[0].sum() > 0
    assert np.diag(wrong.bootstrap.mapping).min() < 16
    assert all(any(part in note for note in wrong.notes) for part in ("change places", "runs were accepted"))


def test_with_known_profiles_the_bootstraps_band_covers_nine_in_ten_true_contributions():
    case = town(2, hours=400)
    anchors = [Anchor(name, profile) for name, profile in case.profiles.iterrows()]
    found = analyse(
        replace(case.dataset, anchors=anchors), Options(sources=3, starts=1, bootstrap=Bootstrap())
    ).bootstrap
    inside = (found.contributions_lower <= case.contributions) & (
        case.contributions <= found.contributions_upper
    )
    assert inside.mean(axis=None) == pytest.approx(0.9, abs=0.03)


def test_the_bootstraps_spread_is_that_of_fits_to_fresh_data():
    truth, rng = elemental(4, 200, 12, 1, zeros=0), np.random.default_rng(0)

    def fit(**options):
        dataset = labelled(measured(rng, truth.contributions, truth.profiles, 0.15, 0.1)).dataset
        return analyse(dataset, Options(sources=1, starts=1, **options))

    spread = np.std([fit().fit.profiles[0] for _ in range(15)], axis=0)
    found = fit(bootstrap=Bootstrap(runs=60)).bootstrap.profiles
    assert np.mean((found.upper - found.lower) / (2 * 1.645 * spread)) == pytest.approx(1, abs=0.25)


def test_random_a_values_and_criteria_choose_the_runs_that_count():
    case = town()
    profile = case.profiles.loc["a"].copy()
    first, second = profile.nlargest(2).index
    true = profile[first] / profile[second]
    profile[first] *= 1.6  # so only runs with a large a-value can reach the true ratio
    options = Options(
        sources=3,
        starts=3,
        bootstrap=Bootstrap(runs=50, a_value=0.5),
        criteria=[Criterion(source="a", species=first, over=second, most=1.15 * true)],
    )
    found = analyse(replace(case.dataset, anchors=[Anchor("a", profile, 0.1)]), options).bootstrap
    a_values = found.runs.groupby("reason")["a_value of a"]
    assert 0 < a_values.max()["a fails criteria[1]"] < 0.3
    assert 0.15 < a_values.min()[""] < a_values.max()[""] <= 0.5


def test_bs_disp_is_wider_than_its_parts_and_any_number_of_cores_gives_one_result(monkeypatch):
    options = Options(
        sources=2, starts=3, bootstrap=Bootstrap(runs=20), disp=Disp(levels=[1]), bs_disp=BsDisp(levels=[1])
    )
    results = []
    for cores in (1, 3):
        monkeypatch.setattr("aerosource_models.parallel.usable_cores", lambda cores=cores: cores)
        results.append(analyse(town(1, hours=60, species=8, sources=2).dataset, options))
    for name, table in results[0].tables.items():
        pd.testing.assert_frame_equal(table, results[1].tables[name], check_exact=True)
    both = results[0].bs_disp.intervals.loc[1.0]
    for part in (results[0].disp.intervals.loc[1.0], results[0].bootstrap.profiles):
        assert (both.upper - both.lower > (part.upper - part.lower)[both.index]).all()


def test_rolling_windows_follow_a_profile_that_drifts():
    case, rng = town(5, hours=24 * 30), np.random.default_rng(0)
    marker = (case.profiles.loc["a"] / case.profiles.sum()).idxmax()
    drift = pd.Series(np.linspace(0.7, 1.3, 720), case.contributions.index)
    exact = case.contributions @ case.profiles
    exact[marker] += (drift - 1) * case.contributions["a"] * case.profiles.loc["a", marker]
    sigma = 0.05 * exact + 0.02 * exact.mean()
    options = Options(sources=3, starts=3, rolling=Rolling(days=6, shift=5, runs=10))
    result = analyse(Dataset(exact + rng.normal(0, sigma), sigma), options)
    name, rolled = case.counterparts(result.contributions)["a"], result.rolling
    share = rolled.profiles["value"].xs((name, marker), level=(1, 2))
    assert [end.day for end in share.index] == [7, 12, 17, 22, 27, 31]
    assert share.is_monotonic_increasing and share.iloc[-1] / share.iloc[0] > 1.25
    assert rolled.contributions[name].corr(case.contributions["a"]) > 0.98


def test_a_trifle_of_fpeak_leaves_the_error_estimates_as_wide_as_they_were():
    asked = {"sources": 3, "starts": 2, "bootstrap": Bootstrap(runs=10), "disp": Disp(levels=[4])}
    dataset = town(hours=80, species=8).dataset
    noisy = replace(dataset, uncertainties=8 * dataset.uncertainties)  # so that the pull has a say
    plain, turned = (analyse(noisy, Options(fpeak=fpeak, **asked)) for fpeak in (0, 1e-3))
    for name in ("disp_intervals", "bootstrap_profiles"):
        before, after = (
            (each.tables[name].upper - each.tables[name].lower).sum() for each in (plain, turned)
        )
        assert after == pytest.approx(before, rel=0.02), name


def test_the_bootstraps_runs_are_turned_as_the_solution_is():
    asked = {"sources": 3, "starts": 2, "bootstrap": Bootstrap(runs=10)}
    plain, turned = (analyse(town().dataset, Options(fpeak=fpeak, **asked)) for fpeak in (0, -3))
    runs = turned.bootstrap.profiles["median"]
    near, far = ((runs - each.profiles.stack()).abs().sum() for each in (turned, plain))
    assert near < far / 2


def truth_of(case, result):
    return case.contributions.rename(columns=case.counterparts(result.contributions))[result.names]


@pytest.mark.parametrize("simulate", [elemental, spectra])
def test_the_intervals_hold_the_truth_that_rotation_hides_from_the_bootstrap(simulate):
    found = []
    for seed in range(50, 54):
        case = labelled(simulate(seed, 150, 30, 3))
        result = analyse(case.dataset, Options(sources=3, starts=2, bootstrap=Bootstrap(runs=20)))
        size, truth = result.profiles.sum(axis=1), truth_of(case, result)
        found.append([
            held_and_score(truth, each.contributions_lower * size, each.contributions_upper * size)
            for each in (result.bootstrap, result.intervals)
        ])  # fmt: skip
    (plain, plain_score), (held, score) = np.mean(found, axis=0)
    assert plain < 0.75 and held > 0.85 and score < 0.8 * plain_score


def test_the_intervals_of_the_mass_hold_each_sources_true_mass():
    case, per_species = town(6, hours=200), np.array([1.1, 1.3, 1.6])
    case.contributions *= per_species
    mass = case.contributions.sum(axis=1).to_frame("PM")
    options = Options(sources=3, starts=2, mass="PM", bootstrap=Bootstrap(runs=20))
    result = analyse(replace(case.dataset, site=mass), options)
    found = result.intervals
    truth = truth_of(case, result)
    held, score = held_and_score(truth, found.mass_contributions_lower, found.mass_contributions_upper)
    assert held > 0.85 and score < 1
    assert truth.mean().between(found.sources["lower"], found.sources["upper"]).all()
    assert found.sources["mean"].to_numpy() == pytest.approx(result.mass_contributions.mean())


def test_the_intervals_keep_to_anchors_and_constraints():
    case = town()
    options = Options(
        sources=3,
        starts=2,
        bootstrap=Bootstrap(runs=10),
        constraints=[Constraint(source="source_2", species="s0", most=0)],
    )
    result = analyse(replace(case.dataset, anchors=[Anchor("a", case.profiles.loc["a"])]), options)
    for end in (result.intervals.profiles_lower, result.intervals.profiles_upper):
        assert end.loc["a"].to_numpy() == pytest.approx(case.profiles.loc["a"])
        assert end.loc["source_2", "s0"] == 0


def test_profiles_that_vary_are_told_of():
    steady, varying = (
        analyse(
            labelled(wobbling(0, 200, 12, 3, each)).dataset,
            Options(sources=3, starts=2, bootstrap=Bootstrap(runs=10)),
        )
        for each in (0, 0.3)
    )
    assert steady.notes == []
    assert any("the residuals last from sample to sample" in note for note in varying.notes)
