"""Routes that try a rule without saving it."""

from typing import Any

from marshmallow import Schema, pre_dump
from marshmallow import fields as ma

from dagcue.api import reply_fields
from dagcue.api.decisions import DecisionSchema, EvidenceSchema
from dagcue.api.routes import Call, Routes, ref
from dagcue.core import fields
from dagcue.core.access import Role
from dagcue.core.states import State

# The handler `dry_run` below has the module's name, and must keep it because it is the OpenAPI operationId.
from dagcue.services.actions import dry_run as dry_run_service
from dagcue.services.actions.dry_run import UNKNOWN, Replay

routes = Routes("Trying a rule")


class _RuleRequest(fields.Strict):
    rule = ma.Raw(
        required=True, metadata={"description": "A whole rule, saved or not.", "allOf": [ref("Rule")]}
    )


class PreviewRequestSchema(_RuleRequest):
    after = fields.instant("List the ticks after this. Default: now.", load_default=None)
    count = fields.whole("How many ticks. Default 5.", 0, 1000, load_default=5)


class DryRunRequestSchema(_RuleRequest):
    partition = fields.partition(
        "Default: the partition of the last tick, or of an event sent now.", load_default=None
    )
    member = fields.member_or_keys("With `for_each`, the member. Default: the first.", load_default=None)


class BacktestRequestSchema(_RuleRequest):
    first = fields.partition("The first partition.", data_key="from", required=True)
    last = fields.partition("The last partition, inclusive.", data_key="to", required=True)
    live = fields.flag("Read the sources now, in place of the values recorded then.", load_default=False)
    member = fields.member_or_keys("With `for_each`, only this member.", load_default=None)


class TickSchema(Schema):
    at = reply_fields.instant("When the schedule fires.")
    partition = reply_fields.string("The partition that it opens.", attribute="partition.key")


class PreviewSchema(Schema):
    summary = reply_fields.string("The rule in plain English.")
    ticks = reply_fields.several("The next ticks. Empty for a rule with no schedule.", TickSchema)
    warnings = reply_fields.strings("What may keep it from working.")


class ReplaySchema(Schema):
    partition = reply_fields.string("The partition.")
    member = reply_fields.anything("With `for_each`, the value of each key. Else null.")
    actual = reply_fields.string(
        "The state of its latest decision; `unknown` if it has none.", of=(*State, UNKNOWN)
    )
    proposed = reply_fields.string(
        "What this rule would have reached; `ready` is a launch, and `succeeded` a gate that passes.",
        of=(*State, UNKNOWN),
    )
    differs = reply_fields.boolean(
        "Whether one of the two launches, or passes as a gate, and the other does not."
    )
    message = reply_fields.string("The reason for `proposed`.")
    conditions = reply_fields.several("The verdicts behind it.", EvidenceSchema)

    @pre_dump
    def _to_fields(self, replay: Replay, **_: Any) -> dict[str, Any]:
        return {
            "partition": replay.partition.key,
            "member": replay.decision.member and replay.decision.member.keys,
            "actual": replay.actual.state if replay.actual else UNKNOWN,
            "proposed": replay.proposed,
            "differs": replay.differs,
            "message": replay.decision.message,
            "conditions": replay.decision.evidence,
        }


class BacktestSchema(Schema):
    items = reply_fields.several(
        "The partitions, oldest first, except those that the schedule leaves out.", ReplaySchema
    )
    members_left_out = reply_fields.integer("How many members the limit had no room for.")


@routes.add("POST /v1/preview", Role.VIEWER, {200: PreviewSchema()}, body=PreviewRequestSchema(), yaml=True)
def preview(call: Call) -> Any:
    """Check a rule, and show its summary and next ticks."""
    return dry_run_service.preview(
        call.rt, call.actor, call.body["rule"], call.body["after"], call.body["count"]
    )


@routes.add("POST /v1/dry-run", Role.ANALYST, {200: DecisionSchema()}, body=DryRunRequestSchema(), yaml=True)
def dry_run(call: Call) -> Any:
    """Show the decision that a rule would reach now, from the real sources.

    Nothing is stored or launched. An analyst may change only the values of a saved rule's params.
    """
    return dry_run_service.dry_run(
        call.rt, call.actor, call.body["rule"], call.body["partition"], call.body["member"]
    )


@routes.add(
    "POST /v1/backtest", Role.ANALYST, {200: BacktestSchema()}, body=BacktestRequestSchema(), yaml=True
)
def backtest(call: Call) -> Any:
    """Show what a rule would have decided for past partitions.

    Up to 1,000 decisions, or 100 with `live`: with `for_each` and no `member`, the first members that fit.
    An analyst may change only a saved rule's params.
    """
    body = call.body
    return dry_run_service.backtest(
        call.rt,
        call.actor,
        body["rule"],
        body["first"],
        body["last"],
        live=body["live"],
        member=body["member"],
    )
