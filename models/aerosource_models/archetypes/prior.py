"""What the archetypes say about the profiles of one station's species, before any data are seen.

The logarithm of a profile is its archetype's, plus independent normal departures along some directions:
one for each substance, one for all markers together, and those in which mass spectra vary. The instruments'
calibration moves all profiles alike. Heavier tails would let a source become what it is not called.
The method is this project's own.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from aerosource_models.archetypes.catalogue import Archetype, spectra_at, substance_of
from aerosource_models.arrays import Matrix, Vector
from aerosource_models.chemistry import FOSSIL_BC, SOLID_FUEL_BC, SULFATE_PER_SULFUR, identify, secondary_ions

# All spreads are standard deviations of a logarithm. They were tuned on the data of docs/validation.md.
UNLISTED_SHARE, UNLISTED_SPREAD = 0.05, 1.2  # of its share of the station's mass, for a species not listed
STOICHIOMETRIC = 0.3  # a spread up to which a value is fixed by chemistry
DILUTION = 0.5  # share of a marker's spread that all markers have in common, so that their ratios vary less
SOLUBILITY_SPREAD = 0.35  # between an element and its ion
SECOND_VIEW_SPREAD = 0.05  # between two other measurements of one substance
MARKER_FRAGMENTS = 43, 44, 55, 57, 60  # m/z by which the classes of spectra are defined
MARKER_FRAGMENT_SPREAD = 0.15
# Of the other fragments, and of the depth of a spectrum's valleys. An analyst leaves oxidised organics free.
PRIMARY_SPREADS, OXIDISED_SPREADS = (0.5, 0.15), (1.0, 0.3)
VALLEY_BELOW = 0.02  # share of the organics
SPECTRUM_VARIATION = 0.6  # share of the variation among published spectra that the data may explain away
TRANSMISSION_SPREAD = 0.7  # of m/z 115 against those up to 60; ion optics differ, and so do sources
INSTRUMENT_GAIN, SPECIES_GAIN = 0.12, 0.08
SPECTROMETER_GAIN, FRAGMENT_GAIN = 0.3, 0.25  # a spectrometer's collection efficiency is often assumed
FREE_SPREAD = 1.0  # of a free source, around the pattern in which it was found
PART_SPREAD = 0.7  # of a minor part of a substance
# Species that are a part of one that the catalogue has, or that keep a known ratio to it.
PART_OF = {
    FOSSIL_BC: "EC",
    SOLID_FUEL_BC: "EC",
    "arabitol": "polyols",
    "mannitol": "polyols",
    "galactosan": "mannosan",
}
# The share of a source that sulfate, nitrate and ammonium may make up, or else so many times the archetype's.
MOST_SECONDARY, SECONDARY_GROWTH = 0.24, 1.5


@dataclass(frozen=True, eq=False)
class SourcePrior:
    """One source's prior.

    Attributes
    ----------
    archetype
        None for a free source.
    mean
        The logarithm of the expected profile, in µg of each species per µg of the source.
    directions
        Species × departures, at one standard deviation.
    share
        The source's typical share of the mass.
    most_secondary
        The share of it that sulfate, nitrate and ammonium may make up. The same weather traps them together
        with every other source, so a fit would hand them on to those.
    tether
        2 × species, if the profile is already known: its logarithms, at which a fit starts, and the
        standard deviation by which each may leave them. That may be infinite.
    """

    archetype: Archetype | None
    mean: Vector
    directions: Matrix
    share: float
    most_secondary: float
    tether: Matrix | None = None


class StationPrior:
    """Makes the priors of sources for one table.

    Parameters
    ----------
    species, instruments
        Each column's name, and that of its instrument.
    shares
        Each species' mean, as a share of the mean mass.
    """

    def __init__(self, species: Sequence[str], instruments: Sequence[str], shares: Vector) -> None:
        self.species, self._shares = species, shares
        self._identities = [identify(name) for name in species]
        self.secondary = secondary_ions(species)
        self._fragments = np.array([each.kind == "fragment" for each in self._identities])
        self._mz = np.array(
            [int(each.formula[2:]) for each in self._identities if each.kind == "fragment"], int
        )
        self._spectra = spectra_at(self._mz.tolist())
        self._transmission = self._on_fragments(TRANSMISSION_SPREAD * np.clip(self._mz - 60, 0, 110) / 55)
        of_instruments = [
            own * (SPECTROMETER_GAIN if self._fragments[own].any() else INSTRUMENT_GAIN)
            for own in (np.array(instruments) == name for name in sorted(set(instruments)))
        ]
        of_species = np.diag(np.where(self._fragments, FRAGMENT_GAIN, SPECIES_GAIN))
        calibration = np.column_stack([*of_instruments, self._transmission, of_species])
        self.calibration: Matrix = calibration @ calibration.T  # the covariance that all sources share

    def of(self, archetype: Archetype) -> SourcePrior:
        """Return the prior of a source of this kind."""
        count = len(self.species)
        mean, spread, dilution = np.zeros(count), np.zeros(count), np.zeros(count)
        by_substance = defaultdict(list)
        factors = self._per_substance(archetype)
        for j, name in enumerate(self.species):
            substance = "OC" if self._fragments[j] else PART_OF.get(substance_of(name), substance_of(name))
            expected = self._listed(archetype, substance, self._identities[j].kind == "ion")
            if expected:
                mean[j], spread[j] = np.log(expected[0] * factors[j]), expected[1]
            else:
                mean[j], spread[j] = np.log(UNLISTED_SHARE * self._shares[j]), UNLISTED_SPREAD
            if substance in archetype.markers and spread[j] > STOICHIOMETRIC:
                dilution[j] = DILUTION * spread[j]
            by_substance[substance].append(j)
        own, shared = np.zeros(count), np.zeros((len(by_substance), count))
        for row, (substance, columns) in zip(shared, by_substance.items(), strict=True):
            row[columns] = np.sqrt(spread[columns] ** 2 - dilution[columns] ** 2)
            if len(columns) > 1:
                partly_soluble = substance in ("K", "Ca", "Mg", "Na") and row.max() > STOICHIOMETRIC
                own[columns] = SOLUBILITY_SPREAD if partly_soluble else SECOND_VIEW_SPREAD
        for j, each in enumerate(self._identities):
            if each.formula in PART_OF:  # the smaller the part, the less is known of it
                own[j] = PART_SPREAD * max(1 - factors[j], 0.1)
        of_spectrum, own[self._fragments] = self._spectrum(archetype.spectrum)
        directions = np.vstack([shared, np.diag(own), dilution, *of_spectrum])
        most = max(MOST_SECONDARY, SECONDARY_GROWTH * float(np.exp(mean) @ self.secondary))
        return SourcePrior(archetype, mean, directions[directions.any(axis=1)].T, archetype.share, most)

    def surprise(self, source: SourcePrior, profile: Vector) -> float:
        """Return −2 times the logarithm of a `profile`'s density under a source's prior, but for a constant.

        Of a spectrum only the fragments that define the classes count, as an analyst would judge it.
        """
        telling = ~self._fragments
        telling[self._fragments] = np.isin(self._mz, MARKER_FRAGMENTS)
        departure = (np.log(profile) - source.mean)[telling]
        covariance = (source.directions @ source.directions.T + self.calibration)[np.ix_(telling, telling)]
        return float(departure @ np.linalg.solve(covariance, departure) + np.linalg.slogdet(covariance)[1])

    def free(self, profile: Vector, share: float) -> SourcePrior:
        """Return the prior of a source that no archetype fits, around a first `profile` in µg per µg."""
        mean = np.log(np.maximum(profile, UNLISTED_SHARE * self._shares))
        most = SECONDARY_GROWTH * max(MOST_SECONDARY, float(np.exp(mean) @ self.secondary))
        return SourcePrior(None, mean, FREE_SPREAD * np.eye(len(mean)), share, most)

    def unseen(self, share: float) -> SourcePrior:
        """Return the prior of mass that the mass monitor sees, and no other instrument."""
        return SourcePrior(None, np.log(1e-6 * self._shares), 0.01 * np.eye(len(self._shares)), share, 1)

    def _spectrum(self, kind: str) -> tuple[list[Vector], Vector]:
        """The directions in which a class of spectra varies, and each fragment's spread beyond those."""
        spread, contrast = OXIDISED_SPREADS if kind.endswith("OOA") else PRIMARY_SPREADS
        valleys = contrast * np.minimum(self._spectra.classes[kind] - np.log(VALLEY_BELOW), 0)
        directions = [
            self._on_fragments(each) for each in (valleys, *SPECTRUM_VARIATION * self._spectra.directions)
        ]
        least = np.where(np.isin(self._mz, MARKER_FRAGMENTS), MARKER_FRAGMENT_SPREAD, spread)
        return [self._transmission, *directions], np.hypot(SPECTRUM_VARIATION * self._spectra.rest, least)

    def _per_substance(self, archetype: Archetype) -> Vector:
        """The µg of each species that come with a µg of its substance."""
        known = {"S": 1 / SULFATE_PER_SULFUR, "Org": archetype.organic_ratio}
        known |= {SOLID_FUEL_BC: archetype.solid_fuel, FOSSIL_BC: 1 - archetype.solid_fuel}
        known |= {"arabitol": 0.5, "mannitol": 0.5, "galactosan": 0.4}
        factors = np.array([known.get(each.formula, 1.0) for each in self._identities])
        factors[self._fragments] = archetype.organic_ratio * np.exp(self._spectra.classes[archetype.spectrum])
        return factors

    @staticmethod
    def _listed(archetype: Archetype, substance: str, is_ion: bool) -> Sequence[float] | None:
        """An element and its soluble part stand in for each other."""
        total, soluble = archetype.profile.get(substance), archetype.profile.get(f"{substance}+")
        return (soluble or total) if is_ion else (total or soluble)

    def _on_fragments(self, values: Vector) -> Vector:
        whole = np.zeros(len(self.species))
        whole[self._fragments] = values
        return whole


def joint_precision(sources: Sequence[SourcePrior], calibration: Matrix) -> Matrix:
    """Return the inverse covariance of all logarithms, source after source.

    `calibration` is species × species: the covariance that all sources share.
    """
    own = [np.linalg.inv(each.directions @ each.directions.T) for each in sources]
    stacked = np.vstack(own)
    return scipy.linalg.block_diag(*own) - stacked @ np.linalg.solve(
        np.linalg.inv(calibration) + sum(own), stacked.T
    )
