"""The totals of every process's counters and histograms, and the workers' heartbeats."""

from collections.abc import Mapping
from datetime import datetime, timedelta

import sqlalchemy as sa

from dagcue.store.columns import Instant, metadata, required
from dagcue.store.database import Transaction

# A metric's name, its label's value, and which part of it: a counter has one, a histogram several.
Key = tuple[str, str, str]

measures = sa.Table(
    "measures",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("label", sa.Text, primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),
    required("value", sa.Double),
)

heartbeats = sa.Table(
    "heartbeats", metadata, sa.Column("worker", sa.Text, primary_key=True), required("at", Instant)
)

_REMEMBERED = timedelta(hours=1)


def add(tx: Transaction, amounts: Mapping[Key, float]) -> None:
    insert = tx.insert(measures)
    upsert = insert.on_conflict_do_update(
        index_elements=list(measures.primary_key), set_={"value": measures.c.value + insert.excluded.value}
    )
    # Sorted, so that two processes cannot each wait for a row of the other.
    rows = [(*key, amount) for key, amount in sorted(amounts.items())]
    tx.execute(upsert, [dict(zip(measures.c.keys(), row, strict=True)) for row in rows])


def totals(tx: Transaction) -> dict[Key, float]:
    return {(name, label, part): value for name, label, part, value in tx.execute(sa.select(measures))}


def beat(tx: Transaction, worker: str) -> None:
    """Only a live worker clears away the dead, so the last heartbeat of all is never lost."""
    c = heartbeats.c
    insert = tx.insert(heartbeats).values(worker=worker, at=tx.now)
    tx.execute(insert.on_conflict_do_update(index_elements=[c.worker], set_={"at": tx.now}))
    dead = sa.select(c.worker).where(c.at < tx.now - _REMEMBERED).with_for_update(skip_locked=True)
    tx.execute(heartbeats.delete().where(c.worker.in_(dead)))


def beats(tx: Transaction) -> list[datetime]:
    """Each worker's last."""
    return list(tx.execute(sa.select(heartbeats.c.at)).scalars())
