"""dbt Cloud."""

from dagcue.core.event import Incoming
from dagcue.core.hooks.base import CANCELLED, FAILURE, SUCCESS, Delivery, Format, Reading
from dagcue.core.hooks.payloads import mapping_at, parse_object, required_text, text_at, time_at
from dagcue.core.hooks.signatures import hex_signature

_OUTCOMES = {
    **dict.fromkeys(("10", "success"), SUCCESS),
    **dict.fromkeys(("30", "cancelled", "canceled"), CANCELLED),
}


def _read(delivery: Delivery) -> Reading:
    body = parse_object(delivery.body)
    kind, run = required_text(body, "eventType"), mapping_at(body, "data")
    status = text_at(run, "runStatusCode") or text_at(run, "runStatus")
    # A failed run sends `errored` as well as `completed`. With the outcome on one alone, it counts once.
    outcome = _OUTCOMES.get(status.lower(), FAILURE) if status and kind == "job.run.completed" else None
    # A run sends each type once, and dbt does not promise that a retry keeps its eventId.
    name = text_at(run, "runId") or required_text(body, "eventId")
    data = {"accountId": body.get("accountId"), **run, "outcome": outcome}
    return Reading([Incoming(kind, name, time=time_at(body, "timestamp"), data=data)])


FORMAT = Format(hex_signature("Authorization"), _read)
