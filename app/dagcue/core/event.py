"""An event: a stored fact from an upstream system."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dagcue.core.time.instant import format_instant

EVENT_SCOPE = ("id", "type", "time", "data")


@dataclass(frozen=True, slots=True)
class Event:
    # The sender's id. With `type` it is unique.
    id: str
    type: str
    time: datetime
    partition: str | None
    data: Any
    received_at: datetime
    # dagcue's own row number; zero until it is stored.
    serial: int = 0

    def scope(self) -> dict[str, Any]:
        return {"id": self.id, "type": self.type, "time": format_instant(self.time), "data": self.data}


@dataclass(frozen=True, slots=True)
class Incoming:
    """An event as its sender gave it."""

    type: str
    id: str | None = None
    partition: str | None = None
    time: datetime | None = None
    data: Any = None


@dataclass(frozen=True, slots=True)
class Receipt:
    id: str
    duplicate: bool
