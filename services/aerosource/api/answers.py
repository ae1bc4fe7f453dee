"""The questions that a station can be asked."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from pathlib import Path

from aerosource.api.arguments import check_limit, check_model
from aerosource.api.connection import Connection, PathLike
from aerosource.api.periods import TimeLike, bounds_of, commit_time_of, span_of
from aerosource.api.stale_results import warn_if_stale
from aerosource.config import zone
from aerosource.errors import InputError
from aerosource.outputs.answers import bad_day, directions, increments, scenario, summary, toxics, trends
from aerosource.outputs.answers.answer import Answer, NeedsError, tables_of
from aerosource.outputs.answers.record import Record, Surroundings
from aerosource.outputs.answers.weather import WithoutWeather
from aerosource.outputs.tables.staleness import staleness
from aerosource.readers.weights import Measure, read_weights
from aerosource.station.state.records import PMF
from aerosource.times import ALL_TIME, HOURS_PER_DAY, Seconds, datetime_of, hour_from, start_of

Ask = Callable[[Record, Surroundings], Answer]
# Each question's title, and the layouts of its tables.
QUESTIONS = {
    "summary": (summary.QUESTION, "summary"),
    "day": (bad_day.QUESTION, "excess"),
    "directions": (directions.QUESTION, "directions", "facilities", "crossings"),
    "increments": (increments.QUESTION, "increments"),
    "normalised": (trends.QUESTION, "normalised", "skill"),
    "trends": (trends.QUESTION, "trends"),
    "before_and_after": (trends.CHANGE_QUESTION, "changes"),
    "scenario": (scenario.QUESTION, "scenario", "scenario_days"),
    "toxics": (toxics.QUESTION, "toxics"),
}
SUBJECT_HOURS = 7 * HOURS_PER_DAY


@dataclass(frozen=True)
class Subjects:
    """The names of a station's `sources`, and of the `others`: its mass, species and gases."""

    sources: list[str]
    others: list[str]


class Answers:
    """A station's answers, as ``station.answers`` gives them. Each method returns an `Answer`.

    If the station lacks the wind, a mass or enough days, the answer says what it needs. That is no error.
    `start` and `end` are as in `StationGroup`, and only that period's hours are used.
    """

    def __init__(
        self, connection: Connection, name: str, as_of: TimeLike | None = None, model: str = PMF
    ) -> None:
        check_model(model)
        self._connection, self._name, self._model = connection, name, model
        self._settings, self._as_of = connection.station(name), commit_time_of(as_of)

    def __repr__(self) -> str:
        return f"<aerosource.Answers of {self._name!r}>"

    def summary(
        self, *, start: TimeLike | None = None, end: TimeLike | None = None, limit: float | None = None
    ) -> Answer:
        """The mass, its sources, the worst days, the trend and how sure all that is, for a layperson.

        Parameters
        ----------
        limit
            The limit of the daily mean mass in µg/m³, in place of the station's own.
        """
        check_limit(limit)
        return self._ask(
            "summary",
            self._hours(start, end),
            lambda record, around: summary.Summary(record, around, limit).answer(),
        )

    def day(self, date: TimeLike) -> Answer:
        """Why was this civil `date` bad? Its excess over a normal day by source, its weather and its gaps."""
        return self._ask("day", self._day(date), bad_day.explain_day)

    def episode(self, id: str) -> Answer:
        """The same for an episode, by its `id` or the start of that."""
        from aerosource.api.alert_details import alert_by_id

        alert = alert_by_id(self._connection, [self._name], id)
        episode = alert.episode
        if not episode.of_air:
            raise InputError(
                f"{alert.id} is no episode of the air; 'aerosource alerts show' describes it", "id"
            )
        if episode.topic.kind == "day":
            return self.day(self._date_of(start_of(episode.start)))
        hours = range(episode.start, episode.until)
        return self._ask("day", hours, lambda record, around: bad_day.explain_episode(record, around, alert))

    def directions(
        self, of: str | Sequence[str] = (), *, start: TimeLike | None = None, end: TimeLike | None = None
    ) -> Answer:
        """Where does it come from? Bearings, polar plots, the facilities that fit, and crossings.

        Parameters
        ----------
        of
            Sources, species, gases or the mass. By default, each source that is not event-only.
        """
        names = [of] if isinstance(of, str) else list(of)
        return self._ask(
            "directions",
            self._hours(start, end),
            lambda record, around: directions.directions(record, around, names),
        )

    def increments(self, *, start: TimeLike | None = None, end: TimeLike | None = None) -> Answer:
        """Local or regional? Each category's mean, less that at the station's `background`."""
        return self._ask("increments", self._hours(start, end), increments.increments)

    def normalised(self, *, start: TimeLike | None = None, end: TimeLike | None = None) -> Answer:
        """Each hour's contributions with the weather taken out, and the skill of that on held-out days."""
        return self._ask("normalised", self._hours(start, end), lambda record, _: trends.normalised(record))

    def trends(self, *, start: TimeLike | None = None, end: TimeLike | None = None) -> Answer:
        """The slope of each source and of the mass, in µg/m³ a year, with its 95% interval."""
        return self._ask(
            "trends", self._hours(start, end), lambda record, _: trends.trends(WithoutWeather(record))
        )

    def before_and_after(
        self, date: TimeLike, *, start: TimeLike | None = None, end: TimeLike | None = None
    ) -> Answer:
        """Did the sources change on this `date`? Each one's change as a share, with its 95% interval."""
        day = self._date_of(start_of(self._day(date).start))
        return self._ask(
            "before_and_after",
            self._hours(start, end),
            lambda record, _: trends.before_and_after(WithoutWeather(record), day),
        )

    def scenario(
        self,
        cuts: Mapping[str, float | str] | Sequence[str] = (),
        *,
        natural: bool = False,
        limit: float | None = None,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
    ) -> Answer:
        """What if these sources were lower? The mean and the days over the limit.

        Parameters
        ----------
        cuts
            By source or category, as ``{"traffic": 0.3}``, ``{"traffic": "30%"}`` or ``["traffic=30%"]``.
            Without any, each source is cut by 30% in turn.
        natural
            Remove all dust and sea salt, and count the days that they put over the limit.
        limit
            As in `summary`.
        """
        check_limit(limit)
        shares = _shares(cuts)
        return self._ask(
            "scenario",
            self._hours(start, end),
            lambda record, _: scenario.scenario(record, shares, natural, limit),
        )

    def toxics(
        self, weights: PathLike | None = None, *, start: TimeLike | None = None, end: TimeLike | None = None
    ) -> Answer:
        """As, Cd, Ni and Pb by source, against the EU's annual values.

        Parameters
        ----------
        weights
            A table of further weights by source or species, in place of the station's own `weights`.
        """
        measures = measures_of(self._connection, self._name, weights)
        return self._ask("toxics", self._hours(start, end), lambda record, _: toxics.toxics(record, measures))

    def subjects(self) -> Subjects:
        """What the newest results have that `directions` can be asked of."""
        with self._connection.snapshot(self._name, self._as_of) as snapshot:
            end = snapshot.results_span(ALL_TIME.stop).stop
            record = Record(snapshot, self._name, self._settings, range(end - SUBJECT_HOURS, end))
            sources = record.published.sources[:-1]
            return Subjects(sources, record.subjects[len(sources) :])

    def _hours(self, start: TimeLike | None, end: TimeLike | None) -> range:
        return span_of(start, end, self._settings.timezone).hours

    def _day(self, day: TimeLike) -> range:
        if isinstance(day, datetime) and day.time() == time():  # as pandas gives a date
            day = day.date()
        hours = range(*map(hour_from, bounds_of(day, "date", self._settings.timezone)))
        if abs(len(hours) - HOURS_PER_DAY) > 2:
            raise InputError(f"'{day}' is not one day, such as 2025-03-01", "date")
        return hours

    def _date_of(self, moment: Seconds) -> date:
        return datetime_of(moment, zone(self._settings.timezone)).date()

    def _ask(self, question: str, hours: range, ask: Ask) -> Answer:
        name, settings, store = self._name, self._settings, self._connection.store()
        with store.snapshot(name, self._as_of) as snapshot:
            record = Record(snapshot, name, settings, hours, model=self._model)
            answer = answered(
                question, record, Surroundings(store, self._connection.settings, self._as_of), ask
            )
            stale = [] if self._as_of else staleness(snapshot, record.state, hours, self._model)
        warn_if_stale(f"{name}: {cause}" for cause in stale)
        return replace(answer, warnings=stale)


def answered(question: str, record: Record, around: Surroundings, ask: Ask) -> Answer:
    """What `ask` returns, or else what it needs."""
    try:
        return ask(record, around)
    except NeedsError as error:
        title, *layouts = QUESTIONS[question]
        empty = tables_of(record.name, **dict.fromkeys(layouts, ()))
        return Answer(record.name, title, [str(error)], empty, answered=False)


def measures_of(connection: Connection, station: str, weights: PathLike | None = None) -> list[Measure]:
    """Those of this file, or else of the station's own."""
    own = connection.station(station).weights
    path = Path(weights) if weights else connection.folder / own if own else None
    return read_weights(path) if path else []


def _shares(cuts: Mapping[str, float | str] | Sequence[str]) -> dict[str, float]:
    """A number is a share. A text needs its percent sign, as 1 might be all or a hundredth."""
    texts = [cuts] if isinstance(cuts, str) else cuts
    pairs = (
        texts.items() if isinstance(texts, Mapping) else [str(each).rpartition("=")[::2] for each in texts]
    )
    shares: dict[str, float] = {}
    for name, given in pairs:
        share = given if isinstance(given, int | float) and not isinstance(given, bool) else math.nan
        if isinstance(given, str) and (parts := re.fullmatch(r"\s*(\d+(?:[.,]\d+)?)\s*%\s*", given)):
            share = float(parts[1].replace(",", ".")) / 100
        if not (name.strip() and 0 <= share <= 1):
            said = f"{name}={given}" if name else given
            raise InputError(
                f"write a source and its cut from 0% to 100%, as in traffic=30%, and not '{said}'", "cuts"
            )
        if name.strip() in shares:
            raise InputError(f"'{name}' is cut twice", "cuts")
        shares[name.strip()] = share
    return shares
