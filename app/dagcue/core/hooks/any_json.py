"""The `json` format, for any other sender. The operator's expressions extract events from the body."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from dagcue.core.conditions.evidence import format_value
from dagcue.core.documents.read import check_storable
from dagcue.core.errors import Invalid
from dagcue.core.event import Incoming
from dagcue.core.expressions.evaluate import Expression, ExpressionError
from dagcue.core.hooks.base import FAILURE, SUCCESS, Delivery, Format, ParsedDelivery
from dagcue.core.hooks.payloads import decode_message, parse_json, text_at, time_at, with_envelope
from dagcue.core.hooks.signatures import TOKEN_AUTH

# The variables that the expressions can read. `data` is the current item: the whole body, unless the body is
# a list or `each` names one.
SCOPE = ("body", "data", "headers")
_PRIVATE_HEADERS = ("authorization", "proxy-authorization", "cookie")
_OUTCOMES = {True: SUCCESS, False: FAILURE}


def _parse_delivery(delivery: Delivery) -> ParsedDelivery:
    expressions = delivery.expressions
    # The wrapper makes an error's field path start with "body".
    body = check_storable({"body": _decode_body(delivery)})["body"]
    headers = {name: value for name, value in delivery.headers.items() if name not in _PRIVATE_HEADERS}
    scope = {"body": body, "data": body, "headers": headers}
    items = body if isinstance(body, list) else [body]
    if "each" in expressions:
        items = _evaluate(expressions, "each", scope)
        if not isinstance(items, list):
            raise Invalid({"each": f"{expressions['each'].text} is {format_value(items)}, not a list."})
    return ParsedDelivery(_to_event(expressions, scope | {"data": item}) for item in items)


def _decode_body(delivery: Delivery) -> Any:
    """Decodes the body as JSON, a form, text or base64, by its media type and content."""
    raw, media_type = delivery.body, delivery.media_type
    is_form = media_type == "application/x-www-form-urlencoded"
    is_json = media_type.endswith("json") and bool(raw.strip())
    # `curl -d` labels any body as a form, JSON included.
    is_mislabelled_json = is_form and raw.lstrip().startswith((b"{", b"["))
    if is_json or is_mislabelled_json:
        return parse_json(raw)
    body = decode_message(raw)
    return dict(parse_qsl(body, keep_blank_values=True)) if is_form and isinstance(body, str) else body


def _to_event(expressions: Mapping[str, Expression], scope: dict[str, Any]) -> Incoming:
    """Builds one event by evaluating the hook's expressions for one item."""
    values = {name: _evaluate(expressions, name, scope) for name in expressions if name != "each"}
    for name in ("type", "id", "partition"):
        if values.get(name) is not None and text_at(values, name) is None:
            raise Invalid({name: f"{expressions[name].text} is {format_value(values[name])}, not text."})
    if not isinstance(values.get("success"), bool | None):
        # Truthiness would mislead: "false" and "FAILED" would be true, and an exit code of 0 false.
        message = f"{expressions['success'].text} is {format_value(values['success'])}, not true or false."
        raise Invalid({"success": f"{message} Compare it with the sender's word for success, with ==."})
    data = scope["data"]
    if "success" in values:
        data = with_envelope(data) | {"outcome": _OUTCOMES.get(values["success"])}
    kind = text_at(values, "type") or "event"
    return Incoming(kind, text_at(values, "id"), text_at(values, "partition"), time_at(values, "time"), data)


def _evaluate(expressions: Mapping[str, Expression], name: str, scope: dict[str, Any]) -> Any:
    """Evaluates the expression of one setting, and reports a failure under that setting's name."""
    try:
        return expressions[name].evaluate(scope)
    except ExpressionError as error:
        raise Invalid({name: str(error)}) from None


FORMAT = Format(TOKEN_AUTH, _parse_delivery)
