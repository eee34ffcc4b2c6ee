"""Parses GitHub's webhooks, sent as JSON or as a form."""

from datetime import datetime
from typing import Any
from urllib.parse import unquote_to_bytes

from dagcue.core.event import Incoming
from dagcue.core.hooks.base import CANCELLED, FAILURE, SUCCESS, Delivery, Format, ParsedDelivery
from dagcue.core.hooks.payloads import mapping_at, parse_object, required_text, text_at, time_at
from dagcue.core.hooks.signatures import hex_signature

_FORM_PREFIX = b"payload="
_OUTCOMES = {
    "success": SUCCESS,
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), FAILURE),
    **dict.fromkeys(("cancelled", "skipped", "stale"), CANCELLED),
}
# The field that holds the result, for each type that has one.
_RESULT_FIELDS = {
    **dict.fromkeys(("workflow_run", "workflow_job", "check_run", "check_suite"), "conclusion"),
    **dict.fromkeys(("deployment_status", "status"), "state"),
}


def _parse_delivery(delivery: Delivery) -> ParsedDelivery:
    kind = required_text(delivery.headers, "x-github-event")
    if kind == "ping":
        return ParsedDelivery()
    raw = delivery.body
    if raw.startswith(_FORM_PREFIX):
        raw = unquote_to_bytes(raw.removeprefix(_FORM_PREFIX).replace(b"+", b" "))
    body = parse_object(raw)
    subject = body if kind == "status" else mapping_at(body, kind)
    field = _RESULT_FIELDS.get(kind)
    # A check that is asked to run again still shows its last conclusion.
    ended = field == "state" or body.get("action") == "completed"
    outcome = _OUTCOMES.get(text_at(subject, field) or "") if field and ended else None
    event_id = required_text(delivery.headers, "x-github-delivery")
    return ParsedDelivery(
        [Incoming(kind, event_id, time=_event_time(kind, body, subject), data=body | {"outcome": outcome})]
    )


def _event_time(kind: str, body: dict[str, Any], subject: dict[str, Any]) -> datetime | None:
    """Returns when the event happened, so that a manual redelivery days later keeps its partition."""
    if kind == "push":
        return time_at(body, "repository", "pushed_at")
    if kind in _RESULT_FIELDS:
        return time_at(subject, "completed_at") or time_at(subject, "updated_at")
    return None


FORMAT = Format(hex_signature("X-Hub-Signature-256", "sha256="), _parse_delivery)
