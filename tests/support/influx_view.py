"""A station whose results go to an InfluxDB."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pandas as pd
import pytest

from aerosource.outputs.influx import background
from aerosource.outputs.influx.points import OF_A_STATION
from support.processes import influx_settings, shown_in

PATIENCE = 60  # s


class View:
    def __init__(self, station, influxdb, monkeypatch, database=None):
        self.influxdb, self.database = influxdb, database or uuid.uuid4().hex
        monkeypatch.setenv("AEROSOURCE_INFLUXDB_TOKEN", influxdb.token)
        station.config.write_text(station.config.read_text() + influx_settings(influxdb, self.database))

    def __getitem__(self, measurement):
        return shown_in(self.influxdb, self.database, measurement)

    def count(self, measurement, field="state"):
        if {"name": self.database} not in self.influxdb.query(None, "SHOW DATABASES"):
            return 0
        found = self.influxdb.query(self.database, f'SELECT count("{field}") FROM "{measurement}"')
        return sum(each["count"] for each in found)

    def assert_a_rebuild_changes_nothing(self, station):
        before = {name: self[name] for name in OF_A_STATION}
        with station.open() as town:
            town.rebuild_influxdb()
        for name, table in before.items():
            pd.testing.assert_frame_equal(self[name], table, check_exact=True)


@contextmanager
def following(station):
    """Keep the station running in a thread, with hardly a pause between tries. It stops on a failure too."""
    stop = threading.Event()
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as pool:
        for pause in ("RETRY_AFTER", "AFTER_A_SETUP_ERROR"):
            patch.setattr(background, pause, 0.02)
        running = pool.submit(station.run, follow=True, stop=stop)
        try:
            yield
        finally:
            stop.set()
            running.result(PATIENCE)
