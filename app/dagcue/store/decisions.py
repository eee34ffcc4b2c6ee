"""Finds, locks and claims decisions. `decision_writes` has the statements that change them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from dagcue.core.decisions.decision import Decision
from dagcue.core.listing import DecisionFilter, Page, Paging
from dagcue.core.states import State
from dagcue.store.bulk import among
from dagcue.store.database import Query, Transaction
from dagcue.store.decision_rows import decisions, row_decision
from dagcue.store.events import OLDEST_UNROUTED
from dagcue.store.paging import page, within_teams

c = decisions.c
Key = tuple[str, str]


def locking(query: Query) -> Query:
    """In the order of ids, as every wait for several decisions must be, or two could wait on each other."""
    return query.order_by(c.id).with_for_update()


def fetch(tx: Transaction, query: Query, **values: Any) -> list[Decision]:
    return list(map(row_decision, tx.execute(query, values).all()))


_BY_ID = sa.select(decisions).where(among(c.id, "ids"))
_BY_ID_LOCKED = locking(_BY_ID)
# A write of anything else to a decision in use raises its revision.
_UNFENCED_LOCKED = _BY_ID_LOCKED.with_only_columns(c.id, c.revision, c.team, c.due_at)
_LATEST = sa.select(decisions).where(among(c.rule, "rules"), among(c.partition, "keys"), c.latest)
_LATEST_LOCKED = locking(_LATEST)
# A check waits for the events that were acknowledged before it came due, so that "events that came first
# count" holds even for a guard, and after a restart with a backlog.
_DUE = (
    sa.select(decisions)
    .where(c.state == State.WAITING, c.due_at <= sa.bindparam("now"))
    .where(sa.func.coalesce(c.due_at < OLDEST_UNROUTED, sa.true()))
    .order_by(c.due_at)
    .limit(sa.bindparam("limit"))
    .with_for_update(of=decisions, skip_locked=True)
)
_STATES_LOCKED = locking(_LATEST.with_only_columns(c.rule, c.partition, c.id, c.state))


def by_id(tx: Transaction, ids: Iterable[int], *, lock: bool = False) -> dict[int, Decision]:
    wanted = list(ids)
    found = fetch(tx, _BY_ID_LOCKED if lock else _BY_ID, ids=wanted) if wanted else []
    return {decision.id: decision for decision in found}


def lock_again(tx: Transaction, earlier: Iterable[Decision]) -> dict[int, Decision]:
    """`by_id` with a lock, for decisions that were read before. Only those that have changed are loaded."""
    known = {each.id: each for each in earlier}
    rows = tx.execute(_UNFENCED_LOCKED, {"ids": list(known)}).all()
    changed = by_id(tx, (key for key, revision, *_ in rows if revision != known[key].revision))
    return {
        key: changed.get(key) or known[key].but(team=team, due_at=due_at) for key, _, team, due_at in rows
    }


def latest(tx: Transaction, keys: Collection[Key], *, lock: bool = False) -> dict[Key, Decision]:
    """The latest attempt of each (rule, partition key) that has one."""
    found: dict[Key, Decision] = {}
    for rules, partitions in _rectangles(keys):
        for decision in fetch(tx, _LATEST_LOCKED if lock else _LATEST, rules=rules, keys=partitions):
            found[decision.rule, decision.partition.key] = decision
    return found


def lock_latest(tx: Transaction, keys: Collection[Key]) -> dict[Key, tuple[int, State]]:
    """`latest`, for whoever needs only the id and the state."""
    return {
        (rule, key): (row_id, State(state))
        for rules, partitions in _rectangles(keys)
        for rule, key, row_id, state in tx.execute(_STATES_LOCKED, {"rules": rules, "keys": partitions})
        if (rule, key) in keys
    }


def _rectangles(keys: Collection[Key]) -> Iterable[tuple[list[str], list[str]]]:
    """Lists of rules and of partitions that cover the pairs, in one statement where that is not wasteful."""
    rules, partitions = {rule for rule, _ in keys}, {key for _, key in keys}
    if len(rules) * len(partitions) <= max(4 * len(keys), 400):
        return [(list(rules), list(partitions))] if keys else []
    by_rule: dict[str, list[str]] = defaultdict(list)
    for rule, key in sorted(keys):
        by_rule[rule].append(key)
    return [([rule], own) for rule, own in by_rule.items()]


def attempt(tx: Transaction, rule: str, key: str, number: int) -> Decision | None:
    query = sa.select(decisions).where(c.rule == rule, c.partition == key, c.attempt == number)
    return next(iter(fetch(tx, query)), None)


def exist_for(tx: Transaction, rule: str) -> bool:
    return tx.execute(sa.select(c.id).where(c.rule == rule).limit(1)).first() is not None


def listing(
    tx: Transaction, wanted: DecisionFilter, teams: tuple[str, ...] | None, paging: Paging
) -> Page[Decision]:
    query = within_teams(sa.select(decisions), c.team, teams)
    equal = (c.rule, wanted.rule), (c.partition, wanted.partition), (c.team, wanted.team)
    query = query.where(*(column == value for column, value in equal if value is not None))
    if wanted.backfill is not None:
        query = query.where(c.backfill_id == wanted.backfill)
    if wanted.states:
        query = query.where(c.state.in_(wanted.states))
    return page(tx, query, c.id, paging, row_decision)


def claim_waiting(tx: Transaction, limit: int) -> list[Decision]:
    return fetch(tx, _DUE, now=tx.now, limit=limit)


def with_next_attempt_due(tx: Transaction, limit: int) -> list[tuple[int, str]]:
    """Ids and rules. Not locked, because their rules must be locked first."""
    query = sa.select(c.id, c.rule).where(
        c.next_attempt_by.is_not(None), c.due_at <= tx.now, c.ended_at.is_not(None)
    )
    return [(row.id, row.rule) for row in tx.execute(query.limit(limit))]


def pending(tx: Transaction, *, rule: str | None = None, backfill: int | None = None) -> list[Decision]:
    """Locks those that have not launched, or that owe another attempt."""
    owner = c.rule == rule if backfill is None else c.backfill_id == backfill
    unlaunched = c.state.in_((State.WAITING, State.READY)) | c.next_attempt_by.is_not(None)
    return fetch(tx, locking(sa.select(decisions).where(owner, unlaunched)))
