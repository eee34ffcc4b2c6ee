"""A partition: the business date or key that a run is for."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class PartitionError(ValueError):
    """Text or an operation that names no partition of the rule."""


class Grain(StrEnum):
    """How much one partition covers."""

    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"
    TICK = "tick"
    KEY = "key"


@dataclass(frozen=True, slots=True)
class Partition:
    """A key and the span [start, end) that it stands for, in UTC. Grain `key` has no span."""

    key: str
    start: datetime | None = None
    end: datetime | None = None
