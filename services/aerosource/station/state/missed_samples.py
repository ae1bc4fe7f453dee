"""When a sampler counts as silent. One missed filter is no fault, and laboratories take weeks."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from aerosource.config import StationSettings
from aerosource.station.readings.schedule import Sample, Schedule
from aerosource.station.state.timeline import Timeline
from aerosource.times import ALL_TIME, HOURS_PER_DAY, Hour, hour_from
from aerosource_models.uncertainty import FILTER_HOURS

MISSED_IN_A_ROW = 3  # samples that make a fault; chosen
TURNAROUND_DAYS = 60  # that a laboratory may take over a filter; chosen
LONGEST_WAIT = 400 * HOURS_PER_DAY  # h; a later alert is that of maintenance which has no end
RECENT_SAMPLES = 24  # from which the period before a gap is found, so that no later one changes a fault


class MissedSamples(NamedTuple):
    """A sampler gave nothing from the hour `since` until its next sample, which starts in the hour `until`.

    That is a fault from the hour `notice` on, and raises an alert from `alert` on.
    """

    instrument: str
    since: Hour
    notice: Hour
    alert: Hour
    until: Hour


def samplers(settings: StationSettings, timeline: Timeline) -> list[str]:
    """The instruments that have a schedule."""
    return [name for name in sorted(settings.instruments) if timeline.schedule_of(name)]


def turnaround_days(settings: StationSettings, sample: Sample) -> int:
    """How long a sample's result may take."""
    days = settings.instruments[sample.instrument].turnaround_days
    if days is not None:
        return days
    return TURNAROUND_DAYS if sample.stop - sample.start >= FILTER_HOURS else 0


def _hours_until_notice(last: Sample, period: int) -> int:
    return (MISSED_IN_A_ROW - 1) * period + last.stop - last.start


def hours_until_alert(settings: StationSettings, last: Sample, period: int) -> int:
    """How long a sampler may give nothing, from the start of the first sample that it missed."""
    at_the_laboratory = last.stop - last.start + turnaround_days(settings, last) * HOURS_PER_DAY
    return max(_hours_until_notice(last, period), at_the_laboratory)


def missed_samples(settings: StationSettings, timeline: Timeline, hours: range) -> Iterator[MissedSamples]:
    """The gaps that touch these hours and are long enough for a fault, with the wait for the next sample."""
    for name in samplers(settings, timeline):
        samples, starts = timeline.index.schedule(name).samples, timeline.index.schedule(name).starts
        for i in range(max(bisect_left(starts, hours.start) - 1, 0), bisect_left(starts, hours.stop)):
            last, is_newest = samples[i], i == len(samples) - 1
            until = ALL_TIME.stop if is_newest else starts[i + 1]
            period = Schedule(samples[max(i - RECENT_SAMPLES, 0) : i + 2]).periods[-1]
            since = _after_maintenance(timeline, name, last.start + period)
            notice = since + _hours_until_notice(last, period)
            alert = since + hours_until_alert(settings, last, period)
            # Until a later sample has come, the missing ones may be at the laboratory.
            if notice <= until:
                yield MissedSamples(name, since, alert if is_newest else notice, alert, until)


def start_of_effect(timeline: Timeline, sample: Sample) -> Hour:
    """The first hour whose faults may change when a sample comes or goes: it ends the gap before it."""
    starts = timeline.index.schedule(sample.instrument).starts
    position = bisect_left(starts, sample.start)
    return starts[position - 1] if position > 1 else ALL_TIME.start


def _after_maintenance(timeline: Timeline, instrument: str, hour: Hour) -> Hour:
    """No sample is expected during maintenance."""
    marks = (
        each for each in timeline.corrections.maintenance(hour, hour + 1) if each.instrument == instrument
    )
    end = max((hour_from(each.end) for each in marks), default=hour)
    return hour if end == hour else _after_maintenance(timeline, instrument, end)
