"""Turn a fit, or a table of profiles, into a station's library."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from aerosource.analysis.profile_table import read_profiles
from aerosource.analysis.station_data import species_of, trusted_hours
from aerosource.config import explain_invalid
from aerosource.errors import InputError, nearest
from aerosource.station.jobs.pmf import library_of
from aerosource.station.library import Library
from aerosource.station.readings.hours import Column
from aerosource.station.readings.species_labels import species_labels
from aerosource.station.state.station import StationState
from aerosource.text import read_text
from aerosource.times import HOURS_PER_DAY
from aerosource_models.library.adoption import adopt
from aerosource_models.parallel import single_threaded_blas

ADOPTED = "adopted"  # the origin of such a library
LONGEST_SPAN = 365 * HOURS_PER_DAY  # hours
UNNAMED = re.compile(r"(?i)(source|factor|fac|f)[ _]?\d+")


def library_from(
    path: Path,
    station: StationState,
    events: Sequence[str],
    total: str | None,
    run: int | None,
    encoding: str,
) -> Library:
    """Make a library of the profiles at `path`, which is a fit's folder or a table.

    The noise, the baseline and the errors are learnt from the station's last year.
    """
    settings, span = station.settings, station.timeline.span
    scaled_to_mass = False
    if path.is_dir():
        own, scaled_to_mass = _summary_of(path / "summary.json")
        events, path = [*events, *own], path / "profiles.csv"
    start, end = max(span.start, span.stop - LONGEST_SPAN), span.stop
    measured = station.timeline.species(start, end)
    if not measured:
        raise InputError(
            f"'{station.name}' has no readings yet; they are needed to learn its noise and its baseline"
        )
    columns = dict(zip(species_labels(measured), measured, strict=True))
    names = [*columns, *([settings.mass_name] if settings.mass else [])]
    table = read_profiles(path, encoding, names, run)
    for name in events:
        if name not in table.index:
            raise InputError(f"{path} has no source '{name}'; {nearest(name, table.index)}", "events")
    if total and not settings.mass:
        raise InputError(f"'{station.name}' measures no mass, so its sources are sums of species", "total")
    if total and total not in table:
        raise InputError(f"{path} has no '{total}'; {nearest(total, table.columns)}", "total")
    total = total or settings.mass_name
    if scaled_to_mass and total and total not in table:
        table[total] = 1.0
    shared = [name for name in columns if name in table and name != total]
    empty = table[shared].isna().to_numpy()
    if empty.any():
        k, j = np.argwhere(empty)[0].tolist()
        raise InputError(
            f"{path}: '{table.index[k]}' has no value for '{shared[j]}'; write 0 if it holds none"
        )

    hours = trusted_hours(station, start, end)
    try:
        with single_threaded_blas():
            found = adopt(
                species_of(station, hours, [columns[name] for name in shared]),
                table[shared].to_numpy(),
                [None if UNNAMED.fullmatch(name) else name for name in table.index],
                np.asarray(table.index.isin(events)),
                table[total].to_numpy() if total in table else None,
                hours.of([Column(*settings.mass)]).values[:, 0] if settings.mass else None,
                settings.catalogue,
            )
    except ValueError as error:
        raise InputError(f"{path}, at '{station.name}': {error}") from None
    unused = {
        "the station does not measure": [name for name in table.columns if name not in (*shared, total)],
        "the profiles lack": [name for name in columns if name not in shared],
    }
    notes = [f"left out, as {why} them: {', '.join(names)}" for why, names in unused.items() if names]
    notes = [f"adopted from {Path(path.resolve().parent.name, path.name)}", *found.notes, *notes]
    try:
        return library_of(found, [columns[name] for name in shared], settings, hours, ADOPTED, notes)
    except ValidationError as error:
        raise InputError(explain_invalid(path, error)) from None


def _summary_of(summary: Path) -> tuple[list[str], bool]:
    """Return a fit's event sources, and whether its profiles are per µg of mass. It must have converged."""
    try:
        found = json.loads(read_text(summary))
        converged, events = found["converged"], list(map(str, found.get("event_sources", [])))
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{summary} is not the summary of a fit; name the table of profiles itself"
        ) from None
    if not converged:
        raise InputError(f"{summary}: this fit has not converged; to adopt it anyway, name its profiles.csv")
    return events, found.get("scaled_to_mass") is True
