"""A chapter on the instruments' readings: one column over time, their coverage, and what was rejected."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from aerosource.config import StationSettings, zone
from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.report.means import UNIT
from aerosource.outputs.tables.coverage import coverage_text
from aerosource.outputs.tables.means import minutes_text
from aerosource.outputs.tables.readings import bears_on
from aerosource.outputs.tables.rejections import FLAGS, Checked, Traced
from aerosource.phrases import few
from aerosource.station.readings.channels import role_of
from aerosource.station.readings.hours import Column
from aerosource.station.readings.log import LogEntry, entries_in_effect, state_of
from aerosource.station.readings.reading import Reading
from aerosource.station.readings.reasons import COLUMNS_NAMED, in_brief
from aerosource.times import SECONDS_PER_HOUR, Seconds, civil, start_of
from aerosource_models.figures import charts, layouts

RUNS_SHOWN = 200
UNITS = {
    "species": UNIT,
    "mass": UNIT,
    "wind speed": "m/s",
    "wind direction": "degrees",
    "mixing height": "m",
}
MARKS = {
    "valid": {"color": "#2f6fc0", "size": 4},
    "questionable": {"color": "#b7791f", "size": 6, "symbol": "diamond"},
    "below the limit": {"color": "#1b9e77", "size": 6, "symbol": "triangle-down-open"},
    "rejected": {"color": "#c8321f", "size": 7, "symbol": "x"},
    "rejected, with no value": {"color": "#c8321f", "size": 9, "symbol": "line-ns-open"},
    "as stated, before the log": {"color": "#7b3f9e", "size": 5, "symbol": "circle-open"},
}
SHADES = {"applied": "rgba(240,194,75,0.22)", "pending": "rgba(123,63,158,0.12)"}
COVERAGE = {"usable": "#a9cdb4", "rejected in part": "#f0c24b", "rejected": "#e0662f", "no value": "#d5d8de"}
_Point = tuple[Seconds, float, str]  # the sample's middle, its value, and why it is not simply valid


def column_section(
    settings: StationSettings,
    column: Column,
    hours: range,
    checked: Sequence[Checked],
    traced: Traced,
    log: Sequence[LogEntry],
) -> Section:
    """One column of one instrument over time. Samples under five minutes are drawn as hourly means."""
    title = f"{column.name} of {column.instrument}"
    own = [each for each in checked if each[0].instrument == column.instrument]
    points = _points(column.name, own, traced)
    data = []
    for kind in (kind for kind in MARKS if points[kind]):
        times, values, notes = zip(*points[kind], strict=True)
        trace = {"x": _civil(times, settings), "y": charts.numbers(values), "name": kind, "mode": "markers"}
        trace["marker"] = MARKS[kind]
        if any(notes):
            trace["text"] = [layouts.label(each) for each in notes]
        if kind == "rejected, with no value":
            trace["hoverinfo"] = "x+text"
        data.append(trace)
    unit = UNITS.get(role_of(settings, column) or "", "as in the file")
    figure = layouts.figure(
        data,
        380,
        xaxis=_time_axis(hours, settings),
        yaxis=layouts.GRID | {"title": {"text": layouts.label(f"{column.name}, {unit}")}},
        showlegend=True,
        shapes=_shades(settings, column, hours, log),
    )
    text = "Each reading, at the middle of its sample. One that has no number is drawn at zero."
    if any(reading.bundle for reading, _ in own):
        text += " Samples under five minutes are drawn as hourly means."
    if figure["layout"]["shapes"]:
        text += " Entries of the log are shaded: yellow if they are applied, and purple if they are pending."
    return Section(title, text if data else "It has no readings in this period.", figure)


def _points(name: str, checked: Iterable[Checked], traced: Traced) -> dict[str, list[_Point]]:
    points: dict[str, list[_Point]] = defaultdict(list)
    for reading, failed in checked:
        (middle, value, below), corrected = _cell(reading, name), traced.get(reading.key)
        before = _cell(corrected.stated, name) if corrected else (middle, value, below)
        why = failed.get(name) if reading.usable else reading.reason
        if why is not None:
            value = before[1] if np.isnan(value) else value
            kind = "rejected, with no value" if np.isnan(value) else "rejected"
            points[kind].append((middle, np.nan_to_num(value), in_brief(why)))
        elif below or not np.isnan(value):
            kind = "below the limit" if below else reading.status
            note = in_brief(reading.reason) if kind == "questionable" else ""
            points[kind].append((middle, np.nan_to_num(value), note))
            if not np.isnan(before[1]) and before[:2] != (middle, value):
                points["as stated, before the log"].append((*before[:2], ""))
    return points


def _cell(reading: Reading, name: str) -> tuple[Seconds, float, bool]:
    """The sample's middle, the column's value, and whether that is below the limit."""
    middle = (reading.start + reading.end) // 2
    if name not in reading.names:
        return middle, np.nan, False
    at = reading.names.index(name)
    return middle, float(reading.values[at]), bool(reading.below_limit[at])


def _civil(times: Sequence[Seconds], settings: StationSettings) -> list[str]:
    moments = pd.to_datetime(np.array(times, dtype=np.int64), unit="s", utc=True)
    return minutes_text(moments.tz_convert(zone(settings.timezone)).tz_localize(None))


def _time_axis(hours: range, settings: StationSettings) -> dict[str, object]:
    ends = _civil([start_of(hours.start), start_of(hours.stop)], settings)
    return layouts.GRID | {"type": "date", "range": ends, "title": {"text": f"Time ({settings.timezone})"}}


def _shades(
    settings: StationSettings, column: Column, hours: range, log: Sequence[LogEntry]
) -> list[dict[str, object]]:
    """The entries that act on this column, or will once they are applied. A swap is a line."""
    first, last, shapes = start_of(hours.start), start_of(hours.stop), []
    in_effect = {each for applied_only in (True, False) for each in entries_in_effect(log, applied_only)}
    for entry in (each for each in log if each in in_effect and each.instrument == column.instrument):
        end = entry.start + Seconds(1) if entry.kind == "swap" else entry.end
        acts = entry.kind != "undo" and bears_on(entry, column.name, settings.instruments[column.instrument])
        if acts and entry.start < last and first < end:
            left, right = _civil([max(entry.start, first), min(end, last)], settings)
            text = {"text": f"entry {entry.number}", "textposition": "top left", "font": {"size": 11}}
            shapes.append(
                {"type": "rect", "x0": left, "x1": right, "yref": "paper", "y0": 0, "y1": 1, "label": text}
                | {"fillcolor": SHADES[state_of(entry, log)], "layer": "below"}
                | {"line": {"width": 1 if entry.kind == "swap" else 0}}
            )
    return shapes


def coverage_section(
    settings: StationSettings, hours: range, checked: Iterable[Checked], table: pd.DataFrame
) -> Section:
    """A strip for each instrument. The codes are positions in `COVERAGE`."""
    names = list(settings.instruments)
    good, bad = np.zeros((2, len(hours), len(names)), bool)
    for reading, failed in checked:
        rows = slice(max(reading.hours.start - hours.start, 0), max(reading.hours.stop - hours.start, 0))
        cell = rows, names.index(reading.instrument)
        if not reading.usable or failed:
            bad[cell] = True
        if reading.usable and any(name not in failed for name in reading.columns):
            good[cell] = True
    figure = charts.categories(np.select([good & ~bad, good, bad], [0, 1, 2], 3), names, COVERAGE)
    middles = [start_of(hour) + SECONDS_PER_HOUR // 2 for hour in hours]
    figure["data"][0]["x"] = _civil(middles, settings)
    figure["layout"]["xaxis"] = _time_axis(hours, settings) | {"title": {"text": ""}}
    text = "Capture is the share of an instrument's due time that has a usable reading."
    return Section("Coverage", text, figure, coverage_text(table, settings.timezone))


def flags_section(flags: pd.DataFrame) -> Section:
    rows = [
        [str(name), *(f"{count:,}" for count in own["values"])]
        for name, own in flags.groupby("instrument", sort=False)
    ]
    header = ["Instrument", *(flag.replace("_", " ").capitalize() for flag in FLAGS)]
    return Section(
        "Flags",
        "How many values have each flag. A row has one for each column.",
        table=TextTable(header, rows),
    )


def rejected_section(runs: pd.DataFrame, timezone: str) -> Section:
    if runs.empty:
        return Section("Rejected rows", "None in this period.")
    rows = [
        [
            *(civil(Seconds(run[key].timestamp()), zone(timezone)) for key in ("start", "end")),
            run["instrument"],
            few(run["columns"].split(", "), COLUMNS_NAMED) or "all",
            *(run["reason"], f"{run['rows']:,}", run["origin"]),
        ]
        for run in runs.head(RUNS_SHOWN).to_dict("records")
    ]
    header = ["From", "Up to", "Instrument", "Columns", "Reason", "Rows", "File"]
    text = "Consecutive rows with the same reason, newest first."
    if len(runs) > RUNS_SHOWN:
        text += f" These are {RUNS_SHOWN} of {len(runs):,}; choose a shorter period for the others."
    return Section("Rejected rows", text, table=TextTable(header, rows, dense=True))
