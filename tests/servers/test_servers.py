"""What other tests rely on the servers to do."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psycopg
import pytest

from support.servers import fetch
from support.servers.influxdb import InfluxDBAddress, QueryError


def test_influxdb_keeps_points_through_an_outage(own_servers):
    influxdb = own_servers.influxdb
    influxdb.query(None, "CREATE DATABASE air")
    url = f"{influxdb.url}/write?db=air&precision=s&u={influxdb.username}&p={influxdb.token}"
    points = "\n".join(f"mass,station=a value=1.5 {second}" for second in range(12_000))
    urllib.request.urlopen(url, points.encode()).close()
    influxdb.stop()
    influxdb.start()
    rows = influxdb.query("air", "SELECT value FROM mass GROUP BY station")
    assert rows == [{"station": "a", "time": second, "value": 1.5} for second in range(12_000)]


def test_influxdb_errors_are_raised(influxdb):
    with pytest.raises(QueryError, match="not found"):
        influxdb.query("absent", "SELECT * FROM mass")
    with pytest.raises(QueryError, match="401"):
        InfluxDBAddress(influxdb.url, influxdb.username, "wrong").query(None, "SHOW DATABASES")


def test_postgresql_keeps_rows_through_a_crash(own_servers):
    url = own_servers.postgresql.new_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE hours AS SELECT 7")
    own_servers.postgresql.stop()
    own_servers.postgresql.start()
    assert "automatic recovery" in own_servers.postgresql.log.read_text()
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT * FROM hours").fetchall() == [(7,)]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(url, password="wrong")


def test_servers_end_when_the_test_run_is_killed(tmp_path, influxdb, postgresql):
    script = """
import os, signal
from support import servers
for kind in servers.InfluxDB, servers.PostgreSQL:
    server = kind(kind.__name__)
    server.start()
    print(server.port, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""
    # A killed run cannot remove PostgreSQL's temporary folder, which its user has to reach.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "TMPDIR": scratch}
        run = subprocess.run(
            [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True
        )
        ports = [int(port) for port in run.stdout.split()]
        assert len(ports) == 2, run.stderr
        deadline = time.monotonic() + 10
        for port in ports:
            with pytest.raises(ConnectionError):
                while time.monotonic() < deadline:
                    socket.create_connection(("127.0.0.1", port)).close()
                    time.sleep(0.05)


def test_a_missing_installer_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(fetch, "ROOT", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(fetch.Unavailable, match="cannot fetch etcd: micromamba is not on the path"):
        fetch.conda("etcd", "etcd")
