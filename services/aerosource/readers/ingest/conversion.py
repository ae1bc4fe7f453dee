"""After `clock`, `stamp`, `interval` or `unit` is corrected: what is stored becomes what its file would give.

So a reading is right even if its file has gone, or has dropped it. The earlier version stays in the store,
and setting the key back undoes the conversion.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby

import numpy as np

from aerosource.config import STANDARD, TO_MICROGRAMS, InstrumentSettings, zone
from aerosource.readers.ingest.contents import FileReader, taken_back
from aerosource.readers.ingest.file_state import CONVERTED, FileState, ReadAs, members_text, starts_of
from aerosource.readers.ingest.listing import Listing
from aerosource.readers.ingest.reprocessed import DROPPED
from aerosource.readers.ingest.reprocessed_ranges import Claim, ReadingInEffect, Span, less
from aerosource.readers.parsing.clocks import are_too_close, as_array, to_utc
from aerosource.station.readings.bundles import BRIEF, bundled, overlaid, samples_in
from aerosource.station.readings.reading import FURTHEST_AHEAD, Reading
from aerosource.station.readings.samples import SampleArrays
from aerosource.times import SECONDS_PER_MINUTE, Seconds, hour_of, start_of
from aerosource_models.arrays import Indices, Mask, Matrix

Stored = Callable[[str], Iterable[Reading]]  # gives the stored readings in effect in a stream
CLOCK_ROWS = 50_000  # stamps from which they are placed in parts, to bound the memory


@dataclass(frozen=True)
class Conversion:
    """To be stored whole. `readings` are by their start, and include the withdrawals."""

    states: dict[str, FileState] = field(default_factory=dict)
    readings: dict[Seconds, Reading] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def convert(
    reader: FileReader, listing: Listing, known: Mapping[str, FileState], stored: Stored, now: Seconds
) -> Conversion:
    stream, settings = reader.stream, reader.settings
    outdated = {
        was for was in {each.read_as for each in known.values()} if was and was != was.under(settings)
    }
    due = {
        path: replace(state, compared_with=reader.settings_digest)
        for path, state in (known.items() if outdated else ())
        if state.read_as in outdated and state.compared_with != reader.settings_digest
    }
    if not due:
        return Conversion()
    # With another format, time column or pattern, the new settings may be those of another instrument.
    ways = {
        path: state.read_as
        for path, state in due.items()
        if state.read_as and state.timing == reader.timing and listing.describes(path, state.signature)
    }
    readings = [each for each in stored(stream) if each.status != "withdrawn"]
    moves = _moves(readings, due, ways, settings, now)
    converted = _converted(readings, {path: moves[was] for path, was in ways.items()}, stream)
    notes = [note for move in moves.values() for note in move.notes()]
    if others := [path for path, state in due.items() if path not in ways and state.columns]:
        more = f" or in {len(others) - 1:,} more files" if len(others) > 1 else ""
        notes.append(
            f"its settings have changed, but readings that are no longer in {min(others)}{more} "
            "stay as they were read, as 'files', 'format', 'time_column', 'time_format' or "
            "'date_order' differs too; "
            "if they are wrong, correct them in the station log"
        )
    states = due | {path: moves[was].state(due[path]) for path, was in ways.items()}
    return Conversion(states, converted, [f"{stream}: {note}" for note in dict.fromkeys(notes)])


def _by_file(reading: Reading) -> Iterator[tuple[str, SampleArrays]]:
    samples = samples_in(reading) if reading.bundle else SampleArrays.of([reading])
    samples = samples.take(samples.status != "withdrawn")
    paths = [origin.rpartition(":")[0] for origin in samples.origin]
    for path in dict.fromkeys(paths):
        yield path, samples.take(np.array([each == path for each in paths]))


def _moves(
    readings: Sequence[Reading],
    states: Mapping[str, FileState],
    ways: Mapping[str, ReadAs],
    settings: InstrumentSettings,
    now: Seconds,
) -> dict[ReadAs, "_Move"]:
    """One for each way in which files were read. It also covers rows that a newer file has replaced."""
    times: dict[ReadAs, list[Indices]] = {was: [np.empty((2, 0), np.int64)] for was in ways.values()}
    for reading in readings:
        for path, samples in _by_file(reading) if reading.reason != DROPPED else ():
            if path in ways:
                times[ways[path]].append(np.array([samples.start, samples.end]))
    for path, was in ways.items():
        for starts in map(states[path].samples, states[path].rows):
            times[was].append(np.array([starts, starts + (was.interval or SECONDS_PER_MINUTE)]))
    return {was: _Move(was, settings, np.hstack(parts), now) for was, parts in times.items()}


def _converted(
    readings: Sequence[Reading], moves: Mapping[str, "_Move"], stream: str
) -> dict[Seconds, Reading]:
    vacated, arrived = list[Reading](), list[Reading]()
    for reading in readings:
        if reading.reason == DROPPED:  # its file's claim gets new markers
            if reading.origin in moves:
                vacated.append(Reading.withdrawal(stream, reading.start, reading.origin))
            continue
        for path, samples in _by_file(reading):
            if move := moves.get(path):
                is_bundle = bool(reading.bundle)
                vacated += taken_back(stream, samples.start, is_bundle, path)
                moved = move.samples(samples)
                arrived += bundled(stream, moved) if move.is_brief(is_bundle) else moved.readings(stream)
    found: dict[Seconds, Reading] = {}
    for reading in vacated + arrived:
        found[reading.start] = overlaid(found[reading.start], reading) if reading.start in found else reading
    return found


class _Move:
    """Converts samples from the way they were read to that of the settings. `times` are starts and ends."""

    def __init__(self, was: ReadAs, settings: InstrumentSettings, times: Indices, now: Seconds) -> None:
        self._from, first = np.unique(times[0], return_index=True)
        self._until = times[1, first]
        self._was, self._to, self._settings = was, was.under(settings), settings
        stamps, lengths = self._until if was.stamp == "end" else self._from, self._until - self._from
        self._refused: Seconds | None = None
        if self._to.interval and self._to.interval != was.interval:
            if are_too_close(np.diff(np.unique(stamps)), self._to.interval):  # their files would be refused
                self._to, self._refused = replace(self._to, interval=was.interval), self._to.interval
            else:
                lengths = np.full(len(stamps), self._to.interval)
        placed = np.ones(len(stamps), bool)
        if was.clock and self._to.clock and was.clock != self._to.clock:
            stamps, placed = _on_another_clock(stamps, was.clock, self._to.clock)
        self._start = stamps - lengths if self._to.stamp == "end" else stamps
        self._end = self._start + lengths
        self._kept = placed & (self._end <= now + FURTHEST_AHEAD)
        # Of two with one time, the later is kept, as in a file.
        order = np.flatnonzero(self._kept)[np.argsort(self._start[self._kept], kind="stable")]
        self._kept[order[:-1][np.diff(self._start[order]) == 0]] = False
        self._converted = self._lost = 0

    def is_brief(self, was_brief: bool) -> bool:
        interval = self._to.interval
        return interval < BRIEF if interval and interval != self._was.interval else was_brief

    def samples(self, samples: SampleArrays) -> SampleArrays:
        at = np.searchsorted(self._from, samples.start)
        values, uncertainty = samples.values, samples.uncertainty
        if self._was.unit and self._to.unit and self._was.unit != self._to.unit:
            own_unit = {STANDARD, *self._settings.unconverted_columns}
            scaled = np.array([name not in own_unit for name in samples.names], bool)
            values, uncertainty = (
                np.where(scaled, _in_another_unit(each, self._was.unit, self._to.unit), each)
                for each in (values, uncertainty)
            )
        kept = self._kept[at]
        self._converted += int(kept.sum())
        self._lost += int((~kept).sum())
        moved = replace(samples, start=self._start[at], end=self._end[at], seen=np.zeros_like(at))
        return replace(moved, values=values, uncertainty=uncertainty).take(kept)

    def state(self, state: FileState) -> FileState:
        """Its rows follow their samples. Their digests are unknown, so a file that is there is read anew."""
        members = self._regrouped(map(state.samples, state.rows), bool(state.members))
        joined = self._regrouped(map(state.samples, state.joined), bool(state.members))
        return replace(
            state,
            settings="",
            rows=dict.fromkeys(members, CONVERTED),
            joined=dict.fromkeys(joined, CONVERTED),
            members={key: each.members for key, each in members.items() if each.members},
            fuller=[],
            doubt=None,
            fold=None,
            first_end=None,
            read_as=self._to,
            claim=state.claim and self._claim(state.claim, bool(state.members)),
        )

    def _claim(self, claim: Claim, was_brief: bool) -> Claim:
        readings = self._regrouped(
            (starts_of(key, each.members) for key, each in claim.readings.items()), was_brief
        )
        spans, owned = (self._spans(each, claim.spans) for each in (claim.spans, claim.owned))
        return Claim(spans, owned, readings, open=True)

    def _regrouped(self, parts: Iterable[Indices], was_brief: bool) -> dict[Seconds, ReadingInEffect]:
        """The readings that these samples make now."""
        at = np.searchsorted(self._from, np.concatenate([np.empty(0, np.int64), *parts]))
        at = at[self._kept[at]]
        times = sorted(zip(self._start[at].tolist(), self._end[at].tolist(), strict=True))
        if not self.is_brief(was_brief):
            return {start: ReadingInEffect(end, CONVERTED) for start, end in times}
        hours = {
            key: np.array(list(own)) for key, own in groupby(times, lambda time: start_of(hour_of(time[0])))
        }
        return {
            key: ReadingInEffect(Seconds(int(own[:, 1].max())), CONVERTED, members_text(key, own[:, 0]))
            for key, own in hours.items()
        }

    def _spans(self, spans: list[Span], whole: list[Span]) -> list[Span]:
        """An edge of the `whole` range moves with the sample inside, and any other with the newer file's."""
        kept, moved = np.flatnonzero(self._kept), list[Span]()
        own = {edge for span in whole for edge in span}

        def moved_with(edge: Seconds, following: bool) -> Seconds:
            old, new = (self._from, self._start) if following else (self._until, self._end)
            if following:
                at = np.searchsorted(old[kept], edge, "left")
            else:
                at = np.searchsorted(old[kept], edge, "right") - 1
            sample = kept[np.clip(at, 0, len(kept) - 1)]
            return edge + Seconds(int(new[sample] - old[sample]))

        for start, end in spans if len(kept) else ():
            moved += less([(moved_with(start, start in own), moved_with(end, end not in own))], moved)
        return sorted(moved)

    def notes(self) -> Iterator[str]:
        if self._converted and self._to != self._was:
            yield (
                f"{self._was.changes(self._to)}, so {self._converted:,} stored samples were converted, "
                "whether or not their files are still there. If the instrument itself changed on some date, "
                "correct the samples before that in the station log"
            )
        if self._lost:
            yield (
                f"{self._lost:,} stored samples have no time of their own on the new clock, or lie in the "
                "future; they are withdrawn, unless their files place them"
            )
        if self._converted and self._refused:
            yield (
                f"{self._converted:,} stored samples lie closer together than the new 'interval' of "
                f"{self._refused / SECONDS_PER_MINUTE:g} min, and keep their lengths"
            )


def _on_another_clock(stamps: Indices, old: str, new: str) -> tuple[Indices, Mask]:
    """The moments at which the new clock shows what the old one did, and which of them exist."""
    before, after, seconds = zone(old), zone(new), list[Seconds | str]()
    for part in np.array_split(stamps, len(stamps) // CLOCK_ROWS + 1):
        shown = [
            datetime.fromtimestamp(stamp, before).replace(tzinfo=None, fold=0) for stamp in part.tolist()
        ]
        seconds += to_utc(shown, after).seconds
    return as_array(seconds)


def _in_another_unit(values: Matrix, old: str, new: str) -> Matrix:
    """By way of the number that the file had, so that the result is what reading it would give."""
    original = values / TO_MICROGRAMS[old]
    short = np.array([float(f"{each:.15g}") for each in original.ravel().tolist()]).reshape(original.shape)
    return np.where(short * TO_MICROGRAMS[old] == values, short, original) * TO_MICROGRAMS[new]
