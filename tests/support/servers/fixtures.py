"""The servers as pytest fixtures."""

import os
from contextlib import ExitStack, closing
from functools import cached_property

import pytest

from support.servers import needed
from support.servers.cmdstan import environment
from support.servers.influxdb import InfluxDB, InfluxDBAddress
from support.servers.kafka import Kafka, KafkaAddress
from support.servers.postgresql import PostgreSQL, PostgreSQLAddress
from support.servers.receivers import Mailbox, Webhook


class OwnServers(ExitStack):
    """Servers that each start when first asked for, so a test pays only for those it uses."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    @cached_property
    def kafka(self):
        return self._start(Kafka)

    @cached_property
    def influxdb(self):
        return self._start(InfluxDB)

    @cached_property
    def postgresql(self):
        return self._start(PostgreSQL)

    def _start(self, server):
        with needed():
            return self.enter_context(server(self._folder / server.__name__.lower()))


@pytest.fixture
def own_servers(tmp_path_factory):
    """Servers that this test alone uses, and may stop and start."""
    with OwnServers(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


@pytest.fixture(scope="session")
def _shared_servers(tmp_path_factory):
    with OwnServers(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


@pytest.fixture(scope="session")
def kafka(_shared_servers):
    if bootstrap := os.environ.get("AEROSOURCE_TEST_KAFKA"):
        return KafkaAddress(bootstrap)
    return _shared_servers.kafka


@pytest.fixture
def own_kafka(_shared_servers):
    """A broker that this test may stop and start. It is slow to make, so the next test gets it too."""
    yield _shared_servers.kafka
    _shared_servers.kafka.start()


@pytest.fixture(scope="session")
def influxdb(_shared_servers):
    if url := os.environ.get("AEROSOURCE_TEST_INFLUXDB"):
        username = os.environ.get("AEROSOURCE_TEST_INFLUXDB_USERNAME", "")
        return InfluxDBAddress(url, username, os.environ.get("AEROSOURCE_TEST_INFLUXDB_TOKEN", ""))
    return _shared_servers.influxdb


@pytest.fixture(scope="session")
def postgresql(_shared_servers):
    if url := os.environ.get("AEROSOURCE_TEST_POSTGRESQL"):
        return PostgreSQLAddress(url)
    return _shared_servers.postgresql


@pytest.fixture
def cmdstan(monkeypatch):
    with needed():
        for name, value in environment().items():
            monkeypatch.setenv(name, value)


@pytest.fixture
def webhook():
    with closing(Webhook()) as server:
        yield server


@pytest.fixture
def mailbox():
    with closing(Mailbox()) as server:
        yield server
