"""Lets threads that need the database at the same moment share one statement."""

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
    """One trip is under way at a time, and whoever comes meanwhile joins the next.

    After a trip that was shared, the next lingers for more to come. Whoever comes alone does not wait.
    """

    def __init__(self) -> None:
        self._boarding: _Batch[T, R] | None = None
        self._gate, self._road = threading.Lock(), threading.Lock()
        self._crowded = False

    def submit(self, item: T, travel: Callable[[list[T]], Sequence[R]]) -> R:
        """`travel` gives a result for each item. It is called by the first of a trip, and fails for all."""
        with self._gate:
            trip = self._boarding = self._boarding or _Batch()
            place = len(trip.items)
            trip.items.append(item)
        if place == 0:
            self._lead(trip, travel)
        trip.done.wait()
        if trip.error:
            raise trip.error
        return trip.results[place]

    def _lead(self, trip: _Batch[T, R], travel: Callable[[list[T]], Sequence[R]]) -> None:
        with self._road:
            if self._crowded:
                time.sleep(_LINGER_SECONDS)
            with self._gate:
                self._boarding = None
            self._crowded = len(trip.items) > 1
            try:
                trip.results = travel(trip.items)
            except BaseException as error:
                trip.error = error
        trip.done.set()
