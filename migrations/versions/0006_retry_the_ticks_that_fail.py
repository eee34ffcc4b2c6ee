"""Retry the ticks that fail"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("rule_faults", sa.Column("lapses_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("rules", sa.Column("tick_retry_at", sa.DateTime(timezone=True), nullable=True))
    op.create_index(
        "rules_tick_retries",
        "rules",
        ["tick_retry_at"],
        unique=False,
        sqlite_where=sa.text("tick_retry_at IS NOT NULL"),
        postgresql_where=sa.text("tick_retry_at IS NOT NULL"),
    )
    op.create_index(
        "rules_ticks",
        "rules",
        ["team", "next_tick_at"],
        unique=False,
        sqlite_where=sa.text("paused_at IS NULL AND next_tick_at IS NOT NULL"),
        postgresql_where=sa.text("paused_at IS NULL AND next_tick_at IS NOT NULL"),
    )
