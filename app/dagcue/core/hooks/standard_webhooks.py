"""Standard Webhooks, and Svix, which sends the same under headers of its own."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from standardwebhooks import Webhook

from dagcue.core.errors import Unauthenticated
from dagcue.core.event import Incoming
from dagcue.core.hooks.base import Delivery, Format, Proof, Reading, Request
from dagcue.core.hooks.payloads import at, parse, text_at, time_at
from dagcue.core.hooks.signatures import same

TOLERANCE = timedelta(minutes=5)

_SECRET = re.compile(r"(whsec_)?([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?")


def _header(headers: Mapping[str, str], name: str) -> str:
    return headers.get(f"webhook-{name}") or headers.get(f"svix-{name}", "")


def _holds(request: Request, secret: str) -> bool:
    name, seconds, signatures = (_header(request.headers, each) for each in ("id", "timestamp", "signature"))
    if not (name and re.fullmatch("[0-9]{1,11}", seconds)):
        return False
    # The library's `verify` reads this machine's clock, and not the one that all replicas share.
    signed_at = datetime.fromtimestamp(int(seconds), UTC)
    expected = Webhook(secret).sign(name, signed_at, request.raw)
    if not any(same(each, expected) for each in signatures.split()):
        return False
    if abs(request.now - signed_at) > TOLERANCE:
        raise Unauthenticated("webhook-timestamp is over five minutes from now. Check the sender's clock.")
    return True


def _vet(secret: str) -> None:
    if not _SECRET.fullmatch(secret):
        raise ValueError("Must be whsec_ and then base64, as the sender shows it.")


def _greet(request: Request, secret: str) -> dict[str, str] | None:
    """The specification asks for an answer even to an unsigned challenge. It is of no use as a signature."""
    if challenge := request.headers.get("webhook-challenge"):
        return {"webhook-challenge-response": Webhook(secret).endpoint_verification_response(challenge)}
    return None


def _read(delivery: Delivery) -> Reading:
    body = parse(delivery.body)
    event = Incoming(
        text_at(body, "type") or "event",
        _header(delivery.headers, "id"),
        text_at(body, "partition"),
        time_at(body, "timestamp"),
        body if at(body, "data") is None else body["data"],
    )
    return Reading([event])


_ADVICE = "Send webhook-id, webhook-timestamp, and a v1 webhook-signature made with the hook's secret."
FORMAT = Format(Proof(_holds, _ADVICE, _vet), _read, _greet)
