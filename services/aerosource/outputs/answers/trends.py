"""Emissions, or the weather? Each source's trend, and its change at a date, with the weather taken out."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta

import numpy as np

from aerosource.outputs.answers.answer import Answer, NeedsError, tables_of
from aerosource.outputs.answers.record import Record
from aerosource.outputs.answers.weather import EPOCH, WithoutWeather
from aerosource.outputs.answers.words import capital, day_text, number, percent, ranged, spoken
from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.report.means import NONE, UNIT, part_colours
from aerosource.outputs.tables.exports import contributions_table, typed_table
from aerosource.phrases import listed
from aerosource_models.answers.trends import (
    LEAST_DAYS,
    LEAST_ON_EACH_SIDE,
    YEAR,
    Change,
    Trend,
    change_at,
    trend_of,
)
from aerosource_models.figures.charts import Figure
from aerosource_models.figures.trends import Course, course_panels

QUESTION = "Emissions, or the weather?"
CHANGE_QUESTION = "Did it change?"
SEASON = "With under two years of data, that cannot be told from the ordinary change of the seasons."
SKILL = (
    "Skill is the share of the variance on held-out days that the weather explains, of what the slow level"
    " and the weekly cycle leave. Only the station's own weather is taken out, and not where the air had been"
    " before."
)
LINES = (
    "Grey: daily means as measured. Colour: with the weather taken out, where that has skill. Black: the fit."
)


def normalised(record: Record) -> Answer:
    without = WithoutWeather(record)
    hours = typed_table(
        "contributions", ((record.name, each) for each in contributions_table(without.published()))
    )
    rows = [
        {"source": name, "skill": each.skill if each else np.nan, "weather": _weather(without, name)}
        for name, each in without.models.items()
    ]
    tables = {"normalised": hours} | tables_of(record.name, skill=rows)
    drawn = [Section("Daily means", LINES.rpartition(" Black")[0], _figure(without, {}))]
    return Answer(record.name, QUESTION, list(without.sentences()), tables, [SKILL], drawn=drawn)


def trends_of(without: WithoutWeather) -> dict[str, Trend]:
    """Of the subjects that have enough days."""
    record, whole = without.record, without.record.whole
    errors = dict(
        zip(record.published.sources, whole.lasting / np.maximum(whole.bounds[0], 1e-300), strict=True)
    )
    found = {
        name: trend_of(without.days, without.daily(name), min(np.nan_to_num(errors.get(name, 0)), 1))
        for name in without.subjects
    }
    return {name: each for name, each in found.items() if each}


def trends(without: WithoutWeather) -> Answer:
    record, found = without.record, trends_of(without)
    if not found:
        raise NeedsError(
            f"A trend needs daily means over {LEAST_DAYS} days, and two years to allow for the seasons."
        )
    sentences = [
        " ".join([*trend_sentences(without, found), *_too_short(without, found)]),
        " ".join(without.sentences()),
    ]
    rows = [
        {"source": name, "slope": each.slope, "lower": each.lower, "upper": each.upper, "mean": each.mean}
        | {
            "days": each.days,
            "seasons": _seasons(each),
            "weather": _weather(without, name),
            "skill": _skill(without, name),
        }
        for name, each in found.items()
    ]
    cells = [
        [
            name,
            number(each.mean),
            ranged((each.slope, each.lower, each.upper), ""),
            _verdict(each.slope, each),
        ]
        for name, each in found.items()
    ]
    header = ["Source", f"Mean, {UNIT}", "Slope, a year (95% interval)", "Trend"]
    days, lines = without.days, {}
    for name, each in found.items():
        ends = days[~np.isnan(without.daily(name))][[0, -1]]
        lines[name] = ends, each.mean + each.slope * (ends - ends.mean()) / YEAR
    drawn = [Section("Trends", LINES, _figure(without, lines), _table(without, header, cells))]
    notes = [SKILL, *_libraries(record)]
    return Answer(record.name, QUESTION, sentences, tables_of(record.name, trends=rows), notes, drawn=drawn)


def trend_sentences(
    without: WithoutWeather, found: Mapping[str, Trend], intervals: bool = True
) -> Iterator[str]:
    """A slope a year would mislead in a short record, so there it is the change from its start to its end."""
    clear = {name: each for name, each in found.items() if each.is_found}
    for seasonal, over in ((True, "A year"), (False, "From the period's start to its end")):
        parts = []
        for name, each in sorted(clear.items(), key=lambda pair: -abs(pair[1].slope)):
            if each.seasonal == seasonal:
                size = np.abs([each.slope, each.lower, each.upper]) * (1 if seasonal else each.days / YEAR)
                by = ranged([size[0], *sorted(size[1:])]) if intervals else f"about {number(size[0])} {UNIT}"
                parts.append(
                    f"{spoken(name)} {_verdict(each.slope, each)} by {by}{' a year' if seasonal else ''}"
                )
        if parts:
            yield f"{capital(listed(parts))}." if seasonal else f"{over}, {listed(parts)}. {SEASON}"
    if rest := [spoken(name) for name in found if name not in clear]:
        which = listed(rest) if clear and len(rest) < 4 else "the others" if clear else "any source"
        mass = without.record.published.measured_mass
        named = f"{mass} or " if mass in found and mass not in clear and which != listed(rest) else ""
        yield f"No rise or fall stands out from the ordinary swings for {named}{which}."


def before_and_after(without: WithoutWeather, day: date) -> Answer:
    record, first = without.record, (day - EPOCH).days
    every = {name: change_at(without.days, without.daily(name), first) for name in without.subjects}
    found = {name: each for name, each in every.items() if each}
    if not found:
        start, end = (day_text(EPOCH + timedelta(int(each))) for each in without.days[[0, -1]])
        raise NeedsError(
            f"This needs daily means over {LEAST_ON_EACH_SIDE} days on each side of {day_text(day)}, and the "
            f"results run from {start} to {end}."
        )
    plain = {name: change_at(without.days, without.daily(name, normalised=False), first) for name in found}
    measured = {name: each.after / each.before - 1 if each else np.nan for name, each in plain.items()}
    sentences = [" ".join([*_change_sentences(without, found, measured, day), *_too_short(without, found)])]
    rows = [
        {
            "source": name,
            "date": day.isoformat(),
            "change": each.change,
            "lower": each.lower,
            "upper": each.upper,
        }
        | {
            "before": each.before,
            "after": each.after,
            "as_measured": measured[name],
            "seasons": _seasons(each),
        }
        | {"weather": _weather(without, name), "skill": _skill(without, name)}
        for name, each in found.items()
    ]
    cells = [
        [
            name,
            number(each.before),
            number(each.after),
            _percents(each),
            _verdict(each.change, each),
            percent(measured[name]),
        ]
        for name, each in found.items()
    ]
    header = ["Source", f"Before, {UNIT}", "After", "Change (95% interval)", "Found", "As measured"]
    ends = np.array([without.days[0], first, first, without.days[-1]])
    lines = {name: (ends, np.repeat([each.before, each.after], 2)) for name, each in found.items()}
    drawn = [Section("Before and after", LINES, _figure(without, lines), _table(without, header, cells))]
    notes = [
        "A change at a date is consistent with a measure taken then, but a steady trend gives one too.",
        SKILL,
    ]
    sentences.append(" ".join(without.sentences()))
    tables = tables_of(record.name, changes=rows)
    return Answer(record.name, CHANGE_QUESTION, sentences, tables, [*notes, *_libraries(record)], drawn=drawn)


def _change_sentences(
    without: WithoutWeather, found: Mapping[str, Change], measured: Mapping[str, float], day: date
) -> Iterator[str]:
    clear = {name: each for name, each in found.items() if each.is_found}
    for name, each in sorted(clear.items(), key=lambda pair: -abs(pair[1].after - pair[1].before)):
        low, high = sorted(abs(end) for end in (each.lower, each.upper))
        text = (
            f"From {day_text(day)}, {spoken(name)} was {percent(abs(each.change))}"
            f" {'lower' if each.change < 0 else 'higher'} ({percent(low)} to {percent(high)})"
        )
        if without.is_taken_out(name):
            plain = f"{percent(abs(measured[name]))} {'lower' if measured[name] < 0 else 'higher'}"
            yield f"{text} with the weather taken out; as measured, it was {plain}."
        else:
            yield f"{text}, with the weather left in."
    if any(not each.seasonal for each in clear.values()):
        yield SEASON
    if rest := [spoken(name) for name in found if name not in clear]:
        yield (
            f"No change from {day_text(day)} stands out for {listed(rest)}; the intervals say how large one"
            " could be."
        )


def _too_short(without: WithoutWeather, found: Mapping[str, object]) -> Iterator[str]:
    if short := [spoken(name) for name in without.subjects if name not in found]:
        yield f"There are too few days for {listed(short)}."


def _percents(change: Change) -> str:
    return f"{percent(change.change)} ({percent(change.lower)} to {percent(change.upper)})"


def _verdict(size: float, found: Trend | Change) -> str:
    return ("fell" if size < 0 else "rose") if found.is_found else "none"


def _seasons(found: Trend | Change) -> str:
    return "taken out" if found.seasonal else "left in"


def _weather(without: WithoutWeather, name: str) -> str:
    return "taken out" if without.is_taken_out(name) else "left in"


def _skill(without: WithoutWeather, name: str) -> float:
    return model.skill if (model := without.models[name]) else np.nan


def _libraries(record: Record) -> Iterator[str]:
    if len(libraries := record.published.libraries) > 1:
        yield (
            f"The period has {len(libraries)} libraries. Where one gives way to another, a source may shift"
            " by itself."
        )


def _table(without: WithoutWeather, header: list[str], cells: list[list[str]]) -> TextTable:
    colours = part_colours(without.record.published.sources)
    skills = {
        name: NONE if np.isnan(s := _skill(without, name)) else percent(max(s, 0)) for name, *_ in cells
    }
    rows = [[*row, _weather(without, row[0]), skills[row[0]]] for row in cells]
    return TextTable([*header, "Weather", "Its skill"], rows, [colours.get(row[0], "") for row in rows])


def _figure(without: WithoutWeather, lines: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    colours = part_colours(without.record.published.sources)
    courses = {
        name: Course(
            without.daily(name, normalised=False),
            without.daily(name) if without.is_taken_out(name) else None,
            colours.get(name, "#1f5fb0"),
            lines.get(name),
        )
        for name in without.subjects
    }
    return course_panels(without.days, courses, UNIT)
