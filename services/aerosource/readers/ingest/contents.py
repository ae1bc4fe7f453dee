"""Read one of an instrument's files into its readings, and the state by which to remember it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aerosource.config import STANDARD, InstrumentSettings
from aerosource.errors import InputError, nearest
from aerosource.readers.ingest.assembly import assemble
from aerosource.readers.ingest.file_state import FileState, members_text
from aerosource.readers.ingest.listing import Listed
from aerosource.readers.ingest.stated_errors import join_uncertainties
from aerosource.readers.parsing.names import meaning
from aerosource.readers.source import Source
from aerosource.station.fingerprint import fingerprint
from aerosource.station.readings.bundles import bundled, samples_in, withdrawals
from aerosource.station.readings.reading import Reading
from aerosource.times import Seconds
from aerosource_models.arrays import Indices

PROBLEMS_KEPT = 10  # for each file
NAMES_SHOWN = 8
# Stored readings cannot be converted if these change.
TIMING_KEYS = {"format", "time_column", "time_format", "date_order"}


class Contents(NamedTuple):
    state: FileState
    readings: dict[Seconds, Reading]


class FileReader:
    """Without `species` in the settings, a species keeps the spelling that it has first among `columns`.

    For reprocessed files, `raw` are the states of the files that they replace.
    """

    def __init__(
        self,
        folder: Path,
        stream: str,
        settings: InstrumentSettings,
        columns: Iterable[str],
        now: Seconds,
        raw: Collection[FileState] | None = None,
    ) -> None:
        self.stream = stream
        self.settings = settings
        # An AE33's files that were stored without black carbon's parts must be read again.
        exponents = settings.angstrom_exponents if settings.format == "ae33" else ()
        self.settings_digest = fingerprint(
            settings.model_dump(exclude={"files", "uncertainty_files", "reprocessed"}), *exponents
        )
        self.timing = fingerprint(settings.model_dump(include=TIMING_KEYS))
        self._folder = folder
        self._raw = raw
        self._now = now
        self._unread_columns = columns
        self._spellings: dict[str, str] = {}

    def read(
        self, path: str, before: FileState, listed: Listed, fold: int | None, has_values: bool
    ) -> Contents:
        for name in self._unread_columns:
            self._spellings.setdefault(meaning(name), name)
        # A logger may hold back the end of a line until its next sample.
        settles = Seconds(listed.written / 1e9) + 2 * self.settings.interval
        source = Source(self._folder / path, self.settings, self._now >= settles, self._spellings)
        found = assemble(source, before.first_stream or self.stream, path, self._now, fold)
        readings = found.readings
        columns = sorted({name for names in {each.names for each in readings.values()} for name in names})
        self._unread_columns = columns if has_values else ()
        moments = [found.reread_at, settles if source.waiting and not source.settled else None]
        problems = sorted(source.problems, key=lambda problem: problem.line)
        notes = []
        if source.waiting:
            notes.append("its last line has no line end and may be unfinished, so it will be read later")
        if self._raw is not None and has_values and readings:
            notes += self._compare_with_raw(source, columns, readings)
        state = FileState(
            signature=listed.signature,
            settings=self.settings_digest,
            timing=self.timing,
            rows={start: reading.digest for start, reading in readings.items()},
            members={
                start: members_text(start, samples_in(each).start)
                for start, each in readings.items()
                if each.bundle
            },
            columns=columns if has_values else [],
            absent=source.absent or {},
            problems=problems[:PROBLEMS_KEPT],
            more_problems=len(problems[PROBLEMS_KEPT:]),
            notes=notes + list(dict.fromkeys(source.notes)),
            stale_after=min(filter(None, moments), default=None),
            doubt=found.doubt,
            fold=fold if found.doubt else None,
            first_end=readings[min(readings)].end if readings else None,
            read_as=found.read_as or before.read_as,
            first_stream=before.first_stream,
        )
        return Contents(state, readings)

    @cached_property
    def _raw_files(self) -> list[tuple[Seconds, Seconds, tuple[str, ...]]]:
        """The first and last start of each, and its columns."""
        return [
            (min(each.rows), max(each.rows), tuple(each.columns)) for each in self._raw or () if each.rows
        ]

    def _compare_with_raw(
        self, source: Source, columns: list[str], readings: dict[Seconds, Reading]
    ) -> list[str]:
        """A reprocessed reading replaces the whole of a raw one, so a column that it lacks is lost."""
        settings, raw = self.settings, {name for *_, names in self._raw_files for name in names}
        species = sorted(filter(settings.is_species, raw | set(settings.species or ())))
        if species and set(species).isdisjoint(columns):
            raise InputError(
                f"{source.path}: it has none of the instrument's species, such as '{species[0]}' "
                f"({nearest(species[0], source.offered)}); check the reprocessed 'files' and 'format'"
            )
        first, last = min(readings), max(readings)
        stated = {name for names in {each.columns for each in readings.values()} for name in names}
        overlapping = {names for start, end, names in self._raw_files if start <= last and first <= end}
        replaced = {name for names in overlapping for name in names}
        listed = {*(settings.species or ()), *settings.other_columns}
        lacking = sorted((replaced or listed) - {*stated, STANDARD})
        added = sorted(filter(settings.is_species, set(columns) - raw)) if raw else []
        notes = []
        if lacking:
            notes.append(f"it has no value of {some_of(lacking)}, so the instrument has none in its range")
        if added:
            notes.append(f"it has {some_of(added)}, which no raw file has")
        return notes

    def with_uncertainties(
        self, path: str, before: FileState, own: Contents, stated: dict[Seconds, Reading]
    ) -> Contents:
        """A reading whose file of uncertainties has since been removed stays as it was."""
        rows = own.state.rows
        joined = {
            start: digest for start, digest in before.joined.items() if before.rows[start] == rows.get(start)
        }
        joined |= {start: stated[start].digest for start in rows.keys() & stated.keys()}
        readings, notes = join_uncertainties(path, own.readings, stated, self.settings)
        return Contents(replace(own.state, joined=joined, notes=own.state.notes + notes), readings)


def some_of(names: list[str]) -> str:
    shown = ", ".join(names[:NAMES_SHOWN])
    return f"{shown} and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else shown


def without(reading: Reading, starts: Indices) -> list[Reading]:
    """The reading without these samples, if it has others."""
    if not len(starts):
        return [reading]
    if not reading.bundle:
        return [] if reading.start in starts else [reading]
    samples = samples_in(reading)
    return list(bundled(reading.instrument, samples.take(~np.isin(samples.start, starts))))


def taken_back(stream: str, starts: Indices, are_brief: bool, path: str) -> Iterator[Reading]:
    """The withdrawals of these samples."""
    if are_brief and len(starts):
        return withdrawals(stream, starts, path)
    return (Reading.withdrawal(stream, start, path) for start in starts.tolist())
