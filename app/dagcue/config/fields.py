"""The marshmallow fields that only dagcue.toml uses. The general ones are in `core.fields`."""

from typing import Any
from urllib.parse import urlsplit

from marshmallow.fields import Raw

from dagcue.core import fields


def web_address(url: str) -> str:
    """Validates an HTTP URL that has no credentials or query, and returns it without a final slash."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("Must be a URL such as http://airflow:8080.")
    if parts.username or parts.query or parts.fragment:
        raise ValueError("Must have no user, password or query. Those have settings of their own.")
    return url.rstrip("/")


def secret(description: str, **options: Any) -> fields.Parsed:
    """Returns a text field that is long enough for any token or key."""
    return fields.text(description, longest=16_384, **options)


def entries(description: str, schema: type[fields.Strict] | None) -> fields.Named:
    """Returns a field for named tables, such as `[teams.NAME]`. With no schema, they are not validated."""
    name = fields.matching("A name.", r"[\w-]{1,63}", "up to 63 letters, digits, hyphens and underscores")
    entry = fields.nested("An entry.", schema) if schema else Raw()
    return fields.Named(description, name, entry, most=1000)


def globs(description: str) -> fields.Many:
    glob = fields.matching("A glob.", r"[^\s\[\]]+", "a name in which * and ? are the only wildcards")
    return fields.Many(description, glob, most=1000)
