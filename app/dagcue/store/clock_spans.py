"""The stretches of time that workers have run through, which show when the clock has jumped."""

import sqlalchemy as sa

from dagcue.core.time.clock_steps import LONGEST_GAP, TOLERANCE, Span, StepBack
from dagcue.store.columns import Instant, Serial, metadata, required
from dagcue.store.database import Transaction

# A row is a stretch of time in which a worker kept reading the clock. Between two rows, dagcue was stopped or
# the clock jumped ahead.
clock_spans = sa.Table(
    "clock_spans",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("began_at", Instant),
    required("ended_at", Instant),
    # Whether the clock has been set back from this span, and the repair for that is complete.
    required("repaired", sa.Boolean),
)
c = clock_spans.c

_KEPT = 100


def record(tx: Transaction) -> None:
    """Records that the clock has shown the present time."""
    query = sa.select(c.id, c.ended_at).where(~c.repaired).order_by(c.ended_at.desc()).limit(1)
    latest = tx.execute(query).first()
    if latest and tx.now - latest.ended_at <= LONGEST_GAP:
        tx.execute(clock_spans.update().where(c.id == latest.id, c.ended_at < tx.now).values(ended_at=tx.now))
        return
    added = tx.execute(clock_spans.insert().returning(c.id), vars(Span(tx.now, tx.now))).scalar_one()
    tx.execute(clock_spans.delete().where(c.id <= added - _KEPT))


def listing(tx: Transaction) -> list[Span]:
    return [Span(*row) for row in tx.execute(sa.select(c.began_at, c.ended_at, c.repaired))]


def settle_future(tx: Transaction, step: StepBack) -> bool:
    """Records that the repair for a step back is complete. Returns False if another worker was first.

    The spans of a clock that was ahead never truly happened, and are removed.
    """
    statement = clock_spans.delete() if step.was_ahead else clock_spans.update().values(repaired=True)
    return tx.execute(statement.where(~c.repaired, c.ended_at > tx.now + TOLERANCE)).rowcount > 0
