"""Where a general table has its header, its times, and the columns that describe other columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from aerosource.config import TO_MICROGRAMS, zone
from aerosource.errors import nearest
from aerosource.readers.formats.table_times import (
    HOW_TO_READ_TIMES,
    TimeColumns,
    has_date_parts,
    no_times,
    time_columns,
)
from aerosource.readers.formats.table_units import read_headings
from aerosource.readers.parsing.clocks import to_utc
from aerosource.readers.parsing.grid import Grid, find_header, grid_under
from aerosource.readers.parsing.names import (
    Finder,
    loose,
    name_finder,
    normalised,
    split_unit,
    translated,
    units_in,
)
from aerosource.readers.parsing.numbers import has_number
from aerosource.readers.parsing.sheet import Row, Sheet
from aerosource.readers.source import Source
from aerosource.readers.stamps import STAMP, TIME_WORD, Hour24, parse_formatted, parse_stamps
from aerosource.times import Seconds
from aerosource_models.arrays import Indices, Matrix, Vector

ROWS_SEARCHED = 200  # for the first row of data
FEW_ROWS = 5  # which may all be titles, or bad, in a table that has only begun
NO_TIME = "the table has no times"


@dataclass(frozen=True)
class TableLayout:
    """The rows under one header. `names` are its headings without their `units`, as `rename` has them.

    `unread` is what each column has in the place of a unit, if that is no known one.
    """

    grid: Grid
    names: list[str]
    units: list[str | None]
    unread: list[str]
    times: TimeColumns
    find: Finder

    @property
    def line(self) -> int:
        return self.grid.header.line

    def stamps(self, source: Source) -> tuple[list[datetime | str], list[datetime | str]]:
        """Each row's time, and its end if the table states one."""
        settings, count = source.settings, len(self.grid.rows)
        if not self.times.time:
            return [NO_TIME] * count, []
        texts = self.times.texts(self.grid)
        if settings.time_format:
            times = {text: parse_formatted(text, settings.time_format) for text in set(texts)}
            stamps = [times[text] for text in texts]
        else:
            stamps = parse_stamps(texts, settings.date_order)
        starts = stamps[:count]
        for row, stamp in zip(self.grid.rows, starts, strict=True):
            if not isinstance(stamp, str) or has_number(row.cells):
                continue
            for _, unit in map(split_unit, row.cells):
                if unit not in (None, settings.unit):
                    raise source.error(row.line, f"the unit changes to {unit}; split the file there")
        read = [stamp for stamp in starts if isinstance(stamp, datetime)]
        if not read and count > FEW_ROWS:
            raise source.error(
                self.grid.rows[0].line, f"{starts[0]}, and no other row has a time. {HOW_TO_READ_TIMES}"
            )
        if all(stamp.tzinfo for stamp in read):
            source.stated["clock"] = "UTC"  # any clock will do, as every row states its zone
        if "stamp" not in source.stated and _count_hours_to_24(read):
            source.states("stamp", "end", "hours from 1 to 24")
        return starts, stamps[count:]

    def errors(self, source: Source, columns: tuple[int, int], numbers: Matrix, factor: Vector) -> Vector:
        """The second column's uncertainties, in the unit to which `factor` brings the first's values."""
        (values, errors), (own, unit) = numbers.T, (self.units[each] for each in columns)
        if unit in (None, own):
            return errors * factor
        if unit == "%":
            return errors / 100 * np.abs(values) * factor
        if unit not in TO_MICROGRAMS:
            source.notes.append(
                f"'{self.names[columns[1]]}' is in {unit}, unlike its values, and is not used"
            )
        return errors * TO_MICROGRAMS.get(unit or "", np.nan)


def _count_hours_to_24(stamps: list[datetime]) -> bool:
    """Whether a day's worth of rows has hour 24 and no hour 0. Hour 1 is then the one that ends at 01:00."""
    midnights = [stamp for stamp in stamps if not (stamp.hour or stamp.minute)]
    return len(stamps) >= 24 and bool(midnights) and all(isinstance(each, Hour24) for each in midnights)


def lengths_between(source: Source, starts: list[datetime | str], ends: list[datetime | str]) -> Indices:
    """How long each sample lasts, in seconds, across a change of the clocks too; 0 where that is unknown."""
    clock = zone(source.settings.clock)
    lengths: list[Seconds] = []
    for start, end, begin, stop in zip(
        starts, ends, to_utc(starts, clock).seconds, to_utc(ends, clock).seconds, strict=True
    ):
        if not isinstance(begin, str) and not isinstance(stop, str):
            lengths.append(stop - begin)
        elif isinstance(start, datetime) and isinstance(end, datetime):
            on_the_clock = end.replace(tzinfo=None) - start.replace(tzinfo=None)
            lengths.append(Seconds(round(on_the_clock.total_seconds())))
        else:
            lengths.append(Seconds(0))
    return np.array(lengths, np.int64)


def tables(source: Source, needs_times: bool = True) -> Iterator[TableLayout]:
    """One for each header in the file. Unless it `needs_times`, its rows may have other labels, or none."""
    sheet: Sheet | None = _with_our_time_words(source, source.sheet())
    while sheet and (first := _first_data_row(source, sheet, needs_times)) is not None:
        header, units = find_header(sheet, first)
        titles = [row for row in sheet.rows[:first] if row.line < header.line]
        units = units or next(filter(_holds_units, titles[-1:]), None)
        grid = grid_under(sheet, header, source.settled)
        source.waiting, sheet = grid.waiting, grid.rest
        grid = _picked(source, replace(grid, rows=[row for row in grid.rows if row is not units]))
        if grid.rows:
            table = _table(source, grid, units)
            if needs_times and not table.times.time:
                raise no_times(source, grid.rows[0])
            if not any(unit in TO_MICROGRAMS for unit in table.units):
                _compare_titles(source, titles)
            yield table


def _with_our_time_words(source: Source, sheet: Sheet) -> Sheet:
    words = {old: new for old, new in source.settings.rename.items() if TIME_WORD.fullmatch(new)}
    if not words:
        return sheet
    rows = [
        Row(row.line, [translated(cell, words) if re.search(r"\d", cell) else cell for cell in row.cells])
        for row in sheet.rows
    ]
    return replace(sheet, rows=rows)


def _holds_units(row: Row) -> bool:
    return sum(not name and unit in TO_MICROGRAMS for name, unit in map(split_unit, row.cells)) > 1


def _compare_titles(source: Source, titles: list[Row]) -> None:
    """A title may speak of only some of the columns, so it decides nothing."""
    units = {unit for row in titles for cell in row.cells for unit in units_in(cell)}
    if others := units - {"ug/m3"}:
        source.stated["title_unit"] = min(others)
    if units and source.settings.unit not in units:
        source.notes.append(
            f"its title names {min(units)}, but 'unit' is {source.settings.unit}, which is used"
        )


def _first_data_row(source: Source, sheet: Sheet, needs_times: bool) -> int | None:
    rows = sheet.rows[:ROWS_SEARCHED]
    dated = [i for i, row in enumerate(rows) if any(map(STAMP.fullmatch, row.cells))]
    # A title may hold a date too, but no number beside it. So may the rows of an instrument that was off.
    for i in dated:
        if has_number(cell for cell in rows[i].cells if not STAMP.fullmatch(cell)):
            return i
    filled = [sum(map(bool, row.cells)) for row in rows]
    most = max(filled, default=0)
    numbered = (i for i, row in enumerate(rows) if i and filled[i] > most / 2 and has_number(row.cells[1:]))
    first = next(numbered, None)
    if first and (
        not needs_times
        or source.settings.time_format
        or any(has_date_parts(row.cells, source.settings.rename) for row in rows[:first])
    ):
        return first
    if dated:
        return dated[-1]
    finished = sheet.rows[: len(sheet.rows) - sheet.unfinished]
    if source.settings.time_format and len(finished) > 1 and re.search(r"\d", finished[-1].cells[0]):
        return len(finished) - 1
    for row in finished[1:] if needs_times else ():
        if len(finished) > FEW_ROWS or re.match(r"\d", row.cells[0]) or (first and source.settled):
            raise no_times(source, rows[first] if first else row)
    if source.settled and len(finished) > 2:
        source.notes.append("no row holds a time, so nothing was read")
    source.waiting = sheet.unfinished
    return None


def _picked(source: Source, grid: Grid) -> Grid:
    """The rows that `where` asks for."""
    for name, wanted in source.settings.where.items():
        if (column := source.finder(grid.header)(name)) is None:
            raise source.error(grid.header.line, f"no column '{name}'; {nearest(name, grid.header.cells)}")
        texts = grid.texts(column)
        rows = [row for row, text in zip(grid.rows, texts, strict=True) if loose(text) == loose(wanted)]
        if texts and not rows:
            source.notes.append(f"no row has '{wanted}' as its {name}; {nearest(wanted, set(texts[:1000]))}")
        grid = replace(grid, rows=rows)
    return grid


def _table(source: Source, grid: Grid, units_row: Row | None) -> TableLayout:
    where, headings = f"{source.path}, line {grid.header.line}", grid.header.cells
    under = [*(units_row.cells if units_row else ()), *[""] * grid.width]
    names, units, unread = map(
        list, zip(*read_headings(headings, under, source.settings.rename), strict=True)
    )
    by_name, by_heading = name_finder(names, where), name_finder(headings, where)

    def find(name: str) -> int | None:
        return by_heading(name) if by_name(name) is None else by_name(name)

    if len(grid.misshapen) == len(grid.rows):
        raise source.error(grid.rows[0].line, f"{grid.wrong_width(grid.rows[0])}, and no row fits it")
    times = time_columns(source, grid, list(map(normalised, names)), under, find)
    return TableLayout(grid, names, units, unread, times, find)
