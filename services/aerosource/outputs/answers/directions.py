"""Where does a source or a species come from?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aerosource.outputs.answers.answer import Answer, NeedsError, tables_of
from aerosource.outputs.answers.places import Places
from aerosource.outputs.answers.record import Record, Surroundings
from aerosource.outputs.answers.words import capital, number, spoken
from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.report.evidence import HIGH
from aerosource.outputs.report.means import UNIT
from aerosource.phrases import listed
from aerosource_models.answers.bearings import LEAST_DAYS, LEAST_HOURS, Bearing, bearings_of
from aerosource_models.figures.polar import polar_panels
from aerosource_models.polar_surface import cbpf_surface, mean_surface
from aerosource_models.wind import compass_point

QUESTION = "Where does it come from?"
NOTES = [
    (
        "A bearing is the direction from which the wind brings most. It is consistent with a source that way,"
        " but does not show how far away that is, and other weather may come with the same wind."
    ),
    (
        "Its 90% interval runs clockwise. The sector is where the peak has half its height: narrow for one"
        " stack, and wide for a town or a coast. The ratio compares it with other winds, at like speeds and"
        " hours."
    ),
]


def bearings(record: Record, around: Surroundings, subject: str) -> list[Bearing] | None:
    """None if it has too few hours with a wind."""
    if (key := (record.name, record.asked, subject)) not in around.bearings:
        wind = record.weather["wind_direction"], record.weather["wind_speed"]
        around.bearings[key] = bearings_of(record.measured(subject), *wind, record.published.hours)
    return around.bearings[key]


def ranked_bearings(
    record: Record, around: Surroundings, subjects: Sequence[str]
) -> list[tuple[str, Bearing]]:
    """The strongest first."""
    pairs = [(name, each) for name in subjects for each in bearings(record, around, name) or ()]
    return sorted(pairs, key=lambda pair: -pair[1].ratio)


def directions(record: Record, around: Surroundings, of: Sequence[str] = ()) -> Answer:
    """`of` are sources, species or gases. By default they are the regular sources."""
    record.need_results()
    subjects = list(dict.fromkeys(record.subject(name, "of") for name in of)) or record.regular_sources
    if not record.settings.column_for("wind_direction"):
        raise NeedsError(
            "This needs the wind: set 'wind_direction' and 'wind_speed' for the instrument that has it."
        )
    found = {name: bearings(record, around, name) for name in subjects}
    least = f"{LEAST_HOURS} measured hours with a wind, on {LEAST_DAYS} days"
    if all(each is None for each in found.values()):
        raise NeedsError(f"This needs {least}.")
    ranked = ranked_bearings(record, around, subjects)
    places = Places(record, around, {name: own for name, own in found.items() if own}, bearings)
    sentences = []
    for name in dict.fromkeys(name for name, _ in ranked):
        sentences.append(" ".join([_sentence(name, found[name] or []), *places.sentences(name)]))
    if without := [spoken(name) for name, own in found.items() if own == []]:
        sentences.append(f"No direction stands out for {listed(without)}.")
    if unknown := [spoken(name) for name, own in found.items() if own is None]:
        sentences.append(f"For {listed(unknown)}, this needs {least}.")
    rows = [
        {"source": name, "bearing": each.degrees, "lower": each.lower, "upper": each.upper}
        | {"ratio": each.ratio, "width": each.width, "hours": each.hours}
        for name, each in ranked
    ]
    tables = tables_of(
        record.name, directions=rows, facilities=places.facility_rows, crossings=places.crossing_rows
    )
    drawn = [*_plots(record, found, _table(ranked)), *places.sections()]
    return Answer(record.name, QUESTION, [*sentences, *places.notes], tables, NOTES, drawn=drawn)


def _sentence(name: str, own: list[Bearing]) -> str:
    winds = [
        f"{number(each.ratio)} times as high with wind from the {compass_point(each.degrees)} "
        f"({each.degrees:.0f}° ± {each.reach:.0f}°, in a sector {each.width:.0f}° wide)"
        for each in own
    ]
    return f"{capital(spoken(name))} is {', and '.join(winds)} as with other winds."


def _table(ranked: list[tuple[str, Bearing]]) -> TextTable | None:
    rows = [
        [
            name,
            f"{each.degrees:.0f}° ({each.lower:.0f}° to {each.upper:.0f}°)",
            f"{each.width:.0f}° wide",
            number(each.ratio),
            f"{each.hours:,}",
        ]
        for name, each in ranked
    ]
    return (
        TextTable(["Of", "Bearing (90% interval)", "Sector", "Ratio", "Hours in it"], rows) if rows else None
    )


def _plots(record: Record, found: dict[str, list[Bearing] | None], table: TextTable | None) -> list[Section]:
    wind = record.weather["wind_direction"], record.weather["wind_speed"]
    series = {name: record.measured(name) for name in found}
    means = {
        name: own for name, each in series.items() if (own := mean_surface(each, *wind)) and own.mean > 0
    }
    highs = {name: own for name in means if (own := cbpf_surface(series[name], *wind, HIGH))}
    if not means:
        return [Section("Bearings", table=table)]
    marks = {name: [each.degrees for each in own or ()] for name, own in found.items()}
    is_gas = next(iter(means)) in {each.name for each in record.gases}
    unit = "in the file's unit" if is_gas else UNIT
    if len(means) > 1:
        unit = "times its mean"
        means = {
            name: replace(each, values=np.divide(each.values, each.mean)) for name, each in means.items()
        }
    text = (
        "The mean by where the wind came from, and how fast. The centre is calm, and an arrow marks a"
        " bearing."
    )
    chance = (
        f"How often an hour is above its {HIGH}th percentile. With no pattern, that is {1 - HIGH / 100:g}."
    )
    return [
        Section("Polar plots", text, polar_panels(means, unit, marks), table),
        Section("Probability of a high value (CBPF)", chance, polar_panels(highs, bearings=marks)),
    ]
