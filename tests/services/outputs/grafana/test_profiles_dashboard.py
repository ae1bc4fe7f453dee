"""The Profiles and drift dashboard, run on InfluxDB and compared with the exports or the store."""

import numpy as np
import pandas as pd
import pytest

from aerosource.outputs.influx.protocol import Point, series
from aerosource_models.figures.colours import source_colours
from support.grafana.expectations import assert_draws, checks, colours_in, library_of, rows
from support.grafana.network import (
    DAY,
    HOUR,
    KILN,
    QUAY,
    START,
    XACT,
)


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
