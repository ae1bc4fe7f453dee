"""The questions that a station can be asked, and its brief."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from aerosource.api.station import Station
from aerosource.console.answers import answer, attachment
from aerosource.console.parameters import Period, Word
from aerosource.console.refusals import RefusalError
from aerosource.console.state import TheStation
from aerosource.outputs.answers.answer import Answer

router = APIRouter(prefix="/stations/{station}", tags=["Answers"])
Question = Literal["summary", "day", "directions", "increments", "trends", "scenario", "toxics"]
# The parameters that each takes, beside `from` and `to`.
TAKES: dict[Question, set[str]] = {
    "summary": {"limit"},
    "day": {"date", "id"},
    "directions": {"of"},
    "increments": set(),
    "trends": {"date"},
    "scenario": {"cuts", "natural", "limit"},
    "toxics": set(),
}
Names = Annotated[tuple[Word, ...], Field(max_length=24)]


class Limited(Period):
    limit: Annotated[
        float | None, Field(gt=0, description="Of the daily mean, in place of the station's.")
    ] = None


class Asked(Limited):
    date: Annotated[
        Word | None, Field(description="The day to explain, or from which a change is tested.")
    ] = None
    id: Annotated[Word | None, Field(description="The episode to explain.")] = None
    of: Annotated[Names, Field(description="Sources, species or gases. By default, each source.")] = ()
    cuts: Annotated[Names, Field(description="Each such as traffic=30%.")] = ()
    natural: Annotated[bool, Field(description="Remove all dust and sea salt.")] = False


def ask(station: Station, question: Question, asked: Asked) -> Answer:
    answers, bounds = station.answers, asked.bounds
    own = {name for name in set().union(*TAKES.values()) if getattr(asked, name)}
    for name in sorted(own - TAKES[question]):
        raise RefusalError(400, f"the question '{question}' takes no '{name}'", name)
    match question:
        case "summary":
            return answers.summary(limit=asked.limit, **bounds)
        case "day":
            if len(own) != 1:
                raise RefusalError(400, "give either a 'date' or the 'id' of an episode", "date")
            return answers.day(asked.date) if asked.date else answers.episode(str(asked.id))
        case "directions":
            return answers.directions(list(filter(None, asked.of)), **bounds)
        case "increments":
            return answers.increments(**bounds)
        case "trends":
            return answers.before_and_after(asked.date, **bounds) if asked.date else answers.trends(**bounds)
        case "scenario":
            return answers.scenario(asked.cuts, natural=asked.natural, limit=asked.limit, **bounds)
        case "toxics":
            return answers.toxics(**bounds)


@router.get("/answers/{question}")
def answers(station: TheStation, question: Question, asked: Annotated[Asked, Query()]) -> Response:
    """The answer's sentences and tables. If it is not `answered`, the sentences say what it needs."""
    return answer(ask(station, question, asked))


@router.get("/brief")
def brief(station: TheStation, asked: Annotated[Limited, Query()]) -> Response:
    """The summary as two pages of PDF."""
    with TemporaryDirectory() as folder:
        written = station.report(Path(folder, "brief.pdf"), brief=True, limit=asked.limit, **asked.bounds)
        return attachment(written.path, station.name, written.warnings)
