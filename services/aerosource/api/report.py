"""The HTML report of some stations and a period, and the brief."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from aerosource import clock
from aerosource.api.answers import measures_of
from aerosource.api.arguments import check_limit, check_mean
from aerosource.api.connection import Connection, PathLike
from aerosource.api.periods import Span, TimeLike, period_text, spans_of
from aerosource.api.report_answers import answer_sections
from aerosource.api.scorecard import scoring
from aerosource.api.stale_results import warn_if_stale
from aerosource.config import StationSettings
from aerosource.outputs.answers import brief
from aerosource.outputs.answers.record import Record, Surroundings
from aerosource.outputs.answers.summary import Summary
from aerosource.outputs.document import Chapter
from aerosource.outputs.file_formats import HTML, PDF
from aerosource.outputs.report.episodes import episode_sections
from aerosource.outputs.report.html import write_page
from aerosource.outputs.report.inbox import inbox_sections
from aerosource.outputs.report.limit_days import LimitDays, limit_sections
from aerosource.outputs.report.means import StationMeans, means_section, suitable_period
from aerosource.outputs.report.network import network_chapter
from aerosource.outputs.report.station import empty_chapter, no_results, station_chapter
from aerosource.outputs.tables import episodes
from aerosource.outputs.tables.log import log_sections
from aerosource.outputs.tables.means import Averaging, civil_dates
from aerosource.outputs.tables.published import Published
from aerosource.outputs.tables.staleness import staleness
from aerosource.readers.weights import Measure
from aerosource.station.readings.day_index import DayIndex
from aerosource.station.state.episode import Alert
from aerosource.station.state.records import BAMF_HS
from aerosource.station.state.station import StationState
from aerosource.station.status import library_standing, library_status
from aerosource.store.snapshot import Snapshot
from aerosource.store.store import Store
from aerosource.times import ALL_TIME, HOURS_PER_DAY
from aerosource_models.progress import OnProgress

OUTDATED = "These results are not yet up to date with the station's settings or readings, and may change."


@dataclass(frozen=True)
class Report:
    """A report that was written.

    Attributes
    ----------
    path
        The HTML or PDF file.
    period
        How `start` and `end` were understood, in words. It is empty if neither was given.
    warnings
        Why results may be stale, or cover only part of the period. The report shows them too.
    """

    path: Path
    period: str
    warnings: list[str]


def write_report(
    connection: Connection,
    stations: Mapping[str, StationSettings],
    out: PathLike,
    start: TimeLike | None,
    end: TimeLike | None,
    mean: Averaging | None,
    limit: float | None,
    scorecard: bool,
    on_progress: OnProgress,
) -> Report:
    check_mean(mean)
    check_limit(limit)
    path, store, spans = connection.output(out, HTML), connection.store(), spans_of(start, end, stations)
    every, events = episodes.network_episodes(store, connection.settings.stations, stations)
    around, measures = (
        Surroundings(store, connection.settings),
        {name: measures_of(connection, name) for name in stations},
    )
    maker = _Chapters(
        around, measures, mean or _suitable_period(store, spans), limit, scorecard, events, on_progress
    )
    chapters = []
    for name, settings in stations.items():
        with store.snapshot(name) as snapshot, ExitStack() as helpers:
            station = snapshot.station(settings)
            chapters.append(maker.chapter(snapshot, station, spans[name], every[name], helpers))
    warnings = [f"{each.title}: {caution}" for each in chapters for caution in each.cautions]
    if len(maker.means) > 1:
        chapters.insert(0, network_chapter(maker.means, maker.limit_days, maker.period))
    period = period_text(spans)
    write_page(path, f"aerosource report, {period}" if period else "aerosource report", chapters)
    warn_if_stale(maker.stale)
    return Report(path, period, warnings)


def write_brief(
    connection: Connection,
    stations: Mapping[str, StationSettings],
    out: PathLike,
    start: TimeLike | None,
    end: TimeLike | None,
    limit: float | None,
) -> Report:
    check_limit(limit)
    path, store, spans = connection.output(out, PDF), connection.store(), spans_of(start, end, stations)
    around, pages, warnings, every_stale = Surroundings(store, connection.settings), [], [], []
    for name, settings in stations.items():
        with store.snapshot(name) as snapshot:
            record = Record(snapshot, name, settings, spans[name].hours)
            station, short = record.state, shortfall(spans[name], record.published)
            stale = staleness(snapshot, station, record.asked)
            if record.published.revisions:
                summary = Summary(record, around, limit)
                pages.append(brief.brief_pages(summary, [OUTDATED] if stale else []))
            else:
                pages.append(
                    brief.empty_pages(name, no_results(station, library_standing(station, clock.now())).text)
                )
        warnings += [f"{name}: {cause}" for cause in (*stale, *short)]
        every_stale += [f"{name}: {cause}" for cause in stale]
    brief.write_brief(path, pages)
    warn_if_stale(every_stale)
    return Report(path, period_text(spans), warnings)


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _suitable_period(store: Store, spans: Mapping[str, Span]) -> Averaging:
    lengths = []
    for name, span in spans.items():
        with store.snapshot(name) as snapshot:
            lengths.append(len(_overlap(DayIndex(snapshot.summary().days).span, span.hours)))
    return suitable_period(max(lengths))


@dataclass
class _Chapters:
    """Makes each station's chapter, and keeps what the comparison of the stations needs."""

    around: Surroundings
    measures: Mapping[str, list[Measure]]
    period: Averaging
    limit: float | None
    scorecard: bool
    events: Mapping[str, str]
    on_progress: OnProgress
    means: dict[str, StationMeans] = field(default_factory=dict)
    limit_days: dict[str, LimitDays | None] = field(default_factory=dict)
    stale: list[str] = field(default_factory=list)

    def chapter(
        self,
        snapshot: Snapshot,
        station: StationState,
        span: Span,
        found: Sequence[Alert],
        helpers: ExitStack,
    ) -> Chapter:
        name, settings, hours = station.name, station.settings, _overlap(station.timeline.span, span.hours)
        record = Record(snapshot, name, settings, span.hours, station=station)
        published, status = record.published, library_status(station, clock.now())
        scored = scoring(snapshot, station, published, span.hours, self.on_progress)
        scorecard = helpers.enter_context(scored) if self.scorecard else None
        stale = staleness(snapshot, station, span.hours)
        self.stale += [f"{name}: {cause}" for cause in stale]
        cautions = stale + shortfall(span, published)
        found = episodes.during(found, span.hours)
        news = episode_sections(snapshot, station, published, found, self.events, hours)
        if status.library:
            news += inbox_sections(station, status.library, span.hours)
        log = log_sections(station.log, span.start, span.end, settings.timezone)
        if not published.revisions:
            return replace(empty_chapter(station, status, hours, [*news, *log]), cautions=cautions)
        averager, summary = record.averager, Summary(record, self.around, self.limit)
        means = self.means[name] = StationMeans.of(averager, self.period)
        days = self.limit_days[name] = summary.days
        upper = [
            means_section(averager, means, self.period),
            *limit_sections(averager, days),
            *answer_sections(summary, self.measures[name]),
            *log,
            *news[:1],
        ]
        lower = news[1:]
        if scorecard:
            lower += scorecard().sections
        sampled = snapshot.latest_revisions(span.hours.start, span.hours.stop, BAMF_HS)
        bayesian = Published.read(
            snapshot, model=BAMF_HS, within=range(min(sampled, default=0), max(sampled, default=-1) + 1)
        )
        chapter = station_chapter(station, status, averager, means, bayesian, record.evidence, upper, lower)
        return replace(chapter, sections=[*summary.answer().sections, *chapter.sections], cautions=cautions)


def shortfall(span: Span, published: Published) -> list[str]:
    """A caution if the results begin over a day after the period that was asked for, or end so before it."""
    asked, held = span.hours, published.span
    late = asked.start > ALL_TIME.start and held.start - asked.start > HOURS_PER_DAY
    early = asked.stop < ALL_TIME.stop and asked.stop - held.stop > HOURS_PER_DAY
    if not held and asked != ALL_TIME:
        return ["it has no results in this period"]
    if held and (late or early):
        return [f"its results cover only part of the period: {civil_dates(held, span.timezone)}"]
    return []
