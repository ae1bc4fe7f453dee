"""Trade a source's size between H and W.

A free profile follows whole, and the fit stays as it is. In an anchored one only the entries that the data
hold must follow. If one species sets a source's size, Gibbs updates alone creep along that ridge.
"""

import math

import numpy as np
from numpy.random import Generator

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.bayesian.native.gaussian import accepts
from aerosource_models.bayesian.native.profiles import profile_density
from aerosource_models.bayesian.native.series import series_density
from aerosource_models.bayesian.native.state import State, kernel
from aerosource_models.bayesian.problem import Problem


def following(problem: Problem, h: Matrix) -> Matrix:
    """Return, for each entry of W, the data's share in what is known of it, given some draws of H."""
    of_data = (h**2).mean(axis=0).T @ problem.weight
    return np.where(problem.anchor_weight > 0, of_data / (of_data + problem.anchor_weight + 1e-300), 1)


@kernel
def rescale(
    rng: Generator,
    problem: Problem,
    state: State,
    follows: Matrix,
    pairs: Matrix,
    linear: Matrix,
    terms: Vector,
) -> float:
    """Divide each series and its scale by a factor, and multiply W and its λ by that to the power `follows`.

    `pairs` and `linear` are the `normal_equations` of each species, and `terms` is scratch space. Returns the
    contributions' log prior.
    """
    h, w, local, scale = state.h, state.w, state.local, state.scale
    (sources, species), columns, walk = w.shape, h.shape[1], problem.series > 0
    new_h, new_w, new_local, log_prior = np.empty(columns), np.empty(species), np.empty(species), 0.0
    divided = np.ones(sources)  # each series so far, since the normal equations were formed
    for k in range(sources):
        before = series_density(walk, problem.log_scale, h[k], scale[k], state.stretch[k], terms)
        log_prior += before - (columns - 1) * math.log(w[k].sum())
        before += profile_density(problem, state, k, w[k], local[k], terms)
        step = 3 / math.sqrt(species) * rng.standard_normal()
        step *= 1.0 if follows[k].min() == 1 else 0.05 ** rng.random()
        factor, rise = math.exp(step), 0.0
        for j in range(species):
            own = factor if follows[k, j] == 1 else math.exp(follows[k, j] * step)
            new_w[j], new_local[j] = w[k, j] * own, local[k, j] * (own if problem.cells[j] else 1.0)
            if own != factor:
                change, slope = new_w[j] / factor - w[k, j], -linear[k, j]
                for b in range(sources):
                    slope += pairs[max(k, b) * (max(k, b) + 1) // 2 + min(k, b), j] * w[b, j] / divided[b]
                rise += change * (2 * slope + change * pairs[k * (k + 3) // 2, j])
        for i in range(columns):
            new_h[i] = h[k, i] / factor
        after = profile_density(problem, state, k, new_w, new_local, terms) - state.precision[0] * rise / 2
        after += series_density(walk, problem.log_scale, new_h, scale[k] / factor, state.stretch[k], terms)
        if accepts(rng, after - before + (follows[k].sum() - columns + 1) * step):
            scale[k], divided[k] = scale[k] / factor, factor
            for j in range(species):
                w[k, j], local[k, j] = new_w[j], new_local[j]
            for i in range(columns):
                h[k, i] = new_h[i]
    return log_prior
