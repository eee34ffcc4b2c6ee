"""GitHub."""

from datetime import datetime
from typing import Any
from urllib.parse import unquote_to_bytes

from dagcue.core.event import Incoming
from dagcue.core.hooks.base import CANCELLED, FAILURE, SUCCESS, Delivery, Format, Reading
from dagcue.core.hooks.payloads import mapping_at, parse_object, required_text, text_at, time_at
from dagcue.core.hooks.signatures import hex_signature

_FORM = b"payload="
_OUTCOMES = {
    "success": SUCCESS,
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), FAILURE),
    **dict.fromkeys(("cancelled", "skipped", "stale"), CANCELLED),
}
# The field that holds the result, for each type that has one.
_RESULTS = {
    **dict.fromkeys(("workflow_run", "workflow_job", "check_run", "check_suite"), "conclusion"),
    **dict.fromkeys(("deployment_status", "status"), "state"),
}


def _read(delivery: Delivery) -> Reading:
    kind = required_text(delivery.headers, "x-github-event")
    if kind == "ping":
        return Reading()
    raw = delivery.body
    if raw.startswith(_FORM):
        raw = unquote_to_bytes(raw.removeprefix(_FORM).replace(b"+", b" "))
    body = parse_object(raw)
    subject = body if kind == "status" else mapping_at(body, kind)
    # A check that is asked to run again still shows its last conclusion.
    ended = _RESULTS.get(kind) == "state" or (kind in _RESULTS and body.get("action") == "completed")
    outcome = _OUTCOMES.get(text_at(subject, _RESULTS[kind]) or "") if ended else None
    name = required_text(delivery.headers, "x-github-delivery")
    return Reading([Incoming(kind, name, time=_time(kind, body, subject), data=body | {"outcome": outcome})])


def _time(kind: str, body: dict[str, Any], subject: dict[str, Any]) -> datetime | None:
    """So that a delivery which is repeated by hand, days later, keeps its partition."""
    if kind == "push":
        return time_at(body, "repository", "pushed_at")
    return (time_at(subject, "completed_at") or time_at(subject, "updated_at")) if kind in _RESULTS else None


FORMAT = Format(hex_signature("X-Hub-Signature-256", "sha256="), _read)
