"""Record an edit, or a library from elsewhere, together with its preview."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from aerosource.api.connection import Connection
from aerosource.api.libraries import decisions, namesakes
from aerosource.api.libraries.decisions import LibraryDecision, Signature
from aerosource.api.libraries.preview import LibraryPreview, preview_of
from aerosource.api.libraries.summary import calendar_table
from aerosource.api.libraries.versions import Versions
from aerosource.errors import InputError, NotFoundError
from aerosource.station.decisions import library_decisions
from aerosource.station.decisions.edited_proposal import place_of_edits
from aerosource.station.jobs.edits import Editor
from aerosource.station.library import Library
from aerosource.station.library_calendar import ALWAYS, Applies
from aerosource.station.state.records import Changes, Decision, calendar_in
from aerosource_models.library.editing.start import EditError
from aerosource_models.parallel import single_threaded_blas
from aerosource_models.pmf.screening import TooLittleDataError
from aerosource_models.progress import OnProgress


def to_edit(versions: Versions, version: str | None = None) -> Library:
    """The waiting proposal; or else this version, or the one in force."""
    edits = versions.edits
    if not edits:
        return versions.library(version)
    if version and versions.library(version).version not in (edits[0].name, edits[-1].subject):
        raise InputError(f"the edits of {edits[-1].subject} wait; accept or dismiss them first", "version")
    return versions.libraries[edits[-1].subject]


def edit(
    connection: Connection,
    name: str,
    by: Signature,
    version: str | None,
    on_progress: OnProgress,
    make: Callable[[Editor], Library],
) -> LibraryPreview:
    """Add what `make` does to the proposal. Nothing is stored unless its preview can be made too."""
    previews: list[LibraryPreview] = []

    def decide(versions: Versions) -> Changes:
        station, waiting, library = versions.station, versions.edits, to_edit(versions, version)
        step = Decision("edit", name=library.version, author=by.author, reason=by.reason)
        first = next(iter(waiting), step)
        if not waiting and version and not versions.is_in_use(library):
            raise InputError(f"{library.version} applies on no day; accept it before you edit it", "version")
        if conflict := library.conflict_with(station.settings):
            raise InputError(conflict)
        parent = versions.libraries[first.name or first.subject]
        on_progress("refitting the library", 0, 2)
        try:
            with single_threaded_blas():
                edited = make(Editor(station, library, parent, place_of_edits(station, first)))
        except (EditError, TooLittleDataError) as error:
            raise InputError(f"{library.version} cannot be edited so: {error}") from None
        on_progress("comparing it with the library in force", 1, 2)
        step = replace(step, subject=edited.version)
        previews.append(preview_of(versions, edited, [*waiting, step]))
        return Changes(libraries=[edited], decisions=[step])

    _, changes = decisions.record(connection, name, by, decide)
    on_progress("comparing it with the library in force", 2, 2)
    return _after(previews[0], changes)


def undo(versions: Versions) -> Changes:
    if not versions.edits:
        raise NotFoundError(f"no edit is waiting at '{versions.station.name}'")
    return Changes(decisions=[Decision("undo", versions.edits[-1].subject)])


def bring(
    connection: Connection,
    name: str,
    by: Signature,
    library: Library,
    applies: Applies | None,
    only_propose: bool,
    warnings: Sequence[str] = (),
) -> LibraryDecision:
    """Accept a library from elsewhere, or only propose it: if that is asked, or if it fits much worse."""
    connection.store(create=True)  # a station may be given its library before it has run
    previews: list[LibraryPreview] = []
    told = list(warnings)

    def decide(versions: Versions) -> Changes:
        station, waiting = versions.station, versions.edits
        own = namesakes.with_own_ids(station, library)
        accepted = library_decisions.accept(station, own, applies or ALWAYS)
        step = Decision("edit", own.version, "", accepted.decisions[-1].applies, by.author, by.reason)
        if versions.in_force and station.timeline.span:
            try:
                previews.append(preview_of(versions, own, [step]))
            except InputError as error:
                told.append(f"There is no preview: {error}.")
        # An earlier library from a file gives way, as that file is still there. Edits exist only here.
        replaced = undo(versions).decisions if len(waiting) == 1 and not waiting[0].name else []
        worse = _much_worse(previews)
        if not (only_propose or worse):
            accepted = replace(accepted, decisions=[*replaced, *accepted.decisions])
            told.extend(decisions.warnings_of_accepting(station, accepted))
            return accepted
        if waiting and not replaced:
            why = f"{worse}, so it is not accepted. " if worse else ""
            raise InputError(
                f"{why}It cannot be proposed while the edits of {waiting[-1].subject} wait; accept or "
                "dismiss those first"
            )
        return Changes(libraries=[own], decisions=[*replaced, step])

    station, changes = decisions.record(connection, name, by, decide)
    preview, version = _after(previews[0], changes) if previews else None, changes.libraries[0].version
    if changes.decisions[-1].kind == "accept":
        return replace(decisions.acceptance(station, changes, False, told), preview=preview)
    if not only_propose:
        raise InputError(
            f"{_much_worse(previews)}, so it is not accepted. It waits as a proposal: see it with 'library "
            "preview CONFIG', and to accept it anyway, run 'library accept CONFIG proposed'"
        )
    text, calendar = f"{version} is proposed", calendar_table(calendar_in(station.decisions))
    return LibraryDecision(name, text, False, version, calendar, [], told, preview)


def _much_worse(previews: Sequence[LibraryPreview]) -> str:
    for each in previews:
        if each.much_worse:
            return f"{each.after} fits much worse than {each.before}: {each.much_worse}"
    return ""


def _after(preview: LibraryPreview, changes: Changes) -> LibraryPreview:
    """The preview with the stamp that follows these changes."""
    count, _, version = preview.stamp.partition(":")
    accepts = changes.decisions[-1].kind == "accept" and changes.decisions[-1].applies == ALWAYS
    return replace(
        preview, stamp=f"{int(count) + len(changes.decisions)}:{preview.after if accepts else version}"
    )
