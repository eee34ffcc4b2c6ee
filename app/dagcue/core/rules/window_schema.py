"""The schema of a rule's `launch.window`."""

from datetime import time
from typing import Any

from marshmallow import ValidationError, post_load

from dagcue.core import fields
from dagcue.core.time.window import Window


def _parse_bound(value: Any) -> time:
    return time() if str(value).strip() in ("24:00", "24:00:00") else fields.parse_time_of_day(value)


def _bound_field(description: str, key: str, example: str) -> fields.Parsed:
    shape, form = {"type": "string", "examples": [example]}, fields.FormHints(example=example)
    return fields.Parsed(description, _parse_bound, shape, form=form, data_key=key, required=True)


class WindowSchema(fields.Strict):
    start = _bound_field("The local time at which the window opens.", "from", "20:00")
    end = _bound_field("The local time at which it shuts. If earlier, it is on the next day.", "to", "08:00")

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Window:
        if data["start"] == data["end"]:
            raise ValidationError("Must differ from `from`. To launch at any hour, leave window out.", "to")
        return Window(**data)
