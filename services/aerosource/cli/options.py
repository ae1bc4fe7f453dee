"""Arguments that several commands share."""

import sys
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from aerosource.outputs.files import STANDARD_OUTPUT

Config = Annotated[Path, Argument(metavar="CONFIG", help="The settings file (TOML).", show_default=False)]
StoreLocation = Annotated[
    str | None,
    Option(
        "--store",
        metavar="PATH_OR_URL",
        envvar="AEROSOURCE_STORE",
        help="The store. By default a .db file beside the settings file.",
    ),
]
StationName = Annotated[str | None, Option("--station", metavar="NAME", help="Only this station.")]
TimeLimit = Annotated[
    float, Option(min=0.001, metavar="SECONDS", help="The longest that a fit in a child process may take.")
]
_TIMES = "A time such as 2025-03-01T14:00, in the station's civil time unless it has an offset, or"
FROM = Option("--from", metavar="TIME", help=f"{_TIMES} the first date, month (2025-03), 2025-Q1 or year.")
TO = Option(
    "--to", metavar="TIME", help="The time at which to stop, or the last date, month, quarter or year."
)
From = Annotated[str | None, FROM]
To = Annotated[str | None, TO]
AsOf = Annotated[
    str | None, Option(metavar="TIME", help="As the store stood then (ISO 8601; UTC by default).")
]
Author = Annotated[
    str | None,
    Option(metavar="NAME", envvar="AEROSOURCE_AUTHOR", help="Who says so. By default your login name."),
]
Limit = Annotated[
    float | None,
    Option(metavar="UG/M3", help="The limit of the daily mean mass, in place of each station's own."),
]
Weights = Annotated[
    Path | None, Option(metavar="FILE", help="Weights by source or species, such as oxidative potential.")
]
Reason = Annotated[str, Option(metavar="TEXT", help="Why. It goes into 'library history'.")]

TABLE_FILES = ".csv, .tsv, .csv.gz or .xlsx"


def out_file(explanation: str) -> Any:
    """The option `--out`. If that is standard output, what the command prints goes to standard error."""

    def step_aside(context: Context, out: Path | None) -> Path | None:
        if out in STANDARD_OUTPUT:
            context.with_resource(redirect_stdout(sys.stderr))
        return out

    return Option(metavar="FILE", help=explanation, callback=step_aside)


class Mean(StrEnum):
    day = "day"
    month = "month"
    quarter = "quarter"
    year = "year"


class Model(StrEnum):
    pmf = "pmf"
    bamf_hs = "bamf-hs"
