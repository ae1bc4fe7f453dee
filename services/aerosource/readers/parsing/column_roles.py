"""Guess from their names what a file's columns are: species, the mass, gases, wind, or none of these."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from aerosource.readers.parsing.names import loose, meaning
from aerosource_models.chemistry import gas_formula, identify, total_rank

MOST_ELEMENT = 20  # µg/m³; a median above this shows that elements are in ng/m³
_WIND = {"wind_speed": r"ws|(modelled)?wind(speed|spd).*", "wind_direction": r"wd|(modelled)?winddir.*"}
# Beside the wind, these are the air's. Elsewhere a temperature may be an instrument's own.
_BESIDE_THE_WIND = {
    "mixing_height": r"([pa]?blh|ml?h|(mixing|(planetary)?boundary)(layer)?(height|depth))(\(m\))?",
    "temperature": r"at|(air|amb(ient)?|outdoor)?temp(erature)?",
    "humidity": r"rh|(rel(ative)?)?humidity",
    "rain": r"(rain(fall)?|precip(itation)?)(\(mm\))?",
}
_WEATHER = r"rh|at|t|bp|.*(temp|humid|press|rain|precip|radiation).*"
_IDENTIFIER = (
    r"(site|station|sample|filter|monitor|aqs)(id|code|no\.?|number)?|id|no\.|index|row|record|number"
)
_HOUSEKEEPING = re.compile(
    rf"{_WEATHER}|{_IDENTIFIER}|n|year|month|day|hour|minute|lat(itude)?|lon(gitude)?|ph"
    r"|.*(flow|volume|batt|(?<!concent)ratio|count).*"
    r"|(is|in)?valid|.*(mdl|lod|loq|limit|sd|std|stdd?ev)"
)
# Symbols of elements that also name pressure, air temperature, the wind's components and sunshine.
_RARE_SYMBOLS, _COMMON_SYMBOLS = ("p", "pa", "pr", "ta", "tm", "u", "w"), ("v", "sr")
_QUALIFIER = re.compile(
    r"(?i)(?<![a-z])(conc(entration)?|mean|avg|average|value|aerosol|particulate|nss|soluble|pm ?[\d.]+"
    r"|xrf|xact|ic|icp(-?ms)?|marga|igac|acsm|ams|hr)(?![a-z])"
)
_PARTS_OF_CARBON = r"[oe]c[1-4]|op|pyc|wsoc|wioc"
# Species of particles that the chemistry has no rule for: ions of a spectrum, acids, heavy PAHs and hopanes.
_OTHER_SPECIES = re.compile(
    rf"(?i){_PARTS_OF_CARBON}|(m|org)\d\d\d?|c\d*(h\d*)?([nos]\d*)*\+|li\+?|be|br-|lithium|beryllium"
    r"|(oxal|succin|malon|phthal)(ate|icacid)|c2o4(2-)?|.*(hopane|sterane)s?"
    r"|(di)?benzo?[(\[]?[a-k,]+[)\]]?-?(pyrene|fluoranthene|perylene|anthracene)|indeno.*|chrysene|coronene"
)


@dataclass
class Roles:
    """`unknown` are those of the `species` that the chemistry has no rule for. `left_out` have no role."""

    species: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    tracers: list[str] = field(default_factory=list)
    single: dict[str, str] = field(default_factory=dict)  # the mass and the weather, by their keys


def roles_of(offered: Mapping[str, bool], is_table: bool) -> Roles:
    """An instrument's own format says which columns are species; in a table, only the names do."""
    roles = Roles()
    if totals := {name: rank for name in offered if (rank := total_rank(name)) is not None}:
        roles.single["mass"] = min(totals, key=totals.__getitem__)
    for role, pattern in (_WIND | _BESIDE_THE_WIND).items():
        names = [name for name in offered if name != "Rh" and re.fullmatch(pattern, loose(name))]
        if names and (role in _WIND or _WIND.keys() & roles.single.keys()):
            roles.single[role] = names[0]
    gases = [gas for name in offered if (gas := gas_formula(name))]
    # By its formula, a gas can help to name traffic. It is found in the file under either name.
    roles.tracers = [
        gas if gases.count(gas) == 1 and len(name) > len(gas) else name
        for name in offered
        if (gas := gas_formula(name))
    ]
    rest = [name for name in offered if name not in roles.single.values() and not gas_formula(name)]
    if not is_table:
        roles.species = [name for name in rest if offered[name]]
        return roles
    candidates = [name for name in rest if offered[name] and not _is_no_species(name)]
    candidates = [name for name in candidates if not _is_weather(name, list(offered))]
    known = _one_method_each(name for name in candidates if identify(name).kind != "other")
    has_carbon = any(identify(name).formula == "OC" for name in known)
    roles.unknown = [
        name
        for name in candidates
        if identify(name).kind == "other"
        and _is_other_species(name)
        and not (has_carbon and re.fullmatch(_PARTS_OF_CARBON, loose(name)))
    ]
    kept = {*known, *roles.unknown}
    roles.species = [name for name in rest if name in kept]
    roles.left_out = [name for name in rest if name not in kept]
    return roles


def has_another_role(name: str) -> bool:
    """Whether a name is that of a gas, the wind, the weather, an identifier or an instrument's state."""
    is_wind = any(re.fullmatch(pattern, loose(name)) for pattern in _WIND.values())
    return is_wind or bool(gas_formula(name)) or (total_rank(name) is None and _is_no_species(name))


def is_identifier(name: str) -> bool:
    """Whether a name is that of a column which numbers sites or samples."""
    return bool(re.fullmatch(_IDENTIFIER, loose(name)))


def _is_no_species(name: str) -> bool:
    return name != "Rh" and (total_rank(name) is not None or bool(_HOUSEKEEPING.fullmatch(loose(name))))


def _is_other_species(name: str) -> bool:
    """Whether it is a species that has no rule, or a known one with its method or size beside it."""
    bare = re.sub(r"[(\[]\s*[)\]]", "", _QUALIFIER.sub("", name)).strip(" _.").lstrip("-")
    is_known = identify(bare).kind not in ("other", "fragment") and not gas_formula(bare)
    return is_known or bool(_OTHER_SPECIES.fullmatch(loose(bare)))


def _is_weather(name: str, names: list[str]) -> bool:
    """Whether a name such as P or Ta stands among the weather, and not among the elements."""
    symbols = (*_RARE_SYMBOLS, *_COMMON_SYMBOLS)
    if loose(name) not in symbols:
        return name.endswith(("_oC", " oC"))  # a temperature, and no organic carbon
    at, weather = names.index(name), "|".join([_WEATHER, *_WIND.values()])
    sides = reversed(names[:at]), iter(names[at + 1 :])
    beside = [next((each for each in side if loose(each) not in symbols), "") for side in sides]
    is_weather = {each: each != "Rh" and bool(re.fullmatch(weather, loose(each))) for each in ("", *names)}
    if not any(identify(each).kind == "element" and not is_weather[each] for each in beside):
        return any(is_weather.values())
    return loose(name) in _RARE_SYMBOLS and any(map(is_weather.__getitem__, beside))


def _one_method_each(names: Iterable[str]) -> list[str]:
    """Of OC by two methods, or of EC and black carbon, a fit needs one."""
    first: dict[str, str] = {}
    for name in sorted(names, key=lambda name: "bc" in name.casefold()):
        identity = identify(name)
        first.setdefault(
            {"Org": "OC"}.get(identity.formula, identity.formula)
            if identity.kind == "carbon"
            else meaning(name),
            name,
        )
    return list(first.values())
