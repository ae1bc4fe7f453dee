"""What a proposal, or any version, would change."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from aerosource.api.display import Readable
from aerosource.api.libraries.history import edit_text
from aerosource.api.libraries.versions import Versions
from aerosource.errors import InputError
from aerosource.outputs.document import Chapter, Section
from aerosource.outputs.report import library_preview as parts
from aerosource.station.decisions.edited_proposal import outdated, times_of_edits
from aerosource.station.fingerprint import fingerprint
from aerosource.station.jobs.before_and_after import BeforeAndAfter, before_and_after
from aerosource.station.jobs.proposals import hours_within
from aerosource.station.library import Library
from aerosource.station.library_calendar import ALWAYS, Applies, date_of, times_of
from aerosource.station.state.libraries_in_use import libraries_in_use
from aerosource.station.state.records import Decision, calendar_in, source_names
from aerosource.station.state.station import StationState
from aerosource.station.state.swaps import swap_dismissals, swaps_of
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_HOUR, midnight_before
from aerosource_models.pmf.screening import TooLittleDataError

_remembered: deque[tuple[str, BeforeAndAfter]] = deque(maxlen=8)  # some 2 MB each


@dataclass(frozen=True, repr=False)
class LibraryPreview(Readable):
    """A library beside the one that it would replace, when both are fitted to the same hours.

    Those are the last year of the days on which it would apply. Only the species are fitted, and the
    profiles are the libraries' own, so published means will differ a little.

    Attributes
    ----------
    station
        The station's name.
    before, after
        The two versions.
    edits
        The edits that made `after`, oldest first, in words and with their authors.
    applies
        When it would apply, in words.
    sources
        A row for each `source`, those that change most first. `change` is "", "new", "gone", "merged from …"
        or "part of …". `mean_before` and `mean_after` are in µg/m³; before a merge, it is the parts' sum. `r`
        is how it follows what it was, or came from. `stability_before` and `stability_after` are the share of
        bootstrap runs that find it again. What does not exist is NaN.
    q_over_qexp_before, q_over_qexp_after
        Of the same ordinary hours, and the species that both have. Each species has the greater of its two
        weights in both, so that no weight improves the figure by itself.
    much_worse
        If it fits so much worse that a file with it is only proposed, the figures in words; or else empty.
    profiles
        For each `source` and `species`, the entry `before` and `after`, in µg per µg.
    series
        For each `time` (the UTC start of an hour) and `source`, the contribution `before` and `after`.
    warnings
        What to beware of, in sentences.
    chapter
        All this with its figures, as a page draws it.
    stamp
        As in `LibrarySummary`.
    """

    station: str
    before: str
    after: str
    edits: list[str]
    applies: str
    sources: pd.DataFrame
    q_over_qexp_before: float
    q_over_qexp_after: float
    much_worse: str
    profiles: pd.DataFrame
    series: pd.DataFrame
    warnings: list[str]
    chapter: Chapter = field(repr=False)
    stamp: str


def preview_of(
    versions: Versions, library: Library, edits: Sequence[Decision] | None = None
) -> LibraryPreview:
    """`edits` are those that made the library, if it is not stored yet."""
    station = versions.station
    is_waiting = edits is not None or library.version in versions.proposals
    edits = versions.edits_of(library.version) if edits is None else edits
    before, times, warnings = _setting(versions, library, edits, is_waiting)
    try:
        found = _compared(station, before, library, times)
    except TooLittleDataError as error:
        raise InputError(f"{library.version} cannot be compared with {before.version}: {error}") from None
    stored = versions.libraries | {library.version: library}
    told = [
        f"{each.author or 'someone'} {edit_text(each, stored[each.subject])}"
        + (f" ({each.reason})" if each.reason else "")
        for each in edits
    ]
    return _preview(versions, found, told, str(times), [*warnings, *parts.preview_warnings(found)])


def _compared(station: StationState, before: Library, after: Library, times: Applies) -> BeforeAndAfter:
    """A page shows one proposal again and again, so the last few comparisons are remembered."""
    span, decisions = station.timeline.span, station.decisions
    key = fingerprint(
        station.settings_digest,
        station.timeline.index.fingerprint(span.start, span.stop),
        [(each.version, each.columns, source_names(each, decisions)) for each in (before, after)],
        times,
        swaps_of(station),
        swap_dismissals(decisions),
    )
    found = next((each for own, each in _remembered.copy() if own == key), None)
    if found is None:
        hours, _ = hours_within(station, after, times, before.columns)
        found = before_and_after(before, after, hours, decisions)
        _remembered.append((key, found))
    return found


def _setting(
    versions: Versions, library: Library, edits: Sequence[Decision], is_waiting: bool
) -> tuple[Library, Applies, list[str]]:
    """What a library is compared with, at which times, and the warnings that follow from those."""
    station, proposal, warnings = versions.station, library.proposal, []
    if edits and is_waiting:
        times, parent = times_of_edits(station, edits[0]), edits[0].name
        if times is None:
            text = outdated(edits[0])
            return versions.libraries[parent], ALWAYS, [f"{text[0].upper()}{text[1:]}."]
        before = _in_force_during(versions, times)
        if parent and before.version != parent:
            warnings.append(
                f"The edits were made from {parent}, and the draft {before.version} has arrived since. "
                "Accepting them replaces that too. To build on it instead, dismiss them and edit again."
            )
        if parent and times != ALWAYS:
            warnings.append(f"The edits apply only {times}. Other days keep their libraries.")
        return before, times, warnings
    own = times_of(calendar_in(station.decisions), [library.version], None)
    if proposal:
        times = own or proposal.applies or Applies(proposal.start)
        return versions.libraries[proposal.parent], times, warnings
    before = _in_force_during(versions, own or ALWAYS)
    if before.version == library.version:
        position = versions.history.index(library.version)
        if position == 0:
            raise InputError(
                f"{library.version} is the first version, so there is nothing to compare it with"
            )
        before = versions.libraries[versions.history[position - 1]]
    return before, own or ALWAYS, warnings


def _in_force_during(versions: Versions, times: Applies) -> Library:
    """The library of the last day within these times."""
    span = versions.station.timeline.span
    days = range(midnight_before(span.stop - 1), span.start - HOURS_PER_DAY, -HOURS_PER_DAY)
    last = next(filter(times.covers, days), span.stop)
    in_use = (library for library, own in libraries_in_use(versions.station) if own.covers(last))
    return next(in_use, None) or versions.library(None)


def _preview(
    versions: Versions, found: BeforeAndAfter, edits: list[str], applies: str, warnings: list[str]
) -> LibraryPreview:
    station, before, after, pairs = versions.station, found.before, found.after, parts.in_order(found)
    sources, names = parts.sources_table(found, pairs), [pair.name for pair in pairs]
    labels, old, new = parts.profiles_of(found, pairs)
    profiles = {"source": np.repeat(names, len(labels)), "species": np.tile(labels, len(names))}
    known = ~np.isnan(after.contributions[:, 0])
    was, now = (each[known].ravel() for each in parts.series_of(found, pairs))
    times = pd.to_datetime(found.hours[known] * SECONDS_PER_HOUR, unit="s", utc=True).as_unit("us")
    series = {"time": times.repeat(len(names)), "source": np.tile(np.array(names, object), len(times))}
    first, last = (date_of(int(hour)) for hour in found.hours[known][[0, -1]])
    facts = {
        "Before": before.library.version,
        "After": after.library.version,
        "Applies": applies,
        "Compared on": f"{len(times):,} hours, {first} to {last}",
        "Q/Qexp": f"{before.q_over_qexp:.2f} → {after.q_over_qexp:.2f}",
    }
    figures, clock = parts.preview_sections(found, pairs, station.settings.timezone)
    sections = [Section("Edits", notes=edits)] if edits else []
    sections += [
        Section("Each source, before and after", parts.BASIS, table=parts.sources_text(sources)),
        *figures,
    ]
    return LibraryPreview(
        station=station.name,
        before=before.library.version,
        after=after.library.version,
        edits=edits,
        applies=applies,
        sources=sources,
        q_over_qexp_before=before.q_over_qexp,
        q_over_qexp_after=after.q_over_qexp,
        much_worse=parts.much_worse(found),
        profiles=pd.DataFrame(profiles | {"before": old.ravel(), "after": new.ravel()}),
        series=pd.DataFrame(series | {"before": was, "after": now}),
        warnings=warnings,
        chapter=Chapter(station.name, facts, sections, clock, [each.removesuffix(".") for each in warnings]),
        stamp=versions.stamp,
    )
