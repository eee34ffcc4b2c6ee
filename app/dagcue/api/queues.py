"""Routes for queues and their dead letters."""

from typing import Any

from marshmallow import Schema

from dagcue.api import reply_fields
from dagcue.api.routes import Call, Routes
from dagcue.core import fields
from dagcue.core.access import Role
from dagcue.services.queues import dead_letters, status

routes = Routes("Queues")


class QueueSchema(Schema):
    name = reply_fields.string("Its name, which begins the type of each of its events.")
    type = reply_fields.string("Its broker.", of=("sqs", "kafka"))
    lag = reply_fields.integer("The messages that are not yet acknowledged; null until measured.", null=True)
    lag_at = reply_fields.instant("When a worker last measured `lag`.", null=True)
    last_message_at = reply_fields.instant("When a worker last took a message from it.", null=True)
    error = reply_fields.string("Why it cannot be read; null if it can.", null=True)
    dead_letters = reply_fields.integer("How many dead letters it has.")
    dropped = reply_fields.integer("How many dead letters have ever been dropped to keep within the limit.")


class QueuesSchema(Schema):
    items = reply_fields.several("Those whose events your teams are granted, by name.", QueueSchema)
    next = reply_fields.string("Always null.", null=True)


class DeadLetterSchema(Schema):
    id = reply_fields.integer("The dead letter's id.")
    message_id = reply_fields.string(
        "SQS's message id, or Kafka's topic, partition and offset.", attribute="message.id"
    )
    reason = reply_fields.string("Why it could not be read.")
    body = reply_fields.string(
        "The first 4 KiB, or with `id` all that is kept. Bytes that are not text are escaped.",
        attribute="text",
    )
    headers = reply_fields.anything(
        "Its headers or attributes, without those that may be credentials.", attribute="message.headers"
    )
    size = reply_fields.integer("The message's size in bytes.")
    replayable = reply_fields.boolean("False for an oversized message, of which only the start is kept.")
    sent_at = reply_fields.instant("The broker's time for it.", null=True, attribute="message.sent_at")
    received_at = reply_fields.instant("When dagcue stored it.")


class DeadLetterQuery(reply_fields.PageQuery):
    id = fields.whole("Only this dead letter, with all of its body.", 1, reply_fields.MAX_ID)


class ChosenDeadLettersSchema(fields.Strict):
    ids = fields.Many(
        "Only these dead letters. Default: all of the queue's.",
        fields.whole("A dead letter's id.", 1, reply_fields.MAX_ID),
        most=reply_fields.MAX_PAGE,
    )


class ReplayedSchema(Schema):
    replayed = reply_fields.integer("How many were read, and are dead letters no longer.")
    failed = reply_fields.integer("How many still cannot be read. Each has its latest reason.")


class DiscardedSchema(Schema):
    discarded = reply_fields.integer("How many were removed.")


_LETTERS = "/v1/queues/<name>/dead-letters"
_CHOSEN: dict[str, Any] = {"body": ChosenDeadLettersSchema(), "optional_body": True}


@routes.add("GET /v1/queues", Role.VIEWER, {200: QueuesSchema()})
def list_queues(call: Call) -> Any:
    """List queues, each with its lag, its error and its number of dead letters."""
    return {"items": status.list_queues(call.rt, call.actor), "next": None}


@routes.add(
    f"GET {_LETTERS}", Role.VIEWER, {200: reply_fields.page_of(DeadLetterSchema)}, query=DeadLetterQuery()
)
def list_dead_letters(call: Call, name: str) -> Any:
    """List the messages of a queue that could not be read.

    One of your teams must be granted all of the queue's events.
    """
    return dead_letters.list_dead_letters(call.rt, call.actor, name, call.paging, call.query.get("id"))


@routes.add(f"POST {_LETTERS}/replay", Role.EDITOR, {200: ReplayedSchema()}, **_CHOSEN)
def replay_dead_letters(call: Call, name: str) -> Any:
    """Try dead letters again, with the queue's present settings.

    Those that can be read become events. With no body, it tries all of them.
    """
    return dead_letters.replay(call.rt, call.actor, name, call.body.get("ids"))


@routes.add(f"POST {_LETTERS}/discard", Role.ADMIN, {200: DiscardedSchema()}, **_CHOSEN)
def discard_dead_letters(call: Call, name: str) -> Any:
    """Remove dead letters for good.

    With no body, it removes all of them.
    """
    return {"discarded": dead_letters.discard(call.rt, call.actor, name, call.body.get("ids"))}
