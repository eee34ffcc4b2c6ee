"""Reading a request's body and query, and writing a reply's body."""

import zlib
from gzip import BadGzipFile, GzipFile
from io import BytesIO
from typing import Any

from flask import Response, request
from marshmallow import Schema

from dagcue.core import fields
from dagcue.core.documents.read import compact, read_json, read_yaml, storable
from dagcue.core.documents.write import write_yaml
from dagcue.core.errors import Malformed, TooLarge, Unsupported, quoted

MAX_BODY_BYTES = 1024 * 1024
TOO_LARGE = f"A body may be {MAX_BODY_BYTES // 2**20} MiB at most, after decompression too."
PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

_YAML = ("application/yaml", "application/x-yaml", "text/yaml", "text/x-yaml")


def raw_body() -> bytes:
    """The bytes as sent, which is what a sender signs."""
    # Werkzeug cuts a chunked body short at the limit without a word. One byte more shows that it went on.
    request.max_content_length = MAX_BODY_BYTES + 1
    return _bounded(request.get_data())


def decoded_body() -> bytes:
    """The body with its `Content-Encoding` undone."""
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    if encoding in ("", "identity"):
        return raw_body()
    if encoding not in ("gzip", "x-gzip"):
        raise Unsupported(f"Content-Encoding {quoted(encoding)} is not supported. Send gzip, or none.")
    try:
        with GzipFile(fileobj=BytesIO(raw_body())) as packed:
            return _bounded(packed.read(MAX_BODY_BYTES + 1))
    except (BadGzipFile, EOFError, zlib.error):
        raise Malformed("Content-Encoding says gzip, but the body is not gzip, or is cut short.") from None


def _bounded(body: bytes) -> bytes:
    if len(body) > MAX_BODY_BYTES:
        raise TooLarge(TOO_LARGE)
    return body


def read_body(*, yaml: bool) -> Any:
    """JSON under any other content type, since curl and many senders name a wrong one."""
    raw = decoded_body()
    if not raw.strip():
        raise Malformed("The request has no body.")
    if yaml and request.mimetype in _YAML:
        return read_yaml(raw)
    try:
        return read_json(raw, unique_keys=yaml)
    except Malformed as error:
        if yaml and "json" not in request.mimetype:
            raise Malformed(f"{error}. For YAML, send Content-Type: application/yaml.") from None
        raise


def read_query(schema: Schema) -> dict[str, Any]:
    """An empty parameter is one left out, and a repeated one is a list with commas."""
    given = {name: ",".join(values) for name, values in request.args.lists() if any(values)}
    query: dict[str, Any] = fields.load(schema, storable(given))
    return query


def write_body(value: Any, status: int, *, yaml: bool = False) -> Response:
    if yaml and request.accept_mimetypes.best_match(("application/json", *_YAML)) in _YAML:
        return Response(write_yaml(value), status, mimetype="application/yaml")
    return Response(compact(value) + "\n", status, mimetype="application/json")
