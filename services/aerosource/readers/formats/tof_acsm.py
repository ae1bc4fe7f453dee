"""The ToF-ACSM's own daily text file (*_ACSM_nativeData.txt), with the collection efficiency applied."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from aerosource.readers.parsing.clocks import commonest_step, steps_between
from aerosource.readers.parsing.grid import Grid
from aerosource.readers.source import Format, Rows, Source, Verdict, questionable, rejected
from aerosource.readers.stamps import FIRST_YEAR
from aerosource.times import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, Seconds
from aerosource_models.arrays import Vector

SPECIES = ("Chl", "NH4", "NO3", "Org", "SO4")
SPARE = ("f43", "f44", "f57", "f60", "HOA", "OOA")  # derived from the organics
DEFAULT_INTERVAL = 10 * SECONDS_PER_MINUTE
HEATER = (575, 625)  # °C
COLD_HEATER = 400  # °C, at which sulfate no longer vaporises whole


def read(source: Source) -> Iterator[Rows]:
    for grid in source.grids("Start_DOY"):
        find = source.finder(grid.header)
        found = {name: source.column(grid.header, name) for name in SPECIES}
        found |= {name: at for name in SPARE if (at := find(name)) is not None}
        chosen = source.choose(grid.header.line, list(found), SPARE)
        values, below, bad = grid.cells([list(found.values())[at] for at in chosen.values()])
        faults = grid.misshapen
        times = [source.column(grid.header, name) for name in ("Year", "Start_DOY", "Stop_DOY")]
        year, start, stop = grid.numbers(times)[0].T
        stamps = [_stamp(*each) for each in zip(year.tolist(), start.tolist(), strict=True)]
        for row, reason in faults.items():
            stamps[row] = reason

        # The stamps mark the last seconds of an average. Now and then one row holds two averages.
        interval = _interval(source, stamps)
        more = np.nan_to_num((stop - start) * SECONDS_PER_DAY / interval).round().astype(np.int64)
        more = np.where((more > 0) & (more * interval <= 2 * SECONDS_PER_HOUR), more * interval, 0)
        ends = [
            stamp if isinstance(stamp, str) else stamp + timedelta(seconds=seconds)
            for stamp, seconds in zip(stamps, more.tolist(), strict=True)
        ]
        yield Rows(
            names=list(chosen),
            lines=[row.line for row in grid.rows],
            stamps=ends,
            values=values,
            below_limit=below,
            lengths=more + interval,
            stamp="end",
            verdicts=_verdicts(source, grid) | {row: rejected(reason) for row, reason in faults.items()},
            cell_verdicts={cell: rejected(reason) for cell, reason in bad.items()},
        )


def _interval(source: Source, stamps: list[datetime | str]) -> Seconds:
    """As the settings state it, or else as far as the rows are apart."""
    if "interval" in source.settings.model_fields_set:
        return source.settings.interval
    step, count = commonest_step(steps_between(stamps))
    return step if count > 1 and step <= SECONDS_PER_HOUR else DEFAULT_INTERVAL


def _stamp(year: float, day: float) -> datetime | str:
    """Day 1.0 is the midnight with which 1 January begins."""
    if not (FIRST_YEAR <= year < 9000 and 0 <= day < 368):
        return f"Year {year:g} and Start_DOY {day:g} are not a time"
    return datetime(int(year), 1, 1) + timedelta(seconds=round((day - 1) * int(SECONDS_PER_DAY)))


def _verdicts(source: Source, grid: Grid) -> dict[int, Verdict]:
    """Status is 0 even when the electronics do not answer, so the housekeeping decides too."""

    def column(name: str, otherwise: float) -> Vector:
        at = source.finder(grid.header)(name)
        return np.full(len(grid.rows), otherwise) if at is None else grid.numbers([at])[0][:, 0]

    status, interlock = column("Status", 0), column("Interlock", 0)
    flow, heater = column("Flow_ccs", 1), column("Heater_T", HEATER[0])
    verdicts: dict[int, Verdict] = {}
    for rows, verdict in (  # the last that applies is given
        (
            (heater < HEATER[0]) | (heater > HEATER[1]),
            questionable("Heater_T is not {}–{} °C".format(*HEATER)),
        ),
        (heater < COLD_HEATER, rejected(f"Heater_T is under {COLD_HEATER} °C")),
        (~(flow > 0), rejected("no flow (Flow_ccs)")),
        (
            np.isnan(interlock) | np.isnan(heater),
            rejected("no housekeeping: Interlock or Heater_T is missing"),
        ),
    ):
        verdicts |= dict.fromkeys(np.flatnonzero(rows).tolist(), verdict)
    for name, codes in (("Interlock", interlock), ("Status", status)):
        raised = np.flatnonzero(np.nan_to_num(codes)).tolist()
        verdicts |= {row: rejected(f"{name} {codes[row]:g}") for row in raised}
    return verdicts


FORMAT = Format(read, re.compile("start_doy", re.IGNORECASE).search)
