"""The values that expressions work on, which are JSON's, and the limits on working with them."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from dagcue.core.text import truncate

# Characters in a text that an expression makes, and in its whole result.
MAX_SIZE = 1024 * 1024
MAX_VALUE_DEPTH = 64
# A step is one value, or 50 characters, looked at. The whole budget is a fraction of a second.
MAX_STEPS = 500_000
CHARACTERS_PER_STEP = 50
# As wide as a warehouse's widest DECIMAL.
MAX_DIGITS = 38

LIST = (list, tuple)
NUMBER = (int, float)
# JSON can spell these, but PostgreSQL and UTF-8 cannot hold them.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class ExpressionError(ValueError):
    """An expression or template that is wrongly written, or has no value in the scope it is given."""


class MissingValueError(ExpressionError):
    """A key, item or value that is not there: the one failure that `default` replaces."""


class Budget:
    """The steps left to one evaluation."""

    def __init__(self) -> None:
        self._left = MAX_STEPS

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise ExpressionError(f"this takes more than {MAX_STEPS:,} steps; work on less data")

    def scan(self, value: Any) -> None:
        """Pay for one pass over a text or the top level of a list."""
        if isinstance(value, str):
            self.spend(len(value) // CHARACTERS_PER_STEP)
        elif isinstance(value, LIST):
            self.spend(len(value))

    def weigh(self, value: Any, depth: int = 0) -> int:
        """Pay for a pass over all of a value, check that it is JSON, and return roughly its characters."""
        self.spend(1)
        if isinstance(value, str):
            self.scan(value)
            if UNSTORABLE.search(value):
                raise ExpressionError(f"{describe(value)} holds a NUL or a broken character")
            return len(value) + 1
        if value is None or isinstance(value, NUMBER):
            return len(str(value if value is None else checked_number(value))) + 1
        if depth >= MAX_VALUE_DEPTH:
            raise ExpressionError(f"a value is nested more than {MAX_VALUE_DEPTH} deep")
        if isinstance(value, LIST):
            return 2 + sum(self.weigh(item, depth + 1) for item in value)
        if isinstance(value, Mapping):
            return 2 + sum(self.weigh(key) + self.weigh(item, depth + 1) for key, item in value.items())
        raise ExpressionError(f"a {type(value).__name__} is not a JSON value")


def check_size(characters: int) -> None:
    if characters > MAX_SIZE:
        raise ExpressionError(
            f"the result is larger than {MAX_SIZE:,} characters; pass a reference to the data, not the data"
        )


def checked_number(number: int | float) -> int | float:
    if isinstance(number, float):
        if not math.isfinite(number):
            raise ExpressionError("a number is too large, or is not a number")
    elif abs(number) >= 10**MAX_DIGITS:
        raise ExpressionError(f"a whole number has more than {MAX_DIGITS} digits")
    return number


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=dict)


def quoted(text: str) -> str:
    """The start of a text, fit for a message: `repr` escapes what a log or a database would refuse."""
    return repr(truncate(text, 60))


def describe(value: Any) -> str:
    if isinstance(value, str):
        return f"the text {quoted(value)}"
    if value is None or isinstance(value, bool):
        return as_text(value)
    if isinstance(value, NUMBER):
        return f"the number {checked_number(value)}"
    return "a list" if isinstance(value, LIST) else "an object"


def wrong(needed: str, value: Any) -> ExpressionError:
    """The error for a value of the wrong kind. Null counts as missing, so that `default` replaces it."""
    error = MissingValueError if value is None else ExpressionError
    return error(f"needs {needed}, not {describe(value)}")


def need_text(value: Any) -> str:
    if not isinstance(value, str):
        raise wrong("text (str(...) makes it)", value)
    return value


def need_number(value: Any) -> int | float:
    if not isinstance(value, NUMBER):
        raise wrong("a number (int(...) and float(...) read one from text)", value)
    return checked_number(value)


def need_whole(value: Any) -> int:
    number = need_number(value)
    if number != int(number):
        raise wrong("a whole number", value)
    return int(number)


def need_list(value: Any) -> list[Any]:
    if not isinstance(value, LIST):
        raise wrong("a list", value)
    return list(value)


def check_ordered(left: Any, right: Any) -> None:
    """Only two numbers, or two texts, have an order."""
    if any(isinstance(left, kind) and isinstance(right, kind) for kind in (str, NUMBER)):
        return
    problem = f"cannot compare {describe(left)} with {describe(right)}"
    if left is None or right is None:
        raise MissingValueError(f"{problem}; default(x, 0) gives null a value")
    raise ExpressionError(f"{problem}; compare two numbers or two texts (int(...) reads a number from text)")
