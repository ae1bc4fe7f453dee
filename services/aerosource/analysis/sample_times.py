"""When the samples of a table were taken, and which rows of a site's table lie in each."""

from dataclasses import dataclass
from datetime import datetime
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from aerosource.analysis.data_table import LINES_TOLD, AnalysisTable
from aerosource.config import zone
from aerosource.errors import InputError
from aerosource.station.readings.strays import FAR, VERY_FAR, far_starts
from aerosource.times import Seconds
from aerosource_models.arrays import Indices, Mask
from aerosource_models.uncertainty import FILTER_HOURS
from aerosource_models.workbench.dataset import Samples


@dataclass(frozen=True)
class Periods:
    """The start and the length of each sample."""

    starts: pd.DatetimeIndex
    lengths: pd.TimedeltaIndex

    @classmethod
    def of(cls, table: AnalysisTable, kept: Mask, interval: Seconds | None = None) -> Self | None:
        """Unless the table or `interval` says otherwise, a sample lasts the usual step between two."""
        stamps = [each for each in compress(table.stamps or (), kept) if isinstance(each, datetime)]
        if not stamps:
            return None
        clock = stamps[0].tzinfo
        times = pd.to_datetime(stamps, utc=True).tz_convert(clock)
        stated = np.zeros(len(times)) if table.lengths is None else table.lengths[kept]
        usual = int(interval or 0) or Samples(times, times).step.total_seconds()
        lengths = pd.to_timedelta(np.where(stated > 0, stated, usual), unit="s")
        return cls(times - lengths if table.stamp == "end" else times, lengths)

    @property
    def usual_length(self) -> pd.Timedelta:
        return self.lengths.sort_values()[len(self.lengths) // 2]

    def on_the_clock_of(self, timezone: str | None) -> pd.DatetimeIndex:
        if timezone and self.starts.tz is None:
            raise InputError("the times have no offset, so say which `clock` they are by", "timezone")
        return self.starts.tz_convert(zone(timezone)) if timezone else self.starts

    def holding(self, rows: "Periods") -> Indices:
        """For each of the `rows`, the sample in which its middle lies, or −1.

        A row that is longer than the samples counts where it starts.
        """
        middles = rows.starts + pd.TimedeltaIndex(np.minimum(rows.lengths, self.usual_length.asm8)) / 2
        starts, ends, moments = (
            each.to_numpy("datetime64[us]") for each in (self.starts, self.starts + self.lengths, middles)
        )
        order = np.argsort(starts, kind="stable")
        last = order[np.maximum(np.searchsorted(starts[order], moments, side="right") - 1, 0)]
        return np.where((moments >= starts[last]) & (moments < ends[last]), last, -1)


def repeated_times(table: AnalysisTable, kept: Mask) -> list[str]:
    """A warning that names the lines whose time an earlier line has too."""
    first: dict[datetime | str, int] = {}
    pairs = []
    for row, stamp in compress(enumerate(table.stamps or ()), kept):
        key = stamp.isoformat() if isinstance(stamp, datetime) else stamp  # the autumn hours differ
        if first.setdefault(key, row) != row:
            pairs.append(f"{table.lines[first[key]]} and {table.lines[row]}")
    if not pairs:
        return []
    more = f", and so do {len(pairs) - LINES_TOLD:,} more pairs" if len(pairs) > LINES_TOLD else ""
    return [f"{table.path}: lines {', '.join(pairs[:LINES_TOLD])} have the same time{more}; both are used"]


def stray_times(table: AnalysisTable, kept: Mask, periods: Periods | None) -> list[str]:
    """A warning that names the lines which are dated far from the rest. Their chemistry may well be right."""
    if periods is None:
        return []
    starts = list(map(Seconds, periods.starts.to_numpy("datetime64[s]").astype(np.int64).tolist()))
    are_filters = periods.usual_length >= pd.Timedelta(hours=FILTER_HOURS)
    far = far_starts(starts, VERY_FAR if are_filters else FAR)
    lines = [
        str(line) for line, start in zip(compress(table.lines, kept), starts, strict=True) if start in far
    ]
    if not lines:
        return []
    more = f" and {len(lines) - LINES_TOLD:,} more" if len(lines) > LINES_TOLD else ""
    return [
        f"{table.path}, line{'s' if lines[1:] else ''} {', '.join(lines[:LINES_TOLD])}{more}: dated far from "
        "the rest, as by a clock that was reset. The cycles, the rolling windows and the join with a site's "
        "table use those times, so correct them if they are wrong"
    ]
