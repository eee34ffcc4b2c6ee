"""What all replicas share about each Airflow: its hold, its rate, and how far its runs have been read."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dagcue.store.columns import Instant, Json, metadata, required
from dagcue.store.database import Transaction
from dagcue.store.leases import Claim, LeasedRows

airflows = sa.Table(
    "airflows",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("held_by", sa.Text),
    sa.Column("held_at", Instant),
    required("paced_until", Instant),
    # Teams, the one served longest ago first.
    required("served", Json),
)

# One worker at a time reads an Airflow's runs, under a lease.
followers = sa.Table(
    "followers",
    metadata,
    sa.Column("airflow", sa.Text, primary_key=True),
    required("due_at", Instant),
    sa.Column("leased_until", Instant),
    required("revision", sa.BigInteger),
    # By Airflow's clock.
    required("read_until", Instant),
    required("audited_at", Instant),
)


@dataclass(frozen=True)
class AirflowState:
    name: str
    held_by: str | None
    held_at: datetime | None
    paced_until: datetime
    served: list[str]

    @property
    def held(self) -> bool:
        return self.held_by is not None


@dataclass(frozen=True)
class FollowerLease:
    airflow: str
    due_at: datetime
    leased_until: datetime | None
    revision: int
    read_until: datetime
    audited_at: datetime

    @property
    def claim(self) -> Claim:
        return self.airflow, self.revision


FOLLOWER_LEASES = LeasedRows(followers.c.airflow, followers.c.leased_until, followers.c.revision)


_ONE = sa.select(airflows).where(airflows.c.name == sa.bindparam("name"))
_SET = airflows.update().where(airflows.c.name == sa.bindparam("key"))
_SOONER = (
    followers.update()
    .where(followers.c.airflow == sa.bindparam("key"), followers.c.due_at > sa.bindparam("at"))
    .values(due_at=sa.bindparam("at"))
)


def register(tx: Transaction, names: Iterable[str], read_until: datetime) -> None:
    for name in sorted(names):
        shared = AirflowState(name, None, None, tx.now, [])
        tx.execute(tx.insert(airflows).on_conflict_do_nothing(), vars(shared))
        following = FollowerLease(name, tx.now, None, 0, read_until, tx.now)
        tx.execute(tx.insert(followers).on_conflict_do_nothing(), vars(following))


def get_state(tx: Transaction, name: str) -> AirflowState:
    return AirflowState(*tx.execute(_ONE, {"name": name}).one())


def update(tx: Transaction, name: str, **values: Any) -> None:
    tx.execute(_SET, {"key": name, **values})


def follow_by(tx: Transaction, name: str, at: datetime) -> None:
    tx.execute(_SOONER, {"key": name, "at": at})


def claim_following(tx: Transaction, name: str, until: datetime) -> FollowerLease | None:
    """Leases the job of polling an Airflow, if a poll is due and no other worker is making it."""
    row = FOLLOWER_LEASES.claim(tx, name, until, followers.c.due_at <= tx.now)
    return FollowerLease(*row) if row else None


def release_following(tx: Transaction, lease: FollowerLease, **progress: datetime) -> None:
    """Ends the lease, and stores how far the poll got and when the next is due."""
    FOLLOWER_LEASES.release(tx, lease.claim, None, **progress)
