"""Any other sender. The operator's expressions say what its body means."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from dagcue.core.conditions.evidence import format_value
from dagcue.core.documents.read import storable
from dagcue.core.errors import Invalid
from dagcue.core.event import Incoming
from dagcue.core.expressions.evaluate import Expression, ExpressionError
from dagcue.core.hooks.base import FAILURE, SUCCESS, Delivery, Format, Reading
from dagcue.core.hooks.payloads import content, parse, text_at, time_at, with_envelope
from dagcue.core.hooks.signatures import TOKEN

# `data` is the item at hand: the body, unless that is a list or `each` names one.
SCOPE = ("body", "data", "headers")
_PRIVATE_HEADERS = ("authorization", "proxy-authorization", "cookie")


def _read(delivery: Delivery) -> Reading:
    body, expressions = storable({"body": _body(delivery)})["body"], delivery.expressions
    headers = {name: value for name, value in delivery.headers.items() if name not in _PRIVATE_HEADERS}
    scope = {"body": body, "data": body, "headers": headers}
    items = body if isinstance(body, list) else [body]
    if "each" in expressions and not isinstance(items := _value(expressions, "each", scope), list):
        raise Invalid({"each": f"{expressions['each'].text} is {format_value(items)}, not a list."})
    return Reading(_event(expressions, scope | {"data": item}) for item in items)


def _body(delivery: Delivery) -> Any:
    raw, media_type = delivery.body, delivery.media_type
    is_form = media_type == "application/x-www-form-urlencoded"
    # curl calls JSON a form, too.
    if (raw.strip() and media_type.endswith("json")) or (is_form and raw.lstrip().startswith((b"{", b"["))):
        return parse(raw)
    body = content(raw)
    return dict(parse_qsl(body, keep_blank_values=True)) if is_form and isinstance(body, str) else body


def _event(expressions: Mapping[str, Expression], scope: dict[str, Any]) -> Incoming:
    given = {name: _value(expressions, name, scope) for name in expressions if name != "each"}
    for name in ("type", "id", "partition"):
        if given.get(name) is not None and text_at(given, name) is None:
            raise Invalid({name: f"{expressions[name].text} is {format_value(given[name])}, not text."})
    if not isinstance(given.get("success"), bool | None):
        # Any text would pass for true, "false" and "FAILED" too, and an exit code of 0 for false.
        said = f"{expressions['success'].text} is {format_value(given['success'])}, not true or false."
        raise Invalid({"success": f"{said} Compare it with the sender's word for success, with ==."})
    data = scope["data"]
    if "success" in given:
        outcome = None if given["success"] is None else SUCCESS if given["success"] else FAILURE
        data = with_envelope(data) | {"outcome": outcome}
    kind = text_at(given, "type") or "event"
    return Incoming(kind, text_at(given, "id"), text_at(given, "partition"), time_at(given, "time"), data)


def _value(expressions: Mapping[str, Expression], name: str, scope: dict[str, Any]) -> Any:
    try:
        return expressions[name].evaluate(scope)
    except ExpressionError as error:
        raise Invalid({name: str(error)}) from None


FORMAT = Format(TOKEN, _read)
