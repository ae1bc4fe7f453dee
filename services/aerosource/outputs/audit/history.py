"""An hour's revisions in order: how its numbers moved and why, and which releases hold them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from aerosource.outputs.audit.causes import causes
from aerosource.outputs.audit.provenance import Provenance
from aerosource.outputs.audit.source_identity import names_in
from aerosource.outputs.audit.wording import moment_text, number
from aerosource.outputs.document import Section
from aerosource.phrases import listed
from aerosource.station.library import Library
from aerosource.station.state.records import Decision
from aerosource.store.history import Issued
from aerosource.store.releases import Release

UNCONFIRMED = (
    "the readings that the store holds for that moment do not give this revision's fingerprint, "
    "so they may not be all that it used"
)


def heading(issued: Issued) -> str:
    revision = issued.revision
    state = f"{revision.state}, first issue" if revision.first_issue else revision.state
    return f"{state}, committed {moment_text(issued.committed)}"


def history_sections(
    revisions: Iterable[Provenance],
    releases: Sequence[tuple[Release, int]],
    library: Library,
    decisions: Sequence[Decision],
    timezone: str,
    source: str | None,
) -> Iterator[Section]:
    """Sources are named as they are beside `library`, after these `decisions`."""
    before, was = None, dict[str, float]()
    for after in revisions:
        own = after.revision.identity.revision
        values = after.revision.outcome.contributions[0].tolist()
        now = dict(zip(names_in(library, after.library, decisions), values, strict=True))
        names = [name for name in {**now, **was} if source in (None, name)]
        if before:
            notes = [_moves(names, was, now), *(f"· {cause}" for cause in causes(before, after, timezone))]
        else:
            notes = [", ".join(f"{name} {number(now[name])}" for name in names)]
        if not after.confirmed:
            notes.append(f"warning: {UNCONFIRMED}")
        holders = [f"'{release.name}'" for release, held in releases if held == own]
        if holders:
            notes.append(f"released in {listed(holders)}")
        yield Section(f"Revision {own}: {heading(after.issued)}", notes=list(filter(None, notes)))
        before, was = after, now


def _moves(names: Sequence[str], was: dict[str, float], now: dict[str, float]) -> str:
    pairs = {name: [number(side.get(name, np.nan)) for side in (was, now)] for name in names}
    moved = [f"{name} {old} → {new}" for name, (old, new) in pairs.items() if old != new]
    return ", ".join(moved) or "no value changed in its first four digits"
