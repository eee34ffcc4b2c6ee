"""Refusals. The API turns each into a problem document; nothing below it knows about HTTP."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from dagcue.core.text import truncate


class RequestError(Exception):
    """A request that dagcue will not carry out. Its text is safe to show to the caller."""


class Invalid(RequestError):
    """Wrong input, with messages by dotted field path, such as `conditions.1.min`."""

    def __init__(self, errors: Mapping[Any, Any]) -> None:
        self.errors = _flatten(errors, "")
        field, messages = next(iter(self.errors.items()))
        others = sum(map(len, self.errors.values())) - 1
        super().__init__(f"{field}: {messages[0]}" + (f" (and {others} more)" if others else ""))


class Malformed(RequestError):
    """Text that is not the JSON or YAML it should be."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {message}" if line else message)
        self.cause = message
        self.line = line


class Unauthenticated(RequestError):
    pass


class Forbidden(RequestError):
    pass


class NotFound(RequestError):
    pass


class Conflict(RequestError):
    pass


class NameTaken(Conflict):
    """The caller tried to create a rule under a name that a live rule has."""


class StaleVersion(RequestError):
    """The caller edited a version that is no longer the current one."""


class TooLarge(RequestError):
    pass


class Unsupported(RequestError):
    """A body packed in a way that dagcue cannot undo."""


class RateLimited(RequestError):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ServiceUnavailable(RequestError):
    """The database or an Airflow did not answer. The same request may work later."""

    def __init__(self, message: str, cause: str | None = None) -> None:
        super().__init__(message)
        # The driver's own words, for the operator and not for the caller.
        self.cause = cause


def _flatten(errors: Any, path: str) -> dict[str, list[str]]:
    if not isinstance(errors, Mapping):
        return {path or "document": [errors] if isinstance(errors, str) else list(errors)}
    flat: dict[str, list[str]] = {}
    for key, nested in errors.items():
        below = path if key == "_schema" else f"{path}.{key!s:.100}" if path else f"{key!s:.100}"
        for field, messages in _flatten(nested, below).items():
            flat.setdefault(field, []).extend(messages)
    return flat


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    known = sorted(choices)
    if nearest := get_close_matches(word[:100].lower(), known, n=1):
        return f"Did you mean '{nearest[0]}'?"
    if not known:
        return "There are none."
    return f"Choose from: {', '.join(known[:30])}{', ...' if len(known) > 30 else ''}."


def quoted(value: Any) -> str:
    """A user's value, short enough to stand in a message."""
    return truncate(repr(value), 80)
