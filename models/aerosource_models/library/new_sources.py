"""Find a source that the library lacks, in the residuals of a window.

As for the fireworks at Härkingen (Rai et al., 2020), its profile is fitted to its own hours alone, with the
known profiles fixed. The search for those hours is this project's own. A *pattern* is a set of hours whose
residuals are high in the same species. Unlike fireworks, a new source may hold any species, and on real air
bridges (see `pmf.event_source`) would give it whatever else the same wind brings.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.chemistry import compound_mass, identify
from aerosource_models.event_hours import Levels
from aerosource_models.library.cross_talk import lent_shares
from aerosource_models.monitoring.event_types import FIREWORKS, recognise
from aerosource_models.observations import Bounds, Observations
from aerosource_models.pmf.bootstrap import RUN_TOLERANCE
from aerosource_models.pmf.rolling import LEAST_WINDOW_HOURS, determined_rows, fit_anchor
from aerosource_models.pmf.solver import OUTLIER_CUT, PmfFit, Solver
from aerosource_models.sources import SourceModel
from aerosource_models.statistics import correlations, cosines
from aerosource_models.uncertainty import Measurements, NoiseModel

ALIKE = 0.8  # cosine similarity between the scaled residuals of two hours of one pattern; chosen
# Hours, if the pattern occurs several times, or only once; chosen, the second on a simulated smelter.
LEAST_PATTERN, LEAST_IF_ONCE = 8, 24
LEAST_DISPLAY = 3  # h of fireworks, which need not occur twice; chosen
BETWEEN_OCCURRENCES = 6  # h; chosen
LEAST_GAIN = 0.6  # share of the pattern's excess Q that one more source must remove; chosen
# Pearson's r with a known source, beyond which that source's profile is off and nothing is new; chosen.
MOST_CORRELATION = 0.7
TRACER_SHARE = 0.5  # of a species in the pattern's hours, which a tracer's source must hold; chosen
MOST_PATTERNS = 3  # tried in one window; chosen


@dataclass(frozen=True)
class NewFactor:
    """A source that the library lacks. Its species are the library's, and then the further ones.

    Attributes
    ----------
    profile
        For each species, in µg per µg.
    shares
        The share of each species' fit that the new source holds, in the pattern's hours.
    known
        The profiles of the library's regular sources, extended to the same species.
    contributions
        For every hour of the window, in µg/m³. NaN where unknown.
    rows
        The pattern's hours.
    tracers
        The positions of the species that mark it, the largest share first.
    similarity
        Its cosine similarity to each profile in `known`.
    is_fireworks
        Whether its strongest hour has the chemistry of fireworks.
    """

    profile: Vector
    shares: Vector
    known: Matrix
    contributions: Vector
    rows: Indices
    tracers: Indices
    similarity: Vector
    is_fireworks: bool


def find_new_factors(
    model: SourceModel,
    measured: Measurements,
    noise: NoiseModel,
    levels: Levels,
    counted: Vector,
    as_mass: bool,
) -> list[NewFactor]:
    """Return up to three sources that would explain patterns in a window's residuals.

    Parameters
    ----------
    model
        The library.
    measured
        The window's consecutive hours × species. The model's species come first. Then come those that the
        library left out as noise, which a new source may raise.
    noise, levels
        For all those species.
    counted
        For all those species, the µg that a µg adds to the mass. The model's own species keep the model's.
    as_mass
        Whether the model's sources are scaled to a measured mass, and not to the sum of their species.
    """
    own, regular = slice(len(model.counted)), ~model.event_only
    counted = np.append(model.counted, counted[own.stop :])
    rows = determined_rows(model, model.noise.observe(measured.select(columns=own)))
    if len(rows) < LEAST_WINDOW_HOURS:
        return []
    hours, measured = len(measured.values), measured.select(rows)
    base = fit_anchor(model, model.profiles.values[regular], measured.select(columns=own))[1].contributions
    plain = noise.observe(measured)
    further = [
        _regressed(base, x, sigma)
        for x, sigma in zip(plain.values.T[own.stop :], plain.uncertainty.T[own.stop :], strict=True)
    ]
    known = np.column_stack([model.profiles.values[regular], *further])
    observations = noise.observe(measured, base @ known)
    spread = observations.uncertainty * np.append(np.maximum(model.scatter, 1), np.ones(len(further)))
    spread[:, own] = np.sqrt(spread[:, own] ** 2 + base**2 @ model.profiles.deviation[regular] ** 2)
    scaled = np.nan_to_num((observations.values - base @ known) / spread)
    # The channels of one spectrum err together, and would make a pattern of any change in it.
    independent = np.array([identify(name).kind != "fragment" for name in levels.names])
    formulas = np.array([identify(name).formula.replace("SO4", "S") for name in levels.names])
    marked = np.array(
        [
            len(set(formulas[row & independent])) + (row & ~independent).any() >= 2
            for row in scaled > OUTLIER_CUT
        ]
    )
    found = []
    for _ in range(MOST_PATTERNS):
        pattern = _largest_pattern(scaled, marked)
        if len(pattern) < LEAST_DISPLAY:
            break
        marked[pattern] = False
        peak = observations.values[pattern[np.linalg.norm(scaled[pattern].clip(0), axis=1).argmax()]]
        fireworks = any(each.name == FIREWORKS for each in recognise(levels, peak))
        occurrences = 1 + (np.diff(rows[pattern]) > BETWEEN_OCCURRENCES).sum()
        if not fireworks and len(pattern) < (LEAST_PATTERN if occurrences > 1 else LEAST_IF_ONCE):
            continue
        fit = _with_one_more(noise, measured, known, base, pattern, rows)
        if fit is None:
            continue
        series, profile = fit.contributions[:, -1], fit.profiles[-1]
        before, after = (
            _excess_q(observations, each, spread, pattern) for each in (base @ known, fit.fitted)
        )
        correlation = correlations(series[:, None], fit.contributions[:, :-1]).max()
        added = series[pattern].mean() * profile
        share = added / np.maximum(fit.fitted[pattern].mean(axis=0), 1e-300)
        clear = (share >= TRACER_SHARE) & (added > 2 * noise.at(levels.usual))
        if (
            after > (1 - LEAST_GAIN) * before
            or (correlation > MOST_CORRELATION and not fireworks)
            or not clear.any()
        ):
            continue
        marked &= series < np.quantile(series[pattern], 0.1)
        scale = _scale(model, profile, counted, levels, as_mass)
        contributions = np.full(hours, np.nan)
        contributions[rows] = series * scale
        typical = np.maximum(noise.at(levels.usual), 1e-300)
        tracers = np.argsort(-share * clear)[: clear.sum()]
        similarity = cosines((profile / typical)[:, None], (known / typical).T)[0]
        found.append(
            NewFactor(
                profile / scale, share, known, contributions, rows[pattern], tracers, similarity, fireworks
            )
        )
    return found


def _regressed(base: Matrix, values: Vector, sigma: Vector) -> Vector:
    """The known sources' share of a further species. Hours far above the fit lose all their pull."""
    seen = ~np.isnan(values)
    if not seen.any():  # it ran only while the library's own instruments did not
        return np.zeros(base.shape[1])
    base, values, sigma = base[seen], values[seen], sigma[seen]
    kept = values <= np.median(values)
    for _ in range(4):
        profile = scipy.optimize.nnls(
            base[kept] / sigma[kept, None], values[kept] / sigma[kept], maxiter=1000
        )[0]
        kept = (values - base @ profile < 2.5 * sigma) | (values <= np.median(values))
    return profile


def _largest_pattern(scaled: Matrix, marked: Mask) -> Indices:
    rows = np.flatnonzero(marked)
    above = np.maximum(scaled[rows] - 1, 0).T
    alike = cosines(above, above) >= ALIKE
    return rows[alike[alike.sum(axis=1).argmax()]] if len(rows) else rows


def _with_one_more(
    noise: NoiseModel, measured: Measurements, known: Matrix, base: Matrix, pattern: Indices, rows: Indices
) -> PmfFit | None:
    """The fit of every hour, with the new profile last."""
    rng, everything = np.random.default_rng(0), np.arange(len(rows))

    def solve(some: Indices, own: Vector, fixed: Vector) -> PmfFit:
        bounds, guess = Bounds.around(np.vstack([known, fixed]), 0.0), np.vstack([known, own])
        start, fitted = np.column_stack([base[some], np.ones(len(some))]), None
        for _ in range(2):
            solver = Solver(noise.observe(measured.select(some), fitted), len(guess), profile_bounds=bounds)
            fit = solver.fit(guess, rng, RUN_TOLERANCE, start)
            guess, start, fitted = fit.profiles, fit.contributions, fit.fitted
        return fit

    observations = noise.observe(measured.select(pattern))
    left = np.nan_to_num(observations.values - base[pattern] @ known)
    # Species that the pattern does not raise stay out, or the profile would take a part of every known one.
    raised = np.nansum(left / observations.uncertainty, axis=0) > 3 * np.sqrt(len(pattern))
    profile = solve(pattern, left.mean(axis=0).clip(0) * raised, np.where(raised, np.nan, 0)).profiles[-1]
    if not profile.any():
        return None
    together, quiet = solve(everything, profile, profile).contributions, np.setdiff1d(everything, pattern)
    profile = profile + lent_shares(together, rows, together[quiet, :-1], rows[quiet]) @ known
    return solve(everything, profile, profile)


def _excess_q(observations: Observations, fitted: Matrix, spread: Matrix, rows: Indices) -> float:
    """The Q of these rows, beyond what noise alone would give."""
    squares = ((observations.values - fitted) / spread)[rows] ** 2
    return float(np.nansum(squares) - (~np.isnan(squares)).sum())


def _scale(model: SourceModel, profile: Vector, counted: Vector, levels: Levels, as_mass: bool) -> float:
    """The mass for which a profile stands.

    There are too few hours for a regression on the mass, so it gets the same share of unmeasured mass as
    the known sources hold.
    """
    least = max(float(profile @ counted), 0.01 * profile.sum())
    if not as_mass:
        return least
    weights, mean = counted * compound_mass(levels.names), model.mean * ~model.event_only
    seen = mean @ model.profiles.values @ weights[: len(model.counted)]
    return max(float(profile @ weights * mean.sum() / seen), least)
