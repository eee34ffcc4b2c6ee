"""Describes DAGs and sensors as JSON, so that Airflow can build them again from their arguments.

The arguments come from import's reader. That is all that the check shares with import.
"""

import ast
from datetime import datetime, timedelta, tzinfo
from typing import Any

from dagcue.advisor.importer.static.objects import Partial
from dagcue.advisor.importer.values import CallResult, Dag, Function, Imported, Task

_DAG_ARGUMENTS = ("schedule", "schedule_interval", "timetable", "catchup", "params")
_SENSOR_ARGUMENTS = (
    *("external_dag_id", "external_task_id", "external_task_ids", "external_task_group_id"),
    *("execution_delta", "execution_date_fn", "delta", "target_time", "params"),
    *("filepath", "bucket_key", "object", "prefix", "blob_name", "path", "endpoint"),
    *("sql", "table_id", "partition_id", "partition_names", "partition_name", "partition", "table", "schema"),
)
_MAX_DEPTH = 8


def describe_dag(dag: Dag, sensors: set[str]) -> dict[str, Any]:
    """Returns the arguments that fix a DAG's runs, and those of the sensors with these ids."""
    args = {name: dag.args[name] for name in _DAG_ARGUMENTS if name in dag.args}
    dates = {name: dag.date(name) for name in ("start_date", "end_date")}
    args |= {name: value for name, value in dates.items() if isinstance(value, datetime | str)}
    return {
        "args": _encode(args),
        "sensors": {task.id: _describe_sensor(task) for task in dag.tasks if task.id in sensors},
    }


def _describe_sensor(task: Task) -> dict[str, Any]:
    args = {name: task.get(name) for name in _SENSOR_ARGUMENTS if task.get(name) is not None}
    return {"kind": task.kind.replace("Async", ""), "args": _encode(args)}


def _encode(value: Any, depth: int = 0) -> Any:
    """Returns a value in the form that `in_airflow.decode` reads."""

    def inner(each: Any) -> Any:
        return _encode(each, depth + 1) if depth < _MAX_DEPTH else {"unknown": True}

    match value:
        case None | str() | int() | float():
            return value
        case list() | tuple():
            return [inner(each) for each in value]
        case dict():
            return {"dict": {name: inner(each) for name, each in value.items() if isinstance(name, str)}}
        case timedelta():
            return {"seconds": value.total_seconds()}
        case datetime():
            return {"datetime": value.replace(tzinfo=None).isoformat(), "in": inner(value.tzinfo)}
        case tzinfo():
            offset = value.utcoffset(None) or timedelta()
            return {"zone": getattr(value, "key", None) or int(offset.total_seconds()) or "UTC"}
        case Imported():
            return {"import": value.name}
        case CallResult():
            return {"call": value.name, "args": inner(value.args), "kwargs": inner(value.kwargs)}
        case Partial():
            given = [value.callee, *value.args]
            return {"call": "functools.partial", "args": inner(given), "kwargs": inner(value.kwargs)}
        case Function():
            names = {node.id for node in ast.walk(value.node) if isinstance(node, ast.Name)}
            scope = {name: value.scope[name] for name in names if name in value.scope}
            name = getattr(value.node, "name", None)
            return {"source": ast.unparse(value.node), "name": name, "scope": inner(scope)}
    return {"unknown": True}
