"""The Service health dashboard: the processes, and the work that waits for them."""

from grafana_foundation_sdk.builders import table, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig

from aerosource.outputs.grafana import fields, pages, panels
from aerosource.outputs.grafana.fields import BAD, GOOD, between, standard
from aerosource.outputs.grafana.queries import Query, stepped

SILENT_AFTER = 60  # s, or four reports
SHORTEST_STEP = "1m"  # longer than the time between reports, so that an empty step means a silent process
SINCE_START = "counted since each process started"
AFTER_A_LOSS = "If this rises, have the feeds and loggers publish again."


def dashboard(datasource: str) -> Dashboard:
    description = "The workers, refitters and embedded runners, and the work that waits for them."
    fits = ", ".join(f'last("fits_{end}") AS "{end}"' for end in ("accepted", "rejected", "failed"))
    return (
        pages.blank(pages.SERVICE, description, datasource, [])
        .with_panel(_processes())
        .with_panel(
            _each(
                "worker",
                "Lag",
                "The largest number of messages that were waiting for each worker.",
                'max("lag")',
            ),
        )
        .with_panel(
            _waiting(
                "Outbox",
                "The largest number of days of results that were waiting to be sent to InfluxDB.",
                "outbox",
                "days",
            )
        )
        .with_panel(
            _waiting(
                "Refits due",
                "The largest number of stations that were waiting for a refitter.",
                "due",
                "stations",
            )
        )
        .with_panel(_each("worker", "Messages", f"Messages read, {SINCE_START}.", 'last("messages")'))
        .with_panel(
            _each(
                "worker",
                "Dead letters",
                f"Messages sent to the dead-letter topic, {SINCE_START}.",
                'last("dead_letters")',
            )
        )
        .with_panel(
            _each("refitter", "Fits", f"Fits by their outcome, {SINCE_START}.", fits, "$tag_instance: $col")
        )
        .with_panel(
            _each(
                "worker",
                "Expired messages",
                f"Messages that Kafka deleted before they were stored, {SINCE_START}. {AFTER_A_LOSS}",
                'last("expired_messages")',
            )
        )
        .with_panel(
            _each(
                "worker",
                "Lost logs",
                f"Times that a partition no longer held what had been read, {SINCE_START}. {AFTER_A_LOSS}",
                'last("lost_logs")',
            )
        )
        .with_panel(
            _waiting(
                "Unapplied settings",
                "1 while a process refuses an edit to the settings, or needs a restart. See its log.",
                "unapplied_settings",
                "any process",
            )
        )
    )


def _processes() -> table.Panel:
    description = (
        f"Each process that reported in the time range. A process is silent after {SILENT_AFTER} s without a "
        "report: it has stopped, or cannot reach InfluxDB."
    )
    # InfluxQL can neither calculate with a point's time nor select a bare number.
    select = '"ready" AS "When last heard", "ready" * 0 + ${__to} AS "now"'
    newest = 'GROUP BY "role", "instance" ORDER BY time DESC LIMIT 1'
    query = Query("A", f'SELECT {select} FROM "service" WHERE $timeFilter {newest}', "table")
    age = {"mode": "binary", "alias": "Status", "binary": {"left": "now", "operator": "-", "right": "Time"}}
    silence = SILENT_AFTER * 1000
    return (
        panels.listing("Processes", description, query)
        .transformations(
            [
                DataTransformerConfig("calculateField", options=age),
                fields.only_columns(
                    "role", "instance", "Status", "Time", "When last heard", Time="Last heard"
                ),
            ]
        )
        .override_by_name(
            "Status",
            fields.labelled_cells(
                between(None, silence, "reporting", GOOD), between(silence, None, "silent", BAD)
            ),
        )
        .override_by_name("Last heard", standard(unit="dateTimeFromNow"))
        .override_by_name(
            "When last heard",
            fields.labelled_cells(fields.values({"1": ("ready", GOOD), "0": ("not ready", BAD)})),
        )
        .sort_by([panels.sorted_by("Last heard", descending=True)])
        .span(panels.FULL)
        .height(7)
    )


def _graph(title: str, description: str, query: Query) -> timeseries.Panel:
    return (
        panels.lines(title, description, "none", query)
        .interval(SHORTEST_STEP)
        .decimals(0)
        .min(0)
        .span(panels.THIRD)
    )


def _each(
    role: str, title: str, description: str, select: str, alias: str = "$tag_instance"
) -> timeseries.Panel:
    query = stepped("A", select, "service", f"\"role\" = '{role}'", '"instance"', "$__interval", alias)
    return _graph(title, description, query)


def _waiting(title: str, description: str, field: str, counted: str) -> timeseries.Panel:
    """Every process reports the whole store's figure, so they must not be added up."""
    query = stepped("A", f'max("{field}") AS "{counted}"', "service", f'"{field}" >= 0', step="$__interval")
    return _graph(title, description, query)
