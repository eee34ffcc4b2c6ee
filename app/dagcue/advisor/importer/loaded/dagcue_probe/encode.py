"""Turns Python values into JSON. Anything but a scalar or a list becomes an object with one key, its type."""

from __future__ import annotations

import datetime
import functools
import inspect
import os
import re
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

from .lookup import is_airflows
from .secrets import Secrets

UNKNOWN = object()

_UNKNOWN = {"unknown": None}
_MAX_TEXT, _MAX_ITEMS, _MAX_DEPTH = 50_000, 1000, 8
# The number of values in one argument, which may contain itself many times over.
_MAX_VALUES = 20_000
_SCHEDULE_CLASS = re.compile(r"Timetable$|Schedule$|Asset|Dataset")
# The attributes in which timetables and assets keep an argument under another name.
_STORED_AS = {
    "cron": "expression",
    "assets": "asset_condition",
    "datasets": "dataset_condition",
}


class Encoder:
    """Encodes values, leaving out any that holds a secret or is too large."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._hidden: set[str] = set()
        self._remaining = 0
        self._with_functions = False

    @property
    def hidden(self) -> int:
        return len(self._hidden)

    def arguments(self, args: dict[str, Any], with_functions: bool = False) -> dict[str, Any]:
        """Encodes each argument. Callbacks are never translated, so their code is not described."""
        return {name: self.value(args[name], with_functions and not name.startswith("on_")) for name in args}

    def value(self, value: Any, with_functions: bool = False) -> Any:
        self._remaining, self._with_functions = _MAX_VALUES, with_functions
        try:
            return self._encode(value, 0)
        except Exception:
            # The user's own objects may raise anything when they are looked at.
            return _UNKNOWN

    def _encode(self, value: Any, depth: int) -> Any:
        self._remaining -= 1
        if depth > _MAX_DEPTH or self._remaining < 0:
            return _UNKNOWN
        if isinstance(value, Enum):
            return self._encode(value.value, depth + 1)
        if value is None or isinstance(value, (str, int, float, PurePath)):
            return self._scalar(str(value) if isinstance(value, PurePath) else value)
        if isinstance(value, (datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo)):
            return _time(value)
        if isinstance(value, (list, tuple, set, frozenset, Mapping)):
            return self._container(value, depth + 1) if len(value) <= _MAX_ITEMS else _UNKNOWN
        return self._object(value, depth + 1)

    def _scalar(self, value: Any) -> Any:
        if self._secrets.are_in(value):
            self._hidden.add(str(value))
            return _UNKNOWN
        is_huge = len(value) > _MAX_TEXT if isinstance(value, str) else abs(value or 0) > 10**18
        return _UNKNOWN if is_huge else value

    def _container(self, value: Any, depth: int) -> Any:
        if type(value).__name__ == "ParamsDict":
            value = value.dump()
        if isinstance(value, Mapping):
            return {"dict": [[self._encode(each, depth) for each in pair] for pair in value.items()]}
        items = sorted(value, key=str) if isinstance(value, (set, frozenset)) else value
        return [self._encode(item, depth) for item in items]

    def _object(self, value: Any, depth: int) -> Any:
        if isinstance(value, functools.partial):
            return {"partial": self._encode([value.func, value.args, value.keywords], depth)}
        if isinstance(value, FunctionType) and not _is_library(value):
            return self._function(value, depth) if self._with_functions else _UNKNOWN
        if inspect.ismodule(value):
            return {"name": value.__name__}
        if inspect.isclass(value) or inspect.isroutine(value):
            # Pendulum's functions are known by the package's name, whichever of its modules has them.
            module = re.sub(r"^pendulum\..*", "pendulum", value.__module__ or "")
            return {"name": f"{module}.{value.__qualname__}".removeprefix("builtins.")}
        if _SCHEDULE_CLASS.search(type(value).__name__) or type(value).__name__ == "relativedelta":
            return self._schedule(value, depth)
        return _UNKNOWN

    def _schedule(self, value: Any, depth: int) -> Any:
        """Encodes a timetable or an asset as the call that would build it."""
        kind = type(value)
        if not is_airflows(kind):
            shadows_base = kind.__name__ in [each.__name__ for each in kind.__mro__[1:]]
            return {"call": [f"local.{'Custom' if shadows_base else ''}{kind.__name__}", [], {"dict": []}]}
        args, kwargs = _call_of(value)
        return {"call": [f"{kind.__module__}.{kind.__name__}", *self._encode([args, kwargs], depth - 1)]}

    def _function(self, function: FunctionType, depth: int) -> Any:
        """Encodes where a function's source is, with the values of its defaults and of the names it uses."""
        code = function.__code__
        names = set(_names_used(code))
        scope = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for index, name in enumerate(code.co_freevars):
            with suppress(ValueError):
                scope[name] = (function.__closure__ or ())[index].cell_contents
        positional, defaults = code.co_varnames[: code.co_argcount], function.__defaults__ or ()
        given = {
            name: defaults[index] for index, name in enumerate(positional[len(positional) - len(defaults) :])
        }
        described = {
            "file": code.co_filename,
            "line": code.co_firstlineno,
            "name": code.co_name,
            "positions": _positions(code),
            "defaults": self._encode(given | (function.__kwdefaults__ or {}), depth - 1),
            "scope": {name: self._in_scope(value, names, depth) for name, value in scope.items()},
        }
        return {"function": described}

    def _in_scope(self, value: Any, names: set[str], depth: int) -> Any:
        """Encodes a value that a function uses. Of the user's own module, only the names used are kept."""
        if not inspect.ismodule(value) or _is_library(value) or depth > _MAX_DEPTH:
            return self._encode(value, depth)
        used = {
            name: self._in_scope(each, names, depth + 2)
            for name, each in vars(value).items()
            if name in names
        }
        return {"module": [value.__name__, used]}


def _call_of(value: Any) -> tuple[list[Any], dict[str, Any]]:
    """Returns the arguments that would build a timetable or an asset again."""
    if type(value).__name__ == "MultipleCronTriggerTimetable":
        # It keeps a timetable for each cron, and those differ in nothing else.
        parts = [_call_of(each)[1] for each in _stored(value, "timetables")]
        return [each.pop("cron") for each in parts], parts[0]
    args, kwargs = [], {}
    for name, parameter in inspect.signature(type(value)).parameters.items():
        found = _stored(value, name)
        if parameter.kind is parameter.VAR_POSITIONAL:
            args = [UNKNOWN] if found is UNKNOWN else list(found)
        elif parameter.kind is not parameter.VAR_KEYWORD and found != parameter.default:
            kwargs[name] = found
    return args, kwargs


def _stored(value: Any, argument: str) -> Any:
    """Returns the attribute in which an object keeps one of its arguments, or `UNKNOWN`."""
    names = (prefix + each for each in (argument, _STORED_AS.get(argument, argument)) for prefix in ("", "_"))
    return next((getattr(value, each) for each in names if hasattr(value, each)), UNKNOWN)


def _names_used(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_used(constant)


def _positions(code: CodeType) -> list[tuple[int, int]]:
    """Returns the line and column of each of a function's instructions. Python 3.11 was the first to tell."""
    spans = code.co_positions() if hasattr(code, "co_positions") else []
    return sorted({(line, start) for line, _, start, end in spans if line and start is not None and end})


def _is_library(value: Any) -> bool:
    """Returns whether a function or a module is part of Python or of an installed package."""
    if inspect.ismodule(value):
        file = vars(value).get("__file__") or next(iter(getattr(value, "__path__", [])), "<built-in>")
    else:
        file = value.__code__.co_filename
    is_installed = "site-packages" in file or "dist-packages" in file
    return is_installed or file.startswith(("<", sysconfig.get_path("stdlib") + os.sep))


def _time(value: Any) -> Any:
    if isinstance(value, datetime.timedelta):
        # Pendulum counts a month as 30 days in `total_seconds`, but adds it by the calendar.
        has_months = getattr(value, "months", 0) or getattr(value, "years", 0)
        return _UNKNOWN if has_months else {"timedelta": value.total_seconds()}
    if isinstance(value, datetime.tzinfo):
        names = (getattr(value, each, None) for each in ("key", "zone", "name"))
        offset = value.utcoffset(None)
        return {"zone": [next(filter(None, names), None), None if offset is None else offset.total_seconds()]}
    if not isinstance(value, (datetime.datetime, datetime.time)):
        return {"date": value.isoformat()}
    kind = "datetime" if isinstance(value, datetime.datetime) else "time"
    return {kind: [value.replace(tzinfo=None).isoformat(), value.tzinfo and _time(value.tzinfo)]}
