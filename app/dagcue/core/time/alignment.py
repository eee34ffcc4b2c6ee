"""Lines up the partitions of two rules whose grains or time zones differ.

Partitions of a day or longer are matched by date, so 1 March in Shanghai is 1 March in London. Hours and
ticks are matched by instant.
"""

from datetime import UTC, datetime, tzinfo

from dagcue.core.time.partition import Grain, Partition
from dagcue.core.time.timeline import Timeline

DATE_GRAINS = (Grain.DAY, Grain.WEEK, Grain.MONTH, Grain.QUARTER, Grain.YEAR)


def bounds(partition: Partition) -> tuple[datetime, datetime]:
    """Returns the start and end of a partition, which must not be of grain `key`."""
    assert partition.start is not None, "a key has no span"
    assert partition.end is not None
    return partition.start, partition.end


def same_date_in_zone(instant: datetime, zone: tzinfo, into: tzinfo) -> datetime:
    """Returns the start, in the zone `into`, of the date that `instant` has in `zone`."""
    day = instant.astimezone(zone)
    return datetime(day.year, day.month, day.day, tzinfo=into).astimezone(UTC)


def span_in(other: Timeline, own: Timeline, partition: Partition) -> tuple[datetime, datetime]:
    """Returns the span that a partition of the timeline `own` stands for in the timeline `other`."""
    start, end = bounds(partition)
    if own.grain in DATE_GRAINS and other.grain in DATE_GRAINS:
        return same_date_in_zone(start, own.zone, other.zone), same_date_in_zone(end, own.zone, other.zone)
    return start, end


def is_finer(grain: Grain, than: Grain) -> bool:
    """Returns whether `than` is a day or longer and `grain` is shorter. Hours and ticks have no order."""
    if than not in DATE_GRAINS:
        return False
    return grain in (Grain.HOUR, Grain.TICK) or (
        grain in DATE_GRAINS and DATE_GRAINS.index(grain) < DATE_GRAINS.index(than)
    )


def counterpart(other: Timeline, own: Timeline, partition: Partition) -> Partition | None:
    """Returns the partition of `other` that matches a partition of `own`, or None if it takes several."""
    if Grain.KEY in (own.grain, other.grain):
        return other.parse(partition.key)
    if is_finer(other.grain, own.grain):
        return None
    start, end = span_in(other, own, partition)
    holding = other.containing(start)
    return holding if other.grain in DATE_GRAINS or bounds(holding)[1] >= end else None
