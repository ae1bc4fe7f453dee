"""Tell whether an SQLite write-ahead log belongs to the file beside it.

SQLite pairs a file with its -wal by name alone. So after a backup is moved or copied over a store, it lays
the old store's pages over the backup, and ruins it. Against that, each commit puts a random stamp in the
file's header, beside the stamp that it follows. A log then names every state from which its file can go on.
The layouts are those of "Database File Format" (sqlite.org/fileformat2.html), sections 1.3 and 4.1.
"""

import secrets
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from io import FileIO
from pathlib import Path
from typing import NamedTuple

_LOG_HEADER = struct.Struct(">8xI4x8s8x")  # the size of a page, and the salt
_FRAME_HEADER = struct.Struct(">I4x8s8x")  # the page's number, and the salt
_FILE_HEADER = struct.Struct(">40xi16xi4xi")  # schema_version, user_version and application_id


class Header(NamedTuple):
    """`schema` is SQLite's count of changes to the tables. Its own copies keep the stamp, but not this."""

    schema: int
    stamp: int
    previous: int


def header_seen_by(connection: sqlite3.Connection) -> Header:
    names = "schema_version", "user_version", "application_id"
    return Header(*(connection.execute(f"PRAGMA {name}").fetchone()[0] for name in names))


def stamp(connection: sqlite3.Connection) -> None:
    """Mark the transaction that is about to commit."""
    (previous,) = connection.execute("PRAGMA user_version").fetchone()
    connection.execute(f"PRAGMA application_id = {previous}")
    connection.execute(f"PRAGMA user_version = {secrets.randbits(31)}")


def without_log(path: Path) -> sqlite3.Connection:
    """Open the file alone, to read. Python's `open` would not do: closing it drops this process's locks."""
    return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False)


def header_on_disk(path: Path) -> Header | None:
    """Return None if the file is missing, or is no database."""
    try:
        with closing(without_log(path)) as connection:
            connection.execute("PRAGMA writable_schema = ON")  # it may be shorter than its header says
            return header_seen_by(connection)
    except sqlite3.DatabaseError:
        return None


def belongs(log: FileIO, path: Path) -> bool | None:
    """Return whether the log continues this file, or None if it holds no stamp to tell by."""
    while True:
        before = header_on_disk(path), _read(log, 0, _LOG_HEADER.size)
        found, verdict = before[0], None
        for number, logged in enumerate(_logged_headers(log)):
            follows = found and number == 0 and found.stamp in logged[1:] and found.schema <= logged.schema
            if follows or found == logged:
                return True
            verdict = False
        if before == (header_on_disk(path), _read(log, 0, _LOG_HEADER.size)):  # no checkpoint came between
            return verdict


def _logged_headers(log: FileIO) -> Iterator[Header]:
    """The file's header as each commit left it, oldest first."""
    if len(start := _read(log, 0, _LOG_HEADER.size)) < _LOG_HEADER.size:
        return
    page_size, salt = _LOG_HEADER.unpack(start)
    offset, needed = _LOG_HEADER.size, _FRAME_HEADER.size + _FILE_HEADER.size
    while len(frame := _read(log, offset, needed)) == needed:
        page, own_salt = _FRAME_HEADER.unpack_from(frame)
        if own_salt != salt:  # left from before the log was last begun anew
            return
        if page == 1:
            yield Header(*_FILE_HEADER.unpack_from(frame, _FRAME_HEADER.size))
        offset += _FRAME_HEADER.size + page_size


def _read(log: FileIO, offset: int, size: int) -> bytes:
    log.seek(offset)
    return log.read(size)
