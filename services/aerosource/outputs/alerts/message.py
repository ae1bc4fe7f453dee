"""The title and the text of an alert message."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from aerosource.config import StationSettings
from aerosource.outputs.alerts.links import alert_path, sources_path
from aerosource.outputs.episode_wording import headline, sentence
from aerosource.outputs.grafana.links import link
from aerosource.outputs.tables.regional_events import regional_events, what_it_is
from aerosource.station.fingerprint import fingerprint
from aerosource.station.state.episode import Alert
from aerosource.store.snapshot import Snapshot

MOST_LINES = 20


class Message(NamedTuple):
    """Plain text. `id` is the same on every route and at every try.

    `link` leads to Grafana, and `console` to the page of the console on which to respond.
    """

    id: str
    title: str
    text: str
    link: str | None = None
    console: str | None = None

    @property
    def body(self) -> str:
        return "\n".join(filter(None, [self.text, self.console, self.link, f"id {self.id}"]))


def why_over(snapshot: Snapshot, settings: StationSettings, alert: Alert) -> str:
    """The first sentence of a day's explanation, for the hours that its alert had seen."""
    from aerosource.outputs.answers.excess import first_sentence  # few messages need all that
    from aerosource.outputs.answers.record import Record

    return first_sentence(
        Record(snapshot, alert.station, settings, range(alert.episode.start, alert.episode.until))
    )


def message_id(alerts: Sequence[Alert]) -> str:
    return alerts[0].id if len(alerts) == 1 else fingerprint(sorted(each.id for each in alerts))


def compose(
    alerts: Sequence[Alert],
    earlier: Sequence[Alert],
    stations: Mapping[str, StationSettings],
    grafana: str | None,
    console: str | None = None,
    why: Callable[[Alert], str] = lambda alert: "",
) -> Message:
    """`earlier` are the alerts that the route has already had. Some may belong to the same regional event.

    `why` gives the sentence that explains a day over its limit.
    """
    events = [
        each for each in regional_events([*earlier, *alerts], stations) if any(a in alerts for a in each)
    ]
    if len(events) > 1:
        title = f"{len(alerts)} alerts, sent together because of the rate limit"
    elif len(events[0]) > 1:
        title = f"Regional event: {what_it_is(events[0][0])} at {len(events[0])} stations"
    else:
        title = headline(alerts[0])
    shown = [alert for event in events for alert in event]
    lines = []
    for alert in shown[:MOST_LINES]:
        lines.append(sentence(alert, stations[alert.station]))
        if alert.episode.topic.kind == "day" and (explained := why(alert)):
            lines.append(explained)
    if len(shown) > MOST_LINES:
        lines.append(f"and {len(shown) - MOST_LINES} more")
    first = alerts[0]
    page = "quality" if first.episode.topic.kind == "fault" else "station"
    where = grafana and link(grafana, page, first.station, first.episode.start)
    path = sources_path(first.station) if first.episode.of_inbox else alert_path(first.id)
    return Message(message_id(alerts), title, "\n".join(lines), where, console and console + path)
