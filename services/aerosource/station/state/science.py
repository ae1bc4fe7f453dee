"""The part of a station's settings that its results depend on."""

import json
from collections.abc import Callable
from functools import partial

from aerosource.config import StationSettings
from aerosource.config.renames import first_name
from aerosource.station.fingerprint import fingerprint
from aerosource.station.state.records import Progress


def science_of(settings: StationSettings) -> str:
    """The settings that bear on all results. Where files lie and how they are read shows in the readings."""
    roles = {"species", "detection_limit", "unit", "inlet", "mass", "wind_speed", "wind_direction", "tracers"}
    of_drafts = {"sources", "archetypes", "rule_out", "commissioning_days"}
    kept = settings.model_dump(
        include={"timezone", "window_days", "window_runs", "wait", "filling", *of_drafts},
        exclude={"archetypes": {"__all__": {"references"}}},
    )
    kept["instruments"] = {
        name: each.model_dump(include=roles) for name, each in settings.instruments.items()
    }
    return json.dumps(kept, sort_keys=True)


def with_names(science: str, name_for: Callable[[str], str]) -> str:
    """The same settings, with other names for the instruments."""
    kept = json.loads(science)
    kept["instruments"] = {name_for(name): each for name, each in kept["instruments"].items()}
    return json.dumps(kept, sort_keys=True)


def science_digest(method: int, station: str, science: str, progress: Progress) -> str:
    """The fingerprint of the settings. No rename changes it."""
    first_named = with_names(science, partial(first_name, progress.instrument_renames))
    return fingerprint(method, first_name(progress.renames, station), first_named)
