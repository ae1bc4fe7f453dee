"""The compiled PMF solver: minimise the weighted residuals of X ≈ Gᵀ·F inside box bounds.

Each half step forms the normal equations of every row (or column) in two matrix products, then runs
a few clipped coordinate sweeps over all of them at once. Steps are extrapolated, with a restart when
the loss rises (Ang and Gillis, 2019). Robust mode reweights by Huber's rule, as EPA PMF 5 does.
With many sources the curvature costs most, and is kept while it changes little; the slope is always exact.
Pulls add to the normal equations. Ties are met exactly, by Lagrange multipliers within each sweep.

X is species × hours, G sources × hours and F sources × species, so that inner loops run along
memory. Nothing is validated here, and nothing is allocated inside the loop.
"""

from typing import NamedTuple

import numpy as np

from aerosource_models.arrays import Indices, Matrix, Vector
from aerosource_models.compilation import compiled
from aerosource_models.matmul import aligned, copy_into, times, times_transposed
from aerosource_models.pmf.rules import Rules

SWEEPS = 3  # coordinate sweeps in each half step; chosen
CHECK_EVERY = 10  # iterations between two tests of convergence; chosen
MANY = 8  # sources, from which it pays to keep the curvature; measured
SETTLED = 1e-3  # share of the loss; an iteration that gains less leaves the curvature as it is; chosen
TIE_PRECISION = 1e-10  # share of the size of a tie's terms; chosen
TIE_STEPS = 200  # the most iterations spent on meeting a tie; chosen

_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}
_allocating = compiled(**_OPTIONS)
_kernel = compiled(**_OPTIONS, _nrt=False)  # counting references would outweigh a short loop


class _Side(NamedTuple):
    """G or F, and the work on it. The tables have a column for each hour, or for each species."""

    factor: Matrix
    plain: Matrix  # as it was before it was extrapolated
    best: Matrix
    pairs: Matrix  # the products of its rows, as a lower triangle
    gram: Matrix  # each column's curvature, likewise
    give: Matrix  # the inverse of its diagonal, with the pulls
    target: Matrix  # the right side of the normal equations
    moved: Matrix  # from the point that they are written about
    free: Vector  # one row, before it is clipped
    multipliers: Matrix  # of each tie: in this sweep, and as last found


@_allocating
def _aligned_copy(table: Matrix) -> Matrix:
    copy = aligned(table.shape[0], table.shape[1])
    copy_into(table, copy)
    return copy


@_allocating
def _side(start: Matrix, rules: Rules) -> _Side:
    (sources, size), pairs = start.shape, len(start) * (len(start) + 1) // 2
    return _Side(
        _aligned_copy(start), _aligned_copy(start), _aligned_copy(start), aligned(pairs, size),
        aligned(pairs, size), aligned(sources, size), aligned(sources, size), aligned(sources, size),
        aligned(1, size)[0], np.zeros((2, len(rules.tied))),
    )  # fmt: skip


@_kernel
def _pair_products(factor: Matrix, pairs: Matrix) -> None:
    for k in range(factor.shape[0]):
        for other in range(k + 1):
            pair = k * (k + 1) // 2 + other
            for i in range(factor.shape[1]):
                pairs[pair, i] = factor[k, i] * factor[other, i]


@_kernel
def _set_give(side: _Side, rules: Rules) -> None:
    """A cell that no data bear on has no pull and no curvature. It gives nothing, and falls to its bound."""
    gram, give = side.gram, side.give
    for k in range(give.shape[0]):
        for i in range(give.shape[1]):
            give[k, i] = gram[k * (k + 3) // 2, i]
        for i in range(give.shape[1] if len(rules.weight) else 0):
            give[k, i] += rules.weight[k, i]
        for i in range(give.shape[1]):
            give[k, i] = (give[k, i] > 1e-100) / (give[k, i] + 1e-150)


@_kernel
def _multiplier(free: Vector, give: Vector, rules: Rules, tie: int, guess: float) -> float:
    """The λ at which `free` + λ·tie·`give`, once clipped, meets the tie: Newton's method in a bracket."""
    k, ties, lower, upper = rules.tied[tie], rules.ties, rules.lower, rules.upper
    # Only at λ = 0 does it show which end of a span is passed.
    multiplier = guess if rules.spans[tie, 0] == rules.spans[tie, 1] else 0.0
    low, high, goal = -np.inf, np.inf, 0.0
    for attempt in range(TIE_STEPS):
        total = size = slope = steepest = 0.0
        for i in range(len(give)):
            wanted = free[i] + multiplier * ties[tie, i] * give[i]
            value = min(max(wanted, lower[k, i]), upper[k, i])
            total += ties[tie, i] * value
            size += abs(ties[tie, i] * value)
            steepest += ties[tie, i] ** 2 * give[i]
            slope += ties[tie, i] ** 2 * give[i] * (value == wanted)
        if attempt == 0:
            goal = min(max(total, rules.spans[tie, 0]), rules.spans[tie, 1])
        if abs(goal - total) <= TIE_PRECISION * size or steepest == 0:
            break
        if total < goal:
            low = multiplier
        else:
            high = multiplier
        multiplier += (goal - total) / (slope if slope > 0 else steepest / 2.0**attempt)
        if not low < multiplier < high:
            if high - low == np.inf:
                return low if total < goal else high
            multiplier = (low + high) / 2
    return multiplier


@_kernel
def _meet_ties(free: Vector, side: _Side, k: int, rules: Rules, again: bool) -> None:
    """Move row `free` at the least cost, so that once clipped it meets its ties (Hildreth's method).

    If it is a sweep's row `again`, the multipliers that were last found are a good guess.
    """
    give, multipliers, guesses = side.give[k], side.multipliers[0], side.multipliers[1]
    for tie in range(len(rules.tied)):
        multipliers[tie] = 0
    for _ in range(TIE_STEPS):
        unsettled = own = 0
        for tie in range(len(rules.tied)):
            if rules.tied[tie] == k:
                before = multipliers[tie]
                for i in range(len(give) if before else 0):
                    free[i] -= before * rules.ties[tie, i] * give[i]
                after = multipliers[tie] = _multiplier(free, give, rules, tie, again * guesses[tie])
                guesses[tie] = after if again else guesses[tie]
                for i in range(len(give)):
                    shift = after * rules.ties[tie, i] * give[i]
                    # What rounding leaves of a cell that is moved to zero would break a ratio.
                    free[i] = (free[i] + shift) * (abs(free[i] + shift) > TIE_PRECISION * abs(shift))
                own += 1
                unsettled += abs(after - before) > TIE_PRECISION * abs(after)
        if own < 2 or not unsettled:
            break


@_kernel
def _is_tied(rules: Rules, k: int) -> bool:
    found = False
    for tied in rules.tied:
        found |= tied == k
    return found


@_kernel
def _descend(side: _Side, rules: Rules, fresh: bool) -> None:
    """Coordinate descent on each column's normal equations.

    With a `fresh` curvature they are written about zero, and otherwise about the factor as it is.
    """
    factor, gram, target, moved, free = side.factor, side.gram, side.target, side.moved, side.free
    (sources, size), lower, upper, give = factor.shape, rules.lower, rules.upper, side.give
    for k in range(sources):
        for i in range(size):
            moved[k, i] = fresh * factor[k, i]
            target[k, i] += gram[k * (k + 3) // 2, i] * (factor[k, i] - moved[k, i])
        for i in range(size if len(rules.weight) else 0):
            target[k, i] += rules.weight[k, i] * rules.target[k, i]
    for sweep in range(SWEEPS):
        for k in range(sources):
            for i in range(size):
                free[i] = target[k, i]
            own = k * (k + 1) // 2
            for other in range(k):
                for i in range(size):
                    free[i] -= gram[own + other, i] * moved[other, i]
            for other in range(k + 1, sources if sweep or fresh else 0):
                pair = other * (other + 1) // 2 + k
                for i in range(size):
                    free[i] -= gram[pair, i] * moved[other, i]
            for i in range(size):
                free[i] *= give[k, i]
            if _is_tied(rules, k):
                _meet_ties(free, side, k, rules, True)
            for i in range(size):
                value = min(max(free[i], lower[k, i]), upper[k, i])
                moved[k, i] += value - factor[k, i]
                factor[k, i] = value


@_kernel
def _retie(side: _Side, rules: Rules) -> None:
    factor = side.factor
    for k in range(factor.shape[0]):
        if _is_tied(rules, k):
            _meet_ties(factor[k], side, k, rules, False)
            for i in range(factor.shape[1]):
                factor[k, i] = min(max(factor[k, i], rules.lower[k, i]), rules.upper[k, i])


@_kernel
def _pull_loss(factor: Matrix, rules: Rules) -> float:
    """What the pulls add to the loss."""
    total = 0.0
    for k in range(rules.weight.shape[0]):
        for i in range(factor.shape[1]):
            total += rules.weight[k, i] * (factor[k, i] - rules.target[k, i]) ** 2
    return total


@_kernel
def _extrapolate(factor: Matrix, previous: Matrix, step: float, lower: Matrix, upper: Matrix) -> None:
    """Carry `factor` on past `previous`, which takes its place."""
    for k in range(factor.shape[0]):
        for i in range(factor.shape[1]):
            reached = factor[k, i]
            factor[k, i] = min(max(reached + step * (reached - previous[k, i]), lower[k, i]), upper[k, i])
            previous[k, i] = reached


@_kernel
def _reweight(
    x: Matrix, precision: Matrix, long_samples: Indices, cuts: Vector, fitted: Matrix, w: Matrix, wx: Matrix
) -> tuple[float, float]:
    """Set the weights `w` and weighted values `wx` for the next step. Return Huber's loss, and Q(robust)."""
    q, squares = 0.0, 0.0
    for j in range(x.shape[0]):
        for i in range(x.shape[1]):
            r = abs(x[j, i] - fitted[j, i]) * precision[j, i]
            capped = min(r, cuts[i])
            q += capped * r
            squares += capped * capped
            weight = precision[j, i] * precision[j, i] * cuts[i] / max(r, cuts[i])
            w[j, i], wx[j, i] = weight, weight * x[j, i]
    for sample in range(long_samples.shape[0]):
        # Giving each hour the sample's residual, at 1/hours of its weight, majorises its loss (Jensen).
        j, first, hours = long_samples[sample, 0], long_samples[sample, 1], long_samples[sample, 2]
        residual, cut = x[j, first], cuts[first]
        for i in range(first, first + hours):
            residual -= fitted[j, i] / hours
            r = abs(x[j, i] - fitted[j, i]) * precision[j, i]
            q, squares = q - min(r, cut) * r, squares - min(r, cut) ** 2
        r = abs(residual) * precision[j, first]
        q, squares = q + min(r, cut) * r, squares + min(r, cut) ** 2
        for i in range(first, first + hours):
            w[j, i] = precision[j, i] * precision[j, i] * cut / max(r, cut) / hours
            wx[j, i] = w[j, i] * (fitted[j, i] + residual)
    return 2 * q - squares, q


@_allocating
def _residuals(g: Matrix, f: Matrix, w: Matrix, wx: Matrix, out: Matrix) -> Matrix:
    """Fill `out` with the weighted residuals, and return it."""
    times(f.T, g, out)
    for j in range(w.shape[0]):
        for i in range(w.shape[1]):
            out[j, i] = wx[j, i] - w[j, i] * out[j, i]
    return out


@_allocating
def solve(
    x: Matrix,
    precision: Matrix,
    long_samples: Indices,
    cuts: Vector,
    contributions: Matrix,
    g_rules: Rules,
    profiles: Matrix,
    f_rules: Rules,
    tolerance: float,
    max_iterations: int,
) -> tuple[int, float, float]:
    """Improve the `contributions` and `profiles` in place. Return the iterations, the loss and Q(robust).

    Parameters
    ----------
    x, precision
        Species × hours: the values, and 1/σ. Both are 0 in missing cells.
    long_samples
        A row (species, first hour, hours) for each sample that spans several hours.
    cuts
        For each hour, the scaled residual beyond which a cell is downweighted.
    contributions, profiles
        The starting contributions (sources × hours) and profiles (sources × species), within their bounds.
    g_rules, f_rules
        Their constraints.
    tolerance, max_iterations
        It stops when an iteration gains less than that share of the loss, or after so many iterations.
    """
    (species, hours), sources = x.shape, len(profiles)
    x, precision = _aligned_copy(x), _aligned_copy(precision)
    by_hour, by_species = _side(contributions, g_rules), _side(profiles, f_rules)
    g, f = by_hour.factor, by_species.factor
    fitted, w, wx = aligned(species, hours), aligned(species, hours), aligned(species, hours)
    profiles_move = False
    for k in range(sources):
        for j in range(species):
            profiles_move |= f_rules.lower[k, j] < f_rules.upper[k, j]

    times(f.T, g, fitted)
    best, q_robust = _reweight(x, precision, long_samples, cuts, fitted, w, wx)
    best += _pull_loss(g, g_rules) + _pull_loss(f, f_rules)
    if len(g_rules.tied) + len(f_rules.tied):
        best = np.inf  # the start may break a tie, and so fit better than any solution can
    checked = best
    step, step_limit = 0.5, 1.0
    restarted = fresh = True
    iteration = 0
    while iteration < max_iterations:
        iteration += 1
        stride = 0.0 if restarted else step
        if fresh:
            _pair_products(f, by_species.pairs)
            times(by_species.pairs, w, by_hour.gram)
            _set_give(by_hour, g_rules)
        times(f, wx if fresh else _residuals(g, f, w, wx, fitted), by_hour.target)
        _descend(by_hour, g_rules, fresh)
        _extrapolate(g, by_hour.plain, stride, g_rules.lower, g_rules.upper)
        _retie(by_hour, g_rules)

        if profiles_move:
            if fresh:
                _pair_products(g, by_hour.pairs)
                times_transposed(by_hour.pairs, w, by_species.gram)
                _set_give(by_species, f_rules)
            times_transposed(g, wx if fresh else _residuals(g, f, w, wx, fitted), by_species.target)
            _descend(by_species, f_rules, fresh)
        times(f.T, g, fitted)
        loss, q = _reweight(x, precision, long_samples, cuts, fitted, w, wx)
        loss += _pull_loss(g, g_rules) + _pull_loss(f, f_rules)

        restarted = loss > best
        fresh = sources < MANY or restarted or best - loss > SETTLED * loss or iteration % CHECK_EVERY == 0
        if restarted:
            step_limit, step = step, step / 1.5
            copy_into(by_hour.best, g)
            copy_into(by_species.best, f)
            times(f.T, g, fitted)
            _reweight(x, precision, long_samples, cuts, fitted, w, wx)
        else:
            best, q_robust = loss, q
            step, step_limit = min(1.05 * step, step_limit), min(1.01 * step_limit, 1.0)
            copy_into(g, by_hour.best)
            copy_into(f, by_species.best)
            _extrapolate(f, by_species.plain, stride, f_rules.lower, f_rules.upper)
        if iteration % CHECK_EVERY == 0:
            if checked - best <= CHECK_EVERY * tolerance * max(best, 1.0):
                break
            checked = best
    copy_into(by_hour.best, contributions)
    copy_into(by_species.best, profiles)
    return iteration, best, q_robust
