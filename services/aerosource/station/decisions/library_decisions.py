"""The analyst's decisions about a station's library, checked before they are recorded."""

from collections.abc import Iterable, Mapping

from aerosource.errors import InputError, nearest
from aerosource.station.decisions.edited_proposal import place_of_edits, waiting_edits
from aerosource.station.decisions.inbox import InboxEntry
from aerosource.station.decisions.instrument_changes import first_day_after_swap
from aerosource.station.library import IMPORTED, Library, check_source_name
from aerosource.station.library_calendar import ALWAYS, Applies, LibraryPeriod, times_of
from aerosource.station.state.candidate import with_candidate
from aerosource.station.state.libraries_in_use import draft_version
from aerosource.station.state.records import Changes, Decision, calendar_in, decisions_in_effect, source_names
from aerosource.station.state.station import StationState
from aerosource.station.state.swaps import swap_text
from aerosource.times import Hour, iso, start_of


def accept(station: StationState, library: Library, applies: Applies | None = None) -> Changes:
    """Accept a library, which may be new. By default a proposal has its own times, and any other all time.

    It never gets the days before a swap whose new unit it describes.
    """
    if conflict := library.conflict_with(station.settings):
        raise InputError(conflict)
    span = station.timeline.span
    measured = station.timeline.species(span.start, span.stop)
    for column in library.columns:
        known = [each.name for each in measured if each.instrument == column.instrument]
        if known and column.name not in known:
            raise InputError(
                f"'{column.instrument}' has never measured '{column.name}'; {nearest(column.name, known)}"
            )
    proposal, implied, edits = library.proposal, [], waiting_edits(station.decisions)
    if edits and edits[-1].subject == library.version:
        applies = applies or place_of_edits(station, edits[0])
    elif proposal:
        applies = applies or proposal.applies or place_of(station, proposal.parent, proposal.start, library)
        # Later drafts would go on changing the past, and separate its sources from those of the proposal.
        open_times = times_of(calendar_in(station.decisions), [None], None)
        if proposal.start is not None and open_times and draft_version(station) == proposal.parent:
            implied.append(Decision("accept", proposal.parent, library.version, open_times))
    decision = Decision(
        "accept", library.version, applies=times_it_may_have(station, library, applies or ALWAYS)
    )
    if library.origin == IMPORTED:
        implied += _naming(
            station, {source.id: source.name for source in library.sources}, [decision], library
        )
    return Changes(libraries=[library], decisions=[*implied, decision])


def times_it_may_have(station: StationState, library: Library, times: Applies) -> Applies:
    """`times`, without the days before a swap whose new unit the library describes."""
    found = first_day_after_swap(station, library)
    if not found:
        return times
    day, swap = found
    if left := times_of([LibraryPeriod(times, library.version)], [library.version], day):
        return left
    raise InputError(
        f"{library.version} describes the time after {swap_text(swap)}, so it cannot apply {times}"
    )


def place_of(
    station: StationState, version: str, start: Hour | None = None, successor: Library | None = None
) -> Applies:
    """The times from `start` on at which this version, or its `successor`, is in force."""
    periods = calendar_in(station.decisions)
    versions: list[str | None] = [version]
    if successor:
        versions.append(successor.version)
    if version == draft_version(station):
        versions.append(None)
    if times := times_of(periods, versions, start):
        return times
    if len(periods) > 1:
        raise InputError(
            f"this takes the place of {version}, which is no longer in force; say when it applies, with "
            "`start`, `end` or `months`"
        )
    return Applies(start)


def _in_use(
    station: StationState, decisions: Iterable[Decision] = (), new: Library | None = None
) -> list[Library]:
    """The libraries that apply at some time, once these decisions are made."""
    periods = calendar_in([*station.decisions, *decisions])
    versions = dict.fromkeys(filter(None, (each.version or draft_version(station) for each in periods)))
    return [new if new and version == new.version else station.library(version) for version in versions]


def _named(station: StationState, libraries: Iterable[Library]) -> list[tuple[str, str]]:
    """Each source's id and name."""
    return [
        (source.id, name)
        for library in libraries
        for source, name in zip(library.sources, source_names(library, station.decisions), strict=True)
    ]


def _naming(
    station: StationState, names: Mapping[str, str], decisions: Iterable[Decision], new: Library
) -> list[Decision]:
    """The decisions that give these ids their `names` in every version, when a `new` library is accepted."""
    for library in _in_use(station, decisions, new):
        shown = [names.get(key, name) for key, name in _named(station, [library])]
        for name in (name for name in shown if shown.count(name) > 1):
            raise InputError(f"two sources of {library.version} would be named '{name}'; rename one first")
    others = _named(station, [new, *_in_use(station)])
    return [
        Decision("name", key, name)
        for key, name in names.items()
        if name != key or any(other == key and shown != name for other, shown in others)
    ]


def rename(station: StationState, library: Library, old: str, new: str) -> Changes:
    """Rename a source, in every version that has one of that name, whatever its id there."""
    named = _named(station, [library, *_in_use(station)])
    ids = list(dict.fromkeys(key for key, name in named if name == old))
    if not ids:
        raise InputError(
            f"there is no source '{old}'; {nearest(old, dict.fromkeys(name for _, name in named))}"
        )
    # Another version's source may be given this name on purpose: it is the same one.
    holders = [
        each for each in (library, *_in_use(station)) if any(source.id in ids for source in each.sources)
    ]
    _check_is_free(new, [name for _, name in _named(station, holders)], "new")
    return Changes(
        decisions=[*(Decision("name", key, new) for key in ids[1:]), Decision("rename", ids[0], new)]
    )


def _check_is_free(name: str, taken: list[str], parameter: str) -> None:
    if name in taken:
        raise InputError(f"a source is already named '{name}'", parameter)
    try:
        check_source_name(name)
    except ValueError as error:
        raise InputError(str(error), parameter) from None


def add_source(
    station: StationState,
    library: Library,
    entry: InboxEntry,
    name: str | None,
    event_only: bool,
    applies: Applies | None,
) -> Changes:
    """Accept the library with a candidate from the inbox added to it, by default in its place.

    Without a `name`, a source that another season's library has already keeps the one that it has there.
    """
    name = name or dict(_named(station, _in_use(station))).get(entry.name, entry.name)
    taken = [*source_names(library, station.decisions), *(each.name for each in library.sources)]
    _check_is_free(name, taken, "name")
    hours, end = len(entry.candidate.hours), iso(start_of(entry.offer.window_end))
    note = f"{library.version} with '{name}', fitted to {hours} hours before {end}"
    extended = with_candidate(library, entry.candidate, name, event_only, note)
    times = times_it_may_have(station, library, applies or place_of(station, library.version))
    decisions = accept(station, extended, times).decisions
    naming = _naming(station, {extended.sources[-1].id: name}, decisions, extended)
    return Changes(libraries=[extended], decisions=[*naming, *decisions])


def dismiss(entry: InboxEntry) -> Changes:
    return Changes(
        decisions=[Decision("dismiss", ",".join(sorted(entry.candidate.tracer_formulas)), entry.name)]
    )


def dismiss_proposal(station: StationState, library: Library, key: str) -> Changes:
    """Dismiss a proposal. One for a change of instruments is dismissed for the days that it would have."""
    proposal, times = library.proposal, ALWAYS
    if proposal and proposal.start is not None:
        times = place_of(station, proposal.parent, proposal.start)
    return Changes(decisions=[Decision("dismiss", key, library.version, times)])


def roll_back(station: StationState) -> Changes:
    if waiting_edits(station.decisions) and station.decisions[-1].kind in ("edit", "undo"):
        raise InputError(
            "the last step is an edit that only waits as a proposal, and a rollback would undo a decision "
            "from before it; take the edit back with 'library undo CONFIG', or first dismiss the proposal"
        )
    if not decisions_in_effect(station.decisions):
        raise InputError(f"'{station.name}' has no decision to roll back")
    return Changes(decisions=[Decision("rollback")])
