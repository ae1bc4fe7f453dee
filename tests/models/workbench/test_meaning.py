from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aerosource_models.pmf.starts import fit_pmf
from aerosource_models.workbench import Anchor, Expanded, Options, analyse
from aerosource_models.workbench.interpretation import compare, explained_variation
from support.workbench_cases import town, windy


@pytest.mark.parametrize("sources", [3, 5])
def test_the_scan_recommends_the_true_number(sources):
    result = analyse(
        town(sources, hours=150, species=20, sources=sources).dataset,
        Options(scan=(sources - 1, sources + 2), starts=5),
    )
    assert (result.scan.recommended, len(result.names)) == (sources, sources)
    assert result.scan.table.cross_validation.idxmin() == sources
    assert f"Not {sources + 1}: " in " ".join(result.scan.reasons)


def test_a_total_that_was_not_declared_is_in_no_sum_of_species():
    dataset = town(0, hours=100, species=10).dataset
    values, errors = dataset.concentrations, dataset.uncertainties
    parts = values.sum(axis=1)
    values["PM2.5 (µg/m³)"], errors["PM2.5 (µg/m³)"] = 2 * parts, 0.2 * parts.abs() + 0.01
    result = analyse(dataset, Options(sources=3, starts=2))
    assert result.interpretation.sources.mean_sum_of_species.sum() == pytest.approx(parts.mean(), rel=0.1)
    assert "is a total by its name" in result.notes[0]


def test_swapped_tables_are_pointed_out():
    dataset, options = town(0, hours=100, species=10).dataset, Options(sources=3, starts=2)
    swapped = replace(
        dataset, concentrations=dataset.uncertainties, uncertainties=dataset.concentrations.abs() + 1e-6
    )
    assert ["swapped" in " ".join(analyse(each, options).notes) for each in (dataset, swapped)] == [
        False,
        True,
    ]


def test_a_long_table_is_fitted_as_well_from_a_sketch_and_keeps_a_rare_source():
    dataset = town(0, hours=5000, species=10).dataset
    dataset.concentrations.iloc[[1234, 1235], :3] += 300 * dataset.uncertainties.iloc[:, :3].mean()
    result = analyse(dataset, Options(sources=4, starts=2, robust=False))
    plain = fit_pmf(result.solution.model.observations, 4, starts=2, robust=False)
    assert result.fit.q_true < min(1.001 * plain.q_true, 1.05 * result.fit.q_expected)


@pytest.mark.parametrize(("hours", "step"), [(1344, "h"), (24 * 300, "D")])
def test_the_expanded_model_recovers_a_wind_sector_and_a_weekend_effect(hours, step):
    case = windy(0, hours, step)
    if step == "D":  # daily means never come near zero, which leaves free profiles open
        case.dataset = replace(case.dataset, anchors=[Anchor(*each) for each in case.profiles.iterrows()])
    result = analyse(
        case.dataset, Options(sources=3, starts=3, wind_direction="wd", wind_speed="ws", expanded=Expanded())
    )
    names, effects = case.counterparts(result.expanded.contributions), result.expanded.effects
    wind, week = effects.loc["wind_direction"].drop("calm"), effects.loc["weekend"]
    inside = wind.index.isin(["90°", "120°", "150°"])
    assert (wind[inside].mean() / wind[~inside].mean())[list(names.values())].tolist() == pytest.approx(
        [5, 1, 1], rel=0.15
    )
    assert (week.loc["weekend"] / week.loc["weekday"])[list(names.values())].tolist() == pytest.approx(
        [1, 0.4, 1], rel=0.15
    )
    chances = result.interpretation.cbpf.loc[names["a"]].groupby("direction").probability.mean()
    assert set(chances.nlargest(3).index) == {90, 120, 150}


def test_mass_tracers_cycles_and_references_describe_known_sources():
    case = town()
    g = case.contributions
    site = pd.DataFrame({"PM": g @ [2, 0.5, -0.5], "NOx": 3 * g["b"]})
    anchors = [Anchor(name, profile) for name, profile in case.profiles.iterrows()]
    dataset = replace(
        case.dataset, site=site, anchors=anchors, references=100 * case.profiles.rename(str.upper)
    )
    result = analyse(dataset, Options(sources=3, starts=1, mass="PM", tracers=["NOx"]))
    told = result.interpretation
    assert told.mass.plain_coefficient.tolist() == pytest.approx([2, 0.5, -0.5], abs=0.12)
    assert "negative for c" in result.notes[0] and "species of b outweigh" in result.notes[1]
    assert told.tracers.NOx["b"] > 0.95
    assert told.cycles.loc[("hour", "a", 7), "mean"] == pytest.approx(
        result.contributions.a.iloc[7::24].mean()
    )
    assert told.cycles.loc[("weekday", "a", "Wed"), "samples"] == 48
    assert told.references.query("alike").index.tolist() == [("a", "A"), ("b", "B"), ("c", "C")]


def test_explained_variation_and_profile_distances_are_those_worked_by_hand():
    shares = explained_variation(
        np.array([[1.0, 2], [3, 0]]),
        np.array([[1.0], [2]]),
        np.array([[1.0], [-0.5]]),
        np.array([[1.0], [2]]),
    )
    assert shares[:, 0] == pytest.approx(np.array([2.5, 4, 1.5]) / 8)
    found = compare(pd.DataFrame([[1.0, 1, 2]], ["x"]), pd.DataFrame([[2.0, 1, 1]], ["y"])).iloc[0]
    assert (found.pearson_distance, found.sid) == pytest.approx((0.75, 2**0.5 * 2 / 9))


def test_samples_that_lack_a_sources_species_are_pointed_out():
    case = town()
    case.dataset.concentrations.loc[case.contributions.index[5:8], case.profiles.loc["a"] > 0] = np.nan
    anchors = [Anchor(name, profile) for name, profile in case.profiles.iterrows()]
    notes = analyse(replace(case.dataset, anchors=anchors), Options(sources=3, starts=1)).notes
    assert "3 samples, first '2025-01-01 05:00:00', lack the species that determine a," in notes[0]


def test_a_mass_that_the_sources_do_not_follow_is_pointed_out():
    case = town()
    mass = 1e3 * case.contributions.sum(axis=1)
    dataset = replace(case.dataset, site=pd.DataFrame({"own": mass, "other": mass.to_numpy()[::-1]}))
    own, other = (analyse(dataset, Options(sources=3, starts=2, mass=name)) for name in ("own", "other"))
    assert "follow the mass poorly" in " ".join(other.notes)
    assert "follow the mass poorly" not in " ".join(own.notes)
