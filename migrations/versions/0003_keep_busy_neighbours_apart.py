"""Keep busy neighbours apart"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("decisions", sa.Column("due_since", sa.DateTime(timezone=True), nullable=True))
    op.create_index(
        "decisions_checks",
        "decisions",
        ["team", "due_at"],
        unique=False,
        sqlite_where=sa.text("ended_at IS NULL AND run_id IS NULL AND due_at IS NOT NULL"),
        postgresql_where=sa.text("ended_at IS NULL AND run_id IS NULL AND due_at IS NOT NULL"),
    )
