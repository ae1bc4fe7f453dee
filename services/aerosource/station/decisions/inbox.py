"""The new-source inbox: the candidates of all windows, gathered by their tracers."""

from collections.abc import Mapping
from dataclasses import dataclass

from aerosource.station.episodes.measured_air import MOST_EVIDENCE
from aerosource.station.fingerprint import fingerprint
from aerosource.station.library import Library
from aerosource.station.library_calendar import Applies
from aerosource.station.state.candidate import Candidate, same_source
from aerosource.station.state.episode import Alert, Detail, Episode, Topic
from aerosource.station.state.libraries_in_use import libraries_in_use
from aerosource.station.state.records import Offer, dismissed
from aerosource.station.state.station import StationState
from aerosource.times import HOURS_PER_DAY, Hour
from aerosource_models.chemistry import identify
from aerosource_models.library.naming import unique_name
from aerosource_models.monitoring.event_types import FIREWORKS


@dataclass(frozen=True)
class InboxEntry:
    """One candidate source in the inbox.

    `offered` is the end of the first window that showed it, and `offer` the window that shows it best.
    `library` is the version that it would be added to.
    """

    name: str
    offered: Hour
    hours: list[Hour]
    offer: Offer
    dismissed: bool
    library: str

    @property
    def candidate(self) -> Candidate:
        return self.offer.candidate


def _groups(station: StationState) -> list[list[Offer]]:
    """The offers, grouped by source, oldest first. Only windows that match today's readings count.

    An offer must resemble the first of its group. A chain of likenesses would lead
    from one source to any other.
    """
    groups: list[list[Offer]] = []
    offers = sorted(station.episode_cache.offers(), key=lambda each: each.window_end)
    # A fault that takes days to show has spoilt the windows before that.
    suspect = {
        hour
        for each in (station.episode_cache.faults() if offers else ())
        for hour in range(each.start, each.until)
    }
    for offer in offers:
        sound = 2 * len(suspect.intersection(offer.candidate.hours)) < len(offer.candidate.hours)
        if sound and offer.inputs == station.refit_inputs(offer.library, offer.window_end):
            own = (group for group in groups if _joins(offer.candidate, group[0].candidate))
            if group := next(own, None):
                group.append(offer)
            else:
                groups.append([offer])
    return groups


def _joins(candidate: Candidate, first: Candidate) -> bool:
    """Fireworks have so many tracers that other sources share some, so their chemistry decides too."""
    same_kind = (candidate.name == FIREWORKS) == (first.name == FIREWORKS)
    return same_kind and same_source(candidate.tracer_formulas, first.tracer_formulas)


def _closely_like(shown: Candidate, group: list[Offer]) -> list[Candidate]:
    """Those that share most of their tracers with it, and it with them: not the mixtures that hold it."""
    own = shown.tracer_formulas
    return [
        each
        for each in (offer.candidate for offer in group)
        if 2 * len(own & each.tracer_formulas) > max(len(own), len(each.tracer_formulas))
    ]


def inbox(station: StationState, library: Library) -> list[InboxEntry]:
    """The candidates of this library's windows, and then of the libraries of other days, oldest first.

    A new draft may absorb a new factor without giving it a source. So the last library's offers stay for a
    window's length, unless a source of this one has their tracers. That does not hold for a proposal: it has
    no new source, so offers that its own windows do not show were changes of a profile.
    """
    known = [
        {identify(library.species[j].name).formula for j in source.tracers} for source in library.sources
    ]
    dismissals = [each.split(",") for each in dismissed(station.decisions)]
    lately = station.progress.watermark - station.settings.window_days * HOURS_PER_DAY
    entries: list[InboxEntry] = []
    groups = _groups(station)
    others = [
        each for each in (libraries_in_use(station) if groups else ()) if each[0].version != library.version
    ]
    for group in groups:
        owner, current = library, [each for each in group if each.library == library.version]
        for other, times in others:
            if not current and (own := [each for each in group if _is_for(each, other, times)]):
                owner, current = other, own
        current = current or [
            each
            for each in group
            if each.window_end > lately
            and not library.proposal
            and not any(same_source(each.candidate.tracer_formulas, formulas) for formulas in known)
        ]
        if current:
            best = max(reversed(current), key=lambda each: len(each.candidate.hours))
            alike = _closely_like(best.candidate, group)
            taken = [*(source.id for source in owner.sources), *(each.name for each in entries)]
            entries.append(
                InboxEntry(
                    unique_name(alike[0].name, taken),
                    group[0].window_end,
                    sorted({hour for each in current for hour in each.candidate.hours}),
                    best,
                    any(
                        same_source(each.tracer_formulas, formulas)
                        for each in alike
                        for formulas in dismissals
                    ),
                    owner.version,
                )
            )
    return entries


def _is_for(offer: Offer, library: Library, times: Applies) -> bool:
    """Whether an offer was found with this library, and mostly in days on which that still applies."""
    hours = offer.candidate.hours
    return offer.library == library.version and 2 * sum(map(times.covers, hours)) > len(hours)


def first_offers(station: StationState, libraries: Mapping[Hour, str]) -> list[InboxEntry]:
    """Each candidate as a live service first offered it, given the library that each hour was issued with."""
    live = (
        [each for each in group if libraries.get(each.window_end) == each.library]
        for group in _groups(station)
    )
    return [
        InboxEntry(first.candidate.name, first.window_end, first.candidate.hours, first, False, first.library)
        for first, *_ in filter(None, live)
    ]


def announce(station: StationState, library: Library, window_end: Hour) -> None:
    """Tell the analyst of the candidates that this window is the first to show."""
    for entry in inbox(station, library):
        if entry.offered == window_end and not entry.dismissed:
            station.episode_cache.raise_alert(alert_for(station, entry))


def alert_for(station: StationState, entry: InboxEntry) -> Alert:
    candidate, opened = entry.candidate, entry.offered - 1
    detail = Detail(
        (candidate.raised, None, None),
        evidence=tuple(column.name for column in candidate.tracers[:MOST_EVIDENCE]),
    )
    episode = Episode(
        Topic("candidate", entry.name), entry.hours[0], opened + 1, opened, opened, "alert", detail, opened
    )
    return Alert(
        fingerprint(station.first_name, "candidate", entry.offered, entry.name),
        station.name,
        entry.name,
        episode,
    )
