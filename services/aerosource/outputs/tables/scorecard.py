"""The scorecard: how well filling, first issues and mass closure do on a station's own data."""

from dataclasses import asdict, dataclass, fields

import numpy as np
import pandas as pd

from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.tables.published import Published
from aerosource.station.jobs.filling_skill import LEAST_DAYS, MOST_DAYS
from aerosource_models.apportionment.filling_skill import METHODS, Skill
from aerosource_models.arrays import Vector
from aerosource_models.statistics import correlations


@dataclass(frozen=True)
class Scorecard:
    """`skills` score the filling methods. `newest` has the newest revisions, and `first` the first issues."""

    skills: list[Skill]
    newest: Published
    first: Published

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self.skills), columns=[each.name for each in fields(Skill)])

    @property
    def sections(self) -> list[Section]:
        if not self.newest.revisions:
            return [Section("Scorecard", "There are no results yet; 'aerosource status' says why.")]
        return [*self._filling(), self._revisions(), self._closure()]

    def _filling(self) -> list[Section]:
        if not self.skills:
            return [
                Section(
                    "Filling gaps",
                    f"Not scored: this needs {LEAST_DAYS} days of hourly chemistry above detection limits.",
                )
            ]
        table = self.table
        means = table.groupby("method")[["r2", "ioa", "mape", "coverage"]].mean()
        overall = [
            [
                method,
                f"{r2:.2f}",
                f"{ioa:.2f}",
                f"{mape:.0f}%",
                "–" if np.isnan(coverage) else f"{coverage:.0%}",
            ]
            for method, r2, ioa, mape, coverage in means.loc[list(METHODS)].itertuples()
        ]
        by_pattern = [
            [
                str(pattern),
                f"{own['values'].iloc[0]:,}",
                *(f"{mape:.0f}%" for mape in own["mape"]),
                f"{own['coverage'].iloc[0]:.0%}",
            ]
            for pattern, own in table.groupby("pattern", sort=False)
        ]
        text = (
            f"Measured values from the period's last {MOST_DAYS} days were hidden in 10, 15 and 20% of the "
            "hours, and then filled from the data before and after them. The scores are means over species "
            "and gap patterns. IoA is the index of agreement, and MAPE the mean absolute percentage error. "
            "The profiles were not refitted without the hidden values, which slightly favours the first two "
            "methods."
        )
        return [
            Section(
                "Filling gaps",
                text,
                table=TextTable(["Method", "R²", "IoA", "MAPE", "Within the 90% interval"], overall),
            ),
            Section(
                "Filling, by gap pattern",
                "Each method's mean absolute percentage error, for values above the detection limit.",
                table=TextTable(["Hidden", "Values", *METHODS, "Within the default's interval"], by_pattern),
            ),
        ]

    def _revisions(self) -> Section:
        title, newest, first = "First issues against consolidated values", self.newest, self.first
        _, then, now = np.intersect1d(first.hours, newest.hours, return_indices=True)
        consolidated = np.array([newest.revisions[i].state == "consolidated" for i in now], dtype=bool)
        rows = []
        for name in (each for each in newest.sources[:-1] if each in first.sources):
            value, lower, upper = first.contributions[then[consolidated], :, first.sources.index(name)].T
            final = newest.contributions[now[consolidated], 0, newest.sources.index(name)]
            both = ~np.isnan(value + final) & (value + final > 0)
            total = final[both].sum()
            if total > 0:
                shift, held = (value - final)[both], ((lower <= final) & (final <= upper))[both].mean()
                rows.append(
                    [
                        name,
                        f"{both.sum():,}",
                        f"{shift.sum() / total:+.0%}",
                        f"{np.abs(shift).sum() / total:.0%}",
                        _r(value, final),
                        f"{held:.0%}",
                    ]
                )
        if not rows:
            return Section(title, "No hour that was issued live is consolidated yet.")
        header = [
            "Source",
            "Hours",
            "Mean bias",
            "Mean absolute change",
            "r",
            "Within the first interval",
        ]
        return Section(
            title,
            "How far the values that were first issued lie from the consolidated ones, as shares of the "
            "consolidated mean. This includes the effect of any change of library.",
            table=TextTable(header, rows),
        )

    def _closure(self) -> Section:
        title, published = "Mass closure", self.newest
        name = published.libraries[published.revisions[-1].library].mass
        unexplained, lower, upper = published.contributions[:, :, -1].T
        closed = ~np.isnan(unexplained)
        total = published.mass[closed].sum()
        if not (name and total > 0):
            return Section(
                title, "Not scored: this needs a 'mass' column, and hours in which every source has a value."
            )
        rows = [
            ["Hours with the mass and every source", f"{closed.sum():,}"],
            [f"Share of {name} that the sources explain", f"{1 - unexplained[closed].sum() / total:.0%}"],
            [f"r of their sum with {name}", _r(published.mass - unexplained, published.mass)],
            [
                f"Mean absolute unexplained mass, as a share of {name}",
                f"{np.abs(unexplained[closed]).sum() / total:.0%}",
            ],
            [
                "Hours whose interval of unexplained mass includes zero",
                f"{((lower <= 0) & (upper >= 0))[closed].mean():.0%}",
            ],
        ]
        return Section(
            title,
            "The sources were scaled to this mass, so closure does not prove them right.",
            table=TextTable(["Measure", "Value"], rows),
        )


def _r(one: Vector, other: Vector) -> str:
    return f"{correlations(one[:, None], other[:, None])[0, 0]:.2f}"
