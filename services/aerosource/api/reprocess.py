"""Try pending log entries, changed files and new settings on a copy of a station; then apply them."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from aerosource.api.connection import Connection
from aerosource.api.display import Readable
from aerosource.api.log import check_log_is, describe_entry
from aerosource.api.periods import Span, TimeLike, span_of
from aerosource.api.upkeep import send_to_influxdb
from aerosource.outputs.audit.preview import COLUMNS, Preview
from aerosource.outputs.audit.preview_sections import (
    NO_CHANGE,
    means_before_and_after,
    particulars,
    series_before_and_after,
)
from aerosource.outputs.document import Chapter, Section
from aerosource.outputs.tables.published import Published
from aerosource.readers.ingest.scan import Complaints, StationScan
from aerosource.runner.embedded import Computed, StationRunner
from aerosource.station.planning import Step
from aerosource.station.readings.day_index import DayIndex
from aerosource.station.readings.log import LogEntry, outdated, pending
from aerosource.station.state.records import Changes
from aerosource.station.work import revise
from aerosource.store.copying import copy_station
from aerosource.store.name_check import check_names
from aerosource.store.store import Store
from aerosource.times import start_of
from aerosource_models.progress import OnProgress, quiet


@dataclass(frozen=True, repr=False)
class ReprocessingPlan(Readable):
    """What reprocessing would change. Nothing is changed until `apply` is called.

    Attributes
    ----------
    station
        The station's name.
    period
        The period of `means`, in words. By default it is that of the readings which change.
    entries
        The pending log entries: `number`, `description`, `reason`, and whether each is `included`. One that
        does not touch the period stays pending.
    changes_anything
        False if no entry is included, and the files and settings change nothing.
    means
        For each `source` in the period, in µg/m³: `before`, `after`, `change` and `relative_change`; and
        `hours_before` and `hours_after`, which have a value. `r` is how the source follows its old series,
        over the whole record. A source whose name passes to another factor ends in "(former)". It is empty if
        there are no results yet.
    corrected_hours
        How many hours' readings change.
    notes
        How many results change, within the period and outside it, and what becomes of the library.
    warnings, errors
        What is wrong with the log, the settings or the files.
    chapter
        The preview as a document: the means and the notes, a figure of the sources before and after, the
        entries, and the files' warnings.
    """

    station: str
    period: str
    entries: pd.DataFrame
    changes_anything: bool
    means: pd.DataFrame
    corrected_hours: int
    notes: list[str]
    warnings: list[str]
    errors: list[str]
    chapter: Chapter = field(repr=False)
    _apply: Callable[[OnProgress], int]

    def apply(self, on_progress: OnProgress = quiet) -> int:
        """Apply the included entries, revise the results, and bring InfluxDB up to date.

        Returns the number of revisions written. The earlier ones stay in the store. It raises a
        `ConflictError` if the log has changed since the preview.
        """
        return self._apply(on_progress)


def plan_reprocessing(
    connection: Connection,
    name: str,
    start: TimeLike | None,
    end: TimeLike | None,
    time_limit: float,
    on_progress: OnProgress,
) -> ReprocessingPlan:
    store, settings = connection.store(), connection.station(name)
    check_names(store.database, connection.settings, [name])
    span = span_of(start, end, settings.timezone)
    warnings, errors, complaints = list[str](), list[str](), Complaints()

    def on_scan(scan: StationScan, has_readings: bool) -> None:
        for text, is_error in complaints.news(scan, has_readings):
            (errors if is_error else warnings).append(f"{name}: {text}")

    with TemporaryDirectory() as folder, closing(Store(str(Path(folder, "trial.db")), create=True)) as trial:
        copy_station(name, store, trial)
        with trial.snapshot(name) as snapshot:
            log, before, index = snapshot.log(), Published.read(snapshot), DayIndex(snapshot.summary().days)
            # A station whose readings come through Kafka has its files on another machine.
            files = connection.folder if snapshot.files() else None
            last_settings = snapshot.runner_settings()
        numbers = [entry.number for entry in pending(log) if _touches(entry, log, span)]
        # Both runners share what they compute, so that applying repeats none of the preview's work.
        runner_on = partial(StationRunner, files, name, settings, time_limit=time_limit, computed=Computed())
        trial.commit_beside(name, Changes(applied=numbers))
        tried = runner_on(trial)
        tried.catch_up(on_scan, _on_step(on_progress, "preview"), work=revise)
        with trial.snapshot(name) as snapshot:
            after, corrected = Published.read(snapshot), index.differences(DayIndex(snapshot.summary().days))
    changes_anything = bool(numbers or corrected or tried.stored.revisions_written)

    def apply(on_progress: OnProgress) -> int:
        written = 0
        if changes_anything:
            store.commit_beside(name, Changes(applied=numbers), partial(check_log_is, log))
            runner = runner_on(store)
            runner.catch_up(on_step=_on_step(on_progress, "applying"))
            written = runner.stored.revisions_written
        send_to_influxdb(connection, [name], on_progress)
        return written

    if start is None and end is None and corrected:
        span = Span(start_of(corrected[0]), start_of(corrected[-1] + 1), settings.timezone)
    cautions = []
    if changes_anything:
        cautions += outdated(log, settings)
        if last_settings != tried.stored.settings_digest:
            cautions.append("these settings differ from the last run's; running services will follow them")
    if before.revisions:
        preview = Preview(before, after, span.hours, settings.timezone)
        means, notes = preview.means(), preview.notes(len(corrected))
    else:
        means = pd.DataFrame(columns=COLUMNS)
        notes = [f"The readings of {len(corrected):,} hours change. There are no results yet to compare."]
    entries = pd.DataFrame(
        [
            (each.number, describe_entry(each, span.timezone), each.reason, each.number in numbers)
            for each in pending(log)
        ],
        columns=["number", "description", "reason", "included"],
    )
    sections = [Section("Nothing to apply", f"{NO_CHANGE.capitalize()}.")]
    if changes_anything:
        series = series_before_and_after(before, after, span.hours, span.timezone)
        sections = [means_before_and_after(means, notes), *series]
    sections += particulars(entries, warnings)
    facts = {"Period": str(span), "Hours whose readings change": f"{len(corrected):,}"}
    chapter = Chapter(name, facts, sections, cautions=[*errors, *cautions])
    warnings += cautions
    return ReprocessingPlan(
        name, str(span), entries, changes_anything, means, len(corrected), notes, warnings, errors, chapter,
        apply,
    )  # fmt: skip


def _touches(entry: LogEntry, log: Sequence[LogEntry], span: Span) -> bool:
    """Whether the entry, or the one that it takes back, overlaps the span. If so, it is applied whole."""
    ranges = [entry, *(each for each in log if each.number == entry.undoes)]
    return any(each.meets(span.start, span.end) for each in ranges)


def _on_step(on_progress: OnProgress, label: str) -> Callable[[Step], None]:
    return lambda step: on_progress(f"{label}: {step.phase}", step.done, step.total)
