"""Azure Event Grid, in its own schema or as CloudEvents."""

from typing import Any

from dagcue.core.event import Incoming
from dagcue.core.hooks import cloudevents
from dagcue.core.hooks.base import Delivery, Format, Reading
from dagcue.core.hooks.payloads import at, parse, required_text, text_at, time_at
from dagcue.core.hooks.sanitize import joined
from dagcue.core.hooks.signatures import TOKEN

_VALIDATION = "Microsoft.EventGrid.SubscriptionValidationEvent"


def _read(delivery: Delivery) -> Reading:
    document = parse(delivery.body)
    items = document if isinstance(document, list) else [document]
    first = items[0] if items else None
    if at(first, "specversion"):
        return Reading(cloudevents.structured(document))
    if (
        delivery.headers.get("aeg-event-type") == "SubscriptionValidation"
        or at(first, "eventType") == _VALIDATION
    ):
        return Reading(reply={"validationResponse": required_text(first, "data", "validationCode")})
    return Reading(map(_event, items))


def _event(item: Any) -> Incoming:
    kind = required_text(item, "eventType")
    data = cloudevents.described(kind, text_at(item, "subject"), item.get("data"))
    name = joined(text_at(item, "topic"), required_text(item, "id"))
    return Incoming(kind, name, time=time_at(item, "eventTime"), data=data)


FORMAT = Format(TOKEN, _read, cloudevents.greet)
