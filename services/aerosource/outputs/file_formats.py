"""The format that the name of an output asks for. A file holds what its name says, or is refused."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aerosource.errors import InputError
from aerosource.phrases import listed


@dataclass(frozen=True)
class FileFormat:
    """A format that is written. Messages give its `name` and the first of its `suffixes`."""

    name: str
    suffixes: tuple[str, ...]


CSV = FileFormat("CSV", (".csv", ".txt", ".dat"))
TSV = FileFormat("tab-separated text", (".tsv", ".tab"))
GZIPPED_CSV = FileFormat("compressed CSV", (".csv.gz", ".txt.gz", ".dat.gz", ".gz"))
GZIPPED_TSV = FileFormat("compressed tab-separated text", (".tsv.gz", ".tab.gz"))
WORKBOOK = FileFormat("an Excel workbook", (".xlsx",))
NETCDF = FileFormat("netCDF", (".nc", ".nc4"))
HTML = FileFormat("HTML", (".html", ".htm"))
PDF = FileFormat("PDF", (".pdf",))
JSON = FileFormat("JSON", (".json", ".txt"))
JSON_LINES = FileFormat("JSON lines", (".jsonl", ".ndjson", ".txt"))
TOML = FileFormat("TOML", (".toml", ".conf", ".cfg", ".txt"))
SQLITE = FileFormat("an SQLite file", (".db", ".sqlite", ".sqlite3", ".backup"))
TABLE_FORMATS = CSV, TSV, GZIPPED_CSV, GZIPPED_TSV, WORKBOOK

# Neither a date nor the random end of a temporary name is a suffix. In x.csv.tmp, it is .csv.
_SUFFIX = re.compile(r"((\.[a-z]{2,5})?\.gz|\.[a-z][a-z\d]{0,7}|\.7z)$")
_UNFINISHED = re.compile(r"\.(tmp|part|new|bak|out)$")
_OF_FILES = {
    *(
        suffix
        for each in (*TABLE_FORMATS, NETCDF, HTML, PDF, JSON, JSON_LINES, TOML, SQLITE)
        for suffix in each.suffixes
    ),
    *(".xls", ".ods", ".docx", ".png", ".svg", ".parquet", ".zip", ".tar", ".tar.gz", ".tgz"),
}


def format_of(path: Path, formats: Sequence[FileFormat]) -> FileFormat:
    """Return the one of `formats` that the name asks for, in any letter case: the first if it has no suffix.

    Raises
    ------
    InputError
        If it asks for another. The message lists those that are possible.
    """
    if not (suffix := _suffix(path)):
        return formats[0]
    for each in formats:
        if suffix in each.suffixes:
            return each
    possible = listed([f"{each.suffixes[0]} for {each.name}" for each in formats], "or")
    raise InputError(f"{path}: this cannot be written as {suffix}; end the name in {possible}", "out")


def names_a_file(path: Path) -> bool:
    """Whether the name is that of a well-known kind of file, and so would mislead as a folder's."""
    return _suffix(path) in _OF_FILES


def _suffix(path: Path) -> str:
    found = _SUFFIX.search(_UNFINISHED.sub("", path.name.lower()), 1)
    return found[0] if found else ""
