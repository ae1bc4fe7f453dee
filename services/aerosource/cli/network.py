"""The commands that serve a network on Kafka, and that look after its store and InfluxDB."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import aerosource
from aerosource.cli.flags import with_flags
from aerosource.cli.opening import chosen
from aerosource.cli.options import Config, StationName, StoreLocation, TimeLimit, out_file
from aerosource.errors import InputError, ServerError
from aerosource.process import give_way
from aerosource.runner import LOOPBACK, TIME_LIMIT

app = typer.Typer()
dead_letters = typer.Typer(
    no_args_is_help=True, help="Look at the messages that were refused, and send them again."
)
influxdb = typer.Typer(no_args_is_help=True, help="Rebuild InfluxDB's copy of the results.")
app.add_typer(dead_letters, name="dead-letters")
app.add_typer(influxdb, name="influxdb")

Port = Annotated[int | None, Option(min=1, max=65535, help="Serve /metrics, /live and /ready on this port.")]
Host = Annotated[str, Option(help="The address on which that port listens.")]
REASONS_SHOWN = 30
_log = logging.getLogger(__name__)


@contextmanager
def _as_service(role: str) -> Iterator[threading.Event]:
    """Log as JSON, errors too, and give an event that SIGTERM and Ctrl-C set."""
    from aerosource.cli.printing.run import stop_on_signals
    from aerosource.stream.logs import start_logging

    start_logging(role)
    try:
        with stop_on_signals(interrupt=False) as stop:
            yield stop
    except ModuleNotFoundError:
        raise  # `main` says what to install
    except (InputError, ServerError) as error:
        _log.error(with_flags(str(error)))
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    except Exception:
        _log.exception("an internal fault")
        raise typer.Exit(1) from None


@app.command()
def feed(
    config: Config,
    once: Annotated[bool, Option("--once", help="Stop when what the files hold is published.")] = False,
    speed: Annotated[
        float | None,
        Option(metavar="TIMES", help="Replay at this many times real time: 3600 is an hour a second."),
    ] = None,
    again: Annotated[
        bool, Option("--again", help="Also publish again all that was published, as it was.")
    ] = False,
    station: StationName = None,
    spool: Annotated[
        str | None,
        Option(
            "--spool",
            "--store",
            metavar="PATH",
            help="Where it keeps its place. By default a .feed.db file beside the settings file.",
        ),
    ] = None,
    port: Port = None,
    host: Host = LOOPBACK,
) -> None:
    """Follow the instruments' files, and publish their readings to Kafka."""
    with chosen(config, None, station) as stations, _as_service("feed") as stop:
        stations.feed(follow=not once, speed=speed, again=again, spool=spool, stop=stop, port=port, host=host)


@app.command()
def worker(config: Config, store: StoreLocation = None, port: Port = None, host: Host = LOOPBACK) -> None:
    """Take readings from Kafka, and compute each hour's results. Several workers may run at once."""
    with aerosource.open_network(config, store) as network, _as_service("worker") as stop:
        network.worker(stop=stop, port=port, host=host)


@app.command()
def refitter(
    config: Config,
    store: StoreLocation = None,
    time_limit: TimeLimit = TIME_LIMIT,
    port: Port = None,
    host: Host = LOOPBACK,
) -> None:
    """Do the fits that are due, and revise past hours. Several refitters may run at once."""
    give_way()
    with aerosource.open_network(config, store) as network, _as_service("refitter") as stop:
        network.refitter(time_limit=time_limit, stop=stop, port=port, host=host)


@app.command()
def migrate(config: Config, store: StoreLocation = None) -> None:
    """Make the store, or bring its layout up to date."""
    from aerosource.cli.terminal import say

    with aerosource.open_network(config, store) as network:
        done = network.migrate()
    earlier = f", migrated from {done.migrated_from}" if done.migrated_from else ""
    say(f"{done.store} is up to date (layout {done.layout}{earlier})")


@influxdb.command()
def rebuild(config: Config, store: StoreLocation = None, station: StationName = None) -> None:
    """Erase the stations from InfluxDB, and write them anew from the store."""
    from aerosource.cli.terminal import meter, say

    with aerosource.open_network(config, store) as network, meter() as progress:
        stations = list(network) if station is None else [station]
        rebuilt = (network if station is None else network[station]).rebuild_influxdb(
            on_progress=progress.update
        )
    say(f"InfluxDB was rebuilt for {len(rebuilt)} of {len(stations)} stations")
    if lacking := [name for name in stations if name not in rebuilt]:
        say(f"Left as they were, as the store has nothing of them: {', '.join(lacking)}")


@dead_letters.command()
def show(
    config: Config,
    out: Annotated[Path | None, out_file("Also write the messages, one a line, to be mended.")] = None,
) -> None:
    """List the waiting dead letters by reason."""
    from aerosource.cli import terminal
    from aerosource.outputs.document import TextTable

    with aerosource.open_network(config) as network:
        letters = network.dead_letters
        if out:
            letters.write(out)
        table = letters.table()
    counts = Counter(zip(table["key"], table["reason"], strict=True))
    if counts:
        rows = [[f"{count:,}", *cause] for cause, count in counts.most_common(REASONS_SHOWN)]
        terminal.show(TextTable(["Messages", "Key", "Reason"], rows))
    reasons = f", for {len(counts):,} reasons" if len(counts) > REASONS_SHOWN else ""
    terminal.say(f"{len(table):,} dead letters are waiting{reasons}")


@dead_letters.command()
def replay(
    config: Config,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Mended messages, one a line, to publish instead.")
    ] = None,
) -> None:
    """Publish the waiting dead letters again, after a fix. Those that are still bad come back."""
    from aerosource.cli.terminal import say

    with aerosource.open_network(config) as network:
        count = network.dead_letters.replay(file)
    if file:
        say(f"{count:,} messages were published; 'aerosource dead-letters discard' clears their originals")
    else:
        say(f"{count:,} messages were published again")


@dead_letters.command()
def discard(config: Config) -> None:
    """Stop showing and replaying the waiting dead letters. They stay on their topic."""
    from aerosource.cli.terminal import say

    with aerosource.open_network(config) as network:
        say(f"{network.dead_letters.discard():,} dead letters were discarded")
