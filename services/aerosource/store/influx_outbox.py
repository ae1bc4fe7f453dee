"""The InfluxDB outbox: which hours it has yet to be sent. Its rows commit with the changes that they name.

A row names a span of one day's hours and holds no values. Later changes widen it, so the outbox stays
small however long nobody empties it, and whoever does sends what is current.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, delete, func, select, union

from aerosource.station.state.episode import LONGEST_UNOBSERVED, Episode
from aerosource.station.state.records import Changes
from aerosource.store import schema
from aerosource.store.database import Database, Upsert, inserter
from aerosource.store.leases import Leases
from aerosource.times import (
    ALL_TIME,
    HOURS_PER_DAY,
    Hour,
    midnight_before,
)

WHOLE = ALL_TIME.start  # in place of a day: erase the station, and send all of it again
HOURS_AT_ONCE = 48  # so that a new hour never waits long behind a backlog
_outbox = schema.outbox.c


class ChangedHours(NamedTuple):
    station: str
    day: Hour
    start: Hour
    end: Hour
    version: int

    @property
    def hours(self) -> int:
        """To erase a station counts as a day."""
        return self.end - self.start or HOURS_PER_DAY


def queue_changes(connection: Connection, changes: Mapping[str, Changes]) -> None:
    _queue(connection, {station: _spans_of(each) for station, each in changes.items()})


def _spans_of(changes: Changes) -> list[range]:
    """A window is published with its last hour. An episode is with its first, and with any while it is open.

    A decision may rename sources in every hour.
    """
    hours = {*changes.touched, *(revision.hour for revision in changes.revisions)}
    hours.update(refit.window_end - 1 for refit in changes.refits)
    detected, end = changes.detected, changes.progress.episodes_until if changes.progress else 0
    for key in {*detected.episodes, *detected.before}:
        old, (new, withdrawn) = detected.before.get(key), detected.episodes.get(key, (None, False))
        hours |= _hours_of(old or new, None, end) if withdrawn else _hours_of(old, new, end)
    days = [list(group) for _, group in groupby(sorted(hours), midnight_before)]
    spans = [range(each[0], each[-1] + 1) for each in days]
    if any(each.kind != "dismiss" and not each.only_proposes for each in changes.decisions):
        spans.append(range(WHOLE, WHOLE))
    return spans


def _hours_of(old: Episode | None, new: Episode | None, end: Hour) -> set[Hour]:
    """The hours that publish an episode's revision, and those whose list of open alerts it changes."""
    reach = LONGEST_UNOBSERVED + HOURS_PER_DAY  # h after its end, beyond which no hour is sent with it
    was, now = (
        {*each.alerting_hours(min(end, each.until + reach))} if each else set() for each in (old, new)
    )
    if not (old and new) or old.peak.library != new.peak.library:  # its name may have changed
        return {each.start for each in (old, new) if each} | was | now
    newest = max(min(new.until + LONGEST_UNOBSERVED, end), new.until if new.closed else 0) - 1
    return {new.start if old.closed else newest} | (was ^ now)


def queue_anew(connection: Connection, station: str) -> None:
    """Have the station erased, and all of it sent again."""
    _queue(connection, {station: [range(WHOLE, WHOLE)]})


@cache
def _widening(dialect: str) -> Upsert:
    statement = inserter(dialect, schema.outbox)
    new = statement.excluded
    wider = {
        "start": case((new.start < _outbox.start, new.start), else_=_outbox.start),
        "end": case((new.end > _outbox.end, new.end), else_=_outbox.end),
        "version": _outbox.version + 1,
    }
    return statement.on_conflict_do_update(index_elements=["station", "day"], set_=wider)


def _queue(connection: Connection, spans: Mapping[str, Iterable[range]]) -> None:
    entries = [
        ChangedHours(station, midnight_before(each.start), each.start, each.stop, 1)
        for station, own in spans.items()
        for each in own
    ]
    if entries:
        connection.execute(_widening(connection.dialect.name), [each._asdict() for each in sorted(entries)])


def _queue_every_day(connection: Connection, station: str) -> None:
    hour = schema.results.c.hour
    days = union(
        select(schema.days.c.day).filter_by(station=station),
        select(hour - hour % HOURS_PER_DAY).where(schema.results.c.station == station),
    )
    _queue(connection, {station: [range(day, day + HOURS_PER_DAY) for day in connection.scalars(days).all()]})


class InfluxOutbox:
    """One sender's view of the rows of some stations."""

    def __init__(self, database: Database, stations: Collection[str]) -> None:
        self._database = database
        self._stations = frozenset(stations)
        self._others: set[str] = set()  # that have had rows; a query that names all of ours is slow
        self._leases = Leases(database, "influxdb")

    def close(self) -> None:
        self._leases.close()

    def depth(self) -> int:
        with self._database.reading() as connection:
            counts = connection.execute(select(_outbox.station, func.count()).group_by(_outbox.station))
            return sum(count for station, count in counts if station in self._stations)

    def queue_rebuild(self) -> None:
        """Have our stations erased, and then sent again."""
        for station in sorted(self._stations):
            with self._database.writing() as connection:
                queue_anew(connection, station)

    def queue_whole_store(self) -> None:
        """Every day of every station, also of those that other senders have: InfluxDB has lost them all."""
        with self._database.reading() as connection:
            stations = connection.scalars(select(schema.stations.c.station)).all()
        for station in stations:
            with self._database.writing() as connection:
                _queue_every_day(connection, station)

    def take(self, skip: Collection[str] = (), whole_days: bool = True) -> list[ChangedHours]:
        """Lease some stations, and return their most urgent rows: single hours first, then newer days."""
        length = _outbox.end - _outbox.start
        urgent = select(schema.outbox).order_by(length, _outbox.day.desc()).limit(HOURS_AT_ONCE)
        if not whole_days:
            urgent = urgent.where(length.between(1, HOURS_PER_DAY - 1))
        free = urgent.where(_outbox.station.not_in(self._leases.held_by_others()))
        with self._database.reading() as connection:
            while True:
                left = {*skip, *self._others}
                rows = connection.execute(free.where(_outbox.station.not_in(left)) if left else free).all()
                if not (others := {row.station for row in rows} - self._stations):
                    break
                self._others |= others
        wanted = _one_batch(ChangedHours(*row) for row in rows)
        if not wanted:
            return []
        with self._database.writing() as connection:
            leased = self._leases.claim(connection, {entry.station for entry in wanted})
            # Read again: until the lease was ours, another sender could finish a row.
            found = connection.execute(urgent.where(_outbox.station.in_(leased))).all()
            if not found:
                self._leases.release(connection)
        return _one_batch(ChangedHours(*row) for row in found)

    def finish(self, entries: Sequence[ChangedHours]) -> None:
        """Remove the rows that were sent, unless they have changed since."""
        sent = delete(schema.outbox).where(
            *(_outbox[key] == bindparam(key) for key in ("station", "day", "version"))
        )
        with self._database.writing() as connection:
            kept = self._leases.release(connection)
            # Rows are locked in the order in which commits lock them.
            for plain, some in groupby(
                sorted(entries), lambda each: each.station in kept and each.day != WHOLE
            ):
                if plain:
                    connection.execute(sent, [entry._asdict() for entry in some])
                    continue
                for entry in some:
                    if entry.station in kept:
                        connection.execute(sent, entry._asdict())
                        _queue_every_day(connection, entry.station)
                    else:  # our write may have landed on top of a newer sender's
                        _queue(connection, {entry.station: [range(entry.start, entry.end)]})

    def give_up(self) -> None:
        """After a failed try, let any sender have the stations again."""
        self._leases.give_up()


def _one_batch(entries: Iterable[ChangedHours]) -> list[ChangedHours]:
    """Parts of days do not wait for whole ones."""
    batch: list[ChangedHours] = []
    hours = 0
    for entry in entries:
        hours += entry.hours
        if hours > HOURS_AT_ONCE or (batch and batch[0].hours < entry.hours == HOURS_PER_DAY):
            break
        batch.append(entry)
    return batch
