"""Index the queues in order"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_SCHEDULED = "run_id IS NOT NULL AND ended_at IS NULL AND due_at IS NOT NULL"
_QUEUE_ORDER = (sa.text("(backfill_id IS NOT NULL)"), sa.text("(-priority)"), "sequence_at", "id")


def _index(name: str, *columns: str | sa.TextClause, where: str) -> None:
    op.create_index(name, "decisions", columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def upgrade() -> None:
    op.drop_index("decisions_gates", table_name="decisions")
    _index(
        "decisions_admissions",
        "airflow",
        "team",
        *_QUEUE_ORDER,
        "due_at",
        where=_SCHEDULED,
    )
    _index("decisions_admission_times", "airflow", "due_at", where=_SCHEDULED)
    _index("decisions_queues", "gate", "team", *_QUEUE_ORDER, where="gate IS NOT NULL")
    _index(
        "decisions_order_queues", "gate", "team", "sequence_at", "id", where="substr(gate, 1, 6) = 'order:'"
    )
    _index("decisions_heads", "gate", "due_at", where="gate IS NOT NULL AND due_at IS NOT NULL")
    _index(
        "decisions_asleep",
        "rule",
        where="ended_at IS NULL AND slot IS NULL AND gate IS NULL AND due_at IS NULL",
    )
