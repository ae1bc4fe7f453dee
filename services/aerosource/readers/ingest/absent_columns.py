"""Look in an instrument's files for columns that its settings name, without taking any reading in."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from aerosource.config import InstrumentSettings
from aerosource.errors import InputError
from aerosource.readers.formats import read_rows
from aerosource.readers.ingest.listing import list_streams
from aerosource.readers.source import Source
from aerosource.station.fingerprint import fingerprint

FILES_REMEMBERED = 20_000  # as an edit that was refused is tried again and again


@dataclass(frozen=True)
class _File:
    path: Path
    signature: str
    settings_digest: str
    settings: InstrumentSettings = field(compare=False)


def absent_columns(
    folder: Path, instrument: str, settings: InstrumentSettings, names: Collection[str]
) -> dict[str, str] | None:
    """Those of these named columns that no file has, each with a hint. None if no file has any rows."""
    absent: dict[str, str] | None = None
    for listing in list_streams(folder, instrument, settings).values():
        digest = fingerprint(listing.settings.model_dump())
        for path, listed in reversed(listing.values.items()):
            try:
                own = _absent_from(_File(folder / path, listed.signature, digest, listing.settings))
            except InputError:  # a scan reports that
                continue
            if own is not None:
                absent = {
                    name: hint for name, hint in (absent or own).items() if name in own and name in names
                }
                if not absent:
                    return absent
    return absent


@lru_cache(FILES_REMEMBERED)
def _absent_from(file: _File) -> dict[str, str] | None:
    source = Source(file.path, file.settings)
    rows = sum(len(each.lines) for each in read_rows(source))
    return (source.absent or {}) if rows else None
