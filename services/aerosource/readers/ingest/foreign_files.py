"""Tell a file that is plainly another instrument's from the instrument's own, by its columns."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property

from aerosource.config import STANDARD
from aerosource.readers.ingest.contents import some_of
from aerosource.readers.ingest.file_state import UNREAD, FileState
from aerosource.readers.ingest.listing import Listing
from aerosource.readers.parsing.names import meaning
from aerosource.times import Seconds

# These are chosen.
NEXT_TO_NONE = 1 / 3  # share of the shorter of two lists of columns, such as a mass beside the wind
CLEAR_MAJORITY = 2  # times as many files as all the rest

_Columns = dict[str, str]  # the names, by their meaning


class ForeignFiles:
    """Judges an instrument's raw files by those that it already has, even if they have gone.

    `states` are those of the scan as it goes on. `read` gives the state that a file would have now.
    """

    def __init__(
        self,
        listing: Listing,
        states: Mapping[str, FileState],
        settings_digest: str,
        read: Callable[[str], FileState],
    ) -> None:
        self._listing, self._settings = listing, listing.settings
        self._states = states
        self._settings_digest = settings_digest
        self._read = read
        self._undecided = ""  # why not even the first files can be used
        self._named = _by_meaning([*self._settings.named_columns, *self._settings.rename.values()])

    def refusal(self, path: str, state: FileState) -> str:
        """Why a file that has just been read is not to be used, if it is not."""
        before = self._states.get(path, UNREAD)
        if not state.rows or (before.signature == state.signature and not before.error):
            return ""  # a file that was accepted stays so until it changes
        cause = self._other_species(before, state) or self._nothing_in_their_place(state)
        return cause and f"{self._listing.folder / path}: {cause}"

    def note(self, state: FileState) -> None:
        """Count a file among the instrument's own."""
        self._own.update(_by_meaning(state.columns))
        if "_measured" in vars(self) and self._measures(state):
            self._measured.update(state.rows)

    def _other_species(self, before: FileState, state: FileState) -> str:
        """Columns that the settings name are the instrument's, whichever files it has."""
        own, columns = self._own, _by_meaning(state.columns)
        if self._undecided:
            return self._undecided
        if before.columns and not before.error and before.settings != self._settings_digest:
            return ""  # the same file gives other columns with other settings
        new = [name for key, name in columns.items() if key not in own and key not in self._named]
        if not (new and own) or len(columns) - len(new) > NEXT_TO_NONE * min(len(columns), len(own)):
            return ""
        return (
            f"it seems to be another instrument's, and is not used: it has {some_of(new)}, where this "
            f"instrument's files have {some_of(list(own.values()))}. Remove it, or narrow 'files'. If it is "
            "this instrument's, give its headings their earlier names with 'rename', or list the 'species'"
        )

    def _nothing_in_their_place(self, state: FileState) -> str:
        """Only listed columns are read, so another instrument's file may give rows with nothing in them."""
        if self._measures(state) or self._measured.isdisjoint(state.rows):
            return ""
        return (
            f"it seems to be another instrument's, and is not used: it has none of "
            f"{some_of(list(self._essential.values()))}, and would replace samples that have. Remove it, or "
            "narrow 'files'. If it is this instrument's, give its headings those names with 'rename'"
        )

    @property
    def _essential(self) -> _Columns:
        """The instrument's species or, if it has none, its other columns."""
        settings = self._settings
        species = filter(settings.is_species, self._own.values())
        return _by_meaning(species if settings.species is None else settings.species) or _by_meaning(
            settings.other_columns
        )

    def _measures(self, state: FileState) -> bool:
        return not self._essential.keys().isdisjoint(map(meaning, state.columns))

    @cached_property
    def _measured(self) -> set[Seconds]:
        """The starts of the readings in files that have some of the essential columns."""
        return {start for state in self._states.values() if self._measures(state) for start in state.rows}

    @cached_property
    def _own(self) -> _Columns:
        """Files that the patterns no longer match do not count, as the pattern may have been the mistake."""
        names: dict[str, None] = {}  # a set that keeps its order
        for path, state in self._states.items():
            if not all(name in names for name in state.columns) and self._listing.expects(path):
                names |= dict.fromkeys(state.columns)
        return _by_meaning(names) if names or self._settings.species is not None else self._of_most_files()

    def _of_most_files(self) -> _Columns:
        """At the first scan, the oldest file may be the stray one. All are read only if three differ."""
        paths = list(self._listing.values)
        kinds = self._kinds(dict.fromkeys([*paths[:1], *paths[len(paths) // 2 :][:1], *paths[-1:]]))
        if len(kinds) > 1:
            kinds = self._kinds(paths)
        if not kinds:
            return {}
        (columns, most), *rest = sorted(kinds, key=lambda kind: -len(kind[1]))
        if len(most) < CLEAR_MAJORITY * sum(len(files) for _, files in rest):
            others, files = rest[0]
            self._undecided = (
                f"it is not used, as 'files' seems to match those of two instruments: {most[0]} has "
                f"{some_of(list(columns.values()))}, and {files[0]} has {some_of(list(others.values()))}. "
                "Files with different species need an instrument each: remove some, or narrow 'files'. If "
                "all are this instrument's, match their headings with 'rename', or list the 'species'"
            )
        return columns

    def _kinds(self, paths: Collection[str]) -> list[tuple[_Columns, list[str]]]:
        """Group the files that have columns in common. A file with only named columns fits any group."""
        kinds: list[tuple[_Columns, list[str]]] = []
        for path in paths:
            columns = _by_meaning(self._read(path).columns)
            if columns.keys() <= self._named.keys():
                continue
            for own, files in kinds:
                if len(own.keys() & columns.keys()) > NEXT_TO_NONE * min(len(columns), len(own)):
                    own.update(columns)
                    files.append(path)
                    break
            else:
                kinds.append((columns, [path]))
        return kinds


def _by_meaning(names: Iterable[str]) -> _Columns:
    return {meaning(name): name for name in names if name != STANDARD}
