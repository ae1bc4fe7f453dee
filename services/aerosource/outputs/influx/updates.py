"""What InfluxDB must be sent so that some hours of a station show what the store holds now."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby

from aerosource.config import StationSettings
from aerosource.outputs.influx import points
from aerosource.outputs.influx.freshness import Freshness
from aerosource.outputs.influx.protocol import Point, deletion
from aerosource.station.state.episode import LONGEST_UNOBSERVED, Episode
from aerosource.station.state.records import PMF, Decision, Refit, Revision, as_alert
from aerosource.store.influx_outbox import WHOLE, ChangedHours
from aerosource.store.name_check import refuse_lost_instruments
from aerosource.store.snapshot import Snapshot
from aerosource.times import HOURS_PER_DAY, Seconds


@dataclass
class Update:
    """The deletions come first."""

    deletions: list[str] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)


class Updates:
    def __init__(self, stations: Mapping[str, StationSettings]) -> None:
        self._stations = stations
        self._labels: dict[str, dict[tuple[str, str, int], points.Labels]] = defaultdict(dict)

    def of(self, entry: ChangedHours, snapshot: Snapshot) -> Update:
        """InfluxDB merges a point into the one it has, so what only earlier revisions had is deleted."""
        station, settings = entry.station, self._stations[entry.station]
        refuse_lost_instruments(station, settings, snapshot.progress())
        if entry.day == WHOLE:
            names = station, *snapshot.former_names()
            return Update(
                [deletion(measurement, name) for name in names for measurement in points.OF_A_STATION]
            )
        history = snapshot.history(entry.start, entry.end)
        in_effect = snapshot.episodes_touching(entry.start - LONGEST_UNOBSERVED, entry.end)
        outdated = snapshot.episodes_ever_starting(entry.start, entry.end)
        decisions = snapshot.decisions() if history or in_effect or outdated else []
        labels_of = partial(self._labels_of, station, decisions, snapshot)
        episodes, earlier = (
            [as_alert(station, each, lambda version: labels_of(version, PMF).names) for each in some]
            for some in (in_effect, outdated)
        )
        own = [each for each in episodes if _is_published(each.episode, entry)]
        current, former = ([points.episode_point(each, settings) for each in some] for some in (own, earlier))

        timeline = snapshot.timeline(settings)
        reach = timeline.corrections.reach(entry.start, entry.end)
        stated, hours = snapshot.readings_touching(settings.streams, entry.start - reach, entry.end + reach)
        readings = timeline.corrections.between(stated, entry.start, entry.end)
        stale_at = cache(Freshness(settings, timeline, readings).stale_at)
        states = {each.hour: each.state for each in history if each.model == PMF}
        withdrawn = {hour for hour, state in states.items() if state == "withdrawn"}
        for _, group in groupby(history, lambda revision: (revision.model, revision.hour)):
            revisions = list(group)
            for revision in revisions:
                labels = labels_of(revision.library, revision.model)
                stands = revision is revisions[-1] and revision.hour not in withdrawn
                (current if stands else former).extend(
                    points.result_points(revision, labels, settings, episodes, stale_at(revision.hour))
                )
        if history and entry.end == entry.day + HOURS_PER_DAY:
            last_hour = [each for each in history if each.model == PMF and each.hour == entry.end - 1][-1:]
            fits = snapshot.refits_ending(entry.end)
            shown = [_rolling_fit_of(hour, fits) for hour in last_hour]
            shown += [fit for fit in fits if fit.model != PMF][-1:]
            for fit in fits:
                found = points.window_points(station, fit, snapshot.library(fit.library), decisions)
                (current if fit in shown else former).extend(found)

        hours.update(*(reading.hours for reading in readings), (revision.hour for revision in history))
        for hour in hours.intersection(range(entry.start, entry.end)):
            is_part = hour not in withdrawn and not any(hour in each.hours for each in timeline.strays)
            (current if is_part else former).extend(
                points.instrument_points(station, settings, hour, readings)
            )
        return Update(_deletions(station, former, current), current)

    def _labels_of(
        self, station: str, decisions: list[Decision], snapshot: Snapshot, library: str, model: str
    ) -> points.Labels:
        held, key = self._labels[station], (library, model, len(decisions))
        if key not in held:
            held[key] = points.Labels.of(station, snapshot.library(library), decisions, model)
        return held[key]


def _is_published(episode: Episode, entry: ChangedHours) -> bool:
    return entry.start <= episode.start or episode.until <= entry.end or not episode.closed


def _rolling_fit_of(last_hour: Revision, fits: list[Refit]) -> Refit | None:
    """The window that ends with this hour is the one that its result used, or else its library's newest."""
    ours = [fit for fit in fits if fit.model == PMF and fit.library == last_hour.library]
    return max(reversed(ours), key=lambda fit: fit.inputs in last_hour.refits, default=None)


def _deletions(station: str, former: Iterable[Point], current: list[Point]) -> list[str]:
    stated = {(point.series, point.time): point for point in current}
    stale: dict[str, list[Seconds]] = defaultdict(list)
    for point in former:
        successor = stated.get((point.series, point.time))
        if successor is None or not set(point.stated).issubset(successor.stated):
            stale[point.measurement].append(point.time)
    return [deletion(name, station, min(times), max(times) + Seconds(1)) for name, times in stale.items()]
