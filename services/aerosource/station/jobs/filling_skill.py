"""A station's skill in filling gaps, on its own newest hours."""

from collections.abc import Callable
from functools import partial

from aerosource.station.covariates import condition_columns, condition_instruments, imputation_table
from aerosource.station.library import Library
from aerosource.station.state.station import StationState
from aerosource.station.suspect_values import without_suspect_values
from aerosource.times import HOURS_PER_DAY
from aerosource_models.apportionment.filling_skill import Skill, filling_skill, patterns

MOST_DAYS, LEAST_DAYS = 60, 7


def filling_trials(station: StationState, library: Library, within: range) -> list[Callable[[], list[Skill]]]:
    """The tests of gap filling on the last `MOST_DAYS` of these hours, if enough have hourly chemistry."""
    settings = station.settings
    chemistry = [
        hour for hour in station.timeline.index.hours_with_chemistry(scheduled=False) if hour in within
    ]
    chemistry = [hour for hour in chemistry if hour > chemistry[-1] - MOST_DAYS * HOURS_PER_DAY]
    if len(chemistry) < LEAST_DAYS * HOURS_PER_DAY:
        return []
    hours = station.timeline.hours(
        chemistry[0], chemistry[-1] + 1, [*library.columns, *condition_columns(settings)]
    )
    hours = without_suspect_values(settings, hours, library)
    measured, table = hours.of(library.columns), imputation_table(settings, library, hours)
    tried = patterns([column.instrument for column in library.columns], condition_instruments(settings))
    window = settings.window_days * HOURS_PER_DAY
    return [partial(filling_skill, library.model, measured, table, pattern, window) for pattern in tried]
