"""Questions that conditions put to the outside, and their answers.

A read is hashable and holds all that its answer depends on, so that equal reads are made once.
"""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from dagcue.core.time.partition import Partition

Scalar = str | int | float | bool | None


@dataclass(frozen=True)
class Unreadable:
    """Why there is no answer. `cause` starts with the source's name and holds no secret."""

    cause: str
    # The source as a whole is out of reach, so its other reads would fail too.
    outage: bool = False


@dataclass(frozen=True)
class CountRows:
    """Answered by an `int`."""

    source: str
    table: str
    partition_column: str | None
    filter: tuple[tuple[str, Scalar], ...]
    partition: Partition
    zone: tzinfo


@dataclass(frozen=True)
class RunQuery:
    """Answered by a `Cell`."""

    source: str
    query: str
    partition: Partition
    zone: tzinfo


@dataclass(frozen=True)
class Cell:
    """The first column of the first row, as a JSON value. No row reads as NULL."""

    value: Scalar


@dataclass(frozen=True)
class ListFiles:
    """Answered by a `tuple[File, ...]`, in order of path."""

    source: str
    pattern: str


@dataclass(frozen=True)
class File:
    # Relative to the source's base.
    path: str
    size: int
    modified_at: datetime | None


@dataclass(frozen=True)
class Fetch:
    """Answered by a `Body`."""

    source: str
    path: str


@dataclass(frozen=True)
class Body:
    value: Any
