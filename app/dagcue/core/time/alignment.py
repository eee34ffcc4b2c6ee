"""How the partitions of two rules line up, when their grains or zones differ.

Dates meet dates: 1 March in Shanghai is 1 March in London. Hours and ticks meet by the instant.
"""

from datetime import UTC, datetime, tzinfo

from dagcue.core.time.partition import Grain, Partition
from dagcue.core.time.timeline import Timeline

DATED = (Grain.DAY, Grain.WEEK, Grain.MONTH, Grain.QUARTER, Grain.YEAR)


def bounds(partition: Partition) -> tuple[datetime, datetime]:
    assert partition.start is not None, "a key has no span"
    assert partition.end is not None
    return partition.start, partition.end


def relabelled(instant: datetime, zone: tzinfo, into: tzinfo) -> datetime:
    """The start, in `into`, of the date that `instant` has in `zone`."""
    day = instant.astimezone(zone)
    return datetime(day.year, day.month, day.day, tzinfo=into).astimezone(UTC)


def span_in(other: Timeline, own: Timeline, partition: Partition) -> tuple[datetime, datetime]:
    start, end = bounds(partition)
    if own.grain in DATED and other.grain in DATED:
        return relabelled(start, own.zone, other.zone), relabelled(end, own.zone, other.zone)
    return start, end


def is_finer(grain: Grain, than: Grain) -> bool:
    if than not in DATED:
        return False
    return grain in (Grain.HOUR, Grain.TICK) or (grain in DATED and DATED.index(grain) < DATED.index(than))


def counterpart(other: Timeline, own: Timeline, partition: Partition) -> Partition | None:
    """The one partition of `other` that stands for `partition`; None where it takes several."""
    if Grain.KEY in (own.grain, other.grain):
        return other.parse(partition.key)
    if is_finer(other.grain, own.grain):
        return None
    start, end = span_in(other, own, partition)
    holding = other.holding(start)
    return holding if other.grain in DATED or bounds(holding)[1] >= end else None
