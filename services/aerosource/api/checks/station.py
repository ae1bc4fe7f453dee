"""Check one station's settings against its files."""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from aerosource import clock
from aerosource.api.checks.files import HOURS_CHECKED, StationFiles
from aerosource.api.connection import Connection
from aerosource.api.display import Readable
from aerosource.config import StationSettings
from aerosource.errors import InputError, ServerError
from aerosource.store.location import is_url
from aerosource.times import Seconds

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class StationCheck(Readable):
    """What was understood of a station's files, and what seems to be wrong.

    The four tables are None if there are `errors` in the files and not one reading could be read.
    Their times are in UTC, and their shares are from 0 to 1.

    Attributes
    ----------
    station
        The station's name.
    settings
        The settings with which its files were read.
    files_found
        The number of files of each instrument. Its reprocessed files have an entry of their own.
    last_year_only
        The instruments with more than a year of readings. All their files were read, but `instruments` and
        `reasons` describe only the last year.
    warnings
        Rows that were rejected, and clocks, units and blanks that seem to be set wrongly. Also names that do
        not fit the records in the store or the spool, if those are files on this machine.
    errors
        What needs a change to a file or to the settings. The check has passed if there is none.
    instruments
        A row for each ``instrument``: the number of its ``samples``, and how many of them are ``used``,
        ``empty`` and ``rejected``; the ``start`` of the first and the ``end`` of the last; ``coverage``,
        the share of the time due in between which the used samples cover; and a sampler's ``schedule``.
    reasons
        Why samples are flagged: ``instrument``, ``flag``, ``reason`` and the number of ``samples``. Each
        instrument's most frequent reason is first.
    species
        A row for each ``instrument`` and ``species``, over the station's last year: ``coverage``, the share
        of the due hours with a value; ``below_limit``, the share of those below the limit; ``median``
        and ``detection_limit`` in µg/m³; ``signal_to_noise``; and the ``grade`` (strong, weak or bad).
    reprocessed
        A row for each ``instrument`` and reprocessed ``file``: the ``start`` and ``end`` of its range; how
        many of its ``readings`` are used, and how many are ``not_used``; and how many raw readings it
        replaces (``raw_replaced``) or drops without a replacement (``raw_dropped``). An instrument with
        several such files has a last row for all of them together, in which ``file`` is missing.
    library
        Whether these readings are enough to fit a first library, in words. The store is not consulted.
    """

    station: str
    settings: StationSettings
    files_found: dict[str, int]
    last_year_only: tuple[str, ...]
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    instruments: pd.DataFrame | None = None
    reasons: pd.DataFrame | None = None
    species: pd.DataFrame | None = None
    reprocessed: pd.DataFrame | None = None
    library: str = ""


def check_station(connection: Connection, station: str) -> StationCheck:
    """Read all of a station's files, and return what was understood.

    Parameters
    ----------
    connection
        The network.
    station
        The station's name.

    Returns
    -------
    StationCheck
        Tables of the instruments and species, with warnings and errors. A file that cannot be read is among
        the errors, and raises no exception.
    """
    settings, now = connection.station(station), clock.now()
    files = StationFiles(connection.folder, settings, now)
    check = StationCheck(
        station=station,
        settings=settings,
        files_found=files.found,
        last_year_only=tuple(sorted(files.last_year_only)),
        warnings=(*_name_conflicts(connection, station), *files.warnings),
        errors=(*files.errors, *_missing_engine(settings)),
    )
    if files.errors and not any(files.readings.values()):
        return check
    return _with_tables(check, files, now)


def _with_tables(check: StationCheck, files: StationFiles, now: Seconds) -> StationCheck:
    # These load pandas and the models, for which the refusal of a file need not wait.
    from aerosource.api.checks import tables
    from aerosource.api.checks.reprocessed import reprocessed_table
    from aerosource.api.checks.suspicions import false_values, reprocessing_suspicions, suspicions
    from aerosource.station.state.station import StationState
    from aerosource.station.status import library_status, mixed_inlets

    settings, warnings = check.settings, list(check.warnings)
    station = StationState(check.station, settings)
    station.receive(reading for own in files.readings.values() for reading in own.values())
    instruments, reasons = tables.sample_tables(station)
    hours = tables.newest_hours(station, HOURS_CHECKED)
    species, notes = tables.graded_species(station, hours)
    if hours is not None:
        warnings += [*notes, *suspicions(settings, hours), *false_values(station, hours)]
    warnings += reprocessing_suspicions(settings, files.readings)
    library = library_status(station, now)
    warnings += library.warnings
    if inlets := mixed_inlets(settings):
        warnings.append(inlets)
    return replace(
        check,
        warnings=tuple(warnings),
        instruments=instruments,
        reasons=reasons,
        species=species,
        reprocessed=reprocessed_table(settings, files),
        library="there are enough readings to fit a library" if library.due else library.explanation,
    )


def _name_conflicts(connection: Connection, station: str) -> list[str]:
    """Those in a store or a spool that is a file here, and can be read. No server is asked."""
    found: list[str] = []
    for location, is_spool in ((connection.location, False), (str(connection.default_spool), True)):
        if not is_url(location) and Path(location).exists():
            from aerosource.store.database import Database  # slow to load
            from aerosource.store.name_check import name_conflicts

            with (
                suppress(InputError, ServerError),
                closing(Database(location, create=False, migrate=False, read_only=True)) as database,
                database.reading() as transaction,
            ):
                found += name_conflicts(transaction, connection.settings, [station], is_spool)
    return found


def _missing_engine(settings: StationSettings) -> list[str]:
    if not (settings.bayesian_days and settings.bayesian_engine == "stan"):
        return []
    from aerosource_models.bayesian.stan_engine import StanError, cmdstan

    try:
        cmdstan()
    except StanError as error:
        return [f"bayesian_engine: {error}"]
    return []
