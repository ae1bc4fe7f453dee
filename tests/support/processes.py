"""A network's real processes on loopback, for tests and benchmarks."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from kafka import KafkaProducer

from aerosource import open_network
from aerosource.config import load_settings
from aerosource.config.servers import KafkaSettings
from aerosource.store.influx_outbox import InfluxOutbox
from aerosource.store.store import Store
from aerosource.stream.broker import Broker
from aerosource.stream.message import encode
from support.commands import command
from support.servers.process import free_port
from support.stations import read_export

TIMEOUT = int(os.environ.get("AEROSOURCE_TEST_PATIENCE", 300))  # s


def wait_for(condition, what, timeout=TIMEOUT):
    """Looks less often as time passes, since looking takes the processor from those it waits for."""
    began = time.monotonic()
    while not (found := condition()):
        waited = time.monotonic() - began
        assert waited < timeout, f"never happened: {what() if callable(what) else what}"
        time.sleep(min(0.1 + waited / 30, 1))
    return found


def make_topic(kafka, name, configs=None, partitions=1):
    """As somebody else would, with the broker's defaults."""
    layout = {
        "num_partitions": partitions,
        "configs": {key: str(each) for key, each in (configs or {}).items()},
    }
    with kafka.admin() as admin:
        admin.create_topics({name: layout | {"replication_factor": -1}}, wait_for_metadata=True)


def influx_settings(influxdb, database):
    user = f'username = "{influxdb.username}"\n' if influxdb.username else ""
    return f'\n[influxdb]\nurl = "{influxdb.url}"\ndatabase = {json.dumps(database)}\n{user}'


def shown_in(influxdb, database, measurement):
    """All that InfluxDB holds of a measurement, in a fixed order."""
    if {"name": database} not in influxdb.query(None, "SHOW DATABASES"):
        return pd.DataFrame()
    table = pd.DataFrame(influxdb.query(database, f'SELECT * FROM "{measurement}"'))
    if table.empty:
        return table
    table = table.dropna(axis=1, how="all").assign(time=pd.to_datetime(table.time, unit="s", utc=True))
    keys = [key for key in ("station", "time", "source", "instrument", "species") if key in table]
    return table.sort_values(keys, ignore_index=True)


def assert_shows(shown, exported):
    """InfluxDB's points are an export's rows, to the export's six digits."""
    columns = [name for name in exported if name in shown and name != "time"]
    assert {"station", "value", "lower", "upper"} <= set(columns)
    keys = [key for key in ("station", "time", "source", "instrument", "species") if key in exported]
    exported = exported.sort_values(keys, ignore_index=True)
    assert shown.time.tolist() == exported.time.tolist()
    if "reason" in columns:
        exported["reason"] = exported.reason.astype("str").fillna("")
    pd.testing.assert_frame_equal(shown[columns], exported[columns], check_dtype=False, rtol=1e-5, atol=0)


class Process:
    def __init__(self, network, role, options):
        self.role, self.port = role, free_port()
        self._log = network.folder / f"{role}-{len(network.processes)}.log"
        words = [sys.executable, "-m", "aerosource", role, network.config, "--port", self.port, *options]
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                list(map(str, words)), env=os.environ | network.environment, stdout=log, stderr=log
            )

    @property
    def log(self):
        return self._log.read_text()

    def entries(self, message):
        """Every line must be JSON."""
        lines = self.log.rpartition("\n")[0].splitlines()
        assert not (plain := [line for line in lines if not line.startswith("{")]), "\n".join(plain)
        return [entry for entry in map(json.loads, lines) if entry["message"] == message]

    def get(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=60) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def listeners(self):
        """The addresses on which it listens, as Linux writes them."""
        own = {link.readlink().name for link in Path(f"/proc/{self.popen.pid}/fd").iterdir() if link.exists()}
        rows = [
            row.split() for table in Path("/proc/net").glob("tcp*") for row in table.read_text().splitlines()
        ]
        return {row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own}

    def metric(self, name):
        found = re.search(rf"^{re.escape(name)} (\S+)$", self.get("/metrics")[1], re.MULTILINE)
        return found and float(found[1])

    def wait_for(self, condition, what, timeout=TIMEOUT):
        def holds():
            assert self.popen.poll() is None, self.log
            return condition()

        return wait_for(holds, lambda: f"{what}\n{self.log[-5000:]}", timeout)

    def ready(self):
        self.wait_for(lambda: self.get("/ready")[0] == 200, "ready")
        return self

    def finish(self):
        return self.popen.wait(TIMEOUT)

    def stop(self):
        self.popen.send_signal(signal.SIGTERM)
        return self.popen.wait(30)

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Network(ExitStack):
    """Adds servers to the settings in `config`, under names of its own."""

    def __init__(self, config, kafka, influxdb, store, kafka_keys="partitions = 4\n"):
        super().__init__()
        self.config, self.folder, self.kafka, self.influxdb = config, config.parent, kafka, influxdb
        self.name = f"test-{uuid.uuid4().hex[:8]}"
        self.store, self.processes = str(store), []
        self.environment = {"AEROSOURCE_STORE": self.store, "AEROSOURCE_INFLUXDB_TOKEN": influxdb.token}
        servers = (
            f'\n[kafka]\nbootstrap = "{kafka.bootstrap}"\ntopic = "{self.name}"\ngroup = "{self.name}"\n'
        )
        config.write_text(config.read_text() + servers + kafka_keys + influx_settings(influxdb, self.name))

    def start(self, role, *options):
        self.processes.append(process := Process(self, role, options))
        self.callback(process.popen.wait)
        self.callback(process.popen.kill)
        return process

    def __call__(self, verb, *words):
        with patch.dict(os.environ, self.environment):
            return command(*verb.split(), self.config, *words)

    @contextmanager
    def open(self):
        with patch.dict(os.environ, self.environment), open_network(self.config) as network:
            yield network

    def export(self, what="contributions", **options):
        with self.open() as network:
            return read_export(network, self.folder / "exported.out", what, **options)

    def shown(self, measurement):
        return shown_in(self.influxdb, self.name, measurement)

    def publish(self, messages, **more):
        """As a logger would: pairs of key and value."""
        options = {"bootstrap_servers": self.kafka.bootstrap, "enable_idempotence": False, "acks": "all"}
        with closing(KafkaProducer(**options, **more)) as producer:
            for receipt in [producer.send(self.name, value, key) for key, value in messages]:
                receipt.get(60)

    def send(self, station, readings):
        self.publish((station.encode(), encode(station, reading)) for reading in readings)

    def published(self):
        """Every pair of key and value on the topic."""
        with self._broker() as broker:
            extents = broker.extents(self.name, broker.ends(self.name)).items()
            return [(each.key, each.value) for place in extents for each in broker.read(self.name, *place)]

    def unread(self):
        """Messages beyond the group's committed offsets."""
        with self._broker() as broker:
            extents = broker.extents(self.name, broker.ends(self.name))
            with broker.admin() as admin:
                marks = admin.list_group_offsets(self.name)[self.name]
        taken = {where.partition: mark.offset for where, mark in marks.items()}
        return sum(held.stop - max(taken.get(each, 0), held.start) for each, held in extents.items())

    def _broker(self):
        return closing(Broker(KafkaSettings(bootstrap=self.kafka.bootstrap), "test"))

    def logs(self):
        return "\n".join(f"--- {each.role}\n{each.log[-3000:]}" for each in self.processes)

    def settle(self, timeout=TIMEOUT):
        """Wait until every message is taken, no station has work, and InfluxDB has been told."""
        stations = load_settings(self.config).stations
        if any(each.role == "worker" for each in self.processes):
            wait_for(lambda: not self.unread(), lambda: f"all messages taken\n{self.logs()}", timeout)
        with closing(Store(self.store)) as store, closing(InfluxOutbox(store.database, stations)) as outbox:

            def at_rest():
                before = store.overview()
                busy = store.overdue(time.time() + 5) or store.count_due(stations) or outbox.depth()
                return not busy and store.overview() == before

            wait_for(at_rest, lambda: f"no work left: {store.overview()}\n{self.logs()}", timeout)
