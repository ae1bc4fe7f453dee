import os
import uuid
from contextlib import closing
from functools import partial
from unittest.mock import patch

import pytest

from aerosource.config.servers import InfluxSettings
from aerosource.outputs.grafana.dashboards import dashboards
from aerosource.outputs.influx.client import Influx
from aerosource.outputs.influx.protocol import Point, series
from support import servers
from support.grafana.network import (
    DAY,
    END,
    QUAY,
    START,
    Network,
)
from support.grafana.viewer import Library, View
from support.processes import influx_settings

GRAFANA = "12.4.10"  # npm's newest of the minor version in deploy/compose.yaml


@pytest.fixture(scope="session")
def grafana_tools():
    with servers.needed():
        return servers.fetch.npm(
            "grafana", f"@grafana/schema@{GRAFANA}", f"@grafana/data@{GRAFANA}", "typescript@5.9.3"
        )


@pytest.fixture(scope="session")
def boards():
    """Tests must not change them."""
    return dashboards("aerosource")


@pytest.fixture(scope="session")
def database(influxdb):
    name = f"dashboards_{uuid.uuid4().hex}"
    influxdb.query(None, f"CREATE DATABASE {name}")
    yield name
    influxdb.query(None, f"DROP DATABASE {name}")


@pytest.fixture(scope="session")
def write(influxdb, database):
    with patch.dict(os.environ, AEROSOURCE_INFLUXDB_TOKEN=influxdb.token):
        influx = Influx(InfluxSettings(url=influxdb.url, database=database, username=influxdb.username))
    with closing(influx):
        yield influx.write


@pytest.fixture(scope="session")
def network(influxdb, database, write, tmp_path_factory):
    with patch.dict(os.environ, AEROSOURCE_INFLUXDB_TOKEN=influxdb.token):
        network = Network(tmp_path_factory.mktemp("network"), influx_settings(influxdb, database))
    write(list(second_model(partial(influxdb.query, database))))
    return network


def second_model(query):
    """Copies of the results with other values, which show up in any query that forgets the model."""
    for measurement in ("contribution", "category", "hour", "refit", "profile", "drift"):
        for row in query(f'SELECT * FROM "{measurement}"'):
            keys = (
                "station",
                "source",
                "instrument",
                "species",
                "category" if measurement == "category" else "",
            )
            tags = {key: row.pop(key) for key in keys if key in row}
            time, _ = row.pop("time"), row.pop("model")
            fields = {key: value for key, value in row.items() if value is not None}
            for key in fields.keys() - {"colour", "tracer", "end", "complete"}:
                fields[key] = "zz" if isinstance(fields[key], str) else 2 * abs(fields[key]) + 1
            yield Point(series(measurement, model="bamf-hs", **tags), time, fields)


@pytest.fixture(scope="session")
def library(grafana_tools):
    library = Library(grafana_tools)
    with library.process:
        yield library


@pytest.fixture(scope="session")
def view(library, influxdb, database, boards, network):
    def opened(board, start=START - DAY, end=END + DAY, **chosen):
        return View(library, influxdb, database, boards[board], start, end, **{"station": QUAY} | chosen)

    return opened
