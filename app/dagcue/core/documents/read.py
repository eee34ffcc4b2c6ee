"""Reads and writes JSON, and checks that both databases and Airflow can store an untrusted value."""

import hashlib
import json
import math
import re
from collections import Counter
from decimal import Decimal
from typing import Any

import simplejson

from dagcue.core.documents.syntax_hints import json_hint
from dagcue.core.errors import Invalid, Malformed, quoted
from dagcue.core.numbers import parse_decimal

MAX_DEPTH = 32
MAX_DIGITS = 100
_TOO_LARGE = 10**MAX_DIGITS

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


def to_json(value: Any, **options: Any) -> str:
    """Serialises a value as `json.dumps` does, and a Decimal as a number with all of its digits."""
    return simplejson.dumps(value, **(_AS_JSON_DUMPS | options))


def from_json(text: str | bytes, **options: Any) -> Any:
    """Parses trusted JSON as `json.loads` does, but keeps every digit of its numbers."""
    if options or isinstance(text, bytes):
        return json.loads(text, parse_float=parse_decimal, **options)
    return _decode(text)


_AS_JSON_DUMPS: dict[str, Any] = {"allow_nan": True, "namedtuple_as_object": False, "encoding": None}
_decode = json.JSONDecoder(parse_float=parse_decimal).decode
# Serialises a value as JSON with no spaces and no escaping of non-ASCII text.
compact_json = simplejson.JSONEncoder(separators=(",", ":"), ensure_ascii=False, **_AS_JSON_DUMPS).encode


def digest(*parts: object) -> str:
    """Returns a short, stable hash of the values' `repr`.

    Digests are stored, so the `repr` must describe a value fully and must not change between releases.
    """
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def decode(raw: bytes) -> str:
    """Decodes UTF-8 and drops a byte order mark. Raises `Malformed`, with the line, for other bytes."""
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Malformed("this is not UTF-8 text. Save it as UTF-8.", line) from None


def read_json(raw: bytes, *, unique_keys: bool = False) -> Any:
    """Parses JSON and checks that it can be stored. With `unique_keys`, a repeated key is an error."""
    text = decode(raw)
    try:
        value = from_json(text, object_pairs_hook=_reject_repeated_keys) if unique_keys else from_json(text)
    except json.JSONDecodeError as error:
        message = json_hint(text, error.pos) or error.msg
        raise Malformed(f"not valid JSON: {message} (column {error.colno})", error.lineno) from None
    except RecursionError:
        raise Malformed(TOO_DEEP) from None
    except ValueError:
        raise Malformed(f"a number has more than {MAX_DIGITS} digits") from None
    return check_storable(value)


def _reject_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Malformed(f"the key {quoted(key)} is given twice. Keep one.")
    return mapping


def check_storable(value: Any) -> Any:
    """Returns `value`, or raises `Invalid` with the path of the first part that cannot be stored."""
    if found := _find_unstorable(value, 0):
        *path, message = found
        raise Invalid({".".join(path) or "_schema": message})
    return value


def _find_unstorable(value: Any, depth: int) -> list[str] | None:
    """Finds the first part that cannot be stored. Returns the keys that lead to it, and then a message."""
    if isinstance(value, str):
        if UNSTORABLE.search(value):
            return ["Holds a NUL or half of a surrogate pair, which is not text."]
        return None
    if isinstance(value, float | Decimal):
        return None if math.isfinite(value) else ["Must be a finite number."]
    if isinstance(value, int):
        return None if abs(value) < _TOO_LARGE else [f"Has more than {MAX_DIGITS} digits."]
    if value is None:
        return None
    if not isinstance(value, dict | list):
        return ["Must be text, a number, true, false, null, a list or a mapping."]
    if depth >= MAX_DEPTH:
        return [f"Is {TOO_DEEP}."]
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(key, str) and UNSTORABLE.search(key):
            return ["A key holds a NUL or half of a surrogate pair, which is not text."]
        if found := _find_unstorable(item, depth + 1):
            return [str(key)[:100], *found]
    return None


def merge_patch(target: Any, patch: Any) -> Any:
    """Returns `target` with a JSON Merge Patch (RFC 7386) applied."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged
