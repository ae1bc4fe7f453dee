"""An episode, and how each hour's signals open, update and close it. An instrument's fault is one too."""

import math
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from aerosource.station.fingerprint import fingerprint
from aerosource.times import HOURS_PER_DAY, Hour
from aerosource_models.apportionment.daily_limit import Verdict
from aerosource_models.wind import heading

QUIET_HOURS = 6  # quiet hours after which an episode closes
FAULT_QUIET_HOURS = 12  # likewise for a fault
LONGEST_UNOBSERVED = HOURS_PER_DAY  # h without a measured value after which either closes
SILENT = "silent"

# A `source` by its id, a `species` in a plume or over its limit, a `day` over the daily limit, an
# instrument's `fault`, a `candidate`, or advice on the `library`.
Kind = Literal["source", "species", "day", "fault", "candidate", "library"]
Severity = Literal["notice", "alert"]
Amount = tuple[float, float | None, float | None]  # value, lower, upper


class Topic(NamedTuple):
    """What an episode is about. At most one episode of a topic is open at a time."""

    kind: Kind
    subject: str
    instruments: tuple[str, ...] = ()


class Strength(IntEnum):
    LINGERING = 1  # keeps an episode open, and opens none
    NOTICE = 2
    ALERT = 3


class DaySoFar(NamedTuple):
    """How a civil day of `length` hours stands against the daily limit, by its `measured` hours.

    `sources` are names and means in µg/m³, the largest first. A source with too few hours has None.
    """

    verdict: Verdict
    measured: int
    length: int
    sources: tuple[tuple[str, float | None], ...]


@dataclass(frozen=True)
class Detail:
    """What one hour shows.

    `usual` is the stored key for the baseline. `limit` is the operator's limit, if it was exceeded.
    `evidence` names the elevated species, `looks_like` the type of event, and `note` describes a fault.
    With a `day`, the amount is that day's mean so far, and the limit is always given.
    """

    amount: Amount | None = None
    usual: float | None = None
    limit: float | None = None
    evidence: tuple[str, ...] = ()
    looks_like: str = ""
    note: str = ""
    library: str | None = None
    day: DaySoFar | None = None


class Signal(NamedTuple):
    """One hour's evidence for a topic.

    `since` is the hour in which it began, if that was earlier. It takes `strikes` hours of alert strength to
    raise an alert. The `last` signal closes its episode at once.
    """

    strength: Strength
    detail: Detail
    since: Hour | None = None
    strikes: int = 1
    last: bool = False


@dataclass
class HourSignals:
    """One hour's signals. Nothing can be said about the `unobserved` topics.

    The hour is `abrupt` if the one before it has no result, so that an episode's start is unknown.
    """

    signals: dict[Topic, Signal] = field(default_factory=dict)
    unobserved: set[Topic] = field(default_factory=set)
    wind: complex = 0
    abrupt: bool = False


@dataclass(frozen=True)
class Episode:
    """A period of elevated levels, or an instrument's fault, from the hour `start` up to `until`.

    `noticed` is the hour that opened it, and `opened` the one that gave it its severity. `peak` is from its
    highest hour, or the latest of a fault or a day.
    """

    topic: Topic
    start: Hour
    until: Hour
    noticed: Hour
    opened: Hour
    severity: Severity
    peak: Detail
    peak_hour: Hour
    dose: float = 0  # µg/m³·h above the baseline
    closed: bool = False
    start_unknown: bool = False
    strikes: int = 0
    quiet: float = 0  # h
    wind_sums: tuple[float, float, float] = (0, 0, 0)  # north, east and weight

    @property
    def key(self) -> str:
        return episode_key(self.topic, self.start)

    @property
    def digest(self) -> str:
        return fingerprint(EPISODE.dump_json(self))

    @property
    def of_air(self) -> bool:
        return self.topic.kind in ("source", "species", "day")

    @property
    def of_inbox(self) -> bool:
        return self.topic.kind in ("candidate", "library")

    @property
    def wind(self) -> float:
        """The direction that brought most of the dose, or NaN."""
        north, east, weight = self.wind_sums
        return heading(complex(north, east) / weight) if weight else math.nan

    def alerting_hours(self, end: Hour) -> range:
        """The hours before `end` in which it counts as an open alert of the air."""
        stop = self.until if self.closed else end
        return range(self.start, min(stop, end)) if self.of_air and self.severity == "alert" else range(0)

    def meets(self, other: "Episode") -> bool:
        """Whether the two overlap, or lie closer than the gap that closes an episode."""
        return self.start < other.until + QUIET_HOURS and other.start < self.until + QUIET_HOURS


EPISODE = TypeAdapter(Episode)


def episode_key(topic: Topic, start: Hour) -> str:
    return fingerprint(tuple(topic), start)


def alert_id(station: str, key: str) -> str:
    """The id that people see, of the episode with this key."""
    return fingerprint(station, key)


def rounded(value: float) -> float:
    """Round to five significant digits, so that rounding error alone makes no revision."""
    return float(f"{value:.5g}")


def follow(episodes: dict[Topic, Episode], hour: Hour, hour_signals: HourSignals) -> list[Episode]:
    """Bring the open episodes up to this hour, and return those that it closes."""
    closed = []
    for topic, signal in hour_signals.signals.items():
        if topic not in episodes and signal.strength >= Strength.NOTICE:
            start = hour if signal.since is None else signal.since
            unknown = hour_signals.abrupt and topic.kind == "source"
            episodes[topic] = Episode(
                topic, start, hour, hour, hour, "notice", signal.detail, hour, start_unknown=unknown
            )
        if topic in episodes:
            episodes[topic] = _updated(episodes[topic], hour, signal, hour_signals.wind)
            if signal.last:
                closed.append(replace(episodes.pop(topic), closed=True))
    for topic in [each for each in episodes if each not in hour_signals.signals]:
        gap = _closing_gap(topic)
        quiet = episodes[topic].quiet + (gap / LONGEST_UNOBSERVED if topic in hour_signals.unobserved else 1)
        episodes[topic] = replace(episodes[topic], quiet=quiet)
        if quiet >= gap:
            closed.append(replace(episodes.pop(topic), closed=True))
    return closed


def _closing_gap(topic: Topic) -> int:
    """The number of quiet hours after which an episode closes."""
    if topic.kind != "fault":
        return 1 if topic.kind == "day" else QUIET_HOURS
    return 1 if topic.subject == SILENT else FAULT_QUIET_HOURS


def _updated(episode: Episode, hour: Hour, signal: Signal, wind: complex) -> Episode:
    detail, peak = signal.detail, episode.peak
    episode = replace(
        episode, until=hour + 1, quiet=0, strikes=episode.strikes + (signal.strength == Strength.ALERT)
    )
    if (
        episode.severity == "notice"
        and signal.strength == Strength.ALERT
        and episode.strikes >= signal.strikes
    ):
        episode = replace(episode, severity="alert", opened=hour)
    if detail.day or not (detail.amount and peak.amount):
        return replace(episode, peak=detail, peak_hour=hour)
    best = detail if detail.amount[0] > peak.amount[0] else peak
    excess = max(detail.amount[0] - (detail.usual or 0), 0)
    north, east, weight = episode.wind_sums
    return replace(
        episode,
        peak=replace(best, looks_like=best.looks_like or peak.looks_like or detail.looks_like),
        peak_hour=hour if best is detail else episode.peak_hour,
        dose=rounded(episode.dose + excess),
        wind_sums=(
            rounded(north + excess * wind.real),
            rounded(east + excess * wind.imag),
            rounded(weight + excess * bool(wind)),
        ),
    )


@dataclass(frozen=True)
class DayEpisodes:
    """Every episode that was open in a day, as it stood at its end. The `newest` day may be unfinished."""

    inputs: str = ""
    episodes: tuple[Episode, ...] = ()
    newest: bool = False

    @property
    def final(self) -> list[Episode]:
        """The episodes that no later day changes."""
        return [each for each in self.episodes if each.closed or self.newest]

    @property
    def ongoing(self) -> dict[Topic, Episode]:
        return {each.topic: each for each in self.episodes if not each.closed}


@dataclass(frozen=True)
class Alert:
    """An episode as it was when the alert was raised, under the `name` that its subject had then."""

    id: str
    station: str
    name: str
    episode: Episode
