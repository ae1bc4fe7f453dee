"""The same episode at several stations is one regional event."""

from collections.abc import Iterable, Mapping

from aerosource.config import StationSettings
from aerosource.station.state.episode import Alert, Episode
from aerosource.times import HOURS_PER_DAY
from aerosource_models.geography import Place

REACH = 300  # km from the nearest station that has the event
LONGEST_LEAD = 7 * HOURS_PER_DAY  # h for which an episode may have been a notice before it opens as an alert


def what_it_is(alert: Alert) -> str:
    return alert.episode.peak.looks_like or alert.name


def is_regional(episode: Episode) -> bool:
    """Whether it can be part of a regional event. Faults, candidates and exceeded limits cannot."""
    return episode.topic.kind == "source" and episode.peak.limit is None


def regional_events(alerts: Iterable[Alert], stations: Mapping[str, StationSettings]) -> list[list[Alert]]:
    """Group alerts by event, each group and its members in order of opening. Most groups have one member."""
    events: list[list[Alert]] = []
    live: list[list[Alert]] = []
    for alert in sorted(alerts, key=lambda each: (each.episode.opened, each.station, each.id)):
        episode = alert.episode
        if not is_regional(episode):
            events.append([alert])
            continue
        live = [
            event
            for event in live
            if any(each.episode.until + LONGEST_LEAD > episode.opened for each in event)
        ]
        own = next((event for event in live if _belongs(alert, event, stations)), None)
        if own is None:
            own = []
            events.append(own)
            live.append(own)
        own.append(alert)
    return events


def _belongs(alert: Alert, event: list[Alert], stations: Mapping[str, StationSettings]) -> bool:
    """A station has one episode in an event, so that its second episode gets a message of its own."""
    return alert.station not in {each.station for each in event} and any(
        (what_it_is(each) == what_it_is(alert) or each.name == alert.name)
        and each.episode.meets(alert.episode)
        and distance_between(stations.get(each.station), stations.get(alert.station)) <= REACH
        for each in event
    )


def distance_between(one: StationSettings | None, other: StationSettings | None) -> float:
    """In km. A station with no coordinates is taken to be near."""
    if one and other and one.coordinates and other.coordinates:
        return Place(*one.coordinates).distance_to(Place(*other.coordinates))
    return 0
