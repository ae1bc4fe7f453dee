"""The releases that have been made: their tables, and how they differ from today's results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from aerosource.api.connection import Connection, PathLike
from aerosource.api.display import Readable
from aerosource.api.periods import Span, timestamp_of
from aerosource.api.stale_results import warn_if_stale
from aerosource.errors import InputError, nearest
from aerosource.outputs.audit import release_comparison, release_files
from aerosource.outputs.audit.wording import moment_text
from aerosource.outputs.file_formats import CSV, TABLE_FORMATS
from aerosource.outputs.tables.means import Averaging
from aerosource.outputs.tables.published import Published
from aerosource.outputs.tables.staleness import staleness
from aerosource.store import releases as stored
from aerosource.store.history import RevisionHistory


@dataclass(frozen=True, repr=False)
class ReleaseSummary(Readable):
    """A period that was frozen under a name.

    Attributes
    ----------
    name, author, note, model
        As they were given.
    made
        When, rounded up to the millisecond, so that it finds the same results as `as_of`.
    software
        The version of aerosource that made it.
    periods
        A row for each `station`: `start`, `end`, the `period` in words, and its number of `hours`.
    caveats
        What stood against it, if it was forced.
    digests
        The SHA-256 of each of its tables, as a CSV file.
    size
        The bytes that it added to the store. It is known only when it has just been made.
    """

    name: str
    author: str
    note: str
    model: str
    made: pd.Timestamp
    software: str
    periods: pd.DataFrame
    caveats: list[str]
    digests: dict[str, str]
    size: int | None


@dataclass(frozen=True)
class ReleasedTable:
    """A release's table that was written.

    Attributes
    ----------
    path
        The CSV file.
    table
        Its name in the release, such as "contributions by month".
    sha256
        The digest of the file.
    """

    path: Path
    table: str
    sha256: str


@dataclass(frozen=True, repr=False)
class ReleaseComparison(Readable):
    """A release beside today's results, under today's names. Concentrations are in µg/m³.

    Attributes
    ----------
    periods
        Each station's period, in words.
    sources
        A row for each station and source: its means then and now, how many hours have changed, and
        the `r` of the two series. A source whose name has passed to another factor ends in "(former)".
    hours
        A row for each value that differs.
    warnings
        Why today's results may be stale.
    """

    periods: dict[str, str]
    sources: pd.DataFrame
    hours: pd.DataFrame
    warnings: list[str]


class Releases:
    """The releases of a network, or one station's part of them. They never change."""

    def __init__(self, connection: Connection, station: str | None = None) -> None:
        self._connection, self._station = connection, station

    def __repr__(self) -> str:
        return "<the releases; list() shows them>"

    def table(self, name: str, what: str = "contributions", *, mean: Averaging | None = None) -> pd.DataFrame:
        """Return one of a release's tables, with the six digits that were frozen.

        Parameters
        ----------
        name
            The release.
        what
            "contributions" or "filled".
        mean
            "day", "month", "quarter" or "year". By default it is hourly.
        """
        return release_files.read_frozen(*self._files(name, what, mean))

    def export(
        self, name: str, out: PathLike, what: str = "contributions", *, mean: Averaging | None = None
    ) -> ReleasedTable:
        """Write the same table to the CSV file `out`, byte for byte as it was frozen."""
        path = self._connection.output(out, CSV)
        files, digest = self._files(name, what, mean)
        release_files.write_frozen(path, files, digest)
        return ReleasedTable(path, release_files.table_name(what, mean), digest)

    def compare(self, name: str, *, out: PathLike | None = None, hourly: bool = False) -> ReleaseComparison:
        """Compare a release with today's values.

        Parameters
        ----------
        name
            The release.
        out
            Also write the comparison by source to this table: .csv, .tsv, .csv.gz or .xlsx.
        hourly
            In the file, write a row for each value that differs instead.
        """
        if hourly and not out:
            raise InputError("`hourly` needs `out`")
        path, store = self._connection.output(out, *TABLE_FORMATS) if out else None, self._connection.store()
        periods, sources, differing, stale = {}, [], [], []
        with store.database.reading() as transaction:
            releases = stored.Releases(transaction)
            release = releases.named(name)
            for period in self._periods(releases, name):
                station, span = period.station, _span_of(period)
                history = RevisionHistory(transaction, station)
                snapshot = history.snapshot(None)
                sides = (
                    history.revisions_numbered(period.revisions, release.model),
                    period.decisions,
                    Published.read(snapshot, False, release.model, span.hours),
                    snapshot.libraries(),
                )
                hours = release_comparison.side_by_side(*sides).assign(station=station)
                means = release_comparison.published_means(*sides, span.timezone)
                periods[station] = str(span)
                sources.append(release_comparison.by_source(hours, *means))
                differing.append(release_comparison.differences(hours))
                if settings := self._connection.settings.stations.get(station):
                    causes = staleness(snapshot, snapshot.station(settings), span.hours, release.model)
                    stale += [f"{station}: {cause}" for cause in causes]
        by_source, by_hour = (pd.concat(parts, ignore_index=True) for parts in (sources, differing))
        if path:
            release_comparison.write_comparison(path, by_hour if hourly else by_source)
        warn_if_stale(stale)
        return ReleaseComparison(periods, by_source, by_hour, stale)

    def _periods(self, releases: stored.Releases, name: str) -> Sequence[stored.ReleasedPeriod]:
        """A release has its own stations, whatever the settings have today."""
        periods, station = releases.periods(name), self._station
        known = [each.station for each in periods]
        if station is not None and station not in known:
            raise InputError(f"the release '{name}' has no station '{station}'; {nearest(station, known)}")
        return [each for each in periods if station in (None, each.station)]

    def _files(self, name: str, what: str, mean: str | None) -> tuple[Sequence[stored.ReleasedFile], str]:
        """A table's parts, and the digest that they must have together."""
        table = release_files.table_name(what, mean)
        with self._connection.store().database.reading() as transaction:
            releases = stored.Releases(transaction)
            release = releases.named(name)
            if table not in release.digests:
                raise InputError(
                    f"'{name}' was made without the table '{table}'; it has {', '.join(release.digests)}"
                )
            files = [*releases.files(name, table, [each.station for each in self._periods(releases, name)])]
        return files, files[0].sha256 if files and self._station else release.digests[table]

    def list(self) -> list[ReleaseSummary]:
        """Return the releases, oldest first."""
        with self._connection.store().database.reading() as transaction:
            releases = stored.Releases(transaction)
            found = [(each, releases.periods(each.name, self._station)) for each in releases.every()]
        return [summarise(release, periods) for release, periods in found if periods]


def summarise(
    release: stored.Release, periods: Sequence[stored.ReleasedPeriod], size: int | None = None
) -> ReleaseSummary:
    rows = [
        (
            each.station,
            timestamp_of(each.start),
            timestamp_of(each.end),
            str(_span_of(each)),
            len(each.revisions),
        )
        for each in periods
    ]
    return ReleaseSummary(
        name=release.name,
        author=release.author,
        note=release.note,
        model=release.model,
        made=pd.Timestamp(moment_text(release.committed)),
        software=release.software,
        periods=pd.DataFrame(rows, columns=["station", "start", "end", "period", "hours"]),
        caveats=release.caveats,
        digests=release.digests,
        size=size,
    )


def _span_of(period: stored.ReleasedPeriod) -> Span:
    return Span(period.start, period.end, period.timezone)
