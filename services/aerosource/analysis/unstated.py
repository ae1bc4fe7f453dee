"""What a table for `fit` does not state, and what would make its numbers wrong if it were guessed."""

import re

from aerosource.analysis.data_table import TableFile
from aerosource.analysis.recipe import Recipe
from aerosource.config import TO_MICROGRAMS
from aerosource.readers.parsing.column_roles import MOST_ELEMENT, roles_of
from aerosource.readers.parsing.names import loose, normalised
from aerosource_models.chemistry import identify
from aerosource_models.workbench import OptionError

MOST_OF_BULK = 2  # one element's median over the sum of those of ions and carbon, in one unit; chosen
# The words of a heading that says only that its column holds times.
_PLAIN_TIME = re.compile(
    r"(?i)date|time|stamp|year|month|day|hour|min(ute)?|hr|yr|mon|sampl(e|ing)|local|standard|iso|utc|gmt"
    r"|(?<![a-z])([a-z]{1,2}[sd]t|[wce]et|lt|of|and|[ymdhs]+)(?![a-z])|[\W\d_]"
)


def settle_units(file: TableFile, recipe: Recipe) -> None:
    """Give `element_unit` to the elements that state none, or refuse a table that is hardly all in µg/m³."""
    species = roles_of(file.offered, is_table=True).species
    elements = [name for name in species if identify(name).kind == "element" and name not in file.units]
    if recipe.element_unit and file.is_long:
        raise OptionError("element_unit", "a table in long form states its units in a column named unit")
    if recipe.element_unit:
        file.set_units(dict.fromkeys(elements, recipe.element_unit))
    if recipe.unit or recipe.element_unit:
        return
    if file.title_unit:
        raise OptionError(
            "unit",
            f"the title of {file.path} names {file.title_unit}, but no column does; give the species' unit, "
            "or with `element_unit` that of the elements alone",
        )
    bulk = [name for name in species if identify(name).kind in ("ion", "carbon")]
    elements = [name for name in elements if name not in recipe.exclude]
    if file.is_long or not (elements and bulk):
        return
    levels = file.levels([*elements, *bulk])
    highest = max(elements, key=lambda name: levels.get(name, 0))
    total = sum(levels.get(name, 0) * TO_MICROGRAMS.get(file.units.get(name, ""), 1) for name in bulk)
    if levels.get(highest, 0) > max(MOST_ELEMENT, MOST_OF_BULK * total):
        raise OptionError(
            "element_unit",
            f"in {file.path}, {highest} is typically {levels[highest]:.4g}, and the ions and carbon together "
            f"{total:.3g}, so the elements seem to be in ng/m3; give their unit",
        )


def check_stamps(samples: TableFile, site: TableFile | None, recipe: Recipe) -> None:
    """Refuse times that may be starts or ends, if that would shift the samples, or the site against them.

    A site's table whose heading says nothing has the recipe's `stamp`.
    """
    tables = {"stamp": (samples, site)} | ({"site_stamp": (site, samples)} if site else {})
    for key, (file, other) in tables.items():
        if file.stamp:
            continue
        question = f"say whether the times in {file.path} are the start or the end"
        if file.hours_run_from_1_to_23 and not recipe.stamp:
            raise OptionError(key, f"the hours run from 1 to 23, with no 0 or 24, so {question}")
        heading = file.time_heading
        differs = other and other.time_heading and loose(heading) != loose(other.time_heading)
        if differs and _PLAIN_TIME.sub("", normalised(heading)):
            raise OptionError(
                key, f"the heading '{heading}' is not understood, and is not the other table's, so {question}"
            )
    if site and samples.stamp == "end" and not (site.stamp or recipe.stamp):
        raise OptionError(
            "site_stamp",
            f"the samples' times are ends, so say whether those in {site.path} are the start or the end",
        )
