"""A library beside the one that it would replace: the table, the figures, and what to beware of."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.report.means import UNIT, amount
from aerosource.outputs.tables.means import civil_times
from aerosource.phrases import listed
from aerosource.station.jobs.before_and_after import GONE, KEPT, MERGED, PART, BeforeAndAfter, Pair, Side
from aerosource.station.namesakes import is_another_factor, r_between
from aerosource.station.readings.hours import Column
from aerosource.station.readings.species_labels import species_labels
from aerosource_models.arrays import Matrix
from aerosource_models.figures.before_and_after import profile_changes, series_changes
from aerosource_models.figures.colours import source_colours
from aerosource_models.pmf.bootstrap import LEAST_MAPPED

# These are chosen.
WORSE, MUCH_WORSE = 1.2, 1.5  # times Q/Qexp
MOVED, LEAST_MOVED = 0.1, 0.005  # shares of a source, and of all sources, by which its mean has moved
CHANGED_BELOW = 0.98  # r with its old series, of a source that is drawn among the changed ones
LESS_STABLE = 0.35  # fall of the share of runs, that is beyond chance
COLLINEAR = 0.9  # r of two parts of a source
HOURS_DRAWN = 31 * 24  # the most that are drawn one by one

BASIS = (
    "Both libraries are fitted to the same hours, from the species alone and without rolling refits. An "
    "event-only source's mean counts the hours without events too. r is how a source follows what it was or "
    "came from. Stability is the share of bootstrap runs that find it again; 50 points can be "
    "chance. Q/Qexp is of the species that both have, each with the greater of its two weights, so that no "
    "weight improves it by itself."
)


def in_order(found: BeforeAndAfter) -> list[Pair]:
    """The sources that come or go, and then the others, by how much they change."""

    def steadiness(pair: Pair) -> tuple[bool, float]:
        gap = np.abs(found.after.series(pair.after) - found.before.series(pair.before))
        return pair.change == KEPT, -np.nanmean(gap) / (
            found.before.mean(pair.before) + 1e-12
        ) if pair.change == KEPT else 0

    return sorted(found.pairs, key=steadiness)


def sources_table(found: BeforeAndAfter, pairs: Sequence[Pair]) -> pd.DataFrame:
    before, after, rows = found.before, found.after, []
    for pair in pairs:
        origins = listed([before.names[k] for k in pair.origins]) if pair.origins else ""
        whole = found.after.library.proposal and found.after.library.proposal.made_of
        if pair.change == PART and whole:
            ids = whole.get(after.library.sources[pair.after[0]].id, ())
            origins = listed(
                [n for n, each in zip(before.names, before.library.sources, strict=True) if each.id in ids]
                or [origins]
            )
        change = {MERGED: f"merged from {origins}", PART: f"part of {origins}"}.get(pair.change, pair.change)
        stable = [
            min(side.stability[list(own)], default=np.nan)
            for side, own in ((before, pair.before), (after, pair.after))
        ]
        rows.append(
            [pair.name, change, before.mean(pair.before), after.mean(pair.after), found.r(pair), *stable]
        )
    columns = ["source", "change", "mean_before", "mean_after", "r", "stability_before", "stability_after"]
    return pd.DataFrame(rows, columns=columns)


def sources_text(sources: pd.DataFrame) -> TextTable:
    def cell(value: float, form: str = "") -> str:
        return "–" if np.isnan(value) else format(value, form) if form else amount(value)

    rows = [
        [name, change, cell(was), cell(now), cell(r, ".2f"), f"{cell(stood, '.0%')} → {cell(stands, '.0%')}"]
        for name, change, was, now, r, stood, stands in sources.to_numpy()
    ]
    header = ["Source", "Change", f"Mean before, {UNIT}", f"Mean after, {UNIT}", "r", "Stability"]
    return TextTable(header, rows, list(source_colours(sources["source"].tolist()).values()))


def profiles_of(found: BeforeAndAfter, pairs: Sequence[Pair]) -> tuple[list[str], Matrix, Matrix]:
    """The species of either library, and sources × those, before and after. NaN where there is none."""
    columns = list(dict.fromkeys([*found.before.library.columns, *found.after.library.columns]))

    def on_all(side: Side, sources: Sequence[int]) -> list[float]:
        own: dict[Column, float] = {}
        if sources:
            own = dict(zip(side.library.columns, side.profile(sources), strict=True))
        return [own.get(column, np.nan) for column in columns]

    before = np.array([on_all(found.before, pair.before) for pair in pairs])
    return species_labels(columns), before, np.array([on_all(found.after, pair.after) for pair in pairs])


def series_of(found: BeforeAndAfter, pairs: Sequence[Pair]) -> tuple[Matrix, Matrix]:
    """Hours × sources, before and after."""
    before = np.column_stack([found.before.series(pair.before) for pair in pairs])
    return before, np.column_stack([found.after.series(pair.after) for pair in pairs])


def preview_sections(
    found: BeforeAndAfter, pairs: Sequence[Pair], timezone: str
) -> tuple[list[Section], list[str]]:
    """The figures of the sources that change, and of the others; and the times of their series."""
    colours = source_colours([pair.name for pair in pairs])
    # A part of a source is drawn against the whole.
    drawn = [Pair(each.name, each.change, each.origins, each.after, each.origins) for each in pairs]
    labels, *profiles = profiles_of(found, drawn)
    times, means = civil_times(found.hours, timezone), "Hours"
    series = [pd.DataFrame(each, times) for each in series_of(found, drawn)]
    if len(times) > HOURS_DRAWN:
        series, means = [each.groupby(times.date).mean() for each in series], "Daily means"
        if series[0].notna().any(axis=1).mean() < 0.5:  # filters, whose line would be lost between the gaps
            series = [each[series[0].notna().any(axis=1)] for each in series]
    changed = np.array([_has_changed(found, pair) for pair in pairs])
    sections = []
    for which, title in (
        (changed, "the sources that change"),
        (~changed, "the other sources" if changed.any() else "each source"),
    ):
        own = {name: colour for (name, colour), wanted in zip(colours.items(), which, strict=True) if wanted}
        if own:
            was, now = (each.to_numpy()[:, which] for each in series)
            sections += [
                Section(
                    f"Profiles of {title}",
                    "Bars: after, in µg of the species per µg of the source. Black dashes: before.",
                    profile_changes(profiles[0][which], profiles[1][which], labels, own, "µg/µg"),
                ),
                Section(
                    f"Time series of {title}",
                    f"{means}, in {timezone}. Colour: after. Dotted: before, or what it is a part of.",
                    series_changes(was, now, own, UNIT),
                ),
            ]
    clock = "%Y-%m-%d %H:30" if means == "Hours" else "%Y-%m-%d 12:00"
    return sections, [each.strftime(clock) for each in series[0].index]


def _has_changed(found: BeforeAndAfter, pair: Pair) -> bool:
    if pair.change != KEPT or found.r(pair) < CHANGED_BELOW:
        return True
    was, now = found.before.library.sources[pair.before[0]], found.after.library.sources[pair.after[0]]
    return was.pulled != now.pulled or _has_moved(found, pair)


def _has_moved(found: BeforeAndAfter, pair: Pair) -> bool:
    was, total = found.before.mean(pair.before), found.before.mean(range(len(found.before.names)))
    if found.before.library.sources[pair.before[0]].event_only:  # its mean is always a small share
        total = 0.0
    return abs(found.after.mean(pair.after) - was) > max(MOVED * was, LEAST_MOVED * total)


def much_worse(found: BeforeAndAfter) -> str:
    """How the fit is much worse, or else an empty text."""
    if max(found.q_ratio, found.even_q_ratio) <= MUCH_WORSE:
        return ""
    text = f"Q/Qexp would go {_from_to(found.before.q_over_qexp, found.after.q_over_qexp)}"
    if found.trusted:
        return f"{text}, and {_from_to(*found.q_by_former_weights)} by the former weights"
    return text


def _from_to(was: float, now: float) -> str:
    return f"from {was:.2f} to {now:.2f}"


def _fit_warnings(found: BeforeAndAfter) -> Iterator[str]:
    before, after = found.before, found.after
    if how := much_worse(found):
        yield f"The fit is much worse: {how}."
    elif found.q_ratio > WORSE:
        change = _from_to(before.q_over_qexp, after.q_over_qexp)
        yield f"The fit is worse: Q/Qexp goes {change}, which is {found.q_ratio:.1f} times as much."
    if found.trusted:
        yield (
            f"It gives far more weight to {listed(species_labels(found.trusted))} than "
            f"{before.library.version} does. By the former weights, Q/Qexp goes "
            f"{_from_to(*found.q_by_former_weights)}."
        )


def _move_text(found: BeforeAndAfter, pair: Pair) -> str:
    was, now = found.before.mean(pair.before), found.after.mean(pair.after)
    if amount(was) == amount(now):
        return f"'{pair.name}' from {was:.2g} to {now:.2g}"
    return f"'{pair.name}' from {amount(was)} to {amount(now)}"


def preview_warnings(found: BeforeAndAfter) -> Iterator[str]:
    before, after = found.before, found.after
    yield from _fit_warnings(found)
    doubts = after.library.proposal.doubts if after.library.proposal else {}
    for name, source in zip(after.names, after.library.sources, strict=True):
        if source.id in doubts:
            yield f"'{name}': {doubts[source.id]}"
    moved = [each for each in found.pairs if each.change in (KEPT, MERGED) and _has_moved(found, each)]
    if moved:
        yield f"Mass moves between the sources: {listed([_move_text(found, each) for each in moved])} {UNIT}."
    for pair in found.pairs:
        yield from _source_warnings(found, pair)
    for first, second in combinations([each for each in found.pairs if each.change == PART], 2):
        r = r_between(after.series(first.after), after.series(second.after))
        if r >= COLLINEAR:
            both = f"'{first.name}' and '{second.name}'"
            yield f"{both} are collinear (r = {r:.2f}), so the data hardly divide them."
    lacking = [each for each in before.library.columns if each not in after.library.columns]
    if lacking := [each for each in lacking if after.library.weight_set(each) != "off"]:
        yield f"It does not fit {listed(species_labels(lacking))}, as {before.library.version} does."


def _source_warnings(found: BeforeAndAfter, pair: Pair) -> Iterator[str]:
    if pair.change == GONE:
        if found.before.library.sources[pair.before[0]].event_only:
            yield f"The event-only source '{pair.name}' is gone, so other sources take up its events."
        elif (name := found.before.names[pair.before[0]]) != pair.name:
            yield f"'{name}' is another factor now, under the same name."
        return
    stands = found.after.stability[pair.after[0]]
    stood = min(found.before.stability[list(pair.before)]) if pair.change == KEPT else np.inf
    if stands < LEAST_MAPPED and stands <= stood - LESS_STABLE:
        share = f"only {stands:.0%}" if stands else "none"
        yield f"'{pair.name}' is unstable: {share} of the bootstrap runs find it again."
    if pair.change == KEPT and is_another_factor(r := found.r(pair)):
        yield f"'{pair.name}' follows its old series at only r = {r:.2f}: check that it is the same source."
