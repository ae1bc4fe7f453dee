"""Refuse settings whose names no longer fit the records in a store or a spool.

A record is found by its name. Under another, a station would begin anew and page again, and every hour would
be revised without an instrument's readings.
"""

import json
import shlex
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import cached_property
from os.path import normpath
from pathlib import Path

from sqlalchemy import Connection, select

from aerosource.config import REPROCESSED, NetworkSettings, StationSettings
from aerosource.errors import NameConflictError
from aerosource.readers.ingest.listing import matches
from aerosource.station.state.records import Progress
from aerosource.store import schema
from aerosource.store.database import Database
from aerosource.store.former_names import refuse_former_name

COPIES = "feed\t"  # before a station's name, for a spool's copies of its readings; no name has a tab
_Instrument = tuple[str, str]  # with its station, which comes first


def check_names(
    database: Database, network: NetworkSettings, stations: Collection[str], spool: bool = False
) -> None:
    """Raise `NameConflictError` unless these stations can go on from their records, or safely begin one."""
    with database.reading() as connection:
        if found := name_conflicts(connection, network, stations, spool):
            raise NameConflictError("\n".join([*found, "Nothing was changed."]))


def name_conflicts(
    connection: Connection, network: NetworkSettings, stations: Collection[str], spool: bool = False
) -> list[str]:
    """What stands against running these stations, each with what to do about it."""
    check = _NameCheck(connection, network, spool)
    return list(dict.fromkeys(text for station in stations for text in check.conflicts(station)))


def refuse_lost_instruments(station: str, settings: StationSettings, progress: Progress) -> None:
    """The check for a process that is already running, as an instrument may be renamed at any moment."""
    if lost := _lost(settings, progress.reported):
        raise NameConflictError(
            f"'{station}' has readings of the instrument '{lost[0]}', which this process's settings lack. If "
            "it was renamed, start again with its new name; 'aerosource status' says more"
        )


def refuse_moved_streams(connection: Connection, station: str, streams: Collection[str]) -> None:
    """Likewise for a feed, whose spool had files of these streams."""
    for stream in streams:
        own = select(schema.feed_files.c.path).filter_by(station=station, instrument=stream)
        if connection.scalar(own.limit(1)) is None:
            raise NameConflictError(
                f"'{station}' or its '{stream}' was renamed; start again with the new name"
            )


def _lost(settings: StationSettings, recorded: Collection[str]) -> list[str]:
    return sorted({*recorded} - {*settings.instruments, *settings.left_out})


class _NameCheck:
    def __init__(self, connection: Connection, network: NetworkSettings, spool: bool) -> None:
        self._connection, self._network, self._spool = connection, network, spool
        self._place = "the spool" if spool else "the store"
        self._files = (schema.feed_files if spool else schema.files).c
        self._folder = network.path.parent.resolve()

    @cached_property
    def _recorded(self) -> dict[str, set[str]]:
        """The instruments of each station that has a record."""
        found: dict[str, set[str]] = {}
        if self._spool:
            streams = select(self._files.station, self._files.instrument).distinct()
            for station, stream in self._connection.execute(streams):
                found.setdefault(station, set()).add(stream.removesuffix(REPROCESSED))
            return found
        reported = select(schema.stations.c.station, schema.stations.c.progress["reported"])
        return {station: set(own) for station, own in self._connection.execute(reported) if own}

    def conflicts(self, station: str) -> Iterator[str]:
        if station not in self._recorded:
            yield from self._of_a_new_station(station)
            return
        yield from self._of_lost_instruments(station)
        for instrument in sorted(
            self._recorded[station] & self._network.stations[station].instruments.keys()
        ):
            yield from self._of_a_swap((station, instrument))

    def _of_a_new_station(self, station: str) -> Iterator[str]:
        """A station that is only removed keeps its record, so it matters only beside a new one."""
        try:
            refuse_former_name(self._connection, station)
        except NameConflictError as error:
            yield str(error)
            return
        network = self._network
        if lacking := sorted(self._recorded.keys() - {*network.stations, *network.left_out}):
            old = _likeliest(station, lacking)
            more = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
            yield (
                f"the station '{station}' is new to {self._place}, which has '{old}'{more} that the settings "
                "lack.\n"
                f"  If it was renamed, keep its record: {self._command('station', old, station)}\n"
                "  If it is really new, and the rest are retired or run from other settings, put "
                f"{_key([*network.left_out, *lacking])} on the first line of {network.path.name}"
            )

    def _of_lost_instruments(self, station: str) -> Iterator[str]:
        """A feed harms nothing by sending less, so its spool minds only what may be a rename."""
        settings, recorded = self._network.stations[station], self._recorded[station]
        lost, new = _lost(settings, recorded), sorted(settings.instruments.keys() - recorded)
        for old in lost if new or not self._spool else ():
            command = self._command("instrument", station, old, _likeliest(old, new or ["NEW"]))
            yield (
                f"{self._place} has readings of the instrument '{old}' at '{station}', which the settings "
                "lack.\n"
                f"  If it was renamed, keep its record: {command}\n"
                "  If it is retired, keep it in the settings, and end its alerts with "
                "'aerosource log maintenance'\n"
                "  To revise every hour without it, give the station "
                f"{_key([*settings.left_out, *lost])}"
            )

    def _of_a_swap(self, ours: _Instrument) -> Iterator[str]:
        """Both names are still there, so only the files and columns show that they have changed places."""
        if self._fits(ours, ours):
            return
        others = (
            (station, name)
            for station, settings in self._network.stations.items()
            for name in settings.instruments
            if name in self._recorded.get(station, ()) and (station == ours[0] or name == ours[1])
        )
        for theirs in (each for each in others if self._fits(ours, each) and not self._fits(each, each)):
            if theirs[0] == ours[0]:
                what, (one, other), where = "instrument", sorted([ours[1], theirs[1]]), [ours[0]]
            else:
                what, (one, other), where = "station", sorted([ours[0], theirs[0]]), []
            steps = (one, f"{one}-old"), (other, one), (f"{one}-old", other)
            yield (
                f"the {what}s '{one}' and '{other}' seem to have swapped names: the record of one in "
                f"{self._place} has the files or columns that the settings give the other.\n"
                "  Put the names back, or swap the records too:\n"
                + "\n".join(f"    {self._command(what, *where, *step)}" for step in steps)
            )

    def _fits(self, record: _Instrument, configured: _Instrument) -> bool:
        """Whether the settings of one instrument take some of the files and columns in the record of one."""
        settings = self._network.stations[configured[0]].instruments[configured[1]]
        (station, name), readings, folder = record, schema.readings.c, self._folder
        newest = select(readings.names).filter_by(
            station=COPIES + station if self._spool else station, instrument=name, status="valid"
        )
        columns = json.loads(self._connection.scalar(newest.order_by(readings.start.desc()).limit(1)) or "[]")
        if columns and not any(map(settings.reads, columns)):
            return False
        paths = self._connection.scalars(
            select(self._files.path).filter_by(station=station, instrument=name)
        ).all()
        return not paths or any(
            matches(folder, pattern, Path(normpath(folder / path)))
            for path in paths
            for pattern in settings.files
        )

    def _command(self, what: str, *words: str) -> str:
        return shlex.join(["aerosource", "rename", what, str(self._network.path), *words])


def _likeliest(name: str, others: list[str]) -> str:
    by_fold = {each.casefold(): each for each in others}
    return by_fold[get_close_matches(name.casefold(), by_fold, n=1, cutoff=0)[0]]


def _key(names: list[str]) -> str:
    return f"left_out = {json.dumps(names, ensure_ascii=False)}"
