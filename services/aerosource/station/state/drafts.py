"""When automatic libraries are fitted, and to which hours."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from aerosource.station.readings.day_index import DayIndex
from aerosource.station.readings.schedule import Schedule
from aerosource.times import HOURS_PER_DAY, Hour

LONGEST_SPAN = 365 * HOURS_PER_DAY  # h
LEAST_CAPTURE = 0.5  # share of the first span's hours that must have chemistry
# Scheduled samples to which drafts are fitted. The first is three quarters of a year at one day in six, so
# that any year which has a mean has a library. Most years at one day in three reach the third; chosen.
DRAFT_SAMPLES = (45, 70, 100, 200, 400)


@dataclass(frozen=True)
class DraftPlan:
    """Drafts are fitted to the hours from `start` up to each of `ends`, once those have passed.

    If the plan counts scheduled `samples`, there are that many so far, and the ends to come are forecasts.
    """

    start: Hour
    ends: tuple[Hour, ...]
    samples: int = 0


def plan_for(index: DayIndex, commissioning_days: int, watermark: Hour) -> DraftPlan:
    """Plan by hours, unless scheduled samples make a first draft before any hourly chemistry begins."""
    hourly = plan_drafts(index.hours_with_chemistry(scheduled=False), commissioning_days, watermark)
    if not index.schedule().samples:
        return hourly
    by_samples = _plan_by_samples(index.schedule(), commissioning_days, watermark)
    return by_samples if hourly.start >= min(by_samples.ends[0], watermark) else hourly


def _plan_by_samples(schedule: Schedule, commissioning_days: int, watermark: Hour) -> DraftPlan:
    samples = schedule.samples

    def end_of(count: int) -> Hour:
        if count <= len(samples):
            return samples[count - 1].stop
        return max(samples[-1].stop, watermark) + (count - len(samples)) * schedule.periods[-1]

    earliest = samples[0].start + commissioning_days * HOURS_PER_DAY
    ends = {max(end_of(count), earliest) for count in DRAFT_SAMPLES}
    return DraftPlan(samples[0].start, tuple(sorted(ends)), len(samples))


def plan_drafts(chemistry: Iterable[Hour], commissioning_days: int, watermark: Hour) -> DraftPlan:
    """Plan drafts on spans that double, from `commissioning_days` up to a year.

    They start at the first hour with chemistry whose span has enough data capture, or still can have.
    `chemistry` gives such hours in order, and is read no further than needed. `watermark` is the first
    hour that is yet to come.
    """
    span, unread = commissioning_days * HOURS_PER_DAY, iter(chemistry)
    known = list(islice(unread, span))
    for position, start in enumerate(known):
        end = start + span
        captured = bisect_left(known, min(end, watermark)) - position
        to_come = max(end - watermark, 0)
        if captured + to_come >= LEAST_CAPTURE * span:
            break
        known.extend(islice(unread, 1))
    else:
        start = watermark
    spans = [span]
    while spans[-1] < LONGEST_SPAN:
        spans.append(min(2 * spans[-1], LONGEST_SPAN))
    return DraftPlan(start, tuple(start + each for each in spans))
