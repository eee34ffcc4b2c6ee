"""Parses S3 event records, which MinIO posts directly and Amazon S3 sends through SNS.

The `s3` format also takes the events that EventBridge posts to an API destination.
"""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote_plus

from dagcue.core.errors import Invalid
from dagcue.core.event import Incoming
from dagcue.core.hooks import eventbridge
from dagcue.core.hooks.base import FAILURE, Delivery, Format, ParsedDelivery
from dagcue.core.hooks.blobs import object_fields
from dagcue.core.hooks.payloads import count_at, parse_json, required_text, text_at, time_at, value_at
from dagcue.core.hooks.sanitize import join_id
from dagcue.core.hooks.signatures import TOKEN_AUTH

# MinIO also files changes of tags, retention and legal hold under ObjectCreated.
_WRITES = tuple(f"ObjectCreated:{each}" for each in ("Put", "Post", "Copy", "CompleteMultipartUpload"))
# MinIO announces each copy of a fan-out upload, and marks one that failed only in the user agent.
_FAILED_FAN_OUT = "MinIO-Fan-Out (failed"
_WRONG_SHAPE = (
    "Must list S3 event records, unless the body is an S3 event from EventBridge. "
    'For a hook that SNS calls, use "sns". For any other message, use "json".'
)


def events_of(message: Any) -> Iterable[Incoming] | None:
    """Returns the events in a message, or None if it is not an S3 notification."""
    if value_at(message, "Event") == "s3:TestEvent":
        return ()
    records = value_at(message, "Records")
    if isinstance(records, list) and all(value_at(each, "s3") for each in records):
        return map(_to_event, records)
    return None


def _to_event(record: dict[str, Any]) -> Incoming:
    s3_object = value_at(record, "s3", "object")
    bucket, key = required_text(record, "s3", "bucket", "name"), unquote_plus(text_at(s3_object, "key") or "")
    version, etag = text_at(s3_object, "versionId"), text_at(s3_object, "eTag")
    # Only writes and deletions have a sequencer.
    change = text_at(s3_object, "sequencer") or text_at(record, "eventTime") or etag
    # MinIO prefixes the name with "s3:". Removing that lets one rule serve both MinIO and S3.
    kind = required_text(record, "eventName").removeprefix("s3:")
    # MinIO leaves out a size of zero, which is what a _SUCCESS marker has.
    size = count_at(s3_object, "size") or (0 if kind.startswith("ObjectCreated") else None)
    data = object_fields(bucket, key, size, written=kind in _WRITES) | {"etag": etag, "version": version}
    if _FAILED_FAN_OUT in (text_at(record, "source", "userAgent") or ""):
        data["outcome"] = FAILURE
    return Incoming(kind, join_id(bucket, key, version, change), time=time_at(record, "eventTime"), data=data)


def _parse_delivery(delivery: Delivery) -> ParsedDelivery:
    if not delivery.body.strip():
        # MinIO may test the URL with an empty body.
        return ParsedDelivery()
    message = parse_json(delivery.body)
    events = [eventbridge.to_event(message)] if eventbridge.is_s3_event(message) else events_of(message)
    if events is None:
        raise Invalid({"Records": _WRONG_SHAPE})
    return ParsedDelivery(events)


FORMAT = Format(TOKEN_AUTH, _parse_delivery)
