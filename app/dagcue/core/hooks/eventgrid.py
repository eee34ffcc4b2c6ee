"""Parses Azure Event Grid's deliveries, in its own schema or as CloudEvents."""

from typing import Any

from dagcue.core.event import Incoming
from dagcue.core.hooks import cloudevents
from dagcue.core.hooks.base import Delivery, Format, ParsedDelivery
from dagcue.core.hooks.payloads import parse_json, required_text, text_at, time_at, value_at
from dagcue.core.hooks.sanitize import join_id
from dagcue.core.hooks.signatures import TOKEN_AUTH

_VALIDATION = "Microsoft.EventGrid.SubscriptionValidationEvent"


def _parse_delivery(delivery: Delivery) -> ParsedDelivery:
    document = parse_json(delivery.body)
    items = document if isinstance(document, list) else [document]
    first = items[0] if items else None
    if value_at(first, "specversion"):
        return ParsedDelivery(cloudevents.parse_structured(document))
    has_validation_header = delivery.headers.get("aeg-event-type") == "SubscriptionValidation"
    if has_validation_header or value_at(first, "eventType") == _VALIDATION:
        return ParsedDelivery(reply={"validationResponse": required_text(first, "data", "validationCode")})
    return ParsedDelivery(map(_to_event, items))


def _to_event(item: Any) -> Incoming:
    kind = required_text(item, "eventType")
    data = cloudevents.with_subject(kind, text_at(item, "subject"), item.get("data"))
    event_id = join_id(text_at(item, "topic"), required_text(item, "id"))
    return Incoming(kind, event_id, time=time_at(item, "eventTime"), data=data)


FORMAT = Format(TOKEN_AUTH, _parse_delivery, cloudevents.answer_handshake)
