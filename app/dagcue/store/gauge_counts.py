"""The counts behind the Prometheus gauges, made without reading every decision at every scrape.

Open decisions, and the ended ones among the `NEWEST`, are counted at each scrape. Older ones rarely change,
so their count is cached in a table and refreshed after `RENEW_AFTER`.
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

# The only row is the cached count of old decisions. There is none until it is needed.
census = sa.Table(
    "census",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    # The number of ended decisions in each state, among those with ids up to `through`.
    required("counts", Json),
    required("through", sa.BigInteger),
    required("counted_at", Instant),
)
d = decisions.c


def _count_ended(tx: Transaction, ids: sa.ColumnElement[bool]) -> Counter[str]:
    # Each count scans one range of the index `decisions_by_state`, and reads no row of the table.
    counts = (sa.select(sa.func.count()).where(d.state == state, ids).scalar_subquery() for state in ENDED)
    return Counter(dict(zip(ENDED, tx.execute(sa.select(*counts)).one(), strict=True)))


def ended(tx: Transaction) -> Counter[str]:
    """Counts the ended decisions by state. The old ones come from the cached count."""
    older, through = tx.execute(sa.select(census.c.counts, census.c.through)).first() or ({}, 0)
    return Counter(older) + _count_ended(tx, d.id > through)


def open_by_reason(tx: Transaction) -> dict[tuple[str, str], int]:
    """Counts the open decisions by (state, reason)."""
    query = sa.select(d.state, d.reason, sa.func.count()).where(d.state.in_(OPEN)).group_by(d.state, d.reason)
    return {(state, reason): count for state, reason, count in tx.execute(query)}


def recount(tx: Transaction) -> tuple[Counter[str], int] | None:
    """Counts the old ended decisions, and returns the `counts` and `through` to pass to `save_counts`.

    Returns None if the cached count is still fresh, or if there are too few decisions to need one.
    """
    counted_at = tx.execute(sa.select(census.c.counted_at)).scalar()
    through = (tx.execute(sa.select(sa.func.max(d.id))).scalar() or 0) - NEWEST
    if through <= 0 or (counted_at and tx.now - counted_at < RENEW_AFTER):
        return None
    return _count_ended(tx, d.id <= through), through


def save_counts(tx: Transaction, counts: Counter[str], through: int) -> None:
    """Replaces the cached count."""
    values = {"counts": dict(counts), "through": through, "counted_at": tx.now}
    insert = tx.insert(census).values(name="decisions", **values)
    tx.execute(insert.on_conflict_do_update(index_elements=[census.c.name], set_=values))


def oldest_undelivered(tx: Transaction) -> datetime | None:
    """Returns when the oldest alert that has a pending delivery was raised."""
    first = sa.select(sa.func.min(deliveries.c.alert)).where(deliveries.c.due_at.is_not(None))
    return tx.execute(sa.select(alerts.c.at).where(alerts.c.id == first.scalar_subquery())).scalar()


def next_tick(tx: Transaction) -> datetime | None:
    """Returns the earliest next tick of any rule that is not paused."""
    c = rules.c
    query = sa.select(c.next_tick_at).where(c.paused_at.is_(None), c.next_tick_at.is_not(None))
    return tx.execute(query.order_by(c.next_tick_at).limit(1)).scalar()
