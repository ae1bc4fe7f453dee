"""Rename a station or an instrument, and keep its record."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import Connection as Transaction

from aerosource.api.connection import Connection, PathLike
from aerosource.api.display import Readable
from aerosource.config import REPROCESSED
from aerosource.config.values import check_name
from aerosource.errors import InputError, nearest
from aerosource.store import renaming
from aerosource.store.database import Database
from aerosource.store.location import is_url, store_location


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


def rename_station(connection: Connection, old: str, new: str, spool: PathLike | None) -> Renamed:
    places = _rename(connection, spool, old, new, renaming.rename_station, renaming.stations_in)
    return Renamed(old, new, places, _notes(connection, new, new in connection.settings.stations))


def rename_instrument(
    connection: Connection, station: str, old: str, new: str, spool: PathLike | None
) -> Renamed:
    configured = connection.station(station).instruments
    if new.endswith(REPROCESSED):
        raise InputError(f"an instrument's name cannot end in '{REPROCESSED}'")
    places = _rename(
        connection,
        spool,
        old,
        new,
        lambda transaction, old, new: renaming.rename_instrument(transaction, station, old, new),
        partial(renaming.instruments_in, station=station),
    )
    return Renamed(old, new, places, _notes(connection, new, new in configured))


def _rename(
    connection: Connection,
    spool: PathLike | None,
    old: str,
    new: str,
    rename: Callable[[Transaction, str, str], bool],
    names_in: Callable[[Transaction], set[str]],
) -> tuple[str, ...]:
    """Neither place commits unless both can be renamed. If only one does, a second call does the other."""
    try:
        check_name(new)
    except ValueError as error:
        raise InputError(f"{new!r:.60} cannot be used: {error}") from None
    if old == new:
        raise InputError(f"the old and the new name are both '{old}'")
    places, known = [], set[str]()
    with ExitStack() as stack:
        for database in _databases(stack, connection, spool):
            transaction = stack.enter_context(database.writing())
            if rename(transaction, old, new):
                places.append(database.name)
            else:
                known |= names_in(transaction)
    if not places:
        hint = (
            f"'{new}' has one, so it may be renamed already" if new in known else nearest(old, sorted(known))
        )
        raise InputError(f"there is no record of '{old}'; {hint}")
    return tuple(places)


def _databases(stack: ExitStack, connection: Connection, spool: PathLike | None) -> list[Database]:
    """A feed's machine has only a spool, and most others have only the store."""
    location = store_location(spool or connection.default_spool, "spool")
    if not _exists(location):
        if spool:
            raise InputError(f"{location}: there is no such spool")
        return [connection.store().database]
    found = [connection.store().database] if _exists(connection.location) else []
    own = stack.enter_context(closing(Database(location, create=False)))
    return found if found and found[0].name == own.name else [*found, own]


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
