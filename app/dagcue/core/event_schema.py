"""The schema of an event as a sender writes it."""

from typing import Any

from marshmallow import fields as ma
from marshmallow import post_load

from dagcue.core import fields
from dagcue.core.event import Incoming


class NewEventSchema(fields.Strict):
    type = fields.matching(
        "What happened, such as `orders.loaded`.",
        r"[^\s*?]+",
        "a name such as orders.loaded, with no space or wildcard",
        longest=200,
        required=True,
    )
    id = fields.text(
        "A repeat of (type, id) changes nothing. Default: the event's hash, if it has a partition or a time.",
        longest=200,
        numbers=True,
    )
    partition = fields.partition("The business date or key that it is about.")
    time = fields.instant("When it happened. Default: when it was received.")
    data = ma.Raw(metadata={"description": "Anything that rules may want to read."})

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Incoming:
        return Incoming(**data)
