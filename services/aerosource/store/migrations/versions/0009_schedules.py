"""Each day's samples that were taken on a schedule. The next run indexes the days again."""

from alembic import op
from sqlalchemy import JSON, Column, Integer

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("days", Column("scheduled", Integer, nullable=False, server_default="0"))
    op.add_column("days", Column("samples", JSON(none_as_null=True)))
