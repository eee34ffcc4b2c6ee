"""Routes for decisions."""

from typing import Any

from flask import g, request
from marshmallow import Schema, pre_dump

from dagcue.api import reply_fields
from dagcue.api.routes import Call, Reply, Routes
from dagcue.core import fields
from dagcue.core.access import Role
from dagcue.core.conditions.evidence import Verdict
from dagcue.core.decisions.decision import Decision
from dagcue.core.errors import quoted
from dagcue.core.listing import DecisionFilter
from dagcue.core.rules.deadline import TimerState
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.services.actions import decisions
from dagcue.services.alerts import queries

routes = Routes("Decisions")


class ReasonSchema(Schema):
    code = reply_fields.string("For programs.", of=Reason)
    message = reply_fields.string("For people.")
    since = reply_fields.instant("Since when the state and the code have been these.")


class EvidenceSchema(Schema):
    name = reply_fields.string("The condition.")
    verdict = reply_fields.string("`unknown` could not be read; `pending` has not been read yet.", of=Verdict)
    value = reply_fields.anything("What was observed.")
    min = reply_fields.anything("The least value that passed at that check, if the condition has one.")
    max = reply_fields.anything("The greatest.")
    detail = reply_fields.string("The value against what is wanted, or why it is unknown.")
    checked_at = reply_fields.instant("When it was read.", null=True)
    members = reply_fields.several("A group's members.", lambda: EvidenceSchema())


class EntrySchema(Schema):
    at = reply_fields.instant("When.")
    state = reply_fields.string("The state from then on.", of=State)
    message = reply_fields.string("What happened.")


class RunSchema(Schema):
    airflow = reply_fields.string("Which Airflow.")
    dag = reply_fields.string("The DAG.")
    run_id = reply_fields.string("`dagcue__{rule}__{partition}__{attempt}`.")
    state = reply_fields.string("As Airflow last gave it; null until the run exists.", null=True)
    conf = reply_fields.anything("What it is given; null once retention has removed it.")
    logical_date = reply_fields.instant("As sent, with the microseconds that make it unique.", null=True)
    url = reply_fields.string("Its page in Airflow.", null=True)
    queued_at = reply_fields.instant("When Airflow queued it.", null=True)
    started_at = reply_fields.instant("When it started.", null=True)
    ended_at = reply_fields.instant("When it ended.", null=True)


class TimerSchema(Schema):
    name = reply_fields.string("The deadline.")
    reach = reply_fields.string("What must have happened by then.", of=("launched", "succeeded"))
    at = reply_fields.instant("When it falls; null while it has no time.", null=True)
    state = reply_fields.string("`late` was missed and then reached. `unset` has no time.", of=TimerState)
    detail = reply_fields.string("Why it is unset or excused, or how its time was found.", null=True)


class DecisionSchema(Schema):
    id = reply_fields.integer("Null in a dry run.", null=True)
    rule = reply_fields.string("Its rule.")
    team = reply_fields.string("Its rule's team.")
    rule_version = reply_fields.integer("The version that it was last judged by.")
    partition = reply_fields.string("The key of the business date or batch that it is for.")
    attempt = reply_fields.integer("From 1.")
    state = reply_fields.string("Where it stands.", of=State)
    reason = reply_fields.one("Why.", ReasonSchema)
    opened_by = reply_fields.string(
        "What opened it. `retry` is a person's; `retries` the rule's own.", of=OpenedBy
    )
    opened_at = reply_fields.instant("When it opened.")
    decided_at = reply_fields.instant("When it stopped waiting.", null=True)
    ended_at = reply_fields.instant("When it ended.", null=True)
    next_check_at = reply_fields.instant(
        "When it is next looked at, unless something happens sooner.", null=True
    )
    backfill = reply_fields.integer("The backfill that opened it.", null=True)
    forced = reply_fields.boolean("Whether a person waived its conditions.")
    approved_by = reply_fields.strings("Who has approved it.")
    pruned = reply_fields.boolean("Whether retention has removed its evidence, conf and history.")
    conditions = reply_fields.several("The last verdict on each condition.", EvidenceSchema)
    missing = reply_fields.strings("The conditions that a time-out or a person waived.")
    run = reply_fields.one("Null until it is ready, and where it ended without one.", RunSchema, null=True)
    deadlines = reply_fields.several("Those of its partition, which its attempts share.", TimerSchema)
    history = reply_fields.several("Oldest first. It grows on a change, not on a poll.", EntrySchema)

    @pre_dump
    def _spread(self, it: Decision, **_: Any) -> dict[str, Any]:
        return {name: getattr(it, name, None) for name in self.fields} | {
            "id": it.id or None,
            "partition": it.partition.key,
            "reason": {"code": it.reason, "message": it.message, "since": it.reason_since},
            "next_check_at": it.due_at if it.id else None,
            "backfill": it.backfill_id,
            "pruned": not it.history,
            "conditions": it.evidence,
            "deadlines": (g.get("deadlines") or queries.deadlines_of(g.rt, [it])).get(it.id, []),
            "run": _run(it) if it.state is State.READY or it.launched_run else None,
        }


def _run(it: Decision) -> dict[str, Any]:
    run = it.planned_run
    return {
        "airflow": run.airflow,
        "dag": run.dag,
        "run_id": run.run_id,
        "state": run.state,
        "conf": run.conf,
        "logical_date": run.sent_logical_date,
        "url": g.rt.run_url(it),
        "queued_at": run.queued_at,
        "started_at": run.started_at,
        "ended_at": run.ended_at,
    }


def _states(text: str) -> list[State]:
    words = [word.strip().lower() for word in text.split(",")]
    if wrong := [word for word in words if word not in list(State)]:
        raise ValueError(f"{quoted(wrong[0])} is not one of: {', '.join(State)}.")
    return list(map(State, words))


class DecisionQuery(reply_fields.PageQuery):
    rule = fields.text("Only this rule's.")
    partition = fields.text("Only this partition's. With `rule`, in any spelling.", longest=200)
    states = fields.text("Only in these states, with commas between.", _states, data_key="state")
    team = fields.text("Only this team's.")
    backfill = fields.whole("Only those of this backfill.", 1, reply_fields.MAX_ID)


class OpenSchema(fields.Strict):
    partition = fields.partition("A key, or any date or time within the partition.", required=True)


_DECISION = DecisionSchema()
_OPENED = {200: _DECISION, 201: _DECISION}


def _opened(decision: Decision, created: bool) -> Reply:
    if not created:
        return Reply(decision)
    return Reply(decision, 201, {"Location": f"{request.script_root}/v1/decisions/{decision.id}"})


@routes.add("POST /v1/rules/<name>/decisions", Role.EDITOR, _OPENED, body=OpenSchema())
def open_decision(call: Call, name: str) -> Reply:
    """Open a decision by hand.

    Where the partition has one already, its latest attempt is returned with a 200.
    """
    return _opened(*decisions.open_by_hand(call.rt, call.actor, name, call.body["partition"]))


@routes.add(
    "GET /v1/decisions", Role.VIEWER, {200: reply_fields.page_of(DecisionSchema)}, query=DecisionQuery()
)
def list_decisions(call: Call) -> Any:
    """List decisions."""
    wanted = DecisionFilter(**call.filters)
    page = decisions.list_decisions(call.rt, call.actor, wanted, call.paging)
    # For the whole page in one statement.
    g.deadlines = queries.deadlines_of(call.rt, page.items)
    return page


@routes.add("GET /v1/decisions/<id:id>", Role.VIEWER, {200: _DECISION})
def get_decision(call: Call, id: int) -> Decision:
    """Read a decision."""
    return decisions.get_decision(call.rt, call.actor, id)


@routes.add("POST /v1/decisions/<id:id>/retry", Role.EDITOR, _OPENED)
def retry_decision(call: Call, id: int) -> Reply:
    """Open the next attempt of an ended decision.

    Asking twice gives the same attempt, with a 200.
    """
    return _opened(*decisions.retry(call.rt, call.actor, id))


@routes.add("POST /v1/decisions/<id:id>/force", Role.EDITOR, {200: _DECISION})
def force_decision(call: Call, id: int) -> Decision:
    """Waive the conditions.

    A decision that ended without a run is forced as its next attempt. Limits and a pause still hold it.
    """
    return decisions.force(call.rt, call.actor, id)


@routes.add("POST /v1/decisions/<id:id>/cancel", Role.EDITOR, {200: _DECISION, 202: _DECISION})
def cancel_decision(call: Call, id: int) -> Reply:
    """Cancel a decision, and stop its run if it has one.

    409 while it is being sent, and once it has ended. 202 if the run is still to be stopped.
    """
    decision = decisions.cancel(call.rt, call.actor, id)
    return Reply(decision, 202 if decision.state is State.LAUNCHED else 200)


@routes.add("POST /v1/decisions/<id:id>/approve", Role.ANALYST, {200: _DECISION})
def approve_decision(call: Call, id: int) -> Decision:
    """Approve a waiting decision."""
    return decisions.approve(call.rt, call.actor, id)
