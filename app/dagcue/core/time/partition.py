"""A partition: the business date or key that a run is for."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class PartitionError(ValueError):
    """A text or an operation does not give a partition of the rule."""


class Grain(StrEnum):
    """How much time one partition covers."""

    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"
    PERIOD = "period"
    TICK = "tick"
    KEY = "key"


@dataclass(frozen=True, slots=True)
class Partition:
    """A partition's key and its span [start, end) in UTC. A partition of grain `key` has no span."""

    key: str
    start: datetime | None = None
    end: datetime | None = None
