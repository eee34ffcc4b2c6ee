"""Keep running totals of matches"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "match_totals",
        sa.Column("match_key", sa.Text(), nullable=False),
        sa.Column("events", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.Column("remainder", sa.Double(), nullable=False),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("match_key", name=op.f("match_totals_pkey")),
    )
    op.drop_index(op.f("matches_by_decision"), table_name="matches")
    op.create_index("matches_by_partition", "matches", ["rule", "feeds", "event"], unique=False)
    op.create_index("matches_by_time", "matches", ["slot", "time", "received_at"], unique=False)
    op.execute(
        "INSERT INTO match_totals (match_key, events, total, remainder, received_at, error) "
        "SELECT slot, count(*), coalesce(sum(number), 0), 0, max(received_at), max(problem) "
        "FROM matches GROUP BY slot"
    )
