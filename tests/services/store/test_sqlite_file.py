"""A store's file is deleted, replaced, overwritten or read-only."""

import shutil
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import insert

from aerosource import InputError
from aerosource.api.run import Following
from aerosource.errors import StoreChangedError
from aerosource.station.state.records import Changes
from aerosource.store import schema
from aerosource.store.spool import Spool
from aerosource.store.store import Store
from support.old_stores import copy_into_layout
from support.permissions import as_a_plain_user
from support.processes import TIMEOUT, wait_for
from support.runs import rows_in


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A closed store of the station "first"."""
    path = tmp_path_factory.mktemp("first") / "s.db"
    with closing(Store(str(path), create=True)) as store:
        store.commit("first", 0, Changes())
    return path


@pytest.fixture
def path(first, tmp_path):
    (tmp_path / "live #1?").mkdir()
    return Path(shutil.copy(first, tmp_path / "live #1?"))


@pytest.fixture
def busy(path):
    """The store, open, with two more stations. The last is only in its log."""
    with closing(Store(str(path))) as store:
        store.commit("second", 0, Changes())
        store.commit("third", 0, Changes())
        yield store


def stations_in(path):
    """As plain SQLite sees it, which knows nothing of whose log lies beside it."""
    assert rows_in(path, "PRAGMA integrity_check") == [("ok",)]
    return {name for (name,) in rows_in(path, "SELECT station FROM stations")}


def opened(path):
    with closing(Store(str(path))) as store:
        return set(store.overview())


def as_if_killed(path, folder):
    return shutil.copytree(path.parent, folder) / path.name


def move_in(backup, path):
    Path(shutil.copy(backup, path.with_name("moving"))).replace(path)


ALL = {"first", "second", "third"}
EITHER_WAY = pytest.mark.parametrize("put", [move_in, shutil.copyfile])


@pytest.mark.parametrize(
    "slip",
    [Path.unlink, lambda path: shutil.rmtree(path.parent), lambda path: path.write_bytes(b"")],
    ids=["file", "folder", "emptied"],
)
def test_a_deleted_store_takes_no_commit_and_gives_no_answer(busy, path, slip):
    slip(path)
    for call in (lambda: busy.commit("late", 0, Changes()), busy.overview):
        with pytest.raises(StoreChangedError, match=r"was (deleted|overwritten)"):
            call()
    busy.close()
    assert not path.exists() or not path.stat().st_size


@EITHER_WAY
@pytest.mark.parametrize("then", ["commit", "close", "open"])
def test_a_backup_that_is_put_over_an_open_store_stays_as_it_is(busy, path, first, put, then):
    put(first, path)
    if then == "commit":
        with pytest.raises(StoreChangedError, match=r"was (replaced|overwritten)"):
            busy.commit("late", 0, Changes())
    if then == "open":
        assert opened(path) == {"first"}
    busy.close()
    assert path.read_bytes() == first.read_bytes() and stations_in(path) == {"first"}


@EITHER_WAY
def test_a_transaction_that_is_under_way_does_not_land(busy, path, first, put):
    with pytest.raises(StoreChangedError), busy.database.writing() as connection:
        connection.execute(insert(schema.stations), {"station": "late", "sequence": 1})
        put(first, path)
    busy.close()
    assert stations_in(path) == {"first"}


def test_a_connection_that_outlives_its_store_does_not_write_the_log_into_a_copy(busy, path, first):
    with pytest.raises(StoreChangedError), busy.database.reading() as connection:
        straggler = connection.connection.driver_connection
        shutil.copyfile(first, path)
        busy.close()
    straggler.close()
    assert path.read_bytes() == first.read_bytes()


def test_a_process_that_has_written_nothing_notices_a_copy_too(busy, path, first):
    busy.close()
    with closing(Store(str(path))) as idle:
        assert set(idle.overview()) == ALL
        shutil.copyfile(first, path)
        with pytest.raises(StoreChangedError, match="overwritten"):
            idle.commit("late", 0, Changes())
    assert stations_in(path) == {"first"}


@pytest.mark.parametrize("how", ["copy", "vacuum", "backup"])
def test_the_log_of_a_killed_process_is_kept_from_a_backup(busy, path, first, tmp_path, how, caplog):
    backup = first if how == "copy" else tmp_path / "backup.db"
    with closing(sqlite3.connect(path)) as live:
        busy.commit("third", 1, Changes())
        if how == "vacuum":
            live.execute("VACUUM INTO ?", [str(backup)])
        if how == "backup":
            with closing(sqlite3.connect(backup)) as copy:
                live.backup(copy)
    busy.commit("late", 0, Changes())
    left = as_if_killed(path, tmp_path / "killed")
    shutil.copyfile(backup, left)
    assert opened(left) == stations_in(left) == ({"first"} if how == "copy" else ALL)
    (aside,) = left.parent.glob("s.replaced-*-wal")
    assert aside.name in caplog.text


def test_the_log_of_a_killed_process_still_counts_in_a_copied_folder(busy, path, tmp_path):
    assert opened(as_if_killed(path, tmp_path / "killed")) == ALL


def test_a_half_copied_backup_is_refused_and_its_folder_left_alone(busy, path, first, tmp_path):
    left = as_if_killed(path, tmp_path / "killed")
    left.write_bytes(first.read_bytes()[:20_000])
    before = {each: each.read_bytes() for each in left.parent.iterdir()}
    with pytest.raises(InputError, match="damaged, or is still being copied"):
        opened(left)
    assert {each: each.read_bytes() for each in left.parent.iterdir()} == before


@pytest.mark.parametrize("gone", [["-wal"], ["-wal", "-shm"], []], ids=["wal", "both", "moved"])
def test_no_commit_is_lost_with_a_deleted_log_or_a_store_that_is_moved_away(busy, path, gone):
    for suffix in gone:
        Path(f"{path}{suffix}").unlink()
    now = path if gone else path.rename(path.with_name("old.db"))
    with pytest.raises(StoreChangedError, match="was deleted"):
        busy.overview()
    busy.close()
    assert stations_in(now) == ALL


@pytest.mark.parametrize(
    "work", ["PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA wal_checkpoint(RESTART)", "ANALYZE", "VACUUM"]
)
def test_upkeep_by_another_program_is_no_change(busy, path, work):
    with closing(Store(str(path))) as other:
        for sequence in (1, 2):
            for statement in (work, "PRAGMA wal_checkpoint"):
                rows_in(path, statement)
                assert opened(path) == set(other.overview()) == ALL
            busy.commit("third", sequence, Changes())
    assert not list(path.parent.glob("*replaced*"))


def test_a_run_stops_when_its_store_is_deleted(station):
    def delete(news):
        if isinstance(news, Following):
            station.config.with_suffix(".db").unlink()

    (deadline := threading.Timer(TIMEOUT, (stop := threading.Event()).set)).start()
    with pytest.raises(InputError, match=r"network\.db was deleted"):
        try:
            station.run(follow=True, stop=stop, on_news=delete)
        finally:
            deadline.cancel()


@pytest.mark.parametrize("role", ["worker", "refitter"])
def test_a_service_stops_when_its_store_is_replaced(station, path, first, role):
    stop, mute_broker = threading.Event(), socket.create_server(("127.0.0.1", 0))
    kafka = f'\n[kafka]\nbootstrap = "127.0.0.1:{mute_broker.getsockname()[1]}"\n'
    station.config.write_text(station.config.read_text() + kafka)
    with mute_broker, station.network(path) as network, ThreadPoolExecutor(1) as pool:
        network.migrate()
        move_in(first, path)
        running = pool.submit(getattr(network, role), stop=stop)
        try:
            wait_for(running.done, f"the {role}'s end")
        finally:
            stop.set()
    assert isinstance(running.exception(), StoreChangedError)


def test_a_feeds_spool_notices_too(path):
    with closing(Spool(str(path), ["town"])) as spool:
        path.unlink()
        with pytest.raises(StoreChangedError):
            spool.depth()


def lock_up(path):
    for each in path.parent.iterdir():
        each.chmod(0o444)
    path.parent.chmod(0o555)
    return {each.name: each.read_bytes() for each in path.parent.iterdir()}


@pytest.mark.parametrize("state", ["closed", "killed", "without shm", "foreign log"])
def test_a_read_only_store_is_read_whole_and_left_as_it_is(busy, path, first, tmp_path, state):
    if state == "closed":
        busy.close()
    left = as_if_killed(path, tmp_path / "mount")
    if state == "without shm":
        Path(f"{left}-shm").unlink()
    if state == "foreign log":
        shutil.copyfile(first, left)
    before = lock_up(left)
    assert as_a_plain_user(lambda: opened(left)) == ({"first"} if state == "foreign log" else ALL)
    assert lock_up(left) == before


def test_a_reader_that_may_not_write_follows_a_writer_and_gives_no_torn_answer(path):
    path.parent.chmod(0o555)
    with closing(as_a_plain_user(lambda: Store(str(path)))) as reader:
        path.parent.chmod(0o755)
        with pytest.raises(InputError, match="changed while it was being read"), reader.snapshot("first"):
            writer = Store(str(path))
            writer.commit("second", 0, Changes())
        with closing(writer):
            writer.commit("third", 0, Changes())
            assert set(reader.overview()) == ALL


@pytest.mark.parametrize("layout", [None, "0007"])
def test_commands_read_a_read_only_store_of_any_layout_or_say_why_they_cannot_write(
    finished, tmp_path, layout
):
    (path := tmp_path / "mount" / "s.db").parent.mkdir()
    if layout:
        copy_into_layout(layout, finished.folder / "network.db", path)
    else:
        shutil.copy(finished.folder / "network.db", path)
    before = lock_up(path)

    def says(verb, *words):
        return as_a_plain_user(lambda: finished(verb, *words, "--store", path))

    shown = finished("library show")
    assert shown.status == 0 and says("library show") == shown
    for words in (
        ["run", "--once"],
        ["migrate"],
        ["library accept"],
        ["restore", finished.folder / "network.db"],
    ):
        done = says(*words)
        assert done.status == 2 and f"cannot be written: {path.parent} is on a read-only mount" in done.text
    assert lock_up(path) == before
