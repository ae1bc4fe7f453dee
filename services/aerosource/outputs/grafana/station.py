"""The Station dashboard: one station's sources, hour by hour."""

from grafana_foundation_sdk.builders import statetimeline, table, timeseries
from grafana_foundation_sdk.builders.dashboard import (
    Dashboard,
    Row,
)

from aerosource.config import NOT_APPORTIONED
from aerosource.outputs.grafana import episodes, fields, pages, panels, variables
from aerosource.outputs.grafana.fields import BAD, CONCENTRATION, DOUBTFUL, GOOD, NEUTRAL, coloured, custom
from aerosource.outputs.grafana.palette import add_sources
from aerosource.outputs.grafana.queries import Query, chosen, columns, stepped
from aerosource.station.library import UNEXPLAINED
from aerosource.station.state.records import BAMF_HS, PMF
from aerosource_models.figures.colours import KNOWN, LEFT_OPEN

HERE = chosen("station", "model")
UNSTACKED = custom(stacking={"mode": "none"})


def dashboard(datasource: str) -> Dashboard:
    choices: list[pages.Choice] = [
        variables.station(),
        variables.model(),
        variables.sources("contribution"),
        variables.mass_name(),
    ]
    return (
        pages.blank(pages.STATION, "One station's sources, hour by hour.", datasource, choices)
        .annotation(episodes.annotation("Episodes", "episode", "source", BAD))
        .annotation(episodes.annotation("Instrument faults", "fault", "fault", NEUTRAL))
        .with_panel(_stack())
        .with_panel(episodes.episode_table(everywhere=False))
        .with_panel(_hours())
        .with_panel(_basis())
        .with_panel(_reasons())
        .with_row(Row("Each source, with its 90% interval"))
        .with_panel(_for_each_source(_source()))
        .with_row(Row("BAMF+HS beside the rolling PMF"))
        .with_panel(_for_each_source(_models()))
    )


def _stack() -> timeseries.Panel:
    description = (
        "Each bar is one hour, at any zoom. Where the sources exceed the mass, the excess is drawn below "
        "zero. In an hour with an undetermined source, the rest of the mass is not apportioned."
    )
    panel = panels.stacked_hours("Sources and mass", description, CONCENTRATION)
    add_sources(panel, "value", "contribution", f"{HERE} AND \"source\" != '{UNEXPLAINED}'")
    # Grafana stacks a whole series one way, so a negative value on top would hide the sources under it.
    rest = f"{HERE} AND \"source\" = '{UNEXPLAINED}'"
    value, left = 'last("value")', f'last("{NOT_APPORTIONED}")'
    outline = custom(
        drawStyle="line", lineInterpolation="stepAfter", lineWidth=1, fillOpacity=0, showPoints="auto"
    )
    return (
        panel.with_target(stepped("X", value, "contribution", f'{rest} AND "value" >= 0', alias=UNEXPLAINED))
        .with_target(
            stepped("Y", value, "contribution", f'{rest} AND "value" < 0', alias=f"{UNEXPLAINED}, negative")
        )
        .with_target(
            stepped("V", left, "hour", f'{HERE} AND "{NOT_APPORTIONED}" >= 0', alias=NOT_APPORTIONED)
        )
        .with_target(
            stepped(
                "W", left, "hour", f'{HERE} AND "{NOT_APPORTIONED}" < 0', alias=f"{NOT_APPORTIONED}, negative"
            )
        )
        .with_target(stepped("Z", 'last("mass")', "hour", HERE, alias="${mass_name}"))
        .override_by_query("V", coloured(LEFT_OPEN))
        .override_by_query("W", [*coloured(LEFT_OPEN), *UNSTACKED])
        .override_by_query("Y", [*coloured(KNOWN[UNEXPLAINED]), *UNSTACKED])
        .override_by_query("Z", [*coloured("text"), *UNSTACKED, *outline])
        .span(panels.FULL)
        .height(12)
    )


def _hours() -> statetimeline.Panel:
    description = (
        "An hour is provisional until the last refit window that covers it has been fitted. A filled species "
        "was estimated, not measured. An hour without chemical data is blank in the Species row."
    )
    with_chemistry = f'{HERE} AND ("measured" > 0 OR "filled" > 0)'
    states = fields.values(
        {"provisional": ("provisional", "yellow"), "consolidated": ("consolidated", "blue")}
    )
    filled = [fields.between(0, 0, "all measured", GOOD), fields.between(1, None, "some filled", DOUBTFUL)]
    return (
        panels.timeline(
            "State and filled hours",
            description,
            stepped("A", 'last("state") AS "State"', "hour", HERE),
            stepped("B", 'last("filled") AS "Species"', "hour", with_chemistry),
        )
        .mappings([states, *filled])
        .height(5)
    )


def _basis() -> statetimeline.Panel:
    description = (
        "Measured: the hour's own species determine the source. Inferred: they constrain it only weakly, or "
        "it is estimated from the neighbouring hours. Undetermined: it has no value."
    )
    query = stepped("A", 'last("basis")', "contribution", HERE, '"source"', alias="$tag_source")
    colours = {"measured": GOOD, "inferred": DOUBTFUL, "undetermined": NEUTRAL}
    return (
        panels.timeline("Basis of each value", description, query)
        .mappings([fields.values({basis: (basis, colour) for basis, colour in colours.items()})])
        .height(8)
    )


def _reasons() -> table.Panel:
    description = "The newest 500 values that were inferred or could not be determined, with the reason."
    select = columns(source="Source", basis="Basis", reason="Reason")
    where = f"{HERE} AND \"basis\" != 'measured' AND \"source\" != '{UNEXPLAINED}' AND $timeFilter"
    query = Query(
        "A", f'SELECT {select} FROM "contribution" WHERE {where} ORDER BY time DESC LIMIT 500', "table"
    )
    return panels.listing("Why a source was not measured", description, query).span(panels.FULL).height(6)


def _source() -> timeseries.Panel:
    description = "The band is each hour's own 90% interval. Inferred hours are marked."
    where = chosen("station", "model", "source")
    inferred = f"{where} AND \"basis\" = 'inferred'"
    panel = add_sources(panels.lines("$source", description, CONCENTRATION), "value", "contribution", where)
    return (
        panels.shade_interval(panel, NEUTRAL)
        .with_target(stepped("Y", panels.BOUNDS, "contribution", where))
        .with_target(stepped("Z", 'last("value") AS "inferred hour"', "contribution", inferred))
        .override_by_query("Z", panels.dots("text"))
        .line_width(2)
        .axis_soft_min(0)
    )


def _models() -> timeseries.Panel:
    description = (
        "The rolling PMF with its 90% interval, and BAMF+HS over it, whichever model is chosen above. "
        "BAMF+HS ends with its newest refit. Both are anchored to the library, so their agreement does not "
        "show that the library is right."
    )
    rolling, bayesian = (
        f"{chosen('station', 'source')} AND \"model\" = '{model}'" for model in (PMF, BAMF_HS)
    )
    panel = add_sources(
        panels.lines("$source, by both models", description, CONCENTRATION), "value", "contribution", rolling
    )
    return (
        panels.shade_interval(panel, NEUTRAL)
        .with_target(stepped("Y", panels.BOUNDS, "contribution", rolling))
        .with_target(stepped("Z", 'last("value") AS "BAMF+HS"', "contribution", bayesian))
        .override_by_query("Z", coloured("text"))
        .axis_soft_min(0)
    )


def _for_each_source(panel: timeseries.Panel) -> timeseries.Panel:
    return panel.repeat("source").repeat_direction("h").max_per_row(2).span(panels.FULL).height(7)
