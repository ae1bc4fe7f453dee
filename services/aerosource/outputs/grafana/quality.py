"""The Data quality dashboard: what the instruments delivered, what was filled, and how well it fits."""

from grafana_foundation_sdk.builders import common, statetimeline, table, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard, Row
from grafana_foundation_sdk.models.common import ScaleDistribution

from aerosource.outputs.grafana import episodes, fields, pages, panels, variables
from aerosource.outputs.grafana.fields import BAD, CONCENTRATION, DOUBTFUL, GOOD, between, coloured, custom
from aerosource.outputs.grafana.queries import Query, chosen, columns, stepped

MOST_ROWS = 500
STATION, HERE = chosen("station"), chosen("station", "model")


def dashboard(datasource: str) -> Dashboard:
    description = "What a station's instruments delivered, what was filled, and how well the sources fit."
    choices: list[pages.Choice] = [
        variables.station(),
        variables.model(),
        variables.tag("instrument", "species", "station"),
        variables.tag("species", "species", "station", "instrument"),
    ]
    return (
        pages.blank(pages.QUALITY, description, datasource, choices)
        .with_row(Row("Instruments"))
        .with_panel(_coverage())
        .with_panel(_flagged())
        .with_panel(_rejections())
        .with_panel(episodes.fault_table())
        .with_row(Row("Filling"))
        .with_panel(_counts())
        .with_panel(_species())
        .with_row(Row("Fit"))
        .with_panel(_q_over_qexp())
        .with_panel(_refits())
    )


def _coverage() -> statetimeline.Panel:
    description = "The share of each hour that usable readings cover. Hours after the last reading are blank."
    query = stepped("A", 'last("coverage")', "instrument", STATION, '"instrument"', alias="$tag_instrument")
    return panels.timeline("Coverage", description, query).mappings(
        [
            between(0, 0, "none", BAD),
            between(0.9, None, "90% or more", GOOD),
            between(0, 0.9, "under 90%", DOUBTFUL),
        ]
    )


def _flagged() -> timeseries.Panel:
    description = "Readings in each hour. Calibration rows count as rejected."
    select = 'last("rejected") AS "rejected", last("questionable") AS "questionable"'
    query = stepped("A", select, "instrument", STATION, '"instrument"', alias="$tag_instrument: $col")
    return panels.stacked_hours("Rejected and questionable readings", description, "none", query).decimals(0)


def _rejections() -> table.Panel:
    description = f"Hours with a rejected reading, and one reason for each. The newest {MOST_ROWS} at most."
    select = columns(instrument="Instrument", rejected="Readings", reason="Reason")
    text = (
        f'SELECT {select} FROM "instrument" WHERE {STATION} AND "rejected" > 0 AND $timeFilter '
        f"ORDER BY time DESC LIMIT {MOST_ROWS}"
    )
    return panels.listing("Rejections", description, Query("A", text, "table"))


def _counts() -> timeseries.Panel:
    description = "The number of the library's species that were measured, and filled, in each hour."
    query = stepped("A", 'last("measured") AS "measured", last("filled") AS "filled"', "hour", HERE)
    return (
        panels.stacked_hours("Measured and filled species", description, "none", query)
        .decimals(0)
        .override_by_name("measured", coloured(GOOD))
        .override_by_name("filled", coloured(DOUBTFUL))
    )


def _species() -> timeseries.Panel:
    description = "The species chosen above. Filled hours are dots, in the band of their 90% interval."

    def where(origin: str) -> str:
        return f"{chosen('station', 'instrument', 'species')} AND \"origin\" = '{origin}'"

    panel = panels.lines(
        "$species ($instrument)",
        description,
        CONCENTRATION,
        stepped("A", 'last("value") AS "measured"', "species", where("measured")),
        stepped("B", 'last("value") AS "below limit"', "species", where("below_limit")),
        stepped("C", f'last("value") AS "filled", {panels.BOUNDS}', "species", where("filled")),
    )
    return (
        panels.shade_interval(panel, DOUBTFUL)
        .override_by_name("measured", coloured(GOOD))
        .override_by_name("below limit", panels.dots("blue"))
        .override_by_name("filled", panels.dots(DOUBTFUL))
        .axis_soft_min(0)
    )


def _q_over_qexp() -> timeseries.Panel:
    description = (
        "Q/Qexp of each hour. Near 1, the sources explain the species to within their uncertainty. "
        "Far above 1, the library lacks a source that is present, or an instrument is faulty."
    )
    query = stepped("A", 'last("misfit") AS "Q/Qexp"', "hour", HERE)
    return panels.lines("Q/Qexp", description, "none", query).scale_distribution(
        common.ScaleDistributionConfig().type(ScaleDistribution.LOG).log(10)
    )


def _refits() -> table.Panel:
    description = "The model's refits, by the end of their window. A rejected refit is not used."
    select = columns(
        accepted="Outcome", runs="Runs", hours="Hours", misfit="Q/Qexp", reason="Reason", library="Library"
    )
    text = f'SELECT {select} FROM "refit" WHERE {HERE} AND $timeFilter ORDER BY time DESC'
    outcome = fields.values({"1": ("accepted", GOOD), "0": ("rejected", BAD)})
    return (
        panels.listing("Refits", description, Query("A", text, "table"))
        .override_by_name("Outcome", fields.labelled_cells(outcome))
        .override_by_name("Q/Qexp", fields.standard(decimals=2))
        .override_by_name("Time", custom(width=170))
        .override_by_name("Reason", custom(inspect=True))
    )
