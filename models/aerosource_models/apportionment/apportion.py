"""Apportion an hour to known sources, with 90% intervals and with its gaps filled.

It is a robust, non-negative least-squares fit to fixed profiles. The intervals are this project's own.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import scipy

from aerosource_models.apportionment.event_evidence import Presence, event_evidence
from aerosource_models.apportionment.gap_filling import Filler, Surroundings, combined
from aerosource_models.apportionment.imputation import Imputation
from aerosource_models.apportionment.mass_limit import MASS_ERROR, MASS_FLOOR, mass_limit, shares_within
from aerosource_models.arrays import Mask, Matrix, Vector
from aerosource_models.pmf.solver import OUTLIER_CUT
from aerosource_models.sources import PRIOR_WIDTH, Profiles, SourceModel
from aerosource_models.statistics import INTERVAL, interval
from aerosource_models.uncertainty import MODEL_ERROR, CellNoise, Measurements

# Times a source's standard deviation; with a larger error, it may be undetermined; chosen.
INFERRED_WITHIN = 1.0
REWEIGHTINGS = 6  # iterations of the robust fit; chosen
# Standard deviations above a source's mean, up to which all its profile is trusted; chosen.
LEARNT_RANGE = 3.0
EVENT_CHANGE = 0.5  # share by which an event typically differs from the hours next to it; chosen
WITHIN_SAMPLE = 0.35  # share by which a source typically varies among the hours of one long sample; chosen
SAMPLE_MASS_FLOOR = 0.5  # µg/m³; the noise of a day's mass, which is less than an hour's; chosen
MASS_AGREES = 2.0  # standard deviations from the species' sum, beyond which a mass loses its pull; chosen


class Basis(IntEnum):
    """What a source's value rests on: measured species, imputed ones, or too little to give a value."""

    MEASURED = 0
    INFERRED = 1
    UNDETERMINED = 2


@dataclass(frozen=True)
class Apportioned:
    """One apportioned hour, in µg/m³. NaN is no value.

    The three rows of each table are the value, and the lower and upper ends of its 90% interval.

    Attributes
    ----------
    contributions
        3 × sources.
    basis
        What each source's value rests on.
    species
        3 × species: the measured values, and the filled ones in the gaps.
    unexplained
        The same three numbers for the mass less the sources. NaN if a source is undetermined.
    mass
        The measured mass, or the sum of the species if the station measures none.
    q_over_qexp
        The hour's Q(robust), over its degrees of freedom.
    """

    contributions: Matrix
    basis: tuple[Basis, ...]
    species: Matrix
    unexplained: Vector
    mass: float
    q_over_qexp: float


@dataclass(frozen=True)
class _Evidence:
    """What stands in for the missing species: rows of design and target, each scaled to unit error.

    `hinted` is the size, in µg/m³, of each event that may be there but is not shown.
    """

    design: Matrix
    target: Vector
    basis: list[Basis]
    free: Mask
    imputation: Imputation | None
    hinted: Vector


class Apportioner:
    """Apportions hours, one at a time, to a library's sources.

    Parameters
    ----------
    model
        The library.
    refitted
        Profiles from rolling windows, which replace the model's own; or None.
    filler
        Supplies what stands in for missing species.
    by_sample
        Whether each row stands for a whole sample, such as a filter. The result is then the sample's mean,
        and its mass is fitted along with its species, as it was when the profiles were found.
    """

    def __init__(
        self, model: SourceModel, refitted: Profiles | None, filler: Filler, by_sample: bool = False
    ) -> None:
        self._model = model
        self._by_sample = by_sample
        self._profiles = (refitted or model.profiles).values
        self._deviation = model.profiles.deviation
        self._mixing = model.profiles.mixing + (refitted.mixing if refitted else 0)
        self._filler = filler
        # Far beyond the range in which a profile was learnt, only its tracers can be trusted.
        untrusted = self._profiles * ~(model.tracers | model.event_only[:, None])
        self._profile_variance = self._deviation**2 + untrusted**2
        self._learnt = (model.mean + LEARNT_RANGE * model.spread) * ~model.event_only

    def hour(
        self, now: Measurements, mass: float | None, surroundings: Surroundings, sampled: Matrix | None = None
    ) -> Apportioned:
        """Apportion one hour.

        Parameters
        ----------
        now
            One row × the model's species.
        mass
            The measured mass in µg/m³: NaN if this hour lacks it, and None if the station measures none.
        surroundings
            Gives the hours around this one. It is called only for an hour with gaps. The mass, if there
            is one, must be the first of their conditions.
        sampled
            2 × sources, in µg/m³: the posterior mean and standard deviation, if a Bayesian fit included
            this hour. They replace the fit's own, unless one is NaN or an event-only source is present.
        """
        model, profiles = self._model, self._profiles
        if self._by_sample:
            now = replace(now, length=np.ones_like(now.length))
        noise = CellNoise(*(each[0] for each in model.noise.of(now)))
        x = noise.values
        seen = ~np.isnan(x)
        if not seen.any():
            nothing = np.full((3, len(profiles) + len(x) + 1), np.nan)
            basis = (Basis.UNDETERMINED,) * len(profiles)
            total = np.nan if mass is None else mass
            return Apportioned(
                nothing[:, : len(profiles)], basis, nothing[:, -len(x) :], nothing[:, 0], total, np.nan
            )

        evidence = self._evidence(x, mass, surroundings)
        free = evidence.free
        of_seen = CellNoise(
            *(each[seen] for each in noise._replace(factor=noise.factor * np.sqrt(now.length[0])))
        )
        g, sigma, root_weight, design = self._solve(of_seen, seen, evidence)
        if self._by_sample and mass is not None and mass > 0:
            evidence = _with_mass(evidence, mass, float(g.sum()))
            g, sigma, root_weight, design = self._solve(of_seen, seen, evidence)
        if sampled is not None and (np.isnan(sampled).any() or free[model.event_only].any()):
            sampled = None
        g = g if sampled is None else sampled[0]

        # Each species errs by its normal scatter, or by more in an hour that fits badly.
        residual = (x - g @ profiles)[seen] / sigma
        freedom = max(len(residual) - int(free.sum()), 1)
        variance_ratio = np.minimum((residual / model.scatter[seen]) ** 2, OUTLIER_CUT**2).sum() / freedom
        variance = (sigma * model.scatter[seen]) ** 2 * max(variance_ratio, 1)
        variance += ((g * model.event_only) ** 2 @ self._deviation**2)[seen]
        gain = np.zeros((len(g), len(design)))
        gain[free] = np.linalg.solve(design.T @ design, design.T)
        covariance = (gain * np.append(variance * root_weight**2, np.ones(len(evidence.target)))) @ gain.T
        if sampled is not None:
            ratio = sampled[1] / np.sqrt(np.maximum(np.diag(covariance), 1e-300))
            covariance *= np.outer(ratio, ratio)

        from_long = np.zeros(len(g))
        if (long := now.length[0, seen] > 1).any():
            from_long[free] = _share_of_information(design[: len(sigma)], long)
        # A long sample says nothing of how a source varies among its hours.
        within_sample = (WITHIN_SAMPLE * from_long) ** 2 * g * (g + model.mean) / 2
        undetermined = np.array(evidence.basis) == Basis.UNDETERMINED
        of_sources = np.diag(covariance) + g**2 @ self._mixing + within_sample
        contributions = interval(g, of_sources)
        if mass is not None and g.sum() > mass:
            measured = np.array(evidence.basis) == Basis.MEASURED
            limit = mass_limit(mass, x * model.counted, g[measured])
            doubt = of_sources + self._beyond(g) ** 2
            if limit < np.inf:  # only a measurement may say that there is more than the monitor found
                contributions[:, ~measured] *= shares_within(mass, g[~measured], doubt[~measured])
            contributions *= shares_within(limit, contributions[0], doubt)
            # The monitor may yet be wrong, so the interval still holds what the chemistry gave.
            g, contributions[2] = contributions[0].copy(), np.maximum(contributions[2], g)
        contributions[2] += evidence.hinted
        contributions[:, undetermined] = np.nan
        species = self._species(noise, g * ~(undetermined & model.event_only), covariance, evidence)

        if mass is None:
            counted = model.counted[seen]
            total = float(species[0] @ model.counted)
            left, error = total - float(g @ profiles @ model.counted), np.sqrt(variance @ counted**2)
        else:
            total = mass
            left, error = mass - g.sum(), np.sqrt(covariance.sum() + (MASS_ERROR * mass) ** 2 + MASS_FLOOR**2)
        unexplained = np.nan if undetermined.any() else left
        q_over_qexp = float(np.abs(residual) @ np.minimum(np.abs(residual), OUTLIER_CUT)) / freedom
        return Apportioned(
            contributions,
            tuple(evidence.basis),
            species,
            unexplained + INTERVAL[:, 0] * error,
            total,
            q_over_qexp,
        )

    def _species(self, noise: CellNoise, g: Vector, covariance: Matrix, evidence: _Evidence) -> Matrix:
        """The measured values with their noise, and in the gaps the fit, combined with the imputation."""
        model, profiles = self._model, self._profiles
        measured = noise.values + INTERVAL * (noise.uncertainty() / model.noise.factor)
        if not (missing := np.isnan(noise.values)).any():
            return measured
        fit_variance = ((profiles.T @ covariance) * profiles.T).sum(axis=1) + g**2 @ self._deviation**2
        filled = interval(g @ profiles, fit_variance + (model.noise.at(g @ profiles) * model.scatter) ** 2)
        filled = combined(filled, evidence.imputation)
        filled[2] += evidence.hinted @ profiles
        return np.where(missing, filled, measured)

    def _beyond(self, g: Vector) -> Vector:
        """How far each source is beyond the range in which it was learnt. No two events are alike."""
        return np.maximum(g - self._learnt, 0)

    def _solve(
        self, noise: CellNoise, seen: Mask, evidence: _Evidence
    ) -> tuple[Vector, Vector, Vector, Matrix]:
        """Robust non-negative least squares: the contributions, and the final σ, root weights and design."""
        x, free, profiles = noise.values, evidence.free, self._profiles[:, seen]
        g, fitted, of_free = np.zeros(len(free)), np.fmax(x, self._model.levels.usual[seen]), profiles[free].T
        design, target = np.concatenate([of_free, evidence.design[:, free]]), np.append(x, evidence.target)
        for done in range(REWEIGHTINGS):
            sigma = noise.uncertainty(fitted)
            if (g > self._learnt).any():
                sigma = np.sqrt(sigma**2 + self._beyond(g) ** 2 @ self._profile_variance[:, seen])
            # A species that the others contradict loses its pull, so that one fault cannot hold a source.
            root_weight = 1 / (np.maximum(np.abs(x - fitted) / OUTLIER_CUT, sigma) if done else sigma)
            design[: len(x)], target[: len(x)] = of_free * root_weight[:, None], x * root_weight
            g[free] = scipy.optimize.nnls(design, target, maxiter=1000)[0]
            fitted = g @ profiles
        return g, sigma, root_weight, design

    def _evidence(self, x: Vector, mass: float | None, surroundings: Surroundings) -> _Evidence:
        model, seen = self._model, ~np.isnan(x)
        basis, free, hinted = [Basis.MEASURED] * len(model.mean), ~model.event_only, np.zeros(len(model.mean))
        nearby = np.zeros(len(model.mean))
        for k in np.flatnonzero(model.event_only).tolist():
            event = event_evidence(model, k, x, mass, surroundings)
            nearby[k] = event.nearby
            # An event that is left open is fitted, though not published, or other sources would take it up.
            is_open, hinted[k] = event.presence == Presence.OPEN, event.hinted
            free[k] = event.presence == Presence.PRESENT or (is_open and event.hinted > 0)
            basis[k] = Basis.UNDETERMINED if is_open else Basis.MEASURED if event.measured else Basis.INFERRED
        # Species that an event dominates say little of the regular sources, nor does the hour's mass.
        events = free & model.event_only
        clear = seen & ~model.dominated_by(events)
        measured = model.measured_by(clear) if not clear.all() else ~model.event_only

        # A source that is not measured is held near its normal range, and an event near its size in the
        # hours around. The others are as good as free.
        lacking = ~measured & ~model.event_only
        held = lacking & (self._filler.method != "pmfr")
        width = np.where(nearby > 0, EVENT_CHANGE * nearby, model.spread * np.where(held, PRIOR_WIDTH, 1e3))
        stand_ins = self._filler.stand_ins(
            np.where(clear, x, np.nan), lacking, surroundings, bool(events.any())
        )
        design, target = np.diag(1 / width), (model.mean * held + nearby) / width
        if (used := ~np.isnan(stand_ins.value)).any():
            regular = self._profiles.T[used] * ~model.event_only
            design = np.vstack([design, regular / stand_ins.uncertainty[used, None]])
            target = np.append(target, (stand_ins.value / stand_ins.uncertainty)[used])
        for k in np.flatnonzero(lacking).tolist():
            lost = model.tracers[k] & ~clear
            known = (
                not lost.any()
                or stand_ins.informed[lost].mean() >= 0.5
                or model.relative_error(clear)[k] <= INFERRED_WITHIN
            )
            basis[k] = Basis.INFERRED if known else Basis.UNDETERMINED
        return _Evidence(design, target, basis, free, None if events.any() else stand_ins.imputation, hinted)


def _with_mass(evidence: _Evidence, mass: float, by_species: float) -> _Evidence:
    """Add that the sources sum to a sample's mass, unless that is far from what they are `by_species` alone.

    Organic carbon says little of the organic mass, and a quartz filter adds some of its own.
    """
    error = float(np.hypot(MASS_ERROR * mass, SAMPLE_MASS_FLOOR))
    apart = abs(mass - by_species) / np.hypot(error, MODEL_ERROR * by_species)
    error *= max(apart / MASS_AGREES, 1) ** 3
    design = np.vstack([evidence.design, np.full(len(evidence.free), 1 / error)])
    return replace(evidence, design=design, target=np.append(evidence.target, mass / error))


def _share_of_information(design: Matrix, rows: Mask) -> Vector:
    return rows @ design**2 / np.maximum((design**2).sum(axis=0), 1e-300)
