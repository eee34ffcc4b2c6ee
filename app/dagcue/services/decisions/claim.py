"""Picks the waiting decisions that are checked next."""

from dagcue.core.decisions.decision import Decision
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions
from dagcue.store.database import Transaction


def claim_checks(rt: Runtime, tx: Transaction, limit: int) -> list[Decision]:
    """Locks and returns up to `limit` waiting decisions whose check is due."""
    return decisions.claim_waiting(tx, limit)
