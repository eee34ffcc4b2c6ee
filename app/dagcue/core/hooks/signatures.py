"""The proofs that several senders share. Each compares in constant time."""

import hashlib
import hmac
import re

from dagcue.core.hooks.base import Proof, Request


def same(offered: str, expected: str) -> bool:
    # Hashed first, so that not even the length shows.
    digests = [hashlib.sha256(each.encode(errors="replace")).digest() for each in (offered, expected)]
    return hmac.compare_digest(*digests)


def hex_signature(header: str, prefix: str = "") -> Proof:
    """The body's HMAC-SHA256, in hex of either case."""

    def holds(request: Request, secret: str) -> bool:
        expected = prefix + hmac.new(secret.encode(), request.raw, "sha256").hexdigest()
        return same(request.headers.get(header.lower(), "").strip().lower(), expected)

    return Proof(holds, f"{header} must hold the body's signature. Give the sender and the hook one secret.")


def _offered(request: Request) -> list[str]:
    """All of them count: Pub/Sub may send a header of its own beside the URL's token."""
    header = re.sub(r"(?i)^bearer\s+", "", request.headers.get("authorization", "").strip())
    # A + that was pasted into a URL reads as a space.
    return [each for each in (header, *(token.replace(" ", "+") for token in request.tokens)) if each]


def _vet_token(secret: str) -> None:
    if not re.fullmatch("[!-~]+", secret):
        raise ValueError("Must be ASCII with no space, as it is sent in a header or a URL.")


TOKEN = Proof(
    lambda request, secret: any(same(each, secret) for each in _offered(request)),
    "Send the hook's secret as Authorization: Bearer SECRET, or add ?token=SECRET to the URL.",
    _vet_token,
)
