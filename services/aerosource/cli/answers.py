"""The commands that answer a network's questions. `explain` answers one more."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from aerosource.cli.opening import chosen
from aerosource.cli.options import (
    TABLE_FILES,
    Config,
    From,
    Limit,
    StationName,
    StoreLocation,
    To,
    Weights,
    out_file,
)

if TYPE_CHECKING:
    from aerosource.api.answers import Answers
    from aerosource.outputs.answers.answer import Answer

app = typer.Typer()
Out = Annotated[
    Path | None, out_file(f"Also write a page with the figures (.html), or the table ({TABLE_FILES}).")
]


def _ask(
    config: Path, store: str | None, station: str | None, out: Path | None, ask: Callable[[Answers], Answer]
) -> None:
    from aerosource.cli.printing.answers import print_answers

    with chosen(config, store, station) as stations:
        print_answers(stations.ask(ask, out), out)


@app.command()
def directions(
    config: Config,
    of: Annotated[
        list[str] | None, Option(metavar="NAME", help="A source, species or gas. By default, each source.")
    ] = None,
    out: Out = None,
    start: From = None,
    end: To = None,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Where does it come from? Bearings, polar plots, and the facilities that fit."""
    _ask(config, store, station, out, lambda answers: answers.directions(of or (), start=start, end=end))


@app.command()
def increments(
    config: Config,
    out: Out = None,
    start: From = None,
    end: To = None,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Local or regional? Each category's mean, less that at the background station."""
    _ask(config, store, station, out, lambda answers: answers.increments(start=start, end=end))


@app.command()
def trends(
    config: Config,
    date: Annotated[
        str | None,
        Option("--date", metavar="DATE", help="Compare the days from this one on with those before."),
    ] = None,
    out: Out = None,
    start: From = None,
    end: To = None,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Emissions, or the weather? Each source's trend, or its change at a date, without the weather."""

    def ask(answers: Answers) -> Answer:
        if date is None:
            return answers.trends(start=start, end=end)
        return answers.before_and_after(date, start=start, end=end)

    _ask(config, store, station, out, ask)


@app.command()
def scenario(
    config: Config,
    cut: Annotated[
        list[str] | None,
        Option(
            metavar="SOURCE=N%", help="A source or category, and its cut. By default, each by 30% in turn."
        ),
    ] = None,
    natural: Annotated[bool, Option("--natural", help="Remove all dust and sea salt.")] = False,
    limit: Limit = None,
    out: Out = None,
    start: From = None,
    end: To = None,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """What if a source fell? The mean, and the days over the limit."""

    def ask(answers: Answers) -> Answer:
        return answers.scenario(cut or (), natural=natural, limit=limit, start=start, end=end)

    _ask(config, store, station, out, ask)


@app.command()
def toxics(
    config: Config,
    weights: Weights = None,
    out: Out = None,
    start: From = None,
    end: To = None,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Which source matters for health? As, Cd, Ni and Pb by source, and any weights of your own."""
    _ask(config, store, station, out, lambda answers: answers.toxics(weights, start=start, end=end))
