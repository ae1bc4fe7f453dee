"""Move a station's or an instrument's record to a new name, in a store or a spool, within one transaction.

The rows get the new name, and the station's progress notes the rename. From that, the engine goes on using
the first name in its fingerprints, so nothing that is stored becomes stale.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any

from pydantic import BaseModel, TypeAdapter
from sqlalchemy import Column, ColumnElement, Connection, Table, bindparam, delete, func, select, update

from aerosource import clock
from aerosource.config import REPROCESSED
from aerosource.config.renames import Rename
from aerosource.errors import InputError
from aerosource.station.library import Library
from aerosource.station.readings.schedule import Sample
from aerosource.station.state.episode import EPISODE
from aerosource.station.state.records import LeftOut, Progress
from aerosource.station.state.science import with_names
from aerosource.store import influx_outbox, rows, schema
from aerosource.store.commits import TICK
from aerosource.store.former_names import station_renames
from aerosource.store.likeness import COPIES
from aerosource.times import Seconds

# Where instruments are named inside a cell, and what the cell holds.
_TEXTS: dict[Column[Any], TypeAdapter[Any]] = {
    schema.libraries.c.content: TypeAdapter(Library),
    schema.refits.c.candidates: rows.CANDIDATES,
    schema.refits.c.strain: rows.ACTIVE_CONSTRAINTS,
    schema.log.c.content: rows.LOG_ENTRY,
    schema.episodes.c.content: EPISODE,
    schema.episode_days.c.content: rows.DAY_EPISODES,
    schema.baselines.c.content: rows.BASELINE,
    schema.alerts.c.content: rows.ALERT,
}
_LISTS: dict[Column[Any], Any] = {schema.results.c.left_out: LeftOut, schema.days.c.samples: Sample}
_BY_INSTRUMENT = (
    "standards",
    "since",
    "gains",
    "weights",
    "reported",
    "began",
)  # fields whose keys are instruments
_stations = schema.stations.c


def stations_in(connection: Connection) -> set[str]:
    tables = schema.stations, schema.feed_files
    return {name for table in tables for name in connection.scalars(select(table.c.station).distinct())}


def instruments_in(connection: Connection, station: str) -> set[str]:
    """Those that have readings or files at this station."""
    tables = schema.readings, schema.files, schema.feed_files
    queries = (select(table.c.instrument).where(table.c.station == station).distinct() for table in tables)
    return {stream.removesuffix(REPROCESSED) for query in queries for stream in connection.scalars(query)}


def rename_station(connection: Connection, old: str, new: str) -> bool:
    """Returns whether there was a record of this name. Raises `InputError` if the new one has one too."""
    progress = locked_progress(connection, old)
    if not _is_due(stations_in(connection), old, new):
        return False
    _rewrite(connection, schema.alerts.c.content, old, partial(_with_station, new))
    for table in (each for each in schema.metadata.sorted_tables if "station" in each.c):
        # In the leases of alerts, that column holds a route.
        own = [table.c.task != "alerts"] if table is schema.leases else []
        if table in (schema.leases, schema.outbox):  # a sender may have left some after an earlier rename
            connection.execute(delete(table).where(table.c.station == new, *own))
        for prefix in ("", COPIES):
            connection.execute(
                update(table).where(table.c.station == prefix + old, *own).values(station=prefix + new)
            )
    if progress:
        rename = Rename(old, new, _after(station_renames(connection)))
        _conclude(connection, new, replace(progress, renames=(*progress.renames, rename)))
    return True


def rename_instrument(connection: Connection, station: str, old: str, new: str) -> bool:
    """As `rename_station`. Its reprocessed readings go with it."""
    progress = locked_progress(connection, station)
    if not _is_due(instruments_in(connection, station), old, new):
        return False
    for suffix in ("", REPROCESSED):
        for table in (schema.files, schema.feed_files):
            noted = partial(_with_first_stream, old + suffix)
            _rewrite(connection, table.c.state, station, noted, table.c.instrument == old + suffix)
        for table in (each for each in schema.metadata.sorted_tables if "instrument" in each.c):
            own = table.c.station.in_([station, COPIES + station]), table.c.instrument == old + suffix
            connection.execute(update(table).where(*own).values(instrument=new + suffix))
    if progress:
        renaming = _Renaming(old, new)
        for column, kind in _TEXTS.items():
            _rewrite(connection, column, station, partial(renaming.text, kind))
        for column, item in _LISTS.items():
            _rewrite(connection, column, station, partial(renaming.items, item))
        settings, used = schema.settings.c, select(schema.results.c.settings).filter_by(station=station)
        named = partial(with_names, name_for=renaming.name)
        _rewrite(connection, settings.content, station, named, settings.fingerprint.in_(used))
        _rekey_episodes(connection, station)
        earlier = progress.instrument_renames
        progress = replace(
            renaming.within(progress),
            onsets=sorted((renaming.name(name), species, day) for name, species, day in progress.onsets),
            instrument_renames=(*earlier, Rename(old, new, _after(list(earlier)))),
        )
        _conclude(connection, station, progress)
    return True


def outdate_files(connection: Connection, station: str, instrument: str | None) -> None:
    """Have the files of an instrument, or of all, read again. What they hold then outranks what is stored."""
    for table in (schema.files, schema.feed_files):
        own = [table.c.instrument.in_([instrument, instrument + REPROCESSED])] if instrument else []
        _rewrite(connection, table.c.state, station, _outdated, *own)


def _is_due(recorded: set[str], old: str, new: str) -> bool:
    if old in recorded and new in recorded:
        raise InputError(
            f"'{new}' has a record of its own, and two that are in use cannot be joined. To give its name "
            f"to '{old}', first rename it, such as to '{new}-old'"
        )
    return old in recorded


def locked_progress(connection: Connection, station: str) -> Progress | None:
    """Every commit begins with its station's row, so none can come between. Nor can another rename."""
    every = select(_stations.station, _stations.progress).order_by(_stations.station).with_for_update()
    found = dict(connection.execute(every).all())
    return rows.progress_from(found[station] or {}) if station in found else None


def _after(renames: list[Rename]) -> Seconds:
    """Now, unless this clock is behind that of an earlier rename."""
    return max([clock.now(), *(each.moment + Seconds(TICK) for each in renames)])


def _conclude(connection: Connection, station: str, progress: Progress) -> None:
    """No process holds the new sequence number, even of a station that had this name. So all load it anew."""
    sequence = connection.execute(select(func.max(_stations.sequence))).scalar_one() + 1
    connection.execute(
        update(schema.stations)
        .filter_by(station=station)
        .values(sequence=sequence, progress=rows.progress_row(progress), runner_settings=None, due_at=0)
    )
    influx_outbox.queue_anew(connection, station)


def _rewrite(
    connection: Connection,
    column: Column[Any],
    station: str,
    change: Callable[[Any], Any],
    *only: ColumnElement[bool],
) -> None:
    """Change a station's cells in this column."""
    table: Table = column.table
    query = select(column, *table.primary_key).filter_by(station=station).where(column.is_not(None), *only)
    changed = [
        {
            "changed": new,
            **{f"its_{key.name}": value for key, value in zip(table.primary_key, rest, strict=True)},
        }
        for cell, *rest in connection.execute(query).all()
        if (new := change(cell)) != cell
    ]
    if changed:
        own = (key == bindparam(f"its_{key.name}") for key in table.primary_key)
        values = {column.name: bindparam("changed", type_=column.type)}
        connection.execute(update(table).where(*own).values(values), changed)


def _rekey_episodes(connection: Connection, station: str) -> None:
    """A fault's key follows from its instruments. Its responses go with it."""
    own = select(*schema.episodes.c["key", "content"]).filter_by(station=station)
    keys = {key: EPISODE.validate_json(content).key for key, content in connection.execute(own).all()}
    for old, new in keys.items():
        if new != old:
            connection.execute(update(schema.episodes).filter_by(station=station, key=old).values(key=new))
            responses = update(schema.responses).filter_by(station=station, episode=old)
            connection.execute(responses.values(episode=new))


def _with_station(name: str, alert: str) -> str:
    return rows.ALERT.dump_json(replace(rows.ALERT.validate_json(alert), station=name)).decode()


def _outdated(packed: bytes) -> bytes:
    state = rows.unpack_file_state(packed)
    return rows.pack_file_state(replace(state.outdated_at(state.recalled().rows.keys()), settings=""))


def _with_first_stream(stream: str, packed: bytes) -> bytes:
    state = rows.unpack_file_state(packed)
    return rows.pack_file_state(replace(state, first_stream=state.first_stream or stream))


class _Renaming:
    """Gives an instrument its new name in every field that names one."""

    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new

    def name(self, instrument: str) -> str:
        return self._new if instrument == self._old else instrument

    def text(self, kind: TypeAdapter[Any], cell: str) -> str:
        return kind.dump_json(self.within(kind.validate_json(cell))).decode()

    def items(self, kind: Any, cell: list[list[Any]]) -> list[list[Any]]:
        return [list(self.within(kind(*each))) for each in cell]

    def within(self, value: Any) -> Any:
        if isinstance(value, BaseModel):
            return value.model_copy(update=self._fields(value, list(type(value).model_fields)))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **self._fields(value, [each.name for each in fields(value)]))
        if hasattr(value, "_fields"):
            return value._replace(**self._fields(value, value._fields))
        if isinstance(value, list | tuple):
            return type(value)(map(self.within, value))
        return value

    def _fields(self, record: Any, keys: list[str]) -> dict[str, Any]:
        return {key: self._field(key, getattr(record, key)) for key in keys}

    def _field(self, key: str, value: Any) -> Any:
        if key == "instrument":
            return self.name(value)
        if key == "instruments":
            return tuple(map(self.name, value))
        if key in _BY_INSTRUMENT and isinstance(value, dict):
            return {self.name(name): each for name, each in value.items()}
        return self.within(value)
