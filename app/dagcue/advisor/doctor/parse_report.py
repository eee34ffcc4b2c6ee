"""Parse times from `airflow dags report -o json`, for the versions whose API does not give them."""

import json
import re

from dagcue.core.documents.read import decode
from dagcue.core.errors import Malformed

_EXPECTED = "it is not the output of: airflow dags report -o json"


def read(raw: bytes) -> dict[str, float]:
    """Seconds by file."""
    text = decode(raw)
    # Airflow prints its log, and whatever the DAG files print, around the JSON.
    start = re.search(r'^[ \t]*\[\s*(\{\s*"|\]\s*$)', text, re.MULTILINE)
    if start is None:
        raise Malformed(_EXPECTED)
    try:
        rows, _ = json.JSONDecoder().raw_decode(text[start.start() :].lstrip())
        return {row["file"].removeprefix("/"): _seconds(row["duration"]) for row in rows}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Malformed(_EXPECTED) from None


def _seconds(duration: str) -> float:
    if not (match := re.fullmatch(r"(\d{1,3}):(\d\d):(\d\d(?:\.\d+)?)", duration)):
        raise ValueError
    return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3])
