"""Print the explanation of an hour, releases, and how they differ from today's results."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from aerosource.cli.flags import with_flags
from aerosource.cli.terminal import say, show, warn
from aerosource.outputs.audit.wording import number, r_text
from aerosource.outputs.document import TextTable
from aerosource.station.library import UNEXPLAINED
from aerosource.station.namesakes import former

if TYPE_CHECKING:
    from aerosource.api.explain import ExplainedHour
    from aerosource.api.releases.released import ReleaseComparison, ReleaseSummary


def print_explanation(hour: ExplainedHour) -> None:
    say(hour.title, "bold")
    say(hour.summary)
    for warning in hour.warnings:
        warn(warning)
    for section in hour.sections:
        say("")
        say(section.title, "bold")
        if section.text:
            say(f"  {with_flags(section.text)}")
        if section.table:
            show(section.table)
        for note in section.notes:
            say(f"  {note}")


def print_release(release: ReleaseSummary) -> None:
    made = release.made.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    say(f"{release.name}: by {release.author} at {made}", "bold")
    if release.note:
        say(f"  {release.note}")
    for each in release.periods.to_dict("records"):
        say(f"  {each['station']}: {each['hours']:,} hours {each['period']}")
    for caveat in release.caveats:
        say(f"  forced: {caveat}", "yellow")
    say(f"  model {release.model}, aerosource {release.software}")
    say(f"  SHA-256 of its contributions: {release.digests['contributions']}")
    if release.size is not None:
        say(f"It takes {release.size / 1e6:.2f} MB; 'aerosource releases export' writes its tables.")


def print_release_comparison(name: str, comparison: ReleaseComparison) -> None:
    for station, period in comparison.periods.items():
        say(f"{station}: '{name}' and today, {period}", "bold")
        _print_sources(comparison.sources[comparison.sources["station"] == station])
    for warning in comparison.warnings:
        warn(warning)


def _print_sources(sources: pd.DataFrame) -> None:
    rows = []
    for row in sources.to_dict("records"):
        renamed = row["released_as"] and row["source"] not in (row["released_as"], former(row["released_as"]))
        has_ratio = row["mean_then"] > 0 and row["hours_now"] and row["source"] != UNEXPLAINED
        rows.append(
            [
                f"{row['source']} (was {row['released_as']})" if renamed else row["source"],
                *(number(row[key]) for key in ("mean_then", "mean_now")),
                f"{row['change'] / row['mean_then']:+.1%}" if has_ratio else "",
                *(f"{row[key]:,}" for key in ("changed", "added", "lost")),
                r_text(row["r"]),
            ]
        )
    show(
        TextTable(["Source", "Mean then", "Mean now", "Change", "Hours changed", "Added", "Lost", "r"], rows)
    )
    if sources[["changed", "added", "lost"]].to_numpy().any():
        say("Means are in µg/m³, as a report gives them. 'aerosource explain' says why an hour changed.")
    else:
        say("No value has changed.")
