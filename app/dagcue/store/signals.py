"""The queue that carries the outcomes of upstream DAGs and rules to the rules that wait on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dagcue.store.bulk import among, insert_all
from dagcue.store.columns import Instant, Json, Serial, metadata, partial_index, required
from dagcue.store.database import Transaction

# A row is one outcome of an upstream DAG or rule.
signals = sa.Table(
    "signals",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("kind", sa.Text),
    required("topic", sa.Text),
    required("at", Instant),
    required("facts", Json),
    # This is set for an outcome that Airflow may report again. Such a row stays after it is routed, so that
    # the repeat is dropped. The stored name is the released one.
    sa.Column("token", sa.Text, key="outcome_id"),
    sa.Column("routed_at", Instant),
    sa.UniqueConstraint("topic", "outcome_id"),
    partial_index("signals_unrouted", "id", where="routed_at IS NULL"),
)
c = signals.c


@dataclass(frozen=True)
class Signal:
    """An upstream outcome. `kind` and `topic` select the subscriptions that receive it."""

    kind: str
    topic: str
    at: datetime
    facts: dict[str, Any]
    outcome_id: str | None = None


def add(tx: Transaction, new: Sequence[Signal]) -> None:
    """Queues the signals, skipping any whose topic and `outcome_id` are already stored."""
    insert_all(tx, signals, list(map(vars, new)), skip_duplicates=True)


_UNROUTED = (
    sa.select(c.id, c.kind, c.topic, c.at, c.facts, c.outcome_id)
    .where(c.routed_at.is_(None))
    .order_by(c.id)
    .limit(sa.bindparam("limit"))
    .with_for_update(skip_locked=True)
)


def take(tx: Transaction, limit: int) -> list[Signal]:
    """Claims the oldest unrouted signals. They count as routed if this transaction commits."""
    rows = tx.execute(_UNROUTED, {"limit": limit}).all()
    if to_delete := [row.id for row in rows if row.outcome_id is None]:
        tx.execute(signals.delete().where(among(c.id, "ids")), {"ids": to_delete})
    if to_keep := [row.id for row in rows if row.outcome_id is not None]:
        tx.execute(signals.update().where(c.id.in_(to_keep)).values(routed_at=tx.now))
    return [Signal(*row[1:]) for row in rows]
