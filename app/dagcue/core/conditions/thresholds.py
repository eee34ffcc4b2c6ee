"""The tests that a value is put to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from dagcue.core.conditions.base import Condition, Usual
from dagcue.core.conditions.evidence import Observation, format_value, is_number, round_noise
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.expressions.template import Template
from dagcue.core.fields import parse_number
from dagcue.core.text import join_names, pluralise
from dagcue.core.time.partition import Grain

# With fewer earlier values than this, a median says nothing.
USUAL_NEEDS = 3


@dataclass(frozen=True)
class Thresholds:
    """A condition's tests, with their templates filled in."""

    condition: Condition
    scope: Mapping[str, Any]
    min: float | None
    max: float | None

    @classmethod
    def of(cls, condition: Condition, scope: Mapping[str, Any]) -> "Thresholds":
        return cls(condition, scope, _bound("min", condition.min, scope), _bound("max", condition.max, scope))

    def of_one(self, seen: Observation) -> tuple[Observation, bool, str]:
        """What was seen, whether it passes, and the words for it."""
        shortfall = self.shortfall(seen.value)
        words = seen.note or format_value(seen.value)
        if shortfall is None:
            return seen, True, f"{words} ({self._bounds()})" if self._bounds() else words
        shortfall = shortfall or ("" if seen.note else "needs to be true or above zero")
        return seen, False, f"{words}, {shortfall}" if shortfall else words

    def of_parts(self, parts: Mapping[str, Observation]) -> tuple[Observation, bool, str]:
        """The same for `each`. The whole's value is the parts' sum or, for other values, how many pass."""
        failing = [key for key, seen in parts.items() if self.shortfall(seen.value) is not None]
        values = [seen.value for seen in parts.values() if seen.value is not None]
        total = sum(values) if all(map(is_number, values)) else len(parts) - len(failing)
        whole = _joined(round_noise(total), list(parts.values()))
        every = pluralise(len(parts), str(self.condition.each))
        if not failing:
            return whole, True, f"met for all {every}"
        first = self.of_one(parts[failing[0]])[2]
        return whole, False, f"not met for {len(failing)} of {every}: {join_names(failing)} ({first})"

    def shortfall(self, value: Any) -> str | None:
        """What the value lacks, or None if it passes. Raises ExpressionError if it cannot be judged."""
        if value is None:
            return ""
        if not self.condition.has_test:
            return None if as_number("the value", value, " Test it with expect.") > 0 else ""
        if self.min is not None and as_number("the value", value) < self.min:
            return f"needs at least {format_value(self.min)}"
        if self.max is not None and as_number("the value", value) > self.max:
            return f"needs at most {format_value(self.max)}"
        expect = self.condition.expect
        if expect and not expect.evaluate({**self.scope, "value": value}):
            return f"needs {expect.text}{self._others()}"
        return None

    def _others(self) -> str:
        """The other side of a comparison, so that the message shows both."""
        paths = self.condition.expect.paths if self.condition.expect else ()
        shown = [
            f"{path[0]}.{path[1]} is {format_value(self.scope[path[0]][path[1]])}"
            for path in sorted(paths)
            if len(path) == 2 and (path[0] == "params" or path[1] == "value") and path[0] in self.scope
        ]
        return f" ({', '.join(shown)})" if shown else ""

    def _bounds(self) -> str:
        bounds = [(self.min, "at least"), (self.max, "at most")]
        return " and ".join(f"{words} {format_value(bound)}" for bound, words in bounds if bound is not None)


def _joined(value: float, parts: Sequence[Observation]) -> Observation:
    extras: dict[str, Any] = {}
    for part in parts:
        for name, extra in part.extras.items():
            extras[name] = (extra or extras.get(name)) if name == "data" else [*extras.get(name, ()), *extra]
    changed_at = max((part.changed_at for part in parts if part.changed_at), default=None)
    again = min((part.look_again_at for part in parts if part.look_again_at), default=None)
    seen = tuple(token for part in parts for token in part.seen)
    return Observation(value, "", extras, seen, changed_at, again)


def as_number(what: str, value: Any, advice: str = "") -> float:
    try:
        return int(value) if isinstance(value, bool) else parse_number(value)
    except ValueError:
        raise ExpressionError(f"{what} is {format_value(value)}, which is not a number.{advice}") from None


def _bound(field: str, template: Template | None, scope: Mapping[str, Any]) -> float | None:
    return None if template is None else as_number(field, template.render(scope))


def usual_reach(usual: Usual, grain: Grain) -> int:
    """How many earlier decisions are searched for values: twice the need, as some will have none."""
    stride = 1 if not usual.same_weekday else 7
    return 2 * usual.last * stride + (7 * 24 if usual.same_weekday and grain is Grain.HOUR else 0)


def compare_with_usual(usual: Usual, value: Any, earlier: Sequence[Any]) -> tuple[bool, str]:
    """Whether the value is near enough to the earlier ones, and the words for it."""
    numbers = [each for each in earlier if is_number(each)]
    if len(numbers) < USUAL_NEEDS:
        return True, f"too few earlier values to know what is usual ({len(numbers)} of {USUAL_NEEDS})"
    middle = median(numbers)
    # The margin keeps a value at the very edge inside, whatever binary fractions make of 30%.
    near = abs(as_number("the value", value) - middle) <= abs(middle) * usual.within * (1 + 1e-12)
    return (
        near,
        f"{'' if near else 'needs to be '}within {usual.within * 100:g}% of the usual {format_value(middle)}",
    )
