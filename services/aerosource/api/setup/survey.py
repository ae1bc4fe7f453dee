"""Find out what a file is and what it holds, before there are any settings."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from aerosource.config import InstrumentSettings
from aerosource.config.formats import FORMAT_KEYS, keys_of
from aerosource.errors import InputError
from aerosource.readers.formats import DoubtfulDatesError, read_rows, recognise
from aerosource.readers.formats.table_times import SeveralTimesError
from aerosource.readers.parsing.sheet import data_sheets, only_sheet
from aerosource.readers.parsing.workbook import is_workbook, sheet_names, workbook_rows
from aerosource.readers.source import Rows, Source
from aerosource.text import read_head
from aerosource_models.arrays import Mask

ROWS_RECOGNISED = 50  # of a workbook
_ANY = {"stamp": "start", "unit": "ug/m3", "interval": "1h"}  # for the keys that a format needs


class EmptyFileError(InputError):
    """The file holds no sample. The instrument may have only just begun it."""


@dataclass(frozen=True)
class Survey:
    """What one sample file holds.

    `keys` are the settings without which it cannot be read; `guessed` gives the reason for those in doubt.
    `offered`, `units` and `stated` are as in `Source`. `medians` are of a table's columns, as written, and
    `present` marks the rows in which each has a value.
    """

    path: Path
    keys: dict[str, Any]
    guessed: dict[str, str]
    offered: dict[str, bool]
    units: dict[str, str]
    stated: dict[str, object]
    stamps: list[datetime]
    states_lengths: bool
    medians: dict[str, float]
    present: dict[str, Mask]


def survey(path: Path, given: dict[str, Any]) -> Survey:
    """`given` holds the keys that the user has given. Those that its format does not take are ignored.

    Of a workbook, the sheet that is given is surveyed, or else the only sheet of data that can be read.
    """
    named, given = given.get("sheet"), {key: value for key, value in given.items() if key != "sheet"}
    if not is_workbook(path):
        return _survey(path, {"format": recognise(read_head(path, given.get("encoding", "utf-8"))), **given})
    errors: list[InputError] = []
    found: dict[str, Survey] = {}
    sheets = sheet_names(path)
    for sheet in [named] if named else data_sheets(path) or sheets:
        rows = zip(range(ROWS_RECOGNISED), workbook_rows(path, sheet), strict=False)
        keys = {"format": recognise("\n".join(",".join(cells) for _, cells in rows)), **given}
        try:
            found[sheet] = _survey(path, keys | {"sheet": sheet} if len(sheets) > 1 else keys)
        except InputError as error:
            errors.append(error)
    if only := only_sheet(path, list(found), "`sheet`"):
        return found[only]
    raise errors[0] if errors else InputError(f"{path}: it has no sheet")


def _survey(path: Path, keys: dict[str, Any]) -> Survey:
    guessed: dict[str, str] = {}
    takes = keys_of(keys["format"])
    assert takes
    keys = {key: value for key, value in keys.items() if key not in FORMAT_KEYS - takes.takes}
    while True:
        try:
            source, tables = _read(path, keys)
            if keys["format"] == "table":  # as tracers, columns may have any unit
                tables = _read(path, keys | {"tracers": list(source.offered)})[1]
            break
        except DoubtfulDatesError as error:
            if "date_order" in keys or "the day or the month first" not in str(error):
                raise
            keys["date_order"] = "day_first"
            guessed["date_order"] = "the dates could have the month first too"
        except SeveralTimesError as error:
            if "time_column" in keys:
                raise
            doubts = {name: _doubt_of_times(path, keys | {"time_column": name}) for name in error.names}
            keys["time_column"] = min(doubts, key=doubts.__getitem__)
            if doubts[keys["time_column"]][0]:
                guessed["time_column"] = "several columns hold times"
    stamps = [stamp for rows in tables for stamp in rows.stamps if isinstance(stamp, datetime)]
    if not stamps:
        raise EmptyFileError(f"{path}: it holds no sample with a time")
    medians = {
        name: float(np.nanmedian(column))
        for rows in tables
        for name, column in zip(rows.names, rows.values.T, strict=True)
        if not np.isnan(column).all()
    }
    present = {
        name: np.concatenate([_has_value(rows, name) for rows in tables])
        for name in {name for rows in tables for name in rows.names}
    }
    states_lengths = all(rows.lengths is not None for rows in tables)
    return Survey(
        path,
        keys,
        guessed,
        source.offered,
        source.units,
        source.stated,
        stamps,
        states_lengths,
        medians,
        present,
    )


def _has_value(rows: Rows, name: str) -> Mask:
    if name not in rows.names:
        return np.zeros(len(rows.lines), bool)
    column = list(rows.names).index(name)
    return ~np.isnan(rows.values[:, column]) | (rows.below_limit is not None and rows.below_limit[:, column])


def _doubt_of_times(path: Path, keys: dict[str, Any]) -> tuple[bool, bool, bool]:
    """Least for UTC, which no summer time repeats; then for another stated clock; then for a start."""
    try:
        stated = _read(path, {"date_order": "day_first"} | keys)[0].stated
    except InputError:
        return True, True, True
    return stated.get("clock") != "UTC", "clock" not in stated, stated.get("stamp") == "end"


def _read(path: Path, keys: dict[str, Any]) -> tuple[Source, list[Rows]]:
    known = keys_of(keys["format"])
    assert known
    needed = {key: _ANY[key] for key in known.needs}
    settings = InstrumentSettings.model_validate(
        {"files": "*", "clock": "UTC", "species": [], **needed, **keys}
    )
    source = Source(path, settings)
    return source, read_rows(source)
