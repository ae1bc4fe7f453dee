"""Sort sample files into instruments, and find the patterns that match each one's files."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, get_args

from aerosource.api.setup.survey import EmptyFileError, Survey, survey
from aerosource.config import DateOrder
from aerosource.errors import InputError
from aerosource.readers.ingest.listing import list_files
from aerosource.readers.parsing.names import ERRORS, meaning

SURVEYED = 6  # files from each end of a series
MOST_PATTERNS = 3  # for one instrument, before the numbers in its names become * too
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"[0-3]\d"
_DATE = re.compile(
    rf"(?<!\d)(?:{_DAY}[-_.]?{_DAY}[-_.]?{_YEAR}|{_YEAR}(?:[-_./]?{_MONTH}(?:[-_./]?{_DAY})?)?(?=\d{{2,6}}|\D|$))"
    r"(?:[-_.T ]{0,2}\d+)*"
)


@dataclass
class FileGroup:
    """The files of one instrument, and surveys of some of them."""

    paths: list[Path]
    surveys: list[Survey]
    uncertainty_paths: list[Path] = field(default_factory=list)

    @property
    def format(self) -> str:
        return self.surveys[0].keys["format"]

    @property
    def stamps(self) -> list[datetime]:
        return [stamp.replace(tzinfo=None) for each in self.surveys for stamp in each.stamps]

    @property
    def columns(self) -> set[str]:
        return {meaning(name) for each in self.surveys for name in each.offered}

    def continues(self, other: "FileGroup") -> bool:
        """Whether these are one instrument's files under other names: alike, and of other times."""
        ours, theirs = self.columns, other.columns
        alike = self.format == other.format and len(ours & theirs) > len(ours | theirs) / 2
        times = set(self.stamps), set(other.stamps)
        overlap = min(map(max, times)) - max(map(min, times))
        return (
            alike
            and overlap < min(max(each) - min(each) for each in times) / 2
            and not self.states_errors(other)
        )

    def states_errors(self, other: "FileGroup") -> bool:
        """Whether these are the uncertainties of the other's values."""
        marked = [bool(ERRORS.search(each.paths[0].name)) for each in (self, other)]
        return (
            marked == [True, False]
            and self.format == other.format == "table"
            and self.columns <= other.columns
        )


def group_files(paths: Sequence[Path], given: dict[str, Any]) -> tuple[list[FileGroup], dict[Path, str]]:
    """Return the groups, and why each file that cannot be read was left out. At least one must be read."""
    found, errors = [], dict[Path, str]()
    for members in _series(paths):
        surveys = _surveys(members, given, errors)
        formats = dict.fromkeys(each.keys["format"] for each in surveys)
        for name in formats:
            own = [each for each in surveys if each.keys["format"] == name]
            found.append(FileGroup(members if len(formats) == 1 else [each.path for each in own], own))
    if not found:
        raise InputError("\n".join(list(errors.values())[:10]))

    groups: list[FileGroup] = []
    for group in sorted(found, key=lambda each: bool(ERRORS.search(each.paths[0].name))):
        if values := next((each for each in groups if group.states_errors(each)), None):
            values.uncertainty_paths += group.paths
        elif earlier := next((each for each in groups if group.continues(each)), None):
            earlier.paths += group.paths
            earlier.surveys += group.surveys
        else:
            groups.append(group)
    return groups, errors


def _series(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Files whose names differ only by a date or a counter.

    If a number takes only a few values, it is taken to tell instruments apart, and is no counter.
    """
    numbered: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        name = undated(str(path))
        numbered[_unnumbered(name)][name].append(path)
    for alike in numbered.values():
        yield from [sorted(chain(*alike.values()))] if len(alike) > MOST_PATTERNS else alike.values()


def _surveys(members: list[Path], given: dict[str, Any], errors: dict[Path, str]) -> list[Survey]:
    """Of the files at both ends of a series. One that cannot be read is removed from it."""
    surveys, empty = [], {}
    for path in dict.fromkeys(members[:SURVEYED] + members[-SURVEYED:]):
        try:
            surveys.append(survey(path, given))
        except EmptyFileError as error:
            empty[path] = str(error)
        except InputError as error:
            # The reader names an instrument's keys, which `init` takes as parameters.
            errors[path] = re.sub(r"'(time_format|rename|missing_codes)'", r"`\1`", str(error))
            members.remove(path)
    if not surveys:
        errors.update(empty)
    if any("date_order" in each.guessed for each in surveys):
        return _in_the_likelier_order(surveys, given)
    return surveys


def _in_the_likelier_order(surveys: list[Survey], given: dict[str, Any]) -> list[Survey]:
    """The right order of day and month reads more dates, or else brings the files closer together."""
    trials = []
    for order in get_args(DateOrder):
        try:
            trial = [survey(each.path, given | {"date_order": order}) for each in surveys]
        except EmptyFileError:
            continue
        stamps = FileGroup([], trial).stamps
        trials.append(((-len(stamps), max(stamps) - min(stamps)), trial))
    if not trials or len({merit for merit, _ in trials}) < len(trials):
        return surveys
    return min(trials, key=lambda each: each[0])[1]


def _unnumbered(path: str) -> str:
    return re.sub(r"[\d*]+", "*", path)


def undated(path: str) -> str:
    return _DATE.sub(lambda date: "/".join("*" * (date[0].count("/") + 1)), path)


def patterns_for(paths: Sequence[Path], folder: Path) -> tuple[list[str], list[str]]:
    """The patterns to use, from `folder`, and wider ones that would also take files which were not given.

    Dates in the names become *, so that tomorrow's file is read too.
    """
    root = Path(os.path.commonpath([path.parent for path in paths]))
    base = root.relative_to(folder) if root.is_relative_to(folder) else root
    prefix = "" if base == Path() else f"{glob.escape(base.as_posix()).rstrip('/')}/"
    names = [glob.escape(path.relative_to(root).as_posix()) for path in paths]
    general = _distinct(prefix + undated(name) for name in names)
    if len(general) > MOST_PATTERNS:
        general = _distinct(prefix + _unnumbered(undated(name)) for name in names)
    if {folder / path for path in list_files(folder, general)[0]} == set(paths):
        return general, []
    return [prefix + name for name in names], general


def _distinct(patterns: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(re.sub(r"\*\*+", "*", each) for each in patterns))
