"""Converts the JSON of either Airflow version to dagcue's types. A wrong shape raises one of `MALFORMED`."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from dagcue.core.airflow import Dag, DagError, DagTask, Run, Task
from dagcue.core.conditions.run_conf import comparable

Row = Mapping[str, Any]

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
# The number of open pool slots to report for a pool that has no limit.
UNLIMITED_SLOTS = 1_000_000
# The summary of the timetable that schedules nothing, and lets a trigger name the partition.
_KEYED_AT_TRIGGER = "PartitionedAtRuntime"
# The API gives no base classes, but a sensor of any name inherits this colour unless it sets its own.
_SENSOR_COLOUR = "#e6f1f2"


def run(row: Row) -> Run:
    """Converts a DAG run."""
    return Run(
        dag=_text(row["dag_id"]),
        run_id=_text(row["dag_run_id"]),
        state=_text(row["state"]),
        logical_date=_logical_date(row),
        run_after=_instant(row.get("run_after")),
        queued_at=_instant(row.get("queued_at")),
        started_at=_instant(row.get("start_date")),
        ended_at=_instant(row.get("end_date")),
        partition_key=row.get("partition_key") and _text(row["partition_key"]),
        partition_date=_instant(row.get("partition_date")),
        conf=comparable(row.get("conf")),
        interval_end=_instant(row.get("data_interval_end")),
        triggered_by=row.get("triggered_by"),
    )


def task(row: Row) -> Task:
    """Converts a task instance."""
    return Task(
        dag=_text(row["dag_id"]),
        run_id=_text(row["dag_run_id"]),
        task=_text(row["task_id"]),
        map_index=int(row.get("map_index", -1)),
        state=row["state"],
        try_number=int(row.get("try_number") or 0),
        logical_date=_logical_date(row),
        run_after=_instant(row.get("run_after")),
        started_at=_instant(row.get("start_date")),
        ended_at=_instant(row.get("end_date")),
        queued_at=_instant(row.get("queued_when")),
    )


def dag_task(row: Row) -> DagTask:
    """Converts a task of a DAG's definition."""
    operator = _text(row["class_ref"]["class_name"])
    return DagTask(
        task=_text(row["task_id"]),
        operator=operator,
        is_sensor="Sensor" in operator or row.get("ui_color") == _SENSOR_COLOUR,
        downstream=tuple(sorted(map(_text, row.get("downstream_task_ids") or ()))),
        trigger_rule=row.get("trigger_rule") or "all_success",
    )


def dag(row: Row) -> Dag:
    """Converts a DAG, from a listing or from its details."""
    return Dag(
        dag=_text(row["dag_id"]),
        paused=bool(row["is_paused"]),
        error=_error(row),
        schedule=_schedule(row),
        max_active_runs=row.get("max_active_runs"),
        start_date=_instant(row.get("start_date")),
        params={name: _param(param) for name, param in (row.get("params") or {}).items()},
        partitioned=row.get("timetable_summary") == _KEYED_AT_TRIGGER or row.get("timetable_partitioned"),
        drops_undated_interval="schedule_interval" not in row,
    )


def open_slots(row: Row) -> int:
    return UNLIMITED_SLOTS if row["slots"] == -1 else max(int(row["open_slots"]), 0)


def _error(row: Row) -> DagError | None:
    # Airflow 3 also marks a broken DAG stale, so the import error is looked for first.
    if row.get("has_import_errors"):
        return DagError.IMPORT_ERROR
    if row.get("is_stale") or row.get("is_active") is False:
        return DagError.FILE_GONE
    return None


def _schedule(row: Row) -> str | None:
    """Returns the DAG's own schedule as text, or None if it has none."""
    interval = row.get("schedule_interval")
    if not interval:
        summary = row.get("timetable_summary")
        return summary if summary and summary != _KEYED_AT_TRIGGER else None
    if interval.get("__type") == "TimeDelta":
        return str(timedelta(interval["days"], interval["seconds"]))
    return str(interval.get("value") or row.get("timetable_description") or "an interval")


def _param(param: Any) -> dict[str, Any]:
    if isinstance(param, dict) and "schema" in param:
        return {"value": param.get("value"), "schema": param["schema"] or {}}
    return {"value": param, "schema": {}}


def _logical_date(row: Row) -> datetime | None:
    return _instant(row.get("logical_date") or row.get("execution_date"))


def _instant(text: str | None) -> datetime | None:
    if text is None:
        return None
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value
