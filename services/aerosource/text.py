"""Read a user's text file, within limits that no instrument comes near."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from aerosource.errors import InputError

LARGEST_FILE = 256 * 2**20  # bytes
LONGEST_LINE = 1_000_000  # characters
MOST_LINES = 2_000_000
MOST_COLUMNS = 5000
MOST_CELLS = 10_000_000  # of a table; a larger file may have one for each of its bytes
HEAD_LINES = 100  # lines that are read before the whole file is checked against the limits
HEAD = 10_000  # characters from which a format is recognised


class UnreadableFileError(InputError):
    """The file cannot be opened or read. Its content is not at fault, so a later attempt may succeed."""


@contextmanager
def within_reach(path: Path) -> Iterator[None]:
    """Refuse a file that is too large, and explain one that cannot be read."""
    try:
        check_size(path, path.stat().st_size)
        yield
    except OSError as error:
        raise UnreadableFileError(f"{path}: {error.strerror or error}") from None


def check_size(path: Path, size: int) -> None:
    if size > LARGEST_FILE:
        raise InputError(f"{path}: larger than the limit of {LARGEST_FILE // 2**20} MB; split the file")


def check_length(path: Path, count: int, of: str = "lines") -> None:
    if count > MOST_LINES:
        raise InputError(f"{path}: more than the limit of {MOST_LINES:,} {of}; split the file")


def check_cells(path: Path, cells: int) -> None:
    """Refuse a table that would take far more memory than its file, as its cells are mostly not there."""
    if cells > MOST_CELLS and cells > path.stat().st_size:
        raise InputError(
            f"{path}: it stands for {cells:,} cells, which is more than the limit of {MOST_CELLS:,} and more "
            "than one for each of its bytes; leave out the empty columns, or split the file"
        )


def check_width(path: Path, line: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{path}, line {line}: {columns:,} columns are more than the limit of {MOST_COLUMNS:,}; "
            "a table has a row for each sample, and a column for each species"
        )


def read_text(path: Path, encoding: str = "utf-8") -> str:
    with _opened(path, encoding, "strict") as file:
        return file.read().removeprefix("\ufeff")


def read_head(path: Path, encoding: str) -> str:
    """Enough of the start of any file to tell its format by."""
    with _opened(path, encoding, "replace") as file:
        return file.read(HEAD)


def read_lines(path: Path, encoding: str, errors: str = "strict") -> Iterator[str]:
    """The lines of a data file, with their ends. A file past a limit is refused soon after its header."""
    with _opened(path, encoding, errors) as file:
        for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), ""), 1):
            if number == HEAD_LINES or len(line) > LONGEST_LINE:
                with _opened(path, encoding, errors) as again:
                    _check_lines(path, again)
            yield line.removeprefix("\ufeff")  # on any line, as files get pasted together


@contextmanager
def _opened(path: Path, encoding: str, errors: str) -> Iterator[TextIO]:
    try:
        with within_reach(path), path.open(encoding=encoding, errors=errors) as file:
            yield file
    except UnicodeError:
        if path.suffix.lower() in (".gz", ".zip", ".bz2", ".xz"):
            raise InputError(f"{path}: a compressed file is not read; unpack it first") from None
        raise InputError(
            f"{path}: this is not {encoding} text; save it as UTF-8, "
            "or for a data file set 'encoding' (cp1252, utf-16, ...)"
        ) from None
    except LookupError:
        raise InputError(f"'{encoding}' is not a text encoding; try 'utf-8', 'cp1252' or 'utf-16'") from None


def _check_lines(path: Path, file: TextIO) -> None:
    lines = carried = 0
    while block := file.read(LONGEST_LINE):
        first, last = block.find("\n"), block.rfind("\n")
        carried += len(block) if first < 0 else first
        if carried > LONGEST_LINE:
            raise InputError(
                f"{path}, line {lines + 1}: longer than the limit of {LONGEST_LINE:,} characters"
            )
        if first >= 0:
            carried, lines = len(block) - last - 1, lines + block.count("\n")
        check_length(path, lines)
