"""An Airflow in memory. It has every DAG and pool that the rules name, and a run ends only when told to."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from dagcue.core.airflow import Absent, Changes, Conflict, Dag, DagTask, Run, RunRequest, Task
from dagcue.core.conditions.run_conf import comparable
from dagcue.core.time.instant import Clock

_ENDED = ("success", "failed", "skipped", "upstream_failed")
_FREE_POOL_SLOTS = 1_000_000


@dataclass(frozen=True)
class _Record:
    run: Run
    # The state of each task, by its id.
    tasks: Mapping[str, str]
    changed_at: datetime


class AirflowStandIn:
    """An `AirflowClient`. `tasks` lists, by DAG, the tasks that rules wait on, which its runs then have."""

    def __init__(self, clock: Clock, tasks: Mapping[str, Collection[str]], pools: Iterable[str]) -> None:
        self._clock, self._tasks = clock, tasks
        self._pools = dict.fromkeys(pools, _FREE_POOL_SLOTS)
        # The runs by DAG and run id, with the one that changed last at the end.
        self._records: dict[tuple[str, str], _Record] = {}
        self._logical_dates: set[tuple[str, datetime | None]] = set()
        # Whether a run has changed since the worker last had this polled.
        self.has_news = False

    def put(self, run: Run, tasks: Mapping[str, str]) -> Run:
        """Adds or replaces a run. The states of `tasks` replace those of the same tasks that it had."""
        now = self._clock()
        before = self._records.pop((run.dag, run.run_id), None)
        run = replace(
            run,
            run_after=run.run_after or now,
            queued_at=run.queued_at or now,
            started_at=run.started_at or now,
            ended_at=(run.ended_at or now) if run.state in _ENDED else None,
        )
        self._records[run.dag, run.run_id] = _Record(run, {**(before.tasks if before else {}), **tasks}, now)
        self._logical_dates.add((run.dag, run.logical_date))
        self.has_news = True
        return run

    def set_state(self, run: Run, state: str) -> Run:
        """Puts a run in that state, and with it those of its tasks that are running."""
        record = self._records.get((run.dag, run.run_id))
        tasks = record.tasks if record else dict.fromkeys(self._tasks.get(run.dag) or ["task"], "running")
        changed = {task: state for task, before in tasks.items() if before == "running"}
        return self.put(replace(run, state=state, ended_at=None), changed)

    def trigger(self, request: RunRequest) -> Run | Conflict:
        date_is_taken = request.logical_date and (request.dag, request.logical_date) in self._logical_dates
        if date_is_taken or (request.dag, request.run_id) in self._records:
            return Conflict("The DAG already has a run with that id or logical date.")
        run = Run(request.dag, request.run_id, "", request.logical_date, partition_key=request.partition_key)
        return self.set_state(replace(run, conf=comparable(request.conf)), "running")

    def run(self, dag: str, run_id: str) -> Run | Absent:
        record = self._records.get((dag, run_id))
        return record.run if record else Absent("There is no such run.")

    def fail_run(self, dag: str, run_id: str) -> Run | Absent:
        run = self.run(dag, run_id)
        return self.set_state(run, "failed") if isinstance(run, Run) and not run.ended_at else run

    def changed_runs(self, since: datetime, prefix: str | None = None) -> Changes:
        runs = [each.run for each in self._changed_since(since) if each.run.run_id.startswith(prefix or "")]
        return Changes(runs, self._clock().replace(microsecond=0))

    def active_runs(self, prefix: str | None = None) -> list[Run]:
        runs = (each.run for each in self._records.values())
        return [run for run in runs if not run.ended_at and run.run_id.startswith(prefix or "")]

    def runs_between(self, dag: str, start: datetime, end: datetime) -> list[Run]:
        runs = (each.run for each in self._records.values() if each.run.dag == dag)
        return [
            run
            for run in runs
            if run.partition_key or start <= (run.logical_date or run.run_after or end) < end
        ]

    def tasks(self, runs: Sequence[tuple[str, str]], task: str | None = None) -> list[Task]:
        records = (self._records[key] for key in runs if key in self._records)
        return [each for record in records for each in _tasks_of(record) if task in (None, each.task)]

    def group_tasks(self, runs: Sequence[tuple[str, str]], group: str) -> list[Task]:
        """Lists the task that stands for the group, which has its name, and any with that as a prefix."""
        return [each for each in self.tasks(runs) if f"{each.task}.".startswith(f"{group}.")]

    def changed_tasks(self, dag: str, since: datetime) -> list[Task]:
        return [
            task for each in self._changed_since(since) if each.run.dag == dag for task in _tasks_of(each)
        ]

    def count_runs(self, dag: str, start: datetime, end: datetime) -> int:
        return len(self.runs_between(dag, start, end))

    def dag_tasks(self, dag: str) -> list[DagTask]:
        return [DagTask(task, "EmptyOperator") for task in self._tasks.get(dag, ())]

    def named_tasks(self, dag: str, run_ids: Sequence[str], tasks: Sequence[str]) -> list[Task]:
        return [each for each in self.tasks([(dag, run_id) for run_id in run_ids]) if each.task in tasks]

    def tries(self, task: Task) -> list[Task]:
        return [task]

    def dag(self, dag: str) -> Dag:
        return Dag(dag, False, None, None, None, None, {}, partitioned=True)

    def dags(self) -> list[Dag]:
        return [self.dag(each) for each in {dag for dag, _ in self._records}]

    def pools(self) -> Mapping[str, int]:
        return self._pools

    def health(self) -> Mapping[str, str | None]:
        return {"scheduler": "healthy"}

    def version(self) -> str:
        return "3"

    def verify_access(self) -> None:
        """Succeeds, since it needs no credentials."""

    def warm(self) -> None:
        """Does nothing, since it has no connection."""

    def run_url(self, dag: str, run_id: str) -> str:
        return ""

    def task_url(self, dag: str, run_id: str, task: str) -> str:
        return ""

    def close(self) -> None:
        """Does nothing, since it has no connection."""

    def _changed_since(self, since: datetime) -> list[_Record]:
        changed = []
        for record in reversed(self._records.values()):
            if record.changed_at < since:
                break
            changed.append(record)
        return changed[::-1]


def _tasks_of(record: _Record) -> list[Task]:
    run = record.run
    return [
        Task(
            run.dag,
            run.run_id,
            task,
            -1,
            state,
            1,
            run.logical_date,
            run.run_after,
            run.started_at,
            record.changed_at if state in _ENDED else None,
        )
        for task, state in record.tasks.items()
    ]
