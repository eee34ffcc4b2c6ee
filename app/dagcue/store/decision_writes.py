"""Every statement that changes the decisions table.

Only `services.decisions.transitions` may import this module, and import-linter enforces that.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dagcue.core.decisions.barriers import ORDER_PREFIX
from dagcue.core.decisions.decision import Decision
from dagcue.core.states import State
from dagcue.store.bulk import among, insert_all, update_all
from dagcue.store.database import Query, Transaction
from dagcue.store.decision_rows import AT_ORDER_BARRIER, CHECK_SCHEDULED, changed_columns, decisions
from dagcue.store.decisions import locking
from dagcue.store.launches import QUEUE_ORDER
from dagcue.store.leases import LeasedRows

c = decisions.c

LEASES = LeasedRows(c.id, c.due_at, c.revision)

_NOW = sa.bindparam("now", type_=c.due_at.type)
# An earlier due time is kept. Otherwise a steady stream of events would put the check off for ever. So is
# that of a check which waits for the router, since each event of a backlog would wake it in vain.
_KEEPS_DUE_TIME = (c.due_at < _NOW) | c.due_since.is_not(None)
_CHECK_NOW = (
    decisions.update()
    .where(among(c.id, "ids"))
    .values(revision=c.revision + 1, due_at=sa.case((_KEEPS_DUE_TIME, c.due_at), else_=_NOW))
)
_LEASE_CHECKS = decisions.update().where(among(c.id, "ids")).values(revision=c.revision + 1, due_since=None)
_PUT_OFF_CHECKS = (
    decisions.update().where(among(c.id, "ids")).values(due_since=sa.func.coalesce(c.due_since, c.due_at))
)
_UNSENT_AMONG = sa.select(c.id).where(
    among(c.id, "ids"), c.state.in_((State.WAITING, State.READY)), c.sent_at.is_(None)
)
_RECONSIDER = (
    decisions.update()
    .where(c.id.in_(locking(_UNSENT_AMONG)))
    .values(due_at=_NOW, revision=c.revision + 1, failures=0)
)


def _waking(query: Query) -> sa.Update:
    """Builds a statement that makes the query's decisions due by `at`."""
    at = sa.bindparam("at", type_=c.due_at.type)
    # Another worker is already dealing with a locked row, and waiting for it here could deadlock.
    update = decisions.update().where(c.id.in_(query.with_for_update(skip_locked=True)))
    return update.values(due_at=sa.case((c.due_at < at, c.due_at), else_=at))


_WAKE_FIRST = _waking(sa.select(c.id).where(among(c.barrier, "barriers"), c.due_at > _NOW))
_QUEUE = sa.select(c.id).where(c.barrier == sa.bindparam("behind"), c.team == sa.bindparam("of"))
_WAKE_NEXT = _waking(_QUEUE.order_by(*QUEUE_ORDER).limit(sa.bindparam("count")))
_WAKE_NEXT_IN_ORDER = _waking(
    _QUEUE.where(sa.text(AT_ORDER_BARRIER)).order_by(c.sequence_at, c.id).limit(sa.bindparam("count"))
)
_WAKE_PUT_OFF = _waking(
    sa.select(c.id)
    .where(sa.text(CHECK_SCHEDULED), c.team == sa.bindparam("of"), c.due_since.is_not(None))
    .where(c.due_at > _NOW, c.due_at <= sa.bindparam("until"))
    .limit(sa.bindparam("count"))
)


def insert(tx: Transaction, new: Sequence[Decision]) -> list[Decision]:
    """Inserts the decisions, and returns them with their ids."""
    values = [changed_columns(None, decision) for decision in new]
    rows = insert_all(tx, decisions, values, "id", "rule", "partition", "member", "attempt")
    ids = {tuple(identity): row_id for row_id, *identity in rows}
    return [each.but(id=ids[*each.key, each.attempt]) for each in new]


def update(tx: Transaction, changes: Iterable[tuple[Decision, Decision]]) -> None:
    """Writes the columns that differ in each pair. Rows that change the same columns share a statement."""
    alike: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    for before, after in changes:
        row = changed_columns(before, after)
        alike[tuple(row)].append(row | {"key": after.id})
    for rows in alike.values():
        update_all(tx, decisions, rows)


def check_now(tx: Transaction, ids: Collection[int]) -> None:
    """Makes those decisions due, and raises their revisions."""
    tx.execute(_CHECK_NOW, {"ids": ids, "now": tx.now})


def reconsider(tx: Transaction, ids: Collection[int]) -> None:
    """Makes the unsent ones of those decisions due, raises their revisions and ends any back-off."""
    tx.execute(_RECONSIDER, {"ids": ids, "now": tx.now})


def give_to_team(tx: Transaction, ids: Collection[int], team: str) -> set[tuple[str | None, str]]:
    """Gives those decisions to that team, and returns the pairs of barrier and team that they had before."""
    before = tx.execute(locking(sa.select(c.barrier, c.team).where(among(c.id, "ids"))), {"ids": ids}).all()
    tx.execute(decisions.update().where(among(c.id, "ids")).values(team=team), {"ids": ids})
    return {(barrier, old_team) for barrier, old_team in before}


def wake_first(tx: Transaction, barriers: Iterable[str]) -> int:
    """Makes the first decision of each team's queue at those barriers due, and returns how many."""
    return tx.execute(_WAKE_FIRST, {"barriers": list(barriers), "now": tx.now, "at": tx.now}).rowcount


def wake_next(tx: Transaction, barrier: str, team: str, count: int, at: datetime | None = None) -> None:
    """Makes the first `count` decisions of one team's queue at a barrier due by `at`, or now."""
    statement = _WAKE_NEXT_IN_ORDER if barrier.startswith(ORDER_PREFIX) else _WAKE_NEXT
    tx.execute(statement, {"behind": barrier, "of": team, "count": count, "at": at or tx.now})


def lease_checks(tx: Transaction, ids: Collection[int], until: datetime) -> None:
    """Makes those decisions due at `until`, and raises their revisions."""
    tx.execute(_LEASE_CHECKS, {"ids": ids, "due_at": until})


def put_off_checks(tx: Transaction, ids: Collection[int], until: datetime) -> None:
    """Makes those decisions due at `until`, and remembers when they first came due."""
    tx.execute(_PUT_OFF_CHECKS, {"ids": ids, "due_at": until})


def wake_put_off_checks(tx: Transaction, team: str, until: datetime, count: int) -> None:
    """Makes up to `count` of a team's checks due now, of those that were put off to `until` at the latest."""
    tx.execute(_WAKE_PUT_OFF, {"of": team, "until": until, "count": count, "now": tx.now, "at": tx.now})
