"""Read a station through a snapshot, and change it by a commit that only one writer can win."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from sqlalchemy import select

from aerosource.station.state.records import Changes, Progress
from aerosource.store import schema
from aerosource.store.commits import Commit, write_commits, write_fit
from aerosource.store.database import Database
from aerosource.store.snapshot import Snapshot
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_DAY, Hour, Seconds, start_of

_stations = schema.stations.c


class StaleStationError(Exception):
    """Another writer changed the station first. Nothing was written: reload it, and go on."""


class Overview(NamedTuple):
    """A refitter has work from `due_at`. `results_until` is the hour after the newest result."""

    due_at: Seconds | None
    runner_settings: str | None
    results_until: Hour | None


class Store:
    def __init__(self, location: str, create: bool = False) -> None:
        self.database = Database(location, create)

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def snapshot(self, station: str, as_of: Seconds | None = None) -> Iterator[Snapshot]:
        with self.database.reading() as connection:
            yield Snapshot(connection, station, as_of)

    def overview(self) -> dict[str, Overview]:
        """Every station that has been written to."""
        newest = _stations.progress["results_until"].as_integer()
        query = select(_stations.station, _stations.due_at, _stations.runner_settings, newest)
        with self.database.reading() as connection:
            return {name: Overview(*rest) for name, *rest in connection.execute(query).all()}

    def count_due(self, stations: Collection[str]) -> int:
        return sum(each.due_at is not None for name, each in self.overview().items() if name in stations)

    def overdue(self, now: Seconds) -> list[str]:
        """The stations with an hour that has waited long enough for its instruments."""
        with self.database.reading() as connection:
            return list(connection.scalars(select(_stations.station).where(_stations.overdue_at <= now)))

    def reading_days(self, station: str, hours: range) -> list[Hour]:
        """The first hour of each UTC day in which a reading of these hours starts, or ever did."""
        readings = schema.readings.c
        query = select(readings.start // SECONDS_PER_DAY).where(
            readings.station == station,
            readings.start >= start_of(hours.start),
            readings.start < start_of(hours.stop),
        )
        with self.database.reading() as connection:
            return sorted(int(day) * HOURS_PER_DAY for day in connection.scalars(query.distinct()))

    def commit(self, station: str, sequence: int, changes: Changes) -> None:
        """Write everything or nothing, if the station is still at `sequence`."""
        if self.commit_each([Commit(station, sequence, changes)]):
            raise StaleStationError(station)

    def commit_each(self, commits: Sequence[Commit]) -> set[str]:
        """Write them in one transaction. Returns the stations that were stale, and so are left out."""
        with self.database.writing() as connection:
            return write_commits(connection, commits)

    def commit_beside(
        self, station: str, changes: Changes, check: Callable[[Snapshot], None] = lambda snapshot: None
    ) -> None:
        """Write what a person has decided, however often a runner commits, unless `check` raises."""
        while True:
            with self.snapshot(station) as snapshot:
                sequence = snapshot.sequence()
                snapshot.refuse_if_renamed()
                check(snapshot)
            with suppress(StaleStationError):
                self.commit(station, sequence, changes)
                return

    def commit_fit(self, station: str, fitted: Changes, began: Progress | None = None) -> int:
        """Write a fit, and return the sequence.

        It is keyed by its inputs, so nothing outdates it but a rename since the progress at which it `began`.
        """
        with self.database.writing() as connection:
            if (sequence := write_fit(connection, station, fitted, began)) is None:
                raise StaleStationError(station)
            return sequence
