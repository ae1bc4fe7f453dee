"""Connect to an SQLite store's file, and notice when it is deleted, replaced or overwritten.

SQLite itself goes on with a file that has lost its name, and writes its log into whatever took its place.
"""

import logging
import os
import sqlite3
import threading
import time
from contextlib import closing, suppress
from io import FileIO
from pathlib import Path
from weakref import WeakSet

from aerosource import clock
from aerosource.errors import InputError, StoreChangedError
from aerosource.store import write_ahead_log
from aerosource.store.location import COMPANIONS
from aerosource.times import datetime_of

LOCK_TIMEOUT = 120  # s for which a writer waits for another
_GUARDING: list["_Watch"] = []  # kept open until the process ends
_log = logging.getLogger(__name__)


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def dated_name(path: Path, label: str) -> Path:
    """Return a free name such as network.before-restore-20250301T140000Z.db."""
    moment = f"{datetime_of(clock.now()):%Y%m%dT%H%M%SZ}"
    name, count = path.with_stem(f"{path.stem}.{label}-{moment}"), 1
    while name.exists():
        count += 1
        name = path.with_stem(f"{path.stem}.{label}-{moment}-{count}")
    return name


def why_unwritable(path: Path) -> str:
    """Return nothing if this user can write a store here."""
    for each in (path.parent, path, *(beside(path, suffix) for suffix in COMPANIONS)):
        if not os.access(each, os.W_OK) and each.exists():
            return f"{each} is on a read-only mount, or this user may not write to it"
    return ""


class WritableFile:
    """A store that this process may write. Once `check` has failed, it always fails."""

    def __init__(self, path: Path, create: bool) -> None:
        self._name, self._path = path, path.resolve()
        self._wal = beside(self._path, "-wal")
        self._lock = threading.RLock()
        self._watch: _Watch | None = None
        self._change = ""
        self._has_committed = False
        self._connections = WeakSet[_Connection]()
        self._leave_a_foreign_log()
        self._mode = "rwc" if create else "rw"

    def connect(self) -> sqlite3.Connection:
        self.check()
        connection = _connect(self._path, f"mode={self._mode}")
        with self._lock:
            self._connections.add(connection)
        return connection

    def watch(self) -> None:
        """Begin to, now that the file is known to be a store."""
        self._mode = "rw"
        self._watch = _Watch(self._path)

    def check(self, connection: sqlite3.Connection | None = None) -> None:
        """Raise a StoreChangedError unless this is still the store that was opened."""
        with self._lock:
            if self._watch and not self._change:
                self._change = self._watch.change(self._name)
                if self._change:
                    self._watch.part_from_the_name()
        if self._change:
            raise StoreChangedError(self._change)

    def committed(self) -> None:
        """The first commit goes straight into the file, so that no earlier copy can pass for it."""
        with self._lock:
            if self._watch and not self._has_committed:
                self._has_committed = True
                self._watch.checkpoint()

    def close(self) -> None:
        """Close the connections first. If a thread still has one, a changed file stays guarded."""
        with self._lock:
            with suppress(StoreChangedError):
                self.check()
            if self._watch and self._change and any(each.is_open for each in self._connections):
                _GUARDING.append(self._watch)
            elif self._watch:
                self._watch.close(changed=bool(self._change))
            self._watch = None

    def _leave_a_foreign_log(self) -> None:
        """The process that wrote it was killed before the file was replaced, or has yet to notice."""
        with suppress(FileNotFoundError), FileIO(self._wal) as log:
            if write_ahead_log.belongs(log, self._path) is not False:
                return
            if _size(self._path) and not _is_whole_alone(self._path):
                raise InputError(
                    f"{self._name} is damaged, or is still being copied: it does not go with its -wal, "
                    "and is not whole without it. 'aerosource restore' puts a backup in its place"
                )
            _set_aside(self._wal, log)


class _Watch:
    """What a store's files were when it was opened, and two connections that outlive all others."""

    def __init__(self, path: Path) -> None:
        self._path, self._wal = path, beside(path, "-wal")
        self._file = path.stat()
        self._writer = _connect(path, "mode=rw")
        _use_write_ahead_log(self._writer)
        write_ahead_log.header_seen_by(self._writer)  # a connection joins the log when it first reads
        # The last connection to close writes the log into the file. A read-only one cannot, and so
        # this one closes last when the file is no longer ours.
        self._reader = _connect(path, "mode=ro")
        write_ahead_log.header_seen_by(self._reader)
        self._log = FileIO(self._wal)
        self._verified = _version(self._file)

    def change(self, name: Path) -> str:
        """Say what has happened to the store, if anything."""
        try:
            found = name.stat()
        except (FileNotFoundError, NotADirectoryError):
            return f"{name} was deleted or moved away"
        except OSError as error:
            return f"{name} went out of reach ({error.strerror})"
        if not os.path.samestat(found, self._file):
            return f"{name} was replaced by another file"
        if _version(found) != self._verified:  # by a checkpoint, as a rule
            if not self._holds_our_pages():
                return f"{name} was overwritten"
            self._verified = _version(found)
        if not _is_at(self._log, self._wal):
            return f"{self._wal}, which is part of the store, was deleted or replaced"
        return ""

    def _holds_our_pages(self) -> bool:
        verdict = write_ahead_log.belongs(self._log, self._path)
        if verdict is not None:
            return verdict
        try:  # With an empty log, the file is as a connection remembers it, unless a commit has just come.
            if write_ahead_log.header_seen_by(self._reader) == write_ahead_log.header_on_disk(self._path):
                return True
        except sqlite3.DatabaseError:
            return False
        return bool(write_ahead_log.belongs(self._log, self._path))

    def checkpoint(self) -> bool:
        """Write the log into the file that was opened, wherever it now is. Returns whether all of it went."""
        with suppress(sqlite3.DatabaseError):
            busy, logged, written = self._writer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            return not busy and logged == written
        return False

    def part_from_the_name(self) -> None:
        """Save what the log holds, and keep it from whichever file has the store's name, now or later."""
        saved = self._rescue()
        with suppress(OSError):
            if saved and _is_at(self._log, self._wal):
                beside(self._path, "-shm").unlink(missing_ok=True)
                self._wal.unlink()
            else:
                _set_aside(self._wal, self._log)

    def _rescue(self) -> bool:
        """A file that was moved away, or that lost its log, is made whole, unless others have written it."""
        with suppress(OSError):
            in_place = os.path.samestat(self._path.stat(), self._file)
            if in_place and (_size(self._wal) or not write_ahead_log.belongs(self._log, self._path)):
                return False
        return self.checkpoint()

    def close(self, changed: bool) -> None:
        if changed:
            self._rescue()  # a transaction may have held part of the log back
        self._log.close()
        for connection in (self._writer, self._reader) if changed else (self._reader, self._writer):
            connection.close()


class ReadOnlyFile:
    """A file that is read without changing it, or making any beside it. Others may be writing it.

    Each transaction needs a new connection, since a writer may have come or gone.
    """

    def __init__(self, path: Path) -> None:
        self._name, self._path = path, path.resolve()

    def connect(self) -> sqlite3.Connection:
        before, logged = _version_at(self._path), False
        with suppress(FileNotFoundError), FileIO(beside(self._path, "-wal")) as log:
            if write_ahead_log.belongs(log, self._path) is not False:
                if beside(self._path, "-shm").exists():
                    return _connect(self._path, "mode=ro")
                logged = os.fstat(log.fileno()).st_size > 0
        # SQLite can take no lock without a -shm file. In exclusive mode it indexes the log in memory.
        connection = _connect(self._path, "mode=ro&vfs=unix-none" if logged else "immutable=1")
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.unlocked_since = before
        return connection

    def check(self, connection: sqlite3.Connection | None = None) -> None:
        """What was read without a lock counts only if the file has stayed as it was."""
        since = getattr(connection, "unlocked_since", None)
        if since and since != _version_at(self._path):
            raise InputError(f"{self._name} changed while it was being read; try again")

    def watch(self) -> None:
        """Nothing is kept open that could harm another file."""

    def committed(self) -> None:
        """It has no commits."""

    def close(self) -> None:
        """It has no connection of its own."""


class _Connection(sqlite3.Connection):
    unlocked_since: tuple[int, ...] | None = None
    is_open = True

    def close(self) -> None:
        super().close()
        self.is_open = False


def _connect(path: Path, options: str) -> _Connection:
    # The driver would begin no transaction for a SELECT or a CREATE, so we begin them all ourselves.
    return sqlite3.connect(
        f"{path.as_uri()}?{options}",
        uri=True,
        timeout=LOCK_TIMEOUT,
        isolation_level=None,
        check_same_thread=False,
        factory=_Connection,
    )


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """SQLite does not wait for its lock here, and two runs may be making the store at once."""
    for tries_left in range(100, -1, -1):
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                raise
            time.sleep(0.05)


def _set_aside(wal: Path, log: FileIO) -> None:
    """Rename the log, unless another process has, and begun a new one."""
    if _is_at(log, wal):
        wal.with_name(wal.name.removesuffix("-wal") + "-shm").unlink(missing_ok=True)
        aside = wal.rename(dated_name(wal, "replaced"))
        _log.warning("%s belonged to an earlier file of that name, and was set aside as %s", wal, aside.name)


def _is_whole_alone(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError), closing(write_ahead_log.without_log(path)) as connection:
        return bool(connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    return False


def _is_at(file: FileIO, path: Path) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    return False


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def _version(found: os.stat_result) -> tuple[int, ...]:
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _version_at(path: Path) -> tuple[int, ...]:
    with suppress(FileNotFoundError):
        return _version(path.stat())
    return ()
