"""Builds the event that a task or a callback sends. It does not import Airflow."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Mapping
from typing import Any

from airflow_provider_dagcue.client import as_text, to_json


def require_event_or_hint(event: str | None, hint: bool, *event_fields: Any) -> None:
    """Raises ValueError unless the arguments describe either an event or a hint."""
    if bool(event) == bool(hint):
        raise ValueError('Give either an event\'s type, as in event="orders.loaded", or hint=True.')
    if hint and any(each is not None for each in event_fields):
        raise ValueError("A hint takes no data and no event_id. Leave them out, or send an event.")


def build_event(event_type: Any, partition: Any, data: Any, event_id: Any) -> dict[str, Any]:
    """Returns the body for /v1/events."""
    key = None if partition is None else as_text(partition)
    return {"type": event_type, "id": as_text(event_id), "partition": key, "data": data}


def default_event_id(context: Mapping[str, Any], *content: Any) -> str:
    """Returns an id that stays the same when a task is retried, and changes when someone runs it again.

    Clearing a task raises its `max_tries`. Clearing a finished run, or making it again, moves its start.
    """
    run, task = context.get("dag_run"), context.get("ti")
    if run is None:
        # Airflow 3 sometimes gives a DAG's callback no run. It never retries one, so any id will do.
        return uuid.uuid4().hex
    identity = [run.dag_id, run.run_id, run.start_date and run.start_date.timestamp(), *content]
    if task is not None:
        identity += [task.task_id, task.map_index, task.max_tries]
    digest = hashlib.sha256(to_json(identity).encode()).hexdigest()[:32]
    return f"{run.dag_id[:100]}:{digest}"
