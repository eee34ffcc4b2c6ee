"""Removes credentials from a message's headers, and opens the envelope that SNS puts around a message."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dagcue.core.documents.read import check_storable, decode, to_json
from dagcue.core.errors import Invalid, Malformed
from dagcue.core.hooks.payloads import mapping_at, parse_json, required_text, text_at, time_at
from dagcue.core.hooks.sns_credentials import is_envelope
from dagcue.core.queues.message import Message

_PRIVATE_NAME = re.compile(
    r"passw|secret|token|authoriz|cookie|credential|signature|jwt|(api|access|private).?key|\bauth\b",
    re.IGNORECASE,
)
# The other fields are a signature, a token, and links that let their holder change the subscription.
_SNS_FIELDS = ("Type", "MessageId", "TopicArn", "Subject", "Message", "Timestamp")
_UNCONFIRMED = (
    "SNS asks to confirm a subscription, and dagcue opens no link from a message. "
    "Subscribe the queue from the account that owns it, which needs no confirmation."
)


def public(headers: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the headers without those whose name suggests a credential."""
    return {name: value for name, value in headers.items() if not _PRIVATE_NAME.search(name)}


def sns_envelope(body: bytes) -> dict[str, Any] | None:
    """Returns the SNS envelope that the body is, without its credentials, or None if it is not one."""
    if b'"TopicArn"' not in body:
        return None
    with suppress(Malformed):
        document = parse_json(body)
        if is_envelope(document):
            kept = {name: document[name] for name in _SNS_FIELDS if text_at(document, name)}
            attributes = public(mapping_at(document, "MessageAttributes"))
            values = {name: {"Value": text_at(each, "Value")} for name, each in attributes.items()}
            return kept | {"MessageAttributes": values}
    return None


def unwrap(message: Message) -> Message:
    """Returns the message inside an SNS envelope, or the message itself if it is in none."""
    envelope = sns_envelope(message.body or b"")
    if envelope is None:
        return message
    _require_notification(envelope)
    attributes = envelope["MessageAttributes"]
    return Message(
        required_text(envelope, "MessageId"),
        required_text(envelope, "Message").encode(),
        {name: each["Value"] or "" for name, each in attributes.items()},
        time_at(envelope, "Timestamp") or message.sent_at,
    )


def wrap(message: Message) -> Message:
    """Returns the message in an SNS envelope. One that SNS delivered raw is given a new envelope."""
    envelope = sns_envelope(message.body or b"") or {
        "Type": "Notification",
        "MessageId": message.id,
        "Message": decode(message.body or b""),
        "MessageAttributes": {name: {"Value": value} for name, value in public(message.headers).items()},
    }
    _require_notification(envelope)
    return replace(message, body=to_json(envelope).encode(), headers={})


def _require_notification(envelope: dict[str, Any]) -> None:
    if envelope["Type"] != "Notification":
        raise Invalid({"Type": _UNCONFIRMED})
    check_storable(envelope)
