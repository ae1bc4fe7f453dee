"""Keep a station's episodes up to date with its results and readings, and raise their alerts.

A day's episodes are a function of its hours and of the episodes that were open at its start. So a correction
recomputes only the days that it changes, and a live hour continues from the one before it.
"""

from collections.abc import Callable, Iterator, Mapping

from aerosource.config import StationSettings
from aerosource.station.episodes.detection import DayBaseline, Detected, detect_episodes
from aerosource.station.episodes.limit_days import DAY_BEFORE
from aerosource.station.episodes.stray_faults import holes, stray_faults
from aerosource.station.fingerprint import fingerprint
from aerosource.station.readings.schedule import Schedule
from aerosource.station.state.baseline import BASELINE_HOURS, UPDATE_DAYS
from aerosource.station.state.episode import QUIET_HOURS, Alert, DayEpisodes, Episode, Topic
from aerosource.station.state.episode_cache import LOOKBACK
from aerosource.station.state.missed_samples import missed_samples, samplers, turnaround_days
from aerosource.station.state.records import PMF, Revision, as_alert, names_by_id
from aerosource.station.state.station import StationState
from aerosource.station.state.swaps import swap_dismissals, swaps_of
from aerosource.times import (
    ALL_TIME,
    HOURS_PER_DAY,
    SECONDS_PER_DAY,
    SECONDS_PER_HOUR,
    Hour,
    Seconds,
    midnight_before,
    start_of,
)
from aerosource_models.apportionment.daily_limit import Verdict
from aerosource_models.parallel import single_threaded_blas

LIVE = 6 * SECONDS_PER_HOUR  # for this long after its end, an hour can raise an alert
DAY_LIVE = SECONDS_PER_DAY  # likewise for a day over its limit, whose readings may come the next morning
APPROXIMATE = "-rough"  # a suffix to the inputs of a day whose baseline was approximate
RECENT = 2 * HOURS_PER_DAY  # h that are tracked before older ones


def is_live(settings: StationSettings, hour: Hour, now: Seconds) -> bool:
    return now - start_of(hour + 1) < LIVE + settings.extra_wait


def _days(station: StationState, start: Hour) -> dict[Hour, range]:
    """The hours to track, by day. Some follow the newest reading or lie in a long gap, to detect silence."""
    until, stop = station.progress.episodes_until, station.timeline.span.stop
    days = {
        midnight_before(hours.start): hours for hours in station.timeline.index.hours_by_day(start, until)
    }
    for day in range(max(midnight_before(stop), start), until, HOURS_PER_DAY) if until > stop else ():
        days[day] = range(days[day].start if day in days else day, min(day + HOURS_PER_DAY, until))
    for missed in missed_samples(station.settings, station.timeline, range(start, min(stop, until))):
        for day in map(midnight_before, (missed.notice, missed.alert)):
            if start <= day < min(missed.until, stop, until):
                days.setdefault(day, range(day, min(day + HOURS_PER_DAY, until)))
    return dict(sorted(days.items()))


def track_recent_episodes(station: StationState, now: Seconds) -> None:
    """Track only the last days, with an approximate baseline if need be, so no backlog delays an alert."""
    progress = station.progress
    _tell_of_strays(station, now)
    if progress.episodes_from is not None:
        start = midnight_before(progress.episodes_until - RECENT)
        if progress.episodes_from >= start or is_live(station.settings, progress.episodes_until, now):
            list(
                _track(station, max(midnight_before(progress.episodes_from), start), lambda: now, quick=True)
            )


def track_episodes(station: StationState, clock: Callable[[], Seconds]) -> Iterator[tuple[Hour, int, int]]:
    """Yields each day that changed, with how many are done and how many there are. Save it then."""
    _tell_of_strays(station, clock())
    if station.progress.episodes_from is not None:
        yield from _track(station, midnight_before(station.progress.episodes_from), clock, quick=False)


def _tell_of_strays(station: StationState, now: Seconds) -> None:
    """Their dates cannot say whether they are news, so they raise an alert if the station is live."""
    progress = station.progress
    old, new = set(stray_faults(progress.strays_told)), set(stray_faults(progress.strays))
    station.episode_cache.replace(old - new, new - old)
    is_running = is_live(station.settings, station.timeline.span.stop, now)
    for fault in sorted(new, key=lambda each: each.start) if is_running else ():
        if not any(fault.meets(each) for each in old):
            station.episode_cache.raise_alert(alert_of(station, fault))
    progress.strays_told = progress.strays


def _track(
    station: StationState, start: Hour, clock: Callable[[], Seconds], quick: bool
) -> Iterator[tuple[Hour, int, int]]:
    progress, days = station.progress, _days(station, start)
    assert progress.episodes_from is not None
    in_order = start <= progress.episodes_from  # and so, the days that are done are up to date
    before, stored = station.episode_cache.episodes_by_day(start)
    ongoing, every, in_effect = before.ongoing, sorted({*days, *stored}), set[str]()
    for done, day in enumerate(every):
        old, new, newest = stored.get(day, DayEpisodes()), DayEpisodes(), day == max(days, default=None)
        if hours := days.get(day):
            can_wait = not (in_order or old.newest or is_live(station.settings, hours[-1], clock()))
            if can_wait and old.inputs and not newest:
                new = old
            else:
                new = _Day(station, hours, ongoing, DayBaseline(station, day, quick)).after(old, newest)
            if new.inputs.endswith(APPROXIMATE) and in_order:
                in_order, progress.episodes_from = False, day
            ongoing = new.ongoing
        in_effect.update(each.key for each in new.episodes)
        if new != old:
            gone = [each for each in old.episodes if each.key not in in_effect and each.noticed >= day]
            station.episode_cache.record_day(day, new, old, gone)
            _raise_alerts(station, day, new, old, clock())
            if in_order:
                progress.episodes_from = day + HOURS_PER_DAY
            yield day, done, len(every)
    if in_order:
        progress.episodes_from = None


class _Day:
    """The `hours` of a day, at whose start some episodes were `ongoing`."""

    def __init__(
        self, station: StationState, hours: range, ongoing: Mapping[Topic, Episode], baseline: DayBaseline
    ) -> None:
        self._station, self._hours, self._ongoing, self._baseline = station, hours, ongoing, baseline
        self._reach = DAY_BEFORE if station.settings.daily_limit else 1  # h of earlier results that count
        digests = [each.digest for each in ongoing.values()]
        self._shared = fingerprint(station.progress.episode_limits, baseline.inputs, digests)

    def after(self, old: DayEpisodes, newest: bool) -> DayEpisodes:
        """The day's episodes as they are now. Hours whose inputs are as in `old` are not tracked again."""
        station, hours = self._station, self._hours
        held = old.inputs.removesuffix(APPROXIMATE) if self._baseline.quick else old.inputs
        inputs = self._inputs(hours.stop)
        if inputs == held:
            return DayEpisodes(old.inputs, old.episodes, newest)
        stops = reversed(hours[1:]) if old.newest else ()
        start = next((stop for stop in stops if self._inputs(stop) == held), hours.start)
        results = station.results(start - self._reach, hours.stop)
        if start > hours.start and not self._keeps_its_library(results, start):
            start, results = hours.start, station.results(hours.start - self._reach, hours.stop)
        closed = [each for each in old.episodes if each.closed and start > hours.start]
        ongoing = old.ongoing if start > hours.start else self._ongoing
        with single_threaded_blas():
            detected = detect_episodes(station, range(start, hours.stop), ongoing, results, self._baseline)
        if self._baseline.approximate or (start > hours.start and held != old.inputs):
            inputs += APPROXIMATE
        return DayEpisodes(inputs, (*closed, *detected.episodes), newest)

    def _keeps_its_library(self, results: Mapping[Hour, Revision], start: Hour) -> bool:
        """A day's faults are judged by the library of its last result."""
        if start - 1 in results:
            libraries = {each.library for hour, each in results.items() if hour >= start - 1}
            return len(libraries) == 1 and start in results
        return not any(map(self._station.latest_revisions[PMF].get, self._hours))

    def _inputs(self, stop: Hour) -> str:
        """A fingerprint of all that the hours up to this one rest on."""
        timeline, start = self._station.timeline, self._hours.start
        latest_revisions = self._station.latest_revisions[PMF]
        first = midnight_before(start) - LOOKBACK
        return fingerprint(
            self._shared,
            range(start, stop),
            timeline.index.fingerprint(first, stop),
            [entry.number for entry in timeline.corrections.maintenance(first, stop)],
            sorted(name for name, hour in timeline.expected_from().items() if hour < first),
            *samplers(self._station.settings, timeline),
            *missed_samples(self._station.settings, timeline, range(start, stop)),
            *holes(timeline, first, stop),
            *(entry.number for entry in swaps_of(self._station) if entry.start < start_of(stop)),
            *(each for each in swap_dismissals(self._station.decisions) if each.applies.covers(start)),
            [
                latest and latest.content
                for latest in map(latest_revisions.get, range(start - self._reach, stop))
            ],
        )


def _raise_alerts(station: StationState, day: Hour, new: DayEpisodes, old: DayEpisodes, now: Seconds) -> None:
    def is_alerting(episode: Episode) -> bool:
        return episode.severity == "alert" and not episode.start_unknown

    alerting = {each.topic for each in new.episodes if is_alerting(each)}
    for episode in (each for each in new.episodes if is_alerting(each) and _is_news(station, each, day, now)):
        raised = [alert.episode for alert in station.episode_cache.alerts_since(episode.start - LOOKBACK)]
        if episode.topic.kind == "day":  # the next day follows it without a gap, and has an alert of its own
            repeated = episode.key in {each.key for each in raised}
        else:
            repeated = any(
                repeats(episode, each, gone=each.opened >= day and each.topic not in alerting)
                for each in [*filter(is_alerting, old.episodes), *raised]
                if each.topic.kind != "day"
            )
        if not repeated:
            station.episode_cache.raise_alert(alert_of(station, episode))


def _is_news(station: StationState, episode: Episode, day: Hour, now: Seconds) -> bool:
    """Whether an episode of this UTC day is recent enough for an alert. A filter has yet to be weighed."""
    settings, timeline = station.settings, station.timeline
    if episode.peak.day:
        stands = episode.peak.day.verdict in (Verdict.OVER, Verdict.ON_COURSE)
        schedule = timeline.schedule_of(settings.mass[0]) if settings.mass else None
        allowed = DAY_LIVE + settings.extra_wait + _turnaround(settings, schedule)
        return stands and now - start_of(episode.until) < allowed
    schedule = timeline.index.schedule() if episode.of_air and timeline.index.is_scheduled(day) else None
    return episode.opened >= day and is_live(settings, episode.opened, now - _turnaround(settings, schedule))


def _turnaround(settings: StationSettings, schedule: Schedule | None) -> Seconds:
    """How long the laboratory may take over one of these samples."""
    days = turnaround_days(settings, schedule.samples[-1]) if schedule and schedule.samples else 0
    return SECONDS_PER_DAY * days


def repeats(episode: Episode, earlier: Episode, gone: bool) -> bool:
    """Whether an episode repeats an earlier alert. That one is `gone` if a revision has withdrawn it."""
    ours, theirs, together = (
        episode.topic,
        earlier.topic,
        abs(episode.opened - earlier.opened) <= QUIET_HOURS / 2,
    )
    if ours.kind == theirs.kind == "fault" and ours.subject == theirs.subject:
        # After an outage of the link, one instrument's readings are the first to come back.
        same = bool({*ours.instruments} & {*theirs.instruments}) or (not theirs.instruments and together)
    else:  # a new library, or a late instrument, may give the same plume another name
        same = gone and together and episode.of_air and earlier.of_air and episode.peak.limit is None
    return episode.meets(earlier) and (same or ours == theirs)


def alert_of(station: StationState, episode: Episode) -> Alert:
    return as_alert(
        station.name, episode, lambda version: names_by_id(station.library(version), station.decisions)
    )


def replay(station: StationState, results: Mapping[Hour, Revision]) -> Detected:
    """The episodes of the whole record with these results, such as the first issues. It stores nothing."""
    whole, ongoing = Detected(), dict[Topic, Episode]()
    with single_threaded_blas():
        for day, hours in _days(station, ALL_TIME.start).items():
            detected = detect_episodes(station, hours, ongoing, results, DayBaseline(station, day))
            ongoing = {each.topic: each for each in detected.episodes if not each.closed}
            whole.episodes += [each for each in detected.episodes if each.closed]
            whole.raised += detected.raised
            station.timeline.keep_only(day - BASELINE_HOURS - 2 * UPDATE_DAYS * HOURS_PER_DAY, ALL_TIME.stop)
    whole.episodes += [*ongoing.values(), *stray_faults(station.timeline.strays)]
    return whole
