"""The hours that a fit is given."""

from collections.abc import Sequence

from aerosource.station.library import Library
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.state.drafts import LONGEST_SPAN
from aerosource.station.state.station import StationState
from aerosource.station.suspect_values import every_column, without_suspect_values
from aerosource.times import Hour, start_of


def hours_for_fit(
    station: StationState, start: Hour, end: Hour, library: Library | None, also: Sequence[Column] = ()
) -> Hours:
    """The `unchecked_hours`, without suspect values."""
    return without_suspect_values(
        station.settings, unchecked_hours(station, start, end, library, also), library
    )


def unchecked_hours(
    station: StationState, start: Hour, end: Hour, library: Library | None, also: Sequence[Column] = ()
) -> Hours:
    """Hourly means, without those of a unit from before the library's own."""
    settings, timeline = station.settings, station.timeline
    columns = every_column(settings, library.columns if library else (), timeline.species(start, end), also)
    hours = timeline.hours(start, end, columns, start_of(end) + settings.wait)
    if library and library.since:
        since = [library.since.get(column.instrument, start) for column in columns]
        hours = hours.without(hours.numbers[:, None] < since)
    return hours


def last_year(station: StationState) -> Hours:
    """The hours in which to compare two libraries."""
    span = station.timeline.span
    if not span:  # a station may be given libraries before it has any reading
        return station.timeline.hours(span.start, span.start + 1, [])
    return hours_for_fit(station, max(span.start, span.stop - LONGEST_SPAN), span.stop, None)
