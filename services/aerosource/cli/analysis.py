"""`aerosource fit`: its options, and how they are spelt in a recipe."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from aerosource.cli.flags import renamed
from aerosource.errors import InputError

app = typer.Typer()


class SolverEngine(StrEnum):
    native = "native"
    stan = "stan"


class ErrorModel(StrEnum):
    fixed = "fixed"
    heuristic = "heuristic"
    lognormal = "lognormal"


def _in(panel: str) -> Any:
    """Return a maker of options that `--help` lists under this heading."""
    return lambda text, *names, **more: Option(*names, help=text, rich_help_panel=panel, **more)


_input, _reading, _model, _errors, _meaning, _bayes = map(
    _in, ("Input", "Reading the tables", "Model", "Error estimates", "Interpretation", "Bayesian methods")
)


@app.command("fit")
def fit_command(
    out: Annotated[Path, Option(help="The folder for the results.")],
    concentrations: Annotated[
        Path | None,
        Argument(
            metavar="CON",
            help="A row for each sample, a column for each species; or a station's settings file.",
        ),
    ] = None,
    uncertainties: Annotated[
        Path | None,
        Argument(metavar="[UNC]", help="Their uncertainties, or EPA's equation file; else estimated."),
    ] = None,
    sources: Annotated[int | None, Option(help="The number of sources. The archetypes need none.")] = None,
    scan: Annotated[
        str | None, Option(metavar="3-8", help="Compare these numbers of sources, and recommend one.")
    ] = None,
    recipe: Annotated[
        Path | None, Option(help="A TOML file of these options and more. Flags override it.")
    ] = None,
    starts: Annotated[
        int | None, Option(help="Random starts, of which the best is kept; 20 by default.")
    ] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same result; 0 by default.")] = None,
    exclude: Annotated[list[str] | None, _input("Leave it out; may be repeated.", metavar="SPECIES")] = None,
    include: Annotated[
        list[str] | None,
        _input("Fit it, though it is not taken for a species; may be repeated.", metavar="COLUMN"),
    ] = None,
    weak: Annotated[
        list[str] | None, _input("Triple its uncertainty; may be repeated.", metavar="SPECIES")
    ] = None,
    check_values: Annotated[bool | None, _input("Take false values as missing, as by default.")] = None,
    grade: Annotated[bool | None, _input("Make species weak, or leave them out, by their S/N.")] = None,
    total: Annotated[str | None, _input("The total variable, such as the mass.", metavar="SPECIES")] = None,
    extra_uncertainty: Annotated[
        float | None, _input("Add this share of each value to its uncertainty.")
    ] = None,
    station: Annotated[str | None, _input("With a settings file: the station.", metavar="NAME")] = None,
    store: Annotated[str | None, _input("With a settings file: its store.", metavar="PATH_OR_URL")] = None,
    encoding: Annotated[str | None, _reading("The files' text encoding; utf-8 by default.")] = None,
    decimal: Annotated[str | None, _reading("point or comma, where the numbers leave it open.")] = None,
    unit: Annotated[
        str | None, _reading("Of the species that state none: ug/m3 by default, or ng/m3.")
    ] = None,
    element_unit: Annotated[str | None, _reading("Of the elements that state none, if that differs.")] = None,
    missing_codes: Annotated[
        list[str] | None,
        _reading("It stands for no value; may be repeated.", "--missing-code", metavar="999"),
    ] = None,
    rename: Annotated[
        list[str] | None, _reading("Our name for a column or a word; may be repeated.", metavar="THEIRS=OURS")
    ] = None,
    sheet: Annotated[str | None, _reading("CON's sheet, in a workbook.")] = None,
    uncertainty_sheet: Annotated[str | None, _reading("UNC's sheet.")] = None,
    date_order: Annotated[
        str | None, _reading("day_first or month_first, where the dates leave it open.")
    ] = None,
    time_column: Annotated[
        list[str] | None,
        _reading("The times, if several columns have some; may be repeated.", metavar="COLUMN"),
    ] = None,
    time_format: Annotated[
        str | None, _reading("As for strptime, such as %Y%m%d%H; or spreadsheet, or unix.", metavar="FORMAT")
    ] = None,
    clock: Annotated[str | None, _reading("The zone of times that state none, such as UTC+08:00.")] = None,
    stamp: Annotated[str | None, _reading("Whether a time is its sample's start or end.")] = None,
    interval: Annotated[str | None, _reading("How long a sample lasts; by default the usual step.")] = None,
    site_sheet: Annotated[str | None, _reading("The sheet of --site.")] = None,
    site_time_format: Annotated[str | None, _reading("Its time format, if that differs.")] = None,
    site_clock: Annotated[str | None, _reading("Its clock, if that differs.")] = None,
    site_stamp: Annotated[str | None, _reading("Its stamp, if that differs.")] = None,
    robust: Annotated[bool | None, _model("Down-weight scaled residuals beyond 4, as by default.")] = None,
    error_model: Annotated[
        ErrorModel | None, _model("How uncertainties follow the fit; fixed by default.")
    ] = None,
    floor: Annotated[
        float | None, _model("The least contribution: 0 by default, and -0.2 in EPA PMF 5.")
    ] = None,
    anchors: Annotated[Path | None, _model("Known profiles: ours, EPA PMF's, or a column for each.")] = None,
    a_value: Annotated[float | None, _model("The share by which anchors may move; 0 by default.")] = None,
    fpeak: Annotated[float | None, _model("Rotate the solution: above 0, towards purer profiles.")] = None,
    fpeak_sweep: Annotated[
        str | None, _model("Compare these values of FPEAK.", metavar="-1,-0.5,0.5,1")
    ] = None,
    rolling: Annotated[bool, _model("Also refit windows of 14 days, shifted daily.", "--rolling")] = False,
    bootstrap: Annotated[int | None, _errors("The number of block-bootstrap refits.", metavar="RUNS")] = None,
    disp: Annotated[bool, _errors("Displace each entry of the profiles (DISP).", "--disp")] = False,
    bs_disp: Annotated[bool, _errors("Displace the markers in each bootstrap run.", "--bs-disp")] = False,
    site: Annotated[Path | None, _meaning("A table of mass, tracers and wind, if CON lacks them.")] = None,
    mass: Annotated[str | None, _meaning("The measured mass, to regress on.", metavar="COLUMN")] = None,
    tracers: Annotated[
        list[str] | None, _meaning("To correlate with; may be repeated.", "--tracer", metavar="COLUMN")
    ] = None,
    wind_direction: Annotated[
        str | None, _meaning("Degrees or compass points, for polar plots.", metavar="COLUMN")
    ] = None,
    wind_speed: Annotated[
        str | None, _meaning("In m/s, unless its heading has a unit.", metavar="COLUMN")
    ] = None,
    references: Annotated[Path | None, _meaning("Known profiles to compare with.")] = None,
    expanded: Annotated[
        bool, _meaning("Fit effects of wind, hour, weekend and season.", "--expanded")
    ] = False,
    method: Annotated[
        str | None,
        _model(
            "pmf (the default); archetypes, which commissions stations; or the Bayesian bamf-hs, bamf, bmf "
            "or bmf-hs, and with Stan bamf-ar1, bamf-gs, bamf-lasso, bamf-spike-slab, cmb and cmb-hs."
        ),
    ] = None,
    engine: Annotated[SolverEngine | None, _bayes("By default native, if it has the method.")] = None,
    iterations: Annotated[
        int | None, _bayes("The most iterations of a chain: by default 40000, and 4000 in Stan.")
    ] = None,
    contributions: Annotated[
        Path | None, _bayes("For cmb: the sources' known series, laid out like contributions.csv.")
    ] = None,
    reference: Annotated[
        Path | None, _bayes("Another fit's results, to compare with; else the best PMF.", metavar="DIR")
    ] = None,
) -> None:
    """Run PMF, or another method, on one table or on a station's stored hours."""
    flags = {
        key: value for key, value in locals().items() if value is not None and key not in ("out", "recipe")
    }
    from aerosource.api.fit import fit
    from aerosource.cli.printing.fit import print_analysis
    from aerosource.cli.terminal import meter

    with meter() as progress:
        analysis = fit(recipe=recipe, out=out, on_progress=progress.update, **_as_recipe(flags))
    print_analysis(analysis, out)


def _as_recipe(flags: dict[str, Any]) -> dict[str, Any]:
    """Spell the flags that were given as a recipe does."""
    for key in ("rolling", "disp", "bs_disp", "expanded"):
        if flags.pop(key):
            flags[key] = {}
    if "rename" in flags:
        flags["rename"] = renamed(flags["rename"])
    if "bootstrap" in flags:
        flags["bootstrap"] = {"runs": flags["bootstrap"]}
    if "anchors" in flags:
        flags["anchors"] = [{"profiles": flags["anchors"], "a_value": flags.pop("a_value", 0)}]
    elif "a_value" in flags:
        raise InputError("--a-value needs --anchors, the profiles to which it applies")
    if "method" in flags:
        flags["method"] = flags["method"].lower().replace("+", "-")
    if "scan" in flags:
        ends = re.fullmatch(r"(\d{1,9}) ?[-–:,] ?(\d{1,9})", flags["scan"])
        if not ends:
            raise InputError(f"--scan: write the least and the most sources as 3-8, not '{flags['scan']}'")
        flags["scan"] = list(map(int, ends.groups()))
    try:
        if "fpeak_sweep" in flags:
            flags["fpeak_sweep"] = list(map(float, flags["fpeak_sweep"].split(",")))
    except ValueError:
        raise InputError("--fpeak-sweep: write numbers with commas between them, as -0.5,0.5") from None
    return flags
