"""The hours of one filter keep its numbers once."""

from alembic import op
from sqlalchemy import BigInteger, Column

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("results", Column("same_as", BigInteger))
