"""The CSV of the UK-AIR archive, which publishes MARGA's ions and gases: GMT, hour ending."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aerosource.config import TO_MICROGRAMS, plain_unit
from aerosource.readers.parsing.grid import Grid
from aerosource.readers.parsing.names import loose
from aerosource.readers.parsing.sheet import Sheet
from aerosource.readers.source import Format, Rows, Source, Verdict, questionable, rejected
from aerosource.readers.stamps import parse_stamps
from aerosource.times import SECONDS_PER_HOUR

TRUSTED = frozenset({"", "V", "R", "P", "P*", "N"})  # verified, ratified, provisional, or not yet verified
_IN_PARTICLES = re.compile(r".* in (PM ?[\d.]+)", re.IGNORECASE)


def read(source: Source) -> Iterator[Rows]:
    sheet = source.sheet()
    sheet = replace(sheet, rows=[row for row in sheet.rows if "".join(row.cells).casefold() != "end"])
    for grid in source.grids("Status", sheet=sheet):
        _refuse_several_sites(source, sheet, grid)
        columns = _pollutants(grid)
        chosen = source.choose(grid.header.line, list(columns), _spare(source, list(columns)))
        shape = len(grid.rows), len(chosen)
        values, below = np.full(shape, np.nan), np.zeros(shape, bool)
        verdicts = {row: rejected(reason) for row, reason in grid.misshapen.items()}
        cell_verdicts: dict[tuple[int, int], Verdict] = {}
        for j, (name, at) in enumerate(chosen.items()):
            # A name repeats where one analyser took over from another. The first with a value is used.
            for column, *remarks in list(columns.values())[at]:
                numbers, limits, bad = grid.cells([column])
                cell_verdicts |= {
                    (row, j): rejected(reason) for (row, _), reason in bad.items() if np.isnan(values[row, j])
                }
                texts = list(zip(*map(grid.texts, remarks), strict=True)) or [()] * shape[0]
                meanings = {
                    each: _remark(" ".join(each), source.settings.is_species(name)) for each in set(texts)
                }
                new = np.isnan(values[:, j]) & ~below[:, j] & (~np.isnan(numbers[:, 0]) | limits[:, 0])
                for row in np.flatnonzero(new).tolist():
                    factor, verdict = meanings[texts[row]]
                    values[row, j], below[row, j] = numbers[row, 0] * factor, limits[row, 0]
                    cell_verdicts.pop((row, j), None)
                    if verdict:
                        cell_verdicts[row, j] = verdict
        dates = grid.texts(source.column(grid.header, "Date", "End Date"))
        times = grid.texts(source.column(grid.header, "Time", "End Time"))
        untouched = all("/" not in date for date in dates)  # a spreadsheet may swap the day and the month
        stamps = parse_stamps(
            list(map("{} {}".format, dates, times)),
            source.settings.date_order,
            "day_first" if untouched else None,
        )
        lines = [row.line for row in grid.rows]
        yield Rows(
            names=list(chosen),
            lines=lines,
            stamps=stamps,
            values=values,
            below_limit=below,
            lengths=SECONDS_PER_HOUR,
            stamp="end",
            verdicts=verdicts,
            cell_verdicts=cell_verdicts,
        )


def _refuse_several_sites(source: Source, sheet: Sheet, grid: Grid) -> None:
    for row in sheet.rows:
        if row.line >= grid.header.line:
            return
        sites = sorted(set(row.cells) - {""})
        if not any(row.cells[:2]) and len(sites) > 1:
            raise source.error(row.line, f"it holds both '{sites[0]}' and '{sites[1]}'; download one site")


def _pollutants(grid: Grid) -> dict[str, list[list[int]]]:
    """For each name and each time that it occurs: its column, and those of its status and unit."""
    found: dict[str, list[list[int]]] = {}
    last: list[int] = []
    for column, heading in enumerate(grid.header.cells):
        if loose(heading) in ("status", "unit", "units"):
            last.append(column)
        elif heading and not re.fullmatch(r"(end)?(date|time)", loose(heading)):
            last = [column]
            found.setdefault(re.sub(r"(?i)</?su[bp]>", "", heading), []).append(last)
    return found


def _spare(source: Source, names: list[str]) -> list[str]:
    """All but the species of one size: that of `inlet`, or else the finest."""
    sizes = {name: loose(found[1]) for name in names if (found := _IN_PARTICLES.fullmatch(name))}
    finest = min(sizes.values(), key=lambda size: size != "pm2.5", default="")
    size = loose(source.settings.inlet or finest)
    if finest:
        source.stated["inlet"] = finest.upper()
        if size not in sizes.values():
            raise source.error(1, f"it has no species in {source.settings.inlet}; check 'inlet'")
    return [name for name in names if sizes.get(name) != size]


def _remark(text: str, is_species: bool) -> tuple[float, Verdict | None]:
    """The factor to µg/m³ and the verdict that 'V ugm-3', 'R ugm-3 (FIDAS)' and the like give."""
    words = text.partition("(")[0].split()
    status = words.pop(0).upper() if words and len(words[0]) <= 2 else ""
    unit = plain_unit("".join(words) or "ug/m3")
    if unit not in TO_MICROGRAMS and is_species:
        return 1, rejected(f"the unit '{unit:.20}' is no concentration")
    doubt = "suspect (status S)" if status == "S" else f"status {status}"
    return TO_MICROGRAMS.get(unit, 1), None if status in TRUSTED else questionable(doubt)


def _recognises(head: str) -> bool:
    """By its titles, or without them by its names and the archive's spelling of a status with its unit."""
    names = r"(?im)^\W{0,3}(end )?date\W+(end )?time\b.*( in pm|gaseous )[^,;\t\n]*\W+status\b"
    return bool(
        re.search(r"(?i)GMT hour ending|supplied by UK-AIR", head)
        or (re.search(names, head) and re.search(r"\b[VRPNS]\W{1,4}[un]gm-3", head))
    )


FORMAT = Format(read, _recognises)
