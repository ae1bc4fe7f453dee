"""The part of a station's settings that its results depend on."""

import json

from aerosource.config import StationSettings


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
