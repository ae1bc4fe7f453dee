"""The exports, as DataFrames and as files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from aerosource import clock
from aerosource.api.arguments import check_choice, check_mean, check_model
from aerosource.api.connection import Connection, PathLike
from aerosource.api.periods import TimeLike, commit_time_of, period_text, spans_of
from aerosource.api.stale_results import warn_if_stale
from aerosource.config import StationSettings
from aerosource.errors import InputError
from aerosource.outputs.answers.record import Record, Surroundings
from aerosource.outputs.file_formats import NETCDF, TABLE_FORMATS, format_of
from aerosource.outputs.tables import episodes, exports
from aerosource.outputs.tables.log import log_table
from aerosource.outputs.tables.means import Averaging
from aerosource.outputs.tables.published import Published
from aerosource.outputs.tables.readings import readings_table
from aerosource.outputs.tables.staleness import pending_entries, staleness
from aerosource.station.state.records import PMF
from aerosource.store.snapshot import Snapshot
from aerosource.times import iso
from aerosource_models.apportionment.means import LEAST_CAPTURE

HOURLY = "contributions", "filled"
INPUTS = "readings", "corrected", "log"
EPISODES = "episodes", "faults"
ANSWERS = "directions", "facilities", "increments", "normalised", "trends", "toxics"
TABLES = *HOURLY, "profiles", *INPUTS, *EPISODES, *ANSWERS


@dataclass(frozen=True)
class ExportedFile:
    """A table that was written.

    Attributes
    ----------
    path
        The file.
    rows
        The number of rows of a table, or of values of a netCDF file.
    netcdf
        Whether it is netCDF.
    period
        How `start` and `end` were understood, in words. It is empty if neither was given.
    warnings
        Why the results may be stale, and what else is wrong with the file.
    notes
        The periods of means that the exported hours cover only in part; or an answer's sentences.
    """

    path: Path
    rows: int
    netcdf: bool
    period: str
    warnings: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Query:
    """Which table is wanted. `StationGroup.export` explains the fields."""

    what: str
    start: TimeLike | None = None
    end: TimeLike | None = None
    mean: Averaging | None = None
    first: bool = False
    as_of: TimeLike | None = None
    model: str = PMF
    weights: PathLike | None = None

    def __post_init__(self) -> None:
        what = self.what
        check_choice(what, TABLES, "what")
        check_mean(self.mean)
        check_model(self.model)
        if self.first and what in INPUTS:
            raise InputError(f"`first` applies to results; for '{what}' as it once stood, use `as_of`")
        if self.first and self.model != PMF:
            raise InputError(
                f"only the rolling PMF issues hours as they come; {self.model} fits them afterwards", "first"
            )
        if self.model != PMF and what in EPISODES:
            raise InputError(f"{what} come from the rolling PMF and the readings alone", "model")
        if self.model != PMF and what in INPUTS:
            raise InputError(f"`model` applies to results, and '{what}' is the same for every model")
        if self.mean and what not in (*HOURLY, "normalised"):
            raise InputError(
                f"'{what}' has no means; 'contributions', 'filled' and 'normalised' have", "mean"
            )
        if self.weights and what != "toxics":
            raise InputError("they apply only to 'toxics'", "weights")

    @property
    def layout(self) -> str:
        """Its key in `exports.COLUMNS`."""
        return f"{self.what} means" if self.mean else self.what


def read_table(connection: Connection, stations: Mapping[str, StationSettings], query: Query) -> pd.DataFrame:
    reader = _Reader(connection, stations, query)
    table = exports.typed_table(query.layout, reader.parts())
    if table.empty and query.what not in (*EPISODES, *ANSWERS, "log"):
        when = period_text(reader.spans) or "yet"
        when += "" if query.as_of is None else f", as the store stood at {query.as_of}"
        reader.notes.append(f"there are no rows {when}; the status shows what the store holds")
    table.attrs = {"warnings": reader.stale, "notes": reader.notes}
    warn_if_stale(reader.stale)
    return table


def export_table(
    connection: Connection, stations: Mapping[str, StationSettings], query: Query, out: PathLike
) -> ExportedFile:
    formats = (*TABLE_FORMATS, NETCDF) if query.what in HOURLY else TABLE_FORMATS
    path = connection.output(out, *formats)
    netcdf = format_of(path, formats) is NETCDF
    reader, others = _Reader(connection, stations, query), []
    if netcdf:
        from aerosource.outputs.tables.netcdf import write_netcdf  # xarray is slow to load

        rows = write_netcdf(path, query.layout, reader.parts(), stations, _netcdf_attributes(query))
        if nowhere := [name for name, each in stations.items() if each.latitude is None]:
            others.append(
                f"CF asks for 'latitude' and 'longitude', which are not set for {', '.join(nowhere)}"
            )
    else:
        rows = exports.write_table(path, query.layout, reader.parts())
    warn_if_stale(reader.stale)
    return ExportedFile(path, rows, netcdf, period_text(reader.spans), reader.stale + others, reader.notes)


class _Reader:
    """Reads a table in parts, so that a long one is never in memory whole, and gathers what to say of it."""

    def __init__(self, connection: Connection, stations: Mapping[str, StationSettings], query: Query) -> None:
        self._connection, self._stations, self._query = connection, stations, query
        self._store = connection.store()
        self._as_of = commit_time_of(query.as_of)
        self._around = Surroundings(self._store, connection.settings, self._as_of)
        self.spans = spans_of(query.start, query.end, stations)
        self.stale: list[str] = []
        self.notes: list[str] = []

    def parts(self) -> Iterator[tuple[str, pd.DataFrame]]:
        query, what = self._query, self._query.what
        if what in EPISODES:
            every, events = episodes.network_episodes(
                self._store, self._connection.settings.stations, self._stations, self._as_of, query.first
            )
        for name, settings in self._stations.items():
            span = self.spans[name]
            with self._store.snapshot(name, self._as_of) as snapshot:
                if what == "log":
                    found = log_table(snapshot.log(), span.start, span.end)
                elif what in INPUTS:
                    found = readings_table(
                        self._store, snapshot, name, settings, span.start, span.end, what == "corrected"
                    )
                elif what in EPISODES:
                    own = episodes.during(every[name], span.hours)
                    responses = episodes.responses_of(snapshot, own, query.first)
                    if what == "episodes":
                        found = episodes.episodes_table(own, events, responses)
                    else:
                        found = episodes.faults_table(own, responses)
                elif what in ANSWERS:
                    found = self._answer(snapshot, name, span.hours)
                else:
                    found = _results(snapshot, settings, span.hours, query)
                for part in found:
                    yield name, part
                    if query.mean:
                        self.notes += [f"{name}: {note}" for note in _partial_periods(part)]
                self.stale += [
                    f"{name}: {cause}" for cause in self._staleness(snapshot, settings, span.hours)
                ]

    def _answer(self, snapshot: Snapshot, name: str, hours: range) -> Iterator[pd.DataFrame]:
        """What it says, or needs, becomes a note."""
        from aerosource.api.answer_exports import answer_parts  # the other exports do without all that

        query = self._query
        record = Record(snapshot, name, self._stations[name], hours, query.first, query.model)
        parts, sentences = answer_parts(
            self._connection, record, self._around, query.what, query.mean, query.weights
        )
        self.notes += [f"{name}: {each}" for each in sentences]
        return parts

    def _staleness(self, snapshot: Snapshot, settings: StationSettings, hours: range) -> list[str]:
        """What was once issued, and what was stated, cannot go stale."""
        query = self._query
        if self._as_of is not None or query.first or query.what in ("readings", "log"):
            return []
        if query.what == "corrected":
            return pending_entries(snapshot, hours)
        return staleness(snapshot, snapshot.station(settings), hours, query.model)


def _results(
    snapshot: Snapshot, settings: StationSettings, hours: range, query: Query
) -> Iterator[pd.DataFrame]:
    published = Published.read(snapshot, query.first, query.model, hours)
    if query.what == "profiles":
        return exports.profiles_table(published, snapshot)
    if query.mean:
        means = exports.filled_means_table if query.what == "filled" else exports.means_table
        return means(published, settings.timezone, query.mean)
    return (
        exports.filled_table(published) if query.what == "filled" else exports.contributions_table(published)
    )


def _partial_periods(means: pd.DataFrame) -> Iterator[str]:
    short = means[means["state"] == "partial"].drop_duplicates("period")
    for period, covered in zip(short["period"], short["covered"], strict=True):
        outcome = f"a mean needs {LEAST_CAPTURE:.0%}" if covered < LEAST_CAPTURE else "it is marked 'partial'"
        yield f"the hours exported cover {int(1000 * covered) / 10:g}% of {period}; {outcome}"


def _netcdf_attributes(query: Query) -> dict[str, str]:
    now = clock.now()
    asked = ", ".join(f"{name}={value}" for name, value in vars(query).items() if value and name != "what")
    subject = "source contributions" if query.what == "contributions" else "species, with gaps filled"
    return {
        "title": f"Means by the {query.mean} of {subject}" if query.mean else f"Hourly {subject}",
        "history": f"{iso(now)} aerosource export {query.what} ({asked})",
        "model": query.model,
        "issue": "first" if query.first else "newest",
        "as_of": iso(commit_time_of(query.as_of) or now),
    }
