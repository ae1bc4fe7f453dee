"""The BAMF+HS paper's measures for the whole family, as a Markdown table of means over sources and seeds.

python benchmarks/bayesian_family.py elemental|spectra HOURS SPECIES SOURCES SEEDS [METHOD...]

Each method runs on the native sampler if that has it, and otherwise for 1,000 iterations in Stan.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from aerosource_models.bayesian.family import METHODS
from aerosource_models.bayesian.fitting import fit_bayesian
from aerosource_models.bayesian.measures import compare
from aerosource_models.pmf.starts import fit_pmf
from support import factorisations

FIRST_SEED = 201
HEADER = (
    "Method",
    "Converged",
    "Zero-truth sum",
    "Gini ratio",
    "Error of G/G₀",
    "r of G",
    "Spearman of F",
    "Coverage",
)


def measures(method: str, truth: factorisations.Simulated) -> list[float]:
    table, sources = truth.observations, len(truth.profiles)
    if method == "pmf":
        best = fit_pmf(table, sources, starts=20)
        g, f, converged = best.contributions[None], best.profiles, best.converged
    else:
        given = truth.contributions if method.startswith("cmb") else None
        options = {} if METHODS[method].is_native else {"engine": "stan", "budget": 1000}
        # The paper's intervals are those of the draws alone. fit_intervals.py measures them with rotation.
        posterior = replace(fit_bayesian(table, sources, method, given=given, **options), rotations=None)
        g, f, converged = posterior.contributions, posterior.profiles[0], posterior.convergence.reached
    found = compare(g[0], f, truth.contributions, truth.profiles)
    g, true = g[:, :, found.order], truth.contributions
    held = np.nan if method == "pmf" or method.startswith("cmb") else (g[1] <= true) & (true <= g[2])
    columns = (
        found.zero_truth_sum,
        found.gini_ratio,
        abs(found.contribution_ratio - 1),
        found.r,
        found.spearman,
        held,
    )
    return [converged, *map(np.mean, columns)]


def main(kind: str, *arguments: str) -> None:
    hours, species, sources, seeds = map(int, arguments[:4])
    truths = [
        getattr(factorisations, kind)(FIRST_SEED + each, hours, species, sources) for each in range(seeds)
    ]
    print("|", " | ".join(HEADER), "|\n" + "|---" * len(HEADER) + "|")
    for method in arguments[4:] or ["pmf", *METHODS]:
        converged, *means = np.mean([measures(method, truth) for truth in truths], axis=0)
        cells = ["–" if np.isnan(mean) else f"{mean:.3f}" for mean in means]
        print(f"| `{method}` | {converged * seeds:.0f} of {seeds} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
