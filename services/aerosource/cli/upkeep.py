"""The commands that back the store up, and restore it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

import typer
from typer import Argument, Option

import aerosource
from aerosource.cli.options import Config, StoreLocation

app = typer.Typer()


@app.command()
def backup(
    config: Config,
    out: Annotated[str, Option(metavar="FILE", help="A new file, such as network-2025-03-01.db.")],
    store: StoreLocation = None,
) -> None:
    """Copy the store into one file. The services may go on running."""
    from aerosource.cli.terminal import meter, say

    with aerosource.open_network(config, store) as network, meter() as progress:
        done = network.backup(out, on_progress=progress.update)
    say(f"Backed up {done.store} to {done.path} ({done.path.stat().st_size / 1e6:,.1f} MB)")
    _say_stations(done.stations)


@app.command()
def restore(
    config: Config,
    backup: Annotated[
        str, Argument(metavar="BACKUP", help="A backup, or another store's file or URL.", show_default=False)
    ],
    store: StoreLocation = None,
) -> None:
    """Put a backup in the store's place. What it replaces is kept, and running processes stop."""
    from aerosource.cli.terminal import meter, say, warn

    with aerosource.open_network(config, store) as network, meter() as progress:
        done = network.restore(backup, on_progress=progress.update)
    say(f"Restored {done.store}" + (f", from layout {done.migrated_from}" if done.migrated_from else ""))
    _say_stations(done.stations)
    if done.kept:
        say(f"What it held before is kept in {done.kept}")
    for text in done.warnings:
        warn(text)
    say("Now start 'aerosource run', or the workers and refitters. They read again what has come since.")


def _say_stations(stations: Mapping[str, datetime | None]) -> None:
    from aerosource.cli.terminal import say

    for name, last in stations.items():
        say(f"  {name}: " + (f"last written {last:%Y-%m-%d at %H:%M} UTC" if last else "no readings"))
    if not stations:
        say("  It has no station yet.")
