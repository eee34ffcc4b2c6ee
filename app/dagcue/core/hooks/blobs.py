"""Gives Azure's and Google's storage events the `bucket`, `key` and `size` fields that S3's have."""

import re
from typing import Any

from dagcue.core.hooks.payloads import count_at, text_at

_AZURE_SUBJECT = re.compile(r"/blobServices/default/containers/([^/]+)/blobs/(.+)", re.DOTALL)


def with_blob(kind: str, subject: str, data: dict[str, Any]) -> dict[str, Any]:
    """Returns `data` with the object's fields added if it is a storage event, and unchanged otherwise."""
    if kind.startswith("Microsoft.Storage.") and (blob := _AZURE_SUBJECT.fullmatch(subject)):
        return data | {"bucket": blob[1], "key": blob[2], "size": count_at(data, "contentLength")}
    if kind.startswith("google.cloud.storage.object."):
        return data | {"key": text_at(data, "name"), "size": count_at(data, "size")}
    return data
