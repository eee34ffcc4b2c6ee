"""Record a decision's last check and its first late input in columns of their own"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("decisions", sa.Column("checked_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("decisions", sa.Column("late_input_at", sa.DateTime(timezone=True), nullable=True))
    # Schema 0001 holds these two facts only as the sentences below. dagcue asks whether each column is
    # set and never shows its time, so `reason_since` stands in for the instant.
    op.execute(
        "UPDATE decisions SET checked_at = reason_since "
        "WHERE state = 'waiting' AND message <> 'Not checked yet.'"
    )
    op.execute(
        "UPDATE decisions SET late_input_at = reason_since "
        """WHERE history LIKE '%,"Late input came after the % for corrections, and did nothing."]%'"""
    )
