"""The commands that run a network and give its results."""

import shlex
import shutil
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import aerosource
from aerosource.cli.opening import chosen, each_station
from aerosource.cli.options import (
    TABLE_FILES,
    AsOf,
    Config,
    From,
    Limit,
    Mean,
    Model,
    StationName,
    StoreLocation,
    TimeLimit,
    To,
    Weights,
    out_file,
)
from aerosource.runner import TIME_LIMIT

app = typer.Typer()


class What(StrEnum):
    readings = "readings"
    corrected = "corrected"
    log = "log"
    filled = "filled"
    contributions = "contributions"
    profiles = "profiles"
    episodes = "episodes"
    faults = "faults"
    directions = "directions"
    facilities = "facilities"
    increments = "increments"
    normalised = "normalised"
    trends = "trends"
    toxics = "toxics"


@app.command()
def demo(
    out: Annotated[Path, Option(help="The folder for its files, store and report.")] = Path(
        "aerosource-demo"
    ),
    files_only: Annotated[
        bool, Option("--files-only", help="Only write the files and settings, for days that end about now.")
    ] = False,
) -> None:
    """Simulate a small network, run it, and write its report."""
    from aerosource.cli.printing.results import print_report
    from aerosource.cli.printing.run import run_and_print
    from aerosource.cli.terminal import meter, say

    config = aerosource.write_demo(out, recent=files_only)
    say(f"Simulated two stations. Their settings are in {config}")
    if files_only:
        return
    # The demo has a store of its own, whatever AEROSOURCE_STORE names.
    with aerosource.open_network(config, config.with_suffix(".db")) as network:
        exit_status = run_and_print(network, True, TIME_LIMIT)
        with meter() as progress:
            written = network.report(out / "report.html", on_progress=progress.update)
    print_report(written)
    say(f"To open the console, run: {_program()} serve {shlex.quote(str(config))}")
    raise typer.Exit(exit_status)


def _program() -> str:
    """As it was started, since `make demo` leaves it off the path."""
    started = Path(sys.argv[0])
    if started.name == "__main__.py":
        return f"{shlex.quote(sys.executable)} -m aerosource"
    return started.name if shutil.which(started.name) == str(started) else shlex.quote(sys.argv[0])


@app.command()
def run(
    config: Config,
    once: Annotated[bool, Option("--once", help="Stop after catching up.")] = False,
    store: StoreLocation = None,
    station: StationName = None,
    time_limit: TimeLimit = TIME_LIMIT,
) -> None:
    """Catch up with the instruments' files, then follow them."""
    from aerosource.cli.printing.run import run_and_print

    with chosen(config, store, station) as stations:
        raise typer.Exit(run_and_print(stations, once, time_limit))


@app.command()
def status(config: Config, store: StoreLocation = None, station: StationName = None) -> None:
    """Show each station's instruments, library and newest hour."""
    from aerosource.cli.printing.results import print_status

    for each in each_station(config, store, station):
        print_status(each.status())


@app.command()
def export(
    config: Config,
    what: Annotated[What, Argument(show_default=False)],
    out: Annotated[Path, out_file(f"The file to write: {TABLE_FILES}, or .nc for CF netCDF.")],
    store: StoreLocation = None,
    station: StationName = None,
    start: From = None,
    end: To = None,
    mean: Annotated[
        Mean | None, Option(help="Means of contributions or filled species, by the civil calendar.")
    ] = None,
    first: Annotated[bool, Option("--first", help="Hours as they were first issued.")] = False,
    as_of: AsOf = None,
    model: Model = Model.pmf,
    weights: Weights = None,
) -> None:
    """Write a table: of readings, results, episodes, or the answer to a question."""
    from aerosource.api.exports import ANSWERS
    from aerosource.cli.printing.results import print_export

    with chosen(config, store, station) as stations:
        written = stations.export(
            what.value,
            out,
            start=start,
            end=end,
            mean=mean.value if mean else None,
            first=first,
            as_of=as_of,
            model=model.value,
            weights=weights,
        )
    print_export(written, may_be_empty=what.value in ("episodes", "faults", "log", *ANSWERS))


@app.command()
def report(
    config: Config,
    out: Annotated[Path | None, out_file("The file to write: by default report.html, or brief.pdf.")] = None,
    brief: Annotated[
        bool, Option("--brief", help="Only the summary, as two pages of PDF for each station.")
    ] = False,
    store: StoreLocation = None,
    station: StationName = None,
    start: From = None,
    end: To = None,
    mean: Annotated[
        Mean | None, Option(help="The periods of its means. By default, what suits its length.")
    ] = None,
    limit: Limit = None,
    scorecard: Annotated[bool, Option(help="Include the scorecard, which takes some 10 s a station.")] = True,
) -> None:
    """Write the report: one HTML file that works offline."""
    from aerosource.cli.printing.results import print_report
    from aerosource.cli.terminal import meter

    with chosen(config, store, station) as stations, meter() as progress:
        written = stations.report(
            out,
            brief=brief,
            start=start,
            end=end,
            mean=mean.value if mean else None,
            limit=limit,
            scorecard=scorecard,
            on_progress=progress.update,
        )
    print_report(written)


@app.command()
def scorecard(
    config: Config,
    out: Annotated[Path | None, out_file(f"Also write the scores of filling: {TABLE_FILES}.")] = None,
    refits: Annotated[
        bool, Option(help="Run the tests that commission the station again: the slow part.")
    ] = True,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Measure each station's skill on its own data: its sources, filling, revisions and mass closure."""
    from aerosource.cli.printing.results import print_scores
    from aerosource.cli.terminal import meter

    with chosen(config, store, station) as stations, meter() as progress:
        scores = stations.scorecard(out=out, refits=refits, on_progress=progress.update)
    print_scores(scores, out)
