"""Rename a station or an instrument, and keep its record."""

from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection as Transaction

from aerosource.api.connection import Connection, PathLike
from aerosource.api.display import Readable
from aerosource.config import REPROCESSED
from aerosource.config.values import check_name
from aerosource.errors import InputError, nearest
from aerosource.store import joining, renaming
from aerosource.store.database import Database
from aerosource.store.likeness import instruments_with_readings
from aerosource.store.location import is_url, store_location
from aerosource.store.name_check import NameCheck
from aerosource.store.snapshot import Snapshot


@dataclass(frozen=True, repr=False)
class Renamed(Readable):
    """A record that has a new name.

    Attributes
    ----------
    old, new
        Its names before and now.
    places
        The store and the spool in which it was renamed, as far as they had it.
    notes
        What is left to do.
    """

    old: str
    new: str
    places: tuple[str, ...]
    notes: tuple[str, ...]


def rename_station(
    connection: Connection, old: str, new: str, spool: PathLike | None, force: bool
) -> Renamed:
    places = _rename(connection, spool, None, old, new, force)
    return Renamed(old, new, places, _notes(connection, new, new in connection.settings.stations))


def rename_instrument(
    connection: Connection, station: str, old: str, new: str, spool: PathLike | None, force: bool
) -> Renamed:
    configured = connection.station(station).instruments
    if new.endswith(REPROCESSED):
        raise InputError(f"an instrument's name cannot end in '{REPROCESSED}'")
    if (
        old not in configured
        and new in configured
        and (joined := _join(connection, station, old, new, force))
    ):
        return joined
    places = _rename(connection, spool, station, old, new, force)
    return Renamed(old, new, places, _notes(connection, new, new in configured))


def _join(connection: Connection, station: str, old: str, new: str, force: bool) -> Renamed | None:
    """Returns None unless the store has both records, and the results are made without the old one."""
    if not _exists(connection.location):
        return None
    database = connection.store().database
    with database.writing() as transaction:
        progress = renaming.locked_progress(transaction, station)
        recorded = instruments_with_readings(transaction, station)
        if not progress or old in progress.reported or not {old, new} <= recorded:
            return None
        if not (force or joining.may_be_one(transaction, station, old, new)):
            raise InputError(
                f"'{old}' and '{new}' have other columns, or other values at the same times, so they do not "
                "seem to be one instrument. Nothing was changed.\n"
                "  If you are sure, back up, and add `force`: a join cannot be undone"
            )
        joining.join(transaction, station, old, new, progress)
        entries = [
            str(each.number) for each in Snapshot(transaction, station).log() if each.instrument == old
        ]
    notes = [
        f"'{new}' keeps its own readings, and gains those that it lacked; the next run revises their hours"
    ]
    if entries:
        notes.append(
            f"the log's entries for '{old}' ({', '.join(entries)}) do not apply to '{new}'; "
            "enter those that still hold again"
        )
    return Renamed(old, new, (database.name,), tuple(notes))


def _rename(
    connection: Connection, spool: PathLike | None, station: str | None, old: str, new: str, force: bool
) -> tuple[str, ...]:
    """Rename an instrument of this station, or without one a station.

    Neither place commits unless both can be renamed. If only one does, a second call does the other.
    """
    try:
        check_name(new)
    except ValueError as error:
        raise InputError(f"{new!r:.60} cannot be used: {error}") from None
    if old == new:
        raise InputError(f"the old and the new name are both '{old}'")
    places = []
    with ExitStack() as stack:
        databases = _databases(stack, connection, spool)
        for database, is_spool in () if force else databases:
            with database.reading() as transaction:  # no writer waits while the files are read
                NameCheck(transaction, connection.settings, is_spool).refuse_crossed(station, old, new)
        transactions = {each.name: stack.enter_context(each.writing()) for each, _ in databases}
        for place, transaction in transactions.items():
            if _move(transaction, station, old, new, force):
                places.append(place)
        if not places:
            raise InputError(_why_no_record(transactions.values(), station, old, new))
    return tuple(places)


def _move(transaction: Transaction, station: str | None, old: str, new: str, force: bool) -> bool:
    """A record that had to be forced may hold another's readings, which its own files are to replace."""
    if station is None:
        moved = renaming.rename_station(transaction, old, new)
    else:
        moved = renaming.rename_instrument(transaction, station, old, new)
    if moved and force:
        renaming.outdate_files(transaction, station or new, station and new)
    return moved


def _why_no_record(transactions: Collection[Transaction], station: str | None, old: str, new: str) -> str:
    known = {name for each in transactions for name in renaming.stations_in(each)}
    if station is not None:
        if known and station not in known:
            return (
                f"there is no record of the station '{station}', only of {', '.join(sorted(known))}. "
                "If it was renamed too, 'aerosource rename station' comes first"
            )
        known = {name for each in transactions for name in renaming.instruments_in(each, station)}
    hint = f"'{new}' has one, so it may be renamed already" if new in known else nearest(old, sorted(known))
    return f"there is no record of '{old}'; {hint}"


def _databases(
    stack: ExitStack, connection: Connection, spool: PathLike | None
) -> list[tuple[Database, bool]]:
    """Each with whether it is a spool. A feed's machine has only that, and most others only the store."""
    location = store_location(spool or connection.default_spool, "spool")
    if not _exists(location):
        if spool:
            raise InputError(f"{location}: there is no such spool")
        return [(connection.store().database, False)]
    found = [(connection.store().database, False)] if _exists(connection.location) else []
    own = stack.enter_context(closing(Database(location, create=False)))
    return found if found and found[0][0].name == own.name else [*found, (own, True)]


def _exists(location: str) -> bool:
    return is_url(location) or Path(location).exists()


def _notes(connection: Connection, new: str, is_configured: bool) -> tuple[str, ...]:
    settings = connection.settings
    notes = [] if is_configured else [f"{settings.path.name} does not have '{new}' yet; put it there"]
    notes.append("a running process goes on if its settings file has the new name, and else stops")
    if settings.kafka:
        notes.append(
            "rename it on each machine that runs its feed too; messages with the old name still count"
        )
    if settings.influxdb:
        notes.append("the next run, worker or refitter moves it in InfluxDB")
    return tuple(notes)
