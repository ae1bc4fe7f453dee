"""The mass of each source of a solution. A fit's tables and an adopted library both have it from here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from aerosource_models.arrays import Mask, Matrix, Vector
from aerosource_models.chemistry import compound_mass
from aerosource_models.statistics import correlations

PRIOR_SPREAD = 0.3  # of the logarithm of one source's factor around the common one
UNIT_SPREAD = 3.0  # the same, if the species are not all in the unit of the mass
MASS_ERROR = 0.1  # share of the value, beside a floor of that share of the mean
FAULTY_BEYOND = 8.0  # robust deviations from the sources' sum, at which a mass value is not believed
USUALLY_UNSEEN = 0.2  # share of the mass, such as water, that full instrumentation also misses
UNSEEN_SPREAD = 1.5  # added to `PRIOR_SPREAD`, for each further share that is unseen
UNSEEN_ERROR = 0.75  # relative error of a source, for each further share that is unseen; set on simulations
UNSEEN_TRADE = (
    1.5  # likewise, the share of its unseen mass that may belong to a source that varies just alike
)
CALIBRATION = 0.25  # share of a source's species by which a mass monitor may fall short of them
CLOSURE = (0.2, 1.5)  # range of the share of the mass that the species can plausibly make up


@dataclass(frozen=True)
class MassScale:
    """`traded` is the part of `Profiles.mixing` between sources: unseen mass that may be another's."""

    factor: Vector
    relative_error: Vector
    traded: Matrix
    notes: list[str]


def source_masses(
    contributions: Matrix,
    profiles: Matrix,
    species: Sequence[str],
    counted: Vector,
    names: Sequence[str],
    mass: Vector,
    totals: Vector | None = None,
    continues: Mask | None = None,
) -> MassScale:
    """Return the mass for which a contribution of 1 stands, as the `factor` of each source.

    It is the profile's total variable, unless the species outweigh that. Otherwise it is from the regression.

    Parameters
    ----------
    contributions, profiles
        Samples × sources, and sources × species. Further profiles are of events that the samples lack: each
        weighs as much as its compounds.
    species, counted
        The species' names, and what each adds to the mass (see `counted_once`).
    names
        The sources' names, for the notes.
    mass
        Of each sample, in the species' unit. NaN is missing.
    totals
        Each profile's total variable, if one was fitted.
    continues
        For each sample, whether it belongs to the same long sample as the one before.
    """
    regular, held = contributions.shape[1], profiles @ counted
    guess = np.maximum(profiles @ (counted * compound_mass(species)), 0.01 * profiles.sum(axis=1))
    guess = np.where(guess > 0, guess, 1.0)
    scaled = scale_to_mass(contributions * guess[:regular], mass, (held / guess)[:regular], continues)
    events, notes = (0, len(profiles) - regular), scaled.notes
    factor, error = (
        guess * np.pad(scaled.factor, events, constant_values=1),
        np.pad(scaled.relative_error, events),
    )
    if totals is not None:
        possible = totals >= np.maximum(held, 1e-300)
        # Where the total variable and the regression disagree, either may be wrong.
        theirs = np.where(possible, totals, factor)
        error, factor = np.hypot(error, np.minimum(np.abs(np.log(theirs / factor)) / 2, 1)), theirs
        if not possible.all():
            others = ", ".join(np.array(names)[~possible])
            notes = [
                *notes,
                f"the species of {others} outweigh their total, so their mass was found by regression",
            ]
    return MassScale(factor, error, np.pad(scaled.traded, events), notes)


def scale_to_mass(
    contributions: Matrix, mass: Vector, least: Vector, continues: Mask | None = None
) -> MassScale:
    """Regress the mass on the contributions, which must already be a fair guess of each source's mass.

    No factor falls below `least`, where a source's species would outweigh it. Plain regression gives a
    small source any factor at all, so each is drawn to the common one as far as the data allow. A
    constant takes the mass that no instrument sees, which would otherwise swell the other sources.
    Rows that `continues` joins into one long sample are averaged, as only their mean is known.
    """
    table = np.column_stack([contributions, mass])
    if continues is not None:
        starts = np.union1d(np.flatnonzero(~continues), [0])
        known = np.add.reduceat(~np.isnan(table), starts, dtype=float)
        table = np.add.reduceat(np.nan_to_num(table), starts) / np.where(known > 0, known, np.nan)
    table = table[~np.isnan(table[:, -1])]
    g, y = table[:, :-1], table[:, -1]
    total = g.sum(axis=1)
    level = np.hypot(total, total.mean()) + 1e-12
    ratio = max(float(np.median(y[total > 0] / total[total > 0])), 1e-12)
    sigma = MASS_ERROR * ratio * level
    departure = np.abs(y - ratio * total) / sigma
    believed = departure <= FAULTY_BEYOND * max(1.4826 * float(np.median(departure)), 1)
    notes = []
    if not believed.all():
        notes.append(f"{(~believed).sum()} mass values lie far from the species' sum, and were not used")
    if not CLOSURE[0] <= 1 / ratio <= CLOSURE[1]:
        notes.append(f"the measured species make up {1 / ratio:.0%} of the mass; check the units and inlets")
    g, y, sigma = g[believed], y[believed], sigma[believed]
    # Species that far outweigh the mass are in other units. They then set no floor, and are a poor guess.
    other_units = 1 / ratio > CLOSURE[1]
    if other_units:
        least = np.full(len(least), 1e-4 * ratio)

    # The less the instruments see, the more their share differs from source to source.
    unseen = max(1 - 1 / ratio - USUALLY_UNSEEN, 0)
    spread = UNIT_SPREAD if other_units else PRIOR_SPREAD + UNSEEN_SPREAD * unseen
    floor = np.log(np.maximum(least, 1e-6 * min(ratio, 1)))
    lowest = np.append(floor + np.log1p(-CALIBRATION), 0)
    guess, noise = np.maximum(np.append(np.full(len(least), np.log(ratio)), 0), lowest + 1e-3), 1.0

    def residuals(guess: Vector) -> Vector:
        logs, constant = guess[:-1], guess[-1]
        scaled = (y - g @ np.exp(logs) - constant) / sigma
        softened = (
            scaled / (1 + (scaled / 3) ** 2) ** 0.25
        )  # large misfits pull like their size, not its square
        return np.concatenate(
            [softened / noise, (logs - logs.mean()) / spread, [logs.mean() - np.log(ratio)]]
        )

    for _ in range(3):
        found = scipy.optimize.least_squares(residuals, guess, bounds=(lowest, np.inf))
        guess, misfit = found.x, found.fun[: len(y)] * noise
        # Misfit that lasts for hours is less evidence than as many independent errors.
        memory = np.clip(misfit[1:] @ misfit[:-1] / (misfit @ misfit + 1e-12), 0, 0.95)
        noise = max(math.sqrt(np.mean(misfit**2) * (1 + memory) / (1 - memory)), 0.05)
    jacobian = np.asarray(found.jac)
    variance = np.diag(np.linalg.pinv(jacobian.T @ jacobian))[:-1]
    # Where a source's species outweigh the mass that goes with it, either instrument may be off. That is
    # its own error, and no reason to take mass from the others.
    logs = np.maximum(guess[:-1], floor)
    variance = variance + (logs - guess[:-1]) ** 2
    # Mass that no instrument sees goes to whatever varies with it, and no regression can tell.
    if unseen > USUALLY_UNSEEN:
        notes.append(
            f"the instruments see {1 / ratio:.0%} of the mass, so each source's size is uncertain, and may "
            "hold unseen sources"
        )
    factor, alike = np.exp(logs), np.maximum(correlations(g, g), 0) * (1 - np.eye(len(least)))
    traded = (UNSEEN_TRADE * unseen * (1 - least / factor)[:, None] * alike) ** 2
    return MassScale(factor, np.sqrt(variance + (UNSEEN_ERROR * unseen) ** 2), traded, notes)
