"""Works through items that are already in memory, with the bounds and the isolation of `run_batch`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from dagcue.services.runtime.batches import run_batch
from dagcue.services.runtime.runtime import Runtime
from dagcue.store.database import Lock, Transaction

T = TypeVar("T")

_LARGEST = 500


def run_each(
    rt: Runtime,
    kind: str,
    items: Sequence[T],
    work: Callable[[Transaction, Sequence[T]], object],
    set_aside: Callable[[Transaction, T], object],
    lock: Lock | None = None,
) -> None:
    """Calls `run_batch` until each item has been worked on or set aside."""
    remaining = list(items)
    batch: list[T] = []

    def take(_: Transaction, limit: int) -> list[T]:
        batch[:] = remaining[:limit]
        return batch

    while remaining:
        run_batch(rt, kind, _LARGEST, take, work, set_aside, lock)
        del remaining[: len(batch)]
