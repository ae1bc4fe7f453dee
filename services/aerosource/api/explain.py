"""Where one hour's numbers came from, and what changed between its revisions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from aerosource import clock
from aerosource.api.arguments import check_model
from aerosource.api.connection import Connection
from aerosource.api.periods import TimeLike, bounds_of, commit_time_of, timestamp_of
from aerosource.api.stale_results import warn_if_stale
from aerosource.config import StationSettings, zone
from aerosource.errors import InputError, NotFoundError, nearest
from aerosource.outputs.audit.explanation import Explanation
from aerosource.outputs.audit.history import UNCONFIRMED, heading, history_sections
from aerosource.outputs.audit.provenance import Provenance, settings_from
from aerosource.outputs.audit.source_identity import names_in
from aerosource.outputs.audit.wording import moment_text
from aerosource.outputs.document import Section
from aerosource.outputs.tables.staleness import staleness
from aerosource.station.library import UNEXPLAINED
from aerosource.station.state.records import PMF, Outcome
from aerosource.station.status import library_status
from aerosource.store.history import Issued, RevisionHistory
from aerosource.store.releases import Releases
from aerosource.times import Hour, civil, datetime_of, hour_of, iso, start_of
from aerosource_models.apportionment.apportion import Basis

if TYPE_CHECKING:
    from aerosource.outputs.answers.answer import Answer

_COLUMNS = ["source", "value", "lower", "upper", "basis", "reason"]


@dataclass(frozen=True, repr=False)
class ExplainedHour:
    """One revision of one hour, and all that it rests on.

    Attributes
    ----------
    time
        The start of the hour.
    title
        The station and the hour, in words.
    summary
        Which revision this is, or why the hour has no result.
    revision
        Its number, from 1, or None if there is no result.
    contributions
        Its `source`, `value`, `lower`, `upper` (µg/m³), `basis` and `reason`.
    sections
        The result, readings, species, profiles and settings, and then each revision with its causes. Each has
        a `title`, `text`, `table` and `notes`.
    warnings
        Why the account may be incomplete, or the result stale.
    """

    time: pd.Timestamp
    title: str
    summary: str
    revision: int | None = None
    contributions: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_COLUMNS))
    sections: list[Section] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        head = [self.title, self.summary, *(f"warning: {text}" for text in self.warnings)]
        return "\n\n".join(["\n".join(head), *map(str, self.sections)])


def explain(
    connection: Connection,
    station: str,
    time: TimeLike,
    revision: int | None = None,
    as_of: TimeLike | None = None,
    model: str = PMF,
    source: str | None = None,
    everything: bool = False,
) -> "ExplainedHour | Answer":
    """An hour by any moment of it, a day by its date, or an episode by its id."""
    text = str(time).strip()
    is_day, is_id = (re.fullmatch(pattern, text) for pattern in (r"\d{4}-\d\d?-\d\d?", r"[0-9a-fA-F]+"))
    if not (is_day or is_id):
        return explain_hour(connection, station, time, revision, as_of, model, source, everything)
    for parameter, given in (("revision", revision), ("source", source), ("everything", everything)):
        if given:
            raise InputError(
                "it applies to an hour, such as 2025-03-01T14:00, and not to a day or an episode", parameter
            )
    from aerosource.api.answers import Answers  # an hour does without all that

    answers = Answers(connection, station, as_of, model)
    try:
        return answers.day(text) if is_day else answers.episode(text)
    except NotFoundError as error:
        cause = str(error).removeprefix("`id`: ")
        raise NotFoundError(
            f"{cause}; a day is written as 2025-03-01, and an hour as 2025-03-01T14:00", "time"
        ) from None


def explain_hour(
    connection: Connection,
    station: str,
    time: TimeLike,
    revision: int | None = None,
    as_of: TimeLike | None = None,
    model: str = PMF,
    source: str | None = None,
    everything: bool = False,
) -> ExplainedHour:
    """The station may have left the settings since."""
    check_model(model)
    then, store, stations = commit_time_of(as_of), connection.store(), connection.settings.stations
    with store.database.reading() as transaction:
        history, settings = RevisionHistory(transaction, station), stations.get(station)
        # A station that has left the settings has the time zone of the last settings that were stored.
        stored_settings = None if settings else history.newest_settings()
        known_settings = settings_from(stored_settings) if stored_settings else connection.station(station)
        timezone = known_settings.timezone
        hour = _hour_named(time, timezone)
        start = start_of(hour)
        title = f"{station}, the hour from {civil(start, zone(timezone))} {timezone} ({iso(start)})"
        every = history.revisions_of(hour, model)
        known = [each for each in every if then is None or each.committed <= then]
        if not every:
            why = _why_no_result(history, settings, hour, model)
            return ExplainedHour(timestamp_of(start), title, f"No {model} result: {why}.")
        if not known:
            why = f"its first revision was committed later, at {moment_text(every[0].committed)}"
            return ExplainedHour(timestamp_of(start), title, f"No {model} result as of {as_of}: {why}.")

        chosen = Provenance(history, _revision_numbered(known, revision))
        snapshot = history.snapshot(then)
        newest, decisions = snapshot.library(known[-1].revision.library), snapshot.decisions()
        names = names_in(newest, chosen.library, decisions)
        position = None if source is None else _position(source, names, chosen.names)
        releases = [
            (release, held)
            for release, held in Releases(transaction).holding(station, hour, model)
            if then is None or release.committed <= then
        ]
        revisions = (chosen if each is chosen.issued else Provenance(history, each) for each in known)
        focus = None if position is None else names[position]
        sections = [
            *Explanation(chosen, names[:-1], timezone, position, everything).sections(),
            *history_sections(revisions, releases, newest, decisions, timezone, focus),
        ]
        stale = []
        if settings and then is None and revision is None:
            stale = staleness(snapshot, snapshot.station(settings), range(hour, hour + 1), model)
        warnings = stale if chosen.confirmed else [UNCONFIRMED, *stale]
    warn_if_stale(stale)
    number = chosen.revision.identity.revision
    count = str(len(known)) if then is None else f"{len(known)} as of {as_of}"
    summary = f"{model}, revision {number} of {count}: {heading(chosen.issued)}"
    contributions = _contributions(names, chosen.revision.outcome)
    return ExplainedHour(timestamp_of(start), title, summary, number, contributions, sections, warnings)


def _contributions(names: Sequence[str], outcome: Outcome) -> pd.DataFrame:
    basis = [Basis(each).name.lower() for each in outcome.basis]
    return pd.DataFrame(
        dict(zip(_COLUMNS, [names, *outcome.contributions, basis, outcome.reasons], strict=True))
    )


def _hour_named(time: TimeLike, timezone: str) -> Hour:
    start, end = bounds_of(time, "time", timezone)
    if start != end:
        example = f"{datetime_of(start, zone(timezone)):%Y-%m-%d}T14:00"
        raise InputError(f"'{time}' is more than a day; name a day, or an hour as in {example}", "time")
    return hour_of(start)


def _revision_numbered(known: Sequence[Issued], number: int | None) -> Issued:
    if number is None:
        return known[-1]
    if not 1 <= number <= len(known):
        raise InputError(f"this hour has no revision {number}; its newest is {len(known)}", "revision")
    return known[number - 1]


def _position(source: str, names: Sequence[str], names_then: Sequence[str]) -> int:
    """A source may be asked for by the name that it had at the time, too."""
    for known in (names, [*names_then, UNEXPLAINED]):
        if source in known:
            return known.index(source)
    raise InputError(f"this revision has no source '{source}'; {nearest(source, names)}", "source")


def _why_no_result(history: RevisionHistory, settings: StationSettings | None, hour: Hour, model: str) -> str:
    if settings is None:
        return "none was stored, and the station is no longer in the settings"
    snapshot, now, here = history.snapshot(None), clock.now(), zone(settings.timezone)
    station = snapshot.station(settings)
    span = station.timeline.span
    if not span:
        return "the store holds no readings of this station"
    if hour not in span:
        first, last = (civil(start_of(each), here) for each in (span.start, span.stop))
        return f"the station's readings run from {first} up to {last}"
    if not any(station.timeline.index.hours_by_day(hour, hour + 1)):
        return "it lies in a gap of months without any reading"
    if hour >= station.watermark(now):
        due = civil(start_of(hour + 1) + settings.wait, here)
        return f"it is issued once every instrument has reported, or at {due}"
    status = library_status(station, now)
    if not status.library:
        return status.explanation
    if model != PMF:
        return (
            "no accepted Bayesian refit has given it one"
            if settings.bayesian_days
            else "'bayesian_days' is 0"
        )
    accepted = station.accepted_at(hour)
    if accepted and (conflict := accepted.conflict_with(settings)):
        return conflict
    if snapshot.due() or station.progress.due_at is not None or hour >= station.progress.watermark:
        return "work is still due; 'aerosource run' or a refitter does it"
    return "the store does not show why; see 'aerosource status'"
