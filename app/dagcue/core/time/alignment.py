"""Lines up the partitions of two rules whose grains or time zones differ.

Partitions of a day or longer are matched by date, so 1 March in Shanghai is 1 March in London. Hours and
ticks are matched by instant. Fiscal partitions may straddle each other. One then needs those that begin
within it, or else the one that contains it.
"""

from datetime import UTC, datetime, tzinfo

from dagcue.core.time.instant import MICROSECOND
from dagcue.core.time.partition import Grain, Partition
from dagcue.core.time.timeline import Timeline

DATE_GRAINS = (Grain.DAY, Grain.WEEK, Grain.PERIOD, Grain.MONTH, Grain.QUARTER, Grain.YEAR)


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
    """Returns whether `than` is a day or longer and `grain` is shorter. Hours and ticks have no order.

    Periods vary in length, so they and months each count as finer than the other.
    """
    if {grain, than} == {Grain.MONTH, Grain.PERIOD}:
        return True
    if than not in DATE_GRAINS:
        return False
    return grain in (Grain.HOUR, Grain.TICK) or (
        grain in DATE_GRAINS and DATE_GRAINS.index(grain) < DATE_GRAINS.index(than)
    )


def may_straddle(one: Timeline, other: Timeline) -> bool:
    """Returns whether periods or fiscal years keep the bounds of two timelines from lining up."""
    grains = {one.grain, other.grain}
    if Grain.PERIOD in grains:
        return grains <= set(DATE_GRAINS)
    if not grains <= {Grain.QUARTER, Grain.YEAR}:
        return False
    return bool((one.year_start - other.year_start) % (3 if Grain.QUARTER in grains else 12))


def needing(own: Timeline, other: Timeline, partition: Partition) -> list[Partition]:
    """Returns the partitions of `own` that need a partition of `other`, where the two may straddle."""
    start, end = span_in(own, other, partition)
    overlapping = own.overlapping(start, end)
    return [each for each in overlapping if bounds(each)[0] <= start or bounds(each)[1] <= end]


def counterpart(other: Timeline, own: Timeline, partition: Partition) -> Partition | None:
    """Returns the partition of `other` that matches a partition of `own`, or None if it takes several."""
    if Grain.KEY in (own.grain, other.grain):
        return other.parse(partition.key)
    if may_straddle(own, other):
        return _straddling_counterpart(other, *span_in(other, own, partition))
    if is_finer(other.grain, own.grain):
        return None
    start, end = span_in(other, own, partition)
    holding = other.containing(start)
    return holding if other.grain in DATE_GRAINS or bounds(holding)[1] >= end else None


def _straddling_counterpart(other: Timeline, start: datetime, end: datetime) -> Partition | None:
    """Returns the partition that holds the end of a span, unless another begins within the span too."""
    last = other.containing(end - MICROSECOND)
    if bounds(last)[0] <= start:
        return last
    before = other.containing(bounds(last)[0] - MICROSECOND)
    return last if bounds(before)[0] < start else None
