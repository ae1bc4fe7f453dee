"""Which columns of a general table hold its times, and what their headings say of the clock."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from aerosource.errors import InputError, nearest
from aerosource.readers.parsing.grid import Grid
from aerosource.readers.parsing.names import Finder, name_and_unit, normalised
from aerosource.readers.parsing.sheet import Row
from aerosource.readers.source import Source
from aerosource.readers.stamps import CLOCK_TIME, STAMP, parse_formatted

ROWS_SAMPLED = 20
MOST_PARTS = 6  # columns that make one time: from the year to the second
COLUMNS_SEARCHED = 20  # for times in the `time_format`, unless `time_column` names them
HOW_TO_READ_TIMES = (
    'Say how the times are written with \'time_format\', as in "%Y%m%d%H", "%(1911)Y/%m/%d" for years that '
    "count from 1911, or \"spreadsheet\" for serial numbers. With 'rename', give our word for a column "
    "(year, month, day, hour), for half of the day (AM, PM) or for a zone (+08:00)"
)
_END = re.compile(r"(?i)(?<![a-z])(end|ending|stop|to|until)(?![a-z])|end ?(date|time)|(date|time) ?end")
_CLOCK = re.compile(
    r"(?i)(?<![a-z])(?:utc|gmt)( ?[-+] ?(?:1[0-4]|0?\d)(?::[0-5]\d)?)?(?![a-z]|[.,:]?\d|\s*[-+])"
)
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00)?$")  # which a spreadsheet adds to a date
_HHMM = re.compile(r"(?:[01]?\d|2[0-4])[0-5]\d")
_SMALL = re.compile(r"\d\d?(\.0)?")
_DATE_PARTS = ("year|yr|yyyy", "month|mon|mm", "day|dd")
_HOUR = re.compile(r"(?i)((start|end)[ _]?)?(hour|hr|hh)(?![a-z]).*|time|hour ?(ending|beginning)")
_MINUTE = re.compile(r"(?i)min(ute)?s?")
_Sample = list[tuple[str, ...]]  # the first cells of each column


class SeveralTimesError(InputError):
    def __init__(self, where: str, names: list[str]) -> None:
        super().__init__(f"{where}: {len(names)} columns hold times; name the one to use in 'time_column'")
        self.names = names


@dataclass(frozen=True)
class TimeColumns:
    """The columns that make each row's `time`, and its `end`. `every` one that holds times is no species.

    The first `date_parts` of them make the date, and an hour and a minute may follow. With 0, the cells are
    joined as they are, for the `time_format`.
    """

    time: Sequence[int] = ()
    end: Sequence[int] = ()
    every: frozenset[int] = frozenset()
    date_parts: int = 1
    hhmm: Collection[int] = ()  # columns in which 130 is 01:30

    def texts(self, grid: Grid) -> list[str]:
        """Each row's time, and then each row's end."""
        return [
            self._joined(cells)
            for columns in (self.time, self.end)
            for cells in zip(*(_padded(grid.texts(i), i in self.hhmm) for i in columns), strict=True)
        ]

    def _joined(self, cells: Sequence[str]) -> str:
        if not all(cells):
            return f"{''.join(cells)}…"  # which cannot be taken for a time
        if len(cells) == 1 or not self.date_parts:
            return " ".join(cells)
        cells = [cell.removesuffix(".0") for cell in cells]
        date, clock = "-".join(cell.zfill(2) for cell in cells[: self.date_parts]), cells[self.date_parts :]
        if clock and _SMALL.fullmatch(clock[0]):
            clock = [f"{clock[0]}:{''.join(clock[1:]).zfill(2)}"]
        return " ".join([_MIDNIGHT.sub("", date), *clock[:1]])


def _padded(cells: list[str], is_hhmm: bool) -> list[str]:
    return [cell.zfill(4) if cell.isdecimal() else cell for cell in cells] if is_hhmm else cells


def no_times(source: Source, row: Row) -> InputError:
    return source.error(
        row.line,
        "no row holds a time such as 2025-01-31 13:00 between commas, semicolons or tabs; "
        f"this one starts with '{row.cells[0]:.40}'. {HOW_TO_READ_TIMES}",
    )


def has_date_parts(headings: Sequence[str], rename: Mapping[str, str]) -> bool:
    """Whether a row names the columns Year, Month and Day."""
    return None not in _date_parts([normalised(name_and_unit(each, rename)[0]) for each in headings])


def _date_parts(names: Sequence[str]) -> list[int | None]:
    return [
        next((i for i, name in enumerate(names) if re.fullmatch(part, name, re.IGNORECASE)), None)
        for part in _DATE_PARTS
    ]


def time_columns(source: Source, grid: Grid, names: list[str], under: list[str], find: Finder) -> TimeColumns:
    """`under` are the cells of the row of units. A table may have no times."""
    whole = (row.cells[: grid.width] for row in grid.rows if not grid.wrong_width(row))
    sample = list(zip(*islice(whole, ROWS_SAMPLED), strict=True))
    given, named = source.settings.time_column, []
    for name in [given] if isinstance(given, str) else given or ():
        if (column := find(name)) is None:
            raise source.error(grid.header.line, f"no column '{name}'; {nearest(name, names)}")
        named.append(column)
    if source.settings.time_format:
        found = _formatted(source, grid, names, sample, named, source.settings.time_format)
    else:
        found = _usual(source, grid, names, sample, named)

    written = " ".join(f"{grid.header.cells[i]} {under[i]}".strip() for i in found.time)
    heading = " ".join([normalised(written), *(names[i] for i in found.time)])
    if found.end:
        source.stated["stamp"] = "start"
    elif _END.search(heading) or re.search(r"(?i)start|begin", heading):
        source.states("stamp", "end" if _END.search(heading) else "start", written)
    if clock := _CLOCK.search(heading):
        source.states("clock", "UTC" + (clock[1] or "").replace(" ", ""), written)
    return found


def _formatted(
    source: Source, grid: Grid, names: list[str], sample: _Sample, named: list[int], time_format: str
) -> TimeColumns:
    """The named columns, or else those that stand together and are in the format."""

    def is_read(columns: Sequence[int]) -> bool:
        texts = [" ".join(cells) for cells in zip(*(sample[i] for i in columns), strict=True)]
        return 2 * sum(isinstance(parse_formatted(each, time_format), datetime) for each in texts) >= len(
            texts
        )

    width = min(grid.width, COLUMNS_SEARCHED)
    # A space in the format stands between two columns, or within one.
    counts = range(1, min(len(time_format.split()), MOST_PARTS) + 1)
    spans = [list(range(i, i + n)) for n in counts for i in range(width - n + 1)]
    read = list(filter(is_read, spans))
    every = {i for span in read for i in span}
    if len(named) > 1 or (named and is_read(named)):
        read = list(filter(is_read, [named]))
    elif named:
        read = [span for span in read if span[0] == named[0]]
    if not read:
        cells = " ".join(sample[i][0] for i in named or [0])
        raise source.error(
            grid.rows[0].line,
            f"no times are in the 'time_format' {time_format}; this row has '{cells:.40}'. A space in the "
            "format may stand between two columns, and 'time_column' may list them",
        )
    time, end = _start_and_end(source, grid, names, read)
    hhmm = [*time[-1:], *end[-1:]] if time_format.endswith(" %H%M") else []
    return TimeColumns(time, end, frozenset({*every, *time}), 0, hhmm)


def _usual(source: Source, grid: Grid, names: list[str], sample: _Sample, named: list[int]) -> TimeColumns:
    """A column of dates, or Year, Month and Day; and beside them a time of day, or an hour and a minute."""
    dated = [i for i, cells in enumerate(sample) if _holds_dates(cells)]
    hhmm = [
        i
        for i, cells in enumerate(sample)
        if re.match(r"(?i)time|hour|hr|hhmm", names[i])
        and _mostly(_HHMM, [cell.zfill(4) for cell in cells if cell])
        and any(map(_HHMM.fullmatch, cells))
    ]
    clocked = [
        i
        for i, cells in enumerate(sample)
        if i in hhmm
        or any(map(CLOCK_TIME.fullmatch, cells))
        or (_HOUR.fullmatch(names[i]) and _mostly(_SMALL, cells))
    ]
    minutes = [i for i, name in enumerate(names) if _MINUTE.fullmatch(name) and _mostly(_SMALL, sample[i])]
    parts = [i for i in _date_parts(names) if i is not None]

    def with_time_of_day(date: list[int]) -> list[int]:
        if any(re.search(r"\d:\d|\d{8}[T_ ]?\d{4}", _MIDNIGHT.sub("", cell)) for cell in sample[date[0]]):
            return date
        clock = [i for i in clocked if i == max(date) + 1 or len(clocked) == 1][:1]
        if not clock:
            _check_for_hours(source, grid, names, date)
        return [*date, *clock, *minutes[: len(clock)]]

    if len(named) > 1:
        time, end, date_parts = named, list[int](), 1 if named[0] in dated else len(_DATE_PARTS)
    elif named or dated:
        time, end = _start_and_end(source, grid, names, [[i] for i in named or dated])
        time, end, date_parts = with_time_of_day(time), end and with_time_of_day(end), 1
    elif len(parts) == len(_DATE_PARTS):
        time, end, date_parts = with_time_of_day(parts), [], len(parts)
    else:
        return TimeColumns()
    return TimeColumns(time, end, frozenset({*dated, *clocked, *parts, *time, *end}), date_parts, hhmm)


def _start_and_end(
    source: Source, grid: Grid, names: list[str], found: list[list[int]]
) -> tuple[list[int], list[int]]:
    ends = [columns for columns in found if _END.search(names[columns[0]])]
    if len(found) == 1:
        return found[0], []
    if len(found) == 2 and len(ends) == 1:
        return next(columns for columns in found if columns != ends[0]), ends[0]
    raise SeveralTimesError(f"{source.path}, line {grid.header.line}", [names[each[0]] for each in found])


def _check_for_hours(source: Source, grid: Grid, names: list[str], date: list[int]) -> None:
    """Refuse dates that repeat beside their hours, whose heading or spelling is not known."""
    after = max(date) + 1
    if after == grid.width or names[after] in source.settings.named_columns:
        return
    cells, days = set(grid.texts(after)), set(zip(*map(grid.texts, date), strict=True))
    numbers = {text for text in cells if _SMALL.fullmatch(text) and float(text) <= 24}
    spelt = {text for text in cells if re.fullmatch(r"\d\d?[^\d.,]{1,4}(\d\d?\D*)?|.*\d:\d.*", text)}
    if len(days) >= len(grid.rows) / 3 or len(numbers | spelt) <= max(12, 0.9 * len(cells)):
        return
    advice = f"""say so with 'rename': "{names[after]}" = "hour\""""
    if len(spelt) > len(numbers):
        advice = "give the 'time_format' of both columns, with a space between them"
    raise source.error(
        grid.header.line, f"each date has many rows; if '{names[after]}' holds their hours, {advice}"
    )


def _mostly(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells) / 2


def _holds_dates(cells: tuple[str, ...]) -> bool:
    """A number such as 20250131 is a date only among others."""
    dates = [cell for cell in cells if STAMP.fullmatch(cell)]
    return len(dates) > len(cells) / 2 or not all(map(str.isdecimal, dates))
