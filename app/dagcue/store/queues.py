"""What is known of each queue, and the messages that could not be read from it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dagcue.core.listing import Page, Paging
from dagcue.core.queues.dead_letters import PREVIEW_BYTES, DeadLetter
from dagcue.core.queues.message import Message
from dagcue.store.columns import Instant, Json, Serial, metadata, required
from dagcue.store.database import Query, Transaction
from dagcue.store.paging import page

# A row is one queue of dagcue.toml. The broker, not this table, knows which messages have been read.
queues = sa.Table(
    "queues",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("lag", sa.BigInteger),
    sa.Column("lag_at", Instant),
    sa.Column("last_message_at", Instant),
    # The dead letters that were dropped to keep within the limit.
    sa.Column("dropped", sa.BigInteger),
)

# A row is one message that could not be read.
dead_letters = sa.Table(
    "dead_letters",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("queue", sa.Text),
    required("message_id", sa.Text),
    required("reason", sa.Text),
    required("size", sa.BigInteger),
    required("kept_bytes", sa.Integer),
    sa.Column("sent_at", Instant),
    required("received_at", Instant),
    required("headers", Json),
    sa.Column("body", sa.LargeBinary),
    # This makes one dead letter of a message that is delivered again.
    sa.UniqueConstraint("queue", "message_id"),
    sa.Index("dead_letters_by_queue", "queue", "id"),
    sa.Index("dead_letters_by_age", "received_at"),
    # An id is never reused, so a request to discard one cannot hit a later letter.
    sqlite_autoincrement=True,
)
c = dead_letters.c

_COLUMNS = (c.id, c.message_id, c.reason, c.size, c.sent_at, c.received_at, c.headers)
_PREVIEW = sa.func.substr(c.body, 1, PREVIEW_BYTES, type_=sa.LargeBinary).label("body")


@dataclass(frozen=True)
class QueueState:
    lag: int | None = None
    lag_at: datetime | None = None
    last_message_at: datetime | None = None
    dropped: int | None = None


def states(tx: Transaction) -> Mapping[str, QueueState]:
    """Returns each queue's state by name. A queue with no row gives an empty one."""
    return defaultdict(QueueState, {name: QueueState(*rest) for name, *rest in tx.execute(queues.select())})


def record_lag(tx: Transaction, queue: str, lag: int) -> None:
    _update(tx, queue, lag=lag, lag_at=tx.now)


def record_message(tx: Transaction, queue: str) -> None:
    """Records that a message came, which also takes the `lock`."""
    _update(tx, queue, last_message_at=tx.now)


def lock(tx: Transaction, queue: str) -> None:
    """Locks a queue's row, so that those who change its dead letters take turns and cannot deadlock."""
    tx.execute(sa.select(queues.c.name).where(queues.c.name == queue).with_for_update())


def _update(tx: Transaction, queue: str, **values: Any) -> None:
    insert = tx.insert(queues).values(name=queue, **values)
    tx.execute(insert.on_conflict_do_update(index_elements=[queues.c.name], set_=values))


def add_dead_letters(tx: Transaction, queue: str, letters: Sequence[DeadLetter]) -> None:
    """Stores the letters, skipping any whose message is a dead letter already."""
    rows = [
        {
            "queue": queue,
            "message_id": each.message.id,
            "reason": each.reason,
            "size": each.size,
            "kept_bytes": each.message.size,
            "sent_at": each.message.sent_at,
            "received_at": tx.now,
            "headers": each.message.headers,
            "body": each.message.body,
        }
        for each in letters
    ]
    tx.execute(tx.insert(dead_letters).on_conflict_do_nothing(), rows)


def trim(tx: Transaction, queue: str, most: int, most_bytes: int) -> list[str]:
    """Drops and counts the oldest dead letters beyond either limit, and returns their messages' ids."""
    newest_first = c.id.desc()
    place = sa.func.row_number().over(order_by=newest_first).label("place")
    total = sa.func.sum(c.kept_bytes).over(order_by=newest_first).label("total")
    ranked = sa.select(c.id, place, total).where(c.queue == queue).subquery()
    excess = sa.select(ranked.c.id).where((ranked.c.place > most) | (ranked.c.total > most_bytes))
    dropped = list(
        tx.execute(dead_letters.delete().where(c.id.in_(excess)).returning(c.message_id)).scalars()
    )
    if dropped:
        count = sa.func.coalesce(queues.c.dropped, 0) + len(dropped)
        tx.execute(queues.update().where(queues.c.name == queue).values(dropped=count))
    return dropped


def count_dead_letters(tx: Transaction) -> Counter[str]:
    rows = tx.execute(sa.select(c.queue, sa.func.count()).group_by(c.queue))
    return Counter({queue: count for queue, count in rows})  # noqa: C416


def listing(tx: Transaction, queue: str, paging: Paging) -> Page[DeadLetter]:
    """Returns a page of a queue's dead letters, each with only the start of its body."""
    return page(tx, sa.select(*_COLUMNS, _PREVIEW).where(c.queue == queue), c.id, paging, _to_letter)


def ids_of(tx: Transaction, queue: str, among: Collection[int] | None) -> list[int]:
    """Returns the ids of a queue's dead letters, oldest first: all of them, or those `among` the given."""
    query: Query = sa.select(c.id).where(c.queue == queue).order_by(c.id)
    return list(tx.execute(query if among is None else query.where(c.id.in_(among))).scalars())


def whole(tx: Transaction, queue: str, ids: Collection[int]) -> list[DeadLetter]:
    """Returns those dead letters with all that is kept of their bodies, oldest first."""
    query = sa.select(*_COLUMNS, c.body).where(c.queue == queue, c.id.in_(ids)).order_by(c.id)
    return list(map(_to_letter, tx.execute(query)))


def set_reason(tx: Transaction, letter_id: int, reason: str) -> None:
    tx.execute(dead_letters.update().where(c.id == letter_id).values(reason=reason))


def remove(tx: Transaction, ids: Collection[int]) -> int:
    return tx.execute(dead_letters.delete().where(c.id.in_(ids))).rowcount


def remove_older(tx: Transaction, before: datetime, limit: int) -> int:
    """Removes up to `limit` dead letters that were received before then, and returns how many."""
    old = sa.select(c.id).where(c.received_at < before).limit(limit).with_for_update(skip_locked=True)
    return tx.execute(dead_letters.delete().where(c.id.in_(old))).rowcount


def _to_letter(row: Any) -> DeadLetter:
    message = Message(row.message_id, row.body, row.headers, row.sent_at)
    return DeadLetter(message, row.reason, row.size, row.id, row.received_at)
