"""Reads the Jinja in a sensor's arguments: dates of the run, and `params`."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from dagcue.advisor.importer.constants import moved
from dagcue.advisor.importer.layout import Run
from dagcue.advisor.importer.values import Made, Untranslatable
from dagcue.core.errors import quoted
from dagcue.core.time.instant import parse_zone

DS = "%Y-%m-%d"
# Python's own two ways to write an instant, whose offset has a colon that strftime cannot give.
ISO, STR = "%Y-%m-%dT%H:%M:%S+00:00", "%Y-%m-%d %H:%M:%S+00:00"

_FILTERS = {"ds": DS, "ds_nodash": "%Y%m%d", "ts": ISO, "ts_nodash": "%Y%m%dT%H%M%S"}
_EXPRESSION = re.compile(r"\{\{(.{0,500}?)\}\}", re.DOTALL)
_FORMAT_CODES = re.compile(r"%[YymdHIMSfpzjaAbBuwGVFT%]")
_PENDULUM = {"YYYY": "%Y", "MM": "%m", "DD": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}


@dataclass(frozen=True)
class Moment:
    """A time that depends on the run. With no `format` it has not been made into text yet."""

    of: Callable[[Run], datetime]
    format: str | None = None
    zone: str = "UTC"
    # As the DAG wrote it.
    source: str = ""

    def text(self, run: Run) -> str:
        return self.of(run).strftime(self.format or STR)

    def then(self, change: Callable[[datetime], datetime]) -> "Moment":
        return replace(self, of=lambda run: change(self.of(run)))

    def written(self, format: str) -> "Moment":
        if "%" in _FORMAT_CODES.sub("", format) or (format in (ISO, STR) and self.zone != "UTC"):
            raise ValueError(format)
        return replace(self, format=format)


def _days_on(moment: Moment, days: int) -> Moment:
    return moment.then(lambda at: at + timedelta(days=days))


_LOGICAL, _END = Moment(lambda run: run.logical), Moment(lambda run: run.tick)
_NAMES = {
    **dict.fromkeys(("logical_date", "execution_date", "data_interval_start"), _LOGICAL),
    **dict.fromkeys(("data_interval_end", "next_execution_date"), _END),
    **{name: _LOGICAL.written(format) for name, format in _FILTERS.items()},
    **{
        f"{prefix}_{name}": moment.written(_FILTERS[name])
        for prefix, moment in (
            ("next", _END),
            ("yesterday", _days_on(_LOGICAL, -1)),
            ("tomorrow", _days_on(_LOGICAL, 1)),
        )
        for name in ("ds", "ds_nodash")
    },
}


def read_template(text: str, params: Mapping[Any, Any], runs: list[Run]) -> list[str | Moment]:
    """Text and moments in turn, with text at both ends."""
    if "{%" in text:
        raise Untranslatable("its template has a {% %} block")
    parts: list[str | Moment] = [""]
    for index, piece in enumerate(_EXPRESSION.split(re.sub(r"\{#.{0,2000}?#\}", "", text, flags=re.DOTALL))):
        value = _expression(piece.strip(), params, runs) if index % 2 else piece
        if isinstance(value, Moment):
            parts += [value, ""]
        else:
            parts[-1] = f"{parts[-1]}{value}"
    if any(isinstance(part, str) and "{{" in part for part in parts):
        raise Untranslatable("its template has a {{ that is not closed")
    return parts


def _expression(text: str, params: Mapping[Any, Any], runs: list[Run]) -> str | Moment:
    source = f"{{{{ {text} }}}}"
    try:
        value = _value(ast.parse(text, mode="eval").body, params)
        if isinstance(value, Moment):
            value = replace(value.written(value.format or STR), source=source)
            # Tried here, so that a date which does not exist is this template's fault and no crash.
            if all(1970 < value.of(run).year < 2200 for run in runs):
                return value
        elif isinstance(value, str | int | float):
            return str(value)
    except (SyntaxError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError, MemoryError):
        pass
    raise Untranslatable(f"a rule has nothing for {quoted(source)}")


def _value(node: ast.expr, params: Mapping[Any, Any]) -> Any:
    match node:
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return ast.literal_eval(node)
        case ast.Name(name) | ast.Attribute(ast.Name("dag_run"), name):
            return _NAMES[name]
        case ast.Attribute(ast.Name("params"), key) | ast.Subscript(ast.Name("params"), ast.Constant(key)):
            return _default(params[key])
        case ast.Attribute(owner, "year"):
            return _instant(_value(owner, params)).written("%Y")
        case ast.BinOp(left, ast.BitOr(), ast.Name(name)):
            return _instant(_value(left, params)).written(_FILTERS[name])
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            by = _value(right, params) * (1 if isinstance(sign, ast.Add) else -1)
            return _instant(_value(left, params)).then(lambda at: at + by)
        case ast.Call(ast.Attribute(owner, name), given, keywords):
            args = [_value(each, params) for each in given]
            kwargs = {str(each.arg): _value(each.value, params) for each in keywords}
            if isinstance(owner, ast.Name) and owner.id == "macros":
                return _macro(name, args, kwargs)
            return _method(_instant(_value(owner, params)), name, args, kwargs)
    raise ValueError(node)


def _default(param: Any) -> Any:
    if isinstance(param, Made) and param.kind == "Param":
        return param.args[0] if param.args else param.kwargs["default"]
    return param


def _instant(value: Any) -> Moment:
    if not isinstance(value, Moment) or value.format:
        raise TypeError(value)
    return value


def _macro(name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    match name, [*args, *kwargs.values()]:
        case "timedelta", _:
            return timedelta(*args, **kwargs)
        case "ds_add", [Moment() as moment, int(days)] if moment.format == DS:
            return _days_on(moment, days)
        case "ds_format", [Moment() as moment, str(was), str(format)] if moment.format == was:
            # Through text and back, which drops whatever `was` does not show.
            parsed = moment.then(lambda at: datetime.strptime(at.strftime(was), was).replace(tzinfo=UTC))
            return parsed.written(format)
    raise ValueError(name)


def _method(moment: Moment, name: str, args: list[Any], kwargs: dict[str, Any]) -> Moment:
    match name, args:
        case "strftime", [str(format)]:
            return moment.written(format)
        case "format", [str(tokens)]:
            return moment.written(re.sub(r"([A-Za-z])\1*", lambda token: _PENDULUM[token[0]], tokens))
        case "date" | "to_date_string" | "isoformat", []:
            return moment.written(ISO if name == "isoformat" else DS)
        case "add" | "subtract", []:
            return moment.then(lambda at: moved(at, 1 if name == "add" else -1, **kwargs))
        case "in_timezone" | "in_tz", [str(named)]:
            zone = parse_zone(named)
            return replace(moment.then(lambda at: at.astimezone(zone)), zone=zone.key)
    raise ValueError(name)
