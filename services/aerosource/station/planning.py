"""Which library and which fits a station's hours rest on, and the jobs for the fits that are missing."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from aerosource.station.fingerprint import fingerprint, seed_of
from aerosource.station.jobs.bayesian import BayesianJob
from aerosource.station.jobs.hourly_results import ApportionmentPlan, training_window
from aerosource.station.jobs.pmf import CommissioningJob, RefitJob
from aerosource.station.jobs.proposals import RecalibrationJob
from aerosource.station.jobs.sample_results import SamplePlan
from aerosource.station.jobs.windows import unchecked_hours
from aerosource.station.library import Library
from aerosource.station.state.libraries_in_use import holders_of_ids
from aerosource.station.state.records import PMF, Refit, State, names_given
from aerosource.station.state.station import DraftDue, StationState
from aerosource.station.state.swaps import swaps_of, uncalibrated_instruments
from aerosource.times import HOURS_PER_DAY, Hour

Job = CommissioningJob | RefitJob | RecalibrationJob | BayesianJob


class Upcoming(NamedTuple):
    """A job's `inputs`, and how to `make` it."""

    inputs: str
    make: Callable[[], Job]


@dataclass(frozen=True)
class Step:
    """A point at which to save the station. If there is a `job`, run it, and let the station `learn` it.

    `ahead` are jobs that will probably follow, in order. An idle core may do them meanwhile.
    """

    job: Job | None
    phase: str
    done: int
    total: int
    ahead: Iterable[Upcoming] = ()


class NotFittedError(Exception):
    """A fit is missing, and this pass may do none."""


class Planner:
    """For one pass over a station's due work. Its steps report the `stage`: a phase, done, and the total."""

    def __init__(self, station: StationState, may_fit: bool) -> None:
        self._station = station
        self._may_fit = may_fit
        self._progress = station.progress
        self._index = station.timeline.index
        self._watermark = station.progress.watermark
        self._window = station.settings.window_days * HOURS_PER_DAY
        self.draft_plan = station.draft_plan(self._watermark)
        self.stage = "commissioning, days", 0, 0
        self.lasts_until = self._watermark  # the last window that the library at hand will need

    def library_at(self, hour: Hour) -> Library | None:
        """The library that a live service had in this hour."""
        return self._usable(self._station.library_at(hour, self.draft_plan))

    def draft(self) -> Library | None:
        return (
            self._station.draft_at(self._watermark, self.draft_plan) if self._station.needs_drafts else None
        )

    def libraries(self, draft: Library | None) -> str:
        return fingerprint(draft and draft.version, [each.number for each in swaps_of(self._station)])

    def library_for(self, hour: Hour, draft: Library | None) -> Library | None:
        """The library that this hour has today. The newest draft applies to the past too."""
        return self._usable(self._station.accepted_at(hour) or draft)

    def _usable(self, library: Library | None) -> Library | None:
        return None if library is None or library.conflict_with(self._station.settings) else library

    def live_library(self, hour: Hour) -> Library | None:
        """While a draft is being refitted, the library of the stored results stays in use."""
        station, last = self._station, self._progress.library
        if (
            last
            and not station.accepted_at(hour)
            and all(last != each.subject for each in station.acceptances)
        ):
            fitting = any(due.draft is None for due in station.drafts_until(self._watermark, self.draft_plan))
            if fitting and not station.library(last).conflict_with(station.settings):
                return station.library(last)
        return self.library_for(hour, self.draft())

    def plan_for(self, library: Library, day: Hour) -> Generator[Step, None, ApportionmentPlan]:
        """A day is revised by the first window over it, and consolidated once the last one is fitted."""
        window = self._window
        if self._index.is_scheduled(day):
            return self.plan(
                library, (), day, "consolidated" if day + window <= self._watermark else "provisional"
            )
        if day + window <= self._watermark:
            refits = []
            for end in range(day + HOURS_PER_DAY, day + window + 1, HOURS_PER_DAY):
                refits.append((yield from self._refit(library, end)))
            accepted = tuple(refit for refit in refits if refit.profiles)
            return self.plan(library, accepted, day, "consolidated")
        if day + HOURS_PER_DAY <= self._watermark:
            refit = yield from self._refit(library, day + HOURS_PER_DAY)
            if refit.profiles:
                return self.provisional(library, refit, day)
        return (yield from self.plan_from_earlier_windows(library, day))

    def plan_from_earlier_windows(
        self, library: Library, day: Hour
    ) -> Generator[Step, None, ApportionmentPlan]:
        """Use the newest accepted window that ended before the day, or else the library itself."""
        for end in self.ends_before(day):
            refit = yield from self._refit(library, end)
            if refit.profiles:
                return self.provisional(library, refit, day)
        return self.provisional(library, None, day)

    def ends_before(self, day: Hour) -> range:
        return range(day, max(day - self._window, self._station.timeline.span.start), -HOURS_PER_DAY)

    def provisional(self, library: Library, refit: Refit | None, day: Hour) -> ApportionmentPlan:
        return self.plan(library, (refit,) if refit else (), day, "provisional")

    def plan(self, library: Library, refits: tuple[Refit, ...], day: Hour, state: State) -> ApportionmentPlan:
        training = training_window(day, self._window, state)
        swapped = uncalibrated_instruments(self._station, library, day)
        if self._index.is_scheduled(day):
            return SamplePlan(library, (), training, state, PMF, swapped)
        return ApportionmentPlan(library, refits, training, state, PMF, swapped)

    def commission(self, hour: Hour) -> Iterator[Step]:
        for draft in self._drafts_due(hour):
            self._check_may_fit()
            yield Step(draft.make(), "commissioning, days", *self.stage[1:])

    def _drafts_due(self, hour: Hour) -> Iterator[Upcoming]:
        """Each depends on the one before, so fit it before going on."""
        station = self._station
        versions: list[str] = []
        for due in station.drafts_until(hour, self.draft_plan) if station.needs_drafts else ():
            versions += [due.earlier] if due.earlier and due.earlier not in versions else []
            if due.draft is None:
                yield Upcoming(due.inputs, partial(self._commissioning_job, due, tuple(versions)))

    def _commissioning_job(self, due: DraftDue, versions: Sequence[str]) -> CommissioningJob:
        station = self._station
        return CommissioningJob(
            due.inputs, station.settings, unchecked_hours(station, self.draft_plan.start, due.end, None),
            station.library(due.earlier) if due.earlier else None, seed_of(station.first_name, due.end),
            holders_of_ids(station, versions), frozenset(names_given(station.decisions)),
        )  # fmt: skip

    def _refit(self, library: Library, end: Hour) -> Generator[Step, None, Refit]:
        while (refit := self._station.refit_of(library, end)) is None:
            self._check_may_fit()
            yield Step(self._refit_job(library, end), *self.stage, self._ahead_of(library, end))
        return refit

    def _refit_job(self, library: Library, end: Hour) -> RefitJob:
        station = self._station
        inputs, seed = station.refit_inputs(library.version, end), seed_of(station.first_name, end)
        hours = unchecked_hours(station, end - self._window, end, library)
        return RefitJob(inputs, station.settings, hours, library, seed)

    def _ahead_of(self, library: Library, end: Hour) -> Iterator[Upcoming]:
        """The next draft, and the windows after this one for as long as the library lasts."""
        station = self._station
        yield from islice(self._drafts_due(self._watermark), 1)
        for later in range(end + HOURS_PER_DAY, self.lasts_until + 1, HOURS_PER_DAY):
            if (accepted := station.accepted_at(later)) and accepted.version != library.version:
                return
            if station.refit_of(library, later) is None:
                inputs = station.refit_inputs(library.version, later)
                yield Upcoming(inputs, partial(self._refit_job, library, later))

    def _check_may_fit(self) -> None:
        if not self._may_fit:
            raise NotFittedError
