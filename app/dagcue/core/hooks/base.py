"""What a format is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from dagcue.core.event import Incoming
from dagcue.core.expressions.evaluate import Expression

# The values of `data.outcome`, whoever the sender is. It is null where nothing has ended.
SUCCESS, FAILURE, CANCELLED = "success", "failure", "cancelled"


@dataclass(frozen=True, repr=False)
class Request:
    """As it came, from a sender that is not proved yet. Header names are in lower case."""

    method: str
    headers: Mapping[str, str]
    # Those in the URL.
    tokens: tuple[str, ...]
    raw: bytes
    now: datetime


@dataclass(frozen=True)
class Memo:
    """What one delivery leaves for a later one, or for the operator. A `value` of None removes it."""

    kind: str
    key: str
    value: Any = field(default=None, repr=False)
    lasts: timedelta = timedelta(0)


@dataclass(frozen=True, repr=False)
class Delivery:
    """From a proved sender, with its body decompressed."""

    headers: Mapping[str, str]
    body: bytes
    # The operator's, by setting.
    expressions: Mapping[str, Expression] = field(default_factory=dict)
    # The value of an earlier delivery's memo, by kind and key.
    recall: Callable[[str, str], Any] = lambda kind, key: None

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()


@dataclass(frozen=True)
class Reading:
    # With the sender's own types and ids, however long or odd. Lazy, so that too many are never all built.
    events: Iterable[Incoming] = ()
    # The body that a handshake asks for.
    reply: Mapping[str, Any] | None = None
    memo: Memo | None = None


@dataclass(frozen=True)
class Proof:
    """How a sender shows that it knows a secret."""

    holds: Callable[[Request, str], bool]
    # For a sender that does not.
    advice: str
    # Raises ValueError for a secret that no sender could prove.
    vet: Callable[[str], None] = lambda secret: None


@dataclass(frozen=True)
class Format:
    proof: Proof
    read: Callable[[Delivery], Reading]
    # The headers that answer a handshake which comes before any proof, given the newest secret.
    greet: Callable[[Request, str], Mapping[str, str] | None] = lambda request, secret: None
