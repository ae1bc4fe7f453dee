"""The Profiles and drift dashboard: what each source is made of, and how refits move it."""

from grafana_foundation_sdk.builders import barchart, table, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard, Row
from grafana_foundation_sdk.models.common import TooltipDisplayMode, VisibilityMode, VizOrientation

from aerosource.outputs.grafana import fields, pages, panels, variables
from aerosource.outputs.grafana.fields import custom, standard
from aerosource.outputs.grafana.palette import add_sources, swatches
from aerosource.outputs.grafana.queries import Query, chosen, columns, stepped

THIS_SOURCE = chosen("station", "model", "source")


def dashboard(datasource: str) -> Dashboard:
    description = "What each of a station's sources is made of, and how far the daily refits move it."
    choices: list[pages.Choice] = [variables.station(), variables.model(), variables.sources("profile")]
    return (
        pages.blank(pages.PROFILES, description, datasource, choices)
        .with_panel(_drift())
        .with_row(Row("$source").repeat("source"))
        .with_panel(_shares())
        .with_panel(_profile())
        .with_panel(_tracers())
    )


def _drift() -> timeseries.Panel:
    description = (
        "The mean relative change of each source's tracers from the library, at the end of each window. "
        "A rejected window is a gap. Refits are anchored to the library, so if the drift stays high, a "
        "new library is needed."
    )
    panel = panels.lines("Drift from the library", description, "percentunit")
    return (
        add_sources(panel, "drift", "drift", chosen("station", "model"), "1d")
        .show_points(VisibilityMode.ALWAYS)
        .line_width(2)
        .axis_soft_min(0)
        .span(panels.FULL)
        .height(9)
    )


def _newest_window(select: str) -> tuple[Query, Query]:
    """Each species' newest row, and the newest window's time.

    A join on time then drops the species that only an earlier library had.
    """
    rows = f'FROM "profile" WHERE {THIS_SOURCE} AND $timeFilter'
    each = 'GROUP BY "instrument", "species" ORDER BY time DESC LIMIT 1'
    return (
        Query("A", f"SELECT {select} {rows} {each}", "table"),
        Query("B", f'SELECT last("library_value") {rows}', "table"),
    )


def _shares() -> barchart.Panel:
    description = "The share of each species that this source explains, in the library of the newest window."
    queries = _newest_window(columns(share="Share", colour="colour"))
    return (
        panels.described(barchart.Panel(), "Share of each species", description, *queries)
        .transformations(
            [
                fields.joined_on("Time", "inner"),
                fields.only_columns("species", "Share", "instrument", "colour"),
            ]
        )
        .x_field("species")
        .color_by_field("colour")
        .orientation(VizOrientation.VERTICAL)
        .x_tick_label_rotation(-90)
        .show_value(VisibilityMode.NEVER)
        .line_width(0)
        .fill_opacity(100)
        .legend(panels.legend(shown=False))
        .tooltip(panels.tooltip(TooltipDisplayMode.SINGLE))
        .override_by_name("Share", standard(unit="percentunit", min=0, max=1))
        .override_by_name("colour", standard(mappings=[swatches()]))
        .override_by_name("colour", custom(hideFrom={"tooltip": True, "legend": True, "viz": False}))
        .span(panels.FULL)
        .height(7)
    )


def _profile() -> table.Panel:
    description = (
        "µg of each species per µg of the source: in the library, and in the newest window of the time "
        "range with its 90% interval. A rejected window has no values of its own."
    )
    headings = {"library_value": "Library", "value": "Window", "lower": "Lower", "upper": "Upper"}
    shown = fields.only_columns(
        "species", "instrument", "Tracer", *headings.values(), "Time", Time="Window's end"
    )
    tracer = fields.values({"1": ("tracer", "blue"), "0": (" ", "transparent")})
    return (
        panels.listing("Profile (µg/µg)", description, *_newest_window(columns(tracer="Tracer", **headings)))
        .transformations([fields.joined_on("Time", "inner"), shown])
        .override_by_name("Tracer", fields.labelled_cells(tracer))
        .override_by_regexp(f"/^({'|'.join(headings.values())})$/", standard(unit="sci", decimals=2))
        .override_by_name("Window's end", custom(width=170))
        .sort_by([panels.sorted_by("Library", descending=True)])
    )


def _tracers() -> timeseries.Panel:
    description = "How far each accepted window moves each of the source's tracers from its library value."
    query = stepped(
        "A",
        'last("value") / last("library_value") - 1',
        "profile",
        f'{THIS_SOURCE} AND "tracer" = 1 AND "library_value" > 0',
        '"instrument", "species"',
        "1d",
        "$tag_species ($tag_instrument)",
    )
    return (
        panels.lines("Tracers against the library", description, "percentunit", query)
        .show_points(VisibilityMode.ALWAYS)
        .axis_centered_zero(True)
    )
