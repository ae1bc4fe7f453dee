"""A release's hours beside today's."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from aerosource.config import NOT_APPORTIONED
from aerosource.outputs.audit.source_identity import follows_in_results, names_in
from aerosource.outputs.tables.exports import iso_hours
from aerosource.outputs.tables.means import Averager
from aerosource.outputs.tables.published import Published
from aerosource.outputs.tables.table_files import write_rows
from aerosource.station.library import UNEXPLAINED, Library
from aerosource.station.namesakes import former
from aerosource.station.state.records import Revision

_BOUNDS = "value", "lower", "upper"
THEN, NOW = ([f"{bound}_{side}" for bound in _BOUNDS] for side in ("then", "now"))
HOURLY = ["station", "time", "source", "released_as", "how", *THEN, *NOW, "revision_then", "revision_now"]
_HOWS = "changed", "added", "lost"
BY_SOURCE = [
    *("station", "source", "released_as", "mean_then", "mean_now", "change", "largest_change"),
    *("hours_then", "hours_now", *_HOWS, "r"),
]


def side_by_side(
    released: Mapping[int, Revision], decided: int, today: Published, libraries: Mapping[str, Library]
) -> pd.DataFrame:
    """A row for each hour and source of either, under today's names. `decided` counts the decisions of then.

    `how` is `changed` if the value or its interval did, `added` or `lost` if only one side has a value. `r`
    is how a source follows its released self. Where its name has passed to another factor, it is lost.
    """
    decisions, newest = today.decisions, {each.hour: each.library for each in today.revisions}

    @cache
    def named(version: str, beside: str, count: int) -> list[str]:
        return names_in(libraries[beside], libraries[version], decisions[:count])

    sides = []
    for side, revisions in (("then", list(released.values())), ("now", today.revisions)):
        rows = [
            (each.hour, name, own, *bounds, each.identity.revision)
            for each in revisions
            for name, own, bounds in zip(
                named(each.library, newest.get(each.hour, each.library), len(decisions)),
                named(each.library, each.library, decided),
                each.outcome.contributions.T.tolist(),
                strict=True,
            )
        ]
        columns = ["hour", "source", "released_as", *(f"{key}_{side}" for key in (*_BOUNDS, "revision"))]
        sides.append(pd.DataFrame(rows, columns=columns).astype({f"revision_{side}": "Int64"}))
    old, new = sides[0], sides[1].drop(columns="released_as")
    moved = [hour for hour, each in released.items() if newest.get(hour) != each.library]
    r = {}
    for name, own in old.merge(new, on=["hour", "source"]).groupby("source"):
        was, is_now = own[["value_then", "value_now"]].to_numpy(float).T
        r[name], is_another = follows_in_results(was, is_now, own["hour"].isin(moved).to_numpy())
        if is_another and name != UNEXPLAINED:
            r[former(str(name))] = r[name]
            old.loc[(old["source"] == name) & old["hour"].isin(moved), "source"] = former(str(name))
    both = old.merge(new, on=["hour", "source"], how="outer")
    then, now = both[THEN].to_numpy(float), both[NOW].to_numpy(float)
    had, has = ~np.isnan(then[:, 0]), ~np.isnan(now[:, 0])
    same = ((then == now) | (np.isnan(then) & np.isnan(now))).all(axis=1)
    how = np.select([had & ~has, has & ~had, ~same], ["lost", "added", "changed"], "")
    return both.assign(how=how, r=both["source"].map(r).astype(float)).fillna({"released_as": ""})


def published_means(
    released: Mapping[int, Revision],
    decided: int,
    today: Published,
    libraries: Mapping[str, Library],
    timezone: str,
) -> list[dict[str, float]]:
    """The means of the released period then and now, each under the names of its time."""
    then = Published.of([released[hour] for hour in sorted(released)], today.decisions[:decided], libraries)
    return [
        Averager(each, timezone).by_name(np.array(each.span))
        for each in (replace(then, due=today.due), today)
    ]


def by_source(
    hours: pd.DataFrame, means_then: Mapping[str, float], means_now: Mapping[str, float]
) -> pd.DataFrame:
    """The means are those of `published_means`, and `change` is their difference.

    Where a released source has two names today, its mean is divided as its hours' values are.
    """
    rows, station = [], hours["station"].iloc[0]
    valued = hours.dropna(subset="value_then")
    weight = valued["value_then"].abs() + np.finfo(float).tiny
    part = weight / weight.groupby(valued["released_as"]).transform("sum")
    were = (part * valued["released_as"].map(means_then)).groupby(valued["source"]).sum(min_count=1)
    for source, own in sorted(hours.groupby("source"), key=lambda group: group[0] == UNEXPLAINED):
        then, now = own["value_then"], own["value_now"]
        was, is_now = were.get(source, np.nan), means_now.get(str(source), np.nan)
        moves = (now - then).dropna().to_numpy()
        rows.append(
            (
                station, source, " / ".join(filter(None, own["released_as"].unique())),
                was, is_now, is_now - was,
                moves[np.abs(moves).argmax()] if len(moves) else np.nan,
                then.count(), now.count(), *((own["how"] == how).sum() for how in _HOWS), own["r"].iloc[0],
            )
        )  # fmt: skip
    was, is_now = (each.get(NOT_APPORTIONED, 0.0) for each in (means_then, means_now))
    if was or is_now:
        rows.append((station, NOT_APPORTIONED, "", was, is_now, is_now - was, np.nan, 0, 0, 0, 0, 0, np.nan))
    return pd.DataFrame(rows, columns=BY_SOURCE)


def differences(hours: pd.DataFrame) -> pd.DataFrame:
    """The rows of `side_by_side` that differ."""
    differing = hours[hours["how"] != ""]
    return differing.assign(time=pd.to_datetime(iso_hours(differing["hour"]), utc=True).as_unit("us"))[HOURLY]


def write_comparison(path: Path, table: pd.DataFrame) -> None:
    write_rows(path, "comparison", list(table.columns), [table], "%.6g")
