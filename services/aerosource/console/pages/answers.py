"""The Answers page: one question of a station at a time."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from aerosource.config import zone
from aerosource.console.pages.period import PagePeriod
from aerosource.console.pages.rendering import render, station_values
from aerosource.console.parameters import Word
from aerosource.console.routes.answers import Asked, Question, ask
from aerosource.console.state import TheStation

router = APIRouter(prefix="/stations/{station}")
USUAL_DAYS = 365
LATELY = timedelta(days=30)  # whose worst day is explained at first
USUAL_CUT = 30  # percent


class Shown(Asked, PagePeriod):
    """The scenario's form has a `source` and its cut in `percent`."""

    question: Question = "summary"
    source: Word | None = None
    percent: Annotated[float, Field(ge=0, le=100)] = USUAL_CUT


@router.get("/answers")
def page(request: Request, station: TheStation, shown: Annotated[Shown, Query()]) -> Response:
    values = station_values(request, station)
    newest, found = values["summary"].newest_hour, None
    bounds = shown.ending(newest, station.timezone, USUAL_DAYS)
    if newest:
        given: dict[str, object] = {"cuts": [f"{shown.source}={shown.percent:f}%"]} if shown.source else {}
        if shown.question == "day" and not (shown.date or shown.id):
            days_before = station.contributions(mean="day", start=newest - LATELY).dropna(subset="mass")
            today = f"{newest.astimezone(zone(station.timezone)):%Y-%m-%d}"
            given["date"] = next(iter(days_before.nlargest(1, "mass")["period"]), today)
        shown = shown.model_copy(update=given)
        found = ask(station, shown.question, shown.model_copy(update=bounds))
    choices = station.answers.subjects() if newest else None
    days = shown.days_or(USUAL_DAYS)
    return render(
        request,
        "answers.html",
        **values,
        answer=found,
        shown=shown,
        bounds=bounds,
        days=days,
        choices=choices,
    )
