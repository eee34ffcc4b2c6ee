"""What the advisor needs of Airflow's DAGs, runs, tasks and pools, on either version."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from dagcue.advisor.doctor.probe import Listing, Probe, Unread, instant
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
    file_token: str = ""


@dataclass(frozen=True)
class Task:
    id: str
    downstream: tuple[str, ...] = ()
    pool: str = "default_pool"
    pool_slots: int = 1
    mapped: bool = False
    # The scheduler ends an EmptyOperator itself, so it takes no slot.
    empty: bool = False


@dataclass(frozen=True)
class Run:
    dag: str
    id: str
    state: str
    # Airflow starts nothing of it before this.
    due_at: datetime | None = None
    queued_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None


@dataclass(frozen=True)
class Instance:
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
    # -1 is no limit.
    slots: int
    occupied: int = 0


Graph = Mapping[str, Task]


def dag(row: Row) -> Dag:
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
        parsed_at=instant(row.get("last_parsed_time")),
        file_token=row.get("file_token") or "",
    )


def run(row: Row) -> Run:
    it = records.run(row)
    due_at = max(filter(None, (it.logical_date, it.run_after)), default=None)
    return Run(it.dag, it.run_id, it.state, due_at, it.queued_at, it.started_at, it.ended_at)


def instance(row: Row) -> Instance:
    it = records.task(row)
    return Instance(
        dag=it.dag,
        run=it.run_id,
        task=it.task,
        state=it.state,
        pool=row["pool"],
        pool_slots=int(row.get("pool_slots") or 1),
        queue=row.get("queue") or "default",
        tries=it.try_number,
        scheduled_at=instant(row.get("scheduled_when")),
        queued_at=instant(row.get("queued_when")),
        started_at=it.started_at,
        ended_at=it.ended_at,
    )


def _task(row: Row) -> Task:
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


def run_path(of: Run) -> str:
    return f"{dag_path(of.dag)}/dagRuns/{segment(of.id)}"


def read_graph(probe: Probe, name: str) -> Graph | Unread:
    return probe.one(
        dag_path(name) + "/tasks", lambda reply: {it.id: it for it in map(_task, reply["tasks"])}
    )


def read_pool(probe: Probe, name: str) -> Pool | Unread:
    """By name: Airflow 2 fails on a whole list if one pool in it has no limit."""
    return probe.one(
        f"/pools/{segment(name)}", lambda row: Pool(int(row["slots"]), int(row["occupied_slots"]))
    )


def read_ended_runs(probe: Probe, name: str, most: int) -> Listing[Run] | Unread:
    """Newest first."""
    query = {"state": ["success", "failed"], "order_by": "-id"}
    return probe.many(dag_path(name) + "/dagRuns", "dag_runs", run, most, query)


def read_instances(
    probe: Probe, of_run: str, most: int, state: str | None = None
) -> Listing[Instance] | Unread:
    query = ({} if probe.is_2 else {"order_by": "id"}) | ({"state": state} if state else {})
    return probe.many(of_run + "/taskInstances", "task_instances", instance, most, query)
