"""EPA PMF 5's equation-based uncertainty file: species, detection limits, and errors in percent."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from aerosource.analysis.recipe import Recipe
from aerosource.config import TO_MICROGRAMS
from aerosource.errors import InputError
from aerosource.readers.parsing.names import Finder, meaning, name_and_unit, name_finder
from aerosource.readers.parsing.numbers import Mark, has_number, parse_cell
from aerosource.readers.parsing.sheet import Row, read_sheet
from aerosource.readers.stamps import STAMP

LARGEST = 200_000  # bytes; a larger text file has a row for each sample, and need not be read twice
HEAD = 20  # rows among which the header is looked for


@dataclass(frozen=True)
class EquationRows:
    """The `rows` of limits and of percent. `find` gives a species' column, and `units` that column's unit."""

    path: Path
    header: Row
    rows: list[Row]
    find: Finder
    units: list[str | None]
    mark: Mark


def equation_rows(
    path: Path, recipe: Recipe, sheet_name: str | None, species: Sequence[str], samples: int
) -> EquationRows | None:
    """None if the file is of another kind. The uncertainties of two `samples` would look the same."""
    if samples == 2 or (not sheet_name and path.is_file() and path.stat().st_size > LARGEST):
        return None
    sheet, meanings = read_sheet(path, recipe.encoding, sheet_name), set(map(meaning, species))
    split = [[name_and_unit(cell, recipe.rename) for cell in row.cells] for row in sheet.rows[:HEAD]]
    named = [len({meaning(name) for name, _ in cells} & meanings) for cells in split]
    if not any(named):
        return None
    at = named.index(max(named))
    header, (names, units) = sheet.rows[at], zip(*split[at], strict=True)
    rows = [row for row in sheet.rows[at + 1 :] if has_number(cell.rstrip("% ") for cell in row.cells)]
    if len(rows) != 2 or any(STAMP.fullmatch(cell) for row in rows for cell in row.cells):
        return None
    if re.search(r"(?i)%|perc|err|unc", rows[0].cells[0]) and re.search(
        r"(?i)dl|lod|limit", rows[1].cells[0]
    ):
        rows.reverse()
    mark = sheet.mark_of(cell.rstrip("% ") for row in rows for cell in row.cells)
    return EquationRows(
        path, header, rows, name_finder(names, f"{path}, line {header.line}"), list(units), mark
    )


def read_equation(file: EquationRows, species: Mapping[str, float]) -> pd.DataFrame:
    """Return the rows 'limit', in µg/m³, and 'percent'.

    `species` gives the µg/m³ in one unit of each one's values, which holds unless its heading states another.
    """
    path, header, rows, find, mark = file.path, file.header, file.rows, file.find, file.mark

    def number(row: Row, name: str) -> float:
        if (column := find(name)) is None:
            raise InputError(f"{path}, line {header.line}: there is no column '{name}'")
        if len(row.cells) < len(header.cells) - header.cells.count("") or any(row.cells[len(header.cells) :]):
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} fields under a header of {len(header.cells)}"
            )
        where, text = f"{path}, line {row.line}, column '{name}'", "".join(row.cells[column : column + 1])
        try:
            cell = parse_cell(text.rstrip("% ") if row is rows[1] else text, mark)
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
        if cell.below_limit or not cell.value > 0:
            raise InputError(f"{where}: found '{text:.40}', but a number above 0 is needed")
        return cell.value * (
            1 if row is rows[1] else TO_MICROGRAMS.get(file.units[column] or "", species[name])
        )

    equation = pd.DataFrame(
        [[number(row, name) for name in species] for row in rows], ["limit", "percent"], list(species)
    )
    if equation.to_numpy()[1].max() < 1:
        raise InputError(
            f"{path}, line {rows[1].line}: these look like fractions; write percent, as 10 for a tenth"
        )
    return equation
