"""Route by team and follow edits up in steps"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "backlog",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("team", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("items", sa.Text(), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("only_rule", sa.Text(), nullable=True),
        sa.Column("after_rule", sa.Text(), nullable=False),
        sa.Column("except_rules", sa.Text(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("backlog_pkey")),
        sqlite_autoincrement=True,
    )
    op.create_index("backlog_queues", "backlog", ["queue", "due_at"], unique=False)
    op.create_table(
        "topics",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("moves", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "topic", name=op.f("topics_pkey")),
    )
    op.create_table(
        "follow_ups",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("team", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("cursor", sa.Text(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["rule"], ["rules.name"], name=op.f("follow_ups_rule_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("follow_ups_pkey")),
        sqlite_autoincrement=True,
    )
    op.create_index("follow_ups_by_rule", "follow_ups", ["rule"], unique=False)
    op.create_index("follow_ups_due", "follow_ups", ["due_at"], unique=False)
    op.create_index(
        "events_unrouted_by_type",
        "events",
        ["type", "received_at"],
        unique=False,
        sqlite_where=sa.text("routed_at IS NULL"),
        postgresql_where=sa.text("routed_at IS NULL"),
    )
    op.add_column("rules", sa.Column("zone_changes", sa.Text(), nullable=True))
    op.drop_index(op.f("rules_indexing"), table_name="rules", sqlite_where=sa.text("index_after IS NOT NULL"))
    op.add_column("subscriptions", sa.Column("filters", sa.Text(), nullable=True))
    op.execute("INSERT INTO topics SELECT DISTINCT kind, topic, 0, 0 FROM subscriptions")
    # The worker fills in the filters, and goes on with any matching of stored events that was under way.
    into = "INSERT INTO follow_ups (rule, team, kind, cursor, due_at, failures)"
    op.execute(
        f"{into} SELECT name, team, 'subscribe', NULL, created_at, 0 FROM rules "
        "WHERE name IN (SELECT rule FROM subscriptions WHERE kind = 'event')"
    )
    op.execute(
        f"{into} SELECT name, team, 'reindex', CAST(index_after AS TEXT), created_at, 0 FROM rules "
        "WHERE index_after IS NOT NULL"
    )
