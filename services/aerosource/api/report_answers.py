"""The answers as parts of a station's report."""

from aerosource.api.answers import Ask, answered
from aerosource.outputs.answers import bad_day, directions, increments, scenario, toxics, trends
from aerosource.outputs.answers.summary import Summary
from aerosource.outputs.document import Page, Section
from aerosource.readers.weights import Measure


def answer_sections(summary: Summary, measures: list[Measure]) -> list[Section]:
    """A question that cannot be answered is only listed, with what it needs."""
    record, around = summary.record, summary.around
    questions: dict[str, Ask] = {
        "directions": directions.directions,
        "increments": increments.increments,
        "trends": lambda *_: trends.trends(summary.without_weather),
        "scenario": lambda *_: scenario.scenario(record, {}, limit=summary.limit),
        "toxics": lambda *_: toxics.toxics(record, measures),
    }
    answers = [answered(name, record, around, ask) for name, ask in questions.items()]
    sections = [*_worst_days(summary), *(part for each in answers if each.answered for part in each.sections)]
    if needs := [f"{each.question} {each.sentences[0]}" for each in answers if not each.answered]:
        sections.append(Section("Questions that need more", notes=needs))
    return sections


def _worst_days(summary: Summary) -> list[Section]:
    pages = []
    for day in summary.worst:
        answer = answered("day", summary.record.within(day.hours), summary.around, bad_day.explain_day)
        figures = [each.figure for each in answer.drawn if each.figure]
        pages.append(Page(f"{day.label}: {day.mass:.1f} µg/m³", {}, figures, answer.sentences))
    text = "Select a day for its account. 'aerosource explain' gives that of any other."
    return [Section("Why were the worst days bad?", text, pages=pages)] if pages else []
