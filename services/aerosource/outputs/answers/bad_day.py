"""Why was that day, or that episode, bad?"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from aerosource.config import NOT_APPORTIONED
from aerosource.outputs.answers.answer import Answer, NeedsError, tables_of
from aerosource.outputs.answers.excess import NORMAL_DAY, Excess, day_opening
from aerosource.outputs.answers.record import Record, Surroundings
from aerosource.outputs.answers.words import capital, count, number, percent, ranged, spoken
from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.episode_wording import hour_text, unit_of
from aerosource.outputs.report.limit_days import limit_of
from aerosource.outputs.report.means import UNIT, part_colours
from aerosource.outputs.tables.means import Mean, minutes_text
from aerosource.phrases import listed
from aerosource.station.state.episode import Alert
from aerosource.station.state.records import Origin
from aerosource.times import HOURS_PER_DAY
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.apportionment.daily_limit import Verdict, judge_day, least_exceedance
from aerosource_models.apportionment.means import hourly_parts
from aerosource_models.arrays import Vector
from aerosource_models.figures import charts
from aerosource_models.wind import compass_point, prevailing

QUESTION = "Why was it bad?"
# These are chosen.
WEATHER_CAPTURE = 0.5  # share of the hours in which the weather must be measured, to be described
STAGNANT, VENTILATED = 0.75, 1.33  # times a normal day's wind speed × mixing height
ROUNDING = 1e-4  # share of the mass, below which a remainder is none
LACKING = 0.125  # share of the hours, beyond which a gap is mentioned


def explain_day(record: Record, around: Surroundings) -> Answer:
    """Of a record that was asked for one civil day."""
    excess = Excess.of(record)
    return _answer(excess, around, [excess.sentence(day_opening(record)), *_verdict(record, excess.normal)])


def explain_episode(record: Record, around: Surroundings, alert: Alert) -> Answer:
    """Of a record that was asked for the episode's hours."""
    excess, episode = Excess.of(record), alert.episode
    start = hour_text(episode.start, record.settings.timezone)
    hours = f"In the {count(len(record.asked), 'hour')} from {start}"
    subject = _subject(excess, alert, hours)
    sentences = [subject, excess.sentence("In those hours")] if subject else [excess.sentence(hours)]
    if episode.peak.evidence:
        like = f", which looks like {spoken(episode.peak.looks_like)}" if episode.peak.looks_like else ""
        sentences.append(
            f"At its peak, the species that had risen most were {listed(episode.peak.evidence)}{like}."
        )
    return _answer(excess, around, sentences)


def _answer(excess: Excess, around: Surroundings, opening: list[str]) -> Answer:
    record, normal = excess.record, excess.normal
    sentences = [*opening, *weather_sentences(excess), *_elsewhere(excess, around), *_unmeasured(excess)]
    tables, colours = tables_of(record.name, excess=_rows(excess)), part_colours(record.published.sources)
    cells = [
        [name, number(mean), number(usual), ranged(bounds, "")]
        for name, mean, usual, *bounds in tables["excess"].iloc[:, 1:].to_numpy().tolist()
    ]
    header = ["Source", f"Mean, {UNIT}", "Normal", "Excess (90% interval)"]
    table = TextTable(header, cells, [colours.get(row[0], "") for row in cells])
    notes = (
        [NORMAL_DAY.format(days=(excess.asked.start - record.asked.start) // HOURS_PER_DAY)] if normal else []
    )
    if normal and excess.is_normal_later:
        notes.append("The record had only just begun, so the days after count too.")
    return Answer(
        record.name, QUESTION, sentences, tables, notes, drawn=[Section("Hours", "", _stack(excess), table)]
    )


def _rows(excess: Excess) -> Iterator[dict[str, object]]:
    """Each column adds up to the mass. A source that one side lacks is not apportioned on either."""
    published, own = excess.record.published, excess.own
    means, more = own.bounds[0], excess.sources
    known = np.flatnonzero(~np.isnan(more[0] if excess.normal else means))
    ranked = sorted(known.tolist(), key=lambda k: -np.nan_to_num(more[0, k], nan=means[k]))
    rows = {published.sources[k]: (means[k], *more[:, k]) for k in ranked}
    rest = np.array([own.mass - means[known].sum(), excess.mass - more[0, known].sum()])
    rest[np.abs(rest) <= ROUNDING * own.mass] = 0
    if np.nan_to_num(rest).any():
        rows[NOT_APPORTIONED] = *rest, np.nan, np.nan
    rows[published.mass_name] = own.mass, excess.mass, np.nan, np.nan
    for name, (mean, value, lower, upper) in rows.items():
        yield {
            "source": name,
            "mean": mean,
            "normal": mean - value,
            "value": value,
            "lower": lower,
            "upper": upper,
        }


def _stack(excess: Excess) -> charts.Figure | None:
    """The hours asked about, after the two days before them."""
    record, published = excess.record, excess.record.published
    rows = (published.hours >= excess.asked.start - 2 * HOURS_PER_DAY) & (published.hours < excess.asked.stop)
    if published.sample_hours > 1:
        return None
    mass, times = published.named_mass[rows], minutes_text(record.civil[rows])
    parts = hourly_parts(published.contributions[rows, 0], mass)
    figure = charts.stacked(parts, part_colours(published.sources), mass, published.mass_name, UNIT)
    start = times[int(np.searchsorted(published.hours[rows], excess.asked.start))]
    mark = {"type": "line", "yref": "paper", "x0": start, "x1": start, "y0": 0, "y1": 1}
    layout = figure["layout"] | {"height": 300, "shapes": [mark | {"line": {"width": 1, "dash": "dash"}}]}
    return {"data": [trace | {"x": times} for trace in figure["data"]], "layout": layout}


def _verdict(record: Record, normal: Mean | None) -> Iterator[str]:
    published, hours = record.published, record.asked
    if limit := limit_of(published, record.settings):
        to_come = hours.stop - min(record.snapshot.progress().watermark, hours.stop)
        words = {
            Verdict.OVER: "is over",
            Verdict.WITHIN: "is within",
            Verdict.ON_COURSE: "is on course to pass",
            Verdict.TOO_FEW_HOURS: "has too few hours to be judged against",
        }
        if verdict := words.get(judge_day(published.named_mass, len(hours), limit, to_come)):
            yield f"The day {verdict} the daily limit of {limit:g} {UNIT}."
            if normal and normal.mass >= least_exceedance(limit):
                yield "Even a normal day was over it in those weeks."


def _subject(excess: Excess, alert: Alert, hours: str) -> str:
    """An episode's own source or species, against a normal day."""
    record, own, normal = excess.record, excess.own, excess.normal
    if alert.name in record.published.sources:
        k = record.published.sources.index(alert.name)
        bounds, usual = own.bounds[:, k], own.bounds[0, k] - excess.sources[0, k]
    elif alert.name in record.subjects and alert.name != record.published.measured_mass:
        series = record.measured(alert.name)
        bounds = np.array([_mean(series[own.rows]), np.nan, np.nan])
        usual = _mean(series[normal.rows]) if normal else np.nan
    else:
        return ""
    if np.isnan(bounds[0]):
        return ""
    against = "" if np.isnan(usual) else f", against {number(usual)} at those hours of a normal day"
    return (
        f"{hours}, {spoken(alert.name)} averaged {ranged(bounds, unit_of(alert, record.settings))}{against}."
    )


def _mean(values: Vector) -> float:
    return float(np.nanmean(values)) if (~np.isnan(values)).mean() >= WEATHER_CAPTURE else np.nan


def _dilution(excess: Excess) -> dict[str, tuple[float, float]]:
    """The wind speed and the mixing height, where they were measured, and those of a normal day."""
    found = {}
    for key in ("wind_speed", "mixing_height"):
        series = excess.record.weather[key]
        if not np.isnan(own := _mean(series[excess.own.rows])):
            found[key] = own, _mean(series[excess.normal.rows]) if excess.normal else np.nan
    return found


def is_stagnant(excess: Excess) -> bool:
    return _ventilation(excess) <= STAGNANT


def _ventilation(excess: Excess) -> float:
    """How well the air was diluted, against a normal day."""
    ratios = [own / usual for own, usual in _dilution(excess).values() if usual > 0]
    return float(np.prod(ratios)) if ratios else np.nan


def weather_sentences(excess: Excess) -> Iterator[str]:
    weather, rows, found = excess.record.weather, excess.own.rows, _dilution(excess)
    direction, parts = weather["wind_direction"][rows], []

    def against(key: str, unit: str, step: float) -> str:
        own, usual = (step * round(each / step) if each == each else each for each in found[key])
        return f"{own:,g} {unit}" + ("" if np.isnan(usual) else f" (normal: {usual:,g})")

    if not np.isnan(_mean(direction)):
        heading = prevailing(direction, weather["wind_speed"][rows], np.ones(len(rows)))
        whence = "calm or variable" if np.isnan(heading) else f"from the {compass_point(heading)}"
        parts.append(
            f"the wind was {whence}"
            + (f", at {against('wind_speed', 'm/s', 0.1)}" if "wind_speed" in found else "")
        )
    elif "wind_speed" in found:
        parts.append(f"the wind blew at {against('wind_speed', 'm/s', 0.1)}")
    if "mixing_height" in found:
        parts.append(f"the air mixed up to {against('mixing_height', 'm', 10)}")
    if wet := int((weather["rain"][rows] > 0).sum()):
        parts.append(f"it rained in {count(wet, 'hour')}")
    if parts:
        yield f"{capital(listed(parts, ', and').replace(' , and', ', and'))}."
    if excess.is_high and is_stagnant(excess):
        yield (
            f"So the air was diluted only {percent(_ventilation(excess))} as much as normal, which lets"
            " particles build up."
        )
    elif excess.is_high and _ventilation(excess) >= VENTILATED:
        yield "The air was better diluted than normal, so stagnant weather does not explain it."


def _elsewhere(excess: Excess, around: Surroundings) -> Iterator[str]:
    high: list[str] = []
    usual: list[str] = []
    for name in around.near(excess.record) if excess.is_high else ():
        try:
            with around.open(name, excess.record.within(excess.asked)) as other:
                theirs = Excess.of(other)
        except NeedsError:
            continue
        if theirs.normal:
            text = f"{name} ({number(theirs.own.mass)}, against a normal {number(theirs.normal.mass)})"
            (high if theirs.is_high else usual).append(text)
    if high and usual:
        yield f"It was also high at {listed(high)}, but not at {listed(usual)}."
    elif high:
        yield f"It was also high at {listed(high)}, which is consistent with a regional episode."
    elif usual:
        yield f"It was not high at {listed(usual)}, which is consistent with a local one."
    elif excess.is_high and around.near(excess.record):
        yield "No station nearby has data to compare."


def _unmeasured(excess: Excess) -> Iterator[str]:
    record, rows, published = excess.record, excess.own.rows, excess.record.published
    own: dict[str, list[int]] = defaultdict(list)
    for j, column in enumerate(published.species):
        own[column.instrument].append(j)
    gaps, length = [], excess.own.length
    for instrument, columns in own.items():
        lacking = excess.own.length - int(
            (published.origins[rows][:, columns] < Origin.FILLED).any(axis=1).sum()
        )
        if lacking > LACKING * excess.own.length:
            gaps.append(
                instrument if lacking == length else f"{instrument} in {lacking} of the {length} hours"
            )
    if gaps:
        yield f"There were no valid measurements from {listed(gaps)}."
    names, listed_here = published.sources[:-1], excess.own.in_library
    unknown = [name for k, name in enumerate(names) if listed_here[k] and np.isnan(excess.own.bounds[0, k])]
    inferred = (published.basis[rows] == Basis.INFERRED) & ~published.event_only
    often = excess.estimated
    if unknown:
        yield f"There is no mean for {_sources(unknown, names)}."
    if often:
        why = (
            ""
            if gaps
            else f" ({Counter(published.reasons[rows][:, often][inferred[:, often]]).most_common(1)[0][0]})"
        )
        yield f"The values for {_sources([names[k] for k in often], names)} are partly estimated{why}."
    lacking_weather = [
        words
        for words, key in (("wind", "wind_speed"), ("mixing height", "mixing_height"))
        if np.isnan(_mean(record.weather[key][rows]))
    ]
    if lacking_weather:
        yield f"The {listed(lacking_weather)} {'were' if len(lacking_weather) > 1 else 'was'} not measured."


def _sources(some: list[str], every: list[str]) -> str:
    if len(some) > max(len(every) / 2, 3):
        return "the sources" if some == every else "most sources"
    return listed([spoken(each) for each in some])
