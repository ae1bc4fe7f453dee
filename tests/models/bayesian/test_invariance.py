"""The joint distribution test of Geweke (2004), for each move of the native sampler.

Parameters drawn from the prior are, given data drawn from them, a draw from the posterior. So a correct move
leaves them distributed as the prior. The prior is written here anew, from its description.

To show that the test can fail, each Metropolis move is also run with a Jacobian whose exponent is off by one.
"""

import math
from itertools import cycle

import numpy as np
import pytest
from numba import njit
from scipy import stats

from aerosource_models.bayesian.native import profiles, rotations, series, sizes
from aerosource_models.bayesian.native.chain import Chain
from aerosource_models.bayesian.native.gaussian import normal_equations
from aerosource_models.bayesian.native.rotations import Glide
from aerosource_models.bayesian.problem import SCALE_SPREAD, Problem
from aerosource_models.bayesian.starts import Start
from aerosource_models.parallel import single_threaded_blas

STEPS, SOURCES, LEVEL, GLOBAL_SCALE = np.array([1, 1, 3, 1, 0.5, 1, 1]), 2, 0.7, 0.2
SAMPLES, SPECIES = len(STEPS), 3
WITHIN = 4  # standard errors; of some 30 statistics, one goes beyond by chance once in 500 seeds
SCRATCH = np.empty(SAMPLES)


@pytest.fixture(autouse=True)
def quick_blas():
    with single_threaded_blas():
        yield


def from_the_prior(rng, walk, cells):
    def half_cauchy(scale, size=None):
        return scale * np.abs(rng.standard_cauchy(size))

    scale, growth, h = rng.lognormal(-1, 2, SOURCES), rng.random(SOURCES), np.zeros((SAMPLES, SOURCES))
    for i, k in np.ndindex(h.shape):
        while h[i, k] <= 0:
            width = scale[k] * (growth[k] * STEPS[i] + 1 - growth[k])
            step = h[i - 1, k] + width * rng.standard_cauchy() if i else half_cauchy(10 * scale[k])
            h[i, k] = step if walk else rng.normal(0, scale[k])
    local, shrinkage = half_cauchy(2.5, (SOURCES, SPECIES)), half_cauchy(GLOBAL_SCALE, SPECIES)
    slab = 2 / rng.gamma(2)
    regularised = np.sqrt(slab * local**2 / (slab + shrinkage**2 * local**2))
    w = np.where(
        cells, half_cauchy(shrinkage * regularised, local.shape), rng.exponential(LEVEL, local.shape)
    )
    return Start(h, w, scale, growth, local, shrinkage, slab, rng.gamma(2, 1 / 2))


def with_data(rng, start, walk, cells, anchored):
    sigma, weight = np.linspace(0.2, 1, SPECIES), np.ones((SAMPLES, 1)) / np.linspace(0.2, 1, SPECIES) ** 2
    weight[2] = weight[4, 0] = 0
    values = rng.normal(start.h @ start.w, sigma / np.sqrt(start.precision)) * (weight > 0)
    anchor_weight = anchored * np.array([[4.0, 0, 25], [0, 0, 0]])
    anchor = rng.normal(start.w, np.where(anchor_weight, anchor_weight, 1) ** -0.5)
    nothing, units = np.empty((0, SOURCES)), np.ones(SPECIES)
    return Problem(
        values,
        weight,
        STEPS,
        walk,
        np.array(cells),
        anchor,
        anchor_weight,
        nothing,
        GLOBAL_SCALE,
        LEVEL,
        -1.0,
        units,
    )


def statistics(state):
    h, w = state.h[:, 1:], state.w
    f = w / w.sum(axis=1, keepdims=True)
    volumes = np.linalg.det(f @ f.T), w.prod(), state.local.prod(), state.shrinkage.prod(), state.scale.prod()
    shapes = (
        h[0, -1] / h[0, 0],
        np.abs(np.diff(h[0])).min() / state.scale[0],
        h[0, 3] / state.scale[0],
        w[0, 0] / state.local[0, 0],
    )
    singles = *state.growth, *state.slab, *state.precision, *state.shrinkage, *state.local[0], *state.scale
    return [
        *volumes,
        np.abs(f[0] - f[1]).min(),
        h.min(axis=0).prod() / state.scale.prod(),
        *shapes,
        *singles,
        *h[0, ::2],
        *w.ravel(),
        *f[:, 0],
    ]


def departure(move, repeats, walk=1, cells=(1, 1, 0), anchored=True):
    """The largest shift of any statistic's rank, in standard errors."""
    rng, before, after = np.random.default_rng(0), [], []
    for _ in range(repeats):
        start = from_the_prior(rng, walk, cells)
        chain = Chain(with_data(rng, start, walk, cells, anchored), start, rng)
        before.append(statistics(chain.state))
        move(chain)
        after.append(statistics(chain.state))
    ranks = stats.rankdata(before + after, axis=0) / (2 * repeats) - 0.5
    shifts = np.hstack([each[repeats:] - each[:repeats] for each in (ranks, np.abs(ranks))])
    return (np.abs(shifts.mean(axis=0)) / (shifts.std(axis=0) + 1e-9) * np.sqrt(repeats)).max()


# Its velocities are correlated, and its paths are long enough to meet the bounds.
GLIDE = Glide.of(0.1 * np.eye(SOURCES**2) + 0.03, 0.3, 4, 200, np.array([[0.2, 1, 0.7], [1, 0.5, 1]]))


@pytest.mark.parametrize(
    ("walk", "cells", "anchored"),
    [
        (0, (0, 0, 0), False),
        (1, (0, 0, 0), False),
        (1, (1, 1, 1), False),
        (1, (1, 1, 0), True),
        (0, (1, 0, 1), True),
    ],
    ids=["bmf", "bamf", "bamf-hs", "bamf-hs anchored", "bmf-hs anchored"],
)
def test_whole_sweeps_keep_the_joint_distribution(walk, cells, anchored):
    assert departure(lambda chain: chain.run(GLIDE, 1, 25), 4000, walk, cells, anchored) < WITHIN


@njit
def rotate_20_times(rng, problem, state, glide, scratch):
    """Compiled, as a call from Python takes longer than a rotation."""
    return sum([rotations.rotate(rng, problem, state, glide, scratch) for _ in range(20)])


@pytest.mark.parametrize(("walk", "cells"), [(1, (1, 1, 1)), (0, (0, 0, 0)), (1, (1, 0, 1))])
def test_rotations_alone_keep_it(walk, cells):
    accepted = []

    def move(chain):
        accepted.append(rotate_20_times(chain.rng, chain.problem, chain.state, GLIDE, SCRATCH) / 20)

    assert departure(move, 4000, walk, cells, anchored=False) < WITHIN
    assert np.mean(accepted) > 0.1  # so each state has moved twice, on average


@pytest.mark.parametrize("fit_counts", [True, False])
def test_an_anchored_profile_that_follows_its_series_in_part_must_pay_for_the_fit(fit_counts):
    def move(chain):
        weight = np.vstack([np.zeros(SPECIES), chain.problem.weight * fit_counts])
        weighted = weight * np.vstack([np.zeros(SPECIES), chain.problem.values])
        for _ in range(10):
            equations = normal_equations(weight, weighted, chain.state.h)
            sizes.rescale(chain.rng, chain.problem, chain.state, GLIDE.follows, *equations, SCRATCH)
        chain.run(GLIDE, 1, 1)  # the noise then shows a fit that was spoilt

    assert (departure(move, 1000) < WITHIN) == fit_counts


# Each of the moves below has `error` added to the exponent of one Jacobian, and is correct if that is 0. It
# runs alone and on the prior. Its kernel runs uncompiled (`py_func`), so that a helper can be replaced.


class BiasedGenerator:
    """Multiplies the acceptance ratio of some moves by a power of the factor that they propose.

    A move of the horseshoe draws a normal z, proposes the factor exp(step·z), and is accepted if a uniform
    draw lies below its ratio. `slopes` has the power times the step, for each move in turn.
    """

    def __init__(self, rng, slopes):
        self._rng, self._slopes = rng, cycle(slopes)

    def standard_normal(self):
        self._z = self._rng.standard_normal()
        return self._z

    def random(self):
        return self._rng.random() / math.exp(next(self._slopes) * self._z)


def horseshoe_move(local=0, cell=0, shrinkage=0):
    """The arguments are the errors of the three kinds of move, in the order in which they are made."""
    slopes = profiles.CELL_STEP * np.array([*[local, cell] * SOURCES, shrinkage / 2])
    return lambda chain: profiles._update_horseshoe.py_func(
        BiasedGenerator(chain.rng, slopes),
        GLOBAL_SCALE,
        chain.state,
        1,
        np.zeros((SOURCES, SOURCES)),
        np.zeros((6, SOURCES)),
    )


def local_scale(error, monkeypatch):
    return horseshoe_move(local=error)


def cell_with_local_scale(error, monkeypatch):
    return horseshoe_move(cell=-error)


def global_against_local_scales(error, monkeypatch):
    return horseshoe_move(shrinkage=-error)


def update_scale(chain, problem):
    series._update_scale.py_func(chain.rng, problem, chain.state, 0, np.zeros((2, SAMPLES)), SCRATCH)


def scale_of_walk(error, monkeypatch):
    density = series.series_density

    def biased(walk, centre, h, scale, *rest):
        return density(walk, centre, h, scale, *rest) + error * math.log(scale)

    monkeypatch.setattr(series, "series_density", biased)
    return lambda chain: update_scale(chain, chain.problem)


def series_with_scale(error, monkeypatch):
    """To move a lognormal's centre by its variance multiplies it by the scale.

    The kernel's other moves, which go through `series_density`, get the true centre back.
    """
    density, shift = series.series_density, error * SCALE_SPREAD**2
    monkeypatch.setattr(
        series, "series_density", lambda walk, centre, *rest: density(walk, centre - shift, *rest)
    )
    return lambda chain: update_scale(
        chain, chain.problem._replace(log_scale=chain.problem.log_scale + shift)
    )


def carried_local_scales(error, monkeypatch):
    carry = profiles.carry_local_scales

    def biased(problem, state, w, local):
        return carry(problem, state, w, local) + error * np.log(local / state.local).sum()

    monkeypatch.setattr(rotations, "carry_local_scales", biased)
    return lambda chain: rotations.rotate.py_func(chain.rng, chain.problem, chain.state, GLIDE, SCRATCH)


def rescaling(error, monkeypatch):
    density = series.series_density

    def biased(walk, centre, h, scale, *rest):
        return density(walk, centre, h, scale, *rest) + error * math.log(scale)

    monkeypatch.setattr(sizes, "series_density", biased)
    whole, no_data = np.ones((SOURCES, SPECIES)), np.zeros((2, 3, SPECIES))
    return lambda chain: sizes.rescale.py_func(
        chain.rng, chain.problem, chain.state, whole, *no_data, SCRATCH
    )


def slab_width(error, monkeypatch):
    density = profiles.profile_density

    def biased(problem, state, *rest):  # it is called once for each source
        return density(problem, state, *rest) - error * math.log(state.slab[0]) / SOURCES

    monkeypatch.setattr(profiles, "profile_density", biased)
    return lambda chain: profiles.update_slab.py_func(chain.rng, chain.problem, chain.state, SCRATCH)


@pytest.mark.parametrize("error", [0, 1])
@pytest.mark.parametrize(
    "with_error",
    [
        local_scale,
        cell_with_local_scale,
        global_against_local_scales,
        scale_of_walk,
        series_with_scale,
        carried_local_scales,
        rescaling,
        slab_width,
    ],
)
def test_an_exponent_that_is_off_by_one_is_seen(with_error, error, monkeypatch):
    move = with_error(error, monkeypatch)

    def repeated(chain):
        for _ in range(6):
            move(chain)

    assert (departure(repeated, 500, anchored=False) > WITHIN) == bool(error)
