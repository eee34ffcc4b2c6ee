"""Turns a message into events, with the parser of a hook's format."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote

from marshmallow import ValidationError

from dagcue.core import fields
from dagcue.core.documents.read import decode
from dagcue.core.errors import Invalid, TooLarge
from dagcue.core.event import Incoming
from dagcue.core.event_schema import NewEventSchema
from dagcue.core.expressions.evaluate import Expression
from dagcue.core.hooks import cloudevents, eventbridge, s3
from dagcue.core.hooks.base import Delivery, Memo, ParsedDelivery
from dagcue.core.hooks.payloads import parse_json
from dagcue.core.hooks.registry import FORMATS
from dagcue.core.hooks.sanitize import MAX_EVENTS, fit_to_limits, limit_events
from dagcue.core.hooks.sns_credentials import hide_sns_credentials
from dagcue.core.queues.envelopes import public, unwrap, wrap
from dagcue.core.queues.message import MAX_MESSAGE_BYTES, Message

_EVENT, _EVENT_LIST = NewEventSchema(), NewEventSchema(many=True)
_BYTE_ORDER_MARK_AND_SPACE = b"\xef\xbb\xbf \t\r\n"
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_TOO_MANY = f"A message may hold {MAX_EVENTS:,} events at most."


@dataclass(frozen=True)
class MessageFormat:
    """How one queue's messages are read."""

    # The queue's name, which begins the type of each event.
    queue: str
    # A hook's format, or None for dagcue's own events and CloudEvents.
    name: str | None = None
    expressions: Mapping[str, Expression] = field(default_factory=dict)
    secrets: Sequence[str] = field(default=(), repr=False)

    @property
    def uses_memos(self) -> bool:
        return self.name is not None and FORMATS[self.name].locks_memos


def parse_message(
    message: Message, form: MessageFormat, get_memo: Callable[[str, str], Any] = lambda kind, key: None
) -> tuple[list[Incoming], Memo | None]:
    """Returns a message's events as they will be stored, and any memo for a later message.

    Raises a `RequestError` that says why, if the message cannot be read.
    """
    if message.size > MAX_MESSAGE_BYTES:
        raise TooLarge(f"It has {message.size:,} bytes, and a message may have 1 MiB at most.")
    if message.body is None and "ce-specversion" not in _http_headers(message):
        return [], None
    inner = unwrap(message)
    if _takes_any_body(form.name, inner):
        _require_text(inner.body or b"")
    message = wrap(message) if form.name == "sns" else inner
    parsed = _parse(message, form, get_memo)
    try:
        events = limit_events(parsed.events)
    except TooLarge:
        raise TooLarge(_TOO_MANY) from None
    completed = (_with_defaults(each, message, position) for position, each in enumerate(events))
    fitted = [fit_to_limits(each, form.queue, form.secrets) for each in completed]
    if b"TopicArn" in (message.body or b""):
        fitted = [replace(each, data=hide_sns_credentials(each.data)) for each in fitted]
    return fitted, parsed.memo


def _parse(message: Message, form: MessageFormat, get_memo: Callable[[str, str], Any]) -> ParsedDelivery:
    body, headers = message.body or b"", _http_headers(message)
    if form.name is None:
        return ParsedDelivery(_own_or_cloud_events(headers, body))
    # Few producers name a content type, and without one the `json` format would take broken JSON for text.
    if form.name == "json" and body.lstrip(_BYTE_ORDER_MARK_AND_SPACE).startswith((b"{", b"[")):
        headers.setdefault("content-type", "application/json")
    return FORMATS[form.name].parse(Delivery(headers, body, form.expressions, get_memo))


def _takes_any_body(format: str | None, message: Message) -> bool:
    """Says whether the format would make an event of this message, whatever its body holds."""
    # Cloud Storage's notifications say everything in their attributes, and may have no body.
    return format in ("json", "sns") or (format == "pubsub" and "eventtype" not in _http_headers(message))


def _require_text(body: bytes) -> None:
    """Refuses a body that a hook would store as base64 or null, because such an event could launch a run."""
    if _CONTROL_CHARACTER.search(body):
        raise Invalid({"body": "This is not JSON or text. Avro and Protobuf are not decoded."})
    if not decode(body).strip():
        raise Invalid({"body": "It is empty."})


def _http_headers(message: Message) -> dict[str, str]:
    """Returns a message's headers as HTTP would carry them, which is what the formats read."""
    headers = {}
    for name, value in public(message.headers).items():
        lower = name.lower()
        if lower.startswith(("ce_", "ce-")):
            # Only the HTTP binding of CloudEvents percent-encodes its attributes.
            headers[f"ce-{lower[3:]}"] = quote(value)
        else:
            headers[lower] = value
    return headers


def _own_or_cloud_events(headers: Mapping[str, str], body: bytes) -> Iterable[Incoming]:
    """Parses what `POST /v1/events` takes."""
    if "ce-specversion" in headers or cloudevents.MEDIA_TYPE in headers.get("content-type", "").lower():
        return cloudevents.parse_events(Delivery(headers, body))
    document = parse_json(body)
    is_list = isinstance(document, list)
    first = document[0] if is_list and document else document
    if isinstance(first, dict) and "specversion" in first:
        return cloudevents.parse_structured(document)
    if is_list and len(document) > MAX_EVENTS:
        raise TooLarge(_TOO_MANY)
    try:
        events: list[Incoming] = fields.load(_EVENT_LIST, document) if is_list else [_load_event(document)]
    except Invalid:
        if eventbridge.is_s3_event(document) or s3.events_of(document) is not None:
            raise Invalid({"body": 'This is a notification from S3. Give the queue format = "s3".'}) from None
        raise
    return events


def _load_event(document: Any) -> Incoming:
    """Loads one event. Most of a schema's cost is its own, so a valid event goes through its fields alone."""
    known = _EVENT.load_fields
    if isinstance(document, dict) and "type" in document and document.keys() <= known.keys():
        with suppress(ValidationError):
            values: dict[str, Any] = {name: known[name].deserialize(it) for name, it in document.items()}
            return Incoming(**values)
    event: Incoming = fields.load(_EVENT, document)
    return event


def _with_defaults(event: Incoming, message: Message, position: int) -> Incoming:
    """Gives an event the message's id and time if it has none, so that every delivery makes the same one."""
    event_id = event.id or (f"{message.id}|{position}" if position else message.id)
    return Incoming(event.type, event_id, event.partition, event.time or message.sent_at, event.data)
