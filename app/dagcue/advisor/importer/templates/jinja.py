"""Reads the Jinja templates in a sensor's arguments. It supports the run's dates, `params` and `var`."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.constants import shift_datetime, start_of
from dagcue.advisor.importer.schedules.timing import Run
from dagcue.advisor.importer.values import CallResult, Untranslatable
from dagcue.advisor.importer.variables import Variables
from dagcue.core.errors import quoted
from dagcue.core.time.instant import parse_zone

DS = "%Y-%m-%d"
# The formats of `isoformat()` and `str()` in UTC. The offset is spelled out, since strftime gives no colon.
ISO, STR = "%Y-%m-%dT%H:%M:%S+00:00", "%Y-%m-%d %H:%M:%S+00:00"

_FILTERS = {"ds": DS, "ds_nodash": "%Y%m%d", "ts": ISO, "ts_nodash": "%Y%m%dT%H%M%S"}
_EXPRESSION = re.compile(r"\{\{(.{0,500}?)\}\}", re.DOTALL)
_FORMAT_CODES = re.compile(r"%[YymdHIMSfpzjaAbBuwGVFT%]|%-[mdH]")
_ATTRIBUTES = {"year": "%Y", "month": "%-m", "day": "%-d", "hour": "%-H"}
_PENDULUM = {"YYYY": "%Y", "MM": "%m", "DD": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}


@dataclass(frozen=True)
class Moment:
    """A time that depends on the run. `format` is None until the template turns it into text."""

    time_for: Callable[[Run], datetime]
    format: str | None = None
    zone: str = "UTC"
    # The expression as the DAG wrote it, for messages.
    source: str = ""

    def text(self, run: Run) -> str:
        return self.time_for(run).strftime(self.format or STR)

    def map(self, change: Callable[[datetime], datetime]) -> "Moment":
        """Returns a moment that applies `change` to this one's time."""
        return replace(self, time_for=lambda run: change(self.time_for(run)))

    def with_format(self, format: str) -> "Moment":
        """Returns this moment with a text format. Raises `ValueError` if the format is not supported."""
        if "%" in _FORMAT_CODES.sub("", format) or (format in (ISO, STR) and self.zone != "UTC"):
            raise ValueError(format)
        return replace(self, format=format)


@dataclass(frozen=True)
class Scope:
    """What a template can use besides the run's dates."""

    params: Mapping[Any, Any]
    variables: Variables


def _add_days(moment: Moment, days: int) -> Moment:
    return moment.map(lambda at: at + timedelta(days=days))


_LOGICAL, _END = Moment(lambda run: run.logical), Moment(lambda run: run.interval_end)
_NAMES = {
    **dict.fromkeys(("logical_date", "execution_date", "data_interval_start"), _LOGICAL),
    **dict.fromkeys(("data_interval_end", "next_execution_date"), _END),
    **{name: _LOGICAL.with_format(format) for name, format in _FILTERS.items()},
    **{
        f"{prefix}_{name}": moment.with_format(_FILTERS[name])
        for prefix, moment in (
            ("next", _END),
            ("yesterday", _add_days(_LOGICAL, -1)),
            ("tomorrow", _add_days(_LOGICAL, 1)),
        )
        for name in ("ds", "ds_nodash")
    },
}


def read_template(text: str, scope: Scope, runs: list[Run]) -> list[str | Moment]:
    """Splits a template into alternating text and moments, with text at both ends."""
    if "{%" in text:
        raise Untranslatable("its template has a {% %} block")
    parts: list[str | Moment] = [""]
    for index, piece in enumerate(_EXPRESSION.split(re.sub(r"\{#.{0,2000}?#\}", "", text, flags=re.DOTALL))):
        value = _read_expression(piece.strip(), scope, runs) if index % 2 else piece
        if isinstance(value, Moment):
            parts += [value, ""]
        else:
            parts[-1] = f"{parts[-1]}{value}"
    if any(isinstance(part, str) and "{{" in part for part in parts):
        raise Untranslatable("its template has a {{ that is not closed")
    return parts


def _read_expression(text: str, scope: Scope, runs: list[Run]) -> str | Moment:
    """Evaluates what is between `{{` and `}}`. Raises `Untranslatable` if it is not supported."""
    source = f"{{{{ {text} }}}}"
    try:
        value = _evaluate(ast.parse(text, mode="eval").body, scope)
        if isinstance(value, Moment):
            value = replace(value.with_format(value.format or STR), source=source)
            # Evaluating it for every run here reports an impossible date as untranslatable, instead of
            # letting it crash a later step.
            if all(1970 < value.time_for(run).year < 2200 for run in runs):
                return value
        elif isinstance(value, str | int | float):
            return str(value)
    except (SyntaxError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError, MemoryError):
        pass
    raise Untranslatable(f"a rule has no equivalent of {quoted(source)}", Cause.UNKNOWN_VALUE)


def _evaluate(node: ast.expr, scope: Scope) -> Any:
    """Evaluates a Jinja expression that was parsed as Python, so a filter appears as the `|` operator."""
    match node:
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return ast.literal_eval(node)
        case ast.Name(name) | ast.Attribute(ast.Name("dag_run"), name):
            return _NAMES[name]
        case ast.Attribute(ast.Name("params"), key) | ast.Subscript(ast.Name("params"), ast.Constant(key)):
            return _param_default(scope.params[key])
        case ast.Attribute(ast.Attribute(ast.Name("var"), "json" | "value" as kind), name):
            return scope.variables.value(name, as_json=kind == "json")
        case ast.Attribute(owner, name):
            value = _evaluate(owner, scope)
            if isinstance(value, dict):
                return value[name]
            return _require_moment(value).with_format(_ATTRIBUTES[name])
        case ast.BinOp(left, ast.BitOr(), ast.Name(name)):
            return _require_moment(_evaluate(left, scope)).with_format(_FILTERS[name])
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            delta = _evaluate(right, scope) * (1 if isinstance(sign, ast.Add) else -1)
            return _require_moment(_evaluate(left, scope)).map(lambda at: at + delta)
        case ast.Call(ast.Attribute(owner, name), given, keywords):
            args = [_evaluate(each, scope) for each in given]
            kwargs = {str(each.arg): _evaluate(each.value, scope) for each in keywords}
            if isinstance(owner, ast.Name) and owner.id == "macros":
                return _call_macro(name, args, kwargs)
            return _call_method(_require_moment(_evaluate(owner, scope)), name, args, kwargs)
    raise ValueError(node)


def _param_default(param: Any) -> Any:
    """Returns the default value of a `Param`, or a plain parameter as it is."""
    if isinstance(param, CallResult) and param.kind == "Param":
        return param.args[0] if param.args else param.kwargs["default"]
    return param


def _require_moment(value: Any) -> Moment:
    """Returns the value if it is a moment that is not yet text. Otherwise raises `TypeError`."""
    if not isinstance(value, Moment) or value.format:
        raise TypeError(value)
    return value


def _call_macro(name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Evaluates `macros.timedelta`, `macros.ds_add` or `macros.ds_format`."""
    match name, [*args, *kwargs.values()]:
        case "timedelta", _:
            return timedelta(*args, **kwargs)
        case "ds_add", [Moment() as moment, int(days)] if moment.format == DS:
            return _add_days(moment, days)
        case "ds_format", [Moment() as moment, str(input_format), str(format)] if (
            moment.format == input_format
        ):
            # Formatting and parsing again drops whatever the input format does not show.
            parsed = moment.map(
                lambda at: datetime.strptime(at.strftime(input_format), input_format).replace(tzinfo=UTC)
            )
            return parsed.with_format(format)
    raise ValueError(name)


def _call_method(moment: Moment, name: str, args: list[Any], kwargs: dict[str, Any]) -> Moment:
    """Evaluates a datetime or pendulum method on a moment."""
    match name, args:
        case "strftime", [str(format)]:
            return moment.with_format(format)
        case "format", [str(pattern)]:
            return moment.with_format(re.sub(r"([A-Za-z])\1*", lambda code: _PENDULUM[code[0]], pattern))
        case "date" | "to_date_string" | "isoformat", []:
            return moment.with_format(ISO if name == "isoformat" else DS)
        case "add" | "subtract", []:
            return moment.map(lambda at: shift_datetime(at, 1 if name == "add" else -1, **kwargs))
        case "replace", [] if "tzinfo" not in kwargs:
            return moment.map(lambda at: at.replace(**kwargs))
        case "start_of", [str(unit)]:
            return moment.map(lambda at: start_of(at, unit))
        case "in_timezone" | "in_tz", [str(zone_name)]:
            zone = parse_zone(zone_name)
            return replace(moment.map(lambda at: at.astimezone(zone)), zone=zone.key)
    raise ValueError(name)
