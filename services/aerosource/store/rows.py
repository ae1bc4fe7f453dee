"""Records to table rows, and back. Arrays are little-endian floats: 8 bytes for inputs, 4 for results."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any, cast

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import JSON, Column, ColumnElement, Text, case, select

from aerosource.config.renames import Rename
from aerosource.readers.ingest.file_state import FileState
from aerosource.station.library import Library
from aerosource.station.library_calendar import Applies
from aerosource.station.readings.day_index import Day
from aerosource.station.readings.log import LogEntry
from aerosource.station.readings.reading import Reading
from aerosource.station.readings.schedule import Sample
from aerosource.station.readings.strays import Stray
from aerosource.station.state.baseline import Baseline
from aerosource.station.state.candidate import Candidate
from aerosource.station.state.episode import EPISODE, Alert, DayEpisodes
from aerosource.station.state.records import (
    ActiveConstraints,
    EpisodeChanges,
    LeftOut,
    Outcome,
    Progress,
    Refit,
    Revision,
    RevisionId,
    Sampling,
)
from aerosource.store import schema
from aerosource.times import Hour, Seconds
from aerosource.version import __version__
from aerosource_models.sources import Profiles

Row = Mapping[Any, Any]
_FILE_STATE = TypeAdapter(FileState)
_STRAYS, RENAMES = TypeAdapter(tuple[Stray, ...]), TypeAdapter(tuple[Rename, ...])
# The fields of `Progress` that are more than JSON.
_TYPED: dict[str, TypeAdapter[Any]] = {
    "strays": _STRAYS,
    "strays_told": _STRAYS,
    "renames": RENAMES,
    "instrument_renames": RENAMES,
}
CANDIDATES = TypeAdapter(tuple[Candidate, ...])
DAY_EPISODES, ALERT = TypeAdapter(DayEpisodes), TypeAdapter(Alert)
BASELINE, APPLIES = TypeAdapter(Baseline), TypeAdapter(Applies)
LOG_ENTRY, ACTIVE_CONSTRAINTS = TypeAdapter(LogEntry), TypeAdapter(ActiveConstraints)
# The keys under which some fields of `Progress` are stored.
_PROGRESS_KEYS = {
    "watermark": "horizon",
    "baseline": "usual",
    "episodes_from": "watch_from",
    "episodes_until": "watch_until",
    "episode_limits": "watching",
}


def progress_row(progress: Progress) -> Row:
    return {_PROGRESS_KEYS.get(name, name): value for name, value in asdict(progress).items()}


def progress_from(row: Mapping[str, Any]) -> Progress:
    names = {key: name for name, key in _PROGRESS_KEYS.items()}
    typed: dict[str, Any] = {key: each.validate_python(row.get(key, ())) for key, each in _TYPED.items()}
    return Progress(**{names.get(key, key): value for key, value in row.items()} | typed)


def day_row(day: Hour, entry: Day) -> Row:
    return {"day": day, **entry._asdict(), "samples": entry.samples or None}


def day_from(
    occupied: int, chemistry: int, digests: bytes, scheduled: int, samples: list[list[Any]] | None
) -> Day:
    return Day(occupied, chemistry, digests, scheduled, tuple(map(Sample._make, samples or ())))


def file_rows(station: str, files: Mapping[str, Mapping[str, FileState]]) -> list[Row]:
    return [
        {"station": station, "instrument": name, "path": path, "state": pack_file_state(state)}
        for name, by_path in files.items()
        for path, state in by_path.items()
    ]


def pack_file_state(state: FileState) -> bytes:
    return zlib.compress(_FILE_STATE.dump_json(state), 1)


def unpack_file_state(packed: bytes) -> FileState:
    return _FILE_STATE.validate_json(zlib.decompress(packed))


def reading_row(reading: Reading) -> Row:
    numbers = np.concatenate([reading.values, reading.uncertainty]).astype("<f8")
    keys = "instrument", "start", "seen", "end", "status", "reason", "origin"
    plain = {key: getattr(reading, key) for key in keys}
    names = json.dumps(reading.names, separators=(",", ":"))
    return plain | {
        "names": names,
        "numbers": numbers.tobytes() + reading.below_limit.tobytes() + reading.bundle,
    }


@lru_cache(maxsize=256)
def _names(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


def reading_from(row: Row) -> Reading:
    names = _names(row["names"])
    numbers = np.frombuffer(row["numbers"], "<f8", 2 * len(names))
    below_limit = np.frombuffer(row["numbers"], bool, len(names), numbers.nbytes)
    return Reading(
        row["instrument"], row["start"], row["end"], names, numbers[: len(names)], numbers[len(names) :],
        below_limit, row["status"], row["reason"], row["origin"], row["seen"],
        bytes(row["numbers"][numbers.nbytes + len(names) :]),
    )  # fmt: skip


def library_from(row: Row) -> Library:
    """It keeps the version under which it was stored, though an instrument in it may have been renamed."""
    library = Library.model_validate_json(row["content"])
    vars(library)["version"] = row["version"]
    return library


def refit_row(refit: Refit) -> Row:
    plain = {
        key: getattr(refit, key)
        for key in ("inputs", "library", "window_end", "hours", "accepted_runs", "reason", "model")
    }
    row = plain | {"misfit": None, "sources": 0, "numbers": None}
    row["candidates"] = CANDIDATES.dump_json(refit.candidates).decode() if refit.candidates else None
    row["strain"] = (
        ACTIVE_CONSTRAINTS.dump_json(refit.constraints).decode()
        if refit.constraints != ActiveConstraints()
        else None
    )
    row["sampling"] = refit.sampling and refit.sampling._asdict()
    row["contributions"] = (
        None if refit.contributions is None else refit.contributions.astype("<f8").tobytes()
    )
    if profiles := refit.profiles:
        numbers = np.hstack([profiles.values, profiles.deviation, profiles.mixing]).astype("<f8")
        row |= {"misfit": refit.q_over_qexp, "sources": len(numbers), "numbers": numbers.tobytes()}
    return row


def refit_from(row: Row) -> Refit:
    profiles = None
    if sources := row["sources"]:
        numbers = np.frombuffer(row["numbers"], "<f8").reshape(sources, -1)
        parts = *np.hsplit(numbers[:, :-sources], 2), numbers[:, -sources:]
        profiles = Profiles(*(part.copy() for part in parts))
    q_over_qexp = np.nan if row["misfit"] is None else row["misfit"]
    return Refit(
        row["inputs"],
        row["library"],
        row["window_end"],
        profiles,
        row["hours"],
        row["accepted_runs"],
        q_over_qexp,
        row["reason"],
        row["model"],
        row["sampling"] and Sampling(**row["sampling"]),
        row["contributions"] and np.frombuffer(row["contributions"], "<f8").reshape(-1, 2, sources),
        CANDIDATES.validate_json(row["candidates"] or "[]"),
        ACTIVE_CONSTRAINTS.validate_json(row["strain"] or "{}"),
    )


def log_row(entry: LogEntry) -> Row:
    content = LOG_ENTRY.dump_json(entry, exclude={"written", "applied"}).decode()
    return {"number": entry.number, "content": content}


def log_entry_from(row: Row, as_of: Seconds) -> LogEntry:
    applied = row["applied"] if row["applied"] is not None and row["applied"] <= as_of else None
    return replace(LOG_ENTRY.validate_json(row["content"]), written=row["committed"], applied=applied)


def episode_rows(detected: EpisodeChanges, revision: int) -> list[Row]:
    return [
        {"key": key, "revision": revision, "start": each.start, "until": each.until, "withdrawn": withdrawn}
        | {"content": EPISODE.dump_json(each).decode()}
        for key, (each, withdrawn) in detected.episodes.items()
    ]


def alert_row(alert: Alert) -> Row:
    return {
        "id": alert.id,
        "opened": alert.episode.opened,
        "content": ALERT.dump_json(alert).decode(),
        "routed": False,
    }


def revision_rows(revisions: Sequence[Revision]) -> list[Row]:
    """Those of one commit. The hours of a filter have one outcome, whose bulk only the first keeps."""
    first: dict[tuple[Any, ...], Hour] = {}
    found: list[Row] = []
    for row in map(_revision_row, revisions):
        hour = first.setdefault((row["model"], row["content"], row["numbers"], row["left_out"]), row["hour"])
        repeat = {"numbers": b"", "left_out": None, "same_as": hour}
        found.append({**row, **({"same_as": None} if hour == row["hour"] else repeat)})
    return found


def _revision_row(revision: Revision) -> Row:
    outcome = revision.outcome
    plain = {
        key: getattr(revision, key)
        for key in ("model", "hour", "first_issue", "state", "library", "refits", "settings")
    }
    return plain | asdict(revision.identity) | {
        "software": __version__,
        "numbers": outcome.numbers.tobytes(),
        "basis": outcome.basis,
        "origins": outcome.origins,
        "reasons": outcome.reasons,
        "left_out": outcome.left_out or None,
    }  # fmt: skip


def _as_read(column: Column[Any]) -> ColumnElement[Any]:
    """JSON is read as text, as most hours repeat that of the hour before, and so need no parsing."""
    own, first, value = schema.results.c, schema.results.alias("first").c, cast(ColumnElement[Any], column)
    if column.name in ("numbers", "left_out"):
        same = (first[key] == own[key] for key in ("station", "model", "content", "committed"))
        kept = select(first[column.name]).where(*same, first.hour == own.same_as, first.same_as.is_(None))
        value = case((own.same_as.is_(None), column), else_=kept.limit(1).scalar_subquery())
    return (value.cast(Text) if isinstance(column.type, JSON) else value).label(column.name)


RESULT_COLUMNS = [_as_read(column) for column in schema.results.c]


def revision_from(row: Row) -> Revision:
    """Of a row with `RESULT_COLUMNS`."""
    numbers = np.frombuffer(row["numbers"], "<f4").astype(float)
    split, left_out = 3 * len(row["basis"]), row["left_out"]
    outcome = Outcome(
        numbers[:split].reshape(3, -1), row["basis"], _names(row["reasons"]),
        numbers[split:-2].reshape(3, -1), row["origins"], numbers[-2], numbers[-1],
        tuple(map(LeftOut._make, json.loads(left_out) or ())) if left_out else (),
    )  # fmt: skip
    return Revision(
        row["hour"], RevisionId(row["revision"], row["inputs"], row["content"]), row["first_issue"],
        row["state"], row["library"], _names(row["refits"]), row["settings"], outcome, row["model"],
    )  # fmt: skip
