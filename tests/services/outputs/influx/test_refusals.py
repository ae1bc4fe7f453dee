"""What InfluxDB refuses is told, and nothing else is lost. Version 1 is real; 2 and 3 are imitated."""

import re
import shutil
import uuid
from contextlib import closing

import pytest
from sqlalchemy import select

from aerosource import InputError, RunError
from aerosource.api.connection import Connection
from aerosource.api.upkeep import influx_sender
from aerosource.config.servers import InfluxSettings
from aerosource.errors import ServerError
from aerosource.outputs.influx.client import Influx, NoDatabaseError, NotAllowedError, SetupError
from aerosource.outputs.influx.protocol import Point, series
from aerosource.store import schema
from aerosource.store.store import Store
from support.influx_view import PATIENCE, View, following
from support.processes import wait_for
from support.servers.influxdb import InfluxDBAddress
from support.servers.later_influxdb import InfluxDB2, InfluxDB3, failed_statement
from support.stations import SimulatedStation

POINTS = [Point(series("hour", station="town"), 3600 * n, {"mass": n}) for n in range(1000)]
LINES = {point.line for point in POINTS}


@pytest.fixture(scope="module")
def _two_days(tmp_path_factory):
    station = SimulatedStation(tmp_path_factory.mktemp("two-days"))
    station.deliver(2)
    station.run()
    return station


@pytest.fixture
def young(_two_days, tmp_path):
    """A station with no library yet, so that its only points are those of its instruments."""
    shutil.copytree(_two_days.folder, tmp_path, dirs_exist_ok=True)
    return SimulatedStation(tmp_path)


@pytest.fixture
def two():
    with closing(InfluxDB2()) as server:
        yield server


@pytest.fixture
def client(two):
    with closing(Influx(InfluxSettings(url=two.url, database="air"))) as influx:
        yield influx


def outbox_of(station):
    with station.network() as network:
        location = network.migrate().store
    with closing(Store(location)) as store, store.database.reading() as connection:
        return sorted(connection.execute(select(schema.outbox)).all())


def send_a_point(station):
    with closing(Connection(station.config)) as connection, closing(influx_sender(connection, [])) as sender:
        sender.send_point(POINTS[0])


def test_a_line_that_version_2_cannot_parse_takes_no_other_with_it(young, two, monkeypatch):
    View(young, two, monkeypatch)
    young.run()
    every, two.lines = two.lines, set()
    two.unparsable = sorted(every)[70]
    done = young("influxdb rebuild")
    assert two.lines == every - {two.unparsable}
    assert done.status != 0 and f"unable to parse '{two.unparsable}'" in done.text
    assert not outbox_of(young)


def test_a_name_that_a_refusal_quotes_is_not_taken_for_its_cause(client, two):
    two.unparsable = "database"
    odd = Point(series("hour", station="x"), 0, {"text": "partial write: database not found"})
    client.write([*POINTS[:9], odd])
    assert (len(two.lines), client.refused_writes) == (9, 1)


@pytest.mark.parametrize("status", [413, None], ids=["413", "hanging up"])
def test_requests_are_cut_down_until_they_arrive(client, two, status):
    two.answers["/write"] = lambda body: (status, "<h1>Too Large</h1>") if body.count("\n") > 300 else None
    if status is None:
        for _ in range(2):
            with pytest.raises(ServerError, match="cannot be reached"):
                client.write(POINTS)
    client.write(POINTS)
    assert (two.lines, client.refused_writes) == (LINES, 0)
    two.requests.clear()
    client.write(POINTS)
    assert len(two.requests) <= 6


V2_PARTIAL = "failure writing points to database: partial write: "
TOO_OLD = "dropped 3 points outside retention policy of duration 1h0m0s"


@pytest.mark.parametrize(
    ("status", "message", "refused"),
    [
        (422, f"{V2_PARTIAL}field type conflict: input field", 1),
        (422, f"{V2_PARTIAL}{TOO_OLD} - oldest point", 0),
        (400, f"partial write: {TOO_OLD} and 2 points outside write window", 1),
        (400, "partial write: max-values-per-tag limit exceeded (100000/100000)", 1),
        (400, "partial write: unable to parse 'hour': missing fields dropped=0", 1),
        (
            500,
            "unexpected error writing points to database: partial write: points beyond retention policy",
            0,
        ),
    ],
)
def test_a_partial_write_is_told_and_not_repeated(client, two, caplog, status, message, refused):
    two.answers["/write"] = lambda _: (status, {"message": message})
    client.write(POINTS)
    assert (two.requests, client.refused_writes) == (["/write"], refused)
    assert (message if refused else "older than the retention period of 'air'") in caplog.text


@pytest.mark.parametrize(
    ("path", "answer", "kind", "said"),
    [
        ("/write", (400, {"error": "partial write: shard 7 is pending deletion"}), ServerError, "shard 7"),
        ("/write", (500, {"error": "engine: cache-max-memory-size exceeded"}), ServerError, "cache-max"),
        ("/write", (500, {"error": "timeout"}), ServerError, "500: timeout"),
        ("/write", (400, {"message": "missing db"}), ServerError, "missing db"),
        ("/write", (429, "slow down"), ServerError, "429: slow down"),
        ("/write", (502, "<h1>Bad Gateway</h1>"), ServerError, "502"),
        ("/write", (200, "<h1>Sign in</h1>"), SetupError, "check [influxdb] url"),
        ("/write", (301, ""), SetupError, "check [influxdb] url"),
        (
            "/write",
            (403, {"message": "insufficient permissions for write"}),
            NotAllowedError,
            "read and write",
        ),
        ("/write", (404, {"message": "no dbrp mapping found"}), NoDatabaseError, "dbrp create"),
        ("/write", (404, {"message": "bucket not found"}), NoDatabaseError, "create that bucket"),
        ("/write", (500, {"error": "retention policy not found: a"}), NoDatabaseError, "default retention"),
        ("/query", (401, {"message": "Unauthorized"}), NotAllowedError, "AEROSOURCE_INFLUXDB_TOKEN"),
        ("/query", (404, "404 page not found"), SetupError, "check [influxdb] url"),
        ("/query", (200, '{"results":[{"sta'), SetupError, "check [influxdb] url"),
        ("/query", failed_statement("insufficient permissions"), NotAllowedError, "read and write"),
        (
            "/query",
            failed_statement("default retention policy not set for: air"),
            NoDatabaseError,
            "--default",
        ),
    ],
)
def test_any_other_answer_keeps_the_points_waiting_and_says_why(client, two, path, answer, kind, said):
    two.answers[path] = lambda _: answer
    with pytest.raises(ServerError, match=re.escape(said)) as raised:
        client.check()
        client.write(POINTS)
    assert (raised.type, client.refused_writes) == (kind, 0)


@pytest.mark.parametrize("mapping_remains", [False, True])
def test_a_lost_bucket_is_queued_once_and_filled_when_it_is_made(
    young, two, monkeypatch, caplog, mapping_remains
):
    View(young, two, monkeypatch)
    young.run()
    every, two.lines = two.lines, None
    if mapping_remains:
        two.answers["/query"] = lambda _: (200, {})
    two.requests.clear()
    with following(young):
        wait_for(lambda: "create that bucket" in caplog.text, "the remedy", PATIENCE)
        queued, tries = outbox_of(young), two.requests.count("/ping")
        wait_for(lambda: two.requests.count("/ping") > tries + 3, "further tries", PATIENCE)
        assert outbox_of(young) == queued != []
        assert ("/write" in two.requests) == mapping_remains
        two.lines = set()
        wait_for(lambda: two.lines >= every, "the results", PATIENCE)
    assert caplog.text.count("wait in the outbox") == 1


def test_a_database_that_its_user_may_not_create_is_filled_once_it_exists(young, influxdb, monkeypatch):
    user = InfluxDBAddress(influxdb.url, f"u{uuid.uuid4().hex}", "a-password")
    influxdb.query(None, f"CREATE USER {user.username} WITH PASSWORD '{user.token}'")
    view = View(young, user, monkeypatch)
    for _ in range(2):  # the second time, all has been sent before
        with pytest.raises(ServerError, match=f"has no database or bucket '{view.database}'"):
            send_a_point(young)
        influxdb.query(None, f'CREATE DATABASE "{view.database}"')
        with pytest.raises(RunError, match=r"403.* read and write"):
            young.run()
        influxdb.query(None, f'GRANT WRITE ON "{view.database}" TO {user.username}')
        young.run()
        assert len(influxdb.query(view.database, "SELECT coverage FROM instrument")) >= 4 * 48
        influxdb.query(None, f'DROP DATABASE "{view.database}"')


def test_a_run_of_one_station_that_makes_the_database_has_the_others_sent_again(young, influxdb, monkeypatch):
    settings = young.config.read_text()
    young.config.write_text(settings + settings.replace("stations.town", "stations.other"))
    view = View(young, influxdb, monkeypatch)
    young.run()
    before = view.count("instrument", "coverage")
    influxdb.query(None, f'DROP DATABASE "{view.database}"')
    with young.open() as town:
        town.rebuild_influxdb()
    young.run()
    assert view.count("instrument", "coverage") == before


def test_version_1_takes_the_points_beside_one_of_another_type(influxdb, monkeypatch):
    monkeypatch.setenv("AEROSOURCE_INFLUXDB_TOKEN", influxdb.token)
    settings = InfluxSettings(url=influxdb.url, database=uuid.uuid4().hex, username=influxdb.username)
    with closing(Influx(settings)) as influx:
        assert influx.create_database()
        influx.write([Point("hour", 0, {"mass": "text"})])
        influx.write([POINTS[0], Point("other", 0, {"mass": 1})])
        assert influx.refused_writes == 1 and "field type conflict" in influx.refusal
    assert influxdb.query(settings.database, "SELECT mass FROM other") == [{"time": 0, "mass": 1}]


def test_hours_beyond_the_retention_period_are_told_once_and_fail_no_run(
    young, influxdb, monkeypatch, caplog
):
    view = View(young, influxdb, monkeypatch)
    influxdb.query(None, f'CREATE DATABASE "{view.database}" WITH DURATION 1d')
    young.run()
    assert caplog.text.count("older than the retention period") == 1


@pytest.mark.parametrize("has_database", [False, True])
@pytest.mark.parametrize("ping", [None, (403, ""), (204, "")], ids=["core", "database token", "cloud"])
def test_version_3_is_refused_before_anything_is_done(station, monkeypatch, ping, has_database):
    with closing(InfluxDB3()) as three:
        three.answers["/ping"], three.lines = lambda _: ping, set() if has_database else None
        View(station, three, monkeypatch)
        with pytest.raises(InputError, match=r"is version 3.*cannot delete points.*InfluxDB 1 or 2"):
            station.run()
    assert "/write" not in three.requests


def test_a_server_that_turns_out_to_be_version_3_is_sent_nothing(young, monkeypatch, caplog):
    with closing(InfluxDB3()) as three:
        three.answers = dict.fromkeys(["/ping", "/query"], lambda _: (503, "starting"))
        View(young, three, monkeypatch)
        with following(young):
            wait_for(lambda: "503: starting" in caplog.text, "the outage", PATIENCE)
            three.answers = {}
            wait_for(lambda: "is version 3" in caplog.text, "the refusal", PATIENCE)
    assert "/write" not in three.requests and outbox_of(young)


def test_a_server_that_only_pretends_to_delete_is_refused(young, two, monkeypatch):
    two.answers["/query"] = lambda _: (200, {"results": [{"series": [{"values": [["_internal"]]}]}]})
    View(young, two, monkeypatch)
    with pytest.raises(InputError, match="only imitates InfluxDB"):
        young.run()
