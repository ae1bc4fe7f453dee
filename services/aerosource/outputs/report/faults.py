"""A fault's page: what was seen, what became of the values, and the readings around it."""

import re
from collections.abc import Sequence
from typing import get_args

import numpy as np

from aerosource.config import StationSettings
from aerosource.outputs.document import Page
from aerosource.outputs.episode_wording import description, duration, headline, hour_text
from aerosource.outputs.report.episode_chart import SHOWN_AROUND, episode_chart, hours_around
from aerosource.phrases import listed
from aerosource.station.readings.channels import WEATHER, role_of
from aerosource.station.readings.hours import Column
from aerosource.station.readings.reading import Reading
from aerosource.station.readings.strays import STRAY_DATE
from aerosource.station.state.episode import SILENT, Alert, Episode
from aerosource.station.state.station import StationState
from aerosource.station.state.timeline import Timeline
from aerosource.times import SECONDS_PER_HOUR, Seconds
from aerosource_models.arrays import Matrix
from aerosource_models.chemistry import identify
from aerosource_models.monitoring.findings import SlowFault

MOST_PANELS = 4  # of the fault's own columns
SAMPLES_AROUND = 8  # lengths of a sample on each side, so that a filter has neighbours
AFFECTED, COMPARED = "#b42318", "#475467"
UNITS = {"species": "µg/m³", "mass": "µg/m³", "wind speed": "m/s", "wind direction": "°"}


def fault_page(station: StationState, alert: Alert) -> Page:
    fault, settings = alert.episode, station.settings
    facts = {
        "Instrument": listed(fault.topic.instruments) or "all",
        "From": hour_text(fault.start, settings.timezone),
        "Lasted": duration(fault, " h"),
    }
    hours = hours_around(fault, SHOWN_AROUND)
    readings = _readings(station.timeline, hours)
    longest = max((each.end - each.start for each in readings), default=Seconds(0)) // SECONDS_PER_HOUR
    if SAMPLES_AROUND * longest > SHOWN_AROUND:
        hours = hours_around(fault, SAMPLES_AROUND * longest)
        readings = _readings(station.timeline, hours)
    every = dict.fromkeys(Column(each.instrument, name) for each in readings for name in each.names)
    columns = [each for each in every if role_of(settings, each)]
    values = _hourly(readings, columns, hours)
    own = _affected(settings, fault, columns, values)
    title = f"{headline(alert)}. {description(alert, settings)}"
    if not own:
        return Page(title, facts, [], ["The instrument has no readings around this time."])
    shown = [*own, *_compared(settings, fault, columns, values, own)]
    colours = {_label(settings, each): AFFECTED if each in own else COMPARED for each in shown}
    chart = episode_chart(
        fault, hours, settings.timezone, values[:, [columns.index(each) for each in shown]], colours, ""
    )
    for trace in chart["data"]:  # a line alone would hide a reading between two gaps
        trace |= {"mode": "lines+markers", "marker": {"size": 4}}
    note = (
        "The fault is shaded. These are hourly means of the readings, also of rejected ones. "
        "A non-detect with no number is drawn at 0."
    )
    if len(shown) > len(own):
        note += " The last panel is for comparison."
    return Page(title, facts, [chart], [note])


def effect_on_values(fault: Episode) -> str:
    """What the fault does to the values, whatever people respond, and what would change that."""
    subject = fault.topic.subject
    if subject == SILENT:
        return (
            "Marking this fault false brings no values back. Readings that arrive late are used by "
            "themselves. Zeros or blanks in all of an analyser's columns count as no readings."
        )
    if subject == "alarm":
        return (
            "Marking this fault false brings no values back: rejected readings stay out of the results. "
            "They return when the file is corrected, or when reprocessed readings replace them."
        )
    if subject == STRAY_DATE:
        return (
            "Marking this fault false brings no values back: these readings stay out of the results. "
            "They return when their dates are corrected, in the file or by a shift in the station log."
        )
    lost = "stay out of the fits, but are still apportioned"
    if subject not in get_args(SlowFault):
        lost = "count as missing"
    return (
        f"Marking this fault false brings no values back: they {lost}. They return only when they pass the "
        "quality check: after a corrected file, reprocessed readings, or a rescale or shift in the station "
        "log, or with a library that is fitted to the new level."
    )


def _readings(timeline: Timeline, hours: range) -> list[Reading]:
    """As the station log has corrected them, with those of stray dates."""
    return [reading for each in timeline.traced(hours.start, hours.stop) for reading in each.readings]


def _hourly(readings: Sequence[Reading], columns: Sequence[Column], hours: range) -> Matrix:
    """Hours × columns: the mean of all that was stated, sound or not. A non-detect with no number is 0."""
    position = {each: j for j, each in enumerate(columns)}
    sums, counts = np.zeros((2, len(hours), len(columns) + 1))  # the last is for the columns not wanted
    for reading in readings:
        at = [position.get(Column(reading.instrument, name), -1) for name in reading.names]
        rows = slice(max(reading.hours.start - hours.start, 0), max(reading.hours.stop - hours.start, 0))
        sums[rows, at] += np.nan_to_num(reading.values)
        counts[rows, at] += reading.stated
    return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)[:, :-1]


def _affected(
    settings: StationSettings, fault: Episode, columns: Sequence[Column], values: Matrix
) -> list[Column]:
    """The columns that the fault names, or else the main ones of each of its instruments."""
    instruments = fault.topic.instruments or tuple(settings.instruments)
    own = [each for each in columns if each.instrument in instruments]
    if fault.topic.subject == "drifting standard":
        named = [each for each in own if role_of(settings, each) == "standard"]
    elif fault.topic.subject == "sulfur parts from sulfate":
        named = [each for each in own if identify(each.name) in (identify("S"), identify("SO4"))]
    else:
        words = {*fault.peak.evidence, *re.split(r"[:;,]? ", fault.peak.note)}
        named = [each for each in own if each.name in words]
    each_has = max(MOST_PANELS // len(instruments), 1)
    main = [each for name in instruments for each in _main(settings, name, columns, values)[:each_has]]
    return (named or main)[:MOST_PANELS]


def _main(
    settings: StationSettings, instrument: str, columns: Sequence[Column], values: Matrix
) -> list[Column]:
    """An instrument's columns that have values: the mass, the species from the heaviest, and the rest."""

    def rank(column: Column) -> tuple[bool, bool, bool, float]:
        role, typical = role_of(settings, column), float(np.nanmedian(values[:, columns.index(column)]))
        return role != "mass", role != "species", role in WEATHER, -typical

    measured = [each for each, own in zip(columns, values.T, strict=True) if not np.isnan(own).all()]
    return sorted((each for each in measured if each.instrument == instrument), key=rank)


def _compared(
    settings: StationSettings, fault: Episode, columns: Sequence[Column], values: Matrix, own: list[Column]
) -> list[Column]:
    """What the air did meanwhile: the mass, or else the main column of another instrument."""
    others = [name for name in settings.instruments if name not in fault.topic.instruments]
    choices = [Column(*settings.mass)] if settings.mass else []
    choices += [each for name in others for each in _main(settings, name, columns, values)[:1]]
    return [each for each in choices if each in columns and each not in own][:1]


def _label(settings: StationSettings, column: Column) -> str:
    unit = UNITS.get(role_of(settings, column) or "")
    return f"{column.name} of {column.instrument}" + (f", {unit}" if unit else "")
