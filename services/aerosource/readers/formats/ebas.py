"""NASA-Ames 1001 files from the EBAS database, in UTC."""

import math
import re
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from aerosource.readers.formats.ebas_flags import read_flags
from aerosource.readers.formats.ebas_header import (
    FIRST_LINE,
    SIGMAS,
    Header,
    Variable,
    name_variables,
    read_header,
    uncertainty_of,
)
from aerosource.readers.parsing.numbers import NUMBER, POINT, parse_block
from aerosource.readers.parsing.sheet import Row
from aerosource.readers.source import Format, Problem, Rows, Source, Verdict, rejected
from aerosource.station.readings.bundles import BRIEF
from aerosource.text import read_lines
from aerosource.times import SECONDS_PER_DAY, Seconds
from aerosource_models.arrays import Mask, Vector


def read(source: Source) -> Iterator[Rows]:
    # People's names in the header come in any encoding; no cell that is read needs one.
    lines = read_lines(source.path, source.settings.encoding, "replace")
    if (header := read_header(source, lines)) is None:
        return
    for key in ("latitude", "longitude"):
        if NUMBER.fullmatch(text := header.metadata.get(f"station {key}", "")):
            source.stated[key] = float(text)
    named, spare = name_variables(source, header)
    chosen = {name: list(named.values())[at] for name, at in source.choose(13, list(named), spare).items()}
    errors = {name: uncertainty_of(variable, header) for name, variable in chosen.items()}
    used = [header.end, *chosen.values(), *filter(None, errors.values())]
    rows = _data(
        source, header, lines, {0, *(each.column for each in used), *(each.flags or 0 for each in used)}
    )

    shape = len(rows), len(chosen)
    values, uncertainty, below = np.empty(shape), np.full(shape, np.nan), np.zeros(shape, bool)
    verdicts: dict[int, Verdict] = {}
    cell_verdicts = {}
    for j, (name, variable) in enumerate(chosen.items()):
        if variable.factor is None and source.settings.is_species(name):
            raise source.error(
                12 + variable.column, f"'{name}' is in {variable.unit}, which is not a concentration"
            )
        values[:, j], below[:, j] = _numbers(source, rows, variable, verdicts)
        values[:, j] *= variable.factor or 1
        if error := errors[name]:
            scale = np.abs(values[:, j]) / 100 if error.unit == "%" else variable.factor or 1
            uncertainty[:, j] = (
                _numbers(source, rows, error, verdicts)[0] * scale / SIGMAS[error.tags["statistics"]]
            )
        for i, row in enumerate(rows if variable.flags else ()):
            factor, limited, verdict = read_flags(row.cells[variable.flags or 0])
            values[i, j] *= factor
            below[i, j] |= limited and not math.isnan(values[i, j])
            if verdict:
                cell_verdicts[i, j] = verdict

    starts = np.array([float(row.cells[0]) for row in rows]) * SECONDS_PER_DAY
    ends = np.array([float(row.cells[1]) for row in rows]) * SECONDS_PER_DAY
    lengths = (ends.round() - starts.round()).astype(np.int64)
    stamps: list[datetime | str] = [
        header.reference + timedelta(seconds=round(each)) for each in starts.tolist()
    ]
    yield Rows(
        names=list(chosen),
        lines=[row.line for row in rows],
        stamps=stamps,
        values=values,
        uncertainty=uncertainty,
        below_limit=below,
        lengths=lengths,
        stamp="start",
        verdicts=verdicts,
        cell_verdicts=cell_verdicts,
        brief=bool(len(rows) and Seconds(float(np.median(lengths))) < BRIEF),
    )


def _data(source: Source, header: Header, lines: Iterator[str], used: set[int]) -> list[Row]:
    """The rows that have times. Cells that are not `used` are emptied, as a file may have hundreds."""
    rows, whole = [], (header.width, 0)  # a line's fields, and the length of the last
    for number, line in enumerate(lines, header.lines + 1):
        cells = line.replace(";", " ").replace(",", ".").split()
        if not cells or cells[0].casefold().startswith("start"):
            continue
        if not (line.endswith("\n") or source.settled) and (len(cells), len(cells[-1])) < whole:
            source.waiting = True
        elif len(cells) != header.width:
            source.problems.append(Problem(number, f"{len(cells)} fields under a header of {header.width}"))
        elif not all(re.fullmatch(r"\d{1,5}(\.\d*)?", cell) for cell in cells[:2]):
            source.problems.append(
                Problem(number, f"'{cells[0]:.20} {cells[1]:.20}' are not a start and an end in days")
            )
        else:
            rows.append(Row(number, [cell if j in used else "" for j, cell in enumerate(cells)]))
            whole = header.width, len(cells[-1])
    return rows


def _numbers(
    source: Source, rows: list[Row], variable: Variable, verdicts: dict[int, Verdict]
) -> tuple[Vector, Mask]:
    """The values and the non-detects. Each column has its own code for a missing value."""
    if not (NUMBER.fullmatch(variable.scale) and NUMBER.fullmatch(variable.missing)):
        raise source.error(11, f"the scale factor or missing code of '{variable.component}' is not a number")
    texts = [row.cells[variable.column] for row in rows]
    codes = {text for text in set(texts) if NUMBER.fullmatch(text) and float(text) == float(variable.missing)}
    mark = POINT._replace(codes=source.settings.missing_codes)
    values, below, bad = parse_block([["" if text in codes else text] for text in texts], mark)
    verdicts |= {row: rejected(f"{variable.component}: {reason}") for (row, _), reason in bad.items()}
    return values.ravel() * float(variable.scale), below.ravel()


FORMAT = Format(read, FIRST_LINE.match)
