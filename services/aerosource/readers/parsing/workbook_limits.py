"""Measure a workbook before it is loaded. A small file can stand for billions of cells."""

from copy import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from aerosource.errors import InputError
from aerosource.text import MOST_LINES, check_length, check_size, check_width

MOST_UNPACKING = 100  # times the file's size; chosen. Tables of numbers unpack 3 to 15 times
SMALL = 16 * 2**20  # bytes, up to which a workbook may unpack any number of times
MOST_SPANNED = 500_000_000  # cells, empty ones too; chosen: three years of hours, formatted out to XFD
EXCEL_COLUMNS = 16_384
MOST_ENTRIES = 500_000  # of a list that is loaded whole; enough for Excel's own limit of 65,490 styles
# What each part lists, and how many XML elements it may have, by its root. A shared text takes two or more.
_LISTS = {
    "sst": ("shared texts", 2 * MOST_LINES),
    "styleSheet": ("styles", MOST_ENTRIES),
    "workbook": ("sheets and names", MOST_ENTRIES),
    "Relationships": ("links", MOST_ENTRIES),
    "Types": ("parts", MOST_ENTRIES),
}
_BLOCK = 2**20  # bytes


@dataclass
class Extent:
    """The last row and the last column that hold a value in any sheet. Formatting alone does not count."""

    rows: int = 1
    columns: int = 1


def checked_extent(path: Path, archive: ZipFile, size: int) -> Extent:
    """Return how far the values of a workbook of `size` bytes reach, or refuse it if it is past a limit."""
    unpacked = sum(part.file_size for part in archive.infolist())
    check_size(path, unpacked)
    if unpacked > max(SMALL, MOST_UNPACKING * size):
        raise InputError(
            f"{path}: it unpacks to more than the limit of {MOST_UNPACKING} times its size; "
            "copy the table to a new workbook, or save it as CSV"
        )
    scan = _Scan(path)
    for part in archive.infolist():
        scan.read(archive, part)
    scan.check_span(scan.extent.rows * scan.extent.columns)
    return scan.extent


class _Scan:
    """One pass through the XML, which builds nothing, and stops at the first limit that is passed."""

    def __init__(self, path: Path) -> None:
        self.extent = Extent()
        self._path = path
        self._spanned = self._row = self._column = self._cells = self._entries = 0
        self._list, self._has_entities = ("", 0), False
        self._parser = expat.ParserCreate()
        self._local = cache(lambda tag: tag.rpartition(":")[2])

    def read(self, archive: ZipFile, part: ZipInfo) -> None:
        if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise BadZipFile("it is packed in a way that Excel does not use")
        parser = self._parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EntityDeclHandler = self._root, self._entity
        self._row = self._column = self._cells = self._entries = 0
        self._has_entities = False
        longer = copy(part)
        longer.file_size += 1  # so that a part which understates its size fails its checksum
        with archive.open(longer) as content:
            while block := content.read(_BLOCK):
                try:
                    if parser.StartElementHandler is not None:
                        parser.Parse(block)
                except expat.ExpatError:
                    if parser.StartElementHandler in (self._in_sheet, self._in_list):
                        raise
                    parser.StartElementHandler = None  # a picture, or another part that is never loaded

    def check_span(self, cells: int) -> None:
        if cells > MOST_SPANNED:
            raise InputError(
                f"{self._path}: its rows span more than the limit of {MOST_SPANNED:,} cells, with the empty "
                "ones; delete the columns to the right of the table, or save it as CSV"
            )

    def _entity(self, *_: object) -> None:
        self._has_entities = True

    def _root(self, tag: str, _: dict[str, str]) -> None:
        if (root := self._local(tag)) in _LISTS:
            self._list, self._parser.StartElementHandler = _LISTS[root], self._in_list
        else:  # other parts, such as charts and pivot tables, are never loaded
            self._parser.StartElementHandler = self._in_sheet if root == "worksheet" else None
        if self._has_entities and self._parser.StartElementHandler:
            raise BadZipFile("it declares XML entities, which can stand for any amount of text")

    def _in_list(self, *_: object) -> None:
        self._entries += 1
        if self._entries > self._list[1]:
            raise InputError(
                f"{self._path}: its {self._list[0]} take more than the limit of {self._list[1]:,} entries; "
                "copy the table to a new workbook, or save it as CSV"
            )

    def _in_sheet(self, tag: str, attributes: dict[str, str]) -> None:
        """A row or a cell that does not state its place follows the one before."""
        name = self._local(tag)
        if name == "c":
            place = attributes.get("r")
            self._column = _column_number(place.rstrip("0123456789")) if place else self._column + 1
            self._cells += 1
            if self._cells > EXCEL_COLUMNS:
                check_width(self._path, self._row, self._cells)
        elif name in ("v", "is"):
            if self._column > self.extent.columns:
                self.extent.columns = self._column
            if self._row > self.extent.rows:
                self.extent.rows = self._row
        elif name == "row":
            self._spanned += self._column
            self._row = int(float(attributes.get("r", self._row + 1)))
            self._column = self._cells = 0
            self.check_span(self._spanned)
            check_length(self._path, self._row)


@cache
def _column_number(letters: str) -> int:
    from openpyxl.utils import column_index_from_string

    return column_index_from_string(letters)
