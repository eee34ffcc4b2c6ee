"""Keeps this process's leases alive while it works outside a transaction. See `store.leases`."""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta

from more_itertools import chunked

from dagcue.services.runtime.runtime import Runtime
from dagcue.store.database import Transaction
from dagcue.store.leases import Claim

_BATCH = 1000

# Moves the expiry of the leases that are still held in the database, and returns those.
Extend = Callable[[Transaction, Collection[Claim], datetime], set[Claim]]


class Leases:
    """The leases that this process holds on the rows of one table.

    A lease is short, so that a dead worker's work is soon taken over. A live worker keeps renewing it.
    """

    def __init__(self, rt: Runtime, extend: Extend) -> None:
        self._rt, self._extend = rt, extend
        self._expiries: dict[Claim, datetime] = {}

    def hold(self, claim: Claim, until: datetime) -> None:
        """Starts renewing a lease that has just been committed."""
        self._expiries[claim] = until

    def release(self, claim: Claim) -> None:
        """Stops renewing a lease. The caller ends it in the database by storing the work's outcome."""
        self._expiries.pop(claim, None)

    def is_held(self, claim: Claim) -> bool:
        until = self._expiries.get(claim)
        return until is not None and self._rt.db.now() < until and not self._rt.db.is_superseded

    def renew(self) -> None:
        """Extends the leases that have used a third of their time, and forgets any that were lost.

        A lease from before the clock was set back seems to have too long left, and is renewed too.
        """
        length, now = self._rt.settings.lease, self._rt.db.now()
        expiries = self._expiries.copy().items()
        self._expire_in(
            [claim for claim, until in expiries if not length * 2 / 3 <= until - now <= length], length
        )

    def give_up(self) -> None:
        """Ends every lease now, so that the next worker need not wait for them to run out."""
        self._expire_in(list(self._expiries), timedelta(0))
        self._expiries.clear()

    def _expire_in(self, claims: list[Claim], length: timedelta) -> None:
        for batch in chunked(claims, _BATCH):
            with self._rt.db.write() as tx:
                until = tx.now + length
                held = self._extend(tx, batch, until)
            for claim in batch:
                if claim not in held:
                    self.release(claim)
                elif claim in self._expiries:
                    self._expiries[claim] = until
