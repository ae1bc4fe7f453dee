"""The station log: corrections, maintenance and swaps."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from numbers import Integral
from typing import Any

import pandas as pd

from aerosource import clock
from aerosource.api.arguments import author_of, names_of, one_line, required
from aerosource.api.connection import Connection
from aerosource.api.exports import Query, read_table
from aerosource.api.periods import Span, TimeLike, bounds_of, seconds_of, span_of
from aerosource.config import zone
from aerosource.errors import ConflictError, InputError, NotFoundError
from aerosource.phrases import few, listed
from aerosource.station.decisions.log_checks import check_entry
from aerosource.station.readings.log import (
    APPLIED_AT_ONCE,
    Kind,
    LogEntry,
    entries_in_effect,
    read_with,
    state_of,
)
from aerosource.station.state.records import Changes
from aerosource.store.snapshot import Snapshot
from aerosource.times import SECONDS_PER_HOUR, civil

WIDEST_SHIFT_HOURS = 48
ENTRIES_NAMED = 3  # in a refusal
_CHANGED = "the log has changed in the meantime, so nothing was done: {}. Look at it, and try again"


@dataclass(frozen=True)
class WrittenEntry:
    """An entry that was added to the log.

    Attributes
    ----------
    station
        The station's name.
    number
        The entry's number, which `StationLog.end` and `StationLog.undo` take.
    description
        The instrument, the action and the range, in words.
    applied
        Whether it is in effect. If not, it is pending until `Station.reprocess` applies it.
    revises_results
        Whether the next run revises results because of it.
    notes
        Which readings it bears on, and what else the author should know.
    """

    station: str
    number: int
    description: str
    applied: bool
    revises_results: bool
    notes: list[str]


class StationLog:
    """A station's log. Entries never change: a later one ends or undoes them.

    The methods that write an entry share these parameters.

    Parameters
    ----------
    instrument
        Its name in the settings.
    start, end
        The range, in the station's civil time unless it has an offset. A date, month, quarter or year
        counts whole. Without `end`, the entry lasts until `end` is called for it.
    reason
        Why, for whoever asks a year from now.
    author
        Who says so. By default it is the login name.
    now
        Apply the entry at once. Otherwise it is pending, and `Station.reprocess` previews and applies it.
    seen
        How many entries the log had when the author looked at it. If it has more by now, nothing is written,
        and a `ConflictError` says who wrote what.
    """

    def __init__(self, connection: Connection, station: str) -> None:
        self._connection, self._station = connection, station
        self._settings = connection.station(station)

    def __repr__(self) -> str:
        return f"<the log of {self._station!r}; table() lists its entries>"

    def table(
        self, *, start: TimeLike | None = None, end: TimeLike | None = None, as_of: TimeLike | None = None
    ) -> pd.DataFrame:
        """Return the entries that touch a period, with the columns of the `log` export.

        A last column, `action`, says in words what each does.
        """
        query = Query("log", start, end, as_of=as_of)
        table = read_table(self._connection, {self._station: self._settings}, query)
        with self._connection.snapshot(self._station) as snapshot:
            actions = {entry.number: entry.action for entry in snapshot.log()}
        return table.assign(action=table["number"].map(actions).astype("str"))

    def invalidate(
        self,
        instrument: str,
        *,
        start: TimeLike,
        end: TimeLike | None = None,
        reason: str,
        species: str | Iterable[str] | None = None,
        author: str | None = None,
        now: bool = False,
        seen: int | None = None,
    ) -> WrittenEntry:
        """Reject a range of an instrument's data, or only the columns that `species` names."""
        entry = self._entry("invalidate", instrument, start, end, columns=_columns(species))
        return self._write(lambda log: entry, reason, author, seen, now)

    def rescale(
        self,
        instrument: str,
        factor: float,
        *,
        start: TimeLike,
        end: TimeLike | None = None,
        reason: str,
        species: str | Iterable[str] | None = None,
        reprocessed: bool = False,
        author: str | None = None,
        now: bool = False,
        seen: int | None = None,
    ) -> WrittenEntry:
        """Multiply a range of an instrument's species, and their uncertainties, by a factor.

        Parameters
        ----------
        factor
            For a new ionisation or collection efficiency, the old one over the new.
        species
            Only these columns.
        reprocessed
            Correct the reprocessed readings, and not the raw ones.
        """
        how = {"columns": _columns(species), "factor": _factor(factor), "reprocessed": reprocessed}
        entry = self._entry("rescale", instrument, start, end, **how)
        return self._write(lambda log: entry, reason, author, seen, now)

    def shift(
        self,
        instrument: str,
        by: str | timedelta,
        *,
        start: TimeLike,
        end: TimeLike | None = None,
        reason: str,
        reprocessed: bool = False,
        author: str | None = None,
        now: bool = False,
        seen: int | None = None,
    ) -> WrittenEntry:
        """Move a range of an instrument's samples in time. The range is where they lie before the move.

        Parameters
        ----------
        by
            Such as "-1h" for a clock that ran an hour ahead. At most 48 hours.
        reprocessed
            Correct the reprocessed readings, and not the raw ones.
        """
        shift = seconds_of(by)
        if not shift or abs(shift) > WIDEST_SHIFT_HOURS * SECONDS_PER_HOUR:
            raise InputError(
                f"'{by}' is not a shift of up to {WIDEST_SHIFT_HOURS} h; write -1h, +30min or 90s", "by"
            )
        entry = self._entry("shift", instrument, start, end, shift=shift, reprocessed=reprocessed)
        return self._write(lambda log: entry, reason, author, seen, now)

    def maintenance(
        self,
        instrument: str,
        *,
        start: TimeLike,
        end: TimeLike | None = None,
        reason: str,
        author: str | None = None,
        seen: int | None = None,
    ) -> WrittenEntry:
        """Mark maintenance, at once: the instrument is not used, waited for or reported as faulty."""
        entry = self._entry("maintenance", instrument, start, end)
        return self._write(lambda log: entry, reason, author, seen)

    def swap(
        self,
        instrument: str,
        *,
        start: TimeLike,
        reason: str,
        author: str | None = None,
        seen: int | None = None,
    ) -> WrittenEntry:
        """Note that another unit has taken an instrument's place. A recalibrated library is then proposed."""
        entry = self._entry("swap", instrument, start, None)
        return self._write(lambda log: entry, reason, author, seen)

    def end(
        self,
        number: int,
        *,
        end: TimeLike,
        reason: str,
        author: str | None = None,
        now: bool = False,
        seen: int | None = None,
    ) -> WrittenEntry:
        """Replace the entry of this `number` by one that ends at another time."""
        timezone = self._settings.timezone
        last = bounds_of(end, "end", timezone)[1]

        def ended(log: Sequence[LogEntry]) -> LogEntry:
            old = self._open_entry(log, number)
            if old.kind in ("undo", "swap"):
                raise InputError(f"entry {number} is of the kind '{old.kind}', which has no end")
            if last <= old.start:
                raise InputError(f"entry {number} only begins at {civil(old.start, zone(timezone))}", "end")
            return replace(old, end=last, undoes=old.number, applied=None)

        return self._write(ended, reason, author, seen, now)

    def undo(
        self,
        number: int,
        *,
        reason: str,
        author: str | None = None,
        now: bool = False,
        seen: int | None = None,
    ) -> WrittenEntry:
        """Take the entry of this `number` back. Both stay in the log."""

        def undoing(log: Sequence[LogEntry]) -> LogEntry:
            old = self._open_entry(log, number)
            if old.kind == "undo" and old.applied is not None:
                raise InputError(f"entry {number} is an undo; to have the entry back, write it again")
            return LogEntry(0, "undo", "", "", old.instrument, old.start, old.end, undoes=old.number)

        return self._write(undoing, reason, author, seen, now)

    def _entry(
        self, kind: Kind, instrument: str, start: TimeLike, end: TimeLike | None, **how: Any
    ) -> LogEntry:
        """Its number, author and reason are added when it is written."""
        if not isinstance(instrument, str):
            raise InputError("give the name of an instrument", "instrument")
        span = span_of(required(start, "start"), end, self._settings.timezone)
        return LogEntry(0, kind, "", "", instrument, span.start, span.end, **how)

    def _open_entry(self, log: Sequence[LogEntry], number: int) -> LogEntry:
        if not (_is_whole(number) and 1 <= number <= len(log)):
            raise NotFoundError(f"'{self._station}' has no entry {number}; its log has {len(log)}", "number")
        entry = log[number - 1]
        if state_of(entry, log) in ("undone", "replaced"):
            raise InputError(f"entry {number} has been {state_of(entry, log)} already")
        if entry not in entries_in_effect(log, applied_only=False):
            raise InputError(
                f"a pending entry takes entry {number} back already; 'aerosource log show' lists it"
            )
        return entry

    def _write(
        self,
        make: Callable[[Sequence[LogEntry]], LogEntry],
        reason: str,
        author: str | None,
        seen: int | None,
        now: bool = False,
    ) -> WrittenEntry:
        author, reason, settings = author_of(author), one_line(reason, "reason"), self._settings
        with self._connection.snapshot(self._station) as snapshot:
            station = snapshot.station(settings)
            if seen is not None:
                if not (_is_whole(seen) and 0 <= seen <= len(station.log)):
                    raise InputError(f"give a number of entries from 0 to {len(station.log)}", "seen")
                _refuse_unseen(station.log, seen)
            entry = replace(make(station.log), number=len(station.log) + 1, author=author, reason=reason)
            entry = replace(entry, read_with=entry.read_with or read_with(entry, settings))
            notes = check_entry(station, entry, partial(snapshot.timeline, settings), clock.now())
        subject = station.log[entry.undoes - 1] if entry.undoes else entry
        undoes_pending = entry.kind == "undo" and subject.applied is None  # which changes no result
        applied = now or undoes_pending or subject.kind in APPLIED_AT_ONCE
        changes = Changes(log=[entry], applied=[entry.number] if applied else [])
        self._connection.store().commit_beside(self._station, changes, partial(check_log_is, station.log))
        description = describe_entry(entry, settings.timezone)
        return WrittenEntry(
            self._station, entry.number, description, applied, applied and not undoes_pending, list(notes)
        )


def _columns(species: str | Iterable[str] | None) -> tuple[str, ...]:
    """An entry with no columns is about the whole instrument, which an empty list must not come to mean."""
    columns = names_of(species) if isinstance(species, Iterable | None) else (species,)
    if not all(isinstance(each, str) and each and each.isprintable() for each in columns):
        raise InputError("give the names of columns, in printable characters", "species")
    if species is not None and not columns:
        raise InputError("it names no species; leave it out to mean all of them", "species")
    return columns


def describe_entry(entry: LogEntry, timezone: str) -> str:
    return f"{entry.instrument}: {entry.action}, {Span(entry.start, entry.end, timezone)}"


def check_log_is(known: Sequence[LogEntry], snapshot: Snapshot) -> None:
    log = snapshot.log()
    _refuse_unseen(log, len(known))
    if applied := [str(now.number) for now, then in zip(log, known, strict=False) if now != then]:
        raise ConflictError(_CHANGED.format(f"entry {listed(applied)} was applied"))


def _refuse_unseen(log: Sequence[LogEntry], seen: int) -> None:
    news = [
        f"{each.author} wrote entry {each.number} ({each.instrument}: {each.action}; {each.reason})"
        for each in log[seen:]
    ]
    if news:
        raise ConflictError(_CHANGED.format(few(news, ENTRIES_NAMED)))


def _is_whole(number: object) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)


def _factor(factor: float) -> float:
    try:
        return float(factor)
    except (TypeError, ValueError, OverflowError):
        raise InputError("it is not a number; give one such as 1.25", "factor") from None
