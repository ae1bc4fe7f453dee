"""What is happening at a station, and what to do, for a colleague who has no terminal."""

from typing import Literal, NamedTuple, Self

from aerosource.config import zone
from aerosource.outputs.report.civil_times import with_civil_times
from aerosource.station.state.station import StationState
from aerosource.station.status import LibraryStatus
from aerosource.times import civil, start_of
from aerosource_models.pmf.screening import TOO_FEW_SPECIES

_ASK = "ask whoever looks after the service"
_CATCH_UP = "A running service does this by itself. If none is running, bring the results up to date."


class Condition(NamedTuple):
    state: Literal["empty", "commissioning", "failed", "running"]
    explanation: str
    advice: str = ""

    def because(self, cause: str) -> Self:
        return self._replace(explanation=f"{self.explanation.removesuffix('.')}: {cause.removesuffix('.')}.")


EMPTY = Condition(
    "empty",
    "No readings have arrived yet.",
    f"Check that the instruments are writing their files, and {_ASK} to start reading them.",
)
UNREADABLE = Condition(
    "failed",
    "The station's record cannot be read.",
    "Pass this message on to whoever looks after the service.",
)


def condition_of(
    station: StationState, status: LibraryStatus, hours: range, due: bool, other_settings: bool, fresh: bool
) -> Condition:
    """`hours` are those with results. Work is `due`, perhaps as the last runner had `other_settings`."""
    if not station.timeline.span:
        return EMPTY
    if other_settings:
        return Condition(
            "running" if hours else "commissioning",
            "The stored record was made with other settings than today's.",
            f"To put one set of settings in force, {_ASK} to start all of its parts with the same file.",
        )
    if status.library is None and not status.due:
        return _without_library(station, status)
    if not hours:
        return Condition(
            "commissioning", "There are enough readings, and the first results are due.", _CATCH_UP
        )
    newest = civil(start_of(hours[-1]), zone(station.settings.timezone))
    if due and not (fresh and station.progress.stale_from is None and not status.due):
        return Condition("running", "Results are due to be revised, so some may still change.", _CATCH_UP)
    if fresh:
        return Condition("running", "Results are arriving on time.")
    return Condition(
        "running",
        f"Results are late: the newest hour began at {newest}.",
        f"If the station still measures, check that its files arrive, and {_ASK} whether it is running.",
    )


def _without_library(station: StationState, status: LibraryStatus) -> Condition:
    explanation = with_civil_times(status.explanation, station.settings.timezone)
    explanation = f"{explanation[0].upper()}{explanation[1:]}."
    if TOO_FEW_SPECIES in status.explanation:
        advice = "The readings are kept. Sources can be found once an instrument with more species is added."
        return Condition("commissioning", explanation, advice)
    if not status.failed:
        advice = "Keep the instruments running. The first sources are found as soon as there is enough data."
        return Condition("commissioning", explanation, advice)
    if station.accepted_at(station.progress.watermark):
        return Condition("failed", explanation, f"Roll the library back, or {_ASK} to restore the settings.")
    advice = f"Look in the data for gaps and false values. If they are sound, {_ASK} to check the settings."
    return Condition("failed", explanation, advice)
