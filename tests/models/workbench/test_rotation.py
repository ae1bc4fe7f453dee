from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from aerosource_models.workbench import Anchor, Constraint, Event, OptionError, Options, analyse
from aerosource_models.workbench.solution import solve
from aerosource_models.workbench.table import prepare
from support.workbench_cases import (
    FIREWORK_DAYS,
    LIMITS,
    fireworks_found,
    haerkingen,
    leak,
    papers_procedure,
    town,
)

SMALL = town(3, hours=12, species=5, sources=2)
DAWN = [("2025-01-01 00:00", "2025-01-01 03:00")]


def constrained(*rules, dataset=SMALL.dataset, **options):
    constraints = [Constraint(**{"source": "source_1"} | rule) for rule in rules]
    return solve(prepare(dataset, Options(sources=2, starts=3, constraints=constraints, **options)), 2)


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # the reference, in older SciPy
def test_a_general_optimiser_finds_nothing_better_under_the_floor_ratios_and_a_pull():
    base = constrained(floor=-0.2, robust=False).fit.profiles
    a, b, c = np.argsort(-base[0])[:3]
    ratio, most, target = 1.3 * base[0, a] / base[0, b], 0.8 * base[0, a] / base[0, c], 1.5 * base[1].max()
    fit = constrained(
        {"species": f"s{a}", "over": f"s{b}", "value": ratio},
        {"species": f"s{a}", "over": f"s{c}", "most": most},
        {"source": "source_2", "species": f"s{base[1].argmax()}", "value": target, "dq": 30},
        {"during": DAWN, "most": 0.5},
        floor=-0.2,
        robust=False,
    ).fit
    x, sigma = SMALL.dataset.concentrations.to_numpy(), SMALL.dataset.uncertainties.to_numpy()

    def loss(v):
        pull = 30 * ((v[29 + base[1].argmax()] - target) / (base[1].max() - target)) ** 2
        return (((x - v[:24].reshape(12, 2) @ v[24:].reshape(2, 5)) / sigma) ** 2).sum() + pull

    rules = [
        {
            "type": "eq",
            "fun": lambda v: [*(v[:24].reshape(12, 2).mean(axis=0) - 1), v[24 + a] - ratio * v[24 + b]],
        },
        {"type": "ineq", "fun": lambda v: most * v[24 + c] - v[24 + a]},
    ]
    limits = [(-0.2, 0.5), (-0.2, None)] * 3 + [(-0.2, None)] * 18 + [(0, None)] * 10
    reference = minimize(
        loss, np.append(np.ones(24), base), bounds=limits, constraints=rules, options={"maxiter": 999}
    )
    ours = np.append(fit.contributions, fit.profiles)
    assert rules[0]["fun"](ours) == pytest.approx([0, 0, 0], abs=1e-7)
    assert rules[1]["fun"](ours) > -1e-7
    assert loss(ours) == pytest.approx(reference.fun, rel=1e-3)


@settings(max_examples=15)
@given(st.integers(0, 4), st.floats(0, 3), st.floats(0.1, 100))
def test_a_pull_moves_its_cell_and_costs_no_more_than_its_dq(species, target, dq):
    base = constrained(robust=False).fit
    fit = constrained({"species": f"s{species}", "value": target, "dq": dq}, robust=False).fit
    assert fit.q_true <= base.q_true + dq + 1e-6
    assert abs(fit.profiles[0, species] - target) <= abs(base.profiles[0, species] - target) + 1e-3


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            [{"species": "s0", "value": 0}, {"species": "s0", "least": 1}],
            r"constraints\[2\].*constraints\[1\]",
        ),
        ([{"species": "s0", "value": 0, "dq": 1}, {"species": "s0", "value": 1, "dq": 1}], "contradicts"),
        (
            [{"species": "s0", "over": "s1", "value": 2}, {"species": "s1", "over": "s0", "least": 1}],
            "contradicts",
        ),
        ([{"species": "s0", "over": "s1", "value": 2}, {"species": "s1", "value": 0}], "contradicts"),
        ([{"species": f"s{j}", "value": 0} for j in range(5)], r"constraints\[5\]"),
        ([{"during": DAWN, "value": 5}], "its mean of 1"),
        ([{"source": "source_3", "species": "s0", "value": 0}], r"constraints\[1\].source: there is no"),
    ],
)
def test_contradictions_are_refused_with_their_keys(rules, message):
    with pytest.raises(OptionError, match=message):
        constrained(*rules)


def test_a_constraint_cannot_break_an_anchor():
    profile = SMALL.profiles.loc["a"]
    dataset = replace(SMALL.dataset, anchors=[Anchor("a", profile, 0.1)])
    with pytest.raises(OptionError, match="contradicts its anchor"):
        constrained({"source": "a", "species": profile.idxmax(), "value": 0}, dataset=dataset)


def test_an_anchored_series_holds_in_its_period_alone():
    series = 2 * SMALL.contributions["a"] * np.where(np.arange(12) < 3, 1, 50)
    fit = constrained(dataset=replace(SMALL.dataset, anchors=[Anchor("a", None, 0, series, 0.05, DAWN)])).fit
    ratio = fit.contributions[:, 0] / series.to_numpy()
    assert (np.abs(ratio[:3] - 1) <= 0.05 + 1e-12).all()
    assert ratio[3:].mean() < 0.1


def test_a_positive_fpeak_gives_purer_profiles_and_more_alike_series_at_a_cost_in_q():
    result = analyse(town().dataset, Options(sources=3, starts=3, fpeak=1, fpeak_sweep=[-1, 1]))
    summary = result.fpeak.summary
    assert summary.mean_r_of_series.is_monotonic_increasing
    assert summary.zeros_in_profiles[1] > summary.zeros_in_profiles[-1]
    assert (summary.q_rise[[-1, 1]] > 1).all()
    np.testing.assert_allclose(result.profiles, result.fpeak.profiles.loc[1.0])


@pytest.mark.parametrize("seed", range(3))
def test_free_pmf_mixes_fireworks_into_other_sources_and_the_papers_procedure_parts_them(seed):
    case = haerkingen(seed)
    free = analyse(case.dataset, Options(sources=8, starts=10, detection_limits=LIMITS))
    parted = papers_procedure(case)
    found = fireworks_found(case, parted)
    assert leak(case, free).max() > 3
    assert leak(case, parted).max() < 2
    assert found["K"] / found["S"] == pytest.approx(1, abs=0.1)
    assert found["K"] == pytest.approx(1, abs=0.2)


def test_an_event_gets_a_source_that_is_zero_at_other_times():
    case = haerkingen(0)
    events = [Event(name="fireworks", during=FIREWORK_DAYS)]
    result = analyse(case.dataset, Options(sources=7, starts=10, detection_limits=LIMITS, events=events))
    series, profile = result.contributions["fireworks"], result.profiles.loc["fireworks"]
    assert not series[:"2015-07-30"].any() and not series["2015-08-05":].any()
    assert profile["K"] / profile["S"] == pytest.approx(2.76, rel=0.1)
    assert leak(case, result).max() < 1.5
    hidden = next(note for note in result.notes if note.startswith("events hide"))
    assert f"{result.profiles.S.iloc[:-1].idxmax()} (" in hidden


def test_the_outcome_of_a_constraint_is_that_of_the_profiles_after_fpeak():
    found = constrained({"species": "s0", "most": 1e3}, {"species": "s1", "most": 1e3}, fpeak=-3)
    assert found.fit.profiles[0, :2] != pytest.approx(found.before_fpeak.fit.profiles[0, :2], rel=1e-3)
    assert found.constraints.after.to_numpy() == pytest.approx(found.fit.profiles[0, :2])


def test_a_constraint_that_spoils_the_fit_is_pointed_out():
    own = constrained().fit.profiles[0]
    rule = {"species": f"s{own.argmax()}"}
    assert not constrained(rule | {"value": own.max()}).notes
    assert "the data speak against" in constrained(rule | {"value": 50 * own.max()}).notes[-1]
