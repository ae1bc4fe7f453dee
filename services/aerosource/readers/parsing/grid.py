"""The rows under a header: what all formats that are laid out as a table have in common."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from aerosource.errors import InputError
from aerosource.readers.parsing.names import split_unit
from aerosource.readers.parsing.numbers import BLANK, Block, Mark, has_number, parse_block
from aerosource.readers.parsing.sheet import Row, Sheet, may_be_cut
from aerosource.readers.stamps import STAMP
from aerosource.text import check_cells
from aerosource_models.arrays import Mask, Matrix
from aerosource_models.chemistry import identify


@dataclass(frozen=True)
class Grid:
    """The rows under one header, as `Source.grids` yields them.

    Repeats of the header are left out, and so is a last line that may be unfinished.

    Attributes
    ----------
    header
        The row of names. A row has its ``line`` number in the file, and its ``cells`` as text.
    rows
        The rows under it.
    mark
        The decimal mark of their numbers.
    waiting
        The last line was left out, as it may be unfinished.
    rest
        The rest of the file, if another header follows.
    """

    header: Row
    rows: list[Row]
    mark: Mark
    waiting: bool
    rest: Sheet | None

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.header.cells)

    def wrong_width(self, row: Row) -> str:
        """Return why a row's cells cannot be matched to the header, or an empty text if they can.

        Parameters
        ----------
        row
            One of `rows`.
        """
        if len(row.cells) < self.width or any(row.cells[self.width :]):
            return f"{len(row.cells)} fields under a header of {self.width}"
        return ""

    def texts(self, column: int) -> list[str]:
        """Return the cells of one column as text, one for each row. A row that is too short gives "".

        Parameters
        ----------
        column
            Its position, as `Source.column` gives it.
        """
        return [row.cells[column] if column < len(row.cells) else "" for row in self.rows]

    def numbers(self, columns: Sequence[int]) -> tuple[Matrix, Mask, dict[int, str]]:
        """Read some columns as numbers, in the file's own unit.

        Empty cells, "NaN" and codes such as -999 are missing values. "<0.02" is a non-detect with half of its
        limit as its value, and "BDL" is one with no value.

        Parameters
        ----------
        columns
            Their positions, as `Source.column` gives them.

        Returns
        -------
        values : numpy.ndarray
            Rows × columns. NaN marks a missing value.
        below_limit : numpy.ndarray
            Rows × columns: true for a non-detect.
        faults : dict
            By row (from 0), why it should be rejected: a cell is not a number, or it has too few or too many
            cells.
        """
        block = self.cells(columns)
        faults = {row: reason for row, (_, reason) in block.faults.items()}
        return block.values, block.below_limit, faults | self.misshapen

    def cells(self, columns: Sequence[int]) -> Block:
        """As `numbers`, for a reader in which a cell that is no number does not spoil its row.

        Parameters
        ----------
        columns
            Their positions, as `Source.column` gives them.

        Returns
        -------
        values, below_limit : numpy.ndarray
            As from `numbers`. The rows that are `misshapen` are empty.
        bad_cells : dict
            By row and position in `columns`, why a cell is no number.
        """
        misshapen, empty = self.misshapen, [""] * len(columns)
        cells = [
            empty if i in misshapen else [row.cells[j] for j in columns] for i, row in enumerate(self.rows)
        ]
        values, below, bad = parse_block(cells, self.mark)
        named = {(i, j): f"{self.header.cells[columns[j]]}: {reason}" for (i, j), reason in bad.items()}
        return Block(values, below, named)

    @cached_property
    def misshapen(self) -> dict[int, str]:
        """By row (from 0), why its cells cannot be matched to the header."""
        return {i: reason for i, row in enumerate(self.rows) if (reason := self.wrong_width(row))}


def grid_under(sheet: Sheet, header: Row, settled: bool) -> Grid:
    """`settled` says that the file is no longer being written."""
    names = list(header.cells)
    while not names[-1]:
        names.pop()
    first = bisect_right(sheet.rows, header.line, key=lambda row: row.line)
    preamble = {tuple(row.cells) for row in sheet.rows[:first]}
    openings = {cells[0] for cells in preamble}  # quicker to look up than a whole row
    headings = {name.casefold() for name in names if re.match(r"[^\W\d]", name)}

    def is_cut(row: Row) -> bool:
        return (len(row.cells) < len(names) or not settled) and may_be_cut(sheet, len(names))

    rows: list[Row] = []
    rest = None
    for at in range(first, len(sheet.rows)):
        row = sheet.rows[at]
        if row.cells[0] in openings and tuple(row.cells) in preamble:
            continue
        # A logger that gains or reorders a column writes its header again.
        is_header = rows and not row.cells[0][:1].isdigit() and _is_header(row, headings)
        if is_header and not (row is sheet.rows[-1] and is_cut(row)):
            rest = replace(sheet, rows=sheet.rows[at:])
            break
        rows.append(row)
    waiting = rest is None and bool(rows) and is_cut(rows[-1])
    if waiting and rows[-1] is sheet.rows[-1]:
        rows.pop()
    check_cells(sheet.path, len(rows) * len(names))
    mark = sheet.mark_of(cell for row in rows for cell in row.cells)
    return Grid(Row(header.line, names), rows, mark, waiting, rest)


def _is_header(row: Row, headings: set[str]) -> bool:
    """Beside numbers, one name is too few: it may be the row's label, or a point of the compass."""
    shared = len(headings.intersection(map(str.casefold, row.cells)))
    return shared > has_number(row.cells) and not any(map(STAMP.fullmatch, row.cells))


def find_header(sheet: Sheet, first_data_row: int) -> tuple[Row, Row | None]:
    """Return the row of names above the data, and the row of units if there is one."""
    data = sheet.rows[first_data_row].cells

    def likelihood(row: Row) -> tuple[bool, int, int]:
        names = {
            split_unit(cell)[0] for cell in row.cells if not re.fullmatch(r"[-+]?\d*[.,]\d+", cell)
        } - BLANK
        known = sum(
            identify(name).kind != "other" or bool(re.search("(?i)date|time", name)) for name in names
        )
        return not any(row.cells[len(data) :]) and len(names) > 1, known, len(names)

    above = [row for row in sheet.rows[:first_data_row] if not any(map(STAMP.fullmatch, row.cells))]
    if not above:
        raise InputError(f"{sheet.path}, line {sheet.rows[0].line}: a row of column names must come first")
    header = max(above, key=likelihood)
    after = above[above.index(header) + 1 :]
    return header, after[0] if after and not has_number(after[0].cells) else None
