"""Group commit: threads that go to the database at the same moment share one statement."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from dagcue.core.errors import ServiceUnavailable
from dagcue.store import engines

T = TypeVar("T")
R = TypeVar("R")

_LINGER_SECONDS = 0.003
# A batch that has waited this long behind a write which found the database unavailable does not try as well.
_SHARE_OUTAGE_SECONDS = 1


@dataclass
class _Batch(Generic[T, R]):
    items: list[T] = field(default_factory=list)
    results: Sequence[R] = ()
    error: BaseException | None = None
    done: threading.Event = field(default_factory=threading.Event)


class GroupCommit(Generic[T, R]):
    """Writes one batch at a time. Callers that arrive during a write form the next batch.

    The first caller of a batch writes for all of them. With `lingers`, the write after a batch of several
    items pauses briefly, so that more can join it. A caller with no competition does not wait.
    """

    def __init__(self, *, lingers: bool = True) -> None:
        self._lingers = lingers
        self._next_batch: _Batch[T, R] | None = None
        self._batch_lock = threading.Lock()
        self._write_lock = threading.Lock()
        self._last_was_shared = False
        self._last_outage: ServiceUnavailable | None = None

    @property
    def waiting(self) -> int:
        """The number of items whose write has not begun."""
        with self._batch_lock:
            return len(self._next_batch.items) if self._next_batch else 0

    def submit(self, item: T, write: Callable[[list[T]], Sequence[R]]) -> R:
        """Adds an item to the next batch, waits for that batch to be written, and returns the item's result.

        `write` returns one result for each item, in order. Only the first caller's `write` is used. If it
        raises, every caller in the batch gets the exception. They get ServiceUnavailable if the previous
        write does not end in time.
        """
        with self._batch_lock:
            if self._next_batch is None:
                self._next_batch = _Batch()
            batch = self._next_batch
            position = len(batch.items)
            batch.items.append(item)
        if position == 0:
            self._write_batch(batch, write)
            batch.done.set()
        batch.done.wait()
        if batch.error:
            raise batch.error
        return batch.results[position]

    def _write_batch(self, batch: _Batch[T, R], write: Callable[[list[T]], Sequence[R]]) -> None:
        """Waits for the previous write to end, closes the batch to new items, and writes it."""
        try:
            self._take_turn()
        except ServiceUnavailable as error:
            self._close_batch()
            batch.error = error
            return
        try:
            if self._lingers and self._last_was_shared:
                time.sleep(_LINGER_SECONDS)
            self._close_batch()
            self._last_was_shared = len(batch.items) > 1
            batch.results = write(batch.items)
        except BaseException as error:
            batch.error = error
        self._last_outage = batch.error if isinstance(batch.error, ServiceUnavailable) else None
        self._write_lock.release()

    def _take_turn(self) -> None:
        """Takes the write lock, or raises ServiceUnavailable if the previous write was stuck."""
        began = time.monotonic()
        if not self._write_lock.acquire(timeout=engines.WAIT_SECONDS):
            raise ServiceUnavailable(
                "dagcue's database cannot be used just now.", "An earlier statement has not been answered"
            )
        outage, self._last_outage = self._last_outage, None
        if outage and time.monotonic() - began > _SHARE_OUTAGE_SECONDS:
            self._write_lock.release()
            raise ServiceUnavailable(str(outage), outage.cause)

    def _close_batch(self) -> None:
        with self._batch_lock:
            self._next_batch = None
