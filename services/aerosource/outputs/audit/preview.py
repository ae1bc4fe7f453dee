"""How a correction moves the published numbers."""

import numpy as np
import pandas as pd

from aerosource.config import NOT_APPORTIONED
from aerosource.outputs.audit.source_identity import Following, follows_in_results
from aerosource.outputs.tables.means import Averager
from aerosource.outputs.tables.published import Published
from aerosource.station.library import UNEXPLAINED
from aerosource.station.namesakes import former
from aerosource.station.state.records import source_names
from aerosource_models.arrays import Indices

COLUMNS = ["source", "before", "after", "change", "relative_change", "hours_before", "hours_after", "r"]


class Preview:
    """Hours that are newer than any `before` are not part of a correction, and are left out."""

    def __init__(self, before: Published, after: Published, hours: range, timezone: str) -> None:
        self._before, self._after = before, after
        self._newest = before.revisions[-1].hour
        self._hours = range(hours.start, min(hours.stop, self._newest + 1))
        self._averagers = [Averager(each, timezone) for each in (before, after)]
        self._following = _following(before, after)

    def means(self, inside: bool = True) -> pd.DataFrame:
        """Each source's published mean within the hours, or outside them. A remainder has no ratio.

        A name that has passed to another factor has a row for each of the two, and neither has a change.
        """
        hours, rows = self._chosen(inside), []
        were, are = (each.by_name(hours) for each in self._averagers)
        remainders = [UNEXPLAINED, NOT_APPORTIONED] if NOT_APPORTIONED in were | are else [UNEXPLAINED]
        for source in [*dict.fromkeys([*self._before.sources[:-1], *self._after.sources[:-1]]), *remainders]:
            old, new = (_hours_with_value(each, source, hours) for each in (self._before, self._after))
            before, after = (
                each.get(source, 0 if source == NOT_APPORTIONED else np.nan) for each in (were, are)
            )
            relative = (after - before) / before if before > 0 and source not in remainders else np.nan
            r, is_another = self._following.get(source, (np.nan, False))
            if is_another:
                rows.append((former(source), before, np.nan, np.nan, np.nan, old, 0, r))
                rows.append((source, np.nan, after, np.nan, np.nan, 0, new, r))
            else:
                rows.append((source, before, after, after - before, relative, old, new, r))
        return pd.DataFrame(rows, columns=COLUMNS)

    def notes(self, corrected_hours: int) -> list[str]:
        before, after = self._before, self._after
        contents = {each.hour: each.identity.content for each in before.revisions}
        changed = [each.hour for each in after.revisions if contents.get(each.hour) != each.identity.content]
        inside = sum(hour in self._hours for hour in changed)
        new = sum(hour > self._newest for hour in changed)
        outside = len(changed) - inside - new
        notes = [
            f"The readings of {corrected_hours:,} hours change, and the results of {inside:,} in this period."
        ]
        notes.append(self._mass_change())
        if outside:
            notes.append(f"{outside:,} other hours are revised too.{self._largest_change_outside()}")
        if new:
            notes.append(f"{new:,} new hours are issued; they are not in the means.")
        new_libraries = [version for version in after.libraries if version not in before.libraries]
        if new_libraries:
            notes.append(self._library_change(new_libraries))
        notes += [
            f"The new {source} follows the old at only r = {r:.2f}, so it is another factor."
            for source, (r, is_another) in self._following.items()
            if is_another
        ]
        if set(new_libraries) - {each.subject for each in after.decisions}:
            notes.append(
                "A draft library is refitted whenever its readings change. Once a library is accepted, "
                "a correction moves only the days near it."
            )
        return notes

    def _largest_change_outside(self) -> str:
        sources = [
            row
            for row in self.means(inside=False).dropna(subset="change").to_dict("records")
            if row["source"] not in (UNEXPLAINED, NOT_APPORTIONED)
        ]
        if not sources:
            return ""
        most = max(sources, key=lambda row: abs(row["change"]))
        change = change_text(most["change"], most["relative_change"])
        return f" Over all other hours, the mean that moves most is that of {most['source']}, by {change}."

    def _library_change(self, new: list[str]) -> str:
        before, after = self._before, self._after
        revised = {each.hour for each in after.revisions if each.library in new}
        old = {each.library for each in before.revisions if each.hour in revised}
        were, are = (
            {name for version in versions for name in source_names(side.libraries[version], side.decisions)}
            for side, versions in ((before, old), (after, new))
        )
        others = {name for name, (_, is_another) in self._following.items() if is_another}
        were = {former(name) if name in others else name for name in were}
        changes = [
            f"{verb} {', '.join(sorted(names))}"
            for verb, names in (("gains", are - were), ("loses", were - are))
            if names
        ]
        return (
            f"The library becomes {', '.join(new)}, which {' and '.join(changes) or 'has the same sources'}."
        )

    def _chosen(self, inside: bool) -> Indices:
        first = min(each.span.start for each in (self._before, self._after) if each.revisions)
        hours = np.arange(first, self._newest + 1)
        return hours[((self._hours.start <= hours) & (hours < self._hours.stop)) == inside]

    def _mass_change(self) -> str:
        hours, sides = self._chosen(inside=True), []
        for averager in self._averagers:
            published = averager.published
            measured = np.isin(published.hours[~np.isnan(published.named_mass)], hours).sum()
            mass = averager.over(hours).mass if measured else np.nan
            sides.append("none" if np.isnan(mass) else f"{mass:.3f} µg/m³ in {measured:,} hours")
        return (
            f"Mean {self._before.mass_name}, to which the means add up: {' → '.join(dict.fromkeys(sides))}."
        )


def _hours_with_value(published: Published, source: str, hours: Indices) -> int:
    if source not in published.sources:
        return 0
    values = published.contributions[:, 0, published.sources.index(source)]
    return int(np.isin(published.hours[~np.isnan(values)], hours).sum())


def _following(before: Published, after: Published) -> dict[str, Following]:
    """For each name that both have, over all of the hours that both have."""
    _, was, now = np.intersect1d(before.hours, after.hours, return_indices=True)
    other_library = np.array(
        [before.revisions[i].library != after.revisions[j].library for i, j in zip(was, now, strict=True)],
        bool,
    )
    return {
        name: follows_in_results(
            before.contributions[was, 0, before.sources.index(name)],
            after.contributions[now, 0, k],
            other_library,
        )
        for k, name in enumerate(after.sources[:-1])
        if name in before.sources
    }


def change_text(change: float, relative: float) -> str:
    """Such as +0.120 (+3.4%)."""
    if np.isnan(change):
        return ""
    return f"{change:+.3f}" if np.isnan(relative) else f"{change:+.3f} ({relative:+.1%})"
