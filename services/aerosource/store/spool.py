"""A feed's own store: what its files held and gave, and the messages that Kafka has not yet taken."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, true, tuple_, update

from aerosource.station.readings.bundles import overlaid
from aerosource.station.readings.reading import Reading
from aerosource.station.state.stated_readings import runs
from aerosource.store import rows, schema
from aerosource.store.database import Database, overwriting
from aerosource.store.likeness import COPIES
from aerosource.store.name_check import refuse_moved_streams
from aerosource.store.snapshot import FileStates, Snapshot
from aerosource.times import ALL_TIME, Seconds, hour_of

MESSAGES_AT_ONCE = 5000
_files, _copies, _messages = schema.feed_files, schema.readings, schema.feed_messages
Instruments = Sequence[tuple[str, str]]  # each with its station before it


class Spooled(NamedTuple):
    """A message that waits. `start` and `end` are those of its sample."""

    end: Seconds
    station: str
    instrument: str
    start: Seconds
    seen: int  # ns
    message: bytes


class Spool:
    def __init__(self, location: str, stations: Collection[str]) -> None:
        self._database = Database(location, create=True)
        self._ours = _messages.c.station.in_(sorted(stations))
        self._streams: dict[str, set[str]] = defaultdict(
            set
        )  # of each station, those known to have files here

    def close(self) -> None:
        self._database.close()

    def files(self, station: str) -> tuple[FileStates, int]:
        """The files' states, and when a reading was last seen in them (ns)."""
        states: FileStates = defaultdict(dict)
        with self._database.reading() as connection:
            found = connection.execute(select(_files).filter_by(station=station)).all()
        for row in found:
            states[row.instrument][row.path] = rows.unpack_file_state(row.state)
        self._streams[station] = set(states)
        return states, max((row.seen for row in found), default=0)

    def readings(self, station: str, stream: str) -> list[Reading]:
        """The newest version of each published reading, withdrawals too, with the time when it was seen."""
        with self._database.reading() as connection:
            copies = Snapshot(connection, _copies_of(station))
            return list(copies.readings_between([stream], ALL_TIME.start, ALL_TIME.stop))

    def add(
        self,
        station: str,
        files: FileStates,
        seen: int,
        readings: Sequence[Reading],
        messages: Iterable[Spooled],
    ) -> int:
        """In one transaction, so that a file never counts as read without its messages being kept.

        Returns their number.
        """
        states = [{"seen": seen, **row} for row in rows.file_rows(station, files)]
        with self._database.writing() as connection:
            refuse_moved_streams(connection, station, self._streams[station])
            if states:
                connection.execute(overwriting(connection.dialect.name, _files), states)
            _copy(connection, _copies_of(station), readings)
            count = _queue(connection, messages)
        self._streams[station].update(row["instrument"] for row in states)
        return count

    def set_back(
        self, station: str, seen: int, readings: Sequence[Reading], messages: Iterable[Spooled]
    ) -> None:
        """Put these in the place of all that was seen after `seen` (ns), by a clock that was ahead."""
        with self._database.writing() as connection:
            for table, name in ((_copies, _copies_of(station)), (_messages, station)):
                connection.execute(delete(table).where(table.c.station == name, table.c.seen > seen))
            later = update(_files).where(_files.c.station == station, _files.c.seen > seen)
            connection.execute(later.values(seen=seen))
            _copy(connection, _copies_of(station), readings)
            _queue(connection, messages)

    def oldest(self, count: int, room: int, without: Instruments = ()) -> list[Spooled]:
        """In the order in which their samples ended. They fit in `room` bytes, unless there is only one."""
        query = select(_messages).where(self._ours, _not_of(without)).order_by(*_messages.primary_key)
        found: list[Spooled] = []
        with self._database.reading() as connection, connection.execute(query.limit(count)) as waiting:
            for row in waiting:
                if (room := room - len(row.message)) < 0 and found:
                    break
                found.append(Spooled(*row))
        return found

    def last_end(self, station: str, without: Instruments = ()) -> Seconds:
        query = select(_messages.c.end).where(_messages.c.station == station, _not_of(without))
        with self._database.reading() as connection:
            return Seconds(connection.scalar(query.order_by(_messages.c.end.desc()).limit(1)) or 0)

    def remove(self, published: Sequence[Spooled]) -> None:
        sent = delete(_messages).where(
            *(column == bindparam(column.name) for column in _messages.primary_key)
        )
        with self._database.writing() as connection:
            connection.execute(sent, [each._asdict() for each in published])

    def depth(self) -> int:
        with self._database.reading() as connection:
            return connection.execute(select(func.count()).where(self._ours)).scalar_one()


def _copies_of(station: str) -> str:
    """No station has this name, so the copies stay apart even if the spool is put in the store."""
    return COPIES + station


def _not_of(instruments: Instruments) -> ColumnElement[bool]:
    return tuple_(_messages.c.station, _messages.c.instrument).not_in(instruments) if instruments else true()


def _queue(connection: Connection, messages: Iterable[Spooled]) -> int:
    count, waiting = 0, iter(messages)
    while some := [each._asdict() for each in islice(waiting, MESSAGES_AT_ONCE)]:
        connection.execute(overwriting(connection.dialect.name, _messages), some)
        count += len(some)
    return count


def _copy(connection: Connection, name: str, readings: Sequence[Reading]) -> None:
    """Only the newest version of each is kept. Brief samples join those that their hour already has."""
    if not readings:
        return
    bundles, snapshot = [each for each in readings if each.bundle], Snapshot(connection, name)
    streams = {each.instrument for each in bundles}
    held = {
        each.key: each
        for run in runs(hour_of(each.start) for each in bundles)
        for each in snapshot.readings_between(streams, run.start, run.stop)
    }
    newest = (overlaid(held[each.key], each) if each.key in held else each for each in readings)
    copies = [{**rows.reading_row(each), "station": name, "committed": 0} for each in newest]
    same = (_copies.c[key] == bindparam(key) for key in ("station", "instrument", "start"))
    connection.execute(delete(_copies).where(*same), copies)
    connection.execute(overwriting(connection.dialect.name, _copies), copies)
