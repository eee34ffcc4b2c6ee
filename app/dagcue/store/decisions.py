"""Finds and locks decisions. `decision_writes` has the statements that change them."""

import math
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from more_itertools import map_reduce

from dagcue.core.decisions.decision import Decision, Key
from dagcue.core.states import State
from dagcue.store.bulk import among
from dagcue.store.database import Query, Transaction
from dagcue.store.decision_rows import UNSETTLED, decision_from_row, decisions
from dagcue.store.rules import rules

c = decisions.c


def locking(query: Query) -> Query:
    """Makes a query lock its decisions in the order of their ids.

    Every wait for several decisions must use this order, or two transactions could deadlock.
    """
    return query.order_by(c.id).with_for_update()


def fetch(tx: Transaction, query: Query, **values: Any) -> list[Decision]:
    """Runs a query that selects whole rows of the decisions table, with `values` as its parameters."""
    return list(map(decision_from_row, tx.execute(query, values).all()))


_BY_ID = sa.select(decisions).where(among(c.id, "ids"))
_BY_ID_LOCKED = locking(_BY_ID)
# Only `team` and `due_at` can change in a decision that is in use without raising its revision.
_UNFENCED_LOCKED = _BY_ID_LOCKED.with_only_columns(c.id, c.revision, c.team, c.due_at)
_LATEST = sa.select(decisions).where(
    among(c.rule, "rules"), among(c.partition, "keys"), among(c.member, "members"), c.latest
)
_LATEST_LOCKED = locking(_LATEST)
_UNLAUNCHED = c.state.in_((State.WAITING, State.READY))
_DUE_BEFORE = sa.select(decisions).where(_UNLAUNCHED, c.due_at < sa.bindparam("before"))
_STATES_LOCKED = locking(_LATEST.with_only_columns(c.id, c.state, c.rule, c.partition, c.member))


def by_id(tx: Transaction, ids: Iterable[int], *, lock: bool = False) -> dict[int, Decision]:
    """Returns those decisions by id. With `lock`, it waits for their locks."""
    wanted = list(ids)
    found = fetch(tx, _BY_ID_LOCKED if lock else _BY_ID, ids=wanted) if wanted else []
    return {decision.id: decision for decision in found}


def lock_again(tx: Transaction, earlier: Iterable[Decision]) -> dict[int, Decision]:
    """Locks decisions that were read earlier, and returns their current state by id.

    To save work, it loads the whole row only where the revision has changed.
    """
    known = {each.id: each for each in earlier}
    rows = tx.execute(_UNFENCED_LOCKED, {"ids": list(known)}).all()
    changed = by_id(tx, (row_id for row_id, revision, *_ in rows if revision != known[row_id].revision))
    return {
        row_id: changed.get(row_id) or known[row_id].but(team=team, due_at=due_at)
        for row_id, _, team, due_at in rows
    }


def latest(tx: Transaction, keys: Collection[Key], *, lock: bool = False) -> dict[Key, Decision]:
    """Returns the latest attempt of each key that has one.

    The result may also hold other combinations of the same rules, partitions and members.
    """
    query = _LATEST_LOCKED if lock else _LATEST
    return {each.key: each for values in group_keys(keys) for each in fetch(tx, query, **values)}


def lock_latest(tx: Transaction, keys: Collection[Key]) -> dict[Key, tuple[int, State]]:
    """Locks the latest attempt of each key, and returns only its id and state."""
    return {
        key: (row_id, State(state))
        for values in group_keys(keys)
        for row_id, state, *identity in tx.execute(_STATES_LOCKED, values)
        if (key := Key(*identity)) in keys
    }


def group_keys(keys: Collection[Key], by: int = 0) -> Iterator[dict[str, list[str]]]:
    """Groups keys into lists of `rules`, `keys` and `members`, each group for one statement.

    A statement matches every combination of its lists. If that would be far more than were asked for, the
    keys are split by their field at position `by`, and then by the next.
    """
    if not keys:
        return
    columns = [list(set(column)) for column in zip(*keys, strict=True)]
    if math.prod(map(len, columns)) <= max(4 * len(keys), 400):
        yield dict(zip(("rules", "keys", "members"), columns, strict=True))
        return
    for group in map_reduce(sorted(keys), itemgetter(by)).values():
        yield from group_keys(group, by + 1)


def attempt(tx: Transaction, key: Key, number: int) -> Decision | None:
    """Returns the attempt with that number, if there is one."""
    query = sa.select(decisions).where(
        c.rule == key.rule, c.partition == key.partition, c.member == key.member
    )
    return next(iter(fetch(tx, query.where(c.attempt == number))), None)


def exist_for(tx: Transaction, rule: str) -> bool:
    """Tells whether a rule has any decision."""
    return tx.execute(sa.select(c.id).where(c.rule == rule).limit(1)).first() is not None


def opened_among(tx: Transaction, rule: str, partitions: list[str]) -> set[str]:
    """Returns those of the partitions for which a rule has a decision."""
    query = sa.select(c.partition).distinct().where(c.rule == rule, among(c.partition, "partitions"))
    return set(tx.execute(query, {"partitions": partitions}).scalars())


def unlaunched_due_before(tx: Transaction, before: datetime) -> list[Decision]:
    """Returns all the waiting and ready decisions that come due before that time."""
    return fetch(tx, _DUE_BEFORE, before=before)


def with_next_attempt_due(tx: Transaction, limit: int) -> list[tuple[int, str]]:
    """Returns the id and the rule of ended decisions whose next attempt is due.

    It takes no locks, because the rules must be locked first.
    """
    query = sa.select(c.id, c.rule).where(
        c.next_attempt_by.is_not(None), c.due_at <= tx.now, c.ended_at.is_not(None)
    )
    return [(row.id, row.rule) for row in tx.execute(query.order_by(c.due_at).limit(limit))]


def pending_in_backfill(tx: Transaction, backfill: int, limit: int) -> list[Decision]:
    """Locks and returns up to `limit` of a backfill's decisions that are unsent or await a next attempt."""
    pending = (_UNLAUNCHED & c.slot.is_(None)) | c.next_attempt_by.is_not(None)
    query = sa.select(decisions).where(c.backfill_id == backfill, pending)
    return fetch(tx, locking(query).limit(limit))


def unlaunched_after(
    tx: Transaction, rule: str, cursor: list[Any] | None, limit: int
) -> tuple[list[int], list[Any] | None]:
    """Returns the ids of a page of a rule's waiting and ready decisions.

    With them comes the cursor of the next page, as JSON, or None if this is the last.
    """
    query = sa.select(c.sequence_at, c.id).where(c.rule == rule, sa.text(UNSETTLED), _UNLAUNCHED)
    if cursor:
        at, row_id = datetime.fromisoformat(cursor[0]), cursor[1]
        query = query.where(c.sequence_at >= at, (c.sequence_at > at) | (c.id > row_id))
    rows = tx.execute(query.order_by(c.sequence_at, c.id).limit(limit)).all()
    following = [rows[-1].sequence_at.isoformat(), rows[-1].id] if len(rows) == limit else None
    return [row.id for row in rows], following


def rules_with_unlaunched(tx: Transaction, names: Collection[str]) -> set[str]:
    """Returns those of the rules that have a waiting or a ready decision."""
    has_one = sa.exists().where(c.rule == rules.c.name, sa.text(UNSETTLED), _UNLAUNCHED)
    query = sa.select(rules.c.name).where(among(rules.c.name, "names"), has_one)
    return set(tx.execute(query, {"names": names}).scalars()) if names else set()


def owing_next_attempt(tx: Transaction, rule: str, limit: int) -> list[int]:
    """Returns the ids of up to `limit` of a rule's decisions that another attempt is to follow."""
    query = sa.select(c.id).where(c.rule == rule, c.next_attempt_by.is_not(None))
    return list(tx.execute(query.limit(limit)).scalars())


def newest_before(tx: Transaction, rule: str, before_id: int | None, limit: int) -> list[int]:
    """Returns the ids of a page of a rule's decisions, the newest first."""
    query = sa.select(c.id).where(c.rule == rule).order_by(c.id.desc()).limit(limit)
    return list(tx.execute(query.where(c.id < before_id) if before_id else query).scalars())


def opened_until(tx: Transaction, rule: str) -> datetime | None:
    """Returns the end of the latest partition that a rule has opened, if it has one with an end."""
    query = sa.select(c.ends_at).where(c.rule == rule).order_by(c.sequence_at.desc()).limit(1)
    return tx.execute(query).scalar()
