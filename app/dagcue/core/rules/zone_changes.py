"""What a change of time zone means for the partitions that a rule had already opened.

Those partitions keep their hours, so their decisions go on taking input as they did in the former zone.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dagcue.core.documents.read import compact_json
from dagcue.core.time.instant import MICROSECOND, format_instant
from dagcue.core.time.partition import Partition, PartitionError
from dagcue.core.time.timeline import Timeline

# How long after the change input is still placed in the former zone too.
KEPT_FOR = timedelta(days=30)
# A rule remembers this many changes.
MAX_KEPT = 5
_WARN_FOR = timedelta(days=3)


@dataclass(frozen=True)
class ZoneChange:
    """An edit of a rule's `timezone`, made after it had opened some partition."""

    former_zone: str
    at: datetime
    # The end of the latest partition that had opened.
    opened_until: datetime

    def is_recent(self, now: datetime) -> bool:
        return now < self.at + KEPT_FOR

    def covers(self, partition: Partition) -> bool:
        """Says whether a partition of the former zone is early enough to have opened before the change."""
        return partition.end is not None and partition.end <= self.opened_until


def to_json(changes: Sequence[ZoneChange]) -> str | None:
    stored = [[each.former_zone, each.at.isoformat(), each.opened_until.isoformat()] for each in changes]
    return compact_json(stored) if stored else None


def from_json(text: str | None) -> tuple[ZoneChange, ...]:
    stored = json.loads(text) if text else ()
    return tuple(ZoneChange(zone, *map(datetime.fromisoformat, times)) for zone, *times in stored)


def with_change(changes: Sequence[ZoneChange], new: ZoneChange) -> tuple[ZoneChange, ...]:
    """Adds a change to a rule's earlier ones, newest first. It replaces any from the same zone."""
    return (new, *(each for each in changes if each.former_zone != new.former_zone))[:MAX_KEPT]


def has_partition(timeline: Timeline, partition: Partition) -> bool:
    """Says whether the timeline has a partition with that key and those same bounds."""
    try:
        return timeline.parse(partition.key) == partition
    except PartitionError:
        return False


def zone_change_warning(
    change: ZoneChange, former: Timeline, timeline: Timeline, now: datetime
) -> str | None:
    """Describes the overlap or the gap between the last partition of the former zone and the next one."""
    until = change.opened_until
    if now > max(change.at, until) + _WARN_FOR:
        return None
    try:
        last = former.containing(until - MICROSECOND)
        following = timeline.containing(until)
        if following.key == last.key:
            following = timeline.containing(following.end or until)
    except PartitionError:
        return None
    if following.start is None or following.start == until:
        return None
    first, second = map(format_instant, sorted((following.start, until)))
    effect = "both cover" if following.start < until else "neither covers"
    return (
        f"The time zone changed from {change.former_zone}. The partition {last.key} had opened and keeps its "
        f"hours, and {following.key} follows the new zone, so {effect} {first} to {second}."
    )
