"""The evidence that a stored record is that of an instrument or a station in the settings.

Spelling is none: after two renames, the likest names are often the wrong pair.
"""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import IntEnum
from functools import cache
from os.path import normpath
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from aerosource import clock
from aerosource.config import REPROCESSED, NetworkSettings
from aerosource.readers.ingest.listing import matches
from aerosource.readers.ingest.scan import scan_in_batches
from aerosource.station.readings.reading import Reading
from aerosource.store import rows, schema
from aerosource.store.snapshot import Snapshot
from aerosource.times import Seconds, hour_of

COPIES = "feed\t"  # before a station's name, for a spool's copies of its readings; no name has a tab
COMPARED = 200  # readings, from the start of an instrument's files
FEWEST_VALUES = 3  # that must be in both, as one or two may agree by chance
AGREEING = 0.9  # share of the values; some may have been corrected since

Instrument = tuple[str, str]  # with its station, which comes first
Scores = Callable[[str, str], int]  # of a record's name and a name in the settings


class Likeness(IntEnum):
    """What a record has in common with an instrument in the settings, weakest first."""

    NOTHING = 0
    SETTINGS = 1
    COLUMNS = 2
    FILES = 3
    READINGS = 4


class Evidence:
    """Compares the records in a store or a spool with the settings. Files are read only when it must."""

    def __init__(self, connection: Connection, network: NetworkSettings, spool: bool) -> None:
        self._connection, self._network = connection, network
        self._prefix = COPIES if spool else ""
        self._files = (schema.feed_files if spool else schema.files).c
        self._folder = network.path.parent.resolve()
        self._in_files, self._paths = cache(self._read_files), cache(self._read_paths)
        self.likeness = cache(self._likeness)

    def _likeness(self, record: Instrument, configured: Instrument) -> Likeness:
        station, name = configured
        stated = self._network.stations[station].instruments[name].model_dump(exclude_unset=True)
        earlier = self._last_settings(record)
        if agreement(self._connection, self._key(record), self._in_files(configured)):
            return Likeness.READINGS
        paths = self._paths(record)
        if self._takes(configured, paths) or (not paths and earlier.get("files", ()) == stated.get("files")):
            return Likeness.FILES
        if same_columns(columns_in(self._connection, self._key(record)), self._columns(configured)):
            return Likeness.COLUMNS
        same = earlier and {**earlier, "files": None} == {**json.loads(json.dumps(stated)), "files": None}
        return Likeness.SETTINGS if same else Likeness.NOTHING

    def at(self, station: str) -> Scores:
        """Scores for the instruments of one station."""
        return lambda record, configured: self.likeness((station, record), (station, configured))

    def of_stations(self, record: str, configured: str) -> int:
        """Only files and readings count, as a network's stations have the same kinds of instrument."""
        theirs = [(configured, name) for name in self._network.stations[configured].instruments]
        best = (
            max(self.likeness((record, name), each) for each in theirs)
            for name in instruments_with_readings(self._connection, self._prefix + record)
        )
        return sum(each for each in best if each >= Likeness.FILES)

    def has_other_columns(self, record: Instrument, configured: Instrument) -> bool:
        ours, theirs = columns_in(self._connection, self._key(record)), self._columns(configured)
        return bool(ours and theirs) and ours.isdisjoint(theirs)

    def fits(self, record: Instrument, configured: Instrument) -> bool:
        """Whether these settings take some of the files and columns in the record. It reads no file."""
        settings = self._network.stations[configured[0]].instruments[configured[1]]
        columns = columns_in(self._connection, self._key(record))
        if columns and not any(map(settings.reads, columns)):
            return False
        every = select(self._files.path).filter_by(station=record[0], instrument=record[1])
        return self._takes(configured, self._connection.scalars(every).all()) or not self._paths(record)

    def _key(self, record: Instrument) -> Instrument:
        return self._prefix + record[0], record[1]

    def _read_paths(self, record: Instrument) -> list[str]:
        """A file that is to be read again, as after a forced rename, is no evidence."""
        query = select(*self._files["path", "state"]).filter_by(station=record[0], instrument=record[1])
        found = self._connection.execute(query).all()
        return [path for path, state in found if rows.unpack_file_state(state).settings]

    def _takes(self, configured: Instrument, paths: Iterable[str]) -> bool:
        patterns = self._network.stations[configured[0]].instruments[configured[1]].files
        whole = (Path(normpath(self._folder / path)) for path in paths)
        return any(matches(self._folder, pattern, path) for path in whole for pattern in patterns)

    def _last_settings(self, record: Instrument) -> dict[str, Any]:
        """The keys that its last runner was given. A spool has none, nor has a store after a rename."""
        snapshot = Snapshot(self._connection, record[0])
        stated = snapshot.stated_settings(snapshot.runner_settings())
        return dict(stated.get("instruments", {}).get(record[1], {}))

    def _columns(self, configured: Instrument) -> set[str]:
        """Those in its files, or where there are none, those that its settings name."""
        settings = self._network.stations[configured[0]].instruments[configured[1]]
        named = set() if settings.species is None else {*settings.species, *settings.other_columns}
        return {name for each in self._in_files(configured) for name in each.names} or named

    def _read_files(self, configured: Instrument) -> list[Reading]:
        station, name = self._network.stations[configured[0]], configured[1]
        alone = station.model_copy(update={"instruments": {name: station.instruments[name]}})
        first = next(scan_in_batches(self._folder, alone, {}, clock.now(), 0, size=COMPARED))
        return [each for each in first.readings if each.usable][:COMPARED]


def clear_pairs(records: Collection[str], names: Collection[str], score: Scores) -> dict[str, str]:
    """Each record's name in the settings, where the two are more like each other than like any other."""
    return {
        record: name
        for record in records
        for name in names
        if (own := score(record, name))
        and all(score(record, other) < own for other in names if other != name)
        and all(score(other, name) < own for other in records if other != record)
    }


def instruments_with_readings(connection: Connection, station: str) -> set[str]:
    """It leaps through the index from name to name, so its cost does not grow with the record."""
    readings, found, last = schema.readings.c, set(), ""
    own = select(readings.instrument).filter_by(station=station).order_by(readings.instrument).limit(1)
    while last := connection.scalar(own.where(readings.instrument > last)) or "":
        if connection.scalar(own.filter_by(instrument=last, status="valid")):
            found.add(last.removesuffix(REPROCESSED))
    return found


def columns_in(connection: Connection, record: Instrument) -> set[str]:
    """Those of the record's first and last valid readings."""
    readings = schema.readings.c
    valid = select(readings.names).filter_by(station=record[0], instrument=record[1], status="valid").limit(1)
    ends = (connection.scalar(valid.order_by(order)) for order in (readings.start, readings.start.desc()))
    return {name for names in ends for name in json.loads(names or "[]")}


def same_columns(ours: set[str], theirs: set[str]) -> bool:
    """Whether most are in both."""
    return 2 * len(ours & theirs) > len(ours | theirs)


def agreement(connection: Connection, record: Instrument, readings: Sequence[Reading]) -> bool | None:
    """Whether the record has the same values at the times of these readings. None if too few are in both."""
    if not readings:
        return None
    hours = [hour_of(each.start) for each in readings]
    stored = Snapshot(connection, record[0]).readings_between([record[1]], min(hours), max(hours) + 1)
    ours, theirs = _measured(stored), _measured(readings)
    same = [np.isclose(ours[key], theirs[key], rtol=1e-6, atol=0) for key in ours.keys() & theirs.keys()]
    return bool(np.mean(same) >= AGREEING) if len(same) >= FEWEST_VALUES else None


def _measured(readings: Iterable[Reading]) -> dict[tuple[Seconds, str], float]:
    """Zeros and non-detects are left out, as they are the same everywhere."""
    return {
        (each.start, name): value
        for each in readings
        for name, value, below in zip(each.names, each.values, each.below_limit, strict=True)
        if value and np.isfinite(value) and not below
    }
