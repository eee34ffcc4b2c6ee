"""Events, which are the facts that upstream systems send to dagcue."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from dagcue.core.time.instant import format_instant

EVENT_SCOPE = ("id", "type", "time", "data")
# Events that were received up to this long before a rule was saved still count for it.
LOOK_BACK = timedelta(days=30)


@dataclass(frozen=True, slots=True)
class Event:
    """A stored event."""

    # The sender's id. Together with `type`, it is unique.
    id: str
    type: str
    time: datetime
    partition: str | None
    data: Any
    received_at: datetime
    # dagcue's own row number. It is zero until the event is stored.
    serial: int = 0

    def scope(self) -> dict[str, Any]:
        """Returns the variables that an event condition's expressions can read."""
        return {"id": self.id, "type": self.type, "time": format_instant(self.time), "data": self.data}


@dataclass(frozen=True, slots=True)
class Incoming:
    """An event as its sender gave it, before it is stored."""

    type: str
    id: str | None = None
    partition: str | None = None
    time: datetime | None = None
    data: Any = None


@dataclass(frozen=True, slots=True)
class Receipt:
    """The reply for one event: its id, and whether it had been stored before."""

    id: str
    duplicate: bool
