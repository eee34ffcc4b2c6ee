"""Parses Standard Webhooks, and Svix's webhooks, which differ only in the names of their headers."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from standardwebhooks import Webhook

from dagcue.core.errors import Unauthenticated
from dagcue.core.event import Incoming
from dagcue.core.hooks.base import AuthScheme, Delivery, Format, ParsedDelivery, Request
from dagcue.core.hooks.payloads import parse_json, text_at, time_at, value_at
from dagcue.core.hooks.signatures import equal_in_constant_time

TOLERANCE = timedelta(minutes=5)

_SECRET = re.compile(r"(whsec_)?([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?")


def _header(headers: Mapping[str, str], name: str) -> str:
    return headers.get(f"webhook-{name}") or headers.get(f"svix-{name}", "")


def _verify(request: Request, secret: str) -> bool:
    """Returns whether the signature is valid. Raises if it is, but its timestamp is too far from now."""
    message_id, seconds, signatures = (
        _header(request.headers, each) for each in ("id", "timestamp", "signature")
    )
    if not (message_id and re.fullmatch("[0-9]{1,11}", seconds)):
        return False
    # The library's `verify` is not used, because it reads this machine's clock and not the database's, which
    # all replicas share.
    signed_at = datetime.fromtimestamp(int(seconds), UTC)
    expected = Webhook(secret).sign(message_id, signed_at, request.raw)
    if not any(equal_in_constant_time(each, expected) for each in signatures.split()):
        return False
    if abs(request.now - signed_at) > TOLERANCE:
        raise Unauthenticated("webhook-timestamp is over five minutes from now. Check the sender's clock.")
    return True


def _validate_secret(secret: str) -> None:
    if not _SECRET.fullmatch(secret):
        raise ValueError("Must be whsec_ and then base64, as the sender shows it.")


def _answer_challenge(request: Request, secret: str) -> dict[str, str] | None:
    """Answers a challenge, even an unsigned one, as the specification asks.

    The answer cannot be used as a signature.
    """
    if challenge := request.headers.get("webhook-challenge"):
        return {"webhook-challenge-response": Webhook(secret).endpoint_verification_response(challenge)}
    return None


def _parse_delivery(delivery: Delivery) -> ParsedDelivery:
    body = parse_json(delivery.body)
    event = Incoming(
        text_at(body, "type") or "event",
        _header(delivery.headers, "id"),
        text_at(body, "partition"),
        time_at(body, "timestamp"),
        body if value_at(body, "data") is None else body["data"],
    )
    return ParsedDelivery([event])


_AUTH_ERROR = "Send webhook-id, webhook-timestamp, and a v1 webhook-signature made with the hook's secret."
FORMAT = Format(AuthScheme(_verify, _AUTH_ERROR, _validate_secret), _parse_delivery, _answer_challenge)
