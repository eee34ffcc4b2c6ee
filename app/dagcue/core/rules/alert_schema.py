"""The schemas of a rule's `notify` and `deadlines`."""

import re
from datetime import timedelta
from typing import Any

from marshmallow import ValidationError, post_load

from dagcue.core import fields
from dagcue.core.notify import ACTIONABLE_KINDS, TASK_KINDS, AlertKind, Notify
from dagcue.core.rules.deadline import Deadline, Origin

_YEAR = timedelta(days=366)


def _channels_field(description: str, **options: Any) -> fields.Many:
    return fields.Many(description, fields.text("A channel's name.", longest=63), most=20, **options)


class NotifySchema(fields.Strict):
    channels = _channels_field("The channels to send the alerts to.", least=1, required=True)
    kinds = fields.Many(
        "The kinds of alert to send. Default: those that need a person.",
        fields.choice("A kind of alert.", AlertKind),
        least=1,
        most=50,
    )
    tasks = fields.Parsed(
        "A glob on task ids, or a list of them, for the `task_` kinds. Default `*`.",
        lambda value: _parse_globs([value] if isinstance(value, str) else value),
        {"type": ["string", "array"], "items": {"type": "string"}},
    )
    message = fields.template_text("A template, sent in place of the default text.")
    group_by = fields.choice("`cause`: alerts that share a root cause arrive as one.", ("cause",))

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Notify:
        if "tasks" in data and TASK_KINDS.isdisjoint(data.get("kinds", ())):
            raise ValidationError(
                "tasks applies only to task alerts. Add one to kinds, such as task_failed.", "tasks"
            )
        return Notify(kinds=frozenset(data.pop("kinds", ACTIONABLE_KINDS)), **data)


def _parse_globs(value: Any) -> tuple[str, ...]:
    is_list = isinstance(value, list) and 0 < len(value) <= 20
    if not (
        is_list and all(isinstance(each, str) and re.fullmatch(r"[\w.*?-]{1,250}", each) for each in value)
    ):
        raise ValueError(
            "Must be a task id in which * and ? are wildcards, as in load_*, or a list of up to 20."
        )
    return tuple(value)


class DeadlineSchema(fields.Strict):
    name = fields.slug("Unique within the rule.", required=True)
    reach = fields.choice("What must have happened by then. Default `succeeded`.", ("launched", "succeeded"))
    at = fields.Parsed(
        "The first such local time after the tick.",
        fields.parse_time_of_day,
        {"type": "string", "examples": ["09:00"]},
    )
    origin = fields.choice("What it counts from, in place of `at`.", list(Origin)[1:], data_key="from")
    after = fields.duration("Added to `at` or `from`. A negative one warns ahead.", least=-_YEAR)
    channels = _channels_field("The channels that get a miss, in addition to those of `notify`.")
    warn = fields.flag("Raise `at_risk` once, if the forecast passes it or an upstream fails. Default false.")

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Deadline:
        if ("at" in data) == ("origin" in data):
            raise ValidationError('Give either at, as in at: "09:00", or from, as in from: opened.', "at")
        deadline = Deadline(origin=data.pop("origin", Origin.AT), **data)
        origin = deadline.origin
        if deadline.after > _YEAR:
            raise ValidationError("Must be 366d at most.", "after")
        if origin in (Origin.OPENED, Origin.QUEUED) and deadline.after <= timedelta(0):
            raise ValidationError(f"Say how long it may take from being {origin}, as in after: 30m.", "after")
        if origin in (Origin.QUEUED, Origin.AVERAGE_RUNTIME) and deadline.reach == "launched":
            raise ValidationError(
                f"{origin} counts from a run that has already launched. Use succeeded.", "reach"
            )
        return deadline


def notify_field(description: str) -> fields.Many:
    return fields.Many(description, fields.nested("Which alerts go where.", NotifySchema), most=20)
