"""The work that an edit of a rule leaves to be done in steps, because it grows with the rule's history."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from dagcue.store.bulk import among, insert_all, update_all
from dagcue.store.columns import Instant, Json, Serial, metadata, required
from dagcue.store.database import Transaction

# A row is one `FollowUp`. Whoever changes it holds the lock of its rule.
follow_ups = sa.Table(
    "follow_ups",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("rule", sa.Text, sa.ForeignKey("rules.name")),
    required("team", sa.Text),
    required("kind", sa.Text),
    sa.Column("detail", Json),
    sa.Column("cursor", Json),
    required("due_at", Instant),
    required("failures", sa.Integer),
    sa.Index("follow_ups_due", "due_at"),
    sa.Index("follow_ups_by_rule", "rule"),
    # A worker reads a row before it takes the lock, so an id must never be used again.
    sqlite_autoincrement=True,
)
c = follow_ups.c


class Kind(StrEnum):
    # Has the rule's unsent decisions checked or admitted again.
    RECONSIDER = "reconsider"
    # Cancels a deleted rule's unsent decisions. The detail is their message.
    WITHDRAW = "withdraw"
    # Gives the rule's decisions and alerts to its new team.
    MOVE = "move"
    # Brings deadline timers and watches up to date. The detail is the rule as it was before.
    RETIME = "retime"
    # Works out the filters of subscriptions that were stored without them.
    SUBSCRIBE = "subscribe"
    # Matches stored events to the rule. The detail is the event types that its team was granted.
    REINDEX = "reindex"
    # Does the same, and also removes the matches that a changed calendar no longer gives.
    REPLACE = "replace"


# These kinds evaluate expressions, so most of their work is done with no lock held.
INDEXING = (Kind.REINDEX, Kind.REPLACE)
OTHERS = tuple(kind for kind in Kind if kind not in INDEXING)


@dataclass(frozen=True)
class FollowUp:
    """One piece of work that an edit has left."""

    rule: str
    team: str
    kind: Kind
    detail: Any
    # How far it has got, or None before its first step.
    cursor: Any
    due_at: datetime
    failures: int = 0
    # This is zero until it is stored.
    id: int = 0


_ALL = sa.select(c.rule, c.team, c.kind, c.detail, c.cursor, c.due_at, c.failures, c.id)


def _fetch(tx: Transaction, query: sa.Executable, **values: Any) -> list[FollowUp]:
    return [FollowUp(rule, team, Kind(kind), *rest) for rule, team, kind, *rest in tx.execute(query, values)]


def add(tx: Transaction, new: Sequence[FollowUp]) -> None:
    rows = [{name: value for name, value in vars(each).items() if name != "id"} for each in new]
    insert_all(tx, follow_ups, rows)


def due(
    tx: Transaction, kinds: Iterable[Kind], limit: int, team: str | None, rules: Collection[str] | None
) -> list[FollowUp]:
    """Returns follow-ups that are due, the longest waiting first, of that team and those rules if given."""
    query = _ALL.where(among(c.kind, "kinds"), c.due_at <= tx.now).order_by(c.due_at, c.id).limit(limit)
    if team is not None:
        query = query.where(c.team == team)
    if rules is not None:
        query = query.where(among(c.rule, "rules"))
    return _fetch(tx, query, kinds=[str(each) for each in kinds], rules=rules or ())


def teams_due(tx: Transaction, kinds: Iterable[Kind]) -> list[str]:
    query = sa.select(c.team).where(c.kind.in_(kinds), c.due_at <= tx.now).distinct()
    return list(tx.execute(query).scalars())


def of_rules(tx: Transaction, rules: Collection[str]) -> list[FollowUp]:
    """Returns all the follow-ups of those rules, oldest first."""
    return _fetch(tx, _ALL.where(among(c.rule, "rules")).order_by(c.id), rules=rules) if rules else []


def update(tx: Transaction, changed: Sequence[FollowUp]) -> None:
    """Stores how far the follow-ups have got, and when they go on."""
    rows = [
        {"key": each.id, "cursor": each.cursor, "due_at": each.due_at, "failures": each.failures}
        for each in changed
    ]
    if rows:
        update_all(tx, follow_ups, rows)


def remove(tx: Transaction, ids: Collection[int]) -> None:
    if ids:
        tx.execute(follow_ups.delete().where(among(c.id, "ids")), {"ids": ids})
