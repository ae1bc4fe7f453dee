from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import aerosource
from aerosource.config import load_settings
from aerosource.store.store import Store
from support.runs import query
from support.stations import ConfiguredStation

SITE = "120573002"  # of the eight, the one whose species alone give the most mass


def table_of(data, kind):
    return pd.read_csv(data / f"csn/{SITE}_{kind}.csv", index_col=0, parse_dates=True)


def station_in(folder, tables):
    for kind, table in tables.items():
        table.to_csv(folder / f"{kind}.csv")
    written = aerosource.init(folder, folder / "network.toml", station="site", clock="UTC-05:00")
    return ConfiguredStation(folder, written.path, "site")


@pytest.fixture(scope="module")
def half_a_year(data, tmp_path_factory):
    tables = {kind: table_of(data, kind).iloc[:47] for kind in ("con", "unc")}
    station = station_in(tmp_path_factory.mktemp("filters"), tables)
    station.run()
    return station, tables["con"]


def test_a_quarter_of_filters_has_a_mean_whose_sources_make_its_mass(half_a_year):
    station, table = half_a_year
    means = station.export(mean="quarter").query("period == '2006-Q1'").set_index("source")
    assert means["value"].drop("unexplained").sum() == pytest.approx(
        table["PM2.5"][:"2006-03"].mean(), rel=0.05
    )
    assert means["capture"].min() > 0.85
    assert set(means["state"]) == {"consolidated"}


def test_substituted_cadmium_is_no_exceedance_and_a_day_between_filters_names_the_nearest(half_a_year):
    with half_a_year[0].open() as station:
        cadmium = station.answers.toxics().table.query("species == 'Cd'")
        first, second = half_a_year[1].dropna(how="all").index[3:5]
        between = station.answers.day(first + pd.Timedelta(days=1))
    assert half_a_year[1]["Cd"].mean() > cadmium["limit"].item()
    assert cadmium["value"].isna().all()
    assert f"of {first.day} {first:%B %Y} and {second.day} {second:%B %Y}." in between.sentences[0]


def test_each_filter_has_one_result_and_the_days_between_have_none(half_a_year):
    station, table = half_a_year
    hourly = station.export().query("source == 'sulfate'")
    by_day = hourly.groupby((hourly["time"] - pd.Timedelta(hours=5)).dt.date)
    assert by_day.size().to_dict() == dict.fromkeys(table.dropna(how="all").index.date, 24)
    assert by_day[["value", "lower", "upper"]].nunique().max().max() == 1


def test_a_filters_numbers_are_stored_once_for_all_its_hours(half_a_year):
    ((hours, whole),) = query(half_a_year[0], "SELECT count(*), sum(length(numbers) > 0) FROM results")
    assert hours == 24 * 47 and whole < 1.2 * 47  # a few are saved in two parts


def test_status_counts_against_the_schedule_and_nothing_is_silent(half_a_year):
    station, table = half_a_year
    status = station.status()
    due = (table.index[-1] - table.index[0]).days / 3 + 1
    captured = len(table.drop(columns="PM2.5").dropna(how="all")) / due
    with station.open() as opened:
        checked = opened.check().instruments["coverage"][0]
    assert (status.instruments["capture"][0], checked) == pytest.approx((captured, captured))
    assert status.instruments["schedule"][0] == "24 h every 3 days"
    assert status.windows.empty
    assert "silent" not in set(station.export("faults")["fault"])


def test_an_hour_is_explained_as_part_of_its_sample(half_a_year):
    said = half_a_year[0]("explain", "site", "2006-02-01T12:00").text
    assert "the result of its whole sample" in said
    assert "rejected" not in said


def test_a_filter_is_fitted_to_the_mean_of_an_hourly_mass_whichever_comes_first(half_a_year, tmp_path):
    commissioned, table = half_a_year
    table = table.dropna().iloc[:3]
    days = table["PM2.5"].resample("D").asfreq().fillna(10)
    hours = pd.date_range(days.index[0], periods=24 * len(days), freq="h", name="Date")
    swing = 1 + 0.6 * np.sin(np.arange(len(hours)) * np.pi / 12)
    mass = pd.DataFrame({"PM2.5": days.to_numpy().repeat(24) * swing}, hours)
    filters = table.drop(columns="PM2.5")
    (folder := tmp_path / "files").mkdir()
    station = station_in(folder, {"con": filters, "monitor": mass})
    with commissioned.open() as opened:
        opened.libraries.export(tmp_path / "library.json")
    at_once, late = tmp_path / "at_once.db", tmp_path / "late.db"
    for store in (at_once, late):
        with station.open(store) as opened:
            opened.libraries.import_file(tmp_path / "library.json")

    filters.drop(filters.index[1]).to_csv(folder / "con.csv")
    mass[:-2].to_csv(folder / "monitor.csv")
    station.run(late)
    filters.to_csv(folder / "con.csv")
    mass.to_csv(folder / "monitor.csv")
    station.run(late)
    station.run(at_once)

    found, later = (station.export(store=each).dropna(subset="value") for each in (at_once, late))
    np.testing.assert_allclose(found.groupby("time")["value"].sum(), table["PM2.5"].repeat(24), rtol=1e-4)
    columns = ["time", "source", "value", "lower", "upper", "state"]
    pd.testing.assert_frame_equal(later[columns], found[columns])


def test_a_filters_episode_pages_when_the_laboratory_reports_it_and_is_in_the_back_test(
    half_a_year, tmp_path
):
    commissioned, table = half_a_year
    table = table.dropna().iloc[:8].copy()
    last = pd.Timestamp.now().normalize() - pd.Timedelta(days=20)
    table.index = pd.date_range(end=last, periods=len(table), freq="3D", name="Date")
    table.iloc[-2] *= 10
    limit = table["PM2.5"].iloc[-2] / 10
    (folder := tmp_path / "files").mkdir()
    station = station_in(folder, {"con": table})
    text = station.config.read_text()
    station.config.write_text(f"{text}\n[stations.site.limits]\nsulfate = {2 * limit}\n")
    with commissioned.open() as opened:
        opened.libraries.export(tmp_path / "library.json")
    with station.open() as opened:
        opened.libraries.import_file(tmp_path / "library.json")
    station.run()
    with closing(Store(str(folder / "network.db"))) as store, store.snapshot("site") as snapshot:
        raised = [each.name for each in snapshot.alerts_since(0)]
    with station.open() as opened:
        replayed = "\n".join(opened.alerts.backtest().messages.text)
    assert (raised.count("sulfate"), replayed.count("sulfate at site")) == (1, 1)


def test_init_gives_each_site_of_a_folder_its_own_station(data, tmp_path):
    written = aerosource.init(sorted(data.glob("csn/[01]*")), tmp_path / "network.toml")
    stations = load_settings(written.path).stations
    assert list(stations) == ["010730023", "060670006", "120573002", "130890002"]
    for name, settings in stations.items():
        (only,) = settings.instruments.values()
        assert [each.rsplit("/")[-1] for each in (*only.files, *only.uncertainty_files)] == [
            f"{name}_con.csv",
            f"{name}_unc.csv",
        ]


def test_the_sources_of_filters_can_be_merged_and_split(half_a_year, tmp_path):
    with half_a_year[0].network() as network:
        network.backup(tmp_path / "copy.db")
    with half_a_year[0].open(tmp_path / "copy.db") as station:
        merged = station.libraries.merge(["traffic", "dust"], name="road").sources.iloc[0]
        parts = station.libraries.split("road").sources.set_index("source").loc[["traffic", "dust"]]
    assert merged["mean_after"] == pytest.approx(merged["mean_before"], rel=0.02)
    assert (parts["r"] > 0.8).all()
