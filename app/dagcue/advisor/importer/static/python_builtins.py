"""Stands in for the few functions of Python's that are commonly given values which are only partly known."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any

from dagcue.advisor.importer.constants import is_plain
from dagcue.advisor.importer.static.containers import WrittenList, deep_copy
from dagcue.advisor.importer.static.objects import Class
from dagcue.advisor.importer.values import UNKNOWN, Imported

_TYPES: dict[str, type] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": bool,
    "dict": dict,
    "datetime.date": date,
    "datetime.datetime": datetime,
    "datetime.timedelta": timedelta,
}
_SEQUENCES = ("list", "tuple", "set")


def _is_instance(value: Any, kinds: Any) -> Any:
    names = [
        kind.name if isinstance(kind, Imported) else ""
        for kind in (kinds if isinstance(kinds, list) else [kinds])
    ]
    if not isinstance(value, (*_TYPES.values(), list, type(None))) or not {*names} <= {*_TYPES, *_SEQUENCES}:
        return UNKNOWN
    if isinstance(value, WrittenList):
        return "list" in names
    if isinstance(value, list):
        return {"list", "tuple"} <= {*names} or (UNKNOWN if {*_SEQUENCES} & {*names} else False)
    return any(isinstance(value, _TYPES[name]) for name in names if name in _TYPES)


def named_tuple(name: str, fields: str | list[Any]) -> Class:
    made = Class(
        name, fields=fields.replace(",", " ").split() if isinstance(fields, str) else list(map(str, fields))
    )
    made.inherit([])
    return made


def _sum(items: Any, start: Any = 0) -> Any:
    """Adds up numbers, or joins lists."""
    return sum(items, start) if len(items) <= 100 and all(map(is_plain, [start, *items])) else UNKNOWN


def _reduce(function: Any, items: Any, start: Any) -> Any:
    """Evaluates `reduce` where it is only another way to write `sum`."""
    return (
        _sum(items, start) if function in (Imported("operator.add"), Imported("operator.iadd")) else UNKNOWN
    )


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "isinstance": _is_instance,
    "set": lambda items: list(dict.fromkeys(items)) if is_plain(items) else UNKNOWN,
    "sum": _sum,
    "functools.reduce": _reduce,
    "copy.copy": lambda value: value.copy(),
    "copy.deepcopy": lambda value: deep_copy(value) if isinstance(value, list | dict) else UNKNOWN,
}
