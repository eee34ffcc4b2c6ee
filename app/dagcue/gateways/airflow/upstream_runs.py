"""Reads upstream DAGs' runs, once for all the decisions that ask together."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from cachetools import LRUCache

from dagcue.core.airflow import Absent, Run, Task, Unavailable
from dagcue.core.conditions.dag import UpstreamRun, UpstreamRuns
from dagcue.core.conditions.reads import Unreadable
from dagcue.gateways.airflow.connection import AirflowConnection

# Spans this close are read as one: a few runs too many cost less than another call.
_NEAR = timedelta(days=7)
_REMEMBERED = 50_000
# A mapped task stands as the first of these that any of its instances has.
_PRECEDENCE = ("failed", "upstream_failed", "up_for_retry", "running", "deferred", "queued")


class UpstreamReader:
    def __init__(self, airflow: AirflowConnection) -> None:
        self._client, self._name = airflow.client, airflow.settings.name
        # A finished run does not lose its tasks, so each is asked about once.
        self._had_tasks: LRUCache[Run, bool] = LRUCache(_REMEMBERED)
        self._lock = threading.Lock()

    def read(self, reads: Sequence[UpstreamRuns]) -> list[tuple[UpstreamRun, ...] | Unreadable]:
        """The reads are all of one DAG and task."""
        dag, task = reads[0].dag, reads[0].task
        runs: list[Run] = []
        for start, end in _merged((read.start, read.end) for read in reads):
            found = self._client.runs_between(dag, start, end)
            if isinstance(found, Absent):
                return [Unreadable(f"Airflow '{self._name}' has no DAG {dag}")] * len(reads)
            if isinstance(found, Unavailable):
                return [_unreadable(found)] * len(reads)
            runs += found
        seen = self.of_task(runs, task) if task else self.of_runs(runs)
        if isinstance(seen, Unavailable):
            return [_unreadable(seen)] * len(reads)
        return [
            tuple(run for run in seen if read.start <= (run.logical_date or run.ran_at) < read.end)
            for read in reads
        ]

    def of_runs(self, runs: Sequence[Run]) -> list[UpstreamRun] | Unavailable:
        with self._lock:
            doubtful = [run for run in runs if run.state == "success" and not self._had_tasks.get(run)]
        tasks = self._client.tasks([(run.dag, run.run_id) for run in doubtful]) if doubtful else []
        if isinstance(tasks, Unavailable):
            return tasks
        worked = {(task.dag, task.run_id) for task in tasks}
        empty = {run for run in doubtful if (run.dag, run.run_id) not in worked}
        with self._lock:
            self._had_tasks.update(dict.fromkeys(set(doubtful) - empty, True))
        return [
            UpstreamRun(
                run.run_id, "empty" if run in empty else run.state, run.logical_date, at, run.ended_at
            )
            for run in runs
            if (at := _ran_at(run))
        ]

    def of_task(self, runs: Sequence[Run], task: str) -> list[UpstreamRun] | Unavailable:
        tasks = self._client.tasks([(run.dag, run.run_id) for run in runs], task) if runs else []
        if isinstance(tasks, Unavailable):
            return tasks
        instances = defaultdict(list)
        for each in tasks:
            instances[each.run_id].append(each)
        return [_as_one(run, instances[run.run_id], at) for run in runs if (at := _ran_at(run))]


def _ran_at(run: Run) -> datetime | None:
    return run.run_after or run.started_at or run.logical_date


def _as_one(run: Run, instances: Sequence[Task], ran_at: datetime) -> UpstreamRun:
    states = {each.state or "none" for each in instances} or {"absent"}
    if states == {"success", "skipped"}:
        states = {"success"}
    state = (
        min(states) if len(states) == 1 else next((each for each in _PRECEDENCE if each in states), "none")
    )
    ended_at = max((each.ended_at for each in instances if each.ended_at), default=None)
    return UpstreamRun(run.run_id, state, run.logical_date, ran_at, ended_at)


def _merged(spans: Iterable[tuple[datetime, datetime]]) -> Iterator[tuple[datetime, datetime]]:
    (start, end), *rest = sorted(spans)
    for next_start, next_end in rest:
        if next_start > end + _NEAR:
            yield start, end
            start = next_start
        end = max(end, next_end)
    yield start, end


def _unreadable(outcome: Unavailable) -> Unreadable:
    return Unreadable(outcome.cause, outage=not outcome.reached and not outcome.denied)
