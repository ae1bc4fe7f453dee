"""Join the two records of one instrument. Version 0.1.0 began a second when the name was changed.

The readings that the later record lacks are copied to it, as if they had come late. The earlier one stays,
since the revisions that were made from it are explained by it.
"""

from dataclasses import replace
from itertools import islice

from sqlalchemy import ColumnElement, Connection, exists, insert, literal, select, update

from aerosource.config import REPROCESSED
from aerosource.station.state.episode import episode_key
from aerosource.station.state.records import Progress
from aerosource.store import influx_outbox, rows, schema
from aerosource.store.commits import commit_time
from aerosource.store.episode_record import append_response, stored_responses
from aerosource.store.likeness import COMPARED, agreement, columns_in, same_columns
from aerosource.store.snapshot import Snapshot
from aerosource.times import ALL_TIME

_readings = schema.readings.c


def may_be_one(connection: Connection, station: str, old: str, new: str) -> bool:
    """Whether two records have the same columns, and the same values where they overlap."""
    if not _have_same_columns(connection, station, old, new):
        return False
    later = Snapshot(connection, station).readings_between([new], ALL_TIME.start, ALL_TIME.stop)
    first = list(islice((each for each in later if each.usable), COMPARED))
    return agreement(connection, (station, old), first) is not False


def is_contained(connection: Connection, station: str, old: str, new: str) -> bool:
    """Whether the new record lacks nothing of the old: it was joined, or all its files were read again."""
    lacking = (select(_readings.start).where(*_lacking(station, old + s, new + s)) for s in ("", REPROCESSED))
    return _have_same_columns(connection, station, old, new) and all(
        connection.scalar(query.filter_by(status="valid").limit(1)) is None for query in lacking
    )


def join(connection: Connection, station: str, old: str, new: str, progress: Progress) -> None:
    """The station's next runner indexes its readings anew, and revises the hours that have changed."""
    given = {"committed": commit_time(connection, station)}
    for suffix in ("", REPROCESSED):
        cells = {**given, "instrument": new + suffix}
        copies = select(*(literal(cells[each.name]) if each.name in cells else each for each in _readings))
        lacking = copies.where(*_lacking(station, old + suffix, new + suffix))
        connection.execute(insert(schema.readings).from_select(_readings.keys(), lacking))
    connection.execute(
        update(schema.stations)
        .filter_by(station=station)
        .values(
            sequence=schema.stations.c.sequence + 1,
            progress=rows.progress_row(replace(progress, indexing="")),
            due_at=0,
        )
    )
    _pass_on_responses(connection, station, old, new)
    influx_outbox.queue_anew(connection, station)


def _pass_on_responses(connection: Connection, station: str, old: str, new: str) -> None:
    """The old record's faults are found again under the new name, and so with other keys."""
    record, responses = Snapshot(connection, station).episode_record(), stored_responses(connection, station)
    answered = {each.episode for each in responses}
    for response in responses:
        life = record.life(response.episode)
        if life and old in life.last.topic.instruments:
            topic = life.last.topic
            instruments = tuple(new if each == old else each for each in topic.instruments)
            key = episode_key(topic._replace(instruments=instruments), life.last.start)
            if key not in answered:
                append_response(connection, station, response._replace(episode=key))


def _have_same_columns(connection: Connection, station: str, old: str, new: str) -> bool:
    return same_columns(*(columns_in(connection, (station, name)) for name in (old, new)))


def _lacking(station: str, old: str, new: str) -> tuple[ColumnElement[bool], ...]:
    """Picks the old stream's readings at whose starts the new one has none."""
    other = schema.readings.alias().c
    twin = exists().where(other.station == station, other.instrument == new, other.start == _readings.start)
    return _readings.station == station, _readings.instrument == old, ~twin
