"""Sizes batches by the time that they take, so that no transaction keeps other work waiting for long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# How long one batch should take.
SLICE_SECONDS = 0.05
# SQLite has one writer, so each of the five transactions of a launch may wait for a batch of every loop.
SQLITE_SLICE_SECONDS = 0.02
# Below this size, a batch would spend most of its time on the fixed cost of a transaction.
_SMALLEST = 10
# The size of the first batch of each kind, whose cost is not known yet.
_FIRST = 50


@dataclass
class Batch:
    """The allowance of one batch. Whoever does the work sets `done` to the number of items that it took."""

    limit: int
    # Says whether the batch has used up its time. Work whose cost varies by item asks this between items.
    is_late: Callable[[], bool]
    done: int = 0


class Pacing:
    """Learns, for each kind of batch, how many items fit in one slice of time."""

    def __init__(self, timer: Callable[[], float], slice_seconds: float) -> None:
        self._timer, self.slice_seconds = timer, slice_seconds
        self._limits: dict[str, int] = {}

    def countdown(self, seconds: float | None = None) -> Callable[[], bool]:
        """Returns a function that says whether that many seconds, or one slice, have passed since now."""
        ends_at = self._timer() + (self.slice_seconds if seconds is None else seconds)
        return lambda: self._timer() > ends_at

    def limit(self, kind: str, largest: int) -> int:
        """Returns how many items the next batch of that kind should have, up to `largest`."""
        return min(self._limits.get(kind, _FIRST), largest)

    @contextmanager
    def batch(self, kind: str, largest: int) -> Iterator[Batch]:
        """Yields the allowance for a batch of at most `largest` items, and learns from the time it takes."""
        began = self._timer()
        batch = Batch(self.limit(kind, largest), self.countdown())
        yield batch
        elapsed = self._timer() - began
        if batch.done >= batch.limit or (batch.done and elapsed > self.slice_seconds):
            fitting = batch.done * self.slice_seconds / elapsed if elapsed > 0 else largest
            self._limits[kind] = max(_SMALLEST, int(min(fitting, 2 * batch.limit)))
