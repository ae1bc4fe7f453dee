"""The door of the API: open a network's settings and store."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from aerosource.api.connection import Connection, PathLike
from aerosource.api.station import Station
from aerosource.api.station_group import StationGroup
from aerosource.runner import LOOPBACK, TIME_LIMIT
from aerosource_models.progress import OnProgress, quiet

if TYPE_CHECKING:
    import threading

    from aerosource.api.backups import Backup, Restoration
    from aerosource.api.checks.station import StationCheck
    from aerosource.api.dead_letters import DeadLetters
    from aerosource.api.explain import ExplainedHour
    from aerosource.api.periods import TimeLike
    from aerosource.api.releases.released import Releases
    from aerosource.api.rename import Renamed
    from aerosource.api.status import Status
    from aerosource.api.summary import StationSummary
    from aerosource.api.upkeep import Migration
    from aerosource.outputs.answers.answer import Answer


def open_network(path: PathLike, store: PathLike | None = None) -> Network:
    """Open a network of stations.

    The settings are read now. `run` and the services take up later edits; for anything else, open the network
    again. The store is opened when it is first needed, and `run` creates it. Commands and services may use
    the same store at the same time.

    Parameters
    ----------
    path
        The settings file (TOML).
    store
        An SQLite file, or a URL such as ``postgresql://user@host/database``. By default it is what the
        variable AEROSOURCE_STORE names, or else a .db file beside the settings.

    Raises
    ------
    InputError
        If the settings cannot be read. The message names the key at fault.

    Examples
    --------
    >>> with aerosource.open_network("network.toml") as network:
    ...     network.run()
    ...     daily = network["harbour"].contributions(start="2025-03", end="2025-03", mean="day")
    """
    return Network(Connection(path, store))


class Network(StationGroup):
    """The stations of one settings file, with their store. It has all the methods of `StationGroup` too.

    ``network["harbour"]`` is a `Station`, and iterating gives the stations' names. Use it in a ``with``
    block, or call `close`.

    Attributes
    ----------
    path
        The settings file.
    """

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, None)
        self.path = connection.settings.path

    @property
    def stations(self) -> dict[str, Station]:
        """Each `Station`, by its name."""
        return {name: Station(self._connection, name) for name in self._stations}

    @property
    def console_url(self) -> str | None:
        """The address at which people reach the console, if the settings give one."""
        return self._connection.settings.console.url

    def __repr__(self) -> str:
        return f"<aerosource.Network {str(self.path)!r}: {', '.join(self.stations)}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store."""
        self._connection.close()

    def __getitem__(self, name: str) -> Station:
        return self.station(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.stations)

    def __len__(self) -> int:
        return len(self.stations)

    def station(self, name: str | None = None) -> Station:
        """Return the station of this name. Without one, the network must have only one station."""
        return Station(self._connection, self._connection.one_station(name))

    def check(self) -> dict[str, StationCheck]:
        """Return each station's `Station.check`."""
        return {name: station.check() for name, station in self.stations.items()}

    def status(self) -> dict[str, Status]:
        """Return each station's `Station.status`."""
        return {name: station.status() for name, station in self.stations.items()}

    def summaries(self) -> dict[str, StationSummary]:
        """Return each station's `Station.summary`. One that cannot be read is "failed"."""
        from aerosource.api.summary import summaries_of

        return summaries_of(self._connection, self._stations)

    def stamp(self) -> str:
        """Return a text that changes whenever any station's `Station.stamp` does. It takes one query."""
        from aerosource.api.summary import network_stamp

        return network_stamp(self._connection)

    def explain(self, station: str, time: TimeLike, **options: Any) -> ExplainedHour | Answer:
        """Do as `Station.explain`, also for a station that is in the store and no longer in the settings."""
        from aerosource.api.explain import explain

        return explain(self._connection, station, time, **options)

    def releases_of(self, station: str) -> Releases:
        """Return one station's part of the releases, also if it is no longer in the settings."""
        from aerosource.api.releases.released import Releases

        return Releases(self._connection, station)

    def worker(
        self, *, stop: threading.Event | None = None, port: int | None = None, host: str = LOOPBACK
    ) -> None:
        """Take readings from Kafka, store them, and issue each hour. Any number of workers may run.

        Parameters
        ----------
        stop
            Set it from another thread to make it return.
        port, host
            Where to serve /metrics, /live and /ready. Without a port, nothing is served.
        """
        from aerosource.api.services import worker

        worker(self._connection, stop, port, host)

    def refitter(
        self,
        *,
        time_limit: float = TIME_LIMIT,
        stop: threading.Event | None = None,
        port: int | None = None,
        host: str = LOOPBACK,
    ) -> None:
        """Do the fits that are due, and revise past hours. Any number of refitters may run.

        Parameters
        ----------
        time_limit
            The longest that one fit may take, in seconds.
        stop
            Set it from another thread to make it return.
        port, host
            Where to serve /metrics, /live and /ready. Without a port, nothing is served.
        """
        from aerosource.api.services import refitter

        refitter(self._connection, time_limit, stop, port, host)

    @property
    def dead_letters(self) -> DeadLetters:
        """The Kafka messages that a worker could not use."""
        from aerosource.api.dead_letters import DeadLetters

        return DeadLetters(self._connection)

    def rename_station(
        self, old: str, new: str, *, spool: PathLike | None = None, force: bool = False
    ) -> Renamed:
        """Move a station's whole record to a new name, in one transaction. No result changes.

        Edit the settings first: running processes then go on. One whose file has the old name stops.

        Parameters
        ----------
        old, new
            The name that the record has, and one that no record has.
        spool
            A feed's spool, in which it is renamed too. By default the one beside the settings, if any.
        force
            Rename it though the files seem to be another record's. They are then read again.
        """
        from aerosource.api.rename import rename_station

        return rename_station(self._connection, old, new, spool, force)

    def rename_instrument(
        self, station: str, old: str, new: str, *, spool: PathLike | None = None, force: bool = False
    ) -> Renamed:
        """Do as `rename_station` for an instrument of this station, with its reprocessed readings.

        If both names have a record, and the results are already made without `old`, the two are joined.
        """
        from aerosource.api.rename import rename_instrument

        return rename_instrument(self._connection, station, old, new, spool, force)

    def migrate(self) -> Migration:
        """Create the store, or bring its layout up to date. Opening it does the latter too."""
        from aerosource.api.upkeep import migrate

        return migrate(self._connection)

    def backup(self, out: PathLike, *, on_progress: OnProgress = quiet) -> Backup:
        """Copy the store, as it is at one moment, into a new SQLite file. Services may go on writing.

        The file appears only when it is whole. The store is not migrated, so back up before an upgrade
        with either version.

        Parameters
        ----------
        out
            The file to make. One that exists is never overwritten.
        on_progress
            Called with a phase, and the rows that are done and in all.
        """
        from aerosource.api.backups import back_up

        return back_up(self._connection, out, on_progress)

    def restore(self, backup: PathLike, *, on_progress: OnProgress = quiet) -> Restoration:
        """Put a backup in the store's place, and keep what it replaces. Running processes stop.

        Parameters
        ----------
        backup
            A backup, or the file or URL of another store. It is checked first, and never changed.
        on_progress
            Called with a phase, and the rows that are done and in all.

        Raises
        ------
        InputError
            If the backup is damaged, is no store, is of a newer version, or has none of these stations.
            The store is then as it was.
        """
        from aerosource.api.backups import restore

        return restore(self._connection, backup, on_progress)
