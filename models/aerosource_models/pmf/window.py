"""The runs of one rolling window, after SoFi Pro (Canonaco et al., 2021). Stations and `fit` share them.

Each run resamples the window in blocks, and draws an a-value for each source around its *anchor*.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.observations import Bounds
from aerosource_models.parallel import on_all_cores
from aerosource_models.pmf.bootstrap import Run, bootstrap_run
from aerosource_models.pmf.solver import Descent

LEAST_ACCEPTED = 1 / 3  # share of the runs; chosen
LEAST_PRESENCE = 0.25  # share of its usual mean, below which a source is too faint to refit; chosen
# Standard deviations by which an entry may move at an a-value of 1, so that zeros are not fixed; chosen.
SLACK = 2.0


@dataclass(frozen=True)
class WindowRuns:
    """The outcome of a window's runs.

    Attributes
    ----------
    accepted
        The runs that met every criterion. Each profile holds as much as its anchor.
    failures
        How many runs failed each criterion, by the source's position and the criterion's words.
    is_enough
        Whether a third of the runs were accepted.
    """

    accepted: list[Run]
    failures: Counter[tuple[int, str]]
    is_enough: bool


@dataclass(frozen=True, eq=False)
class Window:
    """A window's samples, and how far the profiles may move in them.

    Attributes
    ----------
    anchor, deviation
        Sources × species: the profiles, and their standard deviations.
    contributions
        Samples × sources: what the anchor gives.
    usual
        Each source's mean outside the window. A source under a quarter of it keeps its profile.
    a_values
        Each source's largest a-value.
    measured
        Samples × species: true where there is a value.
    least_samples
        That a window needs. A species with under half as many values keeps its entries.
    weights
        What each species adds to the size of a profile.
    """

    anchor: Matrix
    deviation: Matrix
    contributions: Matrix
    usual: Vector
    a_values: Vector
    measured: Mask
    least_samples: int
    weights: Vector

    @cached_property
    def present(self) -> Mask:
        """The sources that are strong enough to be refitted and judged."""
        return np.asarray(self.contributions.mean(axis=0) >= LEAST_PRESENCE * self.usual)

    def bounds(self, a_values: Vector, rows: Indices | slice = slice(None)) -> Bounds:
        """Return the bounds of the profiles at these `a_values`, in a fit of these `rows`."""
        reach = np.outer(a_values * self.present, self.measured[rows].sum(axis=0) >= self.least_samples / 2)
        return Bounds.around(self.anchor, reach, reach * SLACK * self.deviation)

    def refit(
        self,
        descend: Callable[[Indices, Bounds], Descent],
        failures: Callable[[Run], Iterable[tuple[int, str]]],
        runs: int,
        seed: tuple[int, ...],
        block: int | None = None,
    ) -> WindowRuns:
        """Make the runs, and judge them.

        Parameters
        ----------
        descend
            Fits some of the window's samples, from the anchor and within bounds on the profiles.
        failures
            Gives the criteria that a run fails, each with its source. A faint source is `absent` in the run.
        runs, seed, block
            The number of runs, their seed, and the length of a block (see `resample_blocks`).
        """

        def run(number: int) -> tuple[Run, list[tuple[int, str]]]:
            rng = np.random.default_rng([*seed, number])

            def fit(rows: Indices) -> Descent:
                return descend(rows, self.bounds(rng.uniform(0, self.a_values), rows))

            found = self._as_anchor(bootstrap_run(self.contributions, self.anchor, fit, rng, block))
            return found, list(failures(found))

        outcomes = list(on_all_cores(run, range(runs)))
        accepted = [each for each, failed in outcomes if not failed]
        counts = Counter(failure for _, failed in outcomes for failure in failed)
        return WindowRuns(accepted, counts, len(accepted) >= LEAST_ACCEPTED * runs)

    def _as_anchor(self, run: Run) -> Run:
        """On the anchor's scale. A faint source is held fixed, so it counts as found again."""
        own, size = run.profiles @ self.weights, self.anchor @ self.weights
        scale = np.divide(own, size, out=np.ones(len(own)), where=own * size > 0)
        return replace(
            run,
            contributions=run.contributions * scale,
            profiles=run.profiles / scale[:, None],
            mapping=np.where(self.present, run.mapping, np.arange(len(scale))),
            absent=run.absent | ~self.present,
        )
