"""Leases on rows, with fencing. Decisions, Airflow followers and channels all use this one mechanism.

A worker that must hold a row across a network call cannot keep a transaction open. It sets the row's expiry
instead, which keeps other workers away, and raises its revision. It may then write only while the revision is
still the one that it set, so a worker that was frozen past its expiry cannot undo the work of its successor.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dagcue.store.database import Transaction

# The primary key of a leased row, and the revision that the lease gave it.
Claim = tuple[Any, int]


@dataclass(frozen=True)
class LeasedRows:
    """The three columns that make a table's rows leasable."""

    key: sa.Column[Any]
    expires_at: sa.Column[Any]
    revision: sa.Column[Any]

    def claim(self, tx: Transaction, key: Any, until: datetime, *only_if: sa.ColumnElement[bool]) -> Any:
        """Leases the row and returns it. Returns None if another worker has it, or `only_if` is false."""
        is_free = self.expires_at.is_(None) | (self.expires_at <= tx.now)
        update = self.key.table.update().where(self.key == key, is_free, *only_if)
        update = update.values({self.expires_at: until, self.revision: self.revision + 1})
        return tx.execute(update.returning(self.key.table)).first()

    def extend(self, tx: Transaction, claims: Collection[Claim], until: datetime) -> set[Claim]:
        """Moves the expiry of the leases that are still held, and returns those."""
        rows = sa.select(self.key, self.revision).where(self.key.in_([key for key, _ in claims]))
        # Rows are locked in the order of their keys, as everywhere, or two workers could deadlock.
        locked = tx.execute(rows.order_by(self.key).with_for_update())
        held = {(key, revision) for key, revision in locked}.intersection(claims)
        update = self.key.table.update().where(self.key.in_([key for key, _ in held]))
        tx.execute(update.values({self.expires_at: until}))
        return held

    def release(self, tx: Transaction, claim: Claim, free_at: datetime | None, **values: Any) -> None:
        """Ends the lease and stores `values`. Does nothing if another worker has taken the row since."""
        key, revision = claim
        update = self.key.table.update().where(self.key == key, self.revision == revision)
        tx.execute(update.values({self.expires_at: free_at, self.revision: revision + 1}).values(values))
