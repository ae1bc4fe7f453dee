"""Copy rows from one store to another, on either kind of database."""

from collections.abc import Callable

from sqlalchemy import JSON, Connection, MetaData, Table, Text, cast, column, insert, select, table

from aerosource.store import schema
from aerosource.store.store import Store

ROWS_AT_ONCE = 2000
_TABLES = (
    schema.stations, schema.files, schema.readings, schema.days, schema.log,
    schema.libraries, schema.drafts, schema.decisions, schema.refits, schema.results,
)  # fmt: skip


def copy_station(station: str, source: Store, target: Store) -> None:
    """Copy what the engine knows of one station, so that a correction can be tried on the copy."""
    with source.database.reading() as old, target.database.writing() as new:
        for each in _TABLES:
            query = select(each).filter_by(station=station).execution_options(yield_per=ROWS_AT_ONCE)
            for rows in old.execute(query).mappings().partitions():
                new.execute(insert(each), [dict(row) for row in rows])


def tables_in(connection: Connection) -> list[Table]:
    """Return the store's tables, in whichever layout it has."""
    (found := MetaData()).reflect(connection, only=lambda name, _: name != "alembic_version")
    return list(found.tables.values())


def copy_tables(
    tables: list[Table], source: Connection, target: Connection, on_rows: Callable[[int], None]
) -> None:
    """Copy every row. JSON goes as text, so that it stays as it is, and its null apart from SQL's."""
    for each in tables:
        as_text = {own.name for own in each.c if isinstance(own.type, JSON)}
        query = select(*(cast(own, Text).label(own.name) if own.name in as_text else own for own in each.c))
        untyped = table(each.name, *(column(own.name) for own in each.c))
        for rows in source.execute(query.execution_options(yield_per=ROWS_AT_ONCE)).mappings().partitions():
            target.execute(insert(untyped), [dict(row) for row in rows])
            on_rows(len(rows))
