"""The Network dashboard, run on InfluxDB and compared with the exports or the store."""

from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from aerosource.outputs.influx.protocol import Point, series
from aerosource_models.figures.colours import KNOWN, source_colours
from support.grafana.expectations import MINUTE, assert_draws, checks, measured_mass, rows
from support.grafana.network import (
    DAY,
    END,
    HOUR,
    KILN,
    NEW,
    PLACES,
    QUAY,
    SILENT,
    START,
    UNPLACED,
)


@checks("network", "Shares by category")
def test_the_shares_are_of_the_mass_in_the_hours_in_which_every_source_has_a_value(view, network):
    parts = network.contributions
    whole = parts[parts.value.notna().groupby([parts.station, parts.time]).transform("all")]
    assert len(whole) < len(parts)
    mass = {
        name: measured_mass(network, name)[own.time.unique()].sum() for name, own in whole.groupby("station")
    }
    expected = whole.pivot_table("value", "station", "category", "sum", fill_value=0).div(mass, axis=0)
    shown = view("network").panel("Shares by category")
    table = shown.table()
    table = table.set_index(table.columns[0]).sort_index().sort_index(axis=1)
    assert (list(table.index), list(table)) == (list(expected.index), list(expected))
    assert table.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)
    assert shown.panel["options"]["stacking"] == "normal"
    assert all(shown.columns()[name].config["color"]["fixedColor"] == KNOWN[name] for name in table)


@checks("network", "$category")
def test_a_category_has_a_line_for_each_station_whatever_its_sources_are_called(view, network):
    own = rows(network.contributions, category="industry")
    assert KILN in set(own.source)
    expected = {
        name: each.groupby("time").value.agg(lambda hour: hour.sum(skipna=False))
        for name, each in own.groupby("station")
    }
    assert_draws(view("network").panel("$category", category="industry"), expected)


def newest_hours(network, now):
    """Each station's contributions in its newest hour that had ended."""
    ended = network.contributions[network.contributions["time"] + HOUR <= now]
    return {name: own[own["time"] == own["time"].max()] for name, own in ended.groupby("station")}


def summary(network, hour):
    """The dominant source, its value and colour, and the episodes, where all sources or none have values."""
    values = hour.set_index("source")["value"].drop("unexplained")
    time, alerts = (
        hour["time"].iloc[0],
        rows(network.episodes, station=hour["station"].iloc[0], severity="alert"),
    )
    episodes = ", ".join(sorted(alerts.source[(alerts.start <= time) & ~(alerts.end <= time)]))
    if values.isna().all():
        return "", np.nan, None, episodes
    assert values.notna().all()
    top = values.idxmax()
    return top, values[top], source_colours(list(values.index))[top], episodes


@pytest.fixture(scope="module")
def moments(network):
    values = rows(network.contributions, station=QUAY).pivot(index="time", columns="source", values="value")
    sources = values.drop(columns="unexplained")
    return {
        "live": END + 40 * MINUTE,
        "just fresh": END + 3 * HOUR,
        "just stale": END + 3 * HOUR + MINUTE,
        "years later": END + 2000 * DAY,
        "in an episode": values["fireworks"].idxmax() + 70 * MINUTE,
        "without chemistry": sources.index[sources.isna().all(axis=1)][0] + 70 * MINUTE,
        "without mass": START + 192 * HOUR,
    }


MOMENTS = [
    "live",
    "just fresh",
    "just stale",
    "years later",
    "in an episode",
    "without chemistry",
    "without mass",
]


@checks("network", "Stations")
@pytest.mark.parametrize("moment", MOMENTS)
def test_the_table_lists_every_station_with_its_newest_hour_alone(view, network, moments, moment):
    now = moments[moment]
    shown = view("network", now - DAY, now).panel("Stations")
    values, texts, colours = (
        shown.table(part).set_axis(shown.table()["station"]) for part in ("values", "texts", "colours")
    )
    assert sorted(values.index) == sorted([QUAY, SILENT, UNPLACED, NEW])
    newest = newest_hours(network, now)
    for station in set(values.index) - newest.keys():
        assert texts.loc[station].drop("station").tolist() == ["no results yet", *[""] * 8]
    for station, hour in newest.items():
        start, (dominant, amount, colour, episodes) = hour["time"].iloc[0], summary(network, hour)
        row = values.loc[station]
        assert texts.loc[station, "Status"] == ("stale" if now - start > 4 * HOUR else "fresh")
        assert row["Newest hour ended"] == (start + HOUR).timestamp() * 1000
        assert list(row[["Dominant source", "Open episodes", "Kind of mass"]]) == [
            dominant,
            episodes,
            "PM2.5",
        ]
        assert row["State"] == hour["state"].iloc[0]
        assert list(row[["Its contribution", "Mass"]].astype(float)) == pytest.approx(
            [amount, measured_mass(network, station).get(start, np.nan)], rel=2e-5, nan_ok=True
        )
        assert colours.loc[station, "colour"] == (colour or "#00000000")
        assert texts.loc[station, "Its contribution"] == (f"{amount:.1f} μg/m³" if dominant else "")


def test_a_filter_station_is_fresh_while_its_samples_are_at_the_laboratory(view, write):
    time = START - 2000 * DAY  # long before every other test's range
    ended, overdue = (1000 * each.timestamp() for each in (time + HOUR, time + 63 * DAY))
    fields = {"end": ended, "stale_at": overdue}
    write([Point(series("hour", station=QUAY, model="bamf-hs"), int(time.timestamp()), fields)])
    for days, status in (62, "fresh"), (64, "stale"):
        shown = view("network", time, time + days * DAY, model="bamf-hs").panel("Stations")
        assert shown.table("texts").set_index("station")["Status"][QUAY] == status


def test_stations_are_listed_before_any_has_a_result(view):
    shown = view("network", START - DAY, START).panel("Stations")
    assert shown.table().to_dict("list") == {"station": sorted([QUAY, SILENT, UNPLACED, NEW])}


@checks("network", "Map")
@pytest.mark.parametrize("moment", MOMENTS)
def test_the_map_colours_fresh_stations_and_crosses_out_stale_ones(view, network, moments, moment):
    now = moments[moment]
    shown = view("network", now - DAY, now).panel("Map")
    expected = {"Open episode": {}, "Dominant source": {}, "Stale": {}}
    for station, hour in newest_hours(network, now).items():
        _, _, colour, episodes = summary(network, hour)
        if station not in PLACES:
            continue
        if now - hour["time"].iloc[0] > 4 * HOUR:
            expected["Stale"][station] = *PLACES[station], "#8e8e8e"
            continue
        expected["Dominant source"][station] = *PLACES[station], colour or "#ffffff"
        if episodes:
            expected["Open episode"][station] = *PLACES[station], "red"
    assert bool(expected["Open episode"]) == (moment == "in an episode")

    drawn = {}
    for layer in shown.panel["options"]["layers"]:
        columns, paint = shown.columns(layer["filterData"]["options"]), layer["config"]["style"]["color"]
        names = columns["station"].values
        colours = columns[paint["field"]].colours if "field" in paint else [paint["fixed"]] * len(names)
        north, east = (columns[layer["location"][key]].values for key in ("latitude", "longitude"))
        drawn[layer["name"]] = dict(zip(names, zip(north, east, colours, strict=True), strict=True))
    assert drawn == expected


def test_a_station_links_to_its_own_dashboard_under_its_whole_name(view, boards):
    opened = view("network", END - DAY, END + HOUR)
    table, dots = opened.panel("Stations").columns(), opened.panel("Map").columns("B")

    def followed(columns, name):
        (link,) = columns[name].links[columns["station"].values.index(QUAY)]
        assert urlsplit(link).path == f"/d/{boards['station']['uid']}"
        return {key: value for key, (value,) in parse_qs(urlsplit(link).query).items()}

    chosen = {"var-station": QUAY, "var-model": "pmf", "var-datasource": "aerosource"}
    assert followed(table, "station") == followed(dots, "station") == chosen
    around = {"time": f"{END.timestamp():.0f}000", "time.window": str(14 * 86_400_000)}
    assert followed(table, "Newest hour ended") == chosen | around
