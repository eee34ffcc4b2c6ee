"""One source's queue of reads: its own threads, limit and back-off, so that it can delay no other."""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import structlog

from dagcue.core.backoff import backoff
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import Clock

log = structlog.get_logger()

MAX_QUEUED = 20_000
LONGEST_BACKOFF = timedelta(seconds=15)
# A reader keeps to the time-out itself. This much later it is taken to be stuck, and is no longer waited for.
_GRACE_SECONDS = 3


@dataclass(eq=False)
class _Job:
    key: Hashable
    owner: str
    futures: dict[Hashable, Future[Any]] = field(default_factory=dict)
    since: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Reader:
    name: str
    # Answers reads that share a key, in order, and does not raise.
    read: Callable[[Sequence[Any]], Sequence[Any]]
    max_concurrent: int
    timeout: timedelta
    # Reads with the same key that wait together are made together.
    key: Callable[[Any], Hashable] = lambda read: read


class ReadQueue:
    def __init__(self, reader: Reader, clock: Clock, executor: Executor) -> None:
        self._reader, self._clock, self._executor = reader, clock, executor
        self._lock = threading.RLock()
        self._queued: dict[Hashable, _Job] = {}
        self._turns: dict[str, deque[_Job]] = {}
        self._running: set[_Job] = set()
        self._answered = time.monotonic()
        self._outages = 0
        self._outage: tuple[Unreadable, datetime] | None = None

    def submit(self, reads: Iterable[tuple[Hashable, str]]) -> dict[Hashable, Future[Any]]:
        """Takes each read with the rule that wants it.

        A read joins an equal one only while that is still queued. One that has begun may have missed
        the very load whose event prompted this one.
        """
        with self._lock:
            futures = {read: self._enqueue(read, owner) for read, owner in reads}
            while len(self._running) < self._reader.max_concurrent and (job := self._take()):
                self._executor.submit(self._work, job)
        return futures

    def expire(self) -> None:
        """Answers for a reader that is stuck, and for reads that have waited too long behind slow ones."""
        name, timeout = self._reader.name, self._reader.timeout
        stale = time.monotonic() - timeout.total_seconds() - _GRACE_SECONDS
        with self._lock:
            for job in self._running:
                if job.since < stale:
                    _fail(job, Unreadable(f"{name} did not answer within {format_duration(timeout)}"))
            if self._answered < stale:
                self._drop(lambda job: job.since < stale, Unreadable(f"{name} is taken up by slow reads"))

    def close(self) -> None:
        with self._lock:
            self._drop(lambda job: True, Unreadable("dagcue is stopping"))

    def _enqueue(self, read: Hashable, owner: str) -> Future[Any]:
        key = self._reader.key(read)
        job = self._queued.get(key) or _Job(key, owner)
        future = job.futures.setdefault(read, Future())
        if self._outage and self._clock() < self._outage[1]:
            _fail(job, self._outage[0])
        elif key not in self._queued and len(self._queued) >= MAX_QUEUED:
            _fail(job, Unreadable(f"{self._reader.name} has {MAX_QUEUED:,} reads waiting"))
        elif key not in self._queued:
            self._queued[key] = job
            self._turns.setdefault(owner, deque()).append(job)
        return future

    def _take(self) -> _Job | None:
        """Rules take turns, and none gets the last thread: one whose query hangs must not stop the rest."""
        share = max(1, self._reader.max_concurrent - 1)
        for owner, jobs in self._turns.items():
            if sum(job.owner == owner for job in self._running) < share:
                job = jobs.popleft()
                del self._turns[owner], self._queued[job.key]
                if jobs:
                    self._turns[owner] = jobs
                job.since = time.monotonic()
                self._running.add(job)
                return job
        return None

    def _work(self, job: _Job | None) -> None:
        while job:
            answers = self._answers(list(job.futures))
            with self._lock:
                for future, answer in zip(job.futures.values(), answers, strict=True):
                    if not future.done():
                        future.set_result(answer)
                self._running.remove(job)
                self._learn(answers[0])
                job = self._take()

    def _answers(self, reads: Sequence[Hashable]) -> Sequence[Any]:
        try:
            return self._reader.read(reads)
        except Exception:
            log.exception("read_failed", source=self._reader.name)
            return [Unreadable(f"{self._reader.name} could not be read; dagcue's log says why")] * len(reads)

    def _learn(self, answer: Any) -> None:
        if not isinstance(answer, Unreadable):
            self._answered, self._outages, self._outage = time.monotonic(), 0, None
        elif answer.outage and not (self._outage and self._clock() < self._outage[1]):
            pause = backoff(self._outages + 1, LONGEST_BACKOFF)
            self._outages, self._outage = self._outages + 1, (answer, self._clock() + pause)
            self._drop(lambda job: True, answer)

    def _drop(self, chosen: Callable[[_Job], bool], answer: Unreadable) -> None:
        for job in list(filter(chosen, self._queued.values())):
            del self._queued[job.key]
            self._turns[job.owner].remove(job)
            if not self._turns[job.owner]:
                del self._turns[job.owner]
            _fail(job, answer)


def _fail(job: _Job, answer: Unreadable) -> None:
    for future in job.futures.values():
        if not future.done():
            future.set_result(answer)
