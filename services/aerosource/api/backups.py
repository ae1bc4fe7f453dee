"""Back the store up, and restore it."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import gettempdir

import pandas as pd

from aerosource.api.connection import Connection, PathLike
from aerosource.errors import InputError
from aerosource.outputs.file_formats import SQLITE
from aerosource.store import backups
from aerosource.store.database import Database
from aerosource.store.location import is_url, store_location
from aerosource.store.sqlite_file import dated_name, why_unwritable
from aerosource.times import datetime_of
from aerosource_models.progress import OnProgress


@dataclass(frozen=True)
class Backup:
    """A backup that has been written.

    Attributes
    ----------
    path
        Its file.
    store
        The store's file, or its URL without the password.
    layout
        The version of its tables, such as "0007".
    stations
        For each station in it, when a reading or result was last stored, in UTC. None if none ever was.
    """

    path: Path
    store: str
    layout: str
    stations: Mapping[str, pd.Timestamp | None]


@dataclass(frozen=True)
class Restoration:
    """A restore that has been done.

    Attributes
    ----------
    store
        The store's file, or its URL without the password.
    stations
        As in `Backup`. What was stored after those times is no longer in the store.
    migrated_from
        The backup's layout, if it is an older one.
    kept
        The file that holds what was replaced, and that can itself be restored. None if there was nothing.
    warnings
        What needs a look.
    """

    store: str
    stations: Mapping[str, pd.Timestamp | None]
    migrated_from: str | None
    kept: Path | None
    warnings: tuple[str, ...]


def back_up(connection: Connection, out: PathLike, on_progress: OnProgress) -> Backup:
    """See `Network.backup`."""
    if is_url(store_location(out, "out")):
        raise InputError("a backup is a file; to fill a database, 'aerosource restore' into it", "out")
    path = connection.output(out, SQLITE)
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} exists, and a backup overwrites nothing; choose another name", "out")
    with (
        closing(Database(connection.location, create=False, migrate=False)) as store,
        backups.draft_of(path) as draft,
    ):
        contents = backups.write_copy(store, draft, on_progress)
        backups.publish(draft, path)
    return Backup(path, store.name, contents.layout, _stations_in(contents))


def restore(connection: Connection, backup: PathLike, on_progress: OnProgress) -> Restoration:
    """See `Network.restore`. All is checked and prepared in a copy, before the store is touched."""
    source, target = store_location(backup, "backup"), connection.location
    _check_places(source, target)
    file = None if is_url(target) else Path(target).resolve()
    with backups.draft_of(file or Path(gettempdir(), "aerosource.db")) as draft:
        with closing(Database(source, create=False, migrate=False, read_only=True)) as given:
            contents = backups.write_copy(given, draft, on_progress)
        held = list(contents.last_commits)
        lacking = [name for name in connection.settings.stations if name not in held]
        if len(lacking) == len(connection.settings.stations):
            raise InputError(
                f"{given.name} has none of the stations of {connection.settings.path.name}, so nothing was "
                f"restored. It has {', '.join(held) or 'no station at all'}"
            )
        with closing(Database(str(draft), create=False)) as copy:
            backups.prepare_to_go_on(copy, held)
        connection.close()
        if file:
            name, (kept, knows_alerts) = target, backups.replace_file(file, draft)
        else:
            folder = connection.folder if is_url(source) else Path(source).parent
            keep = dated_name(folder / f"{connection.settings.path.stem}.db", backups.KEPT)
            with closing(Database(target, create=True)) as store:
                name, kept = store.name, backups.replace_database(store, draft, keep, on_progress)
            knows_alerts = True
    warnings = [f"the backup has nothing of '{each}', which starts anew" for each in lacking]
    if kept and not knows_alerts:
        warnings.append("the replaced store could not be read, so alerts of the last 6 hours may come again")
    earlier = None if contents.layout == copy.layout else contents.layout
    return Restoration(name, _stations_in(contents), earlier, kept, tuple(warnings))


def _check_places(source: str, target: str) -> None:
    if not is_url(source) and not Path(source).is_file():
        raise InputError(f"there is no file {source}", "backup")
    if source == target or (not is_url(source + target) and Path(source).resolve() == Path(target).resolve()):
        raise InputError("it is the store itself", "backup")
    if not is_url(target):
        if Path(target).is_dir():
            raise InputError(f"{target} is a folder; name the store's file", "store")
        if cause := why_unwritable(Path(target).resolve()):
            raise InputError(f"the store {target} cannot be written: {cause}")


def _stations_in(contents: backups.Contents) -> dict[str, pd.Timestamp | None]:
    return {
        name: None if last is None else pd.Timestamp(datetime_of(last))
        for name, last in contents.last_commits.items()
    }
