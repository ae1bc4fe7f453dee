"""A table in long form: a row for each sample and species, as databases and `export` write it."""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import datetime

import numpy as np

from aerosource.config import TO_MICROGRAMS, plain_unit, zone
from aerosource.errors import nearest
from aerosource.readers.formats import table_flags
from aerosource.readers.formats.table_layout import TableLayout, lengths_between
from aerosource.readers.formats.table_units import check_concentrations
from aerosource.readers.parsing.clocks import need_a_clock, to_utc
from aerosource.readers.parsing.names import (
    compass_degrees,
    meaning,
    name_and_unit,
    normalised,
    our_unit,
    split_any_unit,
    split_bracket,
    wind_factor,
)
from aerosource.readers.parsing.numbers import BLANK, holds_text
from aerosource.readers.source import Problem, Rows, Source, rejected
from aerosource.text import check_cells, check_width
from aerosource.times import Seconds, datetime_of
from aerosource_models.arrays import Vector

SPECIES = r"(species|parameter|pollutant|variable|component|element|compound|analyte|ion)([ _]?name)?"
VALUE = r"value|conc(entration)?\.?|result|(sample[ _])?measurement"
UNCERTAINTY = r"unc(?:ert(?:ainty)?)?\.?|err(?:or)?|sigma"
UNIT = r"units?([ _]of[ _]measure)?"


def long_columns(source: Source, table: TableLayout) -> tuple[int, int] | None:
    """The columns of names and of values, if the table is in long form."""
    settings = source.settings
    found = []
    for named, pattern in ((settings.species_column, SPECIES), (settings.value_column, VALUE)):
        found.append(table.find(named) if named else _column(table, pattern))
        if named and found[-1] is None:
            raise source.error(table.line, f"no column '{named}'; {nearest(named, table.names)}")
    species, value = found
    if species is None or value is None:
        if settings.species_column or settings.value_column:
            raise source.error(table.line, "a table in long form needs 'species_column' and 'value_column'")
        return None
    is_long = settings.species_column or holds_text(table.grid.texts(species), table.grid.mark)
    return (species, value) if is_long else None


def _column(table: TableLayout, pattern: str) -> int | None:
    names = map(normalised, table.names)
    return next((i for i, name in enumerate(names) if re.fullmatch(pattern, name, re.IGNORECASE)), None)


def long_rows(source: Source, table: TableLayout, species: int, value: int) -> Rows:
    settings, spellings = source.settings, dict[str, str]()
    for row in table.grid.rows:
        if reason := table.grid.wrong_width(row):
            source.problems.append(Problem(row.line, reason))
    whole = [row for row in table.grid.rows if not table.grid.wrong_width(row) and row.cells[species]]
    table = replace(table, grid=replace(table.grid, rows=whole))
    grid, series = table.grid, defaultdict(list)
    ours = {text: name_and_unit(text, settings.rename) for text in set(grid.texts(species))}
    for i, text in enumerate(grid.texts(species)):
        name = text if ours[text] == split_any_unit(text) else ours[text][0]
        series[spellings.setdefault(meaning(name), name)].append(i)
        check_width(source.path, whole[i].line, len(series))
    stated = _column(table, UNIT)
    units = [""] * len(whole) if stated is None else grid.texts(stated)
    units = [
        our_unit(unit, settings.rename) or normalised(unit) or ours[row.cells[species]][1] or ""
        for unit, row in zip(units, whole, strict=True)
    ]
    factors, own_unit = _factors(source, table, value, units)
    spare = [name for name, rows in series.items() if np.isnan(factors[rows]).all()]
    chosen = {
        name: list(series.values())[at] for name, at in source.choose(table.line, list(series), spare).items()
    }
    unread = {
        name: "" if units[rows[0]] else table.unread[value] or split_bracket(whole[rows[0]].cells[species])[1]
        for name, rows in chosen.items()
        if settings.is_species(name) or name == settings.mass
    }
    check_concentrations(source, table.line, unread)

    error, flag = _column(table, UNCERTAINTY), _column(table, table_flags.HEADING)
    numbers, below, bad = grid.cells([value] if error is None else [value, error])
    for i in chosen.get(settings.wind_direction or "", ()):
        if (i, 0) in bad:
            numbers[i, 0] = compass_degrees(whole[i].cells[value], settings.rename)
    source.problems += [Problem(whole[i].line, f"in part: {text}") for (i, j), text in bad.items() if j]
    verdicts, limited = (
        ({}, False) if flag is None else table_flags.read_flags(source, table.names[flag], grid.texts(flag))
    )
    verdicts |= {i: rejected(text) for (i, j), text in bad.items() if not j and np.isnan(numbers[i, 0])}
    below = below[:, 0] | limited
    if settings.blank == "below_limit":
        blank = np.array([text in BLANK for text in grid.texts(value)], dtype=bool)
    else:
        blank = np.zeros(len(whole), bool)
    for name, rows in chosen.items():
        if not (settings.is_species(name) or name == settings.mass):
            factors[rows], blank[rows] = 1, False
        if name == settings.wind_speed:
            factors[rows] = [wind_factor(units[row]) for row in rows]
    verdicts |= {
        i: rejected("its unit is no concentration") for i in np.flatnonzero(np.isnan(factors)).tolist()
    }

    stamps, ends = table.stamps(source)
    samples, cells = _samples(source, table, stamps, ends, list(chosen.values()))
    check_cells(source.path, len(samples) * len(chosen))
    picks = np.full((len(samples), len(chosen)), -1)
    picks[tuple(np.array(list(cells), int).reshape(-1, 2).T)] = list(cells.values())

    def spread(column: np.ndarray, otherwise: float) -> np.ndarray:
        return np.append(column, otherwise)[picks]

    values, below = spread(numbers[:, 0] * factors, np.nan), spread(below, False)
    is_species = np.array([settings.is_species(name) for name in chosen], dtype=bool)
    below |= spread(blank, False) & (is_species & (below | ~np.isnan(values))).any(axis=1, keepdims=True)
    errors = None if error is None else table.errors(source, (value, error), numbers, factors)
    firsts = np.where(picks < 0, len(whole), picks).min(axis=1, initial=len(whole))
    return Rows(
        names=list(chosen),
        lines=[whole[i].line for i in firsts.tolist()],
        stamps=[datetime_of(start) for start, _ in samples],
        values=values,
        uncertainty=None if errors is None else spread(errors, np.nan),
        below_limit=below,
        lengths=np.array([length for _, length in samples]) if table.times.end else None,
        stamp="start" if table.times.end else None,
        cell_verdicts={cell: verdicts[i] for cell, i in cells.items() if i in verdicts},
        own_unit=own_unit,
        by_clock=need_a_clock(stamps),
    )


def _factors(source: Source, table: TableLayout, value: int, texts: list[str]) -> tuple[Vector, bool]:
    """Each row's factor to µg/m³, by the unit that it states or else by `unit`, and whether any states one.

    The factor is NaN if the unit is not one of concentration.
    """
    default = table.units[value] or source.settings.unit
    factors = {
        text: TO_MICROGRAMS.get(plain_unit(text.replace("−", "-") or default), np.nan) for text in set(texts)
    }
    if table.units[value] or all(texts):
        source.stated["unit"] = "ug/m3"
    return np.array([factors[text] for text in texts]), bool(table.units[value] or any(texts))


def _samples(
    source: Source,
    table: TableLayout,
    stamps: list[datetime | str],
    ends: list[datetime | str],
    series: list[list[int]],
) -> tuple[list[tuple[Seconds, Seconds]], dict[tuple[int, int], int]]:
    """Each sample's UTC stamp and length, and the row of each (sample, species)."""
    samples: dict[tuple[Seconds, Seconds], int] = {}
    cells: dict[tuple[int, int], int] = {}
    rows, repeats = table.grid.rows, []
    for j, own in enumerate(series):  # each species is a series of its own, through the autumn hour too
        starts = [stamps[i] for i in own]
        lengths = [Seconds(0)] * len(own)
        if ends:
            lengths = lengths_between(source, starts, [ends[i] for i in own]).tolist()
        for i, time, length in zip(
            own, to_utc(starts, zone(source.settings.clock)).seconds, lengths, strict=True
        ):
            if isinstance(time, str):
                source.problems.append(Problem(rows[i].line, time))
                continue
            cell = samples.setdefault((time, length), len(samples)), j
            if cell in cells and rows[cells[cell]].cells != rows[i].cells:
                reason = f"line {rows[i].line} has the same time and species, and replaces it"
                repeats.append(Problem(rows[cells[cell]].line, reason))
            cells[cell] = i
    source.report_repeats(repeats, len(cells))
    return list(samples), cells
