"""Releases: periods that were frozen under a name. Their tables are kept as the very bytes of the export."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, insert, select
from sqlalchemy.exc import IntegrityError

from aerosource.config.renames import name_at
from aerosource.errors import InputError, nearest
from aerosource.store import schema
from aerosource.store.database import Database
from aerosource.store.former_names import station_renames
from aerosource.times import Hour, Seconds, iso


@dataclass(frozen=True)
class Release:
    """`caveats` are the objections that its author overrode. `digests` gives each table's SHA-256."""

    name: str
    model: str
    author: str
    note: str
    caveats: list[str]
    software: str
    digests: dict[str, str]
    committed: Seconds


@dataclass(frozen=True)
class ReleasedPeriod:
    """One station's part of a release, from `start` up to `end`, with how many `decisions` had been made.

    `revisions` gives the number of the revision that each hour had.
    """

    station: str
    start: Seconds
    end: Seconds
    timezone: str
    decisions: int
    revisions: dict[Hour, int]


class ReleasedFile(NamedTuple):
    """One station's table. `content` is compressed by gzip, and `sha256` is that of the CSV."""

    station: str
    what: str
    sha256: str
    content: bytes


def add_release(
    database: Database, release: Release, periods: Sequence[ReleasedPeriod], files: Sequence[ReleasedFile]
) -> None:
    """Write everything or nothing."""
    own = {"name": release.name}
    try:
        with database.writing() as connection:
            connection.execute(insert(schema.releases), asdict(release))
            for period in periods:
                pairs = np.array(list(period.revisions.items()), "<i4").tobytes()
                connection.execute(insert(schema.release_stations), vars(period) | own | {"revisions": pairs})
            for file in files:
                connection.execute(insert(schema.release_files), file._asdict() | own)
    except IntegrityError:
        with database.reading() as connection:
            Releases(connection).check_is_free(release.name)
        raise


class Releases:
    """All reads share one transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def every(self) -> list[Release]:
        """Oldest first."""
        found = self._connection.execute(select(schema.releases).order_by(schema.releases.c.committed))
        return [Release(**row) for row in found.mappings()]

    def named(self, name: str) -> Release:
        known = {release.name: release for release in self.every()}
        if name not in known:
            raise InputError(f"there is no release '{name}'; {nearest(name, known)}")
        return known[name]

    def check_is_free(self, name: str) -> None:
        for release in self.every():
            if release.name.casefold() == name.casefold():
                raise InputError(
                    f"{release.author} made a release '{release.name}' at {iso(release.committed)}, "
                    "and it never changes; choose another name"
                )

    def periods(self, name: str, station: str | None = None) -> list[ReleasedPeriod]:
        """By the names that their stations had then, which is the order of the release's tables."""
        renames, made = station_renames(self._connection), self._made(name)
        query = select(schema.release_stations).filter_by(name=name)
        found = self._connection.execute(query if station is None else query.filter_by(station=station))
        return [
            ReleasedPeriod(
                row.station, row.start, row.end, row.timezone, row.decisions,
                dict(np.frombuffer(row.revisions, "<i4").reshape(-1, 2).tolist()),
            )
            for row in sorted(found, key=lambda row: name_at(renames, row.station, made))
        ]  # fmt: skip

    def _made(self, name: str) -> Seconds:
        return Seconds(self._connection.scalar(select(schema.releases.c.committed).filter_by(name=name)) or 0)

    def files(self, name: str, what: str, stations: Sequence[str]) -> Iterator[ReleasedFile]:
        """One at a time, in this order."""
        query = select(*schema.release_files.c[*ReleasedFile._fields]).filter_by(name=name, what=what)
        for station in stations:
            yield from map(ReleasedFile._make, self._connection.execute(query.filter_by(station=station)))

    def holding(self, station: str, hour: Hour, model: str) -> list[tuple[Release, int]]:
        """The releases of this hour, each with the number of the revision that it holds."""
        return [
            (release, period.revisions[hour])
            for release in self.every()
            if release.model == model
            for period in self.periods(release.name, station)
            if hour in period.revisions
        ]
