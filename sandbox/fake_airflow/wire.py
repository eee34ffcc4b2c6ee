"""The JSON of records and errors, in the form that each version of Airflow sends."""

from dataclasses import dataclass, field
from datetime import datetime
from http import HTTPStatus
from typing import Any

from sandbox.fake_airflow.world import DagRecord, RunRecord, TaskRecord

Json = dict[str, Any]


@dataclass
class Call:
    """An HTTP request to the fake."""

    method: str
    path: str
    query: dict[str, list[str]]
    body: Any
    authorization: str


@dataclass
class Answer:
    """An HTTP reply from the fake."""

    status: int
    # Text is sent as HTML, and anything else as JSON.
    body: Any
    headers: dict[str, str] = field(default_factory=dict)


class ApiError(Exception):
    """Raised by a route to answer with an error, in the form that this version of Airflow uses."""

    def __init__(self, status: int, detail: Any) -> None:
        self.status, self.detail = status, detail

    def answer(self, major: int) -> Answer:
        if major > 2:
            return Answer(self.status, {"detail": self.detail})
        if self.status in (413, 500) and self.detail is None:
            return page(self.status)
        title = HTTPStatus(self.status).phrase
        problem = {"detail": self.detail, "status": self.status, "title": title, "type": "about:blank"}
        return Answer(self.status, problem)


def invalid(major: int, name: str, message: str) -> ApiError:
    """Builds the error for an invalid field in a request's body."""
    if major == 2:
        return ApiError(400, f"{message} - '{name}'")
    return ApiError(422, [{"type": "value_error", "loc": ["body", name], "msg": message}])


def page(status: int) -> Answer:
    """Builds an HTML error page, such as a proxy would send."""
    return Answer(status, f"<html><body><h1>{status} {HTTPStatus(status).phrase}</h1></body></html>")


def _time(moment: datetime | None, major: int) -> str | None:
    if moment is None:
        return None
    return moment.isoformat() if major == 2 else moment.isoformat().replace("+00:00", "Z")


def run(record: RunRecord, major: int) -> Json:
    """Returns the JSON of a DAG run."""
    start, end = record.interval or (record.logical_date, record.logical_date)
    times = {
        "logical_date": record.logical_date,
        "start_date": record.start_date,
        "end_date": record.end_date,
        "data_interval_start": start,
        "data_interval_end": end,
    }
    if major == 2:
        times["execution_date"] = record.logical_date
    else:
        times |= {"run_after": record.run_after, "queued_at": record.queued_at}
    return {
        "dag_id": record.dag,
        "dag_run_id": record.run_id,
        "state": record.state,
        "run_type": "scheduled" if record.run_id.startswith("scheduled__") else "manual",
        "conf": record.conf,
        "note": record.note,
        **{name: _time(moment, major) for name, moment in times.items()},
    }


def task(dag_run: RunRecord, record: TaskRecord, major: int) -> Json:
    """Returns the JSON of a task instance."""
    shared = {
        "dag_id": dag_run.dag,
        "dag_run_id": dag_run.run_id,
        "task_id": record.task,
        "map_index": record.map_index,
        "state": record.state,
        "try_number": record.try_number,
        "pool": "default_pool",
        "start_date": _time(record.start_date, major),
        "end_date": _time(record.end_date, major),
    }
    if major == 2:
        return {**shared, "execution_date": _time(dag_run.logical_date, major)}
    dates = {"logical_date": _time(dag_run.logical_date, major), "run_after": _time(dag_run.run_after, major)}
    return {**shared, **dates, "id": f"{record.id:032x}"}


def dag_task(record: DagRecord, name: str) -> Json:
    """Returns the JSON of a task as its DAG defines it."""
    operator, downstream = record.graph.get(name, ("EmptyOperator", ()))
    return {
        "task_id": name,
        "class_ref": {"class_name": operator},
        "downstream_task_ids": list(downstream),
        "trigger_rule": "all_success",
    }


def is_listed(record: DagRecord, major: int) -> bool:
    """Tells whether a DAG is listed as active. Airflow 3 treats a broken DAG like one whose file is gone."""
    return not (record.removed or (record.broken and major > 2))


def dag(record: DagRecord, major: int) -> Json:
    """Returns the JSON of a DAG as a listing shows it."""
    shared = {
        "dag_id": record.dag,
        "fileloc": f"/dags/{record.dag}.py",
        "is_paused": record.paused,
        "has_import_errors": record.broken,
        "max_active_runs": record.max_active_runs,
    }
    if major > 2:
        return {**shared, "is_stale": not is_listed(record, major), "timetable_summary": record.schedule}
    interval = record.schedule and {"__type": "CronExpression", "value": record.schedule}
    return {**shared, "is_active": is_listed(record, major), "schedule_interval": interval}


def dag_details(record: DagRecord, major: int) -> Json:
    params = {
        name: {"value": param.get("value"), "schema": param.get("schema", {}), "description": None}
        for name, param in record.params.items()
    }
    return {**dag(record, major), "start_date": _time(record.start_date, major), "params": params}
