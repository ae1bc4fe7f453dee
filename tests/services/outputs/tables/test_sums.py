"""For any period and any pattern of gaps, the published parts sum to the published whole."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aerosource.outputs.audit.preview import Preview
from aerosource.outputs.report.limit_days import LimitDays, limit_sections
from aerosource.outputs.report.means import NONE, Balance, StationMeans, means_section
from aerosource.outputs.report.station import _fit_quality, _outages, _source_table
from aerosource.outputs.report.station_figures import StationFigures
from aerosource.outputs.tables.categories import by_category
from aerosource.outputs.tables.exports import means_table
from aerosource.outputs.tables.means import Averager
from aerosource.outputs.tables.published import Published
from aerosource.store.store import Store
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.statistics import interval

ZONES = "Europe/Amsterdam", "Asia/Kolkata", "America/New_York", "UTC"
SETTINGS = None  # not looked at, as the tests give the limit
AUTUMN = int(pd.Timestamp("2025-10-01T00:00Z").timestamp()) // 3600


@pytest.fixture(scope="module")
def stored(finished):
    with closing(Store(str(finished.folder / "network.db"))) as store, store.snapshot("town") as snapshot:
        return Published.read(snapshot)


def gaps(rng, hours):
    """None, single hours, an outage, or the same hours of each day."""
    at, length = np.arange(hours), rng.integers(1, hours // 2)
    patterns = at < 0, rng.random(hours) < 0.03, (at - rng.integers(hours)) % hours < length, at % 24 == 7
    return patterns[rng.choice(4, p=[0.6, 0.15, 0.15, 0.1])]


def record(stored, rng, hours):
    """Made-up hours with gaps of every kind. From some hour on, another library lacks the first source."""
    (library,), template = stored.libraries.values(), stored.revisions[0]
    fewer = [each.model_copy(update={"mixing": each.mixing[1:]}) for each in library.sources[1:]]
    count, later = len(library.sources), library.but(sources=fewer)
    change = rng.integers(2 * hours)
    values = rng.lognormal(0, 1, (hours, count))
    values[change:, 0] = 0
    mass = values.sum(axis=1) * rng.uniform(0.6, 1.6) * rng.lognormal(0, 0.2, hours)
    values[np.column_stack([gaps(rng, hours) for _ in range(count)]) | gaps(rng, hours)[:, None]] = np.nan
    mass[gaps(rng, hours)] = np.nan
    start, revisions = AUTUMN + int(rng.integers(24 * 35)), []
    for i in range(hours):
        own = values[i, int(i >= change) :]
        rest = mass[i] - own.sum() + np.array([0, -1, 1])
        table = np.column_stack([interval(own, 0.1 * own), rest]).astype("f4").astype(float)
        basis = np.where(np.isnan(table[0]), Basis.UNDETERMINED, rng.random() < 0.1)
        outcome = replace(
            template.outcome, contributions=table, basis=bytes(basis.tolist()), reasons=("",) * len(basis),
            mass=mass[i],
        )  # fmt: skip
        version = (later if i >= change else library).version
        revisions.append(replace(template, hour=start + i, outcome=outcome, library=version))
    return Published.of(revisions, [], {each.version: each for each in (library, later)})


def drawn_sum(figure):
    assert not any(
        (np.array(trace["y"], float) < 0).any()
        for trace in figure["data"]
        if trace.get("name") == "not_apportioned"
    )
    *parts, mass = (np.array(trace["y"], float) for trace in figure["data"] if "name" in trace)
    return np.nansum(parts, axis=0)[~np.isnan(mass)], mass[~np.isnan(mass)]


@pytest.mark.parametrize("seed", range(24))
def test_the_parts_sum_to_the_mass_and_a_mean_is_the_same_everywhere(stored, seed):
    rng, timezone, period = np.random.default_rng(seed), ZONES[seed % 4], "day" if seed % 6 else "month"
    published = record(stored, rng, int(rng.integers(60, 200)) if period == "day" else 24 * 62)
    averager = Averager(published, timezone)
    station, (table,) = StationMeans.of(averager, period), means_table(published, timezone, period)

    civil = pd.to_datetime(published.hours * 3600, unit="s", utc=True).tz_convert(timezone)
    monitor = pd.Series(published.mass).groupby(civil.strftime("%F" if period == "day" else "%Y-%m"))
    assert (table.query("source == 'not_apportioned'").value > 0).all()
    for label, rows in table.groupby("period"):
        start, end = (pd.Timestamp(str(rows[key].iloc[0])) for key in ("time", "end"))
        length = (end - start) / pd.Timedelta(hours=1)
        if monitor.count()[label] >= 0.75 * length:
            mass = monitor.mean()[label]
            assert (*rows.mass.unique(), rows.value.sum(), rows.share.sum()) == pytest.approx(
                (mass, mass, 1), rel=1e-4
            )
        else:
            assert rows[["mass", "share"]].isna().all(axis=None)

    figures = [StationFigures(averager).hourly_series()[0], means_section(averager, station, period).figure]
    for figure in filter(None, figures):
        stack, line = drawn_sum(figure)
        assert stack == pytest.approx(line, rel=2e-3)

    for mean in station.means:
        given = table[table.period == mean.label].set_index("source").value.dropna()
        given = given.drop("not_apportioned", errors="ignore")
        alone = averager.by_name(np.intersect1d(mean.numbers, published.hours))
        assert [alone[name] for name in given.index] == pytest.approx(given.tolist())
    previewed = Preview(published, published, published.span, timezone).means().set_index("source").after
    assert previewed[station.sources].tolist() == pytest.approx(station.whole.bounds[0], nan_ok=True)

    chosen = averager.over(np.sort(rng.choice(published.hours, 50, replace=False)))
    for mean in (station.whole, chosen, *station.means):
        joined = replace(mean, categories=["some"] * 3 + ["others"] * (len(mean.categories) - 3))
        for each, names in (
            (mean, station.sources),
            (by_category(joined, ["some", "others"]), ["some", "others"]),
        ):
            balance = Balance.of([each], names, "PM2.5")
            *shares, whole = balance.shares(each)
            if not np.isnan(each.mass):
                assert np.nansum(balance.values(each)[:-1]) == pytest.approx(each.mass, rel=1e-4)
                assert (sum(float(cell[:-1]) for cell in shares if cell != NONE), whole) == (
                    pytest.approx(100),
                    "100.0%",
                )


@pytest.mark.parametrize("seed", range(16))
def test_the_report_s_tables_are_made_for_any_pattern_of_gaps(stored, seed):
    rng = np.random.default_rng(100 + seed)
    published = record(stored, rng, int(rng.integers(48, 120)))
    averager = Averager(published, ZONES[seed % 4])
    station, days = StationMeans.of(averager, "day"), LimitDays.of(averager, SETTINGS, 3)
    summary, each_day = limit_sections(averager, days)
    sources, quality = (
        _source_table(published, station.whole),
        _fit_quality(published, StationFigures(averager), []),
    )
    tables = [summary.table, each_day.table, means_section(averager, station, "day").table, quality.table]
    for table in filter(None, [*tables, sources, _outages(published)]):
        assert {len(row) for row in table.rows} == {len(table.header)}

    civil = pd.to_datetime(published.hours * 3600, unit="s", utc=True).tz_convert(averager.timezone)
    monitor = pd.Series(published.mass).groupby(civil.strftime("%F"))
    for day, (label, mass, *_) in zip(days.over, each_day.table.rows, strict=True):
        value, _, hours = mass.partition("\n")
        count = monitor.count()[label]
        assert (float(value), np.nansum(day.parts)) == pytest.approx((monitor.mean()[label],) * 2, abs=0.051)
        assert hours == (f"in {count} of {day.length} hours" if count < 0.75 * day.length else "")
    assert sum(float(row[2][:-1]) for row in summary.table.rows[:-1] if row[2] != NONE) == pytest.approx(100)


def test_no_value_is_drawn_across_hours_that_are_not_published(stored):
    two_samples = Published.of([*stored.revisions[:24], *stored.revisions[200:224]], [], stored.libraries)
    figures = StationFigures(Averager(two_samples, "UTC"))
    source = pd.Series(figures.hourly_series()[0]["data"][0]["y"], pd.to_datetime(figures.times))
    beside_gap = source.index.diff() > pd.Timedelta(hours=1)
    assert (source.count(), beside_gap.sum()) == (48, 1)
    assert source[beside_gap | np.roll(beside_gap, -1)].isna().all()
