"""Episodes and faults, as the Network, Station and Data quality dashboards show them."""

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.builders.dashboard import AnnotationEventFieldMapping, AnnotationQuery
from grafana_foundation_sdk.models.dashboard import AnnotationEventFieldSource

from aerosource.outputs.grafana import fields, panels
from aerosource.outputs.grafana.fields import BAD, CONCENTRATION, DOUBTFUL, NEUTRAL, custom, standard
from aerosource.outputs.grafana.queries import DATASOURCE, Query, chosen, columns

MOST_ROWS = 500
ALERTS = "\"severity\" = 'alert'"
# A point lies at an episode's start, which may be long before the range that it reaches into.
IN_RANGE = '"end" > ${__from} AND time <= ${__to}ms'


def annotation(name: str, measurement: str, tag: str, colour: str) -> AnnotationQuery:
    """The source's or the fault's name goes into a tag, since Grafana reads an annotation's text as HTML."""
    select, where = (
        columns(end="timeEnd", **{tag: "tags"}),
        f"{chosen('station')} AND {ALERTS} AND {IN_RANGE}",
    )
    label = (
        AnnotationEventFieldMapping().source(AnnotationEventFieldSource.TEXT).value(measurement.capitalize())
    )
    return (
        AnnotationQuery()
        .name(name)
        .datasource(DATASOURCE)
        .icon_color(colour)
        .target(Query("A", f'SELECT {select} FROM "{measurement}" WHERE {where}', "table"))
        .mappings({"text": label})
    )


def episode_table(everywhere: bool) -> table.Panel:
    description = (
        "Episodes that overlap the time range, newest first. An alert is sent as a message; a notice is "
        "only recorded. The peak of a day over the daily limit is its mean."
    )
    select = columns(
        **({"station": "Station"} if everywhere else {}),
        source="Source", severity="Severity", open="State", end="Seen until", peak="Peak",
        dose="Dose, µg/m³·h", looks_like="Looks like", evidence="Elevated species", wind="Wind from",
        note="Day over the limit",
    )  # fmt: skip
    where = ALERTS if everywhere else chosen("station")
    panel = _table("Episodes" if everywhere else "Episode list", description, select, "episode", where)
    return panel.override_by_name("Peak", standard(unit=CONCENTRATION, decimals=1)).override_by_name(
        "Dose, µg/m³·h", standard(decimals=0)
    )


def fault_table() -> table.Panel:
    description = "Faults that overlap the time range, newest first. Suspect values are left out of the fits."
    select = columns(
        instrument="Instrument",
        fault="Fault",
        severity="Severity",
        open="State",
        end="Seen until",
        text="What was seen",
    )
    return _table("Instrument faults", description, select, "fault", chosen("station"))


def _table(title: str, description: str, select: str, measurement: str, where: str) -> table.Panel:
    newest = f"ORDER BY time DESC LIMIT {MOST_ROWS}"
    text = f'SELECT {select} FROM "{measurement}" WHERE {where} AND {IN_RANGE} {newest}'
    severities = fields.values({"alert": ("alert", BAD), "notice": ("notice", NEUTRAL)})
    states = fields.values({"1": ("open", DOUBTFUL), "0": ("closed", NEUTRAL)})
    return (
        panels.listing(title, description, Query("A", text, "table"))
        .override_by_name("Time", custom(width=170))
        .override_by_name("Severity", fields.labelled_cells(severities))
        .override_by_name("State", fields.labelled_cells(states))
        .override_by_name("Seen until", standard(unit="dateTimeAsIso"))
        .span(panels.FULL)
        .height(7)
    )
