"""Stations, their tables and their hours."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from aerosource.api.exports import TABLES
from aerosource.api.periods import span_of
from aerosource.api.station import Station
from aerosource.console.answers import answer, attachment
from aerosource.console.parameters import Mean, Parameters, Period, Word
from aerosource.console.refusals import RefusalError
from aerosource.console.state import TheNetwork, TheStation
from aerosource.outputs.tables.exports import COLUMNS
from aerosource.phrases import listed
from aerosource.times import SECONDS_PER_DAY, Seconds

router = APIRouter(tags=["Stations and results"])
# The most days of a record in one answer that is not of means. Each is some 200,000 rows at a large station.
MOST_DAYS = {
    "contributions": 732,
    "normalised": 732,
    "filled": 93,
    "profiles": 93,
    "readings": 93,
    "corrected": 93,
}


class TableQuery(Period):
    mean: Annotated[Mean | None, Field(description="Means by the civil calendar, in place of hours.")] = None
    first: Annotated[bool, Field(description="The hours as they were first issued.")] = False
    as_of: Annotated[Word | None, Field(description="As the store stood then; UTC by default.")] = None
    model: Literal["pmf", "bamf-hs"] = "pmf"
    format: Annotated[Literal["json", "csv", "xlsx"], Field(description="The last two are files.")] = "json"


class HourQuery(Parameters):
    time: Annotated[Word, Field(description="Any moment of the hour.")]
    source: Word | None = None
    revision: int | None = None


class DataQuery(Period):
    instrument: Word | None = None
    species: Word | None = None


@router.get("/stations")
def stations(_: Annotated[Parameters, Query()], network: TheNetwork) -> Response:
    """A list of each station's state, newest hour, open alerts, and what waits for a decision."""
    return answer(list(network.summaries().values()))


@router.get("/stations/{station}")
def station(station: TheStation, _: Annotated[Parameters, Query()]) -> Response:
    """The same for one station."""
    return answer(station.summary())


@router.get("/stations/{station}/hour")
def hour(station: TheStation, query: Annotated[HourQuery, Query()]) -> Response:
    """Where an hour's numbers came from, and what changed between its revisions."""
    return answer(station.explain(query.time, source=query.source, revision=query.revision))


@router.get("/stations/{station}/data")
def data(station: TheStation, query: Annotated[DataQuery, Query()]) -> Response:
    """Each instrument's coverage, flags and rejected rows."""
    return answer(station.data(**query.bounds, instrument=query.instrument, species=query.species))


def _add_table(what: str) -> None:
    def table(station: TheStation, query: Annotated[TableQuery, Query()]) -> Response:
        _check_length(station, what, query)
        options = query.model_dump(exclude={"format"})
        if query.format == "json":
            return answer(station.table(what, **options))
        with TemporaryDirectory() as folder:
            written = station.export(what, Path(folder, f"{what}.{query.format}"), **options)
            return attachment(written.path, station.name, written.warnings)

    text = f"The export, as a list of its rows or as its file. A row has {listed(COLUMNS[what])}."
    if means := COLUMNS.get(f"{what} means"):
        text += f" One of means has {listed(means)}."
    router.add_api_route(f"/stations/{{station}}/{what}", table, name=what, description=text)


def _check_length(station: Station, what: str, query: TableQuery) -> None:
    """Refuse before the work. Only the days that the record has count."""
    span, record = span_of(query.start, query.end, station.timezone), station.summary()
    if query.mean or what not in MOST_DAYS or not (record.first_reading and record.newest_reading):
        return
    first, last = (Seconds(each.timestamp()) for each in (record.first_reading, record.newest_reading))
    if min(span.end, last) - max(span.start, first) > MOST_DAYS[what] * SECONDS_PER_DAY:
        text = f"one answer holds at most {MOST_DAYS[what]} days of {what}; choose a shorter period"
        raise RefusalError(400, f"{text} with 'from' and 'to'", "from")


for each in TABLES:
    _add_table(each)
