"""Print a station's status, and what `export`, `report` and `scorecard` have written."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from aerosource.cli.terminal import say, show, warn
from aerosource.outputs.document import TextTable, time_text
from aerosource.outputs.files import STANDARD_OUTPUT
from aerosource.outputs.tables.coverage import coverage_text

if TYPE_CHECKING:
    from aerosource.api.exports import ExportedFile
    from aerosource.api.report import Report
    from aerosource.api.scorecard import Scores
    from aerosource.api.status import Status


def print_status(status: Status) -> None:
    say(status.station, "bold")
    show(coverage_text(status.instruments))
    for warning in status.warnings:
        say(warning, "yellow")
    if status.unread_readings:
        say(f"{status.unread_readings:,} readings in the files are not in the store yet")
    say(f"library {status.library}: {status.library_state}" if status.library else status.library_state)
    if len(status.windows):
        last = status.windows.iloc[-1]
        outcome = (
            f"was rejected: {last['reason']}" if last["reason"] else f"has Q/Qexp {last['q_over_qexp']:.2f}"
        )
        say(
            f"{status.windows['accepted'].sum()} of {len(status.windows)} rolling refits accepted; "
            f"the one ending {time_text(last['window_end'])} {outcome}"
        )
    for note in status.notes:
        say(note)
    for each in status.open_episodes.to_dict("records"):
        say(f"{each['severity']}: {each['description']}", "red" if each["severity"] == "alert" else None)
    if status.newest_hour is not None:
        say(f"{status.hours:,} hours, {status.consolidated_hours:,} of them consolidated")
        _print_newest_hour(status.newest_hour, status.contributions)


def _print_newest_hour(start: pd.Timestamp, contributions: pd.DataFrame) -> None:
    hours = (pd.Timestamp.now("UTC") - start) / pd.Timedelta(hours=1) - 1
    ago = f"{hours:.1f} h" if hours < 48 else f"{hours / 24:.0f} days"
    say(f"newest hour {time_text(start)}, which ended {ago} ago:")
    rows = [
        [row["source"], "–", "", row["reason"]]
        if pd.isna(row["value"])
        else [
            row["source"],
            f"{row['value']:.2f}",
            f"{row['lower']:.2f} to {row['upper']:.2f}",
            row["reason"],
        ]
        for row in contributions.to_dict("records")
    ]
    show(TextTable(["Source", "µg/m³", "90% interval", "Note"], rows))


def print_export(file: ExportedFile, may_be_empty: bool) -> None:
    for note in file.notes:
        warn(note, "note")
    for warning in file.warnings:
        warn(warning)
    if file.path in STANDARD_OUTPUT or not file.path.is_file():  # a pipe
        return
    line = f"{file.path}: {file.rows:,} {'values' if file.netcdf else 'rows'}"
    if file.period:
        line += f", {file.period}"
    say(line if file.rows or may_be_empty else f"{line}; 'aerosource status' says why")


def print_report(report: Report) -> None:
    for warning in report.warnings:
        warn(warning)
    period = f", {report.period}" if report.period else ""
    if report.path not in STANDARD_OUTPUT:
        say(f"Open the report{period}: {report.path.resolve()}")


def print_scores(scores: Scores, out: Path | None) -> None:
    for station, sections in scores.sections.items():
        for section in sections:
            say(f"{station}: {section.title}", "bold")
            say(section.text)
            if section.table:
                show(section.table)
    for warning in scores.warnings:
        warn(warning)
    if out:
        say(f"{out}: {len(scores.filling):,} rows")
