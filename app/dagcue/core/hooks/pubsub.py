"""Google Pub/Sub's push, with or without its wrapper, and Cloud Storage's notifications inside it."""

from collections.abc import Mapping
from typing import Any

from dagcue.core.event import Incoming
from dagcue.core.hooks.base import Delivery, Format, Reading
from dagcue.core.hooks.payloads import (
    at,
    content,
    count_at,
    from_base64,
    mapping_at,
    text_at,
    time_at,
    with_envelope,
)
from dagcue.core.hooks.sanitize import joined
from dagcue.core.hooks.signatures import TOKEN

# Unwrapped, attributes are headers like any other. Only these are taken, as the rest may hold a secret.
_ATTRIBUTES = ("eventType", "eventTime", "bucketId", "objectId", "objectGeneration", "partition")


def _read(delivery: Delivery) -> Reading:
    body = content(delivery.body)
    message = mapping_at(body, "message")
    if "x-goog-pubsub-message-id" in delivery.headers or not _id(message):
        return Reading([_event(_from_headers(delivery.headers), body)])
    return Reading([_event(message, content(from_base64(message.get("data") or "", "message.data")))])


def _id(message: dict[str, Any]) -> str | None:
    return text_at(message, "messageId") or text_at(message, "message_id")


def _from_headers(headers: Mapping[str, str]) -> dict[str, Any]:
    return {
        "messageId": headers.get("x-goog-pubsub-message-id"),
        "publishTime": headers.get("x-goog-pubsub-publish-time"),
        "attributes": {name: headers[name.lower()] for name in _ATTRIBUTES if name.lower() in headers},
    }


def _event(message: dict[str, Any], payload: Any) -> Incoming:
    attributes = mapping_at(message, "attributes")
    kind, name = text_at(attributes, "eventType") or "message", _id(message)
    time = time_at(message, "publishTime")
    bucket, key = text_at(attributes, "bucketId"), text_at(attributes, "objectId")
    if bucket and key:
        key, version = text_at(payload, "name") or key, text_at(attributes, "objectGeneration")
        # Cloud Storage may publish one change twice, as two messages.
        name = joined(bucket, key, version, text_at(payload, "metageneration")) if version else name
        time = time_at(attributes, "eventTime") or time
        size, etag = count_at(payload, "size"), at(payload, "etag")
        data = {"bucket": bucket, "key": key, "size": size, "etag": etag, "version": version}
    else:
        data = with_envelope(payload, attributes=attributes)
    return Incoming(kind, name, text_at(attributes, "partition"), time, data)


FORMAT = Format(TOKEN, _read)
