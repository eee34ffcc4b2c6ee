"""What dagcue asks of Airflow and what it can hear back. Every instant is aware and in UTC."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any


@dataclass(frozen=True)
class Run:
    dag: str
    run_id: str
    # queued, running, success or failed.
    state: str
    logical_date: datetime | None = None
    # Airflow 2 gives neither `run_after` nor `queued_at`.
    run_after: datetime | None = None
    queued_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None


@dataclass(frozen=True)
class Task:
    dag: str
    run_id: str
    task: str
    # -1 unless the task is mapped.
    map_index: int
    # None until Airflow schedules the task, and again after a clear.
    state: str | None
    try_number: int
    logical_date: datetime | None = None
    run_after: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None


class DagError(StrEnum):
    """Why a DAG cannot run. Each value is a phrase that follows the DAG's name in a message."""

    IMPORT_ERROR = "has an import error"
    FILE_GONE = "is no longer in Airflow's DAG folder"


@dataclass(frozen=True)
class Dag:
    dag: str
    paused: bool
    error: DagError | None
    # None for `schedule=None`.
    schedule: str | None
    max_active_runs: int | None
    start_date: datetime | None
    # {name: {"value": default, "schema": JSON Schema}}
    params: Mapping[str, Any]


@dataclass(frozen=True)
class RunRequest:
    dag: str
    run_id: str
    logical_date: datetime | None
    interval: tuple[datetime, datetime] | None
    conf: Mapping[str, Any]
    note: str | None = None


@dataclass(frozen=True)
class Changes:
    runs: list[Run]
    # Airflow's own clock when the listing began, rounded down to the second. Airflow stamps a change
    # before it commits it, so the next listing must start somewhat earlier than this.
    as_of: datetime


@dataclass(frozen=True)
class Absent:
    """Airflow itself says that there is no such thing. A proxy's 404 is `Unavailable`."""

    detail: str


@dataclass(frozen=True)
class Conflict:
    """The run id or the logical date is taken. Only a look at the run id tells which."""

    detail: str


@dataclass(frozen=True)
class Rejected:
    """Airflow will not take the request as it is, however often it is sent."""

    detail: str


@dataclass(frozen=True)
class Broken:
    """A trigger was refused because the DAG's file has import errors."""

    detail: str


@dataclass(frozen=True)
class Unavailable:
    """No usable answer. `cause` is a plain sentence that holds no secret."""

    cause: str
    # False only where the request surely had no effect.
    reached: bool
    # Seconds, where Airflow named them.
    retry_after: float | None = None
    throttled: bool = False
    # Forbidden even with fresh credentials: the account lacks a permission.
    denied: bool = False
