"""The record of what a check observed for each condition, and of the verdict that it reached."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from dagcue.core.documents.read import compact_json
from dagcue.core.numbers import Number, exact, is_number, simplest
from dagcue.core.text import truncate


class Verdict(StrEnum):
    MET = "met"
    UNMET = "unmet"
    UNKNOWN = "unknown"
    PENDING = "pending"


@dataclass(frozen=True)
class Observation:
    """A condition's value, before its tests are applied."""

    value: Any
    # Shown in place of the bare value, where the condition can describe what it found or what is missing.
    note: str = ""
    # What expressions may read beside the value: `data`, `events`, `files`.
    extras: Mapping[str, Any] = field(default_factory=dict)
    # The ids of the upstream outcomes that the value is based on. Any other one counts as a correction.
    seen: tuple[str, ...] = ()
    changed_at: datetime | None = None
    # When to check again, for a value that is about to change and may do so without any notification.
    look_again_at: datetime | None = None
    # What `stable_for` watches in place of the value, if what was read can change while the value does not.
    fingerprint: str | None = None
    # For a roll-up, the members that do not count, and its own verdict in place of "above zero".
    lacking: tuple[str, ...] = ()
    passes: bool | None = None
    # If what it waits for has ended in a state of `fail_on`, when it last did, and in which Airflow runs.
    failed_at: datetime | None = None
    failed_runs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """The result of checking one condition. It is stored with the decision."""

    name: str
    verdict: Verdict = Verdict.PENDING
    value: Any = None
    detail: str = "not read yet"
    checked_at: datetime | None = None
    # The bounds at the time of the check, with `params` filled in.
    min: Number | None = None
    max: Number | None = None
    # The values at which `expect` and `usual` would have changed the verdict, where those are known.
    limits: tuple[Number, ...] = ()
    members: tuple["Evidence", ...] = ()
    extras: Mapping[str, Any] = field(default_factory=dict)
    seen: tuple[str, ...] = ()
    # The upstream members that a roll-up lacks. While it is short of its quorum, only the first few are here.
    lacking: tuple[str, ...] = ()
    # For events that all members share, when the newest that was counted had been received.
    newest_at: datetime | None = None
    # The observed values, by the digest of their read. A backtest replays these instead of reading the
    # source.
    readings: Mapping[str, Any] = field(default_factory=dict)
    # For `stable_for`: the last value or fingerprint, and since when it has not changed. They are kept while
    # the source is unreadable, so that an outage does not restart the wait.
    steady_value: Any = None
    steady_since: datetime | None = None
    # When to check again while the value is settling, such as when `stable_for` will have passed.
    settles_at: datetime | None = None
    # This is set if `fail_on` has given the condition up. It is when the upstream ended.
    failed_at: datetime | None = None


def flatten(evidence: Iterable[Evidence]) -> Iterator[Evidence]:
    """Yields each piece of evidence, followed by that of its members at any depth."""
    for each in evidence:
        yield each
        yield from flatten(each.members)


def format_value(value: Any) -> str:
    """Formats a value for a message: a number with thousands separators, or else truncated JSON."""
    if is_number(value):
        return f"{simplest(exact(value)):,}"
    return truncate(compact_json(value), 80)
