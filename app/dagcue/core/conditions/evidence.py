"""What a check saw of each condition, and what it made of it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from dagcue.core.documents.read import compact
from dagcue.core.text import truncate


class Verdict(StrEnum):
    MET = "met"
    UNMET = "unmet"
    UNKNOWN = "unknown"
    PENDING = "pending"


@dataclass(frozen=True)
class Observation:
    """One value, before it is tested."""

    value: Any
    # Stands in for "value, needs ..." where the condition can say better what is missing.
    note: str = ""
    # What expressions may read beside the value: `data`, `events`, `files`.
    extras: Mapping[str, Any] = field(default_factory=dict)
    # Names of the upstream successes behind the value. Any other success is a correction.
    seen: tuple[str, ...] = ()
    changed_at: datetime | None = None
    # For a value that is in flux, and whose coming to rest may not be announced.
    look_again_at: datetime | None = None


@dataclass(frozen=True)
class Evidence:
    name: str
    verdict: Verdict = Verdict.PENDING
    value: Any = None
    detail: str = "not read yet"
    checked_at: datetime | None = None
    # The bounds as they stood at the check, with `params` filled in.
    min: float | None = None
    max: float | None = None
    members: tuple["Evidence", ...] = ()
    extras: Mapping[str, Any] = field(default_factory=dict)
    seen: tuple[str, ...] = ()
    # Values by the digest of their read, from which a backtest replays a source.
    readings: Mapping[str, Any] = field(default_factory=dict)
    # For `stable_for`. Kept while the source is unreadable, so that an outage does not restart the wait.
    steady_value: Any = None
    steady_since: datetime | None = None
    # Set while the value is in flux, as before `stable_for` has passed.
    settles_at: datetime | None = None


def flatten(evidence: Iterable[Evidence]) -> Iterator[Evidence]:
    for each in evidence:
        yield each
        yield from flatten(each.members)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def round_noise(value: float) -> int | float:
    """Drops the noise of binary fractions, so that sums of money compare equal."""
    if value == int(value) and abs(value) < 2**53:
        return int(value)
    return float(f"{value:.15g}")


def format_value(value: Any) -> str:
    """A value as a message shows it."""
    if is_number(value):
        return f"{value if isinstance(value, int) else round_noise(value):,}"
    return truncate(compact(value), 80)
