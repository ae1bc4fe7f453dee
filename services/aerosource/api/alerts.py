"""See episodes and faults and respond to them; test, back-test and silence their alerts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import pandas as pd

from aerosource import clock
from aerosource.api.alert_details import AlertDetail, alert_detail, alerts_table, respond, timed_table
from aerosource.api.arguments import author_of, one_line
from aerosource.api.connection import Connection, PathLike
from aerosource.api.display import Readable
from aerosource.api.periods import TimeLike, moment_of, seconds_of, spans_of, timestamp_of
from aerosource.config.alerts import SUBJECTS, RouteSettings
from aerosource.errors import InputError, NotFoundError, ServerError, nearest
from aerosource.outputs.alerts.backtest import AlertHistory
from aerosource.outputs.alerts.links import ALERT_PATH as ALERT_PATH
from aerosource.outputs.alerts.links import SOURCES_PATH as SOURCES_PATH
from aerosource.outputs.alerts.message import Message
from aerosource.outputs.alerts.policy import EXPIRES_AFTER, unrouted_warnings
from aerosource.outputs.episode_wording import headline
from aerosource.outputs.file_formats import TABLE_FORMATS
from aerosource.outputs.tables import exports
from aerosource.phrases import listed
from aerosource.station.fingerprint import fingerprint
from aerosource.store.alert_outbox import AlertOutbox, Silence
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_DAY, Seconds, iso, midnight_before
from aerosource_models.progress import OnProgress, quiet

LONGEST_SILENCE = 90  # days


@dataclass(frozen=True)
class RouteTest:
    """What became of a test message on each route.

    Attributes
    ----------
    errors
        By route: None if the message was delivered, and otherwise why it was not.
    warnings
        The kinds of alert that no route takes.
    """

    errors: Mapping[str, str | None]
    warnings: Sequence[str]

    @property
    def delivered(self) -> bool:
        """Whether every route took its message."""
        return not any(self.errors.values())


@dataclass(frozen=True, repr=False)
class Backtest(Readable):
    """The messages that today's settings would have sent over the stored history.

    Attributes
    ----------
    messages
        One row for each message on each route, oldest first: `time`, `route`, `id`, `title` and `text`.
    counts
        The number of messages, by route.
    days
        The number of days that the stations' records span, with their gaps.
    marked_false
        By route, the number of messages all of whose alerts people have marked false.
    """

    messages: pd.DataFrame
    counts: Mapping[str, int]
    days: int
    marked_false: Mapping[str, int]

    @property
    def per_week(self) -> dict[str, float]:
        """The mean number of messages in a week, by route."""
        return {route: 7 * count / max(self.days, 1) for route, count in self.counts.items()}


@dataclass(frozen=True)
class SilencePeriod:
    """A period in which a station's alerts are held back.

    Attributes
    ----------
    station
        The station's name.
    instrument
        The instrument whose faults are held back, or None for all episodes and faults.
    start, end
        In UTC.
    reason
        As it was given.
    author
        Who set it.
    id
        By which `Alerts.unsilence` ends it.
    """

    station: str
    instrument: str | None
    start: pd.Timestamp
    end: pd.Timestamp
    reason: str
    author: str
    id: str


class Alerts:
    """The alerts of a network, or of one station: `network.alerts` and `station.alerts`."""

    def __init__(self, connection: Connection, stations: Collection[str]) -> None:
        self._connection = connection
        self._settings = connection.settings.alerts
        self._stations = {name: connection.station(name) for name in stations}

    @property
    def routes(self) -> list[str]:
        """The names of the network's routes. With none, alerts are recorded but not sent."""
        return list(self._settings.routes)

    @property
    def warnings(self) -> list[str]:
        """The kinds of alert that no route takes, in a network that has routes."""
        return unrouted_warnings(self._connection.settings)

    def table(self, *, start: TimeLike | None = None, end: TimeLike | None = None) -> pd.DataFrame:
        """List the episodes and faults, newest first.

        Parameters
        ----------
        start, end
            Only those that touch this period, in each station's civil time. An open one lasts until now.

        Returns
        -------
        DataFrame
            `id`, `station`, `kind`, `severity`, `title`, `text`, `start` and `end` (UTC, and NaT while it is
            open), and the `response` that stands ("acknowledged", "false" or empty), with its `responder`
            and `note`.
        """
        return alerts_table(self._connection, self._stations, spans_of(start, end, self._stations))

    def show(self, id: str) -> AlertDetail:
        """Open an episode or a fault as it stands now.

        Parameters
        ----------
        id
            From a table or a message, or enough of its start to tell it from the others. The id of one
            that was revised opens its successor, and that of a message with several alerts its first.
        """
        return alert_detail(self._connection, self._stations, id)

    def acknowledge(
        self, id: str, note: str = "", *, author: str | None = None, seen: str | None = None
    ) -> AlertDetail:
        """Record that a person has seen an episode or a fault. A message that still waits is not sent.

        Parameters
        ----------
        id
            As for `show`.
        note
            What was found or done.
        author
            Who says so. By default it is the login name.
        seen
            The `stamp` that the person saw. If someone has responded since, `ConflictError` is raised.
        """
        note = _optional(note, "note")
        return respond(self._connection, self._stations, id, "acknowledged", note, author_of(author), seen)

    def mark_false(
        self, id: str, note: str, *, author: str | None = None, seen: str | None = None
    ) -> AlertDetail:
        """As `acknowledge`, for a false alarm. The `note` must say why.

        It changes no number: an episode's hours stay in the results, and a fault's values stay out.
        """
        note = one_line(note, "note")
        return respond(self._connection, self._stations, id, "false", note, author_of(author), seen)

    def reopen(
        self, id: str, note: str = "", *, author: str | None = None, seen: str | None = None
    ) -> AlertDetail:
        """Take the response back. Both stay on record. The parameters are those of `acknowledge`."""
        note = _optional(note, "note")
        return respond(self._connection, self._stations, id, "reopened", note, author_of(author), seen)

    def test(self, route: str | None = None) -> RouteTest:
        """Send a test message on each route that takes alerts from these stations.

        A route that fails does not stop the others: its error is in the result.

        Parameters
        ----------
        route
            The name of the only route to test.
        """
        from aerosource.outputs.alerts.receiver import Receiver  # Apprise is slow to load

        routes = self._routes_to_test(route)
        receivers = [Receiver(name, settings) for name, settings in routes.items()]
        errors: dict[str, str | None] = {}
        for receiver in receivers:
            try:
                refusals = receiver.send(self._test_message(receiver.name))
            except ServerError as error:
                refusals = [error]
            errors[receiver.name] = str(refusals[0]) if refusals else None
        return RouteTest(errors, self.warnings)

    def backtest(self, out: PathLike | None = None, on_progress: OnProgress = quiet) -> Backtest:
        """Find the messages that today's limits, routes and silences would have sent. Nothing is sent.

        It replays the stored hours as they were first issued. If the settings have no route, each kind of
        alert is given a route of its own name.

        Parameters
        ----------
        out
            A table (.csv, .tsv, .csv.gz or .xlsx) to which the messages are also written.
        on_progress
            Called before each station with a label, the number of stations done, and their total.
        """
        path = None if out is None else self._connection.output(out, *TABLE_FORMATS)
        routes = self._settings.routes or {
            kind: RouteSettings(url="${NONE}", kinds=[kind]) for kind in SUBJECTS
        }
        history, days = AlertHistory(), set[int]()
        for done, (name, settings) in enumerate(self._stations.items()):
            on_progress("back-testing, stations", done, len(self._stations))
            with self._connection.snapshot(name) as snapshot:
                history.add(snapshot, settings)
                span = snapshot.station(settings).timeline.span
                days.update(range(midnight_before(span.start), span.stop, HOURS_PER_DAY))
        silences = self._outbox().silences(Seconds(0))
        sent = sorted(
            each
            for name, route in routes.items()
            for each in history.sent(name, route, self._stations, silences)
        )
        table = pd.DataFrame(
            [[iso(time), route, message.id, message.title, message.text] for time, route, message, _ in sent],
            columns=list(exports.COLUMNS["backtest"]),
        )
        if path:
            exports.write_table(path, "backtest", [("", table)])
        counts = {name: sum(each.route == name for each in sent) for name in routes}
        false = {name: sum(each.route == name and each.false for each in sent) for name in routes}
        return Backtest(exports.typed_table("backtest", [("", table)]), counts, len(days), false)

    def silence(
        self,
        duration: str | timedelta,
        start: TimeLike | None = None,
        instrument: str | None = None,
        reason: str = "",
        *,
        author: str | None = None,
    ) -> SilencePeriod:
        """Hold one station's alerts back, as during maintenance.

        An episode or a fault that outlasts the silence is sent afterwards.

        Parameters
        ----------
        duration
            Such as "90min", "4h" or "3d", and 90 days at most.
        start
            In UTC, unless it has a time zone or an offset. By default, now.
        instrument
            Hold back only this instrument's faults.
        reason
            Shown in the list of silences.
        author
            Who sets it. By default it is the login name.
        """
        reason, author = _optional(reason, "reason"), author_of(author)
        length = seconds_of(duration)
        if length is None or not Seconds(0) < length <= LONGEST_SILENCE * SECONDS_PER_DAY:
            raise InputError(
                f"'{duration}' is not a duration of up to {LONGEST_SILENCE} days; write 90min, 4h or 3d",
                "duration",
            )
        begins = clock.now() if start is None else moment_of(start, "start", "UTC")
        if len(self._stations) > 1:
            raise InputError(
                f"a silence is for one station; choose one of {', '.join(self._stations)}", "station"
            )
        ((name, settings),) = self._stations.items()
        if instrument is not None and instrument not in settings.instruments:
            raise InputError(
                f"'{name}' has no instrument '{instrument}'; {nearest(instrument, settings.instruments)}",
                "instrument",
            )
        ends = begins + length
        silence = self._outbox(create=True).add_silence(
            Silence(name, instrument, begins, ends, reason, author)
        )
        start, end = timestamp_of(begins), timestamp_of(ends)
        return SilencePeriod(name, instrument, start, end, reason, author, silence.id)

    def unsilence(self, id: str | None = None) -> int:
        """End the running and the planned silences, and return how many there were.

        Parameters
        ----------
        id
            End only this one, as `silences` lists it.
        """
        if id is not None and str(id) not in set(self.silences()["id"]):
            raise NotFoundError("no running or planned silence has this id", "id")
        return self._outbox().end_silences(self._stations, clock.now(), None if id is None else str(id))

    def silences(self) -> pd.DataFrame:
        """List the running and the planned silences, earliest first.

        Returns
        -------
        DataFrame
            `station`, `instrument` (empty for the whole station), `start` and `end` (UTC), `reason`,
            `author` and `id`.
        """
        stored = self._outbox().silences(clock.now()) if self._connection.has_store else []
        rows = [
            (each.station, each.instrument or "", each.start, each.end, each.reason, each.author, each.id)
            for each in stored
            if each.station in self._stations
        ]
        columns = ["station", "instrument", "start", "end", "reason", "author", "id"]
        return timed_table(rows, columns, times=["start", "end"])

    def deliveries(self) -> pd.DataFrame:
        """List what became of the last week's alerts on each route, oldest first.

        Returns
        -------
        DataFrame
            `raised` (UTC), `route`, `station`, the `alert`'s title, its `state`, `since` when it has been in
            that state (UTC), and the id of its `message`, which is empty if it is in none. The states are
            "waiting", "sending", "sent", "joined" (part of a regional event that was already sent),
            "silenced", "answered" (someone responded before it went out) and "expired".
        """
        outbox, since = self._outbox(), clock.now() - EXPIRES_AFTER
        rows = [
            (
                each.raised,
                route,
                each.alert.station,
                headline(each.alert),
                each.state,
                each.since,
                each.message or "",
            )
            for route in self._settings.routes
            for each in outbox.deliveries(route, since)
            if each.alert.station in self._stations
        ]
        columns = ["raised", "route", "station", "alert", "state", "since", "message"]
        return timed_table(sorted(rows), columns, times=["raised", "since"])

    def _outbox(self, create: bool = False) -> AlertOutbox:
        return AlertOutbox(self._connection.store(create).database)

    def _routes_to_test(self, only: str | None) -> dict[str, RouteSettings]:
        routes, path = self._settings.routes, self._connection.settings.path
        if not routes:
            raise InputError(f"{path} has no route; add [alerts.routes.NAME] with a 'url'")
        if only is not None:
            if only not in routes:
                raise InputError(f"{path} has no route '{only}'; {nearest(only, routes)}")
            return {only: routes[only]}
        taking = {
            name: route
            for name, route in routes.items()
            if route.stations is None or self._stations.keys() & route.stations
        }
        if not taking:
            raise InputError(
                f"no route in {path} takes alerts from {listed(list(self._stations))}; "
                "add the station to a route's 'stations'"
            )
        return taking

    def _test_message(self, name: str) -> Message:
        route = self._settings.routes[name]
        stations = listed(route.stations) if route.stations else "every station"
        text = f"The route '{name}' works. It takes {listed(route.kinds)} alerts from {stations}."
        links = self._settings.grafana, self._connection.settings.console.url
        return Message(fingerprint("test", clock.now()), "A test from aerosource", text, *links)


def _optional(text: str, parameter: str) -> str:
    """Text that goes on record, and may be left empty."""
    return "" if isinstance(text, str) and not text.strip() else one_line(text, parameter)
