"""What the tests of several dashboards expect of a panel, and take from the exports."""

import numpy as np
import pandas as pd
import pytest

from aerosource.station.state.records import source_names
from support.grafana.network import (
    HOUR,
    QUAY,
)

MINUTE = pd.Timedelta(minutes=1)
LOWER, UPPER = "90% interval, lower", "90% interval, upper"


def checks(board, *names):
    """Say which panels (by title), variables and annotations a test answers for. See test_files.py."""
    return lambda test: test


def rows(table, **equal):
    return table[np.logical_and.reduce([table[column] == value for column, value in equal.items()])]


def hourly(table, column="value"):
    return table.set_index("time")[column]


def assert_draws(shown, expected, step=HOUR, atol=1e-6):
    """These series and no others, each with a null at every step that has no value."""
    drawn = {name: values for name, (_, values) in shown.series().items()}
    expected = {
        name: values.dropna().sort_index() for name, values in expected.items() if values.notna().any()
    }
    assert drawn.keys() == expected.keys()
    for name, values in drawn.items():
        assert (np.diff(values.index) == step).all(), name
        stated = values.dropna()
        assert list(stated.index) == list(expected[name].index), name
        wanted = list(expected[name])
        alike = wanted if isinstance(wanted[0], str) else pytest.approx(wanted, rel=2e-5, abs=atol)
        assert list(stated) == alike, name
    for field, _ in shown.series().values():
        assert not field.config["custom"].get("spanNulls")
        assert "noValue" not in field.config


def colours_in(shown, names):
    return {name: shown.series()[name][0].config["color"].get("fixedColor") for name in names}


def labels(shown, name):
    """A timeline's text for each value that it has."""
    field, _ = shown.series()[name]
    return {value: text for value, text in zip(field.values, field.texts, strict=True) if value is not None}


def measured_mass(network, station):
    return hourly(rows(network.readings, station=station, species="PM2.5"))


def species_counts(network):
    """Of the library's species alone."""
    filled = rows(network.filled, station=QUAY)
    profiles = rows(network.profiles, station=QUAY, library=library_of(network)[0].version)
    filled = filled[filled["species"].isin(profiles["species"])]
    return pd.crosstab(filled["time"], filled["origin"] == "filled").set_axis(["measured", "filled"], axis=1)


def library_of(network):
    """QUAY's library, by the names that users see."""

    def read(snapshot):
        library = snapshot.libraries()[rows(network.contributions, station=QUAY)["library"].iloc[-1]]
        return library, source_names(library, snapshot.decisions())

    return network.stored(QUAY, read)
