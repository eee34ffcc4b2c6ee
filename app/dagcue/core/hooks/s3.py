"""S3's event records, which MinIO posts itself and S3 sends through SNS."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote_plus

from dagcue.core.errors import Invalid
from dagcue.core.event import Incoming
from dagcue.core.hooks.base import Delivery, Format, Reading
from dagcue.core.hooks.payloads import at, count_at, parse, required_text, text_at, time_at
from dagcue.core.hooks.sanitize import joined
from dagcue.core.hooks.signatures import TOKEN


def events_of(message: Any) -> Iterable[Incoming] | None:
    """None for a message that is not an object store's."""
    if at(message, "Event") == "s3:TestEvent":
        return ()
    records = at(message, "Records")
    if isinstance(records, list) and all(at(each, "s3") for each in records):
        return map(_event, records)
    return None


def _event(record: dict[str, Any]) -> Incoming:
    stored = at(record, "s3", "object")
    bucket, key = required_text(record, "s3", "bucket", "name"), unquote_plus(text_at(stored, "key") or "")
    version, etag = text_at(stored, "versionId"), text_at(stored, "eTag")
    # Only writes and deletions have a sequencer.
    change = text_at(stored, "sequencer") or text_at(record, "eventTime") or etag
    # MinIO puts s3: in front. Without it, one rule serves both.
    kind = required_text(record, "eventName").removeprefix("s3:")
    # MinIO leaves out a size of zero, which is what a _SUCCESS marker has.
    size = count_at(stored, "size") or (0 if kind.startswith("ObjectCreated") else None)
    data = {"bucket": bucket, "key": key, "size": size, "etag": etag, "version": version}
    return Incoming(kind, joined(bucket, key, version, change), time=time_at(record, "eventTime"), data=data)


def _read(delivery: Delivery) -> Reading:
    # MinIO may try the address with no body.
    events = events_of(parse(delivery.body)) if delivery.body.strip() else ()
    if events is None:
        raise Invalid({"Records": 'Must list S3 event records. For those that come through SNS, use "sns".'})
    return Reading(events)


FORMAT = Format(TOKEN, _read)
