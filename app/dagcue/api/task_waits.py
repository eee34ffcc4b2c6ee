"""Routes for the Airflow tasks that wait on rules."""

from typing import Any

from marshmallow import Schema, post_load, pre_dump

from dagcue.api import reply_fields
from dagcue.api.routes import Call, Routes
from dagcue.core import fields
from dagcue.core.access import Role
from dagcue.core.decisions.task_waits import WaitOutcome, WaitStanding
from dagcue.core.states import Reason, State
from dagcue.services.actions import task_waits
from dagcue.services.actions.task_waits import WaitRequest

MAX_WAITS = 500

routes = Routes("Decisions")


class TaskWaitSchema(fields.Strict):
    rule = fields.slug("The rule's name.", required=True)
    partition = fields.partition("A key, or any date or time within the partition.", required=True)
    member = fields.member_or_keys("Required for a rule with `for_each`.")
    since = fields.instant("When the task began to wait. Without it, no gate is opened.")

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> WaitRequest:
        return WaitRequest(**data)


class TaskWaitsSchema(fields.Strict):
    items = fields.Many(
        "What the tasks wait on.", fields.nested("A wait.", TaskWaitSchema), most=MAX_WAITS, required=True
    )


class WaitStandingSchema(Schema):
    outcome = reply_fields.string(
        "`waiting` until the last attempt has ended. `failed` covers expired and cancelled decisions. "
        "`refused` means that there is no such rule, partition or member.",
        of=WaitOutcome,
    )
    message = reply_fields.string("Why, in words for the task's log.")
    can_open = reply_fields.boolean("Whether `POST /v1/waits/open` would open an attempt.")
    partition = reply_fields.string("The partition's key; null if the wait is refused.", null=True)
    decision = reply_fields.integer(
        "The latest attempt's id. It and the rest are null without one.", null=True
    )
    attempt = reply_fields.integer("That attempt's number.", null=True)
    state = reply_fields.string("Its state.", null=True, of=State)
    reason = reply_fields.string("Its reason.", null=True, of=Reason)

    @pre_dump
    def _to_fields(self, standing: WaitStanding, **_: Any) -> dict[str, Any]:
        decision = standing.decision
        return vars(standing) | {
            "decision": decision and decision.id,
            "attempt": decision and decision.attempt,
            "state": decision and decision.state,
            "reason": decision and decision.reason,
        }


class WaitStandingsSchema(Schema):
    items = reply_fields.several("One for each wait, in order.", WaitStandingSchema)


@routes.add("POST /v1/waits", Role.VIEWER, {200: WaitStandingsSchema()}, body=TaskWaitsSchema())
def read_waits(call: Call) -> Any:
    """Read how up to 500 tasks' waits stand.

    It changes nothing. Airflow's triggerer calls it once for all of its `DagcueSensor` tasks.
    """
    return {"items": task_waits.read_waits(call.rt, call.actor, call.body["items"])}


@routes.add("POST /v1/waits/open", Role.VIEWER, {200: WaitStandingSchema()}, body=TaskWaitSchema())
def open_gate(call: Call) -> WaitStanding:
    """Open a gate's partition for a task that waits on it.

    It opens an attempt only if the wait has `can_open`, and either way says how the wait then stands. That
    needs the editor role, or `gate.{rule}.open` among the token's `events`. A rule that launches is never
    opened, and nor is a gate that another rule waits on.
    """
    return task_waits.open_gate(call.rt, call.actor, call.body)
