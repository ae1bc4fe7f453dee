"""How much each instrument has given in some hours."""

from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from aerosource.outputs.document import TextTable, time_text
from aerosource.outputs.tables.readings import few_days_at_a_time
from aerosource.station.state.station import StationState
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_HOUR, Seconds, datetime_of, hour_of, start_of

REASONS_SHOWN = 4


@dataclass
class _Tally:
    usable: int = 0
    sampled_hours: float = 0  # that usable readings cover
    rejected: Counter[str] = field(default_factory=Counter)  # by reason
    first: Seconds | None = None
    last: Seconds | None = None


def coverage_table(station: StationState, hours: range) -> pd.DataFrame:
    """A row for each instrument, of its corrected readings that touch these hours.

    The capture of a sampler is counted against its schedule.
    """
    timeline, tallies = station.timeline, _tally(station, hours)
    due = {name: timeline.hours_due(name, hours, each.sampled_hours) for name, each in tallies.items()}
    rows = [
        {
            "instrument": name,
            "readings": each.usable,
            "capture": min(each.sampled_hours / max(due[name], 1), 1),
            "first": None if each.first is None else datetime_of(each.first),
            "last": None if each.last is None else datetime_of(each.last),
            "rejected": each.rejected.total(),
            "reasons": "; ".join(
                f"{n:,} × {reason}" for reason, n in each.rejected.most_common(REASONS_SHOWN)
            ),
            "schedule": str(timeline.schedule_of(name) or ""),
        }
        for name, each in tallies.items()
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(["first", "last"], "datetime64[us, UTC]"))


def coverage_text(coverage: pd.DataFrame) -> TextTable:
    rows = [
        [
            row["instrument"],
            f"{row['readings']:,}",
            f"{row['capture']:.0%}" + (f" of {row['schedule']}" if row["schedule"] else ""),
            time_text(row["first"]),
            time_text(row["last"]),
            row["reasons"] or "none",
        ]
        for row in coverage.to_dict("records")
    ]
    return TextTable(["Instrument", "Readings", "Capture", "From", "To", "Rejected"], rows)


def _tally(station: StationState, hours: range) -> dict[str, _Tally]:
    tallies, timeline = {name: _Tally() for name in station.settings.instruments}, station.timeline
    days = [day for day in timeline.index.occupied_days if hours.start - HOURS_PER_DAY < day < hours.stop]
    for some in few_days_at_a_time(timeline, days):
        start, end = max(some.start, hours.start), min(some.stop, hours.stop)
        for reading in timeline.between(start, end):
            if max(hour_of(reading.start), hours.start) < start:
                continue  # it was counted with the days before
            tally = tallies[reading.instrument]
            tally.first = reading.start if tally.first is None else tally.first
            tally.last = reading.end if tally.last is None else max(tally.last, reading.end)
            if not reading.usable:
                tally.rejected[reading.reason] += 1
            elif reading.columns:
                tally.usable += 1
                sampled = min(reading.end, start_of(hours.stop)) - max(reading.start, start_of(hours.start))
                tally.sampled_hours += sampled / SECONDS_PER_HOUR
    return tallies
