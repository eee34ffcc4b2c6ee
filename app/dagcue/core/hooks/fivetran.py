"""Parses Fivetran's webhooks."""

from dagcue.core.documents.read import digest
from dagcue.core.event import Incoming
from dagcue.core.hooks.base import CANCELLED, FAILURE, SUCCESS, Delivery, Format, ParsedDelivery
from dagcue.core.hooks.payloads import mapping_at, parse_object, required_text, text_at, time_at
from dagcue.core.hooks.sanitize import join_id
from dagcue.core.hooks.signatures import hex_signature

# Keyed by a sync's status, or by the last word of a type such as transformation_succeeded.
_OUTCOMES = {
    **dict.fromkeys(("successful", "succeeded"), SUCCESS),
    **dict.fromkeys(("failure", "failure_with_task", "failed"), FAILURE),
    "canceled": CANCELLED,
}


def _parse_delivery(delivery: Delivery) -> ParsedDelivery:
    body = parse_object(delivery.body)
    kind = required_text(body, "event")
    status, sync_id = text_at(body, "data", "status"), text_at(body, "sync_id")
    result = status if kind == "sync_end" else kind.rpartition("_")[2]
    # A sync's id includes its status, because a rescheduled sync may end again. Any other event is identified
    # by a hash of its body, which includes the time in `created`.
    is_sync = sync_id and kind in ("sync_start", "sync_end")
    event_id = join_id(text_at(body, "connector_id"), sync_id, status) if is_sync else digest(delivery.body)
    envelope = {key: value for key, value in body.items() if key != "data"}
    data = mapping_at(body, "data") | envelope | {"outcome": _OUTCOMES.get((result or "").lower())}
    return ParsedDelivery([Incoming(kind, event_id, time=time_at(body, "created"), data=data)])


FORMAT = Format(hex_signature("X-Fivetran-Signature-256"), _parse_delivery)
