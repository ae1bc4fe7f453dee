"""Each run of stray dates is one fault, which also stands for the silence that it leaves in the record."""

from collections.abc import Iterable, Sequence

from aerosource.station.readings.strays import STRAY_DATE, Stray, true_starts
from aerosource.station.state.episode import SILENT, Detail, Episode, HourSignals, Topic
from aerosource.station.state.timeline import SILENT_AFTER, Timeline
from aerosource.times import Hour

Hole = tuple[tuple[str, ...], range]  # some instruments, and the hours that their stray samples may belong to


def stray_faults(strays: Iterable[Stray]) -> list[Episode]:
    """A fault has the dates of its samples. Those that the log has rejected make none."""
    return [
        Episode(
            Topic("fault", STRAY_DATE, each.instruments), each.start, each.end, each.start, each.start,
            "alert", Detail(note=each.note), each.start, closed=True,
        )
        for each in strays
        if each.samples
    ]  # fmt: skip


def holes(timeline: Timeline, start: Hour, end: Hour) -> list[Hole]:
    """The holes that strays may have left in these hours."""
    found = []
    for stray in (each for each in timeline.strays if each.samples):
        length = sum(count for _, count in stray.days)
        for first in true_starts(stray, timeline.between(start, end), timeline.span.start):
            hours = range(first - SILENT_AFTER, first + length + SILENT_AFTER - 1)
            if hours.start < end and start < hours.stop:
                found.append((stray.instruments, hours))
    return found


def drop_explained_silence(hour_signals: HourSignals, hour: Hour, known: Sequence[Hole]) -> None:
    """A silence that outlasts the hole is a fault of its own."""
    for topic, signal in list(hour_signals.signals.items()):
        if topic[:2] == ("fault", SILENT) and any(
            set(topic.instruments) <= set(instruments) and signal.since in hours and hour in hours
            for instruments, hours in known
        ):
            del hour_signals.signals[topic]
