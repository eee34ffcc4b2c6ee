"""Routes for alerts and channels."""

from typing import Any

from marshmallow import Schema

from dagcue.api import reply_fields
from dagcue.api.causes import CauseSchema
from dagcue.api.routes import Call, Reply, Routes
from dagcue.core import fields
from dagcue.core.access import Role
from dagcue.core.alerts.alert import DeliveryState
from dagcue.core.errors import quoted
from dagcue.core.listing import AlertFilter
from dagcue.core.notify import AlertKind
from dagcue.services.alerts import channels, queries
from dagcue.services.runs import hints

routes = Routes("Alerts")


class DeliverySchema(Schema):
    channel = reply_fields.string("The channel's name.")
    state = reply_fields.string(
        "`refused`: the team may no longer use the channel. `abandoned`: sending failed for a week. "
        "`grouped`: the message for its root cause stands for it.",
        of=DeliveryState,
    )
    message = reply_fields.string(
        "What this channel is sent, where `notify` gives its own `message`.", null=True
    )
    attempts = reply_fields.integer("How often it has been tried.")
    last_error = reply_fields.string(
        "Why it last failed, or why nothing can be sent to the channel.", null=True
    )
    next_attempt_at = reply_fields.instant(
        "When it is next tried, while pending.", null=True, attribute="due_at"
    )
    delivered_at = reply_fields.instant("When the channel accepted it.", null=True)


class AlertSchema(Schema):
    id = reply_fields.integer("The alert's id, which is the same in every delivery.")
    kind = reply_fields.string("What happened.", of=AlertKind)
    rule = reply_fields.string("Its rule.")
    team = reply_fields.string("Its rule's team.")
    partition = reply_fields.string("The key of the partition. It is empty for a fault of the rule itself.")
    member = reply_fields.anything(
        "The member's keys. Null unless the alert is about one member.", attribute="member_keys"
    )
    decision = reply_fields.integer("Null if none had opened, or the alert is about all members.", null=True)
    message = reply_fields.string("The alert's text.")
    causes = reply_fields.several("Its first root causes, as they were when it was raised.", CauseSchema)
    url = reply_fields.string("Its page in the console. Only a path, unless the operator has set `url`.")
    at = reply_fields.instant("When it was stored.")
    deliveries = reply_fields.several("One for each channel; none where no channel is set.", DeliverySchema)


def _parse_kinds(text: str) -> list[AlertKind]:
    words = [word.strip().lower() for word in text.split(",")]
    if unknown := [word for word in words if word not in list(AlertKind)]:
        raise ValueError(f"{quoted(unknown[0])} is not one of: {', '.join(AlertKind)}.")
    return list(map(AlertKind, words))


class AlertQuery(reply_fields.PageQuery):
    rule = fields.text("Only this rule's alerts.")
    kinds = fields.text("Only these kinds, separated by commas.", _parse_kinds, longest=500, data_key="kind")
    decision = fields.whole("Only this decision's alerts.", 1, reply_fields.MAX_ID)
    team = fields.text("Only this team's alerts.")
    partition = fields.text("Only the alerts of the partition with this key.", longest=200)
    member = fields.member("Only the alerts about this member.")


@routes.add("GET /v1/alerts", Role.VIEWER, {200: reply_fields.page_of(AlertSchema)}, query=AlertQuery())
def list_alerts(call: Call) -> Any:
    """List alerts, each with the state of its deliveries."""
    return queries.list_alerts(call.rt, call.actor, AlertFilter(**call.filters), call.paging)


class TrialSchema(Schema):
    channel = reply_fields.string("The channel.")
    delivered = reply_fields.boolean("Whether it accepted the message.")
    error = reply_fields.string("Why sending failed.", null=True)


@routes.add("POST /v1/channels/<name>/test", Role.EDITOR, {200: TrialSchema()})
def try_channel(call: Call, name: str) -> Any:
    """Send a test message to a channel.

    It is sent at once, and is not retried or stored. A failure gives a 200 with `delivered: false`.
    """
    return channels.send_test_message(call.rt, call.actor, name)


class HintSchema(fields.Strict):
    dag_id = fields.airflow_id("The run's DAG.", required=True)
    run_id = fields.text("The run's id.", required=True)


@routes.add("POST /v1/airflow/<name>/hint", Role.SENDER, {204: None}, body=HintSchema())
def take_hint(call: Call, name: str) -> Reply:
    """Poll a run's state at once.

    Call this from a callback in Airflow. The token's `events` must cover `airflow.{name}.hint`.
    """
    hints.apply_hint(call.rt, call.actor, name, call.body["dag_id"], call.body["run_id"])
    return Reply(None, 204)
