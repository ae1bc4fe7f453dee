"""The cells of an Excel workbook, as the text that a CSV file would hold."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile

from aerosource.errors import InputError, nearest
from aerosource.readers.parsing.workbook_limits import Extent, checked_extent
from aerosource.text import check_size, check_width, within_reach

if TYPE_CHECKING:
    from openpyxl import Workbook

_DAY_ZERO = datetime(1899, 12, 31)  # 24:00 in a cell for a time of day comes as the day after this


def is_workbook(path: Path) -> bool:
    if path.suffix.lower() in (".xls", ".xlsb", ".ods"):
        raise InputError(f"{path}: this kind of workbook cannot be read; save it as .xlsx or CSV")
    return path.suffix.lower() in (".xlsx", ".xlsm")


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as (book, _):
        return [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]


def workbook_rows(path: Path, sheet: str) -> Iterator[list[str]]:
    """A formula gives the value that was saved with it."""
    with _opened(path) as (book, extent):
        if sheet not in book.sheetnames:
            raise InputError(f"{path} has no sheet '{sheet}'; {nearest(sheet, book.sheetnames)}")
        characters = 0
        # Not by the sheet's own dimensions, which some programs state wrongly.
        rows = book[sheet].iter_rows(1, extent.rows, 1, extent.columns, values_only=True)
        for line, row in enumerate(rows, start=1):
            cells: list[str] = []
            left = len(row) - row.count(None)
            for cell in row:
                if not left:
                    break
                left -= cell is not None
                cells.append(_text(cell))
            check_width(path, line, len(cells))
            characters += sum(map(len, cells))  # any number of cells may share one long text
            check_size(path, characters)
            yield cells


@contextmanager
def _opened(path: Path) -> Iterator[tuple["Workbook", Extent]]:
    with within_reach(path), warnings.catch_warnings(action="ignore"):
        content = path.read_bytes()
        try:
            yield _loaded(path, content)
        except InputError:
            raise
        except Exception as error:  # damage shows as the error of whichever parser meets it
            raise InputError(
                f"{path}: this is not a complete Excel workbook; save or copy it again ({error!s:.100})"
            ) from None


@lru_cache(maxsize=1)  # a workbook is asked for its sheets, then for the start of each, and then for one
def _loaded(path: Path, content: bytes) -> tuple["Workbook", Extent]:
    from openpyxl import load_workbook  # it takes a while, and most stations have no workbook

    extent = checked_extent(path, ZipFile(BytesIO(content)), len(content))
    return load_workbook(BytesIO(content), read_only=True, data_only=True, keep_links=False), extent


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return _on_one_line(cell)
    if isinstance(cell, time):
        cell = datetime.combine(_DAY_ZERO, cell)
    if isinstance(cell, datetime):
        moment = (cell + timedelta(seconds=0.5)).replace(microsecond=0)
        if moment.year > 1900:
            return str(moment).removesuffix(" 00:00:00")
        cell = moment - _DAY_ZERO
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return "" if cell is None else str(cell)


@lru_cache(maxsize=1024)  # many cells share one text
def _on_one_line(text: str) -> str:
    return " ".join(text.split())
