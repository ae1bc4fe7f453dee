"""Read one station as it stood at one moment."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, Self

from sqlalchemy import (
    Connection,
    select,
)

from aerosource.config import StationSettings
from aerosource.readers.ingest.file_state import FileState
from aerosource.station.library import Library
from aerosource.station.readings.log import LogEntry
from aerosource.station.readings.reading import LONGEST_SAMPLE, Reading
from aerosource.station.state.archive import Summary
from aerosource.station.state.baseline import Baseline
from aerosource.station.state.episode import EPISODE, Alert, DayEpisodes, Episode
from aerosource.station.state.records import (
    BAMF_HS,
    PMF,
    Attempt,
    Decision,
    Draft,
    Offer,
    Progress,
    Refit,
    Revision,
    RevisionId,
)
from aerosource.station.state.station import StationState
from aerosource.station.state.timeline import Timeline
from aerosource.store import queries, rows, schema
from aerosource.store.episode_record import EpisodeRecord
from aerosource.store.former_names import refuse_former_name
from aerosource.times import ALL_TIME, Hour, Seconds, hour_from, hour_of, start_of

FileStates = dict[str, dict[str, FileState]]  # by instrument, then by path


class Snapshot:
    """All reads share one transaction. `as_of` hides what was committed later."""

    def __init__(self, connection: Connection, station: str, as_of: Seconds | None = None) -> None:
        self._connection = connection
        self._station = station
        self._as_of = start_of(ALL_TIME.stop) if as_of is None else as_of
        self._parameters = {"station": station, "as_of": self._as_of}

    @classmethod
    def of_each(cls, connection: Connection, stations: Collection[str]) -> dict[str, Self]:
        """With one query for all their own rows."""
        found = {
            row["station"]: row
            for row in connection.execute(queries.OWN_ROWS, {"stations": [*stations]}).mappings()
        }
        snapshots = {station: cls(connection, station) for station in stations}
        for station, snapshot in snapshots.items():
            snapshot._own_row = found.get(station, {})
        return snapshots

    def _rows(self, query: queries.Query, **parameters: object) -> Iterator[rows.Row]:
        return iter(self._connection.execute(query, self._parameters | parameters).mappings())

    @cached_property
    def _own_row(self) -> rows.Row:
        return next(self._rows(queries.all_of(schema.stations)), {})

    def sequence(self) -> int:
        """How many transactions have changed the station."""
        return self._own_row.get("sequence", 0)

    def runner_settings(self) -> str | None:
        """A digest of the settings of the runner that last wrote."""
        return self._own_row.get("runner_settings")

    def stated_settings(self, digest: str | None) -> dict[str, Any]:
        """The keys of the station's settings that have this digest. Empty if none are stored."""
        query = select(schema.settings.c.content).filter_by(station=self._station, fingerprint=digest)
        return dict(json.loads(self._connection.scalar(query) or "{}"))

    def due(self) -> bool:
        """Whether a runner or refitter has work here."""
        return self._own_row.get("due_at") is not None

    def files(self) -> FileStates:
        states: FileStates = defaultdict(dict)
        for row in self._rows(queries.all_of(schema.files)):
            states[row["instrument"]][row["path"]] = rows.unpack_file_state(row["state"])
        return states

    def readings(self) -> Iterator[Reading]:
        """The last seen of each sample, withdrawals included, in order of time."""
        return map(rows.reading_from, self._rows(queries.READINGS))

    def readings_between(self, instruments: Collection[str], start: Hour, end: Hour) -> Iterator[Reading]:
        """The last seen of each sample that starts in these hours, withdrawals included."""
        found = self._rows(
            queries.READINGS_BETWEEN, instruments=[*instruments], low=start_of(start), high=start_of(end)
        )
        return map(rows.reading_from, {(row["instrument"], row["start"]): row for row in found}.values())

    def readings_touching(
        self, instruments: Collection[str], start: Hour, end: Hour
    ) -> tuple[list[Reading], set[Hour]]:
        """The last seen of each sample in these hours, and the hours that any version ever touched."""
        bounds = {"low": start_of(start) - LONGEST_SAMPLE, "high": start_of(end), "reach": start_of(start)}
        found = list(self._rows(queries.READINGS_REACHING, instruments=[*instruments], **bounds))
        last = {(row["instrument"], row["start"]): row for row in found}.values()
        spans = (range(max(hour_of(row["start"]), start), min(hour_from(row["end"]), end)) for row in found)
        return [rows.reading_from(row) for row in last if row["end"] >= start_of(start)], set().union(*spans)

    def libraries(self) -> dict[str, Library]:
        """By version, oldest first."""
        query = queries.all_of(schema.libraries).order_by(schema.libraries.c.committed)
        return {row["version"]: rows.library_from(row) for row in self._rows(query)}

    def library(self, version: str) -> Library:
        return rows.library_from(
            next(self._rows(queries.all_of(schema.libraries, "version"), version=version))
        )

    def decisions(self) -> list[Decision]:
        found = sorted(self._rows(queries.all_of(schema.decisions)), key=lambda row: row["number"])
        return [
            Decision(
                row["kind"], row["subject"], row["name"], rows.APPLIES.validate_python(row["applies"] or {}),
                row["author"], row["reason"], row["committed"],
            )
            for row in found
        ]  # fmt: skip

    def log(self) -> list[LogEntry]:
        found = sorted(self._rows(queries.all_of(schema.log)), key=lambda row: row["number"])
        return [rows.log_entry_from(row, self._as_of) for row in found]

    def refits(self, model: str = PMF) -> dict[str, Refit]:
        found = self._rows(queries.all_of(schema.refits, "model"), model=model)
        return {row["inputs"]: rows.refit_from(row) for row in found}

    def refits_from(self, inputs: Collection[str], model: str) -> dict[str, Refit]:
        found = self._rows(queries.REFITS_FROM, model=model, inputs=list(inputs))
        return {row["inputs"]: rows.refit_from(row) for row in found}

    def bayesian_attempts(self) -> list[Attempt]:
        found = self._connection.execute(queries.ATTEMPTS, self._parameters | {"model": BAMF_HS})
        return list(map(Attempt._make, found))

    def refits_ending(self, hour: Hour) -> list[Refit]:
        """Every fit of one window, whatever its model, library and readings were, oldest first."""
        found = self._rows(queries.all_of(schema.refits, "window_end"), window_end=hour)
        return list(map(rows.refit_from, sorted(found, key=lambda row: row["committed"])))

    def revisions(
        self, first_issues: bool = False, model: str = PMF, hours: range = ALL_TIME
    ) -> list[Revision]:
        """Each hour's newest revision, or its first issue, in order of time. Withdrawn hours have none."""
        query, bounds = (
            queries.FIRST_ISSUES if first_issues else queries.REVISIONS,
            {"low": hours.start, "high": hours.stop},
        )
        withdrawn = set()
        if first_issues or model != PMF:
            withdrawn = {row["hour"] for row in self._rows(queries.WITHDRAWN, model=PMF, **bounds)}
        return [
            rows.revision_from(row)
            for row in self._rows(query, model=model, **bounds)
            if row["state"] != "withdrawn" and row["hour"] not in withdrawn
        ]

    def results_span(self, end: Hour) -> range:
        """From the first hour with a result up to the newest before `end`. It reads no other hour."""
        bounds = {"model": PMF, "low": ALL_TIME.start, "high": end}
        first, last = self._connection.execute(queries.FIRST_AND_LAST, self._parameters | bounds).one()
        return range(0) if first is None else range(first, last + 1)

    def history(self, start: Hour, end: Hour) -> list[Revision]:
        """Every revision of these hours, by model and hour, and then oldest first."""
        return list(map(rows.revision_from, self._rows(queries.HISTORY, low=start, high=end)))

    def latest_revisions(self, start: Hour, end: Hour, model: str) -> dict[Hour, RevisionId]:
        found = self._connection.execute(
            queries.LATEST_REVISIONS, self._parameters | {"model": model, "low": start, "high": end}
        )
        return {hour: RevisionId(*rest) for hour, *rest in found}

    def results(self, start: Hour, end: Hour) -> dict[Hour, Revision]:
        return {each.hour: each for each in self.revisions(hours=range(start, end))}

    def baseline(self, inputs: str) -> Baseline | None:
        row = next(self._rows(queries.all_of(schema.baselines, "inputs"), inputs=inputs), None)
        return None if row is None else rows.BASELINE.validate_json(row["content"])

    def episodes_by_day(self, start: Hour) -> tuple[DayEpisodes, dict[Hour, DayEpisodes]]:
        """The last day before this hour, and those from it on."""
        before, later = (
            {
                row["day"]: rows.DAY_EPISODES.validate_json(row["content"])
                for row in self._rows(query, low=start)
            }
            for query in (queries.LAST_EPISODE_DAY, queries.EPISODE_DAYS_FROM)
        )
        return next(iter(before.values()), DayEpisodes()), later

    def episodes(self) -> list[Episode]:
        """The newest revision of each, faults included, in order of time."""
        found = (EPISODE.validate_json(row["content"]) for row in self._rows(queries.EPISODES))
        return sorted(found, key=lambda each: (each.start, each.topic))

    def open_episodes(self) -> list[Episode]:
        """Those that have not ended, in order of time. The newest day that was tracked holds them all."""
        until = self.progress().episodes_until
        days = self._rows(queries.LAST_EPISODE_DAY, low=until)
        found = (each for row in days for each in rows.DAY_EPISODES.validate_json(row["content"]).final)
        return sorted((each for each in found if not each.closed), key=lambda each: (each.start, each.topic))

    def episodes_touching(self, start: Hour, end: Hour) -> list[Episode]:
        """The newest revision of those that are raised in these hours."""
        found = self._rows(queries.EPISODES_TOUCHING, low=start, high=end)
        return [EPISODE.validate_json(row["content"]) for row in found]

    def episodes_ever_starting(self, start: Hour, end: Hour) -> list[Episode]:
        """Each that ever began in these hours: its last revision under each library, as names differ."""
        found = self._rows(queries.EPISODE_HISTORY, low=start, high=end)
        revisions = (EPISODE.validate_json(row["content"]) for row in found)
        return list({(each.key, each.peak.library): each for each in revisions}.values())

    def episode_record(self) -> EpisodeRecord:
        return EpisodeRecord(self._connection, self._station, self._as_of)

    def alerts_since(self, hour: Hour) -> list[Alert]:
        return [
            rows.ALERT.validate_json(row["content"]) for row in self._rows(queries.ALERTS_SINCE, low=hour)
        ]

    def offers(self) -> list[Offer]:
        return [
            Offer(row["inputs"], row["library"], row["window_end"], candidate)
            for row in self._rows(queries.OFFERS)
            for candidate in rows.CANDIDATES.validate_json(row["candidates"])
        ]

    def progress(self) -> Progress:
        return rows.progress_from(self._own_row.get("progress") or {})

    def former_names(self) -> list[str]:
        """Those that the station has had, and that none has now."""
        names = {each.old for each in self.progress().renames}
        return sorted(names - set(self._connection.scalars(select(schema.stations.c.station))))

    def refuse_if_renamed(self) -> None:
        """Settings that still have a station's former name must not begin a second record under it."""
        if not self._own_row:
            refuse_former_name(self._connection, self._station)

    def summary(self) -> Summary:
        self.refuse_if_renamed()
        return Summary(
            self.progress(),
            {
                day: rows.day_from(*entry)
                for day, *entry in self._connection.execute(queries.DAYS, self._parameters).all()
            },
            [
                Draft(row["inputs"], row["start"], row["end"], row["library"], row["failure"])
                for row in self._rows(queries.all_of(schema.drafts))
            ],
            self.decisions(),
            self.log(),
        )

    def timeline(self, settings: StationSettings, log: Sequence[LogEntry] | None = None) -> Timeline:
        """The corrected readings, with no index. Unlike the engine's, they may be those of `as_of`."""
        log = self.log() if log is None else log
        progress = self.progress()
        settings = settings.after(progress.instrument_renames)
        return Timeline(settings, lambda: nullcontext(self), log=log, strays=progress.strays)

    def station(self, settings: StationSettings) -> StationState:
        """The engine, to be asked for as long as the snapshot is open."""
        return StationState(self._station, settings, self.summary(), lambda: nullcontext(self))
