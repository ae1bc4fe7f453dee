"""By how much some hours exceeded a normal day, by source."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from aerosource.outputs.answers.answer import NeedsError
from aerosource.outputs.answers.record import Record
from aerosource.outputs.answers.words import count, day_text, number, ranged, spoken
from aerosource.outputs.report.means import UNIT
from aerosource.outputs.tables.means import Choice, Mean, civil_times
from aerosource.phrases import listed
from aerosource.station.state.baseline import BASELINE_HOURS, SCHEDULED_SLOWER
from aerosource.times import HOURS_PER_DAY
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.apportionment.means import LEAST_CAPTURE
from aerosource_models.arrays import Indices, Matrix, Vector
from aerosource_models.statistics import Z90

# These are chosen.
LEAST_NORMAL_DAYS = 7  # among which the normal ones are picked
NORMAL_CAPTURE = 0.25  # share of the normal days' hours in which a source must have a value
USUAL_WITHIN = 0.2  # share of a normal day's mass by which a day may differ, and be about normal
NAMED_SHARE, MOST_NAMED = 0.1, 3  # of the excess, from which a source is named
DOUBTFUL_SHARE = 0.3  # from which one is named although its interval includes zero
OPEN_SHARE = 0.2  # of the excess, from which the part that no source holds is mentioned
OFTEN_ESTIMATED = 0.25  # share of the hours
LACKING = "cannot be traced, for lack of measurements"
NORMAL_DAY = (
    "A normal day is the mean of the middle half, by mass, of the {days} days before, at the same hours."
)


@dataclass(frozen=True)
class Excess:
    """The means of the hours `asked` about (`own`), and of the same hours of the day on `normal` days.

    The `record` reaches back to those days. If under 75% of the hours have a mass, `own` is of those alone.
    """

    record: Record
    asked: range
    own: Mean
    normal: Mean | None
    is_normal_later: bool  # the record had only just begun, so the normal days include later ones

    @classmethod
    def of(cls, record: Record) -> Self:
        """Of the hours that the record was asked for."""
        asked, published = record.asked, record.published
        with_mass = (
            published.hours[~np.isnan(published.named_mass)] if published.revisions else published.hours
        )
        if len(with_mass) <= (published.sample_hours >= HOURS_PER_DAY):
            lacking = published.mass_name if len(published.hours) > 1 else "results"
            raise NeedsError(
                f"This needs {lacking}, and the station has none in these hours.{_nearest(record)}"
            )
        hours = np.array(asked) if len(with_mass) >= LEAST_CAPTURE * len(asked) else with_mass
        reach = BASELINE_HOURS * (SCHEDULED_SLOWER if published.sample_hours > 1 else 1)
        wider, later = record.within(range(asked.start - reach, asked.stop)), False
        if not len(normal := _normal_hours(wider, asked, hours)):
            wider, later = record.within(range(asked.start - reach, asked.stop + reach)), True
            normal = _normal_hours(wider, asked, hours)
        own = wider.averager.sources(Choice("", hours))
        return cls(wider, asked, own, wider.averager.over(normal) if len(normal) else None, later)

    @property
    def mass(self) -> float:
        return self.own.mass - self.normal.mass if self.normal else np.nan

    @property
    def is_high(self) -> bool:
        return bool(self.normal and self.mass > USUAL_WITHIN * self.normal.mass)

    @cached_property
    def sources(self) -> Matrix:
        """(Value, lower, upper) × sources. The profiles' error is shared, and partly cancels."""
        own, normal = self.own, self.normal
        if normal is None:
            return np.full(own.bounds.shape, np.nan)
        absent = ~normal.in_library & self.record.published.event_only
        usual = np.where(absent, 0, np.where(normal.capture >= NORMAL_CAPTURE, normal.bounds, np.nan))
        ours, theirs = own.variance, np.where(absent, 0, normal.variance)
        shared = np.minimum(own.lasting, np.sqrt(ours)) * np.minimum(normal.lasting, np.sqrt(theirs))
        reach = Z90 * np.sqrt(np.maximum(ours + theirs - 2 * shared, 0))
        return own.bounds[0] - usual[0] + np.outer([0, -1, 1], reach)

    @cached_property
    def estimated(self) -> list[int]:
        """The regular sources that have a mean, but whose tracers were often missing."""
        published = self.record.published
        inferred = (published.basis[self.own.rows] == Basis.INFERRED).mean(axis=0) > OFTEN_ESTIMATED
        return np.flatnonzero(
            (inferred & ~published.event_only & ~np.isnan(self.own.bounds[0]))[:-1]
        ).tolist()

    def sentence(self, opening: str, intervals: bool = True) -> str:
        """The mass against a normal day's, and the sources of the excess. `opening` names the hours."""
        name, own, normal = self.record.published.mass_name, self.own, self.normal
        subject = name if self.record.published.measured_mass else f"the {name}"
        text = f"{opening}, {subject} averaged {number(own.mass)} {UNIT}"
        if own.length < len(self.asked):
            text += f" in the {count(own.length, 'hour')} with a measurement"
        if normal is None:
            return f"{text}; there are too few other days to say what is normal."
        when = "on" if own.length >= HOURS_PER_DAY - 1 else "at those hours of"
        usual = f"{number(normal.mass)} {when} a normal day in those weeks"
        if self.mass < -USUAL_WITHIN * normal.mass:
            return f"{text}, which is less than the {usual}."
        if not self.is_high:
            return f"{text}, which is close to the {usual}{self._largest(intervals)}."
        return f"{text}, against {usual}; of the extra {number(self.mass)}, {self._parts(intervals)}."

    def _largest(self, intervals: bool) -> str:
        names, bounds = self.record.published.sources[:-1], self.own.bounds[:, :-1]
        ranked = [k for k in np.argsort(-bounds[0]).tolist() if bounds[0, k] >= NAMED_SHARE * self.own.mass]
        amounts = [(_amount(bounds[:, k], intervals), names[k]) for k in ranked[:MOST_NAMED]]
        return f"; of it, {_came_from(amounts)}" if amounts else ""

    def _parts(self, intervals: bool) -> str:
        names, (value, lower, _) = self.record.published.sources[:-1], self.sources[:, :-1]
        least = np.where(lower > 0, NAMED_SHARE, DOUBTFUL_SHARE) * self.mass
        ranked = [k for k in np.argsort(-value).tolist() if value[k] >= least[k]]
        amounts = [
            (("" if lower[k] > 0 else "perhaps ") + _amount(self.sources[:, k], intervals), names[k])
            for k in ranked[:MOST_NAMED]
        ]
        rest, unexplained = self.mass - np.nansum(value), np.nan_to_num(self.sources[0, -1])
        unfitting = "fits no known source" + (", though some chemistry was missing" if self.estimated else "")
        unknown = [(unexplained, unfitting), (rest - unexplained, LACKING)]
        if np.isnan(self.sources[0, -1]) and np.nan_to_num(self.own.bounds[0, -1]) > self.own.not_apportioned:
            unknown = [(rest, unfitting)]  # it is the normal days that have the gaps
        unknown = sorted((each for each in unknown if each[0] >= OPEN_SHARE * self.mass), reverse=True)
        named = value[ranked[:MOST_NAMED]]
        clauses = [f"{number(size)} {why}" for size, why in unknown]
        clauses.insert(sum(size > max(named, default=0) for size, _ in unknown), _came_from(amounts))
        if named.sum() + sum(size for size, _ in unknown) > (1 + NAMED_SHARE / 2) * self.mass:
            clauses.append("other parts of the mass were lower than normal")
        return "; ".join(filter(None, clauses)) or "no one source stands out"


def _nearest(record: Record) -> str:
    """A filter station has results only on some days."""
    asked = record.asked
    near = record.within(range(asked.start - BASELINE_HOURS, asked.stop + BASELINE_HOURS))
    hours = near.published.hours
    rows = [*np.flatnonzero(hours < asked.start)[-1:], *np.flatnonzero(hours >= asked.stop)[:1]]
    days = [day_text(near.civil[row].date()) for row in rows]
    return f" The nearest results are of {listed(days)}." if days else ""


def _amount(bounds: Vector, with_interval: bool) -> str:
    return ranged(bounds, "") if with_interval else number(bounds[0])


def _came_from(amounts: list[tuple[str, str]]) -> str:
    return listed(
        [f"{size} {'from' if i else 'came from'} {spoken(name)}" for i, (size, name) in enumerate(amounts)]
    )


def day_opening(record: Record) -> str:
    """Such as 'On 26 January 2021', for a record that was asked for a day or the start of one."""
    first, after = civil_times(np.array([record.asked.start, record.asked.stop]), record.settings.timezone)
    day = day_text(first.date())
    return (
        f"On {day}"
        if after.date() > first.date()
        else f"In the first {count(len(record.asked), 'hour')} of {day}"
    )


def first_sentence(record: Record) -> str:
    """Of a day's explanation, for its alert. It is empty if it would say nothing new."""
    try:
        excess = Excess.of(record)
    except NeedsError:
        return ""
    return excess.sentence(day_opening(record)) if excess.normal else ""


def _normal_hours(record: Record, asked: range, hours: Indices) -> Indices:
    """The hours of the normal days that fall at the same times of day as these `hours`."""
    published, timezone, days = record.published, record.settings.timezone, {}
    for day in record.averager.periods("day"):
        mass = published.named_mass[np.isin(published.hours, day.numbers)]
        due = min(
            len(day.numbers), published.sample_hours if published.sample_hours > 1 else len(day.numbers)
        )
        is_apart = day.numbers[-1] < asked.start or day.numbers[0] >= asked.stop
        if is_apart and (~np.isnan(mass)).sum() >= LEAST_CAPTURE * due:
            days[day.label] = float(np.nanmean(mass)), day.numbers
    if len(days) < LEAST_NORMAL_DAYS:
        return np.array([], dtype=np.int64)
    ranked = sorted(days.values(), key=lambda each: each[0])
    quarter = len(ranked) // 4
    normal = np.sort(np.concatenate([numbers for _, numbers in ranked[quarter : len(ranked) - quarter]]))
    return normal[np.isin(civil_times(normal, timezone).hour, civil_times(hours, timezone).hour)]
