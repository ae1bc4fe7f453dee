"""The compiled PMF solver: minimise the weighted residuals of X ≈ Gᵀ·F inside box bounds.

Each half step forms the normal equations of every row (or column) in two matrix products, then runs
a few clipped coordinate sweeps over all of them at once. Steps are extrapolated, with a restart when
the loss rises (Ang and Gillis, 2019). Robust mode reweights by Huber's rule, as EPA PMF 5 does.
Pulls add to the normal equations. Ties are met exactly, by Lagrange multipliers within each sweep.

X is species × hours, G sources × hours and F sources × species, so that inner loops run along
memory. Nothing is validated here, and nothing is allocated inside the loop.
"""

import numpy as np

from aerosource_models.arrays import Indices, Matrix, Vector
from aerosource_models.compilation import compiled
from aerosource_models.matmul import aligned, times, times_transposed
from aerosource_models.pmf.rules import Rules

SWEEPS = 3  # coordinate sweeps in each half step; chosen
CHECK_EVERY = 10  # iterations between two tests of convergence; chosen
TIE_PRECISION = 1e-10  # share of the size of a tie's terms; chosen
TIE_STEPS = 200  # the most iterations spent on meeting a tie; chosen

_kernel = compiled(fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")


@_kernel
def _copy(source: Matrix, target: Matrix) -> None:
    for k in range(source.shape[0]):
        for i in range(source.shape[1]):
            target[k, i] = source[k, i]


@_kernel
def _aligned_copy(table: Matrix) -> Matrix:
    copy = aligned(table.shape[0], table.shape[1])
    _copy(table, copy)
    return copy


@_kernel
def _pair_products(factor: Matrix, pairs: Matrix) -> None:
    for k in range(factor.shape[0]):
        for other in range(k + 1):
            pair = k * (k + 1) // 2 + other
            for i in range(factor.shape[1]):
                pairs[pair, i] = factor[k, i] * factor[other, i]


@_kernel
def _multiplier(free: Vector, give: Vector, rules: Rules, tie: int) -> float:
    """The λ at which `free` + λ·tie·`give`, once clipped, meets the tie: Newton's method in a bracket."""
    k, ties, lower, upper = rules.tied[tie], rules.ties, rules.lower, rules.upper
    multiplier, low, high, goal = 0.0, -np.inf, np.inf, 0.0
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
def _meet_ties(free: Vector, gram: Matrix, k: int, rules: Rules, work: Matrix) -> None:
    """Move row `free` at the least cost, so that once clipped it meets its ties (Hildreth's method)."""
    give, multipliers, diagonal = work[1, : gram.shape[1]], work[2], k * (k + 3) // 2
    for i in range(len(give)):
        give[i] = (gram[diagonal, i] > 1e-100) / (gram[diagonal, i] + 1e-150)
    for tie in range(len(rules.tied)):
        multipliers[tie] = 0
    for _ in range(TIE_STEPS):
        unsettled = own = 0
        for tie in range(len(rules.tied)):
            if rules.tied[tie] == k:
                before = multipliers[tie]
                for i in range(len(give)):
                    free[i] -= before * rules.ties[tie, i] * give[i]
                after = multipliers[tie] = _multiplier(free, give, rules, tie)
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
def _descend(gram: Matrix, target: Matrix, factor: Matrix, rules: Rules, work: Matrix) -> None:
    """Coordinate descent on each column's normal equations; `gram` holds their lower triangles."""
    (sources, size), lower, upper, free = factor.shape, rules.lower, rules.upper, work[0]
    for k in range(rules.weight.shape[0]):
        for i in range(size):
            gram[k * (k + 3) // 2, i] += rules.weight[k, i]
            target[k, i] += rules.weight[k, i] * rules.target[k, i]
    for _ in range(SWEEPS):
        for k in range(sources):
            for i in range(size):
                free[i] = target[k, i]
            for other in range(sources):
                if other != k:
                    high = max(k, other)
                    pair = high * (high + 1) // 2 + min(k, other)
                    for i in range(size):
                        free[i] -= gram[pair, i] * factor[other, i]
            diagonal = k * (k + 3) // 2
            for i in range(size):
                # A cell that no data bear on has no pull and no curvature, and falls to its bound.
                free[i] /= gram[diagonal, i] + 1e-150
            if len(rules.tied) and _is_tied(rules, k):
                _meet_ties(free, gram, k, rules, work)
            for i in range(size):
                factor[k, i] = min(max(free[i], lower[k, i]), upper[k, i])


@_kernel
def _retie(gram: Matrix, factor: Matrix, rules: Rules, work: Matrix) -> None:
    for k in range(factor.shape[0]):
        if _is_tied(rules, k):
            _meet_ties(factor[k], gram, k, rules, work)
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


@_kernel
def solve(
    x: Matrix,
    precision: Matrix,
    long_samples: Indices,
    cuts: Vector,
    contributions: Matrix,
    g_rules: Rules,
    f: Matrix,
    f_rules: Rules,
    tolerance: float,
    max_iterations: int,
) -> tuple[int, float, float]:
    """Improve the `contributions` and `f` in place. Return the iterations used, the loss and Q(robust).

    Parameters
    ----------
    x, precision
        Species × hours: the values, and 1/σ. Both are 0 in missing cells.
    long_samples
        A row (species, first hour, hours) for each sample that spans several hours.
    cuts
        For each hour, the scaled residual beyond which a cell is downweighted.
    contributions, f
        The starting contributions (sources × hours) and profiles (sources × species), within their bounds.
    g_rules, f_rules
        Their constraints.
    tolerance, max_iterations
        It stops when an iteration gains less than that share of the loss, or after so many iterations.
    """
    (species, hours), sources = x.shape, f.shape[0]
    x, precision, g = _aligned_copy(x), _aligned_copy(precision), _aligned_copy(contributions)
    pairs = sources * (sources + 1) // 2
    by_hour, by_species = aligned(pairs, hours), aligned(pairs, species)
    g_target, f_target = aligned(sources, hours), aligned(sources, species)
    fitted, w, wx = aligned(species, hours), aligned(species, hours), aligned(species, hours)
    work = aligned(3, max(hours, species, len(g_rules.tied), len(f_rules.tied)))
    g_plain, f_plain, g_best, f_best = _aligned_copy(g), f.copy(), _aligned_copy(g), f.copy()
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
    restarted = True
    iteration = 0
    while iteration < max_iterations:
        iteration += 1
        stride = 0.0 if restarted else step
        _pair_products(f, by_species)
        times(by_species, w, by_hour)
        times(f, wx, g_target)
        _descend(by_hour, g_target, g, g_rules, work)
        _extrapolate(g, g_plain, stride, g_rules.lower, g_rules.upper)
        _retie(by_hour, g, g_rules, work)

        if profiles_move:
            _pair_products(g, by_hour)
            times_transposed(by_hour, w, by_species)
            times_transposed(g, wx, f_target)
            _descend(by_species, f_target, f, f_rules, work)
        times(f.T, g, fitted)
        loss, q = _reweight(x, precision, long_samples, cuts, fitted, w, wx)
        loss += _pull_loss(g, g_rules) + _pull_loss(f, f_rules)

        restarted = loss > best
        if restarted:
            step_limit, step = step, step / 1.5
            _copy(g_best, g)
            _copy(f_best, f)
            times(f.T, g, fitted)
            _reweight(x, precision, long_samples, cuts, fitted, w, wx)
        else:
            best, q_robust = loss, q
            step, step_limit = min(1.05 * step, step_limit), min(1.01 * step_limit, 1.0)
            _copy(g, g_best)
            _copy(f, f_best)
            _extrapolate(f, f_plain, stride, f_rules.lower, f_rules.upper)
        if iteration % CHECK_EVERY == 0:
            if checked - best <= CHECK_EVERY * tolerance * max(best, 1.0):
                break
            checked = best
    _copy(g_best, contributions)
    _copy(f_best, f)
    return iteration, best, q_robust
