"""Sample with Stan, through cmdstanpy."""

import atexit
import hashlib
import logging
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from platformdirs import user_cache_path

from aerosource_models.bayesian import problem as priors
from aerosource_models.bayesian.draws import CHAINS, Posterior, Scale
from aerosource_models.bayesian.family import Cells, Series
from aerosource_models.bayesian.problem import Problem
from aerosource_models.bayesian.starts import Start
from aerosource_models.parallel import usable_cores

if TYPE_CHECKING:
    from cmdstanpy import CmdStanModel

BUDGET = 4000  # iterations of each chain
ROUND = 500  # iterations of warm-up, and between two checks
_CONSTANTS = ("FIRST_WIDTH", "SCALE_SPREAD", "LOCAL_SCALE", "SLAB_SHAPE", "NOISE_SHAPE")
_PARAMETERS = (
    "free_h",
    "w",
    "scale",
    "growth",
    "intercept",
    "local",
    "shrinkage",
    "slab",
    "inclusion",
    "precision",
)


class StanError(RuntimeError):
    """Stan is not installed, or has failed."""


def cmdstan() -> str:
    """Return the folder of the CmdStan that will be used, or raise `StanError` if there is none."""
    try:
        import cmdstanpy

        return cmdstanpy.cmdstan_path()
    except (ImportError, ValueError):
        raise StanError(
            "this needs CmdStan and cmdstanpy. In a clone of aerosource, run: pip install '.[stan]'. Then "
            "run 'install_cmdstan', which needs a C++ compiler and make; or 'conda install -c conda-forge "
            "cmdstan'. If it is installed, set the variable CMDSTAN to its folder"
        ) from None


def compiled_program() -> "CmdStanModel":
    """Return the Stan program. It is compiled once, in a few minutes, and kept in the user's cache."""
    source = resources.files("aerosource_stan").joinpath("factorisation.stan").read_bytes()
    folder = (
        user_cache_path("aerosource") / "stan" / hashlib.sha256(source + cmdstan().encode()).hexdigest()[:16]
    )
    from cmdstanpy import CmdStanModel

    logging.getLogger("cmdstanpy").disabled = True  # it prints every step, and what fails is raised
    return CmdStanModel(exe_file=next(folder.glob("factorisation*"), None) or _built(source, folder))


@cache
def _built(source: bytes, folder: Path) -> Path:
    """Compile the program into `folder`, or else into a private one that lasts as long as this process."""
    from cmdstanpy import compile_stan_file

    try:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(dir=folder)  # another process may be at it too
        except OSError:
            folder = Path(tempfile.mkdtemp(prefix="aerosource-stan-"))
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            scratch = tempfile.TemporaryDirectory(dir=folder)
        with scratch:
            program = Path(scratch.name, "factorisation.stan")
            program.write_bytes(source)
            built = Path(compile_stan_file(program))
            return built.replace(folder / built.name)
    except (OSError, ValueError) as error:
        raise StanError(f"the Stan program could not be compiled in {folder}: {str(error)[-2000:]}") from None


def sample(
    problem: Problem, scale: Scale, starts: list[Start], seed: int, budget: int
) -> Iterator[Posterior]:
    """Yield the posterior so far, round by round, until the budget is spent.

    The parameters are those of `native.sampler.sample`. The first four `starts` are used.
    """
    program, (sources, species), draws = compiled_program(), problem.anchor.shape, None
    data = problem._asdict() | {name.lower(): getattr(priors, name) for name in _CONSTANTS}
    data |= {"samples": len(problem.values), "species": species, "sources": sources}
    done = min(ROUND, max(budget // 2, 8))
    options: dict[str, Any] = {
        "iter_warmup": done,
        "inits": [_inits(problem, start) for start in starts[:CHAINS]],
    }
    while draws is None or done < budget:
        count = max(min(ROUND, budget - done), 8)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                fit = program.sample(
                    data, chains=CHAINS, seed=(seed + done) % 2**31, iter_sampling=count, output_dir=scratch,
                    parallel_chains=min(CHAINS, usable_cores()), sig_figs=12, show_progress=False, **options,
                )  # fmt: skip
            except RuntimeError as error:
                raise StanError(f"Stan failed: {str(error)[:2000]}") from None
            found = {
                name: table.reshape(CHAINS, count, *table.shape[1:])
                for name, table in fit.stan_variables().items()
            }
            if draws is None:
                tuned = {
                    "step_size": np.asarray(fit.step_size).tolist(),
                    "inv_metric": list(np.asarray(fit.inv_metric)),
                }
                options = tuned | {"iter_warmup": 0, "adapt_engaged": False}
        options["inits"] = [
            {name: found[name][chain, -1] for name in _PARAMETERS if name in found} for chain in range(CHAINS)
        ]
        latest = scale.draws(found["h"], found["w"], found["precision"])
        draws, done = draws.joined(latest) if draws else latest, done + count
        yield Posterior(scale.finished(draws), done)


def _inits(problem: Problem, start: Start) -> dict[str, Any]:
    """A chain's initial values. Stan draws those that are left out."""
    horseshoe = problem.cells == Cells.HORSESHOE
    inits = {"w": start.w, "precision": start.precision}
    if problem.series != Series.GIVEN:
        inits |= {"free_h": start.h, "scale": start.scale}
    if problem.series == Series.SIMPLEX_WALK:
        size = start.h.mean(axis=0) * len(start.w) * problem.level
        inits |= {"free_h": start.h / size, "w": start.w * size[:, None], "scale": start.scale / size}
    if horseshoe.any():
        inits |= {"local": start.local[:, horseshoe], "shrinkage": start.shrinkage[horseshoe]}
    return inits
