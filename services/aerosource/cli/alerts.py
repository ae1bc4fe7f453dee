"""`aerosource alerts`: its commands and their options."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from aerosource.cli.opening import chosen
from aerosource.cli.options import TABLE_FILES, Config, StationName, StoreLocation, out_file

app = typer.Typer(no_args_is_help=True, help="Test, back-test and silence the alert messages.")


@app.command()
def test(
    config: Config, route: Annotated[str | None, Option(metavar="NAME", help="Only this route.")] = None
) -> None:
    """Send a test message on each route."""
    from aerosource.cli.printing.alerts import print_test

    with chosen(config, None, None) as stations:
        outcome = stations.alerts.test(route)
    print_test(outcome)
    raise typer.Exit(0 if outcome.delivered else 1)


@app.command()
def backtest(
    config: Config,
    out: Annotated[Path | None, out_file(f"Also write the messages: {TABLE_FILES}.")] = None,
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Show which messages these settings would have sent over the stored history. It sends none."""
    from aerosource.cli.printing.alerts import print_backtest
    from aerosource.cli.terminal import meter

    with chosen(config, store, station) as stations, meter() as progress:
        result = stations.alerts.backtest(out, progress.update)
    print_backtest(result, out)


@app.command()
def silence(
    config: Config,
    duration: Annotated[str, Option("--for", metavar="DURATION", help="Such as 90min, 4h or 3d.")],
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="ISO 8601, UTC by default. Without it, from now.")
    ] = None,
    instrument: Annotated[str | None, Option(metavar="NAME", help="Only this instrument's faults.")] = None,
    reason: Annotated[str, Option(help="Shown by 'alerts show'.")] = "",
    store: StoreLocation = None,
    station: StationName = None,
) -> None:
    """Hold a station's alerts back during maintenance. What outlasts the silence is sent afterwards."""
    from aerosource.cli.printing.alerts import print_silence

    with chosen(config, store, station) as stations:
        print_silence(stations.alerts.silence(duration, start, instrument, reason))


@app.command()
def unsilence(config: Config, store: StoreLocation = None, station: StationName = None) -> None:
    """End the running and planned silences."""
    from aerosource.cli.terminal import say

    with chosen(config, store, station) as stations:
        say(f"silences ended: {stations.alerts.unsilence()}")


@app.command()
def show(config: Config, store: StoreLocation = None, station: StationName = None) -> None:
    """Show the silences, and what became of the last week's alerts on each route."""
    from aerosource.cli.printing.alerts import print_silences_and_deliveries

    with chosen(config, store, station) as stations:
        print_silences_and_deliveries(stations.alerts)
