"""The user's table of weights for each source or species, such as oxidative potential."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from aerosource.errors import InputError
from aerosource.readers.parsing.names import ERRORS, loose, normalised, split_bracket
from aerosource.readers.parsing.numbers import parse_cell
from aerosource.readers.parsing.sheet import Row, Sheet, read_sheet

KINDS = {"source": "source", "sources": "source", "category": "source", "species": "species"}
_REMARKS = re.compile(r"(?i)(ref(erence)?|citation|doi|note|comment|remark)s?\b")
_DEVIATION = re.compile(r"(?i)(?<![a-z])(s\.?[de]|st(d|dev)|deviation)(?![a-z])|±|\+/?-")
_PER_CONCENTRATION = re.compile(r"(?i)(per |1?/)\(?[uμ]g ?/ ?m\^?3\)?")  # as of a unit risk
_PER_MICROGRAM = re.compile(r"(?i)\s*(/|per )\s*[uμ]g$|[ .·]?[uμ]g\^?[-−]1$")


@dataclass(frozen=True)
class Measure:
    """The `weights` of a µg of each source or species, with their deviations. `unit` is the result's."""

    name: str
    unit: str
    by_species: bool
    weights: dict[str, tuple[float, float]]


def read_weights(path: Path) -> list[Measure]:
    """The first column is headed `source` or `species`. Any other is a measure, its error or a remark."""
    sheet = read_sheet(path, "utf-8")
    header = next((row for row in sheet.rows if loose(row.cells[0]) in KINDS), None)
    if header is None or len(headings := [each for each in header.cells[1:] if each]) < 1:
        raise InputError(
            f"{path}: head its first column 'source' or 'species', and the next with what it weighs"
        )
    rows = [row for row in sheet.rows if row.line > header.line and row.cells != header.cells]
    for row in rows:
        if any(row.cells[len(header.cells) :]) or not row.cells[0]:
            raise InputError(
                f"{path}, line {row.line}: it needs a name, and no more cells than the header has"
            )
        if sum(loose(each.cells[0]) == loose(row.cells[0]) for each in rows[: rows.index(row)]):
            raise InputError(f"{path}, line {row.line}: '{row.cells[0]}' is listed twice")
    measures: list[Measure] = []
    for heading in headings:
        if _REMARKS.match(heading):
            continue
        numbers = _numbers(sheet, rows, header.cells.index(heading, 1))
        if headings.count(heading) > 1:
            raise InputError(f"{path}: two columns are headed '{heading}'")
        if not (ERRORS.search(heading) or _DEVIATION.search(heading)):
            name, unit = split_bracket(heading)
            weights = {each: (value, 0.0) for each, value in numbers.items()}
            measures.append(
                Measure(name, _unit(path, unit), KINDS[loose(header.cells[0])] == "species", weights)
            )
        elif measures:
            own = measures[-1].weights
            own |= {each: (own[each][0], abs(value)) for each, value in numbers.items() if each in own}
        else:
            raise InputError(f"{path}: put '{heading}' after the column whose error it is")
    return measures


def _numbers(sheet: Sheet, rows: list[Row], column: int) -> dict[str, float]:
    """An empty cell is no weight."""
    cells = {row.line: row.cells[column] for row in rows if column < len(row.cells)}
    mark, numbers = sheet.mark_of(cell for row in rows for cell in row.cells[1:]), {}
    for row in rows:
        try:
            cell = parse_cell(cells.get(row.line, ""), mark)
        except ValueError as error:
            raise InputError(
                f"{sheet.path}, line {row.line}: {str(error).partition(', or set')[0]}"
            ) from None
        if not math.isnan(cell.value):
            numbers[row.cells[0]] = cell.value
    return numbers


def _unit(path: Path, unit: str) -> str:
    plain = normalised(unit)
    if not plain:
        return "weight × µg/m³"
    if _PER_CONCENTRATION.fullmatch(plain):
        return ""
    if not _PER_MICROGRAM.search(plain):
        raise InputError(f"{path}: weights are per µg, so end the unit in '/ug', and not as in '{unit}'")
    return f"{_PER_MICROGRAM.sub('', plain)}/m³"
