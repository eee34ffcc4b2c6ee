"""CloudEvents 1.0 over HTTP: binary, structured and batch."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from dagcue.core.errors import Invalid, Unsupported, quoted
from dagcue.core.event import Incoming
from dagcue.core.hooks.base import Delivery, Format, Reading, Request
from dagcue.core.hooks.blobs import with_blob
from dagcue.core.hooks.payloads import content, from_base64, parse, required_text, text_at, time_at
from dagcue.core.hooks.sanitize import joined
from dagcue.core.hooks.signatures import TOKEN

MEDIA_TYPE = "application/cloudevents"
_VERSIONS = ("1.0", "0.3")


def events_of(delivery: Delivery) -> Iterator[Incoming]:
    media_type = delivery.media_type
    if media_type.startswith(MEDIA_TYPE):
        if not media_type.endswith("+json"):
            raise Unsupported(f"{quoted(media_type)} is not supported. Send {MEDIA_TYPE}+json.")
    elif any(name.startswith("ce-") for name in delivery.headers):
        return iter([_binary(delivery)])
    return structured(parse(delivery.body))


def structured(document: Any) -> Iterator[Incoming]:
    """One event, or a batch."""
    if not isinstance(document, list):
        yield _event(document)
        return
    for place, each in enumerate(document):
        try:
            yield _event(each)
        except Invalid as error:
            raise Invalid({place: error.errors}) from None


def _binary(delivery: Delivery) -> Incoming:
    headers, body = delivery.headers, delivery.body
    attributes = {name[3:]: _unescaped(value) for name, value in headers.items() if name.startswith("ce-")}
    data = parse(body) if body.strip() and delivery.media_type.endswith("json") else content(body)
    return _event(attributes | {"data": data, "data_base64": None})


def _unescaped(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] == '"':
        value = re.sub(r"\\(.)", r"\1", value[1:-1])
    return unquote(value)


def _event(event: Any) -> Incoming:
    if text_at(event, "specversion") not in _VERSIONS:
        raise Invalid({"specversion": 'A CloudEvent must have this, as "1.0".'})
    kind, source, name = (required_text(event, each) for each in ("type", "source", "id"))
    data, subject = event.get("data"), text_at(event, "subject")
    if data is None and event.get("data_base64") is not None:
        data = content(from_base64(event["data_base64"], "data_base64"))
    partition = None if event.get("partition") is None else required_text(event, "partition")
    return Incoming(
        kind, joined(source, name), partition, time_at(event, "time"), described(kind, subject, data)
    )


def described(kind: str, subject: str | None, data: Any) -> Any:
    """Expressions see no attribute of an event, so what they need of its subject goes into its data."""
    if subject and (data is None or isinstance(data, dict)):
        return with_blob(kind, subject, {"subject": subject} | (data or {}))
    return data


def greet(request: Request, _: str) -> dict[str, str] | None:
    """Consents to deliveries. It grants nothing, and a sender need not bring its token to it."""
    origin = request.headers.get("webhook-request-origin")
    if request.method != "OPTIONS" or not origin:
        return None
    allowed = origin if re.fullmatch("[!-~]{1,253}", origin) else "*"
    return {"WebHook-Allowed-Origin": allowed, "WebHook-Allowed-Rate": "*"}


FORMAT = Format(TOKEN, lambda delivery: Reading(events_of(delivery)), greet)
