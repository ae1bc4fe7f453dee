"""Freeze the tables of a release as bytes, and give the same bytes back."""

import gzip
import zlib
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import get_args

import pandas as pd

from aerosource.errors import InputError
from aerosource.outputs.files import replacing_bytes, without_guard
from aerosource.outputs.tables import exports
from aerosource.outputs.tables.means import Averaging
from aerosource.outputs.tables.published import Published
from aerosource.store.releases import ReleasedFile

_DAMAGED = "the store's copy of '{}' does not match its SHA-256, so it cannot be used; restore a backup"


def table_name(what: str, mean: str | None) -> str:
    return f"{what} by {mean}" if mean else what


def frozen(station: str, published: Published, timezone: str, hourly_species: bool) -> Iterator[ReleasedFile]:
    """Each table as `export` writes it today."""
    wanted: list[tuple[str, str, Iterable[pd.DataFrame]]] = [
        ("contributions", "contributions", exports.contributions_table(published))
    ]
    if hourly_species:
        wanted.append(("filled", "filled", exports.filled_table(published)))
    for what, means in (("contributions", exports.means_table), ("filled", exports.filled_means_table)):
        wanted += [
            (table_name(what, period), f"{what} means", means(published, timezone, period))
            for period in get_args(Averaging)
        ]
    for name, layout, parts in wanted:
        plain = exports.as_csv(layout, ((station, part) for part in parts))
        yield ReleasedFile(station, name, sha256(plain).hexdigest(), gzip.compress(plain, 6, mtime=0))


def digest_of(files: Iterable[ReleasedFile]) -> str:
    """The SHA-256 of these stations' tables as one file."""
    whole = sha256()
    for part in _joined(files):
        whole.update(part)
    return whole.hexdigest()


def write_frozen(path: Path, files: Sequence[ReleasedFile], digest: str) -> None:
    _verify(files, digest)  # first, as a pipe cannot take back what it was given
    with replacing_bytes(path) as out:
        out.writelines(_joined(files))


def read_frozen(files: Sequence[ReleasedFile], digest: str) -> pd.DataFrame:
    """The table has the columns that it was frozen with, which may be fewer than today's."""
    _verify(files, digest)
    cells = pd.read_csv(BytesIO(b"".join(_joined(files))), dtype=str, keep_default_na=False)
    return exports.with_types(cells.map(without_guard))


def _verify(files: Sequence[ReleasedFile], digest: str) -> None:
    if digest_of(files) != digest:
        raise InputError(_DAMAGED.format(files[0].what if files else "a table"))


def _joined(files: Iterable[ReleasedFile]) -> Iterator[bytes]:
    """Under one header."""
    for position, file in enumerate(files):
        try:
            plain = gzip.decompress(file.content)
        except (OSError, EOFError, zlib.error):
            raise InputError(_DAMAGED.format(file.what)) from None
        yield plain.partition(b"\n")[2] if position else plain
