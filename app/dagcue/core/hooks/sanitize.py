"""Makes a sender's events safe to store, without ever giving two different events the same identity."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any
from urllib.parse import quote

from dagcue.core.documents.read import check_storable, digest
from dagcue.core.errors import Invalid, TooLarge
from dagcue.core.event import Incoming
from dagcue.core.numbers import is_number

MAX_EVENTS = 1000
MAX_NAME = 200
# Shorter secrets are not redacted. That would garble ordinary words, and so give the secret away.
_MIN_REDACTED_LENGTH = 8

# The characters that a rule's `event` cannot name, and `%`, which escapes them.
_ESCAPED_IN_TYPE = re.compile(r"[\s*?\[\]{}%\x00-\x1f\x7f]")
_SHORTENED = re.compile(r"~[0-9a-f]{20}\Z")


def join_id(*parts: str | None) -> str:
    """Joins parts into one id. Separators are escaped, so different parts never give the same id."""
    return "|".join((part or "").replace("%", "%25").replace("|", "%7C") for part in parts)


def shorten_with_hash(text: str, longest: int = MAX_NAME) -> str:
    """Cuts a text that is over `longest` characters, and ends it with a hash of the whole.

    A text that already ends like that gets a hash too, so that it cannot collide with a shortened one.
    """
    if len(text) <= longest and not _SHORTENED.search(text):
        return text
    suffix = f"~{digest(text)}"
    return text[: longest - len(suffix)] + suffix


def limit_events(events: Iterable[Incoming]) -> list[Incoming]:
    """Collects events into a list, and raises `TooLarge` if there are more than `MAX_EVENTS`."""
    if len(taken := list(islice(events, MAX_EVENTS + 1))) > MAX_EVENTS:
        raise TooLarge(f"A request may hold {MAX_EVENTS:,} events at most.")
    return taken


def fit_to_limits(event: Incoming, hook: str, secrets: Sequence[str]) -> Incoming:
    """Returns the event as it will be stored.

    Secrets are redacted, the type is escaped and prefixed with the hook's name, and a long type or id is
    shortened.
    """
    given = {"type": event.type, "id": event.id, "partition": event.partition, "data": event.data}
    kind, event_id, partition, data = hide_secrets(list(check_storable(given).values()), secrets)
    if partition and len(partition) > MAX_NAME:
        raise Invalid({"partition": f"Must have {MAX_NAME} characters at most."})
    kind = _ESCAPED_IN_TYPE.sub(lambda match: quote(match[0], safe=""), kind)
    if event_id:
        event_id = shorten_with_hash(event_id)
    return Incoming(shorten_with_hash(f"{hook}.{kind}"), event_id, partition, event.time, data)


def hide_secrets(value: Any, secrets: Sequence[str]) -> Any:
    """Redacts secrets throughout a JSON value. Some senders repeat their token or URL in the body."""
    long_enough = [each for each in secrets if len(each) >= _MIN_REDACTED_LENGTH]
    if not long_enough:
        return value
    # Replace the longest first, because one secret may contain another.
    spellings = sorted({*long_enough, *(quote(each, safe="") for each in long_enough)}, key=len, reverse=True)
    return _redact(value, spellings)


def _redact(value: Any, secrets: Sequence[str]) -> Any:
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, "***")
        return value
    if isinstance(value, dict):
        return {_redact(key, secrets): _redact(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact(item, secrets) for item in value]
    return "***" if is_number(value) and str(value) in secrets else value
