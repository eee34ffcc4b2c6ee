"""Reads the output of `airflow dags report -o json`, for versions whose API has no parse times."""

import json
import re

from dagcue.core.documents.read import decode
from dagcue.core.errors import Malformed

_EXPECTED = "it is not the output of: airflow dags report -o json"


def read(raw: bytes) -> dict[str, float]:
    """Returns the parse time of each file, in seconds. Raises `Malformed` if `raw` is not such a report."""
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
    """Converts a duration such as `0:00:03.5` to seconds."""
    if not (match := re.fullmatch(r"(\d{1,3}):(\d\d):(\d\d(?:\.\d+)?)", duration)):
        raise ValueError
    return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3])
