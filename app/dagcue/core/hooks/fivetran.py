"""Fivetran."""

from dagcue.core.documents.read import digest
from dagcue.core.event import Incoming
from dagcue.core.hooks.base import CANCELLED, FAILURE, SUCCESS, Delivery, Format, Reading
from dagcue.core.hooks.payloads import mapping_at, parse_object, required_text, text_at, time_at
from dagcue.core.hooks.sanitize import joined
from dagcue.core.hooks.signatures import hex_signature

# By a sync's status, or by the last word of a type such as transformation_succeeded.
_OUTCOMES = {
    **dict.fromkeys(("successful", "succeeded"), SUCCESS),
    **dict.fromkeys(("failure", "failure_with_task", "failed"), FAILURE),
    "canceled": CANCELLED,
}


def _read(delivery: Delivery) -> Reading:
    body = parse_object(delivery.body)
    kind, status, sync = (
        required_text(body, "event"),
        text_at(body, "data", "status"),
        text_at(body, "sync_id"),
    )
    result = status if kind == "sync_end" else kind.rpartition("_")[2]
    # With the status, as a sync that was rescheduled may end again. Any other body has its own `created`.
    is_sync = sync and kind in ("sync_start", "sync_end")
    name = joined(text_at(body, "connector_id"), sync, status) if is_sync else digest(delivery.body)
    envelope = {key: value for key, value in body.items() if key != "data"}
    data = mapping_at(body, "data") | envelope | {"outcome": _OUTCOMES.get((result or "").lower())}
    return Reading([Incoming(kind, name, time=time_at(body, "created"), data=data)])


FORMAT = Format(hex_signature("X-Fivetran-Signature-256"), _read)
