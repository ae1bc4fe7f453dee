"""Whether a source looks like its name, by its chemistry and by the gases that no fit has seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aerosource_models.arrays import Vector
from aerosource_models.chemistry import (
    AMMONIUM_GRAMS,
    ANION_GRAMS,
    CRUST,
    gas_formula,
    identify,
    secondary_ions,
    total_rank,
)
from aerosource_models.statistics import correlations

COARSE = "coarse mass"
# What is emitted with a category. Any one of them will do, as they have other sources too.
COMPANIONS = {"traffic": ("NOx", "NO2", "NO", "CO"), "dust": (COARSE,)}
LEAST_PAIRS = 48  # h with both a source and a gas; chosen
FOLLOWS = 0.4  # r from which a source follows its companion; chosen

PRIMARY = "traffic", "dust", "industry"
MOST_SECONDARY = 0.3  # share of sulfate, nitrate and ammonium in one of those; chosen
CRUSTAL_RATIOS = ("Si", "Al"), ("Si", "Fe"), ("Ti", "Fe")
CRUST_FACTOR = 3.0  # by which a soil's ratio may differ from the crust's; chosen
MG_TO_NA = 0.119  # by mass in sea water (Millero et al., 2008)
SEA_FACTORS = 2.0, 1.5  # by which sea salt may have less or more Mg; chosen to hold 21 of 22 French profiles
# Ammonium over the anions, in moles of charge: 1 in a neutral salt, and 0.5 in bisulfate. Margins are chosen.
ION_BALANCE = {"sulfate": (0.45, 1.3), "nitrate": (0.7, 1.3), "chloride": (0.7, 1.3)}


@dataclass(frozen=True)
class ChemicalCheck:
    """A `quantity` of a profile: its `value`, and the `lowest` and `highest` that suit the source's name."""

    quantity: str
    value: float
    lowest: float
    highest: float

    @property
    def passed(self) -> bool:
        return self.lowest <= self.value <= self.highest

    @property
    def shown(self) -> str:
        """The value as text. One with no lower limit is a share."""
        return f"{self.value:.2g}" if self.lowest else f"{self.value:.0%}"

    @property
    def expected(self) -> str:
        """The range as text."""
        return f"{self.lowest:.2g} to {self.highest:.2g}" if self.lowest else f"under {self.highest:.0%}"


def secondary_ion_share(profile: Vector, species: Sequence[str]) -> float:
    """Return the share of sulfate, nitrate and ammonium in a source, or NaN if none of them is measured.

    Sulfur stands in for sulfate where that is not measured.

    Parameters
    ----------
    profile, species
        The µg of each species per µg of the source, and the species' names.
    """
    weights = secondary_ions(species)
    return float(profile @ weights) if weights.any() else np.nan


def chemical_checks(category: str, profile: Vector, species: Sequence[str]) -> list[ChemicalCheck]:
    """Return what chemistry expects of a source of this `category`, as far as the species can tell.

    Parameters
    ----------
    profile, species
        The µg of each species per µg of the source, and the species' names.
    """
    held, ions = _by_formula(profile, species), _by_formula(profile, species, "ion")
    checks = []

    def ratio(among: Mapping[str, float], top: str, bottom: str, lowest: float, highest: float) -> None:
        if top in among and among.get(bottom, 0) > 0:
            value = among[top] / among[bottom]
            checks.append(ChemicalCheck(f"{top}/{bottom} ratio", value, lowest, highest))

    secondary = secondary_ion_share(profile, species)
    if category in PRIMARY and not np.isnan(secondary):
        checks.append(ChemicalCheck("share of sulfate, nitrate and ammonium", secondary, 0, MOST_SECONDARY))
    if category == "dust":
        for top, bottom in CRUSTAL_RATIOS:
            crust = CRUST[top] / CRUST[bottom]
            ratio(held, top, bottom, crust / CRUST_FACTOR, crust * CRUST_FACTOR)
    if category == "sea_salt":
        among = ions if {"Mg", "Na"} <= ions.keys() else held
        ratio(among, "Mg", "Na", MG_TO_NA / SEA_FACTORS[0], MG_TO_NA * SEA_FACTORS[1])
    anions = sum(ions.get(ion, 0) / grams for ion, grams in ANION_GRAMS.items())
    if category in ION_BALANCE and {"NH4", "NO3", "SO4"} <= ions.keys() and anions > 0:
        balance = ions["NH4"] / AMMONIUM_GRAMS / anions
        checks.append(ChemicalCheck("charge ratio of ammonium to anions", balance, *ION_BALANCE[category]))
    return checks


def _by_formula(profile: Vector, species: Sequence[str], kind: str | None = None) -> dict[str, float]:
    """One value for each substance. An element outranks its soluble ion."""
    held: dict[str, float] = {}
    for j in sorted(range(len(species)), key=lambda j: identify(species[j]).kind == "ion"):
        if kind in (None, identify(species[j]).kind):
            held.setdefault(identify(species[j]).formula, float(profile[j]))
    return held


def held_out(columns: Mapping[str, Vector], mass: Vector | None, mass_name: str) -> dict[str, Vector]:
    """Return the series that sources are compared with: each gas by its formula, and PM10 as the coarse mass.

    Parameters
    ----------
    columns
        What the station measures beside its species, by name.
    mass, mass_name
        The mass that the sources add up to, in the unit of any PM10 column.
    """
    series = {}
    for name, values in columns.items():
        if mass is not None and total_rank(name) == total_rank("PM10") != total_rank(mass_name):
            series[COARSE] = values - mass
        else:
            series[gas_formula(name) or name] = values
    return series


def held_out_correlations(contribution: Vector, series: Mapping[str, Vector]) -> dict[str, float]:
    """Return Pearson's r of a source with each of the `held_out` series that shares enough hours with it.

    Parameters
    ----------
    contribution, series
        For the same hours. NaN is missing.
    """
    return {
        name: float(correlations(contribution[:, None], values[:, None])[0, 0])
        for name, values in series.items()
        if (~np.isnan(contribution + values)).sum() >= LEAST_PAIRS and np.nanstd(values) > 0
    }


def best_companion(category: str, r: Mapping[str, float]) -> str | None:
    """Return the companion that a `category` follows best by these `r`, or None if none is measured."""
    return max((each for each in COMPANIONS.get(category, ()) if each in r), key=r.__getitem__, default=None)
