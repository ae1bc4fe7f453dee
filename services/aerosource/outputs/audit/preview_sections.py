"""The preview of reprocessing: each source's mean and time series, before and after."""

import numpy as np
import pandas as pd

from aerosource.config import NOT_APPORTIONED
from aerosource.outputs.audit.preview import change_text
from aerosource.outputs.audit.wording import r_text
from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.tables.means import civil_times, minutes_text
from aerosource.outputs.tables.published import Published
from aerosource.times import HOURS_PER_DAY
from aerosource_models.arrays import Matrix
from aerosource_models.figures import charts
from aerosource_models.figures.colours import LEFT_OPEN, source_colours

NO_CHANGE = "no entry is pending, and the files and settings change nothing"


def means_before_and_after(means: pd.DataFrame, notes: list[str]) -> Section:
    rows = [
        [
            row["source"],
            *("–" if pd.isna(row[side]) else f"{row[side]:.3f}" for side in ("before", "after")),
            change_text(row["change"], row["relative_change"]),
            "" if row["source"] == NOT_APPORTIONED else f"{row['hours_before']:,} → {row['hours_after']:,}",
            r_text(row["r"]),
        ]
        for row in means.to_dict("records")
    ]
    if not rows:
        return Section("Means before and after", notes=notes)
    colours = source_colours([name for name in means["source"] if name != NOT_APPORTIONED])
    header = ["Source", "Mean now, µg/m³", "After", "Change", "Hours with a value", "r, all hours"]
    table = TextTable(header, rows, [colours.get(name, LEFT_OPEN) for name in means["source"]])
    text = "These are the means that a report of this period gives. r compares the whole record."
    return Section("Means before and after", text, table=table, notes=notes)


def series_before_and_after(
    before: Published, after: Published, period: range, timezone: str
) -> list[Section]:
    """The period, with a day on either side. There is no section if it has no results."""
    record = before.span
    hours = range(
        max(period.start - HOURS_PER_DAY, record.start), min(period.stop + HOURS_PER_DAY, record.stop)
    )
    if not hours:
        return []
    sources = [*dict.fromkeys([*after.sources[:-1], *before.sources])]
    were, are = (_values(each, sources, hours) for each in (before, after))
    times = minutes_text(civil_times(np.array(hours), timezone) + pd.Timedelta(minutes=30))
    figure = charts.series_panels(are, source_colours(sources), "µg/m³", other=("now", were), times=times)
    text = f"In colour, each source after the change; in black, as it is now. Times are those of {timezone}."
    return [Section("Sources before and after", text, figure)]


def particulars(entries: pd.DataFrame, of_files: list[str]) -> list[Section]:
    """The pending log entries, and the warnings of the files, if there are any."""
    rows = [
        [str(number), description, reason, "is applied" if included else "stays pending"]
        for number, description, reason, included in entries.to_numpy()
    ]
    table = TextTable(["Entry", "What it does", "Reason", "With this change"], rows)
    sections = [Section("Pending log entries", table=table)] if rows else []
    return [*sections, Section("Warnings of the files", notes=[*of_files])] if of_files else sections


def _values(published: Published, sources: list[str], hours: range) -> Matrix:
    """Hours × sources. NaN where there is no result."""
    values = np.full((len(hours), len(sources)), np.nan)
    rows = (published.hours >= hours.start) & (published.hours < hours.stop)
    columns = np.array([sources.index(name) for name in published.sources], dtype=np.int64)
    values[np.ix_(published.hours[rows] - hours.start, columns)] = published.contributions[rows, 0]
    return values
