"""Refuse new settings that name a column which is nowhere to be found, if results would change for it.

A mistyped name would have every hour revised without the column that was meant. A name that is only added
takes nothing away, so it may come before its column. `mass` is the exception: sources are scaled to it.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from aerosource.config import REPROCESSED, InstrumentSettings, StationSettings
from aerosource.config.formats import ROLES
from aerosource.errors import nearest
from aerosource.readers.ingest.absent_columns import absent_columns
from aerosource.store import schema
from aerosource.store.snapshot import Snapshot

KEYS = "species", *sorted(ROLES), "detection_limit"  # that name columns


def column_conflicts(
    connection: Connection, folder: Path, station: str, settings: StationSettings
) -> Iterator[str]:
    """Compare the settings with those that the station last ran with. Its files need not be here."""
    earlier = _last_settings(connection, station)
    for name, instrument in settings.instruments.items() if earlier else ():
        before = InstrumentSettings.model_construct(**earlier.get(name, {}))
        new = {
            (key, column)
            for key in KEYS
            for column in _named(instrument, key)
            if column not in _named(before, key)
        }
        if not new:
            continue
        recorded = _recorded_columns(connection, station, name)
        harms = {
            (key, column): harm
            for key, column in sorted(new)
            if column not in recorded and (harm := _harm(key, before, instrument, recorded))
        }
        if not harms:
            continue
        absent = absent_columns(folder, name, instrument, {column for _, column in harms})
        if absent is None:  # with no record either, the instrument is yet to start
            absent = {column: nearest(column, recorded) for _, column in harms if recorded}
        for (key, column), harm in harms.items():
            if column in absent:
                yield (
                    f"'{key}' of the instrument '{name}' at '{station}' names '{column}', which neither its "
                    f"stored readings nor any file here has; {absent[column]}. Every hour would be revised "
                    f"without {harm}.\n"
                    "  If it is mistyped, correct it\n"
                    "  If the column is yet to come, this edit must wait for it. A process that is running "
                    "takes it up then"
                )


def awaits_columns(connection: Connection, folder: Path, station: str, settings: StationSettings) -> bool:
    """Whether there is such a conflict at a station whose readings come as messages, which may yet end it."""
    files = select(schema.files.c.path).filter_by(station=station).limit(1)
    return connection.scalar(files) is None and any(column_conflicts(connection, folder, station, settings))


def _harm(key: str, before: InstrumentSettings, after: InstrumentSettings, recorded: list[str]) -> str:
    """What the results would lose by the change to this key, in words."""
    if key == "mass":
        return "a mass"
    if key == "species":
        lost = [each for each in recorded if before.is_species(each) and not after.reads(each)]
    elif key == "detection_limit":
        limited = [each for each in recorded if before.is_species(each) and _has_limit(before, each)]
        lost = [each for each in limited if after.is_species(each) and not _has_limit(after, each)]
    else:
        lost = [each for each in recorded if each in _named(before, key) and each not in _named(after, key)]
    names = ", ".join(f"'{each}'" for each in lost)
    return names and f"the limit of {names}" if key == "detection_limit" else names


def _has_limit(settings: InstrumentSettings, species: str) -> bool:
    return settings.limit_of(species) is not None


def _named(settings: InstrumentSettings, key: str) -> list[str]:
    value = getattr(settings, key)
    return [value] if isinstance(value, str) else list(value) if isinstance(value, list | dict) else []


def _last_settings(connection: Connection, station: str) -> Mapping[str, dict[str, Any]]:
    """Each instrument's keys: the last runner's or, after a rename or an upgrade, those of the results."""
    snapshot = Snapshot(connection, station)
    for digest in (snapshot.runner_settings(), snapshot.progress().settings):
        if stated := snapshot.stated_settings(digest):
            return dict(stated["instruments"])
    return {}


def _recorded_columns(connection: Connection, station: str, instrument: str) -> list[str]:
    readings = schema.readings.c
    lists = select(readings.names).filter_by(station=station).distinct()
    lists = lists.where(readings.instrument.in_([instrument, instrument + REPROCESSED]))
    return sorted({name for names in connection.scalars(lists) for name in json.loads(names)})
