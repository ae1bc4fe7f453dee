"""Small files that stand for huge ones."""

import zipfile
from datetime import datetime, timedelta
from io import BytesIO

import h5netcdf
import numpy as np
from openpyxl import Workbook

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
SHEET, STRINGS, STYLES = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/styles.xml"
HEADER = '<row r="1"><c r="A1" t="str"><v>time</v></c><c r="B1" t="str"><v>Fe</v></c></row>'


def hourly_rows(count, after=""):
    """Rows under `HEADER`. Each ends with `after`, in which {} is its number."""
    for row in range(2, count + 2):
        time = datetime(2000, 1, 1) + timedelta(hours=row)
        cells = f'<c r="A{row}" t="str"><v>{time}</v></c><c r="B{row}"><v>{row % 7}.5</v></c>'
        yield f'<row r="{row}">{cells}{after.format(row)}</row>'


def write_workbook(path, rows=(), dimension="", parts=None):
    """`rows` are XML, and `parts` take the place of an empty workbook's."""
    Workbook().save(empty := BytesIO())
    with zipfile.ZipFile(empty) as book:
        own = {name: book.read(name) for name in book.namelist()}
    if STRINGS in (parts or {}):
        kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
        listed = f'<Override PartName="/{STRINGS}" ContentType="{kind}"/></Types>'
        own["[Content_Types].xml"] = own["[Content_Types].xml"].replace(b"</Types>", listed.encode())
    stated = f'<dimension ref="{dimension}"/>' if dimension else ""
    own[SHEET] = f"<worksheet {MAIN}>{stated}<sheetData>{HEADER}{''.join(rows)}</sheetData></worksheet>"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name, content in (own | (parts or {})).items():
            book.writestr(name, content)


def write_far_formatting(path, rows=200_000):
    write_workbook(path, hourly_rows(rows, '<c r="XFD{}" s="0"/>'))


def write_netcdf(path, times=200_000_000, chunk=1000, species=1, other=None):
    """No value is written. `other` is the shape of one more variable."""
    with h5netcdf.File(path, "w") as file:
        file.dimensions["time"] = None
        file.resize_dimension("time", times)
        for name in ("time", "sulfate", *(f"s{each}" for each in range(1, species))):
            variable = file.create_variable(name, ("time",), np.float64, chunks=(chunk,), compression="gzip")
            variable.attrs["units"] = "seconds since 2023-04-20" if name == "time" else "ug/m^3"
        if other:
            names = [f"axis{each}" for each in range(len(other))]
            file.dimensions.update(dict(zip(names, other, strict=True)))
            file.create_variable("lat", names, np.float32, chunks=tuple(min(each, chunk) for each in other))
