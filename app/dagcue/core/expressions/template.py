"""Templates: any JSON value whose strings may hold `{{ expression }}`."""

import glob
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from dagcue.core.expressions.evaluate import Expression, ExpressionError, compile_expression
from dagcue.core.expressions.syntax import STRING
from dagcue.core.expressions.values import LIST, Budget, as_text, check_size, quoted

MAX_EXPRESSIONS = 500

# A `}}` inside quotes does not close the expression.
_INSIDE = re.compile(rf"""((?:{STRING}|[^'"}}]|\}}(?!\}}))*+)\}}\}}""", re.DOTALL)


@dataclass(frozen=True)
class _Text:
    """A string that holds at least one expression."""

    parts: tuple[str | Expression, ...]


@dataclass(frozen=True)
class Template:
    source: Any = field(compare=False)
    paths: frozenset[tuple[str, ...]] = field(compare=False, repr=False)
    constant: bool = field(compare=False, repr=False)
    _shape: Any = field(compare=False, repr=False)
    # Makes templates hashable, and equal by source.
    _json: str = field(repr=False)

    def render(self, scope: Mapping[str, Any], escape: Callable[[str], str] | None = None) -> Any:
        """The value. With `escape` it is always text, and each inserted value has been escaped."""
        result = _Rendering(scope, escape).value(self._shape)
        return as_text(result) if escape else result


def compile_template(value: Any) -> Template:
    check_size(Budget().weigh(value))
    expressions: list[Expression] = []
    shape = _compile(value, expressions)
    paths = frozenset(path for expression in expressions for path in expression.paths)
    return Template(value, paths, not expressions, shape, json.dumps(value, sort_keys=True, default=dict))


def escape_glob(text: str) -> str:
    """Match `text` literally. A `/` still separates folders, so that a value can be a relative path."""
    return glob.escape(text)


def escape_url(text: str) -> str:
    """Make `text` one path segment or one query value."""
    return quote(text, safe="", errors="replace")


def _compile(value: Any, found: list[Expression]) -> Any:
    if isinstance(value, str):
        return _compile_text(value, found)
    if isinstance(value, LIST):
        return [_compile(item, found) for item in value]
    if isinstance(value, Mapping):
        return {key: _compile(item, found) for key, item in value.items()}
    return value


def _compile_text(text: str, found: list[Expression]) -> str | _Text:
    parts: list[str | Expression] = []
    position = 0
    while (opening := text.find("{{", position)) >= 0:
        inside = _INSIDE.match(text, opening + 2)
        if inside is None:
            raise ExpressionError(
                f"{quoted(text[opening:])} lacks its closing }}}} or a closing quote; "
                "for the braces themselves, write {{ '{{' }}"
            )
        found.append(_expression(inside[1]))
        if len(found) > MAX_EXPRESSIONS:
            raise ExpressionError(f"a template may hold {MAX_EXPRESSIONS} expressions at most")
        parts += [_literal(text[position:opening]), found[-1]]
        position = inside.end()
    if not parts:
        return _literal(text)
    return _Text(tuple(part for part in (*parts, _literal(text[position:])) if part != ""))


def _expression(text: str) -> Expression:
    if re.match(r"-\s", text) or text.endswith("-"):
        raise ExpressionError("there is no {{- -}}; write {{ x }} and remove the spaces around it")
    return compile_expression(text.strip())


def _literal(text: str) -> str:
    if "{%" in text and "%}" in text:
        raise ExpressionError(
            "there are no {% %} blocks; write {{ a if condition else b }} for a choice, "
            "and {{ join(items, ', ') }} for a list"
        )
    return text


class _Rendering:
    """One budget and one size limit over all of a template's expressions."""

    def __init__(self, scope: Mapping[str, Any], escape: Callable[[str], str] | None) -> None:
        self._scope = scope
        self._escape = escape
        self._budget = Budget()
        self._size = 0

    def value(self, shape: Any) -> Any:
        match shape:
            # A YAML block ends in a line break that its writer does not see.
            case _Text(parts=(Expression() as only,) | (Expression() as only, "\n")) if not self._escape:
                return self._evaluate(only)
            case _Text(parts=parts):
                return "".join(part if isinstance(part, str) else self._insert(part) for part in parts)
            case list():
                return [self.value(item) for item in shape]
            case dict():
                return {key: self.value(item) for key, item in shape.items()}
        return shape

    def _evaluate(self, expression: Expression) -> Any:
        result = expression.evaluate(self._scope, self._budget)
        self._size += self._budget.weigh(result)
        check_size(self._size)
        return result

    def _insert(self, expression: Expression) -> str:
        result = self._evaluate(expression)
        if self._escape is None:
            return as_text(result)
        if result is None:
            # A path with "null" in it would read as a file that has not come yet.
            raise ExpressionError(f"{quoted(expression.text)} is null, so it cannot be part of a path")
        return self._escape(as_text(result))
