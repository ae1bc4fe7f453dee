"""Which Bayesian refits are due, and which hours each of them gives results for.

A window ends every `bayesian_days`, and also where another library takes over, as a window holds the days of
only one library. The newest window is fitted with that library. An older one stays valid as long as its
readings and the model's settings are unchanged, and one that never had results is not fitted later.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aerosource.station.fingerprint import fingerprint
from aerosource.station.jobs.bayesian import interrupted
from aerosource.station.jobs.hourly_results import ApportionmentPlan
from aerosource.station.library import Library
from aerosource.station.library_calendar import changeovers
from aerosource.station.state.records import BAMF_HS, Attempt, State, calendar_in
from aerosource.station.state.station import StationState
from aerosource.station.state.swaps import uncalibrated_instruments
from aerosource.times import HOURS_PER_DAY, Hour, midnight_before

METHOD = 1  # as in `state/station.py`, for these refits alone


class Window(NamedTuple):
    """`attempt` is None while it has yet to be fitted. It `has_results` if any attempt was ever accepted.

    The days of its `library` begin at `start`.
    """

    start: Hour
    end: Hour
    library: Library
    inputs: str
    attempt: Attempt | None
    has_results: bool


def scheduled_ends(station: StationState) -> range:
    """The windows' ends. They count from the station's first day, which spreads a network's refits."""
    every = station.settings.bayesian_days * HOURS_PER_DAY
    if not every:
        return range(0)
    return range(
        midnight_before(station.timeline.span.start) + every,
        midnight_before(station.progress.watermark) + 1,
        every,
    )


def windows_in_effect(
    station: StationState, library_for: Callable[[Hour], Library | None], ends: range
) -> list[Window]:
    """The windows that have results or are due, newest first."""
    if not ends:
        return []
    length = station.settings.window_days * HOURS_PER_DAY
    cuts = changeovers(
        calendar_in(station.decisions), station.timeline.span.start, station.progress.watermark
    )
    attempts: dict[Hour, list[Attempt]] = defaultdict(list)
    for attempt in station.bayesian_attempts():
        attempts[attempt.window_end].append(attempt)
    current = [*ends, *cuts]
    if station.settings.bayesian_catch_up != "all":
        current = [end for end in current if end > ends[-1] - ends.step]
    published = {end for end, own in attempts.items() if any(each.accepted for each in own)}
    windows = []
    for end in sorted({*published, *current}, reverse=True):
        library = library_for(end - HOURS_PER_DAY)
        # A window holds too few scheduled samples to fit.
        if library is None or station.timeline.index.is_scheduled(end - HOURS_PER_DAY):
            continue
        start = max([end - length, *(cut for cut in cuts if cut < end)])
        wanted = f"{_model_inputs(station, library.version, end)}-{_sampler_inputs(station)}"
        if start > end - length:
            wanted += f"-{start}"
        valid = [
            each for each in attempts[end] if each.inputs in (wanted, interrupted(wanted, station.session))
        ]
        if end not in current:
            valid += [
                each
                for each in attempts[end]
                if each.accepted and each.inputs.startswith(_model_inputs(station, each.library, end))
            ]
        best = max(
            reversed(valid), key=lambda each: (each.accepted, each.library == library.version), default=None
        )
        windows.append(Window(start, end, library, best.inputs if best else wanted, best, end in published))
    return windows


def apportionment_plans(
    station: StationState, windows: list[Window], ends: range
) -> Iterator[tuple[ApportionmentPlan, range]]:
    """A plan for each day, with its hours.

    An hour belongs to the newest window over it, and is consolidated if no other will follow.
    """
    length, taken_from = station.settings.window_days * HOURS_PER_DAY, station.progress.watermark
    for window in (each for each in windows if each.has_results):
        whole = range(window.end - length, window.end)
        if window.attempt and window.attempt.accepted:
            refit, library = station.bayesian_refit(window.inputs), station.library(window.attempt.library)
            for hours in station.timeline.index.hours_by_day(window.start, min(whole.stop, taken_from)):
                final = hours.start < ends[-1] + ends.step - length or window.end <= windows[0].start
                state: State = "consolidated" if final else "provisional"
                if not library.conflict_with(station.settings):
                    swapped = uncalibrated_instruments(station, library, midnight_before(hours.start))
                    yield ApportionmentPlan(library, (refit,), whole, state, BAMF_HS, swapped), hours
        taken_from = min(taken_from, window.start)


def _model_inputs(station: StationState, library: str, end: Hour) -> str:
    settings = station.settings
    horseshoes = {
        settings.first_name(name): settings.instruments[name].horseshoe
        for name in settings.instruments_in_order
    }
    return fingerprint(BAMF_HS, METHOD, horseshoes, station.refit_inputs(library, end))


def _sampler_inputs(station: StationState) -> str:
    return fingerprint(station.settings.bayesian_engine, station.settings.bayesian_iterations)
