"""How far the store has got in each of Kafka's partitions."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import select

from aerosource.store import schema
from aerosource.store.database import Database, overwriting


class Position(NamedTuple):
    """Every message before `stored_until` is in the store. The other two identify the last of them."""

    stored_until: int = 0
    last_offset: int | None = None
    last_digest: str | None = None


def positions(database: Database, topic: str) -> dict[int, Position]:
    columns = schema.offsets.c
    query = select(columns.partition, *columns[Position._fields]).filter_by(topic=topic)
    with database.reading() as connection:
        return {partition: Position(*rest) for partition, *rest in connection.execute(query)}


def note_positions(database: Database, topic: str, reached: Mapping[int, Position]) -> None:
    rows = [{"topic": topic, "partition": each, **reached[each]._asdict()} for each in sorted(reached)]
    with database.writing() as connection:
        connection.execute(overwriting(connection.dialect.name, schema.offsets), rows)
