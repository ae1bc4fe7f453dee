"""The Service health dashboard, run on InfluxDB and compared with what was written."""

import numpy as np
import pandas as pd
import pytest

from aerosource.outputs.influx.points import service_point
from support.grafana.expectations import MINUTE, assert_draws, checks, rows
from support.grafana.network import (
    END,
    HOUR,
)

OWN_FIGURES = {
    "worker": ("lag", "messages", "dead_letters", "expired_messages", "lost_logs"),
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
            figures = {
                name: int(rng.integers(50))
                for name in ("outbox", "due", "unapplied_settings", *OWN_FIGURES[role])
            }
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


@checks("service", "Lag", "Messages", "Dead letters", "Expired messages", "Lost logs")
@pytest.mark.parametrize(
    ("title", "figure", "taken"),
    [
        ("Lag", "lag", "max"),
        ("Messages", "messages", "last"),
        ("Dead letters", "dead_letters", "last"),
        ("Expired messages", "expired_messages", "last"),
        ("Lost logs", "lost_logs", "last"),
    ],
)
def test_each_worker_has_a_line_that_breaks_while_it_is_silent(view, reports, title, figure, taken):
    workers = rows(reports, role="worker").groupby("instance")
    expected = {name: own.groupby("minute")[figure].agg(taken) for name, own in workers}
    assert_draws(view("service", END - HOUR, NOW).panel(title), expected, MINUTE)


@checks("service", "Outbox", "Refits due", "Unapplied settings")
@pytest.mark.parametrize(
    ("title", "figure", "name"),
    [
        ("Outbox", "outbox", "days"),
        ("Refits due", "due", "stations"),
        ("Unapplied settings", "unapplied_settings", "any process"),
    ],
)
def test_the_stores_backlog_is_not_added_up_over_processes(view, reports, title, figure, name):
    expected = {name: reports.groupby("minute")[figure].max()}
    assert_draws(view("service", END - HOUR, NOW).panel(title), expected, MINUTE)


@checks("service", "Fits")
def test_fits_are_counted_by_outcome(view, reports):
    newest = rows(reports, role="refitter").groupby("minute").last()
    expected = {f"fitter: {end}": newest[f"fits_{end}"] for end in ("accepted", "rejected", "failed")}
    assert_draws(view("service", END - HOUR, NOW).panel("Fits"), expected, MINUTE)
