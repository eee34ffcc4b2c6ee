"""The fake's POST /dags/{dag}/dagRuns.

The checks are made in Airflow's order, because that decides which error a repeated request gets.
"""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from sandbox.fake_airflow import wire
from sandbox.fake_airflow.wire import ApiError, Json, invalid
from sandbox.fake_airflow.world import DagRecord, World

_FIELDS = {"dag_run_id", "logical_date", "data_interval_start", "data_interval_end", "conf", "note"}
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def trigger(world: World, name: str, body: Json) -> Json:
    """Validates the request, creates the run, and returns it as it was before any scheduling."""
    major = world.major
    _check_body(major, body)
    logical_date = _instant(major, body, "logical_date") or (world.now() if major == 2 else None)
    start, end = _instant(major, body, "data_interval_start"), _instant(major, body, "data_interval_end")
    dag = _runnable(world, name)
    run_id = body.get("dag_run_id") or f"manual__{world.now().isoformat()}"
    conf = body.get("conf") or {}
    if major == 2:
        _check_unique(world, name, run_id, logical_date)
    _check_run_id(major, run_id)
    _check_params(dag, conf)
    if major > 2:
        _check_storable(conf, body.get("note"))
        _check_unique(world, name, run_id, logical_date)
    too_early = logical_date and dag.start_date and logical_date < dag.start_date
    run = world.create(name, run_id, logical_date, () if too_early else dag.tasks)
    run.conf, run.note = conf, body.get("note")
    run.interval = (start, end) if start and end and logical_date else None
    reply = wire.run(run, major)
    world.enqueue(run)
    return reply


def _check_body(major: int, body: Json) -> None:
    if unknown := body.keys() - _FIELDS:
        raise invalid(major, min(unknown), "Extra inputs are not permitted")
    if major > 2 and "logical_date" not in body:
        raise invalid(major, "logical_date", "Field required")
    for name in ("logical_date", "conf"):
        if major == 2 and body.get(name, "") is None:
            raise invalid(major, name, "Field may not be null.")
    if body.get("conf") is not None and not isinstance(body["conf"], dict):
        raise invalid(major, "conf", "Input should be a valid dictionary")
    for name, longest in (("dag_run_id", 250), ("note", 1000)):
        if len(body.get(name) or "") > longest:
            raise invalid(major, name, f"Longer than {longest} characters")
    if major == 2 and len(json.dumps(body)) > 1024 * 1024:
        raise ApiError(413, None)


def _instant(major: int, body: Json, name: str) -> datetime | None:
    if body.get(name) is None:
        return None
    moment = datetime.fromisoformat(body[name])
    if moment.tzinfo is None:
        raise invalid(major, name, "Input should have timezone info")
    return moment.astimezone(UTC)


def _runnable(world: World, name: str) -> DagRecord:
    dag = world.dags.get(name)
    if dag is None or not wire.is_listed(dag, world.major):
        raise ApiError(404, f"DAG with dag_id: '{name}' not found")
    if dag.broken:
        raise ApiError(400, f"DAG with dag_id: '{name}' has import errors")
    return dag


def _check_run_id(major: int, run_id: str) -> None:
    reserved = ("scheduled__", "backfill__", "dataset_triggered__" if major == 2 else "asset_triggered__")
    if run_id.startswith(reserved):
        raise ApiError(400, f"A manual DAG run cannot use ID {run_id!r} since it is reserved")
    if not re.fullmatch(r"[A-Za-z0-9_.~:+-]+", run_id) or (major > 2 and ".." in run_id):
        raise ApiError(500, None) if major == 2 else ApiError(400, f"The run_id {run_id!r} is not allowed")


def _check_params(dag: DagRecord, conf: Json) -> None:
    for name, param in dag.params.items():
        if error := _schema_error(param.get("schema", {}), conf.get(name, param.get("value"))):
            raise ApiError(400, f"Invalid input for param {name}: {error}")


def _schema_error(schema: Mapping[str, Any], value: Any) -> str | None:
    """Validates a value against the parts of JSON Schema that tests use: type, enum, minimum and maximum."""
    named = schema.get("type", list(_TYPES))
    if not any(type(value) in _TYPES[kind] for kind in ([named] if isinstance(named, str) else named)):
        return f"{value!r} is not of type {named!r}"
    if value not in schema.get("enum", [value]):
        return f"{value!r} is not one of {schema['enum']}"
    if isinstance(value, int | float) and value < schema.get("minimum", value):
        return f"{value} is less than the minimum of {schema['minimum']}"
    if isinstance(value, int | float) and value > schema.get("maximum", value):
        return f"{value} is greater than the maximum of {schema['maximum']}"
    return None


def _check_storable(conf: Json, note: str | None) -> None:
    """Refuses a NUL, a NaN or a lone surrogate, as Airflow 3 on PostgreSQL does."""
    error = ApiError(422, {"reason": "Value rejected by database"})
    try:
        stored = json.dumps(conf, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        raise error from None
    if b"\\u0000" in stored.replace(b"\\\\", b""):
        raise error
    if "\0" in (note or ""):
        raise ApiError(500, "Internal Server Error")


def _check_unique(world: World, dag: str, run_id: str, logical_date: datetime | None) -> None:
    date_taken = (dag, logical_date) in world.dates
    if not date_taken and (dag, run_id) not in world.runs:
        return
    if world.major > 2:
        raise ApiError(409, {"reason": "Unique constraint violation", "statement": "hidden"})
    which = f"logical date: '{logical_date}'" if date_taken else f"ID: '{run_id}'"
    raise ApiError(409, f"DAGRun with DAG ID: '{dag}' and DAGRun {which} already exists")
