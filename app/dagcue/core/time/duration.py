"""Parses and formats durations such as `90s`, `15m`, `1h30m` and `2d`."""

import re
import unicodedata
from datetime import timedelta
from decimal import Decimal

MAX_DURATION = timedelta(days=3653)

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_NAMES = {
    "w": "w week weeks",
    "d": "d day days",
    "h": "h hr hrs hour hours",
    "m": "m min mins minute minutes",
    "s": "s sec secs second seconds",
}
_UNITS = {name: unit for unit, names in _NAMES.items() for name in names.split()}
_NUMBER = r"\d+(?:\.\d+)?"
_TERM = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_EXAMPLES = "such as 90s, 15m, 1h30m or 2d"


class DurationError(ValueError):
    """The text is not a valid duration."""


def parse_duration(text: str, *, signed: bool = False) -> timedelta:
    """Parses a duration. A leading minus is allowed only if `signed` is set."""
    if len(text) > 60:
        raise DurationError(f"That is too long to be a duration; write one {_EXAMPLES}.")
    clean = unicodedata.normalize("NFKC", text).replace("−", "-").strip().lower()
    negative = clean.startswith("-")
    if negative and not signed:
        raise DurationError(f"{text!r} is negative; write a duration of zero or more, {_EXAMPLES}.")
    seconds = _parse_seconds(clean[1:].lstrip() if clean.startswith(("-", "+")) else clean, text)
    if seconds > MAX_DURATION.total_seconds():
        raise DurationError(f"{text!r} is too long; a duration is at most 10 years ({MAX_DURATION.days}d).")
    return timedelta(seconds=float(-seconds if negative else seconds))


def _parse_seconds(body: str, text: str) -> Decimal:
    """Adds up the terms of `body`, the cleaned text without its sign. `text` is quoted in errors."""
    if re.fullmatch(_NUMBER, body):
        raise DurationError(
            f"{text!r} has no unit; write {body}s for seconds, {body}m for minutes, "
            f"{body}h for hours or {body}d for days."
        )
    if not body or _TERM.sub("", body):
        raise DurationError(f"{text!r} is not a duration; write one {_EXAMPLES}.")
    amounts: dict[str, Decimal] = {}
    for number, name in _TERM.findall(body):
        if name not in _UNITS:
            raise DurationError(
                f"{text!r} has the unknown unit {name!r}; use s, m (minutes), h, d or w. "
                "Write months and years as days."
            )
        if _UNITS[name] in amounts:
            raise DurationError(f"{text!r} gives one unit twice; write a duration {_EXAMPLES}.")
        amounts[_UNITS[name]] = Decimal(number)
    return sum((amount * _SECONDS[unit] for unit, amount in amounts.items()), Decimal())


def format_duration(duration: timedelta) -> str:
    """Formats a duration in its largest units, in a form that `parse_duration` accepts."""
    size = abs(duration)
    hours, rest = divmod(size.seconds, 3600)
    minutes, whole = divmod(rest, 60)
    seconds = f"{whole}.{size.microseconds:06}".rstrip("0").rstrip(".")
    terms = zip((str(size.days), str(hours), str(minutes), seconds), "dhms", strict=True)
    text = "".join(amount + unit for amount, unit in terms if amount != "0") or "0s"
    return f"-{text}" if duration < timedelta() else text
