"""A station's skill in filling gaps, on its own newest hours."""

from collections.abc import Callable

import numpy as np

from aerosource.station.covariates import condition_columns, condition_instruments, imputation_table
from aerosource.station.library import Library
from aerosource.station.state.station import StationState
from aerosource.station.suspect_values import without_suspect_values
from aerosource.times import HOURS_PER_DAY
from aerosource_models.apportionment.filling_skill import Skill, filling_skill, patterns
from aerosource_models.parallel import single_threaded_blas

MOST_DAYS, LEAST_DAYS = 60, 7


def station_skill(
    station: StationState, library: Library, within: range, on_progress: Callable[[int, int], None]
) -> list[Skill]:
    """Test gap filling on the last `MOST_DAYS` of these hours. Empty if too few have hourly chemistry."""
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
    skills = []
    with single_threaded_blas():
        for done, pattern in enumerate(tried):
            on_progress(done, len(tried))
            skills += filling_skill(
                library.model, measured, table, pattern, settings.window_days * HOURS_PER_DAY
            )
    return [skill for skill in skills if not np.isnan(skill.mape)]
