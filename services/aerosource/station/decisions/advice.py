"""Advice for the analyst about a library: refits that keep failing or hitting bounds, and proposals."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from aerosource.station.decisions.instrument_changes import latest_attempt, open_changes
from aerosource.station.fingerprint import fingerprint
from aerosource.station.library import RECALIBRATED, Library
from aerosource.station.library_calendar import changeovers, date_of
from aerosource.station.state.episode import Alert, Detail, Episode, Topic
from aerosource.station.state.records import Decision, Refit, calendar_in, names_by_id, source_names
from aerosource.station.state.station import StationState
from aerosource.station.state.swaps import open_swaps, swaps_of
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_DAY, Hour, Seconds, start_of
from aerosource_models.pmf.rolling import LEAST_WINDOW_HOURS, TOO_FEW_HOURS

# The subjects of advice. They are part of stored alerts' ids, so their wording is fixed.
REJECTED, AT_BOUNDS = "refits keep being rejected", "refits keep pressing on their bounds"
FAILING, PROPOSED = "Bayesian refits keep failing", "a library is proposed"
LEAST_WINDOWS = 3  # in a row
FRESH_FOR = SECONDS_PER_DAY  # after this, the outcome of a fit raises no alert

# What each acceptance criterion in a stored reason means. The source's name goes between the braces.
_CRITERIA = {
    "likeness to the library": "the profile of '{}' moved too far from the library's",
    "tracking of the library's series": "the time series of '{}' correlated too weakly with the library's",
    "daily cycle": "the diurnal cycle of '{}' differed too much from the library's",
    "correlation with": "'{}' lost its correlation with",
}

LibraryAt = Callable[[Hour], Library | None]


class Advice(NamedTuple):
    """One piece of advice, about the hours from `start` up to the midnight `end`."""

    subject: str
    start: Hour
    end: Hour
    note: str

    def alert(self, station: StationState) -> Alert:
        """Its id leaves out `end`, so a proposal raises one alert however often it is refitted."""
        hour, topic = self.end - 1, Topic("library", self.subject)
        episode = Episode(topic, self.start, self.end, hour, hour, "alert", Detail(note=self.note), hour)
        return Alert(
            fingerprint(station.first_name, tuple(topic), self.start), station.name, self.subject, episode
        )


def is_fresh(station: StationState, moment: Seconds, now: Seconds) -> bool:
    return now < moment + FRESH_FOR + station.settings.extra_wait


def plain_reason(reason: str) -> str:
    """Reword a stored reason that says a fit had too few hours. Any other is returned as it is."""
    if not reason.endswith(TOO_FEW_HOURS):
        return reason
    hours = reason.removesuffix(TOO_FEW_HOURS).strip()
    return f"only {hours} usable hours, and {LEAST_WINDOW_HOURS} are needed"


def rejection(refit: Refit, library: Library, decisions: Sequence[Decision]) -> str:
    """Why a refit was rejected, in plain words and with today's source names. Empty if it was accepted."""
    names = zip(library.sources, source_names(library, decisions), strict=True)
    for source, name in names:
        prefix = f"'{source.id}' failed its "
        if refit.reason.startswith(prefix):
            failure = refit.reason.removeprefix(prefix)
            for criterion, meaning in _CRITERIA.items():
                if failure.startswith(criterion):
                    return meaning.format(name) + failure.removeprefix(criterion)
            return f"'{name}' failed its {failure}"
    return plain_reason(refit.reason)


def rolling_advice(station: StationState, library_at: LibraryAt, end: Hour) -> list[Advice]:
    """Advice if the last windows up to the midnight `end` were all rejected, or all at the same bounds.

    There is none if an outage emptied one of them, or if one holds a swap or another library's days.
    """
    window, library = station.settings.window_days * HOURS_PER_DAY, library_at(end)
    first = end - (max(LEAST_WINDOWS, station.settings.window_days // 3) - 1) * HOURS_PER_DAY
    if library is None or changeovers(calendar_in(station.decisions), first - window, end - 1):
        return []
    swaps = open_swaps(swaps_of(station), station.decisions, library, end - HOURS_PER_DAY)
    ends = range(first, end + 1, HOURS_PER_DAY)
    refits = station.refits_of(library, ends)
    if len(refits) < len(ends) or any(each.start > start_of(first - window) for each in swaps):
        return []
    # An outage has its own alert, except where a swapped unit's internal standard keeps it out of the fits.
    if any(each.constraints.outage for each in refits) and not swaps:
        return []
    action = f"refit the library from {date_of(first - window // 2)} with 'aerosource library propose'"
    if swaps:
        action = f"see 'aerosource library show' for the proposal for the swap of '{swaps[-1].instrument}'"
    if all(each.reason for each in refits):
        why = rejection(refits[-1], library, station.decisions)
        if refits[-1].reason.endswith(TOO_FEW_HOURS) and not swaps:
            action = f"check that every source's tracers are still measured; if so, {action}"
        return [Advice(REJECTED, first - HOURS_PER_DAY, end, f"{why}. {action[0].upper()}{action[1:]}")]
    lasting = set.intersection(*({each.column for each in refit.constraints.pressed} for refit in refits))
    cells = [each for each in refits[-1].constraints.pressed if each.column in lasting]
    if not cells:
        return []
    names = names_by_id(library, station.decisions)
    needs = [
        f"{'more' if each.upward else 'less'} {each.column.name} in {names[each.source]}" for each in cells
    ]
    note = (
        f"the fits need {', '.join(needs)} than the a-value constraints allow. Check the calibration of "
        f"those species; if the sources have really changed, {action}"
    )
    return [Advice(AT_BOUNDS, first - HOURS_PER_DAY, end, note)]


def new_rolling_advice(station: StationState, library_at: LibraryAt, end: Hour) -> Iterator[Advice]:
    """The `rolling_advice` at this midnight that did not apply at any other within a window's length.

    There is none about a draft that will be refitted within that time.
    """
    window = station.settings.window_days * HOURS_PER_DAY

    def advice_at(midnight: Hour) -> list[Advice]:
        found = rolling_advice(station, library_at, midnight)
        if found and not station.accepted_at(midnight):
            drafts = station.draft_plan(station.progress.watermark).ends
            return [] if any(midnight < each <= midnight + window for each in drafts) else found
        return found

    for advice in advice_at(end):
        before = (
            each
            for day in range(end - HOURS_PER_DAY, end - window - 1, -HOURS_PER_DAY)
            for each in advice_at(day)
        )
        if all(each.subject != advice.subject for each in before):
            yield advice


def bayesian_advice(station: StationState, until: Hour) -> tuple[Advice | None, bool]:
    """Advice if the last `LEAST_WINDOWS` Bayesian refits up to this hour failed, and whether it is new.

    Those with too few hours do not count, as the rolling refits or the instruments' faults report that.
    """
    newest = {each.window_end: each for each in station.bayesian_attempts() if each.window_end <= until}
    failed: list[Refit] = []
    for end in sorted(newest, reverse=True):
        if newest[end].accepted or len(failed) > LEAST_WINDOWS:
            break
        refit = station.bayesian_refit(newest[end].inputs)
        if not refit.reason.endswith(TOO_FEW_HOURS):
            failed.append(refit)
    if len(failed) < LEAST_WINDOWS:
        return None, False
    why = rejection(failed[0], station.library(failed[0].library), station.decisions)
    note = (
        f"{why}. The rolling results are not affected. More 'bayesian_iterations' or a refitted library may "
        "help, and 'bayesian_days = 0' turns Bayesian refits off"
    )
    advice = Advice(FAILING, failed[LEAST_WINDOWS - 1].window_end, failed[0].window_end, note)
    return advice, len(failed) == LEAST_WINDOWS


def proposal_advice(library: Library) -> Advice:
    assert library.proposal
    note = (
        f"{library.proposal.reason}. Review it with 'aerosource library diff CONFIG {library.version}', then "
        "use 'library accept' or 'library dismiss'"
    )
    return Advice(PROPOSED, *library.proposal.fitted, note)


def announce(station: StationState, advice: Advice) -> None:
    """Raise an alert, unless it has been raised. A new draft or late readings may give advice twice."""
    alert = advice.alert(station)
    raised = station.episode_cache.alerts_since(advice.end - station.settings.window_days * HOURS_PER_DAY)
    if advice.subject in (PROPOSED, FAILING):
        raised = [each for each in raised if each.id == alert.id]
    if all(each.episode.topic != alert.episode.topic for each in raised):
        station.episode_cache.raise_alert(alert)


def announce_proposals(station: StationState, now: Seconds) -> None:
    """Raise an alert for each fresh proposal. That for a swap counts from when the swap was logged."""
    for change in open_changes(station):
        due = latest_attempt(station, change)
        if due.draft and due.draft.library:
            moment = max([start_of(due.end), *(entry.applied for entry in change.swaps if entry.applied)])
            if is_fresh(station, min(moment, start_of(station.progress.watermark)), now):
                announce(station, proposal_advice(station.library(due.draft.library)))


def past_advice(
    station: StationState, issued_with: Mapping[Hour, str], stored: Iterable[Library]
) -> Iterator[Advice]:
    """The advice that a live service would have given, from the version that each hour was issued with."""

    def library_at(end: Hour) -> Library | None:
        return station.library(issued_with[end]) if end in issued_with else None

    for midnight in (hour for hour in issued_with if not hour % HOURS_PER_DAY):
        yield from new_rolling_advice(station, library_at, midnight)
    for end in sorted({each.window_end for each in station.bayesian_attempts()}):
        failing, is_new = bayesian_advice(station, end)
        if failing and is_new:
            yield failing
    yield from (proposal_advice(each) for each in stored if each.origin.startswith(RECALIBRATED))
