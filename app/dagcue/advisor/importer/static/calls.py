"""Defines and calls the user's functions and classes, and passes any other call to the graph."""

import ast
from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from dagcue.advisor.importer import constants
from dagcue.advisor.importer.static import python_builtins
from dagcue.advisor.importer.static.containers import MUTATING_METHODS, agreed, build_dict, mutate
from dagcue.advisor.importer.static.expressions import Expressions, Scope
from dagcue.advisor.importer.static.flow import Ending, Way
from dagcue.advisor.importer.static.graph import Decorated, Graph
from dagcue.advisor.importer.static.objects import (
    OPAQUE_FUNCTION,
    Class,
    Descriptor,
    Instance,
    Partial,
    Super,
    partial,
)
from dagcue.advisor.importer.values import (
    INCOMPLETE,
    UNKNOWN,
    CallResult,
    Dag,
    Function,
    Group,
    Imported,
    Place,
    Task,
    Unknown,
)
from dagcue.advisor.importer.variables import Variables
from dagcue.advisor.lint.airflow_names import operator_class

_MAX_CALL_DEPTH = 15
_DESCRIPTORS = ("staticmethod", "classmethod", "property", "cached_property")
# These decorators do not change what a function returns.
_TRANSPARENT = ("apply_defaults", "cache", "lru_cache", "wraps", "override", "final")
# The name in a method's scope of its first argument. No Python name can clash with it.
_RECEIVER = "<self>"


class Calls(Expressions):
    """The middle layer of the interpreter."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._depth = 0
        self.variables = Variables()

    @abstractmethod
    def _run_block(self, statements: Sequence[ast.stmt], scope: Scope) -> Ending:
        """Interprets statements in order."""

    def define(self, node: ast.FunctionDef | ast.Lambda, scope: Scope, closure: Scope | None = None) -> Any:
        """Returns the value of a function's definition. A method's body sees `closure`, not `scope`."""
        if _is_generator(node):
            return OPAQUE_FUNCTION
        names = [arg.arg for arg in (*node.args.posonlyargs, *node.args.args)]
        optional = [
            *names[len(names) - len(node.args.defaults) :],
            *(arg.arg for arg in node.args.kwonlyargs),
        ]
        given = zip(optional, (*node.args.defaults, *node.args.kw_defaults), strict=True)
        defaults = {name: self._evaluate(default, scope) for name, default in given if default}
        value: Any = self.function(node, scope if closure is None else closure, defaults)
        for decorator in () if isinstance(node, ast.Lambda) else node.decorator_list[::-1]:
            if isinstance(value, Function):
                value = self._decorate(value, self._evaluate(decorator, scope), self._place(decorator))
        return value

    def function(
        self, node: ast.FunctionDef | ast.Lambda, scope: Scope, defaults: dict[str, Any]
    ) -> Function:
        """Returns a function that runs in this scope, with these defaults for its arguments."""
        return Function(
            node, scope, lambda args, kwargs: self._run_function(node, scope, defaults, args, kwargs)
        )

    def _decorate(self, function: Function, decorator: Any, place: Place) -> Any:
        """Returns the decorated function. It is opaque unless the decorator is Airflow's or the user's."""
        if isinstance(decorator, Function):
            result = decorator.run([function], {})
            return result if isinstance(result, Function | Decorated) else OPAQUE_FUNCTION
        if not isinstance(decorator, Imported | CallResult):
            return OPAQUE_FUNCTION
        last = decorator.name.rpartition(".")[2]
        if last in _TRANSPARENT:
            return function
        if last in _DESCRIPTORS:
            return Descriptor(last, function)
        args, kwargs = (decorator.args, decorator.kwargs) if isinstance(decorator, CallResult) else ([], {})
        return self.graph.decorate(function, decorator.name, args, kwargs, place) or OPAQUE_FUNCTION

    def _run_function(
        self, node: ast.FunctionDef | ast.Lambda, scope: Scope, defaults: Any, args: list[Any], kwargs: Any
    ) -> Any:
        """Binds the arguments of a call to one of the user's functions, and returns its result."""
        if self._depth >= _MAX_CALL_DEPTH:
            return UNKNOWN
        names = [arg.arg for arg in (*node.args.posonlyargs, *node.args.args)]
        parameters = [*names, *(arg.arg for arg in node.args.kwonlyargs)]
        if args and _builds_operator(node, args[0]):
            # Airflow fills the named arguments of every operator's `__init__` from `default_args`.
            defaults = defaults | self.graph.default_args_for(kwargs)
        passed = ({} if INCOMPLETE in kwargs else defaults) | dict(zip(names, args, strict=False)) | kwargs
        inner = scope.new_child({name: passed.get(name, UNKNOWN) for name in parameters})
        if args and "__class__" in scope.maps[0]:
            inner[_RECEIVER] = args[0]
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
            ending = self._run_block(node.body, inner)
            return agreed([*ending.results, *([None] if Way.NEXT in ending.ways else [])] or [UNKNOWN])
        finally:
            self._depth -= 1

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        method = node.func.attr if isinstance(node.func, ast.Attribute) else None
        owner = self._evaluate(node.func.value if isinstance(node.func, ast.Attribute) else node.func, scope)
        args = self._evaluate_list(node.args, scope)
        kwargs = build_dict(
            [(each.arg or INCOMPLETE, self._evaluate(each.value, scope)) for each in node.keywords]
        )
        place = self._place(node)
        self.graph.note_call(place)
        callee = self._attribute(owner, method) if method else owner
        if isinstance(callee, Imported):
            if callee.name == "super":
                return self._super(scope)
            if method == "__init__":
                return self._call_outside_init(owner, callee, args, kwargs)
        if method and isinstance(callee, Unknown):
            return self._call_method(owner, method, args, kwargs, place)
        return self._apply(callee, args, kwargs, place)

    def _apply(self, callee: Any, args: list[Any], kwargs: dict[Any, Any], place: Place) -> Any:
        match callee, args:
            case Imported("functools.partial"), [Function() as function, *given]:
                return partial(function, given, kwargs)
            case Imported("functools.partial"), [Partial(inner, earlier, named), *given]:
                return Partial(inner, [*earlier, *given], named | kwargs)
            case Imported("functools.partial"), [inner, *given]:
                return Partial(inner, given, kwargs)
            case Partial(inner, given, named), _:
                return self._apply(inner, [*given, *args], named | kwargs, place)
            case Imported("collections.namedtuple"), [str(name), str() | list() as fields] if not kwargs:
                return python_builtins.named_tuple(name, fields)
            case Imported("getattr"), [owner, str(name), *_]:
                return self._attribute(owner, name)
            case Imported(name), _ if name.startswith("airflow.") and name.endswith(".Variable.get"):
                return self.variables.get(args, kwargs)
            case Imported(name), _ if name in python_builtins.FUNCTIONS and not kwargs:
                return constants.call_or_unknown(python_builtins.FUNCTIONS[name], *args)
            case Imported(name), _ if constants.is_function(name):
                return constants.call_function(name, args, kwargs)
            case Imported(name), _:
                return self.graph.call(name, args, kwargs, place)
            case Function(), _:
                return callee.run(args, kwargs)
            case Decorated(), _:
                return self.graph.call_decorated(callee, args, kwargs, place)
            case Class(), _:
                return self._instantiate(callee, args, kwargs, place)
            case Instance(), _ if isinstance(method := callee.attribute("__call__"), Function):
                return method.run(args, kwargs)
        self.graph.mark_unmovable([*args, *kwargs.values()], place)
        return UNKNOWN

    def _call_method(self, owner: Any, method: str, args: list[Any], kwargs: Any, place: Place) -> Any:
        """Calls a method that the user did not write."""
        if isinstance(owner, Task | Group | Decorated) or (isinstance(owner, Dag) and method == "get_task"):
            return self.graph.call_method(owner, method, args, kwargs, place)
        if method in MUTATING_METHODS and isinstance(owner, list | dict):
            if kwargs:
                args = [build_dict([*((INCOMPLETE, each) for each in args), *kwargs.items()])]
            return mutate(owner, method, args, self.graph.is_certain)
        if not isinstance(owner, dict):
            self.graph.mark_unmovable([*args, *kwargs.values()], place)
        return constants.call_method(owner, method, args, kwargs)

    def _super(self, scope: Scope) -> Any:
        instance, after = self._instance_of(scope.get(_RECEIVER)), scope.get("__class__")
        return Super(instance, after) if instance and isinstance(after, Class) else UNKNOWN

    def _instantiate(self, made: Class, args: list[Any], kwargs: dict[Any, Any], place: Place) -> Any:
        """Returns a new instance, or the task, DAG or group that a subclass of one of Airflow's builds."""
        instance = Instance(made, place)
        match instance.attribute("__init__"):
            case Function() as init:
                init.run(args, kwargs)
            case Imported() as base:
                self._build_base(instance, base, args, kwargs)
            case _:
                unknown = dict.fromkeys(made.fields if INCOMPLETE in kwargs else [], UNKNOWN)
                instance.attributes = unknown | dict(zip(made.fields, args, strict=False)) | kwargs
                if isinstance(finish := instance.attribute("__post_init__"), Function):
                    finish.run([], {})
        if isinstance(task := instance.built, Task):
            task.subclass, task.why_custom = made.name, instance.why_custom(task.kind)
        if instance.built or not made.outside_bases:
            return instance.built or instance
        # The outside base may do anything with the arguments, so the result is known only by its name.
        shadows_base = any(base.name.endswith(f".{made.name}") for base in made.outside_bases)
        return self.graph.call(f"local.{'Custom' if shadows_base else ''}{made.name}", args, kwargs, place)

    def _call_outside_init(self, owner: Any, base: Imported, args: list[Any], kwargs: dict[Any, Any]) -> None:
        """Applies `super().__init__(...)` or `Base.__init__(self, ...)`, where the base is not the user's."""
        if isinstance(owner, Super):
            self._build_base(owner.instance, base, args, kwargs)
        elif isinstance(owner, Imported) and args and isinstance(args[0], Instance):
            self._build_base(args[0], owner, args[1:], kwargs)

    def _build_base(
        self, instance: Instance, base: Imported, args: list[Any], kwargs: dict[Any, Any]
    ) -> None:
        operators = (each for each in instance.of.outside_bases if operator_class(each.name))
        built = self.graph.call(next(operators, base).name, args, kwargs, instance.place)
        if isinstance(built, Task | Dag | Group):
            instance.built = built
            self._instances[built] = instance


def _builds_operator(node: ast.FunctionDef | ast.Lambda, receiver: Any) -> bool:
    """Returns whether this is the `__init__` of a subclass of an operator."""
    is_init = isinstance(node, ast.FunctionDef) and node.name == "__init__" and isinstance(receiver, Instance)
    return is_init and any(operator_class(base.name) for base in receiver.of.outside_bases)


@lru_cache(maxsize=10_000)
def _is_generator(node: ast.AST) -> bool:
    pending = list(ast.iter_child_nodes(node))
    while pending:
        inner = pending.pop()
        if isinstance(inner, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(inner, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            pending += ast.iter_child_nodes(inner)
    return False
