"""The Network dashboard: every station's newest hour, and the stations compared by category."""

from grafana_foundation_sdk.builders import barchart, common, geomap, table, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard, FieldColor, Row
from grafana_foundation_sdk.models.common import (
    FrameGeometrySourceMode,
    StackingMode,
    TooltipDisplayMode,
    VisibilityMode,
    VizOrientation,
)
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, FieldColorModeId, MatcherConfig
from grafana_foundation_sdk.models.geomap import TooltipMode

from aerosource.outputs.grafana import episodes, fields, pages, panels, variables
from aerosource.outputs.grafana.fields import BAD, CONCENTRATION, GOOD, NEUTRAL, custom, standard
from aerosource.outputs.grafana.palette import swatches
from aerosource.outputs.grafana.queries import Query, chosen, columns, stepped
from aerosource.times import SECONDS_PER_DAY, SECONDS_PER_HOUR
from aerosource_models.figures.colours import KNOWN

FORTNIGHT = 14 * SECONDS_PER_DAY * 1000  # ms

STATION_URL = pages.STATION.url(pages.NETWORK) + "&var-station=${__data.fields.station:percentencode}"
TO_STATION = {"title": "Open the station", "url": STATION_URL}
TO_NEWEST_HOUR = {
    "title": "Open the station around this hour",
    "url": f"{STATION_URL}&time=${{__value.raw}}&time.window={FORTNIGHT}",
}


def dashboard(datasource: str) -> Dashboard:
    description = "Each station's newest hour, as of the end of the time range, and its sources by category."
    return (
        pages.blank(pages.NETWORK, description, datasource, [variables.model(), variables.categories()])
        .with_panel(_map())
        .with_panel(_table())
        .with_panel(episodes.episode_table(everywhere=True))
        .with_panel(_shares())
        .with_row(Row("Each category, by station"))
        .with_panel(_category())
    )


def _shares() -> barchart.Panel:
    description = (
        "Each category's share of a station's mass, over those hours of the time range in which the mass and "
        "all of its sources have a value. Negative unexplained mass lies left of zero. Stations may have "
        "different hours. A category that a station lacks may be part of another there. The report also "
        "allows for the other hours, and has intervals."
    )
    text = (
        f'SELECT sum("part") AS "sum" FROM "category" WHERE {chosen("model")} AND $timeFilter '
        'GROUP BY "station", "category"'
    )
    # The data source fixes a column's display name, which every category would inherit. Grouping drops it.
    by = {"operation": "groupby", "aggregations": []}
    grouped = {"station": by, "category": by, "sum": {"operation": "aggregate", "aggregations": ["last"]}}
    matrix = {
        "rowField": "station",
        "columnField": "category",
        "valueField": "sum (last)",
        "emptyValue": "zero",
    }
    panel = (
        panels.described(barchart.Panel(), "Shares by category", description, Query("A", text, "table"))
        .transformations(
            [
                DataTransformerConfig("groupBy", options={"fields": grouped}),
                DataTransformerConfig("groupingToMatrix", options=matrix),
                *fields.shares_of_row("station"),
            ]
        )
        .color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC_BY_NAME))
        .orientation(VizOrientation.HORIZONTAL)
        .stacking(StackingMode.NORMAL)
        .unit("percentunit")
        .show_value(VisibilityMode.NEVER)
        .line_width(0)
        .fill_opacity(100)
        .legend(panels.legend())
        .tooltip(panels.tooltip(TooltipDisplayMode.MULTI))
        .span(panels.FULL)
        .height(10)
    )
    for name, colour in KNOWN.items():
        panel.override_by_name(name, fields.coloured(colour))
    return panel


def _category() -> timeseries.Panel:
    description = (
        "Each hour's sum of a station's sources of this category. It is a gap if one of them has no value. "
        "The Station dashboard has each source's interval; those do not add up to the interval of a sum."
    )
    query = stepped(
        "A", 'last("value")', "category", chosen("model", "category"), '"station"', alias="$tag_station"
    )
    return (
        panels.lines("$category", description, CONCENTRATION, query)
        .color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC_BY_NAME))
        .axis_soft_min(0)
        .repeat("category")
        .repeat_direction("h")
        .max_per_row(2)
        .span(panels.FULL)
        .height(7)
    )


def _newest_hours(ref: str, select: str) -> Query:
    """One whole row for each station, however old. `last` of each field would mix different hours."""
    overdue = f'(${{__to}} - "stale_at") / {SECONDS_PER_HOUR * 1000} AS "Status"'
    shared = columns(end="Newest hour ended", dominant="Dominant source", episodes="Open episodes")
    text = (
        f'SELECT {overdue}, {shared}, "colour", {select} FROM "hour" '
        f'WHERE {chosen("model")} AND time <= ${{__to}}ms - 1h GROUP BY "station" ORDER BY time DESC LIMIT 1'
    )
    return Query(ref, text, "table")


def _status() -> list[fields.Mapping]:
    return [
        fields.between(None, 0, "fresh", GOOD),
        fields.between(0, None, "stale", BAD),
        fields.missing("no results yet", NEUTRAL),
    ]


def _table() -> table.Panel:
    description = (
        "A station is stale once its next result is overdue: by default 3 hours after its newest hour ended, "
        "and for filters after the laboratory's turnaround. Its row then still describes that hour. It has "
        "no results until its first library is fitted. A blank number or source is unknown."
    )
    amounts = columns(dominant_value="Its contribution", mass="Mass", mass_name="Kind of mass", state="State")
    everyone = Query("B", 'SELECT last("coverage") FROM "instrument" GROUP BY "station"', "table")
    shown = fields.only_columns(
        "station",
        "Status",
        "Newest hour ended",
        "colour",
        "Dominant source",
        "Its contribution",
        "Mass",
        "Kind of mass",
        "Open episodes",
        "State",
    )
    concentration = standard(unit=CONCENTRATION, decimals=1)
    return (
        panels.listing("Stations", description, _newest_hours("A", amounts), everyone)
        .transformations([fields.joined_on("station", "outer"), shown])
        .override_by_name("station", standard(links=[TO_STATION]))
        .override_by_name("Status", fields.labelled_cells(*_status()))
        .override_by_name("Newest hour ended", standard(unit="dateTimeFromNow", links=[TO_NEWEST_HOUR]))
        .override_by_name("colour", [*fields.labelled_cells(swatches()), *custom(width=70)])
        .override_by_name("Its contribution", concentration)
        .override_by_name("Mass", concentration)
        .override_by_name(
            "Open episodes", [*fields.coloured(BAD), *custom(cellOptions={"type": "color-text"})]
        )
        .sort_by([panels.sorted_by("Status", descending=True)])
        .span(panels.FULL)
        .height(12)
    )


def _map() -> geomap.Panel:
    description = (
        "A dot has the colour of the station's dominant source, and is white where that is unknown. A red "
        "ring is an open episode. A cross is a stale station: its next result is overdue. Only stations with "
        "`latitude` and `longitude` in their settings appear."
    )
    placed = '"open_episodes", "latitude", "longitude"'
    fresh = _test("Status", "lowerOrEqual", value=0)
    panel = (
        panels.described(geomap.Panel(), "Map", description, *(_newest_hours(ref, placed) for ref in "ABC"))
        .transformations(
            [
                _rows_of("A", fresh, _test("open_episodes", "greater", value=0)),
                _rows_of("B", fresh),
                _rows_of("C", _test("Status", "greater", value=0)),
            ]
        )
        .layers(
            [
                _markers("Open episode", "A", "circle", 15, {"fixed": BAD}).tooltip(False),
                _markers("Dominant source", "B", "circle", 10, {"field": "colour", "fixed": NEUTRAL}, True),
                _markers("Stale", "C", "x-mark", 10, {"fixed": NEUTRAL}, True),
            ]
        )
        .basemap(common.MapLayerOptions().type("default").name("Base map"))
        .view(geomap.MapViewConfig().id("fit").all_layers(True).padding(20).zoom(11))
        .controls(geomap.ControlsOptions().show_zoom(True).show_attribution(True).mouse_wheel_zoom(False))
        .tooltip(geomap.TooltipOptions().mode(TooltipMode.DETAILS))
        .override_by_name("station", standard(links=[TO_STATION]))
        .override_by_name("Status", standard(mappings=_status()))
        .override_by_name("Newest hour ended", standard(unit="dateTimeFromNow"))
        .override_by_name("colour", [*standard(mappings=[swatches()]), *fields.coloured("#ffffff")])
        .span(panels.FULL)
        .height(13)
    )
    for name in ("Time", "colour", "open_episodes", "latitude", "longitude"):
        panel.override_by_name(name, custom(hideFrom={"tooltip": True, "legend": True, "viz": False}))
    return panel


def _test(column: str, matcher: str, **options: float) -> dict[str, object]:
    return {"fieldName": column, "config": {"id": matcher, "options": options}}


def _rows_of(ref: str, *tests: dict[str, object]) -> DataTransformerConfig:
    """Rows are dropped here and not by the query, where a condition would bring up an older hour."""
    options = {"type": "include", "match": "all", "filters": [_test("latitude", "isNotNull"), *tests]}
    return DataTransformerConfig("filterByValue", filter_val=MatcherConfig("byRefId", ref), options=options)


def _markers(
    name: str, ref: str, symbol: str, radius: int, colour: dict[str, str], named: bool = False
) -> common.MapLayerOptions:
    style: dict[str, object] = {
        "color": colour,
        "opacity": 1,
        "size": {"fixed": radius, "min": radius, "max": radius},
        "symbol": {"mode": "fixed", "fixed": f"img/icons/marker/{symbol}.svg"},
    }
    if named:
        style["text"] = {"mode": "field", "field": "station", "fixed": ""}
        style["textConfig"] = {"fontSize": 12, "offsetY": 24, "textAlign": "center", "textBaseline": "middle"}
    place = common.FrameGeometrySource().mode(FrameGeometrySourceMode.COORDS)
    return (
        common.MapLayerOptions()
        .type("markers")
        .name(name)
        .filter_data(MatcherConfig("byRefId", ref))
        .location(place.latitude("latitude").longitude("longitude"))
        .config({"showLegend": False, "style": style})
        .tooltip(True)
    )
