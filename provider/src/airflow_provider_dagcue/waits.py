"""Asks dagcue how sensors' waits stand, and opens their gates. It does not import Airflow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from airflow_provider_dagcue.client import Client, DagcueError, DagcueUnavailable, as_text

# An item of a request to /v1/waits, and an item of its reply. Both are plain JSON, so that Airflow can
# store them with a trigger.
Wait = dict[str, Any]
Standing = dict[str, Any]

# The most that dagcue takes in one request.
MAX_WAITS = 500
_ABOUT_THE_BODY = (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


def build_wait(rule: str, partition: Any, member: Any, since: Any) -> Wait:
    """Builds a wait. `since` is when the task began to wait, or None if it is not to open a gate."""
    if isinstance(member, Mapping):
        member = {key: as_text(value) for key, value in member.items()}
    elif member is not None:
        member = as_text(member)
    return {
        "rule": rule,
        "partition": as_text(partition),
        "member": member,
        "since": since and as_text(since),
    }


def read_standings(client: Client, waits: Sequence[Wait]) -> list[Standing]:
    """Returns how each wait stands, in order. An error becomes the standing of the waits that it is about."""
    try:
        return list(client.call("POST", "/v1/waits", {"items": waits})["items"])
    except DagcueUnavailable as error:
        return [unavailable(str(error), error.retry_after)] * len(waits)
    except DagcueError as error:
        if len(waits) == 1 or error.status not in _ABOUT_THE_BODY:
            return [_refused(error)] * len(waits)
    # One malformed wait has the whole request refused, and must not fail the others.
    half = len(waits) // 2
    return read_standings(client, waits[:half]) + read_standings(client, waits[half:])


def open_gate(client: Client, wait: Wait) -> Standing:
    """Has dagcue open the gate of a wait whose standing has `can_open`, and returns how it then stands."""
    try:
        return dict(client.call("POST", "/v1/waits/open", wait))
    except DagcueUnavailable as error:
        return unavailable(str(error), error.retry_after)
    except DagcueError as error:
        return _refused(error)


def unavailable(message: str, retry_after: float = 0) -> Standing:
    """Returns the standing of a wait that dagcue could not be asked about."""
    return {"outcome": "waiting", "message": message, "can_open": False, "retry_after": retry_after}


def _refused(error: DagcueError) -> Standing:
    return {"outcome": "refused", "message": str(error), "can_open": False}
