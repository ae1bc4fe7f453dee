"""Follow an instrument's raw files, and say which readings are new, changed or withdrawn."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from aerosource.readers.ingest.contents import taken_back, without
from aerosource.readers.ingest.file_set import FileSet, News
from aerosource.readers.ingest.file_state import CONVERTED, UNREAD, FileState, dropped, with_fuller_states
from aerosource.station.readings.bundles import content, samples_in
from aerosource.station.readings.reading import Reading
from aerosource.times import Seconds
from aerosource_models.arrays import Indices


class RawFollower:
    def __init__(self, files: FileSet) -> None:
        self._files = files

    def news(self) -> Iterator[News]:
        """Read what has changed, file by file. Of two files with one sample, the one written later wins."""
        return self._files.news(lambda paths: chain.from_iterable(map(self._news_of, paths)))

    def _news_of(self, path: str) -> Iterator[News]:
        files = self._files
        before, (after, readings) = files.advance(path)
        if after.error:
            gone = {}
        elif path not in files.value_files:
            gone = {key: (before.samples(key), key in before.members) for key in before.rows}
        else:
            gone = dropped(before, after)
            files.states[path] = after = with_fuller_states(before, after, gone)
        news = [each for key, samples in gone.items() for each in self._fill(path, key, *samples)]
        known = before.recalled()
        for key, reading in readings.items():
            if (known.rows.get(key), known.joined.get(key)) != (after.rows[key], after.joined.get(key)):
                news += without(reading, self._not_to_publish(path, before, reading))
        yield from self._owed(path, gone) if gone else ()
        yield News(path, after, news)

    def _owed(self, path: str, keys: Collection[Seconds]) -> Iterator[News]:
        """A file that is away or half saved cannot fill these gaps now, so it does when it is back."""
        files = self._files
        for other, state in list(files.states.items()):
            if other != path and (state.columns or state.fuller):  # it is a file of values
                held = state.recalled().rows.keys() & keys
                if owed := held and held - files.contents(other).readings.keys():
                    files.states[other] = replace(state.outdated_at(owed), settings="")
                    yield News(other, files.states[other], [])

    @cached_property
    def _newest_known(self) -> tuple[int, bool, str]:
        files = self._files
        return max(
            (files.age(path) for path in files.value_files if path in files.known), default=(0, False, "")
        )

    @cached_property
    def _vanished(self) -> set[str]:
        files = self._files
        return {
            path for path, state in files.known.items() if state.columns and path not in files.value_files
        }

    def _not_to_publish(self, path: str, before: FileState, reading: Reading) -> Indices:
        """The samples of a changed reading that must not be published."""
        files, key = self._files, reading.start
        if path not in files.known and files.age(path) < self._newest_known:
            # An old file that turns up under a new name does not undo what a newer one says.
            return self._in_newer_files(path, key, files.holders([key], files.value_files))
        if before.rows.get(key) == CONVERTED:
            # Nor does one that is only read again with new settings, even if the newer file has gone.
            return self._in_newer_files(path, key, files.holders([key], self._vanished))
        if reading.bundle and key in before.members and key not in files.states[path].joined:
            samples, earlier = samples_in(reading), before.samples(key)
            if content(samples.take(np.isin(samples.start, earlier))) == before.rows[key]:  # it only grew
                return earlier
        return UNREAD.samples(key)

    def _in_newer_files(self, path: str, key: Seconds, others: list[str]) -> Indices:
        files = self._files
        newer = [files.states[other] for other in others if files.age(other) > files.age(path)]
        return np.concatenate([state.samples(key) for state in (UNREAD, *newer)])

    def _fill(self, path: str, key: Seconds, gone: Indices, are_brief: bool) -> Iterator[Reading]:
        """What replaces the samples that a file has dropped: another file's, or a withdrawal."""
        files = self._files
        for other in reversed(files.holders([key], files.value_files)):
            state, readings = files.contents(other)
            if other != path and key in readings and len(gone):
                held = state.samples(key)
                yield from without(readings[key], np.setdiff1d(held, gone))
                gone = np.setdiff1d(gone, held)
        yield from taken_back(files.stream, gone, are_brief, path)
