"""Notice that a settings file was copied or renamed, and has so lost the store that was named for it."""

from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import select

from aerosource.config import NetworkSettings
from aerosource.errors import InputError, ServerError
from aerosource.store import schema
from aerosource.store.backups import KEPT
from aerosource.store.database import Database


def refuse_second_store(path: Path, network: NetworkSettings) -> None:
    """Raise `InputError` if the default store is yet to be made, and one beside it has one of the stations.

    A second would page again, and lack the hours whose files have been rotated away.
    """
    if path.exists():
        return
    others = (each for each in sorted(path.parent.glob("*.db")) if f".{KEPT}-" not in each.name)
    # Another process may be making this very store.
    held = {each.name: own for each in others if each != path and (own := _stations_in(each, network))}
    if held:
        found = "; ".join(f"{name} beside it has {', '.join(own)}" for name, own in held.items())
        other = path.with_name(next(iter(held))) if len(held) == 1 else "FILE"
        raise InputError(
            f"the store is named for the settings file, and there is no {path.name}, but {found}. "
            "Nothing was changed.\n"
            f"  To go on with that record, give `store` {other}, or restore from it if it is a backup\n"
            f"  To begin a separate one, which sends its own alerts, run once with `store` {path}"
        )


def _stations_in(path: Path, network: NetworkSettings) -> list[str]:
    """Those of the settings. A file that is no store has none."""
    with suppress(InputError, ServerError):
        if path.is_file():
            with (
                closing(Database(str(path), create=False, migrate=False, read_only=True)) as database,
                database.reading() as connection,
            ):
                return sorted(network.stations.keys() & connection.scalars(select(schema.stations.c.station)))
    return []
