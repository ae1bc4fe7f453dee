"""The last message that was stored of each partition, by which a log that has changed is known."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("offsets", Column("last_offset", BigInteger))
    op.add_column("offsets", Column("last_digest", Text))
