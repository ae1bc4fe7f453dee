"""Which columns of a table `fit` takes for species, and what it says of the others."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from aerosource.analysis.data_table import TableFile
from aerosource.analysis.recipe import Recipe
from aerosource.config import TO_MICROGRAMS
from aerosource.readers.parsing.column_roles import has_another_role, roles_of
from aerosource_models.chemistry import total_rank
from aerosource_models.workbench import OptionError

NAMES_TOLD = 40
LEAST_KNOWN = 3  # species with known names; a table with fewer is of something else, such as hydrocarbons
_HYDROCARBON = re.compile(r"(?i).*[a-z]{3}[aey]nes?|unidentified|t?nm[ho]c")
_CONCENTRATION = re.compile(r"(?i)pp[bmt].?|.*mol/mol|.*m\W{0,3}3")


@dataclass(frozen=True)
class Columns:
    """`mass` is a total that was left out, and can serve as the measured mass."""

    species: list[str]
    left_out: list[str]
    mass: str | None
    notes: list[str]


def in_the_tables_spelling(recipe: Recipe, file: TableFile) -> Recipe:
    """The recipe with its species named as the table names them, and their limits in µg/m³."""

    def own(key: str, name: str) -> str:
        if (found := file.name_of(name)) is None:
            raise OptionError(key, file.lacks(name))
        return found

    def listed(key: str) -> list[str]:
        return list(dict.fromkeys(own(key, name) for name in getattr(recipe, key)))

    limits = {own("detection_limits", name): limit for name, limit in recipe.detection_limits.items()}
    return replace(
        recipe,
        exclude=listed("exclude"),
        include=listed("include"),
        weak=listed("weak"),
        strong=listed("strong"),
        total=recipe.total and own("total", recipe.total),
        detection_limits={name: limit * factor_of(name, file, recipe) for name, limit in limits.items()},
    )


def factor_of(name: str, file: TableFile, recipe: Recipe) -> float:
    """The µg/m³ in one unit of a species' column."""
    return TO_MICROGRAMS.get(file.units.get(name) or recipe.unit or "", 1.0)


def _species_among(unknown: list[str], file: TableFile, recipe: Recipe) -> list[str]:
    """Beside few known species: hydrocarbons and concentrations, and the rest if the recipe says so."""
    if (
        len({re.sub(r"\d+$", "", name) for name in unknown}) == 1 < len(unknown)
    ):  # a series, such as s1 and s2
        return unknown
    evident = [
        name
        for name in unknown
        if _HYDROCARBON.fullmatch(name) or _CONCENTRATION.fullmatch(file.units.get(name, ""))
    ]
    doubtful = [name for name in unknown if name not in evident]
    if recipe.include or not doubtful or (evident and all(name in file.units for name in doubtful)):
        return evident
    if recipe.exclude:
        return unknown
    raise OptionError(
        "rename",
        f"too few columns of {file.path} are known species to tell whether these are: "
        f"{', '.join(doubtful[:NAMES_TOLD])}. Give our names for the species, as in Sulfat=SO4; or name the "
        "species with `include`, or the other columns with `exclude`",
    )


def choose_columns(
    file: TableFile, recipe: Recipe, with_uncertainty: Collection[str], taken: Collection[str]
) -> Columns:
    """The species are those that `init` would take, and those that the recipe asks for.

    To give a column uncertainties is to ask for it too, as EPA's files do for the total mass and for names
    that are not known here. That does not hold for gases, wind, weather and identifiers. Columns that are
    `taken` have a role in the recipe.
    """
    free = [name for name in file.offered if name not in (*recipe.exclude, *taken)]
    roles = roles_of({name: file.offered[name] for name in free}, is_table=True)
    possible = [name for name in free if not has_another_role(name)]
    chosen = {*roles.species, *recipe.include, *recipe.weak, *recipe.strong, recipe.total}
    chosen |= {name for name in possible if name in with_uncertainty and file.offered[name]}
    if len(set(roles.species) - set(roles.unknown)) < LEAST_KNOWN:
        unknown = [name for name in possible if name not in chosen and total_rank(name) is None]
        chosen |= set(_species_among(unknown, file, recipe))
    species = [name for name in free if name in chosen]
    left_out = [name for name in free if name not in chosen]

    mass = roles.single.get("mass")
    mass = mass if mass in left_out and not (recipe.mass or recipe.total or recipe.site) else None
    notes = [f"the column '{name}' holds text, and was left out" for name in file.texts if name not in taken]
    others = [
        f"{name} ({file.units[name]})" if name in file.units else name for name in left_out if name != mass
    ]
    if others:
        if len(others) > NAMES_TOLD:
            others[NAMES_TOLD:] = [f"and {len(others) - NAMES_TOLD} more"]
        notes.append(
            f"not taken for species, and left out: {', '.join(others)}; `include` fits one all the same"
        )
    units = {file.units.get(name) for name in species}
    if foreign := sorted(unit for unit in units if unit and unit not in TO_MICROGRAMS):
        if len(units) > 1:
            notes.append(f"{', '.join(foreign)} cannot be converted, so the sums of species mix units")
    elif None in units and not recipe.unit and units - {None, "ug/m3"}:
        unstated = ", ".join(name for name in species if name not in file.units)
        notes.append(f"taken to be in µg/m³, as they state no unit and `unit` is not given: {unstated}")
    return Columns(species, left_out, mass, [f"{file.path}: {note}" for note in notes])
