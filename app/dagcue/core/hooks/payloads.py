"""Reading payloads of which nothing can be assumed."""

import base64
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from dagcue.core.documents.read import decode
from dagcue.core.errors import Invalid, Malformed, quoted
from dagcue.core.time.date_parsing import check_year
from dagcue.core.time.instant import TimeError, parse_instant

# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 10**11
# Above any date without its hyphens, which as seconds would pass for a day in 1970.
_EARLIEST = 10**8


def parse(raw: bytes) -> Any:
    """Unlike `read_json`, it passes what cannot be stored: a NaN in a part that is dropped does no harm."""
    try:
        return json.loads(decode(raw))
    except json.JSONDecodeError as error:
        raise Malformed(f"not valid JSON: {error.msg} (column {error.colno})", error.lineno) from None
    except (RecursionError, ValueError):
        raise Malformed("The JSON is nested too deeply, or has a number that is too long.") from None


def parse_object(raw: bytes) -> dict[str, Any]:
    if not isinstance(document := parse(raw), dict):
        raise Invalid({"body": "Must be a JSON object. Is the hook's format the sender's?"})
    return document


def content(raw: bytes) -> Any:
    """A message of any kind: a JSON object or list, else text, else its bytes in base64."""
    with suppress(Malformed):
        if isinstance(document := parse(raw), dict | list):
            return document
    with suppress(Malformed):
        if b"\0" not in raw:
            return decode(raw) or None
    return {"base64": base64.b64encode(raw).decode()}


def from_base64(text: Any, field: str) -> bytes:
    try:
        return base64.b64decode(text.replace("-", "+").replace("_", "/") + "==")
    except (AttributeError, ValueError):
        raise Invalid({field: "Must be base64."}) from None


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def mapping_at(value: Any, *keys: str) -> dict[str, Any]:
    return found if isinstance(found := at(value, *keys), dict) else {}


def text_at(value: Any, *keys: str) -> str | None:
    """Senders differ, and change, on whether an id is text or a number."""
    found = at(value, *keys)
    return str(found) or None if type(found) in (str, int) else None


def required_text(value: Any, *keys: str) -> str:
    if (found := text_at(value, *keys)) is None:
        raise Invalid({".".join(keys): "The sender left this out, or it is not text."})
    return found


def count_at(value: Any, *keys: str) -> int | None:
    """Google sends 64-bit numbers as text."""
    found = text_at(value, *keys) or ""
    return int(found) if re.fullmatch("[0-9]{1,19}", found) else None


def time_at(value: Any, *keys: str) -> datetime | None:
    """A time that cannot be read is refused: the time of arrival in its place may be another partition's."""
    found = at(value, *keys)
    if isinstance(found, str) and re.fullmatch(r"1[0-9]{9}([0-9]{3})?(\.[0-9]+)?", found):
        found = float(found)
    try:
        if found is None or found == "":
            return None
        if isinstance(found, str):
            return parse_instant(found)
        if type(found) not in (int, float) or not _EARLIEST <= found < 1000 * _MILLISECONDS_FROM:
            raise TimeError(f"{quoted(found) if type(found) in (int, float) else 'This'} is not a time.")
        instant = datetime.fromtimestamp(found / 1000 if found >= _MILLISECONDS_FROM else found, UTC)
        check_year(instant.year)
    except TimeError as error:
        raise Invalid({".".join(keys): str(error)}) from None
    return instant


def with_envelope(message: Any, **envelope: Any) -> dict[str, Any]:
    """A message's own fields, beside those of its envelope that it leaves room for."""
    fields = message if isinstance(message, dict) else {"message": message}
    return envelope | fields
