"""Evaluates expressions, apart from calls and lambdas."""

import ast
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import Any

from dagcue.advisor.importer import constants
from dagcue.advisor.importer.static.containers import (
    WrittenList,
    build_dict,
    entry,
    is_opaque,
    items_of,
    mutate,
    truth_of,
)
from dagcue.advisor.importer.static.graph import Graph
from dagcue.advisor.importer.static.objects import Class, Instance, Namespace, Super, bind
from dagcue.advisor.importer.values import (
    INCOMPLETE,
    UNKNOWN,
    Dag,
    Group,
    Imported,
    LimitExceeded,
    Place,
    Task,
    Unknown,
)

MAX_STEPS = 2_000_000

Scope = ChainMap[str, Any]


class Expressions(ABC):
    """The lowest layer of the interpreter."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.steps = 0
        # For each task, DAG or group of one of the user's own classes, the rest of that object.
        self._instances: dict[Task | Dag | Group, Instance] = {}

    @abstractmethod
    def _place(self, node: ast.expr | ast.stmt) -> Place:
        """Returns the file and line of a node."""

    @abstractmethod
    def _call(self, node: ast.Call, scope: Scope) -> Any:
        """Returns the result of a call."""

    @abstractmethod
    def define(self, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> Any:
        """Returns the value of a function's definition."""

    def _count_step(self) -> None:
        """Counts one step of work against `MAX_STEPS`."""
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise LimitExceeded

    def _evaluate(self, node: ast.expr, scope: Scope) -> Any:
        self._count_step()
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                found = scope.get(name, Imported(name))
                return found.built if isinstance(found, Instance) and found.built else found
            case ast.Attribute(owner, name):
                return self._attribute(self._evaluate(owner, scope), name)
            case ast.Call():
                return self._call(node, scope)
            case ast.Lambda():
                return self.define(node, scope)
            case ast.List(parts):
                return WrittenList(self._evaluate_list(parts, scope))
            case ast.Tuple(parts) | ast.Set(parts):
                return self._evaluate_list(parts, scope)
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return build_dict(
                    [
                        (self._evaluate(k, scope) if k else INCOMPLETE, self._evaluate(v, scope))
                        for k, v in pairs
                    ]
                )
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops) | ast.SetComp(item, loops):
                return list(self._evaluate_comprehension(item, loops, scope.new_child()))
            case ast.DictComp(key, item, loops):
                made = self._evaluate_comprehension(ast.Tuple([key, item]), loops, scope.new_child())
                return build_dict([each if isinstance(each, list) else (INCOMPLETE, each) for each in made])
            case ast.JoinedStr(parts):
                return constants.call_method(
                    "", "join", [[self._evaluate(part, scope) for part in parts]], {}
                )
            case ast.FormattedValue(inner, -1 | 115, spec):  # No conversion, or `!s`.
                return constants.format_field(
                    self._evaluate(inner, scope), self._evaluate(spec, scope) if spec else ""
                )
        return self._evaluate_operation(node, scope)

    def _evaluate_operation(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self._operate(op, self._evaluate(left, scope), self._evaluate(right, scope), node)
            case ast.UnaryOp(ast.USub(), operand):
                return constants.apply_operator(ast.Mult(), -1, self._evaluate(operand, scope))
            case ast.UnaryOp(ast.Not(), operand):
                truth = truth_of(self._evaluate(operand, scope))
                return UNKNOWN if truth is None else not truth
            case ast.IfExp(test, body, otherwise):
                truth = truth_of(self._evaluate(test, scope))
                return UNKNOWN if truth is None else self._evaluate(body if truth else otherwise, scope)
            case ast.BoolOp(joiner, [*firsts, last]):
                # `or` stops at the first true value, and `and` at the first false one.
                stops_at = isinstance(joiner, ast.Or)
                for value in (self._evaluate(each, scope) for each in firsts):
                    truth = truth_of(value)
                    if truth is None:
                        return UNKNOWN
                    if truth == stops_at:
                        return value
                return self._evaluate(last, scope)
            case ast.Subscript(owner, index):
                whole, key = self._evaluate(owner, scope), self._evaluate(index, scope)
                return whole if isinstance(whole, Task) else constants.call_or_unknown(lambda: whole[key])
            case ast.Slice(lower, upper, step):
                return slice(*(each and self._evaluate(each, scope) for each in (lower, upper, step)))
            case ast.NamedExpr(target, inner):
                value = self._evaluate(inner, scope)
                self._assign(target, value, scope)
                return value
        return UNKNOWN

    def _operate(self, op: ast.AST, left: Any, right: Any, node: ast.expr | ast.stmt) -> Any:
        """Applies a binary operator or a comparison."""
        match op:
            case ast.RShift() | ast.LShift():
                return self.graph.shift(left, right, isinstance(op, ast.RShift), self._place(node))
            case ast.Is() | ast.IsNot() if right is None and not is_opaque(left):
                return (left is None) == isinstance(op, ast.Is)
            case ast.In() | ast.NotIn() if isinstance(right, dict) and isinstance(left, str):
                is_known = left in right or INCOMPLETE not in right
                return (left in right) == isinstance(op, ast.In) if is_known else UNKNOWN
        return constants.apply_operator(op, left, right)

    def _evaluate_list(self, parts: Sequence[ast.expr], scope: Scope) -> list[Any]:
        values: list[Any] = []
        for part in parts:
            if isinstance(part, ast.Starred):
                items = items_of(self._evaluate(part.value, scope))
                values += [UNKNOWN] if items is None else items
            else:
                values.append(self._evaluate(part, scope))
        return values

    def _evaluate_comprehension(
        self, item: ast.expr, loops: list[ast.comprehension], scope: Scope
    ) -> Iterator[Any]:
        """Yields the items of a comprehension, adding `UNKNOWN` wherever the real items may differ."""
        if not loops:
            yield self._evaluate(item, scope)
            return
        items = items_of(self._evaluate(loops[0].iter, scope))
        for each in [UNKNOWN] if items is None else items:
            self._count_step()
            self._assign(loops[0].target, each, scope)
            truths = [truth_of(self._evaluate(test, scope)) for test in loops[0].ifs]
            if False not in truths:
                is_uncertain = items is None or None in truths
                with self.graph.uncertain(is_uncertain):
                    yield from self._evaluate_comprehension(item, loops[1:], scope)
                if is_uncertain:
                    yield UNKNOWN

    def _instance_of(self, value: Any) -> Instance | None:
        """Returns the value as an instance of one of the user's classes, or None if it is not one."""
        if isinstance(value, Task | Dag | Group):
            return self._instances.get(value)
        return value if isinstance(value, Instance) else None

    def _attribute(self, owner: Any, name: str) -> Any:
        if (instance := self._instance_of(owner)) and not isinstance(
            own := instance.attribute(name), Unknown
        ):
            return own
        match owner:
            case Imported(whole):
                return constants.imported_value(f"{whole}.{name}") if len(whole) < 300 else UNKNOWN
            case Namespace(whole, names):
                return names.get(name, Imported(f"{whole}.{name}"))
            case Class():
                return bind(owner.lookup(name), None, owner)
            case Super(inner, after):
                return inner.attribute(name, after)
            case Task() | Dag() | Group():
                return self.graph.attribute(owner, name)
        return constants.attribute(owner, name)

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope[name] = value
            case ast.Starred(inner):
                self._assign(inner, UNKNOWN, scope)
            case ast.Tuple(parts) | ast.List(parts):
                fits = isinstance(value, list | tuple) and len(value) == len(parts)
                for part, item in zip(parts, value if fits else [UNKNOWN] * len(parts), strict=True):
                    self._assign(part, item, scope)
            case ast.Subscript(owner, index):
                self._update(self._evaluate(owner, scope), self._evaluate(index, scope), value)
            case ast.Attribute(owner, name):
                self._set_attribute(self._evaluate(owner, scope), name, value)

    def _set_attribute(self, owner: Any, name: str, value: Any) -> None:
        if instance := self._instance_of(owner):
            self._update(instance.attributes, name, value)
        match owner:
            case Task(args=names) | Dag(args=names) | Namespace(names=names) | Class(members=names):
                self._update(names, name, value)

    def _update(self, container: Any, key: Any, value: Any) -> None:
        mutate(container, "update", [entry(key, value)], self.graph.is_certain)
