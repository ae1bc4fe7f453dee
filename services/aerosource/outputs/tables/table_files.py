"""A table as a file, in the format that its name asks for. Users' text stays text in a spreadsheet."""

import gzip
import io
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import gettempdir
from typing import Any, TextIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd

from aerosource.errors import InputError
from aerosource.outputs.file_formats import GZIPPED_CSV, GZIPPED_TSV, TABLE_FORMATS, TSV, WORKBOOK, format_of
from aerosource.outputs.files import UnwritableError, inert, replacing_bytes
from aerosource.times import ISO_FORMAT

EXCEL_ROWS = 1_048_576  # of a sheet, with its header
_EXCEL_TIME = 'yyyy-mm-dd hh:mm:ss "UTC"'  # Excel's times have no zone, so each cell shows it
_TIME_WIDTH = 24  # characters; in a narrower column Excel shows ####
_NOT_IN_XML = re.compile("[\\x00-\\x08\\x0b\\x0c\\x0e-\\x1f\\ud800-\\udfff\\ufffe\\uffff]")


def write_rows(
    path: Path, title: str, columns: Sequence[str], parts: Iterable[pd.DataFrame], digits: str
) -> int:
    """Write the parts of a table under one header, and return the number of rows.

    Parameters
    ----------
    path
        The file. Its name chooses among `TABLE_FORMATS`.
    title
        The name of a workbook's sheet.
    columns, parts
        The header, and tables with those columns.
    digits
        The format to which numbers are rounded, such as "%.6g".
    """
    chosen = format_of(path, TABLE_FORMATS)
    if chosen is WORKBOOK:
        return _write_workbook(path, title, columns, parts, digits)
    packed = chosen in (GZIPPED_CSV, GZIPPED_TSV)
    with (
        replacing_bytes(path) as raw,
        gzip.GzipFile("", "wb", 6, raw, mtime=0) if packed else nullcontext(raw) as content,
        io.TextIOWrapper(content, encoding="utf-8", newline="") as file,
    ):
        return write_text(file, columns, parts, digits, "\t" if chosen in (TSV, GZIPPED_TSV) else ",")


def write_text(
    file: TextIO, columns: Sequence[str], parts: Iterable[pd.DataFrame], digits: str, separator: str = ","
) -> int:
    """As `write_rows`, to an open file of delimited text."""
    rows = 0
    file.write(separator.join(columns) + "\n")
    for part in parts:
        table = part[list(columns)]
        for column in table.select_dtypes(exclude=["number", "datetimetz"]):
            table[column] = table[column].map({text: inert(text) for text in table[column].unique()})
        for column in table.select_dtypes([np.float32, np.float64]):  # `float_format` takes twice as long
            table[column] = table[column].map(digits.__mod__, na_action="ignore")
        table.to_csv(
            file, sep=separator, header=False, index=False, lineterminator="\n", date_format=ISO_FORMAT
        )
        rows += len(table)
    return rows


def _write_workbook(
    path: Path, title: str, columns: Sequence[str], parts: Iterable[pd.DataFrame], digits: str
) -> int:
    from openpyxl import Workbook  # it takes a while
    from openpyxl.utils import get_column_letter
    from openpyxl.writer.excel import ExcelWriter

    tables, rows = [], 0
    for part in parts:  # counting is much quicker than writing, so it comes first
        tables.append(part[list(columns)])
        rows += len(part)
        if rows >= EXCEL_ROWS:
            raise InputError(
                f"{path}: the table has more than the {EXCEL_ROWS:,} rows that Excel holds; "
                "choose a shorter period or fewer stations, or end the name in .csv or .csv.gz",
                "out",
            )
    book = Workbook(write_only=True)
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "A2"
    for name in tables[0].select_dtypes("datetimetz") if tables else ():
        sheet.column_dimensions[get_column_letter(columns.index(name) + 1)].width = _TIME_WIDTH
    try:
        sheet.append(columns)
        for table in tables:
            for row in table.itertuples(index=False, name=None):
                sheet.append([_cell(sheet, value, digits) for value in row])
        sheet.close()
    except OSError as error:
        with suppress(Exception):  # left open, it would report the same error again when it is collected
            sheet.close()
        raise UnwritableError(path, f"{error.strerror}, in {gettempdir()}, where its sheet is made") from None
    # `book.save` would leave its archive open after an error.
    with replacing_bytes(path) as file, ZipFile(file, "w", ZIP_DEFLATED) as archive:
        ExcelWriter(book, archive).write_data()
    return rows


def _cell(sheet: Any, value: Any, digits: str) -> object:
    """What openpyxl is given for a value. Left to itself, it takes "=1+1" for a formula."""
    if value == "" if isinstance(value, str) else pd.isna(value):
        return None
    if isinstance(value, float):
        return float(digits % value) if math.isfinite(value) else str(value)
    if isinstance(value, str):
        value = _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", value)
        if inert(value) == value and not value.startswith("#"):
            return value
    elif not isinstance(value, pd.Timestamp):
        return value.item() if isinstance(value, np.generic) else value

    from openpyxl.cell import WriteOnlyCell

    if isinstance(value, str):
        cell = WriteOnlyCell(sheet, value)
        cell.data_type, cell.quotePrefix = "s", True  # the prefix keeps it text when it is edited
    else:
        cell = WriteOnlyCell(sheet, value.tz_convert(None).to_pydatetime())
        cell.number_format = _EXCEL_TIME
    return cell
