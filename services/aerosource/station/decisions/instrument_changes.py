"""New species and swapped instruments, which a library does not know yet, and the proposals that they get.

If its libraries hold all that a station measures, this only reads the last window, once a day.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aerosource.station.fingerprint import fingerprint
from aerosource.station.library import Library
from aerosource.station.library_calendar import HOURS_PER_LEAP_YEAR, Applies, date_of
from aerosource.station.readings.hours import Column
from aerosource.station.readings.log import LogEntry
from aerosource.station.state.drafts import DRAFT_SAMPLES
from aerosource.station.state.libraries_in_use import first_day_in, libraries_in_use
from aerosource.station.state.records import Draft
from aerosource.station.state.station import StationState
from aerosource.station.state.swaps import day_of, dismissed_on, key_of, later_swaps, learnt_swaps, swaps_of
from aerosource.times import ALL_TIME, HOURS_PER_DAY, Hour, hour_from, midnight_before

METHOD = 1  # as in `state/station.py`, for these proposals alone
FIRST_DAYS = 2 * HOURS_PER_DAY  # h; a species that appears this early in the record is not new
TOGETHER = 2 * HOURS_PER_DAY  # h within which changes count as one
MOST_NAMED = 6  # species that a message lists by name


@dataclass(frozen=True)
class Change:
    """On the day `day`, `columns` began to be measured, or instruments were swapped.

    `library` was fitted before that, and applies to later days from `start` on. `key` identifies the change
    in a dismissal. Its text goes into the proposed library, and so into that library's version.
    """

    day: Hour
    columns: tuple[Column, ...]
    swaps: tuple[LogEntry, ...]
    library: Library
    start: Hour
    key: str

    @property
    def since(self) -> dict[str, Hour]:
        """The first whole hour of each swapped instrument."""
        return {entry.instrument: hour_from(entry.start) for entry in self.swaps}

    def __str__(self) -> str:
        names = defaultdict(list)
        for column in self.columns:
            names[column.instrument].append(column.name)
        parts = [f"'{instrument}' was swapped" for instrument in self.since]
        for instrument, own in names.items():
            what = ", ".join(own) if len(own) <= MOST_NAMED else f"{len(own)} species"
            parts.append(f"'{instrument}' began to measure {what}")
        return f"{' and '.join(parts)} on {date_of(self.day)}"


class ProposalDue(NamedTuple):
    """An attempt on the hours from `start` up to `end`. `draft` is None until it has been fitted."""

    start: Hour
    end: Hour
    inputs: str
    draft: Draft | None


def survey(station: StationState, libraries: Sequence[Library]) -> None:
    """Note since which day each species that one of the libraries does not know has been measured.

    That is the start of its present run, which a whole window without it would have broken. Everything must
    have been saved.
    """
    progress, timeline = station.progress, station.timeline
    window = station.settings.window_days * HOURS_PER_DAY
    end, first = midnight_before(progress.watermark), midnight_before(timeline.span.start)
    known = (
        {Column(*each[:2]): each[2] for each in progress.onsets} if is_surveyed(station, libraries) else {}
    )
    measured = timeline.species(end - window, end)
    lately = {each for library in libraries for each in measured if _is_new(each, library)}
    following = lately - set(timeline.species(first, first + FIRST_DAYS)) if lately else lately
    blocks: dict[Column, Hour] = {}
    onsets: dict[Column, Hour] = {}
    for start in reversed(range(first, end, window)):
        if not following:
            break
        seen = following.intersection(timeline.species(start, min(start + window, end)))
        onsets |= {each: known[each] for each in seen if each in known and start < progress.surveyed_until}
        following -= {*onsets, *(each for each in blocks if each not in seen)}
        blocks |= dict.fromkeys(seen, start)
        if start < end - 2 * window:
            timeline.keep_only(end - 2 * window, ALL_TIME.stop)
    for column, start in blocks.items():
        days = (
            day
            for day in range(start, end, HOURS_PER_DAY)
            if column in timeline.species(day, day + HOURS_PER_DAY)
        )
        onsets[column] = onsets[column] if column in onsets else next(days)
    progress.onsets, progress.surveyed_until = sorted((*each, day) for each, day in onsets.items()), end
    progress.surveyed = _survey_inputs(station, libraries)


def _is_new(column: Column, library: Library) -> bool:
    return column not in library.columns and column not in library.left_out


def is_surveyed(station: StationState, libraries: Sequence[Library]) -> bool:
    """Whether the last `survey` is still valid for the days that it covered."""
    progress = station.progress
    return progress.surveyed_until <= progress.watermark and progress.surveyed == _survey_inputs(
        station, libraries
    )


def _survey_inputs(station: StationState, libraries: Sequence[Library]) -> str:
    progress, index = station.progress, station.timeline.index
    window = station.settings.window_days * HOURS_PER_DAY
    first, end = midnight_before(index.span.start), progress.surveyed_until
    start = min([end, *(day for *_, day in progress.onsets)]) - 2 * window
    readings = index.fingerprint(first, first + FIRST_DAYS), index.fingerprint(start, end)
    return fingerprint(station.settings_digest, sorted(each.version for each in libraries), readings)


def open_changes(station: StationState) -> list[Change]:
    """The changes that some library in use does not know, oldest first, unless they were dismissed."""
    changes = [
        each for library, times in libraries_in_use(station) for each in _changes_for(station, library, times)
    ]
    return sorted(changes, key=lambda each: each.day)


def _changes_for(station: StationState, library: Library, times: Applies) -> Iterator[Change]:
    onsets = [(day, Column(instrument, name)) for instrument, name, day in station.progress.onsets]
    events: list[tuple[Hour, str, Column | LogEntry]] = [
        *((day, f"species {date_of(day)}", each) for day, each in onsets if _is_new(each, library)),
        *((day_of(each), key_of(each), each) for each in later_swaps(swaps_of(station), library)),
    ]
    starts = {day: first_day_in(station, times, day) for day in {day for day, *_ in events}}
    events = [
        (day, key, what)
        for day, key, what in events
        if day < station.progress.watermark
        and (start := starts[day]) is not None
        and key not in dismissed_on(station.decisions, start)
    ]
    while events:
        first = min(day for day, *_ in events)
        together = [each for each in events if each[0] <= first + TOGETHER]
        events = [each for each in events if each not in together]
        yield Change(
            first,
            tuple(what for *_, what in together if isinstance(what, Column)),
            tuple(what for *_, what in together if isinstance(what, LogEntry)),
            library,
            starts[first] or first,
            ",".join(sorted({key for _, key, _ in together})),
        )


def first_day_after_swap(station: StationState, library: Library) -> tuple[Hour, LogEntry] | None:
    """If the library describes an instrument after a swap: the first day that it may serve, and the swap."""
    learnt = learnt_swaps(swaps_of(station), station.decisions, library)
    if not learnt:
        return None
    day, start = day_of(learnt[-1]), library.proposal and library.proposal.start
    return (start if start and start <= day <= start + TOGETHER else day), learnt[-1]


def as_after(change: Change) -> Library:
    """The library for fault checks after a change. It lacks the old units' internal standards."""
    library = change.library
    standards = {name: level for name, level in library.standards.items() if name not in change.since}
    return library.but(standards=standards, since=library.since | change.since)


def proposals_due(station: StationState, change: Change) -> Iterator[ProposalDue]:
    """Attempts on 1, 2, 4... windows, until one gives a library. The last may lie in the future.

    Fit each before going on. A season's library is recalibrated on its own first days after the change.
    """
    start, length = change.start, station.settings.window_days * HOURS_PER_DAY
    if (index := station.timeline.index).is_scheduled(start):  # the first attempt needs as many as a draft
        length = max(length, min(DRAFT_SAMPLES[0] * index.schedule().periods[-1], HOURS_PER_LEAP_YEAR))
    while length < 2 * HOURS_PER_LEAP_YEAR:
        end = start + min(length, HOURS_PER_LEAP_YEAR)
        readings = station.timeline.index.fingerprint(start, end)
        inputs = fingerprint(
            METHOD,
            station.settings_digest,
            change.library.version,
            change.day,
            tuple(sorted(each.as_first_named(station.settings) for each in change.columns)),
            {station.settings.first_name(name): hour for name, hour in change.since.items()},
            readings,
        )
        yield ProposalDue(start, end, inputs, station.draft_from(inputs))
        draft = station.draft_from(inputs)  # the caller may have fitted it meanwhile
        if draft is None or draft.library:
            return
        length *= 2


def latest_attempt(station: StationState, change: Change) -> ProposalDue:
    """The last attempt that has been fitted, or else the first."""
    attempts = list(proposals_due(station, change))
    return next((each for each in reversed(attempts) if each.draft), attempts[0])
