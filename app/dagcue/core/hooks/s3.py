"""Parses S3 event records, which MinIO posts directly and Amazon S3 sends through SNS."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote_plus

from dagcue.core.errors import Invalid
from dagcue.core.event import Incoming
from dagcue.core.hooks.base import Delivery, Format, ParsedDelivery
from dagcue.core.hooks.payloads import count_at, parse_json, required_text, text_at, time_at, value_at
from dagcue.core.hooks.sanitize import join_id
from dagcue.core.hooks.signatures import TOKEN_AUTH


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
    data = {"bucket": bucket, "key": key, "size": size, "etag": etag, "version": version}
    return Incoming(kind, join_id(bucket, key, version, change), time=time_at(record, "eventTime"), data=data)


def _parse_delivery(delivery: Delivery) -> ParsedDelivery:
    # MinIO may test the URL with an empty body.
    events = events_of(parse_json(delivery.body)) if delivery.body.strip() else ()
    if events is None:
        raise Invalid({"Records": 'Must list S3 event records. For those that come through SNS, use "sns".'})
    return ParsedDelivery(events)


FORMAT = Format(TOKEN_AUTH, _parse_delivery)
