"""What stands against a release. It is refused for any of these, unless it is forced."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from aerosource import clock
from aerosource.api.connection import Connection
from aerosource.api.periods import Span
from aerosource.config import StationSettings
from aerosource.errors import InputError
from aerosource.outputs.tables.published import Published
from aerosource.outputs.tables.staleness import staleness
from aerosource.readers.ingest.scan import scan_station
from aerosource.store.snapshot import Snapshot
from aerosource.times import SECONDS_PER_DAY


def check_labels(name: str, note: str) -> None:
    if not (re.fullmatch(r"\w(.{0,62}\S)?", name) and name.isprintable()):
        raise InputError(
            "a release's name is 1 to 64 printable characters, and starts with a letter or digit"
        )
    if not note.isprintable():
        raise InputError("it must be one line of printable text", "note")


def caveats_of(
    connection: Connection,
    snapshot: Snapshot,
    settings: StationSettings,
    published: Published,
    span: Span,
    model: str,
) -> Iterator[str]:
    """Why a station's results in this period may yet change."""
    station = snapshot.station(settings)
    yield from staleness(snapshot, station, span.hours, model)
    # A station whose readings came through Kafka has its files on another machine.
    if known := snapshot.files():
        reach = settings.window_days * SECONDS_PER_DAY
        readings = scan_station(connection.folder, settings, known, clock.now(), 0).readings
        if unread := sum(span.start - reach <= each.start < span.end + reach for each in readings):
            yield f"{unread:,} readings in the files are not in the store yet; 'aerosource run' reads them"
    if provisional := sum(each.state != "consolidated" for each in published.revisions):
        yield f"{provisional:,} of its {len(published.revisions):,} hours are still provisional"
        return
    # No result is lacking between two scheduled samples.
    known_until = min(published.span.stop, station.timeline.index.known_until)
    after = np.arange(max(known_until, span.hours.start), span.hours.stop)
    if published.due(after).any():
        yield f"the last {len(after):,} hours of the period have no result"


def refuse_unless_ready(name: str, has_results: bool, caveats: Sequence[str], force: bool) -> None:
    if not has_results:
        raise InputError("\n".join(["there is nothing to release", *caveats]))
    if caveats and not force:
        advice = "`force` releases it all the same, and records this with it"
        raise InputError("\n".join([f"'{name}' was not made", *caveats, advice]))
