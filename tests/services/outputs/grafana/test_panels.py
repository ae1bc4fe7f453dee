"""Every panel, variable and annotation, run on InfluxDB and compared with the exports or the store."""

import uuid
from contextlib import closing
from functools import partial
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest

from aerosource.config.servers import InfluxSettings
from aerosource.outputs.influx.client import Influx
from aerosource.outputs.influx.points import service_point
from aerosource.outputs.influx.protocol import Point, series
from aerosource.outputs.tables.published import Published
from aerosource.station.decisions.advice import plain_reason
from aerosource.station.state.records import source_names
from aerosource_models.figures.colours import KNOWN, OTHERS, source_colours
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
    XACT,
    Network,
)
from support.grafana.viewer import Library, View

MINUTE = pd.Timedelta(minutes=1)
LOWER, UPPER = "90% interval, lower", "90% interval, upper"
CHECKED = set()


def checks(board, *names):
    """Say which panels (by title), variables and annotations a test answers for."""
    CHECKED.update((board, name) for name in names)
    return lambda test: test


def test_nothing_that_queries_goes_unchecked(boards):
    asking = [
        (name, each.get("title") or each["name"])
        for name, board in boards.items()
        for each in (*board["panels"], *board["templating"]["list"], *board["annotations"].get("list", []))
        if each.get("type") not in ("row", "datasource")
    ]
    assert sorted(asking) == sorted(CHECKED)


@pytest.fixture(scope="module")
def database(influxdb):
    name = f"dashboards_{uuid.uuid4().hex}"
    influxdb.query(None, f"CREATE DATABASE {name}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AEROSOURCE_INFLUXDB_TOKEN", influxdb.token)
        yield name
    influxdb.query(None, f"DROP DATABASE {name}")


@pytest.fixture(scope="module")
def write(influxdb, database):
    settings = InfluxSettings(url=influxdb.url, database=database, username=influxdb.username)
    with closing(Influx(settings)) as influx:
        yield influx.write


@pytest.fixture(scope="module")
def network(influxdb, database, write, tmp_path_factory):
    settings = (
        f'\n[influxdb]\nurl = "{influxdb.url}"\ndatabase = "{database}"\nusername = "{influxdb.username}"\n'
    )
    network = Network(tmp_path_factory.mktemp("network"), settings)
    write(list(second_model(partial(influxdb.query, database))))
    return network


def second_model(query):
    """Copies of the results with other values, which show up in any query that forgets the model."""
    for measurement in ("contribution", "category", "hour", "refit", "profile", "drift"):
        for row in query(f'SELECT * FROM "{measurement}"'):
            keys = (
                "station",
                "source",
                "instrument",
                "species",
                "category" if measurement == "category" else "",
            )
            tags = {key: row.pop(key) for key in keys if key in row}
            time, _ = row.pop("time"), row.pop("model")
            fields = {key: value for key, value in row.items() if value is not None}
            for key in fields.keys() - {"colour", "tracer", "end", "complete"}:
                fields[key] = "zz" if isinstance(fields[key], str) else 2 * abs(fields[key]) + 1
            yield Point(series(measurement, model="bamf-hs", **tags), time, fields)


@pytest.fixture(scope="module")
def view(grafana_tools, influxdb, database, boards, network):
    library = Library(grafana_tools)

    def opened(board, start=START - DAY, end=END + DAY, **chosen):
        return View(library, influxdb, database, boards[board], start, end, **{"station": QUAY} | chosen)

    with library.process:
        yield opened


def rows(table, **equal):
    return table[np.logical_and.reduce([table[column] == value for column, value in equal.items()])]


def hourly(table, column="value"):
    return table.set_index("time")[column]


def assert_draws(shown, expected, step=HOUR, atol=1e-6):
    """These series and no others, each with a null at every step that has no value."""
    drawn = {name: values for name, (_, values) in shown.series().items()}
    expected = {
        name: values.dropna().sort_index() for name, values in expected.items() if values.notna().any()
    }
    assert drawn.keys() == expected.keys()
    for name, values in drawn.items():
        assert (np.diff(values.index) == step).all(), name
        stated = values.dropna()
        assert list(stated.index) == list(expected[name].index), name
        wanted = list(expected[name])
        alike = wanted if isinstance(wanted[0], str) else pytest.approx(wanted, rel=2e-5, abs=atol)
        assert list(stated) == alike, name
    for field, _ in shown.series().values():
        assert not field.config["custom"].get("spanNulls")
        assert "noValue" not in field.config


def colours_in(shown, names):
    return {name: shown.series()[name][0].config["color"].get("fixedColor") for name in names}


def labels(shown, name):
    """A timeline's text for each value that it has."""
    field, _ = shown.series()[name]
    return {value: text for value, text in zip(field.values, field.texts, strict=True) if value is not None}


def measured_mass(network, station):
    return hourly(rows(network.readings, station=station, species="PM2.5"))


def species_counts(network):
    """Of the library's species alone."""
    filled = rows(network.filled, station=QUAY)
    profiles = rows(network.profiles, station=QUAY, library=library_of(network)[0].version)
    filled = filled[filled["species"].isin(profiles["species"])]
    return pd.crosstab(filled["time"], filled["origin"] == "filled").set_axis(["measured", "filled"], axis=1)


def library_of(network):
    """QUAY's library, by the names that users see."""

    def read(snapshot):
        library = snapshot.libraries()[rows(network.contributions, station=QUAY)["library"].iloc[-1]]
        return library, source_names(library, snapshot.decisions())

    return network.stored(QUAY, read)


# Variables


@checks("network", "model", "category")
@checks("station", "station", "model", "source", "mass_name")
@checks("profiles", "station", "model", "source")
@checks("quality", "station", "model", "instrument", "species")
@pytest.mark.parametrize("station", [QUAY, SILENT, NEW])
def test_the_choices_are_those_of_the_station(view, network, station):
    sources = set(rows(network.contributions, station=station)["source"])
    filled = rows(network.filled, station=station)
    shared = {"station": {QUAY, SILENT, UNPLACED, NEW}, "model": {"pmf", "bamf-hs"}}
    expected = {
        "network": {
            "model": shared["model"],
            "category": set(network.contributions.category) - {"unexplained"},
        },
        "station": shared | {"source": sources, "mass_name": {"PM2.5"} if sources else set()},
        "profiles": shared | {"source": sources - {"unexplained"}},
        "quality": shared
        | {"instrument": set(filled["instrument"]), "species": set(rows(filled, instrument=XACT)["species"])},
    }
    assert (KILN in sources) == (station == QUAY)
    for board, choices in expected.items():
        opened = view(board, station=station, instrument=XACT)
        assert {name: set(options) for name, options in opened.options.items()} == choices
        assert opened.values["model"] == "pmf"


# Network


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


# Station


@checks("station", "Sources and mass")
@pytest.mark.parametrize(("station", "days_before"), [(QUAY, 1), (SILENT, 1), (QUAY, 400)])
def test_the_stack_shows_single_hours_against_the_mass_at_any_zoom(view, network, station, days_before):
    shown = view("station", START - days_before * DAY, station=station).panel("Sources and mass")
    sources = {
        name: hourly(own) for name, own in rows(network.contributions, station=station).groupby("source")
    }
    mass, rest = measured_mass(network, station), sources["unexplained"]
    left = (mass - pd.DataFrame(sources).sum(axis=1))[rest.index[rest.isna()].intersection(mass.index)]
    assert left.notna().any() or station != QUAY
    remainders = {"unexplained": rest, "not_apportioned": left}
    stacked = sources | {name: each[each >= 0] for name, each in remainders.items()}
    others = {f"{name}, negative": each[each < 0] for name, each in remainders.items()} | {"PM2.5": mass}
    stacked, others = ({k: v for k, v in each.items() if len(v)} for each in (stacked, others))
    assert_draws(shown, stacked | others, atol=1e-4)  # a remainder of exported values, which have six digits
    assert colours_in(shown, sources) == source_colours(list(sources))
    modes = {name: field.config["custom"]["stacking"]["mode"] for name, (field, _) in shown.series().items()}
    assert modes == dict.fromkeys(stacked, "normal") | dict.fromkeys(others, "none")


def test_only_the_time_range_and_the_chosen_model_are_drawn(view, network):
    start, end = START + 30 * HOUR, START + 40 * HOUR
    dust = hourly(rows(network.contributions, station=QUAY, source="dust"))[start:end]
    _, drawn = view("station", start, end, model="bamf-hs").panel("Sources and mass").series()["dust"]
    assert drawn.to_dict() == pytest.approx((2 * dust + 1).to_dict(), rel=2e-5)


def test_every_colour_of_the_report_reaches_the_graphs(view, write):
    colours = source_colours([*KNOWN, *(f"source {n}" for n in range(len(OTHERS)))])
    assert set(OTHERS) < set(colours.values())
    # Beside a real station, but long before its data, and under a model of its own.
    time, tags = START - 1000 * DAY, {"station": QUAY, "model": "bamf-hs"}
    write(
        [
            Point(
                series("contribution", source=name, **tags),
                int(time.timestamp()),
                {"value": 1, "colour": each},
            )
            for name, each in colours.items()
        ]
    )
    shown = view("station", time - HOUR, time + HOUR, **tags).panel("Sources and mass")
    assert colours_in(shown, shown.series()) == colours


@checks("station", "$source")
def test_each_source_has_its_interval_its_gaps_and_its_inferred_hours(view, network):
    opened, table = view("station"), rows(network.contributions, station=QUAY)
    assert set(rows(table, source=KILN)["basis"]) == {"measured", "inferred", "undetermined"}
    colours = source_colours(opened.values["source"])
    for source, own in table.groupby("source"):
        shown = opened.panel("$source", source=source)
        band = {LOWER: hourly(own, "lower"), UPPER: hourly(own, "upper")}
        assert_draws(
            shown, {source: hourly(own), "inferred hour": hourly(rows(own, basis="inferred"))} | band
        )
        assert colours_in(shown, [source]) == {source: colours[source]}
        assert shown.series()[UPPER][0].config["custom"]["fillBelowTo"] == LOWER


@checks("station", "$source, by both models")
def test_the_two_models_are_drawn_over_each_other(view, network):
    own = rows(network.contributions, station=QUAY, source=KILN)
    shown = view("station", model="bamf-hs").panel("$source, by both models", source=KILN)
    band = {LOWER: hourly(own, "lower"), UPPER: hourly(own, "upper")}
    assert_draws(shown, {KILN: hourly(own), "BAMF+HS": 2 * hourly(own) + 1} | band)


@checks("station", "State and filled hours")
def test_hours_show_their_state_and_whether_species_were_filled(view, network):
    shown = view("station").panel("State and filled hours")
    states = hourly(rows(network.contributions, station=QUAY, source="dust"), "state")
    filled = species_counts(network)["filled"]
    assert len(filled) < len(states)  # some hours have no chemistry
    assert_draws(shown, {"State": states, "Species": filled})
    assert labels(shown, "State") == {"provisional": "provisional", "consolidated": "consolidated"}
    assert labels(shown, "Species") == {count: "some filled" if count else "all measured" for count in filled}


@checks("station", "Basis of each value")
def test_each_value_shows_its_basis(view, network):
    table = rows(network.contributions, station=QUAY)
    shown = view("station").panel("Basis of each value")
    assert_draws(shown, {source: hourly(own, "basis") for source, own in table.groupby("source")})
    field, _ = shown.series()[KILN]
    assert len({colour for value, colour in zip(field.values, field.colours, strict=True) if value}) == 3


@checks("station", "Why a source was not measured")
def test_reasons_are_listed_newest_first(view, network):
    table = view("station").panel("Why a source was not measured").table()
    own = rows(network.contributions, station=QUAY).query("basis != 'measured' and source != 'unexplained'")
    expected = zip(
        own.time.map(lambda time: time.timestamp() * 1000), own.source, own.basis, own.reason, strict=True
    )
    assert set(table[["Time", "Source", "Basis", "Reason"]].itertuples(index=False)) == set(expected)
    assert table["Time"].is_monotonic_decreasing


def spans(table, tag):
    return [
        {
            "Time": each.start.timestamp() * 1000,
            "timeEnd": each.end.timestamp() * 1000,
            "tags": getattr(each, tag),
        }
        for each in rows(table, station=QUAY, severity="alert").itertuples()
    ]


@checks("network", "Episodes")
def test_the_network_lists_the_episodes_that_are_alerts(view, network):
    shown, alerts = view("network").panel("Episodes").table(), rows(network.episodes, severity="alert")
    assert sorted(zip(shown.Station, shown.Source, strict=True)) == sorted(
        zip(alerts.station, alerts.source, strict=True)
    )
    assert (QUAY, "fireworks") in zip(shown.Station, shown.Source, strict=True)


@checks("station", "Episode list")
def test_a_station_lists_the_episodes_that_reach_into_the_range(view, network):
    expected = rows(network.episodes, station=QUAY).sort_values(["start", "source"])
    shown = view("station").panel("Episode list").table().sort_values(["Time", "Source"])
    columns = {
        "Source": "source",
        "Severity": "severity",
        "Elevated species": "evidence",
        "Wind from": "wind",
    }
    assert shown[list(columns)].to_numpy().tolist() == expected[list(columns.values())].to_numpy().tolist()
    assert shown.Peak.tolist() == pytest.approx(expected.peak.tolist())
    start = rows(expected, source="fireworks").start.iloc[0]
    within = view("station", start + 2 * HOUR, start + 3 * HOUR).panel("Episode list")
    assert within.table("texts").query("Source == 'fireworks'").State.tolist() == ["closed"]
    assert "fireworks" not in str(view("station", start + DAY, END).panel("Episode list").frames)


@checks("quality", "Instrument faults")
def test_faults_are_listed_with_what_was_seen(view, network):
    shown, faults = view("quality").panel("Instrument faults").table(), rows(network.faults, station=QUAY)
    assert sorted(zip(shown.Instrument, shown.Fault, shown["What was seen"], strict=True)) == sorted(
        zip(faults.instrument, faults.fault, faults.note, strict=True)
    )
    assert {(XACT, "silent"), (XACT, "alarm")} <= set(zip(shown.Instrument, shown.Fault, strict=True))


@checks("station", "Episodes", "Instrument faults")
def test_annotations_span_the_episodes_and_faults_that_are_alerts(view, network):
    for name, expected in (
        ("Episodes", spans(network.episodes, "source")),
        ("Instrument faults", spans(network.faults, "fault")),
    ):
        assert expected
        assert view("station").annotation(name).to_dict("records") == expected
    assert "fireworks" not in str(view("station", station=SILENT).annotation("Episodes"))


# Profiles and drift


def profile_of(network, source, window_end=None):
    table = rows(network.profiles, station=QUAY, source=source)
    chosen = table["window_end"].isna() if window_end is None else table["window_end"] == window_end
    return table[chosen].set_index(["instrument", "species"])[["value", "lower", "upper"]]


def tracers_of(network, source):
    library, names = library_of(network)
    return [tuple(library.columns[j]) for j in library.sources[names.index(source)].tracers]


def accepted_windows(network):
    return sorted(rows(network.profiles, station=QUAY)["window_end"].dropna().unique())


def tracer_changes(network, source):
    """Windows × tracers, relative to the library."""
    windows = pd.DataFrame(
        {end: profile_of(network, source, end)["value"] for end in accepted_windows(network)}
    )
    return (windows.T / profile_of(network, source)["value"] - 1)[tracers_of(network, source)]


@checks("profiles", "Drift from the library")
def test_drift_has_a_gap_at_each_rejected_window(view, network):
    opened = view("profiles")
    shown, sources = opened.panel("Drift from the library"), opened.values["source"]
    assert np.diff(accepted_windows(network)).max() > DAY
    drift = {source: tracer_changes(network, source).abs().mean(axis=1) for source in sources}
    assert_draws(shown, drift, DAY, atol=2e-5)
    assert colours_in(shown, sources) == source_colours(sources)


@checks("profiles", "Tracers against the library")
@pytest.mark.parametrize("source", [KILN, "traffic"])
def test_tracers_are_drawn_relative_to_the_library(view, network, source):
    shown = view("profiles").panel("Tracers against the library", source=source)
    changes = tracer_changes(network, source)
    expected = {f"{species} ({instrument})": changes[instrument, species] for instrument, species in changes}
    assert_draws(shown, expected, DAY, atol=2e-5)


@checks("profiles", "Share of each species")
@pytest.mark.parametrize("source", [KILN, "traffic"])
def test_shares_are_the_sources_part_of_each_species_in_its_colour(view, network, source):
    library, names = library_of(network)
    held = pd.DataFrame(
        {
            name: profile_of(network, name)["value"] * each.mean
            for name, each in zip(names, library.sources, strict=True)
            if not each.event_only
        }
    )
    shown = view("profiles").panel("Share of each species", source=source)
    options, shares = shown.panel["options"], shown.table().set_index(["instrument", "species"])["Share"]
    assert shares.to_dict() == pytest.approx((held[source] / held.sum(axis=1)).fillna(0).to_dict(), abs=1e-5)
    assert options["xField"] in shown.columns()
    assert set(shown.columns()[options["colorByField"]].colours) == {source_colours(names)[source]}


@checks("profiles", "Profile (µg/µg)")
@pytest.mark.parametrize("accepted", [True, False])
def test_the_profile_is_that_of_the_newest_window_alone(view, network, write, accepted):
    windows = accepted_windows(network)
    end = windows[-1] if accepted else windows[np.diff(windows).argmax()] + DAY
    # A species that only an earlier library had.
    tags = {"station": QUAY, "model": "pmf", "source": KILN, "instrument": XACT, "species": "dropped"}
    long_ago = START - 1000 * DAY
    write([Point(series("profile", **tags), int(long_ago.timestamp()), {"library_value": 1, "tracer": 0})])

    shown = view("profiles", long_ago, end + HOUR).panel("Profile (µg/µg)", source=KILN)
    table, texts = (shown.table(part).set_index(["instrument", "species"]) for part in ("values", "texts"))
    library = profile_of(network, KILN)["value"]
    window = profile_of(network, KILN, end).reindex(library.index)
    assert window.notna().all(axis=None) == accepted
    for heading, expected in zip(
        ("Library", "Window", "Lower", "Upper"), (library, *(window[c] for c in window)), strict=True
    ):
        found = table[heading].astype(float).to_dict()
        assert found == pytest.approx(expected.to_dict(), rel=2e-5, nan_ok=True)
        assert [float(text or "nan") for text in texts[heading]] == pytest.approx(
            list(found.values()), rel=0.01, nan_ok=True
        )
    assert set(table["Window's end"]) == {end.timestamp() * 1000}
    assert set(texts.index[texts["Tracer"] == "tracer"]) == set(tracers_of(network, KILN))


# Data quality


def samples(network, station):
    """One row for each reading, with the hour that it starts in."""
    table = rows(network.readings, station=station).drop_duplicates(["instrument", "time"])
    return table.assign(hour=table["time"].dt.floor("h"))


def hours_of(network, station):
    return pd.date_range(*samples(network, station)["hour"].agg(["min", "max"]), freq="h")


@checks("quality", "Coverage")
@pytest.mark.parametrize("station", [QUAY, NEW])
def test_coverage_is_the_sampled_part_of_each_hour(view, network, station):
    usable = samples(network, station).query("flag != 'rejected'")
    assert (usable["end"] <= usable["hour"] + HOUR).all()
    sampled = ((usable["end"] - usable["time"]) / HOUR).groupby([usable["hour"], usable["instrument"]]).sum()
    expected = sampled.unstack().reindex(hours_of(network, station)).fillna(0)
    shown = view("quality", station=station).panel("Coverage")
    assert_draws(shown, dict(expected.items()))
    words = {0: "none", 1: "90% or more"}
    assert labels(shown, XACT) == {part: words.get(part, "under 90%") for part in expected[XACT]}


@checks("quality", "Rejected and questionable readings")
def test_flagged_readings_are_counted_by_hour(view, network):
    table, hours = samples(network, QUAY), hours_of(network, QUAY)
    expected = {
        f"{instrument}: {flag}": rows(own, flag=flag).groupby("hour").size().reindex(hours, fill_value=0)
        for instrument, own in table.groupby("instrument")
        for flag in ("rejected", "questionable")
    }
    assert expected[f"{XACT}: rejected"].sum() > expected[f"{XACT}: questionable"].sum() > 0
    assert_draws(view("quality").panel("Rejected and questionable readings"), expected)


@checks("quality", "Rejections")
def test_rejections_are_listed_newest_first_with_their_reason(view, network):
    rejected = rows(samples(network, QUAY), flag="rejected").sort_values("hour", ascending=False)
    assert len(rejected)
    assert view("quality").panel("Rejections").table().to_dict("records") == [
        {
            "Time": row.hour.timestamp() * 1000,
            "Instrument": row.instrument,
            "Readings": 1,
            "Reason": row.reason,
        }
        for row in rejected.itertuples()
    ]


@checks("quality", "Measured and filled species")
def test_measured_and_filled_species_are_counted(view, network):
    counts = species_counts(network).reindex(hours_of(network, QUAY), fill_value=0)
    assert_draws(view("quality").panel("Measured and filled species"), dict(counts.items()))


@checks("quality", "$species ($instrument)")
def test_a_species_filled_hours_are_set_apart_with_their_interval(view, network):
    table = rows(network.filled, station=QUAY, instrument=XACT)
    species = table.groupby("species")["origin"].nunique().idxmax()
    own = rows(table, species=species)
    filled = rows(own, origin="filled")
    expected = {origin.replace("_", " "): hourly(each) for origin, each in own.groupby("origin")}
    assert len(expected) == 3
    shown = view("quality", instrument=XACT, species=species).panel("$species ($instrument)")
    assert_draws(shown, expected | {LOWER: hourly(filled, "lower"), UPPER: hourly(filled, "upper")}, atol=0)


@checks("quality", "Q/Qexp")
def test_q_over_qexp_is_that_of_each_hours_newest_revision(view, network):
    revisions = network.stored(QUAY, Published.read).revisions
    expected = pd.Series(
        {pd.Timestamp(each.hour, unit="h", tz="UTC"): each.outcome.q_over_qexp for each in revisions}
    )
    assert_draws(view("quality").panel("Q/Qexp"), {"Q/Qexp": expected})


@checks("quality", "Refits")
def test_refits_are_listed_newest_first_with_their_outcome(view, network):
    version = library_of(network)[0].version
    refits = [
        each for each in network.stored(QUAY, lambda it: it.refits()).values() if each.library == version
    ]
    refits.sort(key=lambda refit: -refit.window_end)
    shown = view("quality").panel("Refits")
    table, outcomes = shown.table(), shown.columns()["Outcome"].texts
    assert outcomes == ["accepted" if each.profiles else "rejected" for each in refits]
    assert set(outcomes) == {"accepted", "rejected"}
    assert table[["Time", "Runs", "Hours", "Reason", "Library"]].to_numpy().tolist() == [
        [each.window_end * 3_600_000, each.accepted_runs, each.hours, plain_reason(each.reason), version]
        for each in refits
    ]
    assert list(table["Q/Qexp"]) == pytest.approx([each.q_over_qexp for each in refits], nan_ok=True)


# Service health

OWN_FIGURES = {
    "worker": ("lag", "messages", "dead_letters"),
    "refitter": ("fits_accepted", "fits_rejected", "fits_failed"),
    "run": (),
}
# The minutes after END in which each process reports.
PROCESSES = {
    ("worker", 'pod "a", 1/2'): [0, 1, 2, 6, 7, 8, 9],
    ("worker", "gone"): [0, 1, 2],
    ("refitter", "fitter"): [0, 1, 2, 6, 7, 8, 9],
    ("run", "starting"): [9],
}
NOW = END + 10 * MINUTE


@pytest.fixture(scope="module")
def reports(write):
    rng, made = np.random.default_rng(0), []
    for (role, instance), minutes in PROCESSES.items():
        for time in (END + minute * MINUTE + n * MINUTE / 4 for minute in minutes for n in range(4)):
            figures = {name: int(rng.integers(50)) for name in ("outbox", "due", *OWN_FIGURES[role])}
            figures["ready"] = int(role != "run" and time > END)
            write([service_point(role, instance, time.timestamp(), figures)])
            made.append(
                {"role": role, "instance": instance, "time": time, "minute": time.floor("min")} | figures
            )
    return pd.DataFrame(made)


@checks("service", "Processes")
def test_a_process_that_stopped_reporting_is_listed_as_silent(view, reports):
    shown = view("service", END - HOUR, NOW).panel("Processes")
    assert sorted(shown.table("texts").drop(columns="Last heard").to_numpy().tolist()) == [
        ["refitter", "fitter", "reporting", "ready"],
        ["run", "starting", "reporting", "not ready"],
        ["worker", "gone", "silent", "ready"],
        ["worker", 'pod "a", 1/2', "reporting", "ready"],
    ]
    heard = shown.table().set_index("instance")["Last heard"]
    assert heard.to_dict() == {
        name: own["time"].max().timestamp() * 1000 for name, own in reports.groupby("instance")
    }


@checks("service", "Lag", "Messages", "Dead letters")
@pytest.mark.parametrize(
    ("title", "figure", "taken"),
    [("Lag", "lag", "max"), ("Messages", "messages", "last"), ("Dead letters", "dead_letters", "last")],
)
def test_each_worker_has_a_line_that_breaks_while_it_is_silent(view, reports, title, figure, taken):
    workers = rows(reports, role="worker").groupby("instance")
    expected = {name: own.groupby("minute")[figure].agg(taken) for name, own in workers}
    assert_draws(view("service", END - HOUR, NOW).panel(title), expected, MINUTE)


@checks("service", "Outbox", "Refits due")
@pytest.mark.parametrize(
    ("title", "figure", "name"), [("Outbox", "outbox", "days"), ("Refits due", "due", "stations")]
)
def test_the_stores_backlog_is_not_added_up_over_processes(view, reports, title, figure, name):
    expected = {name: reports.groupby("minute")[figure].max()}
    assert_draws(view("service", END - HOUR, NOW).panel(title), expected, MINUTE)


@checks("service", "Fits")
def test_fits_are_counted_by_outcome(view, reports):
    newest = rows(reports, role="refitter").groupby("minute").last()
    expected = {f"fitter: {end}": newest[f"fits_{end}"] for end in ("accepted", "rejected", "failed")}
    assert_draws(view("service", END - HOUR, NOW).panel("Fits"), expected, MINUTE)
