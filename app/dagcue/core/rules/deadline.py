"""A deadline as a rule states it, and its timer for one partition."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import StrEnum


class Origin(StrEnum):
    """What a deadline counts from."""

    AT = "at"
    PARTITION_END = "partition_end"
    OPENED = "opened"
    QUEUED = "queued"
    AVERAGE_RUNTIME = "average_runtime"


@dataclass(frozen=True)
class Deadline:
    name: str
    origin: Origin
    reach: str = "succeeded"
    at: time | None = None
    after: timedelta = timedelta(0)
    channels: tuple[str, ...] = ()

    @property
    def fixed(self) -> bool:
        """Whether its time is known before any decision opens."""
        return self.origin in (Origin.AT, Origin.PARTITION_END)


class TimerState(StrEnum):
    # It has no time yet, or will have none.
    UNSET = "unset"
    PENDING = "pending"
    MET = "met"
    MISSED = "missed"
    # Missed, and reached since.
    LATE = "late"
    EXCUSED = "excused"


@dataclass(frozen=True)
class Timer:
    """One deadline of one partition, over all its attempts."""

    rule: str
    partition: str
    name: str
    reach: str
    origin: Origin
    # The attempt that last moved it; 0 before any has opened.
    attempt: int
    state: TimerState = TimerState.UNSET
    # The instant that `after` is added to, and the sum.
    since: datetime | None = None
    at: datetime | None = None
    # When a worker should look: `at`, unless the run had to be read first.
    due_at: datetime | None = None
    detail: str | None = None
