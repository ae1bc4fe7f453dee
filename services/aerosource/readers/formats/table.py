"""The general table: a time column, then a column for each species or site variable."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from aerosource.config import TO_MICROGRAMS
from aerosource.readers.formats import table_flags
from aerosource.readers.formats.long_table import UNCERTAINTY, long_columns, long_rows
from aerosource.readers.formats.table_layout import TableLayout, lengths_between, tables
from aerosource.readers.formats.table_units import check_concentrations, check_wind_speed
from aerosource.readers.parsing.names import compass_degrees, normalised, wind_factor
from aerosource.readers.parsing.numbers import BLANK, holds_text
from aerosource.readers.source import Format, Problem, Rows, Source, Verdict, rejected


def read(source: Source) -> Iterator[Rows]:
    for table in tables(source):
        rows = rows_of(source, table)
        if not long_columns(source, table):
            _check_units(source, table, rows)
        yield rows


def rows_of(source: Source, table: TableLayout) -> Rows:
    """The table's samples. Species and mass come to µg/m³ from the unit that they state, or else `unit`."""
    columns = long_columns(source, table)
    return long_rows(source, table, *columns) if columns else _wide_rows(source, table)


def _check_units(source: Source, table: TableLayout, rows: Rows) -> None:
    """An instrument has one unit, which its detection limits and its files of uncertainties share."""
    settings = source.settings
    for name in rows.names:
        column = table.find(name) if settings.is_species(name) or name == settings.mass else None
        if column is not None and table.units[column] not in (None, settings.unit):
            raise source.error(
                table.line,
                f"'{name}' is in {table.units[column]}, but 'unit' is {settings.unit}; "
                "correct it, or list the columns of each unit as an instrument of their own",
            )


def _wide_rows(source: Source, table: TableLayout) -> Rows:
    grid, settings = table.grid, source.settings
    errors, flags = companions(source, table)
    chosen = _choose(source, table, {*errors, *flags})
    names, at = list(chosen), list(chosen.values())
    stated = {at.index(target): column for column, target in errors.items() if target in at}
    numbers, below, bad = grid.cells(at + list(stated.values()))
    values, below, faults = numbers[:, : len(at)], below[:, : len(at)], dict(grid.misshapen)

    species = np.array([settings.is_species(name) for name in names], dtype=bool)
    verdicts: dict[int, Verdict] = {}
    cell_verdicts: dict[tuple[int, int], Verdict] = {}
    for column, target in flags.items():
        if target is None or target in at:
            found, limited = table_flags.read_flags(source, table.names[column], grid.texts(column))
            if target is None:
                verdicts |= {row: max(each, verdicts.get(row, each)) for row, each in found.items()}
            else:
                cell_verdicts |= {(row, at.index(target)): each for row, each in found.items()}
                below[:, at.index(target)] |= limited
    for (row, j), reason in bad.items():
        if j >= len(at):  # an uncertainty, which is then estimated
            source.problems.append(Problem(grid.rows[row].line, f"in part: {reason}"))
            continue
        if names[j] == settings.wind_direction:
            values[row, j] = compass_degrees(grid.rows[row].cells[at[j]], settings.rename)
        if np.isnan(values[row, j]):
            cell_verdicts[row, j] = rejected(reason)
    counted = ~np.isnan(values[:, species])
    if settings.blank == "below_limit":
        running = np.asarray((counted | below[:, species]).any(axis=1))
        running[list(faults)] = False
        for j in np.flatnonzero(species).tolist():
            below[:, j] |= running & np.array([text in BLANK for text in grid.texts(at[j])])

    converted = species | np.array([name == settings.mass for name in names], dtype=bool)
    factor = np.where(converted, [TO_MICROGRAMS.get(table.units[j] or settings.unit, 1.0) for j in at], 1.0)
    unread = {name: table.unread[j] for name, j, counts in zip(names, at, converted, strict=True) if counts}
    check_concentrations(source, table.line, unread)
    if settings.wind_speed in chosen:
        column = chosen[settings.wind_speed]
        check_wind_speed(source, table.line, settings.wind_speed, table.units[column], table.unread[column])
        factor[names.index(settings.wind_speed)] = wind_factor(table.units[column])
    uncertainty = np.full(values.shape, np.nan)
    for k, (j, column) in enumerate(stated.items(), len(at)):
        uncertainty[:, j] = table.errors(source, (at[j], column), numbers[:, [j, k]], factor[j])
    stamps, ends = table.stamps(source)
    return Rows(
        names=names,
        lines=[row.line for row in grid.rows],
        stamps=stamps,
        values=values * factor,
        uncertainty=uncertainty,
        below_limit=below,
        lengths=lengths_between(source, stamps, ends) if ends else None,
        stamp="start" if ends else None,
        verdicts=verdicts | {row: rejected(reason) for row, reason in faults.items()},
        cell_verdicts=cell_verdicts,
        own_unit=any(table.units[column] for column in np.array(at, int)[converted]),
    )


def companions(source: Source, table: TableLayout) -> tuple[dict[int, int | None], dict[int, int | None]]:
    """The columns of uncertainties, and those of flags, each with the column that it describes."""
    return _companions(source, table, UNCERTAINTY), _companions(source, table, table_flags.HEADING)


def _companions(source: Source, table: TableLayout, word: str) -> dict[int, int | None]:
    """For each column such as 'Fe flag', the column that it describes; None if that is the whole row."""
    found: dict[int, int | None] = {}
    named = {table.find(name) for name in source.settings.named_columns}
    suffixed = rf"(.+?)[ _.]\(?(?:{word})\)?|(?:{word})[ _.](.+)"
    counts = Counter(name.casefold() for name in table.names)
    for column, name in enumerate(map(normalised, table.names)):
        if column in named or len(name) > 100:
            continue
        if re.fullmatch(word, name, re.IGNORECASE):
            before = (i for i in range(column - 1, -1, -1) if counts[table.names[i].casefold()] == 1)
            found[column] = next(before, None) if counts[name.casefold()] > 1 else None
        elif parts := re.fullmatch(suffixed, name, re.IGNORECASE):
            target = table.find(parts[1] or parts[2])
            if target is not None:
                found[column] = target
    return found


def _choose(source: Source, table: TableLayout, describing: set[int]) -> dict[str, int]:
    grid, settings = table.grid, source.settings
    named = {table.find(name): name for name in settings.named_columns}
    headings, spare = list(table.names), set()
    for column, (name, unit) in enumerate(zip(table.names, table.units, strict=True)):
        if column in named:  # perhaps by its whole heading
            headings[column] = named[column]
        elif column in table.times.every or column in describing or name in settings.where:
            headings[column] = ""
        elif name and holds_text((r.cells[column] for r in grid.rows if not grid.wrong_width(r)), grid.mark):
            if any(not np.isnan(compass_degrees(text, settings.rename)) for text in set(grid.texts(column))):
                spare.add(name)  # it may be named as the wind direction
                continue
            headings[column] = ""
            if settings.species is None:
                source.problems.append(
                    Problem(table.line, f"the column '{name}', which holds text and no number")
                )
        elif unit and unit not in TO_MICROGRAMS:
            spare.add(name)
            if settings.species is None:
                source.notes.append(
                    f"'{name}' is in {unit}, so it is not read as a species; 'tracers' may list it"
                )
        if unit:
            source.units[name] = unit
    return source.choose(table.line, headings, spare)


FORMAT = Format(read)
