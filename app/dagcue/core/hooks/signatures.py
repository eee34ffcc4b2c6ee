"""The authentication schemes that several senders share. Each compares in constant time."""

import hashlib
import hmac
import re

from dagcue.core.hooks.base import AuthScheme, Request


def equal_in_constant_time(offered: str, expected: str) -> bool:
    # Compare hashes, so that the timing does not reveal even the length.
    digests = [hashlib.sha256(each.encode(errors="replace")).digest() for each in (offered, expected)]
    return hmac.compare_digest(*digests)


def hex_signature(header: str, prefix: str = "") -> AuthScheme:
    """Returns a scheme in which `header` holds `prefix` and the body's HMAC-SHA256, in hex of any case."""

    def verify(request: Request, secret: str) -> bool:
        expected = prefix + hmac.new(secret.encode(), request.raw, "sha256").hexdigest()
        return equal_in_constant_time(request.headers.get(header.lower(), "").strip().lower(), expected)

    return AuthScheme(
        verify, f"{header} must hold the body's signature. Give the sender and the hook one secret."
    )


def _offered_tokens(request: Request) -> list[str]:
    """Returns every token in the request. Pub/Sub may send its own header as well as the URL's token."""
    header = re.sub(r"(?i)^bearer\s+", "", request.headers.get("authorization", "").strip())
    # A + that was pasted into a URL is decoded as a space, so change it back.
    return [each for each in (header, *(token.replace(" ", "+") for token in request.tokens)) if each]


def _validate_token(secret: str) -> None:
    if not re.fullmatch("[!-~]+", secret):
        raise ValueError("Must be ASCII with no space, as it is sent in a header or a URL.")


TOKEN_AUTH = AuthScheme(
    lambda request, secret: any(equal_in_constant_time(each, secret) for each in _offered_tokens(request)),
    "Send the hook's secret as Authorization: Bearer SECRET, or add ?token=SECRET to the URL.",
    _validate_token,
)
