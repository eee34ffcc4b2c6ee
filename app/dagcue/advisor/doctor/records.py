"""The advisor's view of Airflow's DAGs, runs, tasks and pools, which is the same for Airflow 2 and 3."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from dagcue.advisor.doctor.probe import Listing, Probe, Unread, parse_time
from dagcue.core.airflow import DagError
from dagcue.gateways.airflow import records
from dagcue.gateways.airflow.links import segment
from dagcue.gateways.airflow.records import Row


@dataclass(frozen=True)
class Dag:
    id: str
    file: str = ""
    paused: bool = False
    error: DagError | None = None
    schedule: str | None = None
    max_active_tasks: int | None = None
    max_active_runs: int | None = None
    has_task_limits: bool = False
    # Airflow 2 and 3.0 do not record it.
    parse_seconds: float | None = None
    parsed_at: datetime | None = None
    # Airflow 2 identifies a DAG's source by this value.
    file_token: str = ""


@dataclass(frozen=True)
class Task:
    id: str
    downstream: tuple[str, ...] = ()
    pool: str = "default_pool"
    pool_slots: int = 1
    mapped: bool = False
    # True for an EmptyOperator. The scheduler completes those itself, so they take no executor or pool slot.
    empty: bool = False


@dataclass(frozen=True)
class Run:
    dag: str
    id: str
    state: str
    # Airflow does not start the run before this time.
    due_at: datetime | None = None
    queued_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None


@dataclass(frozen=True)
class TaskInstance:
    dag: str
    run: str
    task: str
    state: str | None
    pool: str = "default_pool"
    pool_slots: int = 1
    queue: str = "default"
    tries: int = 1
    scheduled_at: datetime | None = None
    queued_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None


@dataclass(frozen=True)
class Pool:
    # -1 means that the pool is unlimited.
    slots: int
    occupied: int = 0


# A DAG's tasks, by task id.
Graph = Mapping[str, Task]


def parse_dag(row: Row) -> Dag:
    """Builds a `Dag` from a row of Airflow's API, adding the fields that the gateway does not parse."""
    common = records.dag(row)
    seconds = row.get("last_parse_duration")
    return Dag(
        id=common.dag,
        file=row.get("relative_fileloc") or row.get("fileloc") or "",
        paused=common.paused,
        error=common.error,
        schedule=common.schedule,
        max_active_tasks=row.get("max_active_tasks"),
        max_active_runs=common.max_active_runs,
        has_task_limits=bool(row.get("has_task_concurrency_limits")),
        parse_seconds=None if seconds is None else float(seconds),
        parsed_at=parse_time(row.get("last_parsed_time")),
        file_token=row.get("file_token") or "",
    )


def parse_run(row: Row) -> Run:
    common = records.run(row)
    due_at = max(filter(None, (common.logical_date, common.run_after)), default=None)
    return Run(
        common.dag, common.run_id, common.state, due_at, common.queued_at, common.started_at, common.ended_at
    )


def parse_task_instance(row: Row) -> TaskInstance:
    """Builds a `TaskInstance` from a row of Airflow's API, adding its pool, queue and waiting times."""
    common = records.task(row)
    return TaskInstance(
        dag=common.dag,
        run=common.run_id,
        task=common.task,
        state=common.state,
        pool=row["pool"],
        pool_slots=int(row.get("pool_slots") or 1),
        queue=row.get("queue") or "default",
        tries=common.try_number,
        scheduled_at=parse_time(row.get("scheduled_when")),
        queued_at=parse_time(row.get("queued_when")),
        started_at=common.started_at,
        ended_at=common.ended_at,
    )


def _parse_task(row: Row) -> Task:
    return Task(
        id=row["task_id"],
        downstream=tuple(row.get("downstream_task_ids") or ()),
        pool=row.get("pool") or "default_pool",
        pool_slots=max(int(row.get("pool_slots") or 1), 1),
        mapped=bool(row.get("is_mapped")),
        empty=row.get("operator_name") == "EmptyOperator",
    )


def dag_path(name: str) -> str:
    return f"/dags/{segment(name)}"


def run_path(run: Run) -> str:
    return f"{dag_path(run.dag)}/dagRuns/{segment(run.id)}"


def read_graph(probe: Probe, name: str) -> Graph | Unread:
    return probe.get(
        dag_path(name) + "/tasks", lambda reply: {task.id: task for task in map(_parse_task, reply["tasks"])}
    )


def read_pool(probe: Probe, name: str) -> Pool | Unread:
    """Reads one pool. Pools are not listed, because Airflow 2 fails on a list that has an unlimited pool."""
    return probe.get(
        f"/pools/{segment(name)}", lambda row: Pool(int(row["slots"]), int(row["occupied_slots"]))
    )


def read_ended_runs(probe: Probe, name: str, limit: int) -> Listing[Run] | Unread:
    """Lists a DAG's finished runs, newest first."""
    query = {"state": ["success", "failed"], "order_by": "-id"}
    return probe.get_list(dag_path(name) + "/dagRuns", "dag_runs", parse_run, limit, query)


def read_instances(
    probe: Probe, path: str, limit: int, state: str | None = None
) -> Listing[TaskInstance] | Unread:
    """Lists the task instances of the run at `path`, optionally only those in one state."""
    query = {} if probe.is_2 else {"order_by": "id"}
    if state:
        query["state"] = state
    return probe.get_list(path + "/taskInstances", "task_instances", parse_task_instance, limit, query)
