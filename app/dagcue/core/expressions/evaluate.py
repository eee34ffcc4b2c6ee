"""The expression language: Python-like, over JSON values, with no loops and a bounded cost."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import Any

from dagcue.core.expressions.functions import FUNCTIONS
from dagcue.core.expressions.syntax import KEYWORDS, LITERALS, parse, source
from dagcue.core.expressions.values import (
    LIST,
    Budget,
    ExpressionError,
    MissingValueError,
    check_ordered,
    check_size,
    checked_number,
    describe,
    need_number,
    need_text,
    need_whole,
    quoted,
    wrong,
)
from dagcue.core.text import truncate

__all__ = ["RESERVED", "Expression", "ExpressionError", "compile_expression"]

# The language reads its own words in any letter case; these are the cases that people write.
RESERVED = frozenset(FUNCTIONS) | {
    spelling for word in (*KEYWORDS, *LITERALS) for spelling in (word, word.title(), word.upper())
}

_ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_ORDER: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


@dataclass(frozen=True)
class Expression:
    text: str
    # Each variable read, with the keys after it up to the first that is not literal text.
    paths: frozenset[tuple[str, ...]] = field(compare=False, repr=False)
    _tree: ast.expr = field(compare=False, repr=False)

    def evaluate(self, scope: Mapping[str, Any], budget: Budget | None = None) -> Any:
        """A JSON value, which may share parts with `scope`. Several expressions may share a `budget`."""
        budget = budget or Budget()
        result = _Evaluation(scope, budget).value(self._tree)
        check_size(budget.weigh(result) - 1)
        return result


@lru_cache(maxsize=4096)
def compile_expression(text: str) -> Expression:
    tree = parse(text)
    return Expression(text, frozenset(_paths(tree)), tree)


def _paths(node: ast.AST, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    match node:
        case ast.Name(id=name):
            if name.lower() not in LITERALS:
                yield (name, *keys)
        case ast.Attribute(value=owner, attr=key):
            yield from _paths(owner, (key, *keys))
        case ast.Subscript(value=owner, slice=ast.Constant(value=str() as key)):
            yield from _paths(owner, (key, *keys))
        case _:
            for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
                yield from _paths(child)


class _Evaluation:
    def __init__(self, scope: Mapping[str, Any], budget: Budget) -> None:
        self._scope = scope
        self._budget = budget

    def value(self, node: ast.expr) -> Any:
        self._budget.spend(1)
        match node:
            case ast.Constant():
                return node.value
            case ast.Name(id=name):
                return LITERALS[name.lower()] if name.lower() in LITERALS else _item(node, self._scope, name)
            case ast.Attribute():
                return _item(node, self.value(node.value), node.attr)
            case ast.Subscript(slice=ast.Slice(lower=lower, upper=upper, step=step)):
                bounds = [bound and self.value(bound) for bound in (lower, upper, step)]
                return self._at(node, self._slice, self.value(node.value), bounds)
            case ast.Subscript():
                return _item(node, self.value(node.value), self.value(node.slice))
            case ast.List():
                return [self.value(item) for item in node.elts]
            case ast.IfExp():
                return self.value(node.body if self.value(node.test) else node.orelse)
            case ast.BoolOp():
                return self._either(node)
            case ast.UnaryOp(op=ast.Not()):
                return not self.value(node.operand)
            case ast.UnaryOp():
                number = self._at(node, need_number, self.value(node.operand))
                return -number if isinstance(node.op, ast.USub) else +number
            case ast.BinOp():
                return self._at(node, self._calculate, node.op, self.value(node.left), self.value(node.right))
            case ast.Compare():
                return self._chain(node)
            case ast.Call(func=ast.Name(id="default"), args=[first, fallback]):
                return self._default(first, fallback)
            case ast.Call(func=ast.Name(id=name)):
                arguments = [self.value(argument) for argument in node.args]
                return self._at(node, FUNCTIONS[name].call, arguments, self._budget)
        raise AssertionError(f"{type(node).__name__} passed the syntax check")

    @staticmethod
    def _at(node: ast.expr, step: Callable[..., Any], *arguments: Any) -> Any:
        """Take a step, and say where in the expression it failed."""
        try:
            return step(*arguments)
        except ExpressionError as error:
            raise type(error)(f"{_brief(node)}: {error}") from None

    def _either(self, node: ast.BoolOp) -> Any:
        for operand in node.values:
            result = self.value(operand)
            if bool(result) == isinstance(node.op, ast.Or):
                break
        return result

    def _default(self, first: ast.expr, fallback: ast.expr) -> Any:
        try:
            result = self.value(first)
        except MissingValueError:
            result = None
        return self.value(fallback) if result is None else result

    def _slice(self, whole: Any, bounds: list[Any]) -> Any:
        if not isinstance(whole, (str, *LIST)):
            raise wrong("text or a list", whole)
        start, stop, step = (None if bound is None else need_whole(bound) for bound in bounds)
        if step == 0:
            raise ExpressionError("a slice cannot step by 0")
        part = whole[start:stop:step]
        self._budget.scan(part)
        return part

    def _calculate(self, operation: ast.operator, left: Any, right: Any) -> Any:
        if isinstance(operation, ast.Add) and isinstance(left, (str, *LIST)):
            self._budget.scan(left)
            self._budget.scan(right)
            if isinstance(left, str):
                check_size(len(left) + len(need_text(right)))
                return left + right
            if isinstance(right, LIST):
                return [*left, *right]
        try:
            return checked_number(_ARITHMETIC[type(operation)](need_number(left), need_number(right)))
        except ZeroDivisionError:
            raise ExpressionError("cannot divide by zero; write a / b if b else 0") from None

    def _chain(self, node: ast.Compare) -> bool:
        left = self.value(node.left)
        for comparison, operand in zip(node.ops, node.comparators, strict=True):
            right = self.value(operand)
            if not self._at(node, self._compare, comparison, left, right):
                return False
            left = right
        return True

    def _compare(self, comparison: ast.cmpop, left: Any, right: Any) -> bool:
        if isinstance(comparison, ast.In | ast.NotIn):
            return self._contains(right, left) == isinstance(comparison, ast.In)
        if left is not None and right is not None:
            self._budget.weigh(left)
        if order := _ORDER.get(type(comparison)):
            check_ordered(left, right)
            return order(left, right)
        return bool(left == right) == isinstance(comparison, ast.Eq | ast.Is)

    def _contains(self, whole: Any, part: Any) -> bool:
        if isinstance(whole, Mapping):
            return isinstance(part, str) and part in whole
        if not isinstance(whole, (str, *LIST)):
            raise wrong("text, a list or an object after `in`", whole)
        self._budget.weigh(whole)
        return (need_text(part) if isinstance(whole, str) else part) in whole


def _brief(node: ast.expr) -> str:
    return truncate(" ".join(source(node).split()), 80)


def _item(node: ast.expr, owner: Any, key: Any) -> Any:
    if isinstance(owner, Mapping) and isinstance(key, str):
        if key in owner:
            return owner[key]
        raise MissingValueError(f"{_brief(node)} is missing{_nearest(key, owner)}")
    if isinstance(owner, (str, *LIST)) and isinstance(key, int):
        if -len(owner) <= key < len(owner):
            return owner[key]
        raise MissingValueError(f"{_brief(node)} is missing: there are {len(owner)} items, counted from 0")
    raise MissingValueError(f"{_brief(node)} is missing: {describe(key)} names no part of {describe(owner)}")


def _nearest(key: str, owner: Mapping[str, Any]) -> str:
    # Bounded, because the keys are a sender's and `default` may discard this message many times over.
    names = [name for name in islice(owner, 30) if len(name) <= 40]
    if near := get_close_matches(key[:40], names, 1):
        return f"; did you mean {quoted(near[0])}?"
    return f"; there is {', '.join(map(quoted, names[:8]))}" if names else ""
