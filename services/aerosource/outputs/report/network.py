"""The report's first chapter, which compares its stations by category."""

from collections.abc import Mapping

import numpy as np

from aerosource.outputs.document import Chapter, Section, TextTable
from aerosource.outputs.report.limit_days import LimitDays
from aerosource.outputs.report.means import (
    ADJECTIVES,
    NONE,
    UNIT,
    Balance,
    StationMeans,
    amount,
    footnotes,
    mass_bars,
    share,
)
from aerosource.outputs.tables.categories import by_category
from aerosource.outputs.tables.means import Averaging, Mean, civil_dates
from aerosource.station.library import UNEXPLAINED
from aerosource_models.archetypes.catalogue import OTHER
from aerosource_models.arrays import Matrix
from aerosource_models.figures import periods

SUM_MARK = "‡"
SAME_PERIOD = 0.95  # share of all stations' time that each must have, for their means to be of one period


def network_chapter(
    stations: Mapping[str, StationMeans], limit_days: Mapping[str, LimitDays | None], period: Averaging
) -> Chapter:
    found = {category for each in stations.values() for category in each.whole.categories}
    categories = sorted(found, key=lambda each: (each == UNEXPLAINED, each == OTHER, each))
    wholes = {name: by_category(each.whole, categories) for name, each in stations.items()}
    sections = [
        Section("Overview", table=_overview(stations, limit_days), notes=_cautions(stations)),
        _categories_section(stations, wholes, categories),
    ]
    labels = sorted({mean.label for each in stations.values() for mean in each.means})
    series = {name: _series(each, categories, labels) for name, each in stations.items()}
    panels = {
        category: {name: series[name][:, :, k] for name in stations if wholes[name].in_library[k]}
        for k, category in enumerate(categories)
    }
    if len(labels) > 1 and any(np.isfinite(each).any() for each in series.values()):
        partial = {mean.label for each in stations.values() for mean in each.means if mean.partial}
        marked = [f"{each} (part)" if each in partial else each for each in labels]
        drawn = periods.station_panels(marked, panels, UNIT)
        text = "With their 90% intervals. For a sum of several sources, the bounds are added, as above."
        sections.append(Section(f"{ADJECTIVES[period]} means by station", text, drawn))
    return Chapter("The stations compared", sections=sections)


def _categories_section(
    stations: Mapping[str, StationMeans], wholes: Mapping[str, Mean], categories: list[str]
) -> Section:
    kinds, means = {each.mass_name for each in stations.values()}, list(wholes.values())
    mass_name = next(iter(kinds)) if len(kinds) == 1 else "each station's mass"
    bars, balance = (
        mass_bars(list(stations), means, categories, mass_name),
        Balance.of(means, categories, mass_name),
    )
    rows, sums = [], []
    for name, each in stations.items():
        cells = balance.cells(wholes[name], stacked=True)
        parts = []
        for k, category in enumerate(categories):
            members = [
                source
                for source, own in zip(each.sources, each.whole.categories, strict=True)
                if own == category
            ]
            value, newline, interval = cells[k].partition("\n")
            cells[k] = value + (SUM_MARK if len(members) > 1 and interval else "") + newline + interval
            if members not in ([], [category]):
                parts.append(f"{category} is {' + '.join(members)}")
        rows.append([name, *cells])
        if parts:
            sums.append(f"At {name}, {'; '.join(parts)}.")
    text = (
        f"Means in {UNIT}, with 90% intervals. Each station has its own library. Sources of one category may "
        "have different profiles, and a category that one library lacks may be part of another there."
    )
    notes = footnotes(means)
    if any(SUM_MARK in cell for row in rows for cell in row[1:]):
        notes.append(
            f"{SUM_MARK} A sum of several sources. Their bounds are added, which is wider than the sum's own "
            "90% interval, unless their errors go together."
        )
    table = TextTable(["Station", *balance.names], rows, dense=True)
    return Section("Categories by station", text, bars, table, [*notes, *sums])


def _overview(stations: Mapping[str, StationMeans], limit_days: Mapping[str, LimitDays | None]) -> TextTable:
    rows = [
        [
            name,
            civil_dates(each.whole.hours, each.timezone),
            f"{amount(each.whole.mass)} ({each.mass_name})",
            f"{days} (over {days.limit:g})" if (days := limit_days[name]) else NONE,
            share(each.with_chemistry),
            share(each.filled),
            "consolidated" if each.whole.consolidated else "provisional",
        ]
        for name, each in stations.items()
    ]
    header = ["Station", "Period", f"Mean mass, {UNIT}", "Days over the limit", "Capture", "Filled", "State"]
    return TextTable(header, rows)


def _cautions(stations: Mapping[str, StationMeans]) -> list[str]:
    spans = [each.whole.hours for each in stations.values()]
    longest = max(each.stop for each in spans) - min(each.start for each in spans)
    cautions = []
    if min(map(len, spans)) < SAME_PERIOD * longest:
        cautions.append(
            "The stations cover different periods, so their means may be of different seasons. To compare "
            "them, make the report for a period that all share."
        )
    if len({each.mass_name for each in stations.values()}) > 1:
        cautions.append("The stations' sources are scaled to different kinds of mass.")
    return cautions


def _series(station: StationMeans, categories: list[str], labels: list[str]) -> Matrix:
    """Periods × (value, lower, upper) × categories."""
    own = {mean.label: by_category(mean, categories).bounds for mean in station.means}
    return np.array([own.get(label, np.full((3, len(categories)), np.nan)) for label in labels])
