"""An episode in words, the same in messages, the terminal, the report and Grafana."""

import math
import re

from aerosource.config import StationSettings, zone
from aerosource.phrases import few, listed
from aerosource.station.library import UNEXPLAINED
from aerosource.station.state.episode import Alert, Amount, Detail, Episode
from aerosource.store.episode_record import Response
from aerosource.times import Hour, datetime_of, start_of
from aerosource_models.apportionment.daily_limit import Verdict
from aerosource_models.wind import compass_point

MAIN_SOURCES = 3  # of a day, that are named
MOST_COLUMNS = 4  # that are named with one reason
VERDICTS = {
    Verdict.OVER: "over the limit of {limit:g}",
    Verdict.ON_COURSE: "on course to pass the limit of {limit:g}",
    Verdict.OPEN: "no longer on course to pass the limit of {limit:g}",
    Verdict.WITHIN: "was on course to pass the limit of {limit:g}, but did not",
    Verdict.TOO_FEW_HOURS: "was on course to pass the limit of {limit:g}, but has too few hours to be judged",
}


def hour_text(hour: Hour, timezone: str) -> str:
    """Such as '1 Feb 14:00 CET'."""
    return f"{datetime_of(start_of(hour), zone(timezone)):%d %b %H:%M %Z}".lstrip("0")


def two_digits(value: float) -> str:
    """Two significant digits, or a whole number from 100 up. It never has an exponent."""
    value = float(f"{value:.2g}") if abs(value) < 100 else value
    return f"{value:.{max(1 - math.floor(math.log10(abs(value))), 0) if value else 0}f}"


def amount_of(amount: Amount, unit: str = " µg/m³") -> str:
    """Such as '68 µg/m³ (55–80)'."""
    value, lower, upper = amount
    interval = "" if lower is None or upper is None else f" ({two_digits(lower)}–{two_digits(upper)})"
    return f"{two_digits(value)}{unit}{interval}"


def duration(episode: Episode, unit: str = "") -> str:
    hours = f"{episode.until - episode.start}{unit}"
    return hours if episode.closed else f"{hours} so far"


def unit_of(alert: Alert, settings: StationSettings) -> str:
    """With a space before it. A gas is in its own unit, which is not known."""
    gases = {gas for each in settings.instruments.values() for gas in each.tracers}
    return "" if alert.episode.topic.kind == "species" and alert.name in gases else " µg/m³"


def fault_note(note: str) -> str:
    """A reason that a reading gives for each of its columns is said once."""
    parts = [re.fullmatch(r"(\S+): (.+)", each) for each in note.split("; ")]
    found = [each for each in parts if each]
    if len(found) < len(parts) or len({each[2] for each in found}) > 1:
        return note
    return f"{few([each[1] for each in found], MOST_COLUMNS)}: {found[0][2]}"


def wind_of(episode: Episode) -> str:
    return "" if math.isnan(episode.wind) else compass_point(episode.wind)


def headline(alert: Alert) -> str:
    topic = alert.episode.topic
    if topic.kind == "fault":
        return f"{listed(topic.instruments) or 'Every instrument'} at {alert.station}: {topic.subject}"
    if topic.kind == "candidate":
        return f"A new source at {alert.station}, {alert.name}"
    if topic.kind == "library":
        return f"At {alert.station}, {topic.subject}"
    return f"{alert.name} at {alert.station}"


def day_particulars(peak: Detail) -> str:
    """How a day stands against the daily limit, and its main sources. It is empty for other episodes."""
    if not (peak.day and peak.amount):
        return ""
    day, mean = peak.day, peak.amount[0]
    hours = "" if day.measured == day.length else f" in {day.measured} of its {day.length} hours"
    parts = [f"mean {mean:.1f} µg/m³{hours}, {VERDICTS[day.verdict].format(limit=peak.limit)}"]
    if day.verdict == Verdict.WITHIN and peak.limit and mean > peak.limit:
        parts[0] += ", as a mean is rounded before it is judged"
    known = {name: value for name, value in day.sources if value is not None}
    largest = [(name, value) for name, value in known.items() if value > 0][:MAIN_SOURCES]
    if not largest:
        return f"{parts[0]}; its sources are unknown"
    named = listed([f"{name} {value:.1f}" for name, value in largest])
    rest = mean - sum(known.values())
    gaps = [f"{rest:.1f} not apportioned"] if rest > largest[-1][1] else []
    if unknown := [name for name, value in day.sources if value is None and name != UNEXPLAINED]:
        gaps.append(f"too few hours of {listed(unknown)}")
    if rest > largest[0][1]:  # the day's largest source may be one that is not known
        return "; ".join([*parts, *gaps, f"largest known sources: {named}"])
    return "; ".join([*parts, f"largest sources: {named}", *gaps])


def particulars(alert: Alert, settings: StationSettings) -> str:
    """What is known of the episode at its peak: its size, its type, its species and the wind."""
    episode, peak = alert.episode, alert.episode.peak
    if peak.day:
        return day_particulars(peak)
    parts = []
    if peak.amount:
        parts.append(amount_of(peak.amount, unit_of(alert, settings)))
    if peak.limit is not None:
        parts.append(f"over its limit of {peak.limit:g}")
    if peak.looks_like not in ("", alert.name):
        parts.append(f"looks like {peak.looks_like}")
    if peak.note:
        parts.append(fault_note(peak.note))
    elif peak.evidence:
        parts.append(f"{listed(peak.evidence)} elevated")
    if wind := wind_of(episode):
        parts.append(f"wind from the {wind}")
    if episode.topic.kind == "candidate":
        parts.append("see 'aerosource library inbox'")
    return ", ".join(parts)


def description(alert: Alert, settings: StationSettings) -> str:
    """The particulars as a sentence of their own, to stand under the headline."""
    episode, text = alert.episode, particulars(alert, settings)
    if episode.topic.kind in ("source", "species") and episode.peak.amount:
        text = f"Up to {text}"
    elif episode.topic.kind == "library" or text.startswith(("no ", "the ", "mean ")):
        text = text[:1].upper() + text[1:]  # but a column's name keeps its case
    return f"{text.rstrip('.')}." if text else ""


def response_text(response: Response) -> str:
    """Such as 'Marked false by Ana: a barbecue under the inlet'."""
    verb = {"acknowledged": "Acknowledged", "false": "Marked false", "reopened": "Reopened"}[response.kind]
    return f"{verb} by {response.author}" + (f": {response.note}" if response.note else "")


def sentence(alert: Alert, settings: StationSettings) -> str:
    if alert.episode.topic.kind == "library":
        return f"{headline(alert)}: {alert.episode.peak.note}"
    if alert.episode.topic.kind == "day":
        date = f"{datetime_of(start_of(alert.episode.start), zone(settings.timezone)):%d %b}".lstrip("0")
        return f"{headline(alert)} on {date}: {particulars(alert, settings)}"
    since = hour_text(alert.episode.start, settings.timezone)
    return f"{headline(alert)} since {since}, {particulars(alert, settings)}"
