"""The files that `aerosource fit` writes."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aerosource.analysis.bayesian import Bayesian
from aerosource.analysis.recipe import Recipe, as_toml
from aerosource.analysis.report import analysis_chapter
from aerosource.analysis.run import Analysis
from aerosource.errors import InputError
from aerosource.outputs.files import check_folder, inert, replacing, replacing_together, write_dataset
from aerosource.outputs.report.html import write_page
from aerosource.version import __version__
from aerosource_models.bayesian.measures import gini
from aerosource_models.workbench.result import TABLES

RECIPE = "recipe.toml"
REPORT = "report.html"
# The first line of a saved recipe. It tells ours from the user's own, so it must stay as it is.
SAVED = "# Saved by aerosource. To repeat the analysis: aerosource fit --recipe recipe.toml --out FOLDER\n"
_MAIN = ["profiles.csv", "contributions.csv"]
_DRAWS = "posterior.nc"
_FURTHER = [f"{name}.csv" for name in TABLES if f"{name}.csv" not in _MAIN]


def check_results_folder(folder: Path, recipe: Recipe) -> None:
    """Refuse to overwrite an input, or a file of the user's that has the name of one of ours."""
    check_folder(folder)
    written = {(folder / name).resolve() for name in (*_MAIN, _DRAWS, *_FURTHER, RECIPE)}
    taken = [path for path in recipe.inputs if path.resolve() in written]
    ours = _written_before(folder)
    taken += [folder / name for name in _FURTHER if (folder / name).exists() and name not in ours]
    if (folder / RECIPE).is_file() and not (folder / RECIPE).read_bytes().startswith(SAVED.encode()):
        taken.append(folder / RECIPE)
    if taken:
        raise InputError(f"the results could overwrite {taken[0]}; choose another folder", "out")


def _written_before(folder: Path) -> list[str]:
    """The further tables that an earlier fit wrote to this folder."""
    try:
        return [
            name for name in _FURTHER if name in json.loads((folder / "summary.json").read_bytes())["files"]
        ]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def write_analysis(folder: Path, analysis: Analysis) -> None:
    recipe, result, bayesian = analysis.recipe, analysis.result, analysis.bayesian
    tables = {f"{name}.csv": table for name, table in result.tables.items()}
    summary = _summary(analysis)
    # An earlier fit's intervals would pass for this one's.
    stale = [name for name in (_DRAWS, *_written_before(folder)) if name not in tables]
    if bayesian:
        summary |= _bayesian_summary(analysis, bayesian)
    toml = as_toml(recipe, folder)
    with replacing_together(folder) as drafts:
        with replacing(drafts / "summary.json") as file:
            file.write(json.dumps(summary | {"files": list(tables)}, indent=2) + "\n")
        for name, table in tables.items():
            _write_table(drafts / name, table, "%.6g" if name in _FURTHER else None)
        if bayesian:
            _write_draws(drafts / _DRAWS, analysis, bayesian)
        with replacing(drafts / RECIPE) as file:
            file.write(SAVED + toml)
        write_page(drafts / REPORT, "aerosource fit", [analysis_chapter(analysis, toml)])
        for name in stale:
            (folder / name).unlink(missing_ok=True)


def _write_table(path: Path, table: pd.DataFrame, digits: str | None) -> None:
    def guarded(cell: Any) -> Any:
        return inert(cell) if isinstance(cell, str) else cell

    table = table.rename(index=guarded, columns=guarded).rename_axis(list(map(guarded, table.index.names)))
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(guarded)
    with replacing(path) as file:
        table.to_csv(file, lineterminator="\n", float_format=digits)


def _summary(analysis: Analysis) -> dict[str, Any]:
    recipe, result, fit = analysis.recipe, analysis.result, analysis.result.fit
    events = [name for event in recipe.events for name in event.names]
    if result.archetypes:
        events = result.archetypes.sources.query("event_only").index.tolist()
    summary = {
        "method": recipe.method,
        "q_true": fit.q_true,
        "q_robust": fit.q_robust,
        "q_expected": fit.q_expected,
        "starts": recipe.starts,
        "fit_seconds": analysis.seconds,
        "q_of_starts": fit.q_of_starts,
        "starts_agreeing": result.solution.agreement,
        "converged": fit.converged,
        "sources": len(result.names),
        "event_sources": events,
        "seed": recipe.seed,
        "robust": recipe.robust,
        "notes": analysis.notes,
        "software": __version__,
    }
    further = {
        "q_robust_of_base": result.solution.q_of_base,
        "scaled_to_mass": result.archetypes and result.archetypes.scaled_to_mass,
        "archetype_notes": result.archetypes and result.archetypes.notes,
        "mass_r2": result.interpretation.mass_r2,
        "recommended_sources": result.scan and result.scan.recommended,
        "reasons": result.scan and result.scan.reasons,
        "bootstrap_block": result.bootstrap and result.bootstrap.block,
        "disp_largest_fall": result.disp and result.disp.largest_fall,
    }
    return summary | {key: value for key, value in further.items() if value is not None}


def _bayesian_summary(analysis: Analysis, bayesian: Bayesian) -> dict[str, Any]:
    posterior, measures = bayesian.posterior, asdict(bayesian.comparison)
    counterpart = np.argsort(measures.pop("order"))
    return posterior.convergence._asdict() | {
        "engine": analysis.recipe.chosen_engine,
        "iterations": posterior.iterations,
        "moved_chains": posterior.moved_chains,
        "other_modes": [
            {"weight": mode.weight, "mean_contributions": mode.draws.pooled()[0].mean(axis=(0, 1)).tolist()}
            for mode in posterior.other_modes
        ],
        "noise_inflation": posterior.inflation,
        "gini": gini(analysis.result.fit.profiles).tolist(),
        "counterparts": [bayesian.counterparts[i] for i in counterpart],
        **{name: values[counterpart].tolist() for name, values in measures.items()},
    }


def _write_draws(path: Path, analysis: Analysis, bayesian: Bayesian) -> None:
    """Write the posterior draws, in the layout of ArviZ's InferenceData."""
    import xarray

    draws, (chains, count) = bayesian.posterior.draws, bayesian.posterior.draws.inflation.shape
    variables = {
        "F": (("chain", "draw", "source", "species"), draws.profiles),
        "G": (("chain", "draw", "sample", "source"), draws.contributions),
        "noise_inflation": (("chain", "draw"), draws.inflation),
    }
    labels = {
        "source": analysis.result.names,
        "species": list(analysis.result.profiles.columns),
        "sample": list(analysis.result.contributions.index),
    }
    table = xarray.Dataset(variables, {"chain": range(chains), "draw": range(count), **labels})
    groups = {"posterior": table}
    if modes := bayesian.posterior.other_modes:
        g, f = zip(*([each.mean(axis=0) for each in mode.draws.pooled()] for mode in modes), strict=True)
        means = {
            "F": (("mode", "source", "species"), np.array(f)),
            "G": (("mode", "sample", "source"), np.array(g)),
            "weight": (("mode",), np.array([mode.weight for mode in modes])),
        }
        groups["other_modes"] = xarray.Dataset(means, labels)
    write_dataset(path, xarray.DataTree.from_dict(groups))
