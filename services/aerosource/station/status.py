"""A station's status in words: which library it uses, how its refits went, and what needs attention."""

import math
from dataclasses import dataclass, replace

from aerosource.config import StationSettings
from aerosource.errors import nearest
from aerosource.station.covariates import site_columns
from aerosource.station.decisions.advice import (
    PROPOSED,
    bayesian_advice,
    plain_reason,
    proposal_advice,
    rejection,
    rolling_advice,
)
from aerosource.station.decisions.archetype_checks import archetype_warnings
from aerosource.station.decisions.inbox import inbox
from aerosource.station.decisions.instrument_changes import (
    Change,
    first_day_after_swap,
    latest_attempt,
    open_changes,
)
from aerosource.station.library import UNEXPLAINED, Library
from aerosource.station.library_calendar import ALWAYS, date_of, times_of
from aerosource.station.readings.strays import stray_warnings
from aerosource.station.state.drafts import DRAFT_SAMPLES, DraftPlan
from aerosource.station.state.libraries_in_use import first_day_in, libraries_in_use
from aerosource.station.state.missed_samples import LONGEST_WAIT
from aerosource.station.state.records import Refit, calendar_in, source_names
from aerosource.station.state.station import StationState
from aerosource.station.state.swaps import swap_text
from aerosource.station.state.timeline import SILENT_AFTER
from aerosource.times import ALL_TIME, HOURS_PER_DAY, Hour, Seconds, hour_of, iso, midnight_before, start_of
from aerosource_models.library.recalibration import ONLY_NOISE
from aerosource_models.pmf.screening import TOO_FEW_SPECIES


@dataclass(frozen=True)
class LibraryStatus:
    """The library in force and how it came to be or, if there is none, why not.

    `failed` is set if the lack of a library is an error, and not just a lack of data so far. `due` is set if
    there are readings enough, and only the fit is lacking.
    """

    library: Library | None
    explanation: str
    failed: bool
    warnings: list[str]
    due: bool = False


def library_status(station: StationState, now: Seconds) -> LibraryStatus:
    """`library_standing`, with the warnings."""
    standing, watermark = library_standing(station, now), station.watermark(now)
    library = standing.library
    warnings = [*stray_warnings(station.timeline.strays), *_not_started(station)]
    if library:
        warnings += [
            *_species_mismatch(station, library, watermark),
            *_change_warnings(station, library),
            *_late_swap_warnings(station),
            *_refit_warnings(station, library),
            *_conflict_warnings(station),
        ]
    warnings += unmatched_limits(station, library)
    warnings += archetype_warnings(station, library, bool(library and station.accepted_at(watermark)))
    return replace(standing, warnings=warnings)


def library_standing(station: StationState, now: Seconds) -> LibraryStatus:
    """The status without its warnings, which take a window of readings to find."""
    watermark = station.watermark(now)
    plan = station.draft_plan(watermark)
    library = station.library_at(watermark, plan)
    drafts = [draft for *_, draft in station.drafts_until(watermark, plan)]
    upcoming = next((end for end in plan.ends if end > watermark), None)
    last = drafts[-1] if drafts else None
    accepted = station.accepted_at(watermark)
    failure = last.failure if last else ""
    if accepted:
        failure = accepted.conflict_with(station.settings)
    if accepted and failure:
        library, explanation = None, f"{failure}. Restore the settings, or roll the library back"
    elif accepted:
        times = times_of(calendar_in(station.decisions), [accepted.version], None)
        when = "" if times == ALWAYS else f" {times}"
        explanation = f"accepted{when}; it stays as it is until you accept another or roll it back"
    elif drafts and last is None:
        explanation = "a library is due to be fitted; start 'aerosource run' or a refitter to fit it"
    elif not drafts:
        explanation = _shortfall(station, plan, watermark)
    else:
        explanation = f"commissioning failed: {failure}" if failure else "a draft"
        if upcoming and plan.samples:
            needed = next((count for count in DRAFT_SAMPLES if count > plan.samples), plan.samples)
            explanation += f"; it will be fitted again at {needed} samples, and there are {plan.samples}"
        elif upcoming:
            explanation += f"; it will be fitted again when the data reach {iso(start_of(upcoming))}"
    if library:
        return LibraryStatus(library, explanation, False, [])
    if station.has_results:
        explanation += "; the stored results come from an earlier library, and are not being updated"
    # One aethalometer, say, can never be apportioned, and its readings are of use all the same.
    failed = bool(failure) and TOO_FEW_SPECIES not in failure
    return LibraryStatus(None, explanation, failed, [], due=bool(drafts) and last is None and not accepted)


def _not_started(station: StationState) -> list[str]:
    """An instrument that has never reported raises no alert, so it is named here once others have."""
    timeline = station.timeline
    if len(timeline.span) < SILENT_AFTER:
        return []
    return [
        f"'{name}' has not started: it has no readings, and raises no alert until it has. To be alerted "
        "if it does not start, run 'aerosource log maintenance' for it, with today's date as `start`, the "
        "time at which it should start as `end`, and a `reason`"
        for name in sorted(station.settings.instruments.keys() - timeline.expected_from().keys())
    ]


def window_refits(station: StationState, library: Library) -> list[Refit]:
    """The library's refits that match today's readings, with their reasons in plain words."""
    days = station.timeline.index.hours_by_day(ALL_TIME.start, midnight_before(station.progress.watermark))
    ends = [midnight_before(hours.start) + HOURS_PER_DAY for hours in days]
    refits = station.refits_of(library, ends)
    return [replace(refit, reason=rejection(refit, library, station.decisions)) for refit in refits]


def bayesian_news(station: StationState) -> str:
    """How the newest Bayesian refit went, if there has been one."""
    if not (attempts := station.bayesian_attempts()):
        return ""
    refit = station.bayesian_refit(max(reversed(attempts), key=lambda each: each.window_end).inputs)
    subject = f"the BAMF+HS refit ending {iso(start_of(refit.window_end))}"
    if not (refit.sampling and refit.sampling.proposal):
        return (
            f"{subject} was not used: {rejection(refit, station.library(refit.library), station.decisions)}"
        )
    return (
        f"{subject} converged ({refit.sampling.convergence}), and proposes the library "
        f"{refit.sampling.proposal} in place of {refit.library}"
    )


def sampling_news(station: StationState, now: Seconds) -> str:
    """At a filter station, how fresh the results are. Those of an archive wait for nothing."""
    index = station.timeline.index
    if not index.is_scheduled(midnight_before(index.span.stop - 1)):
        return ""
    newest, period = index.schedule().samples[-1], index.schedule().periods[-1]
    news = f"each sample is fitted once, with no refits; the newest began at {iso(start_of(newest.start))}"
    awaited = (hour_of(now) - newest.stop) // period
    if awaited > 0 and hour_of(now) - newest.stop < LONGEST_WAIT:
        news += f", and the results of {awaited} more may be at the laboratory"
    return news


def inbox_news(station: StationState, library: Library) -> str:
    """A line that names the candidate sources in the inbox, if there are any."""
    names = [entry.name for entry in inbox(station, library) if not entry.dismissed]
    return f"new sources are offered: {', '.join(names)}; see 'aerosource library inbox'" if names else ""


def unmatched_limits(station: StationState, library: Library | None) -> list[str]:
    """A warning for each limit that names nothing, and so would never open an episode."""
    settings, end = station.settings, station.timeline.span.stop
    warnings = []
    if settings.daily_limit and not settings.mass:
        warnings.append("'daily_limit' has no effect, as no instrument has a 'mass' column")
    if not settings.limits:
        return warnings
    species = station.timeline.species(end - settings.window_days * HOURS_PER_DAY, end)
    if not species:
        return warnings
    known = [*(column.name for column in (*species, *site_columns(settings))), UNEXPLAINED]
    if library:
        known += [*source_names(library, station.decisions), *(each.id for each in library.sources)]
    sources = "no source" if library else "has no effect until a source has that name"
    return warnings + [
        f"the limit '{name}' names no measured species, and {sources}; {nearest(name, known)}"
        for name in settings.limits
        if name not in known
    ]


def proposals_for(station: StationState) -> list[tuple[Change, str]]:
    """The changes that have a proposal, each with its version, oldest first."""
    attempts = ((change, latest_attempt(station, change)) for change in open_changes(station))
    return [(change, due.draft.library) for change, due in attempts if due.draft and due.draft.library]


def _change_warnings(station: StationState, in_force: Library) -> list[str]:
    """A warning for each new species or swapped instrument, unless the new species is only noise."""
    warnings = []
    for change in open_changes(station):
        due, version = latest_attempt(station, change), change.library.version
        whose = f"for the days of {version}, " if version != in_force.version else ""
        meanwhile = "intervals are wider" if change.swaps else "the new species are not used"
        if due.draft and due.draft.library:
            warnings.append(f"{whose}{PROPOSED}: {proposal_advice(station.library(due.draft.library)).note}")
        elif not due.draft:
            warnings.append(
                f"{change}; {whose}{meanwhile} until you accept a new library. One will be proposed when "
                f"the data reach {iso(start_of(due.end))}"
            )
        elif due.draft.failure != ONLY_NOISE:
            why = plain_reason(due.draft.failure)
            warnings.append(f"{change}, and {whose}no library can be proposed yet: {why}")
    return warnings


def _late_swap_warnings(station: StationState) -> list[str]:
    """A swap that is logged late may lie within the days of a library that was fitted after it."""
    warnings = []
    for library, times in libraries_in_use(station):
        if found := first_day_after_swap(station, library):
            day, swap = found
            first = first_day_in(station, times, station.timeline.span.start)
            if first is not None and first < day:
                warnings.append(
                    f"{library.version} was fitted to hours after {swap_text(swap)}, but also applies to "
                    "earlier days; their intervals are wider until you accept an older version for the days "
                    f"up to {date_of(day - HOURS_PER_DAY)}"
                )
    return warnings


def _refit_warnings(station: StationState, library: Library) -> list[str]:
    """Warnings of refits that keep failing. They end yesterday if today's window is not fitted yet."""
    midnight = midnight_before(station.progress.watermark)
    end = midnight if station.refit_of(library, midnight) else midnight - HOURS_PER_DAY
    failing = bayesian_advice(station, midnight)[0] if station.settings.bayesian_days else None
    found = [*rolling_advice(station, lambda _: library, end), *filter(None, [failing])]
    return [f"{each.subject}: {each.note}" for each in found]


def _conflict_warnings(station: StationState) -> list[str]:
    """A warning for each period whose accepted library no longer suits the settings."""
    return [
        f"no hour {applies} is apportioned or revised: {conflict}"
        for applies, version in calendar_in(station.decisions)
        if version and (conflict := station.library(version).conflict_with(station.settings))
    ]


def _species_mismatch(station: StationState, library: Library, watermark: Hour) -> list[str]:
    days = station.settings.window_days
    lately = station.timeline.species(watermark - days * HOURS_PER_DAY, watermark)
    warnings = []
    if lacking := [column.name for column in library.columns if column not in lately and lately]:
        warnings.append(f"the library's {', '.join(lacking)} have not been measured for {days} days")
    announced = [column for change in open_changes(station) for column in change.columns]
    for instrument in sorted(
        {each.instrument for each in lately} - {each.instrument for each in (*library.columns, *announced)}
    ):
        warnings.append(f"'{instrument}' is measured, but is not in the library, so it is not used")
    return warnings


def _shortfall(station: StationState, plan: DraftPlan, watermark: Hour) -> str:
    days, hours = station.settings.commissioning_days, plan.ends[0] - watermark
    if not station.timeline.span:
        return "there are no readings yet"
    if 0 < plan.samples < DRAFT_SAMPLES[0]:
        return f"too little data to commission: {plan.samples} of the {DRAFT_SAMPLES[0]} samples needed"
    rounded = math.ceil(10 * hours / HOURS_PER_DAY) / 10
    more = f"{rounded:g} more days ({hours} hours) of data are needed"
    goal = f"{days} days, with chemistry in at least half of the hours"
    return f"too little data to commission: {more}, to make {goal}"


def mixed_inlets(settings: StationSettings) -> str:
    """A warning if the instruments sample different particle sizes, and otherwise nothing."""
    inlets = {name: each.inlet for name, each in settings.instruments.items() if each.inlet}
    if len(set(inlets.values())) < 2:
        return ""
    listed = ", ".join(f"{name} {inlet}" for name, inlet in inlets.items())
    return (
        f"the inlets differ ({listed}): the sources will mix particle sizes, and a species that two "
        "instruments measure is counted twice"
    )
