"""Read a station through a snapshot, and change it by a commit that only one writer can win."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import NamedTuple

from sqlalchemy import Connection, Double, Table, bindparam, case, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from aerosource import clock
from aerosource.station.state.records import Changes, Progress
from aerosource.store import influx_outbox, rows, schema
from aerosource.store.database import Database, adding_new, inserter, overwriting
from aerosource.store.snapshot import FileStates, Snapshot
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_DAY, Hour, Seconds, start_of

TICK = 1e-3  # s, the least time between two commits of a station
_stations, _now = schema.stations.c, bindparam("now", type_=Double)
_STAMP = (
    update(schema.stations)
    .where(_stations.station == bindparam("name"))
    .values(last_commit=case((_stations.last_commit + TICK > _now, _stations.last_commit + TICK), else_=_now))
    .returning(_stations.last_commit)
)
_ADVANCE_FROM = _STAMP.where(_stations.sequence == bindparam("expected"))
_ADVANCE_FOR_FIT = _STAMP.values(sequence=_stations.sequence + 1, due_at=0).returning(
    _stations.sequence, _stations.progress
)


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

    def commit(
        self,
        station: str,
        sequence: int,
        changes: Changes,
        files: FileStates | None = None,
        runner_settings: str | None = None,
        overdue_at: Seconds | None = None,
    ) -> int:
        """Write everything or nothing, if the station is still at `sequence`. Returns the new one.

        `runner_settings` and `overdue_at` go with the changes' progress.
        """
        values: dict[str, object] = {"sequence": sequence + 1}
        if changes.readings or changes.applied or any(each.may_revise for each in changes.decisions):
            values["due_at"] = 0
        if progress := changes.progress:
            values |= {"progress": rows.progress_row(progress), "due_at": progress.due_at}
            values |= {"runner_settings": runner_settings, "overdue_at": overdue_at}
        with self.database.writing() as connection:
            committed = _advance(connection, station, sequence, values)
            _write(connection, station, changes, sequence + 1, committed)
            if states := rows.file_rows(station, files or {}):
                connection.execute(overwriting(connection.dialect.name, schema.files), states)
        return sequence + 1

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
            row = connection.execute(_ADVANCE_FOR_FIT, {"name": station, "now": clock.now()}).first()
            if row is None or (began and rows.progress_from(row.progress or {}).naming != began.naming):
                raise StaleStationError(station)
            sequence: int = row.sequence
            _write(connection, station, fitted, sequence, row.last_commit)
        return sequence


def _advance(connection: Connection, station: str, sequence: int, values: dict[str, object]) -> Seconds:
    """Returns the `commit_time`."""
    if sequence == 0:
        try:
            connection.execute(insert(schema.stations), {"station": station, **values})
        except IntegrityError:
            raise StaleStationError(station) from None
        return commit_time(connection, station)
    given = {"name": station, "expected": sequence, "now": clock.now(), **values}
    if (committed := connection.scalar(_ADVANCE_FROM, given)) is None:
        raise StaleStationError(station)
    return Seconds(committed)


def commit_time(connection: Connection, station: str) -> Seconds:
    """Now, unless this clock is behind the one that stamped the last commit.

    A station's commit times rise strictly, so that `as_of` sees its commits in the order they were made.
    """
    return Seconds(connection.execute(_STAMP, {"name": station, "now": clock.now()}).scalar_one())


def _write(connection: Connection, station: str, changes: Changes, sequence: int, committed: Seconds) -> None:
    detected = changes.detected

    def stamped(table: Table, records: Sequence[rows.Row]) -> list[rows.Row]:
        shared = {"station": station} | ({"committed": committed} if "committed" in table.c else {})
        return [{**record, **shared} for record in records]

    libraries = [{"version": each.version, "content": each.model_dump_json()} for each in changes.libraries]
    settings = [{"fingerprint": key, "content": text} for key, text in changes.settings.items()]
    days = [
        {"day": day, "content": rows.DAY_EPISODES.dump_json(each).decode()}
        for day, each in detected.days.items()
    ]
    baselines = [
        {"inputs": key, "content": rows.BASELINE.dump_json(each).decode()}
        for key, each in detected.baselines.items()
    ]
    for how, table, records in (
        # Two readings with one key that were seen at the same moment are told apart by the engine.
        (overwriting, schema.readings, [rows.reading_row(reading) for reading in changes.readings]),
        (overwriting, schema.days, [rows.day_row(*each) for each in changes.days.items()]),
        (adding_new, schema.settings, settings),
        (adding_new, schema.libraries, libraries),
        (adding_new, schema.drafts, [asdict(draft) for draft in changes.drafts]),
        (adding_new, schema.refits, [rows.refit_row(refit) for refit in changes.refits]),
        (inserter, schema.results, rows.revision_rows(changes.revisions)),
        (inserter, schema.log, [rows.log_row(entry) for entry in changes.log]),
        (overwriting, schema.episode_days, days),
        (adding_new, schema.baselines, baselines),
        (inserter, schema.episodes, rows.episode_rows(detected, sequence)),
        (adding_new, schema.alerts, [rows.alert_row(alert) for alert in detected.alerts]),
    ):
        if records:
            connection.execute(how(connection.dialect.name, table), stamped(table, records))
    if changes.applied:
        log = schema.log.c
        entries = log.station == station, log.number.in_(changes.applied), log.applied.is_(None)
        connection.execute(update(schema.log).where(*entries).values(applied=committed))
    for decision in changes.decisions:
        made = connection.scalar(select(func.count()).where(schema.decisions.c.station == station))
        connection.execute(
            insert(schema.decisions), stamped(schema.decisions, [asdict(decision) | {"number": made}])
        )
    influx_outbox.queue_changes(connection, station, changes)
