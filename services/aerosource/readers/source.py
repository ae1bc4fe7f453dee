"""What a reader is given and what it gives back: the contract for readers in other packages.

A reader is a function that takes a `Source` and yields `Rows`. A `Format` names it. Clocks, repeated rows,
detection limits and files that change are then handled in the same way for every format.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from aerosource.config import STANDARD, InstrumentSettings, zone
from aerosource.config.values import LONGEST_NAME
from aerosource.errors import InputError, nearest
from aerosource.readers.parsing.grid import Grid, grid_under
from aerosource.readers.parsing.names import Finder, loose, meaning, name_finder
from aerosource.readers.parsing.numbers import Mark
from aerosource.readers.parsing.sheet import Row, Sheet, data_sheets, only_sheet, read_sheet
from aerosource.readers.parsing.workbook import is_workbook
from aerosource.times import Seconds
from aerosource_models.arrays import Indices, Mask, Matrix
from aerosource_models.chemistry import total_rank

# A rejection whose reason starts with one of these words is expected, and causes no warning.
CALIBRATION, ROUTINE = "calibration", "routine"


@dataclass(frozen=True)
class Problem:
    """A line of a file that was left out, wholly or in part. The user is warned of it.

    Attributes
    ----------
    line
        Its number, from 1.
    reason
        What is wrong with it.
    """

    line: int
    reason: str


class Verdict(NamedTuple):
    """The flag of a sample or a value that is not simply valid. Make one with `rejected` or `questionable`.

    Attributes
    ----------
    status
        "questionable" or "rejected".
    reason
        Why. It is stored with the reading, and exported.
    """

    status: Literal["questionable", "rejected"]
    reason: str


def rejected(reason: str) -> Verdict:
    """Flag a sample or a value as unusable.

    Parameters
    ----------
    reason
        Why, such as "alarm 205". The user is warned, unless it starts with "calibration" or "routine".

    Returns
    -------
    Verdict
        An entry for the ``verdicts`` or ``cell_verdicts`` of `Rows`.
    """
    return Verdict("rejected", reason)


def questionable(reason: str) -> Verdict:
    """Flag a sample or a value as usable, but less certain than usual.

    Parameters
    ----------
    reason
        Why, such as "suspect (status S)".

    Returns
    -------
    Verdict
        An entry for the ``verdicts`` or ``cell_verdicts`` of `Rows`.
    """
    return Verdict("questionable", reason)


@dataclass(frozen=True)
class Rows:
    """Samples as a file states them: a row for each sample, and a column for each species or other variable.

    Attributes
    ----------
    names
        The columns' names, as `Source.choose` gives them.
    lines
        The number of each sample's line in the file, for messages and for the reading's origin.
    stamps
        Each sample's time, as `parse_stamps` gives it. A time without a zone is on the instrument's clock.
        A text in its place says why the row has no time; that row is left out, with a warning.
    values
        Samples × columns. Concentrations are in µg/m³, and NaN marks a missing value.
    uncertainty
        One standard deviation of each value, in its unit. Where it is NaN or not given, it is estimated.
    below_limit
        Samples × columns: true for a non-detect, whose value may be NaN.
    lengths
        How long the samples last, in seconds: one number for all, or one each. By default the settings'
        ``interval``.
    stamp
        Whether a time is its sample's "start" or "end". By default the settings' ``stamp``.
    verdicts
        The flags of whole samples, by row (from 0). A sample without one is valid.
    cell_verdicts
        The flags of single values, by row and column. A rejected value is left out of its sample. A
        questionable species makes its whole sample questionable.
    brief
        The samples last about a minute, so that each hour of them is stored as one reading.
    sparse
        A sample does not have the columns in which it is empty, as when a file lists elements that are not
        measured.
    own_unit
        The file states its unit, so a correction of the settings' ``unit`` does not convert its readings.
    by_clock
        The times have a zone only because the reader has applied ``clock``, so that a correction of ``clock``
        moves them.
    """

    names: Sequence[str]
    lines: Sequence[int]
    stamps: Sequence[datetime | str]
    values: Matrix
    uncertainty: Matrix | None = None
    below_limit: Mask | None = None
    lengths: Indices | Seconds | None = None
    stamp: Literal["start", "end"] | None = None
    verdicts: Mapping[int, Verdict] = field(default_factory=dict)
    cell_verdicts: Mapping[tuple[int, int], Verdict] = field(default_factory=dict)
    brief: bool = False
    sparse: bool = False
    own_unit: bool = False
    by_clock: bool = False


@dataclass
class Source:
    """One file to be read, with methods that parse it. It also collects what the reader has to report.

    Attributes
    ----------
    path
        The file.
    settings
        The settings of its instrument.
    settled
        The file is no longer being written, so that even a last line without a line end is complete.
    spellings
        The names that the instrument's other files use, by their meaning. `choose` keeps to them.
    waiting
        Set if the end of the file was left for later, as it may be unfinished. `grids` sets it.
    problems
        Lines that the reader left out. Rejected rows need not be added.
    notes
        Warnings about the whole file.
    absent
        A hint for each column that the settings name and the file lacks. `choose` fills it.
    offered
        Every column that could be read, and whether it is a species by default. Filled by `choose`.
    units
        The unit of each column that states one, for `init`.
    stated
        The settings that the file implies, such as its ``clock`` or ``inlet``, for `init`.
    """

    path: Path
    settings: InstrumentSettings
    settled: bool = True
    spellings: Mapping[str, str] = field(default_factory=dict)
    waiting: bool = False
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    absent: dict[str, str] | None = None
    offered: dict[str, bool] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    stated: dict[str, object] = field(default_factory=dict)

    def error(self, line: int, cause: str) -> InputError:
        """Return the error to raise if one line makes the whole file unusable.

        Parameters
        ----------
        line
            The line's number, from 1.
        cause
            What was found, and what the user can do.
        """
        return InputError(f"{self.path}, line {line}: {cause}")

    def foreign(self, lack: str) -> InputError:
        """Return the error to raise if the file is not of this format at all.

        Parameters
        ----------
        lack
            What shows that, such as "no row names 'Timebase'".
        """
        return InputError(
            f"{self.path}: {lack}, so it is not of the format '{self.settings.format}'; "
            "check 'format', 'files' and 'encoding'"
        )

    def states(self, key: Literal["clock", "stamp"], value: str, where: str) -> None:
        """Note what the file implies for a setting, and warn if the settings differ.

        The settings still decide, because a heading can be wrong.

        Parameters
        ----------
        key, value
            The setting, and the value that is implied.
        where
            The text in the file that implies it, such as the heading "End time (UTC)".
        """
        self.stated[key], given = value, getattr(self.settings, key)
        if key == "clock":
            differs = zone(given).utcoffset(None) != zone(value).utcoffset(None)
        else:
            differs = given != value
        if differs and key in self.settings.model_fields_set:
            self.notes.append(
                f"""'{where}' suggests {key} = "{value}", but the settings' "{given}" is used"""
            )

    def choose(self, line: int, headings: Sequence[str], spare: Collection[str] = ()) -> dict[str, int]:
        """Choose the columns to read, as the instrument's settings ask.

        A name is matched however it is spelt, so that SO4 finds "Sulfate". Unless the settings list
        ``species``, every column is a species, except the spare ones and totals such as PM2.5.

        Parameters
        ----------
        line
            The number of the header's line, for messages.
        headings
            The names of the columns that could be read. An empty one is passed over.
        spare
            Those of them that are read only if the settings name them.

        Returns
        -------
        dict
            The position of each chosen column among `headings`, by the name to give it in `Rows`.
        """
        settings, find = self.settings, name_finder(headings, f"{self.path}, line {line}")
        self.offered |= {heading: heading not in spare for heading in headings if heading}
        named: dict[int, str] = {}
        for name in settings.named_columns:
            at = find(name)
            if at is not None and (at not in named or headings[at] == name):
                named[at] = name
        listed = {*(settings.species or ()), *settings.other_columns}
        chosen = {name: at for at, name in named.items() if name in listed}
        for at, heading in enumerate(headings):
            by_default = settings.species is None and heading and heading not in spare
            if by_default and at not in named and total_rank(heading) is not None:
                self.notes.append(
                    f"'{heading}' is a total, so it is not read as a species; 'mass' may name it"
                )
            elif (by_default or heading == STANDARD) and named.get(at) not in listed:
                if len(heading) > LONGEST_NAME:
                    raise self.error(line, f"'{heading:.40}…' is over the limit of {LONGEST_NAME} characters")
                find(heading)  # which refuses two columns of one name
                spelling = self.spellings.get(meaning(heading), heading)
                if spelling in chosen or spelling in headings:
                    spelling = heading
                chosen[named.get(at) or spelling] = at
        lacking = [name for name in settings.named_columns if name not in named.values()]
        self.absent = {
            name: nearest(name, filter(None, headings))
            for name in lacking
            if self.absent is None or name in self.absent
        }
        return chosen

    def report_repeats(self, repeats: list[Problem], kept: int) -> None:
        """Report rows that are replaced by later rows with the same time.

        Parameters
        ----------
        repeats
            The rows that are replaced.
        kept
            The number of rows that remain.

        Raises
        ------
        InputError
            If a general table has so many that it probably holds several sites.
        """
        if self.settings.format == "table" and len(repeats) > max(kept / 3, 3):
            raise self.error(
                repeats[0].line,
                "many times occur in several rows, with other values; pick those of one station and "
                'instrument, as in where = { station = "A" }',
            )
        self.problems += repeats

    def sheet(self) -> Sheet:
        """Return the file's rows of cells, whether it is delimited text or a workbook."""
        settings = self.settings
        mark = Mark(settings.decimal == "comma", stated=True) if settings.decimal else None
        name = settings.sheet
        if not name and is_workbook(self.path):
            name = only_sheet(self.path, data_sheets(self.path), "'sheet'")
        sheet = read_sheet(self.path, settings.encoding, name, mark)
        return replace(sheet, codes=settings.missing_codes)

    def grids(self, *names: str, sheet: Sheet | None = None) -> Iterator[Grid]:
        """Yield the rows under each header of the file.

        Titles above a header are skipped. A file has several headers if its columns changed on the way.

        Parameters
        ----------
        *names
            A header is a row with one of these names. Letter case, spaces and underscores do not matter.
        sheet
            The rows to search, if the reader has had to change those of `Source.sheet`.

        Yields
        ------
        Grid
            One for each header that has rows under it.

        Raises
        ------
        InputError
            If the file has no such header, and is not merely unfinished.
        """
        rest, wanted = sheet or self.sheet(), set(map(loose, names))
        while True:
            header = next((row for row in rest.rows if not wanted.isdisjoint(map(loose, row.cells))), None)
            if header is None or (header is rest.rows[-1] and rest.unfinished):
                if header is None and (self.settled or _is_more_than_titles(rest)) and rest.rows:
                    raise self.foreign(f"no row names '{names[0]}'")
                self.waiting = rest.unfinished
                return
            grid = grid_under(rest, header, self.settled)
            self.waiting = grid.waiting
            if grid.rows:
                yield grid
            if grid.rest is None:
                return
            rest = grid.rest

    def finder(self, header: Row) -> Finder:
        """Return a function that gives a column's position from its name, or None if there is no such column.

        Parameters
        ----------
        header
            The row of names, such as `Grid.header`.
        """
        return name_finder(header.cells, f"{self.path}, line {header.line}")

    def column(self, header: Row, *names: str) -> int:
        """Return the position, from 0, of a column that the format needs.

        Parameters
        ----------
        header
            The row of names, such as `Grid.header`.
        *names
            The names that the column may have, in order of preference.

        Raises
        ------
        InputError
            If the header has none of them.
        """
        for at in map(self.finder(header), names):
            if at is not None:
                return at
        raise self.error(header.line, f"the column '{names[0]}' is missing")


def _is_more_than_titles(sheet: Sheet) -> bool:
    finished = sheet.rows[: len(sheet.rows) - sheet.unfinished]
    return len(finished) > 5 or any(row.cells[0][:1].isdigit() for row in finished)


@dataclass(frozen=True)
class Format:
    """A file format. Another package names one in the entry point group ``aerosource.readers``.

    Attributes
    ----------
    read
        The reader: a function that takes a `Source`, and yields `Rows`. It flags or reports a bad row, and
        raises `InputError` only if the whole file is unusable.
    recognises
        A function that takes the first 10,000 characters of a file, and returns a true value if the file is
        of this format. Only `init` uses it.
    """

    read: Callable[[Source], Iterable[Rows]]
    recognises: Callable[[str], object] = lambda head: False
