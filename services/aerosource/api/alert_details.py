"""List the episodes and faults, open one by its id, and record a person's response to it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd
from sqlalchemy import Connection as Transaction
from sqlalchemy.exc import NoResultFound

from aerosource.api.connection import Connection
from aerosource.api.display import Readable
from aerosource.api.periods import Span, timestamp_of
from aerosource.config import StationSettings
from aerosource.errors import ConflictError, InputError, NotFoundError
from aerosource.outputs.document import Page
from aerosource.outputs.episode_wording import description, headline, hour_text, response_text
from aerosource.outputs.report.episodes import episode_page
from aerosource.outputs.report.faults import effect_on_values, fault_page
from aerosource.outputs.tables.episodes import named, regional_event
from aerosource.outputs.tables.responses import (
    latest_responses,
    response_cells,
    responses_to,
    standing,
    successor,
)
from aerosource.phrases import few
from aerosource.station.state.episode import Alert, Episode
from aerosource.store.alert_ids import ID_LENGTH, Match, matches, sent_together
from aerosource.store.commits import commit_time
from aerosource.store.episode_record import Responded, Response, ResponseKind, append_response
from aerosource.store.snapshot import Snapshot
from aerosource.times import ALL_TIME, Seconds, iso, start_of

WITHDRAWN, IN_THE_INBOX = "withdrawn by a later revision", "sent to the analyst"
MOST_CHOICES = 5  # that an error names
_LISTED = "id station kind severity title text start end response responder note"


@dataclass(frozen=True, repr=False)
class AlertDetail(Readable):
    """An episode or a fault as it stands now, and what people have responded to it.

    Attributes
    ----------
    id
        Its id today. That differs from the one asked for if a revision or a rename has changed it.
    station
        The station's name.
    kind
        "source", "species", "day" or "fault". A message of the inbox is a "candidate" or of the "library".
    severity
        "alert" or "notice".
    title, text
        What it is, and what was seen.
    start, end
        In UTC. `end` is exclusive, and None while it is open.
    instruments
        Those of a fault. It is empty for an episode, and for a fault of the whole station.
    state
        "open", "ended" or "withdrawn by a later revision"; for a message of the inbox, "sent to the analyst".
    response
        The one that stands: "acknowledged", "false", or empty.
    responses
        All of them, oldest first: `time` (UTC), `author`, `response` (also "reopened") and `note`.
    stamp
        Give it as `seen` with a response, which is then refused if someone else has responded meanwhile.
    others
        The rest of its regional event: `id`, `station` and `title`.
    sent_with
        Likewise, the other alerts that were in its message, such as under the rate limit.
    notes
        Sentences on how it was revised, and on what a fault does to the values, which no response changes.
    page
        Its facts and figures.
    """

    id: str
    station: str
    kind: str
    severity: str
    title: str
    text: str
    start: pd.Timestamp
    end: pd.Timestamp | None
    instruments: tuple[str, ...]
    state: str
    response: str
    responses: pd.DataFrame
    stamp: str
    others: pd.DataFrame
    sent_with: pd.DataFrame
    notes: tuple[str, ...]
    page: Page

    def _shown(self) -> Iterator[tuple[str, Any]]:
        return ((name, value.facts if name == "page" else value) for name, value in super()._shown())


class _Found(NamedTuple):
    """What an id meant, and the `current` episode that this has become, if it has one."""

    match: Match
    current: Episode | None

    @property
    def episode(self) -> Episode:
        return self.current or self.match.episode


def alerts_table(
    connection: Connection, stations: Mapping[str, StationSettings], spans: Mapping[str, Span]
) -> pd.DataFrame:
    rows = []
    with connection.store().database.reading() as transaction:
        for name, settings in stations.items():
            snapshot, hours = Snapshot(transaction, name), spans[name].hours
            snapshot.refuse_if_renamed()
            # An open one lasts until now, though its station may have had no new hour for long.
            still_open = snapshot.episodes_by_day(ALL_TIME.stop)[0].ongoing.values()
            found = {each.key: each for each in still_open if each.start < hours.stop}
            found |= {each.key: each for each in snapshot.episodes_touching(hours.start, hours.stop)}
            responses = latest_responses(snapshot, found.values())
            for alert in named(snapshot, name, found.values()):
                episode = alert.episode
                what = episode.topic.kind, episode.severity, headline(alert), description(alert, settings)
                when = start_of(episode.start), start_of(episode.until) if episode.closed else None
                rows.append((alert.id, name, *what, *when, *response_cells(responses, episode)))
    table = timed_table(rows, _LISTED.split(), times=["start", "end"])
    return table.sort_values(["start", "station", "title"], ascending=[False, True, True], ignore_index=True)


def alert_detail(connection: Connection, stations: Collection[str], id: str) -> AlertDetail:
    with connection.store().database.reading() as transaction:
        return _detail(connection, transaction, _find(transaction, stations, id))


def alert_by_id(connection: Connection, stations: Collection[str], id: str) -> Alert:
    """With its episode as it stands now, or as it was before a revision withdrew it."""
    with connection.store().database.reading() as transaction:
        found = _find(transaction, stations, id)
        if found.match.sent and not found.current:
            return found.match.sent
        return named(Snapshot(transaction, found.match.station), found.match.station, [found.episode])[0]


def respond(
    connection: Connection,
    stations: Collection[str],
    id: str,
    kind: ResponseKind,
    note: str,
    author: str,
    seen: str | None,
) -> AlertDetail:
    if seen is not None and not re.fullmatch("[0-9]+", str(seen)):
        raise InputError("it is not the stamp of an episode or a fault", "seen")
    database = connection.store().database
    with database.reading() as transaction:  # the search can be long, so it holds no lock
        match = _find(transaction, stations, id).match
    name = match.station
    with database.writing() as transaction:
        # This locks the station's row, so no other response, revision or rename can come between.
        now, snapshot = _lock(transaction, name), Snapshot(transaction, name)
        found = _find(transaction, [name], match.id)
        if found.episode.of_inbox:
            raise InputError(f"{match.id} is a message of the library's inbox, and is decided there", "id")
        earlier = responses_to(snapshot, [found.episode]).get(found.episode.key, [])
        if seen is not None and str(seen) != _stamp(earlier):
            raise ConflictError(_conflict(earlier))
        append_response(transaction, name, Response(0, found.episode.key, kind, author, note, now))
    with database.reading() as transaction:
        return _detail(connection, transaction, _find(transaction, [name], match.id))


def _lock(transaction: Transaction, station: str) -> Seconds:
    try:
        return commit_time(transaction, station)
    except NoResultFound:
        raise NotFoundError(f"the store has no record of '{station}'; it may have been renamed") from None


def _stamp(responses: Sequence[Responded]) -> str:
    return str(responses[-1].response.number if responses else 0)


def _conflict(responses: Sequence[Responded]) -> str:
    if not responses:
        return "it was revised since you opened it, so nothing was recorded; look at it again"
    last = responses[-1].response
    return (
        f"nothing was recorded, as someone responded first, at {iso(last.committed)}. {response_text(last)}"
    )


def _find(transaction: Transaction, stations: Collection[str], id: str) -> _Found:
    start = id.strip().lower() if isinstance(id, str) else ""
    if not re.fullmatch(f"[0-9a-f]{{1,{ID_LENGTH}}}", start):
        raise NotFoundError(f"an id is up to {ID_LENGTH} digits and letters from a to f", "id")
    choices: dict[tuple[str, str], _Found] = {}
    for match in islice(matches(transaction, stations, start), 1 if len(start) == ID_LENGTH else None):
        found = _Found(match, successor(Snapshot(transaction, match.station), match.episode))
        choices.setdefault((match.station, found.episode.key), found)
        if len(choices) >= MOST_CHOICES:
            break
    if not choices:
        where = f"at {next(iter(stations))}" if len(stations) == 1 else "in this network"
        raise NotFoundError(f"no episode, fault or message {where} has the id '{start}'", "id")
    if len(choices) > 1:
        ids = few([each.match.id for each in choices.values()], MOST_CHOICES)
        raise NotFoundError(f"several ids start with '{start}', such as {ids}; give more of it", "id")
    return next(iter(choices.values()))


def _detail(connection: Connection, transaction: Transaction, found: _Found) -> AlertDetail:
    name, episode, stations = found.match.station, found.episode, connection.settings.stations
    snapshot, settings = Snapshot(transaction, name), stations[name]
    sent = found.match.sent or _raised(snapshot, episode)
    alert = found.match.sent if found.match.sent and not found.current else None
    alert = alert or named(snapshot, name, [episode])[0]
    responses = responses_to(snapshot, [episode]).get(episode.key, [])
    response = standing(episode, responses)
    state = "ended" if episode.closed else "open"
    if not found.current:
        state = IN_THE_INBOX if episode.of_inbox else WITHDRAWN
    others = (
        regional_event(lambda each: Snapshot(transaction, each), stations, alert) if found.current else []
    )
    together = [
        each
        for each in (sent_together(transaction, sent.id) if sent else ())
        if each.station in stations and each.id not in {other.id for other in others}
    ]
    notes = [] if episode.of_inbox else _revision_notes(snapshot, settings, found)
    if responses and not response and responses[-1].response.kind != "reopened":
        notes.append("The last response was to a notice. It has become an alert since, and needs a new one.")
    if episode.topic.kind == "fault" and found.current:
        notes.append(effect_on_values(episode))
    return AlertDetail(
        id=alert.id,
        station=name,
        kind=episode.topic.kind,
        severity=episode.severity,
        title=headline(alert),
        text=description(alert, settings),
        start=timestamp_of(start_of(episode.start)),
        end=None if state == "open" else timestamp_of(start_of(episode.until)),
        instruments=episode.topic.instruments,
        state=state,
        response=response.kind if response else "",
        responses=timed_table(
            [(each.committed, each.author, each.kind, each.note) for each, _, _ in responses],
            ["time", "author", "response", "note"],
            times=["time"],
        ),
        stamp=_stamp(responses),
        others=_briefly(others),
        sent_with=_briefly(together),
        notes=tuple(notes),
        page=_page(snapshot, settings, alert if found.current else _ended(alert), len(others)),
    )


def _raised(snapshot: Snapshot, episode: Episode) -> Alert | None:
    raised = snapshot.alerts_since(episode.start)
    return next((each for each in raised if each.episode.key == episode.key), None)


def _ended(alert: Alert) -> Alert:
    return replace(alert, episode=replace(alert.episode, closed=True))


def _page(snapshot: Snapshot, settings: StationSettings, alert: Alert, others: int) -> Page:
    if alert.episode.of_air:
        return episode_page(snapshot, snapshot.station(settings), alert, others)
    if alert.episode.topic.kind == "fault":
        return fault_page(snapshot.station(settings), alert)
    return Page(headline(alert), {}, [], ["Decide on it with the station's sources, in the library's inbox."])


def _revision_notes(snapshot: Snapshot, settings: StationSettings, found: _Found) -> list[str]:
    name, old = found.match.station, found.match.episode
    if found.current is None:
        kinds = ("source", "species") if old.topic.kind in ("source", "species") else (old.topic.kind,)
        touching = snapshot.episodes_touching(old.start, old.until)
        then = named(snapshot, name, [each for each in touching if each.topic.kind in kinds])
        notes = [
            "After a correction, late data or a new library, this is no longer found. The text is as it was "
            "then, and the figures show today's values."
        ]
        if then:
            instead = few([f"{headline(each)} ({each.id})" for each in then], MOST_CHOICES)
            notes.append(f"In those hours there is now: {instead}.")
        return notes
    if found.current.key == old.key:
        return []
    was = found.match.sent or named(snapshot, name, [old])[0]
    since = hour_text(old.start, settings.timezone)
    return [f"The id {found.match.id} was that of '{headline(was)}' since {since}. It was revised to this."]


def _briefly(alerts: Iterable[Alert]) -> pd.DataFrame:
    rows = [(each.id, each.station, headline(each)) for each in alerts]
    return timed_table(rows, ["id", "station", "title"], times=[])


def timed_table(rows: Sequence[Sequence[object]], columns: list[str], times: Collection[str]) -> pd.DataFrame:
    """The columns `times` come as seconds or None, and the rest are text, also when there are no rows."""
    table = pd.DataFrame(rows, columns=columns)
    for column in columns:
        if column in times:
            microseconds = (table[column].astype(float) * 1e6).round()
            table[column] = pd.to_datetime(microseconds, unit="us", utc=True).dt.as_unit("us")
        else:
            table[column] = table[column].astype("str")
    return table
