"""Write users' files whole, with their text kept as text."""

import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO, TextIO

from aerosource.errors import InputError
from aerosource.outputs.file_formats import SQLITE, FileFormat, format_of, names_a_file

if TYPE_CHECKING:
    import xarray as xr

STANDARD_OUTPUT = Path("-"), Path("/dev/stdout"), Path("/dev/fd/1")
_DESCRIPTORS = Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")  # folders of what is already open
_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"


def inert(text: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def without_guard(text: str) -> str:
    """The text that `inert` was given."""
    return text[1:] if text[:1] == "'" and text[1:].startswith(_FORMULA_STARTS) else text


class UnwritableError(InputError):
    """A file cannot be written. `cause` says why."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: cannot be written: {cause}")
        self.cause = cause


def check_file(path: Path, *formats: FileFormat) -> None:
    """Refuse, before the work, a name that asks for none of `formats`, or a place that cannot be written."""
    chosen = format_of(path, formats)
    with _explained(path):
        if path.is_dir():
            raise UnwritableError(path, "it is a folder; name a file in it")
        if not _is_stream(path):
            _check_access(path, path.resolve().parent)
        elif chosen is SQLITE:
            raise UnwritableError(path, "a store needs a file, and not a pipe or a device")


def check_folder(folder: Path) -> None:
    """The same for a folder of files."""
    with _explained(folder):
        if not folder.is_dir() and (names_a_file(folder) or _is_stream(folder)):
            raise InputError(f"{folder} is the name of a file, but several are written; name a folder", "out")
        _check_access(folder, folder.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """As `replacing_bytes`, for UTF-8 text."""
    with replacing_bytes(path) as raw, io.TextIOWrapper(raw, encoding="utf-8", newline="") as file:
        yield file


@contextmanager
def replacing_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is complete. A pipe or a device is just written."""
    with _explained(path):
        if path in STANDARD_OUTPUT:
            with open(1, "wb", closefd=False) as file:
                yield file
        elif _is_stream(path):
            with path.open("ab") as file:
                yield file
        else:
            target = path.resolve()
            draft = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.part")
            try:
                draft.parent.mkdir(parents=True, exist_ok=True)
                with draft.open("xb") as file:
                    yield file
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())  # a network's disk may say only now that it is full
                _put_in_place(draft, target)
            finally:
                with suppress(OSError):
                    draft.unlink()


@contextmanager
def replacing_together(folder: Path) -> Iterator[Path]:
    """Where to write files that belong together. None reaches `folder` until all are complete."""
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".part", ".", folder) as drafts:
            yield Path(drafts)
            for draft in [each for each in Path(drafts).rglob("*") if each.is_file()]:
                target = (folder / draft.relative_to(drafts)).resolve()
                target.parent.mkdir(parents=True, exist_ok=True)
                _put_in_place(draft, target)


def write_dataset(path: Path, dataset: "xr.Dataset | xr.DataTree") -> None:
    """Write netCDF-4. It is made in memory, as HDF5 crashes the process if a write of its own fails."""
    content = dataset.to_netcdf(engine="h5netcdf")
    with replacing_bytes(path) as file:
        file.write(content)


def _put_in_place(draft: Path, target: Path) -> None:
    with suppress(OSError):  # there is no older file, or its disk has no permissions
        shutil.copymode(target, draft)
    draft.replace(target)


def _is_stream(path: Path) -> bool:
    if path in STANDARD_OUTPUT:
        return True
    return path.exists() and (path.parent in _DESCRIPTORS or not path.is_file())


def _check_access(path: Path, folder: Path) -> None:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir():
        raise UnwritableError(path, f"{nearest} is a file, and not a folder")
    if not os.access(nearest, os.W_OK):
        raise UnwritableError(path, f"the folder {nearest} is read-only for this user")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnwritableError as error:  # of a draft
        raise UnwritableError(path, error.cause) from None
    except OSError as error:
        raise UnwritableError(path, error.strerror or str(error)) from None
