"""Match profiles that were fitted freely against the archetypes. The method is this project's own.

A factor of ambient air holds a little of every species, and much of the secondary ions, whatever its source.
So it is compared in the *share of each species that it holds*, above a floor, and at any scale. A wrong name
is worse than none, so the best archetype must be clearly the best, and must account for the factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from aerosource_models.archetypes.catalogue import Archetype, catalogue, substance_of
from aerosource_models.archetypes.prior import FRAGMENT_GAIN, StationPrior
from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.chemistry import compound_mass, identify

# These were tuned on the data of docs/methods/workbench.md.
STRAY_SHARE = 0.1  # of a species, which a factor may hold by accident
DISTORTION = 0.5  # of the logarithm of each entry of a profile, by the factorisation itself
SHARE_ERROR = 0.3  # of the logarithm of a share with that added
FLAT_SPREAD = 0.8  # of the logarithms of the shares of a factor that is no source in particular
INDEPENDENT_FRAGMENTS = 15  # that a spectrum counts as, since its channels err together
LEAST_GAIN, LEAST_MARGIN = -3.0, 3.0  # of a match's `gain`, and of its lead over any other category
PLAUSIBLE = 1.25  # standard deviations above its expected value, up to which a species is the archetype's own
LEAST_MARKER = 0.2  # share of one of the archetype's markers
LEAST_OWN_MASS, MOST_FOREIGN_IONS = 1 / 3, 0.5  # shares of the factor's mass
MOST_FOREIGN_BULK = 0.4  # share of a bulk species, which makes a factor a mixture
LEADING_MARKER = (
    0.75  # of the largest share that it holds of any archetype's marker, which its own must reach
)
MAIN_SHARE = 0.2  # of an archetype's mass, from which a species is its own whatever else it marks
MOST_PARTS_TRIED = 3  # best matches, among which the two parts of a mixture are looked for; chosen
STEPS = 12  # of Gauss-Newton; chosen
SCALE_SPREAD = 3.0  # of the logarithm of the scale, around that which a marker gives: as good as free
SECONDARY = "SO4", "NO3", "NH4"
BULK = "SO4", "NO3", "OC", "EC"
TAILS = 50  # degrees of freedom of a departure from the archetype


@dataclass(frozen=True)
class Match:
    """How well an archetype describes a factor.

    Attributes
    ----------
    archetype
        The archetype.
    gain
        Twice the logarithm of its evidence, over that of a factor which holds all species alike.
    own
        The share of each species that the factor holds, as far as the archetype accounts for it.
    """

    archetype: Archetype
    gain: float
    own: Vector


def match_archetypes(
    species: Sequence[str],
    shares: Matrix,
    means: Vector,
    counted: Vector,
    telling: Mask,
    archetypes: Sequence[Archetype] | None = None,
) -> list[Archetype | None]:
    """Return the archetype that each factor is, or None for a mixture and for what the catalogue lacks.

    Parameters
    ----------
    species
        The species' names.
    shares
        Factors × species: the share of each species that each factor holds.
    means
        Each species' mean over all factors, in one unit of mass.
    counted
        What each species adds to the mass (see `counted_once`).
    telling
        The species that count as evidence.
    archetypes
        Those to try. By default the whole catalogue.
    """
    matcher, used = _matcher(species, means, counted, telling, archetypes)
    return [matcher.archetype_of(held) if matcher else None for held in shares[:, used]]


def match_mixtures(
    species: Sequence[str],
    shares: Matrix,
    means: Vector,
    counted: Vector,
    telling: Mask,
    archetypes: Sequence[Archetype] | None = None,
) -> list[list[Archetype]]:
    """Return for each factor the archetype that it is, or the two that it is a mixture of, or none.

    Parameters
    ----------
    species, shares, means, counted, telling, archetypes
        As for `match_archetypes`.
    """
    matcher, used = _matcher(species, means, counted, telling, archetypes)
    return [matcher.parts_of(held) if matcher else [] for held in shares[:, used]]


def _matcher(
    species: Sequence[str],
    means: Vector,
    counted: Vector,
    telling: Mask,
    archetypes: Sequence[Archetype] | None,
) -> tuple["_Matcher | None", Indices]:
    used = np.flatnonzero((means > 0) & telling)
    names = [species[j] for j in used.tolist()]
    masses = (means * counted * compound_mass(species))[used]
    if not masses.any():
        return None, used
    tried = catalogue() if archetypes is None else archetypes
    return _Matcher(names, means[used] / masses.sum(), masses, tried), used


class _Matcher:
    """For species with these `levels`, as shares of the mass, and these `masses` of their compounds."""

    def __init__(
        self, species: Sequence[str], levels: Vector, masses: Vector, archetypes: Sequence[Archetype]
    ) -> None:
        self._levels, self._masses, self._archetypes = levels, masses, archetypes
        self._station = StationPrior(species, ["table"] * len(species), levels)
        self._substances = np.array([substance_of(name) for name in species])
        self._listed = self._among([name for each in (*catalogue(), *archetypes) for name in each.profile])
        self._markers = self._among(
            [name for each in archetypes for name in each.markers if name not in BULK]
        )
        self._fragments = fragments = np.array([identify(name).kind == "fragment" for name in species])
        self._weights = np.where(fragments, min(INDEPENDENT_FRAGMENTS / max(fragments.sum(), 1), 1), 1)

    def archetype_of(self, held: Vector) -> Archetype | None:
        return self._clear_best(held, self._matches(held))

    def _matches(self, held: Vector) -> list[Match]:
        """The best first."""
        if not (held >= LEAST_MARKER).any():
            return []
        flat = self._fit(held, np.full(len(held), np.log(held.mean())), FLAT_SPREAD * np.eye(len(held)))[0]
        matches = filter(None, (self._match(held, each, flat) for each in self._archetypes))
        return sorted(matches, key=lambda each: -each.gain)

    def _clear_best(self, held: Vector, matches: Sequence[Match]) -> Archetype | None:
        if not matches:
            return None
        best = matches[0]
        rivals = [
            each.gain + LEAST_MARGIN for each in matches if each.archetype.category != best.archetype.category
        ]
        clear = best.gain >= max([LEAST_GAIN, *rivals])
        return best.archetype if clear and not self._is_mixture(held, best) else None

    def parts_of(self, held: Vector) -> list[Archetype]:
        """A factor is a mixture of two archetypes if, shared out between them, each part is clearly one."""
        matches = self._matches(held)
        if whole := self._clear_best(held, matches):
            return [whole]
        for first, second in combinations(matches[:MOST_PARTS_TRIED], 2):
            if first.archetype.category == second.archetype.category:
                continue
            part = held * (first.own + 1e-9) / (first.own + second.own + 2e-9)
            found = self.archetype_of(part), self.archetype_of(held - part)
            if found[0] is first.archetype and found[1] is second.archetype:
                return [first.archetype, second.archetype]
        return []

    def _among(self, substances: Sequence[str]) -> Mask:
        return np.isin(self._substances, substances)

    def _match(self, held: Vector, archetype: Archetype, flat: float) -> Match | None:
        """None unless the factor holds one of the archetype's markers. `flat` is the cost of no source."""
        markers = self._among(archetype.markers) & (held >= LEAST_MARKER)
        if not markers.any():
            return None
        prior = self._station.of(archetype)
        expected = prior.mean - np.log(self._levels)
        directions = np.hstack(
            [prior.directions, np.diag(np.where(self._fragments, FRAGMENT_GAIN, DISTORTION))]
        )
        scales = np.unique(np.round(np.log(held[markers]) - expected[markers]))
        cost, fitted, scaled = min(
            (self._fit(held, expected + each, directions) for each in scales), key=lambda each: each[0]
        )
        if fitted[markers].max() < LEAST_MARKER:
            return None
        carbon = (self._among(["OC"]) | self._fragments) * self._masses
        most = scaled * np.exp(PLAUSIBLE * np.linalg.norm(prior.directions, axis=1))
        if scaled @ carbon > 0.5 * scaled @ self._masses:  # a source of organics is no larger than they are
            most = most * min(float(held @ carbon / (scaled @ carbon)), 1)
        else:  # its markers set its scale
            most = np.where(markers, np.maximum(most, fitted), most)
        return Match(archetype, flat - cost, np.minimum(held, most))

    def _is_mixture(self, held: Vector, match: Match) -> bool:
        markers, foreign, mass = self._among(match.archetype.markers), held - match.own, held @ self._masses
        secondary = self._among(SECONDARY)
        # Stray carbon swamps the mass of any small factor, so it does not count.
        stray = np.minimum(foreign, STRAY_SHARE) * self._among(["OC", "EC"]) @ self._masses
        if match.own @ self._masses < LEAST_OWN_MASS * (mass - stray):
            return True
        if (foreign * secondary) @ self._masses > MOST_FOREIGN_IONS * mass:
            return True
        # Sulfate and nitrate form in the air, so no primary source holds much of either.
        if (np.where(secondary & ~markers, held, foreign)[self._among(BULK)] >= MOST_FOREIGN_BULK).any():
            return True
        main = self._among(
            [name for name, (share, _) in match.archetype.profile.items() if share >= MAIN_SHARE]
        )
        if held[markers].max() < LEADING_MARKER * (held * (self._markers & ~main)).max():
            return True
        # A factor is not named for its own species while it holds more of a tracer that the archetype lacks.
        return bool((foreign * self._listed).max() > match.own.max())

    def _fit(self, held: Vector, expected: Vector, directions: Matrix) -> tuple[float, Vector, Vector]:
        """Return −2·log of the evidence, the fitted shares, and the expected ones at the fitted scale."""
        design = np.column_stack([directions, np.full(len(held), SCALE_SPREAD)])
        departures, target, weights = np.zeros(design.shape[1]), np.log(held + STRAY_SHARE), self._weights
        others = ~self._fragments  # all organics hold all fragments, so theirs is no background
        background = others * min(float(np.median(held[others])) if others.any() else 0, STRAY_SHARE)
        for _ in range(STEPS):
            fitted = np.exp(expected + design @ departures)
            residuals = (target - np.log(fitted + background + STRAY_SHARE)) / SHARE_ERROR
            slope = design * (fitted / (fitted + background + STRAY_SHARE) / SHARE_ERROR)[:, None]
            of_values, of_prior = (
                weights * (TAILS + 1) / (TAILS + residuals**2),
                (TAILS + 1) / (TAILS + departures**2),
            )
            curvature = (slope.T * of_values) @ slope + np.diag(of_prior)
            step = np.linalg.solve(curvature, slope.T @ (of_values * residuals) - of_prior * departures)
            departures = departures + step / max(np.abs(design @ step).max(), 1)
        cost = (TAILS + 1) * (
            weights @ np.log1p(residuals**2 / TAILS) + np.log1p(departures**2 / TAILS).sum()
        )
        cost += np.linalg.slogdet(curvature)[1] - np.log(of_prior).sum()
        return float(cost), fitted, np.exp(expected + design[:, -1] * departures[-1])
