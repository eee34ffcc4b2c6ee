"""Parses Airbyte's notifications. They carry no type, so each becomes a `sync` or a `notification`."""

from dagcue.core.event import Incoming
from dagcue.core.hooks.base import FAILURE, SUCCESS, Delivery, Format, ParsedDelivery
from dagcue.core.hooks.payloads import mapping_at, parse_object, text_at, time_at
from dagcue.core.hooks.sanitize import join_id
from dagcue.core.hooks.signatures import TOKEN_AUTH


def _parse_delivery(delivery: Delivery) -> ParsedDelivery:
    body = parse_object(delivery.body)
    data = mapping_at(body, "data")
    job, succeeded = text_at(data, "jobId"), data.get("success")
    if not (job and isinstance(succeeded, bool)):
        return ParsedDelivery(
            [Incoming("notification", data={"text": body.get("text"), **data, "outcome": None})]
        )
    outcome = SUCCESS if succeeded else FAILURE
    event_id = join_id(text_at(data, "connection", "id"), job, outcome)
    return ParsedDelivery(
        [Incoming("sync", event_id, time=time_at(data, "finishedAt"), data=data | {"outcome": outcome})]
    )


FORMAT = Format(TOKEN_AUTH, _parse_delivery)
