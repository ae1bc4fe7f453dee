"""Each station's skill on its own data: its sources, filling, revisions and mass closure."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import pandas as pd

from aerosource.api.connection import Connection, PathLike
from aerosource.api.display import Readable
from aerosource.api.stale_results import warn_if_stale
from aerosource.config import StationSettings
from aerosource.outputs.document import Section
from aerosource.outputs.file_formats import TABLE_FORMATS
from aerosource.outputs.tables.exports import typed_table, write_table
from aerosource.outputs.tables.published import Published
from aerosource.outputs.tables.scorecard import Scorecard
from aerosource.outputs.tables.source_tests import outcome_sections, outcomes_of, outcomes_table
from aerosource.outputs.tables.staleness import staleness
from aerosource.runner.helpers import shared_out
from aerosource.station.jobs.evidence import library_evidence
from aerosource.station.jobs.filling_skill import filling_trials
from aerosource.station.jobs.source_tests import station_refits
from aerosource.station.state.station import StationState
from aerosource.store.snapshot import Snapshot
from aerosource.times import ALL_TIME
from aerosource_models.parallel import single_threaded_blas
from aerosource_models.progress import OnProgress, counted


@dataclass(frozen=True, repr=False)
class Scores(Readable):
    """The scorecards of some stations.

    Attributes
    ----------
    filling
        How well hidden values were filled: `station`, `pattern`, `method`, `values`, `r2`, `ioa`, `mape` (%)
        and the `coverage` of the 90% intervals.
    sections
        Each station's whole scorecard, to read. A section has a `title`, `text` and `table`.
    warnings
        Why the results may be stale.
    sources
        The tests of the sources: `station`, `test`, `case`, the `verdict` ("passed", "failed" or
        "not tested"), its `value`, and in words the `figure`, the `threshold` and any `detail`.
    """

    filling: pd.DataFrame
    sections: dict[str, list[Section]]
    warnings: list[str]
    sources: pd.DataFrame


def score_stations(
    connection: Connection,
    stations: Mapping[str, StationSettings],
    out: PathLike | None,
    refits: bool,
    on_progress: OnProgress,
) -> Scores:
    path = None if out is None else connection.output(out, *TABLE_FORMATS)
    cards, outcomes, sections, stale = {}, {}, {}, []
    for name, settings in stations.items():
        with connection.snapshot(name) as snapshot:
            station = snapshot.station(settings)
            stale += [f"{name}: {cause}" for cause in staleness(snapshot, station, ALL_TIME)]
            published = Published.read(snapshot)
            with scoring(snapshot, station, published, ALL_TIME, on_progress) as finish:
                cards[name] = finish()
            sections[name] = cards[name].sections
            if published.revisions:
                library = published.libraries[published.revisions[-1].library]
                progress = partial(on_progress, f"{name}: testing the sources")
                refitted = station_refits(station, progress) if refits else None
                outcomes[name] = outcomes_of(refitted, library_evidence(station, library))
                sections[name] += outcome_sections(outcomes[name], refitted, library.version)
    filling = [(name, card.table) for name, card in cards.items()]
    if path:
        write_table(path, "scorecard", filling)
    warn_if_stale(stale)
    return Scores(typed_table("scorecard", filling), sections, stale, outcomes_table(outcomes))


@contextmanager
def scoring(
    snapshot: Snapshot, station: StationState, published: Published, hours: range, on_progress: OnProgress
) -> Iterator[Callable[[], Scorecard]]:
    """Other cores begin on the scorecard at once. Call what this gives to finish it."""
    library = published.libraries[published.revisions[-1].library] if published.revisions else None
    trials = filling_trials(station, library, hours) if library else []

    def finish() -> Scorecard:
        with single_threaded_blas():
            done = counted(f"{station.name}: filling hidden values", outcomes, len(trials), on_progress)
            skills = [skill for each in done for skill in each if not math.isnan(skill.mape)]
        return Scorecard(skills, published, Published.read(snapshot, first_issues=True, within=hours))

    with shared_out(trials) as outcomes:
        yield finish
