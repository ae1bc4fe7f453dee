"""The files of one stream at one scan: which have changed, and what each holds with its uncertainties."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from aerosource.config import REPROCESSED
from aerosource.errors import InputError
from aerosource.readers.ingest.contents import Contents, FileReader, without
from aerosource.readers.ingest.file_state import CONVERTED, UNREAD, FileState
from aerosource.readers.ingest.foreign_files import ForeignFiles
from aerosource.readers.ingest.listing import Listing, written_at
from aerosource.readers.ingest.repeated_hour import folds_of
from aerosource.readers.ingest.stated_errors import uncertainties_of
from aerosource.station.fingerprint import fingerprint
from aerosource.station.readings.bundles import overlaid, samples_in
from aerosource.station.readings.reading import Reading
from aerosource.text import UnreadableFileError
from aerosource.times import Seconds
from aerosource.version import __version__

FILES_KEPT_OPEN = 4


class News(NamedTuple):
    """What one file has changed. Its state may be stored only together with its readings."""

    path: str
    state: FileState
    readings: list[Reading]


class FileSet:
    """`known` are the files' states before this scan, and `states` are updated as the files are read.

    `converted` are the stored readings, if corrected settings have just changed them.
    """

    def __init__(
        self,
        listing: Listing,
        reader: FileReader,
        known: Mapping[str, FileState],
        converted: Mapping[Seconds, Reading],
        now: Seconds,
    ) -> None:
        self.listing = listing
        self.stream = reader.stream
        self.known = dict(known)
        self.states = dict(known)
        self.value_files, self.uncertainty_files = listing.values, listing.uncertainties
        self._files = self.value_files | self.uncertainty_files
        self._reader = reader
        self._converted = converted
        self._now = now
        self._folds = {path: state.fold for path, state in known.items() if state.doubt}
        self._contents = lru_cache(FILES_KEPT_OPEN)(self._read)
        self._foreign = ForeignFiles(listing, self.states, reader.settings_digest, self._state_now)

    def news(self, take_in: Callable[[list[str]], Iterable[News]]) -> Iterator[News]:
        """`take_in` is given the files of values that have changed, oldest first."""
        ceded = [path for path in self.listing.ceded if self.known.get(path, UNREAD).rows]
        restated = [path for path in self.uncertainty_files if self._is_due(path)]
        restated += [path for path in ceded if not self.known[path].columns]
        changed = {key for path in restated for key in self._restate(path)}
        refolded = self._refolded(of_values=False) if restated else []
        changed.update(key for path in refolded for key in self._restate(path))
        rejoined = set(self.holders(changed, self.value_files))
        due = [path for path in self.value_files if path in rejoined or self._is_due(path)]
        yield from take_in([path for path in ceded if path not in restated] + due)
        if due and (unsure := self._refolded(of_values=True)):
            yield from take_in(unsure)
        # Last, so that a process that is stopped before it has joined them all begins again.
        yield from (News(path, self.states[path], []) for path in restated + refolded)

    def contents(self, path: str) -> Contents:
        """A file that now belongs to another stream holds nothing for this one."""
        if path not in self._files:
            return Contents(UNREAD, {})
        contents = self._unjudged(path)
        if self._is_raw(path) and (refusal := self._foreign.refusal(path, contents.state)):
            return Contents(FileState(error=refusal, failed_with=self._attempt(path) + self._company), {})
        return contents

    def _unjudged(self, path: str) -> Contents:
        return self._contents(path, self._folds.get(path))

    def _state_now(self, path: str) -> FileState:
        """A file with a fault of its own is not read again until it changes."""
        known = self.known.get(path, UNREAD)
        return known if known.failed_with == self._attempt(path) else self._unjudged(path).state

    def _is_raw(self, path: str) -> bool:
        return path in self.value_files and not self.stream.endswith(REPROCESSED)

    @cached_property
    def _company(self) -> str:
        """A file that was refused for differing from the others is judged again when they change."""
        return fingerprint(sorted((path, each.signature) for path, each in self.value_files.items()))

    def advance(self, path: str) -> tuple[FileState, Contents]:
        """Read the file, and remember that. Returns its earlier state too."""
        before, contents = self.states.get(path, UNREAD), self.contents(path)
        if (read := contents.state).error:  # it keeps the state that it has
            contents = Contents(replace(before, error=read.error, failed_with=read.failed_with), {})
        elif read.rows and self._is_raw(path):
            self._foreign.note(read)
        self.states[path] = contents.state
        if "_holders" in vars(self):
            for key in contents.state.rows.keys() - before.rows.keys():
                self._holders[key].append(path)
        return before, contents

    def holders(self, keys: Iterable[Seconds], among: Collection[str]) -> list[str]:
        """Those of these files that hold one of these starts, or did before this scan. Oldest first."""
        paths = {path for key in keys for path in self._holders.get(key, ()) if path in among}
        return sorted(paths, key=self.age)

    def age(self, path: str) -> tuple[int, bool, str]:
        """A key that sorts newer files later, and a file that was renamed after its former name."""
        if listed := self._files.get(path):
            return listed.written, True, path
        signature = self.states[path].signature
        return written_at(signature) if signature else 0, False, path

    def _is_due(self, path: str) -> bool:
        state = self.known.get(path, UNREAD)
        if state.error:
            attempt = self._attempt(path)
            return state.failed_with != attempt and state.failed_with != attempt + self._company
        return (state.signature, state.settings) != (
            self._files[path].signature,
            self._reader.settings_digest,
        ) or (state.stale_after is not None and self._now >= state.stale_after)

    def _attempt(self, path: str) -> str:
        return f"{self._files[path].signature} {self._reader.settings_digest} {__version__}"

    def _restate(self, path: str) -> list[Seconds]:
        """Take in a file of uncertainties. Returns the starts at which it has changed."""
        before, (after, _) = self.advance(path)
        if path not in self._files:
            return list(before.rows)
        return [key for key, digest in after.rows.items() if before.rows.get(key) != digest]

    def _read(self, path: str, fold: int | None) -> Contents:
        before, has_values, lasting = self.states.get(path, UNREAD).recalled(), path in self.value_files, True
        try:
            contents = self._reader.read(path, before, self._files[path], fold, has_values)
            if not ((has_values and self.uncertainty_files) or before.joined):
                return contents
            lasting = False  # from here on, the fault may be another file's
            return self._reader.with_uncertainties(
                path, before, contents, self._uncertainties(before, contents)
            )
        except InputError as error:
            lasting &= not isinstance(error, UnreadableFileError)
            attempt = self._attempt(path) if lasting else ""
            return Contents(FileState(error=str(error), failed_with=attempt), {})

    def _uncertainties(self, before: FileState, own: Contents) -> dict[Seconds, Reading]:
        """Those of a converted reading stay with it, though their file may have gone."""
        stated = {
            key: uncertainties_of(self._converted[key])
            for key in before.joined
            if before.rows[key] == CONVERTED and key in self._converted and self._converted[key].usable
        }
        for other in self.holders(own.readings, self.uncertainty_files):
            readings = self.contents(other).readings
            wanted = list(own.readings)
            if len(readings) > len(wanted):
                wanted += [next(iter(readings)), next(reversed(readings))]  # to show what it should have held
                readings = {key: readings[key] for key in wanted if key in readings}
            for key, each in readings.items():
                parts = [each]
                if each.bundle and key in own.readings:  # several files may each have a part of an hour
                    parts = without(each, np.setdiff1d(samples_in(each).start, own.state.samples(key)))
                for part in (part for part in parts if part.usable):
                    stated[key] = overlaid(stated[key], part) if key in stated else part
        return stated

    @cached_property
    def _holders(self) -> dict[Seconds, list[str]]:
        """Most scans never need this. Files that have gone matter only after a conversion."""
        holders = defaultdict(list)
        for path in self.states if self._converted else self._files:
            for key in self.states.get(path, UNREAD).rows:
                holders[key].append(path)
        return holders

    def _refolded(self, of_values: bool) -> list[str]:
        """Decide the autumn hours anew. Returns the files whose pass has changed."""
        present = self.value_files if of_values else self.uncertainty_files
        # A file that has been removed still shows the order. Only files of values have their columns noted.
        alike = {
            path: state
            for path, state in self.states.items()
            if path in present or bool(state.columns) == of_values
        }
        changed = {
            path: fold
            for path, fold in folds_of(alike).items()
            if path in present and fold != alike[path].fold
        }
        self._folds |= changed
        return list(changed)
