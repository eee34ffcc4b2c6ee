"""Tracks the checks whose sources are being read, and hands them back once they have their answers."""

import threading
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.evaluate import CheckInput
from dagcue.core.rules.stored import StoredRule
from dagcue.services.runtime.runtime import Runtime
from dagcue.store.wakeups import Work


@dataclass(eq=False)
class Reading:
    """A check whose sources are being read."""

    # Its decision is the one that this worker last stored.
    input: CheckInput
    stored: StoredRule
    # The answers that it had before these reads.
    answers: Mapping[Hashable, Any]
    reads: tuple[Hashable, ...]
    began_at: datetime
    # Whether input came during earlier reads of the same check.
    overtaken: bool = False
    futures: dict[Hashable, Future[Any]] = field(default_factory=dict)

    @property
    def decision(self) -> Decision:
        return self.input.decision

    def of(self, decision: Decision) -> "Reading":
        """Returns the same reads, not yet begun, for the decision as it is now stored."""
        check = replace(self.input, decision=decision)
        return Reading(check, self.stored, self.answers, self.reads, self.began_at, self.overtaken)

    def all_answers(self) -> dict[Hashable, Any]:
        """Returns the earlier answers with those of the finished reads, or raises what a read raised."""
        return {**self.answers, **{read: future.result() for read, future in self.futures.items()}}


class Readings:
    """The readings of one worker. Reader threads queue the answered ones, and the check loop takes them.

    An answered reading waits up to `gather_seconds` for those that began with it before it wakes the loop, so
    that they are all stored in one transaction.
    """

    def __init__(self, rt: Runtime, gather_seconds: float) -> None:
        self._rt, self._gather_seconds = rt, gather_seconds
        self._lock = threading.Lock()
        # The number of reads that each reading still waits for.
        self._unanswered: dict[Reading, int] = {}
        # Each team's answered readings. The order of the keys is the order in which the teams take turns.
        self._answered: dict[str, deque[Reading]] = {}

    def __len__(self) -> int:
        with self._lock:
            return len(self._unanswered) + sum(map(len, self._answered.values()))

    @property
    def any_answered(self) -> bool:
        return bool(self._answered)

    def start(self, readings: Sequence[Reading]) -> None:
        """Starts the reads. A reading whose reads cannot be started is answered with the exception."""
        try:
            self._submit(readings)
        except Exception:
            for reading in readings:
                self._submit_alone(reading)
        with self._lock:
            self._unanswered.update({reading: len(reading.futures) for reading in readings})
        together = set(readings)
        for reading in readings:
            for future in reading.futures.values():
                future.add_done_callback(partial(self._on_answer, reading, together))

    def take(self, limit: int) -> list[Reading]:
        """Removes and returns up to `limit` answered readings, one of each team in turn."""
        taken: list[Reading] = []
        with self._lock:
            while self._answered and len(taken) < limit:
                team = next(iter(self._answered))
                queue = self._answered.pop(team)
                taken.append(queue.popleft())
                if queue:
                    self._answered[team] = queue
        return taken

    def put_back(self, readings: Sequence[Reading]) -> None:
        """Returns readings that there was no time for. Their teams get the next turns, in the same order."""
        with self._lock:
            for reading in reversed(readings):
                self._answered.setdefault(reading.decision.team, deque()).appendleft(reading)
            first = {each.decision.team: self._answered[each.decision.team] for each in readings}
            self._answered = first | self._answered

    def _submit(self, readings: Sequence[Reading]) -> None:
        futures = self._rt.readers.submit(
            (read, reading.decision.rule) for reading in readings for read in reading.reads
        )
        for reading in readings:
            reading.futures = {read: futures[read] for read in reading.reads}

    def _submit_alone(self, reading: Reading) -> None:
        try:
            self._submit([reading])
        except Exception as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            reading.futures = {reading.reads[0]: failed}

    def _on_answer(self, reading: Reading, together: set[Reading], _: Future[Any]) -> None:
        """Counts a finished read, on the thread that finished it. A reading's last one queues the reading.

        `together` holds the readings that began with this one and are not answered yet.
        """
        with self._lock:
            self._unanswered[reading] -= 1
            if self._unanswered[reading]:
                return
            del self._unanswered[reading]
            together.remove(reading)
            self._answered.setdefault(reading.decision.team, deque()).append(reading)
            delay = self._gather_seconds if together else 0
        self._rt.db.wakeups.send(Work.CHECK, delay)
