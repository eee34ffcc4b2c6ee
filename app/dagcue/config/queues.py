"""The `[queues]` tables of `dagcue.toml`."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from marshmallow import ValidationError, post_load, validates_schema

from dagcue.config.fields import web_address
from dagcue.config.hooks import expression_field
from dagcue.config.secrets import find_secrets
from dagcue.core import fields
from dagcue.core.errors import Invalid, suggest
from dagcue.core.expressions.evaluate import Expression
from dagcue.core.hooks.registry import FORMATS
from dagcue.core.queues.parse import MessageFormat

# The settings of the `json` format, each with its name in a hook. A queue's own `type` names its broker.
_EXPRESSIONS = {name: name for name in ("each", "id", "time", "partition", "success")} | {
    "event_type": "type"
}
# The setting that says where each type of queue is.
_ADDRESSES = {"sqs": "url", "kafka": "topics"}
_SQS_OPTIONS = (
    "region_name",
    "endpoint_url",
    "verify",
    "use_ssl",
    "api_version",
    "aws_access_key_id",
    "aws_secret_access_key",
    "aws_session_token",
)
_AUTOMATIC_OFFSETS = re.compile(r"enable\.auto\.(commit|offset\.store)$|auto\.commit\.enable$")
_RESERVED_OPTION = re.compile(r"_cb$|^logger$|^on_commit$|^log\.queue$|offset\.store\.(method|path)$")


@dataclass(frozen=True)
class QueueSettings:
    name: str
    type: str
    url: str = ""
    topics: tuple[str, ...] = ()
    format: str | None = None
    # The expressions of the `json` format, by the name that the setting has in a hook.
    expressions: Mapping[str, Expression] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(find_secrets(dict(self.options)))

    @cached_property
    def message_format(self) -> MessageFormat:
        return MessageFormat(self.name, self.format, self.expressions, self.secrets)


def _parse_options(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("Must be a table.")
    return dict(_flatten(value, ""))


def _flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Yields each option by its dotted name. TOML reads an unquoted `group.id` as a table in a table."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        elif isinstance(value, str | int | float):
            yield f"{prefix}{key}", value
        else:
            raise ValueError(f"{prefix}{key} must be text, a number, true or false. Join a list with commas.")


def _option_errors(kind: str, options: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields each option that is wrong or missing, with the message for it."""
    if kind == "sqs":
        for name in sorted(options.keys() - set(_SQS_OPTIONS)):
            yield name, f"The SQS client has no such option. {suggest(name, _SQS_OPTIONS)}"
        return
    for name, value in options.items():
        if _AUTOMATIC_OFFSETS.search(name) and str(value).lower() != "false":
            yield name, "Remove this. It could acknowledge a message before its events are stored."
        elif _RESERVED_OPTION.search(name):
            yield name, "Remove this. dagcue sets it itself."
    if not options.get("bootstrap.servers"):
        yield "bootstrap.servers", 'A Kafka queue needs this, as in "bootstrap.servers" = "kafka:9092".'
    if not options.get("group.id"):
        yield "group.id", 'A Kafka queue needs a group of its own, as in "group.id" = "dagcue".'


class QueueSchema(fields.Strict):
    """Loads the keyword arguments of `QueueSettings`, except for its name."""

    type = fields.choice("The kind of broker.", _ADDRESSES, required=True)
    url = fields.text("The URL of an SQS queue.", web_address, longest=2000)
    topics = fields.Many(
        "The Kafka topics.",
        fields.matching("A topic.", r"[A-Za-z0-9._-]{1,249}", "a topic's name, with no wildcard"),
        least=1,
        most=100,
    )
    format = fields.choice("A hook's format. Default: dagcue's own events and CloudEvents.", FORMATS)
    options = fields.Parsed("For boto3's client, or for librdkafka.", _parse_options, {})
    each = expression_field("The list in the body whose items are the events.")
    event_type = expression_field("An event's type.")
    id = expression_field("An event's id.")
    time = expression_field("When it happened.")
    partition = expression_field("The business date or key that it is about.")
    success = expression_field("Whether it reports a success.")

    @validates_schema
    def _check_against_type_and_format(self, data: dict[str, Any], **_: Any) -> None:
        for kind, name in _ADDRESSES.items():
            if kind == data["type"] and name not in data:
                raise ValidationError(f"A queue of type {kind} needs this setting.", name)
            if kind != data["type"] and name in data:
                raise ValidationError(f"Only a queue of type {kind} has this setting.", name)
        for name in _EXPRESSIONS:
            if name in data and data.get("format") != "json":
                raise ValidationError("Only a queue of format json has this setting.", name)
        if errors := dict(_option_errors(data["type"], data.get("options", {}))):
            raise ValidationError({"options": errors})

    @post_load
    def _to_arguments(self, data: dict[str, Any], **_: Any) -> dict[str, Any]:
        expressions = {in_hook: data.pop(name) for name, in_hook in _EXPRESSIONS.items() if name in data}
        return data | {"expressions": expressions}


def check_queues(queues: Mapping[str, QueueSettings], hooks: Collection[str]) -> None:
    """Raises Invalid for a queue that has a hook's name, or that would take another queue's messages."""
    readers: dict[tuple[object, ...], str] = {}
    for name, queue in queues.items():
        if name in hooks:
            message = f"[hooks.{name}] has this name too, and only one may make '{name}.' events. Rename one."
            raise Invalid({f"queues.{name}": message})
        group = queue.options.get("bootstrap.servers"), queue.options.get("group.id")
        for address in queue.topics or [queue.url]:
            if (other := readers.setdefault((*group, address), name)) != name:
                remedy = 'a "group.id"' if queue.topics else "an SQS queue"
                message = f"It would split its messages with queues.{other}. Give each {remedy} of its own."
                raise Invalid({f"queues.{name}": message})
