"""The program: its groups of commands, and its exit status.

A command imports the API and its printing only when it is called, so that `--help` is quick.
"""

import io
import sys
import warnings
from typing import Annotated, Any, NoReturn

import typer
from typer import Option
from typer.core import TyperGroup

from aerosource.cli import (
    alerts,
    analysis,
    answers,
    audit,
    console,
    grafana,
    inputs,
    libraries,
    log,
    network,
    rename,
    results,
    upkeep,
)
from aerosource.cli.flags import with_flags
from aerosource.errors import InputError, ServerError, StaleResultsWarning
from aerosource.version import __version__


class _Program(TyperGroup):
    """Typer prints its own errors of usage, and they quote the arguments."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:  # its class has no name that is public in every version of typer
            if isinstance(message := getattr(error, "message", None), str):
                vars(error)["message"] = _masked(message)
            raise


def _masked(message: str) -> str:
    """A store's URL may be given in the wrong place, where nothing expects a password."""
    from aerosource.config.misplaced_secrets import without_passwords

    return without_passwords(message, sys.argv[1:])


app = typer.Typer(cls=_Program, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(results.app)
app.add_typer(console.app)
app.add_typer(answers.app)
app.add_typer(inputs.app)
app.add_typer(analysis.app)
app.add_typer(libraries.app)
app.add_typer(log.app)
app.add_typer(audit.app)
app.add_typer(alerts.app, name="alerts")
app.add_typer(network.app)
app.add_typer(upkeep.app)
app.add_typer(rename.app, name="rename")
app.add_typer(grafana.app, name="grafana")

# The packages of the extra `stream`.
STREAM = {
    "aiokafka",
    "faust",
    "grafana_api",
    "grafana_foundation_sdk",
    "kafka",
    "prometheus_client",
    "psycopg",
}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # as standard error does, for a µ that its encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # The commands print these from their results.
        with warnings.catch_warnings(action="ignore", category=StaleResultsWarning):
            app()
    except (InputError, ServerError) as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in STREAM:
            raise
        _fail(f"this needs {error.name}; in a clone of aerosource, run: pip install '.[stream]'", 2)


def _fail(message: str, status: int) -> NoReturn:
    typer.echo(f"error: {with_flags(_masked(message))}", err=True)
    raise SystemExit(status) from None


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"aerosource {__version__}")
        raise typer.Exit


@app.callback()
def aerosource(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Hourly source apportionment of airborne particles. Start with 'aerosource demo'."""
