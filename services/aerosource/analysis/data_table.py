"""A table for `fit`: what the stations' reader makes of it, with a label for each row.

Unlike a station's, its rows may have no times, and its columns may each have a unit of their own.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from aerosource.config import InstrumentSettings, zone
from aerosource.errors import InputError, nearest
from aerosource.readers.formats.long_table import long_columns
from aerosource.readers.formats.table import companions, rows_of
from aerosource.readers.formats.table_layout import tables
from aerosource.readers.formats.table_times import HOW_TO_READ_TIMES
from aerosource.readers.parsing.clocks import need_a_clock, to_utc
from aerosource.readers.parsing.column_roles import is_identifier
from aerosource.readers.parsing.names import name_finder
from aerosource.readers.parsing.numbers import AMBIGUOUS, holds_text
from aerosource.readers.source import Rows, Source
from aerosource.readers.stamps import AmbiguousDatesError
from aerosource.times import datetime_of
from aerosource_models.arrays import Indices, Mask, Matrix
from aerosource_models.chemistry import identify

LINES_TOLD = 10  # of a file's bad lines
ROWS_SAMPLED = 200  # for the typical level of a column
LABELS_SEARCHED = 4  # columns, for times that were not read
_KEYS = (
    "clock|date_order|decimal|encoding|interval|missing_codes|rename|sheet|stamp|time_column|time_format|unit"
)
_LIKE_A_TIME = re.compile(r"\D{0,3}\d+\D{1,2}\d+\D{1,2}\d+.*|\d{5,}([.,]\d+)?")


@dataclass(frozen=True)
class AnalysisTable:
    """Some columns of a table. A row that was `rejected` keeps its place, so that two files still line up.

    `stamps` are as the table has them, or None if it has none; a rejected row may have a text there.
    `lengths` are in seconds, if the table states them. A NaN value that is `below_limit` is a non-detect, and
    one that is `lost` was no number, or was flagged as invalid. `uncertainty` is NaN unless the table states
    it beside the value.
    """

    path: Path
    label_name: str
    labels: list[str]
    lines: Sequence[int]
    stamps: list[datetime | str] | None
    stamp: str
    lengths: Indices | None
    columns: list[str]
    values: Matrix
    uncertainty: Matrix
    below_limit: Mask
    questionable: Mask
    lost: Mask
    rejected: dict[int, str]
    notes: list[str]

    def where(self, row: int, column: int) -> str:
        return f"{self.path}, line {self.lines[row]}, column '{self.columns[column]}'"

    @property
    def used(self) -> Mask:
        """The rows that hold anything."""
        used = np.asarray((~np.isnan(self.values) | self.below_limit).any(axis=1))
        return used & ~np.isin(np.arange(len(used)), list(self.rejected))


class TableFile:
    """A table whose columns are known, and can be read. `keys` are an instrument's; None is not given.

    Where `clock` or `stamp` is not given, the table's headings decide it. They are None if those say nothing.
    With `labels_only`, times are taken as texts.
    """

    def __init__(self, path: Path, *, labels_only: bool = False, **keys: Any) -> None:
        given = {key: value for key, value in keys.items() if value is not None}
        defaults: dict[str, Any] = {
            "format": "table",
            "files": [],
            "clock": "UTC",
            "unit": "ug/m3",
            "species": [],
        }
        settings = InstrumentSettings.model_construct(set(given), **(defaults | given))
        self.path, self._source = path, Source(path, settings)
        with _as_parameters(path):
            layouts = list(tables(self._source, needs_times=False))
            if not layouts:
                raise InputError(f"{path}: a row of names, and then rows of numbers, are needed")
            if len(layouts) > 1:
                raise self._source.error(
                    layouts[1].line, "found a second header, but the file must hold one table"
                )
            layout, self._times = layouts[0], layouts[0].times
            self.clock: str | None = given.get("clock") or self._stated("clock")
            if labels_only:
                layout = replace(layout, times=replace(layout.times, time=()))
            survey = replace(self._source, problems=[], notes=[])
            rows_of(survey, layout)
        self.stamp: str | None = given.get("stamp") or self._stated("stamp")
        self.title_unit = self._stated("title_unit")
        self.is_long = bool(long_columns(survey, layout))
        self._layout = layout
        self._label = None if self._times.time else self._label_column()
        label = None if self._label is None else layout.names[self._label]
        # Each column of numbers or of compass points, and whether its unit allows it to be a species.
        self.offered = {name: may for name, may in survey.offered.items() if name != label}
        self.units, self.count = survey.units, len(layout.grid.rows)
        errors, flags = ({}, {}) if self.is_long else companions(survey, layout)
        self.with_uncertainty = [layout.names[column] for column in errors.values() if column is not None]
        described = {*errors, *flags, *layout.times.every, self._label}
        self.texts = [
            name
            for column, name in enumerate(layout.names)
            if name and column not in described and name not in self.offered and not self.is_long
        ]

    def _stated(self, key: str) -> str | None:
        return str(self._source.stated[key]) if key in self._source.stated else None

    def _label_column(self) -> int | None:
        """The first column, if it holds text, has the name of a label, or counts the rows."""
        grid, name = self._layout.grid, self._layout.names[0]
        cells = [cell for cell in grid.texts(0) if cell]
        is_named = is_identifier(name) or re.fullmatch(
            r"(?i)|.*(date|time|sample|index|source|factor).*", name
        )
        return 0 if cells and (is_named or _counts_up(cells) or holds_text(cells, grid.mark)) else None

    def check_for_unread_times(self) -> None:
        """Refuse a table with no times if one of its first columns looks as if it held them."""
        layout = self._layout
        for column, name in enumerate(() if layout.times.time else layout.names[:LABELS_SEARCHED]):
            cells = layout.grid.texts(column)
            if (
                is_identifier(name)
                or re.fullmatch("(?i)sample(.?(name|label))?|label|name", name)
                or identify(name).kind != "other"
            ):
                continue
            is_label = column == self._label or name in self.texts or _counts_up(cells)
            if is_label and sum(bool(_LIKE_A_TIME.fullmatch(cell)) for cell in cells) > len(cells) / 2:
                with _as_parameters(self.path):
                    raise self._source.error(
                        layout.grid.rows[0].line,
                        f"'{cells[0]:.40}' was not read as a time. {HOW_TO_READ_TIMES}. If these labels are "
                        "no times, give their column the name Sample",
                    )

    @property
    def time_heading(self) -> str:
        """The names of the columns that make the time; empty if the table has no times."""
        return " ".join(self._layout.names[column] for column in self._layout.times.time)

    @property
    def hours_run_from_1_to_23(self) -> bool:
        """Whether a column of hours has neither 0 nor 24, which would show how they are counted."""
        hours = {str(hour) for hour in range(1, 24)}
        columns = (self._layout.grid.texts(column) for column in self._layout.times.time[1:])
        return any({cell.removeprefix("0") for cell in cells if cell} == hours for cells in columns)

    def levels(self, names: Sequence[str]) -> dict[str, float]:
        """The median of each of these columns of a wide table, as it is written, if it has a number."""
        grid = self._layout.grid
        sample = replace(grid, rows=grid.rows[:: len(grid.rows) // ROWS_SAMPLED + 1])
        values = sample.cells([self._layout.names.index(name) for name in names]).values
        columns = zip(names, values.T, strict=True)
        return {name: float(np.nanmedian(each)) for name, each in columns if not np.isnan(each).all()}

    def set_units(self, units: Mapping[str, str]) -> None:
        """Read these columns of a wide table as if their headings stated these units."""
        layout, self.units = self._layout, self.units | dict(units)
        self._layout = replace(
            layout,
            units=[units.get(name, unit) for name, unit in zip(layout.names, layout.units, strict=True)],
            unread=[
                "" if name in units else text for name, text in zip(layout.names, layout.unread, strict=True)
            ],
        )

    def name_of(self, name: str) -> str | None:
        """The table's own name for a column that may be spelt otherwise, or be given with its unit."""
        if self.is_long:
            at = name_finder(list(self.offered), str(self.path))(name)
            return None if at is None else list(self.offered)[at]
        column = self._layout.find(name)
        return None if column is None else self._layout.names[column]

    def lacks(self, name: str) -> str:
        return f"{self.path} has no column '{name}'; {nearest(name, self.offered)}"

    def read(self, species: Sequence[str] = (), **roles: Any) -> AnalysisTable:
        """Read the `species`, and after them the columns that have an instrument's other `roles`.

        Species and the `mass` come to µg/m³, and the `wind_speed` to m/s. `tracers` stay as they are.
        """
        keys = {"species": list(species), "clock": self.clock or "UTC", **roles}
        settings = self._source.settings.model_copy(update=keys)
        source = replace(self._source, settings=settings, problems=[], notes=list(self._source.notes))
        with _as_parameters(self.path):
            rows = rows_of(source, self._layout)
            for name in source.absent or ():
                raise InputError(self.lacks(name))
            return self._table(source, rows)

    def _table(self, source: Source, rows: Rows) -> AnalysisTable:
        lines, stamps = rows.lines, self._stamps(rows)
        rejected = {row: stamp for row, stamp in enumerate(stamps or ()) if isinstance(stamp, str)}
        rejected |= {row: each.reason for row, each in rows.verdicts.items() if each.status == "rejected"}
        lost, questionable = np.zeros((2, *rows.values.shape), bool)
        questionable[list(rows.verdicts)] = True
        problems = [(each.line, each.reason) for each in source.problems]
        for (row, column), (status, reason) in rows.cell_verdicts.items():
            if AMBIGUOUS in reason:  # without those cells, only the small values would be left
                raise source.error(lines[row], reason)
            (lost if status == "rejected" else questionable)[row, column] = True
            if status == "rejected" and row not in rejected:
                problems.append((lines[row], f"in part: {reason} ({rows.names[column]} left out)"))
        for column in np.flatnonzero(lost.any(axis=0) & np.isnan(rows.values).all(axis=0)).tolist():
            row = int(lost[:, column].argmax())
            hint = "no row of it has a number"
            if rows.names[column] == source.settings.wind_direction:
                hint = 'give points of the compass in English, or translate them with \'rename\': "北" = "N"'
            raise source.error(lines[row], f"{rows.cell_verdicts[row, column].reason}; {hint}")
        if len(rejected) > len(lines) / 2:
            row = min(rejected)
            raise source.error(lines[row], f"rejected: {rejected[row]}; most other rows were rejected too")
        problems += [(lines[row], reason) for row, reason in rejected.items()]
        if source.waiting:
            problems.append((source.sheet().rows[-1].line, "the line is cut short"))
        notes = [
            f"{self.path}, line {line}: rejected: {text}" for line, text in sorted(problems)[:LINES_TOLD]
        ]
        if len(problems) > LINES_TOLD:
            notes.append(f"{self.path}: {len(problems) - LINES_TOLD:,} more rows or cells were rejected")
        notes += [f"{self.path}: {with_parameters(note)}" for note in dict.fromkeys(source.notes)]

        columns = [*(source.settings.species or ()), *source.settings.other_columns]
        at = [list(rows.names).index(name) for name in columns]
        stated = np.full(lost.shape, np.nan) if rows.uncertainty is None else rows.uncertainty
        below = np.zeros_like(lost) if rows.below_limit is None else rows.below_limit
        label_name, labels = self._labels(stamps)
        return AnalysisTable(
            path=self.path,
            label_name=label_name or "sample",
            labels=labels,
            lines=lines,
            stamps=stamps,
            stamp=rows.stamp or self.stamp or "start",
            lengths=None if rows.lengths is None else np.asarray(rows.lengths),
            columns=columns,
            values=np.where(lost, np.nan, rows.values)[:, at],
            uncertainty=stated[:, at],
            below_limit=(below & ~lost)[:, at],
            questionable=questionable[:, at],
            lost=lost[:, at],
            rejected=rejected,
            notes=notes,
        )

    def _stamps(self, rows: Rows) -> list[datetime | str] | None:
        """With a clock, every time has a zone. Without one, a time has a zone only if its cell states one."""
        if not self._layout.times.time:
            return None
        stamps, clock = list(rows.stamps), zone(self.clock or "UTC")
        if rows.by_clock:
            local = [each if isinstance(each, str) else each.astimezone(clock) for each in stamps]
            return [
                each if isinstance(each, str) or self.clock else each.replace(tzinfo=None) for each in local
            ]
        if not need_a_clock(stamps):
            return stamps
        if self.clock:
            seconds = to_utc(stamps, clock).seconds
            return [
                each if isinstance(each, str) else datetime_of(each).astimezone(clock) for each in seconds
            ]
        if any(isinstance(each, datetime) and each.tzinfo for each in stamps):
            raise InputError(f"{self.path}: only some times state their zone; give the others' with 'clock'")
        return stamps

    def _labels(self, stamps: list[datetime | str] | None) -> tuple[str, list[str]]:
        """The name of the labels, and each row's: its time as it was written, its text, or its number."""
        layout, grid = self._layout, self._layout.grid
        if self._times.time:
            name = "time" if self._times.date_parts > 1 else grid.header.cells[self._times.time[0]]
            written = self._times.texts(grid)[: len(grid.rows)]
            return name, list(map(str, stamps)) if self.is_long and stamps else written
        texts = [""] * len(grid.rows) if self._label is None else grid.texts(self._label)
        labels = [text.removeprefix("'") or str(row + 1) for row, text in enumerate(texts)]
        return "" if self._label is None else layout.names[self._label], labels


def read_result_table(path: Path, encoding: str, columns: Sequence[str] | None = None) -> AnalysisTable:
    """Read a table such as `contributions.csv`, of which only the labels and the numbers matter."""
    file = TableFile(path, labels_only=True, encoding=encoding, date_order="day_first")
    table = file.read(tracers=list(columns or file.offered))
    if table.rejected or table.lost.any():
        raise InputError(table.notes[0])
    return table


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether these are rising whole numbers, or a spreadsheet's serial numbers of times."""
    if not all(re.fullmatch(r"\d+|\d{5}[.,]\d+", cell) for cell in cells):
        return False
    return all(a < b for a, b in pairwise(float(cell.replace(",", ".")) for cell in cells))


def with_parameters(message: str) -> str:
    """The reader names an instrument's keys. Here they are the parameters of `fit`."""
    return re.sub(rf"(?:the instrument's )?'({_KEYS})'", r"`\1`", message)


@contextmanager
def _as_parameters(path: Path) -> Iterator[None]:
    try:
        yield
    except AmbiguousDatesError as error:
        raise InputError(with_parameters(f"{path}: {error}")) from None
    except InputError as error:
        raise InputError(with_parameters(str(error))) from None
