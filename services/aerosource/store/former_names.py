"""The names that stations and instruments once had, by which old settings and messages still call them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from aerosource.config import REPROCESSED, StationSettings
from aerosource.config.renames import Rename, name_today
from aerosource.errors import NameConflictError
from aerosource.store import rows, schema
from aerosource.store.database import Database
from aerosource.times import Seconds, iso


def _renames(connection: Connection, key: str) -> dict[str, tuple[Rename, ...]]:
    query = select(schema.stations.c.station, schema.stations.c.progress[key])
    return {name: rows.RENAMES.validate_python(own) for name, own in connection.execute(query).all() if own}


def station_renames(connection: Connection) -> list[Rename]:
    """Those of all stations, oldest first."""
    every = (each for own in _renames(connection, "renames").values() for each in own)
    return sorted(every, key=lambda each: each.moment)


def refuse_former_name(connection: Connection, station: str) -> None:
    """Raise `NameConflictError` if this station, which the store lacks, was renamed."""
    renames = station_renames(connection)
    if own := [each for each in renames if each.old == station]:
        today = name_today(renames, station, own[-1].moment, ())
        raise NameConflictError(
            f"the station '{station}' was renamed at {iso(own[-1].moment)}, and is now '{today}'. Use that "
            "name in the settings, and start again. A new station needs a name that none has had"
        )


@dataclass(frozen=True)
class FormerNames:
    """The renames of the stations, and of each one's instruments."""

    stations: list[Rename] = field(default_factory=list)
    instruments: dict[str, tuple[Rename, ...]] = field(default_factory=dict)

    @classmethod
    def read(cls, database: Database) -> "FormerNames":
        with database.reading() as connection:
            return cls(station_renames(connection), _renames(connection, "instrument_renames"))

    def today(
        self, station: str, stream: str, seen: Seconds, settings: Mapping[str, StationSettings]
    ) -> tuple[str, str]:
        """The station and stream that are meant by a message with these names, which was `seen` then."""
        station = name_today(self.stations, station, seen, settings)
        if station in settings and station in self.instruments:
            written = stream.removesuffix(REPROCESSED)
            meant = name_today(self.instruments[station], written, seen, settings[station].instruments)
            stream = meant + stream.removeprefix(written)
        return station, stream
