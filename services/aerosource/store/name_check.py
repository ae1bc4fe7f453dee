"""Refuse settings whose names no longer fit the records in a store or a spool.

A record is found by its name. Under another, a station would begin anew and page again, and every hour would
be revised without an instrument's readings.
"""

import json
import shlex
from collections.abc import Collection, Iterator
from functools import cached_property

from sqlalchemy import Connection, select

from aerosource.config import REPROCESSED, NetworkSettings, StationSettings
from aerosource.errors import InputError, NameConflictError
from aerosource.phrases import listed
from aerosource.station.state.records import Progress
from aerosource.store import schema
from aerosource.store.column_check import column_conflicts
from aerosource.store.database import Database
from aerosource.store.former_names import refuse_former_name
from aerosource.store.joining import is_contained, may_be_one
from aerosource.store.likeness import (
    Evidence,
    Instrument,
    Likeness,
    Scores,
    clear_pairs,
    instruments_with_readings,
)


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
    check = NameCheck(connection, network, spool)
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


class NameCheck:
    """The settings' names against those in one store or spool, within one transaction."""

    def __init__(self, connection: Connection, network: NetworkSettings, spool: bool) -> None:
        self._connection, self._network, self._spool = connection, network, spool
        self._place = "the spool" if spool else "the store"
        self._evidence = Evidence(connection, network, spool)

    @cached_property
    def _recorded(self) -> dict[str, set[str]]:
        """For each station that has a record, the instruments that count in it."""
        found: dict[str, set[str]] = {}
        if self._spool:
            streams = select(*schema.feed_files.c["station", "instrument"]).distinct()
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
        if not self._spool:
            yield from column_conflicts(
                self._connection, self._network.path.parent, station, self._network.stations[station]
            )

    def refuse_crossed(self, station: str | None, old: str, new: str) -> None:
        """Raise `InputError` if the files show that this rename pairs the wrong two.

        It is of an instrument of `station`, or without one, of a station.
        """
        if station is None:
            records, names = set(self._recorded), set(self._network.stations)
            score: Scores = self._evidence.of_stations
        else:
            records, names = (
                self._recorded.get(station, set()),
                set(self._network.stations[station].instruments),
            )
            score = self._evidence.at(station)
        if old not in records or new not in names - records:
            return
        ours = max(score(old, new), Likeness.SETTINGS)
        rivals = [(each, new) for each in sorted(records - {old})]
        rivals += [(old, each) for each in sorted(names - records - {new})]
        for record, name in rivals:
            theirs = score(record, name)
            if theirs > ours and (record == old or record not in names or theirs > score(record, record)):
                raise InputError(
                    f"'{old}' does not seem to be '{new}': the files or columns that the settings give "
                    f"'{name}' are those of the record '{record}' in {self._place}. Nothing was changed.\n"
                    "  If you are sure, as when you undo a wrong rename, add `force`"
                )

    def _of_a_new_station(self, station: str) -> Iterator[str]:
        """A station that is only removed keeps its record, so it matters only beside a new one."""
        try:
            refuse_former_name(self._connection, station)
        except NameConflictError as error:
            yield str(error)
            return
        network = self._network
        if not (lacking := sorted(self._recorded.keys() - {*network.stations, *network.left_out})):
            return
        new = network.stations.keys() - self._recorded.keys()
        pairs = clear_pairs(lacking, new, self._evidence.of_stations)
        if len(lacking) == len(new) == 1:
            pairs = {lacking[0]: station}
        old = next((record for record, name in pairs.items() if name == station), None)
        advice = self._command("station", old or "OLD", station)
        yield (
            f"the station '{station}' is new to {self._place}, which has {_listed(lacking, 'and')} that the "
            "settings lack.\n"
            f"  If it was renamed, keep its record{'' if old else '. Its files do not show which that is'}: "
            f"{advice}\n"
            "  If it is really new, and the rest are retired or run from other settings, put "
            f"{_key([*network.left_out, *lacking])} on the first line of {network.path.name}"
        )

    def _of_lost_instruments(self, station: str) -> Iterator[str]:
        """A feed harms nothing by sending less, so its spool minds only what may be a rename."""
        settings, recorded = self._network.stations[station], self._recorded[station]
        new, unused = sorted(settings.instruments.keys() - recorded), self._unused(station)
        lost = _lost(settings, {*recorded, *unused})
        pairs = clear_pairs(lost, new, self._evidence.at(station))
        if len(lost) == len(new) == 1 and not self._evidence.has_other_columns(
            (station, lost[0]), (station, new[0])
        ):
            pairs = {lost[0]: new[0]}
        left_out = _key([*settings.left_out, *lost])
        for old in lost if new or not self._spool else ():
            found = f"{self._place} has readings of the instrument '{old}' at '{station}'"
            if old in unused and old not in pairs:
                kept = sorted(recorded & settings.instruments.keys())
                alike = [each for each in kept if may_be_one(self._connection, station, old, each)]
                advice = self._rename_advice(station, old, alike[0] if len(alike) == 1 else None, alike)
                yield (
                    f"{found}, which the settings lack and the results do not use.\n"
                    f"  If it was renamed, join its readings to the later record{advice}\n"
                    f"  If it was removed on purpose, give the station {left_out}"
                )
                continue
            advice = self._rename_advice(station, old, pairs.get(old), new)
            yield (
                f"{found}, which the settings lack.\n"
                f"  If it was renamed, keep its record{advice}\n"
                "  If it is retired, keep it in the settings, and end its alerts with "
                "'aerosource log maintenance'\n"
                f"  To revise every hour without it, give the station {left_out}"
            )

    def _unused(self, station: str) -> set[str]:
        """The instruments whose readings a run has already dropped, as 0.1.0 did without a word."""
        if self._spool:
            return set()
        settings, recorded = self._network.stations[station], self._recorded[station]
        kept = recorded & settings.instruments.keys()
        return {
            old
            for old in _lost(settings, instruments_with_readings(self._connection, station) - recorded)
            if not any(is_contained(self._connection, station, old, each) for each in kept)
        }

    def _rename_advice(self, station: str, old: str, new: str | None, candidates: list[str]) -> str:
        """The end of a sentence. Without clear evidence, the command is not ready to be pasted."""
        doubt = f". The files do not show that it is {_listed(candidates, 'or')}" if candidates else ""
        return f"{'' if new else doubt}: {self._command('instrument', station, old, new or 'NEW')}"

    def _of_a_swap(self, ours: Instrument) -> Iterator[str]:
        """Both names are still there, so only the files and columns show that they have changed places."""
        if self._evidence.fits(ours, ours):
            return
        others = (
            (station, name)
            for station, settings in self._network.stations.items()
            for name in settings.instruments
            if name in self._recorded.get(station, ()) and (station == ours[0] or name == ours[1])
        )
        for theirs in (each for each in others if self._belongs_to(ours, each)):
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

    def _belongs_to(self, record: Instrument, other: Instrument) -> bool:
        """Whether a record that does not fit its own settings is plainly that of another instrument."""
        fits, likeness = self._evidence.fits, self._evidence.likeness
        if other == record or fits(other, other):
            return False
        too_weak = Likeness.SETTINGS if other[0] == record[0] else Likeness.COLUMNS
        return fits(record, other) or likeness(record, other) > max(
            too_weak, likeness(record, record), likeness(other, other)
        )

    def _command(self, what: str, *words: str) -> str:
        return shlex.join(["aerosource", "rename", what, str(self._network.path), *words])


def _listed(names: list[str], last: str) -> str:
    return listed([f"'{name}'" for name in names], last)


def _key(names: list[str]) -> str:
    return f"left_out = {json.dumps(names, ensure_ascii=False)}"
