"""Traces what would run when a file is imported or one of its tasks runs, without running anything.

Every branch is followed, unless an argument of `True` or `False` rules it out.
Any other value is known only by its origin, which is the dotted name that it came from,
with `()` for a call and `[]` for an item, as in `boto3.client().list_objects`. An unknown origin is `?`.
"""

import ast
from collections import ChainMap, Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from dagcue.advisor.lint.airflow_names import builds_at_parse_time, task_flavour
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.imports import Imports
from dagcue.advisor.lint.module import Module, import_bindings, is_skipped_on_import

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Scope = ChainMap[str, "Value"]

# These decorators leave a function to run when it is called. Under an unknown decorator a call may only
# declare a task, so the body is not followed.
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
# These limits bound the work done on functions that call each other.
_MAX_VISITS = 4
_MAX_CALL_DEPTH = 20
_MAX_ORIGIN_LENGTH = 300


@dataclass(frozen=True, eq=False)
class Function:
    """A function that the user wrote, with the scope that it closes over."""

    node: FunctionNode
    scope: Scope
    # The origin and the expression of each decorator.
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
    """What is known about the value of an expression."""

    origin: str = "?"
    # The expression that produced the value, unless that was only a name.
    node: ast.expr | None = None
    function: Function | None = None
    # The attributes of one of the user's modules or classes. All the instances of a class share them.
    members: Scope | None = None
    is_module: bool = False
    # The object that a method was looked up on, which a call passes as `self`.
    receiver: "Value | None" = None
    # For an argument that a call gives, or leaves at, `True` or `False`: that value.
    flag: bool | None = None

    @property
    def mapping(self) -> ast.expr | None:
        """The dict literal or `dict()` call that produced the value, if there was one."""
        return self.node if isinstance(self.node, ast.Dict) or self.origin == "dict()" else None


_UNKNOWN = Value()


@dataclass(frozen=True)
class Step:
    """A call of `name`, or a write to it. `via` is the chain of calls that led to it."""

    name: str
    node: ast.expr
    via: tuple[ast.Call, ...]

    @property
    def keywords(self) -> dict[str, ast.expr]:
        given = self.node.keywords if isinstance(self.node, ast.Call) else []
        return {keyword.arg: keyword.value for keyword in given if keyword.arg}


@dataclass
class Trace:
    """The calls, writes, function definitions and values that a walk came across."""

    calls: list[Step] = field(default_factory=list)
    writes: list[Step] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    # The expressions returned by the traced function itself, not by the functions that it calls.
    returns: list[ast.expr] = field(default_factory=list)
    values: dict[ast.expr, Value] = field(default_factory=dict)

    def value(self, node: ast.expr | None) -> Value:
        return self.values.get(node, _UNKNOWN) if node else _UNKNOWN


def trace_import(module: Module, files: DagFiles) -> Trace:
    """Traces what runs when the module is imported, also in the user's own modules that it imports."""
    walker = _Walker()
    walker.imports = Imports(files, module, walker.walk_module, _module_value, Value)
    walker.imports.run_dag_file()
    # A DAG's body runs at parse time even where the call is in another file, or goes through `override`.
    for function in walker.trace.functions:
        is_builder = any(builds_at_parse_time(origin) for origin, _ in function.decorators)
        if is_builder and not walker.visits[function.node]:
            walker.walk_function(function, [], {})
    return walker.trace


def trace_task(function: Function) -> Trace:
    """Traces what runs when a task's function is called."""
    walker = _Walker()
    walker.trace.returns = walker.walk_function(function, [], {})
    return walker.trace


def _module_value(name: str, names: dict[str, Value]) -> Value:
    return Value(name, members=ChainMap(names), is_module=True)


def _flags(node: FunctionNode, call: ast.Call, given: int) -> dict[str, Value]:
    """Returns the arguments, after the first `given`, that the call makes `True` or `False`."""
    if any(isinstance(each, ast.Starred) for each in call.args) or not all(it.arg for it in call.keywords):
        return {}
    positional = [*node.args.posonlyargs, *node.args.args][given:]
    defaults: list[tuple[ast.arg, ast.expr | None]] = [
        *zip(positional[::-1], node.args.defaults[::-1], strict=False),
        *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True),
    ]
    values = {name.arg: value for name, value in defaults} | {str(it.arg): it.value for it in call.keywords}
    return {
        name: Value(node=value, flag=bool(value.value))
        for name, value in values.items()
        if isinstance(value, ast.Constant) and isinstance(value.value, bool)
    }


def _truth_of(test: ast.expr, scope: Scope) -> bool | None:
    """Returns the outcome of a test such as `fetch` or `not fetch`, if that is a known flag."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        truth = _truth_of(test.operand, scope)
        return None if truth is None else not truth
    return scope.get(test.id, _UNKNOWN).flag if isinstance(test, ast.Name) else None


class _Walker:
    """An abstract interpreter that walks statements in order and records them in a `Trace`."""

    def __init__(self) -> None:
        self.trace = Trace()
        # Without it, imports are not followed.
        self.imports: Imports[Value] | None = None
        self.visits: Counter[FunctionNode] = Counter()
        self._results: dict[FunctionNode, Value] = {}
        self._via: tuple[ast.Call, ...] = ()
        self._returns: list[ast.expr] = []

    def walk(self, nodes: Iterable[ast.AST], scope: Scope) -> None:
        for node in nodes:
            if isinstance(node, ast.expr):
                self._value(node, scope)
            else:
                self._walk_statement(node, scope)

    def walk_module(self, module: Module, names: dict[str, Value]) -> None:
        self.walk(module.tree.body, ChainMap(names))

    def walk_function(
        self, function: Function, args: list[Value], kwargs: dict[str, Value]
    ) -> list[ast.expr]:
        """Walks a function's body with these arguments, and returns the expressions that it returns."""
        node, scope = function.node, function.scope.new_child()
        self.visits[node] += 1
        positional = [*node.args.posonlyargs, *node.args.args]
        passed = kwargs | {argument.arg: value for argument, value in zip(positional, args, strict=False)}
        for argument in filter(None, (*positional, *node.args.kwonlyargs, node.args.vararg, node.args.kwarg)):
            scope[argument.arg] = passed.get(argument.arg) or self._instance_of(argument.annotation, scope)
        if isinstance(node, ast.Lambda):
            self._value(node.body, scope)
            return [node.body]
        outer, self._returns = self._returns, []
        self.walk(node.body, scope)
        returned, self._returns = self._returns, outer
        return returned

    def _instance_of(self, annotation: ast.expr | None, scope: Scope) -> Value:
        """Returns an instance of the annotated type, to stand for an argument whose value is unknown."""
        if isinstance(annotation, ast.Name | ast.Attribute):
            return Value(f"{self._value(annotation, scope).origin}()")
        return _UNKNOWN

    def _walk_statement(self, node: ast.AST, scope: Scope) -> None:
        match node:
            case ast.Import() | ast.ImportFrom() if self.imports:
                scope.update(self.imports.bindings(node))
            case ast.Import() | ast.ImportFrom():
                scope.update({name: Value(origin) for name, origin in import_bindings(node).items()})
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                scope[node.name] = self._define_function(node, scope, scope)
            case ast.ClassDef():
                scope[node.name] = self._define_class(node, scope)
            case ast.If(test) if is_skipped_on_import(test):
                self.walk(node.orelse, scope)
            case ast.If(test) if (truth := _truth_of(test, scope)) is not None:
                self.walk(node.body if truth else node.orelse, scope)
            case ast.Assign(targets, value):
                assigned = self._value(value, scope)
                for target in targets:
                    self._assign(target, assigned, scope)
                    self._track_dict_update(target, value, scope)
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
                self.walk([*node.body, *node.orelse] if isinstance(node, ast.For) else node.ifs, scope)
            case ast.ExceptHandler():
                # A fallback, such as `requests = None`, must not hide what the `try` bound.
                fallback = scope.new_child()
                self.walk(node.body, fallback)
                scope.update({name: value for name, value in fallback.maps[0].items() if name not in scope})
            case ast.Return(ast.expr() as value):
                self._value(value, scope)
                self._returns.append(value)
            case _:
                self.walk(ast.iter_child_nodes(node), scope)

    def _define_function(self, node: FunctionNode, scope: Scope, closure: Scope) -> Value:
        """Defines a function. Its defaults and decorators are evaluated in `scope`, its body in `closure`."""
        self.walk(filter(None, (*node.args.defaults, *node.args.kw_defaults)), scope)
        decorators = () if isinstance(node, ast.Lambda) else node.decorator_list
        function = Function(
            node, closure, tuple((self._value(each, scope).origin, each) for each in decorators)
        )
        self.trace.functions.append(function)
        return Value(function=function)

    def _define_class(self, node: ast.ClassDef, scope: Scope) -> Value:
        """Runs a class's body and returns the class, which takes the origin of its first outside base."""
        self.walk(node.decorator_list, scope)
        bases = [self._value(base, scope) for base in node.bases]
        body = scope.new_child()
        for statement in node.body:
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                body[statement.name] = self._define_function(statement, body, scope)
            else:
                self._walk_statement(statement, body)
        members = ChainMap(body.maps[0], *(dict(base.members) for base in bases if base.members))
        return Value(next((base.origin for base in bases if base.origin != "?"), "?"), members=members)

    def _assign(self, target: ast.expr, value: Value, scope: Scope) -> None:
        """Binds a name or a class's member, or else records a write, such as one to `os.environ[]`."""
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

    def _track_dict_update(self, target: ast.expr, given: ast.expr, scope: Scope) -> None:
        """Tracks `args["start_date"] = given` by rebinding `args` to `{**args, "start_date": given}`."""
        match target:
            case ast.Subscript(ast.Name(name), ast.Constant("start_date" | "default_args") as key):
                if earlier := scope.get(name, _UNKNOWN).mapping:
                    scope[name] = Value(node=ast.Dict([None, key], [earlier, given]))

    def _value(self, node: ast.expr, scope: Scope) -> Value:
        """Evaluates an expression and records its value in the trace."""
        value = self._evaluate(node, scope)
        if len(value.origin) > _MAX_ORIGIN_LENGTH:
            value = replace(value, origin="?")
        self.trace.values[node] = value
        return value

    def _evaluate(self, node: ast.expr, scope: Scope) -> Value:
        match node:
            case ast.Name(name):
                return scope.get(name) or Value(name)
            case ast.Attribute(owner, attribute):
                owner_value = self._value(owner, scope)
                if owner_value.members is not None and attribute in owner_value.members:
                    member = owner_value.members[attribute]
                    return member if owner_value.is_module else replace(member, receiver=owner_value)
                return Value(f"{owner_value.origin}.{attribute}", node)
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
                return self._first_call_result(node, [body, otherwise], scope)
            case ast.BoolOp(ast.Or(), choices):
                return self._first_call_result(node, choices, scope)
            case ast.Lambda():
                return self._define_function(node, scope, scope)
            case ast.NamedExpr(target, value):
                assigned = self._value(value, scope)
                self._assign(target, assigned, scope)
                return assigned
            case ast.Await(value):
                return self._value(value, scope)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                self.walk([*node.generators, node.elt], scope.new_child())
            case ast.DictComp():
                self.walk([*node.generators, node.key, node.value], scope.new_child())
            case _:
                self.walk(ast.iter_child_nodes(node), scope)
        return Value(node=node)

    def _first_call_result(self, node: ast.expr, choices: list[ast.expr], scope: Scope) -> Value:
        """Returns the first choice that is a call's result, as in `boto3.client("s3") if live else None`."""
        origins = [self._value(choice, scope).origin for choice in choices]
        return Value(next((origin for origin in origins if origin.endswith("()")), "?"), node)

    def _call(self, node: ast.Call, scope: Scope) -> Value:
        """Follows a call into one of the user's functions, or else records it as a step."""
        callee = self._value(node.func, scope)
        args = [self._value(argument, scope) for argument in node.args]
        kwargs = {keyword.arg or "**": self._value(keyword.value, scope) for keyword in node.keywords}
        if function := callee.function:
            is_static = any(origin == "staticmethod" for origin, _ in function.decorators)
            receiver = [callee.receiver] if callee.receiver and not is_static else []
            return self._follow_call(function, node, [*receiver, *args], kwargs)
        if callee.origin == "functools.partial" and args:
            return args[0]
        if callee.origin == "logging.getLogger" and not (args or kwargs):
            return Value("logging.root", node)
        self.trace.calls.append(Step(callee.origin, node, self._via))
        result = Value(f"{callee.origin}()", node, members=callee.members)
        if callee.members and (constructor := callee.members.get("__init__", _UNKNOWN).function):
            self._follow_call(constructor, node, [result, *args], kwargs)
        return result

    def _follow_call(
        self, function: Function, call: ast.Call, args: list[Value], kwargs: dict[str, Value]
    ) -> Value:
        """Walks the called function and returns its result. Past the limits, it reuses the last result."""
        if not function.runs_when_called:
            return _UNKNOWN
        if self.visits[function.node] < _MAX_VISITS and len(self._via) < _MAX_CALL_DEPTH:
            outer, self._via = self._via, (*self._via, call)
            kwargs = kwargs | _flags(function.node, call, len(args))
            results = [self.trace.value(each) for each in self.walk_function(function, args, kwargs)]
            self._via = outer
            self._results[function.node] = max(
                results, key=lambda result: result.origin != "?", default=_UNKNOWN
            )
        return self._results.get(function.node, _UNKNOWN)
