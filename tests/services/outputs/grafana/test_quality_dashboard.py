"""The Data quality dashboard, run on InfluxDB and compared with the exports or the store."""

import pandas as pd
import pytest

from aerosource.outputs.tables.published import Published
from aerosource.station.decisions.advice import plain_reason
from support.grafana.expectations import (
    LOWER,
    UPPER,
    assert_draws,
    checks,
    hourly,
    labels,
    library_of,
    rows,
    species_counts,
)
from support.grafana.network import (
    HOUR,
    NEW,
    QUAY,
    XACT,
)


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
