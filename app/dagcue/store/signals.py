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
    # This is zero until the signal is stored.
    id: int = 0


def add(tx: Transaction, new: Sequence[Signal]) -> None:
    """Queues the signals, skipping any whose topic and `outcome_id` are already stored."""
    rows = [{name: value for name, value in vars(each).items() if name != "id"} for each in new]
    insert_all(tx, signals, rows, skip_duplicates=True)


_UNROUTED = sa.select(c.kind, c.topic, c.at, c.facts, c.outcome_id, c.id).where(c.routed_at.is_(None))
_OLDEST = _UNROUTED.order_by(c.id).limit(sa.bindparam("limit"))
_UNLOCKED = _UNROUTED.where(among(c.id, "ids")).with_for_update(skip_locked=True)
_DELETE = signals.delete().where(among(c.id, "ids"))
_MARK = signals.update().where(among(c.id, "ids"))


def unrouted(tx: Transaction, limit: int) -> list[Signal]:
    """Returns the oldest unrouted signals. It takes no locks."""
    return [Signal(*row) for row in tx.execute(_OLDEST, {"limit": limit})]


def claim(tx: Transaction, wanted: Sequence[Signal]) -> set[int]:
    """Marks signals as routed, and returns the ids of those that no other worker has taken."""
    by_id = {each.id: each for each in wanted}
    # SQLite gives a deleted row's id to a later signal, so the whole signal is compared.
    stored = (Signal(*row) for row in tx.execute(_UNLOCKED, {"ids": by_id}).all())
    claimed = [each for each in stored if each == by_id[each.id]]
    if to_delete := [each.id for each in claimed if each.outcome_id is None]:
        tx.execute(_DELETE, {"ids": to_delete})
    if to_keep := [each.id for each in claimed if each.outcome_id is not None]:
        tx.execute(_MARK, {"ids": to_keep, "routed_at": tx.now})
    return {each.id for each in claimed}


def to_json(signal: Signal) -> list[Any]:
    """Converts a signal to the form in which the router's backlog keeps it, without its kind and topic."""
    return [signal.at.isoformat(), signal.facts, signal.outcome_id, signal.id]


def from_json(kind: str, topic: str, stored: list[Any]) -> Signal:
    at, *rest = stored
    return Signal(kind, topic, datetime.fromisoformat(at), *rest)
