"""Messages from below name a parameter of the API in backticks. Here that becomes its flag."""

import re

from aerosource.errors import InputError

_SPELT_ALIKE = (
    "anchors as_of author by clock contributions date_order encoding engine event exclude first force hourly "
    "instrument iterations limit mean method model months note out port reason recipe reprocessed revision "
    "route source sources species speed spool station store time_limit timezone total url "
    "certificate host key brief date of weights "
    # The further keys of `fit`.
    "scan starts seed weak grade extra_uncertainty robust error_model floor a_value fpeak fpeak_sweep "
    "rolling bootstrap disp bs_disp site mass wind_direction wind_speed references expanded reference run "
    "include unit decimal rename sheet uncertainty_sheet site_sheet time_column time_format site_time_format "
    "site_clock stamp site_stamp interval element_unit"
)
FLAGS = {name: f"--{name.replace('_', '-')}" for name in _SPELT_ALIKE.split()} | {
    "start": "--from",
    "end": "--to",
    "duration": "--for",
    "everything": "--all",
    "events": "--event",
    "missing_codes": "--missing-code",
    "tracers": "--tracer",
    "concentrations": "CON",
    "uncertainties": "UNC",
    "id": "ID",
    "cuts": "--cut",
    "new": "NEW",
    "factor": "FACTOR",
    "name": "--name",
    "number": "NUMBER",
    "time": "TIME",
    "what": "WHAT",
    "backup": "BACKUP",
    "archetype": "ARCHETYPE",
    "weight": "WEIGHT",
    "to": "up|down|VALUE",
    "names": "--name",
    "version": "--of",
}


def renamed(pairs: list[str]) -> dict[str, str]:
    """The table `rename`, from the values of its flag."""
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"write their name, = and ours, as in Sulfat=SO4, and not '{pair}'", "rename")
    return {old.strip(): new.strip() for old, _, new in (pair.rpartition("=") for pair in pairs)}


def with_flags(message: str) -> str:
    message = re.sub(r'`rename`: "([^"]*)" = "([^"]*)"', r'`rename` "\1=\2"', message)
    return re.sub(r"`(\w+)`", lambda found: FLAGS.get(found[1], found[0]), message)
