from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aerosource_models.workbench import Anchor, Bootstrap, Dataset, OptionError, Options, analyse

# In µg per µg.
PROFILES = pd.DataFrame.from_dict(
    {
        "sulfate": {"SO4": 0.68, "NH4": 0.24, "Se": 0.0001},
        "nitrate": {"NO3": 0.74, "NH4": 0.21},
        "dust": {"Si": 0.22, "Al": 0.07, "Ca": 0.04, "Fe": 0.04, "Ti": 0.004},
    },
    orient="index",
).fillna(0)
DAYS = pd.date_range("2025-01-01", periods=100, freq="3D")
TRUTH = pd.DataFrame(np.random.default_rng(0).lognormal(0, 0.8, (100, 3)) * [4, 3, 1.5], DAYS, PROFILES.index)
OPTIONS = Options(method="archetypes", total="PM2.5")


def filters():
    exact = (TRUTH @ PROFILES).assign(**{"PM2.5": TRUTH.sum(axis=1)})
    sigma = 0.05 * exact + 0.01 * exact.mean()
    return Dataset(exact + np.random.default_rng(1).normal(0, sigma), sigma)


@pytest.fixture(scope="module")
def result():
    return analyse(filters(), OPTIONS)


def test_daily_filters_get_their_sources_names_masses_and_intervals(result):
    own = result.archetypes
    assert set(TRUTH) <= set(result.names)
    assert own.sources["mean"][TRUTH.columns].tolist() == pytest.approx(TRUTH.mean().tolist(), rel=0.2)
    held = (own.contributions_lower[TRUTH.columns] <= TRUTH) & (
        own.contributions_upper[TRUTH.columns] >= TRUTH
    )
    assert held.mean(axis=None) >= 0.85
    assert (own.contributions_upper - own.contributions_lower)["sulfate"].mean() < TRUTH["sulfate"].mean()


def test_every_table_gives_a_source_the_same_mass(result):
    mean = result.archetypes.sources["mean"].tolist()
    assert result.interpretation.mass["mean_mass"].tolist() == pytest.approx(mean)
    assert (result.contributions.mean() * result.profiles["PM2.5"]).tolist() == pytest.approx(mean)


def test_the_shares_are_of_the_measured_mass(result):
    balance, measured = result.interpretation.mass_balance, filters().concentrations["PM2.5"].mean()
    assert balance["mean_mass"].sum() == pytest.approx(measured)
    assert balance["share"].tolist()[:-1] == pytest.approx((result.contributions.mean() / measured).tolist())


def test_a_species_in_another_unit_is_refused_unless_its_heading_says_so(result):
    dataset = filters()
    for table in (dataset.concentrations, dataset.uncertainties):
        table["Si"] *= 1000
    with pytest.raises(OptionError, match=r"times the mass, and 'Si' weighs most"):
        analyse(dataset, OPTIONS)
    stated = analyse(replace(dataset, headings={"Si": ("Si", 0.001)}), OPTIONS)
    assert stated.profiles["Si"]["dust"] == pytest.approx(1000 * result.profiles["Si"]["dust"], rel=0.01)


def test_what_only_pmf_has_is_refused_by_name():
    with pytest.raises(OptionError, match="bootstrap: it applies to PMF, and not to archetypes"):
        replace(OPTIONS, bootstrap=Bootstrap())
    with pytest.raises(OptionError, match="anchors: they apply to PMF"):
        analyse(replace(filters(), anchors=[Anchor("dust", PROFILES.loc["dust"])]), OPTIONS)
    with pytest.raises(OptionError, match=r"method: only \d+ .*samples"):
        analyse(filters(), replace(OPTIONS, only_times=[("2025-01-01", "2025-03-01")]))


def test_the_tables_and_notes_agree_on_weak_species_and_a_sum_above_the_mass_is_remarked(result):
    dataset = filters()
    dataset.uncertainties["Al"] = 0.7 * dataset.concentrations["Al"].mean()
    dataset.concentrations["PM2.5"] *= 0.75
    found = analyse(dataset, OPTIONS)
    assert "weak species, with their uncertainty tripled: Al" in found.archetypes.notes
    assert set(found.interpretation.species.query("category == 'weak'").index) == {"Al", "PM2.5"}
    assert found.uncertainties["Al"].tolist() == pytest.approx((3 * dataset.uncertainties["Al"]).tolist())
    own, measured = found.contributions.sum(axis=1).mean(), dataset.concentrations["PM2.5"].mean()
    assert f"{own / measured - 1:.0%} more than the measured {measured:.3g}" in " ".join(found.notes)
    assert "add up to" not in " ".join(result.notes)
