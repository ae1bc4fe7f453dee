"""What `aerosource check` prints."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from aerosource.api.checks.station import StationCheck
from aerosource.cli.terminal import say, show, warn
from aerosource.config import InstrumentSettings
from aerosource.config.formats import keys_of
from aerosource.outputs.document import TextTable
from aerosource.times import SECONDS_PER_MINUTE, Seconds, iso

if TYPE_CHECKING:
    import pandas as pd  # the refusal of a file does not wait for it

FILES_SHOWN = 12  # of each instrument's reprocessed files, the last
REASONS_SHOWN = 8  # for each instrument


def show_check(check: StationCheck) -> None:
    settings = check.settings
    for instrument in check.last_year_only:
        say(f"All files of '{instrument}' were read; those of its last year are shown.")
    mass = settings.mass_name if settings.mass else f"the {settings.mass_name}"
    say(f"{check.station} ({settings.timezone}); mass is {mass}", "bold")
    for stream, each in settings.streams.items():
        say(f"  {stream}: {_how_read(each, check.files_found[stream])}")
    for table, as_text in (
        (check.reprocessed, _reprocessed),
        (check.instruments, _instruments),
        (check.reasons, _reasons),
        (check.species, _species),
    ):
        if table is not None and len(table):
            show(as_text(table))
    if check.library:
        say(check.library)
    for text in check.warnings:
        warn(f"{check.station}: {text}")
    for text in check.errors:
        warn(f"{check.station}: {text}", "error")


def _how_read(settings: InstrumentSettings, files: int) -> str:
    keys = keys_of(settings.format)
    assert keys
    text = f"{files} {settings.format} {'file' if files == 1 else 'files'}, clock {settings.clock}"
    if "stamp" in keys.takes:
        text += f", stamped at the {settings.stamp}"
        if "interval" in keys.takes:
            text += f" of {settings.interval / SECONDS_PER_MINUTE:g} min"
    text += f", in {settings.unit}" if "unit" in keys.takes else f", in its own unit ({settings.unit})"
    if settings.other_columns:
        text += f"; also {', '.join(settings.other_columns)}"
    return text


def _counts(row: pd.Series, *columns: str) -> list[str]:
    return [f"{row[column]:,}" for column in columns]


def _times(row: pd.Series) -> list[str]:
    return [iso(Seconds(row[column].timestamp())) for column in ("start", "end")]


def _reprocessed(table: pd.DataFrame) -> TextTable:
    rows = []
    for instrument, own in table.groupby("instrument", sort=False):
        labels = own["file"].fillna(f"all {own['file'].count():,}")
        for label, (_, row) in zip(
            labels[-FILES_SHOWN - 1 :], own.tail(FILES_SHOWN + 1).iterrows(), strict=True
        ):
            counts = _counts(row, "readings", "not_used", "raw_replaced", "raw_dropped")
            rows.append([str(instrument), label, *_times(row), *counts])
    header = ["Instrument", "Reprocessed file", "From", "To", "Readings", "Not used"]
    return TextTable([*header, "Raw replaced", "Raw dropped"], rows)


def _instruments(table: pd.DataFrame) -> TextTable:
    rows = []
    for _, row in table.iterrows():
        of_schedule = f" of {row['schedule']}" if row["schedule"] else ""
        span = [f"{row['coverage']:.0%}{of_schedule}", *_times(row)] if row["samples"] else ["–", "–", "–"]
        rows.append([row["instrument"], *_counts(row, "samples", "used", "empty", "rejected"), *span])
    return TextTable(["Instrument", "Samples", "Used", "Empty", "Rejected", "Coverage", "From", "To"], rows)


def _reasons(table: pd.DataFrame) -> TextTable:
    rows = []
    for instrument, own in table.groupby("instrument", sort=False):
        for _, row in own.head(REASONS_SHOWN).iterrows():
            rows.append([str(instrument), row["flag"], f"{row['samples']:,} × {row['reason']}"])
        if len(own) > REASONS_SHOWN:
            rows.append([str(instrument), "", f"and {len(own) - REASONS_SHOWN} more reasons"])
    return TextTable(["Instrument", "Flag", "Samples, by reason"], rows)


def _species(table: pd.DataFrame) -> TextTable:
    rows = [
        [
            row["instrument"],
            row["species"],
            f"{row['coverage']:.0%}",
            f"{row['below_limit']:.0%}",
            f"{row['median']:.3g}",
            "–" if math.isnan(row["detection_limit"]) else f"{row['detection_limit']:.2g}",
            f"{row['signal_to_noise']:.1f}",
            row["grade"],
        ]
        for _, row in table.iterrows()
    ]
    header = ["Instrument", "Species", "Hours", "Below limit", "Median, µg/m³", "Limit", "S/N", "Grade"]
    return TextTable(header, rows)
