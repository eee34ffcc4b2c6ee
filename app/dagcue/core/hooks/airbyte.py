"""Airbyte, whose notifications have no type of their own."""

from dagcue.core.event import Incoming
from dagcue.core.hooks.base import FAILURE, SUCCESS, Delivery, Format, Reading
from dagcue.core.hooks.payloads import mapping_at, parse_object, text_at, time_at
from dagcue.core.hooks.sanitize import joined
from dagcue.core.hooks.signatures import TOKEN


def _read(delivery: Delivery) -> Reading:
    body = parse_object(delivery.body)
    data = mapping_at(body, "data")
    job, succeeded = text_at(data, "jobId"), data.get("success")
    if not (job and isinstance(succeeded, bool)):
        return Reading([Incoming("notification", data={"text": body.get("text"), **data, "outcome": None})])
    outcome = SUCCESS if succeeded else FAILURE
    name = joined(text_at(data, "connection", "id"), job, outcome)
    return Reading(
        [Incoming("sync", name, time=time_at(data, "finishedAt"), data=data | {"outcome": outcome})]
    )


FORMAT = Format(TOKEN, _read)
