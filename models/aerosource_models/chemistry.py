"""What a species' name says about it, and how much mass it stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from aerosource_models.arrays import Mask, Matrix, Vector

ELEMENTS = (  # noqa: SIM905
    "Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Rb Sr Y Zr Nb Mo Ru Rh Pd Ag Cd "
    "In Sn Sb Te I Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi "
    "Th Pa U"
).split()
IONS = ("Na", "NH4", "K", "Mg", "Ca", "F", "Cl", "NO2", "NO3", "PO4", "SO4")
_WORDS = {
    "aluminium": "Al", "aluminum": "Al", "ammonium": "NH4", "antimony": "Sb", "arsenic": "As", "barium": "Ba",
    "bismuth": "Bi", "bromine": "Br", "cadmium": "Cd", "calcium": "Ca", "chl": "Cl-", "chloride": "Cl-",
    "chlorine": "Cl", "chromium": "Cr", "copper": "Cu", "iron": "Fe", "lead": "Pb", "magnesium": "Mg",
    "manganese": "Mn", "nickel": "Ni", "nitrate": "NO3", "potassium": "K", "selenium": "Se", "silicon": "Si",
    "sodium": "Na", "strontium": "Sr", "sulfate": "SO4", "sulphate": "SO4", "sulfur": "S", "sulphur": "S",
    "titanium": "Ti", "vanadium": "V", "zinc": "Zn", "cobalt": "Co", "fluoride": "F-", "mercury": "Hg",
    "molybdenum": "Mo", "nitrite": "NO2-", "phosphate": "PO4", "phosphorus": "P", "rubidium": "Rb",
    "silver": "Ag", "thallium": "Tl", "tin": "Sn", "zirconium": "Zr", "caesium": "Cs", "cerium": "Ce",
    "cesium": "Cs", "gallium": "Ga", "germanium": "Ge", "gold": "Au", "indium": "In", "lanthanum": "La",
    "niobium": "Nb", "palladium": "Pd", "scandium": "Sc", "tungsten": "W", "yttrium": "Y",
}  # fmt: skip
FOSSIL_BC, SOLID_FUEL_BC = BLACK_CARBON_PARTS = "BCff", "BCwb"
_BLACK_CARBON = "(e?bc|ec|(equivalent )?black carbon)"
_FUELS = {
    FOSSIL_BC: "(ff|lf|tr|traffic|fossil([ -]?fuels?)?|liquid([ -]?fuels?)?)",
    SOLID_FUEL_BC: "(wb|bb|sf|(wood|biomass)([ -]?burning)?|solid([ -]?fuels?)?)",
}
_CARBON = {
    "OC": r"(.* )?oc\*?|organic carbon",
    "Org": r"org|oa|om|(total )?organics?|organic mass",
    "EC": r"(.* )?(ec|e?bc)|e?bc6|(elemental|(equivalent )?black) carbon",  # BC6: an AE33's 880 nm
}
# Single organic compounds that mark a source. Polyols are the sum of arabitol, mannitol and sorbitol.
_MARKERS = {
    "levoglucosan": "la?evoglucosane?|levo|lvg", "mannosan": "mannosane?", "galactosan": "galactosane?",
    "polyols": "polyols?|sugar alcohols", "arabitol": "(d-)?arabi(ni)?tol", "mannitol": "(d-)?mannitol",
    "msa": "msa-?|methane? ?sul(f|ph)on(ate|ic acid)", "cholesterol": "cholesterol",
}  # fmt: skip
_GASES = {
    "NOx": "nitrogen oxides( as nitrogen dioxide)?", "NO": "nitric oxide|nitrogen monoxide",
    "NO2": "nitrogen dioxide", "CO": "carbon monoxide", "SO2": "sul(f|ph)ur dioxide", "O3": "ozone",
    "NH3": "ammonia", "HCl": "hydrochloric acid", "HNO2": "hono|nitrous acid", "HNO3": "nitric acid",
    "HF": "hydrogen fluoride|hydrofluoric acid",
}  # fmt: skip
# Measures of carbon, and an ion's parts from sea salt and not, that add nothing to a sum which has these.
_WITHIN = {"oc[1-4]|op|pyc|wsoc|wioc|poc|soc": {"OC"}, "ec[1-4]": {"EC"}, "tc|total carbon": {"OC", "EC"}}
_WITHIN |= {
    rf"n?ss[-_ ]?({name})[-+^ 2]*|({name})[-+^ 2]*[_ (]*n?ss\)?": {formula}
    for formula, name in {"SO4": "so4|sul(f|ph)ate", "K": "k", "Ca": "ca", "Mg": "mg"}.items()
}
_TOTALS = (r"pm2[.,p]?5", "pm10", "pm1", "(total)?mass")
SULFATE_PER_SULFUR = 96.06 / 32.06  # g/g, from the molar masses
AMMONIUM_GRAMS = 18.04  # g for each mole of charge
ANION_GRAMS = {"NO3": 62.0, "SO4": 48.03, "Cl": 35.45}  # g for each mole of charge
# Weight percent of the upper continental crust, from the oxides in Rudnick and Gao (2003).
CRUST = {"Si": 31.1, "Al": 8.15, "Fe": 3.92, "Ca": 2.57, "K": 2.32, "Ti": 0.384, "Ba": 0.0628, "Sr": 0.032}
# g of the common compound for each g measured: Al₂O₃, SiO₂, CaO, TiO₂, Fe₂O₃ and sulfate by stoichiometry,
# and organic matter by a chosen OM/OC of 1.6. It is only a first estimate for the regression on the mass.
COMPOUND_MASS = {
    "Al": 1.89,
    "Si": 2.14,
    "Ca": 1.40,
    "Ti": 1.67,
    "Fe": 1.43,
    "S": SULFATE_PER_SULFUR,
    "OC": 1.6,
}

Kind = Literal["element", "ion", "carbon", "marker", "fragment", "other"]


@dataclass(frozen=True)
class Identity:
    """What a species is, however its name is written.

    Attributes
    ----------
    formula
        The same for each way of writing or measuring one substance: "K" for K, K+ and Potassium. A
        fragment's is like "mz60". A name that is not recognised stands for itself.
    kind
        Element, ion, carbon (OC, total organics, EC, or a part of black carbon: "BCff" from fossil fuel and
        "BCwb" from solid fuel), organic marker (such as "levoglucosan"), fragment of a mass spectrum, or
        other.
    order
        A key that sorts species by kind, and elements by atomic number.
    """

    formula: str
    kind: Kind
    order: int


@cache
def identify(name: str) -> Identity:
    """Recognise a species by its name.

    Parameters
    ----------
    name
        As an instrument or a network writes it, without a unit: "Fe", "SO4 2-", "m/z 60" or "Black carbon".
    """
    text = _plain(name)
    # IMPROVE marks the fine fraction with an f, as in "FEf" or "SO4f:Value".
    fine = None if text in ELEMENTS else re.fullmatch(r"([A-Z]{1,3}\d?)f(?i:[:_]val(ue)?)?", text)
    # Networks say which particles they mean, and "potassium in PM2.5" is their name for the ion.
    folded, ionic = re.subn(r" in pm[\d.]+$", "", (fine[1] if fine else text).casefold().replace("_", " "))
    folded = re.sub(r" \(pm[\d.]+\)$| pm[\d.]+ (lc|stp)( to[rt])?$", "", folded)
    if fragment := re.fullmatch(r"(?:(?:m/?z|amu) ?| ?(?=\d\d))(\d{1,3})(?:\.0)?", folded):
        return Identity(f"mz{int(fragment[1])}", "fragment", 1000 + int(fragment[1]))
    for rank, (formula, fuel) in enumerate(_FUELS.items()):
        if re.fullmatch(rf"{_BLACK_CARBON}[ ,.(-]*{fuel}\)?|{fuel}[ -]?{_BLACK_CARBON}", folded):
            return Identity(formula, "carbon", 210 + rank)
    for rank, (formula, pattern) in enumerate(_CARBON.items()):
        if re.fullmatch(pattern, folded):
            return Identity(formula, "carbon", 200 + rank)
    for rank, (formula, pattern) in enumerate(_MARKERS.items()):
        if re.fullmatch(pattern, folded):
            return Identity(formula, "marker", 300 + rank)
    stem = re.sub(r"^total | total$| ion$", "", folded)
    stem = _WORDS.get(stem, stem).casefold()
    for rank, formula in enumerate(IONS):
        charged = re.fullmatch(rf"{formula.casefold()}[ ^]?[({{]?([23]?[-+]+|[-+][23])[)}}]?", stem)
        bare = stem == formula.casefold() and (
            formula in ("NH4", "NO3", "PO4", "SO4") or ionic or folded.endswith(" ion")
        )
        if charged or bare:
            return Identity(formula, "ion", 100 + rank)
    if stem.capitalize() in ELEMENTS and text not in _GASES:
        return Identity(stem.capitalize(), "element", ELEMENTS.index(stem.capitalize()))
    return Identity(text, "other", 5000)


def _plain(name: str) -> str:
    return re.sub("[−–]", "-", " ".join(unicodedata.normalize("NFKC", name).split()))


@cache
def gas_formula(name: str) -> str | None:
    """Return the formula of a gas that stations measure beside particles, or None for any other name.

    Parameters
    ----------
    name
        A formula or an English name, such as "NO2" or "nitrogen dioxide". "Co" is cobalt.
    """
    folded = _plain(name).casefold().replace("_", " ").removeprefix("gaseous ")
    gases = (gas for gas, words in _GASES.items() if re.fullmatch(f"{gas.casefold()}|{words}", folded))
    return None if name in ELEMENTS else next(gases, None)


@cache
def total_rank(name: str) -> int | None:
    """Return the order of preference of a name for the total particle mass, or None for any other name.

    Parameters
    ----------
    name
        A column's name, with or without its unit. PM2.5 has rank 0; then come PM10, PM1 and "mass".
    """
    folded = re.sub(r"[ _]|[(\[][nuμm]g.*", "", _plain(name).casefold())
    ranks = (
        i for i, size in enumerate(_TOTALS) if re.fullmatch(rf"{size}(mass|particulatematter.*)?", folded)
    )
    return next(ranks, None)


def counted_once(names: Sequence[str], inlets: Sequence[str | None]) -> Vector:
    """Return 1 for each species that adds to the measured mass, and 0 for one that would count it twice.

    Sulfate outranks sulfur, an element outranks its soluble ion, total organics outrank OC, and OC
    outranks the organic spectrum and single markers. EC or black carbon outranks the two parts of black
    carbon, which otherwise count together. OC and EC outrank their fractions, and together total carbon.

    Parameters
    ----------
    names
        The species.
    inlets
        The size cut of each, such as "PM2.5", or None if unknown. Two species behind inlets that are known
        to differ both count.
    """
    identities = [identify(name) for name in names]

    def substance(identity: Identity) -> str:
        if identity.kind in ("fragment", "marker") or identity.formula in ("OC", "Org"):
            return "organics"
        return {"S": "SO4", FOSSIL_BC: "EC", SOLID_FUEL_BC: "EC"}.get(identity.formula, identity.formula)

    def rank(i: int) -> int:
        formula, kind = identities[i].formula, identities[i].kind
        of_kind = {"ion": 1, "fragment": 2, "marker": 4 if formula in ("arabitol", "mannitol") else 3}
        return {"SO4": 0, "OC": 1, "S": 1, FOSSIL_BC: 1, SOLID_FUEL_BC: 1}.get(formula, of_kind.get(kind, 0))

    ranks = [rank(i) for i in range(len(names))]

    def outranks(i: int, j: int) -> bool:
        one, other = identities[i], identities[j]
        if len({inlets[i], inlets[j]} - {None}) > 1:
            return False
        if one.kind == other.kind == "marker" and one.formula != other.formula:
            return one.formula == "polyols" and ranks[i] < ranks[j]
        # Of equals, only a second measurement of the same thing is left out. A spectrum counts whole.
        repeated = one.formula == other.formula and one.kind != "fragment" and i < j
        return ranks[i] < ranks[j] or (ranks[i] == ranks[j] and repeated)

    alike = defaultdict(list)
    for i, identity in enumerate(identities):
        alike[substance(identity)].append(i)
    outranked = {j for some in alike.values() for j in some if any(outranks(i, j) for i in some)}
    held = {"OC" if each.formula == "Org" else each.formula for each in identities}
    repeats = [
        any(
            held >= wholes and re.fullmatch(part, _plain(name).casefold()) for part, wholes in _WITHIN.items()
        )
        for name in names
    ]
    return np.array([not (repeats[j] or j in outranked) for j in range(len(names))], dtype=float)


def may_be_absent(names: Sequence[str]) -> Mask:
    """Return, for each of the species in `names`, whether a source may hold none of it.

    A source lacks most elements and ions altogether, but all organics give all fragments of a spectrum.
    """
    return np.array([identify(name).kind != "fragment" for name in names])


def compound_mass(names: Sequence[str]) -> Vector:
    """Return, for each of the species in `names`, the µg of compound that come with a µg of it.

    That includes what is not measured, such as the oxygen of an oxide. It is 1 for an ion.
    """
    identities = [identify(name) for name in names]
    return np.array(
        [1.0 if each.kind == "ion" else COMPOUND_MASS.get(each.formula, 1.0) for each in identities]
    )


def secondary_ions(names: Sequence[str]) -> Vector:
    """Return the µg of sulfate, nitrate and ammonium that a µg of each species adds to a source."""
    secondary = [identify(name).formula in ("SO4", "S", "NO3", "NH4") for name in names]
    return secondary * counted_once(names, [None] * len(names)) * compound_mass(names)


def ammonium_excess(names: Sequence[str], values: Matrix) -> float:
    """Return the median ratio of ammonium to nitrate, sulfate and chloride, in moles of charge.

    Particles cannot hold much more than 1. A higher ratio means a high blank, or ammonia that passed the
    denuder.

    Parameters
    ----------
    names
        The species.
    values
        Hours × species, in one unit of mass concentration.

    Returns
    -------
    float
        The ratio, or NaN if ammonium, nitrate or sulfate is not measured.
    """
    at = {identify(name).formula: j for j, name in enumerate(names) if identify(name).kind == "ion"}
    if not {"NH4", "NO3", "SO4"} <= at.keys():
        return np.nan
    anions = sum(values[:, at[ion]] / grams for ion, grams in ANION_GRAMS.items() if ion in at)
    known = ~np.isnan(values[:, at["NH4"]]) & (anions > 0)
    return (
        float(np.median(values[known, at["NH4"]] / AMMONIUM_GRAMS / np.asarray(anions)[known]))
        if known.any()
        else np.nan
    )
