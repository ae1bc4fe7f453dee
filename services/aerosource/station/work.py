"""The work that is due at a station.

Every library, refit and result is a function of readings, settings and decisions, and is stored with a
fingerprint of those inputs. What is due is whatever has no stored match, so restarts, repeats and late
data need no handling of their own. Only hours from `Progress.stale_from` on have to be compared.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, groupby, pairwise

from aerosource.station.decisions import advice, inbox, instrument_changes
from aerosource.station.episodes.tracking import LIVE, is_live, track_episodes, track_recent_episodes
from aerosource.station.fingerprint import fingerprint, seed_of
from aerosource.station.jobs import bayesian_schedule
from aerosource.station.jobs.bayesian import BayesianJob
from aerosource.station.jobs.proposals import RecalibrationJob
from aerosource.station.jobs.windows import hours_for_fit
from aerosource.station.planning import NotFittedError, Planner, Step
from aerosource.station.state.libraries_in_use import libraries_in_use
from aerosource.station.state.records import PMF
from aerosource.station.state.station import StationState
from aerosource.times import ALL_TIME, HOURS_PER_DAY, Hour, Seconds, hour_of, midnight_before, start_of

WITHIN_REACH = 2 * HOURS_PER_DAY  # h of backlog that `keep_up` works off itself
SAMPLES_SAVED = 30 * HOURS_PER_DAY  # h of filters that are saved together, as each is little work


Work = Callable[[StationState, Callable[[], Seconds]], Iterator[Step]]


def revise(station: StationState, clock: Callable[[], Seconds]) -> Iterator[Step]:
    """Bring the rolling PMF's results up to date, and nothing else."""
    work = _Work(station, clock)
    yield from work.issue()
    yield from work.update_stale(ALL_TIME.start)


def catch_up(station: StationState, clock: Callable[[], Seconds], bayesian: bool = True) -> Iterator[Step]:
    """Do all that is due: new hours in order, as a live service would, then the past and Bayesian refits."""
    work = _Work(station, clock)
    for step in chain(
        work.issue(),
        work.alert(),
        work.propose(),
        work.update_stale(ALL_TIME.start),
        work.track_episodes(),
        work.sample() if bayesian else (),
    ):
        station.progress.catching_up = True
        yield step
    station.progress.catching_up = not bayesian


def keep_up(station: StationState, now: Seconds) -> None:
    """Do what is quick and needs no fit, and leave the rest due for `catch_up`.

    Live hours are issued at once, with the newest profiles that there are. Older ones wait for their own.
    """
    work, watermark = _Work(station, None), station.progress.watermark
    with suppress(NotFittedError):
        if watermark - work.next_issue <= WITHIN_REACH:
            list(work.issue())
    work.issue_live(hour_of(now - LIVE - station.settings.extra_wait))
    try:
        list(work.update_stale(midnight_before(watermark)))
    except NotFittedError:
        station.mark_stale(watermark)
    track_recent_episodes(station, now)


def outdated_from(station: StationState) -> Hour | None:
    """The first hour whose rolling result or episodes the work that is due may change."""
    return _Work(station, None).outdated_from()


def days_due(station: StationState) -> int:
    """About how many days' results are to be issued or revised."""
    progress = station.progress
    start = min(
        progress.issued_until, progress.watermark if progress.stale_from is None else progress.stale_from
    )
    return sum(1 for _ in station.timeline.index.hours_by_day(start, progress.watermark))


class _Work:
    """One pass over a station's due work. Without a clock, it does no fit."""

    def __init__(self, station: StationState, clock: Callable[[], Seconds] | None) -> None:
        self._station = station
        self._clock = clock
        self._may_fit = clock is not None
        self._progress = station.progress
        self._index = station.timeline.index
        self._latest = station.latest_revisions[PMF]
        self._watermark = station.progress.watermark
        self._window = station.settings.window_days * HOURS_PER_DAY
        self._planner = Planner(station, self._may_fit)
        self._saved = ALL_TIME.start

    @property
    def next_issue(self) -> Hour:
        """The next hour to get its first issue. The hours of commissioning have none."""
        first = (
            self._station.timeline.span.start
            if self._station.acceptances
            else self._planner.draft_plan.ends[0]
        )
        return max(self._progress.issued_until, first)

    def issue(self) -> Iterator[Step]:
        """Give each new hour its first result, from what was known at its time."""
        days = list(self._index.hours_by_day(self.next_issue, self._watermark))
        for done, hours in enumerate(days):
            if self._index.is_scheduled(midnight_before(hours.start)):  # a filter has no result at its time
                continue
            self._planner.stage = "issuing, days", done, len(days)
            cuts = sorted(
                {hours.start, hours.stop, *(end for end in self._planner.draft_plan.ends if end in hours)}
            )
            for start, stop in pairwise(cuts):
                yield from self._planner.commission(start)
                self._planner.lasts_until = min(
                    end - 1 for end in (*self._planner.draft_plan.ends, self._watermark) if end > start
                )
                if library := self._planner.library_at(start):
                    if new := [hour for hour in range(start, stop) if not self._latest.get(hour)]:
                        plan = yield from self._planner.plan_from_earlier_windows(
                            library, midnight_before(start)
                        )
                        plan.revise(self._station, new, first_issue=True)
                    self._progress.issued_until = stop
                    yield from self._save(start)

    def issue_live(self, start: Hour) -> None:
        """Give a result to each hour from `start` that has none, or whose readings have just changed."""
        station, stale_from = self._station, self._progress.stale_from
        if stale_from is None:
            return
        for hours in self._index.hours_by_day(max(start, stale_from), self._watermark):
            new = [hour for hour in hours if hour >= self.next_issue and not self._latest.get(hour)]
            changed = [hour for hour in hours if hour in station.touched and self._latest.get(hour)]
            if (new or changed) and (library := self._planner.live_library(hours.start)):
                day = midnight_before(hours.start)
                ends = self._planner.ends_before(day)
                fitted = (
                    refit for some in (ends[:1], ends[1:]) for refit in station.refits_of(library, some)
                )
                plan = self._planner.provisional(library, next((r for r in fitted if r.profiles), None), day)
                plan.revise(self._station, new, first_issue=True)
                plan.revise(self._station, changed, first_issue=False)

    def update_stale(self, earliest: Hour) -> Iterator[Step]:
        """Bring stale hours up to date, unless they begin before `earliest`."""
        station, progress = self._station, self._progress
        yield from self._planner.commission(self._watermark)
        draft, self._planner.lasts_until = self._planner.draft(), self._watermark
        libraries = self._planner.libraries(draft)
        if libraries != progress.libraries:
            progress.libraries = libraries
            station.mark_stale(ALL_TIME.start)
        newest = self._planner.library_for(self._watermark, draft)
        progress.library = newest.version if newest else None
        if not (draft or station.acceptances):
            progress.stale_from = None
        if progress.stale_from is None or progress.stale_from < earliest:
            return
        existing = set(chain(*self._index.hours_by_day(progress.stale_from, self._watermark)))
        stale = sorted({*existing, *self._latest.hours_from(progress.stale_from)})
        days = [(day, list(hours)) for day, hours in groupby(stale, midnight_before)]
        for done, (day, hours) in enumerate(days):
            self._planner.stage, progress.stale_from = ("consolidating, days", done, len(days)), hours[0]
            library = self._planner.library_for(day, draft)
            for exists, some in groupby(hours, existing.__contains__) if library else ():
                assert library
                if exists:
                    plan = yield from self._planner.plan_for(library, day)
                else:
                    plan = self._planner.plan(library, (), day, "withdrawn")
                if plan.revise(station, list(some), first_issue=False):
                    yield from self._save(day)
        progress.stale_from, progress.issued_until = None, max(progress.issued_until, self._watermark)

    def outdated_from(self) -> Hour | None:
        """A new draft or a swap affects every hour, even before `update_stale` has marked them."""
        progress = self._progress
        try:
            list(self._planner.commission(self._watermark))
        except NotFittedError:
            return ALL_TIME.start
        if self._planner.libraries(self._planner.draft()) != progress.libraries:
            return ALL_TIME.start
        return min(
            (hour for hour in (progress.stale_from, progress.episodes_from) if hour is not None), default=None
        )

    def alert(self) -> Iterator[Step]:
        """Track the newest hours' episodes, which must not wait for the past to be revised."""
        assert self._clock
        if self._progress.episodes_from is None:
            return
        now = self._clock()
        if is_live(self._station.settings, self._progress.episodes_until, now):
            track_recent_episodes(self._station, now)
            yield Step(None, *self._planner.stage)

    def propose(self) -> Iterator[Step]:
        """Offer the analyst a library for each new species and swapped instrument."""
        assert self._clock
        station, progress, midnight = self._station, self._progress, midnight_before(self._watermark)
        yield from self._planner.commission(self._watermark)
        libraries = [library for library, _ in libraries_in_use(station)]
        if not libraries:
            return
        if progress.surveyed_until != midnight or not instrument_changes.is_surveyed(station, libraries):
            yield Step(None, *self._planner.stage)
            instrument_changes.survey(station, libraries)
        tried = []
        for change in instrument_changes.open_changes(station):
            for start, end, inputs, draft in instrument_changes.proposals_due(station, change):
                if end <= self._watermark:
                    tried.append(inputs)
                if end <= self._watermark and draft is None:
                    hours = hours_for_fit(station, start, end, instrument_changes.as_after(change))
                    job = RecalibrationJob(
                        inputs, station.settings, hours, change, seed_of(station.first_name, end)
                    )
                    yield Step(job, "proposing a library", 0, 1)
        advised = fingerprint(tried)
        if advised != progress.advised:
            advice.announce_proposals(station, self._clock())
            progress.advised = advised

    def track_episodes(self) -> Iterator[Step]:
        assert self._clock
        for day, done, total in track_episodes(self._station, self._clock):
            self._planner.stage = "episodes, days", done, total
            yield from self._save(day - self._window)
        midnight, progress = midnight_before(self._watermark), self._progress
        if (
            progress.library
            and progress.announced != midnight
            and advice.is_fresh(self._station, start_of(midnight), self._clock())
        ):
            draft = self._planner.draft()
            inbox.announce(self._station, self._station.library(progress.library), midnight)
            for each in advice.new_rolling_advice(
                self._station, lambda end: self._planner.library_for(end - HOURS_PER_DAY, draft), midnight
            ):
                advice.announce(self._station, each)
            progress.announced = midnight

    def sample(self) -> Iterator[Step]:
        """Run the Bayesian refits that are due, and store their hours' results."""
        assert self._clock
        station, progress = self._station, self._progress
        if self._planner.library_at(self._watermark):
            ends = bayesian_schedule.scheduled_ends(station)
            library_for = partial(self._planner.library_for, draft=self._planner.draft())
            due = [
                each
                for each in bayesian_schedule.windows_in_effect(station, library_for, ends)
                if not each.attempt
            ]
            for done, (start, end, library, inputs, *_) in enumerate(due):
                hours = hours_for_fit(station, end - self._window, end, library)
                hours = hours.without(hours.numbers[:, None] < start)
                job = BayesianJob(
                    inputs,
                    station.settings,
                    hours,
                    library,
                    seed_of(station.first_name, end),
                    station.session,
                )
                yield Step(job, "BAMF+HS, windows", done, len(due))
                station.forget_before(end)
            windows = bayesian_schedule.windows_in_effect(station, library_for, ends)
            sampled = fingerprint(
                ends[-1:], [each.inputs for each in windows], progress.libraries, progress.decided
            )
            if sampled != progress.sampled:
                failing, is_new = advice.bayesian_advice(station, self._watermark)
                if failing and is_new and advice.is_fresh(station, start_of(failing.end), self._clock()):
                    advice.announce(station, failing)
                for plan, day in bayesian_schedule.apportionment_plans(station, windows, ends):
                    if plan.revise(station, day, first_issue=False):
                        yield from self._save(day.start)
                progress.sampled = sampled

    def _save(self, hour: Hour) -> Iterator[Step]:
        if self._index.is_scheduled(midnight_before(hour)) and 0 <= hour - self._saved < SAMPLES_SAVED:
            return
        if self._may_fit:
            self._saved = hour
            yield Step(None, *self._planner.stage)
            self._station.forget_before(hour - 2 * self._window)
