"""The AE33 aethalometer's data file.

BC6, at 880 nm, is black carbon, and BCff and BCwb are its parts from fossil and solid fuel. The other
channels are tracers.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from aerosource.config import TO_MICROGRAMS
from aerosource.readers.parsing.names import loose
from aerosource.readers.parsing.numbers import POINT, parse_block
from aerosource.readers.parsing.sheet import Row, split_line
from aerosource.readers.source import ROUTINE, Format, Rows, Source, Verdict, questionable, rejected
from aerosource.readers.stamps import parse_stamps
from aerosource.text import check_width, read_lines
from aerosource.times import SECONDS_PER_HOUR, SECONDS_PER_MINUTE
from aerosource_models.aethalometer import solid_fuel_black_carbon
from aerosource_models.chemistry import BLACK_CARBON_PARTS, FOSSIL_BC, SOLID_FUEL_BC

BLUE, BLACK_CARBON, INFRARED = "BC2", "BC6", "BC7"
CHANNELS = [f"BC{channel}" for channel in range(1, 8)]
TRACERS = [name for name in CHANNELS if name != BLACK_CARBON]
LINES_AT_ONCE = 20_000
MOST_TITLES = 50  # lines above the header
LOW_TAPE = 128 | 256  # either alone is a warning that harms no value
HOUSEKEEPING = 8192 | 32768 | 65536  # an external device's link, the memory card, and a full database
# (bits looked at, their value, meaning), from the instrument's manual. The first that applies is given.
REJECTED_STATES = (
    (LOW_TAPE, LOW_TAPE, "tape fault"),
    (3, 3, "stopped"),
    (1024 | 2048 | 4096, None, f"{ROUTINE}: a stability, clean-air or optical test"),
    (3, 1, f"{ROUTINE}: tape advance"),
    (3, 2, f"{ROUTINE}: first measurement"),
    (32, 32, "LED fault"),
    (16, 16, f"{ROUTINE}: LED calibration"),
    (64, 64, "chamber fault"),
    (4, 4, "flow out of range"),
)


class _Line(NamedTuple):
    number: int
    fields: int
    cells: tuple[str, ...]  # date, time, Timebase, Status and the channels; none if the line is too short


def read(source: Source) -> Iterator[Rows]:
    """A year may come as one file, so only a few cells of each line are kept, and not for long."""
    source.stated["tracers"] = TRACERS
    offered = [*CHANNELS, *BLACK_CARBON_PARTS]
    chosen = {name: offered[at] for name, at in source.choose(0, offered, TRACERS).items()}
    needed = set(chosen.values())
    if needed & {*BLACK_CARBON_PARTS}:
        needed |= {BLUE, BLACK_CARBON, INFRARED}
    channels = [each for each in CHANNELS if each in needed]
    lines = _lines(source, channels)
    while part := list(islice(lines, LINES_AT_ONCE)):
        yield _chosen(_rows(source, channels, part), chosen, source.settings.angstrom_exponents)


def _chosen(rows: Rows, chosen: dict[str, str], exponents: tuple[float, float]) -> Rows:
    """The rows of some channels, with the columns that the settings ask for."""
    assert rows.below_limit is not None
    values = dict(zip(rows.names, rows.values.T, strict=True))
    below = dict(zip(rows.names, rows.below_limit.T, strict=True))
    if values.keys() >= {BLUE, BLACK_CARBON, INFRARED}:
        values[SOLID_FUEL_BC] = solid_fuel_black_carbon(values[BLUE], values[INFRARED], exponents)
        values[FOSSIL_BC] = values[BLACK_CARBON] - values[SOLID_FUEL_BC]
        below |= dict.fromkeys(BLACK_CARBON_PARTS, np.zeros(len(rows.values), dtype=bool))
    shape = len(chosen), len(rows.values)
    made_from = {name: {name} for name in CHANNELS}
    made_from |= {SOLID_FUEL_BC: {BLUE, INFRARED}, FOSSIL_BC: {BLUE, BLACK_CARBON, INFRARED}}
    return replace(
        rows,
        cell_verdicts={
            (row, j): verdict
            for (row, at), verdict in rows.cell_verdicts.items()
            for j, name in enumerate(chosen.values())
            if rows.names[at] in made_from[name]
        },
        names=list(chosen),
        values=np.reshape([values[each] for each in chosen.values()], shape).T,
        below_limit=np.reshape([below[each] for each in chosen.values()], shape).T.astype(bool),
    )


def _lines(source: Source, channels: list[str]) -> Iterator[_Line]:
    width, pick, titles = 0, itemgetter(0, 0), 0
    # Some firmware writes the degree sign of its header in another encoding; no cell that is read has one.
    for number, line in enumerate(read_lines(source.path, source.settings.encoding, "replace"), 1):
        if not line.endswith("\n") and not source.settled and len(_split(line)) <= width:
            source.waiting = bool(line.strip())  # the fields that are read are whole only if more follow
        elif not line[0].isdigit() and "timebase" in line[:2000].casefold():
            header = Row(number, _names(line))
            check_width(source.path, number, len(header.cells))
            width = _own_width(header.cells)
            at = [source.column(header, name) for name in ("Date", "Time", "Timebase", "Status", *channels)]
            pick = itemgetter(*at)
        elif width and len(fields := _split(line)) > 1 and any(fields) and not _is_title(line, fields, width):
            yield _Line(number, len(fields), pick(fields) if len(fields) >= width else ())
        elif not width and line.strip():
            titles += 1
            if titles > MOST_TITLES:
                break
    if not width and titles and (source.settled or titles > 5):
        raise source.foreign("no row names 'Timebase'")


def _split(line: str) -> list[str]:
    """The instrument puts spaces between fields, and a spreadsheet its own separator."""
    for delimiter in "\t;":
        if delimiter in line:
            return split_line(line, delimiter)
    return split_line(line, ",") if "," in line and line.count(",") > line.count(" ") / 2 else line.split()


def _names(line: str) -> list[str]:
    names = [name for name in split_line(line, max(";\t,", key=line.count)) if name]
    return [loose(name.strip(" ;")).partition("(")[0] for name in names]


def _own_width(names: list[str]) -> int:
    """After the instrument's own fields, a header may name those of devices that are not connected."""
    return next((i for i, name in enumerate(names) if loose(name).startswith("idcom")), len(names))


def _is_title(line: str, fields: list[str], width: int) -> bool:
    """Files that were pasted together repeat their titles."""
    return len(fields) < width and line[0].isalpha() and "=" in line


def _rows(source: Source, names: list[str], lines: list[_Line]) -> Rows:
    empty = ("",) * (4 + len(names))
    cells = [line.cells or empty for line in lines]
    stamps = parse_stamps([f"{each[0]} {each[1]}" for each in cells], source.settings.date_order)
    block = parse_block([each[2:] for each in cells], POINT._replace(codes=source.settings.missing_codes))
    numbers, below, bad = block
    timebase, status = numbers[:, :2].T
    verdicts = {
        row: verdict for row in np.flatnonzero(status).tolist() if (verdict := _verdict(float(status[row])))
    }
    timeless = ~((timebase >= 1) & (timebase <= SECONDS_PER_HOUR))
    verdicts |= dict.fromkeys(np.flatnonzero(timeless).tolist(), rejected("Timebase is not 1 s to an hour"))
    headings = ["Timebase", "Status", *names]
    faults = {(row, at): rejected(f"{headings[at]}: {reason}") for (row, at), reason in bad.items()}
    verdicts |= {row: verdict for (row, at), verdict in faults.items() if at < 2}
    # External devices add fields, so only its neighbours show that a line has lost or gained one.
    counts = np.array([line.fields for line in lines])
    alone = (np.diff(counts, prepend=0) != 0) & (np.diff(counts, append=0) != 0) & (len(counts) > 2)
    for row in np.flatnonzero(alone & (counts != np.median(counts))).tolist():
        verdicts[row] = rejected(f"{counts[row]} fields, unlike the rows around it")
    for row, line in enumerate(lines):
        if not line.cells:
            stamps[row] = f"{line.fields} fields are fewer than the header names"
    return Rows(
        names=names,
        lines=[line.number for line in lines],
        stamps=stamps,
        values=numbers[:, 2:] * TO_MICROGRAMS["ng/m3"],
        below_limit=below[:, 2:],
        lengths=np.where(timeless, SECONDS_PER_MINUTE, timebase).astype(np.int64),
        verdicts=verdicts,
        cell_verdicts={(row, at - 2): verdict for (row, at), verdict in faults.items() if at >= 2},
        brief=True,
    )


@cache
def _verdict(status: float) -> Verdict | None:
    if not (status >= 0 and status.is_integer()):
        return rejected("Status is no code")
    code = int(status)
    for bits, value, meaning in REJECTED_STATES:
        if code & bits and value in (None, code & bits):
            return rejected(f"{meaning} (Status {code})")
    return questionable(f"warning (Status {code})") if code & ~(LOW_TAPE | HOUSEKEEPING) else None


FORMAT = Format(read, lambda head: all(name in head.casefold() for name in ("timebase", "sen1ch1")))
