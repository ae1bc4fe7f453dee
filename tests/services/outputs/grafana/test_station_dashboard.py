"""The Station dashboard, run on InfluxDB and compared with the exports or the store."""

import pandas as pd
import pytest

from aerosource.outputs.influx.protocol import Point, series
from aerosource_models.figures.colours import KNOWN, OTHERS, source_colours
from support.grafana.expectations import (
    LOWER,
    UPPER,
    assert_draws,
    checks,
    colours_in,
    hourly,
    labels,
    measured_mass,
    rows,
    species_counts,
)
from support.grafana.network import (
    DAY,
    END,
    HOUR,
    KILN,
    QUAY,
    SILENT,
    START,
    XACT,
)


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
