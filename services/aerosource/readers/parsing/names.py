"""Match the names of columns, however they are spelt, and read the units that they state."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from aerosource.config import TO_MICROGRAMS, plain_unit
from aerosource.errors import InputError
from aerosource_models.chemistry import gas_formula, identify

_CONCENTRATION = re.compile(
    r"[(\[]?\s*([nuµμm]g\W{0,3}c?[\W_]{0,3}(?:(?<=/)[ns])?m\W{0,3}[3³])\s*[)\]]?$", re.IGNORECASE
)
_TO_METRES_A_SECOND = {
    r"km ?[/_] ?h(?:r|our)?|km[ .·]?hr?\^?[-−]1|km?ph|kmh": 1 / 3.6,
    r"mph|mi/hr?|miles(?:/| per )hour": 0.44704,
    r"knots?|kts?|kn": 1852 / 3600,
    r"ft/s": 0.3048,
    r"cm/s": 0.01,
    r"0\.1 ?m/s": 0.1,
    r"m/s(?:ec)?|met(?:er|re)s?(?:/| per )sec(?:ond)?|m[ .·]?s\^?[-−]1": 1.0,
}
_COMPASS = (
    "N",
    "NNE",
    "NE",
    "ENE",
    "E",
    "ESE",
    "SE",
    "SSE",
    "S",
    "SSW",
    "SW",
    "WSW",
    "W",
    "WNW",
    "NW",
    "NNW",
)
_OTHER_UNIT = re.compile(
    r"[(\[]?(?<![^\W_])(pp[bmt][vc]?|[nuµμ]?mol/mol|deg(?:rees?)?[ _]?(?:[cfknt]|celsius)?"
    r"|16 ?dir|bft|beaufort|[hk]pa|mbar|mmhg|lpm|l/min"
    r"|[nuµμ](?:mol|eq)/m[3³]"
    f"|{'|'.join(_TO_METRES_A_SECOND)}"
    r"|(?:pg|[nuµμm]g[ -]?[ns])\W{0,3}m\W{0,3}[3³]|[nuµμm]g ?/ ?m?l)[)\]]?$|[(\[]?(%|°[cf]?)[)\]]?$",
    re.IGNORECASE,
)
_BRACKET = re.compile(r"[(\[]([^()\[\]]{1,40})[)\]]$")
# Parts of a unit, or a word in another script. A method or a state, as in OC (TOR) and Cr(VI), has none.
_LIKE_A_UNIT = re.compile(
    r"(?i)(?<![a-z])(?:[fpnum]?g[cns]?(?:m|(?![a-z]))|[cns]?m\W{0,3}3|[pnum]?(?:mol|eq)|cps|counts?|x ?10)"
    r"|gram|cubic|10\^|μg|[^\x00-\x7f\W]{2}"
)
ERRORS = re.compile(r"(?i)(?<![a-z])(unc(ert(ainty|ainties)?)?|err(ors?)?|sigma)(?![a-z])")
Finder = Callable[[str], int | None]
_CARBON = {"organic carbon": "OC", "elemental carbon": "EC", "black carbon": "BC"}


def normalised(text: str) -> str:
    """Full-width letters and brackets, superscripts and the like become plain ones."""
    return unicodedata.normalize("NFKC", text)


def split_unit(heading: str) -> tuple[str, str | None]:
    """Split 'SO4 (µg/m³)' into the name and its unit of mass concentration, if it states one."""
    plain = normalised(heading)
    found = _CONCENTRATION.search(plain, max(len(plain) - 30, 0))
    if found and (unit := plain_unit(re.sub(r"\s", "", found[1]).replace("−", "-"))) in TO_MICROGRAMS:
        return _before(heading, found).rstrip().rstrip("_,/").rstrip(), unit
    return heading, None


def _before(heading: str, unit: re.Match[str]) -> str:
    """The name before a unit that was found in the normalised heading, as it was written."""
    return (heading if len(heading) == len(unit.string) else unit.string)[: unit.start()]


def units_in(title: str) -> set[str]:
    """The units of mass concentration that a line of text names."""
    ends = (found.end() for found in re.finditer("[3³]", title[:300]))
    return {unit for end in ends if (unit := split_unit(title[:end])[1])}


def split_any_unit(heading: str) -> tuple[str, str | None]:
    """As `split_unit`, but a unit such as ppb or °C counts too."""
    name, unit = split_unit(heading)
    plain = normalised(heading)
    if unit is None and (found := _OTHER_UNIT.search(plain, max(len(plain) - 30, 0))):
        return _before(heading, found).rstrip(" _,"), found[1] or found[2]
    return name, unit


def split_bracket(heading: str) -> tuple[str, str]:
    """Split 'Fe (ng)' into the name and what its last bracket holds, which is empty if there is none."""
    found = _BRACKET.search(normalised(heading))
    return (_before(heading, found).rstrip(" _,"), found[1].strip()) if found else (heading, "")


def may_be_unit(text: str) -> bool:
    """Whether a text that is no known unit may be a unit of concentration all the same."""
    return bool(_LIKE_A_UNIT.search(normalised(text)))


def our_unit(text: str, rename: Mapping[str, str]) -> str | None:
    """The unit that `rename` gives for their spelling of it."""
    for old, new in rename.items():
        if loose(old) == loose(text).strip("()[]"):
            name, unit = split_any_unit(new)
            return None if name else unit
    return None


def name_and_unit(heading: str, rename: Mapping[str, str]) -> tuple[str, str | None]:
    """Split a heading, and give it the name that `rename` has for it. The new name may state a unit."""
    heading = heading.removeprefix("'")  # which guards our own tables against formulas
    name, unit = split_any_unit(heading)
    if rename and unit is None:
        stem, bracket = split_bracket(heading)
        if unit := our_unit(bracket, rename):
            name = stem
    for old, new in rename.items():
        if loose(old) in (loose(heading), loose(name)):
            name, new_unit = split_any_unit(new)
            return name or new, new_unit or unit
    return name or heading, unit


def translated(text: str, words: Mapping[str, str]) -> str:
    """Replace each of these words in a text, the longest first."""
    if not words:
        return text
    return re.sub("|".join(map(re.escape, sorted(words, key=len, reverse=True))), lambda m: words[m[0]], text)


def compass_degrees(text: str, rename: Mapping[str, str]) -> float:
    """The direction of a point of the compass, such as NNE or 'north-east', or NaN for any other text."""
    point = translated(text, {old: new for old, new in rename.items() if new in _COMPASS}).upper()
    point = re.sub(r"(?<=N)ORTH|(?<=E)AST|(?<=S)OUTH|(?<=W)EST|[- ]", "", normalised(point))
    return 22.5 * _COMPASS.index(point) if point in _COMPASS else math.nan


def wind_factor(unit: str | None) -> float:
    """The factor to m/s, which a wind speed is taken to be in unless it states another unit."""
    fitting = (
        each for words, each in _TO_METRES_A_SECOND.items() if re.fullmatch(words, (unit or "").casefold())
    )
    return next(fitting, 1.0)


def loose(name: str) -> str:
    """The name without its spaces, underscores and letter case."""
    if name in ("Co", "CO", "Hf", "HF"):  # an element, and a gas
        return name
    return "".join(normalised(name).casefold().replace("_", " ").split())


@lru_cache(maxsize=10_000)
def meaning(name: str) -> str:
    """A key that is the same for every spelling of a species, such as SO4, SO42- and Sulfate.

    Kinds of carbon differ by their method, and so by their name.
    """
    if gas := gas_formula(name):
        return f"gas {gas}"
    identity = identify(name)
    if identity.kind in ("element", "ion", "fragment") and not re.search(r"(?i)pm ?\d", name):
        return f"{identity.kind} {identity.formula}"
    return loose(_CARBON.get(name.strip().casefold(), name))


def name_finder(names: Sequence[str], where: str) -> Finder:
    """Look a name up as it is written, or else without spaces and letter case, or else by its meaning."""
    positions: dict[Callable[[str], str], dict[str, list[int]]] = {}

    def find(name: str) -> int | None:
        for spelling in (str, loose, meaning):
            if spelling not in positions:
                positions[spelling] = defaultdict(list)
                for i, each in enumerate(names):
                    positions[spelling][spelling(each)].append(i)
            if found := positions[spelling].get(spelling(name)):
                if len(found) > 1:
                    raise InputError(f"{where}: two columns are named '{name}'; rename one")
                return found[0]
        return None

    return find
