"""What each channel is owed, and whose turn it is to send it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dagcue.core.alerts.alert import DeliveryState
from dagcue.store.columns import Instant, metadata, partial_index, required
from dagcue.store.database import Transaction
from dagcue.store.leases import Claim, LeasedRows

deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("alert", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("channel", sa.Text, primary_key=True),
    required("state", sa.Text),
    # Where a `notify` entry has one of its own.
    sa.Column("message", sa.Text),
    required("attempts", sa.Integer),
    sa.Column("last_error", sa.Text),
    # Set while it is pending.
    sa.Column("due_at", Instant),
    sa.Column("delivered_at", Instant),
    partial_index("deliveries_due", "channel", "due_at", where="due_at IS NOT NULL"),
)

# One worker at a time sends to a channel, so that a digest takes in all that is due on every replica.
# Storing an alert never touches this table, so a launch cannot wait on a sender.
channels = sa.Table(
    "channels",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    # The end of a lease, of a back-off, or of the pause between two digests.
    required("free_at", Instant),
    # The fencing token.
    required("revision", sa.BigInteger),
    required("failures", sa.Integer),
    sa.Column("last_error", sa.Text),
    # The instant up to which its messages have used their allowance.
    required("paced_until", Instant),
)
d, ch = deliveries.c, channels.c


@dataclass(frozen=True)
class Delivery:
    alert: int
    channel: str
    state: DeliveryState = DeliveryState.PENDING
    message: str | None = None
    attempts: int = 0
    last_error: str | None = None
    due_at: datetime | None = None
    delivered_at: datetime | None = None


@dataclass(frozen=True)
class ChannelLease:
    """A channel's row, as the worker that claimed it saw it."""

    name: str
    free_at: datetime
    revision: int
    failures: int
    last_error: str | None
    paced_until: datetime

    @property
    def claim(self) -> Claim:
        return self.name, self.revision


CHANNEL_LEASES = LeasedRows(ch.name, ch.free_at, ch.revision)


_FIRST_DUE = (
    sa.select(d.due_at)
    .where(d.channel == ch.name, d.due_at.is_not(None))
    .order_by(d.due_at)
    .limit(1)
    .correlate(channels)
    .scalar_subquery()
)
_OURS = ch.name.in_(sa.bindparam("channels", expanding=True))
# For the agenda. A channel that is owed nothing gives NULL.
NEXT_DUE = (
    sa.select(sa.func.min(sa.case((ch.free_at > _FIRST_DUE, ch.free_at), else_=_FIRST_DUE)))
    .select_from(channels)
    .where(_OURS)
    .scalar_subquery()
)
_READY = sa.select(ch.name).where(
    _OURS, ch.free_at <= sa.bindparam("now"), sa.bindparam("now", type_=Instant) >= _FIRST_DUE
)
_SET = deliveries.update().where(
    d.alert == sa.bindparam("key"), d.channel == sa.bindparam("to"), d.due_at.is_not(None)
)


def _delivery(row: Any) -> Delivery:
    return Delivery(row.alert, row.channel, DeliveryState(row.state), *row[3 : len(d)])


def register(tx: Transaction, names: Iterable[str]) -> None:
    for name in sorted(names):
        tx.execute(
            tx.insert(channels).on_conflict_do_nothing(), vars(ChannelLease(name, tx.now, 0, 0, None, tx.now))
        )


def add(tx: Transaction, new: Sequence[Delivery]) -> None:
    tx.execute(deliveries.insert(), list(map(vars, new)))


def of_alerts(tx: Transaction, ids: Collection[int]) -> dict[int, list[Delivery]]:
    """One that waits behind a channel's outage shows that outage as its own."""
    query = sa.select(deliveries, ch.last_error.label("outage"), ch.free_at)
    query = query.outerjoin(channels, ch.name == d.channel).where(d.alert.in_(ids)).order_by(d.channel)
    found: dict[int, list[Delivery]] = defaultdict(list)
    for row in tx.execute(query) if ids else ():
        it = _delivery(row)
        if it.due_at and row.outage:
            it = replace(it, last_error=row.outage, due_at=max(it.due_at, row.free_at))
        found[it.alert].append(it)
    return found


def ready(tx: Transaction, names: Collection[str]) -> list[str]:
    """Those that are owed something, and are free."""
    return list(tx.execute(_READY, {"channels": list(names), "now": tx.now}).scalars())


def claim(tx: Transaction, name: str, until: datetime) -> ChannelLease | None:
    """Leases a channel, unless another worker has it or it is backing off."""
    row = CHANNEL_LEASES.claim(tx, name, until)
    return ChannelLease(*row) if row else None


def release(tx: Transaction, lease: ChannelLease) -> None:
    """Stores `lease`, unless its lease ran out and another worker has the channel."""
    health = {"failures": lease.failures, "last_error": lease.last_error, "paced_until": lease.paced_until}
    CHANNEL_LEASES.release(tx, lease.claim, lease.free_at, **health)


def due(tx: Transaction, name: str, limit: int) -> list[Delivery]:
    query = sa.select(deliveries).where(d.channel == name, d.due_at <= tx.now)
    return list(map(_delivery, tx.execute(query.order_by(d.due_at, d.alert).limit(limit))))


def update(tx: Transaction, changed: Sequence[Delivery]) -> None:
    """One that is no longer pending stays as it is."""
    names = ("state", "attempts", "last_error", "due_at", "delivered_at")
    if rows := [
        {"key": it.alert, "to": it.channel} | {name: getattr(it, name) for name in names} for it in changed
    ]:
        tx.execute(_SET, rows)


def abandon_strays(tx: Transaction, names: Collection[str], before: datetime, why: str) -> None:
    """Gives up on what has been due since before then to a channel that is not among `names`."""
    strays = deliveries.update().where(d.channel.not_in(names), d.due_at < before)
    tx.execute(strays.values(state=DeliveryState.ABANDONED, due_at=None, last_error=why))
