"""Which messages these settings would have sent over the stored history."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from aerosource.config import StationSettings
from aerosource.config.alerts import RouteSettings
from aerosource.outputs.alerts.message import Message, compose, why_over
from aerosource.outputs.alerts.policy import EXPIRES_AFTER, Policy, takes
from aerosource.outputs.tables.responses import inherited_responses
from aerosource.station.decisions.advice import past_advice
from aerosource.station.decisions.inbox import alert_for, first_offers
from aerosource.station.episodes.tracking import alert_of, replay
from aerosource.station.state.episode import QUIET_HOURS, Alert, Episode, alert_id
from aerosource.store.alert_outbox import Delivery, Silence
from aerosource.store.snapshot import Snapshot
from aerosource.times import HOURS_PER_DAY, Hour, Seconds, start_of


class Sent(NamedTuple):
    """It is `false` if people have marked all of its alerts so."""

    time: Seconds
    route: str
    message: Message
    false: bool


@dataclass
class AlertHistory:
    """`alerts` are as they were when they were raised. `outcomes` has each one's final episode, by its id.

    `false` has the ids of those that people have marked false, and `why` the sentences that explain days.
    """

    alerts: list[Alert] = field(default_factory=list)
    outcomes: dict[str, Episode] = field(default_factory=dict)
    false: set[str] = field(default_factory=set)
    why: dict[str, str] = field(default_factory=dict)

    def add(self, snapshot: Snapshot, settings: StationSettings) -> None:
        """Replay a station's hours as they were first issued, which is how a live service sees them.

        A filter has no first issue, so its newest result is taken.
        """
        station = snapshot.station(settings)
        first = {each.hour: each for each in snapshot.revisions(first_issues=True)}
        index = station.timeline.index
        filters = {
            hour: result
            for day in filter(index.is_scheduled, index.occupied_days)
            for hour, result in station.results(day, day + HOURS_PER_DAY).items()
        }
        detected = replay(station, filters | first)
        raised = [alert_of(station, each) for each in detected.raised]
        self.alerts += raised
        self.why |= {each.id: why_over(snapshot, settings, each) for each in raised if each.episode.peak.day}
        self.outcomes |= {alert_of(station, each).id: each for each in detected.episodes}
        responses = inherited_responses(snapshot, detected.episodes)
        self.false |= {alert_id(station.name, key) for key, each in responses.items() if each.kind == "false"}
        libraries = {hour: revision.library for hour, revision in first.items()}
        self.alerts += [alert_for(station, each) for each in first_offers(station, libraries)]
        advice = past_advice(station, libraries, snapshot.libraries().values())
        advised = [each.alert(station) for each in advice]
        self.alerts += {alert.id: alert for alert in advised}.values()

    def sent(
        self,
        name: str,
        route: RouteSettings,
        stations: Mapping[str, StationSettings],
        silences: Sequence[Silence],
    ) -> Iterator[Sent]:
        """One route's messages, if each alert is raised when its hour ends and the receiver is never down."""
        coming = sorted(
            (each for each in self.alerts if takes(route, each)), key=lambda each: -each.episode.opened
        )
        deliveries: dict[str, Delivery] = {}
        hour: Hour = 0

        def latest(alert: Alert) -> Episode:
            ended = self.outcomes[alert.id]
            return replace(ended, until=min(ended.until, hour), closed=hour >= ended.until + QUIET_HOURS)

        policy = Policy(route, stations, silences, latest)
        waiting = False
        while waiting or coming:
            hour = hour + 1 if waiting else coming[-1].episode.opened + 1
            now = start_of(hour)
            deliveries = {
                key: each
                for key, each in deliveries.items()
                if each.state == "waiting" or now - each.since < EXPIRES_AFTER
            }
            while coming and coming[-1].episode.opened < hour:
                alert = coming.pop()
                deliveries[alert.id] = Delivery(alert, now, since=now)
            while changed := policy.next_step(list(deliveries.values()), now):
                if changed[0].state == "sending":
                    earlier = policy.already_sent(list(deliveries.values()))
                    alerts = [each.alert for each in changed]
                    false = all(each.id in self.false for each in alerts)
                    message = compose(alerts, earlier, stations, None, why=lambda each: self.why[each.id])
                    yield Sent(now, name, message, false)
                    changed = [each._replace(state="sent") for each in changed]
                deliveries |= {each.alert.id: each for each in changed}
            waiting = any(each.state == "waiting" for each in deliveries.values())
