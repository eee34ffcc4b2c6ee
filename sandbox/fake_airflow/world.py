"""The fake Airflow's data, and the small part of a scheduler that it imitates."""

import bisect
import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

ENDED = ("success", "failed")
_TASK_ENDED = (*ENDED, "skipped", "upstream_failed")


@dataclass
class DagRecord:
    dag: str
    paused: bool
    max_active_runs: int
    params: Mapping[str, Any]
    start_date: datetime | None
    schedule: str | None
    tasks: tuple[str, ...]
    # The tasks of each task group, by its id.
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    broken: bool = False
    removed: bool = False
    # The operator and the downstream tasks of each task. One that is not here is a lone EmptyOperator.
    graph: Mapping[str, tuple[str, Sequence[str]]] = field(default_factory=dict)


@dataclass
class TaskRecord:
    id: int
    task: str
    map_index: int
    updated_at: datetime
    state: str | None = None
    try_number: int = 0
    start_date: datetime | None = None
    end_date: datetime | None = None
    earlier_tries: list["TaskRecord"] = field(default_factory=list)


@dataclass
class RunRecord:
    id: int
    dag: str
    run_id: str
    logical_date: datetime | None
    run_after: datetime
    queued_at: datetime
    updated_at: datetime
    state: str = "queued"
    start_date: datetime | None = None
    end_date: datetime | None = None
    interval: tuple[datetime, datetime] | None = None
    conf: Mapping[str, Any] = field(default_factory=dict)
    note: str | None = None
    tasks: dict[tuple[str, int], TaskRecord] = field(default_factory=dict)


class World:
    """All the DAGs, runs and pools of one fake Airflow. Hold `lock` around every use."""

    def __init__(self, version: str, clock: Callable[[], datetime]) -> None:
        self.lock = threading.RLock()
        self.version = version
        self._clock = clock
        self.auto_finish = False
        self.dags: dict[str, DagRecord] = {}
        # Runs are in order of creation, which is Airflow's order by id.
        self.runs: dict[tuple[str, str], RunRecord] = {}
        self.dates: set[tuple[str, datetime | None]] = set()
        self.created: Counter[tuple[str, str]] = Counter()
        self.pools: dict[str, tuple[int, int]] = {"default_pool": (128, 128)}
        self.health: dict[str, str | None] = {
            "metadatabase": "healthy",
            "scheduler": "healthy",
            "triggerer": None,
            "dag_processor": "healthy",
        }
        # The runs that were triggered or cleared, and whose state no test has set since.
        self._to_schedule: dict[tuple[str, str], RunRecord] = {}
        # Every change to a run, in order of time, so that a poll need not look at all the runs.
        self._changes: list[tuple[datetime, RunRecord]] = []
        self._run_ids = itertools.count(1)
        self._task_ids = itertools.count(1)

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    def now(self) -> datetime:
        return self._clock().astimezone(UTC)

    def create(self, dag: str, run_id: str, logical_date: datetime | None, tasks: Iterable[str]) -> RunRecord:
        now = self.now()
        run = self.runs[dag, run_id] = RunRecord(
            next(self._run_ids), dag, run_id, logical_date, now, now, now
        )
        self._touch(run)
        self.created[dag, run_id] += 1
        if logical_date:
            self.dates.add((dag, logical_date))
        for task in tasks:
            self.task(run, task)
        return run

    def delete(self, run: RunRecord) -> None:
        del self.runs[run.dag, run.run_id]
        self._to_schedule.pop((run.dag, run.run_id), None)
        self.dates.discard((run.dag, run.logical_date))

    def runs_changed_since(self, since: datetime) -> list[RunRecord]:
        """Returns the runs that have had a change at or after that time, in order of creation."""
        first = bisect.bisect_left(self._changes, since, key=itemgetter(0))
        changed = {run.id: run for _, run in self._changes[first:]}
        return [run for _, run in sorted(changed.items()) if self.runs.get((run.dag, run.run_id)) is run]

    def task(self, run: RunRecord, task: str, map_index: int = -1) -> TaskRecord:
        """Returns a run's task instance, adding it if it is missing."""
        if (task, map_index) not in run.tasks:
            run.tasks[task, map_index] = TaskRecord(next(self._task_ids), task, map_index, self.now())
        return run.tasks[task, map_index]

    def set_task(self, task: TaskRecord, state: str | None) -> None:
        now = task.updated_at = self.now()
        if task.state == "up_for_retry" and state != task.state:
            task.earlier_tries.append(replace(task, state="failed", earlier_tries=[]))
        elif task.state in ENDED and state is None:
            task.earlier_tries.append(replace(task, earlier_tries=[]))
        if state in ("running", "up_for_retry", *ENDED) and task.state not in ("running", *ENDED):
            task.try_number += 1
            task.start_date = now
        task.end_date = now if state in (*_TASK_ENDED, "up_for_retry") else None
        task.state = state

    def set_state(self, run: RunRecord, state: str) -> None:
        """Sets the state of a run and of its unfinished tasks, as if the run had got there by itself."""
        self._to_schedule.pop((run.dag, run.run_id), None)
        now = self._touch(run)
        run.start_date = None if state == "queued" else run.start_date or now
        run.end_date = (run.end_date or now) if state in ENDED else None
        run.state = state
        for task in run.tasks.values():
            if state != "queued" and task.state not in (*_TASK_ENDED, state):
                self.set_task(task, state)

    def mark_failed(self, run: RunRecord) -> None:
        """Fails a run as the API does. Unstarted tasks are skipped, and a queued run gets no start date."""
        started_at = run.start_date
        for task in run.tasks.values():
            if task.state is None:
                self.set_task(task, "skipped")
        self.set_state(run, "failed")
        run.start_date = started_at

    def clear(self, run: RunRecord) -> None:
        self.set_state(run, "queued")
        run.queued_at = self.now()
        for task in run.tasks.values():
            self.set_task(task, None)
        self.enqueue(run)

    def enqueue(self, run: RunRecord) -> None:
        self._to_schedule[run.dag, run.run_id] = run
        self._advance(run)

    def schedule(self) -> None:
        for run in list(self._to_schedule.values()):
            self._advance(run)

    def _advance(self, run: RunRecord) -> None:
        """Finishes a run if it can: its DAG is unpaused, and it has no tasks or `auto_finish` is set."""
        if self.dags[run.dag].paused or (run.tasks and not self.auto_finish):
            return
        if not run.logical_date or run.logical_date <= self.now():
            self.set_state(run, "success")
        elif self.major > 2 and run.state == "queued":
            # Airflow 3 starts a run that is dated in the future, but none of its tasks.
            run.state, run.start_date = "running", self._touch(run)

    def _touch(self, run: RunRecord) -> datetime:
        """Marks a run as updated now, and returns that time."""
        run.updated_at = self.now()
        bisect.insort(self._changes, (run.updated_at, run), key=itemgetter(0))
        return run.updated_at
