"""Dead letters, which are the messages that could not be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dagcue.core.documents.read import UNSTORABLE, to_json
from dagcue.core.hooks.sanitize import hide_secrets
from dagcue.core.hooks.sns_credentials import hide_sns_credentials
from dagcue.core.queues.envelopes import public, sns_envelope
from dagcue.core.queues.message import MAX_MESSAGE_BYTES, Message
from dagcue.core.text import truncate

# For each queue. Beyond either limit, the oldest are dropped.
MAX_DEAD_LETTERS = 10_000
MAX_DEAD_LETTER_BYTES = 100 * 1024 * 1024
# How much of a body a list shows, and how much is kept of an oversized message.
PREVIEW_BYTES = 4096

_MAX_REASON = 500


@dataclass(frozen=True)
class DeadLetter:
    # The message without its secrets. Of an oversized one, only the start of the body is kept.
    message: Message
    reason: str
    # The size of the message as it was received.
    size: int
    # These are set once it is stored.
    id: int = 0
    received_at: datetime | None = None

    @property
    def replayable(self) -> bool:
        return self.size <= MAX_MESSAGE_BYTES

    @property
    def text(self) -> str:
        """The body, with an escape such as \\xff for each byte that is not text."""
        return (self.message.body or b"").decode(errors="backslashreplace").replace("\0", "\\x00")


def to_dead_letter(message: Message, reason: str, secrets: Sequence[str]) -> DeadLetter:
    """Returns what may be stored of a message that could not be read."""
    body = message.body
    if body is not None:
        if envelope := sns_envelope(body):
            body = to_json(envelope, ensure_ascii=False).encode(errors="backslashreplace")
        # The error handler carries the bytes that are not text through unchanged.
        text = hide_sns_credentials(body.decode(errors="surrogateescape"))
        body = hide_secrets(text, secrets).encode(errors="surrogateescape")
    headers = {_escape(name): _escape(value) for name, value in public(message.headers).items()}
    headers = hide_secrets(hide_sns_credentials(headers), secrets)
    if message.size > MAX_MESSAGE_BYTES:
        body, headers = body and body[:PREVIEW_BYTES], {}
    reason = truncate(UNSTORABLE.sub("?", hide_secrets(reason, secrets)), _MAX_REASON)
    return DeadLetter(Message(message.id, body, headers, message.sent_at), reason, message.size)


def _escape(text: str) -> str:
    """Escapes half of a surrogate pair, which no database can store."""
    return text.encode(errors="backslashreplace").decode()
