"""Fit the profiles of given sources, under their priors. The method is this project's own.

X ≈ G·F with Student-t residuals. The logarithms of an hour's contributions G are jointly normal, with a mean
and a covariance that are learnt, so an hour with a missing instrument still counts. Each hour's G is
integrated out by Laplace's method, and log F is found by damped Gauss-Newton steps. The mass is one more
column, whose F is 1, so each source is in µg/m³ of that mass.
"""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np
import scipy

from aerosource_models.archetypes.prior import SourcePrior, StationPrior, joint_precision
from aerosource_models.archetypes.sample import Sample
from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.chemistry import identify
from aerosource_models.uncertainty import MODEL_ERROR, NoiseModel

# These were tuned on the data of docs/validation.md.
RESIDUAL_TAILS = 4  # degrees of freedom
# Weight of the volume term of Laplace's method. At 0 the profiles come out too pure, and at 1 they take up
# what varies with them, as real profiles are not constant.
VOLUME = 0.85
# Residuals that last for n hours count as one in n to this power: they also show that the model is wrong.
TEMPERING = 1.35
SHARE_SPREAD, SHARE_TAILS = 0.5, 3  # of the logarithm of a source's share of the mass, around the typical one
RARE_SHARE_SPREAD = 1.0  # the same, of a rare or a free source
MEDIAN_BELOW_MEAN = 0.3  # in the logarithm of a typical source's contributions
# The sources' correlations are drawn to a typical one, by as much as so many independent hours would.
TYPICAL_HOURS, TYPICAL_R = 8, 0.2
# On the uncertainty of the best measure of sulfate. Else the As, Se and Br that come with it outvote it, and
# its source follows those.
MOST_SULFATE_FACTOR = 1.3
# These are chosen.
MASS_FLOOR = 1.0  # µg/m³; the noise of an hourly mass monitor
LEAST_MASS_FACTOR = 0.4  # on its uncertainty, which is mostly for how much the sources' unseen parts vary
EXCESS_SPREAD = 0.07  # of the logarithm by which a source's compounds may outweigh it
BLOCK = 48  # h over which residuals are summed, to tell how long they last
DRIFT_ROWS = 49  # of the running median that is taken for drift
CURVATURE_HOURS = 250  # that are enough for a Gauss-Newton matrix
LEAST_GAIN = 0.3  # in the objective, of a step after which another is worth taking


class _Point(NamedTuple):
    """Profiles and mean logarithms, with the hours' most probable contributions."""

    log_profiles: Matrix
    centre: Vector
    logs: Matrix
    curvature: Matrix  # hours × sources × sources: the inverse covariance of `logs`
    residuals: Matrix
    of_hours: float  # the objective's terms for the contributions, before tempering
    of_priors: float
    objective: float  # −2 times the logarithm of the posterior density, but for a constant


class ArchetypeFit:
    """One set of sources, fitted to a sample. `improve` brings it nearer to the most probable profiles.

    Of the species' factors, those that are not NaN in `known_factor` are given, and not learnt.

    Attributes
    ----------
    sources
        Their priors.
    values, seen
        Hours × species, and last the mass; and whether each was measured.
    factor
        The learnt factor on each species' uncertainty, which is at least 1; and last on that of the mass.
    tempering
        How many of the sample's hours count as one.
    """

    def __init__(
        self,
        sample: Sample,
        station: StationPrior,
        sources: Sequence[SourcePrior],
        known_factor: Vector | None = None,
    ) -> None:
        self.sample, self.station, self.sources = sample, station, list(sources)
        self._noise = NoiseModel(sample.noise.limit, np.ones(len(sample.noise.limit)))
        values = np.column_stack([self._noise.observe(sample.measured).values, sample.mass])
        self.seen: Mask = ~np.isnan(values)
        self.values = np.nan_to_num(values)
        self._least_factor = np.append(sample.least_factor, LEAST_MASS_FACTOR)
        self.factor, self.tempering = np.maximum(self._least_factor, 2), max(len(values) / 60, 1.0)
        self._known_factor = np.full(len(self.factor), np.nan)
        self._known_factor[:-1] = np.nan if known_factor is None else known_factor
        self.factor = np.where(np.isnan(self._known_factor), self.factor, self._known_factor)
        self._sulfates = np.flatnonzero([identify(name).formula in ("S", "SO4") for name in station.species])
        self._set_priors()
        self._set_uncertainties(None)
        self._weights = self.seen / (self._sigma * self.factor) ** 2
        self._covariance = 0.8**2 * np.eye(len(sources))
        logs = np.tile(self._typical, (len(values), 1))
        self._at = self._point(self._start, self._typical, logs)
        self._set_uncertainties(self.fitted)
        self._reweight()

    @property
    def profiles(self) -> Matrix:
        """Sources × species, in µg per µg of the source."""
        return np.exp(self._at.log_profiles)

    @property
    def contributions(self) -> Matrix:
        """Hours × sources, in µg/m³."""
        return np.exp(self._at.logs)

    @property
    def fitted(self) -> Matrix:
        """Hours × species, and last the mass."""
        return self.values - self._at.residuals

    @property
    def scaled_residuals(self) -> Matrix:
        """Hours × species, over the uncertainties without their learnt factor. Missing values give 0."""
        return (self.seen * self._at.residuals / self._sigma)[:, :-1]

    @property
    def uncertainties(self) -> Matrix:
        """Hours × species, in µg/m³, without their learnt factor."""
        return self._sigma[:, :-1]

    @property
    def cost(self) -> float:
        """−2 times the logarithm of the tempered evidence, but for a constant and the profiles' volume.

        It compares fits of other sources that were made from this one, and improved without `settle`.
        """
        sigma = self._sigma * self.factor
        squares = (self._at.residuals / sigma) ** 2
        of_values = (RESIDUAL_TAILS + 1) * np.log1p(squares / RESIDUAL_TAILS) + 2 * np.log(sigma)
        normalising = VOLUME * len(sigma) * np.linalg.slogdet(self._covariance)[1]
        of_hours = self._at.of_hours + normalising
        return float((of_values[self.seen].sum() + of_hours) / self.tempering + self._at.of_priors)

    def share_of(self, source: SourcePrior) -> float:
        """Return the share of the sources' mass that a `source` has."""
        means = self.contributions.mean(axis=0)
        return float(means[self.sources.index(source)] / means.sum())

    def surprise(self, source: SourcePrior, k: int) -> float:
        """Return what profile `k` would cost under the prior of a `source`, with its limit on ions."""
        profile = self.profiles[k]
        excess = np.log(max(profile @ self.station.secondary / source.most_secondary, 1)) / EXCESS_SPREAD
        return self.station.surprise(source, profile) + float(excess) ** 2

    def improve(self, rounds: int, steps: int = 3, settle: bool = True) -> Self:
        """Take Gauss-Newton `steps`, and then learn the noise and the contributions' spread; `rounds` times.

        With `settle`, the uncertainties and the tempering follow the fit too. Without it they stay, so that
        the `cost` of two fits can be compared.
        """
        for _ in range(rounds):
            self._descend(steps)
            self._learn(settle)
        return self

    def without(self, source: SourcePrior) -> Self:
        """Return a copy that lacks a `source`. Its mass goes to the sources that vary with it."""
        k = self.sources.index(source)
        other, kept = copy(self), np.arange(len(self.sources)) != k
        g, profiles = self.contributions, self.profiles
        level = g[:, k] + g[:, k].mean()
        taken = scipy.optimize.nnls(g[:, kept] / level[:, None], g[:, k] / level)[0]
        other.sources = [each for i, each in enumerate(self.sources) if i != k]
        other._covariance = self._covariance[np.ix_(kept, kept)]
        other._set_priors()
        growth = np.log1p(taken)
        log_profiles = np.log(profiles[kept] + np.outer(taken, profiles[k])) - growth[:, None]
        other._at = other._point(
            log_profiles, self._at.centre[kept] + growth, self._at.logs[:, kept] + growth
        )
        return other

    def with_source(self, source: SourcePrior, contributions: Vector) -> Self:
        """Return a copy that has one more source, which starts at these positive `contributions`."""
        other, logs = copy(self), np.log(contributions)
        other.sources = [*self.sources, source]
        other._covariance = scipy.linalg.block_diag(self._covariance, np.eye(1) * max(logs.var(), 0.5))
        other._set_priors()
        other._at = other._point(
            np.vstack([self._at.log_profiles, other._start[-1]]),
            np.append(self._at.centre, logs.mean()),
            np.column_stack([self._at.logs, logs]),
        )
        return other

    def replacing_last(self, sources: Sequence[SourcePrior], contributions: Matrix) -> Self:
        """Return a copy with these `sources` in place of the last, starting at positive `contributions`."""
        other, at = copy(self), self._at
        other.sources, other._covariance = self.sources[:-1], self._covariance[:-1, :-1]
        other._at = at._replace(
            log_profiles=at.log_profiles[:-1], centre=at.centre[:-1], logs=at.logs[:, :-1]
        )
        for source, own in zip(sources, contributions.T, strict=True):
            other = other.with_source(source, own)
        return other

    def with_priors(self, sources: Sequence[SourcePrior]) -> Self:
        """Return a copy in which the same profiles have other priors."""
        other = copy(self)
        other.sources = list(sources)
        other._set_priors()
        other._at = other._point(*self._at[:3])
        return other

    def log_profile_covariance(self) -> Matrix:
        """Return the posterior covariance of the profiles' logarithms, source after source."""
        size = self._prior_mean.size
        return np.asarray(np.linalg.inv(self._gauss_newton()[0])[:size, :size], dtype=float)

    def _set_priors(self) -> None:
        self._prior_mean = np.array([each.mean for each in self.sources])
        self._precision = joint_precision(self.sources, self.station.calibration)
        tethers = [
            (each.mean, np.full(len(each.mean), np.inf)) if each.tether is None else each.tether
            for each in self.sources
        ]
        self._start = np.array([each[0] for each in tethers])
        self._tautness = np.array([each[1] for each in tethers]) ** -2.0
        # Sources × 2 × species: weighted sums of a profile that should not exceed 1.
        self._limits = np.array(
            [[self.sample.compounds, self.station.secondary / each.most_secondary] for each in self.sources]
        )
        rarity = [each.archetype.rarity if each.archetype else 2 for each in self.sources]
        self._share_spread = np.interp(rarity, [1, 2], [SHARE_SPREAD, RARE_SHARE_SPREAD])
        shares = np.array([each.share for each in self.sources])
        # Without a mass monitor, the total is only that part of the sources which the instruments see.
        visible = 1 if self.sample.has_mass else np.exp(self._prior_mean) @ self.sample.compounds
        self._typical = np.log(self.sample.total * shares / (shares * visible).sum()) - MEDIAN_BELOW_MEAN

    def _set_uncertainties(self, fitted: Matrix | None) -> None:
        measured, mass = self.sample.measured, self.sample.mass
        species = self._noise.observe(measured, None if fitted is None else fitted[:, :-1]).uncertainty
        level = mass if fitted is None else (mass + fitted[:, -1]) / 2
        sigma = np.column_stack([species, np.hypot(MODEL_ERROR * level, MASS_FLOOR)])
        self._sigma = np.where(self.seen, sigma, 1)

    def _reweight(self) -> None:
        """Student-t residuals, as reweighted least squares."""
        weights = self.seen / (self._sigma * self.factor) ** 2
        self._weights = weights * (RESIDUAL_TAILS + 1) / (RESIDUAL_TAILS + self._at.residuals**2 * weights)
        self._at = self._point(*self._at[:3])

    def _point(self, log_profiles: Matrix, centre: Vector, logs: Matrix) -> _Point:
        profiles, count = _with_mass(log_profiles), len(centre)
        precision = np.asarray(np.linalg.inv(self._covariance), dtype=float)
        pairs = (profiles[:, None] * profiles).reshape(count**2, -1)
        gram = (self._weights @ pairs.T).reshape(-1, count, count)
        logs = np.array(logs, order="C")
        from aerosource_models.archetypes.kernel import most_probable_logs  # only a fit needs numba

        most_probable_logs(gram, (self._weights * self.values) @ profiles.T, precision, centre, logs)
        g = np.exp(logs)
        curvature = gram * g[:, :, None] * g[:, None] + precision
        residuals, departures = self.values - g @ profiles, logs - centre
        of_hours = ((departures @ precision) * departures).sum() + VOLUME * np.linalg.slogdet(curvature)[
            1
        ].sum()
        distance = (log_profiles - self._prior_mean).ravel()
        of_shares = (SHARE_TAILS + 1) * np.log1p(
            ((centre - self._typical) / self._share_spread) ** 2 / SHARE_TAILS
        )
        of_priors = (
            distance @ self._precision @ distance + of_shares.sum() + (self._excess(profiles) ** 2).sum()
        )
        of_priors += (self._tautness * (log_profiles - self._start) ** 2).sum()
        objective = ((self._weights * residuals**2).sum() + of_hours) / self.tempering + of_priors
        return _Point(log_profiles, centre, logs, curvature, residuals, of_hours, of_priors, objective)

    def _excess(self, profiles: Matrix) -> Matrix:
        """By how many standard deviations each source breaks each of its `_limits`."""
        return np.log(np.maximum((profiles[:, None, :-1] * self._limits).sum(axis=2), 1)) / EXCESS_SPREAD

    def _gauss_newton(self) -> tuple[Matrix, Vector]:
        """Half the objective's curvature, and half its downward slope, in the log profiles and the centre."""
        at, weights, tempering = self._at, self._weights, self.tempering
        g, profiles = np.exp(at.logs), _with_mass(at.log_profiles)
        (count, species), own = at.log_profiles.shape, profiles[:, :-1]
        precision, covariance = np.linalg.inv(self._covariance), np.linalg.inv(at.curvature)
        of_g, shrinking = covariance * g[:, :, None] * g[:, None], covariance @ precision

        # The volume term moves with the profiles directly, and through each hour's contributions.
        moved = VOLUME * np.einsum("tkl,tl->tk", covariance, 1 - np.einsum("tkk->tk", shrinking))
        direct = np.einsum(
            "klj,lj->kj", (of_g.reshape(len(g), -1).T @ weights).reshape(count, count, -1), profiles
        )
        slope = (g * (1 - moved)).T @ (weights * at.residuals) + g.T @ (weights * ((moved * g) @ profiles))
        slope = (slope - VOLUME * direct)[:, :-1] * own / tempering
        excess = self._excess(profiles)
        parts = own[:, None] * self._limits
        toward_excess = (excess > 0)[..., None] * parts / np.maximum(parts.sum(axis=2, keepdims=True), 1)
        toward_excess /= EXCESS_SPREAD
        slope = (slope - (toward_excess * excess[..., None]).sum(axis=1)).ravel()
        slope -= self._precision @ (at.log_profiles - self._prior_mean).ravel()
        slope -= (self._tautness * (at.log_profiles - self._start)).ravel()
        from_typical = at.centre - self._typical
        holding = (SHARE_TAILS + 1) / (SHARE_TAILS * self._share_spread**2 + from_typical**2)
        centre_slope = (at.logs - at.centre - moved).sum(
            axis=0
        ) @ precision / tempering - holding * from_typical

        # Each hour's contributions are eliminated by their Schur complement.
        some = slice(None, None, max(len(g) // CURVATURE_HOURS, 1))
        g, weights, scale = g[some], weights[some, :-1], len(g) / len(g[some]) / tempering
        weighted = own * weights[:, None]
        left = -weighted.mT @ of_g[some] @ weighted
        left[:, np.arange(species), np.arange(species)] += weights
        upper = np.triu_indices(count)
        blocks = np.empty((count, count, species**2))
        blocks[upper] = blocks[upper[::-1]] = (g[:, upper[0]] * g[:, upper[1]]).T @ left.reshape(len(g), -1)
        of_profiles = (
            blocks.reshape(count, count, species, species).transpose(0, 2, 1, 3).reshape(own.size, -1)
        )
        of_profiles *= scale * own.reshape(-1, 1)
        of_profiles *= own.ravel()
        of_profiles += self._precision
        of_profiles[np.diag_indices(own.size)] += self._tautness.ravel()
        for k, each in enumerate(toward_excess):
            of_profiles[k * species : (k + 1) * species, k * species : (k + 1) * species] += each.T @ each
        mixed = g.T @ (weighted.mT @ (g[:, :, None] * shrinking[some])).reshape(len(g), -1)
        mixed = scale * mixed.reshape(own.size, count) * own.reshape(-1, 1)
        of_centre = scale * (len(g) * precision - precision @ shrinking[some].sum(axis=0)) + np.diag(holding)
        return np.block([[of_profiles, mixed], [mixed.T, of_centre]]), np.append(slope, centre_slope)

    def _descend(self, steps: int) -> None:
        count, damping = len(self.sources), 0.3
        metric = scipy.linalg.block_diag(self._precision, np.eye(count))
        for _ in range(steps):
            at, (curvature, slope) = self._at, self._gauss_newton()
            for _ in range(6):
                try:
                    root = scipy.linalg.cho_factor(
                        curvature + damping * metric, overwrite_a=True, check_finite=False
                    )
                except scipy.linalg.LinAlgError:
                    damping = 5 * damping + 0.1
                    continue
                step = np.clip(scipy.linalg.cho_solve(root, slope, check_finite=False), -1, 1)
                shift = step[-count:]
                tried = self._point(
                    at.log_profiles + step[:-count].reshape(count, -1), at.centre + shift, at.logs + shift
                )
                if tried.objective < at.objective:
                    self._at, damping = tried, damping / 3
                    break
                damping = 5 * damping + 0.1
            if at.objective - self._at.objective < LEAST_GAIN:
                return

    def _learn(self, settle: bool) -> None:
        """One step of expectation-maximisation for all that is not a profile."""
        at, profiles, g = self._at, _with_mass(self._at.log_profiles), self.contributions
        covariance = np.linalg.inv(at.curvature)
        leverage = (((covariance * g[:, :, None] * g[:, None]) @ profiles) * profiles).sum(
            axis=1
        ) * self._weights
        scaled = at.residuals * np.sqrt(self._weights)
        # A species with a source of its own leaves no residual to judge by, and keeps its factor.
        inertia = 0.05 * self.seen.sum(axis=0) + 1e-9
        ratio = ((scaled**2).sum(axis=0) + inertia) / (((1 - leverage) * self.seen).sum(axis=0) + inertia)
        self.factor = np.maximum(self.factor * np.sqrt(ratio), self._least_factor)
        if len(self._sulfates):
            best = self._sulfates[self.factor[self._sulfates].argmin()]
            self.factor[best] = min(self.factor[best], max(MOST_SULFATE_FACTOR, self._least_factor[best]))
        self.factor = np.where(np.isnan(self._known_factor), self.factor, self._known_factor)
        departures = at.logs - at.centre
        # One hour's worth of independent variation keeps two sources from becoming one.
        self._covariance = (departures.T @ departures + 0.5 * np.eye(len(profiles))) / len(
            g
        ) + covariance.mean(axis=0)
        weight = TYPICAL_HOURS / (TYPICAL_HOURS + len(g) / self.tempering)
        spread = np.sqrt(np.diag(self._covariance))
        typical = (TYPICAL_R + (1 - TYPICAL_R) * np.eye(len(spread))) * np.outer(spread, spread)
        self._covariance += weight * (typical - self._covariance)
        if settle:
            self.tempering = _tempering(scaled, self.sample.hours)
            self._set_uncertainties(self.fitted)
        self._reweight()


def without_drift(values: Matrix, seen: Mask) -> Matrix:
    """Return hours × species less each one's running median over some days, and 0 where not `seen`."""
    swings = np.zeros(values.shape)
    for j, own in enumerate(seen.T):
        swings[own, j] = values[own, j] - scipy.ndimage.median_filter(values[own, j], DRIFT_ROWS)
    return swings


def _with_mass(log_profiles: Matrix) -> Matrix:
    return np.column_stack([np.exp(log_profiles), np.ones(len(log_profiles))])


def _tempering(scaled: Matrix, hours: Indices) -> float:
    """From the residuals' integrated autocorrelation time, which the variance of their block sums gives."""
    stride = max(float(np.median(np.diff(hours))), 1.0)  # of filters, or of a sample of a long record
    starts = np.flatnonzero(np.diff(hours // max(BLOCK, 4 * stride), prepend=-1))
    squares = (scaled**2).sum(axis=0)
    lasting = (np.add.reduceat(scaled, starts) ** 2).sum(axis=0)[squares > 0] / squares[squares > 0]
    rows = max(float(lasting.mean()), 1.0) if len(lasting) else 1.0
    return rows * min(rows * stride, BLOCK / 2) ** (TEMPERING - 1)
