"""Write stations' changes within a transaction. A station's sequence number lets only one writer win."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

from sqlalchemy import Connection, Double, Table, bindparam, case, func, insert, select, update

from aerosource import clock
from aerosource.station.state.records import Changes, Progress
from aerosource.store import influx_outbox, rows, schema
from aerosource.store.database import Upsert, adding_new, inserter, overwriting
from aerosource.store.snapshot import FileStates
from aerosource.times import Seconds

TICK = 1e-3  # s, the least time between two commits of a station
_stations, _now = schema.stations.c, bindparam("now", type_=Double)
_STAMP = (
    update(schema.stations)
    .where(_stations.station == bindparam("name"))
    .values(last_commit=case((_stations.last_commit + TICK > _now, _stations.last_commit + TICK), else_=_now))
    .returning(_stations.last_commit)
)
_ADVANCE = _STAMP.where(_stations.sequence == bindparam("expected"))
_ADVANCE_FOR_FIT = _STAMP.values(sequence=_stations.sequence + 1, due_at=0).returning(
    _stations.sequence, _stations.progress
)
_How = Callable[[str, Table], Upsert]


class Commit(NamedTuple):
    """The `changes` to a station that is at `sequence`. The last two fields go with their progress."""

    station: str
    sequence: int
    changes: Changes
    files: FileStates | None = None
    runner_settings: str | None = None
    overdue_at: Seconds | None = None


def write_commits(connection: Connection, commits: Sequence[Commit]) -> set[str]:
    """Returns the stations that another writer has changed first. Nothing of theirs is written."""
    ordered = sorted(commits, key=lambda each: each.station)  # so that all writers lock in one order
    times = {each.station: _advance(connection, each) for each in ordered}
    _write(connection, [(each, time) for each in ordered if (time := times[each.station]) is not None])
    return {station for station, time in times.items() if time is None}


def write_fit(connection: Connection, station: str, fitted: Changes, began: Progress | None) -> int | None:
    """Returns the new sequence. If that is None, there was a rename, and the transaction must be undone."""
    row = connection.execute(_ADVANCE_FOR_FIT, {"name": station, "now": clock.now()}).first()
    if row is None or (began and rows.progress_from(row.progress or {}).naming != began.naming):
        return None
    _write(connection, [(Commit(station, row.sequence - 1, fitted), row.last_commit)])
    return int(row.sequence)


def commit_time(connection: Connection, station: str) -> Seconds:
    """Now, unless this clock is behind the one that stamped the last commit.

    A station's commit times rise strictly, so that `as_of` sees its commits in the order they were made.
    """
    return Seconds(connection.execute(_STAMP, {"name": station, "now": clock.now()}).scalar_one())


def _advance(connection: Connection, commit: Commit) -> Seconds | None:
    """Returns the `commit_time`, if the station was at the commit's sequence."""
    changes = commit.changes
    values: dict[str, object] = {"sequence": commit.sequence + 1}
    if changes.readings or changes.applied or any(each.may_revise for each in changes.decisions):
        values["due_at"] = 0
    if progress := changes.progress:
        values |= {"progress": rows.progress_row(progress), "due_at": progress.due_at}
        values |= {"runner_settings": commit.runner_settings, "overdue_at": commit.overdue_at}
    if commit.sequence == 0:
        first = adding_new(connection.dialect.name, schema.stations)
        connection.execute(first, {"station": commit.station, "sequence": 0})
    given = {"name": commit.station, "expected": commit.sequence, "now": clock.now(), **values}
    return connection.scalar(_ADVANCE, given)


def _write(connection: Connection, commits: Sequence[tuple[Commit, Seconds]]) -> None:
    """Each table gets the rows of all the stations in one statement."""
    gathered: dict[tuple[_How, Table], list[rows.Row]] = defaultdict(list)
    for commit, committed in commits:
        for how, table, records in _rows_of(commit):
            shared = {"station": commit.station} | (
                {"committed": committed} if "committed" in table.c else {}
            )
            gathered[how, table] += [{**record, **shared} for record in records]
    for (how, table), records in gathered.items():
        if records:
            connection.execute(how(connection.dialect.name, table), records)
    for commit, committed in commits:
        _write_decided(connection, commit.station, commit.changes, committed)
    influx_outbox.queue_changes(connection, {commit.station: commit.changes for commit, _ in commits})


def _rows_of(commit: Commit) -> Iterator[tuple[_How, Table, Sequence[rows.Row]]]:
    changes, detected = commit.changes, commit.changes.detected

    def by_key(key: str, contents: Mapping[str, str] | Mapping[int, str]) -> list[rows.Row]:
        return [{key: each, "content": content} for each, content in contents.items()]

    libraries = {each.version: each.model_dump_json() for each in changes.libraries}
    days = {day: rows.DAY_EPISODES.dump_json(each).decode() for day, each in detected.days.items()}
    baselines = {key: rows.BASELINE.dump_json(each).decode() for key, each in detected.baselines.items()}
    # Two readings with one key that were seen at the same moment are told apart by the engine.
    yield overwriting, schema.readings, [rows.reading_row(reading) for reading in changes.readings]
    yield overwriting, schema.days, [rows.day_row(*each) for each in changes.days.items()]
    yield overwriting, schema.files, rows.file_rows(commit.station, commit.files or {})
    yield adding_new, schema.settings, by_key("fingerprint", changes.settings)
    yield adding_new, schema.libraries, by_key("version", libraries)
    yield adding_new, schema.drafts, [asdict(draft) for draft in changes.drafts]
    yield adding_new, schema.refits, [rows.refit_row(refit) for refit in changes.refits]
    yield inserter, schema.results, rows.revision_rows(changes.revisions)
    yield inserter, schema.log, [rows.log_row(entry) for entry in changes.log]
    yield overwriting, schema.episode_days, by_key("day", days)
    yield adding_new, schema.baselines, by_key("inputs", baselines)
    yield inserter, schema.episodes, rows.episode_rows(detected, commit.sequence + 1)
    yield adding_new, schema.alerts, [rows.alert_row(alert) for alert in detected.alerts]


def _write_decided(connection: Connection, station: str, changes: Changes, committed: Seconds) -> None:
    if changes.applied:
        log = schema.log.c
        entries = log.station == station, log.number.in_(changes.applied), log.applied.is_(None)
        connection.execute(update(schema.log).where(*entries).values(applied=committed))
    for decision in changes.decisions:
        made = connection.scalar(select(func.count()).where(schema.decisions.c.station == station))
        own = {"station": station, "number": made, "committed": committed}
        connection.execute(insert(schema.decisions), asdict(decision) | own)
