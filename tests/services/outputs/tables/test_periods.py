"""Exports of a period, their means, and netCDF."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from aerosource import InputError
from aerosource.config import load_settings
from aerosource.outputs.report.limit_days import LimitDays, eu_limit
from aerosource.outputs.tables import exports
from aerosource.outputs.tables.categories import by_category
from aerosource.outputs.tables.means import Averager, period_means
from aerosource.outputs.tables.netcdf import write_netcdf
from aerosource.outputs.tables.published import NOT_IN_LIBRARY, Published
from aerosource.simulator.air import TIMEZONE
from aerosource.store.store import Store
from support.stations import SOURCES, SimulatedStation

PERIOD = {"start": "2025-10-24", "end": "2025-10-26"}
START, END = pd.Timestamp("2025-10-23T22:00Z"), pd.Timestamp("2025-10-26T23:00Z")


@pytest.fixture(scope="module")
def published(finished):
    with closing(Store(str(finished.folder / "network.db"))) as store, store.snapshot("town") as snapshot:
        return Published.read(snapshot)


def repeated(published, start, hours):
    """The station's first hour, for so many hours."""
    first, rows = int(pd.Timestamp(start).timestamp()) // 3600, np.zeros(hours, int)
    arrays = {
        key: getattr(published, key)[rows]
        for key in ("contributions", "basis", "reasons", "filled", "origins")
    }
    revisions = [replace(published.revisions[0], hour=first + i) for i in range(hours)]
    return replace(published, revisions=revisions, **arrays)


@pytest.mark.parametrize(
    ("what", "first"),
    [("contributions", False), ("contributions", True), ("filled", False), ("readings", False)],
)
def test_a_period_is_that_part_of_the_whole(finished, what, first):
    whole = finished.export(what, first=first)
    part = whole[(whole.time >= START) & (whole.time < END)].reset_index(drop=True)
    assert part.time.nunique() >= 73
    pd.testing.assert_frame_equal(finished.export(what, first=first, **PERIOD), part, check_dtype=False)


def test_a_period_has_the_episodes_and_windows_that_bear_on_it(running):
    running.configure("window_days", "limits = { dust = 3 }\nwindow_days")
    running.run()
    every = running.export("episodes")
    during = every[(every.start < END) & ~(every.end <= START)]
    assert 0 < len(during) < len(every)
    assert running.export("episodes", **PERIOD).id.tolist() == during.id.tolist()
    ends = running.export("profiles", end="2025-10-18").window_end.dropna().unique()
    assert ends.tolist() == [f"2025-10-{day}T00:00:00Z" for day in (21, 22)], "the earlier ones are too short"


def test_daily_means_follow_the_civil_day_and_hold_the_truth(finished):
    daily, hourly = finished.export("contributions", mean="day"), finished.export()
    hourly["period"] = hourly.time.dt.tz_convert(TIMEZONE).dt.strftime("%Y-%m-%d")
    expected = hourly.groupby(["period", "source"]).value.mean()
    whole = daily.dropna(subset="value").set_index(["period", "source"])
    measured = whole.query("capture == 1 and inferred == 0")
    assert len(measured) > 60
    assert measured.value.to_numpy() == pytest.approx(expected[measured.index].to_numpy(), rel=1e-4, abs=1e-4)
    long_day = whole.loc["2025-10-26", "dust"]
    assert pd.Timestamp(long_day.end) - long_day.time == pd.Timedelta(hours=25)
    assert daily[daily.period == "2025-10-31"].value.isna().all(), "it has one hour"
    truth = finished.air.contributions.tz_convert(TIMEZONE)
    truth = truth.groupby(truth.index.strftime("%Y-%m-%d")).mean().stack()
    sources, hourly = whole[whole.index.isin(SOURCES, level="source")], hourly[hourly.source.isin(SOURCES)]
    assert truth[sources.index].between(sources.lower, sources.upper).mean() > 0.8
    assert (sources.upper - sources.lower).mean() < (hourly.upper - hourly.lower).mean()
    assert finished.export("contributions", mean="month").value.isna().all(), "13 days are no month"


def test_means_of_species_say_what_share_was_filled(finished):
    hourly, daily = finished.export("filled", **PERIOD), finished.export("filled", mean="day", **PERIOD)
    hourly["period"] = hourly.time.dt.tz_convert(TIMEZONE).dt.strftime("%Y-%m-%d")
    hourly = hourly.assign(filled=hourly.origin == "filled", below_limit=hourly.origin == "below_limit")
    expected = hourly.groupby(["period", "instrument", "species"])[["value", "filled", "below_limit"]].mean()
    assert (expected[["filled", "below_limit"]].max() > 0).all()
    assert daily[list(expected)[1:]].to_numpy() == pytest.approx(expected.to_numpy()[:, 1:], abs=1e-6)
    measured = daily.filled.to_numpy() == 0
    assert daily.value[measured].to_numpy() == pytest.approx(expected.value[measured].to_numpy(), rel=1e-4)
    sources = finished.export("contributions", mean="day", **PERIOD).groupby("period").filled.first()
    fitted = hourly.merge(finished.export("profiles")[["instrument", "species"]].drop_duplicates())
    assert sources.to_numpy() == pytest.approx(fitted.groupby("period").filled.mean().to_numpy(), abs=1e-6)


def test_a_period_that_is_cut_short_does_not_pass_for_a_whole_one(finished, tmp_path):
    cut = {"mean": "day", "start": "2025-10-20T03:00", "end": "2025-10-22T12:00"}
    dust = finished.export("contributions", **cut).query("source == 'dust'")
    assert dust.state.tolist() == ["partial", "consolidated", "partial"]
    assert dust.covered.tolist() == dust.capture.tolist() == [21 / 24, 1, 0.5]
    assert dust.value.notna().tolist() == [True, True, False]
    with finished.open() as town:
        assert "cover 87.5% of 2025-10-20" in town.export("contributions", tmp_path / "m.csv", **cut).notes[0]


@pytest.mark.parametrize(
    ("timezone", "period", "label", "start", "hours"),
    [
        (TIMEZONE, "quarter", "2024-Q1", "2023-12-31T23:00Z", 91 * 24 - 1),
        (TIMEZONE, "year", "2024", "2023-12-31T23:00Z", 366 * 24),
        (TIMEZONE, "day", "2024-03-31", "2024-03-30T23:00Z", 23),
        ("Asia/Kolkata", "month", "2024-03", "2024-02-29T19:00Z", 31 * 24),
        ("America/St_Johns", "quarter", "2024-Q2", "2024-04-01T03:00Z", 91 * 24),
    ],
)
def test_a_period_has_the_hours_that_start_in_it(published, timezone, period, label, start, hours):
    means = {
        each.label: each for each in period_means(repeated(published, "2024-03-30", 96), timezone, period)
    }
    assert (means[label].hours.start * 3600, means[label].length) == (pd.Timestamp(start).timestamp(), hours)


def test_a_source_of_the_winters_library_is_not_given_its_winter_mean_for_the_year(published):
    year = repeated(published, "2025-01-01", 8760)
    value, _, upper = period_means(year, "UTC", "year")[0].bounds[:, 0]
    year.contributions[2160:, :, 0], year.reasons[2160:, 0] = np.nan, NOT_IN_LIBRARY
    (table,) = exports.means_table(year, "UTC", "year")
    row, winter = table.set_index("source").loc[year.sources[0]], 2160 / 8760
    assert (row.value, row.in_library, row.capture) == pytest.approx((value * winter, winter, 1))
    assert row.upper == pytest.approx(upper, rel=0.02)
    (table,) = exports.means_table(year, "UTC", "quarter")
    assert table[table.source == year.sources[0]].period.tolist() == ["2025-Q1"]


def test_a_category_adds_its_sources_and_has_no_value_if_one_of_them_has_none(published):
    (library,) = published.libraries.values()
    sources = [
        each.model_copy(update={"stated_category": "industry"}) if each.id == "traffic" else each
        for each in library.sources
    ]
    joined = replace(published, libraries={library.version: library.but(sources=sources)})
    (table,) = exports.means_table(joined, TIMEZONE, "day")
    assert list(table.query("category == 'industry'").source.unique()) == ["industry", "traffic"]
    day = period_means(joined, TIMEZONE, "day")[3]
    parts = table[(table.period == day.label) & (table.category == "industry")]
    sums = by_category(day, ["industry", "traffic"]).bounds
    assert sums[:, 0] == pytest.approx(parts[["value", "lower", "upper"]].sum().to_numpy())
    assert np.isnan(sums[:, 1]).all()
    day.bounds[:, joined.sources.index("traffic")] = np.nan
    assert np.isnan(by_category(day, ["industry"]).bounds).all()


def test_means_hold_with_the_xact_absent_in_each_rush_hour(finished, published, tmp_path):
    station = SimulatedStation(tmp_path)
    station.deliver()
    lines = station.path("xact.csv").read_text().splitlines(keepends=True)
    station.path("xact.csv").write_text("".join(line for line in lines if line[11:13] not in ("06", "07")))
    with finished.open() as whole, station.open() as town:
        whole.libraries.export(tmp_path / "library.json")
        town.libraries.import_file(tmp_path / "library.json")
    station.run()
    with closing(Store(str(tmp_path / "network.db"))) as store, store.snapshot("town") as snapshot:
        gapped, complete = (Averager(each, TIMEZONE) for each in (Published.read(snapshot), published))
    ours, theirs = gapped.sources(gapped.whole), complete.sources(complete.whole)
    assert ours.inferred.max() * ours.length >= 24
    assert ours.bounds[0, :-1] == pytest.approx(theirs.bounds[0, :-1], rel=0.03)


def test_only_a_measured_mass_with_a_known_limit_has_days_over_it(finished, published):
    names = ["PM2.5", "pm2_5 (µg/m³)", "PM10_TEOM", "PM1", "PM10-2.5", "PM2.5 BC", "TSP"]
    assert list(map(eu_limit, names)) == [25, 25, 45, None, None, None, None]
    settings = load_settings(finished.config).stations["town"].model_copy(update={"daily_limit": 1})
    days = LimitDays.of(Averager(published, TIMEZONE), settings, None)
    assert (days.limit, len(days.over), days.unjudged) == (1, 13, 1)
    sums = {version: each.model_copy(update={"mass": None}) for version, each in published.libraries.items()}
    assert LimitDays.of(Averager(replace(published, libraries=sums), TIMEZONE), settings, 1) is None


@pytest.mark.parametrize(
    ("what", "out", "options", "message"),
    [
        ("episodes", "o.csv", {"mean": "day"}, "'episodes' has no means"),
        ("readings", "o.nc", {}, "cannot be written as .nc; end the name in .csv"),
        ("filled", "o.nc", {"start": "2026"}, "there are no results for it"),
        ("log", "o.csv", {"first": True}, "use `as_of`"),
        ("filled", "o.csv", {"start": "2025-11", "end": "2025-10"}, "is not after"),
    ],
)
def test_an_export_that_has_no_meaning_is_refused(finished, tmp_path, what, out, options, message):
    with finished.open() as town, pytest.raises(InputError, match=message):
        town.export(what, tmp_path / out, **options)
    assert list(tmp_path.iterdir()) == []


def test_a_limit_that_is_no_number_is_refused(finished, tmp_path):
    with finished.open() as town, pytest.raises(InputError, match="is not a limit"):
        town.report(tmp_path / "o.html", limit=np.nan)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("mean", [None, "day"])
@pytest.mark.parametrize("what", ["contributions", "filled"])
def test_netcdf_holds_what_the_table_does(finished, tmp_path, what, mean):
    table = finished.export(what, mean=mean, **PERIOD)
    with finished.open() as town:
        town.export(what, tmp_path / "o.nc", mean=mean, **PERIOD)
    file, kind = xr.load_dataset(tmp_path / "o.nc"), "source" if "source" in table else "species"
    assert (file.featureType, file.station_name.cf_role) == ("timeSeries", "timeseries_id")
    main = file["contribution" if kind == "source" else "concentration"]
    assert (main.units, main.cell_methods) == ("ug m-3", "time: mean")
    assert file.time_bounds[-1, 1] == END.tz_localize(None)
    names = [main.name, *main.ancillary_variables.split(), *table.columns.intersection(["category"])]
    found = file[names].to_dataframe().reset_index().set_index([f"{kind}_name", "time"])
    found = found.loc[list(zip(table[kind], table.time.dt.tz_localize(None), strict=True))]
    for name in names:
        expected = table["value" if name == main.name else name.removeprefix(f"{main.name}_")]
        if meanings := file[name].attrs.get("flag_meanings"):
            assert [meanings.split()[int(code)] for code in found[name]] == expected.tolist()
        else:
            assert found[name].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-5, nan_ok=True)


def test_stations_of_two_zones_keep_their_own_days_and_sources_in_one_file(finished, published, tmp_path):
    west = load_settings(finished.config).stations["town"].model_copy(update={"latitude": 52, "longitude": 5})
    stations = {"west": west, "東": west.model_copy(update={"timezone": "Asia/Taipei", "longitude": 120})}
    parts = [
        (name, next(exports.means_table(published, each.timezone, "day"))) for name, each in stations.items()
    ]
    parts[1] = "東", parts[1][1].query("source != 'dust' and period > '2025-10-18'")
    write_netcdf(tmp_path / "o.nc", "contributions means", parts, stations, {})
    file = xr.load_dataset(tmp_path / "o.nc")
    assert (file.station_name.values.tolist(), file.longitude.values.tolist()) == (["west", "東"], [5, 120])
    day = file.isel(step=file.period.values.tolist().index("2025-10-20"))
    assert day.time.dt.strftime("%d %H").values.tolist() == ["19 22", "19 16"]
    dust = day.contribution[file.source_name.values.tolist().index("dust")].values
    expected = parts[0][1].query("source == 'dust' and period == '2025-10-20'").value.item()
    assert dust == pytest.approx([expected, np.nan], nan_ok=True)
