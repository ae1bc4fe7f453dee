"""The summary as two pages of PDF for each station. Typst sets them from templates/brief.typ."""

import json
from collections.abc import Iterator, Sequence
from datetime import date
from importlib.resources import files
from pathlib import Path

import numpy as np

from aerosource.outputs.answers.summary import Summary
from aerosource.outputs.answers.words import MEANINGS, capital, count, number, percent, spoken
from aerosource.outputs.files import replacing_bytes
from aerosource.outputs.report.means import UNIT, part_colours
from aerosource.station.library import UNEXPLAINED
from aerosource.version import __version__

MOST_BARS = 9  # sources; the smaller ones share a bar
MOST_MONTHS_NAMED = 8


def brief_pages(summary: Summary, cautions: Sequence[str]) -> dict[str, object]:
    """All that the template needs of one station. It shows each text as it is."""
    record, days = summary.record, summary.days
    figures = [[number(record.whole.mass), f"{UNIT} on average"]] if record.whole.mass > 0 else []
    if days:
        judged = len(days.over) + len(days.within)
        figures.append(
            [f"{len(days.over)} of {count(judged, 'day')}", f"over the daily limit of {days.limit:g}"]
        )
    bars = list(_bars(summary))
    if bars and not np.isnan(summary.shares).all():
        largest = spoken(record.published.sources[int(np.nanargmax(record.whole.bounds[0, :-1]))])
        figures.append([str(bars[0]["label"]), f"from {largest}, the largest source"])
    return {
        "station": record.name,
        "period": summary.period,
        "mass": record.published.mass_name,
        "figures": figures,
        "topics": summary.topics,
        "bars": bars,
        "days": _days(summary),
        "cautions": list(cautions),
    }


def empty_pages(station: str, why: str) -> dict[str, object]:
    return {"station": station, "period": "", "figures": [], "topics": {}, "cautions": [why]}


def write_brief(path: Path, stations: Sequence[dict[str, object]]) -> None:
    import typst  # only the brief needs it

    template = (files("aerosource.outputs.answers") / "templates/brief.typ").read_bytes()
    content = json.dumps({"stations": stations, "version": __version__}, allow_nan=False)
    # The machine's fonts are slow to list, and are needed only for scripts that Typst's own lack.
    is_latin = all(ord(letter) < 0x2300 for letter in json.dumps(stations, ensure_ascii=False))
    document = typst.compile(template, sys_inputs={"content": content}, ignore_system_fonts=is_latin)
    with replacing_bytes(path) as file:
        file.write(document)


def _bars(summary: Summary) -> Iterator[dict[str, object]]:
    """The sources by size, and then the rest, so that the shares make 100%."""
    whole, names, shares = summary.record.whole, summary.record.published.sources, summary.shares
    colours, (value, lower, upper) = part_colours(names), whole.bounds
    ranked = [k for k in np.argsort(-value[:-1]).tolist() if value[k] >= 0]
    shown, small = (ranked, []) if len(ranked) <= MOST_BARS + 1 else (ranked[:MOST_BARS], ranked[MOST_BARS:])

    def bar(
        name: str, meaning: str, parts: list[int], colour: str, ends: Sequence[float] = ()
    ) -> dict[str, object]:
        size, share = float(np.nansum(whole.parts[parts])), float(np.nansum(shares[parts]))
        label = f"{number(size)} {UNIT}" if np.isnan(whole.mass) else percent(share or min(size, 1e-9))
        return {
            "name": name,
            "meaning": meaning,
            "value": max(size, 0),
            "label": label,
            "colour": colour,
            "ends": ends,
        }

    for k in shown:
        meaning = MEANINGS.get(whole.categories[k], "a source that is yet to be identified")
        name = capital(spoken(names[k])) + (" (weak evidence)" if names[k] in summary.record.poor else "")
        yield bar(name, meaning, [k], colours[names[k]], [lower[k], upper[k]])
    if small:
        yield bar("Smaller sources", ", ".join(spoken(names[k]) for k in small), small, colours[UNEXPLAINED])
    rest = [len(names) - 1, len(names)]
    if ranked and (left := np.nansum(shares[rest])):
        meaning = (
            "mass that fits no source, or hours with gaps"
            if left > 0
            else "the sources add up to a little too much"
        )
        yield bar("Not assigned", meaning, rest, colours[UNEXPLAINED])


def _days(summary: Summary) -> dict[str, object] | None:
    """Each day's mass, by its place in the period."""
    days = summary.daily
    if len(days) < 2:
        return None
    first, last = (summary.record.civil[end].date() for end in (0, -1))
    over = {each.label for each in summary.days.over} if summary.days else set()
    months = np.arange(np.datetime64(first, "M") + (first.day > 1), np.datetime64(last, "M") + 1).astype(date)
    named = months[:: -(-len(months) // MOST_MONTHS_NAMED) or 1].tolist()
    ticks = (
        [(each, f"{each:%b %Y}") for each in named]
        if len(named) > 1
        else [(each, f"{each.day} {each:%b}") for each in (first, last)]
    )
    return {
        "length": (last - first).days + 1,
        "bars": [
            [(date.fromisoformat(each.label) - first).days, max(each.mass, 0), each.label in over]
            for each in days
        ],
        "limit": summary.days.limit if summary.days else None,
        "ticks": [[(day - first).days, text] for day, text in ticks],
    }
