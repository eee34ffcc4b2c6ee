"""The errors for a request that is refused.

The API turns each into a problem document, so no layer below it needs to know about HTTP.
"""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from dagcue.core.text import truncate


class RequestError(Exception):
    """A request that dagcue will not carry out. Its text is safe to show to the caller."""


class Invalid(RequestError):
    """The input is not valid. `errors` holds messages by dotted field path, such as `conditions.1.min`."""

    def __init__(self, errors: Mapping[Any, Any]) -> None:
        self.errors = _flatten(errors, "")
        field, messages = next(iter(self.errors.items()))
        others = sum(map(len, self.errors.values())) - 1
        super().__init__(f"{field}: {messages[0]}" + (f" (and {others} more)" if others else ""))


class Malformed(RequestError):
    """The text cannot be parsed as JSON or YAML. `cause` is the message without its line number."""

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
    """The body has a content type or an encoding that dagcue cannot decode."""


class RateLimited(RequestError):
    """The caller has sent too many requests, and may try again in `retry_after` seconds."""

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ServiceUnavailable(RequestError):
    """The database or an Airflow did not answer. The same request may work later."""

    def __init__(self, message: str, cause: str | None = None) -> None:
        super().__init__(message)
        # The driver's own message. It is for the operator, and is not shown to ordinary callers.
        self.cause = cause


class Superseded(ServiceUnavailable):
    """A newer dagcue has migrated the database, so this process may not write. It is logged only once."""


def _flatten(errors: Any, path: str) -> dict[str, list[str]]:
    """Flattens marshmallow's nested errors into lists of messages by dotted field path."""
    if not isinstance(errors, Mapping):
        messages = [errors] if isinstance(errors, str) else list(errors)
        return {path or "document": messages}
    flat: dict[str, list[str]] = {}
    for key, nested in errors.items():
        if key == "_schema":  # marshmallow's key for an error about the whole object.
            nested_path = path
        else:
            name = str(key)[:100]
            nested_path = f"{path}.{name}" if path else name
        for field, messages in _flatten(nested, nested_path).items():
            flat.setdefault(field, []).extend(messages)
    return flat


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that suggests the choice nearest to `word`, or else lists the choices."""
    known = sorted(choices)
    if nearest := get_close_matches(word[:100].lower(), known, n=1):
        return f"Did you mean '{nearest[0]}'?"
    if not known:
        return "There are none."
    return f"Choose from: {', '.join(known[:30])}{', ...' if len(known) > 30 else ''}."


def quoted(value: Any) -> str:
    """Returns the `repr` of a user's value, cut short enough for a message."""
    return truncate(repr(value), 80)
