"""The router's backlog: events and signals that are still to be matched to one team's rules.

Each team has a queue, so that a team with costly rules delays only itself. What a team is not granted waits
in a queue apart, until a replica whose dagcue.toml has the grant takes it.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from dagcue.core.documents.read import compact_json
from dagcue.core.event import Event
from dagcue.store.bulk import among, insert_all
from dagcue.store.columns import Instant, Json, Serial, metadata, required
from dagcue.store.database import Transaction
from dagcue.store.events import ANY_UNROUTED, UNROUTED_SINCE
from dagcue.store.turns import distinct_values

# A row is one `Chunk`. It is never updated: whoever works on it deletes it, and inserts what is left.
backlog = sa.Table(
    "backlog",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    # The chunk's `Queue`, as JSON.
    required("queue", sa.Text),
    required("team", sa.Text),
    required("kind", sa.Text),
    required("topic", sa.Text),
    sa.Column("owner", sa.Text),
    required("items", Json),
    required("since", Instant),
    required("due_at", Instant),
    sa.Column("only_rule", sa.Text),
    required("after_rule", sa.Text),
    sa.Column("except_rules", Json),
    required("failures", sa.Integer),
    sa.Index("backlog_queues", "queue", "due_at"),
    # Deleting a row claims it, so an id must never be used again.
    sqlite_autoincrement=True,
)
c = backlog.c


class Origin(NamedTuple):
    """Where input comes from, which is all that decides whether a team is granted it."""

    kind: str
    # An event's type, or a signal's topic.
    topic: str
    # For the outcome of a rule, that rule's team.
    owner: str | None = None


class Queue(NamedTuple):
    """One of a team's queues."""

    team: str
    # If this is set, the queue holds input from there, which some replica found not to be granted.
    held: Origin | None = None

    @property
    def key(self) -> str:
        return compact_json(self)

    @classmethod
    def of(cls, key: str) -> "Queue":
        team, held = json.loads(key)
        return cls(team, Origin(*held) if held else None)


@dataclass(frozen=True)
class Chunk:
    """A few events or signals of one origin, which are to be matched to one team's rules."""

    team: str
    origin: Origin
    # The serials of the events, or the signals as JSON, oldest first.
    items: Sequence[Any]
    # When the first of them was received.
    since: datetime
    # It orders the queue. It is `since`, unless the chunk was put off after a fault.
    due_at: datetime
    # If this is set, the chunk is for that rule alone.
    only_rule: str | None = None
    # The rules up to this name have been matched.
    after_rule: str = ""
    # Rules that have joined or left the team since it was made. A chunk of their own gives them its items.
    except_rules: Sequence[str] | None = None
    failures: int = 0
    # This is zero until the chunk is stored.
    id: int = 0

    def is_for(self, rule: str) -> bool:
        """Says whether the items are still to be matched to that rule, if it is the team's and wants them."""
        return (
            self.only_rule in (None, rule)
            and self.after_rule < rule
            and rule not in (self.except_rules or ())
        )


class PendingEvents(NamedTuple):
    """Says since when events of a type have been waiting for a team's rules, or for one of them."""

    team: str
    type: str
    only_rule: str | None
    since: datetime
    # When the router may next try them, which is in the future after a fault.
    due_at: datetime

    def covers(self, event: Event) -> bool:
        """Says whether the event may be one of them."""
        return event.type == self.type and event.received_at >= self.since


_MOST_CHUNKS = 100
_PLAIN_FIELDS = [each.name for each in fields(Chunk) if each.name not in ("origin", "id")]
_KEYS = distinct_values(c.queue)
_FIRST_DUE = sa.select(sa.func.min(c.due_at)).where(c.queue == _KEYS.c.value).scalar_subquery()
_QUEUES = sa.select(_KEYS.c.value, _FIRST_DUE).where(_KEYS.c.value.is_not(None))
_HAS_CHUNKS = sa.exists(sa.select(c.id))
ROUTER_HAS_WORK = ANY_UNROUTED | _HAS_CHUNKS
_UNROUTED_TYPES = UNROUTED_SINCE.add_columns(_HAS_CHUNKS)
_FRONT = (
    sa.select(backlog)
    .where(c.queue == sa.bindparam("queue"), c.due_at <= sa.bindparam("until"))
    .order_by(c.due_at)
    .limit(sa.bindparam("limit"))
)
_UNLOCKED = sa.select(c.id).where(among(c.id, "ids")).with_for_update(skip_locked=True)
_CLAIM = backlog.delete().where(c.id.in_(_UNLOCKED)).returning(c.id)
_PENDING_EVENTS = (
    sa.select(c.team, c.topic, c.only_rule, sa.func.min(c.since), sa.func.min(c.due_at))
    .where(among(c.queue, "queues"), c.kind == "event")
    .group_by(c.team, c.topic, c.only_rule)
)


def add(tx: Transaction, chunks: Iterable[tuple[Queue, Chunk]]) -> None:
    """Stores each chunk in its queue."""
    rows = [
        {
            "queue": queue.key,
            **chunk.origin._asdict(),
            **{name: getattr(chunk, name) for name in _PLAIN_FIELDS},
        }
        for queue, chunk in chunks
    ]
    insert_all(tx, backlog, rows)


def queues(tx: Transaction) -> dict[Queue, datetime]:
    """Returns the queues that are not empty, each with the due time of its first chunk."""
    return {Queue.of(key): due_at for key, due_at in tx.execute(_QUEUES)}


def front(tx: Transaction, queue: Queue, until: datetime, items: int) -> list[Chunk]:
    """Returns a queue's first chunks that are due by `until`, as many as it takes to hold that many items.

    It takes no locks.
    """
    chunks = []
    with tx.execute(_FRONT, {"queue": queue.key, "until": until, "limit": min(items, _MOST_CHUNKS)}) as rows:
        for chunk in map(_to_chunk, rows):
            chunks.append(chunk)
            if (items := items - len(chunk.items)) <= 0:
                break
    return chunks


def claim(tx: Transaction, ids: Collection[int]) -> set[int]:
    """Deletes those chunks, and returns the ids of the ones that no other worker has taken."""
    return set(tx.execute(_CLAIM, {"ids": ids}).scalars())


def unrouted_types(tx: Transaction) -> tuple[dict[str, datetime], bool]:
    """Returns since when each type has had an unrouted event, and whether the backlog holds anything."""
    rows = tx.execute(_UNROUTED_TYPES).all()
    return {event_type: since for event_type, since, _ in rows if event_type is not None}, rows[0][2]


def pending_events(tx: Transaction, of: Iterable[Queue]) -> list[PendingEvents]:
    """Says which types of event are waiting in those queues, and since when."""
    keys = [queue.key for queue in of]
    return [PendingEvents(*row) for row in tx.execute(_PENDING_EVENTS, {"queues": keys})] if keys else []


def of_team(tx: Transaction, team: str) -> list[Chunk]:
    """Returns the chunks in all of a team's queues."""
    keys = [queue.key for queue in queues(tx) if queue.team == team]
    return list(
        map(_to_chunk, tx.execute(sa.select(backlog).where(among(c.queue, "queues")), {"queues": keys}))
    )


def remove_older(tx: Transaction, before: datetime, limit: int) -> int:
    """Removes about `limit` items from each queue that were due before then, and returns how many chunks."""
    old = [each.id for queue in queues(tx) for each in front(tx, queue, before, limit)]
    return len(claim(tx, old)) if old else 0


def _to_chunk(row: Any) -> Chunk:
    values = row._mapping
    plain = {name: values[name] for name in _PLAIN_FIELDS}
    return Chunk(origin=Origin(row.kind, row.topic, row.owner), id=row.id, **plain)
