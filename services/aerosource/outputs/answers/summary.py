"""A period in words that a layperson can follow. The brief and the report both open with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aerosource.outputs.answers.answer import Answer, NeedsError, tables_of
from aerosource.outputs.answers.bad_day import is_stagnant
from aerosource.outputs.answers.directions import ranked_bearings
from aerosource.outputs.answers.excess import Excess, day_opening
from aerosource.outputs.answers.record import Record, Surroundings
from aerosource.outputs.answers.trends import trend_sentences, trends_of
from aerosource.outputs.answers.weather import WithoutWeather
from aerosource.outputs.answers.words import (
    SECONDARY,
    capital,
    count,
    day_text,
    number,
    percent,
    spoken,
    weak_evidence,
)
from aerosource.outputs.report.limit_days import LimitDays
from aerosource.outputs.report.means import UNIT
from aerosource.outputs.tables.means import Mean
from aerosource.phrases import listed
from aerosource.times import midnight_before
from aerosource_models.answers.trends import LEAST_DAYS
from aerosource_models.apportionment.means import LEAST_CAPTURE, rounded_shares
from aerosource_models.arrays import Vector
from aerosource_models.chemistry import total_rank
from aerosource_models.wind import compass_point

QUESTION = "In short"
# By `total_rank`: what a mass is, and the annual level in µg/m³ of the WHO's air quality guidelines of 2021.
KINDS = {0: ("fine particles", 5), 1: ("particles", 15)}
WORST_DAYS, LARGEST, MOST_DIRECTIONS = 3, 3, 2
CLEAR_RATIO = 1.5  # from which a direction is worth a councillor's attention; chosen
OPEN_SHARE = 0.05  # of the mass, from which the part that no source holds is mentioned; chosen


@dataclass(frozen=True)
class Summary:
    record: Record
    around: Surroundings
    limit: float | None = None

    def __post_init__(self) -> None:
        self.record.need_results()

    @cached_property
    def days(self) -> LimitDays | None:
        return LimitDays.of(self.record.averager, self.record.settings, self.limit)

    @cached_property
    def without_weather(self) -> WithoutWeather:
        return WithoutWeather(self.record)

    @cached_property
    def shares(self) -> Vector:
        """Of the mass, for each of `Mean.parts`. They are rounded to whole percents that make 100."""
        whole = self.record.whole
        return rounded_shares(whole.parts, whole.mass, 0) / 100

    @property
    def period(self) -> str:
        first, last = self.record.civil[[0, -1]]
        return f"{day_text(first.date())} to {day_text(last.date())}"

    @cached_property
    def topics(self) -> dict[str, list[str]]:
        """The sentences under each heading."""
        found = {
            "The air": self._air(),
            "Its sources": self._sources(),
            "The worst days": self._worst_days(),
            "The trend": self._trend(),
            "How sure this is": self._sureness(),
        }
        return {title: own for title, each in found.items() if (own := list(each))}

    def answer(self) -> Answer:
        rows = [{"topic": title, "text": text} for title, own in self.topics.items() for text in own]
        paragraphs = [" ".join(own) for own in self.topics.values()]
        return Answer(self.record.name, QUESTION, paragraphs, tables_of(self.record.name, summary=rows))

    @cached_property
    def daily(self) -> list[Mean]:
        """The days with a mean mass, and those that are over the limit by their few hours alone."""
        days = {each.label: each for each in self.record.averager.days if not np.isnan(each.mass)}
        return list((days | {each.label: each for each in (self.days.over if self.days else ())}).values())

    @property
    def worst(self) -> list[Mean]:
        return sorted(self.daily, key=lambda each: -each.mass)[:WORST_DAYS]

    def _air(self) -> Iterator[str]:
        published, whole, days = self.record.published, self.record.whole, self.days
        name, rank = published.mass_name, total_rank(published.mass_name)
        kind, guideline = KINDS.get(-1 if rank is None else rank, ("particles", 0))
        if np.isnan(whole.mass):
            yield f"From {self.period}, {name} was measured too seldom for a mean."
        elif published.measured_mass:
            yield (
                f"From {self.period}, {kind} ({name}) averaged {number(whole.mass)} micrograms per cubic"
                f" metre of air ({UNIT})."
            )
            if guideline:
                yield (
                    f"The World Health Organization advises at most {guideline} as the mean of a whole year."
                )
        else:
            yield (
                f"From {self.period}, the substances that were measured in the particles averaged"
                f" {number(whole.mass)} micrograms per cubic metre of air ({UNIT}). The particles' whole mass"
                " was not measured, and is higher."
            )
        if days and (judged := len(days.over) + len(days.within)):
            whose = "" if self.limit or self.record.settings.daily_limit else ", which the EU sets from 2030,"
            yield (
                f"The daily limit of {days.limit:g}{whose} was passed on {len(days.over) or 'none'} of the"
                f" {count(judged, 'day')} with enough measurements."
            )

    def _sources(self) -> Iterator[str]:
        record, whole, shares = self.record, self.record.whole, self.shares
        names, means = record.published.sources[:-1], whole.bounds[0, :-1]
        ranked = [k for k in np.argsort(-means).tolist() if means[k] > 0][:LARGEST]
        if not ranked:
            return
        sizes = [f"{number(means[k])} {UNIT}" if np.isnan(shares[k]) else percent(shares[k]) for k in ranked]
        named = listed([f"{spoken(names[k])} ({size})" for k, size in zip(ranked, sizes, strict=True)])
        yield f"The largest {'sources were' if len(ranked) > 1 else 'source was'} {named}."
        if (
            formed := np.nansum(shares[: len(names)][np.isin(whole.categories[:-1], SECONDARY)])
        ) >= OPEN_SHARE:
            yield (
                f"In all, {percent(formed)} formed in the air from gases, which may have been emitted far"
                " away."
            )
        if (rest := np.nansum(shares[len(names) :])) >= OPEN_SHARE:
            yield f"No source could be named for {percent(rest)}."
        if record.settings.column_for("wind_direction"):
            clear = [
                pair
                for pair in ranked_bearings(record, self.around, record.regular_sources)
                if pair[1].ratio >= CLEAR_RATIO
            ]
            winds: dict[str, list[str]] = {}
            for name, bearing in clear:
                winds.setdefault(name, []).append(compass_point(bearing.degrees))
            for name, points in list(winds.items())[:MOST_DIRECTIONS]:
                yield (
                    f"{capital(spoken(name))} was highest with wind from the"
                    f" {listed(list(dict.fromkeys(points)))}."
                )

    def _worst_days(self) -> Iterator[str]:
        for day in self.worst:
            record = self.record.within(day.hours)
            try:
                excess = Excess.of(record)
            except NeedsError:
                continue
            calm = (
                " The air was stagnant, which lets particles build up."
                if excess.is_high and is_stagnant(excess)
                else ""
            )
            yield excess.sentence(day_opening(record), intervals=False) + calm

    def _trend(self) -> Iterator[str]:
        without = self.without_weather
        if not (found := trends_of(without)):
            yield f"The period is too short for a trend, which needs {LEAST_DAYS // 7} weeks."
            return
        yield from trend_sentences(without, found, intervals=False)
        clear = [name for name, each in found.items() if each.is_found]
        left_in = [spoken(name) for name in clear if not without.is_taken_out(name)]
        if left_in:
            yield (
                f"For {listed(left_in)}, the effect of the weather could not be taken out, so it may be only"
                " that."
            )
        if clear and len(left_in) < len(clear):
            yield f"The effect of the local weather has been taken out{' of the rest' if left_in else ''}."

    def _sureness(self) -> Iterator[str]:
        record, whole = self.record, self.record.whole
        names, (value, lower, upper) = record.published.sources[:-1], whole.bounds[:, :-1]
        planned = "samples that were due" if record.published.sample_hours > 1 else "hours"
        filled = record.averager.share_filled(whole)
        yield (
            "The sources are not measured directly, but worked out from the particles' chemistry. That was "
            f"measured, at least in part, in {percent(record.averager.capture(whole))} of the {planned}"
            + (f", and {percent(filled)} of its values were estimated to fill gaps." if filled else ".")
        )
        if not np.isnan(value).all() and whole.mass > 0:
            k = int(np.nanargmax(value))
            ends = f"{percent(lower[k] / whole.mass)} and {percent(min(upper[k] / whole.mass, 1))}"
            yield f"The share of {spoken(names[k])}, for example, is likely to lie between {ends}."
        yield from weak_evidence(record.poor)
        for group in record.evidence.evidence.groups:
            members = listed([spoken(record.evidence.evidence.sources[k].name) for k in group.members])
            yield f"The data cannot divide {members} well; their sum is surer than each."
        if seldom := [
            spoken(name) for name, own in zip(names, whole.capture, strict=False) if own < LEAST_CAPTURE
        ]:
            yield (
                f"For {'all the sources' if len(seldom) == len(names) else listed(seldom)}, over a quarter of"
                " the period is missing."
            )
        if not all(
            map(record.state.accepted_at, {midnight_before(each) for each in record.published.hours.tolist()})
        ):
            yield "The sources were found and named automatically, and no analyst has accepted them yet."
        elif not whole.consolidated:
            yield "The newest results may still be revised."
