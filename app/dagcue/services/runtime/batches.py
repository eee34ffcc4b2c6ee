"""Runs one batch of a work queue, so that it is short and so that one bad item cannot stop the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import structlog

from dagcue.core.errors import ServiceUnavailable
from dagcue.services.runtime.runtime import Runtime
from dagcue.store.database import Lock, Transaction, is_outage

log = structlog.get_logger()

T = TypeVar("T")


def run_batch(
    rt: Runtime,
    kind: str,
    largest: int,
    claim: Callable[[Transaction, int], Sequence[T]],
    work: Callable[[Transaction, Sequence[T]], object],
    set_aside: Callable[[Transaction, T], object],
    lock: Lock | None = None,
) -> bool:
    """Claims as many items as `Pacing` allows, and works on them in one transaction.

    If `work` raises, the transaction is rolled back and made again with one item at a time. Each item that
    raises then is logged and given to `set_aside`, which must postpone it and store a reason that users can
    see. `work` must therefore change nothing outside the database, except through `tx.after_commit`.

    Returns whether more may be waiting.
    """

    def attempt(tx: Transaction, singly: bool) -> bool:
        # The time spent waiting for the lock is not the batch's own, so the measurement starts after it.
        with rt.pacing.batch(kind, largest) as batch:
            items = claim(tx, batch.limit)
            if singly:
                work_singly(tx, kind, items, work, set_aside)
            elif items:
                work(tx, items)
            batch.done = len(items)
        return batch.done >= batch.limit

    return write_or_split(rt, kind, attempt, lock)


def write_or_split(
    rt: Runtime,
    kind: str,
    body: Callable[[Transaction, bool], T],
    lock: Lock | None = None,
    *,
    shared: bool = False,
) -> T:
    """Calls `body` in a transaction. If it raises, calls it in another and tells it to take items singly."""
    try:
        with rt.db.write(lock, shared=shared, queue=True) as tx:
            return body(tx, False)
    except ServiceUnavailable:
        raise
    except Exception:
        log.warning("batch_split", kind=kind)
    with rt.db.write(lock, shared=shared, queue=True) as tx:
        return body(tx, True)


def work_singly(
    tx: Transaction,
    kind: str,
    items: Sequence[T],
    work: Callable[[Transaction, Sequence[T]], object],
    set_aside: Callable[[Transaction, T], object],
) -> None:
    """Works on each item alone. One that raises has its changes undone, and is logged and set aside."""
    for item in items:
        if not try_alone(tx, kind, partial(work, tx, [item])):
            set_aside(tx, item)


def try_alone(tx: Transaction, kind: str, action: Callable[[], object]) -> bool:
    """Calls the action, and returns whether it succeeded. If not, its changes are undone and logged.

    An outage of the database is not the action's fault, and is raised.
    """
    try:
        with tx.savepoint():
            action()
    except Exception as error:
        if is_outage(error):
            raise
        log.exception(f"{kind}_failed")
        return False
    return True
