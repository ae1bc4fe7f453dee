"""Print libraries, their differences, the inbox, and decisions on them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from aerosource.api.libraries.comparison import LibraryComparison
from aerosource.api.libraries.decisions import LibraryDecision
from aerosource.api.libraries.preview import LibraryPreview
from aerosource.api.libraries.summary import LibrarySummary, NewSource
from aerosource.cli.terminal import NEXT_RUN, say, show
from aerosource.outputs.audit.wording import r_text
from aerosource.outputs.document import TextTable, time_text
from aerosource.outputs.report.evidence import with_interval
from aerosource.outputs.report.library_preview import BASIS, sources_text
from aerosource.outputs.tables.evidence import INDIVISIBLE, LEGEND, LIBRARY_MEANS, finding_lines

PROPOSAL_WAITS = (
    "Nothing published changes until 'library accept CONFIG proposed'. See the profiles and series with "
    "'library preview CONFIG --out page.html'. 'library undo CONFIG' takes the last step back, and "
    "'library dismiss CONFIG proposed' drops them all."
)
SPECIES_SHOWN = 12  # of a candidate's profile
SHARES_SHOWN, LEAST_CHANGE_SHOWN = 3, 0.01  # of a source's shares of the species


def print_library(library: LibrarySummary, with_evidence: bool = True) -> None:
    if library.version is None:
        say(f"{library.station}: {library.state}")
    else:
        say(f"{library.station}: {library.version}, {library.state}", "bold")
        rows = [
            [
                f"{row['source']} (event-only)" if row["event_only"] else row["source"],
                row["category"],
                f"{row['mean']:.3g} in events" if row["event_only"] else _mean(row),
                row["grade"],
                f"{row['measured_share']:.0%}",
                row["tracers"],
            ]
            for row in library.sources.to_dict("records")
        ]
        mean = f"Mean {library.mass} when fitted, µg/m³"
        show(TextTable(["Source", "Category", mean, "Grade", "Share in measured species", "Tracers"], rows))
        say(LIBRARY_MEANS)
        for note in library.notes:
            say(note)
        if with_evidence:
            _print_evidence(library)
    if library.draft:
        _print_calendar(library.calendar, f"none accepted: {library.draft}, a draft")
    else:
        _print_calendar(
            library.calendar, "no library, and so no results, until a draft is fitted or one is accepted"
        )
    if library.versions:
        say(f"versions: {', '.join(library.versions)}")
    for warning in library.warnings:
        say(warning, "yellow")
    if library.offers:
        say(library.offers)
    if library.proposals:
        say(f"proposed: {', '.join(library.proposals)}; see 'library preview CONFIG VERSION'")


def _mean(row: Mapping[Hashable, Any]) -> str:
    return with_interval([row["mean"], row["lower"], row["upper"]])


def _print_evidence(library: LibrarySummary) -> None:
    sources = {row["source"]: row for row in library.sources.to_dict("records")}
    say(f"\n{library.evidence_hours} {LEGEND}")
    for name, row in sources.items():
        if not row["event_only"]:
            say(f"\n{name}: {row['grade']}", "bold")
            for line in finding_lines(library.evidence[library.evidence["source"] == name]):
                say(f"  {line}")
    for group in library.indivisible.to_dict("records"):
        say(f"\n{INDIVISIBLE}", "bold")
        rows = [[name, _mean(sources[name])] for name in group["sources"]]
        show(
            TextTable(
                ["Source", "Mean when fitted, µg/m³ (90% interval)"], [*rows, ["Their sum", _mean(group)]]
            )
        )
        say(group["settled_by"])
    say("")


def _print_calendar(calendar: pd.DataFrame, otherwise: str) -> None:
    if len(calendar) > 1:
        rows = [[when, version or otherwise] for when, version in calendar.to_numpy()]
        show(TextTable(["When (UTC days)", "Library"], rows))


def print_preview(preview: LibraryPreview) -> None:
    say(f"{preview.station}: {preview.before} → {preview.after}", "bold")
    for number, edit in enumerate(preview.edits, 1):
        say(f"  {number}. {edit}")
    show(sources_text(preview.sources))
    facts = preview.chapter.facts
    say(f"Q/Qexp: {facts['Q/Qexp']}. Compared on {facts['Compared on']}.")
    say(BASIS, "dim")
    for warning in preview.warnings:
        say(warning, "yellow")


def print_history(station: str, history: pd.DataFrame) -> None:
    if history.empty:
        say(f"{station}: nothing has been decided or edited")
        return
    rows = [
        [time_text(time), author or "–", description, reason, "yes" if in_effect else "no"]
        for time, author, reason, description, in_effect in history.to_numpy()
    ]
    say(station, "bold")
    show(TextTable(["Time", "Author", "What", "Reason", "In effect"], rows))


def print_decision(decision: LibraryDecision) -> None:
    if decision.preview:
        print_preview(decision.preview)
    line = f"{decision.station}: {decision.description}."
    say(f"{line} {NEXT_RUN}" if decision.revises_results else line)
    for note in decision.notes:
        say(note)
    if decision.version and not decision.revises_results:
        say(PROPOSAL_WAITS)
    elif decision.version:
        _print_calendar(decision.calendar, "none accepted: the newest draft")
    for warning in decision.warnings:
        say(warning, "yellow")


def print_comparison(comparison: LibraryComparison) -> None:
    rows = []
    for source, before, after, similarity, r in comparison.sources.to_numpy():
        if pd.isna(before):
            rows.append([source, f"new: {after:.3g}", r_text(r), "", ""])
        elif pd.isna(after):
            rows.append([source, "gone", r_text(r), "", ""])
        else:
            shares = comparison.shares[comparison.shares["source"] == source]
            rows.append(
                [
                    source,
                    f"{before:.3g} → {after:.3g}",
                    r_text(r),
                    f"{similarity:.3f}",
                    _largest_changes(shares),
                ]
            )
    say(f"{comparison.before} → {comparison.after}", "bold")
    show(
        TextTable(
            [
                "Source",
                "Mean when fitted, µg/m³",
                "r",
                "Similarity",
                "Largest changes in its share of a species",
            ],
            rows,
        )
    )
    for (change, instrument), own in comparison.species.groupby(["change", "instrument"], sort=False):
        names = [
            f"{row['species']} ({row['share']:.0%} {row['source']})" if row["source"] else row["species"]
            for row in own.to_dict("records")
        ]
        say(f"species {change}, of {instrument}: {', '.join(names)}")
    for note in comparison.notes:
        say(note)


def _largest_changes(shares: pd.DataFrame) -> str:
    sizes = (shares["after"] - shares["before"]).abs()
    largest = shares.loc[sizes[sizes >= LEAST_CHANGE_SHOWN].nlargest(SHARES_SHOWN).index]
    return ", ".join(
        f"{row['species']} {row['before']:.0%} → {row['after']:.0%}" for row in largest.to_dict("records")
    )


def print_inbox(station: str, candidates: Sequence[NewSource]) -> None:
    offered = [each for each in candidates if not each.dismissed]
    for each in offered:
        whose = "" if each.in_force else f", for the days of {each.library}"
        say(f"{station}: candidate {each.name}{whose}", "bold")
        for label, text in each.facts.items():
            say(f"  {label}: {text}")
        rows = [
            [species, instrument, f"{value:.3g}", "tracer" if tracer else ""]
            for species, instrument, value, tracer in each.profile.to_numpy()[:SPECIES_SHOWN]
        ]
        show(TextTable(["Species", "Instrument", "µg per µg", ""], rows))
    if offered:
        say("Add one with 'library accept CONFIG NAME', or turn it down with 'library dismiss CONFIG NAME'.")
    else:
        say(f"{station}: the inbox is empty")
    if dismissed := [each.name for each in candidates if each.dismissed]:
        say(f"  dismissed: {', '.join(dismissed)}")
