"""A message as a broker delivers it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

# The same as for the body of a request.
MAX_MESSAGE_BYTES = 1024 * 1024

# From 1973 to 2100. A Kafka producer may set any number, such as zero, or seconds in place of milliseconds.
_PLAUSIBLE_MILLISECONDS = range(10**11, 4_102_444_800_000)


@dataclass(frozen=True, slots=True)
class Message:
    # It is the same in every delivery of this message.
    id: str
    # None for a Kafka tombstone.
    body: bytes | None = field(repr=False)
    # Kafka's headers, or SQS's message attributes.
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    sent_at: datetime | None = None

    @property
    def size(self) -> int:
        return len(self.body or b"") + sum(len(name) + len(value) for name, value in self.headers.items())


def broker_time(milliseconds: int) -> datetime | None:
    """Converts a broker's time stamp, or returns None if it is absent or cannot be meant."""
    is_plausible = milliseconds in _PLAUSIBLE_MILLISECONDS
    return datetime.fromtimestamp(milliseconds / 1000, UTC) if is_plausible else None


def kafka_id(topic: str, partition: int, offset: int, milliseconds: int, body: bytes | None) -> str:
    """Returns the id of a Kafka message.

    A topic that is deleted and made again reuses its offsets, so the id ends in a hash of the time and body.
    """
    content = hashlib.blake2b(b"%d %b" % (milliseconds, body or b""), digest_size=6)
    return f"{topic}|{partition}|{offset}|{content.hexdigest()}"
