"""Guess from their names what a file's columns are: species, the mass, gases, wind, or none of these."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from aerosource.readers.parsing.names import loose, meaning
from aerosource_models.chemistry import gas_formula, identify, total_rank

FEW_UNKNOWN = 5  # columns of unknown meaning that are taken for species even beside fewer known ones
_WIND = {"wind_speed": r"ws|(modelled)?wind(speed|spd).*", "wind_direction": r"wd|(modelled)?winddir.*"}
_WEATHER = r"rh|at|t|bp|.*(temp|humid|press|rain|precip|radiation).*"
_IDENTIFIER = (
    r"(site|station|sample|filter|monitor|aqs)(id|code|no\.?|number)?|id|no\.|index|row|record|number"
)
_HOUSEKEEPING = re.compile(
    rf"{_WEATHER}|{_IDENTIFIER}|n|year|month|day|hour|minute|lat(itude)?|lon(gitude)?|ph"
    r"|.*(flow|volume|batt|(?<!concent)ratio|count).*"
    r"|(is|in)?valid|.*(mdl|lod|loq|limit|sd|std|stdd?ev)"
)


@dataclass
class Roles:
    """`unknown` are the species whose names aerosource does not know. `left_out` columns have no role."""

    species: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    tracers: list[str] = field(default_factory=list)
    single: dict[str, str] = field(default_factory=dict)  # mass, wind_speed and wind_direction


def roles_of(offered: Mapping[str, bool], is_table: bool) -> Roles:
    """An instrument's own format says which columns are species; in a table, only the names do."""
    roles = Roles()
    if totals := {name: rank for name in offered if (rank := total_rank(name)) is not None}:
        roles.single["mass"] = min(totals, key=totals.__getitem__)
    for role, pattern in _WIND.items():
        if name := next((name for name in offered if re.fullmatch(pattern, loose(name))), None):
            roles.single[role] = name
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
    if "P" in candidates and _is_pressure(list(offered)):
        candidates.remove("P")
    known = _one_method_each(name for name in candidates if identify(name).kind != "other")
    unknown = [name for name in candidates if identify(name).kind == "other"]
    are_few = len(unknown) <= max(len(known), FEW_UNKNOWN)
    if (known and are_few) or not (known or roles.single or roles.tracers):
        roles.unknown = unknown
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


def _is_pressure(names: list[str]) -> bool:
    """Whether the column P stands beside the weather, where it is not phosphorus."""
    at, weather = names.index("P"), "|".join([_WEATHER, *_WIND.values()])
    return any(name != "Rh" and re.fullmatch(weather, loose(name)) for name in names[max(at - 1, 0) : at + 2])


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
