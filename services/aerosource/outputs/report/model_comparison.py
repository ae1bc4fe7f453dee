"""BAMF+HS beside the rolling PMF, in the report."""

import numpy as np

from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.tables.means import Averager
from aerosource.outputs.tables.published import Published
from aerosource.times import HOURS_PER_DAY
from aerosource_models.arrays import Matrix
from aerosource_models.figures import charts
from aerosource_models.statistics import correlations

TITLE = "BAMF+HS beside the rolling PMF"
HOURS_DRAWN = 28 * HOURS_PER_DAY  # in the figure; the table covers all hours
HEADER = [
    "Source",
    "Hours",
    "PMF mean",
    "BAMF+HS mean",
    "Difference",
    "r",
    "Hours outside the PMF's interval",
]


def comparison(
    averager: Averager,
    bayesian: Published,
    colours: charts.Colours,
    unit: str,
    times: list[str],
    notes: list[str],
) -> Section:
    pmf = averager.published
    beside = _beside(pmf, bayesian)
    if np.isnan(beside).all():
        return Section(TITLE, "No hour has results from both models with the same library.", notes=notes)
    shown, rows = np.flatnonzero(~np.isnan(beside).all(axis=1)), []
    by_model = [each.by_name(pmf.hours[shown]) for each in (averager, Averager(bayesian, averager.timezone))]
    for k, name in enumerate(pmf.sources):
        both = ~np.isnan(beside[:, k] + pmf.contributions[:, 0, k])
        other, (value, lower, upper) = beside[both, k], pmf.contributions[both, :, k].T
        if not (value.any() or other.any()):
            rows.append([name, f"{both.sum():,}", *["–"] * 5])
            continue
        means = [each.get(name, np.nan) for each in by_model]
        r = correlations(value[:, None], other[:, None])[0, 0]
        outside = np.mean((other < lower) | (other > upper))
        rows.append(
            [
                name,
                f"{both.sum():,}",
                *(f"{mean:.2f}" for mean in means),
                f"{means[1] - means[0]:+.2f}",
                f"{r:.2f}",
                f"{outside:.0%}",
            ]
        )
    span = slice(max(shown[0], shown[-1] + 1 - HOURS_DRAWN), shown[-1] + 1)
    value, lower, upper = pmf.contributions[span].transpose(1, 0, 2)
    return Section(
        TITLE,
        f"In {unit}. Colour: the rolling PMF, with its 90% interval. Black: BAMF+HS. Both are anchored to "
        "the same library, so their agreement does not show that the library is right. "
        f"The means are only of the {len(shown):,} hours that both models have.",
        charts.series_panels(value, colours, unit, (lower, upper), ("BAMF+HS", beside[span]), times[span]),
        TextTable(HEADER, rows, list(colours.values())),
        notes,
    )


def _beside(pmf: Published, bayesian: Published) -> Matrix:
    """The Bayesian values in the PMF's rows and columns. They are NaN where the two libraries differ."""
    beside = np.full(pmf.contributions[:, 0].shape, np.nan)
    row_of = {(each.hour, each.library): i for i, each in enumerate(pmf.revisions)}
    shared = [name for name in bayesian.sources if name in pmf.sources]
    ours, theirs = ([each.sources.index(name) for name in shared] for each in (pmf, bayesian))
    for revision, table in zip(bayesian.revisions, bayesian.contributions, strict=True):
        row = row_of.get((revision.hour, revision.library))
        if row is not None:
            beside[row, ours] = table[0, theirs]
    return beside
