"""A network's episodes and faults, under the names that users see."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from aerosource.config import StationSettings
from aerosource.outputs.episode_wording import day_particulars, wind_of
from aerosource.outputs.tables.regional_events import LONGEST_LEAD, is_regional, regional_events
from aerosource.outputs.tables.responses import inherited_responses, latest_responses, response_cells
from aerosource.station.episodes.tracking import alert_of, replay
from aerosource.station.state.episode import Alert, Episode
from aerosource.station.state.records import as_alert, names_by_id
from aerosource.store.episode_record import Response
from aerosource.store.snapshot import Snapshot
from aerosource.store.store import Store
from aerosource.times import Seconds, iso, start_of


def episodes_of(snapshot: Snapshot, settings: StationSettings, first_issues: bool = False) -> list[Alert]:
    """A station's episodes and faults. For first issues, they are detected again, with today's settings."""
    station = snapshot.station(settings)
    if not first_issues:
        return [alert_of(station, each) for each in snapshot.episodes()]
    detected = replay(station, {each.hour: each for each in snapshot.revisions(first_issues=True)})
    return [
        alert_of(station, each)
        for each in sorted(detected.episodes, key=lambda each: (each.start, each.topic))
    ]


def named(snapshot: Snapshot, station: str, episodes: Collection[Episode]) -> list[Alert]:
    """With their ids and today's names. It does not load the station, so it is quick."""
    decisions = snapshot.decisions() if episodes else []
    names = cache(lambda version: names_by_id(snapshot.library(version), decisions))
    return [as_alert(station, each, names) for each in episodes]


def responses_of(
    snapshot: Snapshot, found: Iterable[Alert], first_issues: bool = False
) -> dict[str, Response]:
    """By key, the responses that stand for what `episodes_of` found."""
    responses = inherited_responses if first_issues else latest_responses
    return responses(snapshot, [each.episode for each in found])


def during(found: Sequence[Alert], hours: range) -> list[Alert]:
    """The episodes that overlap these hours."""
    return [each for each in found if each.episode.start < hours.stop and each.episode.until > hours.start]


def network_episodes(
    store: Store,
    stations: Mapping[str, StationSettings],
    wanted: Collection[str],
    as_of: Seconds | None = None,
    first_issues: bool = False,
) -> tuple[dict[str, list[Alert]], dict[str, str]]:
    """The episodes of the wanted stations, and `event_ids` for the whole network."""
    every = {}
    for name in wanted if first_issues else stations:
        with store.snapshot(name, as_of) as snapshot:
            every[name] = episodes_of(snapshot, stations[name], first_issues)
    events = event_ids([each for own in every.values() for each in own], stations)
    return {name: every[name] for name in wanted}, events


def event_ids(found: Sequence[Alert], stations: Mapping[str, StationSettings]) -> dict[str, str]:
    """For each alert that is part of a regional event, the id of its first episode."""
    events = regional_events((each for each in found if each.episode.severity == "alert"), stations)
    return {each.id: event[0].id for event in events if len(event) > 1 for each in event}


def regional_event(
    snapshot_of: Callable[[str], Snapshot], stations: Mapping[str, StationSettings], alert: Alert
) -> list[Alert]:
    """The other episodes of this one's regional event. It reads only the week on either side."""

    def counts(episode: Episode) -> bool:
        return episode.severity == "alert" and is_regional(episode)

    episode, near = alert.episode, []
    for name in stations if counts(episode) and len(stations) > 1 else ():
        snapshot = snapshot_of(name)
        found = snapshot.episodes_touching(episode.start - LONGEST_LEAD, episode.until + LONGEST_LEAD)
        near += named(snapshot, name, list(filter(counts, found)))
    own = (event for event in regional_events(near, stations) if alert.id in {each.id for each in event})
    return [each for each in next(own, []) if each.id != alert.id]


def _shared_columns(alert: Alert, responses: Mapping[str, Response]) -> dict[str, str]:
    episode = alert.episode
    return {
        **dict(
            zip(("response", "responder", "response_note"), response_cells(responses, episode), strict=True)
        ),
        "start": iso(start_of(episode.start)),
        "end": iso(start_of(episode.until)) if episode.closed else "",
        "opened": iso(start_of(episode.opened)),
        "severity": episode.severity,
        "id": alert.id,
    }


def episodes_table(
    found: Sequence[Alert], events: Mapping[str, str], responses: Mapping[str, Response]
) -> Iterator[pd.DataFrame]:
    rows = [_episode_row(each, events.get(each.id, ""), responses) for each in found if each.episode.of_air]
    if rows:
        yield pd.DataFrame(rows)


def _episode_row(alert: Alert, event: str, responses: Mapping[str, Response]) -> dict[str, object]:
    """The column `usual` is the baseline."""
    episode, peak = alert.episode, alert.episode.peak
    return {
        **_shared_columns(alert, responses),
        **dict(zip(("peak", "lower", "upper"), np.array(peak.amount, dtype=float), strict=True)),
        "source": alert.name,
        "kind": episode.topic.kind,
        "peak_time": iso(start_of(episode.peak_hour)),
        "usual": np.nan if peak.usual is None else peak.usual,
        "limit": np.nan if peak.limit is None else peak.limit,
        "dose": np.nan if peak.day else float(episode.dose),
        "evidence": " ".join(peak.evidence),
        "looks_like": peak.looks_like,
        "wind": wind_of(episode),
        "event": event,
        "verdict": peak.day.verdict.value if peak.day else "",
        "note": day_particulars(peak),
    }


def faults_table(found: Sequence[Alert], responses: Mapping[str, Response]) -> Iterator[pd.DataFrame]:
    rows = [
        {
            **_shared_columns(each, responses),
            "instrument": " ".join(each.episode.topic.instruments),
            "fault": each.episode.topic.subject,
            "note": each.episode.peak.note,
        }
        for each in found
        if each.episode.topic.kind == "fault"
    ]
    if rows:
        yield pd.DataFrame(rows)
