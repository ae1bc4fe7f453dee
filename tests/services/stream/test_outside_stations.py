"""An outside station through feed, broker, worker, refitter and InfluxDB."""

import os

import pandas as pd
import pytest

from support.processes import Network, assert_shows
from support.stations import ConfiguredStation

WHOLE = os.environ.get("AEROSOURCE_TEST_STATIONS", "").split()
QUICK = "window_days = 7\nwindow_runs = 10\n"
SHARE = 0.45  # of each file: Taichung ends just before its second draft


def copy_of(source, folder):
    """The start of each file, with small refits, unless the station was asked for by name."""
    folder.mkdir()
    for file in source.glob("*.csv"):
        lines = file.read_bytes().splitlines(keepends=True)
        (folder / file.name).write_bytes(b"".join(lines if WHOLE else lines[: int(len(lines) * SHARE)]))
    keys = "bayesian_days = 0\n" + ("" if WHOLE else QUICK)
    config = folder / "network.toml"
    config.write_text((source / "network.toml").read_text().replace("timezone =", keys + "timezone ="))
    return config


@pytest.mark.slow
@pytest.mark.parametrize("name", WHOLE or ["taichung"])
def test_the_stream_gives_the_embedded_runners_results(name, data, kafka, influxdb, postgresql, tmp_path):
    config = copy_of(data / name, tmp_path / "embedded")
    station = ConfiguredStation(config.parent, config, name)
    station.run()
    embedded = station.export
    assert (embedded("contributions").state == "consolidated").mean() > 0.7
    assert embedded("profiles").window_end.nunique() > 5
    assert len(embedded("episodes")) and len(embedded(first=True))

    config = copy_of(data / name, tmp_path / "streamed")
    with Network(config, kafka, influxdb, postgresql.new_database()) as network:
        services = [network.start(role).ready() for role in ("worker", "refitter")]
        assert network.start("feed", "--once").finish() == 0
        network.settle()
        assert [service.stop() for service in services] == [0, 0]
        assert_shows(network.shown("contribution"), embedded("contributions"))
        assert_shows(network.shown("species"), embedded("filled"))
        for what in ("contributions", "profiles", "episodes", "faults"):
            pd.testing.assert_frame_equal(network.export(what), embedded(what), check_exact=True)
        pd.testing.assert_frame_equal(network.export(first=True), embedded(first=True), check_exact=True)
