"""The answers beside the truth of a simulator that is not the project's own."""

import pandas as pd
import pytest

from aerosource_models.answers.bearings import bearings_of
from aerosource_models.wind import angle_between


@pytest.fixture
def twin(outside_run):
    return outside_run("twin")


def test_industry_and_heavy_oil_have_their_bearings_and_sulfate_has_none(twin):
    table = twin.export("directions")
    assert list(table.columns[:5]) == ["station", "source", "bearing", "lower", "upper"]
    assert table["ratio"].is_monotonic_decreasing
    found = table.set_index("source")["bearing"]
    assert angle_between(found["industry"], 135) < 10
    assert angle_between(found["heavy_oil"], 230) < 10
    assert "sulfate" not in found


@pytest.mark.parametrize("turn", [33.3, 130, 225, 291])
def test_the_bearings_turn_with_the_wind(twin, turn):
    values = twin.export("contributions").pivot(index="time", columns="source", values="value")
    site = pd.read_csv(twin.folder / "site.csv", index_col=0, parse_dates=True).tz_localize("UTC")
    site = site.reindex(values.index)
    hours = (values.index - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(hours=1)
    wind = (site["WD"].to_numpy() + turn) % 360, site["WS"].to_numpy(), hours.to_numpy()
    for source, true in (("industry", 135), ("heavy_oil", 230)):
        [bearing] = bearings_of(values[source].to_numpy(), *wind)
        assert angle_between(bearing.degrees, true + turn) < 10
    assert not bearings_of(values["sulfate"].to_numpy(), *wind)


def test_biomass_burning_falls_and_industry_has_no_trend(twin):
    trends = twin.export("trends").set_index("source")
    assert trends.loc["biomass_burning", "upper"] < 0
    assert trends.loc["industry", "lower"] < 0 < trends.loc["industry", "upper"]
    assert set(trends["seasons"]) == {"left in"}


def test_normalised_hours_have_the_columns_of_contributions_and_say_why_they_have_no_value(twin):
    hours, normalised = twin.export("contributions"), twin.export("normalised")
    keys = ["time", "source", "library", "category"]
    assert list(normalised) == list(hours)
    assert normalised[keys].equals(hours[keys])
    ours, theirs = (each.query("source == 'industry'")["value"] for each in (normalised, hours))
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.05)
    assert ours.std() < 0.7 * theirs.std()
    sulfate = normalised[(hours["source"] == "sulfate") & hours["value"].notna()]
    assert sulfate["value"].isna().all()
    assert set(sulfate["reason"]) == {"the weather has no skill on held-out days"}
    months = twin.export("normalised", mean="month").query("source == 'industry'")
    assert months["mass"].isna().all()
    assert months["value"].iloc[1] == pytest.approx(ours[hours["time"].dt.month == 2].mean(), rel=0.1)


def test_the_metals_sources_are_the_true_ones_and_noise_is_not_judged(twin, data):
    truth = data / "twin" / "truth"
    means = pd.read_csv(truth / "contributions.csv", index_col=0).mean()
    true = pd.read_csv(truth / "profiles.csv", index_col=0).mul(means, axis=0)
    found = twin.export("toxics").set_index(["species", "source"])
    for species, source in (("Ni", "heavy_oil"), ("Pb", "industry")):
        assert (
            found.loc[(species, source), "lower"]
            < true.loc[source, species]
            < found.loc[(species, source), "upper"]
        )
        parts = found.loc[species, "value"]
        assert parts.drop("total").sum() == pytest.approx(parts["total"], rel=1e-4)
        assert parts["total"] == pytest.approx(true[species].sum(), rel=0.1)
    assert found.xs("total", level="source")["limit"].to_dict() == {
        "As": 0.006,
        "Cd": 0.005,
        "Ni": 0.02,
        "Pb": 0.5,
    }
    assert pd.isna(found.loc[("Cd", "total"), "value"])


def test_a_dust_storm_is_explained_by_its_dust_and_a_scenario_holds_the_true_count(twin, data):
    with twin.open() as station:
        day = station.explain("2025-03-01")
        [episode] = station.episodes(start="2025-03-01", end="2025-03-01").query("source == 'dust'")["id"]
        assert "dust averaged" in station.explain(episode[:8]).sentences[0]
        [row] = station.answers.scenario({"nitrate": "50%"}, limit=20).table.to_dict("records")
        mass = station.contributions(mean="day").groupby("period")["mass"].first()
    assert day.table["source"][0] == "dust"
    assert "came from dust" in day.sentences[0]
    columns = day.table[["mean", "normal", "value"]]
    assert columns[:-1].sum().tolist() == pytest.approx(columns.iloc[-1].tolist(), abs=0.01)
    assert columns["mean"].iloc[-1] == pytest.approx(mass["2025-03-01"])
    true = pd.read_csv(data / "twin/truth/contributions.csv", index_col=0, parse_dates=True)["nitrate"]
    true = true.groupby(true.index.tz_convert("Europe/Zurich").strftime("%Y-%m-%d")).mean()
    assert row["days_lower"] <= (mass - true / 2 >= 20.5).sum() <= row["days_upper"] < row["days_now"]
