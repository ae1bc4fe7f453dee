"""The answers that are exports too."""

from collections.abc import Iterator

import pandas as pd

from aerosource.api.answers import Ask, measures_of
from aerosource.api.connection import Connection, PathLike
from aerosource.outputs.answers.answer import NeedsError
from aerosource.outputs.answers.directions import directions
from aerosource.outputs.answers.increments import increments
from aerosource.outputs.answers.record import Record, Surroundings
from aerosource.outputs.answers.toxics import toxics
from aerosource.outputs.answers.trends import trends
from aerosource.outputs.answers.weather import WithoutWeather
from aerosource.outputs.tables.exports import contributions_table, means_table
from aerosource.outputs.tables.means import Averaging


def answer_parts(
    connection: Connection,
    record: Record,
    around: Surroundings,
    what: str,
    mean: Averaging | None,
    weights: PathLike | None,
) -> tuple[Iterator[pd.DataFrame], list[str]]:
    """One station's table, and the answer's sentences. If it has none, they say what it needs."""
    questions: dict[str, Ask] = {
        "directions": directions,
        "facilities": directions,
        "increments": increments,
        "trends": lambda *_: trends(WithoutWeather(record)),
        "toxics": lambda *_: toxics(record, measures_of(connection, record.name, weights)),
    }
    try:
        if what in questions:
            answer = questions[what](record, around)
            return iter([answer.tables[what]]), answer.sentences
        without = WithoutWeather(record)
        hours = without.published()
    except NeedsError as error:
        return iter([]), [str(error)]
    parts = means_table(hours, record.settings.timezone, mean) if mean else contributions_table(hours)
    return parts, list(without.sentences())
