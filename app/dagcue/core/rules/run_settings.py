"""The logical date that a rule gives a run, and the limit on the run's `conf`."""

from datetime import UTC, datetime, time

from dagcue.core.time.partition import Partition
from dagcue.core.time.timeline import Timeline

MAX_CONF_BYTES = 64 * 1024


CONF_TOO_LARGE = "conf may be 64 KiB at most. Pass a reference, such as a path or a date, not the data."


def logical_date(
    choice: str, timeline: Timeline, partition: Partition, tick_at: datetime | None
) -> datetime | None:
    """Returns a run's logical date for that choice of `launch.logical_date`, or None if it has none."""
    if choice == "none" or partition.start is None:
        return None
    if choice == "date":
        return datetime.combine(timeline.first_date(partition), time(), UTC)
    if choice == "start":
        return partition.start
    tick = tick_at or timeline.tick_of(partition)
    if tick is None:
        # The decision was opened by hand for a partition that the schedule leaves out, such as a holiday.
        return partition.start
    return tick if choice == "tick" else timeline.previous_tick(tick) or partition.start
