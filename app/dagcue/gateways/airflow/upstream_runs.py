"""Reads the runs of upstream DAGs for `dag` conditions, sharing the calls among a batch of reads."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from cachetools import LRUCache

from dagcue.core.airflow import Absent, Run, Task, Unavailable
from dagcue.core.conditions.dag import UpstreamRun, UpstreamRuns
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.run_partitions import partition_time
from dagcue.gateways.airflow.call_queue import Purpose
from dagcue.gateways.airflow.connection import AirflowConnection

# Time spans this close together are read as one, because a few extra runs cost less than another call.
_MERGE_WITHIN = timedelta(days=7)
_CACHE_SIZE = 50_000
# When a mapped task's instances differ, its state is the first of these that any of them has.
_PRECEDENCE = (
    *("failed", "upstream_failed", "up_for_retry", "running", "deferred", "queued"),
    *("restarting", "up_for_reschedule", "scheduled"),
)
# A key that is read in UTC is less than this far from the same key in any other zone.
_ZONE_MARGIN = timedelta(days=2)


class UpstreamReader:
    """Reads upstream runs from one Airflow, with the state of the whole run, a task or a task group."""

    def __init__(self, airflow: AirflowConnection) -> None:
        self._client, self._name = airflow.client, airflow.settings.name
        self._calls = airflow.calls
        # The successful runs that are known to have tasks. A run never loses them, so one call is enough.
        self._had_tasks: LRUCache[Run, bool] = LRUCache(_CACHE_SIZE)
        self._lock = threading.Lock()

    def read(self, reads: Sequence[UpstreamRuns]) -> list[tuple[UpstreamRun, ...] | Unreadable]:
        """Returns the runs in each read's time span. All must be for the same part of the same DAG."""
        return self._calls.submit(Purpose.UPSTREAMS, reads[0].dag, partial(self._read, reads)).result()

    def _read(self, reads: Sequence[UpstreamRuns]) -> list[tuple[UpstreamRun, ...] | Unreadable]:
        dag, task, group = reads[0].dag, reads[0].task, reads[0].task_group
        any_key = any(read.any_key for read in reads)
        by_id: dict[str, Run] = {}
        for start, end in _merge_spans((read.start, read.end) for read in reads):
            found = self._client.runs_between(dag, start, end)
            if isinstance(found, Absent):
                return [Unreadable(f"Airflow '{self._name}' has no DAG {dag}")] * len(reads)
            if isinstance(found, Unavailable):
                return [_unreadable(found)] * len(reads)
            by_id |= {run.run_id: run for run in found if _may_be_for(run, start, end, any_key)}
        runs = list(by_id.values())
        if group:
            upstream = self.of_group(runs, group)
        else:
            upstream = self.of_task(runs, task) if task else self.of_runs(runs)
        if isinstance(upstream, Unavailable):
            return [_unreadable(upstream)] * len(reads)
        return [
            tuple(run for run in upstream if _may_be_for(by_id[run.run_id], it.start, it.end, it.any_key))
            for it in reads
        ]

    def of_runs(self, runs: Sequence[Run]) -> list[UpstreamRun] | Unavailable:
        """Converts runs to upstream runs. A run that succeeded without any task gets the state `empty`."""
        with self._lock:
            unverified = [run for run in runs if run.state == "success" and not self._had_tasks.get(run)]
        tasks = self._client.tasks([(run.dag, run.run_id) for run in unverified]) if unverified else []
        if isinstance(tasks, Unavailable):
            return tasks
        with_tasks = {(task.dag, task.run_id) for task in tasks if task.state != "removed"}
        empty = {run for run in unverified if (run.dag, run.run_id) not in with_tasks}
        with self._lock:
            self._had_tasks.update({replace(run, conf={}): True for run in set(unverified) - empty})
        return [
            _upstream_run(run, "empty" if run in empty else run.state, at, run.ended_at)
            for run in runs
            if (at := _ran_at(run))
        ]

    def of_task(self, runs: Sequence[Run], task: str) -> list[UpstreamRun] | Unavailable:
        """Converts runs to upstream runs that have the state and the end time of one task."""
        tasks = self._client.tasks([(run.dag, run.run_id) for run in runs], task) if runs else []
        if isinstance(tasks, Unavailable):
            return tasks
        instances = _by_run(tasks)
        return [_combine_instances(run, instances[run.run_id], at) for run in runs if (at := _ran_at(run))]

    def of_group(self, runs: Sequence[Run], group: str) -> list[UpstreamRun] | Unavailable:
        """Converts runs to upstream runs that have the states and the end time of one group's tasks."""
        tasks = self._client.group_tasks([(run.dag, run.run_id) for run in runs], group) if runs else []
        if isinstance(tasks, Unavailable):
            return tasks
        instances = _by_run(tasks)
        return [_combine_group(run, instances[run.run_id], at) for run in runs if (at := _ran_at(run))]


def _by_run(tasks: Iterable[Task]) -> defaultdict[str, list[Task]]:
    instances = defaultdict(list)
    for each in tasks:
        # An instance is removed when a cleared task maps over fewer items, or leaves the DAG.
        if each.state != "removed":
            instances[each.run_id].append(each)
    return instances


def _combine_group(run: Run, instances: Sequence[Task], ran_at: datetime) -> UpstreamRun:
    states = sorted({each.state or "none" for each in instances})
    return replace(_combine_instances(run, instances, ran_at), task_states=tuple(states))


def _ran_at(run: Run) -> datetime | None:
    return run.run_after or run.started_at or run.logical_date


def _combine_instances(run: Run, instances: Sequence[Task], ran_at: datetime) -> UpstreamRun:
    """Combines the instances of one task, of which a mapped task has many, into one upstream run."""
    states = {each.state or "none" for each in instances} or {"absent"}
    if states == {"success", "skipped"}:
        states = {"success"}
    if len(states) == 1:
        [state] = states
    else:
        state = next((each for each in _PRECEDENCE if each in states), "none")
    ended_at = max((each.ended_at for each in instances if each.ended_at), default=None)
    return _upstream_run(run, state, ran_at, ended_at)


def _upstream_run(run: Run, state: str, ran_at: datetime, ended_at: datetime | None) -> UpstreamRun:
    return UpstreamRun(
        run.run_id, state, run.logical_date, ran_at, ended_at, run.partition_key, run.partition_date, run.conf
    )


def _may_be_for(run: Run, start: datetime, end: datetime, any_key: bool) -> bool:
    """Says whether a rule in some zone could place the run in that span."""
    if any_key and run.partition_key:
        return True
    if at := partition_time(run.partition_key, run.partition_date, UTC, as_written=True):
        return start - _ZONE_MARGIN <= at < end + _ZONE_MARGIN
    at = run.logical_date or _ran_at(run)
    return at is not None and start <= at < end


def _merge_spans(spans: Iterable[tuple[datetime, datetime]]) -> Iterator[tuple[datetime, datetime]]:
    """Merges the spans that overlap or are close together, and yields the results in order."""
    (start, end), *rest = sorted(spans)
    for next_start, next_end in rest:
        if next_start > end + _MERGE_WITHIN:
            yield start, end
            start = next_start
        end = max(end, next_end)
    yield start, end


def _unreadable(outcome: Unavailable) -> Unreadable:
    """Converts a failed call to a failed read.

    It is an outage if Airflow was not reached and denied nothing.
    """
    return Unreadable(outcome.cause, outage=not outcome.reached and not outcome.denied)
