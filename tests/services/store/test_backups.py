"""A backup is whole, and a restore loses nothing, on either kind of store."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from aerosource import InputError, clock
from aerosource.errors import StoreChangedError
from aerosource.station.state.records import Changes
from aerosource.store import backups
from aerosource.store.influx_outbox import WHOLE
from aerosource.store.store import Store
from support.commands import says
from support.old_stores import connected, contents, copy_into_layout
from support.runs import assert_same_exports, rows_in
from support.servers.receivers import route


def stations_in(location):
    with closing(Store(str(location))) as store:
        return set(store.overview())


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "s.db"
    with closing(Store(str(path), create=True)) as store:
        store.commit("town", 0, Changes())
    return path


def test_a_store_moves_to_postgresql_and_back_row_for_row(postgresql, running, finished, tmp_path):
    url, back = postgresql.new_database(), tmp_path / "back.db"
    assert "Restored postgresql://" in says(running, "restore", tmp_path / "network.db", "--store", url)
    dump = subprocess.run([postgresql.bin / "pg_dump", "-Fc", url], check=True, capture_output=True).stdout
    with closing(Store(url)) as before:
        subprocess.run([postgresql.bin / "pg_restore", "--clean", "--dbname", url], check=True, input=dump)
        with pytest.raises(StoreChangedError):
            before.overview()
    assert "town: last written 20" in says(running, "backup", "--out", back, "--store", url)
    changed_by_a_restore = {"outbox": None, "leases": None}
    assert contents(back) | changed_by_a_restore == contents(tmp_path / "network.db") | changed_by_a_restore
    nulls = "SELECT count(left_out), count(*) FROM results"
    assert rows_in(back, nulls) == rows_in(tmp_path / "network.db", nulls)
    again = running.run(url)
    assert (again.new_readings, again.results_written) == (0, 0)
    assert_same_exports(running, url, finished)


def test_a_restored_station_reads_on_and_pages_nobody_twice(live, webhook, tmp_path):
    live.add(route("hook", webhook.url))
    with live.network() as network:
        network.backup(tmp_path / "backup.db")
        live.deliver_all_but(2)
        first, results = network.run()["town"], live.export()
        network.restore(tmp_path / "backup.db")
        assert len(live.export()) < len(results)
        assert (WHOLE,) in rows_in(tmp_path / "network.db", "SELECT day FROM outbox")
        assert network.run()["town"].new_readings == first.new_readings > 0
    assert live.export().equals(results) and webhook.titles == ["dust at town"]


def test_a_restore_drops_leases_and_old_alerts_that_were_waiting(station, small, tmp_path):
    backup = shutil.copy(small, tmp_path / "backup.db")
    with connected(backup) as connection:
        connection.exec_driver_sql(f"INSERT INTO leases VALUES ('fit', 'town', 'gone', {clock.now() + 15})")
        for name, raised in (("old", clock.now() - 86400), ("new", clock.now())):
            connection.exec_driver_sql(f"INSERT INTO alerts VALUES ('{name}', 'town', 0, '', 1, {raised})")
            connection.exec_driver_sql(f"INSERT INTO deliveries VALUES ('a', '{name}', 'waiting', NULL, 0)")
    says(station, "restore", backup)
    states = dict(rows_in(tmp_path / "network.db", "SELECT alert, state FROM deliveries"))
    assert states == {"old": "expired", "new": "waiting"}
    assert not rows_in(tmp_path / "network.db", "SELECT * FROM leases")


def test_a_backup_is_of_one_moment_and_a_restore_stops_others_and_keeps_their_work(
    station, store, location, tmp_path
):
    store.commit("town", 0, Changes())

    def write_meanwhile(*_):
        if "late" not in store.overview():
            store.commit("late", 0, Changes())
            with store.database.writing() as connection:  # the first and the last table to be copied
                connection.exec_driver_sql("INSERT INTO usuals VALUES ('late', '', '')")

    with station.network(location) as network:
        backup = network.backup(tmp_path / "b" / "backup.db", on_progress=write_meanwhile).path
        assert not rows_in(backup, "SELECT * FROM usuals") and list(backup.parent.iterdir()) == [backup]
        before = backup.read_bytes()
        kept = network.restore(backup).kept
    for call in (store.overview, lambda: store.commit("town", 1, Changes())):
        with pytest.raises(StoreChangedError):
            call()
    store.close()
    assert (stations_in(location), stations_in(kept)) == ({"town"}, {"town", "late"})
    assert backup.read_bytes() == before


def test_a_restore_that_fails_midway_leaves_the_store_and_its_users_alone(station, store, location, small):
    store.commit("other", 0, Changes())

    def interrupt(phase, *_):
        if phase.startswith("restoring") or "://" not in location:
            raise KeyboardInterrupt

    with station.network(location) as network, pytest.raises(KeyboardInterrupt):
        network.restore(small, on_progress=interrupt)
    assert set(store.overview()) == {"other"} and not list(station.folder.glob(".*"))


def test_a_backup_onto_a_full_disk_leaves_no_file(finished, tmp_path, monkeypatch):
    def on_a_small_disk(connection, layout, build=backups.build_layout):
        build(connection, layout)
        connection.exec_driver_sql("PRAGMA max_page_count = 100")

    monkeypatch.setattr(backups, "build_layout", on_a_small_disk)
    done = finished("backup", "--out", tmp_path / "backup.db")
    assert done.status == 2 and "disk is full" in done.text and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "out", ["network.db", "network.db-wal", "network.feed.db", "network.toml", "town/site.csv", "earlier.db"]
)
def test_a_backup_overwrites_nothing(station, small, out):
    for name in ("network.db", "earlier.db"):
        shutil.copy(small, station.folder / name)
    before = {each: each.read_bytes() for each in station.folder.rglob("*") if each.is_file()}
    done = station("backup", "--out", station.folder / out)
    assert done.status == 2 and "choose another name" in done.text
    assert {each: each.read_bytes() for each in station.folder.rglob("*") if each.is_file()} == before


def test_a_backup_is_not_named_as_another_format(finished, tmp_path):
    done = finished("backup", "--out", tmp_path / "store.sql.gz")
    assert done.status == 2 and "end the name in .db" in done.text


def test_an_older_layout_is_backed_up_as_it_is_and_migrated_when_restored(station, small, tmp_path):
    copy_into_layout("0001", small, old := tmp_path / "old.db")
    before = old.read_bytes()
    with station.network(old) as network:
        assert network.backup(tmp_path / "backup.db").layout == "0001"
    with station.network() as network:
        assert network.restore(tmp_path / "backup.db").migrated_from == "0001"
    assert old.read_bytes() == before and stations_in(tmp_path / "network.db") == {"town"}
    assert rows_in(tmp_path / "backup.db", "SELECT * FROM alembic_version") == [("0001",)]


def changed(sql):
    def change(path):
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(sql)

    return change


def with_a_wrong_index(path):
    path.write_bytes(path.read_bytes().replace(b"town", b"tawn", 1))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "there is no file"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_text("time,Fe\n" * 100), "not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:-5000]), "is damaged"),
        (with_a_wrong_index, "is damaged: row 1 missing from index"),
        (changed("DROP TABLE log"), "lacks the column log.station"),
        (changed("DROP TABLE alembic_version"), "something else"),
        (changed("UPDATE alembic_version SET version_num = '9999'"), "newer aerosource"),
        (changed("UPDATE stations SET station = 'elsewhere'"), "none of the stations .* It has elsewhere"),
    ],
    ids=range(9),
)
def test_a_bad_backup_is_refused_before_the_store_is_touched(station, small, tmp_path, spoil, cause):
    for name in ("network.db", "backup.db"):
        shutil.copy(small, tmp_path / name)
    spoil(tmp_path / "backup.db")
    before = {each: each.is_file() and each.read_bytes() for each in tmp_path.iterdir()}
    with station.network() as network, pytest.raises(InputError, match=cause):
        network.restore(tmp_path / "backup.db")
    assert {each: each.is_file() and each.read_bytes() for each in tmp_path.iterdir()} == before


def test_a_ruined_store_is_restored_with_its_mode_and_kept(station, small, tmp_path):
    (store := tmp_path / "network.db").write_text("ruined" * 100)
    store.chmod(0o640)
    assert "the store itself" in station("restore", store).text
    assert "alerts of the last 6 hours may come again" in says(station, "restore", small)
    (kept,) = tmp_path.glob("network.before-restore-*")
    assert kept.read_text() == "ruined" * 100
    assert stations_in(store) == {"town"} and store.stat().st_mode & 0o777 == 0o640
