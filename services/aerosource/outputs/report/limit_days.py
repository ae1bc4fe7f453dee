"""The days on which the measured mass was over its limit, and their sources beside those of other days."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aerosource.config import StationSettings
from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.report.means import NONE, UNIT, Balance, amount, footnotes, mass_bars, share
from aerosource.outputs.tables.means import Averager, Choice, Mean
from aerosource.outputs.tables.published import Published
from aerosource_models.apportionment.daily_limit import Verdict, judge_day, least_exceedance
from aerosource_models.apportionment.means import LEAST_CAPTURE

EU_LIMITS = {"25": 25.0, "10": 45.0}  # µg/m³ of PM2.5 and PM10 in a day, from 2030: Directive (EU) 2024/2881
_PM = re.compile(r"pm(25|10)(?:mass|conc|teom|fdms|bam|[uµμ]gm[3³])*")
LARGEST_SHOWN = 3


def eu_limit(mass_name: str) -> float | None:
    """None, unless the name is plainly that of PM2.5 or PM10."""
    named = _PM.fullmatch(re.sub(r"[\W_]", "", mass_name.lower()))
    return EU_LIMITS[named[1]] if named else None


def limit_of(published: Published, settings: StationSettings, given: float | None = None) -> float | None:
    """The daily limit that applies. None where there is no measured mass, or no limit for it."""
    name = published.measured_mass
    return (given or settings.daily_limit or eu_limit(name)) if name else None


@dataclass(frozen=True)
class LimitDays:
    """The days `over` the limit (µg/m³) and `within` it. `unjudged` days have too few hours of mass."""

    limit: float
    over: list[Mean]
    within: list[Mean]
    unjudged: int

    @classmethod
    def of(cls, averager: Averager, settings: StationSettings, limit: float | None) -> Self | None:
        if not (limit := limit_of(averager.published, settings, limit)):
            return None
        over, within = [], []
        for day in averager.days:
            mass = averager.published.named_mass[day.rows]
            verdict = judge_day(mass, day.length, limit)
            if verdict == Verdict.WITHIN:
                within.append(day)
            elif verdict == Verdict.OVER and np.isnan(day.mass):  # over by its few hours alone
                measured = Choice(day.label, averager.published.hours[day.rows][~np.isnan(mass)])
                over.append(replace(averager.sources(measured), numbers=day.numbers))
            elif verdict == Verdict.OVER:
                over.append(day)
        return cls(limit, over, within, len(averager.days) - len(over) - len(within))

    def __str__(self) -> str:
        return f"{len(self.over)} of {len(self.over) + len(self.within)}"


def limit_sections(averager: Averager, days: LimitDays | None) -> list[Section]:
    published, name = averager.published, averager.published.measured_mass
    if days is None:
        why = (
            f"No daily limit is known for {name}. Set 'daily_limit' in the settings, or give the report one."
            if name
            else "The sources are not scaled to a measured mass, and no PM limit applies to a sum of species."
        )
        return [Section("Days over the limit", why)]
    title = f"Days over {days.limit:g} {UNIT} of {name}"
    is_eu_limit = days.limit == eu_limit(published.mass_name)
    limit = "the EU's daily limit, which applies from 2030" if is_eu_limit else "the limit"
    text = f"{days} days had a mean {name} over {limit}."
    text += (
        f" Means are rounded before they are judged, so a day counts from {least_exceedance(days.limit):g}."
    )
    if days.unjudged:
        others = "1 other day is" if days.unjudged == 1 else f"{days.unjudged} other days are"
        text += f" {others} not counted, as {name} was measured in under {LEAST_CAPTURE:.0%} of the hours."
    if not days.over:
        return [Section(title, text)]
    drawn = mass_bars(
        [day.label for day in days.over], days.over, published.sources, published.mass_name, days.limit
    )
    over, other = _together(averager, days.over), _together(averager, days.within) if days.within else None
    table, notes = _beside_other_days(averager, over, other), footnotes([over, other] if other else [over])
    rows = [
        [
            day.label,
            amount(day.mass) + _measured_hours(averager, day),
            share(averager.capture(day)),
            share(averager.share_filled(day)),
            *_largest(day, published.sources),
        ]
        for day in days.over
    ]
    header = [
        "Day",
        published.mass_name,
        "Capture",
        "Filled",
        "Largest source",
        "Second",
        "Third",
        "Sources with no daily mean",
    ]
    return [
        Section(title, f"{text} Means are in {UNIT}, with 90% intervals.", drawn, table, notes),
        Section("Each day over the limit", f"{len(rows)} in all.", table=TextTable(header, rows, dense=True)),
    ]


def _measured_hours(averager: Averager, day: Mean) -> str:
    """Said of a day that is over the limit by its few hours alone, and so has no daily mean elsewhere."""
    count = int((~np.isnan(averager.published.named_mass[day.rows])).sum())
    return f"\nin {count} of {day.length} hours" if count < LEAST_CAPTURE * day.length else ""


def _together(averager: Averager, days: Sequence[Mean]) -> Mean:
    return averager.over(averager.published.hours[np.concatenate([day.rows for day in days])])


def _beside_other_days(averager: Averager, over: Mean, other: Mean | None) -> TextTable:
    published = averager.published
    balance = Balance.of([over, other or over], published.sources, published.mass_name)
    columns = [balance.names, balance.cells(over), balance.shares(over)]
    if other:
        more = np.subtract(balance.values(over), balance.values(other))
        columns += [balance.cells(other), list(map(_signed, more))]
    else:
        columns += [[NONE] * len(balance.names)] * 2
    header = ["Source", "On those days", "Share", "On other days", "Difference"]
    return TextTable(header, list(zip(*columns, strict=True)), balance.colours)


def _signed(value: float) -> str:
    return f"+{amount(value)}" if value > 0 else amount(value)


def _largest(day: Mean, sources: Sequence[str]) -> list[str]:
    """The day's largest parts, and then the sources with no mean that day, which may have been larger."""
    value, balance = day.bounds[0], Balance.of([day], sources, "")
    parts, cells = day.parts, balance.cells(day)
    ranked = [f"{balance.names[k]} {cells[k]}" for k in np.argsort(-parts).tolist() if parts[k] > 0]
    unknown = [sources[k] for k in np.flatnonzero(np.isnan(value) & day.in_library).tolist()]
    return [*(ranked + [""] * LARGEST_SHOWN)[:LARGEST_SHOWN], ", ".join(unknown)]
