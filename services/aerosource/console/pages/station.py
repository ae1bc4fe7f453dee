"""The Station page: sources against the mass, and one hour's account."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from aerosource.api.explain import ExplainedHour
from aerosource.config import zone
from aerosource.console.pages.period import PagePeriod
from aerosource.console.pages.rendering import render, station_values
from aerosource.console.parameters import Mean, PageParameters, Word
from aerosource.console.refusals import RefusalError
from aerosource.console.state import TheStation
from aerosource_models.figures.colours import source_colours

router = APIRouter(prefix="/stations/{station}")
USUAL_DAYS = 7
USUAL_DAYS_OF_FILTERS = 365


class Shown(PagePeriod):
    mean: Mean | None = None


class Hour(PageParameters):
    time: Word


@router.get("")
def page(request: Request, station: TheStation, shown: Annotated[Shown, Query()]) -> Response:
    values = station_values(request, station)
    summary = values["summary"]
    usual = USUAL_DAYS_OF_FILTERS if summary.filters else USUAL_DAYS
    bounds = shown.ending(summary.newest_hour, station.timezone, usual)
    chapter = station.view(**bounds, mean=shown.mean) if summary.newest_hour else None
    days = shown.days_or(usual)
    return render(
        request, "station.html", **values, chapter=chapter, bounds=bounds, days=days, mean=shown.mean
    )


@router.get("/hour")
def hour(request: Request, station: TheStation, asked: Annotated[Hour, Query()]) -> Response:
    """Of an hour that the clocks repeat, a figure's time means the first. The second is the next one."""
    time: str | datetime = asked.time
    with suppress(ValueError):
        if ":" in asked.time and not (moment := datetime.fromisoformat(asked.time)).tzinfo:
            time = moment.replace(tzinfo=zone(station.timezone))
    explained = station.explain(time)
    if not isinstance(explained, ExplainedHour):
        raise RefusalError(400, "give a moment of an hour, such as 2025-03-01T14:00", "time")
    before, after = (f"{explained.time + timedelta(hours=step):%Y-%m-%dT%H:%MZ}" for step in (-1, 1))
    return render(
        request,
        "hour.html",
        **station_values(request, station),
        hour=explained,
        colours=source_colours(explained.contributions["source"].tolist()),
        before=before,
        after=after,
    )


@router.get("/notices")
def notices(request: Request, station: TheStation) -> Response:
    """Only the head of a station's pages. What a person is deciding on is never swapped under them."""
    return render(request, "station_base.html", **station_values(request, station))
