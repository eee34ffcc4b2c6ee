"""Backfills, and how far each has got."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dagcue.core.listing import Page, Paging
from dagcue.core.states import Reason, State
from dagcue.store.columns import Instant, Json, Serial, metadata, partial_index, required
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import decisions
from dagcue.store.paging import page, within_teams
from dagcue.store.rules import rules

backfills = sa.Table(
    "backfills",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("rule", sa.Text, sa.ForeignKey("rules.name")),
    required("first", sa.Text),
    required("last", sa.Text),
    required("rerun", sa.Text),
    required("max_running", sa.Integer),
    # The partition keys to open, oldest first, and how many of them have been dealt with.
    required("partitions", Json),
    required("position", sa.Integer),
    # running, done or cancelled.
    required("state", sa.Text),
    required("created_by", sa.Text),
    required("created_at", Instant),
    sa.Column("ended_at", Instant),
    sa.Column("due_at", Instant),
    partial_index("backfills_due", "due_at", where="due_at IS NOT NULL"),
)
c = backfills.c


@dataclass(frozen=True)
class Backfill:
    id: int
    rule: str
    first: str
    last: str
    rerun: str
    max_running: int
    partitions: list[str]
    position: int
    state: str
    created_by: str
    created_at: datetime
    ended_at: datetime | None
    due_at: datetime | None


def add(tx: Transaction, **values: Any) -> Backfill:
    return Backfill(*tx.execute(backfills.insert().returning(backfills), values).one())


def get(tx: Transaction, backfill_id: int) -> Backfill | None:
    row = tx.execute(sa.select(backfills).where(c.id == backfill_id)).first()
    return Backfill(*row) if row else None


def update(tx: Transaction, backfill_id: int, **values: Any) -> Backfill:
    """The caller holds the lock of its rule."""
    return Backfill(
        *tx.execute(backfills.update().where(c.id == backfill_id).values(values).returning(backfills)).one()
    )


def listing(
    tx: Transaction, rule: str | None, teams: tuple[str, ...] | None, paging: Paging
) -> Page[Backfill]:
    query = within_teams(sa.select(backfills).join(rules, rules.c.name == c.rule), rules.c.team, teams)
    query = query.where(c.rule == rule) if rule else query
    return page(tx, query, c.id, paging, lambda row: Backfill(*row))


def running(tx: Transaction) -> list[tuple[int, str]]:
    """Ids and rules."""
    return [(row.id, row.rule) for row in tx.execute(sa.select(c.id, c.rule).where(c.due_at.is_not(None)))]


def limits(tx: Transaction, ids: Collection[int]) -> dict[int, int]:
    rows = tx.execute(sa.select(c.id, c.max_running).where(c.id.in_(ids))) if ids else ()
    return {row.id: row.max_running for row in rows}


def states(tx: Transaction, backfill_id: int) -> Counter[str]:
    """Its partitions by the state of their last attempt within it."""
    own = decisions.c
    last = sa.func.row_number().over(partition_by=own.partition, order_by=own.attempt.desc()).label("age")
    ranked = sa.select(own.state, last).where(own.backfill_id == backfill_id).subquery()
    query = sa.select(ranked.c.state, sa.func.count()).where(ranked.c.age == 1).group_by(ranked.c.state)
    return Counter({row.state: row[1] for row in tx.execute(query)})


def count_open(tx: Transaction, backfill_id: int) -> tuple[int, int]:
    """How many of its decisions are under way, and how many more merely wait for their input."""
    own = decisions.c
    # One that has been checked and found wanting must not keep the partitions after it from their turn.
    checked = own.checked_at.is_not(None) & (own.reason == Reason.CONDITION_UNMET)
    idle = (own.state == State.WAITING) & checked
    unended = own.ended_at.is_(None) | own.next_attempt_by.is_not(None)
    query = sa.select(sa.func.count().filter(~idle), sa.func.count().filter(idle))
    busy, waiting = tx.execute(query.where(own.backfill_id == backfill_id, unended)).one()
    return busy, waiting
