"""`aerosource library` and `aerosource adopt`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from aerosource.cli import library_edits
from aerosource.cli.opening import each_station, one_station
from aerosource.cli.options import Author, Config, Reason, StationName, StoreLocation, out_file

app = typer.Typer()
library = typer.Typer(no_args_is_help=True, help="Show, edit and decide on a station's sources.")
library.add_typer(library_edits.library)
app.add_typer(library, name="library")

FromDate = Annotated[
    str | None, Option("--from", metavar="DATE", help="The first UTC date, month (2025-03), 2025-Q1 or year.")
]
ToDate = Annotated[str | None, Option("--to", metavar="DATE", help="The last one, which counts whole.")]
Months = Annotated[
    str | None, Option("--months", metavar="MONTHS", help="Only these, each year: 11-3, Nov-Mar or 6,7,8.")
]
OnlyPreview = Annotated[
    bool, Option("--preview", help="Only propose it, for 'library accept CONFIG proposed'.")
]
Version = Annotated[str | None, Argument(help="A version, or its start. By default the one in force.")]


@library.command()
def show(
    config: Config, version: Version = None, store: StoreLocation = None, station: StationName = None
) -> None:
    """Show the sources, why they were chosen, and which version applies when."""
    from aerosource.cli.printing.libraries import print_library

    if version:  # which belongs to one station
        with one_station(config, store, station) as chosen:
            print_library(chosen.libraries.show(version))
    else:
        for each in each_station(config, store, station):
            print_library(each.libraries.show())


@library.command()
def export(
    config: Config,
    out: Annotated[Path, out_file("The JSON file to write.")],
    version: Version = None,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Write a library to a file."""
    from aerosource.cli.terminal import say

    with one_station(config, store, station) as chosen:
        say(f"{out}: {chosen.libraries.export(out, version)}")


@library.command("import")
def import_(
    config: Config,
    file: Annotated[Path, Argument(help="A file as 'library export' writes it, or a table of profiles.")],
    start: FromDate = None,
    end: ToDate = None,
    months: Months = None,
    store: StoreLocation = None,
    station: StationName = None,
    preview: OnlyPreview = False,
    author: Author = None,
    reason: Reason = "",
) -> None:
    """Accept a library from a file."""
    from aerosource.cli.printing.libraries import print_decision

    with one_station(config, store, station) as chosen:
        print_decision(
            chosen.libraries.import_file(
                file, start=start, end=end, months=months, preview=preview, author=author, reason=reason
            )
        )


@library.command()
def diff(
    config: Config,
    old: Annotated[str | None, Argument(help="By default the version before the one in force.")] = None,
    new: Version = None,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Compare two versions, source by source."""
    from aerosource.cli.printing.libraries import print_comparison

    with one_station(config, store, station) as chosen:
        print_comparison(chosen.libraries.diff(old, new))


@library.command()
def rename(
    config: Config,
    old: str,
    new: str,
    store: StoreLocation = None,
    station: StationName = None,
    author: Author = None,
    reason: Reason = "",
) -> None:
    """Give a source another name, in past and future results."""
    from aerosource.cli.printing.libraries import print_decision

    with one_station(config, store, station) as chosen:
        print_decision(chosen.libraries.rename(old, new, author=author, reason=reason))


@library.command()
def inbox(config: Config, store: StoreLocation = None, station: StationName = None) -> None:
    """Show the candidates for new sources."""
    from aerosource.cli.printing.libraries import print_inbox

    for each in each_station(config, store, station):
        print_inbox(each.name, each.libraries.inbox())


@library.command()
def accept(
    config: Config,
    what: Annotated[
        str | None,
        Argument(
            metavar="[VERSION_OR_CANDIDATE]", help="By default the version in force.", show_default=False
        ),
    ] = None,
    name: Annotated[str | None, Option(help="The name of the candidate's source.")] = None,
    event_only: Annotated[
        bool, Option("--event-only", help="Hold the candidate at zero unless its tracers have risen.")
    ] = False,
    start: FromDate = None,
    end: ToDate = None,
    months: Months = None,
    store: StoreLocation = None,
    station: StationName = None,
    author: Author = None,
    reason: Reason = "",
) -> None:
    """Accept a library, or add a candidate from the inbox to it. It then changes only by decision.

    Without dates or months, a proposal or a candidate takes the place of the version that it came from.
    """
    from aerosource.cli.printing.libraries import print_decision

    with one_station(config, store, station) as chosen:
        print_decision(
            chosen.libraries.accept(
                what,
                name=name,
                event_only=event_only,
                start=start,
                end=end,
                months=months,
                author=author,
                reason=reason,
            )
        )


@library.command()
def propose(
    config: Config,
    version: Version = None,
    start: FromDate = None,
    end: ToDate = None,
    months: Months = None,
    store: StoreLocation = None,
    station: StationName = None,
    author: Author = None,
    reason: Reason = "",
) -> None:
    """Propose a library with the same sources, refitted to some dates or months. No result changes."""
    from aerosource.cli.printing.libraries import print_comparison
    from aerosource.cli.terminal import say

    with one_station(config, store, station) as chosen:
        proposal = chosen.libraries.propose(
            version, start=start, end=end, months=months, author=author, reason=reason
        )
    print_comparison(proposal)
    say(
        f"'library accept CONFIG {proposal.after}' makes it apply {proposal.applies}, unless you give other "
        "dates or months."
    )


@library.command()
def dismiss(
    config: Config,
    what: Annotated[str, Argument(metavar="CANDIDATE_OR_PROPOSAL")],
    store: StoreLocation = None,
    station: StationName = None,
    author: Author = None,
    reason: Reason = "",
) -> None:
    """Take a candidate out of the inbox for good, or turn a proposed library down."""
    from aerosource.cli.printing.libraries import print_decision

    with one_station(config, store, station) as chosen:
        print_decision(chosen.libraries.dismiss(what, author=author, reason=reason))


@library.command()
def rollback(
    config: Config,
    store: StoreLocation = None,
    station: StationName = None,
    author: Author = None,
    reason: Reason = "",
) -> None:
    """Undo the last accept, import, rename or dismissal."""
    from aerosource.cli.printing.libraries import print_decision

    with one_station(config, store, station) as chosen:
        print_decision(chosen.libraries.rollback(author=author, reason=reason))


@library.command()
def history(config: Config, store: StoreLocation = None, station: StationName = None) -> None:
    """Show who decided and edited what, and why."""
    from aerosource.cli.printing.libraries import print_history

    for each in each_station(config, store, station):
        print_history(each.name, each.libraries.history())


@app.command()
def adopt(
    config: Config,
    profiles: Annotated[
        Path, Argument(metavar="FIT_OR_TABLE", help="A fit's folder, or profiles saved by EPA PMF or SoFi.")
    ],
    store: StoreLocation = None,
    station: StationName = None,
    event: Annotated[
        list[str] | None, Option(metavar="SOURCE", help="It exists only in events; may be repeated.")
    ] = None,
    total: Annotated[
        str | None,
        Option(metavar="SPECIES", help="The profiles' entry for the station's mass, if named otherwise."),
    ] = None,
    run: Annotated[int | None, Option(help="Which base run, if EPA PMF's file holds several.")] = None,
    encoding: Annotated[str, Option(help="The table's text encoding.")] = "utf-8",
    start: FromDate = None,
    end: ToDate = None,
    months: Months = None,
    preview: OnlyPreview = False,
    author: Author = None,
    reason: Reason = "",
) -> None:
    """Make an analyst's profiles a station's accepted library."""
    from aerosource.cli.printing.libraries import print_decision, print_library

    with one_station(config, store, station) as chosen:
        decision = chosen.libraries.adopt(
            profiles,
            events=event or (),
            total=total,
            run=run,
            encoding=encoding,
            start=start,
            end=end,
            months=months,
            preview=preview,
            author=author,
            reason=reason,
        )
        print_library(chosen.libraries.show(decision.version), with_evidence=False)
    print_decision(decision)
