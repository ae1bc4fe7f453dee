"""One station: what it knows, and how far its results are up to date. `work.py` says what is due.

The station is told of readings, finished fits and the time. What it makes of them collects until
`unsaved` hands it over. A runner stores that in one transaction, or else drops the station.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from aerosource.config import StationSettings
from aerosource.config.renames import first_name
from aerosource.station.fingerprint import fingerprint
from aerosource.station.library import Library
from aerosource.station.readings.reading import Reading
from aerosource.station.state.archive import OpenArchive, Summary
from aerosource.station.state.drafts import DraftPlan, plan_for
from aerosource.station.state.episode_cache import LOOKBACK, EpisodeCache
from aerosource.station.state.latest_revisions import LatestRevisions
from aerosource.station.state.missed_samples import LONGEST_WAIT, missed_samples, start_of_effect
from aerosource.station.state.records import (
    BAMF_HS,
    MODELS,
    PMF,
    Attempt,
    Changes,
    Decision,
    Draft,
    EpisodeChanges,
    Outcome,
    Refit,
    Revision,
    calendar_in,
    decisions_in_effect,
)
from aerosource.station.state.science import science_digest, science_of
from aerosource.station.state.timeline import LONGEST_SILENCE, SILENT_AFTER, Timeline
from aerosource.times import (
    ALL_TIME,
    HOURS_PER_DAY,
    SECONDS_PER_DAY,
    Hour,
    Seconds,
    hour_from,
    hour_of,
    midnight_before,
    start_of,
)
from aerosource_models.apportionment.imputation import REACH
from aerosource_models.monitoring.findings import LOOKBACK as FAULTS_LOOKBACK

METHOD = 6  # raise it when a change to the science means that stored results must be recomputed
EPISODE_METHOD = 4  # likewise, for episodes alone
DORMANT_AFTER = 7 * SECONDS_PER_DAY  # older readings are an archive, whose end raises no alert

KnownOutcomes = dict[tuple[Hour, str, bool], Outcome]  # by hour, inputs, and whether it is a first issue
_Made = TypeVar("_Made")


class DraftDue(NamedTuple):
    """`earlier` is the version of the draft before it; `draft` is None until it has been fitted."""

    end: Hour
    inputs: str
    earlier: str | None
    draft: Draft | None


class StationState:
    """The state of one station. Without an `archive`, it has no past and holds all that it is given.

    `session` tells one run of a process from the next.
    """

    def __init__(
        self,
        name: str,
        settings: StationSettings,
        summary: Summary | None = None,
        archive: OpenArchive | None = None,
        session: str = "",
    ) -> None:
        summary = summary or Summary()
        self.name = name
        self.session = session
        self.first_name = first_name(summary.progress.renames, name)
        self.settings = settings = settings.after(summary.progress.instrument_renames)
        self.decisions = list(summary.decisions)
        self.log = list(summary.log)
        self.progress = progress = replace(summary.progress)
        self.timeline = Timeline(
            settings, archive, summary.days, progress.reported, self.log, progress.strays, progress.began
        )
        self._science = science_of(settings)
        self.settings_digest = science_digest(METHOD, name, self._science, progress)
        self._archive = archive
        self._drafts = {draft.inputs: draft for draft in summary.drafts}
        self._libraries: dict[str, Library] = {}
        self._refits: dict[str, Refit] = {}
        self._unfitted: set[str] = set()  # the inputs of which the archive has no refit
        self._attempts: list[Attempt] | None = None
        self.latest_revisions = {model: LatestRevisions(model, archive) for model in MODELS}
        self.episode_cache = EpisodeCache(archive)
        self._apportioner: tuple[str, Any] | None = None
        self._saved_progress = summary.progress
        self._readings: list[Reading] = []
        self._revisions: list[Revision] = []
        self.known_outcomes: KnownOutcomes | None = None  # if set, outcomes are kept there and not made twice
        self.touched: set[Hour] = set()  # hours whose readings changed since `unsaved`
        self._adopt_settings()
        self._adopt_log()
        self._adopt_decisions()

    def _adopt_settings(self) -> None:
        roles = {name: (each.species, each.other_columns) for name, each in self.settings.instruments.items()}
        schedules = sorted((name, each.schedule) for name, each in self.settings.instruments.items())
        indexing = fingerprint(
            METHOD, EPISODE_METHOD, sorted(roles.items()), sorted(self.settings.streams), schedules
        )
        if self.progress.indexing != indexing:
            self._mark_changed(self.timeline.rebuild_index())
        if self.progress.settings != self.settings_digest:
            self.mark_stale(ALL_TIME.start)
        self.progress.indexing, self.progress.settings = indexing, self.settings_digest
        limits = sorted(self.settings.limits.items())
        turnarounds = sorted((name, each.turnaround_days) for name, each in self.settings.instruments.items())
        if self.settings.daily_limit:
            limits.append(("", self.settings.daily_limit))
        episode_limits = fingerprint(
            EPISODE_METHOD,
            self.settings_digest,
            limits,
            limits and [each for each in decisions_in_effect(self.decisions) if not each.only_proposes],
            turnarounds,
            *self.settings.renames,  # a fault's note may name an instrument
        )
        if self.progress.episode_limits != episode_limits:
            self._detect_from(ALL_TIME.start)
        self.progress.episode_limits = episode_limits

    def _adopt_log(self) -> None:
        """Take up log entries that were applied. Applying only records that, so any runner may do this."""
        logged = [entry.number for entry in self.timeline.corrections.entries]
        numbers = set(logged) ^ set(self.progress.logged)
        if changed := [entry for entry in self.log if entry.number in numbers]:
            self._mark_changed(self.timeline.reindex_for(changed, self.log))
            self._detect_from(hour_of(min(entry.start for entry in changed)))
            self.progress.silent_at = Seconds(0)  # so that a worker works it out again
        self.progress.logged = logged

    def _adopt_decisions(self) -> None:
        """Take up recorded decisions. A rename makes nothing stale, as a name is no part of a result."""
        decided = fingerprint([each for each in decisions_in_effect(self.decisions) if each.may_revise])
        if self.progress.decided != decided:
            self.mark_stale(ALL_TIME.start)
        self.progress.decided = decided

    def receive(self, readings: Iterable[Reading]) -> list[Reading]:
        """Take in readings, in any order and however often. Returns the new or changed ones."""
        changed, touched = self.timeline.add(readings, self.progress.results_until or 0)
        self._readings += changed
        self.progress.last_seen = max([self.progress.last_seen, *(reading.seen for reading in changed)])
        self._mark_changed(touched)
        return changed

    def _mark_changed(self, touched: set[Hour]) -> None:
        """Mark what depends on the readings of these hours as stale, if they changed."""
        index = self.timeline.index
        before = index.former()
        self.touched |= touched
        for hour in touched:
            day = midnight_before(hour)
            if index[day] != before.get(day, index[day]):
                self._detect_from(hour)
                # A day that comes or goes may close or open a long gap, and so decide which hours exist.
                comes_or_goes = bool(index[day].occupied) != bool(before[day].occupied)
                earlier = index.occupied_before(day) if comes_or_goes else None
                if hour < self.progress.watermark:
                    self._mark_windows_stale(hour if earlier is None else earlier)
                if (first := index.schedule().hours_with(hour).start) < min(hour, self.progress.watermark):
                    self.mark_stale(first)  # all of a sample's hours have one result
        for day, former in before.items():
            for sample in set(former.samples) ^ set(index[day].samples):
                self._detect_from(start_of_effect(self.timeline, sample))
        progress, stop = self.progress, index.span.stop
        if progress.strays != self.timeline.strays:  # any day's silence may be a stray's hole
            progress.strays = self.timeline.strays
            self._detect_from(ALL_TIME.start)
        if progress.watermark > stop:  # a wrong date has led the work past the record
            self._detect_from(stop - 1)
            progress.issued_until = min(progress.issued_until, stop)
            progress.episodes_until = min(progress.episodes_until, stop)

    def learn(self, fitted: Changes) -> None:
        """Take in a finished fit that has been stored."""
        self._libraries |= {library.version: library for library in fitted.libraries}
        self._drafts |= {draft.inputs: draft for draft in fitted.drafts}
        self._refits |= {refit.inputs: refit for refit in fitted.refits}
        self._unfitted -= {refit.inputs for refit in fitted.refits}
        if any(refit.model == BAMF_HS for refit in fitted.refits):
            self._attempts = None

    def watermark(self, now: Seconds) -> Hour:
        """The first hour that is yet to be issued, once the station has caught up."""
        return min(max(self.timeline.watermark(now), self.progress.watermark), self.timeline.span.stop)

    def advance(self, now: Seconds) -> None:
        """Let the hours that are complete, or overdue at this time, become due."""
        watermark = self.watermark(now)
        first, last = sorted((self.progress.watermark, watermark))
        if first < last:
            self.progress.watermark = last
            self._mark_windows_stale(first)
            self.progress.watermark = watermark
        self._advance_episodes(now)

    def _advance_episodes(self, now: Seconds) -> None:
        """Advance `episodes_until`. To detect a silent station, it runs some hours past the last reading."""
        progress, wait, stop = self.progress, self.settings.wait, self.timeline.span.stop
        expected = self._expected_back(stop)
        awaited = missed_samples(self.settings, self.timeline, range(stop, stop + 1))
        expected = max([expected, *(each.alert for each in awaited if each.alert < stop + LONGEST_WAIT)])
        until, furthest = progress.watermark, expected + LONGEST_SILENCE
        active = now - start_of(expected) < DORMANT_AFTER
        reached = max(progress.episodes_until, hour_of(now - wait) if active else 0)
        if reached >= stop + SILENT_AFTER:
            until = min(reached, furthest) if stop else until
        first, progress.episodes_until = sorted((progress.episodes_until, until))
        if first < progress.episodes_until:
            self._detect_from(first - 1)
        progress.episodes_until = until
        following = max(until + 1, stop + SILENT_AFTER)
        progress.silent_at = start_of(following) + wait if active and until < furthest else None

    def _expected_back(self, hour: Hour) -> Hour:
        """The hour in which any maintenance around this last hour ends, or else the hour itself."""
        while ends := [
            hour_from(entry.end)
            for entry in self.timeline.corrections.maintenance(hour, hour + LONGEST_SILENCE)
            if entry.ends
        ]:
            hour = max(ends)
        return hour

    def _detect_from(self, hour: Hour) -> None:
        """Mark the episodes from this hour on as out of date."""
        progress = self.progress
        if hour < progress.episodes_until:
            progress.episodes_from = (
                hour if progress.episodes_from is None else min(hour, progress.episodes_from)
            )

    @property
    def overdue_at(self) -> Seconds | None:
        """When the next hour is issued without its late instruments, or when those count as silent."""
        watermark, moment = self.progress.watermark, self.progress.silent_at
        if watermark < self.timeline.span.stop:
            moment = start_of(watermark + 1) + self.settings.wait
        return None if moment is None else max(moment, self.progress.quiet_until)

    def _mark_windows_stale(self, hour: Hour) -> None:
        """A change affects later hours and, once its day is over, all that share a window with it."""
        end = midnight_before(hour) + HOURS_PER_DAY
        self.mark_stale(
            end - self.settings.window_days * HOURS_PER_DAY if end <= self.progress.watermark else hour
        )

    def mark_stale(self, hour: Hour) -> None:
        stale_from = self.progress.stale_from
        self.progress.stale_from = hour if stale_from is None else min(hour, stale_from)

    def revise(self, revision: Revision) -> None:
        self.latest_revisions[revision.model].set(revision.hour, revision.identity)
        self._revisions.append(revision)
        if revision.model == PMF:
            self._detect_from(revision.hour)
        until = max(self.progress.results_until or 0, revision.hour + 1)
        self.progress.results_until = min(until, self.timeline.span.stop or until)

    def results(self, start: Hour, end: Hour) -> dict[Hour, Revision]:
        """The latest revision of each of these hours, from the rolling PMF."""
        found: dict[Hour, Revision] = {}
        if self._archive:
            with self._archive() as archive:
                found |= archive.results(start, end)
        return found | {
            each.hour: each for each in self._revisions if each.model == PMF and start <= each.hour < end
        }

    def unsaved(self) -> Changes | None:
        """Hand over all that has changed since the last call."""
        self.progress.reported, self.progress.began = dict(self.timeline.reported), dict(self.timeline.began)
        detected = self.episode_cache.unsaved()
        moved = self.progress != self._saved_progress or detected != EpisodeChanges()
        if not (self._readings or self._revisions or self.touched or moved):
            return None
        changes = Changes(
            readings=self._readings,
            revisions=self._revisions,
            settings={self.settings_digest: self._science} if self._revisions else {},
            touched=self.touched,
            days={day: self.timeline.index[day] for day in set(map(midnight_before, self.touched))},
            progress=replace(self.progress),
            detected=detected,
        )
        self._readings, self._revisions, self.touched = [], [], set()
        self._saved_progress = replace(self.progress)
        return changes

    def forget_before(self, hour: Hour) -> None:
        """Free the memory of earlier readings and refits. Everything must have been saved."""
        self.timeline.keep_only(hour, ALL_TIME.stop)
        self._forget_refits_before(hour)

    def _forget_refits_before(self, hour: Hour) -> None:
        self._refits = {key: each for key, each in self._refits.items() if each.window_end >= hour}

    def rest(self) -> None:
        """Keep only what the next hour needs. Everything must have been saved."""
        watermark = self.progress.watermark
        day = midnight_before(watermark - 1)
        self._forget_refits_before(day)
        self.timeline.keep_only(day - LOOKBACK, watermark + HOURS_PER_DAY)
        self.timeline.means.keep_only(day - REACH - FAULTS_LOOKBACK, watermark)
        self.latest_revisions[PMF].forget_before(midnight_before(watermark - HOURS_PER_DAY))
        self.latest_revisions[BAMF_HS].forget_before(ALL_TIME.stop)
        self._libraries = {v: each for v, each in self._libraries.items() if v == self.progress.library}

    def apportioner(self, plan: str, make: Callable[[], _Made]) -> _Made:
        """What apportions by the plan with this fingerprint. It is cached, as it may read a whole window."""
        if self._apportioner is None or self._apportioner[0] != plan:
            self._apportioner = plan, make()
        made: _Made = self._apportioner[1]
        return made

    @property
    def has_results(self) -> bool:
        return self.progress.results_until is not None

    def library(self, version: str) -> Library:
        if version not in self._libraries and self._archive:
            with self._archive() as archive:
                self._libraries[version] = archive.library(version)
        return self._libraries[version]

    @property
    def acceptances(self) -> list[Decision]:
        return [decision for decision in decisions_in_effect(self.decisions) if decision.kind == "accept"]

    def accepted_at(self, hour: Hour) -> Library | None:
        versions = [each.subject for each in self.acceptances if each.applies.covers(hour)]
        return self.library(versions[-1]) if versions else None

    @property
    def needs_drafts(self) -> bool:
        """Whether there are times for which no library is accepted."""
        return any(period.version is None for period in calendar_in(self.decisions))

    def draft_plan(self, watermark: Hour) -> DraftPlan:
        return plan_for(self.timeline.index, self.settings.commissioning_days, watermark)

    def draft_from(self, inputs: str) -> Draft | None:
        return self._drafts.get(inputs)

    def drafts_until(self, hour: Hour, plan: DraftPlan) -> Iterator[DraftDue]:
        """The drafts that are due by `hour`. Each depends on the one before, so fit it before going on."""
        earlier = None
        for end in (end for end in plan.ends if end <= hour):
            inputs = fingerprint(
                self.settings_digest, self.timeline.index.fingerprint(plan.start, end), earlier
            )
            yield DraftDue(end, inputs, earlier, self._drafts.get(inputs))
            draft = self._drafts.get(inputs)  # the caller may have fitted it meanwhile
            if draft and draft.library:
                earlier = draft.library

    def library_at(self, hour: Hour, plan: DraftPlan) -> Library | None:
        return self.accepted_at(hour) or self.draft_at(hour, plan)

    def draft_at(self, hour: Hour, plan: DraftPlan) -> Library | None:
        """The newest draft that was fitted to earlier hours."""
        versions = [draft.library for *_, draft in self.drafts_until(hour, plan) if draft and draft.library]
        return self.library(versions[-1]) if versions else None

    def refit_inputs(self, library: str, window_end: Hour) -> str:
        """A fingerprint of all that a window's refit depends on."""
        data = self.timeline.index.fingerprint(
            window_end - self.settings.window_days * HOURS_PER_DAY, window_end
        )
        return fingerprint(self.settings_digest, library, data)

    def refit_of(self, library: Library, window_end: Hour) -> Refit | None:
        """The fitted window that ends there, if it matches today's readings and settings."""
        return next(iter(self.refits_of(library, [window_end])), None)

    def refits_of(self, library: Library, window_ends: Iterable[Hour]) -> list[Refit]:
        """The refits of those of these windows that have been fitted, in the same order."""
        wanted = [self.refit_inputs(library.version, end) for end in window_ends]
        unknown = [inputs for inputs in wanted if inputs not in self._refits and inputs not in self._unfitted]
        if unknown and self._archive:
            with self._archive() as archive:
                self._refits |= archive.refits_from(unknown, PMF)
            self._unfitted |= {*unknown} - self._refits.keys()
        return [refit for inputs in wanted if (refit := self._refits.get(inputs))]

    def bayesian_attempts(self) -> list[Attempt]:
        if self._attempts is None and self._archive:
            with self._archive() as archive:
                self._attempts = archive.bayesian_attempts()
        return self._attempts or []

    def bayesian_refit(self, inputs: str) -> Refit:
        """The full refit of one of `bayesian_attempts`."""
        assert self._archive
        with self._archive() as archive:
            return archive.refits_from([inputs], BAMF_HS)[inputs]
