"""Shares one Airflow's `max_concurrent` calls, so that no DAG, team or kind of work can take them all."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum, auto
from typing import Any, TypeVar

from dagcue.core.time.instant import Clock

T = TypeVar("T")

# How many calls a DAG may have in flight before Airflow has answered any of them.
_FIRST_ALLOWANCE = 2


class Purpose(Enum):
    """The owners of the calls that are not made for a team's launch. Each makes one at a time for a DAG."""

    FOLLOWING = auto()
    UPSTREAMS = auto()
    DISPLAY = auto()


# Whose share a call counts against. It is a team's name for a launch.
Owner = str | Purpose


@dataclass(eq=False)
class _Job:
    owner: Owner
    dag: str
    work: Callable[[], Any]
    future: Future[Any] = field(default_factory=Future)


class CallQueue:
    """Runs jobs that call Airflow, at most `size` at a time. Owners take turns, as do each owner's DAGs.

    Any call may hang until its time-out, so two limits leave room for the others. A DAG earns each call
    beyond its first two with a quick answer, and a slow one puts it back to a single call. And the last free
    call is kept for a DAG that has none in flight, and for an owner that is not already waiting on two DAGs.
    """

    def __init__(self, size: int, slow_after: timedelta, clock: Clock, pool: Executor) -> None:
        self._size, self._slow_after, self._clock, self._pool = size, slow_after, clock, pool
        self._lock = threading.Lock()
        # Both levels are in the order of their next turn.
        self._waiting: dict[Owner, dict[str, deque[_Job]]] = {}
        self._running: list[_Job] = []
        # The number of jobs that each DAG has waiting or running. Its allowance is forgotten with the last.
        self._jobs: Counter[str] = Counter()
        self._allowances: dict[str, int] = {}
        self._closed = False

    def submit(self, owner: Owner, dag: str, work: Callable[[], T]) -> Future[T]:
        """Queues a job for that DAG. It must make its calls in turn, and wait for no other job."""
        job = _Job(owner, dag, work)
        with self._lock:
            if self._closed:
                job.future.cancel()
                return job.future
            self._waiting.setdefault(owner, {}).setdefault(dag, deque()).append(job)
            self._jobs[dag] += 1
        self._start_jobs()
        return job.future

    def close(self) -> None:
        """Cancels the jobs that have not started."""
        with self._lock:
            self._closed = True
            dropped = [job for dags in self._waiting.values() for jobs in dags.values() for job in jobs]
            self._waiting.clear()
            self._pool.shutdown(wait=False)
        for job in dropped:
            job.future.cancel()

    def _start_jobs(self) -> None:
        while job := self._take_next():
            try:
                self._pool.submit(self._run, job)
            except RuntimeError:
                # The pool has just been shut down.
                job.future.cancel()

    def _take_next(self) -> _Job | None:
        """Counts the next job that may start as running, and returns it. Its owner and its DAG go last."""
        with self._lock:
            if len(self._running) >= self._size:
                return None
            for owner, dags in self._waiting.items():
                if not self._owner_has_room(owner):
                    continue
                dag = next((dag for dag in dags if self._dag_has_room(dag, owner)), None)
                if dag is None:
                    continue
                del self._waiting[owner]
                jobs = dags.pop(dag)
                self._running.append(jobs.popleft())
                if jobs:
                    dags[dag] = jobs
                if dags:
                    self._waiting[owner] = dags
                return self._running[-1]
            return None

    @property
    def _only_one_is_free(self) -> bool:
        return len(self._running) == self._size - 1

    def _owner_has_room(self, owner: Owner) -> bool:
        return not self._only_one_is_free or len({job.dag for job in self._running if job.owner == owner}) < 2

    def _dag_has_room(self, dag: str, owner: Owner) -> bool:
        owners = [job.owner for job in self._running if job.dag == dag]
        if isinstance(owner, Purpose) and owner in owners:
            return False
        return len(owners) < (1 if self._only_one_is_free else self._allowances.get(dag, _FIRST_ALLOWANCE))

    def _run(self, job: _Job) -> None:
        began = self._clock()
        try:
            job.future.set_result(job.work())
        except Exception as error:
            job.future.set_exception(error)
        finally:
            self._finish(job, slow=self._clock() - began > self._slow_after)
        self._start_jobs()

    def _finish(self, job: _Job, *, slow: bool) -> None:
        with self._lock:
            self._running.remove(job)
            allowance = self._allowances.pop(job.dag, _FIRST_ALLOWANCE)
            self._jobs[job.dag] -= 1
            if self._jobs[job.dag]:
                self._allowances[job.dag] = 1 if slow else allowance + 1
            else:
                del self._jobs[job.dag]
