"""`aerosource explain`, `release` and `releases`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import aerosource
from aerosource.cli.opening import chosen
from aerosource.cli.options import (
    FROM,
    TABLE_FILES,
    TO,
    AsOf,
    Author,
    Config,
    Mean,
    Model,
    StationName,
    StoreLocation,
    out_file,
)

app = typer.Typer()
releases = typer.Typer(no_args_is_help=True, help="List, export and compare the releases.")
app.add_typer(releases, name="releases")

ReleaseName = Annotated[str, Argument(metavar="NAME", help="The release.", show_default=False)]


class Released(StrEnum):
    contributions = "contributions"
    filled = "filled"


@app.command()
def explain(
    config: Config,
    station: Annotated[str, Argument(metavar="STATION", show_default=False)],
    time: Annotated[
        str,
        Argument(
            metavar="TIME",
            help=(
                "A day, such as 2025-03-01; an episode's id; or any moment of an hour, such as"
                " 2025-03-01T14:00, "
                "which is civil time unless it has an offset."
            ),
            show_default=False,
        ),
    ],
    revision: Annotated[int | None, Option(min=1, metavar="N", help="By default the newest.")] = None,
    as_of: AsOf = None,
    model: Model = Model.pmf,
    source: Annotated[str | None, Option(metavar="NAME", help="Only this source, with its profile.")] = None,
    everything: Annotated[bool, Option("--all", help="Every species, tracer and refit.")] = False,
    store: StoreLocation = None,
) -> None:
    """Say why a day or an episode was bad, or where an hour's numbers came from."""
    from aerosource.api.explain import ExplainedHour
    from aerosource.cli.printing.answers import print_answers
    from aerosource.cli.printing.audit import print_explanation

    with aerosource.open_network(config, store) as network:
        found = network.explain(
            station,
            time,
            revision=revision,
            as_of=as_of,
            model=model.value,
            source=source,
            everything=everything,
        )
    if isinstance(found, ExplainedHour):
        print_explanation(found)
    else:
        print_answers([found])


@app.command()
def release(
    config: Config,
    name: Annotated[str, Argument(metavar="NAME", help="A new name, such as 2025-Q1.", show_default=False)],
    start: Annotated[str, FROM],
    end: Annotated[str, TO],
    author: Author = None,
    note: Annotated[str, Option(help="What it is for.")] = "",
    model: Model = Model.pmf,
    filled: Annotated[
        bool, Option(help="Keep the hourly filled species, which take most of the room.")
    ] = True,
    force: Annotated[
        bool, Option("--force", help="Release provisional or outdated results, and record that they were.")
    ] = False,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Freeze a period's results under a name. Its exports never change."""
    from aerosource.cli.printing.audit import print_release

    with chosen(config, store, station) as stations:
        made = stations.release(
            name,
            start=start,
            end=end,
            author=author,
            note=note,
            model=model.value,
            filled=filled,
            force=force,
        )
    print_release(made)


@releases.command("list")
def list_(config: Config, store: StoreLocation = None) -> None:
    """Show each release, its periods and the SHA-256 of its tables."""
    from aerosource.cli.printing.audit import print_release
    from aerosource.cli.terminal import say

    with aerosource.open_network(config, store) as network:
        every = network.releases.list()
    for each in every:
        print_release(each)
    if not every:
        say("There is no release yet; 'aerosource release' makes one.")


@releases.command()
def export(
    config: Config,
    name: ReleaseName,
    out: Annotated[Path, out_file("The CSV file to write.")],
    what: Annotated[Released, Argument()] = Released.contributions,
    mean: Annotated[Mean | None, Option(help="Its means, by the civil calendar.")] = None,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Write one of a release's tables, byte for byte as it was frozen."""
    from aerosource.cli.terminal import say

    with aerosource.open_network(config, store) as network:
        found = network.releases if station is None else network.releases_of(station)
        written = found.export(name, out, what.value, mean=mean.value if mean else None)
    if out.is_file():  # a pipe may be standard output
        say(f"{out}: {written.table} of '{name}', SHA-256 {written.sha256}")


@releases.command()
def compare(
    config: Config,
    name: ReleaseName,
    out: Annotated[Path | None, out_file(f"Also write the comparison: {TABLE_FILES}.")] = None,
    hourly: Annotated[
        bool, Option("--hourly", help="In the file, a row for each value that differs.")
    ] = False,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Compare a release with today's values, source by source."""
    from aerosource.cli.printing.audit import print_release_comparison
    from aerosource.cli.terminal import say

    with aerosource.open_network(config, store) as network:
        found = network.releases if station is None else network.releases_of(station)
        comparison = found.compare(name, out=out, hourly=hourly)
    print_release_comparison(name, comparison)
    if out:
        say(f"{out}: {len(comparison.hours if hourly else comparison.sources):,} rows")
