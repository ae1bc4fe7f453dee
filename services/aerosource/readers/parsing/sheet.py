"""Delimited text as people save it, or a workbook, split into numbered rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from aerosource.errors import InputError
from aerosource.readers.parsing.names import ERRORS
from aerosource.readers.parsing.numbers import Mark, decimal_mark, has_number
from aerosource.readers.parsing.workbook import is_workbook, sheet_names, workbook_rows
from aerosource.readers.stamps import STAMP
from aerosource.text import MOST_COLUMNS, check_cells, check_width, read_lines

LINES_SAMPLED = 50
ROWS_COUNTED = 200  # of each sheet of a workbook, to tell those of data from those of notes


@dataclass(frozen=True, slots=True)
class Row:
    """The `cells` of one row as text, and the number of its `line` in the file."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """The rows that hold anything. `unfinished` says that no line end follows the last of them.

    `mark` is the decimal mark, if the settings state it, and `codes` are their `missing_codes`.
    """

    path: Path
    rows: list[Row]
    delimiter: str
    unfinished: bool
    mark: Mark | None = None
    codes: Collection[float | str] = ()

    def mark_of(self, cells: Iterable[str]) -> Mark:
        return (self.mark or decimal_mark(cells, self.delimiter))._replace(codes=self.codes)


def read_sheet(path: Path, encoding: str, sheet: str | None = None, mark: Mark | None = None) -> Sheet:
    """`sheet` is the name of the sheet to read, if the file is a workbook."""
    if is_workbook(path):
        return _workbook_sheet(path, sheet)
    lines = ((number, line) for number, line in enumerate(read_lines(path, encoding), 1) if line.strip())
    head = list(_with_wrapped_names(list(islice(lines, LINES_SAMPLED))))
    delimiter = find_delimiter(line for _, line in head)
    rows, unfinished, trimmed = [], False, False
    for number, line in chain(head, lines):
        # A spreadsheet with formatting far to the right ends each line in thousands of separators.
        stray = line.count(delimiter) >= MOST_COLUMNS
        cells = split_line(line.rstrip(f"{delimiter}\n") if stray else line, delimiter)
        trimmed |= stray
        if _holds_anything(cells):
            check_width(path, number, len(cells))
            rows.append(Row(number, cells))
            unfinished = not line.endswith("\n")
    return Sheet(path, _filled_out(path, rows) if trimmed else rows, delimiter, unfinished, mark)


def data_sheets(path: Path) -> list[str]:
    """The sheets that may hold a workbook's values: not its notes, nor one with a name such as Uncertainty.

    A sheet of data has several dated rows of numbers, or over half as many rows of numbers as any other.
    """
    names = sheet_names(path)
    if len(names) < 2:
        return names
    rows = {
        name: [cells for cells in islice(workbook_rows(path, name), ROWS_COUNTED) if has_number(cells[1:])]
        for name in names
    }
    most = max(map(len, rows.values()))
    found = [
        name
        for name, own in rows.items()
        if len(own) > most / 2 or sum(any(map(STAMP.fullmatch, cells)) for cells in own) > 2
    ]
    values = [name for name in found if not ERRORS.search(name) or re.search(r"(?i)conc|with|and|[&+]", name)]
    return values or found


def only_sheet(path: Path, names: list[str], setting: str) -> str | None:
    """The one of these sheets, if there is any. Several are refused, with the `setting` that picks one."""
    if len(names) > 1:
        listed = ", ".join(f"'{name}'" for name in names[:10])
        raise InputError(f"{path}: several sheets hold data ({listed}); name the one to read with {setting}")
    return names[0] if names else None


def _workbook_sheet(path: Path, name: str | None) -> Sheet:
    """Without a name, the first sheet that holds numbers: a workbook may open with its notes."""
    rows: list[Row] = []
    for each in [name] if name else sheet_names(path):
        rows, size = [], 0
        for number, cells in enumerate(workbook_rows(path, each), 1):
            if _holds_anything(cells):
                rows.append(Row(number, cells))
                size += len(cells)
                check_cells(path, size)
        if any(has_number(row.cells[1:]) for row in rows[:LINES_SAMPLED]):
            break
    return Sheet(path, _filled_out(path, rows), ",", unfinished=False)  # its numbers come with points


def _filled_out(path: Path, rows: list[Row]) -> list[Row]:
    """Give rows that end at their last value the empty cells of the table's other columns."""
    width = max((len(row.cells) for row in rows[:LINES_SAMPLED]), default=0)
    check_cells(path, len(rows) * width)
    for row in rows:
        row.cells.extend([""] * (width - len(row.cells)))
    return rows


def _holds_anything(cells: list[str]) -> bool:
    return any(cells) and not (cells[0].startswith(("#", "```")) and not has_number(cells[1:]))


def _with_wrapped_names(lines: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """A spreadsheet saves a heading of two lines, such as a name over its unit, in quotes."""
    while lines:
        number, line = lines.pop(0)
        while line.count('"') % 2 and lines and re.match(r'[^"\d][^"]*"', lines[0][1]):
            line = f"{line.rstrip()} {lines.pop(0)[1]}"
        yield number, line


def split_line(line: str, delimiter: str) -> list[str]:
    """Line by line, so that a stray quote spoils one row and not the rest of the file."""
    if '"' not in line:
        return list(map(str.strip, line.split(delimiter)))
    try:
        return list(map(str.strip, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
    except csv.Error:  # such as a field that holds the block of NULs that a power cut leaves
        return [line[:40]]


def find_delimiter(lines: Iterable[str]) -> str:
    """The separator that most lines hold. Commas come last, because they may be decimal commas."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    # Titles may outnumber the rows under them, and hold commas of their own.
    numbered = [line for line in unquoted if re.search(r"\d\s*[\t;|]\s*[-<]?\d.*[\t;|]", line[:1000])]
    unquoted = unquoted[unquoted.index(numbered[0]) :] if numbered else unquoted
    found = Counter({mark: sum(mark in line for line in unquoted) for mark in "\t;|,"})
    return next(mark for mark in found if found[mark] > 0.6 * max(found.values()) or mark == ",")


def may_be_cut(sheet: Sheet, width: int) -> bool:
    """Whether the last row may be a line that is still being written.

    Without a line end, only a full row whose last number has all its decimals is surely whole,
    or one whose last column is empty, as it is in the rows before.
    """
    if not sheet.unfinished:
        return False
    *earlier, last = (row.cells for row in sheet.rows)
    if len(last) != width:
        return len(last) < width

    def decimals(cell: str) -> int:
        return len(match[1]) if (match := re.fullmatch(r"-?\d*[.,](\d+)", cell)) else 0

    column = [cells[width - 1] for cells in earlier if len(cells) >= width][-LINES_SAMPLED:]
    if len(column) > 2 and not any(column[2:]) and not last[-1]:
        return False
    usual = max(map(decimals, column), default=0)
    exponents = any(re.search(r"\d[eE][-+]?\d", cell) for cell in column)
    return exponents or not decimals(last[-1]) >= usual > 0
