"""What speed.py times within a process. It uses only names that the first release had too."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from aerosource_models.bayesian.fitting import fit_bayesian, prepare
from aerosource_models.observations import Observations
from aerosource_models.parallel import single_threaded_blas
from aerosource_models.pmf import Solver

GIVE_UP = 40  # s after which a fit that has not converged is stopped
STARTS = 100
EPA_SETS = {"StLouis-{}.csv": 4, "BatonRouge-{}.csv": 6, "Baltimore_{}.txt": 7}  # with their sources


def table(pattern: Path) -> Observations:
    files = (str(pattern).format(kind) for kind in ("con", "unc"))
    frames = (pd.read_csv(file, index_col=0, sep="\t" if file.endswith("txt") else ",") for file in files)
    return Observations.of(*(frame.dropna(how="all").to_numpy() for frame in frames))


def sampled(observations: Observations, seed: int) -> dict[str, float]:
    """With five sources, as the paper's sets were made."""
    rounds, began = [], time.monotonic()

    def on_round(posterior) -> None:
        rounds[:] = [posterior]
        if time.monotonic() - began > GIVE_UP and not posterior.convergence.reached:
            raise TimeoutError

    with suppress(TimeoutError):
        fit_bayesian(observations, 5, seed=seed, on_round=on_round)
    convergence = rounds[0].convergence
    return {
        "seconds": time.monotonic() - began,
        "converged": bool(convergence.reached),
        "rhat": convergence.rhat_max,
        "ess": convergence.ess_min,
        "modes": bool(rounds[0].moved_chains),
    }


def pmf_start(observations: Observations, sources: int) -> tuple[float, float]:
    """The mean CPU seconds of a start, and the lowest Q true."""
    solver = Solver(observations, sources)
    with single_threaded_blas():
        solver.fit(None, np.random.default_rng(0))
        began = time.thread_time()
        least = min(solver.fit(None, np.random.default_rng(seed)).q_true for seed in range(STARTS))
    return (time.thread_time() - began) / STARTS, least


def main(what: str, folder: str = "", *seeds: str) -> object:
    prepare("native")
    if what == "sampler":
        return [sampled(table(Path(folder, "{}.csv")), int(seed)) for seed in seeds]
    if what == "pmf":
        return {
            name.partition("{")[0][:-1]: pmf_start(table(Path(folder, f"epa/Dataset-{name}")), sources)
            for name, sources in EPA_SETS.items()
        }
    return None


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
