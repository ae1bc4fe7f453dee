"""The commands that rename a station or an instrument."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import aerosource
from aerosource.cli.options import Config, StoreLocation

if TYPE_CHECKING:
    from aerosource.api.rename import Renamed

app = typer.Typer(no_args_is_help=True, help="Rename a station or an instrument, and keep its record.")
Old = Annotated[str, Argument(metavar="OLD", help="The name that its record has.")]
New = Annotated[str, Argument(metavar="NEW", help="The name that it is to have.")]
Spool = Annotated[
    str | None,
    Option(metavar="FILE", help="The feed's spool. By default the one beside the settings, if any."),
]
Force = Annotated[
    bool, Option("--force", help="Though the files seem to be another record's. They are then read again.")
]


@app.command()
def station(
    config: Config, old: Old, new: New, store: StoreLocation = None, spool: Spool = None, force: Force = False
) -> None:
    """Move a station's whole record to a new name."""
    with aerosource.open_network(config, store) as network:
        _show(network.rename_station(old, new, spool=spool, force=force))


@app.command()
def instrument(
    config: Config,
    station: Annotated[str, Argument(metavar="STATION", help="The instrument's station.")],
    old: Old,
    new: New,
    store: StoreLocation = None,
    spool: Spool = None,
    force: Force = False,
) -> None:
    """Move an instrument's readings, and all that names it, to a new name."""
    with aerosource.open_network(config, store) as network:
        _show(network.rename_instrument(station, old, new, spool=spool, force=force))


def _show(renamed: "Renamed") -> None:
    typer.echo(f"'{renamed.old}' is now '{renamed.new}' in {' and '.join(renamed.places)}")
    for note in renamed.notes:
        typer.echo(f"note: {note}")
