"""The table `reprocessed` of an instrument: what it inherits, and what it may set for itself."""

from collections.abc import Callable
from typing import Any

from aerosource.config.formats import FORMAT_KEYS, ROLES, keys_of
from aerosource.config.instruments import TO_MICROGRAMS, InstrumentSettings

# These keys describe the instrument, not its files, so reprocessed files cannot override them.
OF_THE_INSTRUMENT = ROLES | {
    "species",
    "detection_limit",
    "inlet",
    "horseshoe",
    "schedule",
    "turnaround_days",
}


def with_inheritance(given: Any, validated: Callable[[Any], InstrumentSettings]) -> InstrumentSettings:
    """Validate an instrument, and complete its `reprocessed` table with the keys that it inherits.

    The instrument is checked first, so that a mistake which would be inherited is reported once.
    """
    if not isinstance(given, dict) or (own := given.get("reprocessed")) is None:
        return validated(given)
    if not isinstance(own, dict):
        raise ValueError("'reprocessed' is a table with its own 'files', as in reprocessed.files = 'final/*'")
    if "reprocessed" in own:
        raise ValueError("reprocessed files have no 'reprocessed' of their own; the newest file wins")
    for key in sorted(own.keys() & OF_THE_INSTRUMENT):
        raise ValueError(f"'{key}' cannot differ for reprocessed files; set it for the instrument")
    keys = {key: value for key, value in given.items() if key != "reprocessed"}
    raw = validated(keys)
    reprocessed = validated(
        keys | {"reprocessed": _inherited(keys, own.get("format", raw.format)) | own}
    ).reprocessed
    assert reprocessed
    for pattern in (each for each in reprocessed.files if each in raw.files):
        raise ValueError(f"'{pattern}' is the pattern of both the raw and the reprocessed files")
    reprocessed = reprocessed.model_copy(update={"detection_limit": _limits_in(reprocessed.unit, raw)})
    return raw.model_copy(update={"reprocessed": reprocessed})


def _inherited(given: dict[str, Any], format_name: object) -> dict[str, Any]:
    """The inherited keys. Only explicit ones count: the defaults of one format do not hold for another."""
    excluded = {"files", "uncertainty_files"}
    if isinstance(format_name, str) and (keys := keys_of(format_name)):
        excluded |= (FORMAT_KEYS - keys.takes) | (keys.defaults.keys() & {"clock"})
    return {key: value for key, value in given.items() if key not in excluded}


def _limits_in(unit: str, raw: InstrumentSettings) -> float | dict[str, float] | None:
    """The instrument's detection limits, converted to `unit`."""

    def converted(limit: float) -> float:
        return float(f"{limit * TO_MICROGRAMS[raw.unit] / TO_MICROGRAMS[unit]:.15g}")

    if isinstance(limits := raw.detection_limit, dict):
        return {name: converted(limit) for name, limit in limits.items()}
    return limits and converted(limits)
