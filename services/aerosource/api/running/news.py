"""What a run tells as it goes, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from aerosource.api.display import Readable

Level = Literal["note", "warning", "error"]


@dataclass(frozen=True, repr=False)
class StationRun(Readable):
    """What a run did at one station.

    Attributes
    ----------
    station
        Its name.
    new_readings
        The readings that were taken from its files.
    results_written
        The hourly results that were stored, both first issues and revisions.
    newest_hour
        The start of the newest hour that has been issued, in UTC. None without a library.
    library
        The version of the library in use. None if there is none yet; `notes` or `errors` then says why.
    sources
        The names of that library's sources.
    notes
        What is worth knowing: how the library was made, a Bayesian refit's outcome, new sources on offer.
    warnings
        What was left out, or needs a look.
    errors
        What needs a change to a file or to the settings. An internal fault is here too, as its traceback.
    internal_fault
        Whether one of the errors is a fault of aerosource, and not of the input.
    """

    station: str
    new_readings: int = 0
    results_written: int = 0
    newest_hour: pd.Timestamp | None = None
    library: str | None = None
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    internal_fault: bool = False


@dataclass(frozen=True, repr=False)
class RunResult(Readable):
    """What a run did. `result["harbour"]` is short for `result.stations["harbour"]`.

    Attributes
    ----------
    stations
        Each station's outcome, by its name.
    warnings
        Those about the whole network, such as a kind of alert that no route takes.
    errors
        Why alerts, or results for InfluxDB, could not be delivered.
    """

    stations: Mapping[str, StationRun]
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()

    def __getitem__(self, station: str) -> StationRun:
        return self.stations[station]


class RunError(Exception):
    """A station had an error, or something could not be delivered. All other work was done and stored.

    Attributes
    ----------
    result
        The outcome of the whole run, with every error.
    """

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        own = [f"{name}: {text}" for name, each in self.result.stations.items() for text in each.errors]
        return "\n".join([*own, *self.result.errors])

    @property
    def only_input(self) -> bool:
        """Whether every error is in the files or settings, and none in a server or in aerosource."""
        return not (self.result.errors or any(each.internal_fault for each in self.result.stations.values()))


@dataclass(frozen=True)
class CaughtUp:
    """News that a station has done all its work. The counts are those since it last did.

    Attributes
    ----------
    station, new_readings, results_written, newest_hour
        As in `StationRun`.
    why_no_library
        Empty if the station has a library.
    """

    station: str
    new_readings: int
    results_written: int
    newest_hour: pd.Timestamp | None
    why_no_library: str = ""


@dataclass(frozen=True)
class LibraryInUse:
    """News of a library that this run has not named before.

    Attributes
    ----------
    station, version, sources
        The station's name, the library's version, and the names of its sources.
    notes
        How the library was made.
    """

    station: str
    version: str
    sources: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Message:
    """News in words.

    Attributes
    ----------
    station
        None if it is about the whole network.
    level
        "note", "warning" or "error".
    text
        What was found, and what to do.
    """

    station: str | None
    level: Level
    text: str


@dataclass(frozen=True)
class Following:
    """News that every station has had its first turn, and that the run now waits for new readings."""


News = CaughtUp | LibraryInUse | Message | Following
