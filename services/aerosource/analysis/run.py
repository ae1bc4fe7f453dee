"""Run a recipe: read its tables, fit them by PMF or a Bayesian model, and examine the solution."""

import hashlib
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aerosource.analysis.bayesian import Bayesian, sample
from aerosource.analysis.data_table import read_result_table
from aerosource.analysis.inputs import Inputs, read_anchors, read_files
from aerosource.analysis.profile_file import read_profile_file
from aerosource.analysis.recipe import KeyOrigins, Recipe
from aerosource.analysis.station_data import read_station
from aerosource.errors import InputError
from aerosource.station.state.station import StationState
from aerosource.version import __version__
from aerosource_models.bayesian import fitting
from aerosource_models.bayesian.stan_engine import StanError
from aerosource_models.observations import Observations
from aerosource_models.pmf.starts import fit_pmf
from aerosource_models.progress import OnProgress, quiet
from aerosource_models.workbench import Dataset, OptionError, Result
from aerosource_models.workbench.analysis import choose_sources, examine, solve_by_method
from aerosource_models.workbench.option_checks import UncertaintyError
from aerosource_models.workbench.table import prepare


@dataclass(frozen=True, repr=False)
class Analysis:
    """The outcome of a fit.

    Attributes
    ----------
    recipe
        All that was asked for, with what a station's settings added. It repeats the fit.
    result
        The solution, with its tables and figures. For a Bayesian method, these are the posterior means.
    seconds
        How long the solution took, without reading, compiling, the scan and the error estimates.
    notes
        Warnings about the input and the result. Read them before using the numbers.
    bayesian
        The posterior, and its comparison with a reference solution. None for the other methods.
    """

    recipe: Recipe
    result: Result
    seconds: float
    notes: list[str]
    bayesian: Bayesian | None = None

    def __repr__(self) -> str:
        return "\n".join(
            [f"Analysis, whose result is {self.result!r}", *(f"note: {each}" for each in self.notes)]
        )


def run_recipe(
    recipe: Recipe, origins: KeyOrigins, station: StationState | None = None, on_progress: OnProgress = quiet
) -> Analysis:
    """Run the recipe on its files, or on the stored hours of `station`. Bad input raises an InputError."""
    inputs = None
    try:
        inputs = read_station(station, recipe) if station else read_files(recipe)
        analysis = _run(inputs, on_progress)
        if station:
            return analysis
        # The roles of a table's columns are found anew when the fit is repeated.
        saved = replace(recipe, software=__version__, data_digest=analysis.recipe.data_digest)
        return replace(analysis, recipe=saved)
    except StanError as error:
        raise InputError(str(error), "engine") from None
    except OptionError as error:
        if isinstance(error, UncertaintyError) and inputs and inputs.lines:
            where = f"{recipe.uncertainties}, line {inputs.lines[error.row]}, column '{error.column}'"
            raise InputError(f"{where}: {error.fault}") from None
        is_file = error.key in ("concentrations", "uncertainties", "site", "references")
        file = getattr(recipe, error.key) if is_file else None
        if file:
            raise InputError(f"{file}: {error.reason}") from None
        left_out = set(inputs.recipe.exclude) - set(recipe.exclude) if inputs and not station else ()
        if error.key in ("sources", "scan") and left_out:
            hint = f"; not taken for species, unless `include` names them: {', '.join(sorted(left_out))}"
            raise origins.error(error.key, error.reason + hint) from None
        raise origins.error(error.key, error.reason) from None
    except ValueError as error:
        raise InputError(f"{recipe.concentrations}: {error}") from None


def _run(inputs: Inputs, on_progress: OnProgress) -> Analysis:
    recipe, species = inputs.recipe, list(inputs.dataset.concentrations.columns)
    references = None
    if recipe.references:
        references = read_profile_file(
            recipe.references, recipe.encoding, species, None, recipe.station
        ).table
    dataset = replace(
        inputs.dataset,
        anchors=read_anchors(recipe, species),
        references=references,
    )
    table, digest, bayesian = prepare(dataset, recipe), _digest(dataset, recipe), None
    notes = list(inputs.notes)
    if recipe.data_digest not in (None, digest):
        notes.append("the data are not those with which this recipe was saved, so the result will differ")
    if recipe.software not in (None, __version__):
        notes.append(f"this recipe was saved by aerosource {recipe.software}, and this is {__version__}")
    sources, scanned = choose_sources(table, on_progress)
    # Compiling is no part of the fit's time.
    if recipe.is_bayesian:
        fitting.check_size(table.observations, sources)
        on_progress("compiling, if this is the first time", 0, 1)
        fitting.prepare(recipe.chosen_engine)
    fit_pmf(Observations.of([[1.0]], [[1.0]]), 1, starts=1)
    started = time.perf_counter()
    solution = solve_by_method(table, sources, on_progress)
    if recipe.is_bayesian:
        solution, bayesian = sample(recipe, solution, on_progress)
    seconds = time.perf_counter() - started
    result = examine(solution, scanned, on_progress)
    if bayesian:
        result = replace(result, posterior=bayesian.posterior)
    saved = replace(recipe, software=__version__, data_digest=digest)
    return Analysis(saved, result, seconds, notes + result.notes, bayesian)


def _digest(dataset: Dataset, recipe: Recipe) -> str:
    """Hash all that was read, to six digits only, as a file may be saved again or on another machine."""
    digest = hashlib.sha256(repr(list(dataset.concentrations.columns)).encode())
    tables: list[ArrayLike | None] = [
        dataset.concentrations,
        dataset.uncertainties,
        dataset.equation,
        dataset.not_detected,
        dataset.site,
        dataset.references,
        *(each for anchor in dataset.anchors for each in (anchor.profile, anchor.series)),
        read_result_table(recipe.contributions, recipe.encoding).values if recipe.contributions else None,
    ]
    for table in tables:
        if table is not None:
            digest.update(np.nan_to_num(np.asarray(table, float), nan=-1).astype("<f4").tobytes())
    for times in (dataset.times, None if dataset.site is None else dataset.site.index):
        if isinstance(times, pd.DatetimeIndex):
            digest.update(times.to_numpy("datetime64[s]").astype("<i8").tobytes())
    return digest.hexdigest()[:16]
