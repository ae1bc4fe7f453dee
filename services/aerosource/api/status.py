"""Where a station stands: its instruments, library, open episodes and newest hour."""

from dataclasses import dataclass

import pandas as pd

from aerosource import clock
from aerosource.api.connection import Connection
from aerosource.api.display import Readable
from aerosource.api.periods import timestamp_of
from aerosource.outputs.episode_wording import sentence
from aerosource.outputs.tables.coverage import coverage_table
from aerosource.outputs.tables.episodes import episodes_of
from aerosource.outputs.tables.exports import contributions_table, typed_table
from aerosource.outputs.tables.published import Published
from aerosource.outputs.tables.staleness import work_due
from aerosource.readers.ingest.scan import scan_station
from aerosource.station.readings.log import log_warnings
from aerosource.station.state.records import Refit
from aerosource.station.status import bayesian_news, inbox_news, library_status, sampling_news, window_refits
from aerosource.store.name_check import name_conflicts
from aerosource.store.snapshot import Snapshot
from aerosource.times import ALL_TIME, start_of


@dataclass(frozen=True, repr=False)
class Status(Readable):
    """Where one station stands.

    Attributes
    ----------
    station
        Its name.
    instruments
        A row for each `instrument`: its usable `readings`, the share of its due time that they `capture`, the
        times of its `first` and `last`, the number `rejected` whole or in part, their commonest `reasons`,
        and a sampler's newest `schedule`, such as "24 h every 3 days".
    unread_readings
        How many readings are in the files and not yet in the store.
    library
        The version in force, or None if there is none yet.
    library_state
        Whether it is a draft or accepted, or why there is none, in words.
    windows
        That library's rolling windows: `window_end`, `accepted`, `q_over_qexp`, and the `reason` of a
        rejection.
    open_episodes
        The episodes and instrument faults that have not ended: `start`, `severity` and `description`.
    hours, consolidated_hours
        How many hours have results, and how many of those are consolidated.
    newest_hour
        The start of the newest hour with results, or None. At a filter station, the newest sample's last.
    contributions
        That hour's rows of the contributions table, in µg/m³.
    notes
        The outcome of the newest Bayesian refit, new sources that are offered, and filters still to come.
    warnings
        What is wrong with the files, the library or the log, and whether the results are stale.
    """

    station: str
    instruments: pd.DataFrame
    unread_readings: int
    library: str | None
    library_state: str
    windows: pd.DataFrame
    open_episodes: pd.DataFrame
    hours: int
    consolidated_hours: int
    newest_hour: pd.Timestamp | None
    contributions: pd.DataFrame
    notes: list[str]
    warnings: list[str]


def station_status(connection: Connection, name: str) -> Status:
    now, settings = clock.now(), connection.station(name)
    with connection.store().database.reading() as transaction:
        snapshot, warnings = (
            Snapshot(transaction, name),
            name_conflicts(transaction, connection.settings, [name]),
        )
        station = snapshot.station(settings)
        instruments = coverage_table(station, station.timeline.span)
        unread = 0
        files = snapshot.files()
        # A station whose readings came through Kafka has its files on another machine.
        if files or not station.timeline.span:
            scan = scan_station(connection.folder, settings, files, now, 0, recall=True)
            warnings += scan.errors + scan.unmatched + scan.warnings
            if scan.readings:
                unread = scan.rows_read or len(scan.readings)
        found = library_status(station, now)
        warnings += [*found.warnings, *log_warnings(station.log, settings)]
        warnings += work_due(snapshot, station, ALL_TIME)
        library = found.library
        notes = [bayesian_news(station), inbox_news(station, library)] if library else []
        notes.append(sampling_news(station, now))
        open_episodes = [
            (timestamp_of(start_of(each.episode.start)), each.episode.severity, sentence(each, settings))
            for each in episodes_of(snapshot, settings)
            if not each.episode.closed
        ]
        revisions = snapshot.revisions()
        newest = min(revisions[-1].hour + 1, station.timeline.index.known_until) if revisions else 0
        last = range(newest - 1, newest) if revisions else range(0)
        return Status(
            station=name,
            instruments=instruments,
            unread_readings=unread,
            library=library.version if library else None,
            library_state=found.explanation,
            windows=_windows(window_refits(station, library) if library else []),
            open_episodes=pd.DataFrame(open_episodes, columns=["start", "severity", "description"]),
            hours=len(revisions),
            consolidated_hours=sum(each.state == "consolidated" for each in revisions),
            newest_hour=timestamp_of(start_of(last.start)) if last else None,
            contributions=_hour_contributions(name, Published.read(snapshot, within=last)),
            notes=[note for note in notes if note],
            warnings=warnings,
        )


def _hour_contributions(station: str, published: Published) -> pd.DataFrame:
    """One hour's rows, in the library's order."""
    table = typed_table("contributions", ((station, part) for part in contributions_table(published)))
    return table.sort_values("source", key=lambda each: each.map(published.sources.index), ignore_index=True)


def _windows(refits: list[Refit]) -> pd.DataFrame:
    rows = [
        (timestamp_of(start_of(each.window_end)), each.profiles is not None, each.q_over_qexp, each.reason)
        for each in refits
    ]
    return pd.DataFrame(rows, columns=["window_end", "accepted", "q_over_qexp", "reason"])
