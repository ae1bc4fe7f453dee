"""The new-source inbox, for the terminal and the report."""

from collections.abc import Iterator

import numpy as np

from aerosource.outputs.document import Section
from aerosource.outputs.episode_wording import hour_text, two_digits
from aerosource.phrases import listed
from aerosource.station.decisions.inbox import InboxEntry, inbox
from aerosource.station.library import Library
from aerosource.station.readings.species_labels import species_labels
from aerosource.station.state.records import names_by_id
from aerosource.station.state.station import StationState
from aerosource_models.figures import charts
from aerosource_models.figures.colours import source_colours
from aerosource_models.wind import compass_point


def candidate_facts(station: StationState, entry: InboxEntry) -> dict[str, str]:
    candidate, library, timezone = (
        entry.candidate,
        station.library(entry.offer.library),
        station.settings.timezone,
    )
    names = names_by_id(library, station.decisions)
    first, last = (hour_text(hour, timezone) for hour in (entry.hours[0], entry.hours[-1]))
    nearest = names[candidate.nearest]
    earlier = ", at first for earlier hours than those below" if entry.offered <= entry.hours[0] else ""
    return {
        "Offered since": hour_text(entry.offered, timezone) + earlier,
        "Tracers": listed([column.name for column in candidate.tracers[:6]]),
        "Hours": f"{len(entry.hours)}, from {first} to {last}",
        "Mean in those hours": f"about {two_digits(candidate.raised)} µg/m³, estimated from its species",
        "Wind": "no prevailing direction"
        if candidate.wind is None
        else f"from the {compass_point(candidate.wind)} ({candidate.wind:.0f}°)",
        "Nearest known source": f"{nearest}, with a cosine similarity of {candidate.likeness:.2f}",
    }


def candidate_figure(entry: InboxEntry) -> charts.Figure:
    """Its profile, with the share of each species that it explains."""
    columns, values = zip(*entry.candidate.profile, strict=True)
    shares, colours = np.array([entry.candidate.shares]), source_colours([entry.name])
    return charts.profile_panels(np.array([values]), shares, species_labels(columns), colours, "µg/µg")


def inbox_sections(station: StationState, library: Library, hours: range) -> Iterator[Section]:
    """The candidates that were seen in these hours."""
    offered = (each for each in inbox(station, library) if not each.dismissed)
    for entry in (each for each in offered if any(hour in hours for hour in each.hours)):
        yield Section(
            f"A candidate for a new source: {entry.name}",
            "This pattern recurs in the residuals, and no known source explains it. Bars: its profile. Dots: "
            "the share of each species that it explains in the hours when it is present. Add it with "
            "'aerosource library accept', or reject it with 'aerosource library dismiss'.",
            candidate_figure(entry),
            notes=[f"{label}: {text}" for label, text in candidate_facts(station, entry).items()],
        )
