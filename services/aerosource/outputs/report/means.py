"""A station's means in the report: over its whole period, and by day, month, quarter or year."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.tables.means import Averager, Averaging, Mean
from aerosource.times import HOURS_PER_DAY
from aerosource_models.apportionment.means import LEAST_CAPTURE
from aerosource_models.arrays import Vector
from aerosource_models.figures import periods
from aerosource_models.figures.colours import source_colours

UNIT = "µg/m³"
NONE = "–"
ADJECTIVES = {"day": "Daily", "month": "Monthly", "quarter": "Quarterly", "year": "Annual"}
SUITS_UP_TO: dict[Averaging, int] = {"day": 62, "month": 800, "quarter": 2200}  # days
MARKS = {
    "*": f"The source has a value in under {LEAST_CAPTURE:.0%} of the hours. The mean is of those alone, "
    "weighted so that each month and each hour of the day counts in full, unlike a plain mean.",
    "†": "The source is not in every hour's library. It counts as zero in the other hours, and its upper "
    "bound is that of the hours whose library has it.",
}


def suitable_period(hours: int) -> Averaging:
    return next((period for period, days in SUITS_UP_TO.items() if hours <= days * HOURS_PER_DAY), "year")


@dataclass(frozen=True)
class StationMeans:
    """All that the comparison of stations needs. `masses` follow `means`, and `mass` goes with `whole`."""

    sources: list[str]
    mass_name: str
    timezone: str
    whole: Mean
    mass: float
    with_chemistry: float
    filled: float
    means: list[Mean]
    masses: list[float]

    @classmethod
    def of(cls, averager: Averager, period: Averaging) -> Self:
        published, whole = averager.published, averager.sources(averager.whole, least_capture=0)
        means = averager.by(period)
        return cls(
            published.sources, published.mass_name, averager.timezone, whole, whole.mass,
            averager.capture(whole), averager.share_filled(whole), means, [each.mass for each in means],
        )  # fmt: skip


def amount(value: float, like: float | None = None) -> str:
    """A concentration, with the decimals that suit its own size or that of `like`."""
    if np.isnan(value):
        return NONE
    size = abs(value if like is None else like)
    if size >= 10:
        return f"{value:.1f}"
    return f"{value:.2f}" if size >= 0.1 or not size else f"{value:.3f}"


def share(value: float) -> str:
    """A percentage, which is never rounded to 100% or to 0%."""
    return NONE if np.isnan(value) else f"{np.clip(value, 0.001, 0.999) if 0 < value < 1 else value:.1%}"


def mean_cell(mean: Mean, k: int, stacked: bool = False) -> str:
    """A source's value, its marks and its interval, which may be `stacked` under it."""
    value, lower, upper = mean.bounds[:, k]
    if np.isnan(value):
        return NONE
    marks, size = _marks(mean, k), max(abs(value), abs(upper))
    ends = (" to " if lower < 0 or not stacked else "–").join(amount(each, size) for each in (lower, upper))
    return amount(value, size) + marks + (f"\n{ends}" if stacked else f" ({ends})")


def footnotes(means: Iterable[Mean]) -> list[str]:
    """The notes that explain the marks in the cells of these means."""
    marks = "".join(
        _marks(mean, k) for mean in means for k in np.flatnonzero(~np.isnan(mean.bounds[0])).tolist()
    )
    return [f"{mark} {text}" for mark, text in MARKS.items() if mark in marks]


def _marks(mean: Mean, k: int) -> str:
    marks = "*" if mean.capture[k] < LEAST_CAPTURE else ""
    return f"{marks}†" if mean.own[k] < 1 else marks


def shares_of(mean: Mean) -> Vector:
    """Each source's share of the sum of all sources and `unexplained`."""
    total = np.nansum(mean.bounds[0])
    return mean.bounds[0] / total if total > 0 else np.full(mean.bounds.shape[1], np.nan)


def means_section(averager: Averager, station: StationMeans, period: Averaging) -> Section:
    title, means, published = f"{ADJECTIVES[period]} means", station.means, averager.published
    colours = source_colours(published.sources)
    labels = [f"{each.label} (part)" if each.partial else each.label for each in means]
    rows = [
        [
            mean.label if mean.consolidated else f"{mean.label}\n{mean.state}",
            *(share(averager.capture(mean)), share(averager.share_filled(mean)), amount(mass)),
            *(mean_cell(mean, k, stacked=True) for k in range(len(colours))),
        ]
        for mean, mass in zip(means, station.masses, strict=True)
    ]
    table = TextTable(
        [period.capitalize(), "Capture", "Filled", published.mass_name, *colours], rows, dense=True
    )
    text = (
        f"In {UNIT}, with 90% intervals. A mean needs a value in {LEAST_CAPTURE:.0%} of the whole {period}'s "
        "hours. Capture is the share of the hours that have chemical data. Filled is the share of the "
        "species' values that were estimated to fill gaps."
    )
    values = np.array([each.bounds[0] for each in means])
    drawn = periods.stacked_bars(labels, values, colours, station.masses, published.mass_name, UNIT)
    return Section(title, text, None if np.isnan(values).all() else drawn, table, footnotes(means))
