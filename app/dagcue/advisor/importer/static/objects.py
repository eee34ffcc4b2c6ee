"""The user's own modules, classes and instances, and how attributes are looked up on them."""

import ast
from dataclasses import dataclass, field, replace
from typing import Any

from dagcue.advisor.importer.values import UNKNOWN, Function, Imported, Place

# These bases add nothing to the way in which an operator or a DAG is built, or a sensor waits.
_HARMLESS_BASES = ("object", "ABC", "NamedTuple", "LoggingMixin", "SkipMixin")
_HARMLESS_METHODS = ("__init__", "__repr__", "__str__", "on_kill")
_WAITING_METHODS = ("poke", "execute", "execute_complete", "pre_execute", "post_execute")
_MAX_ANCESTORS = 50


@dataclass(frozen=True, eq=False)
class Namespace:
    """One of the user's modules or packages."""

    name: str
    names: dict[str, Any]


@dataclass(frozen=True)
class Descriptor:
    """A method under `@staticmethod`, `@classmethod` or `@property`, which is its `kind`."""

    kind: str
    function: Function


@dataclass(eq=False)
class Class:
    """One of the user's classes. `fields` are the arguments of a dataclass or a named tuple."""

    name: str
    members: dict[str, Any] = field(default_factory=dict)
    fields: list[str] = field(default_factory=list)
    # The class itself and all that it inherits from, in the order in which attributes are looked up.
    ancestors: list[Any] = field(default_factory=list)

    def inherit(self, bases: list[Any]) -> None:
        """Sets the ancestors. One that several bases share comes after them all, as in Python."""
        chains = [base.ancestors if isinstance(base, Class) else [_outside_base(base)] for base in bases]
        found = [each for chain in chains for each in chain if not _is_harmless(each)]
        self.ancestors = [self, *reversed(dict.fromkeys(reversed(found)))][:_MAX_ANCESTORS]

    @property
    def outside_bases(self) -> list[Imported]:
        return [each for each in self.ancestors if isinstance(each, Imported)]

    def lookup(self, name: str, after: "Class | None" = None) -> Any:
        """Returns a member, or else the first outside base, which may have it, or else `UNKNOWN`."""
        start = self.ancestors.index(after) + 1 if after in self.ancestors else 0
        rest = self.ancestors[start:]
        for each in rest:
            if isinstance(each, Class) and name in each.members:
                return each.members[name]
            if isinstance(each, Imported) and name == "__init__":
                return each
        return UNKNOWN


@dataclass(eq=False)
class Instance:
    """An instance of one of the user's classes."""

    of: Class
    place: Place
    attributes: dict[str, Any] = field(default_factory=dict)
    # The task, DAG or task group that it became when the `__init__` of Airflow's class ran.
    built: Any = None
    # The members that were looked up on it.
    used: set[str] = field(default_factory=set)

    def attribute(self, name: str, after: Class | None = None) -> Any:
        """Returns an attribute, or with `after` what `super()` gives in a method of that class."""
        if after is None and name in self.attributes:
            return self.attributes[name]
        self.used.add(name)
        return bind(self.of.lookup(name, after), self, self.of)

    def why_custom(self, kind: str) -> str | None:
        """Returns why an operator that has just been built may not behave as its base `kind` does."""
        others = [base for base in self.of.outside_bases if base.name.rpartition(".")[2] != kind]
        if others:
            return f"{self.of.name} also inherits from {others[0].name}, which was not read"
        methods = [
            name
            for each in self.of.ancestors
            if isinstance(each, Class)
            for name, member in each.members.items()
            if name in _WAITING_METHODS
            or isinstance(member, Function | Descriptor)
            or member == OPAQUE_FUNCTION
        ]
        if own := [name for name in _WAITING_METHODS if name in methods]:
            return f"{self.of.name} has its own {own[0]} method"
        # A method that helps to build the task is harmless. Any other may replace one that the base calls.
        if unused := [name for name in methods if name not in {*self.used, *_HARMLESS_METHODS}]:
            return f"{self.of.name} has its own {unused[0]} method"
        return None


@dataclass(frozen=True, eq=False)
class Partial:
    """The result of `functools.partial` on anything but one of the user's functions, such as an operator."""

    callee: Any
    args: list[Any]
    kwargs: dict[Any, Any]


@dataclass(frozen=True)
class Super:
    """The result of `super()` in a method of the class `after`."""

    instance: Instance
    after: Class


# A function that is not followed, because of its decorator or because it is a generator.
OPAQUE_FUNCTION = Imported("local.decorated")


def bind(member: Any, instance: Instance | None, owner: Class) -> Any:
    """Returns a class's member as it is seen through an instance, or through the class if there is none."""
    match member:
        case Descriptor("staticmethod", function):
            return function
        case Descriptor("classmethod", function):
            return partial(function, [owner], {})
        case Descriptor(_, function):
            return function.run([instance], {}) if instance else UNKNOWN
        case Function() if instance:
            return partial(member, [instance], {})
    return member


def partial(function: Function, given: list[Any], named: dict[Any, Any]) -> Function:
    """Returns the function with some of its arguments filled in."""
    return replace(
        function, node=_NO_SOURCE, run=lambda args, kwargs: function.run([*given, *args], named | kwargs)
    )


# The source of a function no longer describes it once arguments are filled in.
_NO_SOURCE = ast.Lambda(ast.arguments([], [], None, [], [], None, []), ast.Constant(None))


def _outside_base(base: Any) -> Imported:
    return base if isinstance(base, Imported) else Imported("an unknown class")


def _is_harmless(base: Any) -> bool:
    return isinstance(base, Imported) and base.name.rpartition(".")[2] in _HARMLESS_BASES
