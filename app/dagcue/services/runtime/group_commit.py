"""Group commit: threads that write to the database at the same moment share one statement."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_LINGER_SECONDS = 0.003


@dataclass
class _Batch(Generic[T, R]):
    items: list[T] = field(default_factory=list)
    results: Sequence[R] = ()
    error: BaseException | None = None
    done: threading.Event = field(default_factory=threading.Event)


class GroupCommit(Generic[T, R]):
    """Writes one batch at a time. Callers that arrive during a write form the next batch.

    The first caller of a batch writes for all of them. After a batch of several items the next write lingers
    briefly, so that more can join it. A caller with no competition does not wait.
    """

    def __init__(self) -> None:
        self._next_batch: _Batch[T, R] | None = None
        self._batch_lock = threading.Lock()
        self._write_lock = threading.Lock()
        self._last_was_shared = False

    @property
    def waiting(self) -> int:
        """The number of items whose write has not begun."""
        with self._batch_lock:
            return len(self._next_batch.items) if self._next_batch else 0

    def submit(self, item: T, write: Callable[[list[T]], Sequence[R]]) -> R:
        """Adds an item to the next batch, waits for that batch to be written, and returns the item's result.

        `write` returns one result for each item, in order. Only the first caller's `write` is used. If it
        raises, every caller in the batch gets the exception.
        """
        with self._batch_lock:
            if self._next_batch is None:
                self._next_batch = _Batch()
            batch = self._next_batch
            position = len(batch.items)
            batch.items.append(item)
        if position == 0:
            self._write_batch(batch, write)
        batch.done.wait()
        if batch.error:
            raise batch.error
        return batch.results[position]

    def _write_batch(self, batch: _Batch[T, R], write: Callable[[list[T]], Sequence[R]]) -> None:
        """Waits for the previous write to end, closes the batch to new items, and writes it."""
        with self._write_lock:
            if self._last_was_shared:
                time.sleep(_LINGER_SECONDS)
            with self._batch_lock:
                self._next_batch = None
            self._last_was_shared = len(batch.items) > 1
            try:
                batch.results = write(batch.items)
            except BaseException as error:
                batch.error = error
        batch.done.set()
