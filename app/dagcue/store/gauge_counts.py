"""What the gauges count, without reading every decision at every scrape.

Open decisions, and the newest of the ended ones, are counted when asked. The older ones hardly change, so
their count is stored and renewed now and then.
"""

from collections import Counter
from datetime import datetime, timedelta

import sqlalchemy as sa

from dagcue.core.states import ENDED, OPEN
from dagcue.store.alerts import alerts
from dagcue.store.columns import Instant, Json, metadata, required
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import decisions
from dagcue.store.outbox import deliveries
from dagcue.store.rules import rules

NEWEST = 20_000
RENEW_AFTER = timedelta(minutes=15)

# It has one row at most.
census = sa.Table(
    "census",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    # By state, the ended decisions with ids up to `through`.
    required("counts", Json),
    required("through", sa.BigInteger),
    required("counted_at", Instant),
)
d = decisions.c


def _ended(tx: Transaction, ids: sa.ColumnElement[bool]) -> Counter[str]:
    # One range of `decisions_by_state` for each state, which needs no row of the table.
    each = (sa.select(sa.func.count()).where(d.state == state, ids).scalar_subquery() for state in ENDED)
    return Counter(dict(zip(ENDED, tx.execute(sa.select(*each)).one(), strict=True)))


def ended(tx: Transaction) -> Counter[str]:
    older, through = tx.execute(sa.select(census.c.counts, census.c.through)).first() or ({}, 0)
    return Counter(older) + _ended(tx, d.id > through)


def open_by_reason(tx: Transaction) -> dict[tuple[str, str], int]:
    query = sa.select(d.state, d.reason, sa.func.count()).where(d.state.in_(OPEN)).group_by(d.state, d.reason)
    return {(state, reason): count for state, reason, count in tx.execute(query)}


def recount(tx: Transaction) -> tuple[Counter[str], int] | None:
    """What to `keep`, or None if the stored count is fresh or none is needed."""
    counted_at = tx.execute(sa.select(census.c.counted_at)).scalar()
    through = (tx.execute(sa.select(sa.func.max(d.id))).scalar() or 0) - NEWEST
    if through <= 0 or (counted_at and tx.now - counted_at < RENEW_AFTER):
        return None
    return _ended(tx, d.id <= through), through


def keep(tx: Transaction, counts: Counter[str], through: int) -> None:
    values = {"counts": dict(counts), "through": through, "counted_at": tx.now}
    insert = tx.insert(census).values(name="decisions", **values)
    tx.execute(insert.on_conflict_do_update(index_elements=[census.c.name], set_=values))


def oldest_undelivered(tx: Transaction) -> datetime | None:
    """When the oldest alert that some channel still lacks was raised."""
    first = sa.select(sa.func.min(deliveries.c.alert)).where(deliveries.c.due_at.is_not(None))
    return tx.execute(sa.select(alerts.c.at).where(alerts.c.id == first.scalar_subquery())).scalar()


def next_tick(tx: Transaction) -> datetime | None:
    """The earliest of any rule."""
    c = rules.c
    query = sa.select(c.next_tick_at).where(c.paused_at.is_(None), c.next_tick_at.is_not(None))
    return tx.execute(query.order_by(c.next_tick_at).limit(1)).scalar()
