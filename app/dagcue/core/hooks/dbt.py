"""Parses dbt Cloud's webhooks."""

from dagcue.core.event import Incoming
from dagcue.core.hooks.base import CANCELLED, FAILURE, SUCCESS, Delivery, Format, ParsedDelivery
from dagcue.core.hooks.payloads import mapping_at, parse_object, required_text, text_at, time_at
from dagcue.core.hooks.signatures import hex_signature

_OUTCOMES = {
    **dict.fromkeys(("10", "success"), SUCCESS),
    **dict.fromkeys(("30", "cancelled", "canceled"), CANCELLED),
}


def _parse_delivery(delivery: Delivery) -> ParsedDelivery:
    body = parse_object(delivery.body)
    kind, run = required_text(body, "eventType"), mapping_at(body, "data")
    status = text_at(run, "runStatusCode") or text_at(run, "runStatus")
    # A failed run sends both `errored` and `completed`. Only `completed` gets an outcome, so that the failure
    # counts once.
    outcome = _OUTCOMES.get(status.lower(), FAILURE) if status and kind == "job.run.completed" else None
    # Prefer the run's id: a run sends each type once, and dbt does not promise that a retry keeps its
    # eventId.
    event_id = text_at(run, "runId") or required_text(body, "eventId")
    data = {"accountId": body.get("accountId"), **run, "outcome": outcome}
    return ParsedDelivery([Incoming(kind, event_id, time=time_at(body, "timestamp"), data=data)])


FORMAT = Format(hex_signature("Authorization"), _parse_delivery)
