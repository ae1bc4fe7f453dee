"""The files that the Xact 625i writes. Alarm and flow rules are those of the ASCENT network."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from aerosource.config import STANDARD, TO_MICROGRAMS
from aerosource.readers.parsing.grid import Grid
from aerosource.readers.parsing.names import loose, split_unit
from aerosource.readers.parsing.sheet import Row, Sheet
from aerosource.readers.source import CALIBRATION, Format, Rows, Source, Verdict, questionable, rejected
from aerosource.readers.stamps import parse_instrument_stamps
from aerosource.times import SECONDS_PER_MINUTE

INTERNAL_STANDARD = "Nb"
INVALID_ALARMS = frozenset({*range(100, 112), 205, 213})
HARMLESS_ALARMS = frozenset({0, 206})  # 206: the tape is running low
LEAST_FLOW = 15.7  # L/min
AMBIENT_SAMPLE = 1  # any other Sample Type is a check of the instrument
CALIBRATION_MINUTES = 15  # from its stamp at 00:15 to the next sample
CALIBRATION_VOLUME = 1000  # L, exactly: a check samples no air, and states this
MOST_STANDARD = 2.0  # µg/m³; the standard shows as 0.25 in air, and as 15 in a check
FIRST_FULL_UNCERTAINTY = (1, 2, 2, 123)  # older firmware leaves OMITTED_UNCERTAINTY out
OMITTED_UNCERTAINTY = 0.0564  # of the value
PUMP_DELAY = timedelta(minutes=5)  # further from the pump's start than this, TIME is stale
HOUSEKEEPING = ("Sample Type", "ALARM", "FLOW ACT (lpm)", "VOLUME (L)", "SAMPLE TIME (min)")
REPORT_FIELDS = {  # what the report of one sample, *_output.txt, calls the CSV's columns
    "Sample Start Time": "TIME",
    "Pump Start Time": "PUMP START TIME",
    "Flow Act (L/m Act)": "FLOW ACT (lpm)",
    "Volume": "VOLUME (L)",
    "Sample Time (min)": "SAMPLE TIME (min)",
    "Alarm": "ALARM",
    "XC version": "XC VER",
    "Sample Type": "Sample Type",
}


@dataclass(frozen=True)
class _Element:
    name: str
    value: int
    uncertainty: int
    factor: float


@dataclass(frozen=True)
class _Sample:
    """The columns of HOUSEKEEPING, the internal standard, and the highest value of any element."""

    kind: float
    alarm: float
    flow: float
    volume: float
    planned: float
    standard: float
    highest: float

    @property
    def is_unmarked_check(self) -> bool:
        """Old firmware writes the daily check as an ambient sample, under the times of an earlier one."""
        odd_standard = self.standard == 0 or self.standard > MOST_STANDARD
        return self.kind == AMBIENT_SAMPLE and self.volume == CALIBRATION_VOLUME and odd_standard

    @property
    def minutes(self) -> int:
        """SAMPLE TIME is the plan. The sample after the daily check is shorter, as its volume shows."""
        if self.kind != AMBIENT_SAMPLE or self.is_unmarked_check:
            return CALIBRATION_MINUTES
        pumped = self.volume / self.flow if self.flow > 0 else self.planned
        return round(pumped if 1 <= pumped < 0.9 * self.planned else self.planned)

    @property
    def verdict(self) -> Verdict | None:
        if self.kind != AMBIENT_SAMPLE:
            return rejected(f"{CALIBRATION} (Sample Type {self.kind:g})")
        if self.is_unmarked_check:
            return rejected(f"{CALIBRATION} (VOLUME {CALIBRATION_VOLUME})")
        if self.alarm in INVALID_ALARMS:
            return rejected(f"alarm {self.alarm:g}")
        if self.flow < LEAST_FLOW:
            return rejected(f"flow below {LEAST_FLOW} L/min")
        if self.volume < LEAST_FLOW * self.minutes / 2:
            return rejected("no air was sampled")
        if self.standard == 0 or self.highest <= 0:
            return rejected("no X-ray signal: the internal standard or every element is 0")
        if self.alarm not in HARMLESS_ALARMS and not np.isnan(self.alarm):
            return questionable(f"alarm {self.alarm:g}")
        return None


def read(source: Source) -> Iterator[Rows]:
    sheet = source.sheet()
    if any(_report_field(row) for row in sheet.rows[:5]):
        sheet = _report_as_table(source, sheet)
    for grid in source.grids("PUMP START TIME", sheet=sheet):
        yield _rows(source, grid)


def _rows(source: Source, grid: Grid) -> Rows:
    elements = _elements(source, grid)
    columns = [source.column(grid.header, name) for name in HOUSEKEEPING]
    columns += [each.value for each in elements] + [each.uncertainty for each in elements]
    numbers, below, bad = grid.cells(columns)
    faults = {row: reason for (row, j), reason in bad.items() if j < len(HOUSEKEEPING)} | grid.misshapen
    state, values, uncertainty = np.hsplit(numbers, [len(HOUSEKEEPING), -len(elements)])
    values, uncertainty = (each * [element.factor for element in elements] for each in (values, uncertainty))
    old = np.array(_has_old_firmware(source, grid))[:, None]
    uncertainty = np.where(old, np.hypot(uncertainty, OMITTED_UNCERTAINTY * values), uncertainty)

    names = [element.name for element in elements]
    standard = values[:, names.index(STANDARD)] if STANDARD in names else np.full(len(values), np.nan)
    table = np.column_stack([state, standard, np.nanmax(values, axis=1, initial=0)])
    samples = [_Sample(*row) for row in table.tolist()]
    for i, sample in enumerate(samples):
        if np.isnan(sample.kind):
            faults.setdefault(i, "Sample Type: it is empty")
        elif sample.kind == AMBIENT_SAMPLE and not 1 <= sample.planned <= 24 * 60:
            faults.setdefault(i, f"SAMPLE TIME (min): {sample.planned:g} is not between 1 minute and a day")
    verdicts = {i: rejected(faults[i]) if i in faults else each.verdict for i, each in enumerate(samples)}

    chosen = sorted(source.choose(grid.header.line, names).items(), key=lambda item: item[1])
    if source.absent and INTERNAL_STANDARD in source.absent:
        source.absent[INTERNAL_STANDARD] = "it is the internal standard, and not a species"
    at = [column for _, column in chosen]
    zero = (values == 0) & ~(uncertainty > 0)
    below = below[:, len(HOUSEKEEPING) : -len(elements)] | zero
    values[zero] = np.nan
    # An element is lost with its uncertainty, without which a zero cannot be told from a non-detect.
    lost = {
        (row, (j - len(HOUSEKEEPING)) % len(elements)): reason
        for (row, j), reason in bad.items()
        if row not in faults
    }
    for cell in lost:
        values[cell], below[cell] = np.nan, False
    left = (~np.isnan(values) | below)[:, [name != STANDARD for name in names]].any(axis=1)
    verdicts |= {row: verdicts[row] or rejected(reason) for (row, _), reason in lost.items() if not left[row]}
    values[list(faults)], below[list(faults)] = np.nan, False
    minutes = np.array([60 if i in faults else each.minutes for i, each in enumerate(samples)])
    return Rows(
        names=[name for name, _ in chosen],
        lines=[row.line for row in grid.rows],
        stamps=_starts(source, grid, samples),
        values=values[:, at],
        uncertainty=uncertainty[:, at],
        below_limit=below[:, at],
        lengths=minutes * SECONDS_PER_MINUTE,
        stamp="start",
        verdicts={i: verdict for i, verdict in verdicts.items() if verdict},
        cell_verdicts={(row, at.index(j)): rejected(reason) for (row, j), reason in lost.items() if j in at},
        sparse=True,
    )


def _elements(source: Source, grid: Grid) -> list[_Element]:
    values, uncertainties = {}, {}
    for column, heading in enumerate(grid.header.cells):
        name, unit = split_unit(heading)
        if unit and (parts := re.fullmatch(r"([a-z]{1,2})\s*(\d+|uncert)", name, re.IGNORECASE)):
            if parts[2].isdigit():
                values[parts[1].capitalize()] = column, TO_MICROGRAMS[unit]
            else:
                uncertainties[parts[1].capitalize()] = column
    if not values or values.keys() - uncertainties.keys():
        raise source.error(
            grid.header.line,
            "each element needs two columns, such as 'Fe 26 (ng/m3)' and 'Fe Uncert (ng/m3)'",
        )
    return [
        _Element(STANDARD if symbol == INTERNAL_STANDARD else symbol, column, uncertainties[symbol], factor)
        for symbol, (column, factor) in values.items()
    ]


def _has_old_firmware(source: Source, grid: Grid) -> list[bool]:
    column = source.finder(grid.header)("XC VER")
    versions = [""] * len(grid.rows) if column is None else grid.texts(column)
    return [() < tuple(map(int, re.findall(r"\d{1,9}", each))) < FIRST_FULL_UNCERTAINTY for each in versions]


def _starts(source: Source, grid: Grid, samples: list[_Sample]) -> list[datetime | str]:
    texts = [
        text for name in ("TIME", "PUMP START TIME") for text in grid.texts(source.column(grid.header, name))
    ]
    stamps = parse_instrument_stamps(texts, source.settings.date_order, "month_first")
    starts = stamps[: len(samples)]
    for i, (time, pump, sample) in enumerate(zip(starts, stamps[len(samples) :], samples, strict=True)):
        # A calibration row repeats an older pump start; an ambient row may repeat an older TIME.
        if sample.kind == AMBIENT_SAMPLE and isinstance(time, datetime) and isinstance(pump, datetime):
            if sample.is_unmarked_check:  # it must not take the place of the sample whose times it repeats
                starts[i] = pump.replace(second=pump.second or 1)
            elif abs(pump.replace(tzinfo=None) - time.replace(tzinfo=None)) > PUMP_DELAY:
                starts[i] = pump.replace(second=0)
    return starts


def _report_field(row: Row) -> str | None:
    label = loose(row.cells[1]) if len(row.cells) > 2 else ""
    return next((column for name, column in REPORT_FIELDS.items() if label == f"{loose(name)}="), None)


def _report_as_table(source: Source, sheet: Sheet) -> Sheet:
    """A report has a row for each element (symbol, number, mass and concentration with their errors)."""
    cells: dict[str, str] = {}
    for row in sheet.rows:
        if column := _report_field(row):
            if column == "TIME" and cells.get(column, row.cells[2]) != row.cells[2]:
                raise source.error(row.line, "a second sample begins; a report holds one")
            cells[column] = row.cells[2]
        elif len(row.cells) > 5 and re.fullmatch(r"[A-Za-z]{1,2} \d+", name := " ".join(row.cells[:2])):
            cells |= {f"{name} (ng/m3)": row.cells[4], f"{row.cells[0]} Uncert (ng/m3)": row.cells[5]}
    if not cells.get("Sample Type") and not source.settled:  # which is written last
        return replace(sheet, rows=[], unfinished=True)
    return replace(sheet, rows=[Row(0, list(cells)), Row(1, list(cells.values()))], unfinished=False)


FORMAT = Format(read, re.compile(r"pump start time|at sym\W+at no", re.IGNORECASE).search)
