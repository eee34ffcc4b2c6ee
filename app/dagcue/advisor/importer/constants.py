"""Evaluates a few harmless operations on text, numbers, lists and dates while a DAG file is read.

Only the functions listed here are ever called, and only on values of bounded size. Any other operation gives
`UNKNOWN`.
"""

import ast
import operator
import posixpath
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from pathlib import PurePosixPath
from typing import Any

from dagcue.advisor.importer.values import INCOMPLETE, UNKNOWN, CallResult, Imported
from dagcue.core.time.instant import parse_zone

MAX_TEXT = 50_000
MAX_ITEMS = 1000

_SCALARS = (str, int, float, type(None), date, time, timedelta, tzinfo, PurePosixPath)
# A format width that could fill the memory.
_HUGE_WIDTH = re.compile(r"\d{4}|\*")


def _zone(zone: Any) -> Any:
    return parse_zone(zone) if isinstance(zone, str) else zone


def _pendulum_datetime(*args: Any, tz: Any = UTC, **parts: Any) -> datetime:
    named = {"tzinfo": _zone(tz), **parts}
    return datetime(*args, **named)  # noqa: DTZ001


def _pendulum_parse(text: str, tz: Any = UTC) -> datetime:
    parsed = datetime.fromisoformat(text)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=_zone(tz))


def shift_datetime(moment: datetime, sign: int, weeks: int = 0, days: int = 0, **time_units: int) -> datetime:
    """Adds or subtracts time as pendulum does: days by the calendar, and smaller units as elapsed time."""
    dated = moment + sign * timedelta(weeks=weeks, days=days)
    return (dated.astimezone(UTC) + sign * timedelta(**time_units)).astimezone(moment.tzinfo)


def start_of(moment: datetime, unit: str) -> datetime:
    """Truncates a datetime as pendulum does, whose weeks start on Monday."""
    if unit == "week":
        return start_of(moment - timedelta(days=moment.weekday()), "day")
    lowest = {"month": 1, "day": 1, "hour": 0, "minute": 0, "second": 0, "microsecond": 0}
    smaller = list(lowest)[["year", *lowest].index(unit) :]
    parts: dict[str, Any] = {name: lowest[name] for name in smaller}
    return moment.replace(**parts)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "datetime.datetime": datetime,
    "datetime.datetime.fromisoformat": datetime.fromisoformat,
    "datetime.datetime.strptime": datetime.strptime,
    "datetime.time": time,
    "datetime.timedelta": timedelta,
    "pendulum.time": time,
    "datetime.timezone": timezone,
    "pendulum.datetime": _pendulum_datetime,
    "pendulum.parse": _pendulum_parse,
    "pendulum.duration": timedelta,
    "airflow.utils.timezone.datetime": datetime,
    "airflow.sdk.timezone.datetime": datetime,
    **dict.fromkeys(("pendulum.timezone", "pendulum.tz.timezone", "zoneinfo.ZoneInfo"), parse_zone),
    **dict.fromkeys(("pytz.timezone", "dateutil.tz.gettz"), parse_zone),
    "os.path.join": posixpath.join,
    "os.path.basename": posixpath.basename,
    "os.path.splitext": posixpath.splitext,
    "pathlib.Path": PurePosixPath,
    "textwrap.dedent": lambda text: text,
    "str": str,
    "int": int,
    "range": lambda *bounds: list(range(*bounds)[: MAX_ITEMS + 1]),
    "sorted": sorted,
}
# These functions only rearrange their arguments, so the arguments need not be plain values.
_REARRANGING: dict[str, Callable[..., Any]] = {
    "dict": dict,
    "list": list,
    "tuple": list,
    "len": len,
    "enumerate": lambda *args, **named: list(enumerate(*args, **named)),
    "zip": lambda *lists: list(zip(*lists, strict=False)),
}
_UTC = ("datetime.UTC", "datetime.timezone.utc", "pendulum.UTC", "pytz.UTC", "pytz.utc")
_TEXT_METHODS = ("lower", "upper", "strip", "lstrip", "rstrip", "split", "startswith", "endswith")
_DATE_METHODS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("replace", "set"), datetime.replace),
    "start_of": start_of,
    "at": lambda moment, *args, **parts: datetime.combine(moment, time(*args, **parts), moment.tzinfo),
    "weekday": datetime.weekday,
    "isoweekday": datetime.isoweekday,
    "add": lambda moment, **by: shift_datetime(moment, 1, **by),
    "subtract": lambda moment, **by: shift_datetime(moment, -1, **by),
    "astimezone": lambda moment, zone: moment.astimezone(zone),
    **dict.fromkeys(("in_timezone", "in_tz"), lambda moment, zone: moment.astimezone(_zone(zone))),
}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
}


def is_plain(value: Any) -> bool:
    """Returns whether the value is a scalar, or a list or fully known mapping of scalars."""
    if isinstance(value, dict):
        return INCOMPLETE not in value and all(isinstance(item, _SCALARS) for item in value.values())
    return all(isinstance(item, _SCALARS) for item in (value if isinstance(value, list | tuple) else [value]))


def call_or_unknown(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls the function. Returns `UNKNOWN` if it rejects its arguments or its result is too large."""
    try:
        result = function(*args, **kwargs)
    except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
        return UNKNOWN
    if isinstance(result, str | list | tuple | dict):
        return result if len(result) <= (MAX_TEXT if isinstance(result, str) else MAX_ITEMS) else UNKNOWN
    return UNKNOWN if isinstance(result, int) and abs(result) > 10**18 else result


def imported_value(name: str) -> Any:
    """Returns the value of an imported name: UTC for the names of that zone, or else an `Imported`."""
    return UTC if name in _UTC or name.endswith(".timezone.utc") else Imported(name)


def attribute(owner: Any, name: str) -> Any:
    """Returns one of a few plain attributes of a datetime or a path, or else `UNKNOWN`."""
    if isinstance(owner, datetime) and name in ("year", "month", "day", "hour", "minute"):
        return getattr(owner, name)
    if isinstance(owner, PurePosixPath) and name in ("stem", "name"):
        return getattr(owner, name)
    return UNKNOWN


def is_function(name: str) -> bool:
    """Returns whether `call_function` can evaluate the function with this name."""
    return name in _FUNCTIONS or name in _REARRANGING


def call_function(name: str, args: list[Any], kwargs: dict[Any, Any]) -> Any:
    if INCOMPLETE in kwargs:
        return {**kwargs} if name == "dict" else UNKNOWN
    if name in _REARRANGING:
        return call_or_unknown(_REARRANGING[name], *args, **kwargs)
    return call_or_unknown(_FUNCTIONS[name], *args, **kwargs) if _are_small(args, kwargs) else UNKNOWN


def _are_small(args: list[Any], kwargs: dict[Any, Any]) -> bool:
    """Returns whether the arguments are all plain, and small enough to compute with."""
    given = [*args, *kwargs.values()]
    return INCOMPLETE not in kwargs and all(map(is_plain, given)) and sum(map(_size, given)) <= 2 * MAX_TEXT


def _size(value: Any) -> int:
    """Estimates a value's size, counting each character of text and 1 for any other scalar."""
    if isinstance(value, dict):
        value = list(value.values())
    items = value if isinstance(value, list | tuple) else [value]
    return sum(len(str(item)) if isinstance(item, str | PurePosixPath) else 1 for item in items)


def call_method(owner: Any, name: str, args: list[Any], kwargs: dict[Any, Any]) -> Any:
    """Evaluates a method that does not modify its object. Returns `UNKNOWN` for one that is not supported."""
    if isinstance(owner, dict):
        return call_or_unknown(_call_dict_method, owner, name, args)
    if isinstance(owner, list) and name == "copy":
        return list(owner)
    if not _are_small(args, kwargs):
        return UNKNOWN
    if isinstance(owner, datetime) and name in _DATE_METHODS:
        return call_or_unknown(_DATE_METHODS[name], owner, *args, **kwargs)
    if isinstance(owner, timedelta) and name == "total_seconds":
        return owner.total_seconds()
    if isinstance(owner, str) and (name in _TEXT_METHODS or _is_safe_text_call(owner, name, args, kwargs)):
        return call_or_unknown(getattr(owner, name), *args, **kwargs)
    return UNKNOWN


def _call_dict_method(owner: dict[Any, Any], name: str, args: list[Any]) -> Any:
    if name == "copy":
        return dict(owner)
    if name == "get" and (INCOMPLETE not in owner or args[0] in owner) and is_plain(args[0]):
        return owner.get(*args)
    if name in ("items", "keys", "values") and INCOMPLETE not in owner:
        return list(getattr(owner, name)())
    return UNKNOWN


def _is_safe_text_call(text: str, name: str, args: list[Any], kwargs: dict[Any, Any]) -> bool:
    """Returns whether this is a `join`, `replace` or `format` that is safe and has a bounded result."""
    if len(text) * sum(map(_size, [*args, *kwargs.values()])) > 200 * MAX_TEXT:
        return False
    # A field such as {0.attribute} or {:1000000000} could reach into objects, or fill the memory.
    plain_fields = not re.search(r"[{}]", re.sub(r"\{\{|\}\}|\{\w*(:0?\d?d?)?\}", "", text))
    return name in ("join", "replace") or (name == "format" and plain_fields)


def format_field(value: Any, spec: Any) -> Any:
    """Evaluates one field of an f-string."""
    fits = isinstance(spec, str) and not _HUGE_WIDTH.search(spec) and isinstance(value, _SCALARS)
    return call_or_unknown(format, value, spec) if fits else UNKNOWN


def _combine_sets(op: ast.AST, left: list[Any], right: list[Any]) -> Any:
    """Returns the union or the difference of two sets, which are read as lists."""
    removed = set() if isinstance(op, ast.BitOr) else set(right)
    return call_or_unknown(list, dict.fromkeys(each for each in left + right if each not in removed))


def _is_asset(value: Any) -> bool:
    return isinstance(value, CallResult) and bool(re.match(r"airflow\..*(Asset|Dataset)", value.name))


def apply_operator(op: ast.AST, left: Any, right: Any) -> Any:
    """Evaluates a binary operator or a comparison, unless its result could be huge."""
    if isinstance(op, ast.BitOr) and isinstance(left, dict):
        return left | (right if isinstance(right, dict) else {INCOMPLETE: True})
    if isinstance(op, ast.BitAnd | ast.BitOr) and _is_asset(left):
        return CallResult(
            "airflow.AssetAll" if isinstance(op, ast.BitAnd) else "airflow.AssetAny", [left, right], {}
        )
    if isinstance(op, ast.Add) and isinstance(left, list) and isinstance(right, list):
        return call_or_unknown(operator.add, left, right)
    if isinstance(op, ast.BitOr | ast.Sub) and isinstance(left, list) and isinstance(right, list):
        return _combine_sets(op, left, right) if _are_small([left, right], {}) else UNKNOWN
    if type(op) not in _OPERATORS or not _are_small([left, right], {}):
        return UNKNOWN
    if isinstance(op, ast.Mult) and any(isinstance(side, str | list | tuple) for side in (left, right)):
        return UNKNOWN
    if isinstance(op, ast.Mod) and isinstance(left, str):
        if "%" in re.sub(r"%%|%(\(\w+\))?0?\d?[sd]", "", left) or not _is_safe_text_call(
            left, "join", [right], {}
        ):
            return UNKNOWN
        right = tuple(right) if isinstance(right, list) else right
    return call_or_unknown(_OPERATORS[type(op)], left, right)
