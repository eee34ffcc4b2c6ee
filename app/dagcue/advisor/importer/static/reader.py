"""Works out which DAGs a file builds, by interpreting its statements without running them.

It follows constants, loops over constants and the file's own functions. Anything else is `UNKNOWN`. The
linter's `trace` is looser: it follows every branch, and knows only where each value came from.
"""

import ast
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from dagcue.advisor.importer import constants
from dagcue.advisor.importer.static.graph import Decorated, Graph
from dagcue.advisor.importer.values import (
    INCOMPLETE,
    UNKNOWN,
    CallResult,
    Dag,
    Function,
    Group,
    Imported,
    LimitExceeded,
    Task,
    Unknown,
)
from dagcue.advisor.lint.module import Module, import_bindings, is_skipped_on_import

MAX_STEPS = 2_000_000
_MAX_CALL_DEPTH = 15
_MUTATING_METHODS = (
    "append",
    "extend",
    "update",
    "setdefault",
    "insert",
    "pop",
    "remove",
    "clear",
    "sort",
    "reverse",
)

Scope = ChainMap[str, Any]


@dataclass(frozen=True)
class _Exit:
    """A `return`, `break` or `continue` that ended a block early."""

    statement: type[ast.stmt]
    value: Any = None


def read_dags(module: Module) -> list[Dag]:
    """Returns the DAGs that the module builds. Raises `LimitExceeded` if that is too much work."""
    reader = _Reader(Graph(module.path))
    # `__file__` is only the file's name, which often gives the DAG's id. The folder is different on Airflow's
    # machines.
    reader.run_block(module.tree.body, ChainMap({"__file__": module.path.name}))
    return reader.graph.dags


def _truth(value: Any) -> bool | None:
    """Returns the value's truth, or None if it is not known."""
    return None if isinstance(value, Unknown | Imported | CallResult) else bool(value)


class _Reader:
    """An interpreter for a subset of Python. It reports calls to Airflow's API to a `Graph`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._steps = self._depth = 0

    def run_block(self, statements: Sequence[ast.stmt], scope: Scope) -> _Exit | None:
        """Interprets statements in order, and returns the early exit that ended them, if there was one."""
        for statement in statements:
            if ended := self._run_statement(statement, scope):
                return ended
        return None

    def _run_statement(self, node: ast.stmt, scope: Scope) -> _Exit | None:
        self._count_step()
        match node:
            case ast.Import() | ast.ImportFrom():
                scope.update(
                    {name: constants.imported_value(origin) for name, origin in import_bindings(node).items()}
                )
            case ast.FunctionDef():
                scope[node.name] = self._define(node, scope)
            case ast.ClassDef(name) | ast.AsyncFunctionDef(name):
                scope[name] = Imported(f"local.{name}")
            case ast.Assign(targets, value):
                assigned = self._evaluate(value, scope)
                for target in targets:
                    self._assign(target, assigned, scope)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._evaluate(value, scope), scope)
            case ast.AugAssign(target, op, value):
                operation = ast.copy_location(ast.BinOp(target, op, value), node)
                self._assign(target, self._evaluate(operation, scope), scope)
            case ast.Expr(value):
                self._evaluate(value, scope)
            case ast.Return(result):
                return _Exit(ast.Return, result and self._evaluate(result, scope))
            case ast.Break() | ast.Continue():
                return _Exit(type(node))
            case _:
                return self._run_compound(node, scope)
        return None

    def _run_compound(self, node: ast.stmt, scope: Scope) -> _Exit | None:
        """Interprets an `if`, a loop, a `match`, a `try` or a `with`."""
        match node:
            case ast.If(test, body, otherwise):
                truth = False if is_skipped_on_import(test) else _truth(self._evaluate(test, scope))
                if truth is None:
                    return self._run_branches([body, otherwise], scope)
                return self.run_block(body if truth else otherwise, scope)
            case ast.For():
                return self._run_loop(node, scope)
            case ast.While(_, body):
                return self._run_branches([body, []], scope)
            case ast.Match(_, cases):
                return self._run_branches([*(case.body for case in cases), []], scope)
            case ast.Try(body, handlers, otherwise, final):
                if all(isinstance(each, ast.Import | ast.ImportFrom) for each in body):
                    return self.run_block([*body, *otherwise, *final], scope)
                branches = [
                    [*body, *otherwise],
                    *(handler.body for handler in handlers if not isinstance(handler.body[-1], ast.Raise)),
                ]
                ended = (
                    self._run_branches(branches, scope)
                    if len(branches) > 1
                    else self.run_block(branches[0], scope)
                )
                return self.run_block(final, scope) or ended
            case ast.With(items, body):
                entered = [self._evaluate(item.context_expr, scope) for item in items]
                for item, value in zip(items, entered, strict=True):
                    if item.optional_vars:
                        self._assign(item.optional_vars, value, scope)
                with self.graph.inside(*entered):
                    return self.run_block(body, scope)
        return None

    def _run_loop(self, node: ast.For, scope: Scope) -> _Exit | None:
        items = _items(self._evaluate(node.iter, scope))
        if items is None:
            self._assign(node.target, UNKNOWN, scope)
            return self._run_branches([node.body, []], scope)
        for item in items:
            self._assign(node.target, item, scope)
            if (ended := self.run_block(node.body, scope)) and ended.statement is not ast.Continue:
                return ended if ended.statement is ast.Return else None
        return self.run_block(node.orelse, scope)

    def _run_branches(self, branches: list[list[ast.stmt]], scope: Scope) -> _Exit | None:
        """Interprets every branch when it is not known which one runs.

        Afterwards a name keeps its value only if all the branches that define it agree on it.
        """
        outcomes = [scope.new_child() for _ in branches]
        with self._uncertain():
            ends = [
                self.run_block(branch, outcome) for branch, outcome in zip(branches, outcomes, strict=True)
            ]
        for name in {name for outcome in outcomes for name in outcome.maps[0]}:
            first, *others = (outcome[name] for outcome in outcomes if name in outcome)
            scope[name] = first if all(_agree(first, other) for other in others) else UNKNOWN
        return (
            _Exit(ast.Return, UNKNOWN) if any(end and end.statement is ast.Return for end in ends) else None
        )

    @contextmanager
    def _uncertain(self, applies: bool = True) -> Iterator[None]:
        """Marks the code interpreted inside the block as code that may not run, if `applies`."""
        levels = 1 if applies else 0
        self.graph.uncertain_depth += levels
        yield
        self.graph.uncertain_depth -= levels

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                fits = isinstance(value, list | tuple) and len(value) == len(parts)
                for part, item in zip(parts, value if fits else [UNKNOWN] * len(parts), strict=True):
                    self._assign(part, item, scope)
            case ast.Subscript(owner, index):
                self._mutate(
                    self._evaluate(owner, scope), "update", _entry(self._evaluate(index, scope), value)
                )
            case ast.Attribute(owner, name):
                if isinstance(whole := self._evaluate(owner, scope), Task | Dag):
                    self._mutate(whole.args, "update", {name: value})

    def _mutate(self, owner: Any, method: str, argument: Any) -> None:
        """Applies a mutating method to a dict or a list, marking as unknown whatever it cannot be sure of."""
        is_certain = not self.graph.uncertain_depth
        if isinstance(owner, dict) and method == "update" and isinstance(argument, dict):
            owner.update(argument if is_certain else dict.fromkeys(argument, UNKNOWN))
        elif isinstance(owner, dict):
            owner.update({**dict.fromkeys(owner, UNKNOWN), INCOMPLETE: True})
        elif isinstance(owner, list) and len(owner) < constants.MAX_ITEMS:
            added = None
            if method == "append":
                added = [argument]
            elif method == "extend":
                added = _items(argument)
            owner += added or []
            if added is None or not is_certain:
                owner.append(UNKNOWN)

    def _define(self, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> Any:
        """Returns the value of a function definition. Only its innermost decorator is applied."""
        names = [arg.arg for arg in (*node.args.posonlyargs, *node.args.args)]
        optional = [
            *names[len(names) - len(node.args.defaults) :],
            *(arg.arg for arg in node.args.kwonlyargs),
        ]
        given = zip(optional, (*node.args.defaults, *node.args.kw_defaults), strict=True)
        defaults = {name: self._evaluate(default, scope) for name, default in given if default}
        function = Function(
            node, scope, lambda args, kwargs: self._call_function(node, scope, defaults, args, kwargs)
        )
        for decorator in () if isinstance(node, ast.Lambda) else node.decorator_list[::-1]:
            match self._evaluate(decorator, scope):
                case Imported(name):
                    return self.graph.decorate(function, name, [], {}, decorator.lineno)
                case CallResult(name, args, kwargs):
                    return self.graph.decorate(function, name, args, kwargs, decorator.lineno)
            return Imported("local.decorated")
        return function

    def _call_function(
        self, node: ast.FunctionDef | ast.Lambda, scope: Scope, defaults: Any, args: list[Any], kwargs: Any
    ) -> Any:
        """Binds the arguments of a call to one of the file's own functions, and returns its result."""
        if self._depth >= _MAX_CALL_DEPTH:
            return UNKNOWN
        names = [arg.arg for arg in (*node.args.posonlyargs, *node.args.args)]
        parameters = [*names, *(arg.arg for arg in node.args.kwonlyargs)]
        passed = ({} if INCOMPLETE in kwargs else defaults) | dict(zip(names, args, strict=False)) | kwargs
        inner = scope.new_child({name: passed.get(name, UNKNOWN) for name in parameters})
        if node.args.vararg:
            inner[node.args.vararg.arg] = args[len(names) :]
        if node.args.kwarg:
            inner[node.args.kwarg.arg] = {
                key: value for key, value in kwargs.items() if key not in parameters
            }
        self._depth += 1
        try:
            if isinstance(node, ast.Lambda):
                return self._evaluate(node.body, inner)
            ended = self.run_block(node.body, inner)
            return ended.value if ended else None
        finally:
            self._depth -= 1

    def _count_step(self) -> None:
        """Counts one step of work against `MAX_STEPS`."""
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise LimitExceeded

    def _evaluate(self, node: ast.expr, scope: Scope) -> Any:
        self._count_step()
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return scope.get(name, Imported(name))
            case ast.Attribute(owner, name):
                return _attribute(self._evaluate(owner, scope), name)
            case ast.Call():
                return self._call(node, scope)
            case ast.Lambda():
                return self._define(node, scope)
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return self._evaluate_list(parts, scope)
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return _build_dict(
                    [
                        (self._evaluate(k, scope) if k else INCOMPLETE, self._evaluate(v, scope))
                        for k, v in pairs
                    ]
                )
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops) | ast.SetComp(item, loops):
                return list(self._evaluate_comprehension(item, loops, scope.new_child()))
            case ast.DictComp(key, item, loops):
                made = self._evaluate_comprehension(ast.Tuple([key, item]), loops, scope.new_child())
                return _build_dict([each if isinstance(each, list) else (INCOMPLETE, each) for each in made])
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
            case ast.BinOp(left, ast.RShift() | ast.LShift() as shift, right):
                sides = self._evaluate(left, scope), self._evaluate(right, scope)
                return self.graph.shift(*sides, isinstance(shift, ast.RShift), node.lineno)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return constants.apply_operator(op, self._evaluate(left, scope), self._evaluate(right, scope))
            case ast.UnaryOp(ast.USub(), operand):
                return constants.apply_operator(ast.Mult(), -1, self._evaluate(operand, scope))
            case ast.UnaryOp(ast.Not(), operand):
                truth = _truth(self._evaluate(operand, scope))
                return UNKNOWN if truth is None else not truth
            case ast.IfExp(test, body, otherwise):
                truth = _truth(self._evaluate(test, scope))
                return UNKNOWN if truth is None else self._evaluate(body if truth else otherwise, scope)
            case ast.BoolOp(joiner, [*firsts, last]):
                # `or` stops at the first true value, and `and` at the first false one.
                stops_at = isinstance(joiner, ast.Or)
                for value in (self._evaluate(each, scope) for each in firsts):
                    truth = _truth(value)
                    if truth is None:
                        return UNKNOWN
                    if truth == stops_at:
                        return value
                return self._evaluate(last, scope)
            case ast.Subscript(owner, index):
                whole, key = self._evaluate(owner, scope), self._evaluate(index, scope)
                return whole if isinstance(whole, Task) else constants.call_or_unknown(lambda: whole[key])
            case ast.NamedExpr(target, inner):
                value = self._evaluate(inner, scope)
                self._assign(target, value, scope)
                return value
        return UNKNOWN

    def _evaluate_list(self, parts: Sequence[ast.expr], scope: Scope) -> list[Any]:
        values: list[Any] = []
        for part in parts:
            if isinstance(part, ast.Starred):
                items = _items(self._evaluate(part.value, scope))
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
        items = _items(self._evaluate(loops[0].iter, scope))
        for each in [UNKNOWN] if items is None else items:
            self._count_step()
            self._assign(loops[0].target, each, scope)
            truths = [_truth(self._evaluate(test, scope)) for test in loops[0].ifs]
            if False not in truths:
                is_uncertain = items is None or None in truths
                with self._uncertain(is_uncertain):
                    yield from self._evaluate_comprehension(item, loops[1:], scope)
                if is_uncertain:
                    yield UNKNOWN

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        method = node.func.attr if isinstance(node.func, ast.Attribute) else None
        owner = self._evaluate(node.func.value if isinstance(node.func, ast.Attribute) else node.func, scope)
        args = self._evaluate_list(node.args, scope)
        kwargs = _build_dict(
            [(keyword.arg or INCOMPLETE, self._evaluate(keyword.value, scope)) for keyword in node.keywords]
        )
        match _attribute(owner, method) if method else owner:
            case Imported(name) if constants.is_function(name):
                return constants.call_function(name, args, kwargs)
            case Imported(name):
                return self.graph.call(name, args, kwargs, node.lineno)
            case Function() as function:
                return function.run(args, kwargs)
            case Decorated() as decorated:
                return self.graph.call_decorated(decorated, args, kwargs, node.lineno)
        if method and isinstance(owner, Task | Group | Decorated):
            return self.graph.call_method(owner, method, args, kwargs, node.lineno)
        if method in _MUTATING_METHODS and isinstance(owner, list | dict):
            argument = args[0] if args else kwargs
            if args and kwargs:
                argument = _build_dict([(INCOMPLETE, args[0]), *kwargs.items()])
            self._mutate(owner, method, argument)
            return UNKNOWN
        self.graph.mark_unmovable([*args, *kwargs.values()], node.lineno)
        return constants.call_method(owner, method or "", args, kwargs)


def _attribute(owner: Any, name: str) -> Any:
    match owner:
        case Imported(whole):
            return constants.imported_value(f"{whole}.{name}") if len(whole) < 300 else UNKNOWN
        case Dag() if name == "task":
            return Imported("airflow.DAG().task")
        case Dag() | Task() if name in ("dag_id", "task_id"):
            return owner.args.get(name, UNKNOWN)
        case Task() if name == "output":
            return owner
    return constants.attribute(owner, name)


def _items(value: Any) -> list[Any] | None:
    """Returns the items that a loop over the value would see, or None if they are unknown or too many."""
    is_known = isinstance(value, list | tuple) or (isinstance(value, dict) and INCOMPLETE not in value)
    return list(value) if is_known and len(value) <= constants.MAX_ITEMS else None


def _entry(key: Any, value: Any) -> dict[Any, Any]:
    """Returns a dict with this one entry, or an incomplete dict if the key is not a string or an integer."""
    return {key: value} if isinstance(key, str | int) else {INCOMPLETE: True}


def _build_dict(pairs: Sequence[Sequence[Any]]) -> dict[Any, Any]:
    """Builds a dict from key-value pairs. A pair whose key is `INCOMPLETE` stands for `**value`."""
    merged: dict[Any, Any] = {}
    for key, value in pairs:
        merged |= value if key is INCOMPLETE and isinstance(value, dict) else _entry(key, value)
    return merged


def _agree(one: Any, other: Any) -> bool:
    """Returns whether two branches gave a name the same value."""
    if isinstance(one, Imported) and isinstance(other, Imported):
        # Files import the same class from different modules, to suit each version of Airflow.
        return one.name.rpartition(".")[2] == other.name.rpartition(".")[2]
    return one is other or (constants.is_plain(one) and constants.is_plain(other) and one == other)
