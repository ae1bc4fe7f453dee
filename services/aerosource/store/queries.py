"""The queries of a snapshot. Each is given a `station`, and a time `as_of` which it is seen."""

from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    FromClause,
    Select,
    Table,
    and_,
    bindparam,
    exists,
    func,
    literal,
    select,
)

from aerosource.station.readings.day_index import Day
from aerosource.station.state.records import (
    MODELS,
)
from aerosource.store import rows, schema

Query = Select[*tuple[Any, ...]]


def _visible(table: FromClause) -> list[ColumnElement[bool]]:
    conditions = [table.c.station == bindparam("station")]
    return [*conditions, table.c.committed <= bindparam("as_of")] if "committed" in table.c else conditions


@cache
def all_of(table: Table, *keys: str) -> Query:
    """Queries are built once, as that takes longer than running them."""
    return select(table).where(*_visible(table), *(table.c[key] == bindparam(key) for key in keys))


def _newest(table: Table, keys: list[str], version: str, *where: ColumnElement[bool]) -> Query:
    grouped = [table.c[key] for key in keys]
    newest = (
        select(*grouped, func.max(table.c[version]).label(version))
        .where(*_visible(table), *where)
        .group_by(*grouped)
        .subquery()
    )
    same = and_(*(table.c[key] == newest.c[key] for key in [*keys, version]))
    return all_of(table).where(*where).join(newest, same).order_by(*grouped)


def _between(column: ColumnElement[int]) -> ColumnElement[bool]:
    return and_(column >= bindparam("low"), column < bindparam("high"))


_results, _readings = schema.results.c, schema.readings.c
_OF_MODEL = _results.model == bindparam("model"), _between(_results.hour)
REVISIONS = _newest(schema.results, ["hour"], "revision", *_OF_MODEL).with_only_columns(*rows.RESULT_COLUMNS)
WITHDRAWN = REVISIONS.where(_results.state == "withdrawn").with_only_columns(_results.hour)
_RESULTS = all_of(schema.results).with_only_columns(*rows.RESULT_COLUMNS)
FIRST_ISSUES = _RESULTS.where(*_OF_MODEL, _results.first_issue).order_by(_results.hour)
_IN_HOURS = _RESULTS.where(_between(_results.hour)).order_by(_results.model, _results.hour, _results.revision)
HISTORY = _IN_HOURS.where(_results.model.in_([literal(model) for model in MODELS]))  # so that the key is used
LATEST_REVISIONS = _IN_HOURS.where(_results.model == bindparam("model")).with_only_columns(
    _results.hour, _results.revision, _results.inputs, _results.content
)
_newer = schema.results.alias()
_HOURS_IN_EFFECT = (
    all_of(schema.results)
    .with_only_columns(_results.hour)
    .where(*_OF_MODEL, _results.state != "withdrawn")
    .where(
        ~exists().where(
            *_visible(_newer),
            *(_newer.c[key] == _results[key] for key in ("model", "hour")),
            _newer.c.revision > _results.revision,
        )
    )
)
FIRST_AND_LAST = select(
    *(
        _HOURS_IN_EFFECT.order_by(way).limit(1).scalar_subquery()
        for way in (_results.hour, _results.hour.desc())
    )
)
READINGS = _newest(schema.readings, ["start", "instrument"], "seen")
READINGS_BETWEEN = (
    all_of(schema.readings)
    .where(_readings.instrument.in_(bindparam("instruments", expanding=True)), _between(_readings.start))
    .order_by(_readings.seen)
)
_version = schema.readings.alias()
READINGS_REACHING = READINGS_BETWEEN.where(  # some version of the sample does
    exists().where(
        *_visible(_version),
        *(_version.c[key] == _readings[key] for key in ("instrument", "start")),
        _version.c.end >= bindparam("reach"),
    )
)
REFITS_FROM = all_of(schema.refits, "model").where(
    schema.refits.c.inputs.in_(bindparam("inputs", expanding=True))
)
ATTEMPTS = (
    all_of(schema.refits, "model")
    .with_only_columns(*schema.refits.c["inputs", "library", "window_end"], schema.refits.c.sources > 0)
    .order_by(schema.refits.c.committed)
)
_episodes, _episode_days = schema.episodes.c, schema.episode_days.c
EPISODES = _newest(schema.episodes, ["key"], "revision").where(~_episodes.withdrawn)
_later = schema.episodes.alias()
EPISODES_TOUCHING = all_of(schema.episodes).where(
    _episodes.until > bindparam("low"),
    _episodes.start < bindparam("high"),
    ~_episodes.withdrawn,
    ~exists().where(*_visible(_later), _later.c.key == _episodes.key, _later.c.revision > _episodes.revision),
)
EPISODE_HISTORY = (  # the bound on `until` is for the index
    all_of(schema.episodes)
    .where(_between(_episodes.start), _episodes.until > bindparam("low"))
    .order_by(_episodes.revision)
)
EPISODE_DAYS_FROM = all_of(schema.episode_days).where(_episode_days.day >= bindparam("low"))
_EPISODE_DAYS_BEFORE = (
    all_of(schema.episode_days).where(_episode_days.day < bindparam("low")).order_by(_episode_days.day.desc())
)
LAST_EPISODE_DAY = _EPISODE_DAYS_BEFORE.limit(1)
ALERTS_SINCE = all_of(schema.alerts).where(schema.alerts.c.opened >= bindparam("low"))
OFFERS = (
    all_of(schema.refits)
    .where(schema.refits.c.candidates.is_not(None))
    .with_only_columns(*schema.refits.c["inputs", "library", "window_end", "candidates"])
    .order_by(schema.refits.c.committed)
)
OWN_ROWS = select(schema.stations).where(schema.stations.c.station.in_(bindparam("stations", expanding=True)))
DAYS = all_of(schema.days).with_only_columns(*(schema.days.c[name] for name in ("day", *Day._fields)))
