"""Time stamps: from the text of a column to dates and times."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise

from aerosource.config import DateOrder, zone
from aerosource.config.instruments import COUNTED_TIMES, ERA_YEAR

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DATE = (
    r"(?P<a>\d{4}|\d{1,2})(?:st|nd|rd|th)?(?P<mark>[-/. 年]|(?=[a-z]{3}\d)) ?(?P<b>\d{1,2}|[a-z]{3,9})"
    r"(?:\.?,? |[-/.月] ?|(?<=[a-z]))(?P<c>\d{4}|\d{1,2})[.日]?"
    r"|(?P<named>[a-z]{3,9})\.?[- /](?P<day>\d{1,2})(?:st|nd|rd|th)?,?[- /](?P<year>\d{4})"
    r"|(?P<compact>20[0-4]\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))"
)
# Hours from UTC. Other names, such as CST and IST, mean several zones.
_ZONES = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "HKT": 8, "JST": 9, "KST": 9}
_CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?P<offset>z|utc|gmt|(?:utc|gmt)?[-+]\d\d?(?::?\d\d)?"
    f"|{'|'.join(_ZONES)})?"
)
_DIGITS = r"(?:[t_ ]|(?<=\d{8}))(?P<digits>[0-2]\d\.?[0-5]\d(?:\.?[0-5]\d)?)(?P<zulu>z)?"
STAMP = re.compile(rf"{_WEEKDAY}(?:{_DATE})(?:(?:[t_:]|,?\s+(?:- )?){_CLOCK}|{_DIGITS})?", re.IGNORECASE)
CLOCK_TIME = re.compile(_CLOCK, re.IGNORECASE)
_YEAR_FIRST = re.compile(r"20\d\d[-/]\d\d[-/]\d\d[ T]\d\d:\d\d(?::\d\d)?")  # most stamps, which are quick
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
FIRST_YEAR, LAST_YEAR = 1970, 2200
# What `rename` may put into a time: half of the day, an offset from UTC, or a month.
TIME_WORD = re.compile(rf"(?i)[ap]m|(utc)?[-+]\d[\d:]*|{'|'.join(_MONTHS)}")
MOST_OFFSETS = 2  # from UTC in one column: winter time and summer time


class AmbiguousDatesError(ValueError):
    """The times of a column can be read in more than one way. The message says what to do."""


class Hour24(datetime):
    """A midnight that was written as hour 24 of the day before."""

    @classmethod
    def at(cls, time: datetime) -> "Hour24":
        return cls.combine(time, time.timetz())


def parse_stamps(
    texts: Sequence[str], order: DateOrder | None, usual_order: DateOrder | None = None
) -> list[datetime | str]:
    """Read a column of time stamps.

    Most ways of writing a date and time are understood, such as "2025-01-31T13:00+01:00", "31.01.2025 13:00"
    and "1/31/2025 1:00 PM". Give the whole column at once: it decides whether days or months come first.

    Parameters
    ----------
    texts
        The cells of the column.
    order
        "day_first" or "month_first", or None to let the dates decide. Pass the settings' ``date_order``.
    usual_order
        The order in which the instrument writes dates. It is used only if the dates fit both orders.

    Returns
    -------
    list
        For each cell its time, or else a text that says why it has none. A time has a zone only if its cell
        states one.

    Raises
    ------
    AmbiguousDatesError
        If the dates can be read in more than one way. A reader need not catch it: the user is told.
    """
    times: dict[str, datetime | str] = {}
    matches = {}
    for text in dict.fromkeys(texts):
        if _YEAR_FIRST.fullmatch(text):
            with suppress(ValueError):
                times[text] = datetime.fromisoformat(text.replace("/", "-"))
                continue
        if match := STAMP.fullmatch(text):
            matches[text] = match
        else:
            times[text] = f"'{text:.40}' is not a time such as 2025-01-31 13:00"
    _refuse_spans(list(matches.values()))
    order = order or _date_order(list(matches.values()), usual_order)
    times |= {text: _time(match, order) for text, match in matches.items()}
    return [times[text] for text in texts]


def _refuse_spans(matches: list[re.Match[str]]) -> None:
    """A span such as 01:00-02:00 looks like a time with its offset from UTC."""
    behind = {match["offset"]: match for match in matches if (match["offset"] or "").startswith("-")}
    if len(behind) > MOST_OFFSETS:
        raise AmbiguousDatesError(
            f"'{next(iter(behind.values()))[0]}' seems to be a span; give its start and its end a column each"
        )


def _date_order(matches: list[re.Match[str]], usual: DateOrder | None) -> DateOrder:
    in_doubt = {
        (m["a"], m["b"], m["c"]): m for m in matches if m["a"] and len(m["a"]) < 3 and m["b"].isdigit()
    }
    short = [match for match in in_doubt.values() if len(match["c"]) < 4]
    if any(m["mark"] == "-" for m in short) or len({(m["a"], m["b"]) for m in short}) < len(short):
        raise AmbiguousDatesError(
            f"'{short[0][0]}' may have the year first or last; if it is first, set 'time_format' as in "
            "%y/%m/%d, or if it is last set 'date_order' to 'day_first' or 'month_first'"
        )
    if all(match["mark"] == "." for match in in_doubt.values()):
        return "day_first"
    orders: tuple[DateOrder, DateOrder] = ("day_first", "month_first")
    days = {
        order: sorted(t.toordinal() for m in in_doubt.values() if isinstance(t := _time(m, order), datetime))
        for order in orders
    }
    # The right order reads more dates, or else more of them as days that follow each other.
    merit = {order: (len(d), sum(b - a == 1 for a, b in pairwise(d))) for order, d in days.items()}
    if merit["day_first"] != merit["month_first"] or days["day_first"] == days["month_first"]:
        return max(orders, key=merit.__getitem__)
    if usual is None:
        raise AmbiguousDatesError(
            f"'{next(iter(in_doubt.values()))[0]}' may have the day or the month first; "
            "set 'date_order' to 'day_first' or 'month_first'"
        )
    return usual


def _time(match: re.Match[str], order: DateOrder) -> datetime | str:
    if match["named"]:
        year, month, day = match["year"], match["named"], match["day"]
    elif compact := match["compact"]:
        year, month, day = compact[:4], compact[4:6], compact[6:]
    elif len(match["a"]) == 4:
        year, month, day = match["a"], match["b"], match["c"]
    elif order == "day_first" or not match["b"].isdigit():
        year, month, day = match["c"], match["b"], match["a"]
    else:
        year, month, day = match["c"], match["a"], match["b"]
    clock = re.findall(r"\d\d", match["digits"] or "") or match.group("hour", "minute", "second")
    hour, minute, second = (float((part or "0").replace(",", ".")) for part in [*clock, ""][:3])
    if match["half"] and hour <= 12:
        hour = hour % 12 + (12 if match["half"][0].lower() == "p" else 0)
    try:
        midnight = datetime(
            int(year) + (2000 if len(year) == 2 else 0),
            int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1,
            int(day),
        )
        if minute > 59 or second >= 60 or (hour, minute, second) > (24, 0, 0):
            raise ValueError
        time = midnight + timedelta(hours=hour, minutes=minute, seconds=round(second))
        if offset := (match["offset"] or match["zulu"] or "").upper():
            name = "UTC" if offset.isalpha() else re.sub(r"(\d\d)(\d\d)$", r"\1:\2", offset)
            time = time.replace(tzinfo=zone(f"+{_ZONES[offset]}" if offset in _ZONES else name))
    except (ValueError, OverflowError):
        return f"'{match[0]}' is not a real date and time"
    return _plausible(match[0], Hour24.at(time) if hour == 24 else time)


def _plausible(text: str, time: datetime) -> datetime | str:
    if time.year > LAST_YEAR:
        return f"'{text}' is after {LAST_YEAR}; for the years of another era, set 'time_format'"
    return time if time.year >= FIRST_YEAR else f"'{text}' is before {FIRST_YEAR}"


def parse_formatted(text: str, time_format: str) -> datetime | str:
    """Read a time as the setting `time_format` describes it, or say why it is none.

    The format is that of `strptime`. Besides, %H may be 24, and %(1911)Y is a year that counts from 1911.
    """
    if time_format in COUNTED_TIMES:
        zero, seconds = COUNTED_TIMES[time_format]
        with suppress(ValueError, OverflowError):
            # Saved with four decimals, a count of days is up to 4 s off, so it is rounded to 10 s.
            elapsed = round(float(text.replace(",", ".")) * seconds, 0 if seconds == 1 else -1)
            counted = datetime.fromisoformat(zero) + timedelta(seconds=elapsed)
            if counted.year >= 1980:  # a smaller number is some other column's
                return _plausible(text, counted)
    else:
        plain = ERA_YEAR.sub("%Y", time_format)
        for spelling, year in _in_common_era(text, time_format):
            time = _strptime(spelling, plain)
            if time and year in (None, (time - timedelta(hours=isinstance(time, Hour24))).year):
                return _plausible(text, time)
    return f"'{text:.40}' is not a time in the 'time_format' {time_format}"


def _in_common_era(text: str, time_format: str) -> Iterator[tuple[str, int | None]]:
    """The text with each number that could be the era's year converted, and that year."""
    era = ERA_YEAR.search(time_format)
    if not era:
        yield text, None
        return
    for number in re.finditer(r"\d{1,4}(?=(\d*))", text[:100]):
        for end in range(number.end(), number.start(), -1) if number[1] else [number.end()]:
            year = int(text[number.start() : end]) + int(era[1])
            if FIRST_YEAR <= year <= LAST_YEAR:
                yield f"{text[: number.start()]}{year}{text[end:]}", year


def _strptime(text: str, time_format: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, time_format)
    for hour in reversed(list(re.finditer("24", text[:100]))):
        with suppress(ValueError):
            time = datetime.strptime(f"{text[: hour.start()]}23{text[hour.end() :]}", time_format)
            if (time.hour, time.minute, time.second) == (23, 0, 0):
                return Hour24.at(time + timedelta(hours=1))
    return None


def parse_instrument_stamps(
    texts: Sequence[str], order: DateOrder | None, own_order: DateOrder
) -> list[datetime | str]:
    """As `parse_stamps`, trusting the instrument's `own_order` only if no spreadsheet has saved the file.

    Instruments write seconds. A spreadsheet drops them, and may swap the day and the month.
    """
    untouched = any(text.count(":") == 2 for text in texts)
    return parse_stamps(texts, order, own_order if untouched else None)
