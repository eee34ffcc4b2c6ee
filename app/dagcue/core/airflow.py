"""The requests that dagcue makes of Airflow, and the answers that it can get. All times are in UTC."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any


@dataclass(frozen=True)
class Run:
    """A DAG run, as Airflow reports it."""

    dag: str
    run_id: str
    # This is queued, running, success or failed.
    state: str
    logical_date: datetime | None = None
    # Airflow 2 gives neither `run_after` nor `queued_at`.
    run_after: datetime | None = None
    queued_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    # Only a partitioned run has a key, from Airflow 3.2. It has a date if its timetable can read the key.
    partition_key: str | None = None
    partition_date: datetime | None = None
    # The short values of its conf, as text. They may be secrets, so they are never logged or stored whole.
    conf: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    # The end of its data interval. That is when a scheduled run was due, which Airflow 2 gives no other way.
    interval_end: datetime | None = field(default=None, compare=False)
    # What made the run, such as `timetable`, `operator` or `ui`. Airflow 2 does not say.
    triggered_by: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Task:
    """A task instance, as Airflow reports it."""

    dag: str
    run_id: str
    task: str
    # This is -1 unless the task is mapped.
    map_index: int
    # This is None until Airflow schedules the task, and again after the task is cleared.
    state: str | None
    try_number: int
    logical_date: datetime | None = None
    run_after: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    # When it was last sent to a worker, which a sensor is again after each reschedule or deferral.
    queued_at: datetime | None = None


@dataclass(frozen=True)
class DagTask:
    """A task as its DAG defines it."""

    task: str
    # The name of the operator's class.
    operator: str
    is_sensor: bool = False
    downstream: tuple[str, ...] = ()
    trigger_rule: str = "all_success"


class DagError(StrEnum):
    """Why a DAG cannot run. Each value is a phrase that follows the DAG's name in a message."""

    IMPORT_ERROR = "has an import error"
    FILE_GONE = "is no longer in Airflow's DAG folder"


@dataclass(frozen=True)
class Dag:
    """What dagcue needs to know about a DAG before it launches a run."""

    dag: str
    paused: bool
    error: DagError | None
    # This is None for a DAG with `schedule=None`.
    schedule: str | None
    max_active_runs: int | None
    start_date: datetime | None
    # The DAG's params, in the form {name: {"value": default, "schema": JSON Schema}}.
    params: Mapping[str, Any]
    # Whether its runs may have a partition key. It is None on an Airflow that has no partitions.
    partitioned: bool | None = None
    # Whether its Airflow drops the data interval of a run that has no logical date, as Airflow 3 does.
    drops_undated_interval: bool = False


@dataclass(frozen=True)
class RunRequest:
    """A request to create a DAG run. `interval` is the run's data interval."""

    dag: str
    run_id: str
    logical_date: datetime | None
    interval: tuple[datetime, datetime] | None
    conf: Mapping[str, Any]
    note: str | None = None
    partition_key: str | None = None


@dataclass(frozen=True)
class Changes:
    """The runs that have changed since a given time."""

    runs: list[Run]
    # Airflow's own clock when the listing began, rounded down to the second. Airflow stamps a change
    # before it commits it, so the next listing must start somewhat earlier than this.
    as_of: datetime


@dataclass(frozen=True)
class Absent:
    """Airflow says that the DAG or run does not exist. A 404 from a proxy is `Unavailable` instead."""

    detail: str


@dataclass(frozen=True)
class Conflict:
    """The run id or the logical date is taken. To find out which, look the run id up."""

    detail: str


@dataclass(frozen=True)
class Rejected:
    """Airflow refused the request itself, so sending it again would not help."""

    detail: str


@dataclass(frozen=True)
class Broken:
    """A trigger was refused because the DAG's file has import errors."""

    detail: str


@dataclass(frozen=True)
class Unavailable:
    """Airflow gave no usable answer. `cause` is a plain sentence that contains no secret."""

    cause: str
    # Whether the request may have reached Airflow. It is False only if it certainly had no effect.
    reached: bool
    # The seconds to wait before trying again, if Airflow said so.
    retry_after: float | None = None
    throttled: bool = False
    # Whether the request was forbidden even with fresh credentials, so the account lacks a permission.
    denied: bool = False
