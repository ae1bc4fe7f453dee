"""The commands that look at a station's files, and their options."""

import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from aerosource.cli.flags import renamed
from aerosource.cli.opening import each_station
from aerosource.cli.options import Config, StationName, out_file

app = typer.Typer()


class Order(StrEnum):
    day_first = "day_first"
    month_first = "month_first"


@app.command()
def init(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="The instruments' files, or their folders.")
    ],
    out: Annotated[Path, out_file("The settings file to write.")] = Path("network.toml"),
    station: Annotated[str, Option(metavar="NAME", help="The station's name.")] = "station",
    clock: Annotated[
        str | None, Option(metavar="ZONE", help="The instruments' clock, such as UTC+01:00 or Europe/Zurich.")
    ] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="The station's civil time.")] = None,
    date_order: Annotated[Order | None, Option(help="For dates such as 03/04/2025.")] = None,
    encoding: Annotated[str | None, Option(help="Of text files that are not UTF-8, such as cp1252.")] = None,
    sheet: Annotated[str | None, Option(help="Of workbooks that have several with data.")] = None,
    time_format: Annotated[
        str | None,
        Option(metavar="FORMAT", help="As for strptime, such as %Y%m%d%H; or spreadsheet, or unix."),
    ] = None,
    rename: Annotated[
        list[str] | None,
        Option(metavar="THEIRS=OURS", help="Our name for a column or a word; may be repeated."),
    ] = None,
    missing_codes: Annotated[
        list[str] | None,
        Option("--missing-code", metavar="999", help="It stands for no value; may be repeated."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the settings file if it exists.")] = False,
) -> None:
    """Write a settings file from sample files. What they do not state is asked for, or marked as assumed."""
    from aerosource.api.setup import settings_file
    from aerosource.cli.printing.settings_file import ask_user, show_settings

    written = settings_file.init(
        files,
        out,
        station=station,
        clock=clock,
        timezone=timezone,
        date_order=date_order.value if date_order else None,
        encoding=encoding,
        sheet=sheet,
        time_format=time_format,
        rename=renamed(rename or []),
        missing_codes=missing_codes or (),
        force=force,
        ask=partial(ask_user, station) if sys.stdin and sys.stdin.isatty() else None,
    )
    show_settings(written)


@app.command()
def check(config: Config, station: StationName = None) -> None:
    """Read the settings and the files, store nothing, and show what was understood."""
    from aerosource.cli.printing.checks import show_check

    status = 0
    for each in each_station(config, None, station):
        checked = each.check()
        show_check(checked)
        if checked.errors:
            status = 2
    raise typer.Exit(status)
