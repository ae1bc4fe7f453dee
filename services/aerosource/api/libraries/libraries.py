"""What an analyst can do with a station's libraries."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from aerosource.api.arguments import names_of
from aerosource.api.connection import Connection, PathLike
from aerosource.api.libraries import decisions, namesakes
from aerosource.api.libraries.comparison import LibraryComparison, compare_libraries
from aerosource.api.libraries.decisions import LibraryDecision
from aerosource.api.libraries.summary import LibrarySummary, NewSource, new_sources, summarise_library
from aerosource.api.libraries.versions import FIRST_PROPOSAL, Versions, versions_of
from aerosource.api.periods import MonthsLike, TimeLike, applies_of
from aerosource.config import explain_invalid
from aerosource.errors import InputError
from aerosource.outputs.file_formats import JSON
from aerosource.outputs.files import replacing
from aerosource.station.decisions import library_decisions
from aerosource.station.jobs.proposals import refitted
from aerosource.station.library import IMPORTED, Library
from aerosource.station.library_calendar import Applies
from aerosource.station.state.records import Changes, source_names
from aerosource.station.state.station import StationState
from aerosource.text import read_text
from aerosource_models.monitoring.event_types import FIREWORKS


class Libraries:
    """A station's libraries: its versioned sets of sources.

    A decision is only recorded. The next run, or a running refitter, revises the results. The methods share
    these parameters.

    Parameters
    ----------
    version
        A version or its first characters, or "proposed" for the first proposal that waits. By default it is
        the one in force.
    start, end
        The first and last UTC date, month, quarter or year on which a library applies. Both count whole.
    months
        Only these months, each year: "11-3", "Nov-Mar" or [6, 7, 8].
    """

    def __init__(self, connection: Connection, station: str) -> None:
        self._connection, self._station = connection, station

    def __repr__(self) -> str:
        return f"<the libraries of {self._station!r}; show() gives the one in force>"

    def show(self, version: str | None = None) -> LibrarySummary:
        """Return a library's sources and profiles, and which version applies when."""
        with versions_of(self._connection, self._station) as versions:
            return summarise_library(versions, version)

    def diff(self, old: str | None = None, new: str | None = None) -> LibraryComparison:
        """Compare two versions, source by source.

        By default, `new` is the one in force and `old` the one before it. A proposal that is named alone is
        compared with the version that it came from.
        """
        with versions_of(self._connection, self._station) as versions:
            return compare_libraries(versions, old, new)

    def inbox(self) -> list[NewSource]:
        """Return the candidates for new sources, oldest first, with those that were dismissed."""
        with versions_of(self._connection, self._station) as versions:
            return new_sources(versions)

    def accept(
        self,
        what: str | None = None,
        *,
        name: str | None = None,
        event_only: bool = False,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        months: MonthsLike | None = None,
    ) -> LibraryDecision:
        """Accept a library, or add a candidate from the inbox to one. It then changes only by decision.

        Without dates or months, a proposal or a candidate takes the place of the version that it came from.

        Parameters
        ----------
        what
            A candidate's name, or else a version.
        name
            The name of the candidate's source.
        event_only
            Hold the candidate at zero unless its tracers have risen.
        """
        applies = applies_of(start, end, months)

        def decide(versions: Versions) -> Changes:
            station = versions.station
            if what in versions.candidates or name or event_only:
                entry = versions.candidate(what or "")
                only_events = event_only or entry.candidate.name == FIREWORKS
                library = versions.libraries[entry.library]
                return library_decisions.add_source(station, library, entry, name, only_events, applies)
            library = versions.library(what)
            if applies is None and not what:
                return library_decisions.accept(
                    station, library, library_decisions.place_of(station, library.version)
                )
            return library_decisions.accept(station, library, applies)

        return decisions.accept(self._connection, self._station, decide, what)

    def propose(
        self,
        version: str | None = None,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        months: MonthsLike | None = None,
    ) -> LibraryComparison:
        """Refit a library freely to the hours of some dates or months, with the same sources.

        That changes no result. Returns the proposal beside its parent; `accept` takes its version, `after`.
        """
        applies = applies_of(start, end, months)
        if applies is None:
            raise InputError("say which hours to fit, with `start`, `end` or `months`")
        _, changes = self._record(
            lambda versions: Changes(
                libraries=[refitted(versions.station, versions.library(version), applies)]
            )
        )
        return self.diff(changes.libraries[0].version)

    def dismiss(self, what: str) -> LibraryDecision:
        """Take a candidate out of the inbox for good, or turn a proposed version down."""

        def decide(versions: Versions) -> Changes:
            proposals = versions.proposals
            is_proposal = what == FIRST_PROPOSAL or any(version.startswith(what) for version in proposals)
            if what in versions.candidates or not is_proposal:
                return library_decisions.dismiss(versions.candidate(what))
            library = versions.library(what)
            return library_decisions.dismiss_proposal(versions.station, library, proposals[library.version])

        return decisions.dismissal(*self._record(decide))

    def rename(self, old: str, new: str) -> LibraryDecision:
        """Give a source another name, in past and future results."""
        station, changes = self._record(
            lambda versions: library_decisions.rename(versions.station, versions.library(None), old, new)
        )
        return decisions.renaming(station, changes, old, new)

    def rollback(self) -> LibraryDecision:
        """Undo the last acceptance, import, renaming or dismissal."""
        return decisions.rollback(
            *self._record(lambda versions: library_decisions.roll_back(versions.station))
        )

    def export(self, out: PathLike, version: str | None = None) -> str:
        """Write a library to the JSON file `out`, under today's names. Returns its version."""
        path = self._connection.output(out, JSON)
        with versions_of(self._connection, self._station) as versions:
            library = versions.library(version)
        names = source_names(library, versions.station.decisions)
        sources = [
            each.model_copy(update={"name": name}) for each, name in zip(library.sources, names, strict=True)
        ]
        with replacing(path) as file:
            file.write(library.model_copy(update={"sources": sources}).model_dump_json(indent=1) + "\n")
        return library.version

    def import_file(
        self,
        path: PathLike,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        months: MonthsLike | None = None,
    ) -> LibraryDecision:
        """Accept a library from a file that `export` wrote, here or at another station."""
        applies = applies_of(start, end, months)
        try:
            # Another station's instruments have standards and clocks of their own.
            library = Library.model_validate_json(read_text(Path(path))).but(
                origin=IMPORTED, standards={}, couplings=[], since={}, proposal=None
            )
        except ValidationError as error:
            raise InputError(explain_invalid(Path(path), error)) from None
        return self._accept_new(library, applies)

    def adopt(
        self,
        path: PathLike,
        *,
        events: str | Iterable[str] = (),
        total: str | None = None,
        run: int | None = None,
        encoding: str = "utf-8",
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        months: MonthsLike | None = None,
    ) -> LibraryDecision:
        """Make an analyst's profiles the accepted library.

        Parameters
        ----------
        path
            The folder of a fit, or a table of profiles as EPA PMF 5 or SoFi saves it.
        events
            The sources that exist only during events.
        total
            The profiles' entry for the station's mass, if it has another name there.
        run
            Which base run, if EPA PMF's file holds several.
        encoding
            The table's text encoding.
        """
        from aerosource.api.fit import adopted_library  # the workbench is slow to load

        applies = applies_of(start, end, months)
        library, warnings = adopted_library(
            self._connection,
            self._station,
            path,
            events=names_of(events),
            total=total,
            run=run,
            encoding=encoding,
        )
        decision = self._accept_new(library, applies)
        return replace(decision, warnings=[*warnings, *decision.warnings])

    def _accept_new(self, library: Library, applies: Applies | None) -> LibraryDecision:
        self._connection.store(create=True)  # a station may be given its library before it has run

        def decide(versions: Versions) -> Changes:
            own = namesakes.with_own_ids(versions.station, library)
            return library_decisions.accept(versions.station, own, applies)

        return decisions.accept(self._connection, self._station, decide)

    def _record(self, decide: Callable[[Versions], Changes]) -> tuple[StationState, Changes]:
        return decisions.record(self._connection, self._station, decide)
