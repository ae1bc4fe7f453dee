"""Which settings each file format accepts. Other packages add formats through an entry point."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points

ENTRY_POINTS = "aerosource.readers"
WEATHER_KEYS = "wind_speed", "wind_direction", "mixing_height", "temperature", "humidity", "rain"
ROLES = frozenset({"mass", *WEATHER_KEYS, "tracers"})
TIMING = frozenset({"stamp", "interval"})
TABLE_KEYS = frozenset(
    {"unit", "time_column", "time_format", "rename", "species_column", "value_column"}
    | {"where", "flags", "blank", "uncertainty_files"}
)
# Every format takes the other keys.
FORMAT_KEYS = ROLES | TIMING | TABLE_KEYS | {"downweighted", "angstrom_exponents"}


@dataclass(frozen=True)
class FormatKeys:
    """Which of `FORMAT_KEYS` a format accepts (`takes`) and requires (`needs`).

    `defaults` are the values that the format itself implies, such as its unit.
    """

    takes: frozenset[str] = frozenset()
    needs: tuple[str, ...] = ()
    defaults: dict[str, str] = field(default_factory=dict)


_MICROGRAMS = {"unit": "ug/m3"}
_IN_UTC = FormatKeys(ROLES, defaults=_MICROGRAMS | {"clock": "UTC"})
_SPECTRA = FormatKeys(TIMING | {"downweighted"}, ("interval",), _MICROGRAMS | {"stamp": "end"})
BUILT_IN = {
    "table": FormatKeys(FORMAT_KEYS - {"downweighted", "angstrom_exponents"}, ("stamp", "unit")),
    "xact": FormatKeys(),
    "tof-acsm": FormatKeys(frozenset({"interval", "tracers"}), defaults=_MICROGRAMS),
    "acsm-itx": _SPECTRA,
    "acsm-actris": _SPECTRA,
    "arm": _IN_UTC,
    "uk-air": _IN_UTC,
    "ebas": _IN_UTC,
    "sunset": FormatKeys(frozenset({"tracers"}), defaults=_MICROGRAMS),
    "ae33": FormatKeys(frozenset({"stamp", "tracers", "angstrom_exponents"})),
}


@cache
def added_formats() -> dict[str, EntryPoint]:
    return {each.name: each for each in entry_points(group=ENTRY_POINTS) if each.name not in BUILT_IN}


def keys_of(name: str) -> FormatKeys | None:
    """The keys of the format with this name, or None if there is no such format."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    return FormatKeys(FORMAT_KEYS, defaults=_MICROGRAMS) if name in added_formats() else None
