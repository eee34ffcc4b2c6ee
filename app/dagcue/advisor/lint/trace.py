"""Follows what runs when a file is imported, or when one of its tasks runs, without running it.

Every branch is taken, and every value is known only by its origin: the dotted name that it came from, with
`()` for a call and `[]` for an item, as in `boto3.client().list_objects`. `?` is an origin that is not known.
"""

import ast
from collections import ChainMap, Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from dagcue.advisor.lint.airflow_names import builds_at_parse_time, task_flavour
from dagcue.advisor.lint.module import bindings, is_skipped_on_import

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Scope = ChainMap[str, "Value"]

# Under any other decorator a call may only declare a task, so the body is given the benefit of the doubt.
_PLAIN_DECORATORS = frozenset(
    {
        "cache",
        "lru_cache",
        "staticmethod",
        "classmethod",
        "contextmanager",
        "provide_session",
        "retry",
        "wraps",
    }
)
# These bound the work on functions that call each other.
_MOST_VISITS = 4
_DEEPEST_CALL = 20
_LONGEST_ORIGIN = 300


@dataclass(frozen=True, eq=False)
class Function:
    node: FunctionNode
    scope: Scope
    # The origin of each decorator, with the expression.
    decorators: tuple[tuple[str, ast.expr], ...] = ()

    @property
    def name(self) -> str:
        return "lambda" if isinstance(self.node, ast.Lambda) else self.node.name

    @property
    def runs_when_called(self) -> bool:
        return all(
            builds_at_parse_time(origin) or origin.removesuffix("()").rpartition(".")[2] in _PLAIN_DECORATORS
            for origin, _ in self.decorators
        )

    @property
    def flavour(self) -> str | None:
        return next(filter(None, (task_flavour(origin) for origin, _ in self.decorators)), None)


@dataclass(frozen=True, eq=False)
class Value:
    origin: str = "?"
    # The expression that made it, where that was more than a name.
    node: ast.expr | None = None
    function: Function | None = None
    # Of a class in this file. Its instances share them.
    members: Scope | None = None
    receiver: "Value | None" = None

    @property
    def mapping(self) -> ast.expr | None:
        """The literal or the call of `dict` that made it, if one did."""
        return self.node if isinstance(self.node, ast.Dict) or self.origin == "dict()" else None


_UNKNOWN = Value()


@dataclass(frozen=True)
class Step:
    """A call of `name`, or a write to it. `via` is the chain of this file's calls that led there."""

    name: str
    node: ast.expr
    via: tuple[ast.Call, ...]

    @property
    def keywords(self) -> dict[str, ast.expr]:
        given = self.node.keywords if isinstance(self.node, ast.Call) else []
        return {keyword.arg: keyword.value for keyword in given if keyword.arg}


@dataclass
class Trace:
    calls: list[Step] = field(default_factory=list)
    writes: list[Step] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    # Of the traced function itself, and not of those that it calls.
    returns: list[ast.expr] = field(default_factory=list)
    values: dict[ast.expr, Value] = field(default_factory=dict)

    def value(self, node: ast.expr | None) -> Value:
        return self.values.get(node, _UNKNOWN) if node else _UNKNOWN


def trace_import(tree: ast.Module) -> Trace:
    walker = _Walker()
    walker.block(tree.body, ChainMap())
    # A DAG's body runs at parse time even where the call is in another file, or goes through `override`.
    for function in walker.trace.functions:
        if not walker.visits[function.node] and any(
            builds_at_parse_time(it) for it, _ in function.decorators
        ):
            walker.enter(function, [], {})
    return walker.trace


def trace_task(function: Function) -> Trace:
    walker = _Walker()
    walker.trace.returns = walker.enter(function, [], {})
    return walker.trace


class _Walker:
    def __init__(self) -> None:
        self.trace = Trace()
        self.visits: Counter[FunctionNode] = Counter()
        self._results: dict[FunctionNode, Value] = {}
        self._via: tuple[ast.Call, ...] = ()
        self._returns: list[ast.expr] = []

    def block(self, nodes: Iterable[ast.AST], scope: Scope) -> None:
        for node in nodes:
            if isinstance(node, ast.expr):
                self._value(node, scope)
            else:
                self._statement(node, scope)

    def enter(self, function: Function, given: list[Value], named: dict[str, Value]) -> list[ast.expr]:
        """Walks a function's body, and gives the expressions that it returns."""
        node, scope = function.node, function.scope.new_child()
        self.visits[node] += 1
        positional = [*node.args.posonlyargs, *node.args.args]
        passed = named | {argument.arg: value for argument, value in zip(positional, given, strict=False)}
        for argument in filter(None, (*positional, *node.args.kwonlyargs, node.args.vararg, node.args.kwarg)):
            scope[argument.arg] = passed.get(argument.arg) or self._instance_of(argument.annotation, scope)
        if isinstance(node, ast.Lambda):
            self._value(node.body, scope)
            return [node.body]
        outer, self._returns = self._returns, []
        self.block(node.body, scope)
        returned, self._returns = self._returns, outer
        return returned

    def _instance_of(self, annotation: ast.expr | None, scope: Scope) -> Value:
        if isinstance(annotation, ast.Name | ast.Attribute):
            return Value(f"{self._value(annotation, scope).origin}()")
        return _UNKNOWN

    def _statement(self, node: ast.AST, scope: Scope) -> None:
        match node:
            case ast.Import() | ast.ImportFrom():
                scope.update({name: Value(origin) for name, origin in bindings(node).items()})
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                scope[node.name] = self._function(node, scope, scope)
            case ast.ClassDef():
                scope[node.name] = self._class(node, scope)
            case ast.If(test) if is_skipped_on_import(test):
                self.block(node.orelse, scope)
            case ast.Assign(targets, value):
                assigned = self._value(value, scope)
                for target in targets:
                    self._assign(target, assigned, scope)
                    self._amend(target, value, scope)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.withitem(value, ast.expr() as target):
                self._assign(target, self._value(value, scope), scope)
            case ast.AugAssign(target, _, value):
                self._value(value, scope)
                self._assign(target, self._value(target, scope), scope)
            case ast.Delete(targets):
                for target in targets:
                    self._assign(target, _UNKNOWN, scope)
            case ast.For(target, source) | ast.comprehension(target, source):
                self._assign(target, Value(f"{self._value(source, scope).origin}[]"), scope)
                self.block([*node.body, *node.orelse] if isinstance(node, ast.For) else node.ifs, scope)
            case ast.ExceptHandler():
                # A fallback, such as `requests = None`, must not hide what the `try` bound.
                self.block(node.body, fallback := scope.new_child())
                scope.update({name: value for name, value in fallback.maps[0].items() if name not in scope})
            case ast.Return(ast.expr() as value):
                self._value(value, scope)
                self._returns.append(value)
            case _:
                self.block(ast.iter_child_nodes(node), scope)

    def _function(self, node: FunctionNode, scope: Scope, closure: Scope) -> Value:
        self.block(filter(None, (*node.args.defaults, *node.args.kw_defaults)), scope)
        decorators = () if isinstance(node, ast.Lambda) else node.decorator_list
        function = Function(node, closure, tuple((self._value(it, scope).origin, it) for it in decorators))
        self.trace.functions.append(function)
        return Value(function=function)

    def _class(self, node: ast.ClassDef, scope: Scope) -> Value:
        self.block(node.decorator_list, scope)
        bases = [self._value(base, scope) for base in node.bases]
        body = scope.new_child()
        for statement in node.body:
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                body[statement.name] = self._function(statement, body, scope)
            else:
                self._statement(statement, body)
        members = ChainMap(body.maps[0], *(dict(base.members) for base in bases if base.members))
        return Value(bases[0].origin if bases else "?", members=members)

    def _assign(self, target: ast.expr, value: Value, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._assign(part, _UNKNOWN, scope)
            case ast.Attribute(owner, attribute):
                if (members := self._value(owner, scope).members) is not None:
                    members[attribute] = value
                else:
                    self.trace.writes.append(Step(self._value(target, scope).origin, target, self._via))
            case ast.Subscript():
                self.trace.writes.append(Step(self._value(target, scope).origin, target, self._via))

    def _amend(self, target: ast.expr, given: ast.expr, scope: Scope) -> None:
        """After `args["start_date"] = given`, `args` is `{**args, "start_date": given}`."""
        match target:
            case ast.Subscript(ast.Name(name), ast.Constant("start_date" | "default_args") as key):
                if earlier := scope.get(name, _UNKNOWN).mapping:
                    scope[name] = Value(node=ast.Dict([None, key], [earlier, given]))

    def _value(self, node: ast.expr, scope: Scope) -> Value:
        value = self._evaluate(node, scope)
        if len(value.origin) > _LONGEST_ORIGIN:
            value = replace(value, origin="?")
        self.trace.values[node] = value
        return value

    def _evaluate(self, node: ast.expr, scope: Scope) -> Value:
        match node:
            case ast.Name(name):
                return scope.get(name) or Value(name)
            case ast.Attribute(owner, attribute):
                of = self._value(owner, scope)
                if of.members is not None and attribute in of.members:
                    return replace(of.members[attribute], receiver=of)
                return Value(f"{of.origin}.{attribute}", node)
            case ast.Call():
                return self._call(node, scope)
            case ast.Subscript(owner, index):
                self._value(index, scope)
                return Value(f"{self._value(owner, scope).origin}[]", node)
            case ast.BinOp(left, _, right):
                # A path joined to a name is a path, and a time moved by a duration is a time.
                self._value(right, scope)
                return Value(self._value(left, scope).origin, node)
            case ast.IfExp(test, body, otherwise):
                self._value(test, scope)
                return self._either(node, [body, otherwise], scope)
            case ast.BoolOp(ast.Or(), choices):
                return self._either(node, choices, scope)
            case ast.Lambda():
                return self._function(node, scope, scope)
            case ast.NamedExpr(target, value):
                self._assign(target, assigned := self._value(value, scope), scope)
                return assigned
            case ast.Await(value):
                return self._value(value, scope)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                self.block([*node.generators, node.elt], scope.new_child())
            case ast.DictComp():
                self.block([*node.generators, node.key, node.value], scope.new_child())
            case _:
                self.block(ast.iter_child_nodes(node), scope)
        return Value(node=node)

    def _either(self, node: ast.expr, choices: list[ast.expr], scope: Scope) -> Value:
        """The first that a call made, as in `boto3.client("s3") if live else None`."""
        origins = [self._value(choice, scope).origin for choice in choices]
        return Value(next((origin for origin in origins if origin.endswith("()")), "?"), node)

    def _call(self, node: ast.Call, scope: Scope) -> Value:
        callee = self._value(node.func, scope)
        given = [self._value(argument, scope) for argument in node.args]
        named = {keyword.arg or "**": self._value(keyword.value, scope) for keyword in node.keywords}
        if function := callee.function:
            is_static = any(origin == "staticmethod" for origin, _ in function.decorators)
            receiver = [callee.receiver] if callee.receiver and not is_static else []
            return self._follow(function, node, [*receiver, *given], named)
        if callee.origin == "functools.partial" and given:
            return given[0]
        if callee.origin == "logging.getLogger" and not (given or named):
            return Value("logging.root", node)
        self.trace.calls.append(Step(callee.origin, node, self._via))
        result = Value(f"{callee.origin}()", node, members=callee.members)
        if callee.members and (constructor := callee.members.get("__init__", _UNKNOWN).function):
            self._follow(constructor, node, [result, *given], named)
        return result

    def _follow(
        self, function: Function, call: ast.Call, given: list[Value], named: dict[str, Value]
    ) -> Value:
        if not function.runs_when_called:
            return _UNKNOWN
        if self.visits[function.node] < _MOST_VISITS and len(self._via) < _DEEPEST_CALL:
            outer, self._via = self._via, (*self._via, call)
            results = [self.trace.value(each) for each in self.enter(function, given, named)]
            self._via = outer
            self._results[function.node] = max(results, key=lambda it: it.origin != "?", default=_UNKNOWN)
        return self._results.get(function.node, _UNKNOWN)
