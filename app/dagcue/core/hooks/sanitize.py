"""Makes what a sender gave fit to be stored, without two events ever becoming one."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any
from urllib.parse import quote

from dagcue.core.documents.read import digest, storable
from dagcue.core.errors import Invalid, TooLarge
from dagcue.core.event import Incoming

MAX_EVENTS = 1000
MAX_NAME = 200
# Hiding a shorter text would garble ordinary words, and so give the secret away.
_SHORTEST_HIDDEN = 8

# What a rule's `event` cannot name, and the escape itself.
_ODD_IN_TYPE = re.compile(r"[\s*?\[\]{}%\x00-\x1f\x7f]")
_SHORTENED = re.compile(r"~[0-9a-f]{20}\Z")


def joined(*parts: str | None) -> str:
    """One id from several parts. No other parts give the same one."""
    return "|".join((part or "").replace("%", "%25").replace("|", "%7C") for part in parts)


def shortened(text: str, longest: int = MAX_NAME) -> str:
    """A text that only looks shortened is shortened too, so that it cannot stand for another."""
    if len(text) <= longest and not _SHORTENED.search(text):
        return text
    mark = f"~{digest(text)}"
    return text[: longest - len(mark)] + mark


def limit_events(events: Iterable[Incoming]) -> list[Incoming]:
    if len(taken := list(islice(events, MAX_EVENTS + 1))) > MAX_EVENTS:
        raise TooLarge(f"A request may hold {MAX_EVENTS:,} events at most.")
    return taken


def fit_to_limits(event: Incoming, hook: str, secrets: Sequence[str]) -> Incoming:
    given = {"type": event.type, "id": event.id, "partition": event.partition, "data": event.data}
    kind, name, partition, data = hide_secrets(list(storable(given).values()), secrets)
    if partition and len(partition) > MAX_NAME:
        raise Invalid({"partition": f"Must have {MAX_NAME} characters at most."})
    kind = _ODD_IN_TYPE.sub(lambda odd: quote(odd[0], safe=""), kind)
    return Incoming(shortened(f"{hook}.{kind}"), name and shortened(name), partition, event.time, data)


def hide_secrets(value: Any, secrets: Sequence[str]) -> Any:
    """Some senders repeat their token, or the URL that holds it, in the body."""
    long = [each for each in secrets if len(each) >= _SHORTEST_HIDDEN]
    # The longest first, as one may hold another.
    spellings = sorted({*long, *(quote(each, safe="") for each in long)}, key=len, reverse=True)
    return _without(value, spellings)


def _without(value: Any, secrets: Sequence[str]) -> Any:
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, "***")
        return value
    if isinstance(value, dict):
        return {_without(key, secrets): _without(item, secrets) for key, item in value.items()}
    return [_without(item, secrets) for item in value] if isinstance(value, list) else value
