"""Reads Amazon S3's events in the shape that EventBridge gives them."""

import re
from typing import Any
from urllib.parse import unquote_plus

from dagcue.core.event import Incoming
from dagcue.core.hooks.blobs import object_fields
from dagcue.core.hooks.payloads import count_at, mapping_at, required_text, text_at, time_at
from dagcue.core.hooks.sanitize import join_id

_SOURCE = "aws.s3"
_ENCODED_KEY = re.compile(r"([A-Za-z0-9/+._~*-]|%[0-9A-F]{2})*")
# These tables give the names that S3's own notifications have, so that one rule serves both shapes.
_TYPE_BY_WRITE = {
    "PutObject": "ObjectCreated:Put",
    "POST Object": "ObjectCreated:Post",
    # This is what moto, which people try their rules with, gives for a write.
    "ObjectCreated": "ObjectCreated:Put",
    "CopyObject": "ObjectCreated:Copy",
    "CompleteMultipartUpload": "ObjectCreated:CompleteMultipartUpload",
}
_TYPE_BY_DETAIL_TYPE = {
    "Object Restore Initiated": "ObjectRestore:Post",
    "Object Restore Completed": "ObjectRestore:Completed",
    "Object Restore Expired": "ObjectRestore:Delete",
    "Object Storage Class Changed": "LifecycleTransition",
    "Object Access Tier Changed": "IntelligentTiering",
    "Object Tags Added": "ObjectTagging:Put",
    "Object Tags Deleted": "ObjectTagging:Delete",
    "Object ACL Updated": "ObjectAcl:Put",
}


def is_s3_event(message: Any) -> bool:
    """Returns whether a message is a whole EventBridge event about an S3 object."""
    return _is_s3_detail(text_at(message, "source"), mapping_at(message, "detail"))


def to_event(message: dict[str, Any]) -> Incoming:
    """Converts a message that passes `is_s3_event` into the event that S3's own notification would make."""
    detail = message["detail"]
    fields, s3_object = _object_fields(detail), detail["object"]
    version = text_at(s3_object, "version-id")
    # Only writes and deletions are sure to have a sequencer of their own.
    is_ordered = "reason" in detail
    change = (text_at(s3_object, "sequencer") if is_ordered else None) or required_text(message, "id")
    return Incoming(
        _type_of(required_text(message, "detail-type"), detail),
        join_id(fields["bucket"], fields["key"], version, change),
        time=time_at(message, "time"),
        data=fields | {"etag": text_at(s3_object, "etag"), "version": version},
    )


def with_s3_object(data: Any, source: str | None = None) -> Any:
    """Adds the object's fields if `data` is an S3 event, or is the `detail` of one from `source`.

    No field is replaced, because rules may read it. So the `bucket` of a bare `detail` stays an object.
    """
    if is_s3_event(data):
        return _object_fields(data["detail"]) | data
    if _is_s3_detail(source, data):
        return _object_fields(data) | data
    return data


def _is_s3_detail(source: str | None, detail: Any) -> bool:
    return source == _SOURCE and bool(text_at(detail, "bucket", "name") and text_at(detail, "object", "key"))


def _object_fields(detail: dict[str, Any]) -> dict[str, Any]:
    return object_fields(
        text_at(detail, "bucket", "name"),
        _decode_key(required_text(detail, "object", "key")),
        count_at(detail, "object", "size"),
        written=text_at(detail, "reason") in _TYPE_BY_WRITE,
    )


def _decode_key(key: str) -> str:
    """Decodes a key as AWS's own Lambda library does, unless it has a character that encoding would remove.

    S3's user guide does not say whether this shape encodes its keys.
    """
    return unquote_plus(key) if _ENCODED_KEY.fullmatch(key) else key


def _type_of(detail_type: str, detail: dict[str, Any]) -> str:
    """Returns S3's own name for an event, or EventBridge's if S3 has none."""
    reason = text_at(detail, "reason") or ""
    if detail_type == "Object Created":
        return _TYPE_BY_WRITE.get(reason, detail_type)
    if detail_type == "Object Deleted":
        family = "LifecycleExpiration" if reason == "Lifecycle Expiration" else "ObjectRemoved"
        is_marker = text_at(detail, "deletion-type") == "Delete Marker Created"
        return f"{family}:DeleteMarkerCreated" if is_marker else f"{family}:Delete"
    return _TYPE_BY_DETAIL_TYPE.get(detail_type, detail_type)
