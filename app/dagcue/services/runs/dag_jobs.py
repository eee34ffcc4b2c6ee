"""Runs each DAG's part of a poll in the background, so that a DAG which hangs delays no other."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple

import structlog

from dagcue.core.airflow import Run
from dagcue.core.errors import ServiceUnavailable, Superseded
from dagcue.gateways.airflow.call_queue import CallQueue, Purpose

log = structlog.get_logger()


class RunReading(NamedTuple):
    """A run as it stood at some time."""

    run: Run
    at: datetime


class DagJobs:
    """Starts jobs of one kind, at most one at a time for each DAG. Each job stores its own results."""

    def __init__(self, kind: str, calls: CallQueue, purpose: Purpose) -> None:
        self._kind, self._calls, self._purpose = kind, calls, purpose
        self._futures: dict[str, Future[bool]] = {}

    def __len__(self) -> int:
        return sum(not future.done() for future in self._futures.values())

    def start(self, dag: str, work: Callable[[], object]) -> Future[bool]:
        """Starts a job, unless the DAG's last one is unfinished. The future says whether it returned True."""
        future = self._futures.get(dag)
        if future is None or future.done():
            future = self._futures[dag] = self._calls.submit(
                self._purpose, dag, partial(self._run, dag, work)
            )
        return future

    def _run(self, dag: str, work: Callable[[], object]) -> bool:
        try:
            return work() is True
        except Superseded:
            return False
        except ServiceUnavailable as error:
            log.warning("database_unavailable", task=self._kind, cause=error.cause or str(error))
        except Exception:
            log.exception(f"{self._kind}_failed", dag=dag)
        return False


@dataclass
class _Owed:
    """The changes to one DAG's runs that have been listed since some time."""

    since: datetime
    # The latest reading of each run, by run id.
    readings: dict[str, RunReading] = field(default_factory=dict)


# Takes a DAG, its changed runs and the time since which it is behind. Returns whether it dealt with them all.
Handler = Callable[[str, Sequence[RunReading], datetime], bool]


class OwedChanges:
    """Keeps the listed changes that need further calls, until a job for their DAG has dealt with them.

    It is only in memory, so the stored progress of polling must not pass `behind_since`. `on_done` is called
    on another thread whenever a job ends.
    """

    def __init__(self, jobs: DagJobs, handle: Handler, on_done: Callable[[], None]) -> None:
        self.jobs, self._handle, self._on_done = jobs, handle, on_done
        self._waiting: dict[str, _Owed] = {}
        self._started: dict[str, tuple[_Owed, Future[bool]]] = {}

    def __contains__(self, run: Run) -> bool:
        started, _ = self._started.get(run.dag, (None, None))
        return any(run.run_id in owed.readings for owed in (self._waiting.get(run.dag), started) if owed)

    def add(self, dag: str, readings: Iterable[RunReading], since: datetime) -> None:
        owed = self._waiting.setdefault(dag, _Owed(since))
        owed.since = min(owed.since, since)
        owed.readings.update({each.run.run_id: each for each in readings})

    def start_jobs(self) -> None:
        """Starts a job for each DAG that has changes waiting and no job under way."""
        self._collect()
        for dag in self._waiting.keys() - self._started.keys():
            owed = self._waiting.pop(dag)
            future = self.jobs.start(
                dag, partial(self._handle, dag, list(owed.readings.values()), owed.since)
            )
            self._started[dag] = owed, future
            future.add_done_callback(lambda _: self._on_done())

    def behind_since(self) -> datetime | None:
        """Returns the time of the oldest change that has not been dealt with, if there is any."""
        self._collect()
        unfinished = (*self._waiting.values(), *(owed for owed, _ in self._started.values()))
        return min((owed.since for owed in unfinished), default=None)

    def _collect(self) -> None:
        """Forgets the changes of the jobs that have succeeded, and puts back those of failed jobs."""
        for dag in [dag for dag, (_, future) in self._started.items() if future.done()]:
            owed, future = self._started.pop(dag)
            if future.cancelled() or not future.result():
                newer = self._waiting.get(dag)
                owed.readings.update(newer.readings if newer else {})
                self._waiting[dag] = owed
